//! What was dropped, replaced or guessed while reading a log.

use crate::{limits, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    Replaced,
    Resumed,
    Restarted,
    NewId,
    Inserted,
    TooLate,
    Repeated,
    SanityCheck,
    OtherRank,
    OverLimit,
}

const ALL: [Notice; 10] = [
    Notice::Replaced,
    Notice::Resumed,
    Notice::Restarted,
    Notice::NewId,
    Notice::Inserted,
    Notice::TooLate,
    Notice::Repeated,
    Notice::SanityCheck,
    Notice::OtherRank,
    Notice::OverLimit,
];

#[derive(Clone, Default)]
pub struct Notices([usize; ALL.len()]);

impl Notices {
    pub(super) fn add(&mut self, notice: Notice) {
        self.0[notice as usize] += 1;
    }

    pub fn count(&self, notice: Notice) -> usize {
        self.0[notice as usize]
    }

    pub fn lines(&self) -> impl Iterator<Item = String> + '_ {
        ALL.into_iter().filter(|&notice| self.count(notice) > 0).map(|notice| {
            let count = |noun| text::count(self.count(notice), noun);
            match notice {
                Notice::Replaced => format!(
                    "{} replaced an earlier one at the same position; to count every row, pass --x row",
                    count("evaluation")
                ),
                Notice::Resumed => {
                    format!("{} from an earlier position; the abandoned points are not judged", count("resume"))
                }
                Notice::Restarted => format!(
                    "{} from the first position, each a new run; if rows are bags or folds, pass --by FIELD",
                    count("restart")
                ),
                Notice::NewId => format!("{} of run id, each a new run with a fresh counter", count("change")),
                Notice::Inserted => {
                    format!("{} arrived out of order and took its place by position", count("evaluation"))
                }
                Notice::TooLate => {
                    format!("{} arrived thousands of evaluations out of order and was dropped", count("evaluation"))
                }
                Notice::Repeated => {
                    format!("{} not counted: a closing summary, or a reprint of an earlier result", count("row"))
                }
                Notice::SanityCheck => format!("{} not counted: a sanity check", count("row")),
                Notice::OtherRank => format!(
                    "{} from other ranks not counted; if rank means something else here, pass --by rank",
                    count("row")
                ),
                Notice::OverLimit => format!(
                    "{} lost fields: the limits are {} names in a log and {} bytes in a name",
                    count("row"),
                    text::position(limits::SERIES as f64),
                    limits::NAME_BYTES
                ),
            }
        })
    }
}
