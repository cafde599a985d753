//! Is the run still improving? It is said to people, and decides nothing.

use super::{Spike, Verdict};

/// As a share of the improvement so far.
const LITTLE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trend {
    TooEarly,
    Improving,
    /// The newest evaluation is a new best, but little more is expected.
    Barely,
    /// It has yet to come back from this, or to its best after it.
    Spiked(Spike),
    /// No new best for one evaluation, or for no longer than it has come back from before.
    Paused,
    /// No new best, and hardly worse either.
    Level,
    Worse,
    Overfitting,
    NotFinite,
}

impl Trend {
    pub fn has_stopped_improving(self) -> bool {
        matches!(self, Self::Level | Self::Worse | Self::Overfitting | Self::NotFinite)
    }
}

impl Verdict<'_> {
    pub fn trend(&self) -> Trend {
        let Some(detector) = self.detector.filter(|_| self.evaluations > self.rule().start_from.max(1)) else {
            return Trend::TooEarly;
        };
        // After the counter is reset by hand, the best is as old as it was.
        let since = self.since_best();
        let is_in_shadow =
            |spike: &Spike| spike.recovery.is_none_or(|end| self.evaluations - end <= 1 + end - spike.peak);
        let is_usual_pause =
            || since <= detector.longest_recovery && 4 * since < self.evaluations && !self.has_little_to_gain();
        match () {
            () if self.newest().is_some_and(|newest| !newest.value.0.is_finite()) => Trend::NotFinite,
            () if since == 0 && self.has_little_to_gain() => Trend::Barely,
            () if since == 0 => Trend::Improving,
            () if let Some(spike) = self.spike_since_best().filter(is_in_shadow) => Trend::Spiked(spike),
            () if since == 1 || is_usual_pause() => Trend::Paused,
            () if self.newest().is_some_and(|newest| self.is_near_best(newest.value.0)) => Trend::Level,
            () if self.gap().is_some_and(|gap| gap.is_overfitting) => Trend::Overfitting,
            () => Trend::Worse,
        }
    }

    /// How many evaluations have brought no new best.
    pub fn since_best(&self) -> usize {
        let since = self.detector.and_then(|detector| detector.best).map_or(0, |best| self.evaluations - best);
        since.max(self.wait())
    }

    /// By its forecast.
    pub fn has_little_to_gain(&self) -> bool {
        self.forecast().is_some_and(|forecast| self.is_near_best(forecast.low) && self.is_near_best(forecast.high))
    }

    fn is_near_best(&self, value: f64) -> bool {
        let ends = self.point(1).zip(self.optimum()).map(|(first, best)| (first.value.0, best.value.0));
        ends.is_some_and(|(first, best)| (value - best).abs() <= LITTLE * (first - best).abs())
    }

    /// "3 epochs", or "3 evaluations" where those are not the same.
    pub fn count_in_words(&self, evaluations: usize) -> String {
        crate::text::count(evaluations, self.noun())
    }

    pub fn noun(&self) -> &'static str {
        if self.epochs_per_evaluation() == Some(1.0) { "epoch" } else { "evaluation" }
    }
}
