//! Spikes: sudden jumps for the worse, far beyond a curve's noise, that it comes back from or yet may.
//!
//! ```text
//! 0.52  0.50  0.49  0.49 | 1.90  0.95  0.60 | 0.50  0.48
//! ```
//!
//! They are looked for among the worst values of a few hundred stretches, as a chart shows them. So the noise
//! of a million batches has none, and a long run costs no more than a short one.

use std::ops::Range;

use super::Verdict;
use super::curve::typical_step;
use crate::naming::{Mode, SeriesId};
use crate::store::{Series, partition};
use crate::text;

const MOST_STRETCHES: usize = 256;
/// In stretches: the least past to judge by, the most, the past that gives the level, and the longest rise.
const LEAST_PAST: usize = 4;
const PAST: usize = 32;
const LEVEL: usize = 3;
const RISE: usize = 3;
/// The least jump: in typical steps, in the largest earlier steps for the worse, and as a share of the level.
const TYPICAL_STEPS: f64 = 10.0;
const LARGEST_STEPS: f64 = 3.0;
const MATERIAL: f64 = 0.1;
/// As shares of the jump: what is left of one that is over, and at most of one that is passing.
const RECOVERED: f64 = 0.1;
const PASSING: f64 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spike {
    pub series: SeriesId,
    /// Points of that series: the worst, and the first that is back at the old level for good.
    pub peak: usize,
    pub recovery: Option<usize>,
}

/// The first `length` points of a series, signed so that higher is worse.
struct Signed<'a> {
    series: &'a Series,
    length: usize,
    sign: f64,
}

impl Signed<'_> {
    /// Negative infinity if none is finite.
    fn worst(&self, points: Range<usize>) -> f64 {
        let extent = self.series.values().extent(points);
        if self.sign > 0.0 { extent.max } else { -extent.min }
    }

    fn spikes(&self, series: SeriesId) -> Vec<Spike> {
        let width = self.length.div_ceil(MOST_STRETCHES).next_power_of_two();
        let stretches = (0..self.length).step_by(width).map(|start| start..self.length.min(start + width));
        let (stretches, worst): (Vec<_>, Vec<_>) =
            stretches.map(|points| (points.clone(), self.worst(points))).filter(|it| it.1.is_finite()).unzip();
        // The stretches that were no part of a spike.
        let (mut calm, mut spikes, mut at) = (Vec::new(), Vec::new(), 0);
        while at < worst.len() {
            // The tail of a spike is not another.
            let is_rise = at > 0 && worst[at] > worst[at - 1];
            let Some((top, end, back)) = is_rise.then(|| spike_in(&calm, &worst[at..])).flatten() else {
                calm.push(worst[at]);
                at += 1;
                continue;
            };
            let (points, height) = (stretches[at + top].clone(), worst[at + top]);
            let peak = partition(points.clone(), |point| self.worst(points.start..point + 1) < height);
            let recovery = end.map(|end| {
                let last = stretches[at + end - 1].clone();
                partition(last.clone(), |point| self.worst(point..last.end) > back)
            });
            spikes.push(Spike { series, peak, recovery });
            at = end.map_or(worst.len(), |end| at + end);
        }
        spikes
    }
}

