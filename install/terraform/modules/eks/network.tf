# Every subnet is public, which avoids a NAT gateway in each zone. Only game nodes allow ingress.

resource "aws_vpc" "this" {
  cidr_block = "10.0.0.0/16"
  # Nodes need it to find the cluster's private endpoint.
  enable_dns_hostnames = true
  tags                 = { Name = local.name }
}

resource "aws_subnet" "this" {
  for_each = { for index, zone in var.zones : zone => index }

  vpc_id                  = aws_vpc.this.id
  availability_zone       = each.key
  cidr_block              = cidrsubnet(aws_vpc.this.cidr_block, 2, each.value)
  map_public_ip_on_launch = true
  tags = {
    Name                     = "${local.name}-${each.key}"
    "kubernetes.io/role/elb" = "1"
  }
}

resource "aws_internet_gateway" "this" {
  vpc_id = aws_vpc.this.id
  tags   = { Name = local.name }
}

resource "aws_route_table" "this" {
  vpc_id = aws_vpc.this.id
  tags   = { Name = local.name }
}

resource "aws_route" "internet" {
  route_table_id         = aws_route_table.this.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.this.id
}

resource "aws_route_table_association" "this" {
  for_each = aws_subnet.this

  subnet_id      = each.value.id
  route_table_id = aws_route_table.this.id
}

resource "aws_security_group" "players" {
  name_prefix = "${local.name}-players-"
  description = "Players to game servers"
  vpc_id      = aws_vpc.this.id
}

resource "aws_vpc_security_group_ingress_rule" "players" {
  for_each = module.layout.open_ports

  security_group_id = aws_security_group.players.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = lower(each.value.protocol)
  from_port         = each.value.min
  to_port           = each.value.max
}
