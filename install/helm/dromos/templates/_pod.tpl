{{/* Takes (list $ role) and returns a Pod's scheduling fields, and the fields that `restricted` Pod Security requires. */}}
{{- define "dromos.buildPodSettings" -}}
{{- $agones := (first .).Values.agones }}
{{- $role := get $agones (last .) -}}
{{- with $agones.priorityClassName -}}
priorityClassName: {{ quote . }}
{{- end }}
{{- with $agones.image.controller.pullSecret }}
imagePullSecrets:
  - name: {{ quote . }}
{{- end }}
enableServiceLinks: false
nodeSelector: {{ merge (dict) ($role.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") | toJson }}
tolerations: {{ $role.tolerations | default list | toJson }}
{{- if $role.affinity }}
affinity: {{ toJson $role.affinity }}
{{- else }}
affinity:
  nodeAffinity:
    {{- if $agones.requireDedicatedNodes }}
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: agones.dev/agones-system, operator: Exists}
    {{- else }}
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - {key: agones.dev/agones-system, operator: Exists}
    {{- end }}
{{- end }}
{{- /* The image sets the user. OpenShift assigns another, and rejects a Pod whose runAsUser is outside its range. */}}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- end }}

{{/* Takes (list $ role). It ends inside `env`, so the caller can add variables. */}}
{{- define "dromos.buildContainer" -}}
{{- $agones := (first .).Values.agones }}
{{- $role := get $agones (last .) -}}
image: {{ include "dromos.formatImage" . | quote }}
imagePullPolicy: {{ (get $agones.image (last .)).pullPolicy }}
resources: {{ include "dromos.buildResources" . }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
env:
  {{- range $name, $field := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" }}
  - name: {{ $name }}
    valueFrom:
      fieldRef:
        fieldPath: {{ $field }}
  {{- end }}
  {{- $level := get (dict "warning" "warn" "fatal" "error" "panic" "error") $role.logLevel | default $role.logLevel }}
  {{- include "dromos.buildEnvVars" (dict "LOG_LEVEL" $level "DROMOS_SETTINGS" (include "dromos.buildSettings" (first .))) | nindent 2 }}
{{- end }}

{{/* Takes a map of variables. `$` is doubled, or the kubelet would expand `$(NAME)` in a user's text. */}}
{{- define "dromos.buildEnvVars" -}}
{{- range $name, $value := . }}
- name: {{ $name }}
  value: {{ toString $value | replace "$" "$$" | quote }}
{{- end }}
{{- end }}

{{/* Takes (list path port values) and returns an HTTP probe as JSON. */}}
{{- define "dromos.buildProbe" -}}
{{- $probe := pick (last . | default dict) "initialDelaySeconds" "periodSeconds" "timeoutSeconds" "failureThreshold" }}
{{- set $probe "httpGet" (dict "path" (first .) "port" (index . 1)) | toJson }}
{{- end }}

{{/* Takes a dict of root, role, ports (name to number) and variables. Returns the Deployment and its PodDisruptionBudget. */}}
{{- define "dromos.buildDeployment" -}}
{{- $root := .root }}
{{- $scope := list $root .role }}
{{- $values := get $root.Values.agones .role }}
{{- $ports := merge (dict) .ports (dict "http" 8080) }}
{{- $hasHostNetwork := and (eq .role "extensions") ($values.hostNetwork | default false) }}
{{- /* On the host's network a new Pod may need the ports of an old one. */}}
{{- $rolling := $hasHostNetwork | ternary (dict "maxSurge" 0 "maxUnavailable" 1) (dict "maxSurge" "100%" "maxUnavailable" 0) }}
{{- $name := print "agones-" .role -}}
apiVersion: apps/v1
kind: Deployment
{{ include "dromos.buildMetadata" (list $root $name $root.Release.Namespace) }}
    {{ include "dromos.buildRoleLabel" .role }}
  {{- if and (eq .role "controller") (include "dromos.hasGuard" $root) }}
  annotations:
    dromos/restore-admission: "true"
  {{- end }}
spec:
  replicas: {{ $values.replicas }}
  # Gives Services time to reach a new Pod before an old one goes, and before `helm --wait` returns.
  minReadySeconds: 2
  strategy: {{ $values.updateStrategy | default (dict "type" "RollingUpdate" "rollingUpdate" $rolling) | toJson }}
  selector:
    matchLabels:
      {{- include "dromos.buildSelector" $scope | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "dromos.buildSelector" $scope | fromYaml) ($values.labels | default dict) | toJson }}
      {{- $metrics := $root.Values.agones.metrics }}
      {{- $scrape := dict }}
      {{- if and $metrics.prometheusEnabled $metrics.prometheusServiceDiscovery (ne .role "ping") }}
        {{- $scrape = dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString $ports.http) "prometheus.io/path" "/metrics" }}
      {{- end }}
      {{- with merge (dict) ($values.annotations | default dict) $scrape }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- if ne .role "ping" }}
      serviceAccountName: {{ include "dromos.getServiceAccountName" $scope | quote }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      {{- include "dromos.buildPodSettings" $scope | nindent 6 }}
      {{- if $values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson $values.topologySpreadConstraints }}
      {{- else }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "dromos.buildSelector" $scope | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- if $hasHostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      containers:
        - name: {{ $name }}
          args: [{{ .role }}]
          {{- include "dromos.buildContainer" $scope | nindent 10 }}
            {{- include "dromos.buildEnvVars" .variables | nindent 12 }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            {{- range $port, $number := $ports }}
            - name: {{ $port }}
              containerPort: {{ $number }}
            {{- end }}
          livenessProbe: {{ include "dromos.buildProbe" (list "/live" $ports.http $values.healthCheck) }}
          readinessProbe: {{ include "dromos.buildProbe" (list "/ready" $ports.http $values.readiness) }}
{{- if $values.pdb.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "dromos.buildMetadata" (list $root (print $name "-pdb") $root.Release.Namespace) }}
spec:
  {{- if and $values.pdb.minAvailable $values.pdb.maxUnavailable }}
    {{- fail (printf "agones.%s.pdb: set minAvailable or maxUnavailable, not both" .role) }}
  {{- else if $values.pdb.minAvailable }}
  minAvailable: {{ toJson $values.pdb.minAvailable }}
  {{- else }}
  maxUnavailable: {{ dig "maxUnavailable" 1 $values.pdb | toJson }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "dromos.buildSelector" $scope | nindent 6 }}
{{- end }}
{{- end }}
