{{- /* Takes (list field test): returns a CEL expression that is true if `test` is true for each changed key of `field`. */}}
{{- define "dromos.buildChangedKeysCondition" -}}
{{- $new := printf "dyn(object.?%s.orValue({}))" (first . | replace "." ".?") }}
{{- $old := printf "dyn(oldObject.?%s.orValue({}))" (first . | replace "." ".?") -}}
[{{ $new }}].all(new, [{{ $old }}].all(old, new == old || (
new.all(key, {{ last . }} || (key in old && new[key] == old[key])) && old.all(key, key in new || {{ last . }}))))
{{- end }}
# RBAC cannot tie a token to one object, so the sidecars' role alone would let each patch its whole namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "dromos.buildMetadata" (list . "dromos-sidecar") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [UPDATE], scope: Namespaced}
  matchConditions:
    - name: from-a-sidecar
      expression: {{ include "dromos.isFromSidecar" . | quote }}
  validations:
    - message: a sidecar may change only its own GameServer
      reason: Forbidden
      expression: >-
        request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':{{ include "dromos.getServiceAccountName" (list . "sdk") }}' &&
        request.name in request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([])
    - message: a sidecar may not change the spec, the finalizers or the owners
      reason: Forbidden
      expression: >-
        object.spec == oldObject.spec &&
        dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
    - message: a sidecar may change only the labels agones.dev/sdk-*
      reason: Forbidden
      expression: >-
        {{- include "dromos.buildChangedKeysCondition" (list "metadata.labels" "key.startsWith('agones.dev/sdk-')") | nindent 8 }}
    - message: a sidecar may change only the annotations agones.dev/sdk-*, agones.dev/last-allocated, agones.dev/unhealthy-before-ready-at and dromos/sdk-*
      reason: Forbidden
      expression: >-
        {{- include "dromos.buildChangedKeysCondition" (list "metadata.annotations" "key.startsWith('agones.dev/sdk-') || key.startsWith('dromos/sdk-') || key in ['agones.dev/last-allocated', 'agones.dev/unhealthy-before-ready-at']") | nindent 8 }}
    - message: of the status, a sidecar may change only state, reservedUntil, players, counters, lists and its Pod's addresses
      reason: Forbidden
      expression: >-
        object.?status.?state.hasValue() &&
        {{- include "dromos.buildChangedKeysCondition" (list "status" "key in ['state', 'reservedUntil', 'players', 'counters', 'lists', 'addresses']") | nindent 8 }}
    - message: a sidecar may only add PodIP entries to status.addresses
      reason: Forbidden
      expression: >-
        [dyn(object.?status.?addresses.orValue([]))].all(new, [dyn(oldObject.?status.?addresses.orValue([]))].all(old,
        new == old || (new != null && (old == null || old.all(index, entry, index < size(new) && new[index] == entry)) &&
        new.all(entry, entry.?type == optional.of('PodIP') || (old != null && entry in old)))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "dromos.buildMetadata" (list . "dromos-sidecar") }}
spec:
  policyName: dromos-sidecar
  validationActions: [Deny]
