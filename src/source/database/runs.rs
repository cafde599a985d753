//! What is known of a database's runs, and what they are called.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::history::History;
use super::tables::{Listed, Names, Progress, Slice, Tracker};
use crate::format::{Outcome, Params, SettingsFormat};

/// So much of an id picks a run, and tells it from others of its name.
const SHORT_ID: usize = 8;
const DEFAULT_EXPERIMENT: &str = "Default";

#[derive(Default)]
pub struct Run {
    id: String,
    /// `None` once it has been deleted.
    listed: Option<Listed>,
    label: String,
    history: History,
    /// Takes the rows while the database is read anew.
    next_history: Option<History>,
    /// Goes up whenever the rows are not the earlier ones and more.
    edition: usize,
    settings: Vec<(SettingsFormat, Vec<u8>)>,
    params: OnceLock<Params>,
    is_touched: bool,
}

impl Run {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its experiment and its name. No other run in the database has the same.
    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn experiment(&self) -> Option<&str> {
        self.listed.as_ref()?.experiment.as_deref()
    }

    pub fn is_listed(&self) -> bool {
        self.listed.is_some()
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn edition(&self) -> usize {
        self.edition
    }

    /// How it ended, and after how many rows. A run that is marked as finished may be logged to again.
    pub fn end(&self) -> Option<(Outcome, usize)> {
        let ((outcome, time), rows) = (self.listed.as_ref()?.end?, self.history.rows());
        let last = time.and_then(|time| rows.iter().rposition(|row| row.time <= time));
        Some((outcome, last.map_or(rows.len(), |last| last + 1)))
    }

    pub fn params(&self) -> &Params {
        self.params.get_or_init(|| {
            let layers = self.settings.iter().filter_map(|(format, value)| format.read(value).ok());
            layers.collect::<Vec<_>>().iter().collect()
        })
    }

    /// Whether `pick` means this run by itself, unlike the name of an experiment.
    pub fn is_called(&self, pick: &str) -> bool {
        let Some(Listed { name, experiment, .. }) = &self.listed else { return false };
        let is_id = |text: &str| text == self.id || (text.len() >= SHORT_ID && self.id.starts_with(text));
        let in_experiment = experiment.as_ref().and_then(|experiment| pick.strip_prefix(experiment)?.strip_prefix('/'));
        [pick].into_iter().chain(in_experiment).any(|own| {
            own == name || is_id(own) || own.rsplit_once('@').is_some_and(|(own, id)| own == name && is_id(id))
        })
    }

    /// An empty `pick` takes every run.
    pub fn is_picked_by(&self, pick: &str) -> bool {
        self.is_listed() && (pick.is_empty() || self.experiment() == Some(pick) || self.is_called(pick))
    }

    fn plain_label(&self) -> Option<String> {
        let name = Some(&self.listed.as_ref()?.name).filter(|name| !name.is_empty()).unwrap_or(&self.id);
        let experiment = self.experiment().filter(|name| !["", DEFAULT_EXPERIMENT].contains(name));
        Some(experiment.map_or_else(|| name.clone(), |experiment| format!("{experiment}/{name}")))
    }

    fn show(&mut self) {
        let is_in_place = match self.next_history.take() {
            Some(mut history) => {
                history.show();
                let earlier = std::mem::replace(&mut self.history, history);
                self.history.continues(&earlier)
            }
            None => self.history.show(),
        };
        self.edition += usize::from(!is_in_place);
    }
}

#[derive(Default)]
pub struct Runs {
    ids: Names,
    metrics: Names,
    progress: Progress,
    runs: Vec<Run>,
}

impl Runs {
    /// By their numbers, which they keep.
    pub fn all(&self) -> &[Run] {
        &self.runs
    }

    #[inline]
    pub fn metric(&self, number: u32) -> &[u8] {
        self.metrics.name(number)
    }

    /// Nothing counts as read until the slice is [added](Self::add).
    pub fn read(&mut self, tracker: Tracker, database: &rusqlite::Connection) -> rusqlite::Result<Slice> {
        tracker.read(database, &self.progress, &mut self.ids, &mut self.metrics)
    }

    /// Once the database has been read to its end, returns the runs that have changed.
    pub fn add(&mut self, slice: Slice) -> Option<Vec<usize>> {
        let ids = (self.runs.len()..self.ids.len()).map(|number| String::from_utf8_lossy(self.ids.name(number as u32)));
        self.runs.extend(ids.map(|id| Run { id: id.into_owned(), ..Run::default() }));
        self.progress = slice.progress;
        for run in self.runs.iter_mut().filter(|_| slice.is_outdated) {
            (run.next_history, run.is_touched) = (Some(History::default()), true);
        }
        for (run, row) in slice.rows {
            let run = &mut self.runs[run as usize];
            run.next_history.as_mut().unwrap_or(&mut run.history).push(row, &slice.text);
            run.is_touched = true;
        }
        for (run, format, value) in slice.settings {
            let run = &mut self.runs[run as usize];
            run.settings.retain(|(known, _)| *known != format);
            if run.settings.len() < crate::limits::PARAMS {
                run.settings.push((format, value));
            }
            run.params.take();
        }
        Some(self.list(slice.listing?))
    }

    /// Returns the runs that have changed.
    pub fn list(&mut self, listing: Vec<(u32, Listed)>) -> Vec<usize> {
        let (mut by_number, mut has_changed) = (vec![None; self.runs.len()], false);
        listing.into_iter().for_each(|(run, listed)| by_number[run as usize] = Some(listed));
        for (run, listed) in self.runs.iter_mut().zip(by_number).filter(|(run, listed)| run.listed != *listed) {
            (run.listed, run.is_touched, has_changed) = (listed, true, true);
        }
        if has_changed {
            self.label();
        }
        let touched = self.runs.iter_mut().enumerate().filter(|(_, run)| run.is_touched);
        let show = |(number, run): (usize, &mut Run)| {
            // What is half read stays so while the run is gone.
            if run.is_listed() {
                run.show();
            }
            run.is_touched = false;
            number
        };
        touched.map(show).collect()
    }

    fn label(&mut self) {
        let labels: Vec<_> = self.runs.iter().map(Run::plain_label).collect();
        let mut counts = FxHashMap::<&str, usize>::default();
        labels.iter().flatten().for_each(|label| *counts.entry(label).or_default() += 1);
        for (run, label) in self.runs.iter_mut().zip(&labels).filter_map(|(run, label)| Some((run, label.as_ref()?))) {
            let short_id = run.id.get(..SHORT_ID).unwrap_or(&run.id);
            run.label = if counts[label.as_str()] > 1 { format!("{label}@{short_id}") } else { label.clone() };
        }
    }
}
