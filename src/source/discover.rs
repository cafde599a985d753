//! What one folder holds: logs that its layout shows, files that may be logs, and folders to search in turn.

use std::ffi::{OsStr, OsString};
use std::fs::{self, ReadDir};
use std::io;
use std::path::{self, Component, Path, PathBuf};

use super::beside::is_settings_file;
use super::checkpoints::{self, TRAINER_STATE};
use super::database;
use super::layout::{Layout, LogPath, RUN_LOG, RUN_OUTPUT, is_event_file, is_split_folder, is_stop_file};
use crate::{limits, naming};

const LOG_EXTENSIONS: &str = "jsonl ndjson json csv tsv log txt out err wandb";
/// Folders that hold no run of their own.
const PASSED_OVER: &str = "node_modules __pycache__ site-packages artifacts media";
/// Files that trainers put beside their logs. Some are very large.
const NOT_LOGS: &str = "config tokenizer tokenizer_config vocab merges requirements wandb-summary wandb-metadata \
    debug debug-internal all_results eval_results train_results test_results predict_results time_left";
const CATBOOST_LOG: &str = "catboost_training.json";
const MLFLOW_META: &str = "meta.yaml";
const MLFLOW_METRICS: &str = "metrics";
/// A folder called `train` may hold a million images, so only so many of its entries are looked at from above.
const ENTRIES_PEEKED_AT: usize = 256;

/// What a search does with an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Folder,
    /// Only reading it can say whether it is a log.
    File,
}

/// Stop files, guards' records, and hidden entries, which include the drafts of both.
pub(super) fn is_ours(name: &str) -> bool {
    name.starts_with('.') || is_stop_file(name) || name.ends_with(".guard") || name.contains(".guard.")
}

/// `depth` is 1 for a folder that is directly in the one given.
pub(super) fn is_searched(name: &str, depth: usize) -> bool {
    depth <= limits::FOLDER_DEPTH
        && !name.starts_with('.')
        && checkpoints::number(Path::new(name)).is_none()
        && !naming::is_in(PASSED_OVER, name)
}

fn may_be_log(name: &str) -> bool {
    let is_usual = |(stem, extension)| {
        (naming::is_in(LOG_EXTENSIONS, extension) && !naming::is_in(NOT_LOGS, stem))
            || naming::is_in(database::EXTENSIONS, extension)
    };
    name.rsplit_once('.').is_some_and(is_usual) && !is_ours(name) && !is_settings_file(name)
}

/// Whether an entry of this name changes what kind of log its folder is.
pub(super) fn shapes_layout(name: &str) -> bool {
    [CATBOOST_LOG, MLFLOW_META, MLFLOW_METRICS, RUN_OUTPUT, TRAINER_STATE].contains(&name)
        || name.contains("tfevents")
        || (name.starts_with("checkpoint-") && checkpoints::number(Path::new(name)).is_some())
}

/// A link to a file is followed. One to a folder is not, as it may lead in a circle.
pub(super) fn role(folder: &Path, name: &OsStr, kind: fs::FileType, depth: usize) -> Option<Role> {
    let text = name.to_string_lossy();
    if kind.is_dir() {
        is_searched(&text, depth).then_some(Role::Folder)
    } else {
        (may_be_log(&text) && (kind.is_file() || folder.join(name).is_file())).then_some(Role::File)
    }
}

/// Whether a search of `folder` could take `log`, which is a file, or a folder that is one log.
///
/// It goes by names alone, so `log` is taken for a file if it has an extension.
pub fn would_find(folder: &Path, log: &Path) -> bool {
    let (Ok(folder), Ok(log)) = (path::absolute(folder), path::absolute(log)) else { return false };
    let Ok(below) = log.strip_prefix(folder) else { return false };
    let count = below.components().count();
    below.components().zip(1..).all(|(part, depth)| {
        let Component::Normal(name) = part else { return false };
        let name = name.to_string_lossy();
        if depth == count && has_extension(&name) { may_be_log(&name) } else { is_searched(&name, depth) }
    })
}

/// `notes.md` has one, and `lr0.001` has none.
fn has_extension(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, end)| end.starts_with(char::is_alphabetic) && end.chars().all(char::is_alphanumeric))
}

