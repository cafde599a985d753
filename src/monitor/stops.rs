//! The stops of one log, whoever asked for them, from request to withdrawal.

use std::path::{Path, PathBuf};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::journal::{Journal, Level};
use crate::control::{Found, Hook, Request, StopConfig, StopFiles, Unwritable};
use crate::rule::Reason;
use crate::text;

/// A stop that stands, for the whole job or for one bag.
#[derive(Clone)]
pub struct Standing {
    /// `None` where a command is the only way to stop.
    pub file: Option<Found>,
    pub reason: Option<Reason>,
    /// It was there before watching began, and nobody has asked again since.
    pub is_old: bool,
    pub noticed: Instant,
    /// How many evaluations there were then.
    pub evaluations: usize,
    is_ours: bool,
}

pub struct Stops {
    pub files: StopFiles,
    pub has_failed_command: bool,
    log: PathBuf,
    command: Option<String>,
    /// By bag; the empty name stands for the whole job.
    standing: FxHashMap<String, Standing>,
    /// Why the last write failed, by bag.
    failures: FxHashMap<String, String>,
    hooks: Vec<(String, Hook)>,
}

fn whose(bag: Option<&str>) -> String {
    bag.map(|name| format!(" for {name}")).unwrap_or_default()
}

impl Stops {
    pub fn new(log: &Path, is_pipe: bool, stop_config: &StopConfig) -> Self {
        Self {
            files: StopFiles::new((!is_pipe).then_some(log), stop_config),
            failures: FxHashMap::default(),
            has_failed_command: false,
            log: log.to_owned(),
            command: stop_config.command.clone(),
            standing: FxHashMap::default(),
            hooks: Vec::new(),
        }
    }

    pub fn can_reach_trainer(&self) -> bool {
        self.command.is_some() || self.files.paths(None).next().is_some()
    }

    /// The stop that a bag, or the whole job, is under.
    pub fn standing(&self, bag: Option<&str>) -> Option<&Standing> {
        bag.and_then(|name| self.standing.get(name)).or_else(|| self.standing.get(""))
    }

    /// Whether the whole job is under a stop that was asked for while watching.
    pub fn is_asked(&self) -> bool {
        self.standing(None).is_some_and(|standing| !standing.is_old)
    }

    /// Looks at the disk. Returns whether anything changed.
    pub fn look(
        &mut self,
        bag: Option<&str>,
        evaluations: usize,
        is_old: impl Fn(&Found) -> bool,
        now: Instant,
        journal: &mut Journal,
    ) -> bool {
        let (key, found) = (bag.unwrap_or_default(), self.files.find(bag));
        if self.standing.get(key).and_then(|standing| standing.file.as_ref()) == found.as_ref() {
            return false;
        }
        let Some(found) = found else {
            self.standing.remove(key);
            journal.add(Level::Note, format!("the stop file{} was removed", whose(bag)));
            return true;
        };
        // When the newest of several old files goes, the next is no news.
        let was_hidden = |standing: &Standing| {
            standing.is_old && standing.file.as_ref().is_some_and(|file| file.modified >= found.modified)
        };
        let is_old = is_old(&found) || self.standing.get(key).is_some_and(was_hidden);
        if is_old {
            journal
                .add(Level::Warning, format!("{} was already there, written {}", text::path(&found.path), found.age()));
        } else {
            journal
                .add(Level::Alert, format!("stop requested{} from elsewhere: {}", whose(bag), text::path(&found.path)));
        }
        let standing =
            Standing { reason: found.reason(), file: Some(found), is_old, noticed: now, evaluations, is_ours: false };
        self.standing.insert(key.to_owned(), standing);
        true
    }

