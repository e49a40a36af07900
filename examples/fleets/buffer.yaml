# Keeps five servers beyond the Allocated ones, and removes none until they have been surplus for five minutes.
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: duel
  annotations:
    dromos/scale-down-delay: 5m
spec:
  fleetName: duel
  policy:
    type: Buffer
    buffer: { bufferSize: 5, maxReplicas: 100 }
