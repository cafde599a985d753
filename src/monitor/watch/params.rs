//! Each run's hyperparameters from all their sources, merged when they are first asked for.

use std::cell::OnceCell;

use crate::source::{Beside, LogPath};
use crate::store::{Log, Params};

struct Merged {
    /// What it was made of, to tell cheaply whether it still holds.
    layers: Vec<Params>,
    params: Params,
}

#[derive(Default)]
pub(super) struct KnownParams {
    beside: OnceCell<Beside>,
    runs: Vec<OnceCell<Merged>>,
    none: Params,
}

impl KnownParams {
    pub fn beside(&self, path: &LogPath) -> &Beside {
        self.beside.get_or_init(|| Beside::of(path))
    }

    pub fn of(&self, path: &LogPath, log: &Log, run: usize) -> &Params {
        let (Some(known), Some(run)) = (self.runs.get(run), log.runs().get(run)) else { return &self.none };
        let merge = || {
            let layers: Vec<_> = log.params(run).chain([self.beside(path).params()]).cloned().collect();
            Merged { params: layers.iter().collect(), layers }
        };
        &known.get_or_init(merge).params
    }

    /// Forgets what a change to the log, or to the files beside it, has outdated.
    pub fn follow(&mut self, path: &LogPath, log: &Log) {
        self.runs.resize_with(log.runs().len(), OnceCell::new);
        let Some(beside) = self.beside.get_mut() else { return };
        beside.refresh(path);
        for (known, run) in self.runs.iter_mut().zip(log.runs()) {
            let layers = log.params(run).chain([beside.params()]);
            let holds = |merged: &Merged| layers.zip(&merged.layers).all(|(new, old)| new.is_copy_of(old));
            if !known.get().is_none_or(holds) {
                known.take();
            }
        }
    }
}
