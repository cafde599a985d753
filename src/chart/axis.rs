//! What can run along the bottom of a chart, and where a point lies on it.

use std::cell::Cell;

use clap::ValueEnum;
use serde::Deserialize;

use crate::store::{Column, Run, Series, partition};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Axis {
    Epoch,
    Step,
    Time,
    Row,
}

impl Axis {
    pub const ALL: [Self; 4] = [Self::Epoch, Self::Step, Self::Time, Self::Row];

    pub fn name(self) -> &'static str {
        ["epoch", "step", "time", "row"][self as usize]
    }

    fn column(self, run: &Run) -> Option<&Column> {
        [Some(run.rows().epochs()), Some(run.rows().steps()), Some(run.rows().times()), None][self as usize]
    }

    /// Whether the series has this measure from end to end, and it does not run backwards.
    pub fn fits(self, run: &Run, series: &Series) -> bool {
        let Some(column) = self.column(run) else { return true };
        let (first, last) = (column.get(series.row(0)), column.get(series.row(series.len() - 1)));
        let restarts = (self == Self::Step && run.steps_restart()) || (self == Self::Epoch && run.rows().has_phases());
        let moves = first < last || (first == last && series.len() == 1);
        moves && first.is_finite() && last.is_finite() && !restarts
    }

    /// Where a row lies, without regard to the points around it.
    pub fn of_row(self, run: &Run, row: usize) -> f64 {
        match self.column(run) {
            Some(times) if self == Self::Time => {
                let start = times.values(0..times.len().min(64)).find(|time| time.is_finite());
                times.get(row) - start.unwrap_or(0.0)
            }
            Some(column) => column.get(row),
            None => row as f64 + 1.0,
        }
    }
}

/// The first `length` points of a series, along an axis.
pub struct Curve<'a> {
    pub run: &'a Run,
    pub series: &'a Series,
    pub length: usize,
    axis: Axis,
    /// The last stretch of points found to share an epoch.
    shared: Cell<(usize, usize)>,
}

impl<'a> Curve<'a> {
    pub fn new(run: &'a Run, series: &'a Series, length: usize, axis: Axis) -> Self {
        Self { run, series, length, axis, shared: Cell::new((0, 0)) }
    }

    fn plain_x(&self, point: usize) -> f64 {
        self.axis.of_row(self.run, self.series.row(point))
    }

    /// Points that share an epoch are spread over the way to it, so that the last lies on it.
    pub fn x(&self, point: usize) -> f64 {
        let x = self.plain_x(point);
        let shares =
            |other: Option<usize>| other.is_some_and(|other| other < self.series.len() && self.plain_x(other) == x);
        if self.axis != Axis::Epoch || !(shares(point.checked_sub(1)) || shares(Some(point + 1))) {
            return x;
        }
        let (mut start, mut end) = self.shared.get();
        if !(start..end).contains(&point) {
            start = partition(0..point, |other| self.plain_x(other) < x);
            end = partition(point..self.series.len(), |other| self.plain_x(other) <= x);
            self.shared.set((start, end));
        }
        let before = start.checked_sub(1).map(|previous| self.plain_x(previous));
        let mut count = end - start;
        // The newest epoch is still filling, and should be as long as the one before.
        if let Some(before) = before.filter(|_| end == self.series.len()) {
            count = count.max(start - partition(0..start, |other| self.plain_x(other) < before));
        }
        let first_width = || if end < self.series.len() { self.plain_x(end) - x } else { 1.0 };
        let width = before.map_or_else(first_width, |before| x - before).min(1.0);
        x - width * (1.0 - (point + 1 - start) as f64 / count.max(1) as f64)
    }

    /// How many points lie before `x`, given that `from` of them do.
    pub fn count_before(&self, x: f64, from: usize) -> usize {
        // Galloping keeps the search near, where the shared epoch is already known.
        let mut reach = 1;
        while from + reach < self.length && self.x(from + reach) < x {
            reach *= 2;
        }
        partition(from + reach / 2..self.length.min(from + reach), |point| self.x(point) < x).min(self.length)
    }

    pub fn nearest(&self, x: f64) -> Option<usize> {
        let after = self.count_before(x, 0).min(self.length.checked_sub(1)?);
        [after.saturating_sub(1), after]
            .into_iter()
            .min_by(|&a, &b| (self.x(a) - x).abs().total_cmp(&(self.x(b) - x).abs()))
    }

    pub fn span(&self) -> Option<(f64, f64)> {
        let last = self.length.checked_sub(1)?;
        Some((self.x(0), self.x(last))).filter(|(first, last)| first.is_finite() && last.is_finite())
    }
}
