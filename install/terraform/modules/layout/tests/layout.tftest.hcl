variables {
  name          = "arena"
  machine_types = { game = "big", system = "small", metrics = "medium" }
}

run "defaults_are_applied" {
  assert {
    condition     = keys(output.pools) == ["game", "system"]
    error_message = "There is no metrics pool unless it is asked for."
  }

  assert {
    condition     = output.open_ports == { default-udp = { protocol = "UDP", min = 7000, max = 8000 } }
    error_message = "Only the chart's default range is open, for UDP."
  }
}

run "custom_pools_and_ports_are_applied" {
  variables {
    pools              = { game = { max_nodes = 50, machine_type = "huge" }, metrics = {} }
    port_ranges        = { default = [7000, 7099], voice = [7100, 7100] }
    protocols          = ["UDP", "TCP"]
    kubernetes_version = "1.100"
  }

  assert {
    condition = { for name, pool in output.pools : name => [pool.machine_type, pool.min_nodes, pool.max_nodes] } == {
      game = ["huge", 2, 50], system = ["small", 2, 3], metrics = ["medium", 1, 1]
    }
    error_message = "A pool keeps the defaults that it does not change."
  }

  assert {
    condition     = keys(output.open_ports) == ["default-tcp", "default-udp", "voice-tcp", "voice-udp"]
    error_message = "Each range is open for each protocol."
  }

  assert {
    condition = alltrue([for pod in [yamldecode(file("../../monitoring-values.yaml")).prometheus.prometheusSpec, yamldecode(file("../../monitoring-values.yaml")).grafana] :
      pod.nodeSelector == output.pools.metrics.dedication &&
      { for one in pod.tolerations : one.key => one.value if one.effect == "NoExecute" } == output.pools.metrics.dedication
    ])
    error_message = "Prometheus and Grafana choose and tolerate the metrics pool."
  }
}

run "uppercase_name_is_rejected" {
  command = plan
  variables {
    name = "Arena"
  }
  expect_failures = [var.name]
}

run "old_kubernetes_version_is_rejected" {
  command = plan
  variables {
    kubernetes_version = "1.32"
  }
  expect_failures = [var.kubernetes_version]
}

run "missing_default_range_is_rejected" {
  command = plan
  variables {
    port_ranges = { voice = [7000, 7100] }
  }
  expect_failures = [var.port_ranges]
}

run "reversed_range_is_rejected" {
  command = plan
  variables {
    port_ranges = { default = [8000, 7000] }
  }
  expect_failures = [var.port_ranges]
}

run "incomplete_range_is_rejected" {
  command = plan
  variables {
    port_ranges = { default = [7000] }
  }
  expect_failures = [var.port_ranges]
}

run "range_with_ssh_port_is_rejected" {
  command = plan
  variables {
    port_ranges = { default = [22, 7000] }
  }
  expect_failures = [var.port_ranges]
}

run "overlapping_ranges_are_rejected" {
  command = plan
  variables {
    port_ranges = { default = [7000, 7100], voice = [7100, 7200] }
  }
  expect_failures = [var.port_ranges]
}

run "range_with_node_ports_is_rejected" {
  command = plan
  variables {
    port_ranges = { default = [20000, 30000] }
  }
  expect_failures = [var.port_ranges]
}

run "range_with_kubelet_port_is_rejected" {
  command = plan
  variables {
    port_ranges = { default = [10000, 11000] }
    protocols   = ["TCP"]
  }
  expect_failures = [var.port_ranges]
}

run "unknown_protocol_is_rejected" {
  command = plan
  variables {
    protocols = ["SCTP"]
  }
  expect_failures = [var.protocols]
}

run "unknown_pool_is_rejected" {
  command = plan
  variables {
    pools = { games = {} }
  }
  expect_failures = [var.pools]
}

run "unknown_pool_setting_is_rejected" {
  command = plan
  variables {
    pools = { game = { max_node = 5 } }
  }
  expect_failures = [var.pools]
}

run "non_numeric_size_is_rejected" {
  command = plan
  variables {
    pools = { game = { max_nodes = "ten" } }
  }
  expect_failures = [var.pools]
}

run "minimum_above_default_maximum_is_rejected" {
  command = plan
  variables {
    pools = { game = { min_nodes = 11 } }
  }
  expect_failures = [var.pools]
}
