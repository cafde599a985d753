//! Several curves under one name: sets, seeds, ranks or jobs that take turns, or a pass's batches.

use rustc_hash::FxHashMap;

use super::{Curve, Doubt, Shape, typical_step};

/// So many evaluations back are looked at, for so many curves at most.
const WINDOW: usize = 512;
const MOST_CURVES: usize = 64;
/// Curves that differ by less than this share of their values are as good as one.
const MATERIAL: f64 = 0.02;
/// Values this much nearer to those a round before than to their neighbours come in rounds.
const NEARER: f64 = 0.25;

pub fn doubt(curve: &Curve) -> Option<Doubt> {
    if let Some(means) = burst_means(curve) {
        return curve.would_have_patience(&means).then_some((Shape::Bursts, curve.len() - 1));
    }
    let curves = by_label(curve)
        .or_else(|| at_one_position(curve))
        .or_else(|| is_uneven(curve).then(|| by_period(curve).or_else(|| by_level(curve)))?)?;
    curves.iter().any(|values| curve.would_have_patience(values)).then_some((Shape::TakingTurns, curve.len() - 1))
}

fn newest(curve: &Curve, count: usize) -> Vec<f64> {
    curve.values(curve.len().saturating_sub(count)..curve.len())
}

/// How many values it takes to see each of so many curves run out of patience.
fn window(curve: &Curve, curves: usize) -> usize {
    WINDOW.max(curve.patience().saturating_mul(3 * curves))
}

fn is_uneven(curve: &Curve) -> bool {
    let recent = curve.len().saturating_sub(MOST_CURVES).max(1)..curve.len();
    recent.into_iter().any(|at| curve.share(at - 1, at) >= MATERIAL)
}

fn deal(values: &[f64], count: usize) -> Vec<Vec<f64>> {
    (0..count).map(|first| values.iter().copied().skip(first).step_by(count).collect()).collect()
}

/// `"corpus": "news" | "corpus": "code" | "corpus": "news"`: a label that changes from most rows to the next.
fn by_label(curve: &Curve) -> Option<Vec<Vec<f64>>> {
    let rows = Some(curve.run.rows()).filter(|rows| rows.has_sets())?;
    let values = &newest(curve, window(curve, MOST_CURVES));
    let labels: Vec<_> = (curve.len() - values.len()..curve.len()).map(|at| rows.set(curve.series.row(at))).collect();
    let changes = labels.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let mut curves = FxHashMap::<_, (Vec<f64>, usize)>::default();
    for (at, (label, &value)) in labels.iter().zip(values).enumerate() {
        let (values, last) = curves.entry(label).or_default();
        values.push(value);
        *last = at;
    }
    let count = curves.len();
    let is_live = |last: usize, rounds: usize| last + 3 * rounds >= values.len();
    if changes > 0 && 3 * changes >= 2 * (labels.len() - 1) && count <= MOST_CURVES {
        // A label that no longer comes has no say.
        return Some(
            curves.into_values().filter(|(_, last)| is_live(*last, count)).map(|(values, _)| values).collect(),
        );
    }
    // Labelled rows amid plain ones may be an aside, such as a probe. A label on each new best is not.
    let (plain, last) = curves.remove(&None)?;
    curves.values().find(|(values, _)| !values.is_sorted_by(|one, next| next < one))?;
    is_live(last, curve.patience()).then(|| vec![plain])
}

/// `epoch 1 val_loss 0.9 | epoch 1 val_loss 1.4 | epoch 2 val_loss 0.8 | epoch 2 val_loss 1.5`
fn at_one_position(curve: &Curve) -> Option<Vec<Vec<f64>>> {
    let displaced = curve.displaced.filter(|displaced| displaced.len() >= 2)?;
    let count = Some((2 * displaced.len() / curve.len()).div_ceil(2)).filter(|&count| count > 0)?;
    let recent = displaced.len().saturating_sub(window(curve, 1) * count.min(MOST_CURVES))..displaced.len();
    let values: Vec<_> = displaced.values(recent).map(|value| value * curve.sign()).collect();
    Some(deal(&values, count))
}

