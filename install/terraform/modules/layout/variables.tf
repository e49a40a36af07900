variable "name" {
  description = "The cluster's name, which starts the name of everything else."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,22}[a-z0-9]$", var.name))
    error_message = "name takes 2 to 24 lowercase letters, digits and hyphens. It starts with a letter and does not end with a hyphen."
  }
}

variable "kubernetes_version" {
  description = "A minor version, such as 1.36. Null takes the cloud's default."
  type        = string
  default     = null

  validation {
    condition     = var.kubernetes_version == null || try(regex("^1\\.([0-9]+)$", var.kubernetes_version)[0] >= 33, false)
    error_message = "kubernetes_version is a minor version in quotes, \"1.33\" or later."
  }
}

variable "port_ranges" {
  description = "Name to [min, max]. Game servers use `default` unless they name another."
  type        = map(list(number))
  default     = { default = [7000, 8000] }
  nullable    = false

  validation {
    condition     = contains(keys(var.port_ranges), "default")
    error_message = "port_ranges needs a range named default."
  }

  validation {
    condition = alltrue([for range in var.port_ranges : try(
      length(range) == 2 && range[0] >= 1024 && range[0] <= range[1] && range[1] <= 65535 && alltrue([for port in range : floor(port) == port]),
      false,
    )])
    error_message = "Each of port_ranges is [min, max]: whole numbers from 1024 to 65535, with min no greater than max."
  }

  validation {
    condition = alltrue([for pair in setproduct(keys(var.port_ranges), keys(var.port_ranges)) : pair[0] == pair[1] || try(
      var.port_ranges[pair[0]][1] < var.port_ranges[pair[1]][0] || var.port_ranges[pair[1]][1] < var.port_ranges[pair[0]][0],
      true,
    )])
    error_message = "Two of port_ranges overlap."
  }

  validation {
    condition     = !anytrue([for range in var.port_ranges : try(range[0] <= 32767 && range[1] >= 30000, false)])
    error_message = "port_ranges must stay clear of 30000 to 32767, or every NodePort Service would face the internet."
  }

  validation {
    condition = !contains(var.protocols, "TCP") || !anytrue([
      for range in var.port_ranges : try(range[0] <= 10259 && range[1] >= 10248, false)
    ])
    error_message = "With TCP, port_ranges must stay clear of 10248 to 10259, or the kubelet and kube-proxy would face the internet."
  }
}

variable "protocols" {
  description = "What players may send to the port ranges: UDP, TCP or both."
  type        = set(string)
  default     = ["UDP"]
  nullable    = false

  validation {
    condition     = length(var.protocols) > 0 && length(setsubtract(var.protocols, ["UDP", "TCP"])) == 0
    error_message = "protocols holds \"UDP\", \"TCP\" or both."
  }
}

# A map, since an object type would silently drop a misspelled setting.
variable "pools" {
  description = "Changes to the `game` and `system` pools. Naming `metrics` adds that pool."
  type        = map(map(string))
  default     = {}
  nullable    = false

  validation {
    condition     = length(setsubtract(keys(var.pools), keys(local.default_sizes))) == 0
    error_message = "The pools are game, system and metrics."
  }

  validation {
    condition = alltrue([
      for pool in var.pools : try(length(setsubtract(keys(pool), ["machine_type", "min_nodes", "max_nodes", "disk_gb"])) == 0, false)
    ])
    error_message = "Each of pools is a map that may set machine_type, min_nodes, max_nodes and disk_gb."
  }

  validation {
    condition = alltrue(flatten([for pool in var.pools : try(
      [for key, value in pool : can(regex(key == "machine_type" ? "^\\S+$" : "^[1-9][0-9]{0,3}$", value))],
      [],
    )]))
    error_message = "In pools, machine_type is one word, and min_nodes, max_nodes and disk_gb are whole numbers from 1 to 9999."
  }

  validation {
    condition = alltrue([for name, size in local.default_sizes : try(
      lookup(var.pools[name], "min_nodes", size.min_nodes) <= lookup(var.pools[name], "max_nodes", size.max_nodes),
      true,
    )])
    error_message = "In pools, min_nodes is above max_nodes. Unless you set them, they are ${jsonencode(local.default_sizes)}."
  }
}

variable "machine_types" {
  description = "The cloud's default machine for each pool."
  type        = object({ game = string, system = string, metrics = string })
}
