//! How a row joins a run: as new points, a repeat, a late arrival or a resume.

use std::cmp::Ordering;

use super::habits::{Sighting, is_precise};
use super::{Choice, Notice, Notices, Position, Run, Series, SeriesId};
use crate::format::Origin;
use crate::naming::Mode;

/// A late evaluation is put in its place only this far back, since all after it must move.
const FURTHEST_INSERT: usize = 4096;

/// A row's points, on their way into a run.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub position: Position,
    /// The row gave no position, and takes that of the rows before it.
    pub is_inherited: bool,
    pub time: f64,
    pub values: &'a [(SeriesId, f64)],
    pub origin: Origin,
    /// The row's number in the log.
    pub serial: u64,
    pub watched: Option<(SeriesId, f64)>,
    pub training: Option<(SeriesId, f64)>,
}

impl<'a> Arrival<'a> {
    #[inline]
    pub fn new(position: Position, time: f64, values: &'a [(SeriesId, f64)], choice: Choice) -> Self {
        let (mut watched, mut training) = (None, None);
        for &(id, value) in values {
            if Some(id) == choice.watched {
                watched = Some((id, value));
            } else if Some(id) == choice.pace || (Some(id) == choice.train && training.is_none()) {
                training = Some((id, value));
            }
        }
        Self { position, is_inherited: false, time, values, origin: Origin::Row, serial: 0, watched, training }
    }

    fn anchors(&self) -> impl Iterator<Item = (SeriesId, f64)> {
        self.training.into_iter().chain(self.watched)
    }
}

/// What a row that lies before the newest one means.
pub(super) enum StepBack {
    Restart,
    /// A resume, found by this series.
    Resume(SeriesId),
    /// An evaluation that belongs before this many others.
    Late(usize),
    /// The best result, printed again.
    Reprint,
}

impl Run {
    fn order(&self, id: SeriesId, position: Position) -> Option<Ordering> {
        position.compare(self.series.get(id.index())?.last)
    }

    /// Whether the row takes the watched or the training series further.
    pub(super) fn is_advanced_by(&self, row: &Arrival) -> bool {
        row.anchors().any(|(id, _)| self.order(id, row.position).is_none_or(Ordering::is_gt))
    }

    /// Gives a row the parts of its position that follow from the rows before it.
    #[inline]
    pub(super) fn settle_position(&mut self, row: &mut Arrival, choice: Choice) {
        if row.position.epoch().is_some() {
            return;
        }
        let (step, frontier) = (row.position.step, self.frontier);
        // MMEngine puts the epoch in the step field of its validation rows.
        if step.is_nan() || (step == frontier.epoch && step < frontier.step && row.training.is_none()) {
            row.position = frontier;
        } else if let Some((id, _)) = row.training
            && let Some(evaluated) = choice.watched.and_then(|id| self.get(id)).map(|watched| watched.last)
            && let (Some(epoch), None) = (evaluated.epoch(), evaluated.step())
        {
            // Steps that restart right after an epoch's evaluation are the next epoch's. If the job
            // restarted instead, its next evaluation will show that.
            let follows =
                frontier.step.is_nan() && self.get(id).is_some_and(|train| step <= self.position(train, 0).step);
            if follows && self.implied_epoch.is_none() {
                self.series[id.index()].last.epoch = epoch;
            }
            self.implied_epoch = (follows || self.implied_epoch.is_some()).then_some(epoch + 1.0);
            row.position.epoch = self.implied_epoch.unwrap_or(f64::NAN);
        }
    }

    #[inline]
    pub(super) fn step_back(&self, row: &Arrival, choice: Choice) -> Option<StepBack> {
        let steps_back = |anchor: Option<(SeriesId, f64)>| {
            anchor.filter(|&(id, _)| self.order(id, row.position) == Some(Ordering::Less))
        };
        match steps_back(row.training).or_else(|| steps_back(row.watched)) {
            Some((id, _)) => Some(self.explain_step_back(id, row, choice)),
            // The best weights, loaded again and evaluated once more after training.
            None => row
                .watched
                .filter(|&(id, value)| {
                    let is_untrained = |series: &&Series| {
                        row.training.is_none()
                            && self.last_training_row.is_some_and(|trained| {
                                trained <= series.last_row + 1 && !self.rows.position(trained).is_after(series.last)
                            })
                    };
                    self.get(id).filter(is_untrained).is_some_and(|series| {
                        is_precise(value) && !is_last(series, value) && is_best(series, value, choice)
                    })
                })
                .map(|_| StepBack::Reprint),
        }
    }

