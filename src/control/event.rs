//! What happens to a watched job, and what can be asked of its watch.

use std::fmt;
use std::path::PathBuf;

use crate::naming::Mode;
use crate::rule::{Reason, Rule};
use crate::verdict::Diagnostic;
use crate::{limits, text};

/// The only way to change a watch.
#[derive(Clone, Debug)]
pub enum Command {
    /// Also makes a preview's patience the real one.
    Arm,
    Disarm,
    Edit {
        rule: Rule,
        metric: Option<String>,
        mode: Option<Mode>,
    },
    /// Zeroes this run's counter.
    Reset(usize),
    /// Takes every evaluation at its word from now on.
    TrustCurve,
    /// A stop by hand: for the bag that is this run, or for the whole job.
    Stop(Option<usize>),
    /// Withdraws the whole job's stop and this bag's, and disarms so that the next miss does not write it again.
    Cancel(Option<String>),
    /// Reads what the trainer left, without acting on it.
    TrainerExited(std::process::ExitStatus),
    /// Something was done to the trainer elsewhere, and belongs in the journal.
    Record(Event),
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
    RuleChanged(Rule),
    CounterReset,
    CurveTrusted,

    /// `at` and `best` are in words.
    StopRequested {
        bag: Option<String>,
        reason: Reason,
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
    CommandRan {
        printed: Option<String>,
    },
    CommandFailed {
        why: String,
    },
    CommandNotRun,

    Signalled(&'static str),
    SignalFailed {
        process: u32,
        why: String,
    },
    TrainerExited(std::process::ExitStatus),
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
            Self::LogReplaced
            | Self::Stalled(_)
            | Self::Trouble(_)
            | Self::Refused(_)
            | Self::Held { .. }
            | Self::Reading(_)
            | Self::OldStopFile { .. }
            | Self::CommandNotRun => Level::Warning,
            Self::NotFinite { .. }
            | Self::TooManyLogs { .. }
            | Self::StopRequested { .. }
            | Self::StopFailed(_)
            | Self::StopFromElsewhere { .. }
            | Self::CommandFailed { .. }
            | Self::SignalFailed { .. } => Level::Alert,
            Self::TrainerExited(status) if !status.success() => Level::Alert,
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
                format!("armed: {}{}", rule.describe(), if *is_tripped { "; stops at the next miss" } else { "" })
            }
            Self::Disarmed => "disarmed".to_owned(),
            Self::RuleChanged(rule) => format!("rule is now {}", rule.describe()),
            Self::CounterReset => "counter reset; the best is kept".to_owned(),
            Self::CurveTrusted => "every evaluation now counts as it was logged".to_owned(),
            Self::StopRequested { bag, reason, at, best, file, was_there } => format!(
                "stop requested{}{}: {}{}{}{}",
                after(" for ", bag),
                after(" at ", at),
                reason.describe(),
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
            Self::StopWithdrawn => "stop withdrawn, and the rule disarmed".to_owned(),
            Self::CommandRan { printed } => format!("the --on-stop command ran{}", after(": ", printed)),
            Self::CommandFailed { why } => {
                format!("the --on-stop command failed ({why}); check that the trainer has stopped")
            }
            Self::CommandNotRun => {
                "--on-stop was not run for one bag, as it may end them all; pass --by FIELD to run it for each"
                    .to_owned()
            }
            Self::Signalled(name) => format!("sent {name} to the trainer"),
            Self::SignalFailed { process, why } => {
                format!("could not signal the trainer ({why}); stop process {process} yourself")
            }
            Self::TrainerExited(status) => format!("the trainer exited ({status})"),
        }
    }
}

/// Safe for a terminal, whatever the log held.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&text::printable(&self.words()))
    }
}
