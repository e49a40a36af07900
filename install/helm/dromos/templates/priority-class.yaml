{{- if and .Values.agones.createPriorityClass .Values.agones.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "dromos.buildMetadata" (list . .Values.agones.priorityClassName) }}
value: 1000000
description: Keeps Dromos's own Pods scheduled on a full cluster.
{{- end }}
