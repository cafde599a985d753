//! What the rule makes of a run. The screen, `guard`, `check` and the stop file all read this.

mod advice;
mod assessments;
mod curve;
mod diagnostic;
mod judge;
mod outlook;
mod pace;
mod past;
mod plan;
mod point;
mod replay;
mod saving;
mod spikes;
mod tally;
mod trend;
mod whatif;

pub use curve::{Filler, Shape};
pub use diagnostic::{Apart, Diagnostic};
pub use judge::{Judge, Terms};
pub use pace::{Pace, Unit};
pub use past::Past;
pub use plan::Plan;
pub use point::{Number, Point};
pub use replay::Precedent;
pub use spikes::Spike;
pub use trend::Trend;
pub use whatif::{Outcome, Tolerance, WhatIf};

use crate::naming::{Catalog, Choice, Mode, SeriesId};
use crate::rule::{Detector, PatienceTable, Reason, Rule, Trip};
use crate::store::{Log, Run, Series};

/// Finding the evaluation of each takes a search, and few trainers keep more.
const RECENT_CHECKPOINTS: usize = 32;

/// A run as it stood after some number of evaluations: all of them, except in a replay.
#[derive(Clone, Copy)]
pub struct Verdict<'a> {
    log: &'a Log,
    run: &'a Run,
    terms: Terms<'a>,
    judge: &'a Judge,
    evaluations: usize,
    rows: usize,
    detector: Option<Detector>,
}

/// Where the rule first tripped.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Stop<'a> {
    #[serde(flatten)]
    pub at: Point<'a>,
    pub reason: Reason,
    pub best: Option<Point<'a>>,
    /// See [`Verdict::saving_at`].
    pub saved: Number,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gap {
    /// Validation minus training.
    pub size: f64,
    /// Since the best, validation has got worse while training got better, and not by one evaluation or one spike.
    pub is_overfitting: bool,
}

impl<'a> Verdict<'a> {
    /// `judge` has caught up with the run under these terms.
    pub fn new(log: &'a Log, run: &'a Run, terms: Terms<'a>, judge: &'a Judge) -> Self {
        Self { log, run, terms, judge, evaluations: 0, rows: 0, detector: None }.after(usize::MAX)
    }

