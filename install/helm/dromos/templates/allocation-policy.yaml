# The controller follows a GameServerAllocationPolicy with its own rights, so the policy's author must hold them too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "dromos.buildMetadata" (list . "dromos-allocation-policies") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [multicluster.agones.dev], apiVersions: [v1], resources: [gameserverallocationpolicies], operations: [CREATE, UPDATE], scope: Namespaced}
  matchConditions:
    - name: new-or-edited
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: isLocal
      expression: size(object.spec.?connectionInfo.?allocationEndpoints.orValue([])) == 0
    - name: targetNamespace
      expression: string(dyn(object.spec).?connectionInfo[?'namespace'].orValue(request.namespace))
    - name: secretName
      expression: string(object.spec.?connectionInfo.?secretName.orValue(''))
  validations:
    - reason: Forbidden
      messageExpression: >-
        'spec.connectionInfo.namespace: a policy with no allocationEndpoints allocates in this cluster, and its author may not create gameserverallocations in ' + variables.targetNamespace
      expression: >-
        !variables.isLocal || variables.targetNamespace == request.namespace ||
        authorizer.group('allocation.agones.dev').resource('gameserverallocations').namespace(variables.targetNamespace).check('create').allowed()
    - reason: Forbidden
      messageExpression: >-
        'spec.connectionInfo.secretName: the author of the policy may not get the Secret ' + variables.secretName
      expression: >-
        variables.secretName == '' ||
        authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.secretName).check('get').allowed()
{{ include "dromos.buildPolicyBinding" (list . "dromos-allocation-policies") }}
