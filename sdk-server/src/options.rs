//! Flags and environment variables. They have Agones's names, so its controller can run this image.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::ArgAction::Set;
use clap::{Arg, CommandFactory, FromArgMatches, Parser};
use tracing::Level;

const MAX_WRITE_INTERVAL_SECONDS: u64 = 3600;

/// The Dromos sidecar: serves the game server SDK to one game, in its Pod or on your machine.
#[derive(Debug, Parser)]
#[command(name = "sdk-server", version, args_override_self = true)]
pub struct Options {
    /// Where the SDK ports listen: localhost, an IP address, or empty for every interface
    #[arg(long, env = "ADDRESS", default_value = "localhost")]
    pub address: String,
    /// The SDK's gRPC port; 0 picks a free one
    #[arg(long, env = "GRPC_PORT", default_value_t = 9357)]
    pub grpc_port: u16,
    /// The SDK's REST port; 0 picks a free one
    #[arg(long, env = "HTTP_PORT", default_value_t = 9358)]
    pub http_port: u16,
    /// Error, Warn, Info, Debug or Trace
    #[arg(long, env = "LOG_LEVEL", default_value = "Info", value_parser = parse_log_level)]
    pub log_level: Level,
    /// The highest capacity that a game may give a list
    #[arg(long, env = "MAX_LIST_ITEMS", default_value_t = dromos_api::DEFAULT_CAPACITY)]
    #[arg(value_parser = parse_positive_integer, allow_negative_numbers = true)]
    pub max_list_items: i64,
    /// Wait this long before starting
    #[arg(long, env = "DELAY", value_name = "SECONDS", default_value_t = 0)]
    pub delay: u32,

    #[command(flatten, next_help_heading = "Local mode")]
    pub local: LocalOptions,
    #[command(flatten, next_help_heading = "In a cluster")]
    pub cluster: ClusterOptions,
}

#[derive(Debug, clap::Args)]
pub struct LocalOptions {
    /// Keep the GameServer in memory, with no cluster
    #[arg(long = "local", env = "LOCAL", action = Set)]
    #[arg(value_parser = parse_boolean, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub enabled: bool,
    /// A GameServer, Fleet or GameServerSet in YAML or JSON, read again whenever it changes
    #[arg(long, short, env = "FILE")]
    pub file: Option<OsString>,
    /// Stop after this long; 0 means never
    #[arg(long, env = "TIMEOUT", value_name = "SECONDS", default_value_t = 0)]
    pub timeout: u32,
    /// Check an SDK: exit with 0 only if exactly these calls were made
    #[arg(long, env = "TEST", value_name = "CALLS", value_delimiter = ',')]
    pub test: Vec<String>,
    /// The SDK's name in the result of --test
    #[arg(long, env = "SDK_NAME", default_value = "the SDK")]
    pub sdk_name: String,
    /// A game to start, with the SDK's variables set
    #[arg(last = true)]
    pub game: Vec<OsString>,
}

