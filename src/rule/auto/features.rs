//! What the model is told of a run. No feature has the metric's unit, so one model serves every metric.
//!
//! The fitting script reads them from `examples/auto_features.rs`. Changing one calls for a new fit.

use super::schedule::STEP;
use super::sketch::{Bucket, Measure, Sketch};
use super::statistics::{Line, highest, lowest, mean, median, newest, noise, smoothed};

/// Noise is taken to be at least this share of the improvement, so that ratios to it stay finite.
const LEAST_NOISE: f64 = 1e-5;

/// Named numbers in a fixed order. NaN is unknown.
pub struct Features {
    names: Vec<&'static str>,
    values: Vec<f32>,
}

impl Features {
    /// `None` until the run has improved on its first value, since that is the unit of all else.
    pub fn of(sketch: &Sketch) -> Option<Self> {
        let curve = Curve::of(sketch)?;
        let mut features = Self { names: Vec::with_capacity(80), values: Vec::with_capacity(80) };
        features.add_standing(sketch, &curve);
        features.add_records(&curve);
        features.add_trends(&curve);
        features.add_plan(sketch, &curve);
        features.add_training(&known(sketch, |bucket| bucket.training));
        features.add_rate(&known(sketch, |bucket| bucket.rate));
        features.add_surprises(&curve);
        features.add_gap(sketch);
        Some(features)
    }

    pub fn names(&self) -> &[&'static str] {
        &self.names
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }

    fn add(&mut self, name: &'static str, value: f64) {
        self.names.push(name);
        self.values.push(Some(value as f32).filter(|value| value.is_finite()).unwrap_or(f32::NAN));
    }

    fn add_standing(&mut self, sketch: &Sketch, curve: &Curve) {
        let (levels, best, improvement) = (&curve.levels, sketch.best(), sketch.improvement());
        self.add("count", sketch.evaluations() as f64);
        self.add("is_loss", f64::from(sketch.measure() == Measure::Loss));
        self.add("is_score", f64::from(matches!(sketch.measure(), Measure::Score | Measure::Reward)));
        self.add("size", best.abs() / improvement);
        self.add("room", sketch.limit().map_or(f64::NAN, |limit| (best - limit) / improvement));
        self.add("noise", curve.noise);
        self.add("noise_change", curve.noise / noise(levels).max(LEAST_NOISE));
        self.add("excess", levels[levels.len() - 1]);
        self.add("excess_in_noise", levels[levels.len() - 1] / curve.noise);
        let recent = newest(levels, 0.25, 5);
        let steps = || recent.windows(2).map(|pair| pair[1] - pair[0]);
        self.add("falls", steps().filter(|&step| step < 0.0).count() as f64 / steps().len() as f64);
        self.add("ties", steps().filter(|&step| step == 0.0).count() as f64 / steps().len() as f64);
        self.add("near_miss", lowest(newest(&curve.lows, 0.1, 3)));
        self.add("near_miss_in_noise", lowest(newest(&curve.lows, 0.1, 3)) / curve.noise);
    }

    /// How the best so far has moved.
    fn add_records(&mut self, curve: &Curve) {
        let keep_best = |best: &mut f64, &low: &f64| {
            *best = best.min(low);
            Some(*best)
        };
        let bests: Vec<_> = curve.lows.iter().scan(1.0, keep_best).collect();
        let share_within = |gain: f64| bests.iter().filter(|&&best| best <= gain).count() as f64 / bests.len() as f64;
        let wait = bests.iter().filter(|&&best| best <= 0.0).count().saturating_sub(1) as f64;
        self.add("wait", wait);
        self.add("wait_share", wait / bests.len() as f64);
        self.add("within_1_percent", share_within(0.01));
        self.add("within_5_percent", share_within(0.05));
        self.add("within_25_percent", share_within(0.25));
        let gain = |share| newest(&bests, share, 2)[0];
        for (name, share) in [
            ("gain_10", 0.1),
            ("gain_20", 0.2),
            ("gain_35", 0.35),
            ("gain_50", 0.5),
            ("gain_75", 0.75),
            ("gain_90", 0.9),
        ] {
            self.add(name, gain(share));
        }
        self.add("gain_slowing", gain(0.25) / gain(0.5));
        let recent = newest(&bests, 0.3, 4);
        self.add("records", recent.windows(2).filter(|pair| pair[1] < pair[0]).count() as f64 / recent.len() as f64);
    }

