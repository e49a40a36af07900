{{- /*
Only in an upgrade that takes `get secrets` out of the controller's cluster-wide role. The replicas that are being
replaced do not bind that permission themselves, so a hook binds it first, as the new leader would.
*/}}
{{- if and .Values.agones.rbacEnabled (not .Values.gameservers.namespaces) }}
{{- $readsAllSecrets := false }}
{{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "dromos-controller-games").rules }}
  {{- $readsAllSecrets = or $readsAllSecrets (has "secrets" .resources) }}
{{- end }}
{{- $namespaces := list }}
{{- if $readsAllSecrets }}
  {{- range (lookup "multicluster.agones.dev/v1" "GameServerAllocationPolicy" "" "").items }}
    {{- if dig "connectionInfo" "secretName" "" .spec }}
      {{- $namespaces = append $namespaces .metadata.namespace }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range without (uniq $namespaces) .Release.Namespace "kube-system" "kube-public" "kube-node-lease" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "dromos.buildMetadata" (list $ "dromos-policy-secrets" .) }}
  annotations:
    helm.sh/hook: pre-upgrade
    dromos/account: {{ include "dromos.getServiceAccountName" (list $ "controller") | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dromos-controller-secrets}
subjects:
  - {{ include "dromos.buildRbacSubject" (list $ "controller") }}
{{- end }}
{{- end }}
