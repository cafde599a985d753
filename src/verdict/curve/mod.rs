//! Whether the evaluations look like one training's. No table of names or dialects is ever complete,
//! but misreadings have only a few shapes, whatever caused them.
//!
//! What the rows prove is [set aside](sieve). What they only suggest is a doubt: another way to read the same
//! values, under which the run is still learning. A doubt holds a stop until that reading has run out of
//! patience too.

mod evaluations;
mod jump;
mod objective;
mod sieve;
mod stairs;
#[cfg(test)]
mod tests;
mod turns;
mod unchanged;

use std::ops::Range;

use strum::{IntoStaticStr, VariantNames};

pub use evaluations::Evaluations;
pub use sieve::{Filler, Sieve};

use crate::naming::{Direction, Mode};
use crate::rule::{Detector, PREVIEW_PATIENCE, Reason};
use crate::store::{Column, Run, Series};

const LONGEST_AUTO_PATIENCE: usize = 500;

/// The names are the codes in `check --json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Shape {
    WrongWay,
    BeforeTraining,
    Unchanged,
    TakingTurns,
    Bursts,
    StandsApart,
    FreshStart,
    NewObjective,
    TooFewDigits,
}

impl Shape {
    pub fn describe(self) -> &'static str {
        match self {
            Self::WrongWay => {
                "has mostly moved against the direction that its name suggests, which --mode would settle"
            }
            Self::BeforeTraining => "came before any training, so it may be a goal or another model's",
            Self::Unchanged => {
                "stays the same while training goes on, which may only mean \"not evaluated\" (log null there)"
            }
            Self::TakingTurns => {
                "looks like several curves taking turns, and one is still improving (tell them apart with --by FIELD)"
            }
            Self::Bursts => {
                "comes several times in a row with no training between, as for single batches or sets, and their mean is still improving"
            }
            Self::StandsApart => "has a best that stands apart from the values after it, and those have patience left",
            Self::FreshStart => "has jumped along with training, as in a new run or stage, and has patience left since",
            Self::NewObjective => {
                "rises along with training while another metric improves, as when a loss's weights change"
            }
            Self::TooFewDigits => "has too few digits to show a gain (log more of them)",
        }
    }
}

/// A shape, and the evaluation that shows it, counted from 0.
pub type Doubt = (Shape, usize);

