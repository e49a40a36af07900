{{- define "dromos.buildUninstallRules" -}}
- {apiGroups: [agones.dev], resources: [gameservers], verbs: [list, watch, patch, delete]}
- {apiGroups: [agones.dev], resources: [gameserversets, fleets], verbs: [list, watch, delete]}
- {apiGroups: [autoscaling.agones.dev], resources: [fleetautoscalers], verbs: [list, watch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [delete]}
{{ include "dromos.buildNamespaceResourceRules" (list . "delete") }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "dromos.listManagedSecrets" . }}, allocator-client.default], verbs: [get, list, watch, delete]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [agones-mutation-webhook], verbs: [get, delete]}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [agones-validation-webhook], verbs: [get, delete]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: [dromos-policy-secrets], verbs: [list, watch, delete]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, watch, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [agones-controller-lock], verbs: [list, watch, delete]}
{{- end }}

{{- $args := .Values.agones.crds.cleanupOnDelete | ternary (list "uninstall") (list "uninstall" "--keep-servers") }}
{{ include "dromos.buildHookJob" (dict "root" . "event" "pre-delete" "args" $args "rules" (include "dromos.buildUninstallRules" .)) }}
