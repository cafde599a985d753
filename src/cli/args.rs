//! The command line as it is typed.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueHint};
use regex::bytes::Regex;
use serde::Deserialize;

use super::Usage;
use crate::chart::{Axis, SMOOTHING};
use crate::control::{NOTIFY_VARIABLE, Webhook};
use crate::duty::Receivers;
use crate::naming::Mode;
use crate::process;
use crate::report::ranking::Listing;
use crate::report::settings::Condition;
use crate::rule::RuleOptions;
use crate::verdict::Tolerance;

const EXAMPLES: &str = "\
Examples:
  stopwatch-tui run.jsonl                     look; nothing is written
  stopwatch-tui run.jsonl --patience 3        stop it after 3 evaluations with no new best
  stopwatch-tui run --auto -- python train.py
  stopwatch-tui run --log runs/ --prune -- ./sweep.sh
  stopwatch-tui set run.jsonl --patience 30   change the rule of a guarded job
  stopwatch-tui check runs/                   rank a sweep by best value
  stopwatch-tui demo

Rule and display options can also stand in ./stopwatch.toml; flags win.
Exit status: 0 success, 1 failure, 2 wrong usage.";

/// Tails a training log, plots it, and writes a stop file when the run has stopped improving.
#[derive(Parser)]
#[command(name = "stopwatch-tui", version, after_help = EXAMPLES, max_term_width = 110)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub logs: Logs,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub stopping: Stopping,
    #[command(flatten)]
    pub alerting: Alerting,
    #[command(flatten)]
    pub display: Display,
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch without a screen, until the job is over
    #[command(after_help = "Example:\n  stopwatch-tui guard run.jsonl --patience 5 &")]
    Guard(Guard),
    /// Start a trainer and watch it; exit with its status
    #[command(after_help = "Example:\n  stopwatch-tui run --patience 5 -- python train.py")]
    Run(Run),
    /// Ask a trainer to stop, or withdraw the request
    #[command(after_help = "Example:\n  stopwatch-tui stop run.jsonl --wait --timeout 10m")]
    Stop(Stop),
    /// Change the rule of a job that is being guarded
    #[command(after_help = "Example:\n  stopwatch-tui set run.jsonl --patience 30\n\nWith no flag, it shows the rule.")]
    Set(Set),
    /// Say how a log was understood and what the rule makes of it; write nothing
    #[command(after_help = "Example:\n  stopwatch-tui check run.jsonl --patience 3 --json")]
    Check(Check),
    /// Play a finished log back as if it were live; write nothing
    #[command(after_help = "Example:\n  stopwatch-tui replay run.jsonl --patience 3")]
    Replay(Replay),
    /// Show what each rule would have saved and lost
    #[command(after_help = "Example:\n  stopwatch-tui whatif runs/ --tolerance 1%")]
    Whatif(Whatif),
    /// Draw the curves as SVG or PNG
    #[command(after_help = "Example:\n  stopwatch-tui plot run.jsonl --patience 3 -o run.png")]
    Plot(Plot),
    /// Write the cleaned series as CSV, or a row for each run
    #[command(after_help = "Example:\n  stopwatch-tui export tensorboard/run-1 -o run-1.csv")]
    Export(Export),
    /// Train a small network that overfits, and stop it
    Demo(Demo),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    #[command(hide = true)]
    DemoTrainer(crate::demo::Options),
    /// Print the rule of a log's live guard as JSON, for the Python package
    #[command(hide = true)]
    Rule { log: PathBuf },
    #[command(hide = true)]
    Relay,
}

#[derive(Args)]
pub struct Logs {
    /// A log file, a folder or database of runs, or - for standard input
    #[arg(required = true, value_name = "LOG", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
}

#[derive(Args, Default)]
pub struct Judging {
    #[command(flatten)]
    pub rule: RuleOptions,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args, Clone, Default, Deserialize)]