    /// How the level has moved, which a lucky best hides.
    fn add_trends(&mut self, curve: &Curve) {
        let levels = &curve.levels;
        for (share, least, [fall, sure_fall, end, end_in_scatter, scatter]) in [
            (0.1, 4, ["fall_10", "fall_10_in_scatter", "end_10", "end_10_in_scatter", "scatter_10"]),
            (0.25, 6, ["fall_25", "fall_25_in_scatter", "end_25", "end_25_in_scatter", "scatter_25"]),
            (0.5, 8, ["fall_50", "fall_50_in_scatter", "end_50", "end_50_in_scatter", "scatter_50"]),
        ] {
            let line = Line::through(newest(levels, share, least));
            self.add(fall, line.fall);
            self.add(sure_fall, line.fall / line.scatter.max(LEAST_NOISE));
            self.add(end, line.end());
            self.add(end_in_scatter, line.end() / line.scatter.max(LEAST_NOISE));
            self.add(scatter, line.scatter);
        }
        let smooth = smoothed(levels, (levels.len() / 10).max(3));
        let (floor, now) = (lowest(&smooth), smooth[smooth.len() - 1]);
        let since_floor = smooth.iter().rev().take_while(|&&level| level > floor).count();
        self.add("smooth_wait_share", since_floor as f64 / levels.len() as f64);
        self.add("smooth_rise", now - floor);
        self.add("smooth_rise_in_noise", (now - floor) / curve.noise);
        self.add("luck", floor);
        self.add("typical_excess", median(newest(levels, 0.25, 5).iter().copied()));
    }

    /// The plan, and where simple curves through the newest half would be at its end.
    fn add_plan(&mut self, sketch: &Sketch, curve: &Curve) {
        let progress = sketch.progress().filter(|&done| done > 0.0 && done <= 1.0);
        // As a multiple of the run so far. With no plan, the curves look as far ahead as the run has come.
        let ahead = progress.map_or(1.0, |done| 1.0 / done - 1.0);
        self.add("progress", progress.unwrap_or(f64::NAN));
        self.add("left", progress.map_or(f64::NAN, |_| ahead * sketch.evaluations() as f64));
        let half = newest(&curve.levels, 0.5, 8);
        let (earlier, later) = (Line::through(&half[..half.len() / 2]), Line::through(&half[half.len() / 2..]));
        let fall = earlier.mean - later.mean;
        // The two quarters' middles lie at 5/8 and 7/8 of the run.
        let by_logarithm = fall * ((1.0 + ahead) / 0.875).ln() / 1.4_f64.ln() - later.mean;
        let by_inverse = fall * (1.0 / 0.875 - 1.0 / (1.0 + ahead)) / (1.0 / 0.625 - 1.0 / 0.875) - later.mean;
        self.add("fit_line", later.fall * 4.0 * ahead - later.end());
        self.add("fit_logarithm", by_logarithm);
        self.add("fit_inverse", by_inverse);
        self.add("fit_with_luck", by_inverse + 2.0 * later.scatter);
        self.add("fit_bend", (later.fall - earlier.fall) / (later.fall.abs() + earlier.fall.abs() + curve.noise));
    }

