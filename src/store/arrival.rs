//! Measures a point against its run, in the terms of the [table](super::place).

use std::cmp::Ordering;

use super::locator::Locator;
use super::overlap::is_next;
use super::place::{Arrival, Lies, Life, Role, Value};
use super::points::Points;
use super::waiting::Waiting;
use super::{Series, is_precise};
use crate::format::{Precision, Stamp};
use crate::naming::{Catalog, SeriesId, Track};

/// A value this far back from its level towards the run's first one is a new training's.
const AFRESH: f64 = 0.7;

/// A located row, and the run that it comes to.
pub(super) struct Scene<'a> {
    pub stamp: &'a Stamp,
    pub values: &'a [(SeriesId, f64)],
    pub catalog: &'a Catalog,
    pub points: &'a Points,
    pub locator: &'a Locator,
    pub waiting: &'a Waiting,
    pub life: Life,
    pub ticks: u32,
    /// How many points in a row other writers are known to add.
    pub turn: usize,
}

impl Scene<'_> {
    fn clock(&self) -> Option<&Series> {
        self.points.get(self.catalog.clock()?)
    }

    fn row_has(&self, track: Track) -> bool {
        self.values.iter().any(|&(id, _)| self.catalog.track(id) == Some(track))
    }

    pub fn role(&self, id: SeriesId) -> Role {
        match self.catalog.track(id) {
            Some(Track::Training) => Role::Clock,
            Some(Track::Evaluation) if self.clock().is_none() => Role::Leading,
            Some(Track::Evaluation) => Role::Evaluation,
            _ => Role::Other,
        }
    }

    pub fn describe(&self, id: SeriesId, value: f64) -> Arrival {
        let Stamp { precision, wording, .. } = *self.stamp;
        let (role, life) = (self.role(id), self.life);
        let first = Arrival {
            role,
            lies: Lies::Ahead,
            precision,
            wording,
            value: Value::New,
            life,
            has_trained: true,
            carries_on: true,
            may_wait: false,
        };
        let Some(series) = self.points.get(id) else { return first };
        let lies = self.lies(id, series);
        let precision = if lies == Lies::AtLast { self.precision(role, series) } else { precision };
        let has_trained = self.has_trained(series);
        let is_in_question = life == Life::Restarted || lies == Lies::NextRound;
        Arrival {
            lies,
            precision,
            value: self.value(
                series,
                lies,
                value,
                role == Role::Evaluation && !has_trained && self.follows_training(series),
            ),
            has_trained,
            carries_on: !is_in_question || self.carries_on(series, lies),
            may_wait: !matches!(lies, Lies::Ahead | Lies::AtLast) && self.waiting.of(id).count() < self.allowance(role),
            ..first
        }
    }

    fn lies(&self, id: SeriesId, series: &Series) -> Lies {
        let position = self.stamp.position;
        let is_waiting = || self.waiting.of(id).any(|waiter| waiter.position.is_before(position));
        let is_at_start = || {
            let firsts = [Some(series), self.clock()].into_iter().flatten();
            firsts.map(|series| self.points.position(series, 0)).all(|first| !position.is_after(first))
        };
        match position.compare(series.last().position) {
            None if self.stamp.precision == Precision::Missing => Lies::AtLast,
            None | Some(Ordering::Greater) => Lies::Ahead,
            Some(Ordering::Equal) if !is_waiting() => Lies::AtLast,
            _ if position.epoch() < series.last().position.epoch() && self.locator.is_further(self.stamp) => {
                Lies::NextRound
            }
            _ if is_at_start() => Lies::AtStart,
            _ if self.point_here(series).is_some() || is_waiting() => Lies::OnEarlier,
            _ => Lies::Between,
        }
    }

    fn point_here(&self, series: &Series) -> Option<f64> {
        let at = self.points.count_before(series, self.stamp.position);
        let is_here = at < series.len() && self.points.position(series, at).is_at(self.stamp.position);
        is_here.then(|| series.values().get(at))
    }

    /// An exact position is as good as rounded where the series has several points to each.
    fn precision(&self, role: Role, series: &Series) -> Precision {
        let (position, length) = (self.stamp.position, series.len());
        let back = |by: usize| length.checked_sub(by + 1).map(|point| self.points.position(series, point));
        let moved = |by: usize| back(by + 1).zip(back(by)).map(|(earlier, later)| earlier.is_before(later));
        let is_unique = match role {
            _ if self.stamp.precision == Precision::Inherited && series.last().precision == Precision::Inherited => {
                return if role == Role::Leading { Precision::Exact } else { Precision::Rounded };
            }
            _ if self.stamp.precision != Precision::Exact => return self.stamp.precision,
            Role::Leading => true,
            // With epochs alone, a row of training that stands by itself may be one batch of many.
            Role::Clock => {
                position.step().is_some()
                    || self.row_has(Track::Evaluation)
                    || (moved(0) == Some(true) && moved(1) != Some(false))
            }
            // Some trainers give every evaluation one step, such as 0.
            Role::Evaluation | Role::Other => {
                let is_passed = self.clock().is_some_and(|clock| clock.last().position.is_after(position));
                let counts_steps = back(1)
                    .and_then(|earlier| earlier.step())
                    .zip(position.step())
                    .is_some_and(|(earlier, step)| earlier < step);
                counts_steps || (is_passed && moved(0) == Some(true))
            }
        };
        if is_unique { Precision::Exact } else { Precision::Rounded }
    }

    /// Training that is logged just after an evaluation, at its very step, came before it.
    fn has_trained(&self, series: &Series) -> bool {
        let last = series.last();
        let is_there =
            |clock: &Series| clock.last().position.step().is_some() && clock.last().position.is_at(last.position);
        match self.ticks.wrapping_sub(last.ticks) {
            0 => false,
            1 => last.precision != Precision::Exact || !self.clock().is_some_and(is_there),
            _ => true,
        }
    }

    /// Whether training was logged before the series' last point. If not, its absence says nothing.
    fn follows_training(&self, series: &Series) -> bool {
        let before_last = series.len().checked_sub(2).map_or(0, |point| series.row(point));
        self.clock().is_some_and(|clock| clock.last().row > before_last || series.len() < 2)
    }

    fn value(&self, series: &Series, lies: Lies, value: f64, may_be_reprint: bool) -> Value {
        let last = series.values().last();
        let was_unplaced = matches!(series.last().precision, Precision::Inherited | Precision::Missing);
        let there = match lies {
            Lies::Ahead if was_unplaced && self.stamp.precision == Precision::Exact => last,
            Lies::Ahead => None,
            Lies::AtLast => last,
            _ => self.point_here(series),
        };
        let is_extreme = || {
            let extent = series.values().extent(0..series.len());
            value == extent.min || value == extent.max
        };
        if there.is_some_and(|there| there.to_bits() == value.to_bits()) {
            Value::Same
        } else if may_be_reprint && last != Some(value) && is_precise(value) && is_extreme() {
            Value::Extreme
        } else {
            Value::New
        }
    }

    /// The row's training and evaluation values, with their series.
    fn telling_values(&self) -> impl Iterator<Item = (&Series, f64)> {
        let telling = self.values.iter().filter(|&&(id, _)| self.role(id) != Role::Other);
        telling.filter_map(|&(id, value)| Some((self.points.get(id)?, value)))
    }

    fn carries_on(&self, series: &Series, lies: Lies) -> bool {
        let position = self.stamp.position;
        let is_afresh = |(series, value): (&Series, f64)| {
            let end = if lies == Lies::NextRound { series.len() } else { self.points.count_before(series, position) };
            let (first, level) =
                (series.values().get(0), series.values().extent(end - end.div_ceil(4).min(16)..end).mean());
            level.is_some_and(|level| level != first && (value - level) / (first - level) >= AFRESH)
        };
        let before_last = series.len().checked_sub(2).map(|point| self.points.position(series, point));
        let leaps =
            lies == Lies::Ahead && before_last.is_some_and(|before| !is_next(before, series.last().position, position));
        // A model that overfits is back at its first validation loss too, so the training loss has the say.
        let clock = self.values.iter().find(|&&(id, _)| self.role(id) == Role::Clock);
        let is_afresh = match clock.and_then(|&(id, value)| Some((self.points.get(id)?, value))) {
            Some(clock) => is_afresh(clock),
            None => self.telling_values().any(is_afresh),
        };
        !leaps && !is_afresh
    }

    /// How many points of a series must wait before its step back is believed.
    fn allowance(&self, role: Role) -> usize {
        let is_reprint = || {
            self.telling_values()
                .all(|(series, value)| self.point_here(series).is_some_and(|there| there.to_bits() == value.to_bits()))
        };
        let is_clock_waiting = || {
            self.catalog
                .clock()
                .is_some_and(|clock| self.waiting.of(clock).any(|waiter| waiter.position.is_at(self.stamp.position)))
        };
        let least = match role {
            // A late evaluation's row may hold the learning rate, which says nothing of a resume.
            Role::Other if self.telling_values().next().is_some() => usize::MAX,
            // A seeded job resumes with the very loss that it had, and then evaluates otherwise.
            Role::Evaluation if self.stamp.precision == Precision::Exact && is_clock_waiting() => {
                usize::from(is_reprint())
            }
            Role::Evaluation | Role::Other => 1,
            Role::Leading if self.life == Life::Ended => 1,
            Role::Clock | Role::Leading => usize::from(self.stamp.precision == Precision::Defaulted || is_reprint()),
        };
        least.max(self.turn)
    }
}
