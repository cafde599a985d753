//! How much of a run lies beyond a point: what a stop there saves, and how long is left.

use super::Verdict;
use super::plan::Yardstick;

impl Verdict<'_> {
    fn progress_at(&self, evaluation: usize) -> Option<f64> {
        let at = evaluation.checked_sub(1).filter(|&at| at < self.evaluations)?;
        Yardstick::of(self.run, self.rule())?.progress(self.run.position(self.series()?, at))
    }

    /// The share of the plan that a stop at this evaluation saves. With no plan, that of the evaluations so far.
    pub fn saving_at(&self, evaluation: usize) -> f64 {
        match (self.progress_at(evaluation), self.progress()) {
            (Some(done), Some(..=1.0)) => 1.0 - done,
            _ => (self.evaluations - evaluation) as f64 / self.evaluations.max(1) as f64,
        }
    }

    /// How many more evaluations the plan has room for, at the pace of late.
    pub fn evaluations_to_come(&self) -> Option<f64> {
        let left = Some(1.0 - self.progress()?).filter(|left| *left > 0.0)?;
        Some(left / self.stride(|_, at| self.progress_at(at + 1))?)
    }
}
