//! A run in fewer than 128 buckets, so that a decision costs the same at any length.
//!
//! Buckets hold one evaluation at first, and twice as many each time that they run out. A sketch depends only on
//! the evaluations that it covers, not on how it was grown, so a live run and its log get the same one.

use std::ops::Range;

const MOST_BUCKETS: usize = 128;
/// A bucket's level is the mean of at most so many of its values.
const SAMPLES: usize = 8;
/// A first value is far off if all later steps make less than this share of the improvement.
const AFTER_FAR_OFF: f64 = 0.25;

/// What kind of number is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Loss,
    /// Anything else that is better when lower.
    Error,
    /// A share or a percentage, if its values look like one.
    Score,
    /// Better when higher, without end.
    Reward,
}

/// A run's past. Evaluations count from 0, and values are signed so that lower is better.
pub trait History {
    fn measure(&self) -> Measure;
    fn value(&self, at: usize) -> f64;
    /// Of the finite values. Infinite if there is none.
    fn lowest(&self, range: Range<usize>) -> f64;
    /// The training loss's level while these evaluations were made.
    fn training(&self, range: Range<usize>) -> Option<f64>;
    /// The learning rate that led up to an evaluation.
    fn rate(&self, at: usize) -> Option<f64>;
    /// The share of the plan that was done by an evaluation.
    fn progress(&self, at: usize) -> Option<f64>;
}

/// NaN stands for what is unknown or not finite.
#[derive(Clone, Copy)]
pub(super) struct Bucket {
    pub lowest: f64,
    pub level: f64,
    pub training: f64,
    pub rate: f64,
}

impl Bucket {
    fn of(history: &impl History, range: Range<usize>) -> Self {
        let samples = range.clone().rev().step_by(range.len().div_ceil(SAMPLES)).map(|at| history.value(at));
        let (sum, count) = samples
            .filter(|value| value.is_finite())
            .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
        let lowest = history.lowest(range.clone());
        let known = |value: Option<f64>| value.filter(|value| value.is_finite()).unwrap_or(f64::NAN);
        Self {
            lowest: known(Some(lowest)),
            level: known(Some(if count > 0.0 { sum / count } else { lowest })),
            rate: known(history.rate(range.end - 1)),
            training: known(history.training(range)),
        }
    }
}

#[derive(Clone)]
pub struct Sketch {
    buckets: Vec<Bucket>,
    width: usize,
    measure: Measure,
    /// The first two finite values, from which improvement is measured.
    opening: Vec<f64>,
    progress: Option<f64>,
}

impl Sketch {
    /// Of as many of the first `count` evaluations as fill whole buckets.
    pub fn of(history: &impl History, count: usize) -> Self {
        let width = (count / MOST_BUCKETS + 1).next_power_of_two();
        let mut sketch =
            Self { buckets: Vec::new(), width, measure: history.measure(), opening: Vec::new(), progress: None };
        (0..count / width).for_each(|_| sketch.add_bucket(history));
        sketch.progress = sketch.evaluations().checked_sub(1).and_then(|newest| history.progress(newest));
        sketch
    }

    /// Adds a bucket, if `count` evaluations fill one more.
    pub fn grow(&mut self, history: &impl History, count: usize) -> bool {
        let end = self.evaluations() + self.width;
        if end > count {
            return false;
        }
        if self.buckets.len() + 1 == MOST_BUCKETS {
            *self = Self::of(history, end);
        } else {
            self.add_bucket(history);
            self.progress = history.progress(end - 1);
        }
        true
    }

    fn add_bucket(&mut self, history: &impl History) {
        let range = self.evaluations()..self.evaluations() + self.width;
        let bucket = Bucket::of(history, range.clone());
        if bucket.lowest.is_finite() {
            let finite = range.map(|at| history.value(at)).filter(|value| value.is_finite());
            self.opening.extend(finite.take(2 - self.opening.len()));
        }
        self.buckets.push(bucket);
    }

    /// How many it covers.
    pub fn evaluations(&self) -> usize {
        self.buckets.len() * self.width
    }

    pub(super) fn buckets(&self) -> &[Bucket] {
        &self.buckets
    }

    pub(super) fn measure(&self) -> Measure {
        self.measure
    }

    pub(super) fn progress(&self) -> Option<f64> {
        self.progress
    }

    /// How many evaluations fell in buckets with a finite value.
    pub(super) fn evidence(&self) -> usize {
        self.buckets.iter().filter(|bucket| bucket.lowest.is_finite()).count() * self.width
    }

    pub(super) fn best(&self) -> f64 {
        self.buckets.iter().map(|bucket| bucket.lowest).fold(f64::INFINITY, f64::min)
    }

    /// From the first value to the best.
    pub(super) fn improvement(&self) -> f64 {
        self.opening.first().map_or(0.0, |first| first - self.best())
    }

    /// The improvement without its first step.
    pub(super) fn later_improvement(&self) -> f64 {
        self.opening.get(1).map_or(0.0, |second| second - self.best()).min(self.improvement())
    }

    /// As when an untrained model is evaluated.
    pub(super) fn is_first_far_off(&self) -> bool {
        self.later_improvement() < AFTER_FAR_OFF * self.improvement()
    }

    /// The value that cannot be beaten, where the measure seems to have one.
    pub(super) fn limit(&self) -> Option<f64> {
        let best = self.best();
        match self.measure {
            Measure::Loss | Measure::Error => (best >= 0.0).then_some(0.0),
            Measure::Score => [-1.0, -100.0].into_iter().find(|&limit| (limit..=0.0).contains(&best)),
            Measure::Reward => None,
        }
    }
}
