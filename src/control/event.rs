//! What happens to a watched job, and what can be asked of its watch.

use std::fmt;
use std::path::PathBuf;

use super::{JobEnd, Policy};
use crate::rule::{Reason, Rule};
use crate::verdict::Diagnostic;
use crate::{limits, text};

/// The only way to change a watch.
#[derive(Clone, Debug)]
pub enum Command {
    /// Also makes a preview's patience the real one.
    Arm,
    Disarm,
    Edit(Policy),
    /// When the run that is going ends, the policy and the arming become these, or else what they are now.
    AfterThisRun(Option<(Policy, bool)>),
    /// From now on the job's rule is shown with no flags over it.
    DropFlags,
    /// Each run whose counter was zeroed by hand, with the number of evaluations that it had then.
    SetResets(Vec<(usize, usize)>),
    /// Zeroes this run's counter.
    Reset(usize),
    /// Takes every evaluation at its word from now on.
    TrustCurve,
    /// A stop by hand: for the bag that is this run, or for the whole job.
    Stop(Option<usize>),
    /// Withdraws the whole job's stop and this bag's, and disarms so that the next miss does not write it again.
    Cancel(Option<String>),
    /// The same, and the rule stays as it is.
    Withdraw(Option<String>),
    /// Reads what is there now, without acting on it.
    ReadOn,
    /// The log has been given its past, and its newest evaluation has only just come.
    ReadAnew,
    /// These folders have had checkpoints written since the trainer began.
    SavesMayBeIn(Vec<PathBuf>),
    /// We have started the trainer, and will know when it exits.
    TrainerStarted,
    /// Reads what the trainer left, without acting on it.
    TrainerExited(Exit),
    /// Something was done to the trainer elsewhere, and belongs in the journal.
    Record(Event),
}

/// How a trainer that we started left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exit {
    /// As a shell reports it.
    pub status: u8,
    /// It had been sent a signal from outside.
    pub was_interrupted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Note,
    Warning,
    /// A stop, a NaN or a failure: worth a bell.
    Alert,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    NewRun,
    Resumed(Option<String>),
    LogReplaced,
    NotFinite {
        series: String,
        value: f64,
    },
    /// Nothing has come for so many seconds.
    Stalled(Stall),
    /// Something stands in the way of judging the job, or of stopping it.
    Trouble(Diagnostic),
    TooManyLogs {
        left_out: PathBuf,
    },
    Refused(Diagnostic),
    Held {
        bag: Option<String>,
        why: Diagnostic,
    },
    /// The evaluations are read otherwise than they were logged.
    Reading(Diagnostic),

    Armed {
        rule: Rule,
        is_tripped: bool,
    },
    Disarmed,
    RuleChanged(Policy),
    /// What follows was asked for by another process, on this host.
    EditedFrom(String),
    /// What follows was asked of this job's last guard.
    Inherited,
    /// What follows undoes the edits to a run that is over.
    EditsEnded,
    /// Another process guards the job, or has changed its rule.
    Guarded {
        by: String,
        policy: Policy,
        is_armed: bool,
    },
    GuardGone(String),
    NoRecord {
        path: String,
        why: String,
    },
    CounterReset,
    CurveTrusted,

    /// `at` and `best` are in words.
    StopRequested {
        bag: Option<String>,
        reason: Reason,
        among_rivals: Option<String>,
        at: Option<String>,
        best: Option<String>,
        file: Option<PathBuf>,
        was_there: bool,
    },
    StopFailed(Diagnostic),
    StopFromElsewhere {
        bag: Option<String>,
        file: PathBuf,
    },
    OldStopFile {
        file: PathBuf,
        age: String,
    },
    StopFileRemoved {
        bag: Option<String>,
    },
    StopWithdrawn,
    /// The trainer has made so many evaluations since.
    StopIgnored {
        bag: Option<String>,
        evaluations: usize,
    },
    CommandRan {
        printed: Option<String>,
    },
    CommandFailed {
        why: String,
    },
    CommandNotRun,

    /// `--inject` has given this framework's trainer a callback.
    Attached(String),
    /// What the script does of its own accord, and is left to do.
    ScriptsOwn(String),
    NotAttached(Diagnostic),

    Signalled(&'static str),
    SignalFailed(String),
    /// The signal waits while the trainer writes a checkpoint.
    SignalDelayed,
    /// The command has exited, and this process of its is guarded on.
    LeftBehind(u32),
    JobEnded(JobEnd),
    /// The run in this folder is being continued, or why none is.
    Continuing(Result<PathBuf, String>),
    /// The guard is leaving a job that may still need it, for this reason.
    GaveUp(String),
    AlertFailed {
        flag: &'static str,
        why: String,
    },
}

/// What has not come, and for how many seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stall {
    NoRows(f64),
    NoEvaluations(f64),
}

impl Event {
    pub fn level(&self) -> Level {
        match self {
            // Most of a sweep is pruned, and that is no cause for a bell.
            Self::StopRequested { reason: Reason::Pruned, .. } => Level::Note,
            Self::LogReplaced
            | Self::Stalled(_)
            | Self::Trouble(_)
            | Self::Refused(_)
            | Self::Held { .. }
            | Self::Reading(_)
            | Self::OldStopFile { .. }
            | Self::Inherited
            | Self::EditsEnded
            | Self::NoRecord { .. }
            | Self::Continuing(Err(_))
            | Self::AlertFailed { .. }
            | Self::CommandNotRun => Level::Warning,
            Self::NotFinite { .. }
            | Self::TooManyLogs { .. }
            | Self::StopRequested { .. }
            | Self::StopFailed(_)
            | Self::StopFromElsewhere { .. }
            | Self::CommandFailed { .. }
            | Self::StopIgnored { .. }
            | Self::JobEnded(JobEnd::Crashed { .. })
            | Self::GaveUp(_)
            | Self::NotAttached(_)
            | Self::SignalFailed(_) => Level::Alert,
            _ => Level::Note,
        }
    }

