# A dedicated network: the project's default one allows SSH from anywhere.

locals {
  region   = replace(var.zones[0], "/-[a-z]$/", "")
  node_tag = "${local.name}-node"
  game_tag = "${local.name}-game"
}

resource "google_compute_network" "this" {
  project                 = var.project
  name                    = local.name
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "nodes" {
  project                  = var.project
  name                     = local.name
  region                   = local.region
  network                  = google_compute_network.this.id
  ip_cidr_range            = "10.0.0.0/20"
  private_ip_google_access = true

  secondary_ip_range {
    range_name    = "pods"
    ip_cidr_range = "10.4.0.0/14"
  }
}

resource "google_compute_router" "this" {
  project = var.project
  name    = local.name
  region  = local.region
  network = google_compute_network.this.id
}

# Egress for nodes that have no public address.
resource "google_compute_router_nat" "this" {
  project                            = var.project
  name                               = local.name
  region                             = local.region
  router                             = google_compute_router.this.name
  nat_ip_allocate_option             = "AUTO_ONLY"
  source_subnetwork_ip_ranges_to_nat = "ALL_SUBNETWORKS_ALL_IP_RANGES"

  depends_on = [google_compute_subnetwork.nodes]
}

resource "google_compute_firewall" "players" {
  project       = var.project
  name          = "${local.name}-players"
  network       = google_compute_network.this.id
  source_ranges = ["0.0.0.0/0"]
  target_tags   = [local.game_tag]

  dynamic "allow" {
    for_each = module.layout.open_ports
    content {
      protocol = lower(allow.value.protocol)
      ports    = ["${allow.value.min}-${allow.value.max}"]
    }
  }
}

# The control plane has its address in the nodes' subnet. Our Pods prefer the system pool but may run on any node.
resource "google_compute_firewall" "webhooks" {
  project       = var.project
  name          = "${local.name}-webhooks"
  network       = google_compute_network.this.id
  source_ranges = [google_compute_subnetwork.nodes.ip_cidr_range]
  target_tags   = [local.node_tag]

  allow {
    protocol = "tcp"
    ports    = ["8081"]
  }
}
