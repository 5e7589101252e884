{{- $wanted := ne (toString .Values.deviceClass) "false" }}
{{- if and $wanted (.Capabilities.APIVersions.Has "resource.k8s.io/v1/DeviceClass") (not (include "corral.dryRun" .)) }}
{{- /* dra-driver-cpu has the same class, which serves corral too, and Helm takes over no other release's object. */}}
{{- $installed := lookup "resource.k8s.io/v1" "DeviceClass" "" "dra.cpu" }}
{{- $owner := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $installed }}
{{- if or (not $installed) (eq $owner .Release.Name) }}
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: dra.cpu
spec:
  selectors:
    - cel: {expression: device.driver == "dra.cpu"}
{{- end }}
{{- end }}
