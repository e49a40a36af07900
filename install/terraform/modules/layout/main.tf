# Shared by the three cloud modules: input validation, node pools and open ports. It creates no resource.

terraform {
  required_version = ">= 1.9"
}

locals {
  default_sizes = {
    game    = { min_nodes = 2, max_nodes = 10 }
    system  = { min_nodes = 2, max_nodes = 3 }
    metrics = { min_nodes = 1, max_nodes = 1 }
  }

  # Each is both a label and a NoExecute taint.
  dedications = {
    game    = {}
    system  = { "agones.dev/agones-system" = "true" }
    metrics = { "agones.dev/agones-metrics" = "true" }
  }
}

output "name" {
  description = "The checked name."
  value       = var.name
}

output "kubernetes_version" {
  description = "The checked version."
  value       = var.kubernetes_version
}

output "port_ranges" {
  description = "The checked ranges."
  value       = var.port_ranges
}

output "open_ports" {
  description = "One entry for each range and protocol."
  value = {
    for pair in setproduct(keys(var.port_ranges), var.protocols) : "${pair[0]}-${lower(pair[1])}" => {
      protocol = pair[1]
      min      = var.port_ranges[pair[0]][0]
      max      = var.port_ranges[pair[0]][1]
    }
  }
}

output "pools" {
  description = "Each pool to make, with its defaults filled in."
  value = {
    for name, pool in merge({ game = {}, system = {} }, var.pools) : name => {
      machine_type = lookup(pool, "machine_type", var.machine_types[name])
      min_nodes    = tonumber(lookup(pool, "min_nodes", local.default_sizes[name].min_nodes))
      max_nodes    = tonumber(lookup(pool, "max_nodes", local.default_sizes[name].max_nodes))
      disk_gb      = tonumber(lookup(pool, "disk_gb", 100))
      dedication   = local.dedications[name]
      runs_games   = name == "game"
    }
  }
}
