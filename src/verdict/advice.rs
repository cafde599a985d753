//! What is to be said of a run's metric, its evaluations and the rule that it is under.

use super::{Diagnostic, Verdict};
use crate::naming::{Basis, Direction, Evidence, SeriesId, Track};
use crate::rule::Reason;
use crate::store::{Added, Ending, Notice};

/// Another series has come so many times since the watched one last did, beyond its own habit.
const QUIET_FOR: usize = 3;
/// Fewer steps back than this are accidents, and not the log's habit.
const HABITUAL: usize = 3;

impl Verdict<'_> {
    /// Why the inferred metric is only a guess, if it is.
    pub fn guess(&self) -> Option<Diagnostic> {
        let (catalog, choice) = (self.log.catalog(), self.choice());
        let metric = || self.metric().unwrap_or_default().to_owned();
        match (choice.rival, catalog.evidence(choice.watched?)) {
            _ if let Direction::Guessed(mode) = choice.direction => {
                Some(Diagnostic::GuessedDirection { metric: metric(), mode })
            }
            _ if choice.basis == Basis::Named => None,
            _ if catalog.is_split_guessed(choice.watched?) => Some(Diagnostic::GuessedSplit(metric())),
            (Some(rival), _) => {
                Some(Diagnostic::RivalMetrics { metric: metric(), other: catalog.name(rival).to_owned() })
            }
            (_, Some(Evidence::Test)) => Some(Diagnostic::TestSeries(metric())),
            (_, Some(Evidence::Unmarked)) => Some(Diagnostic::UnmarkedSeries(metric())),
            _ if catalog.is_shared(choice.watched?) => Some(Diagnostic::SharedName(metric())),
            _ if self.is_misplaced(choice.watched?) => Some(Diagnostic::UnclearPositions(metric())),
            _ if self.log.lacks_rank_zero() => Some(Diagnostic::NoRankZero(metric())),
            _ => None,
        }
    }

    /// Whether most evaluations in console text displace another, or begin a run. Resumes and restarts do neither.
    fn is_misplaced(&self, id: SeriesId) -> bool {
        let (catalog, notices) = (self.log.catalog(), self.log.notices());
        let series = || self.log.runs().iter().filter_map(|run| run.get(id));
        let lengths = || series().map(|series| series.len());
        let is_habit = |count: usize, others: usize| count >= HABITUAL && count > others;
        let are_displaced = || {
            let displaced: usize = series().filter_map(|series| Some(series.displaced()?.len())).sum();
            let upsets = displaced + notices.count(Notice::Resumed);
            // One resume may undo many evaluations, so those that remain are no measure.
            let printed = catalog.printings(id).max(lengths().sum::<usize>() + upsets);
            is_habit(upsets, printed - upsets)
        };
        let are_alone = || {
            let alone = lengths().filter(|&length| length == 1).count();
            notices.count(Notice::Restarted) >= HABITUAL
                && is_habit(alone, lengths().filter(|&length| length > 1).sum())
        };
        catalog.is_printed(id) && (catalog.has_implied_epochs() || are_displaced() || are_alone())
    }

    pub fn no_direction(&self) -> Option<Diagnostic> {
        self.metric().filter(|_| self.mode().is_none()).map(|metric| Diagnostic::NoDirection(metric.to_owned()))
    }

    /// What the user has to settle about the metric, before the rule can be armed.
    pub fn question(&self) -> Option<String> {
        self.guess().or_else(|| self.no_direction()).map(|why| why.cause())
    }

    /// Why the evaluations may not be what they seem, if the rule is tripped at the newest.
    pub fn doubt(&self) -> Option<Diagnostic> {
        self.doubt_of(self.tripped()?)
    }

    /// The same, if the run were to be stopped for this reason.
    pub fn doubt_of(&self, reason: Reason) -> Option<Diagnostic> {
        let is_newest = self.rows == self.run.rows().len();
        let (shape, evaluation) = is_newest.then(|| self.judge.doubt(self.log, self.run, self.terms, reason))??;
        let line = self.run.rows().line(self.series()?.row(evaluation));
        Some(Diagnostic::Doubt { metric: self.metric()?.to_owned(), shape, line })
    }

    /// Among writers that take turns, a step back is only another's turn.
    pub fn stepping_back(&self) -> Option<Diagnostic> {
        let mut ids = [self.watched(), self.catalog().clock()].into_iter().flatten();
        let id = ids.find(|&id| self.run.is_stepping_back(id) && !self.log.hints().has_several_writers())?;
        Some(Diagnostic::SteppingBack(self.catalog().name(id).to_owned()))
    }

    /// What was done to the stored series to make the evaluations.
    pub fn readings(&self) -> impl Iterator<Item = Diagnostic> {
        let renamed = self.choice().renamed_from.zip(self.metric()).map(|(from, to)| Diagnostic::Renamed {
            from: self.log.catalog().name(from).to_owned(),
            to: to.to_owned(),
        });
        let rows = self.run.rows();
        let fillers = self.judge.fillers().iter();
        renamed.into_iter().chain(fillers.map(|&(filler, count, row)| Diagnostic::SetAside {
            filler,
            count,
            line: rows.line(row),
        }))
    }

    /// A series that the run keeps evaluating while the watched one has stopped coming, or never came.
    pub fn quiet_metric(&self) -> Option<Diagnostic> {
        let (catalog, watched) = (self.log.catalog(), self.watched()?);
        let last_row =
            |back: usize| self.run.get(watched).and_then(|series| Some(series.row(series.len().checked_sub(back)?)));
        let outruns = |&id: &_| {
            self.run.get(id).filter(|_| catalog.track(id) == Some(Track::Evaluation)).is_some_and(|other| {
                let before = |last: Option<usize>| last.map_or(0, |last| other.count_before_row(last + 1));
                other.len() - before(last_row(1))
                    >= QUIET_FOR * before(last_row(1)).saturating_sub(before(last_row(2))).max(1)
            })
        };
        let other = catalog.candidates().into_iter().find(outruns).filter(|_| !self.run.is_over())?;
        Some(Diagnostic::MetricQuiet {
            metric: catalog.name(watched).to_owned(),
            other: catalog.name(other).to_owned(),
        })
    }

    /// How the newest evaluation came.
    pub fn added(&self) -> Added {
        self.judge.added(self.run)
    }

    pub fn was_stopped(&self) -> bool {
        self.run.ending() == Some(Ending::Stopped)
    }

    /// The weightiest first.
    pub fn advice(&self) -> Vec<Diagnostic> {
        [self.caution(), self.on_short_patience(), self.on_last_weights()].into_iter().flatten().collect()
    }

    /// What is odd about the series or the direction that the user chose.
    pub fn caution(&self) -> Option<Diagnostic> {
        let (catalog, watched) = (self.log.catalog(), self.watched()?);
        let metric = catalog.name(watched).to_owned();
        let is_declared =
            self.run.fit().stated().modes.iter().any(|(name, mode)| *name == metric && Some(*mode) == self.mode());
        match catalog.meaning(watched).mode() {
            Some(usual) if Some(usual) != self.mode() && !is_declared => {
                Some(Diagnostic::AgainstName { metric, usual })
            }
            // Ultralytics' `fitness` names no split.
            _ if is_declared && metric == "fitness" => None,
            _ => catalog.is_training(watched).then_some(Diagnostic::TrainingSeries(metric)),
        }
    }

    fn on_short_patience(&self) -> Option<Diagnostic> {
        let (wait, patience) = (self.detector?.longest_recovery, self.patience());
        (wait > 0 && wait >= patience && !self.rule().needs_no_patience())
            .then_some(Diagnostic::ShortPatience { wait, patience })
    }

    fn on_last_weights(&self) -> Option<Diagnostic> {
        let (best, last) = (self.best()?, self.newest()?);
        let by = (last.value.0 - best.value.0) * self.mode()?.sign();
        let share = Some(by / best.value.0.abs()).filter(|share| share.is_finite());
        (by > 0.0 && by.is_finite()).then(|| Diagnostic::WorseLastWeights { by, share, best: best.place() })
    }
}
