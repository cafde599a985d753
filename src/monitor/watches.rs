//! All the logs that are watched, and whose turn it is to be read.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::census::Census;
use super::schedule::{self, Round, Schedule};
use super::search::Search;
use super::{Moment, Origin, Settings, Status, Waker, Watch};
use crate::control::{Command, Event, Policy};
use crate::source::{Database, Layout, LogPath, Pipe};
use crate::sweep::Sweep;
use crate::verdict::{Diagnostic, Judge};
use crate::{limits, text};

/// The longest that reading may keep a key waiting.
const SLICE: Duration = Duration::from_millis(8);
/// A file held open can be read to its end after a rotation, but descriptors are few.
const MOST_FILES_HELD_OPEN: usize = 128;

pub struct Monitor {
    watches: Vec<Watch>,
    census: Census,
    settings: Settings,
    waker: Waker,
    /// Paths that did not exist when given, and may turn out to be folders.
    unborn: Vec<usize>,
    /// The watches that may stand for a folder. Of thousands, few can.
    wholes: Vec<usize>,
    pipes: Vec<Pipe>,
    /// The number of each log's watch.
    known: FxHashMap<PathBuf, usize>,
    began: Moment,
    /// Of the last poll.
    now: Moment,
    /// What has happened, and to which watch, since a front last asked.
    events: Vec<(usize, Event)>,
    search: Search,
    /// That a log was left out for the limit has been said.
    has_overflowed: bool,
    schedule: Option<Schedule>,
    queue: VecDeque<usize>,
    is_queued: Vec<bool>,
    /// Watches that asked to be polled at some time.
    timers: Vec<(usize, Instant)>,
    /// From when any watch prunes.
    sweep: Option<Sweep>,
}

/// The same for `run.jsonl` and `./run.jsonl`. A folder may be two logs: its event files and its checkpoints.
fn identity(place: &LogPath) -> PathBuf {
    let path = schedule::absolute(&place.path);
    if matches!(place.layout, Layout::Checkpoints) { path.join("checkpoint-*") } else { path }
}

#[cfg(unix)]
fn is_pipe(path: &Path) -> bool {
    std::fs::metadata(path).is_ok_and(|file| std::os::unix::fs::FileTypeExt::is_fifo(&file.file_type()))
}

#[cfg(not(unix))]
fn is_pipe(_: &Path) -> bool {
    false
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.release_pipes();
    }
}

impl Monitor {
    /// Call before exiting without dropping the monitor.
    pub fn release_pipes(&mut self) {
        std::mem::take(&mut self.pipes).iter().for_each(Pipe::keep_open);
    }

    pub fn new(settings: Settings) -> Self {
        Self {
            watches: Vec::new(),
            census: Census::default(),
            settings,
            waker: Waker::default(),
            unborn: Vec::new(),
            wholes: Vec::new(),
            pipes: Vec::new(),
            known: FxHashMap::default(),
            began: Moment::now(),
            now: Moment::now(),
            events: Vec::new(),
            search: Search::default(),
            has_overflowed: false,
            schedule: None,
            queue: VecDeque::new(),
            is_queued: Vec::new(),
            timers: Vec::new(),
            sweep: None,
        }
    }

    /// Each path is a file, a folder of runs, a database or something in one, or `-`. Nothing is read yet.
    pub fn open(paths: &[PathBuf], settings: Settings) -> anyhow::Result<Self> {
        let mut monitor = Self::new(settings);
        for path in paths {
            if path.is_dir() {
                path.read_dir()
                    .with_context(|| format!("{} cannot be read (check its permissions)", text::path(path)))?;
                for log in monitor.search.find_all(path, &monitor.settings) {
                    monitor.add(log, Origin::Found);
                }
            } else if path == "-" || is_pipe(path) {
                let waker = monitor.waker.clone();
                let pipe = Pipe::start((path != "-").then(|| path.clone()), move || waker.wake_for_everything());
                let pipe =
                    pipe.context("cannot make a temporary file for piped input; set TMPDIR to a writable folder")?;
                monitor.pipes.push(pipe.clone());
                monitor.add(LogPath { path: path.clone(), layout: Layout::Pipe(pipe) }, Origin::Named);
            } else if let Some((database, pick)) = Database::split(path) {
                monitor.pick(database, pick);
            } else if monitor.add(LogPath::file(path.clone()), Origin::Named) && !path.exists() {
                monitor.unborn.push(monitor.watches.len() - 1);
            }
        }
        if monitor.is_full() {
            bail!(
                "there are over {} logs, which is the limit; name a smaller folder",
                text::position(limits::LOGS as f64)
            );
        }
        Ok(monitor)
    }

