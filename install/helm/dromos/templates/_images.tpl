{{/* Takes a tag. Not empty if it has the form of an Agones release from 1.10.0 on. */}}
{{- define "dromos.isAgonesReleaseTag" -}}
{{ if regexMatch "^1\\.[1-9][0-9]\\.[0-9]+$" . }}true{{ end }}
{{- end }}

{{/*
Takes (list $ role), where the role may also be `sdk`. Agones's default image name is mapped to Dromos's. With either
default name, the tag of an Agones release is skipped.
*/}}
{{- define "dromos.formatImage" -}}
{{- $imageValues := (first .).Values.agones.image }}
{{- $roleImage := get $imageValues (last .) }}
{{- $registry := required "agones.image.registry is required: name the registry that you pushed the images to" $imageValues.registry }}
{{- $defaultName := eq (last .) "sdk" | ternary "dromos-sdk" "dromos" }}
{{- $name := eq $roleImage.name (print "agones-" (last .)) | ternary $defaultName $roleImage.name }}
{{- $tag := (first .).Chart.AppVersion }}
{{- range list $imageValues.tag $roleImage.tag }}
  {{- $candidate := kindIs "invalid" . | ternary "" (toString .) }}
  {{- if and $candidate (not (and (eq $name $defaultName) (include "dromos.isAgonesReleaseTag" $candidate))) }}
    {{- $tag = $candidate }}
  {{- end }}
{{- end }}
{{- printf "%s/%s:%s" (trimSuffix "/" $registry) $name $tag }}
{{- end }}

{{/* Returns a YAML map from the path of each `tag` value that is set to the result of `toString` and `typeOf` on it. */}}
{{- define "dromos.listImageTags" -}}
{{- $images := dict "agones.image" .Values.agones.image }}
{{- range $role, $image := pick .Values.agones.image "controller" "extensions" "allocator" "ping" "sdk" }}
  {{- $_ := set $images (print "agones.image." $role) ($image | default dict) }}
{{- end }}
{{- range $path, $image := $images }}
  {{- if not (kindIs "invalid" $image.tag) }}
{{ $path }}.tag: {{ dict "text" (toString $image.tag) "type" (typeOf $image.tag) | toJson }}
  {{- end }}
{{- end }}
{{- end }}
