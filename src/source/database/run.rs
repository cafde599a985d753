//! One run of a database, as a log of its own.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use super::Database;
use super::history::Cell;
use super::runs::Run;
use crate::format::{Batch, Keys, Outcome, Params, TrackerRows};
use crate::source::{Problem, Source, State, Take, Update};

const BATCH: usize = 2048;

#[derive(Clone)]
pub struct DatabaseRun {
    database: Database,
    number: usize,
}

impl DatabaseRun {
    pub(super) fn new(database: Database, number: usize) -> Self {
        Self { database, number }
    }

    fn with<T>(&self, read: impl FnOnce(&Run) -> T) -> T {
        read(&self.database.runs().all()[self.number])
    }

    pub fn database(&self) -> &Path {
        self.database.path()
    }

    pub fn id(&self) -> String {
        self.with(|run| run.id().to_owned())
    }

    /// As a user would pick it: `mlflow.db/tuning/bright-fox-12`.
    pub fn name(&self) -> String {
        self.with(|run| format!("{}/{}", self.database().display(), run.label()))
    }

    /// MLflow's experiment, or trackio's project.
    pub fn experiment(&self) -> String {
        let project = || self.database().file_stem().unwrap_or_default().to_string_lossy().into_owned();
        self.with(|run| run.experiment().map_or_else(project, str::to_owned))
    }

    pub fn params(&self) -> Params {
        self.with(|run| run.params().clone())
    }

    /// Whether it was asked for by its own name or id, as were all that are watched in its database.
    pub fn is_named(&self) -> bool {
        self.database.reader().are_runs_named
    }

    pub fn source(&self, keys: Keys) -> impl Source + use<> {
        RunSource { run: self.clone(), rows: TrackerRows::new(keys), found: None, read: 0, damaged: 0 }
    }
}

/// A run as one look found it. Its records are its start, its rows, and its end among those.
#[derive(Clone, Copy)]
struct Found {
    edition: usize,
    rows: usize,
    /// With the number of its record.
    end: Option<(Outcome, usize)>,
    damaged: usize,
    time: Option<f64>,
}

impl Found {
    fn of(run: &Run) -> Self {
        let (history, end) = (run.history(), run.end().map(|(outcome, rows)| (outcome, 1 + rows)));
        let time = history.rows().last().map(|row| row.time);
        Self { edition: run.edition(), rows: history.rows().len(), end, damaged: history.damaged(), time }
    }

    fn records(self) -> usize {
        1 + self.rows + usize::from(self.end.is_some())
    }
}

struct RunSource {
    run: DatabaseRun,
    rows: TrackerRows,
    found: Option<Found>,
    read: usize,
    damaged: usize,
}

impl RunSource {
    fn fill(&mut self, found: Found, batch: &mut Batch) {
        let runs = self.run.database.runs();
        let (run, last) = (&runs.all()[self.run.number], found.records().min(self.read + BATCH));
        for record in std::mem::replace(&mut self.read, last)..last {
            match found.end {
                _ if record == 0 => self.rows.start(run.id(), batch),
                Some((outcome, end)) if record == end => self.rows.end(outcome, batch),
                end => {
                    let row = run.history().rows()[record - 1 - usize::from(end.is_some_and(|(_, end)| end < record))];
                    match row.cell {
                        Cell::Value { metric, value } => {
                            self.rows.value(row.time, row.step, runs.metric(metric), value, batch)
                        }
                        Cell::Object { start, length } => {
                            self.rows.object(row.time, row.step, run.history().object(start, length), batch)
                        }
                    }
                }
            }
        }
        self.damaged += batch.skipped();
    }
}

impl Source for RunSource {
    fn look(&mut self) -> Result<Update, Problem> {
        if let Some(problem) = self.run.database.problem() {
            return Err(problem.into());
        }
        let Some(found) = self.run.with(|run| run.is_listed().then(|| Found::of(run))) else {
            return Ok(Update::Missing);
        };
        let end_read = |found: Found| found.end.filter(|&(_, record)| record < self.read);
        match self.found {
            Some(before) if before.edition != found.edition => return Ok(Update::Replaced),
            // It has been resumed, or rows have come from before its end.
            Some(before) if end_read(before) != end_read(found) => return Ok(Update::Reread),
            _ => self.found = Some(found),
        }
        Ok(Update::More)
    }

    fn read(&mut self, deadline: Option<Instant>, take: &mut Take) -> Result<bool, Problem> {
        let (Some(found), mut batch) = (self.found, Batch::default()) else { return Ok(true) };
        while self.read < found.records() {
            batch.clear();
            self.fill(found, &mut batch);
            // Whoever breaks starts over, so the rest of the batch is not missed.
            if batch.records().any(|record| take(&record).is_break()) {
                return Ok(false);
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }
        Ok(self.read == found.records())
    }

    fn start_over(&mut self, _: Update, keys: Keys) {
        (self.rows, self.found, self.read, self.damaged) = (TrackerRows::new(keys), None, 0, 0);
    }

    fn state(&self) -> State {
        let damaged = self.damaged + self.found.map_or(0, |found| found.damaged);
        let since_1970 = self.found.and_then(|found| Duration::try_from_secs_f64(found.time?).ok());
        State {
            format: self.run.database.format(),
            read: self.read as u64,
            size: self.found.map_or(0, Found::records) as u64,
            modified: since_1970.and_then(|time| SystemTime::UNIX_EPOCH.checked_add(time)),
            skipped: damaged,
            damaged: (damaged > 0).then_some((damaged, None)),
            ..State::default()
        }
    }

    fn files(&self) -> Vec<&Path> {
        vec![self.run.database()]
    }
}
