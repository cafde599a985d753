//! When the model is not asked, because a flat curve would say nothing of what is to come.

use super::features::{Curve, known};
use super::sketch::{Measure, Sketch};
use super::statistics::{highest, lowest, mean, median, newest, smoothed};

/// The fewest evaluations on which a run is stopped.
pub const LEAST_EVIDENCE: usize = 8;
/// In units of noise: an improvement that is no luck, and a rise that is none.
const IMPROVED: f64 = 6.0;
const WORSENED: f64 = 3.0;
/// An improvement under this share of the value may be only the drift of a flat start.
const SLIGHT: f64 = 0.05;
/// As a share of the improvement, the least rise that is more than a flat curve's.
const LEAST_RISE: f64 = 0.01;
/// As shares of its peak: a learning rate that has come down, and one that has done so in a cycle.
const COME_DOWN: f64 = 0.5;
const CYCLE_ENDS: f64 = 0.1;

/// Why `--auto` would not stop a run now, whatever the model expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Waiting {
    TooLittleEvidence,
    /// The run has yet to get clearly better than it began.
    FlatStart,
    /// Within `--start-from`, or the learning rate is rising.
    WarmUp,
    Schedule,
    /// The run is at its planned end, so there is nothing to save.
    PlanDone,
    PlanOvertaken,
}

impl Waiting {
    pub fn describe(self) -> &'static str {
        match self {
            Self::TooLittleEvidence => "too little evidence yet",
            Self::FlatStart => "no clear improvement yet",
            Self::WarmUp => "still warming up",
            Self::Schedule => "the learning-rate schedule still promises a gain",
            Self::PlanDone => "the plan is done",
            Self::PlanOvertaken => "the run has overtaken its plan",
        }
    }

    pub fn of(sketch: &Sketch) -> Option<Self> {
        let rates = known(sketch, |bucket| bucket.rate);
        let is_newest_finite = sketch.buckets().last().is_some_and(|bucket| bucket.level.is_finite());
        Some(match (sketch.progress(), Curve::of(sketch)) {
            (Some(done), _) if done > 1.0 => Self::PlanOvertaken,
            (Some(1.0), _) => Self::PlanDone,
            _ if has_died(sketch) => return None,
            _ if sketch.evidence() < LEAST_EVIDENCE || !is_newest_finite => Self::TooLittleEvidence,
            _ if is_rising(&rates) => Self::WarmUp,
            (_, None) => Self::FlatStart,
            (_, Some(curve)) if is_flat(sketch, &curve) => Self::FlatStart,
            _ if was_just_cut(&rates) || (has_restarted(&rates) && is_above(&rates, CYCLE_ENDS)) => Self::Schedule,
            (Some(_), Some(curve)) if is_above(&rates, COME_DOWN) && overfit(sketch, &curve).is_none() => {
                Self::Schedule
            }
            _ => return None,
        })
    }
}

/// The values were finite once and have not been for long, and training has not gone on improving without them.
pub(super) fn has_died(sketch: &Sketch) -> bool {
    let buckets = sketch.buckets();
    let Some(last_good) = buckets.iter().rposition(|bucket| bucket.level.is_finite()) else { return false };
    let learns = buckets[buckets.len() - 1].training < buckets[last_good].training;
    buckets.len() - last_good > LEAST_EVIDENCE && !learns
}

fn is_flat(sketch: &Sketch, curve: &Curve) -> bool {
    let (best, improvement) = (sketch.best(), sketch.improvement());
    // For an accuracy of 0.98, what counts is the 0.02 that it lacks.
    let size = sketch.limit().map_or(best.abs(), |limit| best.abs().min(best - limit));
    match overfit(sketch, curve) {
        _ if improvement >= SLIGHT * size && curve.noise * IMPROVED <= 1.0 => false,
        // A network often overfits a little before it finds what there is to learn.
        Some(rise) => rise * improvement < 2.0 * SLIGHT * size,
        None => true,
    }
}

/// By what share of its improvement a loss has stayed clearly above its best level, while training fell further.
/// A score is left out: under a high learning rate it often sinks for long, and recovers.
fn overfit(sketch: &Sketch, curve: &Curve) -> Option<f64> {
    let recent = newest(&curve.levels, 0.2, 4);
    let rise = median(recent.iter().copied()) - lowest(&smoothed(&curve.levels, 3));
    let training = known(sketch, |bucket| bucket.training);
    let (earlier, later) = training.split_at(training.len().saturating_sub(recent.len()));
    let has_stalled = mean(later) >= mean(newest(earlier, 0.0, recent.len()));
    let is_clear = rise > LEAST_RISE.max(WORSENED * curve.noise) && lowest(recent) > 0.0;
    (is_clear && !has_stalled && matches!(sketch.measure(), Measure::Loss | Measure::Error)).then_some(rise)
}

/// The first cut of a step schedule takes a few evaluations to pay.
fn was_just_cut(rates: &[f64]) -> bool {
    let high = COME_DOWN * highest(rates);
    newest(rates, 0.1, 4).windows(2).any(|pair| pair[0] > high && pair[1] <= COME_DOWN * pair[0])
}

fn is_rising(rates: &[f64]) -> bool {
    matches!(rates, [.., before, now] if now > before)
}

fn is_above(rates: &[f64], share: f64) -> bool {
    rates.last().is_some_and(|&now| now > share * highest(rates))
}

/// Whether the learning rate has come down and gone up again.
fn has_restarted(rates: &[f64]) -> bool {
    let (mut peak, mut trough) = (0.0_f64, f64::INFINITY);
    rates.iter().any(|&rate| {
        peak = peak.max(rate);
        if rate < COME_DOWN * peak {
            trough = trough.min(rate);
        }
        rate > 2.0 * trough && rate > CYCLE_ENDS * peak
    })
}
