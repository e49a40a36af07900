{{- /*
Shares of the API server's concurrency, so that many thousands of sidecars cannot starve allocation, the controller or
its Lease. Kubernetes's own levels add up to 245 shares, and idle levels lend theirs.

A GameServerAllocation occupies a seat until it ends, so those requests have a level of their own. Even while it lends,
it keeps more seats than the 64 requests that one namespace may have waiting.
*/}}
{{- if .Values.agones.createFlowSchemas }}
{{- $namespace := .Release.Namespace }}
{{- $system := list }}
{{- range include "dromos.listInstalledRoles" . | splitList " " }}
  {{- $account := dict "name" (include "dromos.getServiceAccountName" (list $ .)) "namespace" $namespace }}
  {{- $system = append $system (dict "kind" "ServiceAccount" "serviceAccount" $account) }}
{{- end }}
{{- /* A subject cannot name one account in every namespace. */}}
{{- $sidecars := list }}
{{- range .Values.gameservers.namespaces }}
  {{- $account := dict "name" (include "dromos.getServiceAccountName" (list $ "sdk")) "namespace" . }}
  {{- $sidecars = append $sidecars (dict "kind" "ServiceAccount" "serviceAccount" $account) }}
{{- end }}
{{- $sidecars = $sidecars | default (list (dict "kind" "Group" "group" (dict "name" "system:serviceaccounts"))) }}
{{- $callers := list (dict "kind" "Group" "group" (dict "name" "system:authenticated")) }}

{{- range $name, $level := dict
  "dromos-allocation" (dict "shares" 80 "lendable" 50 "queues" 16)
  "dromos-allocation-requests" (dict "shares" 100 "lendable" 25 "queues" 64)
  "dromos-controller" (dict "shares" 50 "lendable" 50 "queues" 16)
  "dromos-sidecars" (dict "shares" 60 "lendable" 75 "queues" 64) }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
{{ include "dromos.buildMetadata" (list $ $name) }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{ $level.shares }}
    lendablePercent: {{ $level.lendable }}
    limitResponse:
      type: Queue
      queuing: {queues: {{ $level.queues }}, handSize: 6, queueLengthLimit: 200}
{{- end }}

{{- /* The lowest precedence that matches wins. Events go to the level that other workloads share. */}}
{{- range $name, $flow := dict
  "dromos-lease" (dict "precedence" 150 "level" "leader-election" "subjects" $system "group" "coordination.k8s.io" "resource" "leases" "verbs" (list "*"))
  "dromos-allocation" (dict "precedence" 950 "level" "dromos-allocation" "subjects" $system "group" "agones.dev" "resource" "gameservers" "verbs" (list "patch"))
  "dromos-events" (dict "precedence" 951 "level" "workload-low" "subjects" $system "group" "" "resource" "events" "verbs" (list "*"))
  "dromos-controller" (dict "precedence" 952 "level" "dromos-controller" "subjects" $system "group" "*" "resource" "*" "verbs" (list "*"))
  "dromos-allocation-requests" (dict "precedence" 8800 "level" "dromos-allocation-requests" "subjects" $callers "group" "allocation.agones.dev" "resource" "gameserverallocations" "verbs" (list "create"))
  "dromos-sidecars" (dict "precedence" 8900 "level" "dromos-sidecars" "subjects" $sidecars "group" "agones.dev" "resource" "gameservers" "verbs" (list "list" "watch" "patch")) }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "dromos.buildMetadata" (list $ $name) }}
spec:
  matchingPrecedence: {{ $flow.precedence }}
  priorityLevelConfiguration:
    name: {{ $flow.level }}
  distinguisherMethod:
    type: {{ eq $name "dromos-sidecars" | ternary "ByUser" "ByNamespace" }}
  rules:
    - subjects: {{ toJson $flow.subjects }}
      resourceRules:
        - apiGroups: [{{ quote $flow.group }}]
          resources: [{{ quote $flow.resource }}]
          verbs: {{ toJson $flow.verbs }}
          namespaces: ["*"]
          clusterScope: true
{{- end }}
{{- end }}
