//! Drives the rest: finds logs, reads them as they change, and lets each one's rule act.

mod arming;
mod feed;
mod firing;
mod growth;
mod journal;
mod schedule;
mod status;
mod stops;
mod waker;
mod watch;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub use arming::Arming;
pub use feed::FirstRead;
pub use journal::{Entry, Level};
pub use status::{Activity, StopPhase};
pub use stops::Standing;
pub use waker::Waker;
pub use watch::Watch;

use crate::control::StopConfig;
use crate::read::Decoding;
use crate::rule::Rule;
use crate::source::{self, Layout, LogPath, Pipe};
use crate::store::Overrides;
use crate::{limits, text};
use schedule::Schedule;

/// The longest that reading may keep a key waiting.
const SLICE: Duration = Duration::from_millis(8);
/// Folders are searched again after this long, or after so many times what the search took.
const SEARCH_AGAIN: (Duration, u32) = (Duration::from_secs(1), 500);
const SEARCH_AGAIN_ON_EVENT: (Duration, u32) = (Duration::from_millis(100), 20);
/// A file held open can be read to its end after a rotation, but descriptors are few.
const MOST_FILES_HELD_OPEN: usize = 128;

#[derive(Clone)]
pub struct Settings {
    pub rule: Rule,
    pub overrides: Overrides,
    pub decoding: Decoding,
    pub stop_config: StopConfig,
    pub arm: bool,
}

/// Which numbers a command will look at.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Everything,
    VerdictAndTimes,
    Verdict,
}

impl Settings {
    /// Spares the conversion of numbers that are not needed.
    pub fn needing(mut self, needs: Needs) -> Self {
        let overrides = self.overrides.clone();
        let unwanted = move |name: &str| !overrides.may_judge_by(name, needs == Needs::VerdictAndTimes);
        self.decoding.unwanted = (needs != Needs::Everything).then(|| std::sync::Arc::new(unwanted) as _);
        self
    }
}

