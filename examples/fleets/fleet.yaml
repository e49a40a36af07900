# Two Ready servers of the Rust example game.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: duel
  annotations:
    # A drain moves the Ready servers, and waits for the matches.
    dromos/evict-idle: "true"
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 25%, maxUnavailable: 25% }
  # Notifies a running match that its server exceeds the desired replicas of its version.
  allocationOverflow:
    labels: { outdated: "true" }
  template:
    spec:
      ports:
        - name: default
          containerPort: 7654
      template:
        spec:
          containers:
            - name: game
              image: local/example-game:dev
              resources:
                requests: { cpu: 20m, memory: 32Mi }
