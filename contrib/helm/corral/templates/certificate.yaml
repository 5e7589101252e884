{{- $manager := .Values.webhook.certManager -}}
{{- if not $manager.enabled }}
# The scheduler fills it.
apiVersion: v1
kind: Secret
metadata:
  name: corral-scheduler-tls
  namespace: {{ .Release.Namespace }}
{{- else }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: corral-scheduler
  namespace: {{ .Release.Namespace }}
spec:
  secretName: corral-scheduler-tls
  dnsNames: [corral-scheduler.{{ .Release.Namespace }}.svc]
  issuerRef: {{ $manager.issuerRef | default (dict "name" "corral") | toJson }}
{{- if not $manager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: corral
  namespace: {{ .Release.Namespace }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
