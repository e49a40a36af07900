//! `dromos why`: explains why a server is not Ready, or why a Fleet lacks servers.

mod fetch;
mod render;

use anyhow::{Context, bail};
use clap_complete::ArgValueCandidates;
use dromos_api::Kind;
use dromos_core::diagnosis::{self, Diagnosis};
use dromos_core::model::Server;
use dromos_core::summary::FleetOverview;
use futures::future::join_all;
use jiff::Timestamp;

use self::fetch::Fetcher;
use crate::completion;
use crate::name::parse_name;
use crate::output::{Format, print_lines};
use crate::target::Target;

#[derive(clap::Args)]
pub struct Why {
    /// A Fleet or a GameServer: NAME, fleet/NAME or gs/NAME
    #[arg(value_name = "NAME", required = true, num_args = 1..=2)]
    #[arg(add = ArgValueCandidates::new(completion::list_fleets_and_servers))]
    resource_args: Vec<String>,
    /// Print the answer as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Why {
    pub async fn run(self, target: &Target) -> anyhow::Result<()> {
        let (kind, name) = parse_resource(&self.resource_args.join("/"))?;
        let fetcher = Fetcher::new(target.connect().await?);
        let now = Timestamp::now();
        let mut diagnosis = diagnose_resource(&fetcher, kind, &name, now).await?;
        diagnosis.read_errors = fetcher.into_read_errors();
        match self.output {
            Some(format) => format.print(&diagnosis),
            None => print_lines(render::render_diagnosis(&diagnosis, now)),
        }
    }
}

/// Parses `NAME` or `KIND/NAME`.
fn parse_resource(text: &str) -> anyhow::Result<(Option<Kind>, String)> {
    let (kind, name) = text.split_once('/').unwrap_or(("", text));
    let kind = match kind.to_lowercase().trim_end_matches(".agones.dev") {
        "" => None,
        "fleet" | "fleets" | "flt" => Some(Kind::FLEET),
        "gameserver" | "gameservers" | "gs" => Some(Kind::GAME_SERVER),
        _ => bail!("only a fleet or a gameserver can be explained, and {kind:?} is neither"),
    };
    let name = parse_name(name).with_context(|| format!("{name:?} is no name"))?;
    Ok((kind, name))
}

/// Diagnoses the object `name`. If `kind` is `None`, it may be a Fleet or a GameServer.
async fn diagnose_resource(
    fetcher: &Fetcher,
    kind: Option<Kind>,
    name: &str,
    now: Timestamp,
) -> anyhow::Result<Diagnosis> {
    let may_be_fleet = kind != Some(Kind::GAME_SERVER);
    let may_be_server = kind != Some(Kind::FLEET);
    let fleet = if may_be_fleet {
        fetcher.find_object(name).await?
    } else {
        None
    };
    let server = if may_be_server {
        fetcher.find_object(name).await?
    } else {
        None
    };
    match (fleet, server) {
        (Some(_), Some(_)) => {
            bail!("both a Fleet and a GameServer are named {name}: say fleet/{name} or gs/{name}")
        }
        (Some(fleet), None) => diagnose_fleet(fetcher, fleet, now).await,
        (None, Some(server)) => Ok(diagnose_server(fetcher, server, now).await),
        (None, None) => {
            let connection = &fetcher.connection;
            connection
                .check_list_access(kind.unwrap_or(Kind::GAME_SERVER))
                .await?;
            let events = if may_be_server {
                fetcher.list_events(name).await
            } else {
                Vec::new()
            };
            let kind_name = kind.map_or("Fleet or GameServer", |kind| kind.name);
            let namespace = &connection.namespace;
            diagnosis::diagnose_deleted_server(name, &events, now).with_context(|| {
                format!("the namespace {namespace} has no {kind_name} named {name}")
            })
        }
    }
}

async fn diagnose_server(fetcher: &Fetcher, server: Server, now: Timestamp) -> Diagnosis {
    let context = fetcher.fetch_server_context(server).await;
    let mut diagnosis = diagnosis::diagnose_server(&context, now);
    for cause in &mut diagnosis.causes {
        if let Some(source) = &cause.log_source {
            cause.log = fetcher.fetch_log_tail(&diagnosis.name, source).await;
        }
    }
    diagnosis
}

async fn diagnose_fleet(
    fetcher: &Fetcher,
    fleet: FleetOverview,
    now: Timestamp,
) -> anyhow::Result<Diagnosis> {
    let context = fetcher.fetch_fleet_context(fleet).await?;
    let selected_servers = diagnosis::select_servers_to_diagnose(&context.servers);
    let pending_diagnoses = selected_servers
        .into_iter()
        .map(|server| diagnose_server(fetcher, server.clone(), now));
    let server_diagnoses = join_all(pending_diagnoses).await;
    Ok(diagnosis::diagnose_fleet(context, server_diagnoses))
}
