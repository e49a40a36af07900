//! `dromos top`: shows Fleets and their servers, as a live screen in a terminal and as a table
//! elsewhere.

mod sampler;
mod sparkline;
mod table;
mod terminal;
mod view;

use std::io::{self, IsTerminal};
use std::time::Duration;

use dromos_api::parse_duration;
use dromos_core::summary::Snapshot;
use tokio::signal::unix::{SignalKind, signal};

use self::sampler::Sampler;
use self::terminal::{Input, Terminal};
use self::view::View;
use crate::output::{Format, print_lines};
use crate::target::Target;

const MIN_INTERVAL: Duration = Duration::from_millis(100);
const MAX_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub struct Top {
    /// Show every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Print again after each interval, with allocation rates, instead of once or as a live screen
    #[arg(short, long)]
    watch: bool,
    /// The time between samples
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = parse_interval)]
    interval: Duration,
    /// Print data instead of a table
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Debug, thiserror::Error)]
#[error("must be a duration from 100ms to 1h, such as 5s")]
struct InvalidInterval;

fn parse_interval(text: &str) -> Result<Duration, InvalidInterval> {
    match parse_duration(text) {
        Ok(interval) if (MIN_INTERVAL..=MAX_INTERVAL).contains(&interval) => Ok(interval),
        _ => Err(InvalidInterval),
    }
}

impl Top {
    pub async fn run(self, target: &Target) -> anyhow::Result<()> {
        let mut connection = target.connect().await?;
        if self.all_namespaces {
            connection.namespace.clear();
        }
        let sampler = Sampler::start(&connection, self.interval).await?;
        if self.watch {
            return self.print_each_sample(sampler).await;
        }
        if self.output.is_some() || !is_interactive_terminal() {
            return self.print_snapshot(&sampler.take_snapshot());
        }
        let scope = if self.all_namespaces {
            "all namespaces".into()
        } else {
            format!("namespace {}", connection.namespace)
        };
        let view = View {
            title: format!("Dromos at {}, {scope}", connection.server_address),
            shows_namespaces: self.all_namespaces,
            selected_key: None,
        };
        run_live_screen(sampler, view).await
    }

    fn print_snapshot(&self, snapshot: &Snapshot) -> anyhow::Result<()> {
        match self.output {
            Some(format) => format.print(snapshot),
            None => print_lines(table::render_table(snapshot, self.all_namespaces)),
        }
    }

    async fn print_each_sample(&self, mut sampler: Sampler) -> anyhow::Result<()> {
        let separator = if self.output == Some(Format::Yaml) {
            "---"
        } else {
            ""
        };
        loop {
            let snapshot = sampler.wait_for_sample().await;
            if !sampler.is_watch_active() {
                eprintln!("The API server does not answer. Trying again.");
                continue;
            }
            self.print_snapshot(&snapshot)?;
            print_lines([separator])?;
        }
    }
}

fn is_interactive_terminal() -> bool {
    io::stdout().is_terminal()
        && io::stdin().is_terminal()
        && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
}

/// Redraws after each sample, resize or key press, until the user quits or SIGTERM arrives.
async fn run_live_screen(mut sampler: Sampler, mut view: View) -> anyhow::Result<()> {
    let mut terminate_signal = signal(SignalKind::terminate())?;
    let mut resize_signal = signal(SignalKind::window_change())?;
    let mut snapshot = sampler.wait_for_sample().await;
    let mut terminal = Terminal::enter_full_screen()?;
    loop {
        let is_current = sampler.is_watch_active();
        terminal
            .draw_frame(|size| view.render_lines(&snapshot, &sampler.history, is_current, size))?;
        tokio::select! {
            next_snapshot = sampler.wait_for_sample() => snapshot = next_snapshot,
            _ = resize_signal.recv() => {}
            _ = terminate_signal.recv() => return Ok(()),
            input = terminal.inputs.recv() => match input {
                Some(Input::MoveSelection(offset)) => view.move_selection(&snapshot, offset),
                Some(Input::Quit) | None => return Ok(()),
            },
        }
    }
}
