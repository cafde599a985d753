//! What is kept of a run's evaluations.

/// A kept point lies this much further than the one before, so a million evaluations leave under 400 points.
const SPACING: f64 = 1.0 + 1.0 / 32.0;
/// Two runs can compute the same progress with different rounding.
const ROUNDING: f64 = 1.0 + 1e-9;

/// The state of a run after one evaluation. Until a value has been finite, `value` and `best` are infinite.
#[derive(Clone, Copy)]
struct Point {
    progress: f64,
    /// The newest finite value.
    value: f64,
    best: f64,
    /// The sum of every change for the worse so far.
    setbacks: f64,
    evaluations: f64,
}

/// How a run has moved since half of its progress. Neither figure is negative.
#[derive(Clone, Copy, Default)]
pub(super) struct Trend {
    pub gain: f64,
    /// The mean change for the worse, per evaluation.
    pub noise: f64,
}

/// A run's evaluations as the rule compares them. Values are signed so that lower is better.
#[derive(Clone, Default)]
pub struct Course {
    /// In order of progress. The first and the newest evaluation are always among them.
    points: Vec<Point>,
    /// The progress at which the best value was first seen.
    peak: f64,
    not_finite_streak: usize,
    learning_rate: Option<f64>,
}

impl Course {
    pub fn new(learning_rate: Option<f64>) -> Self {
        Self { learning_rate: learning_rate.filter(|&rate| rate > 0.0), ..Self::default() }
    }

    /// How many times slower it is meant to learn than the other, if it is.
    pub(super) fn slowness(&self, other: &Self) -> Option<f64> {
        Some(other.learning_rate? / self.learning_rate?).filter(|&times| times > 1.0)
    }

    /// `progress` never falls. It is a share of the plan under `Scale::Plan`, else epochs, steps or evaluations.
    pub fn push(&mut self, progress: f64, value: f64) {
        let start = Point { progress, value: f64::INFINITY, best: f64::INFINITY, setbacks: 0.0, evaluations: 0.0 };
        let mut point = self.points.last().copied().unwrap_or(start);
        point.progress = progress;
        point.evaluations += 1.0;
        if value.is_finite() {
            point.setbacks += (value - point.value).max(0.0);
            point.value = value;
            if value < point.best {
                point.best = value;
                self.peak = progress;
            }
            self.not_finite_streak = 0;
        } else {
            self.not_finite_streak += 1;
        }
        match &mut self.points[..] {
            [.., kept, newest] if newest.progress <= kept.progress * SPACING => *newest = point,
            _ => self.points.push(point),
        }
    }

    pub fn evaluations(&self) -> usize {
        self.points.last().map_or(0, |point| point.evaluations as usize)
    }

    /// That of the newest evaluation, or 0.
    pub fn progress(&self) -> f64 {
        self.points.last().map_or(0.0, |point| point.progress)
    }

    /// The lowest finite value.
    pub fn best(&self) -> Option<f64> {
        self.points.last().map(|point| point.best).filter(|best| best.is_finite())
    }

    pub(super) fn peak(&self) -> f64 {
        self.peak
    }

    pub(super) fn not_finite_streak(&self) -> usize {
        self.not_finite_streak
    }

    pub(super) fn has_reached(&self, progress: f64) -> bool {
        !self.points.is_empty() && self.progress() * ROUNDING >= progress
    }

    /// The best value known at `progress`, or infinity. Between points it is the older one's, so it never flatters.
    pub(super) fn best_by(&self, progress: f64) -> f64 {
        let known = self.points.partition_point(|point| point.progress <= progress * ROUNDING);
        self.points[..known].last().map_or(f64::INFINITY, |point| point.best)
    }

    /// The progress at which the run got better than `value`, interpolated between two points.
    pub(super) fn passed(&self, value: f64) -> Option<f64> {
        let (worse, better) = self.points.split_at(self.points.partition_point(|point| point.best >= value));
        let after = better.first()?;
        Some(match worse.last() {
            Some(before) if before.best.is_finite() => {
                between(before.progress, after.progress, (before.best - value) / (before.best - after.best))
            }
            _ => after.progress,
        })
    }

    pub(super) fn trend(&self) -> Trend {
        let Some(now) = self.points.last() else { return Trend::default() };
        let half = now.progress / 2.0;
        let next = self.points.partition_point(|point| point.progress < half || !point.value.is_finite());
        let Some(after) = self.points.get(next) else { return Trend::default() };
        let before = self.points[..next].last().filter(|point| point.value.is_finite()).unwrap_or(after);
        let span = after.progress - before.progress;
        let share = if span > 0.0 { (half - before.progress) / span } else { 0.0 };
        let evaluations = now.evaluations - between(before.evaluations, after.evaluations, share);
        Trend {
            gain: (between(before.value, after.value, share) - now.value).max(0.0),
            noise: (now.setbacks - between(before.setbacks, after.setbacks, share)).max(0.0) / evaluations.max(1.0),
        }
    }
}

fn between(from: f64, to: f64, share: f64) -> f64 {
    from + share * (to - from)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn course(values: &[f64]) -> Course {
        let mut course = Course::default();
        values.iter().zip(1..).for_each(|(&value, epoch)| course.push(f64::from(epoch), value));
        course
    }

    #[test]
    fn a_long_run_keeps_few_points_and_its_best() {
        let values: Vec<f64> = (1..=1_000_000).map(|step| if step == 777_777 { -1.0 } else { 1.0 }).collect();
        let course = course(&values);
        assert!(course.points.len() < 400);
        assert_eq!((course.evaluations(), course.progress(), course.peak()), (1_000_000, 1e6, 777_777.0));
        assert_eq!((course.best_by(777_776.0), course.best_by(830_000.0)), (1.0, -1.0));
    }

    #[test]
    fn the_moment_of_passing_is_interpolated() {
        let course = course(&[f64::NAN, 8.0, 4.0, 6.0]);
        assert_eq!([9.0, 7.0, 4.0].map(|value| course.passed(value)), [Some(2.0), Some(2.25), None]);
    }

    #[test]
    fn the_trend_covers_the_newer_half() {
        let cases: [(&str, &[f64], f64, f64); 6] = [
            ("empty", &[], 0.0, 0.0),
            ("falling", &[20.0, 8.0, 6.0, 5.0], 3.0, 0.0),
            ("half lies between two evaluations", &[8.0, 6.0, 5.0], 2.0, 0.0),
            ("noisy", &[1.0, 5.0, 8.0, 5.0], 0.0, 1.5),
            ("finite only lately", &[f64::NAN, f64::NAN, 6.0, 5.0], 1.0, 0.0),
            ("newest not finite", &[9.0, 8.0, 6.0, f64::INFINITY], 2.0, 0.0),
        ];
        for (name, values, gain, noise) in cases {
            let trend = course(values).trend();
            assert_eq!((trend.gain, trend.noise), (gain, noise), "{name}");
        }
    }
}
