# The names are Agones's, so its values files work. docs/install.md describes each value.

gameservers:
  # Empty: any namespace but the system's own. A list confines Dromos to those namespaces, which must exist.
  namespaces: []
  minPort: 7000
  maxPort: 8000
  # A map from name to [min, max].
  additionalPortRanges: {}
  # [min, max] for the sidecars of servers with `hostNetwork: true`, which take three ports each.
  sidecarPortRange: [21000, 23999]
  podPreserveUnknownFields: false
  selectableFields: [.status.state, .status.nodeName]
  lists:
    maxItems: 1000

agones:
  image:
    # Required: where you pushed the images.
    registry: ""
    # The chart's appVersion if empty. Each image may have a `tag` of its own. Quote a tag that looks like a number.
    tag: ""
    controller:
      name: dromos
      pullPolicy: IfNotPresent
      # Used by every role.
      pullSecret: ""
    extensions:
      name: dromos
      pullPolicy: IfNotPresent
    allocator:
      name: dromos
      pullPolicy: IfNotPresent
    ping:
      name: dromos
      pullPolicy: IfNotPresent
    sdk:
      name: dromos-sdk
      alwaysPull: false
      # 0 leaves one unset.
      cpuRequest: 30m
      cpuLimit: 0
      memoryRequest: 0
      memoryLimit: 0
      # Your keys are merged over these, and null removes one. On OpenShift, runAsUser 1000 is omitted.
      securityContext:
        runAsUser: 1000
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
        seccompProfile:
          type: RuntimeDefault

  featureGates: ""
  rbacEnabled: true
  registerServiceAccounts: true
  registerWebhooks: true
  registerApiService: true
  # Rejects the deletion of a Fleet, a set or the install while that would end a match.
  deletionGuard: true
  createFlowSchemas: true
  createPriorityClass: true
  priorityClassName: agones-system
  requireDedicatedNodes: false
  # More manifests, as objects or strings. Each is rendered as a template.
  extraObjects: []

  userRoles:
    # Adds dromos-view and dromos-edit to Kubernetes's view, edit and admin roles.
    aggregate: true
    # Adds dromos-operate to edit and admin. It allows requests that the controller makes with its own access.
    aggregateOperate: false

  metrics:
    prometheusEnabled: true
    # Puts the prometheus.io/* annotations on Dromos's Pods.
    prometheusServiceDiscovery: true
    serviceMonitor:
      enabled: false
      interval: 30s
      additionalLabels: {}
    prometheusRule:
      enabled: false
      additionalLabels: {}
    grafanaDashboard:
      enabled: false

  crds:
    install: true
    # False: an uninstall leaves the definitions and every game server as they are.
    cleanupOnDelete: true
    # Adds the Pod template's merge keys to the definitions that `helm template` prints.
    includeKubernetesPatchKeys: false

  serviceaccount:
    controller:
      name: agones-controller
    extensions:
      name: agones-extensions
    allocator:
      name: agones-allocator
    sdk:
      name: agones-sdk
      # A map from namespace to annotations.
      annotations: {}

  sdkServer:
    requestsRateLimit: 500ms

  controller:
    <<: &role
      logLevel: info
      resources:
        # A limit below one of these requests lowers it. templates/_resources.tpl has the same amounts.
        requests:
          cpu: 100m
          memory: 32Mi
      nodeSelector: {}
      tolerations:
        - key: agones.dev/agones-system
          operator: Equal
          value: "true"
          effect: NoExecute
      topologySpreadConstraints: []
      labels: {}
      annotations: {}
      env: []
      updateStrategy: {}
      # Takes minAvailable or maxUnavailable. With neither, one Pod may be unavailable.
      pdb:
        enabled: true
      healthCheck:
        periodSeconds: 5
        timeoutSeconds: 3
        failureThreshold: 6
      readiness:
        periodSeconds: 2
        timeoutSeconds: 3
        failureThreshold: 5
    replicas: 2

  extensions:
    <<: *role
    replicas: 2
    hostNetwork: false
    # With hostNetwork, these must be free on the nodes.
    webhooks:
      port: 8081
    http:
      port: 8080
    # For your own webhook certificate, give tlsCert and tlsKey, or name a Secret that you fill.
    generateTLS: true
    tlsCert: ""
    tlsKey: ""
    certSecretName: ""
    validatingWebhook: &registration
      annotations: {}
      # True when something else, such as cert-manager's injector, sets the caBundle.
      disableCaBundle: false
    mutatingWebhook: *registration
    allocationApiService: *registration

  allocator:
    <<: *role
    install: true
    replicas: 3
    disableTLS: false
    disableMTLS: false
    # For your own certificate, give tlsCert and tlsKey, or turn this off and fill the Secret allocator-tls.
    generateTLS: true
    tlsCert: ""
    tlsKey: ""
    # DNS names and IP addresses for the generated certificate, besides those of the Service.
    tlsNames: []
    generateClientTLS: true
    # A map from file name (*.crt or *.pem) to PEM: more certificates that clients may present or chain to.
    clientCAs: {}
    remoteAllocationTimeout: 10s
    totalRemoteAllocationTimeout: 30s
    # The number of compiled allocation plugins that each controller caches.
    wasmCacheSize: 10
    # URL prefixes that allocation plugins may come from, besides a Service in the request's namespace.
    wasmAllowedUrls: []
    service:
      name: agones-allocator
      serviceType: LoadBalancer
      annotations: {}
      http:
        enabled: true
        portName: https
        port: 443
        targetPort: 8443
        unallocatedStatusCode: 429
      grpc:
        enabled: true
        portName: grpc
        port: 443
        targetPort: 8443

  ping:
    <<: *role
    install: true
    replicas: 2
    http:
      expose: true
      response: ok
      port: 80
      serviceType: LoadBalancer
      annotations: {}
    udp:
      expose: true
      # Packets per second from each address and port.
      rateLimit: 20
      port: 50000
      serviceType: LoadBalancer
      annotations: {}
