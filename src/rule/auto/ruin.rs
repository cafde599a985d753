//! Runs that have gone wrong for good. The model's curves have few, and their features are far out of its range.

use super::features::known;
use super::guards::LEAST_EVIDENCE;
use super::sketch::{Measure, Sketch};
use super::statistics::{Line, highest, lowest, mean, newest, noise};

/// For so many buckets a run must have been far off its best. A spike is over sooner.
const LASTING: usize = 6;
/// Far off is by this share of the best value,
const FAR: f64 = 0.25;
/// and by this share of the improvement,
const GIVEN_BACK: f64 = 0.75;
/// and by so many times the noise.
const CLEAR: f64 = 6.0;
/// A run that has won back this share of its rise in those buckets is recovering.
const RECOVERY: f64 = 0.1;
/// A score must also lose this share of its range, since one near 0 halves by chance.
const COLLAPSE: f64 = 0.1;
/// With no training loss to tell by, a loss that has grown by so many times its best has not merely overfitted.
const BLOWN_UP: f64 = 2.0;
/// One that has grown by so many times has diverged, steadily or not, and whatever training does.
const EXPLODED: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ruin {
    /// The values are not finite, or have blown up or collapsed.
    Diverged,
    /// A loss has climbed far above its best, with no sign that training has failed.
    Overfitted,
}

impl Ruin {
    /// It does not depend on the learning rate.
    pub fn of(sketch: &Sketch) -> Option<Self> {
        if has_died(sketch) {
            return Some(Self::Diverged);
        }
        let (lows, best) = (known(sketch, |bucket| bucket.lowest), sketch.best());
        let (earlier, recent) = lows.split_at(lows.len().checked_sub(LASTING)?);
        if !stays_far_off(sketch, earlier, recent) {
            return None;
        }
        let (rise, has_trained_on) = (recent[LASTING - 1] - best, has_trained_on(sketch));
        let has_diverged = match (sketch.measure(), has_trained_on) {
            // A reward often collapses, and recovers.
            (Measure::Reward, _) => false,
            (Measure::Loss, _) if rise >= EXPLODED * best.abs().max(sketch.improvement()) => true,
            (_, Some(true)) => false,
            // A detector's score can lie near 0 for a dozen epochs, and recover. A dead network's is fixed at chance.
            (Measure::Score, None) if lowest(recent) != highest(recent) || recent[0] == 0.0 => false,
            (Measure::Score, _) => sketch.limit().is_some_and(|limit| lowest(recent) - best >= COLLAPSE * limit.abs()),
            (_, Some(false)) => true,
            (_, None) => rise >= BLOWN_UP * best.abs(),
        };
        if has_diverged {
            return Some(Self::Diverged);
        }
        // A plateau after one lucky value has not climbed.
        let runner_up = lows.iter().copied().filter(|&low| low > best).fold(f64::INFINITY, f64::min);
        let has_climbed = lowest(recent) - runner_up > FAR * best.abs();
        (sketch.measure() == Measure::Loss && has_climbed).then_some(Self::Overfitted)
    }
}

/// The values were finite once and have not been for long, and training has not gone on improving without them.
fn has_died(sketch: &Sketch) -> bool {
    let buckets = sketch.buckets();
    let Some(last_good) = buckets.iter().rposition(|bucket| bucket.level.is_finite()) else { return false };
    let learns = buckets[buckets.len() - 1].training < buckets[last_good].training;
    buckets.len() - last_good > LEAST_EVIDENCE && !learns
}

/// Whether the recent values are all far from the best, and not on their way back.
fn stays_far_off(sketch: &Sketch, earlier: &[f64], recent: &[f64]) -> bool {
    let (rise, size) = (lowest(recent) - sketch.best(), sketch.best().abs());
    let is_far = rise > FAR * size && rise > GIVEN_BACK * sketch.later_improvement() && rise > CLEAR * noise(earlier);
    let is_recovering = Line::through(recent).fall > RECOVERY * rise;
    // A high rate can throw a sound model's loss about for a while.
    let is_erratic = rise < 2.0 * noise(recent) && rise < EXPLODED * size && !recent.is_sorted();
    is_far && !is_recovering && !is_erratic
}

/// Whether training is now better than it was at the best evaluation. `None` if there is no training loss.
fn has_trained_on(sketch: &Sketch) -> Option<bool> {
    let (buckets, best) = (sketch.buckets(), sketch.best());
    let since_best = buckets.iter().skip_while(|bucket| bucket.lowest != best).map(|bucket| bucket.training);
    let training: Vec<_> = since_best.skip_while(|level| level.is_nan()).collect();
    Some(mean(newest(&training, 0.0, LASTING / 2)) < *training.first()?)
}