/// If `rest` begins with a spike: where it peaks, where it has ended, and the value that it ends by being under.
fn spike_in(calm: &[f64], rest: &[f64]) -> Option<(usize, Option<usize>, f64)> {
    let highest = |values: &[f64]| values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if calm.len() < LEAST_PAST {
        return None;
    }
    let level = highest(&calm[calm.len() - LEVEL..]);
    let jump = highest(&rest[..rest.len().min(RISE)]) - level;
    if jump <= MATERIAL * level.abs() || rest[0] - level <= RECOVERED * jump {
        return None;
    }
    let steps = || calm[calm.len().saturating_sub(PAST)..].windows(2).map(|pair| pair[1] - pair[0]);
    // The steep fall at a run's start is not its noise.
    let typical = typical_step(steps().rev().take(PAST.min(calm.len() / 2).max(LEVEL)))?;
    let is_diverging = steps().next_back()? > TYPICAL_STEPS * typical.max(f64::EPSILON);
    if is_diverging || jump <= (TYPICAL_STEPS * typical).max(LARGEST_STEPS * steps().fold(0.0, f64::max)) {
        return None;
    }
    // One that lasts longer is a new level.
    let (back, longest) = (level + RECOVERED * jump, (calm.len() / 2).max(2 * RISE));
    let top = rest.iter().position(|&value| value - level >= jump)?;
    let end = (top..rest.len().min(longest + 1)).find(|&at| rest[at] <= back);
    let is_fresh = rest.len() < RISE && rest[0] - level >= PASSING * jump;
    let is_passing = rest.len() <= longest && (is_fresh || rest[rest.len() - 1] - level <= PASSING * jump);
    (end.is_some() || is_passing).then_some((top, end, back))
}

impl Verdict<'_> {
    /// Of the watched series and then of the training one, each in order.
    pub fn spikes(&self) -> Vec<Spike> {
        let of = |(id, mode): (SeriesId, Mode)| {
            let series = self.get(id)?;
            Some(Signed { series, length: series.count_before_row(self.rows), sign: mode.sign() }.spikes(id))
        };
        let train = self.choice().train.and_then(|id| Some((id, self.catalog().meaning(id).mode()?)));
        let find = || [self.watched().zip(self.mode()), train].into_iter().flatten().filter_map(of).flatten().collect();
        if self.rows == self.run.rows().len() { self.judge.spikes(find).to_vec() } else { find() }
    }

    /// In order, and each only once where both series show it.
    pub fn distinct_spikes(&self) -> Vec<Spike> {
        let (mut own, train): (Vec<_>, Vec<_>) =
            self.spikes().into_iter().partition(|it| Some(it.series) == self.watched());
        let Some(series) = self.series() else { return train };
        // An evaluation shows what has happened in training since the one before.
        let covers = |spike: &Spike, row: usize| {
            series.row(spike.peak.saturating_sub(1)) < row && spike.recovery.is_none_or(|end| row <= series.row(end))
        };
        let is_apart = |spike: &Spike| own.iter().all(|own| !covers(own, self.row_of(spike)));
        own.extend(train.into_iter().filter(is_apart).collect::<Vec<_>>());
        own.sort_by_key(|spike| self.row_of(spike));
        own
    }

    pub fn row_of(&self, spike: &Spike) -> usize {
        self.get(spike.series).map_or(0, |series| series.row(spike.peak))
    }

    /// The latest of the watched series, if it has come since the best.
    pub fn spike_since_best(&self) -> Option<Spike> {
        let best = self.detector?.optimum?;
        self.spikes().into_iter().rfind(|spike| Some(spike.series) == self.watched() && spike.peak >= best)
    }

    /// "spike at step 1,940" and "recovered by 2,250".
    pub fn describe_spike(&self, spike: &Spike) -> [String; 2] {
        let place = |point: usize| {
            let series = self.get(spike.series)?;
            let position = self.run.position(series, point);
            match position.step().filter(|_| !self.run.steps_restart()) {
                _ if Some(spike.series) == self.watched() => self.bare_point(point + 1).map(|point| point.place()),
                Some(step) => Some(format!("step {}", text::position(step))),
                None => {
                    position.label().or_else(|| Some(format!("row {}", text::position(series.row(point) as f64 + 1.0))))
                }
            }
        };
        let (peak, end) = (place(spike.peak).unwrap_or_default(), spike.recovery.and_then(place));
        let unit = peak.trim_end_matches(|c: char| !c.is_whitespace());
        let end = end.map(|end| format!("recovered by {}", end.strip_prefix(unit).unwrap_or(&end)));
        [format!("spike at {peak}"), end.unwrap_or("not recovered yet".to_owned())]
    }
}
