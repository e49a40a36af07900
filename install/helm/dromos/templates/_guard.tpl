{{/* Not empty if the deletion guard is installed. */}}
{{- define "dromos.hasGuard" -}}
{{ if and .Values.agones.deletionGuard .Values.agones.registerWebhooks }}true{{ end }}
{{- end }}

{{/*
The objects that the controller and the front ends need, as a JSON list of "resource/namespace/name". They are read
from the rendered templates, so an upgrade takes an object off the list before it deletes that object.
*/}}
{{- define "dromos.listGuardedObjects" -}}
{{- $objects := list (print "namespaces//" .Release.Namespace) }}
{{- $kinds := list "Deployment" "Service" "APIService" "ServiceAccount" "Role" "RoleBinding" "ClusterRole" "ClusterRoleBinding" }}
{{- range $file := list "accounts" "allocator" "controller" "extensions" "rbac-controller" "rbac-front-ends" }}
  {{- range regexSplit "(?m)^---$" (include (printf "%s/%s.yaml" $.Template.BasePath $file) $) -1 }}
    {{- $object := fromYaml . }}
    {{- if has $object.kind $kinds }}
      {{- $objects = append $objects (printf "%ss/%s/%s" (lower $object.kind) ($object.metadata.namespace | default "") $object.metadata.name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $objects }}
{{- end }}

{{/* Takes (list $ rule failurePolicy). It ends inside `matchConditions`, so the caller can add conditions. */}}
{{- define "dromos.buildGuardWebhook" -}}
- name: {{ index . 1 }}.deletion-guard.agones.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: {{ last . }}
  matchPolicy: Exact
  timeoutSeconds: 30
  {{- include "dromos.buildWebhookClientConfig" (list (first .) (print "/guard/" (index . 1))) | nindent 2 }}
  matchConditions:
    - name: not-forced
      expression: oldObject.metadata.?annotations[?'dromos/force-delete'].orValue('') != 'true'
    - name: not-terminating
      expression: "!has(oldObject.metadata.deletionTimestamp)"
{{- end }}

{{/* The deletion guard's entries in `webhooks`. What a condition exempts also works while the extensions are down. */}}
{{- define "dromos.buildGuardWebhooks" -}}
{{ include "dromos.buildGuardWebhook" (list . "owners" "Fail") }}
    # The garbage collector deletes a set only after its Fleet, but a Fleet whenever the Fleet's own owner is gone.
    - name: not-a-consequence
      expression: >-
        !({{ include "dromos.isFromController" . }}) &&
        request.userInfo.username != 'system:serviceaccount:kube-system:namespace-controller' &&
        !(request.resource.resource == 'gameserversets' && request.userInfo.username in
        ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager'])
  rules:
    - {apiGroups: [agones.dev], apiVersions: [v1], resources: [fleets, gameserversets], operations: [DELETE], scope: Namespaced}
{{- $definitions := list }}
{{- range $path, $_ := .Files.Glob "definitions/*" }}
  {{- $definitions = append $definitions (base $path | trimSuffix ".yaml") }}
{{- end }}
{{ include "dromos.buildGuardWebhook" (list . "definitions" "Fail") }}
    - name: part-of-the-install
      expression: >-
        oldObject.metadata.name in {{ toJson $definitions }}
  rules:
    - {apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions], operations: [DELETE], scope: Cluster}
{{- /* Ignore, since the webhook itself is deleted with these objects. */}}
{{ include "dromos.buildGuardWebhook" (list . "system" "Ignore") }}
    - name: part-of-the-install
      expression: >-
        request.resource.resource + '/' + oldObject.metadata.?namespace.orValue('') + '/' + oldObject.metadata.name in
        {{ include "dromos.listGuardedObjects" . }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces, serviceaccounts, services], operations: [DELETE], scope: "*"}
    - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [DELETE], scope: Namespaced}
    - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [roles, rolebindings, clusterroles, clusterrolebindings], operations: [DELETE], scope: "*"}
    - {apiGroups: [apiregistration.k8s.io], apiVersions: [v1], resources: [apiservices], operations: [DELETE], scope: Cluster}
{{- end }}
