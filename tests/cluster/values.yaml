# The install that the tests in tests/e2e/tests/cluster share.
agones:
  image:
    registry: local
    tag: dev
  # A role that exceeds its memory limit is killed, which fails the tests of limits.
  controller:
    resources: {limits: {memory: 512Mi}}
  extensions:
    resources: {limits: {memory: 256Mi}}
  allocator:
    resources: {limits: {memory: 256Mi}}
    service:
      serviceType: ClusterIP
    wasmAllowedUrls: ["http://10.77.0.1:18080/allowed"]
  ping:
    replicas: 1
    http: {serviceType: ClusterIP, response: pong}
    udp: {serviceType: ClusterIP}
gameservers:
  # Each small range belongs to one test.
  additionalPortRanges:
    named: [8100, 8199]
    trio: [8200, 8202]
    pair: [8210, 8211]
    reused: [8220, 8221]
    failover: [8230, 8241]
