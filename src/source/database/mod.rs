//! An experiment tracker's SQLite file. It is a folder of sorts: each run in it is a log, with a path below the file's.
//!
//! One reader follows the tables for all the runs, whose sources then read from memory.

mod access;
mod history;
mod read_only;
mod run;
mod runs;
mod suspension;
mod tables;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};
use std::thread;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

pub(super) use access::MAGIC;
use access::{Access, Failure, Stamps};
pub use run::DatabaseRun;
use runs::Runs;
use tables::{Schema, Tracker};

use super::stamp::{CLOCK_TICK, STAMP_GRAIN};
use super::{Layout, LogPath, Problem, Source, State, Take, Update};
use crate::format::Keys;
use crate::{limits, naming, text};

pub(super) const EXTENSIONS: &str = "db sqlite sqlite3";
const ENCODED_IN_PATHS: &AsciiSet = &CONTROLS.add(b'%').add(b'/').add(b'\\').add(b':').add(b'.');
/// Between two reads, however many file events a commit makes.
const PAUSE: Duration = Duration::from_millis(5);
/// Between two looks where no event comes, and between two reads of what is no tracker's.
const POLL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DatabaseProblem {
    #[error("is locked by another program; it can be read once that one commits or closes")]
    Locked,
    #[error("is a damaged SQLite database, or a copy that is not done; sqlite3's .recover may save its rows")]
    Damaged,
    #[error("was left in mid-write; it can be read once its tracker, or sqlite3, has opened it again")]
    HalfWritten,
    #[error("is not a database of MLflow or trackio; export its metrics as CSV or JSON Lines")]
    Foreign,
    #[error("cannot be read: {0}; check the path and its permissions")]
    Unreadable(String),
    #[error("has no run or experiment called {0} so far; stopwatch-tui check lists its runs")]
    NoRun(String),
    #[error("has over {} runs, which is the limit; name an experiment or a run after a slash", text::position(limits::LOGS as f64))]
    TooManyRuns,
}

/// What has happened in a database since it was last asked.
#[derive(Default)]
pub struct Changes {
    /// The runs that have begun or changed.
    pub runs: Vec<LogPath>,
    /// They were there at the first look.
    pub were_there: bool,
}

#[derive(Default)]
struct Reader {
    access: Access,
    tracker: Option<Tracker>,
    /// What follows the file in each path that was given. None was if it was met in a folder.
    picks: Vec<String>,
    /// Of the last read to its end, and whether any later change must show in them.
    stamps: Option<(Stamps, bool)>,
    rests_until: Option<Instant>,
    due: Option<Instant>,
    problem: Option<DatabaseProblem>,
    is_missing: bool,
    /// How often it has been read to its end.
    readings: usize,
    /// The runs that have been handed out.
    picked: BTreeSet<usize>,
    /// Each pick is the name or id of a run that is there.
    are_runs_named: bool,
}

struct Shared {
    path: PathBuf,
    reader: Mutex<Reader>,
    runs: RwLock<Runs>,
}

#[derive(Clone)]
pub struct Database(Arc<Shared>);

fn has_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| naming::is_in(EXTENSIONS, &extension.to_string_lossy()))
}

impl Database {
    /// Reads nothing yet.
    pub fn new(path: PathBuf) -> Self {
        Self(Arc::new(Shared { path, reader: Mutex::default(), runs: RwLock::default() }))
    }

    /// By its content, or by its name while it has none.
    pub fn is_at(path: &Path) -> bool {
        match access::header(path) {
            Ok(header) if !header.is_empty() => header.starts_with(MAGIC),
            _ => has_extension(path) && (path.is_file() || !path.exists()),
        }
    }

    /// The same for one of the many files in a folder, which is opened only if it is named like one.
    pub fn is_found_at(path: &Path) -> bool {
        has_extension(path) && Self::is_at(path)
    }

