{{- $ping := .Values.agones.ping }}
{{- if $ping.install }}
{{- $variables := dict "HTTP_RESPONSE" $ping.http.response "UDP_RATE_LIMIT" (int $ping.udp.rateLimit) }}
{{ include "dromos.buildDeployment" (dict "root" . "role" "ping" "ports" dict "variables" $variables) }}
{{- range $name, $protocol := dict "http" "TCP" "udp" "UDP" }}
{{- $service := get $ping $name }}
{{- if $service.expose }}
---
apiVersion: v1
kind: Service
{{ include "dromos.buildMetadata" (list $ (printf "agones-ping-%s-service" $name) $.Release.Namespace) }}
    component: ping
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- include "dromos.buildServiceExposure" $service | nindent 2 }}
  selector:
    {{ include "dromos.buildRoleLabel" "ping" }}
  ports:
    - name: {{ $name }}
      protocol: {{ $protocol }}
      port: {{ $service.port }}
      targetPort: 8080
      {{- if and $service.nodePort (ne $service.serviceType "ClusterIP") }}
      nodePort: {{ $service.nodePort }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
