//! Tells a resume from writers that take turns, by whether the one that was left behind goes on.
//!
//! ```text
//! step 7 | step 8 | step 3 | step 4 | step 5      a resume
//! step 7 | step 8 | step 3 | step 4 | step 9      two ranks, or two counters in one field
//! ```

use super::Position;
use crate::naming::SeriesId;

/// What a step back left behind.
#[derive(Clone, Copy)]
pub(super) struct Overlap {
    id: SeriesId,
    before_last: Position,
    last: Position,
    /// How many points the series has had since.
    turn: usize,
}

pub(super) enum Finding {
    Open,
    Resume,
    /// The earlier writer went on, after so many points of others.
    Turns(usize),
}

impl Overlap {
    pub fn new(id: SeriesId, before_last: Position, last: Position) -> Self {
        Self { id, before_last, last, turn: 0 }
    }

    /// Call for each point that is appended.
    #[inline(always)]
    pub fn observe(&mut self, id: SeriesId, position: Position) -> Finding {
        if id != self.id {
            Finding::Open
        } else if position.is_before(self.last) {
            self.turn += 1;
            Finding::Open
        } else if self.turn > 0 && position.is_after(self.last) && is_next(self.before_last, self.last, position) {
            Finding::Turns(self.turn)
        } else {
            Finding::Resume
        }
    }
}

/// Whether `next` is no more than two of the last strides on.
pub(super) fn is_next(before_last: Position, last: Position, next: Position) -> bool {
    let near = |part: fn(Position) -> Option<f64>| {
        let (stride, gap) = (part(last)? - part(before_last)?, part(next)? - part(last)?);
        (stride > 0.0 && gap >= 0.0).then_some(gap <= 2.0 * stride)
    };
    let in_next_epoch = || Some(next.epoch()? - last.epoch()? <= 1.0);
    near(Position::step).or_else(|| near(Position::epoch)).or_else(in_next_epoch).unwrap_or(true)
}