    /// How often the run has done better than it looked like doing.
    fn add_surprises(&mut self, curve: &Curve) {
        let (mut best, mut wait, mut longest_wait, mut last_gain) = (1.0, 0.0, 0.0_f64, 0.0);
        let (mut setback, mut worst_setback) = (0.0_f64, 0.0_f64);
        for &low in &curve.lows {
            if low < best {
                (longest_wait, worst_setback) = (longest_wait.max(wait), worst_setback.max(setback));
                (last_gain, best, wait, setback) = (best - low, low, 0.0, 0.0);
            } else {
                (wait, setback) = (wait + 1.0, setback.max(low - best));
            }
        }
        self.add("longest_recovery", longest_wait / curve.lows.len() as f64);
        self.add("wait_in_recoveries", wait / (longest_wait + 1.0));
        self.add("deepest_recovery", worst_setback);
        self.add("setback", setback);
        self.add("last_gain", last_gain);
        let mut lows = curve.lows.clone();
        lows.sort_by(f64::total_cmp);
        self.add("runner_up", lows[1]);
        self.add("fifth_best", lows[4.min(lows.len() - 1)]);
        self.add("worst", lows[lows.len() - 1] - 1.0);
        self.add("after_first", curve.lows[1].min(1.0));
        self.add("roughness", curve.noise / Line::through(newest(&curve.levels, 0.5, 8)).scatter.max(LEAST_NOISE));
    }

    /// How validation follows training.
    fn add_gap(&mut self, sketch: &Sketch) {
        let is_loss = sketch.measure() == Measure::Loss;
        let ratios = known(sketch, |bucket| if is_loss { (bucket.level / bucket.training).ln() } else { f64::NAN });
        self.add("gap", mean(newest(&ratios, 0.1, 2)));
        self.add("gap_growth", -Line::through(newest(&ratios, 0.5, 4)).fall);
        let training = known(sketch, |bucket| bucket.training);
        let fall = |values: &[f64]| Line::through(newest(values, 0.5, 6)).fall;
        self.add("transfer", fall(&known(sketch, |bucket| bucket.level)) / sketch.best().abs());
        self.add("train_noise", noise(newest(&training, 0.3, 8)) / fall(&training).abs());
    }

    fn add_training(&mut self, training: &[f64]) {
        let (first, now) = (training.first().copied().unwrap_or(f64::NAN), mean(newest(training, 0.05, 1)));
        let whole = highest(training) - lowest(training);
        let fall = |share| Line::through(newest(training, share, 4)).fall;
        self.add("train_left", now / first);
        self.add("train_fall_10", fall(0.1) / whole);
        self.add("train_fall_25", fall(0.25) / whole);
        self.add("train_fall_50", fall(0.5) / whole);
        self.add("train_pace", fall(0.25) / now.abs());
        self.add("train_excess", (now - lowest(training)) / whole);
    }

    fn add_rate(&mut self, rates: &[f64]) {
        let now = rates.last().copied().unwrap_or(f64::NAN);
        let before = |share| newest(rates, share, 2).first().copied().unwrap_or(f64::NAN);
        let since_cut = rates.windows(2).rev().take_while(|pair| pair[0] < STEP * pair[1]).count();
        self.add("rate", now / highest(rates));
        self.add("rate_change_10", now / before(0.1));
        self.add("rate_change_50", now / before(0.5));
        self.add("rate_since_cut", since_cut as f64 / rates.len() as f64);
    }
}

/// One part of each bucket, where it is known.
pub(super) fn known(sketch: &Sketch, part: impl Fn(&Bucket) -> f64) -> Vec<f64> {
    sketch.buckets().iter().map(part).filter(|value| value.is_finite()).collect()
}

/// The finite values, scaled so that the first is 1 and the best is 0.
pub(super) struct Curve {
    lows: Vec<f64>,
    pub levels: Vec<f64>,
    /// Of late.
    pub noise: f64,
}

impl Curve {
    pub fn of(sketch: &Sketch) -> Option<Self> {
        let (best, improvement) = (sketch.best(), sketch.improvement());
        let levels = known(sketch, |bucket| (bucket.level - best) / improvement);
        let lows = known(sketch, |bucket| (bucket.lowest - best) / improvement);
        let noise = noise(newest(&levels, 0.3, 8)).max(LEAST_NOISE);
        (improvement > 0.0 && levels.len() >= 3 && lows.len() >= 3).then_some(Self { lows, levels, noise })
    }
}
