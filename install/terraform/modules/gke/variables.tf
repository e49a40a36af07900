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

variable "project" {
  description = "The id of a project that has the Kubernetes Engine API turned on."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{4,28}[a-z0-9]$", var.project))
    error_message = "project is the project's id, not its name or number."
  }
}

variable "zones" {
  description = "Where the nodes run. The control plane spans their region."
  type        = list(string)

  validation {
    condition = try(
      length(distinct([for zone in var.zones : regex("^([a-z]+-[a-z]+[0-9]+)-[a-z]$", zone)[0]])) == 1 && distinct(var.zones) == var.zones,
      false,
    )
    error_message = "zones holds one or more different zones of one region, such as europe-west4-a."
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

variable "maintenance_start" {
  description = "When GKE's daily four hours for upgrades begin, in UTC. Choose your quietest time."
  type        = string
  default     = "03:00"
  nullable    = false

  validation {
    condition     = can(regex("^([01][0-9]|2[0-3]):[0-5][0-9]$", var.maintenance_start))
    error_message = "maintenance_start is a time as HH:MM."
  }
}
