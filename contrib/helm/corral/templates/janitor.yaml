{{- if not (include "corral.dryRun" .) }}
{{- $accounts := list "corral-scheduler" }}
# The webhook's pods take the label corral.nri.io/ready from a node whose own pod has gone,
# and lower an offer of batch resources that no agent keeps. They must do that after colocation is turned off, too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-janitor
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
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
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: janitor
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:corral-scheduler"
  variables:
    - {name: labels, expression: "dyn(object.metadata).?labels.orValue({})"}
    - {name: oldLabels, expression: "dyn(oldObject.metadata).?labels.orValue({})"}
    - {name: annotations, expression: "dyn(object.metadata).?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "dyn(oldObject.metadata).?annotations.orValue({})"}
    - {name: statuses, expression: "[[dyn(object).status, dyn(oldObject).status], [dyn(oldObject).status, dyn(object).status]]"}
    - name: batchResources
      expression: >-
        ["corral.nri.io/batch-cpu", "corral.nri.io/batch-memory", "kubernetes.io/batch-cpu", "kubernetes.io/batch-memory",
        "resource.katalyst.kubewharf.io/reclaimed_millicpu", "resource.katalyst.kubewharf.io/reclaimed_memory"]
  validations:
    - message: corral's janitor may change nothing of a node's status but its batch resources
      expression: >-
        variables.statuses.all(s, s[0].all(field, field in ["capacity", "allocatable"] ?
        s[0][field].all(k, k in variables.batchResources || s[0][field][?k] == s[1][?field][?k]) :
        s[0][?field] == s[1][?field]))
    - message: corral's janitor may only remove the label corral.nri.io/ready, and change the annotation corral.nri.io/offer
      expression: >-
        variables.labels.all(k, variables.labels[?k] == variables.oldLabels[?k]) &&
        variables.oldLabels.all(k, k == "corral.nri.io/ready" || k in variables.labels) &&
        dyn(object).spec == dyn(oldObject).spec &&
        variables.annotations.all(k, k == "corral.nri.io/offer" || variables.annotations[?k] == variables.oldAnnotations[?k]) &&
        variables.oldAnnotations.all(k, k == "corral.nri.io/offer" || k in variables.annotations) &&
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
