{{- $allocator := .Values.agones.allocator }}
{{- $variables := dict
  "DROMOS_PROVISIONING" (include "dromos.buildProvisioningConfig" .)
  "REMOTE_ALLOCATION_TIMEOUT" $allocator.remoteAllocationTimeout
  "TOTAL_REMOTE_ALLOCATION_TIMEOUT" $allocator.totalRemoteAllocationTimeout }}
{{- include "dromos.formatWarningComments" . }}
{{ include "dromos.buildDeployment" (dict "root" . "role" "controller" "ports" (dict "allocation" 8082) "variables" $variables) }}
---
# The allocation front ends find every replica in this Service's EndpointSlices.
apiVersion: v1
kind: Service
{{ include "dromos.buildMetadata" (list . "agones-controller-allocation" .Release.Namespace) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{ include "dromos.buildRoleLabel" "controller" }}
  ports:
    - name: allocation
      port: 8082
      targetPort: allocation
