//! Keeps the record of one guarded log or folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::changes;
use crate::control::{
    self, Answer, Arming, BEAT, Edit, Event, Keeper, Kept, Kind, Liveness, LogRecord, Mark, Power, Readings, Record,
    Sighting,
};
use crate::monitor::{self, Monitor, Settings, Status};
use crate::text;

/// Edits and damage are looked for this often where no file event tells of them.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// The record of a large folder is drawn up again only after so many times what that took.
const REST: u32 = 100;
const ANSWERS_KEPT: usize = 16;

pub struct Post {
    root: PathBuf,
    /// As it should be on disk.
    record: Record,
    kept: Option<Kept>,
    /// What the last guard said of the runs that had ended.
    past: BTreeMap<String, LogRecord>,
    /// When the record may next be drawn up, and whether it may have gone out of date.
    rested: Instant,
    is_stale: bool,
    looked: Option<Instant>,
    beaten: Instant,
    /// Why it could not be written, once that has been said.
    failure: Option<String>,
}

impl Post {
    pub fn new(root: PathBuf, keeper: Keeper, settings: &Settings) -> Self {
        let record = Record {
            version: control::RECORD_VERSION,
            keeper,
            closed: false,
            given: settings.policy(),
            policy: settings.policy(),
            armed: settings.arm && settings.rule.can_fire(),
            logs: Default::default(),
            answers: Vec::new(),
        };
        let now = Instant::now();
        Self {
            root,
            record,
            kept: None,
            past: BTreeMap::new(),
            rested: now,
            is_stale: true,
            looked: None,
            beaten: now,
            failure: None,
        }
    }

