{{/*
Object names, selectors and the `app` label are Agones's, because tools select by them and because a Deployment's
selector cannot change in an upgrade.
*/}}
{{- define "dromos.getAppName" -}}
{{ .Values.nameOverride | default "agones" }}
{{- end }}

{{/* Templates in `agones.extraObjects` may include these three by the names that they have under Agones. */}}
{{- define "agones.name" -}}
{{ include "dromos.getAppName" . }}
{{- end }}

{{- define "agones.fullname" -}}
{{- $app := include "dromos.getAppName" . }}
{{- $name := contains $app .Release.Name | ternary .Release.Name (print .Release.Name "-" $app) }}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "agones.chart" -}}
{{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Not empty if `.Capabilities` describes a cluster. Without one, Helm lists API versions but no kinds. */}}
{{- define "dromos.hasCluster" -}}
{{ if .Capabilities.APIVersions.Has "apps/v1/Deployment" }}true{{ end }}
{{- end }}

{{- define "dromos.buildReleaseLabels" -}}
app: {{ include "dromos.getAppName" . | quote }}
release: {{ .Release.Name | quote }}
heritage: {{ .Release.Service | quote }}
{{- end }}

{{- define "dromos.buildLabels" -}}
{{ include "dromos.buildReleaseLabels" . }}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes a role's name. */}}
{{- define "dromos.buildRoleLabel" -}}
{{ if eq . "allocator" }}multicluster.{{ end }}agones.dev/role: {{ . }}
{{- end }}

{{/* Takes (list $ role). */}}
{{- define "dromos.buildSelector" -}}
{{ include "dromos.buildRoleLabel" (last .) }}
{{ include "dromos.buildReleaseLabels" (first .) }}
{{- end }}

{{/* The roles that are installed, separated by spaces. */}}
{{- define "dromos.listInstalledRoles" -}}
controller extensions{{ if .Values.agones.allocator.install }} allocator{{ end }}
{{- end }}

{{/* Takes (list $ name) and returns the metadata of a cluster-wide object, or (list $ name namespace). */}}
{{- define "dromos.buildMetadata" -}}
metadata:
  name: {{ index . 1 | quote }}
  {{- if eq (len .) 3 }}
  namespace: {{ last . | quote }}
  {{- end }}
  labels:
    {{- include "dromos.buildLabels" (first .) | nindent 4 }}
{{- end }}

{{/* Takes (list $ role). */}}
{{- define "dromos.getServiceAccountName" -}}
{{ (get (first .).Values.agones.serviceaccount (last .)).name }}
{{- end }}

{{/* Takes (list $ role) and returns an RBAC subject. */}}
{{- define "dromos.buildRbacSubject" -}}
{kind: ServiceAccount, name: {{ include "dromos.getServiceAccountName" . | quote }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}

{{/* CEL: the request comes from the controller. */}}
{{- define "dromos.isFromController" -}}
request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "dromos.getServiceAccountName" (list . "controller") }}'
{{- end }}

{{/* CEL: the request comes from the sidecars' account of some namespace. */}}
{{- define "dromos.isFromSidecar" -}}
(request.userInfo.username.endsWith(':{{ include "dromos.getServiceAccountName" (list . "sdk") }}') && request.userInfo.username.startsWith('system:serviceaccount:'))
{{- end }}

{{/* Takes a Service's values, and returns the fields of its spec that control its external access. */}}
{{- define "dromos.buildServiceExposure" -}}
type: {{ .serviceType }}
{{- $fields := list "clusterIP" "ipFamilyPolicy" "ipFamilies" }}
{{- if ne .serviceType "ClusterIP" }}
  {{- $fields = append $fields "externalTrafficPolicy" }}
{{- end }}
{{- if eq .serviceType "LoadBalancer" }}
  {{- $fields = concat $fields (list "loadBalancerIP" "loadBalancerSourceRanges" "loadBalancerClass") }}
{{- end }}
{{- range $field := $fields }}
{{- with get $ $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}
