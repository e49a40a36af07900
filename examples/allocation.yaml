# Allocates a Ready server of the Fleet in fleets/fleet.yaml. Use `kubectl create`; the result is in `status`.
apiVersion: allocation.agones.dev/v1
kind: GameServerAllocation
spec:
  selectors:
    - matchLabels: { agones.dev/fleet: duel }
