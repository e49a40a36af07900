variable "image_registry" {
  description = "Where you pushed the images: all of their name that comes before `/dromos`."
  type        = string

  validation {
    condition     = can(regex("^[A-Za-z0-9.-]+(:[0-9]+)?(/[a-z0-9._-]+)*$", var.image_registry))
    error_message = "image_registry is a host and an optional path, with no scheme, tag or final slash."
  }
}

variable "chart" {
  description = "A chart's directory, archive or OCI address, or its name in `repository`. Null takes the chart beside this module."
  type        = string
  default     = null
}

variable "repository" {
  description = "The chart repository that holds `chart`."
  type        = string
  default     = null

  validation {
    condition     = var.repository == null || var.chart != null
    error_message = "With repository, set chart to the chart's name there."
  }
}

variable "chart_version" {
  description = "The exact version to install. A chart of another version is refused."
  type        = string
  default     = "0.1.0"
  nullable    = false

  validation {
    condition     = can(regex("^[0-9]+\\.[0-9]+\\.[0-9]+(-[0-9A-Za-z.-]+)?(\\+[0-9A-Za-z.-]+)?$", var.chart_version))
    error_message = "chart_version is one exact version, such as 1.2.3, and not a range."
  }
}

variable "namespace" {
  description = "The system's namespace. It is made if need be."
  type        = string
  default     = "agones-system"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$", var.namespace))
    error_message = "namespace takes up to 63 lowercase letters, digits and inner hyphens."
  }
}

variable "port_ranges" {
  description = "The `port_ranges` output of a cloud module. Null leaves the ports to `values`."
  type        = map(list(number))
  default     = null

  validation {
    condition = var.port_ranges == null || try(
      contains(keys(var.port_ranges), "default") && alltrue([for range in var.port_ranges : length(range) == 2]),
      false,
    )
    error_message = "port_ranges maps names to [min, max], and one is named default."
  }
}

variable "values" {
  description = "YAML documents of chart values. A later one wins."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition = var.port_ranges == null || alltrue([for document in var.values : try(
      length(setintersection(keys(yamldecode(document).gameservers), ["minPort", "maxPort", "additionalPortRanges"])) == 0,
      true,
    )])
    error_message = "values sets game ports, which the firewall would not follow. Set them in port_ranges alone."
  }

  validation {
    condition     = alltrue([for document in var.values : try(yamldecode(document).agones.image.registry == var.image_registry, true)])
    error_message = "values sets agones.image.registry to something other than image_registry."
  }
}

variable "timeout_seconds" {
  description = "How long an install, upgrade or uninstall may take."
  type        = number
  default     = 600
  nullable    = false

  validation {
    condition     = var.timeout_seconds >= 1 && floor(var.timeout_seconds) == var.timeout_seconds
    error_message = "timeout_seconds is a whole number above 0."
  }
}
