terraform {
  required_version = ">= 1.9"
  required_providers {
    google = {
      source  = "hashicorp/google"
      version = ">= 7.33, < 9"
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
  machine_types      = { game = "n2-standard-4", system = "e2-standard-2", metrics = "e2-standard-4" }
}

locals {
  name = module.layout.name
}

# Replaces the project's default service account, which may edit the whole project.
resource "google_service_account" "nodes" {
  project      = var.project
  account_id   = "${local.name}-nodes"
  display_name = "Nodes of ${local.name}"
}

resource "google_project_iam_member" "nodes" {
  for_each = toset(["roles/container.defaultNodeServiceAccount", "roles/artifactregistry.reader"])

  project = var.project
  role    = each.key
  member  = "serviceAccount:${google_service_account.nodes.email}"
}

resource "google_container_cluster" "this" {
  project            = var.project
  name               = local.name
  location           = local.region
  node_locations     = var.zones
  min_master_version = module.layout.kubernetes_version
  network            = google_compute_network.this.id
  subnetwork         = google_compute_subnetwork.nodes.id

  # The release is destroyed first, and that fails while a match is running.
  deletion_protection = false

  # GKE cannot create a cluster without a pool, so this one is removed immediately.
  remove_default_node_pool = true
  initial_node_count       = 1
  node_config {
    service_account = google_service_account.nodes.email
  }

  ip_allocation_policy {
    cluster_secondary_range_name = "pods"
  }

  dynamic "master_authorized_networks_config" {
    for_each = length(var.api_cidrs) > 0 ? [var.api_cidrs] : []
    content {
      dynamic "cidr_blocks" {
        for_each = master_authorized_networks_config.value
        content {
          cidr_block = cidr_blocks.value
        }
      }
    }
  }

  master_auth {
    client_certificate_config {
      issue_client_certificate = false
    }
  }

  workload_identity_config {
    workload_pool = "${var.project}.svc.id.goog"
  }

  release_channel {
    channel = "REGULAR"
  }

  maintenance_policy {
    daily_maintenance_window {
      start_time = var.maintenance_start
    }
  }

  lifecycle {
    # After its default pool is deleted, the cluster reports another pool's settings here.
    ignore_changes = [node_config]
  }

  depends_on = [google_project_iam_member.nodes, google_compute_router_nat.this]
}

locals {
  pool_zones = { for name, pool in module.layout.pools : name => slice(var.zones, 0, min(length(var.zones), pool.max_nodes)) }
}

resource "google_container_node_pool" "this" {
  for_each = module.layout.pools

  project        = var.project
  name           = each.key
  cluster        = google_container_cluster.this.id
  node_locations = local.pool_zones[each.key]
  # These sizes are per zone.
  initial_node_count = ceil(each.value.min_nodes / length(local.pool_zones[each.key]))

  autoscaling {
    total_min_node_count = each.value.min_nodes
    total_max_node_count = each.value.max_nodes
  }

  upgrade_settings {
    max_surge       = 1
    max_unavailable = 0
  }

  # Set for each pool: a cluster that is private as a whole may reject a public pool.
  network_config {
    enable_private_nodes = !each.value.runs_games
  }

  node_config {
    machine_type    = each.value.machine_type
    disk_size_gb    = each.value.disk_gb
    service_account = google_service_account.nodes.email
    oauth_scopes    = ["cloud-platform"]
    tags            = each.value.runs_games ? [local.node_tag, local.game_tag] : [local.node_tag]
    labels          = each.value.dedication

    dynamic "taint" {
      for_each = each.value.dedication
      content {
        key    = taint.key
        value  = taint.value
        effect = "NO_EXECUTE"
      }
    }

    # A compromised game cannot read the node's credentials.
    workload_metadata_config {
      mode = "GKE_METADATA"
    }

    shielded_instance_config {
      enable_secure_boot = true
    }
  }

  # GKE upgrades one node at a time, and waits up to an hour for each node's disruption budgets.
  timeouts {
    update = "${60 + 75 * each.value.max_nodes}m"
  }

  lifecycle {
    # A change would replace the pool, and end its matches.
    ignore_changes = [initial_node_count]
  }
}
