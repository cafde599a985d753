//! What was dropped, replaced or guessed while rows were stored.

use strum::{EnumCount, EnumIter, IntoEnumIterator, IntoStaticStr, VariantNames};

use crate::format::LineNumber;
use crate::{limits, text};

/// The names are the codes in `check --json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumIter, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Notice {
    Replaced,
    Resumed,
    Restarted,
    NextPhase,
    NewId,
    Inserted,
    TooLate,
    Repeated,
    SanityCheck,
    OtherRank,
    OverLimit,
}

impl Notice {
    pub fn describe(self, times: usize) -> String {
        let count = |noun| text::count(times, noun);
        match self {
            Self::Replaced => format!(
                "{} replaced an earlier one at the same position; to count every row, pass --x row",
                count("evaluation")
            ),
            Self::Resumed => {
                format!("{} from an earlier position; the abandoned points are not judged", count("resume"))
            }
            Self::Restarted => {
                format!("{}, each a new run; if rows are bags or folds, pass --by FIELD", count("restart"))
            }
            Self::NextPhase => format!("{} in which the epochs start over and the run goes on", count("later round")),
            Self::NewId => format!("{} of run id, each a new run with a fresh counter", count("change")),
            Self::Inserted => format!("{} arrived out of order and took its place by position", count("evaluation")),
            Self::TooLate => {
                format!("{} arrived thousands of evaluations out of order and was dropped", count("evaluation"))
            }
            Self::Repeated => {
                format!("{} not counted: a closing summary, or a repeat of an earlier result", count("value"))
            }
            Self::SanityCheck => {
                format!("{} not counted: a sanity check, or a search for a learning rate", count("row"))
            }
            Self::OtherRank => format!(
                "{} from other ranks not counted; if rank means something else here, pass --by rank",
                count("row")
            ),
            Self::OverLimit => format!(
                "{} lost fields: the limits are {} names in a log and {} bytes in a name",
                count("row"),
                text::position(limits::SERIES as f64),
                limits::NAME_BYTES
            ),
        }
    }
}

/// How often each was given, and on which line first.
#[derive(Clone, Default)]
pub struct Notices([(usize, Option<LineNumber>); Notice::COUNT]);

impl Notices {
    pub(super) fn add(&mut self, notice: Notice, line: Option<LineNumber>) {
        let (count, first) = &mut self.0[notice as usize];
        (*count, *first) = (*count + 1, first.or(line));
    }

    pub fn count(&self, notice: Notice) -> usize {
        self.0[notice as usize].0
    }

    pub fn given(&self) -> impl Iterator<Item = (Notice, usize, Option<LineNumber>)> + '_ {
        Notice::iter().zip(self.0).map(|(notice, (count, line))| (notice, count, line)).filter(|given| given.1 > 0)
    }
}
