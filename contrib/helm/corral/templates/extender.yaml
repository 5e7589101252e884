{{- if and (not .Values.extender.enabled) (or .Values.power.enabled .Values.extender.scheduler.image) }}
{{- fail "power and extender.scheduler need extender.enabled" }}
{{- end }}
{{- if and .Values.dryRun .Values.extender.enabled }}
{{- fail "dryRun publishes no node, so the extender would refuse them all; turn extender.enabled off" }}
{{- end }}
{{- if .Values.extender.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-extender
rules:
  - {apiGroups: [corral.nri.io], resources: [nodestates], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  # The scheduler's own role has the rest.
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: corral-extender
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: corral-extender}
subjects: {{- include "corral.extenderSubjects" . | nindent 2 }}
{{- end }}
