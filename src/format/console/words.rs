//! What one word of a line can be.

use rustc_hash::FxHashMap;

use crate::limits;
use crate::naming::{self, Class, Mark, Meaning, Role, Split};

const WORDS_REMEMBERED: usize = 4096;

/// These end a label, and keep its subject waiting: `Accuracy of the network on the test set: 0.9`.
const FILLERS: &str = "at the of is was with and on in for after a new set data dataset reached results result \
    network net images stats summary";
/// These belong to no name where they stand before its split: `Mean val loss`, `done val loss`.
const IDLE: &str = "mean avg average averaged total overall global model done finished complete completed end ended \
    metric metrics start starting begin running run output am pm root main trainer log all full this last latest ing";
/// Lines that open with one of these repeat an earlier result.
const RECAPS: &str = "best final restoring restored loading loaded resuming resumed saving saved stopping previous \
    minimum maximum checkpoint highest lowest";
const CHANGES: &str = "from to by improved decreased increased improve decrease increase since than";
/// Before `epoch` or `step`, these make it a setting: `total steps = 900`.
const AMOUNTS: &str = "max num number per every each warmup optimization accumulation skipped remaining next stalled";
/// Averaged copies of the model, whose results are other series than its own.
const COPIES: &str = "ema swa";

#[derive(Clone, Copy, PartialEq)]
pub enum Sense {
    /// An epoch, a step or a fold.
    Place(Role),
    /// A count of batches, which says how far a pass has come.
    Batch,
    /// `valid`, alone. It covers the rest of the line.
    Section(Split),
    /// A split inside a longer word: `val_loss`, `valid_1's`.
    Marked {
        is_metric: bool,
    },
    Metric,
    Rate,
    /// A time, whose unit matters.
    Clock,
    Recap,
    /// `current`: what follows is no recap.
    Current,
    Filler,
    Idle,
    Amount,
    /// A comparison follows: "improved from 0.5 to 0.4".
    Change,
    /// What came before it is the logger's own.
    LogLevel,
    /// The line is a dump of arguments, or printed source.
    Void,
    /// The line is a sanity check, or another trial before training.
    Trial,
    /// `EMA` or `Client4`. It covers the rest of the line.
    Copy,
    /// `Client`, whose number says whose result the line gives.
    Set,
    Other,
}

impl Sense {
    fn of(word: &str) -> Self {
        let word = &*naming::in_english(word);
        let (word, meaning) = (word.trim(), Meaning::of(word));
        let is_in = |list| naming::is_in(list, word);
        match (naming::role(word), naming::split_word(word)) {
            _ if is_in(FILLERS) => Self::Filler,
            _ if is_in("info debug warning") => Self::LogLevel,
            _ if ["Namespace", "namespace", "def", "elif", "assert"].contains(&word) || word.starts_with("self.") => {
                Self::Void
            }
            _ if is_in(naming::TRIALS) => Self::Trial,
            _ if is_in(COPIES) || is_member(word) => Self::Copy,
            _ if is_in(CHANGES) => Self::Change,
            _ if is_in(RECAPS) => Self::Recap,
            _ if is_in("current cur curr now") => Self::Current,
            _ if is_in(AMOUNTS) => Self::Amount,
            _ if is_in("batch batch_idx minibatch") => Self::Batch,
            _ if is_in("lr learning_rate") => Self::Rate,
            (Some((role @ (Role::Epoch | Role::Step | Role::Bag), _)), _) => Self::Place(role),
            (Some((Role::Clock | Role::Elapsed, _)), _) => Self::Clock,
            (_, Some(split)) => Self::Section(split),
            // A dot makes it a file or module: `eval.py`.
            _ if meaning.class == Class::Unknown && word.contains('.') => Self::Idle,
            _ if meaning.split.is_some() => Self::Marked { is_metric: meaning.is_metric() },
            _ if meaning.is_metric() => Self::Metric,
            _ if is_in(IDLE) || word.starts_with("__") => Self::Idle,
            _ if naming::mark(word) == Some(Mark::Set) => Self::Set,
            _ => Self::Other,
        }
    }

    pub fn is_metric(self) -> bool {
        matches!(self, Self::Metric | Self::Marked { is_metric: true })
    }

    pub fn is_place(self) -> bool {
        matches!(self, Self::Place(_))
    }

    pub fn names_split(self) -> bool {
        matches!(self, Self::Section(_) | Self::Marked { .. })
    }
}

/// `Client4`, one of a federation's models.
fn is_member(word: &str) -> bool {
    let name = word.trim_end_matches(|c: char| c.is_ascii_digit());
    name.len() < word.len() && naming::is_in("client user site party", name.trim_end_matches(['_', '-']))
}

#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a [u8],
    pub sense: Sense,
}

impl Word<'_> {
    pub fn is_held_out(self) -> bool {
        matches!(self.sense, Sense::Section(split) if split.is_held_out())
    }

    pub fn is_in(self, list: &str) -> bool {
        super::tokens::is_in(list, self.text)
    }

    /// `eval` says what was done, and leaves it to another word to say on which data.
    pub fn is_activity(self) -> bool {
        self.text.get(..4).is_some_and(|head| head.eq_ignore_ascii_case(b"eval"))
    }
}

/// The senses of the words that have been met.
#[derive(Clone, Default)]
pub struct Lexicon(FxHashMap<Box<[u8]>, Sense>);

impl Lexicon {
    #[inline]
    pub fn word<'a>(&mut self, text: &'a [u8]) -> Word<'a> {
        Word { text, sense: self.0.get(text).copied().unwrap_or_else(|| self.learn(text)) }
    }

    #[cold]
    fn learn(&mut self, text: &[u8]) -> Sense {
        if text.len() > limits::NAME_BYTES {
            return Sense::Filler;
        }
        if self.0.len() >= WORDS_REMEMBERED {
            self.0.clear();
        }
        *self.0.entry(text.into()).or_insert(Sense::of(&String::from_utf8_lossy(text)))
    }
}
