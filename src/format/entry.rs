//! What one row says, in the same terms for every format.

use std::num::NonZeroU32;

use super::{Declaration, Position};
use crate::naming::SeriesId;

/// A line of a text file, counted from 1.
pub type LineNumber = NonZeroU32;
/// A digest of a row's text, which is only ever compared with others.
pub type Tag = NonZeroU32;

/// How far a row's position can tell it from other rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    #[default]
    Exact,
    /// Several rows may share it: `"step": "1.2k"`, `"epoch": 0.01`.
    Rounded,
    /// It is that of an earlier row or heading.
    Inherited,
    /// Step 0 in a store that gives every value a step, and 0 where the trainer gave none.
    Defaulted,
    /// No row has given one.
    Missing,
}

/// Whether a row reports a new measurement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wording {
    #[default]
    Plain,
    /// It reads like a reminder: `Best model: val loss 0.52`.
    Recap,
    /// It is dated no later than a row before it, so it may be a copy of one.
    Backdated,
}

/// All that a row says beside its values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    pub position: Position,
    pub precision: Precision,
    pub wording: Wording,
    /// In seconds.
    pub time: Option<f64>,
    pub line: Option<LineNumber>,
    /// What it was measured on: `"dataset": "wiki"`.
    pub set: Option<Tag>,
    /// The round or phase that its epoch counts within: `"phase": "finetune"`.
    pub stage: Option<Tag>,
}

/// What a trainer announces.
#[derive(Clone, Debug, PartialEq)]
pub enum Announcement {
    Start(Box<Declaration>),
    /// A table's header, written again.
    Section,
    /// What lies at the row's position or after it is abandoned.
    Purge,
    Checkpoint(String),
    Reset,
    /// It obeyed a stop.
    Stopped,
    /// One training is over, and other folds may follow.
    Summary,
    End,
    /// Its process is over.
    Exit(Box<Declaration>),
}

/// Why a row's values are not counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Void {
    SanityCheck,
    /// Settings, or totals over other rows.
    NoMeasurement,
}

/// The last epoch and step that are planned.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub epochs: Option<f64>,
    pub steps: Option<f64>,
    /// What a progress bar allows.
    pub most_epochs: Option<f64>,
}

#[derive(Clone, Default)]
pub struct Entry {
    pub stamp: Stamp,
    pub points: Vec<(SeriesId, f64)>,
    /// Series whose numbers on this row were not converted.
    pub unread: Vec<SeriesId>,
    /// The bag or fold, and the run id, as they were spelt. Empty where the row gives none.
    pub bag: Vec<u8>,
    pub run_id: Vec<u8>,
    pub rank: Option<f64>,
    pub totals: Totals,
    pub announcement: Option<Announcement>,
    pub void: Option<Void>,
    /// It had a name that is too long, or one too many.
    pub is_over_limit: bool,
    /// It has an object of hyperparameters, which is read only where it is needed.
    pub has_settings: bool,
    /// Its own fields are hyperparameters: `{"event": "config", "lr": 0.1}`.
    pub is_settings: bool,
}

impl Entry {
    /// Keeps the buffers.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.points.clear();
        self.unread.clear();
        self.bag.clear();
        self.run_id.clear();
        (self.stamp, self.totals) = Default::default();
        (self.rank, self.announcement, self.void, self.is_over_limit) = (None, None, None, false);
        (self.has_settings, self.is_settings) = (false, false);
    }

    pub fn has_values(&self) -> bool {
        !(self.points.is_empty() && self.unread.is_empty())
    }
}
