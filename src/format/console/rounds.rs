//! Notices an evaluation's name that is printed several times with no training between.

use crate::format::Position;
use crate::naming::{Catalog, SeriesId};

/// One crowded round may be a last look at the best weights.
const CONVINCING_ROUNDS: u32 = 2;

/// Whether a series already has another value for a round and position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    First,
    Second,
    /// It has, as it never had before: this is a last look at the finished model.
    Unusual,
}

#[derive(Clone, Copy, Default)]
struct Last {
    round: u64,
    value: f64,
    position: Position,
    is_crowded: bool,
    /// How many rounds the series has come in, and in how many with several values.
    rounds: u32,
    crowded: u32,
}

/// A round lasts until training is seen to go on.
#[derive(Clone, Default)]
pub struct Rounds {
    round: u64,
    has_trained: bool,
    series: Vec<Last>,
}

impl Rounds {
    #[inline]
    pub fn train(&mut self) {
        (self.round, self.has_trained) = (self.round + 1, true);
    }

    /// Steps within an epoch may count an evaluation's own batches.
    #[inline]
    pub fn go(&mut self, from: Position, to: Position) {
        let has_moved = if to.epoch().is_some() { to.epoch() != from.epoch() } else { to.step() != from.step() };
        self.round += u64::from(has_moved);
    }

    pub fn evaluate(&mut self, id: SeriesId, value: f64, position: Position, catalog: &mut Catalog) -> Turn {
        self.series.resize(self.series.len().max(id.index() + 1), Last::default());
        let last = &mut self.series[id.index()];
        if last.rounds == 0 || last.round != self.round {
            *last = Last { round: self.round, value, position, is_crowded: false, rounds: last.rounds + 1, ..*last };
            return Turn::First;
        }
        // Each rank prints it, or a later line has fewer digits.
        if (value - last.value).abs() <= 1e-3 * value.abs() {
            return Turn::First;
        }
        last.crowded += u32::from(!std::mem::replace(&mut last.is_crowded, true));
        catalog.set_shared(id, last.crowded >= CONVINCING_ROUNDS && 2 * last.crowded > last.rounds);
        match () {
            () if !self.has_trained || position.compare(last.position).is_some_and(|order| order.is_ne()) => {
                Turn::First
            }
            () if last.crowded == 1 && last.rounds > CONVINCING_ROUNDS => Turn::Unusual,
            () => Turn::Second,
        }
    }
}
