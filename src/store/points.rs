//! A run's series, the rows that give them their positions, and the edits that keep them in order.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::series::Last;
use super::{Added, Column, Position, Series};
use crate::format::{LineNumber, Stamp, Tag};
use crate::naming::SeriesId;

/// A late point is put in its place only this far back, since all after it must move.
const FURTHEST_INSERT: usize = 4096;

/// Every position a run has been at, in the order written. Its series share them.
#[derive(Clone, Default)]
pub struct Rows {
    epochs: Column,
    steps: Column,
    times: Column,
    /// Each row at which the phase changes, and to what.
    phases: Vec<(usize, u32)>,
    /// For the rows that hold an evaluation.
    lines: Series,
    sets: Series,
    last: Position,
}

impl Rows {
    #[inline]
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// NaN where a row has none, as in the next two.
    pub fn epochs(&self) -> &Column {
        &self.epochs
    }

    pub fn steps(&self) -> &Column {
        &self.steps
    }

    /// In seconds, from any origin.
    pub fn times(&self) -> &Column {
        &self.times
    }

    #[inline]
    pub(super) fn last(&self) -> Position {
        self.last
    }

    pub fn has_phases(&self) -> bool {
        !self.phases.is_empty()
    }

    pub fn position(&self, row: usize) -> Position {
        let phase =
            self.phases[..self.phases.partition_point(|change| change.0 <= row)].last().map_or(0, |change| change.1);
        Position::default().with_epoch(Some(self.epochs.get(row))).with_step(Some(self.steps.get(row))).in_phase(phase)
    }

    /// Of the first evaluation on a row.
    pub fn line(&self, row: usize) -> Option<LineNumber> {
        noted(&self.lines, row)
    }

    pub fn has_sets(&self) -> bool {
        !self.sets.is_empty()
    }

    /// What the evaluation on a row says that it was made on.
    pub fn set(&self, row: usize) -> Option<Tag> {
        noted(&self.sets, row)
    }

    #[inline(always)]
    fn push(&mut self, position: Position, time: Option<f64>) {
        if position.phase() != self.last.phase() {
            self.phases.push((self.len(), position.phase()));
        }
        self.epochs.push(position.epoch().unwrap_or(f64::NAN));
        self.steps.push(position.step().unwrap_or(f64::NAN));
        self.times.push(time.unwrap_or(f64::NAN));
        self.last = position;
    }

    /// Whether `position` says nothing that the last row does not.
    #[inline(always)]
    fn ends_at(&self, position: Position) -> bool {
        position.step() == self.last.step()
            && position.is_at(self.last)
            && position.epoch().is_none_or(|epoch| Some(epoch) == self.last.epoch())
    }
}

#[inline(always)]
fn note(notes: &mut Series, row: usize, note: Option<LineNumber>) {
    if let Some(note) = note.filter(|_| notes.is_empty() || notes.last().row != row) {
        notes.push(note.get().into(), Last { row, ..Last::default() });
    }
}

fn noted(notes: &Series, row: usize) -> Option<LineNumber> {
    let at = notes.count_before_row(row);
    if at < notes.len() && notes.row(at) == row { LineNumber::new(notes.values().get(at) as u32) } else { None }
}

/// The points of a series that a step back left behind.
#[derive(Clone)]
pub struct Abandoned {
    /// How many points stood before them.
    pub after: usize,
    pub series: Series,
}

#[derive(Clone, Default)]
pub(super) struct Points {
    rows: Rows,
    /// By series number.
    series: Vec<Series>,
    abandoned: FxHashMap<SeriesId, Vec<Abandoned>>,
}

impl Points {
    #[inline]
    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    /// The series, if it has points.
    #[inline]
    pub fn get(&self, id: SeriesId) -> Option<&Series> {
        self.series.get(id.index()).filter(|series| !series.is_empty())
    }

    pub fn abandoned(&self, id: SeriesId) -> &[Abandoned] {
        self.abandoned.get(&id).map_or(&[], Vec::as_slice)
    }

    /// How many series there is room for.
    pub fn width(&self) -> usize {
        self.series.len()
    }

    #[inline]
    fn series_mut(&mut self, id: SeriesId) -> &mut Series {
        if self.series.len() <= id.index() {
            self.series.resize_with(id.index() + 1, Series::default);
        }
        &mut self.series[id.index()]
    }

    pub fn position(&self, series: &Series, point: usize) -> Position {
        self.rows.position(series.row(point))
    }

    pub fn count_before(&self, series: &Series, position: Position) -> usize {
        series.count_while(|row| self.rows.position(row).compare(position).is_none_or(Ordering::is_lt))
    }

