//! Finds the records of those who guard a log, or once did: beside it, and in the folders above.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::control::{self, Change, Delivery, Keeper, Liveness, LogRecord, Policy, Power, Readings, Sighting};
use crate::source::{Layout, LogPath};
use crate::verdict::Diagnostic;
use crate::{limits, source, text};

/// All the logs of a folder share one look at its record.
const FRESH: Duration = Duration::from_millis(100);

/// What this process is called in its own records.
pub fn own_id() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| format!("{:016x}", fastrand::u64(..)));
    &ID
}

/// Another process's record, as it concerns one log or folder.
#[derive(Clone)]
pub struct Guard {
    sighting: Sighting,
    /// The log's name in the record.
    log: String,
}

impl Guard {
    pub fn keeper(&self) -> &Keeper {
        &self.sighting.record().keeper
    }

    pub fn liveness(&self) -> Liveness {
        self.sighting.liveness()
    }

    pub fn is_alive(&self) -> bool {
        self.liveness() == Liveness::Alive
    }

    /// It is not alive, and did not leave in good order.
    pub fn is_lost(&self) -> bool {
        !self.is_alive() && !self.sighting.record().closed
    }

    /// For a sub-folder, that of its first log.
    pub fn entry(&self) -> Option<&LogRecord> {
        let (logs, folder) = (&self.sighting.record().logs, || format!("{}/", self.log));
        let below = || logs.range(folder()..).next().filter(|(name, _)| name.starts_with(&folder()));
        logs.get(&self.log).or_else(|| Some(below()?.1))
    }

    /// The latest of the trainer's machine.
    pub fn readings(&self) -> Option<&Readings> {
        self.entry()?.machine.as_ref()
    }

    pub fn policy(&self) -> &Policy {
        self.entry().and_then(|entry| entry.policy.as_ref()).unwrap_or(&self.sighting.record().policy)
    }

    /// Whether it would stop the job, were it alive.
    pub fn would_stop(&self) -> bool {
        self.entry().map_or(self.sighting.record().armed, |entry| entry.power == Power::Armed)
    }

    pub fn is_armed(&self) -> bool {
        self.is_alive() && self.would_stop()
    }

    /// Whether an edit to this one reaches the other.
    pub fn covers(&self, other: &Self) -> bool {
        same_file::is_same_file(self.sighting.path(), other.sighting.path()).unwrap_or(false)
            && Path::new(&other.log).starts_with(&self.log)
    }

    /// "guard 4242 on node7".
    pub fn describe(&self) -> String {
        let Keeper { kind, pid, host, .. } = self.keeper();
        format!("{kind} {pid} on {}", text::keep_end(&text::printable(host), 64))
    }

    pub fn deliver(&self, changes: Vec<Change>, now: Instant) -> Delivery {
        Delivery::new(&self.sighting, &self.log, changes, now)
    }

    /// As it was when it answered.
    pub fn after(&self, delivery: &Delivery) -> Self {
        Self { sighting: delivery.guard().clone(), log: self.log.clone() }
    }
}

