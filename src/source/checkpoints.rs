//! Which of the `trainer_state.json` files in a transformers output folder holds the run's history.
//!
//! The one written last does, since a folder may be used again by a run whose numbers are lower. A
//! copy's times follow no order, so one that only holds the start of the furthest gives way to that.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

pub const TRAINER_STATE: &str = "trainer_state.json";

type StateFile = (PathBuf, SystemTime);

#[derive(Clone, Default)]
pub struct Checkpoints {
    /// The newest and the furthest file as last compared, and the one chosen.
    compared: Option<([StateFile; 2], PathBuf)>,
}

pub fn number(path: &Path) -> Option<u64> {
    path.file_name()?.to_str()?.strip_prefix("checkpoint-")?.parse().ok()
}

/// What a `trainer_state.json` holds.
#[derive(serde::Deserialize)]
pub struct State {
    log_history: Vec<Value>,
    epoch: Option<f64>,
    global_step: Option<f64>,
    best_model_checkpoint: Option<String>,
}

impl State {
    pub(super) fn read(path: &Path) -> Option<Self> {
        // Python writes a bare NaN, which is no JSON.
        let text = fs::read_to_string(path).ok()?.replace("NaN", "null").replace("-Infinity", "null");
        serde_json::from_str(&text.replace("Infinity", "null")).ok()
    }

    pub fn epoch(&self) -> Option<f64> {
        self.epoch
    }

    /// All numbers that were logged at the step at which it was saved.
    pub fn last_values(&self) -> impl Iterator<Item = f64> {
        let rows = self.log_history.iter().rev().take_while(|row| row["step"].as_f64() == self.global_step);
        rows.filter_map(Value::as_object).flatten().filter_map(|(_, value)| value.as_f64())
    }

    pub(super) fn best_name(&self) -> Option<&str> {
        self.best_model_checkpoint.as_ref()?.rsplit(['/', '\\']).next()
    }
}

fn history(path: &Path) -> Option<Vec<Value>> {
    State::read(path).map(|state| state.log_history)
}

impl Checkpoints {
    pub fn current(&mut self, folder: &Path) -> Option<PathBuf> {
        let children = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
        let numbered =
            children.filter_map(|child| Some((number(&child)?, child))).chain([(u64::MAX, folder.to_owned())]);
        let state = |(number, folder): (u64, PathBuf)| {
            let path = folder.join(TRAINER_STATE);
            let modified = fs::metadata(&path).ok()?.modified().ok()?;
            Some((number, (path, modified)))
        };
        let states: Vec<_> = numbered.filter_map(state).collect();
        let newest = states.iter().max_by_key(|(number, (_, modified))| (modified, number))?;
        let pair = [newest.1.clone(), states.iter().max()?.1.clone()];
        if self.compared.as_ref().is_none_or(|(compared, _)| *compared != pair) {
            let [(newest, _), (furthest, _)] = &pair;
            let is_its_start = || Some(history(furthest)?.starts_with(&history(newest)?));
            let chosen = if newest == furthest || is_its_start() == Some(true) { furthest } else { newest }.clone();
            self.compared = Some((pair, chosen));
        }
        self.compared.as_ref().map(|(_, chosen)| chosen.clone())
    }
}
