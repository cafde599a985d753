//! The points of one series, and the rows that give them their positions.

use super::{Column, Position};

/// A series' number within its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesId(pub(super) u32);

impl SeriesId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Every position a run has been at, in the order written. Its series share them.
#[derive(Clone, Default)]
pub struct Rows {
    pub epochs: Column,
    pub steps: Column,
    /// In seconds, from any origin.
    pub times: Column,
    pub(super) last: Position,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn position(&self, row: usize) -> Position {
        Position { epoch: self.epochs.get(row), step: self.steps.get(row) }
    }

    #[inline]
    pub(super) fn push(&mut self, position: Position, time: f64) {
        self.epochs.push(position.epoch);
        self.steps.push(position.step);
        self.times.push(time);
        self.last = position;
    }

    /// Whether `position` says nothing that the last row does not.
    #[inline]
    pub(super) fn ends_at(&self, position: Position) -> bool {
        let is_same_step = position.step == self.last.step;
        (is_same_step && position.epoch.is_nan())
            || (position.epoch == self.last.epoch
                && (is_same_step || (position.step.is_nan() && self.last.step.is_nan())))
    }

    pub(super) fn set_last_epoch(&mut self, epoch: f64) {
        self.epochs.truncate(self.len() - 1);
        self.epochs.push(epoch);
        self.last.epoch = epoch;
    }
}

/// Points in order of position.
#[derive(Clone, Default)]
pub struct Series {
    pub values: Column,
    /// The first point and first row of each stretch of points on consecutive rows.
    stretches: Vec<(u32, u32)>,
    /// Of the newest point.
    pub(super) last: Position,
    pub(super) last_row: usize,
    pub(super) last_is_inherited: bool,
}

impl Series {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn row(&self, point: usize) -> usize {
        let (first_point, first_row) =
            self.stretches[self.stretches.partition_point(|stretch| stretch.0 as usize <= point) - 1];
        first_row as usize + point - first_point as usize
    }

    /// How many points from the start are on rows that satisfy `holds`.
    pub fn count_while(&self, holds: impl Fn(usize) -> bool) -> usize {
        partition(0..self.len(), |point| holds(self.row(point)))
    }

    #[inline]
    pub(super) fn push(&mut self, row: usize, position: Position, value: f64) {
        if row != self.last_row + 1 || self.stretches.is_empty() {
            self.stretches.push((self.len() as u32, row as u32));
        }
        self.values.push(value);
        (self.last, self.last_row) = (position, row);
    }

    pub(super) fn truncate(&mut self, length: usize, rows: &Rows) {
        self.values.truncate(length);
        while self.stretches.pop_if(|stretch| stretch.0 as usize >= length).is_some() {}
        self.last_row = length.checked_sub(1).map_or(0, |last| self.row(last));
        self.last = if length == 0 { Position::default() } else { rows.position(self.last_row) };
        self.last_is_inherited = false;
    }

    pub(super) fn split_off(&mut self, length: usize, rows: &Rows) -> Self {
        let mut tail = Self::default();
        tail.extend(self, length, rows);
        self.truncate(length, rows);
        tail
    }

    pub(super) fn extend(&mut self, other: &Self, from: usize, rows: &Rows) {
        for point in from..other.len() {
            self.push(other.row(point), Position::default(), other.values.get(point));
        }
        self.truncate(self.len(), rows);
    }
}

/// The first index in `range` for which `holds` is false, given that it is true up to there.
pub fn partition(range: std::ops::Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { low = middle + 1 } else { high = middle }
    }
    low
}
