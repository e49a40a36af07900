{{- $extensions := .Values.agones.extensions }}
{{- $ports := dict "webhooks" $extensions.webhooks.port "http" $extensions.http.port }}
{{- $variables := dict "TLS_PORT" $ports.webhooks "PROBE_PORT" $ports.http }}
{{ include "dromos.buildDeployment" (dict "root" . "role" "extensions" "ports" $ports "variables" $variables) }}
---
apiVersion: v1
kind: Service
{{ include "dromos.buildMetadata" (list . "agones-controller-service" .Release.Namespace) }}
    {{ include "dromos.buildRoleLabel" "extensions" }}
spec:
  selector:
    {{ include "dromos.buildRoleLabel" "extensions" }}
  ports:
    - name: webhooks
      port: 443
      targetPort: webhooks
{{- if .Values.agones.registerApiService }}
---
# The controller fills in spec.caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
{{ include "dromos.buildMetadata" (list . "v1.allocation.agones.dev") }}
  {{- with (include "dromos.getWebhookValues" . | fromJson).allocationApiService.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  group: allocation.agones.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service:
    name: agones-controller-service
    namespace: {{ .Release.Namespace | quote }}
    port: 443
{{- end }}
