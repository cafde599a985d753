//! How other threads wake the one that owns the state.

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

use rustc_hash::FxHashSet;

/// Past this many changed paths, everything is looked at.
const MOST_PATHS: usize = 4096;

/// Rings are merged, so a flood of them costs no memory.
#[derive(Clone, Default)]
pub struct Waker(Arc<(Mutex<Rings>, Condvar)>);

#[derive(Default)]
pub(super) struct Rings {
    pub paths: FxHashSet<PathBuf>,
    pub everything: bool,
    is_rung: bool,
}

impl Waker {
    fn with(&self, note: impl FnOnce(&mut Rings)) {
        let mut rings = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        note(&mut rings);
        rings.is_rung = true;
        drop(rings);
        self.0.1.notify_one();
    }

    /// Wakes the owner, which has something other than logs to see to.
    pub fn wake(&self) {
        self.with(|_| {});
    }

    pub fn wake_for_everything(&self) {
        self.with(|rings| rings.everything = true);
    }

    pub(super) fn wake_for(&self, path: PathBuf) {
        self.with(|rings| {
            rings.everything |= rings.paths.len() >= MOST_PATHS;
            if !rings.everything {
                rings.paths.insert(path);
            }
        });
    }

    pub(super) fn wait(&self, until: Instant) {
        let rings = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        let waited =
            self.0.1.wait_timeout_while(rings, until.saturating_duration_since(Instant::now()), |rings| !rings.is_rung);
        waited.unwrap_or_else(PoisonError::into_inner).0.is_rung = false;
    }

    /// What was rung for since the last call. The next wait still returns at once, for the owner's other duties.
    pub(super) fn take(&self) -> Rings {
        let mut rings = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        Rings {
            paths: std::mem::take(&mut rings.paths),
            everything: std::mem::take(&mut rings.everything),
            is_rung: false,
        }
    }
}
