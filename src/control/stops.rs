//! The stops of one log, whoever asked for them, from request to withdrawal.

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use rustc_hash::FxHashMap;

use super::hook::Hook;
use super::{Event, Found, Mark, Policy, Request, StopConfig, StopFiles};
use crate::rule::Reason;
use crate::verdict::Diagnostic;

/// A stop that stands, for the whole job or for one bag.
#[derive(Clone)]
pub struct Standing {
    /// `None` where a command is the only way to stop.
    file: Option<Found>,
    reason: Option<Reason>,
    /// How a run that was pruned stood among its rivals.
    among_rivals: Option<String>,
    /// The one fit that it is for.
    fit: Option<String>,
    source: Source,
    noticed: Instant,
    evaluations: usize,
    /// The evaluation at which its file says that it was written.
    written_at: Option<usize>,
    policy: Option<Box<(Policy, Mark)>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// It was written before watching began, and nobody has asked again since.
    Old,
    Elsewhere,
    /// We have done all that we can for it.
    Ours,
    /// Our command failed, and the next miss tries it again.
    Failed,
}

impl Standing {
    pub fn file(&self) -> Option<&Found> {
        self.file.as_ref()
    }

    pub fn reason(&self) -> Option<Reason> {
        self.reason
    }

    pub fn among_rivals(&self) -> Option<&str> {
        self.among_rivals.as_deref()
    }

    /// The reason in words.
    pub fn why(&self) -> Option<String> {
        Some(self.reason?.explain(self.among_rivals.as_deref()))
    }

    pub fn is_old(&self) -> bool {
        self.source == Source::Old
    }

    pub fn noticed(&self) -> Instant {
        self.noticed
    }

    /// How many evaluations there were when it was noticed.
    pub fn evaluations(&self) -> usize {
        self.evaluations
    }

    /// At which evaluation, if that is known.
    pub fn asked_at(&self) -> Option<usize> {
        self.written_at.or((!self.is_old()).then_some(self.evaluations))
    }

    fn is_for(&self, fit: Option<&str>) -> bool {
        self.fit.is_none() || fit.is_none() || self.fit.as_deref() == fit
    }
}

/// What a look at the disk needs to know to tell an old stop file from a new one.
#[derive(Clone, Copy)]
pub struct Look {
    pub now: Instant,
    pub evaluations: usize,
    /// A file dated before this is old, as when its folder is copied in.
    pub began: SystemTime,
    pub sight: Sight,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sight {
    /// The first, at a log that was there when watching began.
    First,
    /// At a log that has only just turned up.
    NewLog,
    Later,
}

pub struct Stops {
    files: StopFiles,
    log: PathBuf,
    command: Option<String>,
    has_signal: bool,
    is_injected: bool,
    /// By bag; the empty name stands for the whole job.
    standing: FxHashMap<String, Standing>,
    /// Why the last write failed, by bag.
    failures: FxHashMap<String, Diagnostic>,
    hooks: Vec<(String, Hook)>,
    has_failed_command: bool,
}

impl Stops {
    pub fn new(log: &Path, is_pipe: bool, config: &StopConfig) -> Self {
        Self {
            files: StopFiles::new((!is_pipe).then_some(log), config),
            log: log.to_owned(),
            command: config.command.clone(),
            has_signal: config.has_signal,
            is_injected: config.is_injected,
            standing: FxHashMap::default(),
            failures: FxHashMap::default(),
            hooks: Vec::new(),
            has_failed_command: false,
        }
    }

    pub fn files(&self) -> &StopFiles {
        &self.files
    }

    pub fn has_any(&self) -> bool {
        !self.standing.is_empty()
    }

    pub fn has_command(&self) -> bool {
        self.command.is_some()
    }

    /// Whether a stop needs no help from the trainer.
    pub fn is_forced(&self) -> bool {
        self.has_command() || self.has_signal
    }

    pub fn is_injected(&self) -> bool {
        self.is_injected
    }

    pub fn can_reach_trainer(&self) -> bool {
        self.command.is_some() || self.files.paths(None).next().is_some()
    }

    /// The stop that a bag, or the whole job, is under. One that names another fit is none.
    pub fn standing(&self, bag: Option<&str>, fit: Option<&str>) -> Option<&Standing> {
        bag.into_iter().chain([""]).filter_map(|key| self.standing.get(key)).find(|standing| standing.is_for(fit))
    }

    /// The policies that this fit's stop files name.
    pub fn stored_policies(&self, fit: Option<&str>) -> impl Iterator<Item = &(Policy, Mark)> {
        self.standing.values().filter(move |standing| standing.is_for(fit)).filter_map(|stop| stop.policy.as_deref())
    }

    /// Why a stop that is due has not been written.
    pub fn failure(&self) -> Option<&Diagnostic> {
        self.failures.values().next()
    }

    pub fn has_failed_command(&self) -> bool {
        self.has_failed_command
    }

    pub fn is_running_command(&self) -> bool {
        !self.hooks.is_empty()
    }

