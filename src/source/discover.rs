//! Which logs a folder holds.

use std::fs;
use std::path::Path;

use super::checkpoints::{self, TRAINER_STATE};
use super::layout::{Layout, LogPath, children, file_name, is_event_file, is_split_folder, is_stop_file};
use crate::{limits, naming};

const LOG_EXTENSIONS: &str = "jsonl ndjson json csv tsv log txt out err wandb";
/// Folders that hold no run of their own.
const PASSED_OVER: &str = "node_modules __pycache__ site-packages artifacts media";
/// Files that trainers put beside their logs. Some are very large.
const NOT_LOGS: &str = "config tokenizer tokenizer_config vocab merges requirements wandb-summary wandb-metadata \
    debug debug-internal all_results eval_results train_results test_results predict_results time_left";
const CATBOOST_LOG: &str = "catboost_training.json";

/// The logs in a folder and below it, in order of name. Stops one past [`limits::LOGS`].
pub fn search(root: &Path) -> Vec<LogPath> {
    let mut found = Vec::new();
    search_in(root, 0, false, &mut found);
    found
}

fn search_in(folder: &Path, depth: usize, events_are_taken: bool, found: &mut Vec<LogPath>) {
    let whole = |layout| LogPath { path: folder.to_owned(), layout };
    let mut entries: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| Some((entry.path(), entry.file_type().ok()?)))
        .collect();
    entries.retain(|(path, _)| !file_name(path).starts_with('.'));
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    let holds = |name: &str| entries.iter().any(|(path, _)| path.ends_with(name));
    if holds("meta.yaml") && holds("metrics") {
        return found.push(whole(Layout::Mlflow));
    }
    if holds(CATBOOST_LOG) {
        // Its other files repeat this one in parts.
        return found.push(LogPath::file(folder.join(CATBOOST_LOG)));
    }
    let has_own_events = entries.iter().any(|(path, _)| is_event_file(path));
    // A split folder with tables of its own is a run that happens to be called `train`.
    let is_part = |path: &Path| {
        is_split_folder(path, has_own_events) && {
            let files = children(path);
            files.iter().any(|file| is_event_file(file))
                && !files.iter().any(|file| file.extension().is_some_and(|end| end == "csv"))
        }
    };
    let has_events = !events_are_taken
        && entries.iter().any(|(path, kind)| if kind.is_dir() { is_part(path) } else { is_event_file(path) });
    if has_events {
        found.push(whole(Layout::Events));
    }
    if entries.iter().any(|(path, _)| checkpoints::number(path).is_some() && path.join(TRAINER_STATE).is_file()) {
        found.push(whole(Layout::Checkpoints));
    }
    let has_checkpoints = matches!(found.last(), Some(LogPath { layout: Layout::Checkpoints, path }) if path == folder);
    for (path, kind) in &entries {
        let name = file_name(path);
        if found.len() > limits::LOGS {
            return;
        } else if kind.is_dir() {
            if depth < limits::FOLDER_DEPTH && checkpoints::number(path).is_none() && !naming::is_in(PASSED_OVER, &name)
            {
                search_in(path, depth + 1, has_events && is_split_folder(path, has_own_events), found);
            }
        } else if let Some((stem, extension)) = name.rsplit_once('.')
            && naming::is_in(LOG_EXTENSIONS, extension)
            && !naming::is_in(NOT_LOGS, stem)
            && !is_stop_file(&name)
            && !(has_checkpoints && name == TRAINER_STATE)
            && (kind.is_file() || path.is_file())
        {
            found.push(LogPath::file(path.clone()));
        }
    }
}
