//! When to look at which log: on its file events, and on a slow poll in case there are none.

use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Status, Waker};
use crate::source::{FsWatcher, Layout};

const POLL: Duration = Duration::from_millis(500);
/// For logs that no file event covers, such as one whose folder does not exist yet.
const POLL_WITHOUT_EVENTS: Duration = Duration::from_millis(100);
/// In a large folder, a log that has been seen to grow is looked at sooner than those that may be long dead.
const POLL_FOR_EACH_ACTIVE_LOG: Duration = Duration::from_millis(5);
const POLL_FOR_EACH_LOG: Duration = Duration::from_millis(20);
/// In a flood of events, pausing this long lets the kernel merge them.
const FLOOD_PAUSE: Duration = Duration::from_millis(1);
/// So many events for one path in a row are a flood. Unpacking a file makes a few, and pauses would put us behind.
const FLOOD: usize = 16;

pub struct Schedule {
    fs_watcher: FsWatcher,
    /// The watches that a file, or any file in a folder, belongs to.
    owners: FxHashMap<PathBuf, Vec<usize>>,
    /// For each watch, how many files it had when events were last seen to cover it.
    covered: Vec<Option<usize>>,
    next_poll: Instant,
    next_full_poll: Instant,
}

/// Which logs a slow poll looks at.
#[derive(Clone, Copy, PartialEq)]
pub enum Round {
    Active,
    All,
}

pub fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

impl Schedule {
    pub fn new(waker: Waker, now: Instant) -> Self {
        let (mut last, mut repeats) = (None, 0);
        let fs_watcher = FsWatcher::new(move |path: Option<PathBuf>| {
            let Some(path) = path else { return waker.wake_for_everything() };
            waker.wake_for(path.clone());
            let is_repeat = |(rung, then): &(PathBuf, Instant)| *rung == path && then.elapsed() < FLOOD_PAUSE;
            repeats = if last.as_ref().is_some_and(is_repeat) { repeats + 1 } else { 0 };
            if repeats >= FLOOD {
                thread::sleep(FLOOD_PAUSE);
            }
            last = Some((path, Instant::now()));
        });
        Self { fs_watcher, owners: FxHashMap::default(), covered: Vec::new(), next_poll: now, next_full_poll: now }
    }

    pub fn next_poll(&self) -> Instant {
        self.next_poll
    }

    /// The one that is due.
    pub fn round(&self, now: Instant) -> Option<Round> {
        (now >= self.next_poll).then_some(if now >= self.next_full_poll { Round::All } else { Round::Active })
    }

    pub fn watch_folder(&mut self, folder: &Path) {
        self.fs_watcher.watch(&absolute(folder));
    }

    pub fn fs_watcher(&mut self) -> &mut FsWatcher {
        &mut self.fs_watcher
    }

    /// Asks for the events of a watch's files, if it has new ones or lost its cover.
    pub fn cover(&mut self, at: usize, status: Status) {
        self.covered.resize(self.covered.len().max(at + 1), None);
        let (place, count) = (status.log_path(), status.files().len());
        if self.covered[at] == Some(count) {
            return;
        }
        let mut files: Vec<_> = status.files().into_iter().map(absolute).collect();
        let mut folders = Vec::new();
        match &place.layout {
            // A database says which of its runs have changed.
            Layout::Pipe(_) | Layout::Run(_) => files.clear(),
            Layout::Database(database) => files = database.files().iter().map(|file| absolute(file)).collect(),
            Layout::File => files.extend([Ok(absolute(&place.path)), place.path.canonicalize()].into_iter().flatten()),
            Layout::FileOr(other) => files.extend([absolute(&place.path), absolute(other)]),
            _ => folders.extend(
                files.iter().filter_map(|file| file.parent()).map(Path::to_owned).chain([absolute(&place.path)]),
            ),
        }
        files.extend(status.stop_paths(None).map(|path| absolute(&path)));
        let watched = files.iter().filter_map(|file| file.parent()).chain(folders.iter().map(PathBuf::as_path));
        let holds = watched.fold(true, |holds, folder| self.fs_watcher.watch(folder) & holds);
        self.covered[at] = holds.then_some(count);
        for path in files.into_iter().chain(folders) {
            let owners = self.owners.entry(path).or_default();
            if !owners.contains(&at) {
                owners.push(at);
            }
        }
    }

    /// The watches that a change to `path` concerns.
    pub fn owners(&mut self, path: &Path) -> &[usize] {
        if self.fs_watcher.doubt(path) {
            self.covered.fill(None);
            self.next_poll = self.next_poll.min(Instant::now() + POLL_WITHOUT_EVENTS);
            self.next_full_poll = self.next_poll;
        }
        self.owners.get(path).or_else(|| self.owners.get(path.parent()?)).map_or(&[], Vec::as_slice)
    }

    pub fn polled(&mut self, now: Instant, active: usize) {
        let Some(round) = self.round(now) else { return };
        let least = if self.covered.contains(&None) { POLL_WITHOUT_EVENTS } else { POLL };
        if round == Round::All {
            self.next_full_poll = now + least.max(POLL_FOR_EACH_LOG * self.covered.len() as u32);
        }
        self.next_poll = self.next_full_poll.min(now + least.max(POLL_FOR_EACH_ACTIVE_LOG * active as u32));
    }
}
