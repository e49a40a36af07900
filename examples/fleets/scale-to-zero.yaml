# Scales to zero after ten minutes without a match. The next allocation starts a server.
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: duel
  annotations:
    dromos/scale-to-zero-after: 10m
spec:
  fleetName: duel
  policy:
    type: Buffer
    buffer: { bufferSize: 1, maxReplicas: 20 }
