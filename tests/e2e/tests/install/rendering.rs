//! Renders the chart with `helm template`, and looks up objects in the output.

use dromos_e2e::{CommandOutput, SYSTEM_NAMESPACE, get_name, get_project_path, get_string};
use serde_json::Value;
use tokio::process::Command;

use crate::common::{CHART_PATH, build_test_values};

pub const UNKNOWN_VALUES_HEADING: &str = "These values are unknown and have no effect:";
pub const WARNING_PREFIX: &str = "# WARNING: ";

/// Returns the notes that `helm install` would print.
pub async fn render_notes(flags: &[&str], values: &Value) -> String {
    let mut command = Command::new("helm");
    command.args([
        "install",
        "dromos",
        CHART_PATH,
        "--namespace",
        SYSTEM_NAMESPACE,
        "--dry-run=client",
        "--values=-",
    ]);
    command
        .args(flags)
        .env("KUBECONFIG", "/dev/null")
        .current_dir(get_project_path(""));
    let output = CommandOutput::capture(&mut command, &values.to_string())
        .await
        .assert_success();
    output
        .rsplit_once("\nNOTES:\n")
        .expect("the output has notes")
        .1
        .to_owned()
}

pub async fn render_chart(flags: &[&str], values: &Value) -> CommandOutput {
    let mut command = Command::new("helm");
    command
        .args([
            "template",
            "dromos",
            CHART_PATH,
            "--namespace",
            SYSTEM_NAMESPACE,
            "--values=-",
        ])
        .args(flags);
    CommandOutput::capture(
        command.current_dir(get_project_path("")),
        &values.to_string(),
    )
    .await
}

/// The objects that the chart renders.
pub struct RenderedChart(pub Vec<Value>);

impl RenderedChart {
    /// Renders the chart with `values` merged over those of a test cluster.
    pub async fn with_values(values: Value) -> Self {
        Self::with_flags(&[], &build_test_values(values)).await
    }

    pub async fn with_flags(flags: &[&str], values: &Value) -> Self {
        Self(
            serde_saphyr::from_multiple(&render_chart(flags, values).await.assert_success())
                .unwrap(),
        )
    }

    pub fn get_container(&self, role: &str) -> &Value {
        &self.get_pod_template(role)["spec"]["containers"][0]
    }

    pub fn parse_settings(&self) -> Value {
        serde_json::from_str(self.get_variable("controller", "DROMOS_SETTINGS")).unwrap()
    }

    pub fn find(&self, kind: &str, name: &str) -> Option<&Value> {
        self.0
            .iter()
            .find(|object| object["kind"] == kind && get_name(object) == name)
    }

    pub fn get(&self, kind: &str, name: &str) -> &Value {
        self.find(kind, name)
            .unwrap_or_else(|| panic!("no {kind} {name}"))
    }

    pub fn get_pod_template(&self, role: &str) -> &Value {
        &self.get("Deployment", &format!("agones-{role}"))["spec"]["template"]
    }

    pub fn get_variable(&self, role: &str, name: &str) -> &str {
        let variables = self.get_pod_template(role)["spec"]["containers"][0]["env"]
            .as_array()
            .unwrap();
        let variable = variables
            .iter()
            .rfind(|variable| variable["name"] == name)
            .unwrap();
        get_string(variable, "/value")
    }
}
