//! A log's runs, and what is watched in them.

use std::cmp::Ordering;

use super::headings::Headings;
use super::routine::Routine;
use super::row::{Row, RowReader};
use super::run_index::RunIndex;
use super::{Catalog, Ending, Evidence, Notices, Overrides, Run, SeriesId};
use crate::format::Keys;
use crate::naming::Mode;
use crate::{limits, text};

#[derive(Clone)]
pub struct Log {
    pub catalog: Catalog,
    /// In order of first row.
    pub runs: Vec<Run>,
    pub notices: Notices,
    /// Records taken so far, not counting a row that may yet grow.
    pub records: u64,
    /// The field that tells bags apart, once one has been seen.
    pub bag_field: Option<String>,
    /// The trainer has said that the whole job is over.
    pub ending: Option<Ending>,
    /// The number of the record that last said so.
    pub ended_at: u64,
    /// It has more runs or series than the limits allow, and the rest is not read.
    pub is_full: bool,
    overrides: Overrides,
    /// The inferred metric, once a stop may depend on it.
    pinned: Option<String>,
    pub(super) reader: RowReader,
    /// Kept for its buffer.
    pub(super) row: Option<Box<Row>>,
    pub(super) routine: Routine,
    pub(super) owners: RunIndex,
    pub(super) headings: Headings,
    pub(super) series_slots: usize,
    /// The rank whose rows count.
    pub(super) rank: Option<f64>,
}

impl Log {
    /// `file_stem` may say what the series' own names do not.
    pub fn new(keys: Keys, overrides: Overrides, file_stem: &str) -> Self {
        Self {
            catalog: Catalog::new(file_stem),
            runs: Vec::new(),
            notices: Notices::default(),
            records: 0,
            bag_field: None,
            ending: None,
            ended_at: 0,
            is_full: false,
            reader: RowReader::new(keys, &overrides),
            overrides,
            pinned: None,
            row: None,
            routine: Routine::default(),
            owners: RunIndex::default(),
            headings: Headings::default(),
            series_slots: 0,
            rank: None,
        }
    }

    /// Goes on with records from another file.
    pub fn switch_keys(&mut self, keys: Keys) {
        self.reader = RowReader::new(keys, &self.overrides);
        self.routine.fields.clear();
    }

    pub fn overrides(&self) -> &Overrides {
        &self.overrides
    }

    /// Watches another series, or in another direction, from now on.
    pub fn watch(&mut self, metric: Option<String>, mode: Option<Mode>) {
        if metric != self.overrides.metric {
            self.pinned = None;
        }
        (self.overrides.metric, self.overrides.mode) = (metric, mode);
        self.choose_again();
    }

    /// Keeps an inferred metric whatever series appear later, or lets it go.
    pub fn pin(&mut self, metric: Option<String>) {
        if metric != self.pinned {
            self.pinned = metric;
            self.choose_again();
        }
    }

    pub fn pinned(&self) -> Option<&String> {
        self.pinned.as_ref()
    }

    pub(super) fn settled(&self) -> Overrides {
        Overrides { metric: self.overrides.metric.clone().or_else(|| self.pinned.clone()), ..self.overrides.clone() }
    }

    fn choose_again(&mut self) {
        self.routine.fields.clear();
        let before = self.catalog.choice.watched;
        self.catalog.choose(&self.settled());
        self.after_choosing(before);
    }

    pub(super) fn after_choosing(&mut self, watched_before: Option<SeriesId>) {
        if watched_before != self.catalog.choice.watched {
            for run in &mut self.runs {
                (run.unchanged, run.arrived_at, run.habits) = Default::default();
            }
        }
    }

    pub fn metric(&self) -> Option<&str> {
        self.catalog.choice.watched.map(|id| self.catalog.name(id))
    }

    /// Of the watched series or, with none, of the training series.
    pub fn mode(&self) -> Option<Mode> {
        self.catalog.choice.mode
    }

    /// Why the inferred metric is only a guess, if it is.
    pub fn doubt(&self) -> Option<String> {
        let watched = self.catalog.choice.watched.filter(|_| self.overrides.metric.is_none())?;
        let entry = self.catalog.entry(watched);
        let (name, mut current) = (&entry.name, self.runs.iter().rev().take(64).filter(|run| !run.is_superseded));
        let suspicion = current.find_map(|run| run.habits.suspicion(run.count(Some(watched)), &entry.meaning));
        let why = match (self.catalog.choice.rival, self.catalog.evidence(watched)) {
            (Some(rival), _) => format!("{name} and {} have an equal claim to be watched", self.catalog.name(rival)),
            (_, Some(Evidence::Test)) => format!("{name} is named as a test series, not a validation one"),
            (_, Some(Evidence::Unmarked)) => format!("nothing says that {name} is a validation series"),
            _ if let Some(habit) = suspicion => format!("{name} {habit}"),
            _ if self.rank.is_some_and(|rank| rank != 0.0) => "no row is from rank 0".to_owned(),
            _ => return None,
        };
        Some(format!("{why}; to confirm it, pass --metric {}", shlex::try_quote(name).unwrap_or_default()))
    }

    /// A candidate that the newest run keeps logging while it hardly has the watched series.
    pub fn stand_in(&self) -> Option<&str> {
        let run = self.runs.last()?;
        let least = match run.count(self.catalog.choice.watched) {
            0 if self.runs.len() > 1 => 2,
            1 => 5,
            _ => return None,
        };
        self.catalog.candidates().into_iter().find(|&id| run.count(Some(id)) >= least).map(|id| self.catalog.name(id))
    }

    /// The flags that name a field which the log has not shown.
    pub fn missing_fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let given = [("--x", &self.overrides.x, self.reader.has_x), ("--by", &self.overrides.by, self.reader.has_by)];
        given.into_iter().filter_map(|(flag, name, is_seen)| Some((flag, name.as_deref().filter(|_| !is_seen)?)))
    }

    pub fn has_metrics(&self) -> bool {
        self.catalog.choice.watched.or(self.catalog.choice.train).is_some()
    }

    pub fn has_bags(&self) -> bool {
        self.bag_field.is_some() || self.owners.ids_interleave
    }

    /// Whether `later`, read from a file that took this log's place, goes on where this one stopped.
    pub fn is_continued_by(&self, later: &Self) -> bool {
        let Some(next) = later.runs.first() else { return later.ending.is_some() && self.has_metrics() };
        let Some(run) = self.runs.iter().rfind(|run| run.name == next.name) else { return false };
        let choice = self.catalog.choice;
        let goes_on = |id| {
            let (ours, first) = (run.get(id)?, next.position(next.get(later.catalog.find(self.catalog.name(id))?)?, 0));
            // A file may be rotated in the middle of an epoch.
            first.compare(ours.last).map(|order| order != Ordering::Less && first.is_after(run.position(ours, 0)))
        };
        [choice.watched, choice.train, choice.pace]
            .into_iter()
            .flatten()
            .filter_map(goes_on)
            .reduce(|all, one| all && one)
            == Some(true)
    }

    /// Why the rest of the log was not read, if it was not.
    pub fn refusal(&self) -> Option<String> {
        self.is_full.then(|| format!(
            "is over the limit of {} runs, or {} series over all runs; if its steps restart or its bags are not bags, pass --x row or --by none",
            text::position(limits::RUNS as f64),
            text::position(limits::SERIES_IN_ALL_RUNS as f64)
        ))
    }
}
