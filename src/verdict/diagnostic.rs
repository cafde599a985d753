//! All that can be wrong with a log, a rule or a stop, or worth knowing of one.

use serde::ser::{Serialize, SerializeStruct, Serializer};
use strum::{IntoStaticStr, VariantNames};

use super::{Filler, Shape};
use crate::format::{LineNumber, SettingsFlaw};
use crate::naming::Mode;
use crate::store::Notice;
use crate::{limits, text};

/// A variant's name is its code in `check --json`, so it is never changed. `docs/diagnostics.md` lists them.
#[derive(Clone, Debug, PartialEq, thiserror::Error, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Diagnostic {
    // The metric is a guess.
    #[error("{}; {}", self.cause(), confirm(metric))]
    RivalMetrics { metric: String, other: String },
    #[error("{cause}; {how}", cause = self.cause(), how = confirm(.0))]
    TestSeries(String),
    #[error("{cause}; {how}", cause = self.cause(), how = confirm(.0))]
    UnmarkedSeries(String),
    #[error("{cause}; {how}", cause = self.cause(), how = confirm(.0))]
    GuessedSplit(String),
    #[error("{cause}; {how}", cause = self.cause(), how = confirm(.0))]
    SharedName(String),
    #[error("{cause}; {how}", cause = self.cause(), how = confirm(.0))]
    UnclearPositions(String),
    #[error("{}; if it is {mode}, pass --mode {mode}", self.cause(), mode = mode.name())]
    GuessedDirection { metric: String, mode: Mode },
    #[error("{cause}; {how}", cause = self.cause(), how = confirm(.0))]
    NoRankZero(String),

    // The rule cannot be armed.
    #[error("{cause}; pass --mode min or --mode max", cause = self.cause())]
    NoDirection(String),
    #[error("the log has no field {name}, which {flag} names; check its spelling")]
    MissingField { flag: &'static str, name: String },
    #[error("--target is no better than --diverge, so every value would stop the job; check both, and --mode")]
    CrossedThresholds,
    #[error("a pipe has no place for a stop file; pass --stop-file PATH or --on-stop CMD")]
    NoStopPlace,
    #[error("--stop-file names one job's file, but there are several logs; start one watcher for each")]
    SharedStopFile,
    #[error(
        "cannot write {path}: {why}; make its folder writable, or pass --stop-file with a path that the trainer polls"
    )]
    Unwritable { path: String, why: String },

    // A stop is held.
    #[error("{metric} {}{}; to overrule this, pass --trust-curve", shape.describe(), on(line))]
    Doubt { metric: String, shape: Shape, line: Option<LineNumber> },
    #[error("this is the first evaluation, and a better series to watch may follow; pass --metric to stop at once")]
    FirstEvaluation,
    #[error("these rows name no bag, and the whole job's stop file would end every bag")]
    UnnamedBag,
    #[error("the run repeats evaluations that were logged before, and the job went on from there")]
    Replay,
    #[error("{0} has gone back to an earlier position, and the next rows will show why")]
    SteppingBack(String),
    #[error("the last row has no newline; it counts, but cannot fire a stop until it ends")]
    OpenRow,
    #[error("the file has a stretch of zeros, where rows may be on their way from another host")]
    Hole,
    #[error("rows are coming faster than a trainer writes them, so this may be a copy that is not done")]
    Arriving,
    #[error(
        "the run has gone beyond its plan, so --auto will not stop it; give the real length with --total-epochs or --total-steps"
    )]
    PlanOvertaken,
    #[error("--prune leaves it alone: {0}")]
    NotCompared(Apart),

    // A stop may not reach the trainer.
    #[error("the trainer may never look for the stop file; to be sure of a stop, use run --inject or --signal INT")]
    MayNotListen,
    #[error("--inject could not attach: {0}")]
    NotAttached(String),

    // Nothing is being judged.
    #[error("{0}")]
    Unreadable(String),
    #[error("is over the limit of {} runs, or {} series over all runs; if its steps restart or its bags are not bags, pass --x row or --by none", text::position(limits::RUNS as f64), text::position(limits::SERIES_IN_ALL_RUNS as f64))]
    TooManyRuns,
    #[error("does not exist; check the path")]
    NotFound,
    #[error("is empty; has the trainer flushed it yet?")]
    Empty,
    #[error("is JSON that ends half-way; try again when it has been written")]
    UnfinishedDocument,
    #[error("is not valid JSON, or is nested over {} deep; mend it, or write one object a line", limits::NESTING)]
    InvalidDocument,
    #[error("has no metrics in lines under the limit of {} MiB; write one row a line", limits::RECORD_BYTES >> 20)]
    OnlyLongLines,
    #[error("has one line and no metrics in it; if that is a header, there are no rows yet")]
    OnlyHeader,
    #[error("has no metrics: no names with numbers in {}; for unusual text, pass --pattern with named groups", text::count(*.0, "line"))]
    NoMetrics(usize),
    #[error("has no {name}, which {by} names{}", nearest(names))]
    MissingName { by: &'static str, name: String, names: Vec<String> },
    #[error("no validation series, so nothing is judged or stopped; log one, or name a series with --metric")]
    NoValidation,
    #[error("the newest run has no evaluation yet")]
    NoEvaluation,
    #[error("{metric} has gone quiet while {other} goes on; to watch that, pass --metric {}", quoted(other))]
    MetricQuiet { metric: String, other: String },
    #[error("the file is gone; this is its last state, until it comes back")]
    FileGone,
    #[error("the file is being rewritten; this is its last good state")]
    Rewriting,
    #[error("the file was replaced by one with no metrics in it; if it is a table, it needs its header")]
    ReplacedByNothing,

    // How the log was read.
    #[error("{}{}", notice.describe(*count), first(line))]
    Stored { notice: Notice, count: usize, line: Option<LineNumber> },
    #[error("{} set aside{}: {}; to count them, pass --trust-curve", text::count(*count, "value"), first(line), filler.describe())]
    SetAside { filler: Filler, count: usize, line: Option<LineNumber> },
    #[error("{from} goes on as {to}, and the two are judged as one")]
    Renamed { from: String, to: String },
    #[error("{} skipped{}: cut short, corrupt, nested too deep, or with the wrong number of columns", text::count(*count, "row"), first(line))]
    Damaged { count: usize, line: Option<LineNumber> },
    #[error("{} skipped: over the limit of {} MiB", text::count(*.0, "line"), limits::RECORD_BYTES >> 20)]
    LongLines(usize),
    #[error("the last line or record has not ended, and is not read until it does")]
    UnfinishedRecord,
    #[error("several writers take turns in this log, and at each position the first one's value counts")]
    SeveralWriters,
    #[error("{} of the file, each read from its start", text::count(*.0, "replacement"))]
    Replacements(usize),
    #[error("{} of the file, each carrying on the run", text::count(*.0, "rotation"))]
    Rotations(usize),
    #[error("the guard's record {path} cannot be read ({why}), so its rule is not known; a live guard writes it anew")]
    DamagedRecord { path: String, why: String },
    #[error("{path} {flaw}, so the settings in it are left out")]
    UnreadSettings { path: String, flaw: SettingsFlaw },

    // The trainer's own checkpoints.
    #[error("the trainer's next save deletes {0}, the best; copy it now, or use run --inject next time")]
    BestAtRisk(String),
    #[error("no checkpoint holds the best, {best}; the best on disk is {path}, with {holds}")]
    BestNotSaved { best: String, path: String, holds: String },

    // Advice.
    #[error("--mode goes against the name {metric}, which suggests {}", usual.name())]
    AgainstName { metric: String, usual: Mode },
    #[error("{0} looks like a training series, which cannot show overfitting")]
    TrainingSeries(String),
    #[error("it once improved after {} with no new best; patience {patience} stops before that, {} would not", text::count(*wait, "evaluation"), wait + 1)]
    ShortPatience { wait: usize, patience: usize },
    #[error("the last weights are {}{} worse than those of {best}", text::value(*by), share.map(|share| format!(" ({})", text::percent(share))).unwrap_or_default())]
    WorseLastWeights { by: f64, share: Option<f64>, best: String },
    #[error(
        "the log has no running count of {unit}, so --total-{unit} has no effect; give the plan in the unit that it counts"
    )]
    PlanUnused { unit: &'static str },
    #[error("this run ended early, so nobody knows what more patience would have found")]
    CutShort,
}

