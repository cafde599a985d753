//! How a change reaches a guard in another process, or on another host.
//!
//! The editor makes a file beside the guard's record. There can be only one, so editors take turns. The
//! guard answers in its record, and removes the file.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::stop_files::with_suffix;
use super::{Amendment, Liveness, Policy, Sighting, Writer, file};
use crate::{host, text};

/// A guard looks at least every second. A network file system may take some more to show its answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);
const LARGEST: u64 = 64 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Amend(Amendment),
    /// Refused if the policy is no longer the one that the editor saw.
    Replace {
        seen: Option<Policy>,
        policy: Policy,
    },
    Arm,
    Disarm,
    /// For the run of this number, or for all that are going.
    Reset(Option<usize>),
    /// For the bag of this name, or for the whole job.
    Stop(Option<String>),
    Withdraw(Option<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub id: String,
    /// The id of the guard that it is for. No later one takes it.
    pub to: String,
    pub host: String,
    /// The log or sub-folder, as the record names it.
    pub log: String,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub id: String,
    pub refusal: Option<String>,
}

pub fn edit_path(record: &Path) -> PathBuf {
    with_suffix(record, ".edit")
}

impl Edit {
    /// The file's edit, if it holds one.
    pub fn read(path: &Path) -> Option<(Self, Writer)> {
        // A link would pass for its target's owner.
        let writer = Writer::of(&fs::symlink_metadata(path).ok().filter(|file| file.is_file())?);
        let edit = serde_json::from_reader(io::BufReader::new(File::open(path).ok()?.take(LARGEST))).ok()?;
        Some((edit, writer))
    }
}

/// An edit on its way.
pub struct Delivery {
    edit: Edit,
    guard: Sighting,
    deadline: Instant,
}

impl Delivery {
    pub fn new(guard: &Sighting, log: &str, changes: Vec<Change>, now: Instant) -> Self {
        let (id, to) = (format!("{:016x}", fastrand::u64(..)), guard.record().keeper.id.clone());
        let edit = Edit { id, to, host: host::name().to_owned(), log: log.to_owned(), changes };
        Self { edit, guard: guard.clone(), deadline: now + TIME_TO_ANSWER }
    }

    /// As last seen.
    pub fn guard(&self) -> &Sighting {
        &self.guard
    }

    /// `None` until the guard has taken it or refused it, or will not answer.
    pub fn poll(&mut self, now: Instant) -> Option<Result<(), String>> {
        let (path, is_late) = (edit_path(self.guard.path()), now >= self.deadline);
        let withdraw = |id: &str| {
            if Edit::read(&path).is_some_and(|(there, _)| there.id == id) {
                let _ = fs::remove_file(&path);
            }
        };
        // Before the last look, so that it is not taken after we have said that it was not.
        if is_late {
            withdraw(&self.edit.id);
        }
        let outcome = self.answer(now).or_else(|| {
            if is_late {
                return Some(Err("the guard did not answer, so nothing was changed; is it suspended, or dead?".into()));
            }
            // An answered edit that is made again is not taken twice.
            let failure = file::create_new(&path, &serde_json::to_vec(&self.edit).unwrap_or_default()).err()?;
            Some(Err(format!(
                "cannot write {}: {failure}; only someone who could stop the job can change its rule",
                text::path(&path)
            )))
        });
        outcome.inspect(|_| withdraw(&self.edit.id))
    }

    fn answer(&mut self, now: Instant) -> Option<Result<(), String>> {
        // A guard mends a record that is damaged or gone.
        let sighting = Sighting::at(self.guard.path(), Some(&self.guard), now).ok()??;
        let gone = Some(Err("the guard has gone, so nothing was changed".to_owned()));
        if sighting.record().keeper.id != self.edit.to {
            return gone;
        }
        self.guard = sighting;
        match self.guard.record().answers.iter().find(|answer| answer.id == self.edit.id) {
            Some(answer) => Some(answer.refusal.clone().map_or(Ok(()), Err)),
            None if self.guard.liveness() == Liveness::Dead => gone,
            None => None,
        }
    }
}