    #[cold]
    fn explain_step_back(&self, stepped: SeriesId, row: &Arrival, choice: Choice) -> StepBack {
        // An evaluation alone must go back as far as training's first row, or it may only be late.
        let leaders = if row.training.is_some() {
            [Some(stepped), choice.pace, None]
        } else {
            [choice.watched, choice.train, choice.pace]
        };
        let firsts = leaders.into_iter().filter_map(|id| self.get(id?));
        let is_at_start = firsts.map(|series| self.position(series, 0)).all(|first| !row.position.is_after(first));
        // Epochs that start over while steps go on: a second phase, which owes nothing to the first.
        let is_new_phase = !self.steps_restart
            && row.training.is_some()
            && row.position.step > self.frontier.step
            && row.position.epoch < self.frontier.epoch;
        let (mut is_best_again, mut late) = (false, None);
        if let Some((id, value)) = row.watched
            && let Some(series) = self.get(id)
        {
            let before = self.points_before(series, row.position);
            if before < series.len() && self.position(series, before).is_at(row.position) {
                is_best_again = value == series.values.get(before) && is_best(series, value, choice);
            } else if row.training.is_none() {
                late = Some(series.len() - before);
            }
        }
        match late {
            _ if is_best_again && !(is_at_start && row.training.is_some()) => StepBack::Reprint,
            _ if is_at_start || is_new_phase => StepBack::Restart,
            Some(after) => StepBack::Late(after),
            None => StepBack::Resume(stepped),
        }
    }

    fn points_before(&self, series: &Series, position: Position) -> usize {
        series.count_while(|row| self.rows.position(row).compare(position).is_none_or(Ordering::is_lt))
    }

    /// Abandons everything from `position` on.
    pub(super) fn rewind(&mut self, stepped: SeriesId, position: Position, choice: Choice) {
        // Series may count steps in different units, so nothing older than the last good point goes.
        let series = &self.series[stepped.index()];
        let last_good_row = self.points_before(series, position).checked_sub(1).map(|point| series.row(point));
        for id in (0..self.series.len() as u32).map(SeriesId) {
            let series = &self.series[id.index()];
            let old = last_good_row.map_or(0, |good| series.count_while(|row| row <= good));
            let kept = match position.compare(series.last) {
                Some(Ordering::Greater) => continue,
                Some(_) if id == stepped => self.points_before(series, position),
                Some(_) => self.points_before(series, position).max(old),
                None => old,
            };
            self.abandon(id, kept, choice);
        }
        self.checkpoints.retain(|checkpoint| checkpoint.position.is_before(position));
        self.resumes.push(self.rows.len());
        self.frontier = position;
        self.arrived_at = 0;
    }

    fn abandon(&mut self, id: SeriesId, kept: usize, choice: Choice) {
        if kept < self.series[id.index()].len() {
            let tail = self.series[id.index()].split_off(kept, &self.rows);
            self.abandoned.entry(id).or_default().push(tail);
            if Some(id) == choice.watched {
                self.unchanged = self.unchanged.min(kept);
                // A reset in the abandoned tail gave the run more time, and it keeps that.
                self.resets.iter_mut().rev().take_while(|reset| **reset > kept).for_each(|reset| *reset = kept);
            }
        }
    }

    /// Puts a late evaluation before the `after` that overtook it.
    pub(super) fn insert(&mut self, row: &Arrival, after: usize, choice: Choice, notices: &mut Notices) {
        if after > FURTHEST_INSERT {
            return notices.add(Notice::TooLate);
        }
        notices.add(Notice::Inserted);
        self.rows.push(row.position, row.time);
        for &(id, value) in row.values {
            let before = self.points_before(&self.series[id.index()], row.position);
            let series = &mut self.series[id.index()];
            if series.len() - before <= FURTHEST_INSERT {
                let tail = series.split_off(before, &self.rows);
                series.push(self.rows.len() - 1, row.position, value);
                series.extend(&tail, 0, &self.rows);
            }
            if Some(id) == choice.watched {
                self.unchanged = self.unchanged.min(before);
                self.resets.iter_mut().rev().take_while(|reset| **reset > before).for_each(|reset| *reset += 1);
                self.arrived_at = row.serial;
            }
        }
    }

    /// Adds a row whose watched and training series do not step back.
    #[inline]
    pub(super) fn append(&mut self, row: &Arrival, choice: Choice, notices: &mut Notices) {
        let trains_on = row.training.is_some_and(|(id, value)| match self.order(id, row.position) {
            Some(Ordering::Equal) => self.trains_on_in_place(id, value, row),
            _ => true,
        });
        let shares_row =
            self.rows.ends_at(row.position) && !(trains_on && self.last_training_row == Some(self.rows.len() - 1));
        if !shares_row {
            self.move_to(row.position, row.time, row.training.is_some());
        }
        let at = self.rows.len() - 1;
        for &(id, value) in row.values {
            let series = &mut self.series[id.index()];
            let is_watched = Some(id) == choice.watched;
            if row.position.compare(series.last).is_some_and(Ordering::is_le) || is_watched {
                if !self.make_room(id, value, row, trains_on, choice, notices) {
                    continue;
                }
                self.series[id.index()].push(at, row.position, value);
                self.series[id.index()].last_is_inherited = row.is_inherited;
            } else {
                series.push(at, row.position, value);
            }
        }
        if trains_on {
            self.last_training_row = Some(at);
        }
        if !row.position.is_before(self.frontier) && row.position.is_known() {
            self.frontier = row.position;
        }
    }