    /// The row for an entry's points: the last, if that is at its position and `first` has no point on it.
    #[inline(always)]
    pub fn row_for(&mut self, stamp: &Stamp, first: Option<SeriesId>) -> usize {
        let is_free = |id| self.get(id).is_none_or(|series| series.last().row + 1 != self.rows.len());
        if !(self.rows.ends_at(stamp.position) && first.is_none_or(is_free)) {
            self.add_row(stamp);
        }
        self.rows.len() - 1
    }

    #[inline(always)]
    pub fn add_row(&mut self, stamp: &Stamp) {
        self.rows.push(stamp.position, stamp.time);
    }

    /// Notes where in the log the evaluation on the last row came from.
    #[inline(always)]
    pub fn note_evaluation(&mut self, stamp: &Stamp) {
        let row = self.rows.len() - 1;
        note(&mut self.rows.lines, row, stamp.line);
        note(&mut self.rows.sets, row, stamp.set);
    }

    /// Event files log the epoch as a value of its own, after the others of that step. Returns whether it fits.
    pub fn give_epoch(&mut self, position: Position) -> bool {
        let rows = &mut self.rows;
        let fits = position.step().is_some() && position.step() == rows.last.step() && rows.last.epoch().is_none();
        if let Some(epoch) = position.epoch().filter(|_| fits) {
            rows.epochs.truncate(rows.len() - 1);
            rows.epochs.push(epoch);
            rows.last = rows.last.with_epoch(Some(epoch));
        }
        fits
    }

    #[inline(always)]
    pub fn append(&mut self, id: SeriesId, value: f64, last: Last) {
        self.series_mut(id).push(value, last);
    }

    /// A replacement is no new evaluation, so it is as old as the point that it replaces.
    pub fn replace(&mut self, id: SeriesId, value: f64, stamp: &Stamp, mut last: Last) {
        let series = &mut self.series[id.index()];
        if let Some(old) = series.values().last().filter(|old| old.to_bits() != value.to_bits()) {
            series.displace(old);
        }
        if !last.added.is_open() {
            last.added = series.added();
        }
        series.truncate(series.len() - 1, &self.rows);
        last.row = self.row_for(stamp, Some(id));
        self.append(id, value, last);
    }

    pub fn displace(&mut self, id: SeriesId, value: f64) {
        self.series_mut(id).displace(value);
    }

    /// Returns false if its place is too far back.
    pub fn insert(&mut self, id: SeriesId, value: f64, stamp: &Stamp, added: Added) -> bool {
        let before = self.count_before(&self.series[id.index()], stamp.position);
        if self.series[id.index()].len() - before > FURTHEST_INSERT {
            return false;
        }
        let row = self.row_for(stamp, Some(id));
        self.note_evaluation(stamp);
        let series = &mut self.series[id.index()];
        let (last, tail) = (*series.last(), series.split_off(before, &self.rows));
        series.push(value, Last { row, ..last });
        (0..tail.len()).for_each(|point| series.copy_point(&tail, point));
        series.amend_last(|new| *new = Last { added, ..last });
        true
    }

    /// Abandons a series' points from `position` on.
    pub fn rewind(&mut self, id: SeriesId, position: Position) {
        self.abandon(id, self.count_before(&self.series[id.index()], position));
    }

    /// Abandons every point from `position` on, which is in the units of the series that `stepped` back.
    pub fn rewind_all(&mut self, stepped: Option<SeriesId>, position: Position) {
        // Other series may count steps in other units, so nothing older than its last good point goes.
        let last_good_row = stepped.and_then(|id| {
            let series = self.get(id)?;
            Some(series.row(self.count_before(series, position).checked_sub(1)?))
        });
        for id in (0..self.series.len()).map(SeriesId::from_index) {
            let Some(series) = self.get(id) else { continue };
            let old = last_good_row.map_or(0, |good| series.count_before_row(good + 1));
            let kept = match position.compare(series.last().position) {
                Some(Ordering::Greater) => series.len(),
                Some(_) if Some(id) == stepped => self.count_before(series, position),
                Some(_) => self.count_before(series, position).max(old),
                None => old,
            };
            self.abandon(id, kept);
        }
    }

    fn abandon(&mut self, id: SeriesId, after: usize) {
        if after < self.series[id.index()].len() {
            let series = self.series[id.index()].split_off(after, &self.rows);
            self.abandoned.entry(id).or_default().push(Abandoned { after, series });
        }
    }

    pub fn amend_last(&mut self, id: SeriesId, amend: impl FnOnce(&mut Last)) {
        self.series_mut(id).amend_last(amend);
    }
}