    /// Looks at the disk.
    pub fn look(&mut self, bag: Option<&str>, look: Look) -> Option<Event> {
        let (key, found) = (bag.unwrap_or_default(), self.files.find(bag));
        let known = self.standing.get(key);
        if known.and_then(Standing::file) == found.as_ref() {
            return None;
        }
        let Some(found) = found else {
            self.standing.remove(key);
            return Some(Event::StopFileRemoved { bag: bag.map(str::to_owned) });
        };
        let content = found.content();
        // When the newest of several old files goes, the next is no news.
        let was_hidden = known.is_some_and(|known| {
            known.is_old() && known.file().is_some_and(|file| file.modified() >= found.modified())
        });
        let is_old = match (look.sight, content.time) {
            (Sight::First, _) => true,
            (_, Some(written)) => written < look.began,
            (sight, None) => was_hidden || sight == Sight::NewLog,
        };
        let (file, age) = (found.path().to_owned(), found.age());
        let (source, event) = match is_old {
            true => (Source::Old, Event::OldStopFile { file, age }),
            false => (Source::Elsewhere, Event::StopFromElsewhere { bag: bag.map(str::to_owned), file }),
        };
        let standing = Standing {
            file: Some(found),
            reason: content.reason,
            among_rivals: content.standing,
            fit: content.id,
            source,
            noticed: look.now,
            evaluations: look.evaluations,
            written_at: content.evaluation,
            policy: content.policy,
        };
        self.standing.insert(key.to_owned(), standing);
        Some(event)
    }

    /// Writes the files and starts the command, once for each stop. Returns false if it must be tried again.
    pub fn request(
        &mut self,
        bag: Option<&str>,
        request: &Request,
        runs_command: bool,
        now: Instant,
        events: &mut Vec<Event>,
    ) -> bool {
        let key = bag.unwrap_or_default();
        let is_retry = self.failures.remove(key).is_some();
        let is_done = |standing: &Standing| standing.source == Source::Ours && standing.is_for(request.fit());
        if !is_retry && self.standing.get(key).is_some_and(is_done) {
            return true;
        }
        let before = self.files.find(bag);
        let written = self.files.write(bag, request);
        let file = self.files.find(bag);
        if !is_retry {
            events.extend(self.start_command(bag, file.as_ref(), request, runs_command));
            events.extend(written.clone().err().map(Event::StopFailed));
        }
        if let Err(failure) = written {
            self.failures.insert(key.to_owned(), failure);
            return false;
        }
        events.push(Event::StopRequested {
            bag: bag.map(str::to_owned),
            reason: request.reason(),
            among_rivals: request.standing().map(str::to_owned),
            at: request.at().map(|at| at.place()),
            best: request.best().map(|best| best.describe()),
            file: file.as_ref().map(|file| file.path().to_owned()),
            was_there: before.is_some() && before == file,
        });
        let (evaluations, fit) = (request.at().map_or(0, |at| at.evaluation), request.id().map(str::to_owned));
        let standing = Standing {
            file,
            reason: Some(request.reason()),
            among_rivals: request.standing().map(str::to_owned),
            fit,
            source: Source::Ours,
            noticed: now,
            evaluations,
            written_at: None,
            policy: None,
        };
        self.standing.insert(key.to_owned(), standing);
        true
    }

    /// The reason of a stop that another asked for, if we have yet to pass it on.
    pub fn to_relay(&self, fit: Option<&str>) -> Option<Reason> {
        let standing = self.standing(None, fit).filter(|standing| standing.source == Source::Elsewhere)?;
        (self.command.is_some() || self.files.are_several()).then(|| standing.reason.unwrap_or(Reason::Manual))
    }

    /// Passes another's stop on to our other files and our command, since the trainer may heed nothing else.
    pub fn relay(&mut self, request: &Request, events: &mut Vec<Event>) {
        let Some(standing) = self.standing.get_mut("") else { return };
        standing.source = Source::Ours;
        if self.files.are_several() {
            events.extend(self.files.write(None, request).err().map(Event::StopFailed));
            standing.file = self.files.find(None);
        }
        let file = standing.file.clone();
        events.extend(self.start_command(None, file.as_ref(), request, true));
    }

    /// Forgets why the stops that are no longer due had failed.
    pub fn keep_failures(&mut self, is_due: impl Fn(&str) -> bool) {
        self.failures.retain(|bag, _| is_due(bag));
    }

    fn start_command(
        &mut self,
        bag: Option<&str>,
        file: Option<&Found>,
        request: &Request,
        is_allowed: bool,
    ) -> Option<Event> {
        let command = self.command.as_ref()?;
        if !is_allowed {
            return Some(Event::CommandNotRun);
        }
        match Hook::for_stop(command, &self.log, file.map(Found::path), bag, request) {
            Ok(hook) => {
                self.hooks.push((bag.unwrap_or_default().to_owned(), hook));
                None
            }
            Err(error) => {
                self.has_failed_command = true;
                Some(Event::CommandFailed { why: error.to_string() })
            }
        }
    }

    pub fn collect_commands(&mut self, events: &mut Vec<Event>) {
        for (bag, mut hook) in std::mem::take(&mut self.hooks) {
            match hook.outcome() {
                None => self.hooks.push((bag, hook)),
                Some(Ok(printed)) => events.push(Event::CommandRan { printed }),
                Some(Err(why)) => {
                    self.has_failed_command = true;
                    self.standing.entry(bag).and_modify(|standing| standing.source = Source::Failed);
                    events.push(Event::CommandFailed { why });
                }
            }
        }
    }

    /// With no file for the trainer to clear, a new run is what ends a stop.
    pub fn forget_fileless(&mut self) {
        self.standing.retain(|_, standing| standing.file.is_some());
    }

    /// Withdraws the whole job's stop and the bag's.
    pub fn cancel(&mut self, bag: Option<&str>) -> Result<(), Diagnostic> {
        self.files.remove(None)?;
        self.files.remove(bag)?;
        self.standing.retain(|key, _| !key.is_empty() && Some(key.as_str()) != bag);
        self.failures.clear();
        Ok(())
    }
}
