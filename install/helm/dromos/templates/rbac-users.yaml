{{- /* Takes (list $ name roleNames) and returns a ClusterRole that is aggregated to those built-in roles. */}}
{{- define "dromos.buildUserRole" -}}
{{ include "dromos.buildRole" (initial .) }}
  {{- range last . }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
  {{- end }}
{{- end }}

{{- if .Values.agones.rbacEnabled }}
{{- $options := .Values.agones.userRoles | default dict }}
{{- $aggregate := $options.aggregate | default false }}
{{- $aggregateOperate := and $aggregate ($options.aggregateOperate | default false) }}
{{- $writerRoles := list "edit" "admin" }}
{{ include "dromos.buildUserRole" (list . "dromos-view" ($aggregate | ternary (prepend $writerRoles "view") list)) }}
rules:
  - apiGroups: [agones.dev]
    resources: [gameservers, gameservers/scale, gameserversets, gameserversets/scale, gameserversets/status, fleets, fleets/scale, fleets/status]
    verbs: [get, list, watch]
  - {apiGroups: [autoscaling.agones.dev], resources: [fleetautoscalers, fleetautoscalers/status], verbs: [get, list, watch]}
  - {apiGroups: [multicluster.agones.dev], resources: [gameserverallocationpolicies], verbs: [get, list, watch]}

{{ include "dromos.buildUserRole" (list . "dromos-edit" ($aggregate | ternary $writerRoles list)) }}
# These objects create Pods in their own namespace, which `edit` already allows.
rules:
  - {apiGroups: [agones.dev], resources: [gameservers, gameserversets, fleets], verbs: [create, update, patch, delete, deletecollection]}
  - {apiGroups: [agones.dev], resources: [gameserversets/scale, fleets/scale], verbs: [update, patch]}

{{ include "dromos.buildUserRole" (list . "dromos-operate" ($aggregateOperate | ternary $writerRoles list)) }}
# These objects make the controller connect to an address, or allocate in another namespace or cluster.
rules:
  - {apiGroups: [autoscaling.agones.dev], resources: [fleetautoscalers], verbs: [create, update, patch, delete, deletecollection]}
  - {apiGroups: [multicluster.agones.dev], resources: [gameserverallocationpolicies], verbs: [create, update, patch, delete, deletecollection]}
  - {apiGroups: [allocation.agones.dev], resources: [gameserverallocations], verbs: [create]}
{{- end }}
