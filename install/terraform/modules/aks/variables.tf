# ../layout validates these five variables, and defines their defaults.

variable "name" {
  description = "The cluster's name."
  type        = string
}

variable "kubernetes_version" {
  description = "A minor version, such as 1.36."
  type        = string
  default     = null

  validation {
    condition     = try(regex("^1\\.([0-9]+)$", var.kubernetes_version)[0] >= 35, true)
    error_message = "kubernetes_version must be \"1.35\" or later: AKS has ended standard support for earlier versions."
  }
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

variable "location" {
  description = "The region."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9]+$", var.location))
    error_message = "location is a region's short name, such as westeurope."
  }
}

variable "zones" {
  description = "The availability zones of the nodes. Some regions have none."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for zone in var.zones : can(regex("^[1-9]$", zone))])
    error_message = "zones holds zone numbers, such as [1, 2, 3]."
  }
}

variable "registry_ids" {
  description = "The resource ids of the container registries that nodes may pull from."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for id in var.registry_ids : can(regex("(?i)^/subscriptions/.+/registries/[^/]+$", id))])
    error_message = "Each of registry_ids is a resource id, as `az acr show --name NAME --query id` prints it."
  }
}

variable "maintenance_start" {
  description = "The start of the daily four-hour window for node image upgrades, in UTC."
  type        = string
  default     = "03:00"
  nullable    = false

  validation {
    condition     = can(regex("^([01][0-9]|2[0-3]):[0-5][0-9]$", var.maintenance_start))
    error_message = "maintenance_start is a time as HH:MM."
  }
}
