{{- if .Values.agones.rbacEnabled }}
{{- $system := .Release.Namespace }}
{{- $controller := include "dromos.getServiceAccountName" (list . "controller") }}
{{- $sdk := include "dromos.getServiceAccountName" (list . "sdk") }}
{{- $binding := dict "root" . "roles" (list "controller") }}
{{ include "dromos.buildRole" (list . $controller) }}
# Across the cluster: nodes, the CA bundles of its own registrations, and the owner of what it makes.
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [agones-mutation-webhook], verbs: [get, list, watch, patch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [agones-validation-webhook], verbs: [get, list, watch, patch]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], resourceNames: [v1.allocation.agones.dev], verbs: [get, list, watch, patch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [gameservers.agones.dev], verbs: [get]}
  {{- if include "dromos.hasGuard" . }}
  # It restores these if they are deleted while game servers exist. With names, `create` allows only an apply.
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [agones-mutation-webhook], verbs: [create]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [agones-validation-webhook], verbs: [create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [dromos-sidecar, dromos-allocation-policies]
    verbs: [get, list, watch, create, patch]
  {{- end }}
{{ include "dromos.buildRoleBinding" (merge (dict "name" (print $controller "-access") "clusterRole" $controller) $binding) }}

{{ include "dromos.buildRole" (list . "dromos-controller-secrets") }}
# The client certificates that multi-cluster policies name. It is never bound across the cluster.
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- range .Values.gameservers.namespaces }}
{{ include "dromos.buildRoleBinding" (merge (dict "name" "dromos-controller-secrets" "clusterRole" "dromos-controller-secrets" "namespace" .) $binding) }}
{{- end }}

{{ include "dromos.buildRole" (list . "dromos-controller-games") }}
# What it does where game servers run. The policy `dromos-controller-namespaces` keeps it out of system namespaces.
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [agones.dev], resources: [gameservers, gameserversets, fleets], verbs: [get, list, watch]}
  - {apiGroups: [autoscaling.agones.dev], resources: [fleetautoscalers], verbs: [get, list, watch]}
  - {apiGroups: [multicluster.agones.dev], resources: [gameserverallocationpolicies], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [{{ quote $sdk }}], verbs: [get, list, watch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: ["{{ $sdk }}-access"], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], resourceNames: [agones-gameserver-safe-to-evict-false], verbs: [get, list, watch]}
  # A Service that serves an allocation plugin must not be an ExternalName.
  - {apiGroups: [""], resources: [services], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [agones.dev], resources: [gameservers, gameserversets], verbs: [create, patch, delete]}
  - {apiGroups: [agones.dev], resources: [fleets, fleets/status, gameserversets/status], verbs: [patch]}
  - {apiGroups: [autoscaling.agones.dev], resources: [fleetautoscalers/status], verbs: [patch]}
  # Some clusters ask for this before an owner reference may block its owner's deletion.
  - {apiGroups: [agones.dev], resources: [gameservers/finalizers, gameserversets/finalizers, fleets/finalizers], verbs: [update]}
  {{- if not .Values.gameservers.namespaces }}
  # It binds this role to itself in each namespace whose multi-cluster policies name a Secret.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [dromos-controller-secrets], verbs: [bind]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: [dromos-policy-secrets], verbs: [list, watch, delete]}
  {{- end }}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [create]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [{{ quote $sdk }}], verbs: [patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create]}
{{- range .Values.gameservers.namespaces | default (list "") }}
{{ include "dromos.buildRoleBinding" (merge (dict "name" "dromos-controller-games" "clusterRole" "dromos-controller-games" "namespace" .) $binding) }}
{{- end }}

{{ include "dromos.buildRole" (list . "dromos-controller" $system) }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [services], resourceNames: [{{ quote .Values.agones.allocator.service.name }}], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [agones-controller], verbs: [get]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "dromos.listManagedSecrets" . }}]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ list "dromos-given-allocator-tls" (include "dromos.getWebhookValues" . | fromJson).source | compact | toJson }}
    verbs: [get, list, watch]
{{ include "dromos.buildRoleBinding" (merge (dict "name" "dromos-controller" "role" "dromos-controller" "namespace" $system) $binding) }}

{{- range include "dromos.listClientNamespaces" . | fromJsonArray }}
{{ include "dromos.buildRole" (list $ "dromos-allocator-client" .) }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [allocator-client.default], verbs: [get, patch]}
{{ include "dromos.buildRoleBinding" (merge (dict "name" "dromos-allocator-client" "role" "dromos-allocator-client" "namespace" .) $binding) }}
{{- end }}

{{ include "dromos.buildRole" (list . $sdk) }}
# The controller binds this in each namespace that has game servers. The policy `dromos-sidecar` narrows `patch`.
rules:
  - {apiGroups: [agones.dev], resources: [gameservers], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}
