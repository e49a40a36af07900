terraform {
  required_providers {
    aws  = { source = "hashicorp/aws" }
    helm = { source = "hashicorp/helm" }
  }
}

variable "zones" {
  description = "Two to four availability zones of one region."
  type        = list(string)
}

variable "image_registry" {
  description = "Where you pushed the images."
  type        = string
}

provider "aws" {
  region = replace(var.zones[0], "/[a-z]$/", "")
}

module "cluster" {
  source = "../../modules/eks"

  name        = "dromos"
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
  values         = [module.cluster.chart_values]

  # On destroy the release is removed first, while it still has nodes, a network and a cloud to remove its load balancers.
  depends_on = [module.cluster]
}

output "kubectl_command" {
  value = module.cluster.kubectl_command
}