/// Whose log a folder's TensorBoard files are.
#[derive(Clone, Copy, Default)]
pub(super) struct Events {
    has_own: bool,
    owner: Owner,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Owner {
    #[default]
    Nobody,
    Itself,
    Parent,
}

#[derive(Default)]
pub(super) struct Contents {
    pub logs: Vec<LogPath>,
    pub members: Vec<(OsString, Role)>,
    /// How many there were, of any kind.
    pub entries: usize,
    pub events: Events,
    /// It has checkpoints, but none with its state. That will come without a change to this folder.
    pub awaits_state: bool,
}

/// The reading of a folder, which can be paused.
pub(super) struct Listing {
    folder: PathBuf,
    depth: usize,
    rest: ReadDir,
    contents: Contents,
    /// The names that shape the layout.
    signs: Vec<OsString>,
    split_folders: Vec<PathBuf>,
}

/// A split folder with tables of its own is a run that happens to be called `train`.
fn is_only_events(names: impl Iterator<Item = OsString>) -> bool {
    let files: Vec<_> = names.map(PathBuf::from).collect();
    files.iter().any(|file| is_event_file(file))
        && !files.iter().any(|file| file.extension().is_some_and(|end| end == "csv"))
}

impl Listing {
    pub fn open(folder: &Path, depth: usize) -> io::Result<Self> {
        let (rest, folder) = (fs::read_dir(folder)?, folder.to_owned());
        Ok(Self { folder, depth, rest, contents: Contents::default(), signs: Vec::new(), split_folders: Vec::new() })
    }

    /// Reads so many entries at most. Returns whether it reached the end.
    pub fn read(&mut self, entries: usize) -> io::Result<bool> {
        for _ in 0..entries {
            let Some(entry) = self.rest.next().transpose()? else { return Ok(true) };
            self.contents.entries += 1;
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            if shapes_layout(&name.to_string_lossy()) {
                self.signs.push(name.clone());
            }
            if kind.is_dir() && is_split_folder(Path::new(&name), true) {
                self.split_folders.push(entry.path());
            }
            self.contents.members.extend(role(&self.folder, &name, kind, self.depth + 1).map(|role| (name, role)));
        }
        Ok(false)
    }

    /// `above` is what the listing of the parent found, unless this is the folder given.
    pub fn finish(mut self, above: Option<Events>) -> Contents {
        let whole = |folder: &Path, layout| LogPath { path: folder.to_owned(), layout };
        let only = |log| Contents { logs: vec![log], ..Contents::default() };
        let holds = |name: &str| self.signs.iter().any(|sign| sign == name);
        if holds(MLFLOW_META) && holds(MLFLOW_METRICS) {
            return only(whole(&self.folder, Layout::Mlflow));
        }
        if holds(CATBOOST_LOG) {
            // Its other files repeat this one in parts.
            return only(LogPath::file(self.folder.join(CATBOOST_LOG)));
        }
        self.contents.events = self.events(above);
        let Contents { logs, members, events, awaits_state, .. } = &mut self.contents;
        match events.owner {
            Owner::Itself => logs.push(whole(&self.folder, Layout::Events)),
            Owner::Parent => logs.extend(self.folder.parent().map(|parent| whole(parent, Layout::Events))),
            Owner::Nobody => {}
        }
        let checkpoints: Vec<_> =
            self.signs.iter().filter(|sign| checkpoints::number(Path::new(sign)).is_some()).collect();
        if checkpoints.iter().any(|name| self.folder.join(name).join(TRAINER_STATE).is_file()) {
            logs.push(whole(&self.folder, Layout::Checkpoints));
            members.retain(|(name, _)| name != TRAINER_STATE);
        } else {
            *awaits_state = !checkpoints.is_empty();
        }
        if holds(RUN_OUTPUT) {
            logs.push(LogPath::file(self.folder.join(RUN_OUTPUT)));
            members.retain(|(name, _)| name != RUN_OUTPUT && name != RUN_LOG);
        }
        self.contents
    }

    fn events(&self, above: Option<Events>) -> Events {
        let has_own = self.signs.iter().any(|sign| is_event_file(Path::new(sign)));
        // Event files that come after the parent was listed still make it a log.
        let joins = |above: Events| {
            let names = self.signs.iter().chain(self.contents.members.iter().map(|member| &member.0)).cloned();
            above.owner == Owner::Itself || (above.owner == Owner::Nobody && has_own && is_only_events(names))
        };
        let is_part = |folder: &PathBuf| {
            let entries = || fs::read_dir(folder).into_iter().flatten().flatten().take(ENTRIES_PEEKED_AT);
            is_split_folder(folder, has_own) && is_only_events(entries().map(|entry| entry.file_name()))
        };
        let owner = if above.is_some_and(|above| joins(above) && is_split_folder(&self.folder, above.has_own)) {
            Owner::Parent
        } else if has_own || self.split_folders.iter().any(is_part) {
            Owner::Itself
        } else {
            Owner::Nobody
        };
        Events { has_own, owner }
    }
}
