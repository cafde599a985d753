//! File events. They give speed only: a slow poll finds whatever they miss, as on NFS.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use rustc_hash::FxHashMap;

use crate::limits;

/// Enough for a folder for each log of the largest sweep.
const MOST_FOLDERS_SEARCHED: usize = 2 * limits::LOGS;
/// Where the system does not say how many watches it has. Each costs more there than on Linux.
const FOLDERS_SEARCHED_ELSEWHERE: usize = 256;

/// Which watches a folder that may get a log can have.
#[derive(Clone, Copy)]
pub(super) enum Claim {
    Any,
    /// It is one of a crowd, which must leave some for the others.
    Spare,
}

pub struct FsWatcher {
    /// `None` when the system has no watches left to give.
    watcher: Option<RecommendedWatcher>,
    /// Each folder asked for, and whether a watch on it holds.
    folders: FxHashMap<PathBuf, bool>,
    /// How many of them only a search asked for.
    searched: usize,
}

/// A user's watches are shared by all their programs, so a search takes a quarter at most.
static FOLDERS_SEARCHED: LazyLock<usize> = LazyLock::new(|| {
    let all =
        fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok().and_then(|text| text.trim().parse().ok());
    all.map_or(FOLDERS_SEARCHED_ELSEWHERE, |all: usize| MOST_FOLDERS_SEARCHED.min(all / 4))
});

impl FsWatcher {
    /// `changed` is called, on another thread, with each path that changes, or with `None` if events were lost.
    pub fn new(mut changed: impl FnMut(Option<PathBuf>) + Send + 'static) -> Self {
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => event.paths.into_iter().map(Some).for_each(&mut changed),
            _ => changed(None),
        };
        // Our own reads must not ring it.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        Self { watcher: RecommendedWatcher::new(handler, config).ok(), folders: FxHashMap::default(), searched: 0 }
    }

    /// Watches a folder rather than a file, so that the watch outlives the file. Returns whether it holds.
    pub fn watch(&mut self, folder: &Path) -> bool {
        if self.folders.get(folder) == Some(&true) {
            return true;
        }
        let holds = folder.is_dir()
            && self.watcher.as_mut().is_some_and(|watcher| watcher.watch(folder, RecursiveMode::NonRecursive).is_ok());
        self.folders.insert(folder.to_owned(), holds);
        holds
    }

    /// As [`watch`](Self::watch), within the bound on watches for folders that hold no log yet.
    pub(super) fn watch_for_logs(&mut self, folder: &Path, claim: Claim) -> bool {
        let most = match claim {
            Claim::Any => *FOLDERS_SEARCHED,
            Claim::Spare => *FOLDERS_SEARCHED / 4 * 3,
        };
        if !self.folders.contains_key(folder) {
            if self.searched >= most {
                return false;
            }
            self.searched += 1;
        }
        self.watch(folder)
    }

    /// An event about a watched folder itself may mean that it was removed, and its watch with it.
    /// Returns whether it is one.
    pub fn doubt(&mut self, path: &Path) -> bool {
        self.folders.get_mut(path).map(|holds| *holds = false).is_some()
    }
}
