{{- /*
Helm parses a number in a values file as a float64, so `1.10` and `1.1` are indistinguishable. `--set` parses an integer
as an int64, which is exact. The schema cannot distinguish the two types.
*/}}
{{- range $path, $tag := include "dromos.listImageTags" . | fromYaml }}
  {{- if not (has $tag.type (list "string" "int64")) }}
    {{- fail (printf "%s must be a string, but is the number %s. Quote it in the values file, or pass it with --set-string" $path $tag.text) }}
  {{- end }}
{{- end }}

{{- /* Agones's own values.yaml must render, but must not replace a running system with images that do not exist. */}}
{{- $registry := .Values.agones.image.registry | default "" }}
{{- if hasSuffix "/agones-images/release" (trimSuffix "/" $registry) }}
  {{- if or .Release.IsUpgrade (lookup "apps/v1" "Deployment" .Release.Namespace "agones-controller") }}
    {{- fail (printf "agones.image.registry is Agones's (%s), which has no Dromos images. Set it to the registry that you pushed them to" $registry) }}
  {{- end }}
{{- end }}
