mock_provider "helm" {}

mock_provider "google" {
  mock_resource "google_container_cluster" {
    defaults = { master_auth = { cluster_ca_certificate = "Y2E=" } }
  }
  mock_resource "google_service_account" {
    defaults = { email = "nodes@studio-games.iam.gserviceaccount.com" }
  }
}

variables {
  project        = "studio-games"
  zones          = ["europe-west4-a", "europe-west4-b"]
  image_registry = "registry.example.com"
}

run "example_passes_firewall_ports_to_chart" {
  assert {
    condition     = yamldecode(module.dromos.values[0]).gameservers == { minPort = 7000, maxPort = 7999, additionalPortRanges = {} }
    error_message = "The chart's ports are not the cluster module's."
  }

  assert {
    condition     = output.kubectl_command == "gcloud container clusters get-credentials dromos --location europe-west4 --project studio-games"
    error_message = "The command names another cluster."
  }
}

run "module_plans_expected_resources" {
  module {
    source = "../../modules/gke"
  }

  variables {
    name        = "arena"
    port_ranges = { default = [7000, 7099], voice = [9000, 9009] }
    pools       = { game = { min_nodes = 3 }, metrics = {} }
  }

  assert {
    condition = { for name, pool in google_container_node_pool.this : name => [for taint in pool.node_config[0].taint : "${taint.key}=${taint.value}:${taint.effect}"] } == {
      game = [], system = ["agones.dev/agones-system=true:NO_EXECUTE"], metrics = ["agones.dev/agones-metrics=true:NO_EXECUTE"]
    }
    error_message = "The system and metrics pools are tainted, and the game pool is not."
  }

  assert {
    condition     = [for name, pool in google_container_node_pool.this : name if !pool.network_config[0].enable_private_nodes] == ["game"]
    error_message = "Only game nodes have public addresses."
  }

  assert {
    condition     = toset([for rule in google_compute_firewall.players.allow : "${rule.protocol} ${join(",", rule.ports)}"]) == toset(["udp 7000-7099", "udp 9000-9009"])
    error_message = "Only the game ports are open."
  }

  assert {
    condition     = [for name, pool in google_container_node_pool.this : name if contains(pool.node_config[0].tags, one(google_compute_firewall.players.target_tags))] == ["game"]
    error_message = "They are open on game nodes alone."
  }

  assert {
    condition = (
      one(one(google_compute_firewall.webhooks.allow).ports) == tostring(yamldecode(file("../../../helm/dromos/values.yaml")).agones.extensions.webhooks.port) &&
      alltrue([for pool in google_container_node_pool.this : contains(pool.node_config[0].tags, one(google_compute_firewall.webhooks.target_tags))])
    )
    error_message = "The control plane reaches the chart's webhook port on every pool."
  }

  assert {
    condition     = [for pool in google_container_node_pool.this : pool.initial_node_count * length(pool.node_locations)] == [4, 1, 2]
    error_message = "The game, metrics and system pools start within their sizes."
  }

  assert {
    condition = alltrue([
      for pool in google_container_node_pool.this :
      tonumber(trimsuffix(pool.timeouts.update, "m")) > 60 * pool.autoscaling[0].total_max_node_count
    ])
    error_message = "timeouts.update must exceed an hour for each node."
  }
}

run "invalid_inputs_are_rejected" {
  command = plan
  module {
    source = "../../modules/gke"
  }
  variables {
    name              = "arena"
    project           = "My Project"
    zones             = ["europe-west4-a", "us-east1-b"]
    api_cidrs         = ["192.0.2.1"]
    maintenance_start = "3am"
  }
  expect_failures = [var.project, var.zones, var.api_cidrs, var.maintenance_start]
}
