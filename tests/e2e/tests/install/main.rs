//! Tests of the Helm chart: its rendered output, and installs on clusters that these tests start.

mod argocd;
mod certificates;
mod chart;
mod common;
mod confined;
mod kustomize;
mod manifests;
mod matchmaker;
mod platforms;
mod previous_release;
mod rendering;
mod restore;
mod takeover;
mod unknown_values;
mod upgrade;
mod user_roles;
mod values;
mod workload;
