{{- $monitoring := .Values.monitoring | default dict }}
{{- $labels := include "corral.podLabels" (dict "component" "node" "extra" $monitoring.labels) }}
{{- if ($monitoring.podMonitor).enabled }}
{{- $interval := $monitoring.podMonitor.interval | default "30s" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: corral
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  # The alerts expect the jobs corral, corral-agent and corral-webhook.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "corral.labels" "node" | nindent 6 }}
  # With its node as the instance, an alert does not name a pod's address.
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $interval }}
      # The pod series keep the namespace, pod and container that they describe.
      honorLabels: true
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
    - port: agent-metrics
      interval: {{ $interval }}
      relabelings:
        - {action: replace, replacement: corral-agent, targetLabel: job}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: corral-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "corral.labels" "scheduler" | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $interval }}
      relabelings:
        - {action: replace, replacement: corral-webhook, targetLabel: job}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
{{- end }}
{{- if ($monitoring.prometheusRule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: corral
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
