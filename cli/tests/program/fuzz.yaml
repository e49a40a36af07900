# Every kind, with as many fields as can be combined. These and the examples are the fuzzer's seeds.
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  name: full
  namespace: default
  labels: { a.b/c: d }
  annotations: { agones.dev/safe-to-evict: "true" }
spec:
  container: game
  scheduling: Distributed
  ports:
    - { name: a, containerPort: 7654, protocol: TCPUDP, range: default }
    - { name: b, portPolicy: Static, containerPort: 7655, hostPort: 9000, container: helper }
    - { name: c, portPolicy: Passthrough }
    - { name: d, portPolicy: None, containerPort: 7656 }
  health: { disabled: false, initialDelaySeconds: 1, periodSeconds: 2, failureThreshold: 3 }
  sdkServer: { logLevel: Debug, grpcPort: 9001, httpPort: 9002 }
  players: { initialCapacity: 4 }
  counters: { rooms: { count: 1, capacity: 2 } }
  lists: { seats: { capacity: 2, values: [a] } }
  eviction: { safe: OnUpgrade }
  template:
    metadata: { labels: { a: b }, annotations: { c: d } }
    spec:
      containers:
        - { name: game, image: a, resources: { requests: { cpu: 0.5, memory: 1Gi }, limits: { cpu: 1500m, memory: 2e9 } } }
        - { name: helper, image: b, ports: [{ containerPort: 80 }] }
---
apiVersion: agones.dev/v1
kind: GameServerSet
metadata: { name: set }
spec:
  replicas: 3
  template:
    metadata: { annotations: { agones.dev/dev-address: 192.0.2.1 } }
    spec:
      ports: [{ portPolicy: Static, hostPort: 9000, containerPort: 9000 }]
      template: { spec: { containers: [{ name: game, image: a }] } }
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: { name: seats }
spec:
  fleetName: seats
  policy:
    type: Chain
    chain:
      - type: Schedule
        schedule:
          between: { start: "2030-01-01T00:00:00Z", end: "2999-01-01T00:00:00+02:00" }
          activePeriod: { startCron: "*/15 1-3 * JAN MON", duration: 1h30m }
          policy: { type: List, list: { key: seats, bufferSize: 20%, minCapacity: 10, maxCapacity: 100 } }
      - { type: Webhook, webhook: { url: "http://scaler.example:8000/a?b" } }
---
apiVersion: multicluster.agones.dev/v1
kind: GameServerAllocationPolicy
metadata: { name: west }
spec:
  priority: 1
  weight: 100
  connectionInfo: { clusterName: west, allocationEndpoints: ["west.example:443"], namespace: games, secretName: west }
---
apiVersion: allocation.agones.dev/v1
kind: GameServerAllocation
metadata:
  annotations: { dromos/retry-key: match-1, dromos/wait: 1.5s }
spec:
  selectors:
    - matchLabels: { mode: duel }
      matchExpressions: [{ key: region, operator: In, values: [eu] }]
      gameServerState: Allocated
      counters: { rooms: { minCount: 1, maxCount: 5, minAvailable: 1 } }
      lists: { seats: { containsValue: a, maxAvailable: 9 } }
  priorities: [{ type: List, key: seats, order: Descending }]
  metadata: { labels: { a: b }, annotations: { c: d } }
  counters: { rooms: { action: Increment, amount: 1, capacity: 9 } }
  lists: { seats: { addValues: [b], deleteValues: [a], capacity: 9 } }
