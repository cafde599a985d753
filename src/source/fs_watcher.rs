//! File events. They give speed only: a slow poll finds whatever they miss, as on NFS.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use rustc_hash::FxHashMap;

use crate::limits;

/// A watch is added only between events, so in a flood of them it can take any time. No stop may wait for that.
const TIME_TO_WATCH: Duration = Duration::from_millis(10);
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
    registrar: Option<Registrar>,
    /// Each folder asked for, and whether a watch on it holds.
    folders: FxHashMap<PathBuf, bool>,
    /// How many of them only a search asked for.
    searched: usize,
}

/// A thread that adds watches, one at a time.
struct Registrar {
    /// A folder, and until when the answer is waited for.
    requests: Sender<(PathBuf, Instant)>,
    answers: Receiver<bool>,
    /// The answer to the last request did not come in time.
    is_late: bool,
}

impl Registrar {
    fn start(mut watcher: RecommendedWatcher, mut on_late_answer: impl FnMut() + Send + 'static) -> Option<Self> {
        let ((requests, asked), (answer, answers)) = (mpsc::channel::<(PathBuf, Instant)>(), mpsc::channel());
        let serve = move || {
            for (folder, deadline) in asked {
                let is_heard = answer.send(watcher.watch(&folder, RecursiveMode::NonRecursive).is_ok()).is_ok();
                if is_heard && Instant::now() >= deadline {
                    on_late_answer();
                }
            }
        };
        thread::Builder::new().spawn(serve).ok()?;
        Some(Self { requests, answers, is_late: false })
    }

    fn is_busy(&mut self) -> bool {
        self.is_late = self.is_late && self.answers.try_recv().is_err();
        self.is_late
    }

    /// `None` if there is no answer yet.
    fn watch(&mut self, folder: &Path) -> Option<bool> {
        if self.is_busy() {
            return None;
        }
        self.requests.send((folder.to_owned(), Instant::now() + TIME_TO_WATCH)).ok()?;
        let answer = self.answers.recv_timeout(TIME_TO_WATCH).ok();
        self.is_late = answer.is_none();
        answer
    }
}

/// A user's watches are shared by all their programs, so a search takes a quarter at most.
static FOLDERS_SEARCHED: LazyLock<usize> = LazyLock::new(|| {
    let all =
        fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok().and_then(|text| text.trim().parse().ok());
    all.map_or(FOLDERS_SEARCHED_ELSEWHERE, |all: usize| MOST_FOLDERS_SEARCHED.min(all / 4))
});

impl FsWatcher {
    /// `changed` is called, on another thread, with each path that changes, or with `None` if events were lost,
    /// or a watch that came too late for some can be asked for again.
    pub fn new(mut changed: impl FnMut(Option<PathBuf>) + Clone + Send + 'static) -> Self {
        let mut late = changed.clone();
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => event.paths.into_iter().map(Some).for_each(&mut changed),
            _ => changed(None),
        };
        // Our own reads must not ring it.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(handler, config).ok();
        Self {
            registrar: watcher.and_then(|watcher| Registrar::start(watcher, move || late(None))),
            folders: FxHashMap::default(),
            searched: 0,
        }
    }

    /// Watches a folder rather than a file, so that the watch outlives the file. Returns whether it holds.
    pub fn watch(&mut self, folder: &Path) -> bool {
        self.try_watch(folder) == Some(true)
    }

    /// `None` if it must be asked for again.
    fn try_watch(&mut self, folder: &Path) -> Option<bool> {
        if self.folders.get(folder) == Some(&true) {
            return Some(true);
        }
        let answer = match &mut self.registrar {
            Some(registrar) if folder.is_dir() => registrar.watch(folder),
            _ => Some(false),
        };
        self.folders.insert(folder.to_owned(), answer == Some(true));
        answer
    }

    /// As [`try_watch`](Self::try_watch), within the bound on watches for folders that hold no log yet.
    pub(super) fn watch_for_logs(&mut self, folder: &Path, claim: Claim) -> Option<bool> {
        let most = match claim {
            Claim::Any => *FOLDERS_SEARCHED,
            Claim::Spare => *FOLDERS_SEARCHED / 4 * 3,
        };
        if !self.folders.contains_key(folder) {
            if self.searched >= most {
                return Some(false);
            }
            self.searched += 1;
        }
        self.try_watch(folder)
    }

    /// An event about a watched folder itself may mean that it was removed, and its watch with it.
    /// Returns whether it is one.
    pub fn doubt(&mut self, path: &Path) -> bool {
        self.folders.get_mut(path).map(|holds| *holds = false).is_some()
    }
}