/// Why a run has no rival, from the furthest miss to the nearest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Apart {
    #[error("it has no evaluation to compare")]
    Unjudged,
    #[error("it is a bag or fold, and no declared trial")]
    Bag,
    #[error("its file of settings cannot be read")]
    Settings,
    #[error("there is no other run to compare it with")]
    Only,
    #[error("no other run has its metric and direction")]
    Metric,
    #[error("no other run has any of its settings")]
    Experiment,
    #[error("no other run has the same {0}")]
    Data(String),
    #[error("the others differ from it in no known setting but the seed (log the settings as params)")]
    Seed,
    #[error("the others count their progress in another unit, or in steps of another batch size (log the plan)")]
    Unit,
}

fn quoted(name: &str) -> String {
    shlex::try_quote(name).unwrap_or_default().into_owned()
}

fn confirm(metric: &str) -> String {
    format!("to confirm it, pass --metric {}", quoted(metric))
}

fn on(line: &Option<LineNumber>) -> String {
    line.map(|line| format!(" (line {line})")).unwrap_or_default()
}

fn first(line: &Option<LineNumber>) -> String {
    line.map(|line| format!(" (first on line {line})")).unwrap_or_default()
}

fn nearest(names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("; the nearest names are {}", names.join(", ")) }
}

impl Diagnostic {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Doubt { shape, .. } => shape.into(),
            Self::Stored { notice, .. } => notice.into(),
            Self::SetAside { filler, .. } => filler.into(),
            other => other.into(),
        }
    }

    /// Without the flag that settles it, where the screen has a list for that.
    pub fn cause(&self) -> String {
        match self {
            Self::RivalMetrics { metric, other } => format!("either {metric} or {other} could be the metric"),
            Self::TestSeries(metric) => format!("{metric} is named as a test series, not a validation one"),
            Self::UnmarkedSeries(metric) => format!("nothing says that {metric} is a validation series"),
            Self::NoRankZero(_) => "no row is from rank 0".to_owned(),
            Self::GuessedSplit(metric) => format!("only its name or its place suggests that {metric} is held out"),
            Self::UnclearPositions(metric) => format!("the positions of {metric} repeat or start over again and again"),
            Self::SharedName(metric) => {
                format!("{metric} has several values in each evaluation, as for batches or sets")
            }
            Self::NoDirection(metric) | Self::GuessedDirection { metric, .. } => {
                format!("the name {metric} does not say which direction is better")
            }
            other => other.to_string(),
        }
    }

    /// Every code there is.
    pub fn codes() -> impl Iterator<Item = &'static str> {
        let own = Self::VARIANTS.iter().filter(|code| !["doubt", "stored", "set-aside"].contains(code));
        own.chain(Shape::VARIANTS).chain(Notice::VARIANTS).chain(Filler::VARIANTS).copied()
    }

    pub fn line(&self) -> Option<LineNumber> {
        match self {
            Self::Doubt { line, .. }
            | Self::Stored { line, .. }
            | Self::SetAside { line, .. }
            | Self::Damaged { line, .. } => *line,
            _ => None,
        }
    }

    /// It is a doubt about the reading, which a plainer line may yet settle.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::GuessedSplit(_) | Self::SharedName(_) | Self::UnclearPositions(_))
    }

    /// It passes within moments, and is not worth a word.
    pub fn is_fleeting(&self) -> bool {
        matches!(self, Self::Arriving | Self::OpenRow)
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Diagnostic", 3)?;
        object.serialize_field("code", self.code())?;
        object.serialize_field("line", &self.line())?;
        object.serialize_field("text", &self.to_string())?;
        object.end()
    }
}
