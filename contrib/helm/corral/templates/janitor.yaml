{{- if not (include "corral.dryRun" .) }}
{{- $accounts := list "corral-scheduler" }}
# The webhook's pods take the label corral.nri.io/ready from a node whose own pod has gone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-janitor
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
---
{{ include "corral.binding" (dict "root" . "kind" "ClusterRole" "name" "corral-janitor" "accounts" $accounts) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-janitor
  namespace: {{ .Release.Namespace }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
{{ include "corral.binding" (dict "root" . "kind" "Role" "name" "corral-janitor" "in" .Release.Namespace "accounts" $accounts) }}
{{- if .Values.agent.confine }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: corral-janitor
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: janitor
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:corral-scheduler"
  variables:
    - {name: labels, expression: "dyn(object.metadata).?labels.orValue({})"}
    - {name: oldLabels, expression: "dyn(oldObject.metadata).?labels.orValue({})"}
  validations:
    - message: corral's janitor may only remove the label corral.nri.io/ready
      expression: >-
        variables.labels.all(k, variables.labels[?k] == variables.oldLabels[?k]) &&
        variables.oldLabels.all(k, k == "corral.nri.io/ready" || k in variables.labels) &&
        dyn(object).spec == dyn(oldObject).spec &&
        dyn(object.metadata).?annotations == dyn(oldObject.metadata).?annotations &&
        dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: corral-janitor
spec:
  policyName: corral-janitor
  validationActions: [Deny]
{{- end }}
{{- end }}