impl PartialEq for Guard {
    fn eq(&self, other: &Self) -> bool {
        self.log == other.log && self.sighting.says_the_same(&other.sighting)
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Guards {
    /// The living first, and of those the strictest; then the others, the latest first.
    all: Vec<Guard>,
    damage: Option<Diagnostic>,
}

impl Guards {
    pub fn iter(&self) -> impl Iterator<Item = &Guard> {
        self.all.iter()
    }

    /// What is wrong with a record that could not be read.
    pub fn damage(&self) -> Option<&Diagnostic> {
        self.damage.as_ref()
    }
}

/// What a path names, which says where its records may be.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    File,
    Folder,
    InDatabase,
}

impl Shape {
    pub fn of(log: &LogPath) -> Self {
        match log.layout {
            Layout::File | Layout::FileOr(_) | Layout::Pipe(_) | Layout::Database(_) => Self::File,
            Layout::Events | Layout::Mlflow | Layout::Checkpoints => Self::Folder,
            Layout::Run(_) => Self::InDatabase,
        }
    }
}

type Look = Result<Option<Sighting>, Diagnostic>;

/// The records seen so far, for all the watches of a monitor.
#[derive(Clone, Default)]
pub struct Records(Arc<Mutex<FxHashMap<PathBuf, (Instant, Look)>>>);

/// A log's name in the record of a folder.
pub fn name_in(folder: &Path, log: &Path) -> Option<String> {
    let parts: Vec<_> = log.strip_prefix(folder).ok()?.iter().map(|part| part.to_string_lossy()).collect();
    Some(parts.join("/"))
}

impl Records {
    /// `is_shared` if other logs will ask about the same path.
    fn look(&self, path: &Path, is_shared: bool, now: Instant) -> Look {
        let seen = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = match seen().get(path) {
            Some((then, look)) if now < *then + FRESH => return look.clone(),
            known => known.and_then(|(_, look)| look.clone().ok()?),
        };
        let look = if path.exists() { Sighting::at(path, known.as_ref(), now) } else { Ok(None) };
        if is_shared || known.is_some() || !matches!(look, Ok(None)) {
            seen().insert(path.to_owned(), (now, look.clone()));
        }
        look
    }

    /// `paths` are absolute names of one log or folder. `shape` spares a look at the disk.
    pub fn guards(&self, paths: &[PathBuf], shape: Shape, now: Instant) -> Guards {
        let mut guards = Guards::default();
        for path in paths {
            let file = path.parent().filter(|_| shape == Shape::InDatabase).unwrap_or(path);
            self.add(&mut guards, &control::record_beside(file), (file, path), file != path, now);
            let folders = file.ancestors().zip(0..=limits::FOLDER_DEPTH + 1).skip(usize::from(shape != Shape::Folder));
            for (folder, height) in folders {
                self.add(&mut guards, &control::record_inside(folder), (folder, path), height > 1, now);
            }
        }
        guards.all.sort_by_key(|guard| {
            let patience = guard.is_armed().then(|| guard.policy().rule.patience);
            (!guard.is_alive(), patience.is_none(), patience, std::cmp::Reverse(guard.sighting.beat()))
        });
        guards
    }

    fn add(&self, guards: &mut Guards, first: &Path, (root, log): (&Path, &Path), is_shared: bool, now: Instant) {
        for slot in control::slots(first) {
            let sighting = match self.look(&slot, is_shared, now) {
                Ok(Some(sighting)) => sighting,
                Ok(None) => return,
                Err(damage) => {
                    guards.damage.get_or_insert(damage);
                    continue;
                }
            };
            let guard = Guard { log: name_in(root, log).unwrap_or_default(), sighting };
            let id = &guard.keeper().id;
            // A database's guard may have picked other runs.
            let will_find = || {
                guard.liveness() != Liveness::Dead && (log.is_dir() || source::would_find(root, log)) && root.is_dir()
            };
            // Anyone can leave a record in a folder such as /tmp.
            if id != own_id()
                && guards.iter().all(|known| known.keeper().id != *id)
                && (root == log || guard.entry().is_some() || will_find())
                && guard.sighting.writer().could_write(log, &slot)
            {
                guards.all.push(guard);
            }
        }
    }
}

/// The absolute names under which a path that a user typed may be guarded.
pub fn names_of(path: &Path) -> Vec<PathBuf> {
    let mut names = vec![super::schedule::absolute(path).components().collect()];
    let by_folder = || Some(control::folder(path).canonicalize().ok()?.join(path.file_name()?));
    names.extend(path.canonicalize().ok().or_else(by_folder));
    names.retain(|name: &PathBuf| name.components().all(|part| part != std::path::Component::ParentDir));
    names.dedup();
    names
}
