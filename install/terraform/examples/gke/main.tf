terraform {
  required_providers {
    google = { source = "hashicorp/google" }
    helm   = { source = "hashicorp/helm" }
  }
}

variable "project" {
  description = "The project's id."
  type        = string
}

variable "zones" {
  description = "Zones of one region."
  type        = list(string)
}

variable "image_registry" {
  description = "Where you pushed the images."
  type        = string
}

provider "google" {
  project = var.project
}

module "cluster" {
  source = "../../modules/gke"

  name        = "dromos"
  project     = var.project
  zones       = var.zones
  port_ranges = { default = [7000, 7999] }
}

provider "helm" {
  kubernetes = module.cluster.kubernetes
}

module "dromos" {
  source = "../../modules/helm"

  image_registry = var.image_registry
  port_ranges    = module.cluster.port_ranges

  # On destroy the release is removed first, while it still has nodes, a network and a cloud to remove its load balancers.
  depends_on = [module.cluster]
}

output "kubectl_command" {
  value = module.cluster.kubectl_command
}
