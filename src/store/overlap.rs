//! Tells a resume from writers that take turns, by whether the one that was left behind goes on.
//!
//! ```text
//! step 7 | step 8 | step 3 | step 4 | step 5      a resume
//! step 7 | step 8 | step 3 | step 4 | step 9      two ranks, or two counters in one field
//! step 7 | step 8 | step 3 | step 6 | step 9      a new start with another stride, unless step 7 or 8 comes next
//! ```

use super::Position;
use crate::naming::SeriesId;

/// What a step back left behind.
#[derive(Clone, Copy)]
pub(super) struct Overlap {
    id: SeriesId,
    before_last: Position,
    last: Position,
    /// How many points the series has had since, and the last two of them.
    turn: usize,
    lagging: [Option<Position>; 2],
    /// How many points have passed `last` that either writer may have made.
    passed: usize,
}

pub(super) enum Finding {
    Open,
    Resume,
    /// The earlier writer went on, after so many points of others.
    Turns(usize),
}

impl Overlap {
    pub fn new(id: SeriesId, before_last: Position, last: Position) -> Self {
        Self { id, before_last, last, turn: 0, lagging: [None; 2], passed: 0 }
    }

    /// Whether a further step back is part of the same question.
    pub fn covers(&self, position: Position) -> bool {
        self.passed == 0 || self.continues_lagging(position)
    }

    /// Call for each point that is appended.
    #[inline(always)]
    pub fn observe(&mut self, id: SeriesId, position: Position) -> Finding {
        if id == self.id { self.weigh(position) } else { Finding::Open }
    }

    fn weigh(&mut self, position: Position) -> Finding {
        if self.passed > 0 {
            self.passed += 1;
            return match () {
                () if !position.is_after(self.last) => Finding::Turns(self.turn),
                () if self.passed > 2 * self.turn + 2 => Finding::Resume,
                () => Finding::Open,
            };
        }
        if position.is_before(self.last) {
            (self.turn, self.lagging) = (self.turn + 1, [self.lagging[1], Some(position)]);
            return Finding::Open;
        }
        if !(self.turn > 0 && position.is_after(self.last) && is_next(self.before_last, self.last, position)) {
            return Finding::Resume;
        }
        let stride = |from: Position, to: Position| Some(to.step()? - from.step()?).filter(|&stride| stride > 0.0);
        let breaks_stride =
            stride(self.before_last, self.last).zip(stride(self.last, position)).is_some_and(|(old, new)| old != new);
        let [before, last] = self.lagging;
        let may_be_own = breaks_stride
            || before.zip(last).is_some_and(|(before, last)| before.is_before(last) && is_next(before, last, position));
        self.passed = usize::from(may_be_own);
        if may_be_own { Finding::Open } else { Finding::Turns(self.turn) }
    }

    fn continues_lagging(&self, position: Position) -> bool {
        let [before, Some(last)] = self.lagging else { return false };
        position.is_after(last) && before.is_none_or(|before| is_next(before, last, position))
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
