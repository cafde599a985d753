//! How far a run had come at each evaluation, in terms that hold for other runs too.

use super::Verdict;
use super::plan::{Yardstick, counts_from_zero};
use crate::store::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Epoch,
    Step,
    Evaluation,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Pace {
    unit: Unit,
    /// 1 where the first epoch or step is called 0.
    offset: f64,
    yardstick: Option<Yardstick>,
}

impl Pace {
    pub fn unit(&self) -> Unit {
        self.unit
    }

    pub fn has_plan(&self) -> bool {
        self.yardstick.is_some()
    }

    /// In its unit, at the evaluation that is counted from 0.
    pub fn count(&self, position: Position, evaluation: usize) -> Option<f64> {
        let count = match self.unit {
            Unit::Epoch => position.epoch()?,
            Unit::Step => position.step()?,
            Unit::Evaluation => (evaluation + 1) as f64,
        };
        Some(count + self.offset)
    }

    pub fn share(&self, position: Position) -> Option<f64> {
        let steps_done = position.step().map(|step| if self.unit == Unit::Step { step + self.offset } else { step });
        self.yardstick?.progress(position.with_step(steps_done))
    }
}

impl Verdict<'_> {
    /// Epochs come first, as a step's worth changes with the batch size.
    pub fn pace(&self) -> Option<Pace> {
        let series = self.series().filter(|series| !series.is_empty())?;
        let (first, second) = (self.run.position(series, 0), self.run.position(series, 1.min(series.len() - 1)));
        let has_steps = first.step().is_some() && !self.run.steps_restart();
        let shares_epoch = series.len() > 1 && first.epoch() == second.epoch();
        let (unit, is_from_zero) = match () {
            () if self.run.rows().has_phases() => (Unit::Evaluation, false),
            () if first.epoch().is_some() && !(shares_epoch && has_steps) => (Unit::Epoch, counts_from_zero(self.run)),
            () if has_steps => (Unit::Step, first.step() == Some(0.0)),
            () => (Unit::Evaluation, false),
        };
        let yardstick = Yardstick::of(self.run, self.rule()).filter(|yardstick| yardstick.progress(first).is_some());
        Some(Pace { unit, offset: f64::from(is_from_zero), yardstick })
    }
}
