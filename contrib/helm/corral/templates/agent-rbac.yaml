apiVersion: v1
kind: ServiceAccount
metadata:
  name: corral-agent
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-agent
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch{{ if .Values.cpuPooler.enabled }}, patch{{ end }}]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [corral.nri.io], resources: [nodestates], verbs: [list, watch, create, patch, update, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  {{- if .Values.publish.numatopology }}
  - {apiGroups: [nodeinfo.volcano.sh], resources: [numatopologies], verbs: [list, watch, create, patch, update, delete]}
  {{- end }}
  {{- if .Values.publish.nodeResourceTopology }}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, watch, create, patch, update, delete]}
  {{- end }}
  {{- if .Values.colocation.enabled }}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
---
{{- $slo := .Values.colocation.koordinatorConfigMap }}
{{- $namespace := $slo.namespace | default .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-koordinator
  namespace: {{ $namespace }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ quote $slo.name }}], verbs: [list, watch]}
---
{{ include "corral.binding" (dict "root" . "kind" "Role" "name" "corral-koordinator" "in" $namespace "accounts" (list "corral-agent")) }}
  {{- end }}
---
{{ include "corral.binding" (dict "root" . "kind" "ClusterRole" "name" "corral-agent") }}
{{- if .Values.agent.confine }}
---
# RBAC cannot say "its own node", so this does. An eviction does not show its node, so the webhook checks those.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: corral-agent
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status, pods, pods/resize, pods/status]
      - apiGroups: [corral.nri.io, nodeinfo.volcano.sh, topology.node.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodestates, numatopologies, noderesourcetopologies]
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [resourceslices]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:corral-agent"
  variables:
    - {name: labels, expression: "dyn(object.metadata).?labels.orValue({})"}
    - {name: oldLabels, expression: "dyn(oldObject.metadata).?labels.orValue({})"}
    - {name: ownLabels, expression: 'request.resource.resource == "nodes" ? ["corral.nri.io/ready"] : []'}
    # A slice's node and driver cannot change.
    - {name: slice, expression: 'dyn(request.operation == "CREATE" ? object : oldObject).spec'}
    - {name: status, expression: dyn(object).status}
    - {name: oldStatus, expression: dyn(oldObject).status}
  validations:
    - message: corral's agent may change only its own node, and the pods on it
      expression: >-
        (request.resource.resource == "pods" ? dyn(oldObject).spec.nodeName :
        request.resource.resource == "resourceslices" ? variables.slice.?nodeName.orValue("") : request.name)
        in request.userInfo.extra[?"authentication.kubernetes.io/node-name"].orValue([])
    - message: corral's agent may change only the ResourceSlices of the driver dra.cpu
      expression: request.resource.resource != "resourceslices" || variables.slice.driver == "dra.cpu"
    - message: corral's agent may change no spec, no owner, and no label but its node's corral.nri.io/ready
      expression: >-
        request.resource.group != "" ||
        (request.?subResource.orValue("") == "resize" || dyn(object).spec == dyn(oldObject).spec) &&
        variables.labels.all(k, k in variables.ownLabels || variables.labels[?k] == variables.oldLabels[?k]) &&
        variables.oldLabels.all(k, k in variables.ownLabels || k in variables.labels) &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
    - message: corral's agent may change nothing of a pod's status but the condition corral.nri.io/Placed
      expression: >-
        request.resource.resource != "pods" || request.?subResource.orValue("") != "status" ||
        variables.status.all(k, k == "conditions" || variables.status[?k] == variables.oldStatus[?k]) &&
        variables.oldStatus.all(k, k == "conditions" || k in variables.status) &&
        variables.status.?conditions.orValue([]).filter(c, c.type != "corral.nri.io/Placed") ==
        variables.oldStatus.?conditions.orValue([]).filter(c, c.type != "corral.nri.io/Placed")
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: corral-agent
spec:
  policyName: corral-agent
  validationActions: [Deny]
{{- end }}
