locals {
  # One group for each pool and zone, sharing the pool's sizes. A group that spans zones is kept
  # balanced by terminating nodes, even those with running matches.
  groups = merge([
    for name, pool in module.layout.pools : {
      for index, zone in var.zones : "${name}-${zone}" => {
        pool      = name
        zone      = zone
        min_nodes = ceil((pool.min_nodes - index) / length(var.zones))
        max_nodes = ceil((pool.max_nodes - index) / length(var.zones))
      } if index < pool.max_nodes
    }
  ]...)
}

resource "aws_launch_template" "this" {
  for_each = module.layout.pools

  name_prefix = "${local.name}-${each.key}-"
  # Here a change rolls the nodes within their disruption budgets. On the group it would replace them all.
  instance_type = each.value.machine_type

  # The cluster's group lets the control plane reach our webhooks. EKS omits it if a launch template lists any group.
  vpc_security_group_ids = concat(
    [aws_eks_cluster.this.vpc_config[0].cluster_security_group_id],
    each.value.runs_games ? [aws_security_group.players.id] : [],
  )

  # A compromised game cannot read the node's credentials.
  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      volume_type = "gp3"
      volume_size = each.value.disk_gb
      encrypted   = true
    }
  }
}

resource "aws_eks_node_group" "this" {
  for_each = local.groups

  cluster_name    = aws_eks_cluster.this.name
  node_group_name = each.key
  version         = aws_eks_cluster.this.version
  node_role_arn   = aws_iam_role.this["nodes"].arn
  subnet_ids      = [aws_subnet.this[each.value.zone].id]
  ami_type        = "AL2023_x86_64_STANDARD"
  labels          = module.layout.pools[each.value.pool].dedication

  launch_template {
    id      = aws_launch_template.this[each.value.pool].id
    version = aws_launch_template.this[each.value.pool].latest_version
  }

  scaling_config {
    desired_size = each.value.min_nodes
    min_size     = each.value.min_nodes
    max_size     = each.value.max_nodes
  }

  dynamic "taint" {
    for_each = module.layout.pools[each.value.pool].dedication
    content {
      key    = taint.key
      value  = taint.value
      effect = "NO_EXECUTE"
    }
  }

  # A forced update would end the matches on a node after 15 minutes. This one fails, and can be applied again.
  force_update_version = false

  # EKS updates one node at a time, and waits up to 15 minutes for each node's disruption budgets.
  timeouts {
    update = "${60 + 20 * each.value.max_nodes}m"
  }

  lifecycle {
    # Otherwise an apply would undo an autoscaler's work, and end the matches on the nodes that it added.
    ignore_changes = [scaling_config[0].desired_size]
  }

  depends_on = [aws_route.internet, aws_route_table_association.this]
}