    pub fn judge(&self) -> &'a Judge {
        self.judge
    }

    /// A judge of the same run under other terms, for [`Self::tried`].
    pub fn trial(&self, terms: Terms) -> Judge {
        self.judge.trial(self.log, self.run, terms)
    }

    /// The same run under the terms that `judge` was made with.
    pub fn tried(self, terms: Terms<'a>, judge: &'a Judge) -> Self {
        let evaluations = if self.rows == self.run.rows().len() { usize::MAX } else { self.evaluations };
        Self { terms, judge, ..self }.after(evaluations)
    }

    /// The verdict as it stood after so many evaluations.
    pub fn after(self, evaluations: usize) -> Self {
        let (series, all) = (self.series(), self.series().map_or(0, Series::len));
        let rows = match series {
            Some(series) if evaluations < all => evaluations.checked_sub(1).map_or(0, |last| series.row(last) + 1),
            _ => self.run.rows().len(),
        };
        Self {
            evaluations: evaluations.min(all),
            rows,
            detector: self.judge.tally().after(series, evaluations),
            ..self
        }
    }

    /// The same run as a patience that first trips at `trip` would have left it.
    pub fn tripping_at(self, rule: &'a Rule, trip: Option<Trip>) -> Self {
        let ended = trip.and_then(|trip| self.after(trip.evaluation).detector).or(self.detector);
        let detector = ended.map(|mut detector| {
            detector.first_trip = trip;
            detector
        });
        Self { terms: Terms { rule, ..self.terms }, detector, ..self }
    }

    pub fn log(&self) -> &'a Log {
        self.log
    }

    pub fn catalog(&self) -> &'a Catalog {
        self.log.catalog()
    }

    pub fn run(&self) -> &'a Run {
        self.run
    }

    pub fn rule(&self) -> &'a Rule {
        self.terms.rule
    }

    pub fn choice(&self) -> &'a Choice {
        self.judge.choice()
    }

    pub fn watched(&self) -> Option<SeriesId> {
        self.choice().watched
    }

    pub fn mode(&self) -> Option<Mode> {
        self.choice().mode()
    }

    pub fn evaluations(&self) -> usize {
        self.evaluations
    }

    /// Rows from here on lie in a replay's future.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// `None` without a watched series and its direction.
    pub fn detector(&self) -> Option<Detector> {
        self.detector
    }

    /// The detector after each of the last `count` evaluations.
    pub fn steps(&self, count: usize) -> Vec<Detector> {
        self.judge.tally().steps(self.series(), self.evaluations, count)
    }

    /// Where each patience would have stopped.
    pub fn patiences(&self) -> PatienceTable {
        self.judge.tally().patiences(self.evaluations)
    }

    pub fn was_reset_by_hand(&self) -> bool {
        !self.judge.resets().is_empty()
    }

    /// Any series of the run. The watched one is without the points that were set aside.
    pub fn get(&self, id: SeriesId) -> Option<&'a Series> {
        self.judge.series(self.run, id)
    }

    pub fn series(&self) -> Option<&'a Series> {
        self.get(self.watched()?)
    }

    pub fn metric(&self) -> Option<&'a str> {
        self.watched().map(|id| self.catalog().name(id))
    }

    /// The newest value of the watched or the training series, if it is not finite.
    pub fn not_finite(&self) -> Option<(&'a str, f64)> {
        [self.watched(), self.catalog().clock()].into_iter().flatten().find_map(|id| {
            let series = self.get(id)?;
            let value = series.values().get(series.count_while(|row| row < self.rows).checked_sub(1)?);
            (!value.is_finite()).then(|| (self.catalog().name(id), value))
        })
    }

    pub fn point(&self, evaluation: usize) -> Option<Point<'a>> {
        let series = self.series()?;
        let point = self.bare_point(evaluation)?;
        let on_disk = || self.judge.checkpoints().iter().find(|(row, _)| *row == series.row(evaluation - 1));
        let announced = self.run.checkpoint(series, evaluation - 1, self.rows);
        Some(Point { checkpoint: announced.or_else(|| Some(on_disk()?.1.as_str())), ..point })
    }

    /// Which weights to keep: the best, or where that has no checkpoint, the best that has one.
    pub fn weights(&self) -> Option<Point<'a>> {
        let (series, sign, best) = (self.series()?, self.mode()?.sign(), self.best()?);
        if best.checkpoint.is_some() {
            return Some(best);
        }
        let announced = self.run.checkpoints(self.rows).iter().rev().take(RECENT_CHECKPOINTS).map(|it| it.row);
        let on_disk = self.judge.checkpoints().iter().map(|(row, _)| *row).filter(|&row| row < self.rows);
        let saved = announced.chain(on_disk).filter_map(|row| self.point(series.count_before_row(row + 1)));
        let saved =
            self.optimum().into_iter().chain(saved).filter(|it| it.checkpoint.is_some() && it.value.0.is_finite());
        saved.min_by(|a, b| (sign * a.value.0).total_cmp(&(sign * b.value.0)))
    }

    /// Without the search for its checkpoint.
    fn bare_point(&self, evaluation: usize) -> Option<Point<'a>> {
        let series = self.series()?;
        let at = evaluation.checked_sub(1).filter(|&at| at < series.len())?;
        let position = self.run.position(series, at);
        let (epoch, step) = (position.epoch().map(Number), position.step().map(Number));
        let epoch_of = |point| self.run.position(series, point).epoch();
        let shares_epoch = series.len() > 2 && epoch_of(1).is_some() && epoch_of(1) == epoch_of(2);
        let needs_step = self.run.has_fractional_epochs()
            || ((shares_epoch || self.run.rows().has_phases()) && !self.run.steps_restart());
        let (number, value) = (self.number_in_log(series, at), Number(series.values().get(at)));
        let counted = (number != evaluation).then_some(evaluation);
        Some(Point { evaluation, number, counted, epoch, step, value, checkpoint: None, needs_step })
    }

    /// Filler that was logged in an evaluation's place keeps its number. A preamble has none.
    fn number_in_log(&self, series: &Series, at: usize) -> usize {
        let earlier = self.choice().renamed_from.and_then(|id| self.run.get(id)).map_or(0, Series::len);
        let fillers = self.judge.fillers();
        let preamble: usize = fillers.iter().filter(|filler| filler.0 == Filler::Preamble).map(|filler| filler.1).sum();
        match self.watched().and_then(|id| self.run.get(id)) {
            Some(stored) if !fillers.is_empty() && at >= earlier => {
                (earlier + stored.count_before_row(series.row(at)) + 1).saturating_sub(preamble).max(at + 1)
            }
            _ => at + 1,
        }
    }

    pub fn newest(&self) -> Option<Point<'a>> {
        self.point(self.evaluations)
    }

    pub fn best(&self) -> Option<Point<'a>> {
        self.point(self.detector?.best?)
    }

    pub fn optimum(&self) -> Option<Point<'a>> {
        self.point(self.detector?.optimum?)
    }

    pub fn wait(&self) -> usize {
        self.detector.map_or(0, |detector| detector.wait)
    }

    /// The patience in force.
    pub fn patience(&self) -> usize {
        self.detector.unwrap_or_else(|| Detector::new(*self.rule(), Mode::Min)).patience()
    }

    pub fn tripped(&self) -> Option<Reason> {
        self.detector?.tripped
    }

    /// How many more misses would trip the rule: at least 1, since only an arrival can stop a job.
    pub fn misses_left(&self) -> usize {
        let warm_up = self.rule().start_from.saturating_sub(self.evaluations);
        self.patience().saturating_sub(self.wait()).max(1).saturating_add(warm_up)
    }

    pub fn stop(&self) -> Option<Stop<'a>> {
        let trip = self.detector?.first_trip?;
        Some(Stop {
            at: self.point(trip.evaluation)?,
            reason: trip.reason,
            best: trip.best.and_then(|best| self.point(best)),
            saved: Number(self.saving_at(trip.evaluation)),
        })
    }

    /// The training series, if it measures what the watched one does.
    pub fn train(&self) -> Option<SeriesId> {
        let watched = self.watched()?;
        self.choice()
            .train
            .filter(|&train| self.terms.overrides.train.is_some() || self.catalog().are_alike(watched, train))
    }

    pub fn gap(&self) -> Option<Gap> {
        let (watched, train) = (self.series()?, self.run.get(self.train()?)?);
        let trained_by =
            |evaluation: usize| evaluation.checked_sub(1).map_or(0, |at| self.run.points_up_to(train, watched, at));
        // Single batches are noisy, so the trend is read from the mean between evaluations.
        let level = |evaluation: usize| {
            let end = trained_by(evaluation);
            train.values().extent(trained_by(evaluation - 1).min(end.saturating_sub(1))..end).mean()
        };
        let newest = self.bare_point(self.evaluations)?.value.0;
        let size = newest - train.values().get(trained_by(self.evaluations).checked_sub(1)?);
        let overfits = || {
            let (sign, best) = (self.mode()?.sign(), self.bare_point(self.detector?.optimum?)?);
            let calm_from = self.spike_since_best().map_or(Some(best.evaluation), |spike| Some(spike.recovery? + 1))?;
            let is_worse =
                newest * sign > best.value.0 * sign && newest * sign > self.bare_point(calm_from)?.value.0 * sign;
            let is_lasting = self.evaluations >= calm_from + 2;
            Some(is_worse && is_lasting && level(self.evaluations)? * sign < level(best.evaluation)? * sign)
        };
        Some(Gap { size, is_overfitting: overfits() == Some(true) })
    }

    /// The typical growth of some measure of progress from one evaluation to the next, of late.
    pub fn stride(&self, measure: impl Fn(&Series, usize) -> Option<f64>) -> Option<f64> {
        let series = self.series()?;
        let recent = self.evaluations.saturating_sub(9).max(1)..self.evaluations;
        let mut strides: Vec<f64> = recent
            .filter_map(|at| Some(measure(series, at)? - measure(series, at - 1)?))
            .filter(|&stride| stride > 0.0)
            .collect();
        strides.sort_by(f64::total_cmp);
        strides.get(strides.len().checked_sub(1)? / 2).copied()
    }

    pub fn seconds_per_evaluation(&self) -> Option<f64> {
        self.stride(|series, at| self.run.time(series, at))
    }

    /// `None` if the log has no epochs, or cannot tell evaluations apart by them.
    pub fn epochs_per_evaluation(&self) -> Option<f64> {
        let series = self.series()?;
        let last = self.evaluations.checked_sub(1).filter(|&last| last > 0)?;
        let first = last.saturating_sub(64);
        let epochs = self.run.position(series, last).epoch()? - self.run.position(series, first).epoch()?;
        Some(epochs / (last - first) as f64).filter(|&epochs| epochs > 0.0)
    }
}
