//! Where a run's best value is likely to end.

use std::ops::Range;

use super::features::Features;
use super::model;
use super::ruin::Ruin;
use super::sketch::{History, Measure, Sketch};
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
        let best = history.lowest(0..count);
        if sketch.evidence() < LEAST_EVIDENCE || sketch.improvement() <= 0.0 {
            return None;
        }
        if history.progress(count - 1) == Some(1.0) || (Ruin::of(&sketch).is_some() && best == sketch.best()) {
            return Some(Self::certain(best * mode.sign()));
        }
        let mut ends = ends_of(&sketch, best)?;
        // Beside a far-off first value all later gains look small, so the band also spans that of the run without it.
        if sketch.is_first_far_off()
            && let Some(later) = ends_of(&Sketch::of(&AfterFirst(history), count - 1), best)
        {
            ends = [ends[0].min(later[0]), ends[1].midpoint(later[1]), ends[2].max(later[2])];
        }
        let [one, median, other] = ends.map(|end| end * mode.sign());
        (one.is_finite() && other.is_finite()).then_some(Self { low: one.min(other), median, high: one.max(other) })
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

/// The three percentiles, signed and in rising order. `best` may be newer than the sketch.
fn ends_of(sketch: &Sketch, best: f64) -> Option<[f64; 3]> {
    let limit = sketch.limit().unwrap_or(f64::NEG_INFINITY);
    let end = |gain: f64| (sketch.best() - gain * sketch.improvement()).max(limit).min(best);
    let mut ends = model::further_gains(&Features::of(sketch)?).map(end);
    ends.sort_by(f64::total_cmp);
    Some(ends)
}

/// A history without its first evaluation.
struct AfterFirst<'a, H>(&'a H);

impl<H: History> History for AfterFirst<'_, H> {
    fn measure(&self) -> Measure {
        self.0.measure()
    }

    fn value(&self, at: usize) -> f64 {
        self.0.value(at + 1)
    }

    fn lowest(&self, range: Range<usize>) -> f64 {
        self.0.lowest(range.start + 1..range.end + 1)
    }

    fn training(&self, range: Range<usize>) -> Option<f64> {
        self.0.training(range.start + 1..range.end + 1)
    }

    fn rate(&self, at: usize) -> Option<f64> {
        self.0.rate(at + 1)
    }

    fn progress(&self, at: usize) -> Option<f64> {
        self.0.progress(at + 1)
    }
}
