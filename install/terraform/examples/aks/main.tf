terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm" }
    helm    = { source = "hashicorp/helm" }
  }
}

variable "subscription_id" {
  description = "The subscription's id."
  type        = string
}

variable "location" {
  description = "The region."
  type        = string
}

variable "registry_ids" {
  description = "The resource ids of the registries that nodes may pull from."
  type        = list(string)
  default     = []
}

variable "image_registry" {
  description = "Where you pushed the images."
  type        = string
}

provider "azurerm" {
  subscription_id = var.subscription_id
  # Version 5 of the provider registers none by default.
  resource_providers_to_register = ["Microsoft.Compute", "Microsoft.ContainerService", "Microsoft.Network"]
  features {}
}

module "cluster" {
  source = "../../modules/aks"

  name         = "dromos"
  location     = var.location
  registry_ids = var.registry_ids
  port_ranges  = { default = [7000, 7999] }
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
