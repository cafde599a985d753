//! How other threads wake the one that owns the state.

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

use rustc_hash::FxHashSet;

/// Past this many changed paths, everything is looked at.
const MOST_PATHS: usize = 4096;

/// Calls are merged, so a flood of them costs no memory.
#[derive(Clone, Default)]
pub struct Waker(Arc<(Mutex<Wakes>, Condvar)>);

#[derive(Default)]
pub(super) struct Wakes {
    pub paths: FxHashSet<PathBuf>,
    pub everything: bool,
    is_woken: bool,
}

impl Waker {
    fn with(&self, note: impl FnOnce(&mut Wakes)) {
        let mut wakes = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        note(&mut wakes);
        wakes.is_woken = true;
        drop(wakes);
        self.0.1.notify_one();
    }

    /// Wakes the owner, which has something other than logs to see to.
    pub fn wake(&self) {
        self.with(|_| {});
    }

    pub fn wake_for_everything(&self) {
        self.with(|wakes| wakes.everything = true);
    }

    pub(super) fn wake_for(&self, path: PathBuf) {
        self.with(|wakes| {
            wakes.everything |= wakes.paths.len() >= MOST_PATHS;
            if !wakes.everything {
                wakes.paths.insert(path);
            }
        });
    }

    pub(super) fn wait(&self, until: Instant) {
        let wakes = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self
            .0
            .1
            .wait_timeout_while(wakes, until.saturating_duration_since(Instant::now()), |wakes| !wakes.is_woken);
        waited.unwrap_or_else(PoisonError::into_inner).0.is_woken = false;
    }

    /// What it was woken for since the last call. The next wait still returns at once, for the owner's other duties.
    pub(super) fn take(&self) -> Wakes {
        let mut wakes = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        Wakes {
            paths: std::mem::take(&mut wakes.paths),
            everything: std::mem::take(&mut wakes.everything),
            is_woken: false,
        }
    }
}