    /// `mlflow.db/tuning` is the database `mlflow.db`, and picks `tuning` in it.
    pub fn split(path: &Path) -> Option<(&Path, String)> {
        let database = path.ancestors().take_while(|path| !path.is_dir()).find(|path| Self::is_at(path))?;
        let pick: Vec<_> = path.strip_prefix(database).ok()?.iter().map(|part| part.to_string_lossy()).collect();
        Some((database, pick.join("/")))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// The files whose events should prompt a look.
    pub fn files(&self) -> [PathBuf; 3] {
        [self.path().to_owned(), access::companion(self.path(), ""), access::companion(self.path(), "-wal")]
    }

    fn reader(&self) -> MutexGuard<'_, Reader> {
        self.0.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn runs(&self) -> RwLockReadGuard<'_, Runs> {
        self.0.runs.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks for a run by its name or id, for an experiment, or with an empty `pick` for every run.
    pub fn pick(&self, pick: String) {
        self.reader().picks.push(pick);
    }

    fn format(&self) -> Option<&'static str> {
        self.reader().tracker.map(Tracker::name)
    }

    /// A folder may hold databases of any kind, whose troubles are not ours.
    fn problem(&self) -> Option<DatabaseProblem> {
        let reader = self.reader();
        let is_ours = !reader.picks.is_empty() || reader.tracker.is_some() || self.path().ends_with("mlflow.db");
        reader.problem.clone().filter(|_| is_ours)
    }

    fn unmet_pick(&self) -> Option<DatabaseProblem> {
        let (reader, runs) = (self.reader(), self.runs());
        let is_met = |pick: &&String| pick.is_empty() || runs.all().iter().any(|run| run.is_picked_by(pick));
        let unmet =
            reader.picks.iter().find(|pick| !is_met(pick)).filter(|_| reader.readings > 0 && !reader.is_missing);
        unmet.map(|pick| DatabaseProblem::NoRun(text::printable(pick).into_owned()))
    }

    /// It was asked for by name, and waiting will not make it readable.
    pub fn is_hopeless(&self) -> bool {
        use DatabaseProblem::{HalfWritten, Locked};
        let reader = self.reader();
        !reader.picks.is_empty()
            && reader.picked.is_empty()
            && !matches!(reader.problem, None | Some(Locked | HalfWritten))
    }

    /// When to read on even if no file changes.
    pub fn due(&self) -> Option<Instant> {
        self.reader().due
    }

    /// Reads what is new, until `deadline` at most. With none, it waits for a writer's commit too.
    pub fn read_on(&self, deadline: Option<Instant>) -> Changes {
        let (mut reader, now) = (self.reader(), Instant::now());
        if let Some(rested) = reader.rests_until.filter(|&rested| deadline.is_some() && now < rested) {
            reader.due = Some(rested);
            return Changes::default();
        }
        let mut runs = self.0.runs.write().unwrap_or_else(PoisonError::into_inner);
        let before = reader.problem.clone();
        let mut changed = reader.read_on(self.path(), &mut runs, deadline);
        let Reader { picks, picked, problem, are_runs_named, .. } = &mut *reader;
        let is_named = |pick: &String| !pick.is_empty() && runs.all().iter().any(|run| run.is_called(pick));
        *are_runs_named = !picks.is_empty() && picks.iter().all(is_named);
        let is_picked =
            |run: &runs::Run| run.is_listed() && (picks.is_empty() || picks.iter().any(|it| run.is_picked_by(it)));
        changed.retain(|&number| picked.contains(&number) || is_picked(&runs.all()[number]));
        if picked.is_empty() && changed.len() > limits::LOGS {
            (*problem, changed) = (Some(DatabaseProblem::TooManyRuns), Vec::new());
        }
        picked.extend(&changed);
        let numbers = if *problem == before { changed } else { picked.iter().copied().collect() };
        let log = |number: usize| LogPath {
            path: self.path().join(utf8_percent_encode(runs.all()[number].id(), ENCODED_IN_PATHS).to_string()),
            layout: Layout::Run(DatabaseRun::new(self.clone(), number)),
        };
        Changes { runs: numbers.into_iter().map(log).collect(), were_there: reader.readings <= 1 }
    }
}