/// The evaluations of a run whose rule is tripped. Values are signed so that lower is better.
pub struct Curve<'a> {
    pub run: &'a Run,
    pub series: &'a Series,
    /// Other values that came for the same positions.
    pub displaced: Option<&'a Column>,
    /// The training loss or score, and its direction.
    pub train: Option<(&'a Series, Mode)>,
    /// The run's other validation metrics.
    pub others: Vec<(&'a Series, Mode)>,
    pub detector: &'a Detector,
    pub direction: Direction,
    pub is_loss: bool,
}

impl Curve<'_> {
    pub fn doubt(&self, reason: Reason) -> Option<Doubt> {
        // What `--auto` takes for a blow-up may as well be a new stage, so it is doubted like its other stops.
        let reason = if reason == Reason::Diverged && self.detector.is_auto_tripped() { Reason::Auto } else { reason };
        // A threshold or a rival is measured against the value, so only what is wrong with that can hold it.
        let of_value = self.wrong_way().or_else(|| self.before_training()).or_else(|| unchanged::doubt(self, reason));
        if !is_for_lack_of_gain(reason) {
            return of_value;
        }
        let of_curve = [unchanged::too_few_digits, turns::doubt, jump::doubt, objective::doubt];
        of_value.or_else(|| of_curve.iter().find_map(|doubt| doubt(self)))
    }

    /// `val_gain_error 0.1 | 0.3 | 0.4 | 0.5`. Under the wrong direction the best is the worst, so no plateau lifts this.
    fn wrong_way(&self) -> Option<Doubt> {
        let Direction::Likely(_) = self.direction else { return None };
        let first = (0..self.len()).map(|at| self.at(at)).find(|value| value.is_finite())?;
        let (lowest, newest) = (self.lowest(0..self.len()), self.at(self.len() - 1));
        (newest.is_finite() && first - lowest <= 0.5 * (newest - lowest)).then_some((Shape::WrongWay, self.len() - 1))
    }

    /// `Will stop at val loss 0.1`, under `--target 0.1`.
    fn before_training(&self) -> Option<Doubt> {
        (self.len() == 1 && self.trained_by(0) == 0 && !self.is_placed(0)).then_some((Shape::BeforeTraining, 0))
    }

    fn len(&self) -> usize {
        self.series.len()
    }

    fn sign(&self) -> f64 {
        self.direction.mode().map_or(1.0, Mode::sign)
    }

    fn at(&self, evaluation: usize) -> f64 {
        self.series.values().get(evaluation) * self.sign()
    }

    fn values(&self, range: Range<usize>) -> Vec<f64> {
        self.series.values().values(range).map(|value| value * self.sign()).collect()
    }

    /// How much worse one evaluation is than another, as a share of its size or, for a score, of what it lacks.
    fn share(&self, better: usize, worse: usize) -> f64 {
        let (better, worse) = (self.at(better), self.at(worse));
        let size = better.abs().max(worse.abs());
        let lacks =
            if self.sign() < 0.0 && size <= 100.0 { worse + if size <= 1.0 { 1.0 } else { 100.0 } } else { size };
        (worse - better) / size.min(lacks)
    }

    fn is_placed(&self, evaluation: usize) -> bool {
        self.run.position(self.series, evaluation).is_known()
    }

    fn best(&self) -> Option<usize> {
        Some(self.detector.best.or(self.detector.optimum)? - 1)
    }

    fn patience(&self) -> usize {
        if self.detector.is_auto_tripped() {
            // It has none of its own, so another reading is given a tenth of the run to show a gain.
            PREVIEW_PATIENCE.max(self.len() / 10).min(LONGEST_AUTO_PATIENCE)
        } else {
            self.detector.patience().max(1)
        }
    }

    fn lowest(&self, range: Range<usize>) -> f64 {
        lowest(self.series, self.direction.mode().unwrap_or(Mode::Min), range)
    }

    /// Whether a run that began with these evaluations would still have patience left.
    fn has_patience(&self, range: Range<usize>) -> bool {
        let split = range.end.saturating_sub(self.patience());
        split <= range.start || self.detector.is_gain(self.lowest(split..range.end), self.lowest(range.start..split))
    }

    /// The same, for values picked from here and there.
    fn would_have_patience(&self, values: &[f64]) -> bool {
        let lowest = |values: &[f64]| values.iter().copied().fold(f64::INFINITY, f64::min);
        let (earlier, recent) = values.split_at(values.len().saturating_sub(self.patience()));
        earlier.is_empty() || self.detector.is_gain(lowest(recent), lowest(earlier))
    }

    /// How many training points had been logged by an evaluation.
    fn trained_by(&self, evaluation: usize) -> usize {
        let row = self.series.row(evaluation);
        self.train.map_or(0, |(train, _)| train.count_before_row(row + 1))
    }

    /// The mean of training since the evaluation before, since single batches are noisy. NaN if it is not finite.
    fn training(&self, evaluation: usize) -> Option<f64> {
        let ((train, mode), end) = (self.train?, self.trained_by(evaluation));
        let start = evaluation.checked_sub(1).map_or(0, |before| self.trained_by(before)).min(end.checked_sub(1)?);
        Some(train.values().extent(start..end).mean().map_or(f64::NAN, |mean| mean * mode.sign()))
    }
}

fn is_for_lack_of_gain(reason: Reason) -> bool {
    matches!(reason, Reason::Patience | Reason::Auto)
}

/// Signed so that lower is better. Infinite where no value is finite.
fn lowest(series: &Series, mode: Mode, range: Range<usize>) -> f64 {
    let extent = series.values().extent(range);
    if mode == Mode::Min { extent.min } else { -extent.max }
}

/// The middle size of the steps between values.
pub(super) fn typical_step(steps: impl Iterator<Item = f64>) -> Option<f64> {
    let mut sizes: Vec<_> = steps.map(f64::abs).filter(|size| size.is_finite()).collect();
    let middle = sizes.len() / 2;
    (!sizes.is_empty()).then(|| *sizes.select_nth_unstable_by(middle, f64::total_cmp).1)
}
