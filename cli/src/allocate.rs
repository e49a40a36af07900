//! `dromos allocate`: one allocation through the Kubernetes API.

mod flags;
mod selector;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use dromos_api::Map;
use dromos_api::allocation::{
    AllocationSpec, AllocationState, AllocationStatus, KIND, LOCAL_SOURCE, RETRY_KEY_ANNOTATION,
    Reason, WAIT_ANNOTATION,
};
use dromos_k8s::build_collection_path;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::connection::Connection;
use crate::manifest;
use crate::name::parse_name;
use crate::output::{Format, format_table, print_lines};
use crate::target::Target;

/// The exit code when the request succeeded, but no server matched.
const UNALLOCATED_EXIT_CODE: u8 = 3;
/// Longer than the API server's own request timeout of 60 s.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const INDETERMINATE_MESSAGE: &str =
    "no answer came, so a server may have been allocated (--retry-key makes a retry safe)";

#[derive(clap::Args)]
pub struct Allocate {
    #[command(flatten)]
    flags: flags::Flags,
    /// A file with one GameServerAllocation, or - for the standard input
    #[arg(short, long, value_name = "FILE", conflicts_with = "Flags")]
    filename: Option<PathBuf>,
    /// How long to wait for a server, such as 10s
    #[arg(long, value_name = "DURATION")]
    wait: Option<String>,
    /// Calls with the same key get the same server
    #[arg(long, value_name = "KEY")]
    retry_key: Option<String>,
    /// Allocate nothing, and print the request: as it would be sent, or once the cluster has
    /// checked it
    #[arg(long, value_name = "WHERE", num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "client")]
    dry_run: Option<DryRun>,
    /// Print the whole GameServerAllocation
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum DryRun {
    Client,
    Server,
}

/// The GameServerAllocation that the flags describe.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AllocationManifest {
    api_version: &'static str,
    kind: &'static str,
    spec: AllocationSpec,
}

/// A merge patch with the flags that also apply to a request from a file.
#[derive(Serialize)]
struct RequestPatch {
    metadata: MetadataOverrides,
}

#[derive(Serialize)]
struct MetadataOverrides {
    #[serde(skip_serializing_if = "Map::is_empty")]
    annotations: Map,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
}

#[derive(Deserialize)]
struct AllocationResponse {
    status: AllocationStatus,
}

impl Allocate {
    pub async fn run(self, mut target: Target) -> anyhow::Result<ExitCode> {
        let dry_run = self.dry_run;
        let output = self.output;
        let request = self.build_request(&mut target)?;
        let response = match dry_run {
            Some(DryRun::Client) => request,
            _ => send_request(&target.connect().await?, &request, dry_run.is_some()).await?,
        };
        if dry_run.is_some() {
            output.unwrap_or(Format::Yaml).print(&response)?;
            return Ok(ExitCode::SUCCESS);
        }
        let AllocationResponse { status } = AllocationResponse::deserialize(&response)
            .context("the response has no readable status")?;
        match output {
            Some(format) => format.print(&response)?,
            None if status.is_allocated() => print_lines(render_allocation(&status))?,
            None => {}
        }
        if status.is_allocated() {
            return Ok(ExitCode::SUCCESS);
        }
        eprintln!(
            "No server was allocated: {}.",
            describe_unallocated_reason(&status)
        );
        Ok(UNALLOCATED_EXIT_CODE.into())
    }

    /// The request is untyped, so that the API server sees and rejects a file's unknown fields.
    fn build_request(self, target: &mut Target) -> anyhow::Result<Value> {
        let mut request = match &self.filename {
            Some(path) => read_request(path, target)?,
            None => serde_json::to_value(AllocationManifest {
                api_version: KIND.api_version,
                kind: KIND.name,
                spec: self.flags.into_spec(),
            })?,
        };
        let mut metadata = MetadataOverrides {
            annotations: Map::new(),
            namespace: target.namespace.clone(),
        };
        if let Some(wait) = self.wait {
            metadata.annotations.insert(WAIT_ANNOTATION.into(), wait);
        }
        if let Some(retry_key) = self.retry_key {
            metadata
                .annotations
                .insert(RETRY_KEY_ANNOTATION.into(), retry_key);
        }
        if !metadata.annotations.is_empty() || metadata.namespace.is_some() {
            json_patch::merge(
                &mut request,
                &serde_json::to_value(RequestPatch { metadata })?,
            );
        }
        Ok(request)
    }
}

