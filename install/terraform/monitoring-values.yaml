# Values for the kube-prometheus-stack chart. They put Prometheus and Grafana on the metrics pool.

prometheus:
  prometheusSpec:
    nodeSelector: &pool
      agones.dev/agones-metrics: "true"
    tolerations: &taint
      - key: agones.dev/agones-metrics
        operator: Equal
        value: "true"
        effect: NoExecute
    # Otherwise it ignores monitors and rules that other releases created, such as Dromos's.
    serviceMonitorSelectorNilUsesHelmValues: false
    podMonitorSelectorNilUsesHelmValues: false
    ruleSelectorNilUsesHelmValues: false

grafana:
  nodeSelector: *pool
  tolerations: *taint
  # Empty gives a random password, in Grafana's Secret.
  adminPassword: ""

alertmanager:
  alertmanagerSpec:
    nodeSelector: *pool
    tolerations: *taint

prometheusOperator:
  nodeSelector: *pool
  tolerations: *taint

kube-state-metrics:
  nodeSelector: *pool
  tolerations: *taint
