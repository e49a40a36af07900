terraform {
  required_version = ">= 1.9"
  required_providers {
    azurerm = {
      source  = "hashicorp/azurerm"
      version = ">= 4.74, < 6"
    }
  }
}

module "layout" {
  source = "../layout"

  name               = var.name
  kubernetes_version = var.kubernetes_version
  port_ranges        = var.port_ranges
  protocols          = var.protocols
  pools              = var.pools
  machine_types      = { game = "Standard_D4s_v5", system = "Standard_D2s_v5", metrics = "Standard_D4s_v5" }
}

locals {
  name = module.layout.name

  drain_timeout_minutes = 120
  # A surge of 10% upgrades a pool in at most ten batches. Each may take the drain timeout, and 15 minutes to reimage.
  pool_timeout = "${10 * (local.drain_timeout_minutes + 15)}m"
}

data "azurerm_client_config" "this" {}

resource "azurerm_resource_group" "this" {
  name     = local.name
  location = var.location
}

# A role assignment takes minutes to propagate, so it is scoped to the resource group and created before the cluster.
resource "azurerm_role_assignment" "creator" {
  scope                = azurerm_resource_group.this.id
  role_definition_name = "Azure Kubernetes Service RBAC Cluster Admin"
  principal_id         = data.azurerm_client_config.this.object_id

  lifecycle {
    # Otherwise the next principal to apply would replace the creator's assignment.
    ignore_changes = [principal_id]
  }
}

# The control plane reaches our webhooks through a tunnel that the nodes open, so no rule is needed for it.
resource "azurerm_kubernetes_cluster" "this" {
  name                = local.name
  dns_prefix          = local.name
  location            = azurerm_resource_group.this.location
  resource_group_name = azurerm_resource_group.this.name
  kubernetes_version  = module.layout.kubernetes_version
  # The free tier has no uptime SLA, and every allocation is a write to the API server.
  sku_tier = "Standard"

  # Without a window, AKS replaces node images at any hour.
  node_os_upgrade_channel = "NodeImage"
  maintenance_window_node_os {
    frequency  = "Daily"
    interval   = 1
    duration   = 4
    start_time = var.maintenance_start
    utc_offset = "+00:00"
  }

  # The pools below are the only ones. Version 5 of the provider requires this block.
  node_provisioning_profile {
    mode = "Manual"
  }

  # The default differs between versions 4 and 5 of the provider, and an issuer cannot be disabled again.
  oidc_issuer_enabled = true

  local_account_disabled = true
  azure_active_directory_role_based_access_control {
    tenant_id          = data.azurerm_client_config.this.tenant_id
    azure_rbac_enabled = true
  }

  identity {
    type = "SystemAssigned"
  }

  # AKS needs a pool for its own add-ons, and that pool cannot carry our taint.
  default_node_pool {
    name                         = "addons"
    temporary_name_for_rotation  = "addonsnext"
    only_critical_addons_enabled = true
    vm_size                      = "Standard_D4s_v5"
    node_count                   = 2
    zones                        = var.zones
    orchestrator_version         = module.layout.kubernetes_version

    upgrade_settings {
      max_surge = "10%"
    }
  }

  network_profile {
    network_plugin      = "azure"
    network_plugin_mode = "overlay"
  }

  depends_on = [azurerm_role_assignment.creator]
}

resource "azurerm_kubernetes_cluster_node_pool" "this" {
  for_each = module.layout.pools

  name                  = each.key
  kubernetes_cluster_id = azurerm_kubernetes_cluster.this.id
  orchestrator_version  = module.layout.kubernetes_version
  vm_size               = each.value.machine_type
  os_disk_size_gb       = each.value.disk_gb
  zones                 = var.zones
  node_labels           = each.value.dedication
  node_taints           = [for key, value in each.value.dedication : "${key}=${value}:NoExecute"]

  auto_scaling_enabled = true
  min_count            = each.value.min_nodes
  max_count            = each.value.max_nodes

  node_public_ip_enabled = each.value.runs_games

  # AKS writes these into its own security group, for this pool's nodes alone.
  dynamic "node_network_profile" {
    for_each = each.value.runs_games ? [module.layout.open_ports] : []
    content {
      dynamic "allowed_host_ports" {
        for_each = node_network_profile.value
        content {
          protocol   = allowed_host_ports.value.protocol
          port_start = allowed_host_ports.value.min
          port_end   = allowed_host_ports.value.max
        }
      }
    }
  }

  upgrade_settings {
    max_surge                = "10%"
    drain_timeout_in_minutes = local.drain_timeout_minutes
  }

  timeouts {
    update = local.pool_timeout
    delete = local.pool_timeout
  }
}

resource "azurerm_role_assignment" "pull" {
  count = length(var.registry_ids)

  scope                            = var.registry_ids[count.index]
  role_definition_name             = "AcrPull"
  principal_id                     = azurerm_kubernetes_cluster.this.kubelet_identity[0].object_id
  skip_service_principal_aad_check = true
}
