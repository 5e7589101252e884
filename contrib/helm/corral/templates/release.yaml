{{- /* `helm template` sees no cluster. What it prints is applied whole, and would release the nodes at once. */}}
{{- $byHelm := lookup "v1" "Namespace" "" "kube-system" }}
{{- if and .Values.releaseOnUninstall $byHelm (not (include "corral.dryRun" .)) }}
{{- $v := .Values }}
{{- /* All are hooks, so these rights last only as long as the uninstall. */}}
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
  - {apiGroups: [""], resources: [pods], verbs: [get, create, delete]}
---
{{ include "corral.binding" (dict "root" . "kind" "Role" "name" "corral-release" "in" .Release.Namespace "annotations" $hook) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-release
  annotations: {{ toJson $hook }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [delete]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [corral]
    verbs: [delete]
  {{- if $v.publish.numatopology }}
  - {apiGroups: [nodeinfo.volcano.sh], resources: [numatopologies], verbs: [delete]}
  {{- end }}
  {{- if $v.publish.nodeResourceTopology }}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [delete]}
  {{- end }}
---
{{ include "corral.binding" (dict "root" . "kind" "ClusterRole" "name" "corral-release" "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: corral-release
  namespace: {{ .Release.Namespace }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  # The log of one that has failed names the nodes that it missed.
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels: {{- include "corral.podLabels" (dict "component" "uninstall" "extra" $v.scheduler.podLabels) | nindent 8 }}
      annotations: {{- include "corral.ownAnnotations" . | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: corral-release
      hostNetwork: {{ $v.scheduler.hostNetwork }}
      imagePullSecrets: {{ toJson $v.image.pullSecrets }}
      {{- include "corral.schedulerPlacement" . | nindent 6 }}
      containers:
        - name: release
          {{- include "corral.image" . | nindent 10 }}
          command: [corral-kube, release]
          args:
            - --namespace={{ .Release.Namespace }}
            - --cpu-pooler={{ $v.cpuPooler.enabled }}
            - --colocation={{ $v.colocation.enabled }}
            - --publish-numatopology={{ $v.publish.numatopology }}
            - --publish-nrt={{ $v.publish.nodeResourceTopology }}
          {{- with include "corral.apiServerEnv" . }}
          env: {{- nindent 12 . }}
          {{- end }}
          securityContext: {{- include "corral.nobody" . | nindent 12 }}
{{- end }}
