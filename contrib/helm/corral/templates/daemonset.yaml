{{- $v := .Values -}}
{{- $dryRun := include "corral.dryRun" . -}}
{{- $kubeletDir := $v.kubeletDir | default "/var/lib/kubelet" -}}
{{- $probeTimeout := $v.probeTimeoutSeconds | default 5 | int -}}
{{- /* Empty at the first install, and under `helm template`. */ -}}
{{- $installed := lookup "apps/v1" "DaemonSet" .Release.Namespace "corral" -}}
{{- if and $v.dryRun $installed (not (has "--dry-run" (first $installed.spec.template.spec.containers).args)) -}}
{{- fail "dryRun: corral already acts here, and its pins would stay with nobody to keep them; uninstall first, or try a pool file with `corral plan`" -}}
{{- end -}}
{{- if and $v.hostNetwork (dig "rollingUpdate" "maxSurge" 0 ($v.updateStrategy | default dict) | toString | trimSuffix "%" | atoi) -}}
{{- fail "updateStrategy.rollingUpdate.maxSurge: with hostNetwork two pods on a node would need the same ports; set it to 0" -}}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: corral
  namespace: {{ .Release.Namespace }}
  labels: {{- include "corral.labels" "node" | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "corral.labels" "node" | nindent 6 }}
  {{- if $v.updateStrategy }}
  updateStrategy: {{ toJson $v.updateStrategy }}
  {{- else }}
  {{- /* A tenth of ten nodes or fewer is one, so a single node that never gets ready would stop the rollout. */}}
  {{- $atOnce := "10%" }}
  {{- if and $installed (le (dig "status" "desiredNumberScheduled" 0 $installed | int) 10) }}{{ $atOnce = 2 }}{{ end }}
  updateStrategy:
    type: RollingUpdate
    {{- if $v.hostNetwork }}
    # The two pods would need the same ports, so they take turns.
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ $atOnce }}}
    {{- else }}
    # The new pod starts beside the old one, and asks it to hand over.
    rollingUpdate: {maxSurge: {{ $atOnce }}, maxUnavailable: 0}
    {{- end }}
  {{- end }}
  template:
    metadata:
      labels: {{- include "corral.podLabels" (dict "component" "node" "extra" $v.podLabels) | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: corral
        {{- include "corral.ownAnnotations" . | nindent 8 }}
        {{- with $v.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      priorityClassName: {{ include "corral.nodePriority" . | quote }}
      serviceAccountName: corral-agent
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostNetwork: {{ $v.hostNetwork }}
      # Cache classes and kernelWork take threads by their ids on the host.
      hostPID: {{ $v.daemon.hostTuning }}
      imagePullSecrets: {{ toJson $v.image.pullSecrets }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") $v.nodeSelector | toJson }}
      tolerations: {{ toJson $v.tolerations }}
      {{- with $v.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      initContainers:
        - name: starter
          {{- include "corral.image" . | nindent 10 }}
          command: [corral-kube, copy-starter, {{ printf "%s/corral-start" $v.stateDir | quote }}]
          args: [{{ ($v.seLinux).starterType | default "container_file_t" | printf "--selinux-type=%s" | quote }}]
          securityContext: {{- include "corral.hostUser" . | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: {{ quote $v.stateDir }}}
      containers:
        - name: corral
          {{- include "corral.image" . | nindent 10 }}
          command: [corral, run]
          args:
            - --instance=$(POD_UID)
            - --node-name=$(NODE_NAME)
            - --take-over
            - --await-pools
            - --host-root=/host
            - --listen=:9467
            - {{ printf "--state-dir=%s" $v.stateDir | quote }}
            - {{ printf "--starter=%s/corral-start" $v.stateDir | quote }}
            - {{ printf "--nri-socket=%s" $v.nriSocket | quote }}
            {{- with $v.kubeletDir }}
            - {{ printf "--kubelet-dir=%s" . | quote }}
            {{- end }}
            {{- if ($v.monitoring).podSeries }}
            - --pod-series
            {{- end }}
            {{- if $v.dryRun }}
            - --dry-run
            {{- end }}
            {{- range $v.daemon.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
          ports:
            - {name: metrics, containerPort: 9467}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: {{ $probeTimeout }}
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: {{ $probeTimeout }}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: {{ $probeTimeout }}
            # In a rollout, an old pod that is unready is deleted at once, before its successor runs.
            failureThreshold: 10
          resources: {{ toJson $v.daemon.resources }}
          securityContext: {{- include "corral.daemonUser" . | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: {{ quote $v.stateDir }}}
            - {name: nri, mountPath: {{ dir $v.nriSocket | quote }}}
            - {name: cdi, mountPath: /var/run/cdi}
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - name: sys
              mountPath: /host/sys
              readOnly: {{ not $v.daemon.hostTuning }}
              mountPropagation: HostToContainer
            - {name: cgroups, mountPath: /host/sys/fs/cgroup}
            - {name: proc, mountPath: /host/proc, readOnly: {{ not $v.daemon.hostTuning }}}
            # On some hosts /var/lib/kubelet is a link, which would lead out of /host.
            - {name: device-plugins, mountPath: /host/var/lib/kubelet/device-plugins, readOnly: true}
        - name: agent
          {{- include "corral.image" . | nindent 10 }}
          command: [corral-kube, agent]
          args:
            - --node=$(NODE_NAME)
            - --instance=$(POD_UID)
            - --listen=:9468
            - {{ printf "--state-dir=%s" $v.stateDir | quote }}
            - --pools={{ include "corral.poolsNamespace" . }}/{{ include "corral.poolsName" . }}
            - {{ printf "--kubelet-dir=%s" $kubeletDir | quote }}
            - --cpu-pooler={{ $v.cpuPooler.enabled }}
            - --publish-numatopology={{ $v.publish.numatopology }}
            - --publish-nrt={{ $v.publish.nodeResourceTopology }}
            - --topology-policy={{ $v.publish.topologyPolicy }}
            {{- if $dryRun }}
            - --dry-run
            {{- end }}
            {{- if $v.power.enabled }}
            - --power-root=/host
            {{- end }}
            {{- if $v.colocation.enabled }}
            - --colocation
            - --koordinator={{ $v.colocation.koordinatorConfigMap.namespace | default .Release.Namespace }}/{{ $v.colocation.koordinatorConfigMap.name }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            {{- with include "corral.apiServerEnv" . }}{{ nindent 12 . }}{{ end }}
          ports:
            - {name: agent-metrics, containerPort: 9468}
          livenessProbe:
            httpGet: {path: /healthz, port: agent-metrics}
            timeoutSeconds: {{ $probeTimeout }}
          resources: {{ toJson $v.agent.resources }}
          securityContext: {{- include "corral.hostUser" . | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: {{ quote $v.stateDir }}, readOnly: true}
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            # The kubelet is told the path of the driver's socket, so these are where they are on the host.
            - {name: driver, mountPath: {{ printf "%s/plugins/dra.cpu" $kubeletDir | quote }}}
            - {name: plugins-registry, mountPath: {{ printf "%s/plugins_registry" $kubeletDir | quote }}}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- if $v.power.enabled }}
            # Not all of /sys: the cgroups that are mounted below it would stay writable.
            - {name: sys-class, mountPath: /host/sys/class, readOnly: true}
            - {name: sys-virtual, mountPath: /host/sys/devices/virtual, readOnly: true}
            {{- end }}
      volumes:
        - {name: state, hostPath: {path: {{ quote $v.stateDir }}, type: DirectoryOrCreate}}
        - {name: nri, hostPath: {path: {{ dir $v.nriSocket | quote }}, type: DirectoryOrCreate}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
        - {name: host, hostPath: {path: /}}
        - {name: sys, hostPath: {path: /sys}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        - {name: proc, hostPath: {path: /proc}}
        - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: DirectoryOrCreate}}
        # The rest is for the agent alone.
        - name: pod-resources
          hostPath: {path: {{ printf "%s/pod-resources" $kubeletDir | quote }}, type: DirectoryOrCreate}
        - name: driver
          hostPath: {path: {{ printf "%s/plugins/dra.cpu" $kubeletDir | quote }}, type: DirectoryOrCreate}
        - name: plugins-registry
          hostPath: {path: {{ printf "%s/plugins_registry" $kubeletDir | quote }}, type: DirectoryOrCreate}
        {{- if $v.power.enabled }}
        # These hold powercap, which a host may lack.
        - {name: sys-class, hostPath: {path: /sys/class}}
        - {name: sys-virtual, hostPath: {path: /sys/devices/virtual}}
        {{- end }}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
