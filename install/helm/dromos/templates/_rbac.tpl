{{/*
Takes a dict of root, name, roles (whose accounts are bound), and either clusterRole or role. With a namespace, the
binding applies only in that namespace.
*/}}
{{- define "dromos.buildRoleBinding" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
{{ include "dromos.buildMetadata" (compact (list .root .name .namespace)) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ if .clusterRole }}Cluster{{ end }}Role
  name: {{ .clusterRole | default .role | quote }}
subjects:
  {{- range .roles }}
  - {{ include "dromos.buildRbacSubject" (list $.root .) }}
  {{- end }}
{{- end }}

{{/* Takes (list $ name) for a ClusterRole or (list $ name namespace) for a Role. The caller adds the rules. */}}
{{- define "dromos.buildRole" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if eq (len .) 2 }}Cluster{{ end }}Role
{{ include "dromos.buildMetadata" . }}
{{- end }}

{{/* The Secrets in the system namespace whose data the controller writes. */}}
{{- define "dromos.listManagedSecrets" -}}
dromos-webhook-tls, dromos-allocation-channel, dromos-allocator-ca, dromos-allocator-client, allocator-tls, allocator-tls-ca, allocator-client-ca
{{- end }}

{{/* Takes (list $ name) and returns the binding that enforces the ValidatingAdmissionPolicy of that name. */}}
{{- define "dromos.buildPolicyBinding" -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "dromos.buildMetadata" . }}
spec:
  policyName: {{ last . }}
  validationActions: [Deny]
{{- end }}
