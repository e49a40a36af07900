{{- /* `cargo xtask crds` writes definitions/ from the Rust types. */}}
{{- if .Values.agones.crds.install }}
{{- /* `kubectl delete -f` follows this order. The deletion guard blocks each later definition until the servers are deleted. */}}
{{- $paths := list "definitions/gameservers.agones.dev.yaml" }}
{{- range $path, $_ := .Files.Glob "definitions/*" }}
  {{- $paths = append $paths $path }}
{{- end }}
{{- range $path := uniq $paths }}
{{- $definition := $.Files.Get $path | fromYaml }}
{{- $_ := set $definition.metadata "labels" (include "dromos.buildLabels" $ | fromYaml) }}
{{- if eq $definition.spec.names.kind "GameServer" }}
{{- $fields := list }}
{{- /* The controller lists Ready servers by their state before it responds with UnAllocated. */}}
{{- range prepend (default list $.Values.gameservers.selectableFields) ".status.state" | uniq }}
  {{- $fields = append $fields (dict "jsonPath" .) }}
{{- end }}
{{- if gt (len $fields) 8 }}
  {{- fail "gameservers.selectableFields: Kubernetes allows 8, and one of them must be .status.state" }}
{{- end }}
{{- $_ := set (first $definition.spec.versions) "selectableFields" $fields }}
{{- end }}
{{- /* The API server does not store patch keys, and a server-side apply rejects them. */}}
{{- if and $.Values.agones.crds.includeKubernetesPatchKeys (eq $definition.spec.group "agones.dev") (not (include "dromos.hasCluster" $)) }}
{{- $spec := (first $definition.spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- if ne $definition.spec.names.kind "GameServer" }}
  {{- $spec = $spec.properties.template.properties.spec }}
{{- end }}
{{- $podTemplate := ($.Files.Get "gitops/kustomize/schema/schema.yaml" | fromYaml).definitions.PodTemplate }}
{{- $_ := set $spec.properties.template "properties" $podTemplate.properties }}
{{- end }}
{{- if not $.Values.agones.crds.cleanupOnDelete }}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- end }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
