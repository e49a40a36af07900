# RBAC cannot leave a namespace out of a ClusterRoleBinding.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "dromos.buildMetadata" (list . "dromos-controller-namespaces") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ list "kube-system" "kube-public" "kube-node-lease" .Release.Namespace | uniq | toJson }}
    objectSelector: {}
    resourceRules:
      {{- range $group, $resources := dict
        "" (list "pods" "serviceaccounts")
        "apps" (list "controllerrevisions")
        "policy" (list "poddisruptionbudgets")
        "rbac.authorization.k8s.io" (list "rolebindings") }}
      - {apiGroups: [{{ quote $group }}], apiVersions: [v1], resources: {{ toJson $resources }}, operations: [CREATE, UPDATE, DELETE], scope: Namespaced}
      {{- end }}
  matchConditions:
    - name: from-the-controller
      expression: {{ include "dromos.isFromController" . | quote }}
  validations:
    - message: the controller may not write this resource in a system namespace
      reason: Forbidden
      expression: "false"
{{ include "dromos.buildPolicyBinding" (list . "dromos-controller-namespaces") }}
---
# The right to set a caBundle is the right to edit the whole object. A webhook that called another address could read
# Secrets and rewrite Pods in any namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "dromos.buildMetadata" (list . "dromos-controller-registrations") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], operations: [CREATE, UPDATE], scope: Cluster}
      - {apiGroups: [apiregistration.k8s.io], apiVersions: [v1], resources: [apiservices], operations: [UPDATE], scope: Cluster}
  matchConditions:
    - name: from-the-controller
      expression: {{ include "dromos.isFromController" . | quote }}
  validations:
    - message: the controller may register only the Service agones-controller-service
      reason: Forbidden
      expression: >-
        (request.resource.resource == 'apiservices' ? [dyn(object).spec] : dyn(object).?webhooks.orValue([]).map(webhook, webhook.clientConfig))
        .all(client, has(client.service) && client.service.name == 'agones-controller-service' && client.service.namespace == '{{ .Release.Namespace }}')
{{ include "dromos.buildPolicyBinding" (list . "dromos-controller-registrations") }}
