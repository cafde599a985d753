//! What the learning rate says of gains to come.
//!
//! Under a schedule a curve is flat before each cut and at the end of each cycle, and then falls again. Few of the
//! curves that the model was fitted to show that, so these rules stand in for it.

use super::sketch::{Measure, Sketch};
use super::statistics::{highest, lowest, newest};

/// As shares of its peak: a learning rate that has come down, and one that has done so in a cycle or an annealing.
const COME_DOWN: f64 = 0.5;
const CYCLE_ENDS: f64 = 0.1;
/// A rate that changes by this factor from one bucket to the next has been cut or restarted.
pub(super) const STEP: f64 = 1.5;
/// The share of the plan after which no first cut, and no further stage, is waited for.
const LATE: f64 = 0.85;
/// A stage that gained this share of the improvement has paid, and the next may too.
const PAID: f64 = 0.01;
/// An annealing that runs this many times faster than the plan is one cycle of several.
const HASTY: f64 = 1.5;

/// The buckets whose learning rate is known.
pub(super) struct Schedule {
    rates: Vec<f64>,
    lows: Vec<f64>,
    peak: f64,
    progress: Option<f64>,
    improvement: f64,
    is_score: bool,
}

impl Schedule {
    pub fn of(sketch: &Sketch) -> Self {
        let known = sketch.buckets().iter().filter(|bucket| bucket.rate.is_finite());
        let (rates, lows): (Vec<_>, _) = known.map(|bucket| (bucket.rate, bucket.lowest)).unzip();
        Self {
            peak: highest(&rates),
            rates,
            lows,
            progress: sketch.progress(),
            improvement: sketch.improvement(),
            is_score: sketch.measure() == Measure::Score,
        }
    }

    pub fn is_rising(&self) -> bool {
        matches!(self.rates[..], [.., before, now] if now > before)
    }

    /// A cut has yet to pay, or a cycle to end, or another cycle is about to begin.
    pub fn is_turning(&self) -> bool {
        self.was_just_cut() || (self.has_restarted() && self.is_above(CYCLE_ENDS)) || self.is_about_to_restart()
    }

    /// The plan has room for the rate to come down, or for another stage like the last.
    pub fn has_more_to_come(&self) -> bool {
        let Some(done) = self.progress else {
            // An annealing shows that there is a plan, though the log gives none. A score gains much late in one.
            return self.is_score && self.annealing().is_some() && self.is_above(CYCLE_ENDS);
        };
        let has_moved = lowest(&self.rates) < self.peak;
        let is_high = self.rates.last().is_some_and(|&now| now >= COME_DOWN * self.peak);
        (is_high && (has_moved || done < LATE)) || (done < LATE && self.has_stage_paid())
    }

    fn is_above(&self, share: f64) -> bool {
        self.rates.last().is_some_and(|&now| now > share * self.peak)
    }

    /// The first cut of a step schedule takes a few evaluations to pay.
    fn was_just_cut(&self) -> bool {
        let is_first_cut = |pair: &[f64]| pair[0] > COME_DOWN * self.peak && pair[1] <= COME_DOWN * pair[0];
        newest(&self.rates, 0.1, 4).windows(2).any(is_first_cut)
    }

    /// Whether the rate has come down and gone up again.
    pub fn has_restarted(&self) -> bool {
        let (mut peak, mut trough) = (0.0_f64, f64::INFINITY);
        self.rates.iter().any(|&rate| {
            peak = peak.max(rate);
            if rate < COME_DOWN * peak {
                trough = trough.min(rate);
            }
            rate > 2.0 * trough && rate > CYCLE_ENDS * peak
        })
    }

    /// The rates since they began to fall, if they do so along a cosine or a line, which reach 0 at a set time.
    fn annealing(&self) -> Option<&[f64]> {
        let fall = self.rates.windows(2).rev().take_while(|pair| pair[1] < pair[0]).count();
        let descent = newest(&self.rates, 0.0, fall + 1);
        // Half-way there, they have half their height. An exponential decay, which has no end, soon has far less.
        (fall >= 3 && descent[fall / 2] >= 0.4 * descent[0]).then_some(descent)
    }

    /// An annealing ends in a restart or with the run, so a stop at its very end is wrong or saves nothing. In the
    /// first cycle, only the plan shows that others follow: the rate is near 0 at a sixth of it.
    fn is_about_to_restart(&self) -> bool {
        let Some(&[top, .., before, now]) = self.annealing() else { return false };
        let is_hasty = self.progress.is_some_and(|done| 1.0 - now / top > HASTY * done) && !self.has_restarted();
        is_hasty || now <= before / 2.0
    }

    /// Whether the best has moved much in the newest stage that has had time to pay, or since.
    fn has_stage_paid(&self) -> bool {
        let rates = &self.rates;
        let start = if self.has_restarted() {
            // A cycle pays at its end.
            let is_restart = |&at: &usize| rates[at] > rates[at - 1] && rates[at - 1] < rates[at - 2];
            (2..rates.len()).rev().filter(is_restart).nth(1).or(Some(2))
        } else {
            let is_cut = |&at: &usize| rates[at - 1] >= STEP * rates[at] && rates[at - 2] == rates[at - 1];
            let settled = rates.len() - newest(rates, 0.1, 4).len();
            (2..settled).rfind(is_cut).or_else(|| (2..rates.len()).find(is_cut))
        };
        // An evaluation is not told of the rate on its own row, so the stage began one bucket before it shows.
        start.is_some_and(|start| lowest(&self.lows[..start - 1]) - lowest(&self.lows) > PAID * self.improvement)
    }
}
