{{- /* The extensions and the allocator write nothing: they read their certificates and call the controller. */}}
{{- if .Values.agones.rbacEnabled }}
{{- $secrets := dict "extensions" (list "dromos-webhook-tls") "allocator" (list "allocator-tls" "allocator-client-ca") }}
{{- range include "dromos.listInstalledRoles" . | splitList " " | rest }}
{{- $name := print "dromos-" . }}
{{ include "dromos.buildRole" (list $ $name $.Release.Namespace) }}
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ append (get $secrets .) "dromos-allocation-channel" | toJson }}
    verbs: [list, watch]
{{ include "dromos.buildRoleBinding" (dict "root" $ "name" $name "role" $name "namespace" $.Release.Namespace "roles" (list .)) }}
{{- end }}
{{ include "dromos.buildRoleBinding" (dict "root" . "name" "dromos-extensions" "role" "extension-apiserver-authentication-reader" "namespace" "kube-system" "roles" (list "extensions")) }}

{{- if include "dromos.hasGuard" . }}
{{- $binding := dict "root" . "roles" (list "extensions") }}
{{ include "dromos.buildRole" (list . "dromos-guard") }}
# The deletion guard reads whether a namespace or the GameServer definition is terminating, or the uninstall is forced.
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [gameservers.agones.dev], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [agones-controller], verbs: [get]}
{{ include "dromos.buildRoleBinding" (merge (dict "name" "dromos-guard" "clusterRole" "dromos-guard") $binding) }}

{{ include "dromos.buildRole" (list . "dromos-guard-games") }}
rules:
  - {apiGroups: [agones.dev], resources: [gameservers, gameserversets], verbs: [list]}
  - {apiGroups: [agones.dev], resources: [fleets], verbs: [get]}
{{- range .Values.gameservers.namespaces | default (list "") }}
{{ include "dromos.buildRoleBinding" (merge (dict "name" "dromos-guard-games" "clusterRole" "dromos-guard-games" "namespace" .) $binding) }}
{{- end }}
{{- end }}
{{- end }}