    /// Writes the files and starts the command, once for each stop. Returns false if it must be tried again.
    pub fn request(
        &mut self,
        bag: Option<&str>,
        request: &Request,
        runs_command: bool,
        now: Instant,
        journal: &mut Journal,
    ) -> bool {
        let key = bag.unwrap_or_default();
        let is_retry = self.failures.remove(key).is_some();
        if self.standing.get(key).is_some_and(|standing| standing.is_ours) && !is_retry {
            return true;
        }
        let was_there = self.files.find(bag).is_some();
        let written = self.files.write(bag, request);
        let file = self.files.find(bag);
        if !is_retry {
            self.start_command(bag, file.as_ref(), request, runs_command, journal);
        }
        if let Err(failure) = written {
            if !is_retry {
                journal.add(Level::Alert, format!("NOT STOPPED, trying again: {failure}"));
            }
            self.failures.insert(key.to_owned(), failure.to_string());
            return false;
        }
        let at = request.at.map(|at| format!(" at {}", at.place())).unwrap_or_default();
        let best = request.best.map(|best| format!("; best {}", best.describe())).unwrap_or_default();
        let path = file.as_ref().map(|file| {
            format!(
                " → {}{}",
                text::path(&file.path),
                if was_there { " (already there, and left as it is)" } else { "" }
            )
        });
        journal.add(
            Level::Alert,
            format!(
                "stop requested{}{at}: {}{best}{}",
                whose(bag),
                request.reason.describe(),
                path.unwrap_or_default()
            ),
        );
        let evaluations = request.at.map_or(0, |at| at.evaluation);
        let standing =
            Standing { file, reason: Some(request.reason), is_old: false, noticed: now, evaluations, is_ours: true };
        self.standing.insert(key.to_owned(), standing);
        true
    }

    /// Runs the command for a stop that another asked for, since the trainer may heed nothing else.
    pub fn relay(&mut self, request: &Request, journal: &mut Journal) {
        if let Some(standing) = self.standing.get_mut("").filter(|standing| !standing.is_ours && self.command.is_some())
        {
            standing.is_ours = true;
            let file = standing.file.clone();
            self.start_command(None, file.as_ref(), request, true, journal);
        }
    }

    /// Why a stop that is due has not been written.
    pub fn failure(&self) -> Option<&String> {
        self.failures.values().next()
    }

    /// No stop is due any more.
    pub fn forget_failures(&mut self) {
        self.failures.clear();
    }

    fn start_command(
        &mut self,
        bag: Option<&str>,
        file: Option<&Found>,
        request: &Request,
        is_allowed: bool,
        journal: &mut Journal,
    ) {
        let Some(command) = &self.command else { return };
        if !is_allowed {
            return journal.add(
                Level::Warning,
                "--on-stop was not run for one bag, as it may end them all; pass --by FIELD to run it for each",
            );
        }
        match Hook::start(command, &self.log, file.map(|file| file.path.as_path()), bag, request) {
            Ok(hook) => self.hooks.push((bag.unwrap_or_default().to_owned(), hook)),
            Err(error) => self.command_failed(&error.to_string(), journal),
        }
    }

    fn command_failed(&mut self, why: &str, journal: &mut Journal) {
        self.has_failed_command = true;
        journal.add(Level::Alert, format!("the --on-stop command failed ({why}); check that the trainer has stopped"));
    }

    pub fn is_running_command(&self) -> bool {
        !self.hooks.is_empty()
    }

    pub fn collect_commands(&mut self, journal: &mut Journal) {
        for (bag, mut hook) in std::mem::take(&mut self.hooks) {
            match hook.outcome() {
                None => self.hooks.push((bag, hook)),
                Some(Ok(printed)) => journal.add(Level::Note, format!("the --on-stop command ran{printed}")),
                Some(Err(why)) => {
                    self.command_failed(&why, journal);
                    // The next miss tries it again.
                    self.standing.entry(bag).and_modify(|standing| standing.is_ours = false);
                }
            }
        }
    }

    /// With no file for the trainer to clear, a new run is what ends a stop.
    pub fn forget_fileless(&mut self) {
        self.standing.retain(|_, standing| standing.file.is_some());
    }

    /// Withdraws the whole job's stop and the bag's. Returns whether there was one.
    pub fn cancel(&mut self, bag: Option<&str>) -> Result<bool, Unwritable> {
        let removed = self.files.remove(None)? | self.files.remove(bag)?;
        self.standing.retain(|key, _| !key.is_empty() && Some(key.as_str()) != bag);
        self.failures.clear();
        Ok(removed)
    }
}
