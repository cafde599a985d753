//! A jump after the best, beyond which the values look like another curve's.

use super::{Curve, Doubt, Shape, typical_step};

/// So many evaluations back are searched for a jump, and so many of the latest jumps are tried.
const WINDOW: usize = 2048;
const MOST_JUMPS: usize = 8;
/// A level this far back towards the run's first is a new training's.
const AFRESH: f64 = 0.7;
/// In typical steps: the least jump, and how far what follows must stay from what came before.
const JUMP: f64 = 2.0;
const APART: f64 = 3.0;
/// As shares of the value: a jump that is worth a doubt, one to a harder stage, and one that is far.
const MATERIAL: f64 = 0.05;
const HARDER: f64 = 0.25;
const FAR: f64 = 0.5;
/// Training that has won back this share of its jump is learning again.
const LEARNS: f64 = 0.02;

pub fn doubt(curve: &Curve) -> Option<Doubt> {
    let (best, end) = (curve.best()?, curve.len());
    // What follows a jump has patience left only if no value there is as good as the newest ones.
    let split = end.saturating_sub(curve.patience()).max(best + 1);
    let newest = curve.lowest(split..end);
    let is_as_good = |&at: &usize| curve.at(at).is_finite() && !curve.detector.is_gain(newest, curve.at(at));
    let start = (split.saturating_sub(WINDOW).max(best + 1)..split).rev().find(is_as_good).unwrap_or(best) + 1;
    let near = best.saturating_sub(8).max(1)..end.min(best + 32);
    let steps = near.filter(|&at| at != best && at != best + 1).map(|at| curve.at(at) - curve.at(at - 1));
    let (typical, first) = (typical_step(steps).unwrap_or(0.0), curve.at(0));
    let is_jump = |&at: &usize| {
        let (before, rise) = (curve.at(at - 1), curve.at(at) - curve.at(at - 1));
        (rise >= JUMP * typical || rise >= AFRESH * (first - before).abs()) && curve.share(at - 1, at) >= MATERIAL
    };
    let later = (start.max(best + 2).max(end.saturating_sub(WINDOW))..end).rev().filter(is_jump).take(MOST_JUMPS);
    let jumps = later.chain(Some(best + 1).filter(|&at| at == start && at < end && curve.share(best, at) >= MATERIAL));
    let shape = |at: usize| match () {
        () if begins_afresh(curve, at) => Some((Shape::FreshStart, at)),
        () if stands_apart(curve, best, at, typical) => Some((Shape::StandsApart, best)),
        () => None,
    };
    new_phase(curve, best).or_else(|| jumps.filter(|&at| curve.has_patience(at..end)).find_map(shape))
}

/// `loss 0.2 val_loss 0.4 | loss 0.9 val_loss 1.0 | loss 0.7 val_loss 0.8`: training has jumped too, back to
/// where it began or to a harder stage.
fn begins_afresh(curve: &Curve, at: usize) -> bool {
    let is_back = |first: f64, before: f64, now: f64| {
        let share = (now - before) / (first - before);
        first - before > MATERIAL * first.abs()
            && share >= AFRESH
            && now - first <= 2.0 * first.abs().max(first - before)
    };
    let is_harder = |first: f64, before: f64, now: f64| {
        curve.share(at - 1, at) > HARDER && now - before > HARDER * now.abs() && now - first <= 2.0 * first.abs()
    };
    let end = curve.len() - 1;
    let (is_fresh, learns) =
        match (curve.training(0).or_else(|| curve.training(1)), curve.training(at - 1), curve.training(at)) {
            (Some(first), Some(before), Some(now)) => (
                is_back(first, before, now) || is_harder(first, before, now),
                curve.training(end).is_some_and(|newest| now - newest > LEARNS * (now - before)),
            ),
            // Only positions could have shown a new run, and one noisy value is no proof where they do not.
            _ => (
                (!curve.is_placed(at) || end >= at + 2) && is_back(curve.at(0), curve.at(at - 1), curve.at(at)),
                curve.at(end) < curve.at(at),
            ),
        };
    // A network that has collapsed stays there, and a spike is over at once.
    is_fresh && (at == end || (learns && curve.share(at - 1, at + 1).abs() >= MATERIAL / 2.0))
}

/// `0.31 | 0.89 | 0.79 | 0.69`, or `2.7 | 2.6 | 0.5 | 2.5 | 2.4 | 2.3`.
fn stands_apart(curve: &Curve, best: usize, at: usize, typical: f64) -> bool {
    let (end, lowest) = (curve.len(), curve.lowest(at..curve.len()));
    let gap = lowest - curve.at(at - 1);
    let (improves, is_apart) = (curve.at(end - 1) < curve.at(at), gap > APART * typical);
    let is_far = curve.share(at - 1, at) > FAR;
    // In a collapse or a divergence, training is the worse for it and stays so.
    let has_failed = || {
        let (before, first, newest) = (curve.training(at - 1)?, curve.training(at)?, curve.training(end - 1)?);
        Some(newest.is_nan() || (newest > before && first - newest <= LEARNS * (first - before)))
    };
    // A network that has collapsed wobbles, which is no gain.
    let improves = improves && (has_failed() != Some(true) || curve.share(end - 1, at) >= LEARNS);
    // A curve that begins with a few misses has not improved yet, but it is nowhere near a best that is none of its own.
    let stays_far = is_far && gap > FAR * lowest.abs();
    let is_elsewhere = stays_far && is_apart && has_failed() != Some(true);
    // It is on another scale, as a sum over more samples is, and training has not noticed.
    let is_above_all = lowest > curve.at(at.saturating_sub(2));
    let is_rescaled = stays_far && is_above_all && has_failed() == Some(false) && curve.share(at, end - 1) < HARDER;
    match best {
        _ if at != best + 1 => end >= at + 3 && ((improves && is_apart) || is_rescaled),
        // A first value is often no evaluation, and nothing before it says what to expect.
        0 => improves || is_elsewhere,
        _ if curve.at(best - 1) - curve.at(best) > APART * typical => {
            is_elsewhere || is_rescaled || (improves && (is_apart || is_far))
        }
        _ => (improves && is_apart) || is_rescaled,
    }
}

/// A phase is given its own patience once, unless phases are too short ever to use it up.
fn new_phase(curve: &Curve, best: usize) -> Option<Doubt> {
    let phase = |at: usize| curve.run.position(curve.series, at).phase();
    let start_of = |wanted: u32| crate::store::partition(0..curve.len(), |at| phase(at) < wanted);
    let newest = Some(phase(curve.len() - 1)).filter(|&newest| newest == phase(best) + 1)?;
    let start = start_of(newest);
    (start - start_of(newest - 1) > curve.patience() && curve.has_patience(start..curve.len()))
        .then_some((Shape::FreshStart, start))
}
