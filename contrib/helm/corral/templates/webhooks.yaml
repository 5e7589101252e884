{{/* Takes the route, whether a failure may deny, and how many seconds to wait otherwise. */}}
{{- define "corral.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service: {namespace: {{ .root.Release.Namespace }}, name: corral-scheduler, path: /{{ .path }}}
{{- with .root.Values.webhook.namespaceSelector }}
namespaceSelector: {{ toJson . }}
{{- end }}
{{- if and .strict (not (include "corral.dryRun" .root)) }}
failurePolicy: {{ .root.Values.webhook.failurePolicy }}
timeoutSeconds: 10
{{- else }}
failurePolicy: Ignore
timeoutSeconds: {{ .seconds | default 2 }}
{{- end }}
{{- end }}

{{- define "corral.newPods" -}}
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
{{- end }}

{{- define "corral.changedPods" -}}
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/resize]}
{{- end }}

{{- define "corral.webhookMetadata" -}}
name: corral
{{- if .Values.webhook.certManager.enabled }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/corral-scheduler
{{- end }}
{{- end -}}

apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "corral.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: pods.corral.nri.io
    {{- include "corral.webhook" (dict "root" . "path" "mutate" "strict" true) | nindent 4 }}
    {{- include "corral.newPods" . | nindent 4 }}
    reinvocationPolicy: IfNeeded
    matchConditions:
      {{- include "corral.foreignPod" . | nindent 6 }}
      - name: asks
        expression: >- {{- include "corral.asks" . | nindent 10 }}
  # Rules place pods that ask for nothing. This one matches all pods, so that it is called again for one that
  # has come to ask since. That may be after a timeout, so a pod waits for it twice at most.
  - name: other-pods.corral.nri.io
    {{- include "corral.webhook" (dict "root" . "path" "mutate" "seconds" 1) | nindent 4 }}
    {{- include "corral.newPods" . | nindent 4 }}
    reinvocationPolicy: IfNeeded
    matchConditions:
      {{- include "corral.foreignPod" . | nindent 6 }}
  # Applying a converted pod's manifest again writes its ordinary requests back, which the API server would refuse.
  - name: converted-pods.corral.nri.io
    {{- include "corral.webhook" (dict "root" . "path" "mutate") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
    matchConditions:
      - name: changes-converted-pod
        expression: >-
          object.spec != oldObject.spec &&
          (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(k, k.startsWith("corral.nri.io/batch-")))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "corral.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: pods.corral.nri.io
    {{- include "corral.webhook" (dict "root" . "path" "validate" "strict" true) | nindent 4 }}
    {{- include "corral.newPods" . | nindent 4 }}
    matchConditions:
      {{- include "corral.foreignPod" . | nindent 6 }}
      - name: asks
        expression: >-
          "webhook.corral.nri.io/recheck" in object.metadata.?annotations.orValue({}) ||
          {{- include "corral.asks" . | nindent 10 }}
  - name: changes.corral.nri.io
    {{- include "corral.webhook" (dict "root" . "path" "validate" "strict" true) | nindent 4 }}
    {{- include "corral.changedPods" . | nindent 4 }}
    matchConditions:
      {{- include "corral.foreignPod" . | nindent 6 }}
      - name: changes-what-it-asks
        expression: >- {{- include "corral.changesWhatItAsks" . | nindent 10 }}
  - name: other-changes.corral.nri.io
    {{- include "corral.webhook" (dict "root" . "path" "validate") | nindent 4 }}
    {{- include "corral.changedPods" . | nindent 4 }}
    matchConditions:
      {{- include "corral.foreignPod" . | nindent 6 }}
      - name: changes-what-it-gets
        expression: >- {{- include "corral.changesWhatItGets" . | nindent 10 }}
  # The pools must stay mendable while the webhook is down.
  - name: pools.corral.nri.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: {{ .Release.Namespace }}, name: corral-scheduler, path: /pools}
    failurePolicy: Ignore
    timeoutSeconds: 10
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ include "corral.poolsNamespace" . | quote }}}
    matchConditions:
      - name: pools
        expression: object.metadata.?name.orValue("") == {{ include "corral.poolsName" . | quote }}
  - name: workloads.corral.nri.io
    {{- include "corral.webhook" (dict "root" . "path" "validate") | nindent 4 }}
    rules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}
  {{- if include "corral.checksEvictions" . }}
  - name: evictions.corral.nri.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: {{ .Release.Namespace }}, name: corral-scheduler, path: /evict}
    failurePolicy: Fail
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    matchConditions:
      - name: agent
        expression: {{ include "corral.byAgent" . }}
  {{- end }}
