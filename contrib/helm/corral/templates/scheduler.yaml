{{- $v := .Values -}}
{{- $metricsPort := $v.scheduler.metricsPort | default 9470 -}}
{{- if and $v.webhook.schedulerName (not $v.extender.enabled) -}}
{{- fail "webhook.schedulerName: that scheduler's extender has nothing to go by; set extender.enabled too" -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: corral-scheduler
  namespace: {{ .Release.Namespace }}
  labels: {{- include "corral.labels" "scheduler" | nindent 4 }}
spec:
  replicas: {{ $v.scheduler.replicas }}
  selector:
    matchLabels: {{- include "corral.labels" "scheduler" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "corral.podLabels" (dict "component" "scheduler" "extra" $v.scheduler.podLabels) | nindent 8 }}
      annotations: {{- include "corral.ownAnnotations" . | nindent 8 }}
    spec:
      priorityClassName: {{ include "corral.schedulerPriority" . | quote }}
      serviceAccountName: corral-scheduler
      hostNetwork: {{ $v.scheduler.hostNetwork }}
      imagePullSecrets: {{ toJson $v.image.pullSecrets }}
      {{- include "corral.schedulerPlacement" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "corral.labels" "scheduler" | nindent 14 }}
      containers:
        - name: scheduler
          {{- include "corral.image" . | nindent 10 }}
          command: [corral-kube, scheduler]
          args:
            - --listen=:{{ $v.scheduler.port }}
            - --metrics-listen=:{{ $metricsPort }}
            - --node-affinity={{ dig "nodeAffinity" true $v.webhook }}
            {{- with $v.webhook.schedulerName }}
            - --scheduler-name={{ . }}
            {{- end }}
            - --pools={{ include "corral.poolsNamespace" . }}/{{ include "corral.poolsName" . }}
            - --tls-secret={{ .Release.Namespace }}/corral-scheduler-tls
            - --service={{ .Release.Namespace }}/corral-scheduler
            - --external-cert={{ $v.webhook.certManager.enabled }}
            {{- if include "corral.dryRun" . }}
            - --dry-run
            {{- end }}
            {{- if $v.colocation.enabled }}
            - --colocation
            {{- end }}
            {{- if $v.cpuPooler.enabled }}
            - --cpu-pooler
            - --cpu-pooler-shared-quotas-only={{ eq $v.cpuPooler.cfsQuotas "shared" }}
            {{- if $v.cpuPooler.insertStarter }}
            - {{ printf "--cpu-pooler-starter=%s/corral-start" $v.stateDir | quote }}
            {{- end }}
            {{- end }}
          {{- with include "corral.apiServerEnv" . }}
          env: {{- nindent 12 . }}
          {{- end }}
          ports:
            - {name: https, containerPort: {{ $v.scheduler.port }}}
            - {name: metrics, containerPort: {{ $metricsPort }}}
          readinessProbe:
            httpGet: {scheme: HTTPS, path: /readyz, port: https}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{ toJson $v.scheduler.resources }}
          securityContext: {{- include "corral.nobody" . | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata:
  name: corral-scheduler
  namespace: {{ .Release.Namespace }}
spec:
  selector: {{- include "corral.labels" "scheduler" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
{{- if gt (int $v.scheduler.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: corral-scheduler
  namespace: {{ .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "corral.labels" "scheduler" | nindent 6 }}
{{- end }}
