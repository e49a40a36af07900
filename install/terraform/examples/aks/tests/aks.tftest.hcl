mock_provider "helm" {}

mock_provider "azurerm" {
  mock_data "azurerm_client_config" {
    defaults = {
      subscription_id = "00000000-0000-0000-0000-000000000001"
      tenant_id       = "00000000-0000-0000-0000-000000000002"
      object_id       = "00000000-0000-0000-0000-000000000003"
    }
  }
  mock_resource "azurerm_resource_group" {
    defaults = { id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/mock" }
  }
  mock_resource "azurerm_kubernetes_cluster" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/mock/providers/Microsoft.ContainerService/managedClusters/mock"
      kube_config = [{
        host     = "https://cluster.example.com", cluster_ca_certificate = "Y2E="
        username = "", password = "", client_certificate = "", client_key = ""
      }]
    }
  }
}

variables {
  subscription_id = "00000000-0000-0000-0000-000000000001"
  location        = "westeurope"
  image_registry  = "registry.example.com"
}

run "example_passes_firewall_ports_to_chart" {
  assert {
    condition     = yamldecode(module.dromos.values[0]).gameservers == { minPort = 7000, maxPort = 7999, additionalPortRanges = {} }
    error_message = "The chart's ports are not the cluster module's."
  }

  assert {
    condition     = output.kubectl_command == "az aks get-credentials --name dromos --resource-group dromos --subscription ${var.subscription_id} && kubelogin convert-kubeconfig --login azurecli"
    error_message = "The command names another cluster."
  }
}

run "module_plans_expected_resources" {
  module {
    source = "../../modules/aks"
  }

  variables {
    name        = "arena"
    port_ranges = { default = [7000, 7099], voice = [9000, 9009] }
    pools       = { metrics = {} }

    kubernetes_version = "1.35"
    maintenance_start  = "05:30"
  }

  assert {
    condition = { for name, pool in azurerm_kubernetes_cluster_node_pool.this : name => join(",", pool.node_taints) } == {
      game = "", system = "agones.dev/agones-system=true:NoExecute", metrics = "agones.dev/agones-metrics=true:NoExecute"
    }
    error_message = "The system and metrics pools are tainted, and the game pool is not."
  }

  assert {
    condition     = [for name, pool in azurerm_kubernetes_cluster_node_pool.this : name if pool.node_public_ip_enabled] == ["game"]
    error_message = "Only game nodes have public addresses."
  }

  assert {
    condition = flatten([for name, pool in azurerm_kubernetes_cluster_node_pool.this : [
      for rule in flatten(pool.node_network_profile[*].allowed_host_ports) : "${name} ${rule.protocol} ${rule.port_start}-${rule.port_end}"
    ]]) == ["game UDP 7000-7099", "game UDP 9000-9009"]
    error_message = "Only the game ports are open, on game nodes alone."
  }

  assert {
    condition     = azurerm_kubernetes_cluster.this.local_account_disabled
    error_message = "There is no static credential."
  }

  assert {
    condition = [
      for window in azurerm_kubernetes_cluster.this.maintenance_window_node_os : "${window.frequency} ${window.start_time} ${window.utc_offset} ${window.duration}"
    ] == ["Daily 05:30 +00:00 4"]
    error_message = "Node image upgrades must be limited to four hours from maintenance_start."
  }

  assert {
    condition = alltrue([
      for pool in azurerm_kubernetes_cluster_node_pool.this :
      tonumber(trimsuffix(pool.timeouts.update, "m")) > 10 * pool.upgrade_settings[0].drain_timeout_in_minutes
    ])
    error_message = "timeouts.update must exceed drain_timeout_in_minutes for each of ten batches."
  }

  assert {
    condition     = azurerm_kubernetes_cluster.this.node_provisioning_profile[0].mode == "Manual"
    error_message = "Version 5 of the provider requires node_provisioning_profile."
  }
}

run "invalid_inputs_are_rejected" {
  command = plan
  module {
    source = "../../modules/aks"
  }
  variables {
    name         = "arena"
    location     = "West Europe"
    zones        = ["westeurope-1"]
    registry_ids = ["games"]

    kubernetes_version = "1.34"
    maintenance_start  = "3am"
  }
  expect_failures = [var.location, var.zones, var.registry_ids, var.kubernetes_version, var.maintenance_start]
}