#[derive(Debug, clap::Args)]
pub struct ClusterOptions {
    /// The GameServer's name
    #[arg(long, env = "GAMESERVER_NAME")]
    pub gameserver_name: Option<String>,
    /// The GameServer's namespace
    #[arg(long, env = "POD_NAMESPACE")]
    pub pod_namespace: Option<String>,
    /// How to reach the API server from outside a Pod
    #[arg(long, env = "KUBECONFIG")]
    pub kubeconfig: Option<OsString>,
    /// The port of /healthz and /gshealthz, on every interface
    #[arg(long, env = "HEALTH_PORT", default_value_t = 8080)]
    pub health_port: u16,
    /// The interval between the writes of a game that writes continuously
    #[arg(long, env = "REQUESTS_RATE_LIMIT", value_name = "DURATION")]
    #[arg(default_value = "500ms", value_parser = parse_write_interval)]
    pub requests_rate_limit: Duration,
    // The spelling in Agones 1.60. It takes precedence.
    #[arg(long, env = "REQUEST_RATE_LIMIT", value_parser = parse_write_interval, hide = true)]
    pub request_rate_limit: Option<Duration>,
    /// Only SidecarContainers=false has an effect: the sidecar then acts as a plain container
    #[arg(
        long,
        env = "FEATURE_GATES",
        value_name = "A=true&B=false",
        value_delimiter = '&'
    )]
    pub feature_gates: Vec<String>,
    /// With false, a signal stops the sidecar even under SidecarContainers=false
    #[arg(long, action = Set, value_parser = parse_boolean, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_value = "true", default_missing_value = "true")]
    pub graceful_termination: bool,
    /// Write Ready, not RequestReady, once the address is known. Dromos's controller sets it
    #[arg(long, env = "DROMOS_WRITE_READY", action = Set)]
    #[arg(value_parser = parse_boolean, value_name = "BOOL")]
    #[arg(num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub write_ready: bool,
    /// Added to status.addresses along with Ready. Dromos's controller sets it
    #[arg(long, env = "DROMOS_POD_IPS", value_delimiter = ',')]
    pub pod_ips: Vec<String>,
    /// Keep pending writes in this directory, so that they survive a restart. Dromos's controller
    /// sets it
    #[arg(long, env = "DROMOS_JOURNAL_DIRECTORY", value_name = "DIRECTORY")]
    pub journal_directory: Option<PathBuf>,
}

/// An invalid flag value. clap adds the flag's name and the value to the message.
#[derive(Debug, thiserror::Error)]
enum ValueError {
    #[error("use true or false")]
    Boolean,
    #[error("must be an integer greater than 0")]
    PositiveInteger,
    #[error("use a duration of up to an hour, such as 500ms or 2s")]
    WriteInterval,
}

impl Options {
    /// Parses the arguments and the environment, and exits if they are invalid.
    pub fn from_process() -> Self {
        let matches = Self::command()
            .mut_args(ignore_empty_variable)
            .get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    /// Whether the GameServer is kept in memory: with `--local` or `--test`.
    pub fn is_local(&self) -> bool {
        self.local.enabled || !self.local.test.is_empty()
    }
}

impl ClusterOptions {
    /// A plain container gets SIGTERM at the same time as the game, which still needs the SDK.
    pub fn should_outlive_game(&self) -> bool {
        self.graceful_termination && self.is_plain_container()
    }

    /// Whether `--feature-gates` has `SidecarContainers=false`.
    pub fn is_plain_container(&self) -> bool {
        self.feature_gates
            .iter()
            .filter_map(|gate| gate.strip_prefix("SidecarContainers="))
            .any(|value| matches!(parse_boolean(value), Ok(false)))
    }

    /// The interval between patches, from either spelling of the flag.
    pub fn write_interval(&self) -> Duration {
        self.request_rate_limit.unwrap_or(self.requests_rate_limit)
    }
}

/// An empty variable counts as unset, except for `ADDRESS`, where it means every interface.
fn ignore_empty_variable(arg: Arg) -> Arg {
    let Some(name) = arg.get_env() else {
        return arg;
    };
    let is_empty = std::env::var_os(name).is_some_and(|value| value.is_empty());
    if is_empty && name != "ADDRESS" {
        arg.env(None)
    } else {
        arg
    }
}

fn parse_boolean(text: &str) -> Result<bool, ValueError> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err(ValueError::Boolean),
    }
}

fn parse_positive_integer(text: &str) -> Result<i64, ValueError> {
    match text.parse() {
        Ok(value) if value > 0 => Ok(value),
        _ => Err(ValueError::PositiveInteger),
    }
}

fn parse_write_interval(text: &str) -> Result<Duration, ValueError> {
    match dromos_api::parse_duration(text) {
        Ok(interval) if interval.as_secs() <= MAX_WRITE_INTERVAL_SECONDS => Ok(interval),
        _ => Err(ValueError::WriteInterval),
    }
}

/// An unknown level means Info: a level that only Agones has must not keep a game from starting.
fn parse_log_level(text: &str) -> Result<Level, !> {
    Ok(text.parse().unwrap_or(Level::INFO))
}
