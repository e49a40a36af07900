# Servers that host ten rooms each, with 25 rooms kept free.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: lobby
spec:
  # A scale-down removes the server with the most free rooms first.
  priorities:
    - { type: Counter, key: rooms, order: Descending }
  template:
    spec:
      ports:
        - name: default
          containerPort: 7654
      counters:
        rooms: { capacity: 10 }
      template:
        spec:
          containers:
            - name: game
              image: local/example-game:dev
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: lobby
spec:
  fleetName: lobby
  policy:
    type: Counter
    counter: { key: rooms, bufferSize: 25, maxCapacity: 1000 }
