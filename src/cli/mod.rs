//! The commands.

mod args;
mod guard;
mod inspect;
mod launch;
mod lines;
mod manual;
mod screen;
mod set;
mod settings;
mod typo;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser};

use crate::monitor::{Monitor, Settings};
use crate::source::Database;
use crate::text;
use crate::verdict::Diagnostic;
use args::{Cli, Command};

const FAILURE: u8 = 1;
const USAGE: u8 = 2;

/// The command line or the settings file is at fault, rather than a log.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs the command line, and returns the exit status.
pub fn main() -> u8 {
    let words: Vec<_> = std::env::args_os().collect();
    typo::refuse(&words).map_err(Into::into).and_then(|()| dispatch(Cli::parse_from(words))).unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return 0;
        }
        complain(&format!("{error:#}"));
        if error.is::<Usage>() { USAGE } else { FAILURE }
    })
}

fn dispatch(cli: Cli) -> Result<u8> {
    let file = settings::File::load;
    match cli.command {
        None => screen::watch(&file()?, &cli.logs.paths, cli.judging, cli.stopping, &cli.alerting, &cli.display),
        Some(Command::Guard(args)) => guard::guard(&file()?, args),
        Some(Command::Run(args)) => launch::run(&file()?, args),
        // A typo in the settings must not stand in the way of a stop by hand.
        Some(Command::Stop(args)) => manual::stop(&file().unwrap_or_default(), args),
        Some(Command::Set(args)) => set::set(&args),
        Some(Command::Rule { log }) => set::rule(&log),
        Some(Command::Relay) => {
            crate::process::relay();
            Ok(0)
        }
        Some(Command::Check(args)) => inspect::check(&file()?, args),
        Some(Command::Replay(args)) => screen::replay(&file()?, args),
        Some(Command::Whatif(args)) => inspect::whatif(&file()?, args),
        Some(Command::Plot(args)) => inspect::plot(&file()?, args),
        Some(Command::Export(args)) => inspect::export(&file()?, args),
        Some(Command::Demo(args)) => launch::demo(&args),
        Some(Command::DemoTrainer(options)) => crate::demo::train(&options).map(|()| 0),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "stopwatch-tui", &mut script);
            Ok(io::stdout().write_all(&script).map(|()| 0)?)
        }
        Some(Command::Man) => Ok(clap_mangen::Man::new(Cli::command()).render(&mut io::stdout()).map(|()| 0)?),
    }
}

fn complain(message: &str) {
    // With nowhere to say it, there is nothing more to do.
    let _ = writeln!(io::stderr(), "stopwatch-tui: {}", text::printable(message));
}

fn print(lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(out, "{}", text::printable(&line)))?;
    out.flush()
}

fn refuse_log_as_stop_file(logs: &[PathBuf], settings: &Settings) -> Result<()> {
    fn file_of(log: &Path) -> &Path {
        Database::split(log).map_or(log, |(database, _)| database)
    }
    let identity = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    match settings.stop_config.files.iter().find(|file| logs.iter().any(|log| identity(file_of(log)) == identity(file)))
    {
        Some(file) => bail!(Usage(format!(
            "--stop-file {} is the log itself; name the file that the trainer polls",
            text::path(file)
        ))),
        None => Ok(()),
    }
}

/// Opens logs to be watched and perhaps stopped, and reads what is there.
fn open_live(paths: &[PathBuf], settings: Settings) -> Result<Monitor> {
    refuse_log_as_stop_file(paths, &settings)?;
    let mut monitor = Monitor::open(paths, settings)?;
    if !monitor.settings().stop_config.files.is_empty() && monitor.statuses().len() > 1 {
        monitor.catch_up();
        if monitor.shown().filter(|watch| !watch.is_over()).nth(1).is_some() {
            bail!(Usage(Diagnostic::SharedStopFile.to_string()));
        }
    }
    Ok(monitor)
}

/// A log that was asked for by name and can never be read, as opposed to one that is not there yet.
fn refuse_unreadable(monitor: &Monitor) -> Result<()> {
    match monitor
        .statuses()
        .filter(|watch| watch.is_hopeless())
        .find_map(|watch| Some((watch.name(), watch.problem()?)))
    {
        Some((name, problem)) => bail!("{name} {problem}"),
        None => Ok(()),
    }
}