impl Reader {
    /// Returns the runs that have changed.
    fn read_on(&mut self, path: &Path, runs: &mut Runs, deadline: Option<Instant>) -> Vec<usize> {
        self.due = Some(Instant::now() + POLL);
        let stamps = Stamps::of(path);
        self.is_missing = stamps.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
        let stamps = stamps.ok().map(|stamps| (stamps, stamps.age() > STAMP_GRAIN));
        let is_same = stamps.zip(self.stamps).is_some_and(|(new, old)| new.0 == old.0);
        if (is_same && self.stamps.is_some_and(|old| old.1)) || self.problem == Some(DatabaseProblem::TooManyRuns) {
            return Vec::new();
        }
        let outcome = loop {
            let slice = if self.is_missing { Ok(Some(runs.list(Vec::new()))) } else { self.read_slice(path, runs) };
            let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            match slice {
                Ok(Some(changed)) => break Ok(changed),
                Ok(None) if is_late => {
                    self.due = deadline;
                    return Vec::new();
                }
                Ok(None) => {}
                // Nothing is on show until the first reading, so that one is worth waiting for.
                Err(Failure::Busy) if !is_late && (deadline.is_none() || self.readings == 0) => {
                    thread::sleep(PAUSE / 2)
                }
                Err(failure) => break Err(failure),
            }
        };
        self.access.close();
        let now = Instant::now();
        self.rests_until = Some(now + PAUSE);
        match outcome {
            Ok(changed) => {
                // A commit to a write-ahead log shows a moment after its last file event.
                self.due = Some(now + if is_same || self.is_missing { POLL } else { CLOCK_TICK });
                (self.problem, self.stamps, self.readings) = (None, stamps, self.readings + 1);
                return changed;
            }
            Err(Failure::Busy) => (self.due, self.stamps) = (self.rests_until, None),
            Err(Failure::Problem(problem)) => {
                // These last for as long as the file is the same.
                self.stamps = stamps.filter(|_| matches!(problem, DatabaseProblem::Foreign | DatabaseProblem::Damaged));
                (self.problem, self.rests_until, self.due) = (Some(problem), Some(now + POLL), Some(now + POLL));
            }
        }
        Vec::new()
    }

    /// At the database's end, returns the runs that have changed.
    fn read_slice(&mut self, path: &Path, runs: &mut Runs) -> Result<Option<Vec<usize>>, Failure> {
        let slice = self.access.look(path, |database| match Schema::of(database)? {
            Schema::Of(tracker) => Ok(Some(runs.read(*self.tracker.insert(tracker), database)?)),
            Schema::Unfinished => Ok(None),
            Schema::Foreign => Err(Failure::Problem(DatabaseProblem::Foreign)),
        })?;
        Ok(match slice {
            Some(slice) => runs.add(slice),
            None => Some(runs.list(Vec::new())),
        })
    }
}

/// It has no records, and says only how the database itself stands.
impl Source for Database {
    fn look(&mut self) -> Result<Update, Problem> {
        match self.problem().or_else(|| self.unmet_pick()) {
            Some(problem) => Err(problem.into()),
            None => Ok(if self.reader().is_missing { Update::Missing } else { Update::More }),
        }
    }

    fn read(&mut self, _: Option<Instant>, _: &mut Take) -> Result<bool, Problem> {
        let reader = self.reader();
        Ok(reader.readings > 0 || reader.problem.is_some())
    }

    fn start_over(&mut self, _: Update, _: Keys) {}

    fn state(&self) -> State {
        State::default()
    }

    fn files(&self) -> Vec<&Path> {
        vec![self.path()]
    }
}
