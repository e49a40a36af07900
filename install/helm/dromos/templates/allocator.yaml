{{- $allocator := .Values.agones.allocator }}
{{- if $allocator.install }}
{{- $service := $allocator.service }}
{{- /* Every port serves both protocols, so ports with the same number are merged. */}}
{{- $ports := list }}
{{- if $service.http.enabled }}
  {{- $ports = append $ports $service.http }}
{{- end }}
{{- if and $service.grpc.enabled (not (and $service.http.enabled (eq (int $service.grpc.port) (int $service.http.port)))) }}
  {{- $ports = append $ports $service.grpc }}
{{- end }}
{{- if not $ports }}
  {{- fail "agones.allocator.service: enable http or grpc, or set agones.allocator.install=false" }}
{{- end }}
{{- $containerPorts := dict "allocation" (first $ports).targetPort }}
{{- if ne (int (first $ports).targetPort) (int (last $ports).targetPort) }}
  {{- $_ := set $containerPorts "grpc" (last $ports).targetPort }}
{{- end }}
{{- $variables := dict
  "HTTP_PORT" (first $ports).targetPort
  "GRPC_PORT" (last $ports).targetPort
  "DISABLE_TLS" $allocator.disableTLS
  "DISABLE_MTLS" $allocator.disableMTLS
  "HTTP_UNALLOCATED_STATUS_CODE" $service.http.unallocatedStatusCode }}
{{ include "dromos.buildDeployment" (dict "root" . "role" "allocator" "ports" $containerPorts "variables" $variables) }}
---
apiVersion: v1
kind: Service
{{ include "dromos.buildMetadata" (list . $service.name .Release.Namespace) }}
    component: allocator
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- include "dromos.buildServiceExposure" $service | nindent 2 }}
  selector:
    {{ include "dromos.buildRoleLabel" "allocator" }}
  ports:
    {{- range $ports }}
    - name: {{ quote .portName }}
      port: {{ .port }}
      targetPort: {{ .targetPort }}
      {{- with .appProtocol }}
      appProtocol: {{ quote . }}
      {{- end }}
      {{- if and .nodePort (ne $service.serviceType "ClusterIP") }}
      nodePort: {{ .nodePort }}
      {{- end }}
    {{- end }}
{{- end }}
