{{- $v := .Values -}}
{{- $s := $v.extender.scheduler -}}
{{- define "corral.extenderTLS" -}}
{serverName: corral-extender, caFile: /run/corral/key.pem, certFile: /run/corral/key.pem, keyFile: /run/corral/key.pem}
{{- end }}
{{- define "corral.secondSchedulerFiles" -}}
config.yaml: |
  apiVersion: kubescheduler.config.k8s.io/v1
  kind: KubeSchedulerConfiguration
  leaderElection: {leaderElect: true, resourceNamespace: {{ .Release.Namespace }}, resourceName: corral-extender}
  clientConnection: {qps: 200, burst: 400}
  # A sample of the nodes might hold none with room.
  percentageOfNodesToScore: 100
  profiles: [{schedulerName: {{ quote .Values.extender.scheduler.name }}}]
  extenders:
    - urlPrefix: https://127.0.0.1:9469
      tlsConfig: {{ include "corral.extenderTLS" . }}
      filterVerb: filter
      preemptVerb: preempt
      prioritizeVerb: prioritize
      bindVerb: bind
      weight: {{ .Values.extender.weight }}
      nodeCacheCapable: true
    {{- if .Values.power.enabled }}
    - urlPrefix: https://127.0.0.1:9469
      tlsConfig: {{ include "corral.extenderTLS" . }}
      prioritizeVerb: power
      weight: {{ .Values.power.weight }}
      nodeCacheCapable: true
    {{- end }}
{{- $args := deepCopy .Values.power.args }}
{{- with .Values.power.caBundle }}
{{- $args = set $args "caFile" "/etc/corral/ca.pem" }}
ca.pem: {{ quote . }}
{{- end }}
{{- if and $args.caFile $args.insecureSkipTLSVerify }}
{{- fail "power.args.insecureSkipTLSVerify leaves power.caBundle and power.args.caFile unused; set only one of them" }}
{{- end }}
power.json: {{ toJson $args | quote }}
{{- end }}
{{- if $s.image }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: corral-extender
  namespace: {{ .Release.Namespace }}
data: {{- include "corral.secondSchedulerFiles" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: corral-extender
  namespace: {{ .Release.Namespace }}
  labels: {{- include "corral.labels" "extender" | nindent 4 }}
spec:
  replicas: {{ $s.replicas }}
  selector:
    matchLabels: {{- include "corral.labels" "extender" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "corral.podLabels" (dict "component" "extender" "extra" $v.scheduler.podLabels) | nindent 8 }}
      annotations:
        {{- include "corral.ownAnnotations" . | nindent 8 }}
        checksum/config: {{ include "corral.secondSchedulerFiles" . | sha256sum }}
    spec:
      priorityClassName: {{ include "corral.schedulerPriority" . | quote }}
      serviceAccountName: corral-extender
      imagePullSecrets: {{ toJson $v.image.pullSecrets }}
      {{- include "corral.schedulerPlacement" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "corral.labels" "extender" | nindent 14 }}
      initContainers:
        # As a sidecar, it has made its key before the scheduler starts, and ends after it.
        - name: extender
          restartPolicy: Always
          {{- include "corral.image" . | nindent 10 }}
          command: [corral-kube, scheduler]
          args:
            - --extender=127.0.0.1:9469
            - --extender-key=/run/corral/key.pem
            - --probe-listen=:9471
            - --power={{ $v.power.enabled }}
            - --power-args=/etc/corral/power.json
          startupProbe:
            httpGet: {path: /livez, port: 9471}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: 9471}
            timeoutSeconds: 15
          readinessProbe:
            httpGet: {path: /readyz, port: 9471}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{ toJson $s.resources }}
          securityContext: {{- include "corral.nobody" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/corral, readOnly: true}
            - {name: key, mountPath: /run/corral}
      containers:
        - name: kube-scheduler
          image: {{ quote $s.image }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          command: [kube-scheduler, --config=/etc/corral/config.yaml, --authentication-skip-lookup]
          # This is the extender's port: a scheduler that has lost its extender must give the lease to another replica.
          livenessProbe:
            httpGet: {path: /livez, port: 9471}
            periodSeconds: 5
            timeoutSeconds: 5
          # Kubernetes 1.30 has no other path.
          readinessProbe:
            httpGet: {scheme: HTTPS, path: /healthz, port: 10259}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{ toJson $s.resources }}
          securityContext: {{- include "corral.nobody" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/corral, readOnly: true}
            - {name: key, mountPath: /run/corral, readOnly: true}
      volumes:
        - {name: config, configMap: {name: corral-extender}}
        - {name: key, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: corral-extender
  namespace: {{ .Release.Namespace }}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: corral-{{ . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
subjects: [{kind: ServiceAccount, name: corral-extender, namespace: {{ $.Release.Namespace }}}]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-extender
  namespace: {{ .Release.Namespace }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [corral-extender], verbs: [get, update]}
---
{{ include "corral.binding" (dict "root" . "kind" "Role" "name" "corral-extender" "in" .Release.Namespace) }}
{{- end }}
