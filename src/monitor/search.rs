//! The search for logs in the folders given, at first and while watching.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Moment, Origin, Settings, Watch};
use crate::source::{Database, Finder, FsWatcher, LogPath};

/// The longest that searching may keep a stop waiting.
const SLICE: Duration = Duration::from_millis(4);
/// A larger file is read for a moment only, and is taken for a log if that does not settle it.
const MOST_BYTES_TRIED: u64 = 1 << 20;
const TIME_TO_TRY: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Search {
    folders: Vec<PathBuf>,
    /// One for each folder that is no database.
    finders: Vec<Finder>,
}

/// Whether a watch would show the file. The one that is asked is not armed, so it does nothing but read.
fn is_log(path: &Path, settings: &Settings) -> bool {
    let size = fs::metadata(path).map_or(0, |file| file.len());
    if size == 0 || Database::is_found_at(path) {
        return size > 0;
    }
    let now = Moment::now();
    let settings = settings.only_reading();
    let mut watch = Watch::new(LogPath::file(path.to_owned()), &settings, Origin::Found, now);
    watch.poll(now, (size > MOST_BYTES_TRIED).then(|| now.instant() + TIME_TO_TRY));
    watch.status(now).is_loading() || watch.status(now).is_shown()
}

impl Search {
    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// Adds a folder, whose logs [`find_more`](Self::find_more) will give.
    pub fn add(&mut self, folder: &Path, now: Instant) -> &mut Finder {
        self.folders.push(folder.to_owned());
        self.finders.push_mut(Finder::new(folder, now))
    }

    /// A database counts as a folder, but finds its runs by itself.
    pub fn add_database(&mut self, path: &Path) {
        if !self.folders.iter().any(|known| known == path) {
            self.folders.push(path.to_owned());
        }
    }

    /// Adds a folder, and returns the logs that it holds now.
    pub fn find_all(&mut self, folder: &Path, settings: &Settings) -> Vec<LogPath> {
        self.add(folder, Instant::now()).find_all(&|path| is_log(path, settings))
    }

    /// Searches for a slice of time, if that is due.
    pub fn find_more(&mut self, now: Instant, settings: &Settings, events: &mut FsWatcher) -> Vec<LogPath> {
        let deadline = Instant::now() + SLICE;
        let due = self.finders.iter_mut().filter(|finder| finder.due() <= now);
        due.flat_map(|finder| finder.find_more(now, deadline, &|path| is_log(path, settings), events)).collect()
    }

    pub fn due(&self) -> Option<Instant> {
        self.finders.iter().map(Finder::due).min()
    }

    pub fn hear(&mut self, path: &Path) {
        self.finders.iter_mut().for_each(|finder| finder.hear(path));
    }

    pub fn miss_events(&mut self, now: Instant) {
        self.finders.iter_mut().for_each(|finder| finder.miss_events(now));
    }

    /// How many of the files found may be no logs, and so do not count against the limit.
    pub fn unread(&self) -> usize {
        self.finders.iter().map(Finder::unread).sum()
    }
}
