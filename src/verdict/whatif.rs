//! What each patience would have saved and cost.

use serde::Serialize;

use super::{Judge, Number, Point, Verdict};
use crate::rule::{PatienceTable, Rule, Trip};

#[derive(Clone, Copy, Serialize)]
pub struct Outcome<'a> {
    /// `None` for `--auto`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patience: Option<usize>,
    /// `None` if the run would have gone on to its end.
    pub stop: Option<Point<'a>>,
    pub best: Option<Point<'a>>,
    /// See [`Verdict::saving_at`].
    pub saved: Number,
    pub saved_seconds: Option<Number>,
    /// How much worse the kept value is than the best of the whole run.
    pub lost: Option<Number>,
}

/// How much worse than a run's best the kept value may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// In the metric's units.
    Amount(f64),
    /// Of the best value.
    Percent(f64),
}

impl Tolerance {
    pub fn beside(self, best: f64) -> f64 {
        match self {
            Self::Amount(amount) => amount,
            Self::Percent(percent) => best.abs() * percent / 100.0,
        }
    }

    pub fn describe(self) -> String {
        match self {
            Self::Amount(amount) => crate::text::exact(amount),
            Self::Percent(percent) => format!("{}%", crate::text::exact(percent)),
        }
    }
}

pub struct WhatIf<'a> {
    pub verdict: Verdict<'a>,
    pub patiences: PatienceTable,
}

impl<'a> WhatIf<'a> {
    pub fn new(verdict: Verdict<'a>) -> Self {
        Self { verdict, patiences: verdict.patiences() }
    }

    /// From this patience on, the outcome no longer changes.
    pub fn last_patience(&self) -> usize {
        self.patiences.last_patience()
    }

    pub fn outcome(&self, patience: usize) -> Outcome<'a> {
        self.outcome_of(Some(patience), self.patiences.trip(patience))
    }

    /// The run's rule with `--auto` in place of its patience.
    pub fn auto_rule(&self) -> Rule {
        Rule {
            auto: true,
            prune: false,
            preview: true,
            adaptive: None,
            target: None,
            diverge: None,
            ..*self.verdict.rule()
        }
    }

    /// `judge` has caught up under [`Self::auto_rule`].
    pub fn auto_trip(&self, judge: &Judge) -> Option<Trip> {
        judge.tally().after(self.verdict.series(), self.verdict.evaluations)?.first_trip
    }

    pub fn outcome_of(&self, patience: Option<usize>, trip: Option<Trip>) -> Outcome<'a> {
        let verdict = &self.verdict;
        let kept = trip.map_or(verdict.detector.and_then(|detector| detector.best), |trip| trip.best);
        let best = kept.and_then(|kept| verdict.bare_point(kept));
        let end = trip.map_or(verdict.evaluations, |trip| trip.evaluation);
        let time = |evaluation: usize| verdict.run.time(verdict.series()?, evaluation.checked_sub(1)?);
        let lost =
            || Some((best?.value.0 - verdict.bare_point(verdict.detector?.optimum?)?.value.0) * verdict.mode()?.sign());
        Outcome {
            patience,
            stop: trip.and_then(|trip| verdict.bare_point(trip.evaluation)),
            best,
            saved: Number(trip.map_or(0.0, |trip| verdict.saving_at(trip.evaluation))),
            saved_seconds: time(verdict.evaluations)
                .zip(time(end))
                .map(|(last, end)| Number(last - end))
                .filter(|seconds| seconds.0 >= 0.0),
            lost: lost().map(Number),
        }
    }

    pub fn is_within(&self, outcome: &Outcome, tolerance: Tolerance) -> bool {
        let best = self.verdict.detector.and_then(|detector| self.verdict.bare_point(detector.optimum?));
        outcome.lost.zip(best).is_some_and(|(lost, best)| lost.0 <= tolerance.beside(best.value.0))
    }

    /// The smallest patience that loses no more than `tolerance`. Waiting longer never keeps worse weights.
    pub fn smallest_within(&self, tolerance: Tolerance) -> Option<usize> {
        let loses_more = |patience| !self.is_within(&self.outcome(patience), tolerance);
        Some(crate::store::partition(1..self.last_patience() + 1, loses_more))
            .filter(|&patience| patience <= self.last_patience())
    }

    /// About `count` patience values that show the whole picture: the small ones, and then rounder ones.
    pub fn highlights(&self, count: usize) -> Vec<usize> {
        let last = self.last_patience();
        let round = (0..12).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.saturating_pow(power)));
        let mut chosen: Vec<_> =
            if last <= count { (1..=last).collect() } else { (1..=count / 2).chain(round).collect() };
        chosen.extend(
            [last, self.verdict.rule().patience.max(1)].into_iter().chain(self.smallest_within(Tolerance::Amount(0.0))),
        );
        chosen.retain(|&patience| patience <= last || patience == self.verdict.rule().patience);
        chosen.sort_unstable();
        chosen.dedup();
        chosen
    }
}