    #[inline]
    pub(super) fn move_to(&mut self, new: Position, time: f64, is_training: bool) {
        let old = self.rows.last;
        self.rows.push(new, time);
        self.has_moved |= new.is_after(old);
        self.has_fractional_epochs |= new.epoch.is_finite() && new.epoch != new.epoch as i64 as f64;
        self.steps_restart |= new.epoch > old.epoch && new.step <= old.step && is_training;
    }

    /// Whether a training value at the position of the last one is a further point, not a repeat.
    #[cold]
    fn trains_on_in_place(&self, id: SeriesId, value: f64, row: &Arrival) -> bool {
        let series = &self.series[id.index()];
        let is_alone = |back: usize| {
            series
                .len()
                .checked_sub(back + 2)
                .is_none_or(|point| !self.position(series, point).is_at(self.position(series, point + 1)))
        };
        let has_one_an_epoch = series.len() > 1 && is_alone(0) && is_alone(1);
        let is_coarse =
            row.position.step.is_nan() && (self.has_fractional_epochs || (row.watched.is_none() && !has_one_an_epoch));
        self.lacks_steps(row) || (!is_last(series, value) && (row.is_inherited || is_coarse))
    }

    fn lacks_steps(&self, row: &Arrival) -> bool {
        row.origin == Origin::Store && row.position.step == 0.0 && !self.has_moved && !self.rows.is_empty()
    }

    /// Settles a value that may repeat or precede the series' last. Returns whether to push it.
    fn make_room(
        &mut self,
        id: SeriesId,
        value: f64,
        row: &Arrival,
        trains_on: bool,
        choice: Choice,
        notices: &mut Notices,
    ) -> bool {
        let series = &self.series[id.index()];
        let (length, is_watched) = (series.len(), Some(id) == choice.watched);
        let is_new = match row.position.compare(series.last) {
            _ if is_watched && row.origin == Origin::Bar && is_last(series, value) => return false,
            // The same result, logged once without a position and once with.
            _ if is_watched && series.last_is_inherited && !row.is_inherited && is_last(series, value) => false,
            None | Some(Ordering::Greater) => true,
            // A field that late rows share with training rows, such as the learning rate.
            Some(Ordering::Less) if row.watched.is_some() || row.training.is_some() => return false,
            Some(Ordering::Less) => {
                self.abandon(id, self.points_before(series, row.position), choice);
                true
            }
            Some(Ordering::Equal) => {
                let trained_between = self.last_training_row.is_some_and(|trained| trained > series.last_row);
                let counts_steps =
                    !row.is_inherited && length > 1 && self.position(series, length - 2).step < row.position.step;
                let is_new = (trains_on && series.last_row != self.rows.len() - 1)
                    || self.lacks_steps(row)
                    || (self.has_fractional_epochs
                        && row.position.step.is_nan()
                        && !self.has_trained()
                        && !is_last(series, value))
                    || (trained_between && !counts_steps && row.training.is_none());
                if !is_new && is_watched && row.is_inherited && !series.last_is_inherited {
                    notices.add(Notice::Repeated);
                    return false;
                }
                is_new
            }
        };
        self.habits.conflicts += usize::from(
            is_watched && !is_new && row.origin != Origin::Bar && !is_last(&self.series[id.index()], value),
        );
        if !is_new {
            self.series[id.index()].truncate(length - 1, &self.rows);
        }
        if is_watched && is_new {
            self.note_evaluation(id, value, row);
        } else if is_watched {
            self.unchanged = self.unchanged.min(length - 1);
            notices.add(Notice::Replaced);
        }
        true
    }

    fn note_evaluation(&mut self, id: SeriesId, value: f64, row: &Arrival) {
        let (series, is_beside_training) = (&self.series[id.index()], row.training.is_some());
        let trained = self
            .last_training_row
            .filter(|&trained| trained <= series.last_row && !is_beside_training && !series.is_empty());
        let is_back_to_back = trained.is_some_and(|trained| match row.position.epoch() {
            Some(epoch) => epoch == series.last.epoch && !self.has_fractional_epochs,
            // Batches that are numbered on their own lag far behind training's steps.
            None => {
                row.position.step == series.last.step + 1.0 && 3.0 * row.position.step < self.rows.steps.get(trained)
            }
        });
        self.habits.note(Sighting { value, previous: series.values.last(), is_beside_training, is_back_to_back });
        (self.arrived_at, self.is_open) = (row.serial, row.serial == 0);
    }
}

fn is_best(series: &Series, value: f64, choice: Choice) -> bool {
    let extent = series.values.extent(0..series.len());
    value == if choice.mode == Some(Mode::Max) { extent.max } else { extent.min }
}

fn is_last(series: &Series, value: f64) -> bool {
    series.values.last().is_some_and(|last| last.to_bits() == value.to_bits())
}
