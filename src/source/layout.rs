//! Which files make up a log.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::checkpoints::Checkpoints;
use super::{Database, DatabaseRun, Pipe};
use crate::format::EARLIEST_DATE;
use crate::naming;

pub const RUN_LOG: &str = "metrics.jsonl";
pub const RUN_OUTPUT: &str = "stopwatch-output.log";
/// In a folder that `run` made, this one holds the logs of the runs that it continues.
pub const EARLIER: &str = ".earlier";

/// One log. Its stop file is its path with `.stop` added, unless it is a run in a database.
#[derive(Clone)]
pub struct LogPath {
    pub path: PathBuf,
    pub layout: Layout,
}

#[derive(Clone)]
pub enum Layout {
    File,
    Pipe(Pipe),
    /// The file, or this one until more than events are written to it.
    FileOr(PathBuf),
    /// TensorBoard event files, in the folder and in sub-folders named after splits.
    Events,
    Mlflow,
    /// A transformers output folder, whose newest checkpoint holds the history.
    Checkpoints,
    /// It stands for the file itself, and has no rows.
    Database(Database),
    Run(DatabaseRun),
}

/// One file of a log.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part {
    pub path: PathBuf,
    /// What its place in the folder adds to its series' names.
    pub name: String,
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// A trainer that prints its metrics may still log its checkpoints and its end.
fn holds_rows(path: &Path) -> bool {
    #[derive(serde::Deserialize)]
    struct Event {
        event: String,
    }
    let is_event =
        |line: &[u8]| serde_json::from_slice::<Event>(line).is_ok_and(|line| naming::control(&line.event).is_some());
    let Ok(file) = fs::File::open(path) else { return false };
    let mut lines = BufReader::new(file.take(1 << 20)).split(b'\n').map_while(Result::ok);
    lines.any(|line| !is_event(&line) && !line.trim_ascii().is_empty())
}

pub(super) fn is_event_file(path: &Path) -> bool {
    let name = file_name(path);
    name.contains("tfevents") && !name.starts_with('.') && !is_stop_file(&name)
}

pub(super) fn is_stop_file(name: &str) -> bool {
    name.ends_with(".stop") || name.contains(".stop.")
}

/// `add_scalars` makes folders that end in a line's name, beside an event file of the run's own.
pub(super) fn is_split_folder(path: &Path, is_beside_events: bool) -> bool {
    let name = file_name(path);
    let ends_in_split = || name.rsplit_once('_').is_some_and(|(_, last)| naming::split_word(last).is_some());
    naming::split_of_file(&name).is_some() || (is_beside_events && ends_in_split())
}

/// Each call of torch's `add_hparams` makes a sub-folder, which is named by the time unless it is given a name.
pub(super) fn is_hparams_folder(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    naming::is_in("hparams hparam", name)
        || (name.contains('.') && name.parse().is_ok_and(|time: f64| time > EARLIEST_DATE))
}

fn event_parts(folder: &Path) -> Vec<Part> {
    let (own, others): (Vec<_>, Vec<_>) = children(folder).into_iter().partition(|child| is_event_file(child));
    let folders = others.into_iter().filter(|other| is_split_folder(other, !own.is_empty()));
    let below = folders
        .flat_map(|below| children(&below).into_iter().map(move |path| Part { path, name: file_name(&below) + "/" }));
    let below: Vec<_> = below.filter(|part| is_event_file(&part.path)).collect();
    own.into_iter().map(|path| Part { path, name: String::new() }).chain(below).collect()
}

impl LogPath {
    /// Either file of a folder that `run` made stands for its one log, and has its stop file.
    pub fn file(path: PathBuf) -> Self {
        let output = path.with_file_name(RUN_OUTPUT);
        if (path == output || path.ends_with(RUN_LOG)) && output.is_file() {
            return Self { path: path.with_file_name(RUN_LOG), layout: Layout::FileOr(output) };
        }
        Self { path, layout: Layout::File }
    }

    pub fn database(&self) -> Option<&Database> {
        if let Layout::Database(database) = &self.layout { Some(database) } else { None }
    }

    pub fn run(&self) -> Option<&DatabaseRun> {
        if let Layout::Run(run) = &self.layout { Some(run) } else { None }
    }

    /// Whether its folder is made for it alone.
    pub fn has_own_folder(&self) -> bool {
        matches!(self.layout, Layout::FileOr(_)) || self.path.ends_with("catboost_training.json")
    }

    /// Whether it may hold no more than the settings and final scores of the run in the folder above.
    pub fn may_be_summary(&self) -> bool {
        matches!(self.layout, Layout::Events) && is_hparams_folder(&self.path)
    }

    /// The log's files as they are now.
    pub(super) fn parts(&self, checkpoints: &mut Checkpoints) -> Vec<Part> {
        let unnamed = |path: PathBuf| Part { path, name: String::new() };
        let mut parts = match &self.layout {
            Layout::FileOr(other) => {
                let own = if holds_rows(&self.path) { &self.path } else { other };
                children(&self.path.with_file_name(EARLIER)).into_iter().chain([own.clone()]).map(unnamed).collect()
            }
            Layout::File | Layout::Pipe(_) => vec![unnamed(self.path.clone())],
            Layout::Database(_) | Layout::Run(_) => Vec::new(),
            Layout::Events => event_parts(&self.path),
            Layout::Mlflow => {
                let metrics = self.path.join("metrics");
                let files = WalkDir::new(&metrics).into_iter().flatten().filter(|entry| entry.file_type().is_file());
                files
                    .filter_map(|file| {
                        let name = file.path().strip_prefix(&metrics).ok()?.to_string_lossy().replace('\\', "/");
                        (!name.starts_with('.')).then(|| Part { path: file.into_path(), name })
                    })
                    .collect()
            }
            Layout::Checkpoints => checkpoints.current(&self.path).map(unnamed).into_iter().collect(),
        };
        parts.sort();
        parts
    }
}
