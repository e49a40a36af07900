{{/*
Takes a dict of root, event, args (those of `dromos`) and rules (YAML). Returns a Job that Helm runs at that event, with
a ServiceAccount and permissions that exist only while it runs. Every hook may stop the controller. The optional
logPolicy controls when Helm prints the log of the Job.
*/}}
{{- define "dromos.buildHookJob" -}}
{{- $root := .root }}
{{- $name := print "dromos-" (first .args) }}
{{- $namespace := $root.Release.Namespace }}
{{- $hook := dict "helm.sh/hook" .event "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
---
apiVersion: v1
kind: ServiceAccount
{{ include "dromos.buildMetadata" (list $root $name $namespace) }}
  annotations: {{ toJson $hook }}
{{- if $root.Values.agones.rbacEnabled }}
{{ include "dromos.buildRole" (list $root $name) }}
  annotations: {{ toJson $hook }}
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [agones-controller], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [agones-controller], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "dromos.buildMetadata" (list $root $name) }}
  annotations: {{ toJson $hook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $namespace }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
{{ include "dromos.buildMetadata" (list $root $name $namespace) }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1" "helm.sh/hook-output-log-policy" (.logPolicy | default "hook-failed")) $hook | toJson }}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "dromos.buildPodSettings" (list $root "controller") | nindent 6 }}
      containers:
        - name: {{ first .args }}
          args: {{ toJson .args }}
          {{- include "dromos.buildContainer" (list $root "controller") | nindent 10 }}
{{- end }}

{{/* Takes (list $ verb) and returns RBAC rules for the resources that are provisioned in each game namespace. */}}
{{- define "dromos.buildNamespaceResourceRules" -}}
{{- $sdk := include "dromos.getServiceAccountName" (list (first .) "sdk") -}}
- {apiGroups: [""], resources: [serviceaccounts], resourceNames: [{{ quote $sdk }}], verbs: [list, watch, {{ last . }}]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: ["{{ $sdk }}-access"], verbs: [list, watch, {{ last . }}]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], resourceNames: [agones-gameserver-safe-to-evict-false], verbs: [list, watch, {{ last . }}]}
{{- end }}