/// `1.0 | 2.0 | 3.0 | 0.9 | 1.9 | 2.9`: values are far nearer to those a round before than to their neighbours.
fn by_period(curve: &Curve) -> Option<Vec<Vec<f64>>> {
    let recent = newest(curve, 3 * MOST_CURVES);
    let steps = |lag: usize, from: usize| {
        recent[from..].iter().zip(&recent[from - lag..]).map(|(one, other)| (one - other).abs())
    };
    let travelled: Vec<_> = [0.0]
        .into_iter()
        .chain(
            steps(1, 1)
                .map(|step| if step.is_finite() { step } else { 0.0 })
                .scan(0.0, |sum, step| Some(*sum + step).inspect(|next| *sum = *next)),
        )
        .collect();
    let ratios = (2..=MOST_CURVES.min(recent.len().saturating_sub(4))).filter_map(|period| {
        let from = period.max(recent.len().saturating_sub((2 * period).max(12)));
        let limit = NEARER * (travelled[recent.len() - 1] - travelled[from - 1]);
        let distance = steps(period, from).try_fold(0.0, |sum, step| Some(sum + step).filter(|&sum| sum < limit))?;
        Some((distance / limit, period))
    });
    ratios.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, period)| deal(&newest(curve, window(curve, period)), period))
}

/// `2.9 | 2.8 | 0.5 | 2.7 | 2.6 | 2.5 | 0.4 | 2.4`: two levels, far apart beside the steps within each.
fn by_level(curve: &Curve) -> Option<Vec<Vec<f64>>> {
    let recent = newest(curve, MOST_CURVES);
    let mut sorted: Vec<_> = recent.iter().copied().filter(|value| value.is_finite()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let widest = sorted.windows(2).max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
    let (low, high): (Vec<f64>, Vec<f64>) = recent.iter().partition(|&&value| value <= widest[0]);
    let crossings = recent.windows(2).filter(|pair| (pair[0] <= widest[0]) != (pair[1] <= widest[0])).count();
    let step = |values: &[f64]| typical_step(values.windows(2).map(|pair| pair[1] - pair[0]));
    let is_split = crossings >= 4 && widest[1] - widest[0] > 4.0 * step(&low)?.max(step(&high)?);
    let (low, high) = is_split.then(|| newest(curve, window(curve, 4)))?.iter().partition(|&&value| value <= widest[0]);
    Some(vec![low, high])
}

/// `epoch 1 loss 0.9 | epoch 1 step 1 val_loss 0.8 | epoch 1 step 2 val_loss 1.1`. Returns each burst's mean.
fn burst_means(curve: &Curve) -> Option<Vec<f64>> {
    let (train, _) = curve.train?;
    let (mut bursts, mut end) = (Vec::new(), curve.len());
    while end > 0 && bursts.len() < window(curve, 1) {
        let trained = curve.trained_by(end - 1).checked_sub(1).map(|last| train.row(last));
        let start = trained.map_or(0, |trained| curve.series.count_before_row(trained)).min(end - 1);
        bursts.push(start..end);
        end = start;
        // The newest may be still under way, so it takes two lone evaluations to show that there are no bursts.
        if bursts.len() == 2 && curve.len() - end == 2 {
            return None;
        }
    }
    let longest = bursts.iter().take(2).max_by_key(|burst| burst.len())?.clone();
    if longest.len() < 2 || !is_one_pass(curve, longest.end - 1) {
        return None;
    }
    let whole = bursts.into_iter().skip_while(|burst| burst.len() < longest.len() && burst.end == curve.len());
    let means = whole.filter_map(|burst| Some(curve.series.values().extent(burst).mean()? * curve.sign()));
    Some(means.collect::<Vec<_>>().into_iter().rev().collect())
}

/// Whether an evaluation and the one before it may be of the same weights. Training that is logged
/// more rarely than it is evaluated moves their positions on all the same.
fn is_one_pass(curve: &Curve, evaluation: usize) -> bool {
    let (run, series) = (curve.run, curve.series);
    let (own, before) = (run.position(series, evaluation), run.position(series, evaluation - 1));
    let trained = curve
        .train
        .zip(curve.trained_by(evaluation).checked_sub(1))
        .map(|((train, _), last)| run.position(train, last));
    match (own.step(), trained.and_then(|trained| trained.step())) {
        // A document lists each series by itself, so there the order shows nothing.
        _ if !own.is_known() => run.rows().line(series.row(evaluation)).is_some(),
        (Some(own), Some(trained)) => 3.0 * own < trained && before.step() == Some(own - 1.0),
        _ => own.epoch().is_some() && own.epoch() == before.epoch() && !run.has_fractional_epochs(),
    }
}
