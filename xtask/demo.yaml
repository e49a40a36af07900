# The server that `cargo xtask demo` runs, in its state after Kubernetes has scheduled it.
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  name: demo
status:
  state: Scheduled
  address: 127.0.0.1
