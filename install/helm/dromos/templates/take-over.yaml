{{- define "dromos.buildTakeOverRules" -}}
{{ include "dromos.buildNamespaceResourceRules" (list . "patch") }}
# Kubernetes lets an account edit a binding only if it could have made it.
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ include "dromos.getServiceAccountName" (list . "sdk") | quote }}], verbs: [bind]}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "dromos.listManagedSecrets" . }}, allocator-client.default], verbs: [list, watch, patch]}
{{- end }}

{{- /* Only in the upgrade that replaces Agones's chart with this one. */}}
{{- $controller := lookup "apps/v1" "Deployment" .Release.Namespace "agones-controller" }}
{{- if dig "metadata" "labels" "chart" "" $controller | hasPrefix "agones-" }}
{{- with (include "dromos.getWebhookValues" . | fromJson).source }}
  {{- if lookup "v1" "Secret" $.Release.Namespace . | dig "data" "server.crt" "" }}
    {{- fail (printf "Secret %s: Dromos reads the webhook certificate from tls.crt and tls.key, not server.crt and server.key" .) }}
  {{- end }}
{{- end }}
{{ include "dromos.buildHookJob" (dict "root" . "event" "pre-upgrade,pre-rollback" "logPolicy" "hook-succeeded,hook-failed" "args" (list "take-over") "rules" (include "dromos.buildTakeOverRules" .)) }}
{{- end }}

{{- /* The PodDisruptionBudgets of Agones's chart stay in the release: `helm rollback` cannot adopt one that has left it. */}}
{{- range (lookup "policy/v1" "PodDisruptionBudget" "" "").items }}
{{- $owner := dig "annotations" "meta.helm.sh/release-namespace" "" .metadata }}
{{- if and (eq .metadata.name "agones-gameserver-safe-to-evict-false") (eq $owner $.Release.Namespace) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "dromos.buildMetadata" (list $ .metadata.name .metadata.namespace) }}
spec: {{ toJson .spec }}
{{- end }}
{{- end }}
