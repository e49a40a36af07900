{{- /*
The API server's CPU limits allocation, so each condition is one expression that checks the caller first: the
controller's and the sidecars' writes cost a string comparison. The controller fills in each caBundle.
*/}}
{{- define "dromos.buildWebhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Fail
matchPolicy: Exact
timeoutSeconds: 10
{{ include "dromos.buildWebhookClientConfig" . }}
{{- end }}

{{/* Takes (list $ path). */}}
{{- define "dromos.buildWebhookClientConfig" -}}
clientConfig:
  service:
    name: agones-controller-service
    namespace: {{ (first .).Release.Namespace | quote }}
    port: 443
    path: {{ last . }}
{{- end }}

{{- define "dromos.buildGameServerUpdateMatch" -}}
- name: gameserver-updates.agones.dev
  {{- include "dromos.buildWebhook" . | nindent 2 }}
  rules:
    - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [UPDATE], scope: Namespaced}
  matchConditions:
    # The policy `dromos-sidecar` keeps sidecars from making such an edit.
    - name: edited-by-a-user
      expression: >-
        !({{ include "dromos.isFromController" (first .) }}) && !{{ include "dromos.isFromSidecar" (first .) }} &&
        (object.spec != oldObject.spec || !object.?status.?state.hasValue() ||
        object.metadata.?annotations[?'agones.dev/dev-address'] != oldObject.metadata.?annotations[?'agones.dev/dev-address'])
{{- end }}

{{- if .Values.agones.registerWebhooks }}
{{- $values := include "dromos.getWebhookValues" . | fromJson }}
{{- $fromController := include "dromos.isFromController" . }}
{{- /* An update that touches neither, such as the removal of a finalizer, works while the webhooks are down. So does
one that only adds `dromos/force-delete: "true"`. */}}
{{- $old := "oldObject.metadata.?annotations.orValue({})" }}
{{- $new := "object.metadata.?annotations.orValue({})" }}
{{- $onlyForced := printf "(%[2]s[?'dromos/force-delete'].orValue('') == 'true' && %[1]s.all(key, key in %[2]s) && %[2]s.all(key, key == 'dromos/force-delete' || (key in %[1]s && %[1]s[key] == %[2]s[key])))" $old $new }}
{{- $newOrEdited := printf "(oldObject == null || object.spec != oldObject.spec || (%s != %s && !%s))" $old $new $onlyForced }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "dromos.buildMetadata" (list . "agones-mutation-webhook") }}
  {{- with $values.mutatingWebhook.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
webhooks:
  - name: mutations.agones.dev
    {{- include "dromos.buildWebhook" (list . "/mutate") | nindent 4 }}
    rules:
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [fleets], operations: [CREATE, UPDATE], scope: Namespaced}
      - {apiGroups: [autoscaling.agones.dev], apiVersions: [v1], resources: [fleetautoscalers], operations: [CREATE, UPDATE], scope: Namespaced}
    matchConditions:
      - name: written-by-a-user
        expression: "!({{ $fromController }}) && {{ $newOrEdited }}"
  {{- include "dromos.buildGameServerUpdateMatch" (list . "/mutate") | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "dromos.buildMetadata" (list . "agones-validation-webhook") }}
  {{- with $values.validatingWebhook.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
webhooks:
  - name: validations.agones.dev
    {{- include "dromos.buildWebhook" (list . "/validate") | nindent 4 }}
    rules:
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameserversets, fleets], operations: [CREATE, UPDATE], scope: Namespaced}
      - {apiGroups: [autoscaling.agones.dev], apiVersions: [v1], resources: [fleetautoscalers], operations: [CREATE, UPDATE], scope: Namespaced}
    matchConditions:
      - name: written-by-a-user
        expression: "!({{ $fromController }}) && {{ $newOrEdited }}"
  {{- include "dromos.buildGameServerUpdateMatch" (list . "/validate") | nindent 2 }}
  {{- if include "dromos.hasGuard" . }}
  {{- include "dromos.buildGuardWebhooks" . | nindent 2 }}
  {{- end }}
{{- end }}
