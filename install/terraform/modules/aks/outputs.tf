locals {
  # The application that represents AKS in every Entra tenant.
  aks_application_id = "6dae42f8-4368-4678-94ff-3960e28e3630"
}

output "kubectl_command" {
  description = "Run this to authorise kubectl."
  value = join(" ", [
    "az aks get-credentials --name ${azurerm_kubernetes_cluster.this.name} --resource-group ${azurerm_resource_group.this.name}",
    "--subscription ${data.azurerm_client_config.this.subscription_id} && kubelogin convert-kubeconfig --login azurecli",
  ])
}

output "kubernetes" {
  description = "The `kubernetes` setting of the Helm provider. It holds no credential, though the provider marks its parts sensitive."
  sensitive   = true
  value = {
    host                   = azurerm_kubernetes_cluster.this.kube_config[0].host
    cluster_ca_certificate = base64decode(azurerm_kubernetes_cluster.this.kube_config[0].cluster_ca_certificate)
    exec = {
      api_version = "client.authentication.k8s.io/v1beta1"
      command     = "kubelogin"
      args        = ["get-token", "--login", "azurecli", "--server-id", local.aks_application_id]
    }
  }
}

output "port_ranges" {
  description = "The ranges that the firewall opens. Give them to the helm module."
  value       = module.layout.port_ranges
}