    /// Returns false if the log is watched already.
    pub fn add(&mut self, mut path: LogPath, origin: Origin) -> bool {
        let identity = identity(&path);
        if self.is_full() || self.known.contains_key(&identity) {
            return false;
        }
        if origin != Origin::Named && matches!(path.layout, Layout::File) && Database::is_found_at(&path.path) {
            path.layout = Layout::Database(Database::new(path.path.clone()));
        }
        self.known.insert(identity, self.watches.len());
        self.queue.push_back(self.watches.len());
        self.is_queued.push(true);
        self.watches.push(Watch::new(path, &self.settings, origin, self.began));
        let at = self.watches.len() - 1;
        self.count(at);
        if origin == Origin::Named || self.folders().iter().any(|folder| self.status(at).is_whole_of(folder)) {
            self.wholes.push(at);
        }
        true
    }

    fn pick(&mut self, database: &Path, pick: String) {
        let log = LogPath { path: database.to_owned(), layout: Layout::Database(Database::new(database.to_owned())) };
        let identity = identity(&log);
        let is_new = self.add(log, Origin::Found);
        let Some(known) = self.known.get(&identity).and_then(|&at| self.status(at).log_path().database()) else {
            return;
        };
        let known = known.clone();
        // A folder that was given before has it whole.
        if is_new || self.folders().iter().any(|folder| folder == known.path()) {
            known.pick(pick);
            self.search.add_database(known.path());
        }
    }

    /// If the watch is a database's, reads that on, watches its new runs, and queues those that have changed.
    fn read_database(&mut self, at: usize, deadline: Option<Instant>) -> bool {
        let Some(changes) = self.status(at).log_path().database().map(|it| it.read_on(deadline)) else { return false };
        let origin = if changes.were_there && !self.status(at).is_new() { Origin::Found } else { Origin::FoundLater };
        let mut has_overflowed = false;
        for log in changes.runs {
            match self.known.get(&identity(&log)) {
                Some(&run) if !std::mem::replace(&mut self.is_queued[run], true) => self.queue.push_front(run),
                Some(_) => {}
                None => has_overflowed |= self.add_found(log, origin),
            }
        }
        has_overflowed
    }

    /// Reads the databases to their ends, which shows their runs.
    pub fn read_databases(&mut self) {
        (0..self.watches.len()).for_each(|at| _ = self.read_database(at, None));
    }

    /// Searches the folders to their ends at once.
    pub fn find_all(&mut self) {
        self.adopt_folders();
        for folder in self.folders().to_vec() {
            for log in Search::default().find_all(&folder, &self.settings) {
                self.add(log, Origin::FoundLater);
            }
        }
        self.read_databases();
    }

    fn is_full(&self) -> bool {
        self.known.len() > limits::LOGS + self.search.unread()
    }

    /// Returns whether a log had to be left out for the first time.
    fn add_new_logs(&mut self, schedule: &mut Schedule) -> bool {
        let logs = self.search.find_more(self.now.instant(), &self.settings, schedule.fs_watcher());
        logs.into_iter().fold(false, |has_overflowed, log| self.add_found(log, Origin::FoundLater) | has_overflowed)
    }

    /// The same for one log.
    fn add_found(&mut self, log: LogPath, origin: Origin) -> bool {
        let overflows = self.is_full() && !self.has_overflowed && !self.known.contains_key(&identity(&log));
        if overflows {
            let at = self.statuses().position(Status::is_shown).unwrap_or(0);
            self.tell(at, Command::Record(Event::TooManyLogs { left_out: log.path.clone() }));
            self.has_overflowed = true;
        }
        self.add(log, origin);
        overflows
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn set_policy_for_later_logs(&mut self, folder: &Path, policy: Policy, is_armed: bool) {
        self.settings.by_folder.retain(|(other, ..)| other != folder);
        self.settings.by_folder.push((folder.to_owned(), policy, is_armed));
    }

    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Where new logs may appear: the folders and the databases that were given.
    pub fn folders(&self) -> &[PathBuf] {
        self.search.folders()
    }

    /// Whether a log is on show that is all that one of the folders has to show.
    pub fn has_whole_of(&self, folder: &Path) -> bool {
        self.wholes.iter().map(|&at| self.status(at)).any(|watch| watch.is_whole_of(folder) && watch.is_shown())
    }

    /// Of the last poll.
    pub fn now(&self) -> Moment {
        self.now
    }

    /// A watch keeps its number for as long as the monitor lives.
    pub fn status(&self, at: usize) -> Status<'_> {
        self.watches[at].status(self.now).within(self.sweep.as_ref(), at)
    }