pub struct Monitor {
    pub watches: Vec<Watch>,
    pub settings: Settings,
    pub waker: Waker,
    /// Where new logs may appear.
    pub folders: Vec<PathBuf>,
    /// Paths that did not exist when given, and may turn out to be folders.
    unborn: Vec<usize>,
    pipes: Vec<Pipe>,
    known: FxHashSet<PathBuf>,
    started: SystemTime,
    /// When folders were last searched, how long that took, and whether an event calls for another search.
    search: (Instant, Duration, bool),
    schedule: Option<Schedule>,
    queue: VecDeque<usize>,
    is_queued: Vec<bool>,
    /// Watches that asked to be polled at some time.
    timers: Vec<(usize, Instant)>,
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
            settings,
            waker: Waker::default(),
            folders: Vec::new(),
            unborn: Vec::new(),
            pipes: Vec::new(),
            known: FxHashSet::default(),
            started: SystemTime::now(),
            search: (Instant::now(), Duration::ZERO, false),
            schedule: None,
            queue: VecDeque::new(),
            is_queued: Vec::new(),
            timers: Vec::new(),
        }
    }

    /// Each path is a file, a folder of runs, or `-`. Nothing is read yet.
    pub fn open(paths: &[PathBuf], settings: Settings) -> anyhow::Result<Self> {
        let mut monitor = Self::new(settings);
        for path in paths {
            if path.is_dir() {
                path.read_dir()
                    .with_context(|| format!("{} cannot be read (check its permissions)", text::path(path)))?;
                monitor.folders.push(path.clone());
                monitor.search_folder(path, FirstRead::History);
            } else if path == "-" || is_pipe(path) {
                let waker = monitor.waker.clone();
                let pipe = Pipe::start((path != "-").then(|| path.clone()), move || waker.wake_for_everything());
                let pipe =
                    pipe.context("cannot make a temporary file for piped input; set TMPDIR to a writable folder")?;
                monitor.pipes.push(pipe.clone());
                monitor.add(LogPath { path: path.clone(), layout: Layout::Pipe(pipe) }, FirstRead::History);
            } else if monitor.add(LogPath::file(path.clone()), FirstRead::History).is_some() && !path.exists() {
                monitor.unborn.push(monitor.watches.len() - 1);
            }
        }
        if monitor.known.len() > limits::LOGS {
            bail!(
                "there are over {} logs, which is the limit; name a smaller folder",
                text::position(limits::LOGS as f64)
            );
        }
        Ok(monitor)
    }

    /// `None` if the log is watched already.
    pub fn add(&mut self, place: LogPath, first_read: FirstRead) -> Option<&mut Watch> {
        let identity = identity(&place);
        if self.known.len() > limits::LOGS || !self.known.insert(identity) {
            return None;
        }
        self.queue.push_back(self.watches.len());
        self.is_queued.push(true);
        self.watches.push(Watch::new(place, &self.settings, first_read));
        self.watches.last_mut()
    }

    fn search_folder(&mut self, folder: &Path, first_read: FirstRead) {
        for place in source::search(folder) {
            // A copy of an old log is as new to the folder as a new run, and a command may reach any job.
            let is_wary = self.settings.stop_config.command.is_some();
            if let Some(watch) = self.add(place, first_read) {
                watch.is_found = true;
                watch.feed.distrust_first_read(is_wary);
            }
        }
    }

    /// One stop file cannot stand for several jobs.
    fn shares_stop(&self, at: usize) -> bool {
        let is_other_job =
            |(other, watch): (usize, &Watch)| other != at && watch.is_shown() && watch.log().ending.is_none();
        !self.settings.stop_config.files.is_empty() && self.watches.iter().enumerate().any(is_other_job)
    }

    /// The watches that hold a log, or were asked for by name.
    pub fn shown(&self) -> impl Iterator<Item = &Watch> {
        self.watches.iter().filter(|watch| watch.is_shown())
    }

    /// Reads every log to its end, and a pipe until it closes.
    pub fn read_all(&mut self) {
        let is_open = |watch: &Watch| matches!(watch.feed.place.layout, Layout::Pipe(_)) && !watch.is_pipe_closed();
        while self.watches.iter().any(is_open) {
            self.waker.wait(Instant::now() + Duration::from_secs(1));
        }
        let read = |watch: &mut Watch| {
            watch.poll(Instant::now(), None);
            watch.feed.reader.rest(false);
        };
        match &mut self.watches[..] {
            [only] => read(only),
            all => all.par_iter_mut().for_each(read),
        }
    }

    /// Polls until all that is there now has been read.
    pub fn catch_up(&mut self) {
        while !self.is_caught_up() {
            self.poll();
        }
    }

    pub fn is_caught_up(&self) -> bool {
        self.watches.iter().all(|watch| watch.feed.is_caught_up)
    }

    /// Sleeps until there is something to do, or until `until`.
    pub fn wait(&self, until: Option<Instant>) {
        if let Some(schedule) = self.schedule.as_ref().filter(|_| self.queue.is_empty()) {
            let times = self.timers.iter().map(|timer| timer.1).chain(until).chain(self.next_search());
            self.waker.wait(times.fold(schedule.next_poll, Instant::min));
        }
    }

    fn next_search(&self) -> Option<Instant> {
        let (then, took, is_called_for) = self.search;
        let (least, factor) = if is_called_for { SEARCH_AGAIN_ON_EVENT } else { SEARCH_AGAIN };
        (!self.folders.is_empty()).then(|| then + least.max(took * factor))
    }

    /// Reads for a slice of time. Returns whether anything changed.
    pub fn poll(&mut self) -> bool {
        let now = Instant::now();
        let mut schedule = self.schedule.take().unwrap_or_else(|| Schedule::new(self.waker.clone()));
        let mut is_changed = self.fill_queue(&mut schedule, now);
        let deadline = Instant::now() + SLICE;
        while Instant::now() < deadline
            && let Some(at) = self.queue.pop_front()
        {
            self.is_queued[at] = false;
            let shares_stop = self.shares_stop(at);
            let watch = &mut self.watches[at];
            watch.shares_stop = shares_stop;
            if self.unborn.contains(&at) && watch.feed.place.path.is_dir() {
                schedule.next_poll = now;
                self.adopt_folders();
                continue;
            }
            // Before the first read, so that no event falls in between, and after, for files that it found.
            schedule.cover(at, watch);
            let now = Instant::now();
            is_changed |= watch.poll(now, Some(deadline));
            schedule.cover(at, watch);
            if watch.feed.is_caught_up {
                watch.feed.reader.rest(at < MOST_FILES_HELD_OPEN);
            }
            match watch.next_poll(now) {
                // Only a few large logs load at a time, so that only a few hold buffers.
                Some(_) if !watch.feed.is_caught_up => {
                    self.queue.insert(self.queue.len().min(8), at);
                    self.is_queued[at] = true;
                }
                Some(time) => self.timers.push((at, time)),
                None => {}
            }
        }
        if now >= schedule.next_poll {
            schedule.polled(now);
        }
        self.schedule = Some(schedule);
        is_changed
    }

    /// Queues the watches that an event, a timer or the slow poll calls for. Returns whether a stop changed.
    fn fill_queue(&mut self, schedule: &mut Schedule, now: Instant) -> bool {
        let rings = self.waker.take();
        let mut urgent: Vec<_> = self.timers.extract_if(.., |timer| timer.1 <= now).map(|timer| timer.0).collect();
        for path in &rings.paths {
            let owners = schedule.owners(path);
            self.search.2 |= owners.is_empty();
            urgent.extend(owners);
        }
        for at in urgent {
            if std::mem::replace(&mut self.is_queued[at], true) {
                self.queue.retain(|&queued| queued != at);
            }
            self.queue.push_front(at);
        }
        let is_poll = now >= schedule.next_poll;
        if is_poll {
            self.adopt_folders();
            self.folders.iter().for_each(|folder| schedule.watch_folder(folder));
        }
        if self.next_search().is_some_and(|time| now >= time) {
            for folder in self.folders.clone() {
                self.search_folder(&folder, FirstRead::NewsSince(self.started));
            }
            self.search = (Instant::now(), now.elapsed(), false);
        }
        if is_poll || rings.everything {
            let idle = (0..self.watches.len()).filter(|&at| !std::mem::replace(&mut self.is_queued[at], true));
            self.queue.extend(idle);
        }
        is_poll && self.watches.iter_mut().fold(false, |is_changed, watch| watch.look_for_bag_stops(now) | is_changed)
    }

    /// A path that was waited for and turns out to be a folder is searched, and its own watch hidden.
    fn adopt_folders(&mut self) {
        let born: Vec<_> = self.unborn.extract_if(.., |&mut at| self.watches[at].feed.place.path.exists()).collect();
        for at in born {
            let watch = &mut self.watches[at];
            if watch.feed.place.path.is_dir() {
                watch.is_found = true;
                self.known.remove(&identity(&watch.feed.place));
                self.folders.push(watch.feed.place.path.clone());
                self.search.2 = true;
            }
        }
    }
}
