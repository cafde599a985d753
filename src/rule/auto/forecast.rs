//! Where a run's best value is likely to end.

use super::features::Features;
use super::guards::has_died;
use super::model;
use super::sketch::{History, Sketch};
use crate::naming::Mode;
use crate::text;

const LEAST_EVIDENCE: usize = 5;

/// The 10th, 50th and 90th percentile of the best value that a run will have reached at its end.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Forecast {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Forecast {
    /// After `count` evaluations. `None` on too little evidence. It does not depend on the learning rate.
    pub fn of(history: &impl History, count: usize, mode: Mode) -> Option<Self> {
        let sketch = Sketch::of(history, count);
        let features = Features::of(&sketch).filter(|_| sketch.evidence() >= LEAST_EVIDENCE)?;
        let best = history.lowest(0..count);
        if history.progress(count - 1) == Some(1.0) || (has_died(&sketch) && best == sketch.best()) {
            return Some(Self::certain(best * mode.sign()));
        }
        let limit = sketch.limit().unwrap_or(f64::NEG_INFINITY);
        let end = |gain: f64| (sketch.best() - gain * sketch.improvement()).max(limit).min(best) * mode.sign();
        let mut ends = model::further_gains(&features).map(end);
        ends.sort_by(f64::total_cmp);
        let [low, median, high] = ends;
        (low.is_finite() && high.is_finite()).then_some(Self { low, median, high })
    }

    /// Of a run that has nothing more to come.
    pub fn certain(best: f64) -> Self {
        Self { low: best, median: best, high: best }
    }

    pub fn describe(&self) -> String {
        match (text::value(self.low), text::value(self.high)) {
            (low, high) if low == high => format!("likely to end at {low}"),
            (low, high) => format!("likely to end between {low} and {high}"),
        }
    }
}
