//! File events. They give speed only: a slow poll finds whatever they miss, as on NFS.

use std::path::{Path, PathBuf};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use rustc_hash::FxHashMap;

pub struct FsWatcher {
    /// `None` when the system has no watches left to give.
    watcher: Option<RecommendedWatcher>,
    /// Each folder asked for, and whether a watch on it holds.
    folders: FxHashMap<PathBuf, bool>,
}

impl FsWatcher {
    /// `changed` is called, on another thread, with each path that changes.
    pub fn new(mut changed: impl FnMut(PathBuf) + Send + 'static) -> Self {
        let handler = move |event: notify::Result<notify::Event>| {
            event.into_iter().flat_map(|event| event.paths).for_each(&mut changed);
        };
        // Our own reads must not ring it.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        Self { watcher: RecommendedWatcher::new(handler, config).ok(), folders: FxHashMap::default() }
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

    /// An event about a watched folder itself may mean that it was removed, and its watch with it.
    /// Returns whether it is one.
    pub fn doubt(&mut self, path: &Path) -> bool {
        self.folders.get_mut(path).map(|holds| *holds = false).is_some()
    }
}
