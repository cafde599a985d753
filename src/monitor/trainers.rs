//! Whether the processes that a log declares are still there.
//!
//! A number is evidence only if its process was seen alive on this host, and began before its start row.

use std::time::{Duration, Instant, SystemTime};

use super::Moment;
use super::news::CLOCK_SLACK;
use crate::host::{self, Process};
use crate::store::{Declared, RecordNumber};

const LOOK_EVERY: Duration = Duration::from_millis(900);
/// How long a job script or launcher has to start the trainer again: after an exit, and after a crash.
const TIME_TO_RESTART: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(3)];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    /// The log declares no process.
    #[default]
    Undeclared,
    /// One is alive, or has neither said that it exits nor been seen to.
    Running,
    /// The last has gone, and another may take its place.
    Leaving,
    Gone,
}

#[derive(Default)]
pub struct Trainers {
    /// Start rows up to this one have been looked into.
    known: RecordNumber,
    /// Those seen alive, by start row. One without a row is a restart that has yet to log.
    alive: Vec<(Option<RecordNumber>, Process)>,
    /// The start row of the last that died without an exit row.
    vanished: Option<RecordNumber>,
    /// The last that was seen alive, and when.
    last: Option<(Process, SystemTime)>,
    /// Until when a restart is waited for.
    leaving_until: Option<Instant>,
    looked: Option<Instant>,
    presence: Presence,
}

impl Trainers {
    pub fn presence(&self) -> Presence {
        self.presence
    }

    /// Whether the last process that was declared has died without a word, and no other is alive.
    pub fn has_vanished(&self, declared: &[Declared]) -> bool {
        let is_it = |last: &Declared| Some(last.record()) == self.vanished && !last.has_exited();
        declared.last().is_some_and(is_it) && !self.has_declared_alive()
    }

    pub fn has_declared_alive(&self) -> bool {
        self.alive.iter().any(|(record, _)| record.is_some())
    }

    pub fn alive(&self) -> impl Iterator<Item = &Process> {
        self.alive.iter().map(|(_, process)| process)
    }

    /// The declared process that is alive, if there is just one.
    pub fn only(&self) -> Option<&Process> {
        if let [(Some(_), process)] = &self.alive[..] { Some(process) } else { None }
    }

    pub fn due(&self) -> Option<Instant> {
        if self.presence == Presence::Leaving { self.leaving_until } else { None }
    }

    /// The next look is not put off.
    pub fn hurry(&mut self) {
        self.looked = None;
    }

    /// Call before reading, so that the last words of one that has died are sure to be seen.
    pub fn look(&mut self, now: Moment) {
        if self.alive.is_empty() || self.looked.is_some_and(|then| now.since(then) < LOOK_EVERY) {
            return;
        }
        self.looked = Some(now.instant());
        for (record, process) in self.alive.extract_if(.., |(_, process)| !process.is_alive()) {
            self.vanished = self.vanished.max(record);
            self.last = Some((process, now.date() - LOOK_EVERY - Duration::from_secs(1)));
        }
    }

    /// Call after reading. `written` is when the log was last written, and `has_failed` whether it says that its trainer did.
    pub fn follow(&mut self, declared: &[Declared], written: Option<SystemTime>, has_failed: bool, now: Moment) {
        let Some(newest) = declared.last() else { return *self = Self::default() };
        for new in declared.iter().filter(|new| new.record() > self.known) {
            self.alive.retain(|(record, process)| record.is_some() && process.pid != new.identity().pid);
            self.alive.extend(find(new, written).map(|process| (Some(new.record()), process)));
        }
        self.known = newest.record();
        let has_exited = |row: RecordNumber| declared.iter().all(|known| known.record() != row || known.has_exited());
        for (_, process) in self.alive.extract_if(.., |(record, _)| record.is_some_and(has_exited)) {
            self.last = Some((process, now.date()));
        }
        let has_vanished = self.has_vanished(declared);
        if !self.alive.is_empty() || !(newest.has_exited() || has_vanished) {
            (self.presence, self.leaving_until) = (Presence::Running, None);
            return;
        }
        let time = TIME_TO_RESTART[usize::from(has_failed || has_vanished)];
        self.presence = if now.instant() < *self.leaving_until.get_or_insert(now.instant() + time) {
            Presence::Leaving
        } else if let Some(restart) = self.last.take().and_then(|(last, seen)| restart_of(&last, seen)) {
            self.alive.push((None, restart));
            Presence::Running
        } else {
            Presence::Gone
        };
    }
}

fn seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

fn find(declared: &Declared, written: Option<SystemTime>) -> Option<Process> {
    let identity = declared.identity();
    if declared.has_exited() || identity.host.as_ref().is_some_and(|host| host != host::name()) {
        return None;
    }
    let said = identity.time.or(written.map(seconds))?;
    host::process(identity.pid).filter(|process| process.started as f64 <= said + CLOCK_SLACK)
}

/// The same script, started since by the same parent: a loop of retries or of folds, or an elastic launcher.
fn restart_of(last: &Process, seen: SystemTime) -> Option<Process> {
    let script = |process: &Process| {
        process.arguments.iter().filter(|word| !word.starts_with('-')).take(2).cloned().collect::<Vec<_>>()
    };
    host::processes().into_iter().find(|process| {
        process.pid != last.pid
            && process.parent == last.parent
            && process.started as f64 + CLOCK_SLACK >= seconds(seen)
            && script(process) == script(last)
    })
}