    /// Some trainers refuse an output folder that is not empty, so the record waits outside one.
    fn place(&self) -> Option<PathBuf> {
        let is_unused = |folder: &Path| {
            fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none())
                && !same_file::is_same_file(folder, ".").unwrap_or(false)
        };
        match self.root.is_dir() {
            true if !is_unused(&self.root) => Some(control::record_inside(&self.root)),
            false if is_unused(control::folder(&self.root)) => None,
            _ => Some(control::record_beside(&self.root)),
        }
    }

    /// A screen leaves the record of a finished job alone, since it will remove its own.
    fn free_slots(&self, place: &Path, now: Instant) -> impl Iterator<Item = PathBuf> {
        control::slots(place).filter(move |slot| match Sighting::at(slot, None, now) {
            _ if self.kept.as_ref().is_some_and(|kept| kept.path() == slot && kept.is_in_place()) => true,
            Ok(Some(other)) if other.liveness() == Liveness::Alive => false,
            Ok(Some(other)) => self.record.keeper.kind != Kind::Screen || other.record().keeper.kind == Kind::Screen,
            Ok(None) => true,
            Err(_) => !slot.is_dir(),
        })
    }

    pub fn inherit(&mut self, monitor: &mut Monitor) {
        let (Some(place), now) = (self.place(), monitor.now().instant()) else { return };
        let others = control::slots(&place).filter_map(|slot| Sighting::at(&slot, None, now).ok()?);
        let is_forerunner = |other: &Sighting| {
            other.liveness() != Liveness::Alive
                && other.record().keeper.kind != Kind::Screen
                && changes::may_edit(monitor, &self.root, other.writer(), other.path())
        };
        if let Some(last) = others.filter(is_forerunner).max_by_key(Sighting::beat) {
            self.inherit_from(monitor, last.record());
            let ended = last.record().logs.iter().filter(|(_, log)| log.end.is_some());
            let policy = |log: &LogRecord| {
                log.ended_under.clone().or(log.policy.clone()).unwrap_or(last.record().policy.clone())
            };
            self.past = ended
                .map(|(name, log)| (name.clone(), LogRecord { ended_under: Some(policy(log)), ..log.clone() }))
                .collect();
        }
    }

    pub fn inherit_from(&mut self, monitor: &mut Monitor, record: &Record) {
        if record.given == self.record.given {
            changes::inherit(monitor, &self.root, record, &mut self.record);
        }
    }

    pub fn due(&self) -> Option<Instant> {
        let look = self.looked? + LOOK_EVERY;
        Some(if self.is_stale { look.min(self.rested) } else { look })
    }

    pub fn is_kept(&self) -> bool {
        self.kept.is_some()
    }

    pub fn outdate(&mut self) {
        self.is_stale = true;
    }

    pub fn take_edit(&mut self, monitor: &mut Monitor, readings: &BTreeMap<usize, Readings>) {
        let Some(path) = self.kept.as_ref().map(|kept| control::edit_path(kept.path())) else { return };
        if !path.is_symlink() && !path.exists() {
            return;
        }
        let is_news = |edit: &Edit| {
            edit.to == self.record.keeper.id && self.record.answers.iter().all(|answer| answer.id != edit.id)
        };
        match Edit::read(&path) {
            Some((edit, writer)) if is_news(&edit) => {
                let refusal = changes::apply(monitor, &self.root, &edit, (writer, &path), &mut self.record).err();
                self.record.answers.drain(..(self.record.answers.len() + 1).saturating_sub(ANSWERS_KEPT));
                self.record.answers.push(Answer { id: edit.id, refusal });
                self.draw_up(monitor, readings);
                self.write(monitor.now().instant());
            }
            // On a mount that cannot rename, it may be half written.
            None if path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0) => return,
            _ => {}
        }
        // In a folder such as /tmp only its editor can, and does.
        let _ = fs::remove_file(&path);
    }

    /// Returns a trouble that is news.
    pub fn keep(&mut self, monitor: &Monitor, readings: &BTreeMap<usize, Readings>, is_changed: bool) -> Option<Event> {
        let now = monitor.now().instant();
        self.is_stale |= is_changed;
        // A bare viewer writes nothing.
        if self.record.keeper.kind == Kind::Screen
            && self.looked.is_none()
            && !self.record.armed
            && !(std::mem::take(&mut self.is_stale) && monitor.census().is_any_armed())
        {
            return None;
        }
        let is_outdated =
            (self.is_stale || self.looked.is_none()) && now >= self.rested && self.draw_up(monitor, readings);
        let must_look = self.looked.is_none_or(|then| now >= then + LOOK_EVERY);
        if must_look {
            self.looked = Some(now);
            // NFS remembers that a file was missing, such as an edit, until its folder is opened.
            let _ = self.kept.as_ref().map(|kept| File::open(control::folder(kept.path())));
        }
        let is_waiting_outside = |kept: &Kept| !kept.path().starts_with(&self.root) && self.root.is_dir();
        let is_lost = must_look && self.kept.as_ref().is_none_or(|kept| !kept.is_intact());
        let must_beat = now >= self.beaten + BEAT;
        let may_move = must_beat || (must_look && self.kept.as_ref().is_some_and(is_waiting_outside));
        if is_outdated || is_lost || (may_move && self.has_better_slot(now)) {
            return self.write(now);
        }
        if must_beat {
            self.beaten = now;
            self.kept.take_if(|kept| !kept.is_intact() || kept.beat().is_err());
        }
        None
    }

    fn has_better_slot(&self, now: Instant) -> bool {
        self.place().and_then(|place| self.free_slots(&place, now).next()).as_deref()
            != self.kept.as_ref().map(Kept::path)
    }

    /// Returns whether it has changed.
    fn draw_up(&mut self, monitor: &Monitor, readings: &BTreeMap<usize, Readings>) -> bool {
        let start = Instant::now();
        let entry = |watch: Status| LogRecord {
            policy: Some(watch.policy()).filter(|&policy| *policy != self.record.policy).cloned(),
            power: match watch.arming() {
                Arming::Off => Power::Off,
                Arming::Refused(_) => Power::Refused,
                Arming::Waiting | Arming::On => Power::Armed,
            },
            mark: watch.latest().as_ref().and_then(Mark::of),
            resets: watch.resets(),
            end: watch.job_end().map(|end| (end, watch.log().records().count())),
            ended_under: None,
            machine: None,
        };
        let with_past = |name: String, at: usize, watch: Status| {
            let is_unchanged = |past: &&LogRecord| {
                past.end.is_some_and(|(_, records)| records == watch.log().records().count())
                    && !watch.has_grown()
                    && past.mark.as_ref().is_none_or(|mark| mark.is_in(watch.log()))
            };
            let entry = match self.past.get(&name).filter(is_unchanged) {
                Some(past) => LogRecord { end: past.end, ended_under: past.ended_under.clone(), ..entry(watch) },
                None => entry(watch),
            };
            (name, LogRecord { machine: readings.get(&at).cloned(), ..entry })
        };
        let logs = monitor
            .statuses()
            .enumerate()
            .filter(|(_, watch)| watch.is_shown())
            .filter_map(|(at, watch)| Some(with_past(monitor::name_in(&self.root, watch.path())?, at, watch)))
            .collect();
        let is_changed = logs != self.record.logs;
        (self.record.logs, self.is_stale) = (logs, false);
        self.rested = monitor.now().instant() + start.elapsed() * REST;
        is_changed
    }

    fn write(&mut self, now: Instant) -> Option<Event> {
        self.beaten = now;
        let place = self.place()?;
        // In a folder such as /tmp, another user's old record cannot be replaced.
        let mut written = Err("too many others guard this job".to_owned());
        for slot in self.free_slots(&place, now) {
            written = written.or_else(|_| Kept::write(&slot, &self.record).map_err(|error| error.to_string()));
        }
        // One that is out of date must not pass for the truth.
        if let Some(old) = self.kept.take() {
            old.remove();
        }
        match written {
            Ok(kept) => (self.kept, self.failure) = (Some(kept), None),
            // The folder above an empty one need not be ours.
            Err(_) if self.root.is_dir() && !place.starts_with(&self.root) => {}
            Err(why) if self.failure.replace(why.clone()).is_none() => {
                return Some(Event::NoRecord { path: text::path(&place), why });
            }
            Err(_) => {}
        }
        None
    }

    pub fn close(mut self, monitor: &Monitor) {
        if self.record.keeper.kind == Kind::Screen {
            return self.kept.into_iter().for_each(Kept::remove);
        }
        self.draw_up(monitor, &BTreeMap::new());
        self.record.closed = true;
        self.write(monitor.now().instant());
    }
}
