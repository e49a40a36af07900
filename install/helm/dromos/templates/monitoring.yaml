{{- $metrics := .Values.agones.metrics }}
{{- if $metrics.prometheusEnabled }}
{{- range $role := include "dromos.listInstalledRoles" . | splitList " " }}
---
apiVersion: v1
kind: Service
{{ include "dromos.buildMetadata" (list $ (printf "agones-%s-metrics-service" $role) $.Release.Namespace) }}
    {{ include "dromos.buildRoleLabel" $role }}
    app.kubernetes.io/component: metrics
spec:
  selector:
    {{ include "dromos.buildRoleLabel" $role }}
  ports:
    - name: http
      port: 8080
      targetPort: http
{{- end }}
{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "dromos.buildMetadata" (list . "dromos" .Release.Namespace) }}
    {{- with $metrics.serviceMonitor.additionalLabels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Chart.Name }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: http
      interval: {{ $metrics.serviceMonitor.interval | quote }}
      # `namespace` is the game server's, not that of the Pod that was scraped.
      honorLabels: true
{{- end }}
{{- if $metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "dromos.buildMetadata" (list . "dromos" .Release.Namespace) }}
    {{- with $metrics.prometheusRule.additionalLabels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $metrics.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "dromos.buildMetadata" (list . "dromos-dashboard" .Release.Namespace) }}
    # Grafana's chart loads the ConfigMaps that have this label.
    grafana_dashboard: "1"
data:
  dromos.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