/// Reads the one GameServerAllocation at `path`. If it has a namespace, `target` adopts it.
fn read_request(path: &Path, target: &mut Target) -> anyhow::Result<Value> {
    let file = path.display();
    let mut objects = manifest::read_objects(path)?;
    ensure!(
        objects.len() == 1,
        "{file} must hold one {}, but holds {} objects",
        KIND.name,
        objects.len()
    );
    let request = objects.remove(0);
    ensure!(
        request["kind"] == KIND.name && request["apiVersion"] == KIND.api_version,
        "{file} must have apiVersion {} and kind {}, but has {} and {}",
        KIND.api_version,
        KIND.name,
        request["apiVersion"],
        request["kind"],
    );
    let file_namespace = request["metadata"]["namespace"]
        .as_str()
        .unwrap_or_default();
    if !file_namespace.is_empty() {
        let file_namespace =
            parse_name(file_namespace).with_context(|| format!("{file}: metadata.namespace"))?;
        let flag_namespace = target.namespace.get_or_insert(file_namespace.clone());
        ensure!(
            *flag_namespace == file_namespace,
            "{file} is for the namespace {file_namespace}, but --namespace says {flag_namespace}"
        );
    }
    Ok(request)
}

async fn send_request(
    connection: &Connection,
    request: &Value,
    is_dry_run: bool,
) -> anyhow::Result<Value> {
    let path = build_collection_path(KIND, &connection.namespace);
    // Strict, because a misspelled selector would match every server.
    let mut uri = format!("{path}?fieldValidation=Strict");
    if is_dry_run {
        uri.push_str("&dryRun=All");
    }
    let http_request = http::Request::post(uri)
        .header(http::header::CONTENT_TYPE, "application/json")
        .body(request.to_string().into_bytes())?;
    let client = connection.client.kube_client();
    tokio::time::timeout(REQUEST_TIMEOUT, client.request(http_request))
        .await
        .context(INDETERMINATE_MESSAGE)?
        .map_err(|error| convert_request_error(connection, error))
}

fn convert_request_error(connection: &Connection, error: kube::Error) -> anyhow::Error {
    if let kube::Error::Api(status) = &error {
        let is_namespace_missing = status.message.starts_with("namespaces ");
        if status.code == 404 && !is_namespace_missing {
            return connection.build_not_installed_error(KIND);
        }
        return anyhow!("{}", status.message.trim_end());
    }
    let error = anyhow::Error::from(error);
    // Only a connect error proves that the request was not sent.
    let is_connect_error = error
        .chain()
        .filter_map(|cause| cause.downcast_ref())
        .any(hyper_util::client::legacy::Error::is_connect);
    if is_connect_error {
        error.context(format!("cannot reach {}", connection.server_address))
    } else {
        error.context(INDETERMINATE_MESSAGE)
    }
}

/// Renders the allocated server as a table with one row.
fn render_allocation(status: &AllocationStatus) -> Vec<String> {
    let ports = match &status.ports[..] {
        [only_port] => only_port.port.to_string(),
        ports => {
            let named_ports: Vec<String> = ports
                .iter()
                .map(|port| format!("{}={}", port.name, port.port))
                .collect();
            named_ports.join(",")
        }
    };
    let mut columns = vec![
        ("NAME", &status.game_server_name),
        ("ADDRESS", &status.address),
        ("PORT", &ports),
        ("NODE", &status.node_name),
    ];
    if status.source != LOCAL_SOURCE {
        columns.push(("SOURCE", &status.source));
    }
    let mut header = Vec::new();
    let mut row = Vec::new();
    for (title, value) in columns {
        let cell = if value.is_empty() { "<none>" } else { value };
        header.push(title.to_owned());
        row.push(cell.to_owned());
    }
    format_table(&[header, row])
}

fn describe_unallocated_reason(status: &AllocationStatus) -> &'static str {
    match (status.state, status.reason) {
        (AllocationState::Contention, _) => {
            "others kept changing the servers that match; try again"
        }
        (_, Some(Reason::NoSuchLabels)) => {
            "none in the namespace has those labels, or is in that Fleet"
        }
        (_, Some(Reason::NoneReady)) => {
            "none of those that match is Ready (see `dromos why FLEET`, or use --wait)"
        }
        (_, Some(Reason::NoRoom)) => {
            "those that match lack the counter or list, or have no room in it"
        }
        (_, None) => "none matches",
    }
}