#[command(next_help_heading = "Reading the log")]
#[serde(default)]
pub struct Reading {
    /// The series to watch [default: the validation loss, or else the main validation score]
    #[arg(short, long, value_name = "NAME")]
    pub metric: Option<String>,
    /// Whether lower or higher is better [default: from the metric's name]
    #[arg(long, ignore_case = true)]
    pub mode: Option<Mode>,
    /// The training series to compare it with
    #[arg(long, value_name = "NAME")]
    pub train: Option<String>,
    /// The field that orders the rows, or `row` for their order in the file
    #[arg(long, value_name = "NAME|row")]
    pub x: Option<String>,
    /// Judge and stop each value of FIELD by itself, as for folds [default: bag or fold]
    #[arg(long, value_name = "FIELD|none")]
    pub by: Option<String>,
    /// Count every evaluation as it was logged, even if the curve looks misread
    #[arg(long)]
    pub trust_curve: bool,
    /// Read text with this regular expression; each named group is a field
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    #[serde(skip)]
    pub pattern: Option<Regex>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Stopping")]
pub struct Stopping {
    /// Write this file instead of LOG.stop; may be repeated
    #[arg(long, value_name = "PATH")]
    pub stop_file: Vec<PathBuf>,
    /// Put this text in the stop file instead of the JSON
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub stop_content: Option<String>,
    /// Also run this shell command; the facts are in STOPWATCH_* variables
    #[arg(long, value_name = "CMD")]
    pub on_stop: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Alerts")]
pub struct Alerting {
    /// Post to this Slack, Discord, ntfy or other URL when the job is stopped, ends, crashes or stalls
    #[arg(long, value_name = "URL", env = NOTIFY_VARIABLE, hide_env_values = true)]
    pub notify: Option<String>,
    /// Run this shell command then, with STOPWATCH_EVENT and STOPWATCH_MESSAGE
    #[arg(long, value_name = "CMD")]
    pub on_event: Option<String>,
}

impl Alerting {
    /// The URL is checked here, since clap would print one that it refuses.
    pub fn receivers(&self) -> anyhow::Result<Receivers> {
        let webhook = self.notify.as_deref().map(str::trim).filter(|url| !url.is_empty()).map(Webhook::new).transpose();
        let webhook = webhook.map_err(|why| Usage(format!("--notify, or {NOTIFY_VARIABLE}: {why}")))?;
        Ok(Receivers { webhook, command: self.on_event.clone() })
    }
}

#[derive(Args, Clone, Default, Deserialize)]
#[command(next_help_heading = "Display")]
#[serde(default)]
pub struct Display {
    /// What runs along the bottom of charts
    #[arg(long, ignore_case = true)]
    pub axis: Option<Axis>,
    /// Use a logarithmic y axis
    #[arg(long)]
    pub log_y: bool,
    /// Keep even far outliers within the y range
    #[arg(long)]
    pub full_y: bool,
    /// Smooth the curves, for display only
    #[arg(long, value_name = "0-4", value_parser = clap::value_parser!(u8).range(0..SMOOTHING.len() as i64))]
    pub smooth: Option<u8>,
    /// Draw with plain characters, for fonts without braille
    #[arg(long)]
    pub ascii: bool,
    /// Do not ring the bell
    #[arg(long)]
    pub no_bell: bool,
}

#[derive(Args)]
pub struct Guard {
    #[command(flatten)]
    pub logs: Logs,
    /// Exit after this long without an evaluation, with status 1 if a run is unfinished: seconds, or as in 30m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub stopping: Stopping,
    #[command(flatten)]
    pub alerting: Alerting,
}

#[derive(Args)]
pub struct Set {
    /// The log, or a folder of runs
    #[arg(value_hint = ValueHint::AnyPath)]
    pub log: PathBuf,
    /// Let the rule stop the job
    #[arg(long)]
    pub arm: bool,
    /// Keep it from stopping the job
    #[arg(long, conflicts_with = "arm")]
    pub disarm: bool,
    /// Give it its whole patience again, and keep the best
    #[arg(long)]
    pub reset: bool,
    /// Make these flags the whole rule, instead of changing only what they name
    #[arg(long)]
    pub replace: bool,
    /// The series to watch
    #[arg(short, long, value_name = "NAME")]
    pub metric: Option<String>,
    /// Whether lower or higher is better
    #[arg(long, ignore_case = true)]
    pub mode: Option<Mode>,
    /// Count every evaluation as it was logged, even if the curve looks misread
    #[arg(long)]
    pub trust_curve: bool,
    #[command(flatten)]
    pub rule: RuleOptions,
}

#[derive(Args)]
pub struct Run {
    /// The trainer and its arguments
    #[arg(required = true, last = true, value_name = "CMD")]
    pub command: Vec<OsString>,
    /// Stop an unedited Keras, Lightning, transformers or Ultralytics script cleanly, on its best weights
    #[arg(long)]
    pub inject: bool,
    /// Watch this log, folder or database of runs, which the command writes of its own accord
    #[arg(long, value_name = "PATH")]
    pub log: Option<PathBuf>,
    /// Go on from the best and the used patience of this earlier run [default: the only unfinished one that fits]
    #[arg(long, value_name = "FOLDER", conflicts_with = "log")]
    pub resume: Option<PathBuf>,
    /// Make this run's folder in here
    #[arg(long, value_name = "DIR", default_value = "stopwatch-runs")]
    pub dir: PathBuf,
    /// At the stop, also send this signal, once, to the trainer alone, when it is not saving
    #[arg(long, value_name = "NAME", value_parser = process::parse_signal)]
    pub signal: Option<i32>,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub stopping: Stopping,
    #[command(flatten)]
    pub alerting: Alerting,
    #[command(flatten)]
    pub display: Display,
}

#[derive(Args)]
pub struct Stop {
    /// The log of the job to stop
    pub log: PathBuf,
    /// Stop only this bag or fold
    #[arg(long, value_name = "NAME")]
    pub bag: Option<String>,
    /// Wait until the trainer says that it has stopped
    #[arg(long)]
    pub wait: bool,
    /// Give up waiting, with status 1, after this long: seconds, or as in 30m
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "wait")]
    pub timeout: Option<Duration>,
    /// Withdraw a stop
    #[arg(long, conflicts_with = "wait")]
    pub cancel: bool,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub stopping: Stopping,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub logs: Logs,
    /// Print one line of JSON for each log
    #[arg(long)]
    pub json: bool,
    /// Exit with status 3 if the rule calls for a stop in every log and fold
    #[arg(long)]
    pub exit_code: bool,
    #[command(flatten)]
    pub choosing: Choosing,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Choosing runs")]
pub struct Choosing {
    /// Only runs with this setting, as in 'lr<0.01' or optimizer=adam, or with this word in their name; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    pub conditions: Vec<Condition>,
    /// Sort the runs by this setting [default: by their best value]
    #[arg(long, value_name = "SETTING")]
    pub sort: Option<String>,
}

impl Choosing {
    pub fn listing(self) -> Listing {
        Listing { conditions: self.conditions, sort: self.sort }
    }
}

#[derive(Args)]
pub struct Replay {
    pub log: PathBuf,
    /// At 1, a long log takes 20 seconds
    #[arg(long, default_value_t = 1.0, value_parser = speed)]
    pub speed: f64,
    /// Start paused
    #[arg(long)]
    pub paused: bool,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub display: Display,
}

#[derive(Args)]
pub struct Whatif {
    #[command(flatten)]
    pub logs: Logs,
    /// How much worse than a run's best the kept value may be: in the metric's units, or as in 1%
    #[arg(long, default_value = "0", value_parser = tolerance, allow_hyphen_values = true)]
    pub tolerance: Tolerance,
    /// Try pruning as if N workers had taken the runs in the order of their names
    #[arg(long, value_name = "N", default_value = "4")]
    pub workers: NonZeroUsize,
    /// Print every patience as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Args)]
pub struct Plot {
    #[command(flatten)]
    pub logs: Logs,
    /// A file ending in .svg or .png
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The heading [default: the log's name]
    #[arg(long)]
    pub title: Option<String>,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub display: Display,
}

#[derive(Args)]
pub struct Export {
    pub log: PathBuf,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write a row for each run of a folder or a log, with its best value and its settings
    #[arg(long)]
    pub runs: bool,
    #[command(flatten)]
    pub choosing: Choosing,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Demo {
    /// Train this many times faster
    #[arg(long, default_value_t = 1.0, value_parser = speed)]
    pub speed: f64,
    #[command(flatten)]
    pub display: Display,
}

fn pattern(text: &str) -> Result<Regex, String> {
    let pattern = Regex::new(text).map_err(|error| error.to_string())?;
    let has_names = pattern.capture_names().flatten().next().is_some();
    has_names
        .then_some(pattern)
        .ok_or(r"it needs named groups, as in 'epoch (?P<epoch>\d+) .* (?P<val_loss>\S+)'".to_owned())
}

fn duration(text: &str) -> Result<Duration, String> {
    let seconds =
        text.parse().ok().or_else(|| text.parse::<jiff::SignedDuration>().ok().map(|span| span.as_secs_f64()));
    let seconds = seconds.filter(|seconds| *seconds > 0.0 && *seconds < 1e9);
    seconds.map(Duration::from_secs_f64).ok_or("give seconds above 0, or a span such as 30m or 2h".to_owned())
}

fn speed(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|speed| (0.001..=1000.0).contains(speed))
        .ok_or("give a number from 0.001 to 1000".to_owned())
}

fn tolerance(text: &str) -> Result<Tolerance, String> {
    let number = |text: &str| text.trim().parse().ok().filter(|number: &f64| *number >= 0.0 && number.is_finite());
    let tolerance = match text.strip_suffix('%') {
        Some(percent) => number(percent).map(Tolerance::Percent),
        None => number(text).map(Tolerance::Amount),
    };
    tolerance.ok_or("give a number of at least 0, or a percentage such as 1%".to_owned())
}
