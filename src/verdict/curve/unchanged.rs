//! A value that does not change while training goes on: carried forward, or a placeholder.

use super::stairs::{first_stairs, inner, is_blank, stair_length};
use super::{Curve, Doubt, Shape, is_for_lack_of_gain};
use crate::naming::Mode;
use crate::rule::Reason;
use crate::store::is_precise;

/// So many ranks may each print one result.
const MOST_RANKS: usize = 64;
/// As shares of the training loss: a fall that shows learning, and a spread that could hide one.
const FALL: f64 = 0.005;
const NOISE: f64 = 0.03;
/// A loss this small, and of so few units of its last decimal, hides gains of a twentieth.
const SMALL: f64 = 0.01;
const FEW_UNITS: f64 = 20.0;
const PATIENCES_TO_A_DIGIT: usize = 3;

pub fn doubt(curve: &Curve, reason: Reason) -> Option<Doubt> {
    let (values, end) = (curve.series.values(), curve.len());
    let value = values.last()?;
    let length = stair_length(values, end, true, value);
    let (start, stairs) = (end - length, first_stairs(values, 0));
    let is_perfect = curve.direction.mode() == Some(Mode::Max) && (value == 1.0 || value == 100.0);
    let cannot_tie = !value.is_finite() || (curve.is_loss && (is_blank(value) || (length > 1 && is_precise(value))));
    let longest_before = stairs[..stairs.len() - 1].iter().map(|stair| stair.length).max().unwrap_or(0);

    // 0.9 | 0.9 | 0.9 | 0.7 | 0.7 | 0.7 | 0.8      it has only ever changed in stairs
    let is_staircase = longest_before > 1 && inner(&stairs).iter().all(|stair| stair.length > 1);
    let is_suspect = match start {
        _ if is_perfect => false,
        _ if is_staircase && is_for_lack_of_gain(reason) => {
            if changes_since_best(curve) >= curve.patience() {
                return None;
            }
            if length <= longest_before && !is_dead(curve) {
                return Some((Shape::Unchanged, start));
            }
            true
        }
        // 1.7 | 1.7 | 1.7
        0 => length > 1 || cannot_tie || is_blank(value),
        // 1.7 | NaN | NaN      the untrained model was evaluated, and nothing since
        1 => cannot_tie,
        // 0.9 | NaN | NaN | 0.7 | NaN | NaN
        _ if !value.is_finite() => {
            stairs[..stairs.len() - 1].iter().any(|stair| !stair.value.is_finite() && stair.length >= length)
        }
        _ => cannot_tie && length > 1 && value != 0.0,
    };
    // With no positions, ranks that each print the first result look like a network that never learns.
    let may_be_ranks = start == 0 && value.is_finite() && !curve.is_placed(0) && length <= MOST_RANKS;
    (is_suspect && (may_be_ranks || may_be_learning(curve, start))).then_some((Shape::Unchanged, start))
}

/// `0.0004 | 0.0002 | 0.0002 | 0.0003 | 0.0002`: a small loss in fixed decimals, whose best has come again.
pub fn too_few_digits(curve: &Curve) -> Option<Doubt> {
    let (best, end) = (curve.best()?, curve.len());
    let (value, recent) = (curve.at(best), end.saturating_sub(curve.patience()).max(best + 1)..end);
    let is_whole = |value: f64| (value - value.round()).abs() < 1e-6;
    // A loss that is rounded down to 0 shows its decimals in the value before.
    let size = if value == 0.0 { curve.at(best.saturating_sub(1)) } else { value };
    let is_coarse = |scale: f64| {
        (0.5..=FEW_UNITS).contains(&(size * scale)) && recent.clone().all(|at| is_whole(curve.at(at) * scale))
    };
    let is_tied = curve.is_loss && curve.lowest(recent.clone()) == value && size < SMALL;
    let may_gain = || end - best <= PATIENCES_TO_A_DIGIT * curve.patience() || may_be_learning(curve, recent.start - 1);
    (is_tied && (3..9).any(|decimals| is_coarse(10_f64.powi(decimals))) && may_gain())
        .then_some((Shape::TooFewDigits, end - 1))
}

/// Counts no further than the patience.
fn changes_since_best(curve: &Curve) -> usize {
    let (values, best) = (curve.series.values(), curve.best().unwrap_or(0));
    let before =
        |&end: &usize| Some(end - stair_length(values, end, true, values.get(end - 1))).filter(|&start| start > best);
    std::iter::successors(Some(curve.len()), before).take(curve.patience() + 1).count() - 1
}

fn is_dead(curve: &Curve) -> bool {
    curve.training(curve.len() - 1).is_some_and(f64::is_nan)
}

/// Whether training has improved since an evaluation, or is logged in a way that could hide that.
fn may_be_learning(curve: &Curve, since: usize) -> bool {
    let Some((train, mode)) = curve.train else { return false };
    let end = curve.len() - 1;
    let (first, last) = (curve.training(since).or_else(|| curve.training((since + 1).min(end))), curve.training(end));
    let (Some(first), Some(last)) = (first, last) else { return true };
    if last.is_nan() || last - first > first.abs() {
        return false;
    }
    let points = curve.trained_by(since).saturating_sub(1)..curve.trained_by(end);
    let recent: Vec<_> =
        train.values().values(points.clone()).rev().take(16).map(|value| value * mode.sign()).collect();
    let only_falls = recent.windows(2).all(|pair| pair[0] < pair[1]);
    // Nobody evaluates after every batch, and one batch's loss says little.
    let epoch = |evaluation| curve.run.position(curve.series, evaluation).epoch();
    let counts_epochs =
        since < end && epoch(end).zip(epoch(end - 1)).is_some_and(|(newest, before)| newest - before >= 1.0);
    let spread = train.values().extent(points.clone());
    let is_noisy = !counts_epochs && points.len() <= end - since + 1 && spread.max - spread.min > NOISE * first.abs();
    first - last > FALL * first.abs() || only_falls || is_noisy
}
