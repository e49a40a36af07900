terraform {
  required_version = ">= 1.9"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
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
  machine_types      = { game = "c6i.xlarge", system = "m6i.large", metrics = "m6i.xlarge" }
}

locals {
  name    = module.layout.name
  add_ons = toset(["vpc-cni", "kube-proxy", "coredns"])
}

resource "aws_eks_cluster" "this" {
  name     = local.name
  version  = module.layout.kubernetes_version
  role_arn = aws_iam_role.this["cluster"].arn

  access_config {
    authentication_mode                         = "API"
    bootstrap_cluster_creator_admin_permissions = true
  }

  vpc_config {
    subnet_ids              = [for subnet in aws_subnet.this : subnet.id]
    endpoint_private_access = true
    endpoint_public_access  = true
    public_access_cidrs     = length(var.api_cidrs) > 0 ? var.api_cidrs : ["0.0.0.0/0"]
  }

  # EKS needs its permissions until it has removed its own interfaces and security group.
  depends_on = [aws_iam_role_policy_attachment.this]
}

data "aws_eks_addon_version" "this" {
  for_each = local.add_ons

  addon_name         = each.key
  kubernetes_version = aws_eks_cluster.this.version
}

# Adopts the self-managed add-ons that EKS installs in a new cluster, which it would never upgrade.
resource "aws_eks_addon" "this" {
  for_each = local.add_ons

  cluster_name                = aws_eks_cluster.this.name
  addon_name                  = each.key
  addon_version               = data.aws_eks_addon_version.this[each.key].version
  resolve_conflicts_on_create = "OVERWRITE"
  resolve_conflicts_on_update = "PRESERVE"
  preserve                    = true

  # CoreDNS is not healthy until it has a node.
  depends_on = [aws_eks_node_group.this]
}
