//! Keeps a run's choice of metric, its evaluations and its detector in step with the run.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use super::curve::{Curve, Doubt, Evaluations, Filler, Sieve};
use super::past::Past;
use super::spikes::Spike;
use super::tally::Tally;
use crate::naming::{Basis, Choice, Facts, Overrides, SeriesId};
use crate::rule::auto::Forecast;
use crate::rule::{Reason, Rule};
use crate::store::{Added, Log, RecordNumber, Revision, Run, Series};

/// What a run is judged under.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub rule: &'a Rule,
    pub overrides: &'a Overrides,
}

impl Terms<'_> {
    /// Whether every evaluation is taken as it was logged.
    fn trusts(self, run: &Run) -> bool {
        self.overrides.trust_curve || run.fit().is_from_callback()
    }
}

#[derive(Clone, Default)]
pub struct Judge {
    choice: Choice,
    /// The inferred metric by name, which outlasts a new reading of the log.
    pinned: Option<String>,
    /// The run and its watched series, as they were when last judged.
    judged: Option<(RangeInclusive<RecordNumber>, Revision)>,
    /// Drawn anew with each reading of the log, and shared by copies.
    reading: u64,
    /// Where they differ from the stored series.
    evaluations: Option<Box<Evaluations>>,
    tally: Tally,
    /// Worked out when first asked for, since most verdicts are never acted on.
    doubt: OnceLock<Option<Doubt>>,
    /// The same, and kept while only training rows come, since each frame asks twice.
    forecast: OnceLock<Option<Forecast>>,
    forecast_basis: Option<ForecastBasis>,
    spikes: OnceLock<Vec<Spike>>,
    /// Those found on disk, each with the row of its evaluation, the best first.
    checkpoints: Vec<(usize, String)>,
}

#[derive(Clone, PartialEq)]
struct ForecastBasis {
    evaluations: usize,
    choice: Choice,
    rule: Rule,
    plan: (Option<f64>, Option<f64>),
}

impl Judge {
    /// Whether the run has changed since it was last judged.
    pub fn is_behind(&self, run: &Run) -> bool {
        self.judged.as_ref().is_none_or(|(span, _)| *span != run.span())
    }

    /// Judges what is new in the run, or all of it under new terms.
    pub fn catch_up(&mut self, log: &Log, run: &Run, terms: Terms) {
        self.catch_up_to(log, run, terms, usize::MAX);
    }

    /// The same, but no further than so many evaluations. Returns whether that was all, and so makes a verdict.
    pub fn catch_up_to(&mut self, log: &Log, run: &Run, terms: Terms, reach: usize) -> bool {
        if self.judged.is_none() {
            self.reading = fastrand::u64(..);
        }
        let catalog = log.catalog();
        let rows = |id| run.get(id).map(|series| series.row(0)..=series.row(series.len() - 1));
        let points = |id| run.get(id).map_or(0, Series::len);
        let ends = |id| run.get(id).map(|series| (series.values().get(0), series.values().get(series.len() - 1)));
        let pinned = self.pinned.as_deref().and_then(|name| catalog.find(name)).filter(|&id| run.get(id).is_some());
        let facts = Facts {
            overrides: terms.overrides,
            stated: run.fit().stated(),
            pinned,
            rows: &rows,
            points: &points,
            ends: &ends,
        };
        let before = std::mem::replace(&mut self.choice, Choice::of(catalog, &facts));
        let stored = self.choice.watched.and_then(|id| run.get(id));
        let mut unchanged = match (&self.judged, stored) {
            (Some((span, revision)), Some(stored))
                if span.start() == run.span().start() && before.watched == self.choice.watched =>
            {
                stored.unchanged_since(*revision)
            }
            _ => 0,
        };
        self.judged = Some((run.span(), stored.map(Series::revision).unwrap_or_default()));

        let is_trusted = terms.trusts(run);
        let is_loss = self.choice.watched.is_some_and(|id| catalog.meaning(id).is_loss());
        let sieve = match (stored, self.choice.mode()) {
            (Some(stored), Some(mode)) if !is_trusted => Sieve::of(run, stored, mode, is_loss),
            _ => Sieve::default(),
        };
        let earlier = self.choice.renamed_from.and_then(|id| run.get(id));
        match stored.filter(|_| earlier.is_some() || !sieve.keeps_all()) {
            Some(stored) => {
                unchanged = self.evaluations.get_or_insert_default().catch_up(earlier, stored, sieve, unchanged)
            }
            None if self.evaluations.take().is_some() => unchanged = 0,
            None => {}
        }
        let series = self.evaluations.as_deref().map_or(stored, Evaluations::series);
        let past = series.and_then(|series| Past::new(catalog, run, series, &self.choice, terms.rule));
        self.tally.catch_up(run, series, past, terms.rule, self.choice.mode(), unchanged..reach);
        (self.doubt, self.spikes) = Default::default();
        let evaluations = series.map_or(0, Series::len);
        let basis = Some(ForecastBasis { evaluations, choice: self.choice, rule: *terms.rule, plan: run.plan() });
        if unchanged < evaluations || basis != self.forecast_basis {
            (self.forecast, self.forecast_basis) = (OnceLock::new(), basis);
        }
        !self.tally.is_short_of(evaluations)
    }

