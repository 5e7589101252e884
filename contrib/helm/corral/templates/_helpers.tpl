{{/*
Objects have fixed names, because a cluster has one corral.
With `helm upgrade --reuse-values`, a value that the installed release lacks is missing here too, so the
templates repeat the defaults of the newer ones.
*/}}

{{- define "corral.labels" -}}
app.kubernetes.io/name: corral
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "corral.image" -}}
{{- $image := printf "%s:%s" .Values.image.repository .Values.image.tag }}
{{- with .Values.image.digest }}{{ $image = printf "%s@%s" $image . }}{{ end -}}
image: {{ quote $image }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "corral.poolsNamespace" -}}
{{ .Values.poolsConfigMap.namespace | default .Release.Namespace }}
{{- end }}

{{- define "corral.poolsName" -}}
{{ .Values.poolsConfigMap.name | default "corral-pools" }}
{{- end }}

{{/* Empty unless this is a dry run. The daemon's flag alone would leave marked pods waiting for ever. */}}
{{- define "corral.dryRun" -}}
{{ if or .Values.dryRun (has "--dry-run" .Values.daemon.extraArgs) }}true{{ end }}
{{- end }}

{{/* Empty unless the agent evicts, and the webhook keeps that to its node. */}}
{{- define "corral.checksEvictions" -}}
{{ if and .Values.agent.confine .Values.colocation.enabled }}true{{ end }}
{{- end }}

{{- define "corral.nodePriority" -}}
{{ hasKey .Values "priorityClassName" | ternary .Values.priorityClassName "system-node-critical" }}
{{- end }}

{{- define "corral.schedulerPriority" -}}
{{ dig "priorityClassName" "system-cluster-critical" .Values.scheduler }}
{{- end }}

{{/* Takes the component and the user's labels, which cannot replace those of the selector. */}}
{{- define "corral.podLabels" -}}
{{ merge (include "corral.labels" .component | fromYaml) (.extra | default dict) | toYaml }}
{{- end }}

{{/* Where the pods that run once per cluster may go. */}}
{{- define "corral.schedulerPlacement" -}}
nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .Values.scheduler.nodeSelector | toJson }}
tolerations: {{ toJson .Values.scheduler.tolerations }}
{{- with .Values.scheduler.affinity }}
affinity: {{ toJson . }}
{{- end }}
{{- end }}

{{/* Reaches the API server without kube-proxy. */}}
{{- define "corral.apiServerEnv" -}}
{{- if and (not (.Values.apiServer).host) (ne ((.Values.apiServer).port | default 443 | int) 443) -}}
{{- fail "apiServer.port: it has no effect without a host; set apiServer.host too" -}}
{{- end -}}
{{- with (.Values.apiServer).host -}}
- {name: KUBERNETES_SERVICE_HOST, value: {{ quote . }}}
- {name: KUBERNETES_SERVICE_PORT, value: {{ $.Values.apiServer.port | default 443 | int | quote }}}
{{- end }}
{{- end }}

{{- define "corral.openShift" -}}
{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end }}

{{/* corral's own pods start without corral, and no rule moves them. */}}
{{- define "corral.ownAnnotations" -}}
tolerate-missing-plugins.noderesource.dev: "true"
corral.nri.io/pod: shared
{{- end }}

{{- define "corral.powerless" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The host's sockets and cgroup files are root's, but need no capability. */}}
{{- define "corral.hostUser" -}}
{{ include "corral.powerless" . }}
runAsUser: 0
seLinuxOptions: {type: {{ (.Values.seLinux).type | default "spc_t" | quote }}}
{{- end }}

{{/*
A cpuset partition needs SYS_ADMIN, a new cgroup or group in resctrl DAC_OVERRIDE,
a time slice or a kernel thread's affinity SYS_NICE, and receive steering NET_ADMIN.
*/}}
{{- define "corral.daemonUser" -}}
{{- $context := include "corral.hostUser" . | fromYaml }}
{{- if .Values.daemon.privileged }}
{{- $context = dict "privileged" true "readOnlyRootFilesystem" true "seLinuxOptions" $context.seLinuxOptions }}
{{- else if .Values.daemon.hostTuning }}
{{- $_ := set $context.capabilities "add" (list "SYS_ADMIN" "DAC_OVERRIDE" "SYS_NICE" "NET_ADMIN") }}
{{- /* Kubernetes documents that SYS_ADMIN implies it. */}}
{{- $_ = unset $context "allowPrivilegeEscalation" }}
{{- end }}
{{- toYaml $context }}
{{- end }}

{{/* OpenShift chooses the user itself, and admits no other. */}}
{{- define "corral.nobody" -}}
{{ include "corral.powerless" . }}
runAsNonRoot: true
{{- if not (include "corral.openShift" .) }}
runAsUser: 65534
{{- end }}
{{- end }}

{{/* Takes the kind, the name, the namespace of the role, and that of the account. */}}
{{- define "corral.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .in }}
  namespace: {{ . }}
  {{- end }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name }}}
subjects:
  {{- range .accounts | default (list .name) }}
  - {kind: ServiceAccount, name: {{ . }}, namespace: {{ $.root.Release.Namespace }}}
  {{- end }}
{{- end }}

{{/* Only the accounts under which an extender runs get its rights. */}}
{{- define "corral.extenderSubjects" -}}
{{- $subjects := .Values.extender.subjects | default list }}
{{- if .Values.extender.scheduler.image }}
{{- $subjects = append $subjects (dict "kind" "ServiceAccount" "name" "corral-extender" "namespace" .Release.Namespace) }}
{{- end }}
{{- $clustersOwn := dict "kind" "User" "apiGroup" "rbac.authorization.k8s.io" "name" "system:kube-scheduler" }}
{{- $subjects | default (list $clustersOwn) | toYaml }}
{{- end }}
