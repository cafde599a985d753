//! The job's record: what a guard says of itself and its logs. It holds no command, URL or path to
//! write, and reading one arms nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Answer, Policy, Readings};
use crate::store::Log;
use crate::verdict::Verdict;

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    #[serde(flatten)]
    pub keeper: Keeper,
    /// Its guard has left in good order.
    pub closed: bool,
    /// What its flags and settings file gave.
    pub given: Policy,
    /// For the logs that say nothing else, and those that are yet to come.
    #[serde(flatten)]
    pub policy: Policy,
    pub armed: bool,
    /// By path from the guarded folder. The empty one is the guarded path itself.
    pub logs: BTreeMap<String, LogRecord>,
    /// To the last few edits.
    pub answers: Vec<Answer>,
}

/// The process that keeps a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keeper {
    pub id: String,
    pub kind: Kind,
    pub host: String,
    pub pid: u32,
    /// Set if it holds a lock on the record, which that kernel drops when it dies.
    pub kernel: Option<String>,
    /// It stops its job by other means than the usual stop file.
    pub stops_its_own_way: bool,
    /// Under `run`, a hash of the command and its directory.
    pub job: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Guard,
    Run,
    Screen,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<Policy>,
    pub power: Power,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<Mark>,
    /// Each run whose counter was zeroed by hand, with the number of evaluations that it had then.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resets: Vec<(usize, usize)>,
    /// With the number of records that the log had then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<(JobEnd, usize)>,
    /// If it ended under an earlier guard, what that went by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_under: Option<Policy>,
    /// The latest, while its trainer runs on the guard's host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<Readings>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Power {
    Armed,
    Refused,
    #[default]
    Off,
}

/// How a job ended. A status is as a shell reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "how")]
pub enum JobEnd {
    /// It left early, at a stop.
    Stopped,
    Finished,
    /// It gave no error, but left on a signal from outside, as on preemption, or in the middle of a fit.
    Interrupted,
    Crashed {
        status: Option<u8>,
    },
}

impl JobEnd {
    /// Whether it may yet be resumed.
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Interrupted | Self::Crashed { .. })
    }

    /// To follow "the trainer".
    pub fn describe(self) -> String {
        match self {
            Self::Stopped => "stopped early, as asked".to_owned(),
            Self::Finished => "finished".to_owned(),
            Self::Interrupted => "exited, and may not have finished".to_owned(),
            Self::Crashed { status: None } => "crashed: its process is gone, and it logged no end".to_owned(),
            Self::Crashed { status: Some(status) } => {
                let signal = match status {
                    130 => " (interrupted)",
                    137 => " (killed, perhaps for want of memory)",
                    143 => " (terminated)",
                    _ => "",
                };
                format!("crashed with status {status}{signal}")
            }
        }
    }
}

/// One evaluation, by which a record or a stop file knows its run from a later one in the same place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    metric: String,
    evaluation: usize,
    /// `None` if it was not finite.
    value: Option<f64>,
}

impl Mark {
    pub fn new(metric: String, evaluation: usize, value: Option<f64>) -> Self {
        Self { metric, evaluation, value: value.filter(|value| value.is_finite()) }
    }

    /// By the first evaluation, which lasts as long as the run does.
    pub fn of(verdict: &Verdict) -> Option<Self> {
        Some(Self::new(verdict.metric()?.to_owned(), 1, Some(verdict.point(1)?.value.0)))
    }

    /// Whether a run that still stands has this evaluation.
    pub fn is_in(&self, log: &Log) -> bool {
        let Some(id) = log.catalog().find(&self.metric) else { return false };
        let standing = log.runs().iter().rev().filter(|run| !run.is_superseded());
        standing.filter_map(|run| run.get(id)).any(|series| {
            // Points that were set aside can only have moved it on.
            let from = self.evaluation.saturating_sub(1).min(series.len());
            series
                .values()
                .values(from..series.len())
                .any(|value| self.value.map_or(!value.is_finite(), |v| v == value))
        })
    }
}
