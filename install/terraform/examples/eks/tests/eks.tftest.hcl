mock_provider "helm" {}

mock_provider "aws" {
  mock_data "aws_partition" {
    defaults = { partition = "aws" }
  }
  mock_data "aws_eks_addon_version" {
    defaults = { version = "v1.0.0-eksbuild.1" }
  }
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::123456789012:role/mock" }
  }
  mock_resource "aws_launch_template" {
    defaults = { id = "lt-0123456789", latest_version = 1 }
  }
  mock_resource "aws_security_group" {
    defaults = { id = "sg-players" }
  }
  mock_resource "aws_eks_cluster" {
    defaults = { certificate_authority = [{ data = "Y2E=" }] }
  }
}

variables {
  zones          = ["eu-west-1a", "eu-west-1b"]
  image_registry = "registry.example.com"
}

run "example_passes_firewall_ports_to_chart" {
  assert {
    condition     = yamldecode(module.dromos.values[1]).gameservers == { minPort = 7000, maxPort = 7999, additionalPortRanges = {} }
    error_message = "The chart's ports are not the cluster module's."
  }

  assert {
    condition     = output.kubectl_command == "aws eks update-kubeconfig --name dromos --region eu-west-1"
    error_message = "The command names another cluster."
  }

  assert {
    condition     = yamldecode(module.dromos.values[0]).agones.ping.udp.annotations["service.beta.kubernetes.io/aws-load-balancer-type"] == "nlb"
    error_message = "The chart must get platforms/eks.yaml, which gives the UDP ping Service a Network Load Balancer."
  }
}

run "module_plans_expected_resources" {
  module {
    source = "../../modules/eks"
  }

  variables {
    name        = "arena"
    port_ranges = { default = [7000, 7099], voice = [9000, 9009] }
    pools       = { game = { min_nodes = 3, max_nodes = 9 }, metrics = {} }
  }

  assert {
    condition = { for name, group in aws_eks_node_group.this : name => [for taint in group.taint : "${taint.key}=${taint.value}:${taint.effect}"] if endswith(name, "a") } == {
      game-eu-west-1a    = []
      system-eu-west-1a  = ["agones.dev/agones-system=true:NO_EXECUTE"]
      metrics-eu-west-1a = ["agones.dev/agones-metrics=true:NO_EXECUTE"]
    }
    error_message = "The system and metrics pools are tainted, and the game pool is not."
  }

  assert {
    condition = { for name, group in aws_eks_node_group.this : name => [group.scaling_config[0].min_size, group.scaling_config[0].max_size] } == {
      game-eu-west-1a = [2, 5], game-eu-west-1b = [1, 4], system-eu-west-1a = [1, 2], system-eu-west-1b = [1, 1], metrics-eu-west-1a = [1, 1]
    }
    error_message = "The zones share each pool's sizes."
  }

  assert {
    condition     = alltrue([for subnet in aws_subnet.this : subnet.map_public_ip_on_launch])
    error_message = "Nodes have public addresses."
  }

  assert {
    condition     = [for rule in aws_vpc_security_group_ingress_rule.players : "${rule.ip_protocol} ${rule.from_port}-${rule.to_port}"] == ["udp 7000-7099", "udp 9000-9009"]
    error_message = "Only the game ports are open."
  }

  assert {
    condition     = [for name, template in aws_launch_template.this : name if contains(template.vpc_security_group_ids, aws_security_group.players.id)] == ["game"]
    error_message = "They are open on game nodes alone."
  }

  assert {
    condition     = alltrue([for template in aws_launch_template.this : contains(template.vpc_security_group_ids, aws_eks_cluster.this.vpc_config[0].cluster_security_group_id)])
    error_message = "The control plane reaches our webhooks on every pool."
  }

  assert {
    condition = alltrue([
      for group in aws_eks_node_group.this :
      !group.force_update_version && tonumber(trimsuffix(group.timeouts.update, "m")) > 15 * group.scaling_config[0].max_size
    ])
    error_message = "A node group update must not be forced, and timeouts.update must exceed 15 minutes for each node."
  }
}

run "invalid_inputs_are_rejected" {
  command = plan
  module {
    source = "../../modules/eks"
  }
  variables {
    name      = "arena"
    zones     = ["eu-west-1a"]
    api_cidrs = ["everyone"]
  }
  expect_failures = [var.zones, var.api_cidrs]
}