    /// In order of their numbers.
    pub fn statuses(&self) -> impl ExactSizeIterator<Item = Status<'_>> {
        (0..self.watches.len()).map(|at| self.status(at))
    }

    /// The watches that hold a log, or were asked for by name.
    pub fn shown(&self) -> impl Iterator<Item = Status<'_>> {
        self.statuses().filter(|status| status.is_shown())
    }

    pub fn send(&mut self, at: usize, command: Command) -> Result<(), Diagnostic> {
        let outcome = self.watches[at].send(command, self.now);
        self.enter(at);
        self.count(at);
        self.collect_events(at);
        self.timers.extend(self.watches[at].next_poll(self.now).map(|time| (at, time)));
        outcome
    }

    /// Spares the next edit to a watch the judging of a run that has been tried under its policy.
    pub fn offer_judge(&mut self, at: usize, offer: (usize, Policy, Judge)) {
        self.watches[at].offer_judge(offer);
    }

    /// For a command that cannot fail, or whose failure only needs saying.
    pub fn tell(&mut self, at: usize, command: Command) {
        if let Err(why) = self.send(at, command) {
            self.tell(at, Command::Record(Event::Trouble(why)));
        }
    }

    /// What has happened since the last call, and to which watch.
    pub fn take_events(&mut self) -> Vec<(usize, Event)> {
        std::mem::take(&mut self.events)
    }

    /// Brings the sweep up to date with a watch. The first that prunes brings in all the others.
    fn enter(&mut self, at: usize) {
        let numbers = match self.sweep {
            Some(_) => at..at + 1,
            None if self.watches[at].prunes() => 0..self.watches.len(),
            None => return,
        };
        let sweep = self.sweep.get_or_insert_default();
        for at in numbers.filter(|&at| !self.watches[at].status(self.now).is_loading()) {
            self.watches[at].enter(sweep, at, self.now);
        }
    }

    fn count(&mut self, at: usize) {
        self.census.note(at, self.watches[at].status(self.now));
    }

    fn collect_events(&mut self, at: usize) {
        if self.status(at).is_shown() {
            self.events.extend(self.watches[at].take_events().map(|event| (at, event)));
        }
    }

    /// One stop file cannot stand for several jobs.
    fn shares_stop(&self, at: usize) -> bool {
        let is_other_job = |(other, status): (usize, Status)| {
            other != at && status.is_shown() && !status.is_database() && !status.is_over()
        };
        !self.settings.stop_config.files.is_empty() && self.statuses().enumerate().any(is_other_job)
    }

    /// Reads every log to its end, and a pipe until it closes.
    pub fn read_all(&mut self) {
        while self.pipes.iter().any(|pipe| !pipe.is_closed()) {
            self.waker.wait(Instant::now() + Duration::from_secs(1));
        }
        self.read_databases();
        self.now = Moment::now();
        let read = |watch: &mut Watch| {
            watch.poll(self.now, None);
            watch.rest(false);
        };
        match &mut self.watches[..] {
            [only] => read(only),
            // Every table shows settings, whose files are best read while the cores are shared out.
            all => all.par_iter_mut().for_each(|watch| {
                read(watch);
                let status = watch.status(self.now);
                status.is_shown().then(|| status.params(0));
            }),
        }
        for at in 0..self.watches.len() {
            self.enter(at);
            self.count(at);
        }
    }

    /// Polls until all that is there now has been read.
    pub fn catch_up(&mut self) {
        while !self.is_caught_up() {
            self.poll(Moment::now());
        }
    }

    pub fn is_caught_up(&self) -> bool {
        self.census.loading() == 0
    }

    pub fn census(&self) -> &Census {
        &self.census
    }

    /// Sleeps until there is something to do, or until `until`.
    pub(super) fn wait(&self, until: Option<Instant>) {
        if let Some(schedule) = self.schedule.as_ref().filter(|_| self.queue.is_empty()) {
            let times = self.timers.iter().map(|timer| timer.1).chain(until).chain(self.search.due());
            self.waker.wait(times.fold(schedule.next_poll(), Instant::min));
        }
    }

    /// Reads for a slice of time. Returns whether anything changed.
    pub fn poll(&mut self, now: Moment) -> bool {
        self.now = now;
        let mut schedule = self.schedule.take().unwrap_or_else(|| Schedule::new(self.waker.clone(), now.instant()));
        let mut is_changed = self.fill_queue(&mut schedule);
        let deadline = Instant::now() + SLICE;
        while Instant::now() < deadline
            && let Some(at) = self.queue.pop_front()
        {
            self.is_queued[at] = false;
            if self.unborn.contains(&at) && self.status(at).path().is_dir() {
                self.adopt_folders();
            } else {
                is_changed |= self.poll_watch(at, &mut schedule, deadline);
            }
        }
        is_changed |= self.add_new_logs(&mut schedule);
        schedule.polled(now.instant(), self.census.active().len());
        self.schedule = Some(schedule);
        is_changed
    }

    fn poll_watch(&mut self, at: usize, schedule: &mut Schedule, deadline: Instant) -> bool {
        let (now, shares_stop) = (self.now, self.shares_stop(at));
        // Before the first read, so that no event falls in between, and after, for files that it found.
        schedule.cover(at, self.status(at));
        let has_overflowed = self.read_database(at, Some(deadline));
        if self.sweep.is_none() {
            self.enter(at);
        }
        let watch = &mut self.watches[at];
        watch.set_shares_stop(shares_stop);
        let is_changed = watch.poll_in(self.sweep.as_mut().map(|sweep| (sweep, at)), now, Some(deadline));
        schedule.cover(at, watch.status(now));
        if watch.status(now).is_loading() {
            // Only a few large logs load at a time, so that only a few hold buffers.
            self.queue.insert(self.queue.len().min(8), at);
            self.is_queued[at] = true;
        } else {
            watch.rest(at < MOST_FILES_HELD_OPEN);
            self.timers.retain(|timer| timer.0 != at);
            self.timers.extend(watch.next_poll(now).map(|time| (at, time)));
        }
        // A job's own rule, which a viewer follows, may have just changed.
        if is_changed && !self.status(at).is_armed() {
            self.enter(at);
        }
        self.count(at);
        self.collect_events(at);
        is_changed || has_overflowed
    }

    /// Queues the watches that an event, a timer or the slow poll calls for. Returns whether a stop changed.
    fn fill_queue(&mut self, schedule: &mut Schedule) -> bool {
        let (now, wakes) = (self.now.instant(), self.waker.take());
        let mut urgent: Vec<_> = self.timers.extract_if(.., |timer| timer.1 <= now).map(|timer| timer.0).collect();
        for path in &wakes.paths {
            urgent.extend(schedule.owners(path));
            self.search.hear(path);
        }
        for at in urgent {
            if std::mem::replace(&mut self.is_queued[at], true) {
                self.queue.retain(|&queued| queued != at);
            }
            self.queue.push_front(at);
        }
        let round = schedule.round(now);
        if round.is_some() {
            self.adopt_folders();
            self.folders().iter().for_each(|folder| schedule.watch_folder(folder));
        }
        if wakes.everything {
            self.search.miss_events(now);
        }
        let due: Vec<_> = match round {
            _ if wakes.everything || round == Some(Round::All) => (0..self.watches.len()).collect(),
            Some(_) => self.census.active().iter().copied().collect(),
            None => return false,
        };
        self.queue.extend(due.iter().filter(|&&at| !std::mem::replace(&mut self.is_queued[at], true)));
        round.is_some()
            && due.into_iter().fold(false, |is_changed, at| self.watches[at].look_for_bag_stops(self.now) | is_changed)
    }

    /// A path that was waited for and turns out to be a folder is searched, and its own watch hidden.
    fn adopt_folders(&mut self) {
        let is_born = |at: &mut usize| self.watches[*at].status(self.now).path().exists();
        for at in self.unborn.extract_if(.., is_born).collect::<Vec<_>>() {
            let path = self.status(at).log_path().clone();
            if path.path.is_dir() {
                self.watches[at].set_origin(Origin::Found);
                self.known.remove(&identity(&path));
                self.search.add(&path.path, self.now.instant());
            }
        }
    }
}
