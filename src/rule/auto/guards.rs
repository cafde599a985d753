//! When the model is not asked, because a flat curve would say nothing of what is to come, or the answer is plain.

use super::features::{Curve, known};
use super::ruin::Ruin;
use super::schedule::Schedule;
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
/// A training loss that has fallen by this share is past any flat start.
const LEARNT: f64 = 0.3;
/// A run is still gaining if its newest quarter gave this share of all that it has gained since its second value,
/// or half as much after a far-off first value,
const GAINING: f64 = 0.08;
/// and this share of the value.
const OF_SIZE: f64 = 0.03;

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
    /// The best has lately moved by much, however small that looks beside a far-off first value.
    StillGaining,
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
            Self::Schedule => "a change of learning rate may yet bring a gain",
            Self::StillGaining => "still gaining clearly",
            Self::PlanDone => "the plan is done",
            Self::PlanOvertaken => "the run has overtaken its plan",
        }
    }
}

/// What the guards make of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Wait(Waiting),
    AskModel,
    /// It is perfect, or has overfitted beyond repair.
    NothingToGain,
    Diverged,
}

impl Ruling {
    pub fn of(sketch: &Sketch) -> Self {
        let (schedule, ruin) = (Schedule::of(sketch), Ruin::of(sketch));
        let is_newest_finite = sketch.buckets().last().is_some_and(|bucket| bucket.level.is_finite());
        // Each restart throws a loss above its best, and training then falls, just as in overfitting.
        let overfits = |curve: &Curve| !schedule.has_restarted() && overfit(sketch, curve).is_some();
        Self::Wait(match (sketch.progress(), Curve::of(sketch)) {
            (Some(done), _) if done > 1.0 => Waiting::PlanOvertaken,
            (Some(1.0), _) => Waiting::PlanDone,
            _ if ruin == Some(Ruin::Diverged) => return Self::Diverged,
            _ if sketch.evidence() < LEAST_EVIDENCE || !is_newest_finite => Waiting::TooLittleEvidence,
            _ if schedule.is_rising() => Waiting::WarmUp,
            _ if ruin == Some(Ruin::Overfitted) && !schedule.is_turning() => return Self::NothingToGain,
            (_, None) => Waiting::FlatStart,
            (_, Some(curve)) if is_flat(sketch, &curve) => Waiting::FlatStart,
            _ if is_perfect(sketch) => return Self::NothingToGain,
            _ if schedule.is_turning() => Waiting::Schedule,
            (_, Some(curve)) if schedule.has_more_to_come() && !overfits(&curve) => Waiting::Schedule,
            (_, Some(curve)) if is_still_gaining(sketch, &curve) => Waiting::StillGaining,
            _ => return Self::AskModel,
        })
    }
}

/// The best cannot be beaten. It must have stood for a while, since a percentage passes through 1 on its way up.
fn is_perfect(sketch: &Sketch) -> bool {
    let best = sketch.best();
    let since_best = sketch.buckets().iter().skip_while(|bucket| bucket.lowest != best);
    sketch.limit() == Some(best) && since_best.count() > LEAST_EVIDENCE / 2
}

/// What a gain is weighed against. For an accuracy of 0.98, that is the 0.02 that it lacks.
fn size(sketch: &Sketch) -> f64 {
    let best = sketch.best();
    sketch.limit().map_or(best.abs(), |limit| best.abs().min(best - limit))
}

/// One step from an untrained model to chance, as in `0.80, 0.693, 0.693`, is no sign of learning. So the first step
/// counts only once the training loss has gone on to fall.
fn is_flat(sketch: &Sketch, curve: &Curve) -> bool {
    let training = known(sketch, |bucket| bucket.training);
    let has_learnt =
        training.get(1).is_some_and(|&early| mean(newest(&training, 0.1, 2)) < early - LEARNT * early.abs());
    let gained = if has_learnt { sketch.improvement() } else { sketch.later_improvement() };
    let is_clear = gained > 0.0 && gained >= IMPROVED * curve.noise * sketch.improvement();
    match overfit(sketch, curve) {
        _ if is_clear && gained >= SLIGHT * size(sketch) => false,
        // A network often overfits a little before it finds what there is to learn.
        Some(rise) => rise * sketch.improvement() < 2.0 * SLIGHT * size(sketch),
        None => true,
    }
}

/// After `5.0, 1.0, 0.97, 0.95`, every gain looks small beside the first. This weighs the newest without it.
fn is_still_gaining(sketch: &Sketch, curve: &Curve) -> bool {
    let lows = known(sketch, |bucket| bucket.lowest);
    let (earlier, recent) = lows.split_at(lows.len() - newest(&lows, 0.25, 4).len());
    let gain = lowest(earlier) - sketch.best();
    // A sharp bend passes for noise, but noise does not fall at every step.
    let is_clear = gain > WORSENED * curve.noise * sketch.improvement() || recent.is_sorted_by(|one, next| one > next);
    let share = if sketch.is_first_far_off() { GAINING / 2.0 } else { GAINING };
    is_clear && gain > share * sketch.later_improvement() && gain > OF_SIZE * size(sketch)
}

/// By what share of its improvement a loss has stayed clearly above its best level, while training fell further.
/// A score is left out: under a high learning rate it often sinks for long, and recovers.
fn overfit(sketch: &Sketch, curve: &Curve) -> Option<f64> {
    let recent = newest(&curve.levels, 0.2, 4);
    // Just after a cut, most of the recent levels are those from before it.
    let level = median(recent.iter().copied()).min(highest(newest(recent, 0.0, 2)));
    let rise = level - lowest(&smoothed(&curve.levels, 3));
    let training = known(sketch, |bucket| bucket.training);
    let (earlier, later) = training.split_at(training.len().saturating_sub(recent.len()));
    let has_stalled = mean(later) >= mean(newest(earlier, 0.0, recent.len()));
    let is_clear = rise > LEAST_RISE.max(WORSENED * curve.noise) && lowest(recent) > 0.0;
    (is_clear && !has_stalled && matches!(sketch.measure(), Measure::Loss | Measure::Error)).then_some(rise)
}
