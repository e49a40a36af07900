{{- /* Certificates passed as values. The controller installs them in the same way as those that it issues. */}}
{{- range $name, $values := dict "webhook" (include "dromos.getWebhookValues" . | fromJson) "allocator" .Values.agones.allocator }}
{{- if or $values.tlsCert $values.tlsKey }}
{{- $missing := printf "agones.%s: tlsCert and tlsKey go together" ($name | replace "webhook" "extensions") }}
---
apiVersion: v1
kind: Secret
{{ include "dromos.buildMetadata" (list $ (printf "dromos-given-%s-tls" $name) $.Release.Namespace) }}
type: kubernetes.io/tls
data:
  tls.crt: {{ required $missing $values.tlsCert | b64enc }}
  tls.key: {{ required $missing $values.tlsKey | b64enc }}
{{- end }}
{{- end }}
