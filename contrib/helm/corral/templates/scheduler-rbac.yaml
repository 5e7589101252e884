{{- $ownCertificate := not .Values.webhook.certManager.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: corral-scheduler
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-scheduler
rules:
  - {apiGroups: [""], resources: [nodes, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [get]}
  {{- if include "corral.checksEvictions" . }}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  {{- end }}
  {{- if $ownCertificate }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [corral]
    verbs: [get, update]
  {{- end }}
---
{{ include "corral.binding" (dict "root" . "kind" "ClusterRole" "name" "corral-scheduler") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-scheduler
  namespace: {{ .Release.Namespace }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [corral-scheduler-tls], verbs: [get{{ if $ownCertificate }}, update{{ end }}]}
---
{{ include "corral.binding" (dict "root" . "kind" "Role" "name" "corral-scheduler" "in" .Release.Namespace) }}
