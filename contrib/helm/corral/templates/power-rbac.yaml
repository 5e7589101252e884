{{- if and .Values.extender.enabled .Values.power.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-power
rules:
  - {apiGroups: [metrics.k8s.io], resources: [nodes], verbs: [list]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: corral-power
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: corral-power}
subjects: {{- include "corral.extenderSubjects" . | nindent 2 }}
{{- if .Values.power.nodeConfigs }}
{{- $namespace := (.Values.power.args).namespace | default "wao-system" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-power
  namespace: {{ $namespace }}
rules:
  - {apiGroups: [node.waok8s.github.io, wao.bitmedia.co.jp], resources: [nodeconfigs, nodeconfigtemplates], verbs: [list]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: corral-power
  namespace: {{ $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: corral-power}
subjects: {{- include "corral.extenderSubjects" . | nindent 2 }}
{{- end }}
{{- end }}
