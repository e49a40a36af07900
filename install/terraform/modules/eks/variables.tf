# ../layout validates these five variables, and defines their defaults.

variable "name" {
  description = "The cluster's name."
  type        = string
}

variable "kubernetes_version" {
  description = "A minor version, such as 1.36."
  type        = string
  default     = null
}

variable "port_ranges" {
  description = "Name to [min, max]."
  type        = map(list(number))
  default     = null
}

variable "protocols" {
  description = "UDP, TCP or both."
  type        = set(string)
  default     = null
}

variable "pools" {
  description = "Settings of the game, system and metrics pools."
  type        = map(map(string))
  default     = null
}

variable "zones" {
  description = "Availability zones of the provider's region. They cannot change later."
  type        = list(string)

  validation {
    condition = try(
      length(var.zones) >= 2 && length(var.zones) <= 4 && distinct(var.zones) == var.zones &&
      length(distinct([for zone in var.zones : regex("^([a-z-]+-[0-9]+)[a-z]$", zone)[0]])) == 1,
      false,
    )
    error_message = "zones holds two to four different availability zones of one region, such as eu-west-1a."
  }
}

variable "api_cidrs" {
  description = "The networks that may reach the Kubernetes API, which must include yours. Empty allows any."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for cidr in var.api_cidrs : can(cidrnetmask(cidr))])
    error_message = "Each of api_cidrs is an IPv4 address, a slash and a prefix length."
  }
}
