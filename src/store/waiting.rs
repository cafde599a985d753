//! Points that step back, and are not believed yet.
//!
//! One evaluation at an old position may be a reprint, a last look at the finished model, a rank that
//! lags or the first row of a new run. What its series does next tells which.

use super::Position;
use crate::format::Stamp;
use crate::naming::SeriesId;

/// Past this many, the oldest are dropped.
const MOST_WAITING: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Waiter {
    pub id: SeriesId,
    pub value: f64,
    /// As the row gave it, and as it was located.
    pub stamp: Stamp,
    pub position: Position,
    /// How many points of its series lie before it.
    pub index: usize,
    /// Its series has this very point.
    pub is_repeat: bool,
}

#[derive(Clone, Default)]
pub(super) struct Waiting(Vec<Waiter>);

impl Waiting {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, id: SeriesId) -> impl DoubleEndedIterator<Item = &Waiter> {
        self.0.iter().filter(move |waiter| waiter.id == id)
    }

    /// It takes the place of one of its series at the same position.
    pub fn add(&mut self, new: Waiter) {
        self.0.retain(|old| !(old.id == new.id && old.position.is_at(new.position)));
        self.0.drain(..(self.0.len() + 1).saturating_sub(MOST_WAITING));
        self.0.push(new);
    }

    /// Removes and returns the points of a series that satisfy `is_over`.
    pub fn drop_where(&mut self, id: SeriesId, is_over: impl Fn(&Waiter) -> bool) -> Vec<Waiter> {
        self.0.extract_if(.., |waiter| waiter.id == id && is_over(waiter)).collect()
    }

    /// Empties it, and returns the points that lead up to a step back of `id` which is now believed.
    pub fn confirm(&mut self, id: SeriesId, position: Position) -> Vec<Waiter> {
        let furthest = self
            .of(id)
            .fold(position, |most, waiter| if waiter.position.is_after(most) { waiter.position } else { most });
        self.0.drain(..).filter(|waiter| !waiter.position.is_after(furthest)).collect()
    }
}