    /// The log has been read anew. Only what the user did is kept.
    pub fn forget(&mut self) {
        self.judged = None;
    }

    /// A judge of the same run under other terms.
    pub fn trial(&self, log: &Log, run: &Run, terms: Terms) -> Self {
        let mut trial = self.clone();
        trial.catch_up(log, run, terms);
        trial
    }

    /// Whether it is a copy of `other` that can still catch up with the same run.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let is_same = self.reading == other.reading && self.resets() == other.resets() && self.pinned == other.pinned;
        is_same && other.judged.is_some()
    }

    /// Keeps the inferred metric whatever series appear later.
    pub fn pin(&mut self, log: &Log) {
        self.pinned = self.choice.renamed_from.or(self.choice.watched).map(|id| log.catalog().name(id).to_owned());
        self.choice.basis = Basis::Pinned;
    }

    pub fn unpin(&mut self) {
        self.pinned = None;
    }

    /// Zeroes the counter by hand.
    pub fn reset(&mut self) {
        self.tally.reset();
        self.doubt = OnceLock::from(None);
    }

    /// The numbers of evaluations after which that was done.
    pub fn resets(&self) -> &[usize] {
        self.tally.own_resets()
    }

    /// As another process has them. It must catch up again.
    pub fn set_resets(&mut self, resets: Vec<usize>) {
        if resets != self.resets() {
            (self.tally, self.judged) = (Tally::with_resets(resets), None);
        }
    }

    /// Returns whether they are others than before.
    pub fn set_checkpoints(&mut self, checkpoints: Vec<(usize, String)>) -> bool {
        std::mem::replace(&mut self.checkpoints, checkpoints) != self.checkpoints
    }

    pub(super) fn checkpoints(&self) -> &[(usize, String)] {
        &self.checkpoints
    }

    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    /// At the newest evaluation.
    pub(super) fn forecast(&self, work_out: impl FnOnce() -> Option<Forecast>) -> Option<Forecast> {
        *self.forecast.get_or_init(work_out)
    }

    /// In all the rows.
    pub(super) fn spikes(&self, find: impl FnOnce() -> Vec<Spike>) -> &[Spike] {
        self.spikes.get_or_init(find)
    }

    pub(super) fn tally(&self) -> &Tally {
        &self.tally
    }

    /// A series of the run as it is judged and drawn.
    pub fn series<'a>(&'a self, run: &'a Run, id: SeriesId) -> Option<&'a Series> {
        match &self.evaluations {
            Some(evaluations) if Some(id) == self.choice.watched => evaluations.series(),
            _ => run.get(id),
        }
    }

    /// How the newest evaluation came.
    pub(super) fn added(&self, run: &Run) -> Added {
        match (self.choice.watched.map(|id| run.added(id)).unwrap_or_default(), &self.evaluations) {
            (Added::By(_), Some(evaluations)) => evaluations.added(),
            (added, _) => added,
        }
    }

    pub(super) fn fillers(&self) -> &[(Filler, usize, usize)] {
        self.evaluations.as_deref().map_or(&[], Evaluations::fillers)
    }

    /// What would hold a stop for this reason.
    pub(super) fn doubt(&self, log: &Log, run: &Run, terms: Terms, reason: Reason) -> Option<Doubt> {
        match reason {
            _ if terms.trusts(run) => None,
            Reason::Pruned => self.find_doubt(log, run, reason),
            _ => *self.doubt.get_or_init(|| self.find_doubt(log, run, reason)),
        }
    }

    fn find_doubt(&self, log: &Log, run: &Run, reason: Reason) -> Option<Doubt> {
        let (catalog, watched) = (log.catalog(), self.choice.watched?);
        let series = self.series(run, watched)?;
        let detector = self.tally.after(Some(series), usize::MAX)?;
        let train =
            catalog.train_loss().filter(|&id| id != watched).and_then(|id| run.get(id).zip(catalog.meaning(id).mode()));
        let (displaced, is_loss) = (run.get(watched)?.displaced(), catalog.meaning(watched).is_loss());
        let others = catalog.candidates().into_iter().filter(|&id| id != watched);
        let others = others.filter_map(|id| run.get(id).zip(catalog.meaning(id).mode())).collect();
        let direction = self.choice.direction;
        Curve { run, series, displaced, train, others, detector: &detector, direction, is_loss }.doubt(reason)
    }
}
