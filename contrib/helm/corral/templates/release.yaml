{{- if .Values.releaseOnUninstall }}
{{- /* All are hooks, so the right to make pods lasts only as long as the uninstall. */}}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: corral-release
  namespace: {{ .Release.Namespace }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-release
  namespace: {{ .Release.Namespace }}
  annotations: {{ toJson $hook }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, get, create, delete]}
---
{{ include "corral.binding" (dict "root" . "kind" "Role" "name" "corral-release" "in" .Release.Namespace "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: corral-release
  namespace: {{ .Release.Namespace }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations: {{- include "corral.ownAnnotations" . | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: corral-release
      hostNetwork: {{ .Values.scheduler.hostNetwork }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .Values.scheduler.nodeSelector | toJson }}
      tolerations: {{ toJson .Values.scheduler.tolerations }}
      containers:
        - name: release
          {{- include "corral.image" . | nindent 10 }}
          command: [corral-kube, release, --namespace={{ .Release.Namespace }}]
          securityContext: {{- include "corral.nobody" . | nindent 12 }}
{{- end }}
