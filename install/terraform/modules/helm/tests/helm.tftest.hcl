mock_provider "helm" {}

variables {
  image_registry = "registry.example.com:5000/games"
  port_ranges    = { default = [7000, 7099], voice = [7100, 7199] }
}

run "values_are_passed_to_chart" {
  variables {
    values = ["agones: {allocator: {replicas: 5}}"]
  }

  assert {
    condition = [for document in helm_release.this.values : yamldecode(document)] == [
      { agones = { allocator = { replicas = 5 } } },
      { gameservers = { minPort = 7000, maxPort = 7099, additionalPortRanges = { voice = [7100, 7199] } } },
      { agones = { image = { registry = "registry.example.com:5000/games" } } },
    ]
    error_message = "The chart gets the user's values, the ports and the registry."
  }

  assert {
    condition     = helm_release.this.version == yamldecode(file("${helm_release.this.chart}/Chart.yaml")).version
    error_message = "The pinned version is that of the chart beside the module."
  }
}

run "version_range_is_rejected" {
  command = plan
  variables {
    chart_version = "~0.1"
  }
  expect_failures = [var.chart_version]
}

run "registry_with_scheme_is_rejected" {
  command = plan
  variables {
    image_registry = "https://registry.example.com"
  }
  expect_failures = [var.image_registry]
}

run "port_ranges_in_values_are_rejected" {
  command = plan
  variables {
    values = ["gameservers: {maxPort: 9000}"]
  }
  expect_failures = [var.values]
}

run "registry_in_values_is_rejected" {
  command = plan
  variables {
    values = ["agones: {image: {registry: other}}"]
  }
  expect_failures = [var.values]
}

run "repository_without_chart_is_rejected" {
  command = plan
  variables {
    repository = "oci://registry.example.com/charts"
  }
  expect_failures = [var.repository]
}