    fn words(&self) -> String {
        let after =
            |lead: &str, text: &Option<String>| text.as_ref().map(|text| format!("{lead}{text}")).unwrap_or_default();
        match self {
            Self::NewRun => "a new run began, with a fresh counter".to_owned(),
            Self::Resumed(position) => format!("resumed{}", after(" from ", position)),
            Self::LogReplaced => "the log was replaced, and read again from its start".to_owned(),
            Self::NotFinite { series, value } => format!("{series} is {value}"),
            Self::Stalled(Stall::NoRows(seconds)) => {
                format!("stalled for {}; is the trainer alive, and flushing its log?", text::duration(*seconds))
            }
            Self::Stalled(Stall::NoEvaluations(seconds)) => format!(
                "stalled: rows come, but no evaluation for {}; if NaN is logged as null, it is not counted",
                text::duration(*seconds)
            ),
            Self::Trouble(why @ (Diagnostic::MissingName { .. } | Diagnostic::NoMetrics(_))) => {
                format!("the log {why}")
            }
            Self::Trouble(why) | Self::Reading(why) => why.to_string(),
            Self::TooManyLogs { left_out } => format!(
                "NOT WATCHED: {} and any later log, as {} logs are the limit; watch smaller folders",
                text::path(left_out),
                text::position(limits::LOGS as f64)
            ),
            Self::Refused(why) => format!("not armed: {why}"),
            Self::Held { bag, why } => format!("not stopping{}: {why}", after(" ", bag)),
            Self::Armed { rule, is_tripped } => {
                format!(
                    "armed: {}{}",
                    rule.describe(),
                    if *is_tripped { "; a stop is due unless the next evaluation is a new best" } else { "" }
                )
            }
            Self::Disarmed => "disarmed".to_owned(),
            Self::RuleChanged(policy) => format!("rule is now {}", policy.describe()),
            Self::EditedFrom(host) => format!("a change was asked for on {host}"),
            Self::Inherited => "this run's rule was edited under its last guard, and the edit still holds".to_owned(),
            Self::EditsEnded => "the edited rule was for the run that has ended".to_owned(),
            Self::Guarded { by, policy, is_armed } => {
                format!("{by}: {}{}", policy.describe(), if *is_armed { "" } else { "; not armed" })
            }
            Self::GuardGone(by) => format!("{by} has gone"),
            Self::NoRecord { path, why } => {
                format!("cannot write {path} ({why}), so set and other screens will not see this guard")
            }
            Self::StopIgnored { bag, evaluations } => format!(
                "the stop{} is being ignored: {} since; signal the trainer now (Ctrl-C, or kill -INT), and next time start it with run --inject",
                after(" for ", bag),
                text::count(*evaluations, "evaluation")
            ),
            Self::CounterReset => "counter reset; the best is kept".to_owned(),
            Self::CurveTrusted => "every evaluation now counts as it was logged".to_owned(),
            Self::StopRequested { bag, reason, among_rivals, at, best, file, was_there } => format!(
                "stop requested{}{}: {}{}{}{}",
                after(" for ", bag),
                after(" at ", at),
                reason.explain(among_rivals.as_deref()),
                after("; best ", best),
                after(" → ", &file.as_deref().map(text::path)),
                if *was_there { " (already there, and left as it is)" } else { "" }
            ),
            Self::StopFailed(why) => format!("NOT STOPPED: {why}"),
            Self::StopFromElsewhere { bag, file } => {
                format!("stop requested{} from elsewhere: {}", after(" for ", bag), text::path(file))
            }
            Self::OldStopFile { file, age } => format!("{} was already there, written {age}", text::path(file)),
            Self::StopFileRemoved { bag } => format!("the stop file{} was removed", after(" for ", bag)),
            Self::StopWithdrawn => "stop withdrawn".to_owned(),
            Self::CommandRan { printed } => format!("the --on-stop command ran{}", after(": ", printed)),
            Self::CommandFailed { why } => {
                format!("the --on-stop command failed ({why}); check that the trainer has stopped")
            }
            Self::CommandNotRun => {
                "--on-stop was not run for one bag, as it may end them all; pass --by FIELD to run it for each"
                    .to_owned()
            }
            Self::Attached(framework) => format!("attached to {framework}"),
            Self::ScriptsOwn(words) => words.clone(),
            Self::NotAttached(why) => format!("CANNOT STOP the trainer: {why}"),
            Self::Signalled(name) => format!("sent {name} to the trainer"),
            Self::SignalFailed(why) => format!("could not signal the trainer: {why}; stop it yourself"),
            Self::SignalDelayed => "the trainer is writing a checkpoint, and the signal waits for that".to_owned(),
            Self::LeftBehind(pid) => format!("the command has exited, and left process {pid} running; guarding that"),
            Self::JobEnded(end) => format!("the trainer {}", end.describe()),
            Self::Continuing(Ok(folder)) => format!("continuing {}, with its counter and best", text::path(folder)),
            Self::Continuing(Err(why)) => format!(
                "this looks like a resume, but {why}, so the counter and best start afresh; to name the run, pass --resume FOLDER"
            ),
            Self::GaveUp(why) => why.clone(),
            Self::AlertFailed { flag, why } => format!("an alert by {flag} failed: {why}"),
        }
    }
}

/// Safe for a terminal, whatever the log held.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&text::printable(&self.words()))
    }
}
