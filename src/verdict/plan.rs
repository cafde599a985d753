//! How long a run is meant to be, and how far it has come.

use super::Verdict;
use crate::rule::Rule;
use crate::store::{Position, Run};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub epochs: Option<f64>,
    pub steps: Option<f64>,
    /// 1 is all of it. `None` if the log does not count in the plan's unit.
    pub progress: Option<f64>,
}

/// Turns a run's positions into shares of its plan.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Yardstick {
    epochs: Option<f64>,
    steps: Option<f64>,
    steps_restart: bool,
    counts_epochs_from_zero: bool,
}

impl Yardstick {
    /// A flag replaces all that the log says, which may be wrong in both units.
    pub fn of(run: &Run, rule: &Rule) -> Option<Self> {
        let (epochs, steps) = match (rule.total_epochs, rule.total_steps) {
            (None, None) => run.plan(),
            given => given,
        };
        epochs.or(steps)?;
        Some(Self { epochs, steps, steps_restart: run.steps_restart(), counts_epochs_from_zero: counts_from_zero(run) })
    }

    pub fn progress(&self, position: Position) -> Option<f64> {
        let by_steps = position.step().zip(self.steps).filter(|_| !self.steps_restart).map(|(step, all)| step / all);
        // Epochs 0 to 120 of 120 began with an evaluation before training, and have kept to their plan.
        let by_epochs = |(epoch, all): (f64, f64)| {
            let is_one_more = self.counts_epochs_from_zero && epoch != all;
            (epoch + f64::from(is_one_more)) / all
        };
        by_steps.or(position.epoch().zip(self.epochs).map(by_epochs))
    }
}

/// Whether epoch 0 is its first whole one.
pub(super) fn counts_from_zero(run: &Run) -> bool {
    run.begins_at_epoch_zero() && !run.has_fractional_epochs()
}

impl Verdict<'_> {
    /// From the flags, or else from the log.
    pub fn plan(&self) -> Option<Plan> {
        let (yardstick, rows) = (Yardstick::of(self.run, self.rule())?, self.run.rows());
        let is_replay = self.rows < rows.len();
        let position =
            self.rows.checked_sub(1).map(|last| if is_replay { rows.position(last) } else { self.run.frontier() });
        let progress = position.and_then(|position| yardstick.progress(position));
        Some(Plan { epochs: yardstick.epochs, steps: yardstick.steps, progress })
    }

    /// How much of its plan the run has done.
    pub fn progress(&self) -> Option<f64> {
        self.plan()?.progress
    }
}
