# A large buffer on Friday evenings. At other times a webhook decides, and a small buffer is the fallback if it fails.
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: duel
spec:
  fleetName: duel
  sync:
    fixedInterval: { seconds: 10 }
  policy:
    type: Chain
    chain:
      - id: friday
        type: Schedule
        schedule:
          activePeriod: { timezone: Europe/Berlin, startCron: "0 18 * * 5", duration: 6h }
          policy:
            type: Buffer
            buffer: { bufferSize: 50, maxReplicas: 1000 }
      - id: forecast
        type: Webhook
        webhook:
          service: { name: forecast, namespace: default, path: scale }
      - id: fallback
        type: Buffer
        buffer: { bufferSize: 5, maxReplicas: 1000 }
