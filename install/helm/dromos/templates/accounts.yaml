{{- if .Values.agones.registerServiceAccounts }}
{{- range include "dromos.listInstalledRoles" . | splitList " " }}
{{- $account := get $.Values.agones.serviceaccount . }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "dromos.buildMetadata" (list $ $account.name $.Release.Namespace) }}
    {{- with $account.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $account.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
