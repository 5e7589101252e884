{{/* The parts of the webhooks' match conditions, in CEL. */}}

{{/* How the labels, annotations and resources start by which a dialect asks for CPUs. */}}
{{- define "corral.dialectPrefixes" -}}
cpu-pooler: [nokia.k8s.io/]
katalyst: [katalyst.kubewharf.io/, resource.katalyst.kubewharf.io/]
koordinator: [koordinator.sh/, scheduling.koordinator.sh/resource-spec, scheduling.koordinator.sh/numa-topology-spec, kubernetes.io/batch-]
openshift: [cpu-load-balancing.crio.io, cpu-quota.crio.io, irq-load-balancing.crio.io, cpu-c-states.crio.io, cpu-freq-governor.crio.io, cpu-shared.crio.io]
volcano: [volcano.sh/numa-topology-policy]
{{- end }}

{{/* The prefixes of corral's own names and of the dialects that the values list, as a JSON list. */}}
{{- define "corral.listedPrefixes" -}}
{{- $listed := .Values.webhook.dialects | default list }}
{{- if .Values.cpuPooler.enabled }}{{ $listed = append $listed "cpu-pooler" }}{{ end }}
{{- range $file := .Values.pools }}
{{- if not (kindIs "string" $file) }}{{ $file = toYaml $file }}{{ end }}
{{- $listed = append $listed (get (lower $file | fromYaml) "dialects") }}
{{- end }}
{{- $prefixes := list "corral.nri.io" }}
{{- range $dialect, $own := include "corral.dialectPrefixes" . | fromYaml }}
{{- if contains $dialect (toJson $listed) }}{{ $prefixes = concat $prefixes $own }}{{ end }}
{{- end }}
{{- toJson $prefixes }}
{{- end }}

{{- define "corral.allDialectPrefixes" -}}
{{- $prefixes := list }}
{{- range include "corral.dialectPrefixes" . | fromYaml }}{{ $prefixes = concat $prefixes . }}{{ end }}
{{- toJson $prefixes }}
{{- end }}

{{/* Whether a pod names corral, one of its resources or a listed dialect. */}}
{{- define "corral.asks" -}}
([object.metadata.?annotations.orValue({}), object.metadata.?labels.orValue({})] +
(object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.?resources.?limits.orValue({}))
).exists(names, names.exists(k, {{ include "corral.listedPrefixes" . }}.exists(p, k.lowerAscii().startsWith(p))))
{{- end }}

{{/* Takes a JSON list of prefixes. Whether an update changes such a label or annotation, other than the agent's. */}}
{{- define "corral.changesKey" -}}
[[object, oldObject], [oldObject, object]].exists(pods, ["annotations", "labels"].exists(field,
pods[0].metadata[?field].orValue({}).exists(k, {{ . }}.exists(p, k.lowerAscii().startsWith(p)) &&
k != "nokia.k8s.io/cpusets-configured" && pods[1].metadata[?field][?k] != pods[0].metadata[?field][?k])))
{{- end }}

{{- define "corral.resizes" -}}
request.?subResource.orValue("") == "resize" && object.spec != oldObject.spec
{{- end }}

{{- define "corral.byAgent" -}}
request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:corral-agent"
{{- end }}

{{/* Whether an update changes what a pod asks of corral. The agent resizes on the word of a pod's author. */}}
{{- define "corral.changesWhatItAsks" -}}
{{- $fixed := concat (include "corral.listedPrefixes" . | fromJsonArray) (list "extender.corral.nri.io/cpus") -}}
{{ include "corral.resizes" . }} && ({{ include "corral.byAgent" . }} || {{ include "corral.asks" . }}) ||
{{ include "corral.changesKey" (toJson $fixed) }}
{{- end }}

{{/* Whether an update changes what a rule, or a dialect that is not listed, goes by. */}}
{{- define "corral.changesWhatItGets" -}}
{{ include "corral.resizes" . }} || object.metadata.?labels != oldObject.metadata.?labels ||
{{ include "corral.changesKey" (include "corral.allDialectPrefixes" .) }}
{{- end }}

{{/* The webhook must not wait for its own pods, nor hold up the mirror of a static one. */}}
{{- define "corral.foreignPod" -}}
- name: foreign
  expression: >-
    !(request.namespace == {{ quote .Release.Namespace }} && object.spec.?serviceAccountName.orValue("").startsWith("corral-")) &&
    !("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
{{- end }}
