{{/* The JSON of dromos_api::Settings. */}}
{{- define "dromos.buildSettings" -}}
{{- $gameServers := .Values.gameservers }}
{{- $sdk := .Values.agones.image.sdk }}
{{- range $gameServers.namespaces }}
  {{- if has . (list $.Release.Namespace "kube-system" "kube-public" "kube-node-lease") }}
    {{- fail (printf "gameservers.namespaces: %s is a system namespace, and game servers do not run in those" .) }}
  {{- end }}
{{- end }}
{{- $ranges := merge (dict "default" (list $gameServers.minPort $gameServers.maxPort)) ($gameServers.additionalPortRanges | default dict) }}
{{- range $name, $range := $ranges }}
  {{- if gt (int (first $range)) (int (last $range)) }}
    {{- $field := eq $name "default" | ternary "minPort" (print "additionalPortRanges." $name) }}
    {{- fail (printf "gameservers.%s: the range starts at %v, above its end at %v" $field (first $range) (last $range)) }}
  {{- end }}
{{- end }}
{{- $sidecarPorts := $gameServers.sidecarPortRange | default (list 21000 23999) }}
{{- if lt (sub (last $sidecarPorts) (first $sidecarPorts)) 2 }}
  {{- fail (printf "gameservers.sidecarPortRange: %v must hold at least 3 ports" $sidecarPorts) }}
{{- end }}
{{- $sidecar := dict
  "image" (include "dromos.formatImage" (list . "sdk"))
  "alwaysPull" $sdk.alwaysPull
  "resources" (include "dromos.buildSidecarResources" $sdk | fromJson)
  "serviceAccount" (include "dromos.getServiceAccountName" (list . "sdk"))
  "requestRateLimit" .Values.agones.sdkServer.requestsRateLimit }}
{{- with $sdk.securityContext }}
  {{- include "dromos.validateSecurityContext" . }}
  {{- $_ := set $sidecar "securityContext" . }}
  {{- /* OpenShift assigns the user. Elsewhere the sidecar needs its own, or it inherits that of the game's Pod. */}}
  {{- if and ($.Capabilities.APIVersions.Has "security.openshift.io/v1") (eq (int .runAsUser) 1000) }}
    {{- $_ := set $sidecar "securityContext" (omit . "runAsUser") }}
  {{- end }}
{{- end }}
{{- /* The sidecar is always a native sidecar container, so no feature gate may disable that. */}}
{{- $gates := regexReplaceAll "SidecarContainers=[^&]*" .Values.agones.featureGates "SidecarContainers=true" }}
{{- dict
  "systemNamespace" .Release.Namespace
  "namespaces" ($gameServers.namespaces | default list)
  "portRanges" $ranges
  "sidecarPortRange" $sidecarPorts
  "listMaxItems" $gameServers.lists.maxItems
  "podPreserveUnknownFields" $gameServers.podPreserveUnknownFields
  "featureGates" $gates
  "sidecar" $sidecar
  "plugins" (dict
    "cacheSize" (.Values.agones.allocator.wasmCacheSize | default 10)
    "allowedUrls" (.Values.agones.allocator.wasmAllowedUrls | default list))
  | toJson }}
{{- end }}

{{/*
The webhook certificate's values, as JSON. Agones takes them under `controller` as well as under `extensions`.
`source` names the Secret that contains the user's own certificate, if there is one.
*/}}
{{- define "dromos.getWebhookValues" -}}
{{- $controller := omit .Values.agones.controller "certSecretName" }}
{{- $values := omit (merge (deepCopy .Values.agones.extensions) (deepCopy $controller)) "source" }}
{{- if $values.tlsCert }}
  {{- $_ := set $values "source" "dromos-given-webhook-tls" }}
{{- else if or $values.certSecretName $values.disableSecret }}
  {{- $_ := set $values "source" ($values.certSecretName | default (print (include "agones.fullname" .) "-cert")) }}
{{- else if not (and .Values.agones.extensions.generateTLS (dig "generateTLS" true $controller)) }}
  {{- fail "agones.extensions: without generateTLS, give tlsCert and tlsKey, or name a Secret in certSecretName" }}
{{- end }}
{{- toJson $values }}
{{- end }}

{{/* The namespaces that get the generated allocator client certificate, as JSON. */}}
{{- define "dromos.listClientNamespaces" -}}
{{- $allocator := .Values.agones.allocator }}
{{- $isEnabled := and $allocator.install $allocator.generateClientTLS (not (or $allocator.disableSecretCreation $allocator.disableTLS $allocator.disableMTLS)) }}
{{- $fallback := without (list "default") .Release.Namespace }}
{{- $isEnabled | ternary (.Values.gameservers.namespaces | default $fallback) list | toJson }}
{{- end }}

{{/* The JSON of dromos_controller::provisioning::Config. */}}
{{- define "dromos.buildProvisioningConfig" -}}
{{- $agones := .Values.agones }}
{{- $allocator := $agones.allocator }}
{{- $webhook := include "dromos.getWebhookValues" . | fromJson }}
{{- $registrations := list }}
{{- range $name, $registered := dict "mutatingWebhook" $agones.registerWebhooks "validatingWebhook" $agones.registerWebhooks "allocationApiService" $agones.registerApiService }}
  {{- if and $registered (not (get $webhook $name).disableCaBundle) }}
    {{- $registrations = append $registrations $name }}
  {{- end }}
{{- end }}
{{- $config := dict
  "webhookSource" $webhook.source
  "caBundles" $registrations
  "sdkAccounts" $agones.registerServiceAccounts
  "sdkBindings" $agones.rbacEnabled
  "sdkAnnotations" ($agones.serviceaccount.sdk.annotations | default dict) }}
{{- if and $agones.rbacEnabled (not .Values.gameservers.namespaces) }}
  {{- $_ := set $config "secretReader" (include "dromos.getServiceAccountName" (list . "controller")) }}
{{- end }}
{{- if include "dromos.hasGuard" . }}
  {{- $_ := set $config "restoreAdmission" true }}
{{- end }}
{{- if and $allocator.install (not (or $allocator.disableSecretCreation $allocator.disableTLS)) }}
  {{- $certificate := "external" }}
  {{- if $allocator.tlsCert }}
    {{- $certificate = dict "copyOf" "dromos-given-allocator-tls" }}
  {{- else if $allocator.generateTLS }}
    {{- $certificate = dict "issued" (dict "service" $allocator.service.name "names" ($allocator.tlsNames | default list)) }}
  {{- end }}
  {{- $_ := set $config "allocator" (dict
    "certificate" $certificate
    "clientCas" ($allocator.clientCAs | default dict)
    "clientNamespaces" (include "dromos.listClientNamespaces" . | fromJsonArray)) }}
{{- end }}
{{- toJson $config }}
{{- end }}
