//! The checkpoints that a trainer keeps of its own accord: what each holds, and which it will delete next.

mod search;

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use search::search;

use super::checkpoints::{self, State, TRAINER_STATE};
use super::layout::{children, file_name};
use super::{Layout, LogPath};
use crate::format::pickle;

/// A torch file's pickle comes before its tensors, and is rarely longer.
const PICKLE_BYTES: u64 = 4 << 20;
/// How Lightning names a `ModelCheckpoint` that keeps its last epoch.
const KEEPS_THE_LAST: &str = "'monitor': None, 'mode': 'min', 'every_n_train_steps': 0, 'every_n_epochs': 1,";
/// What Ultralytics' fitness goes by, in each kind of task.
const SCORES: [&str; 2] = ["metrics/mAP50-95(B)", "metrics/accuracy_top1"];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Kind {
    /// `checkpoint-500/`
    Transformers { step: f64 },
    /// `epoch=3-step=400.ckpt`
    Lightning { epoch: f64, step: Option<f64> },
    /// `weights/best.pt`
    Ultralytics,
}

pub struct Save {
    path: PathBuf,
    kind: Kind,
    written: SystemTime,
    state: OnceCell<Option<State>>,
    /// The one number that is wanted of its pickle.
    pickled: OnceCell<Option<f64>>,
}

impl Save {
    fn at(path: PathBuf) -> Option<Self> {
        let name = file_name(&path);
        let field = |key: &str| {
            let rest = name.split_once(key)?.1;
            rest[..rest.find(|c: char| !c.is_ascii_digit())?].parse().ok()
        };
        let (kind, last_written) = match checkpoints::number(&path) {
            Some(step) => (Kind::Transformers { step: step as f64 }, path.join(TRAINER_STATE)),
            None if path.ends_with("weights/best.pt") => (Kind::Ultralytics, path.clone()),
            None if name.ends_with(".ckpt") => {
                (Kind::Lightning { epoch: field("epoch=")?, step: field("step=") }, path.clone())
            }
            None => return None,
        };
        let written = fs::metadata(last_written).ok()?.modified().ok()?;
        Some(Self { path, kind, written, state: OnceCell::new(), pickled: OnceCell::new() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Of a transformers checkpoint.
    pub fn state(&self) -> Option<&State> {
        self.state.get_or_init(|| State::read(&self.path.join(TRAINER_STATE))).as_ref()
    }

    /// Of Ultralytics' best.
    pub fn score(&self) -> Option<f64> {
        self.pickled(&self.path, |bytes| SCORES.iter().find_map(|name| pickle::number(bytes, name)))
    }

    /// How many checkpoints its trainer keeps, if it says so.
    fn limit(&self) -> Option<usize> {
        let limit =
            match self.kind {
                Kind::Transformers { .. } => self
                    .pickled(&self.path.join("training_args.bin"), |bytes| pickle::number(bytes, "save_total_limit")),
                // One that keeps them all has the same name, and differs from the second epoch on.
                Kind::Lightning { epoch: 1.0.., .. } => self
                    .pickled(&self.path, |bytes| memchr::memmem::find(bytes, KEEPS_THE_LAST.as_bytes()).and(Some(1.0))),
                _ => None,
            };
        limit.map(|limit| limit as usize).filter(|&limit| limit > 0)
    }

    fn pickled(&self, file: &Path, find: impl FnOnce(&[u8]) -> Option<f64>) -> Option<f64> {
        *self.pickled.get_or_init(|| {
            let mut bytes = Vec::new();
            // A FIFO would wait for a writer.
            file.is_file().then(|| File::open(file)?.take(PICKLE_BYTES).read_to_end(&mut bytes))?.ok()?;
            find(&bytes)
        })
    }
}

/// One folder of them, the oldest first.
pub struct Saves {
    folder: PathBuf,
    saves: Vec<Save>,
    /// How many were left when the oldest was seen to go.
    seen_limit: Option<usize>,
}

impl Saves {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, saves: Vec::new(), seen_limit: None }
    }

    /// Where the trainer that writes such a log keeps them.
    pub fn beside(log: &LogPath) -> Option<Self> {
        let (path, above) = (&log.path, log.path.parent()?);
        let folder = match (&log.layout, file_name(path).as_str()) {
            (Layout::Checkpoints, _) => path.clone(),
            (Layout::Events, _) if above.ends_with("runs") => above.parent()?.to_owned(),
            (Layout::Events, _) => path.join("checkpoints"),
            (Layout::File, TRAINER_STATE) if checkpoints::number(above).is_some() => above.parent()?.to_owned(),
            (Layout::File, TRAINER_STATE | "trainer_log.jsonl" | "logging.jsonl") => above.to_owned(),
            (Layout::File, "metrics.csv") => above.join("checkpoints"),
            (Layout::File, "results.csv") => above.join("weights"),
            _ => return None,
        };
        Some(Self::new(folder))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Save> {
        self.saves.iter()
    }

    /// What has been read of a checkpoint is kept for as long as that is unchanged.
    pub fn refresh(&mut self) {
        let mut before = std::mem::take(&mut self.saves);
        let listed = children(if self.folder == Path::new("") { Path::new(".") } else { &self.folder });
        let known = |new: Save| {
            let at = before.iter().position(|old| old.path == new.path).map(|at| before.remove(at));
            at.filter(|old| old.written == new.written).unwrap_or(new)
        };
        self.saves = listed.into_iter().filter_map(Save::at).map(known).collect();
        self.saves.sort_by(|a, b| a.kind.partial_cmp(&b.kind).unwrap_or(std::cmp::Ordering::Equal));
        if before.iter().any(|gone| matches!(gone.kind, Kind::Transformers { .. })) {
            self.seen_limit = Some(self.saves.len());
        }
    }

    /// Whether the trainer's next save will take its place.
    pub fn is_next_to_go(&self, save: &Save) -> bool {
        let Some(newest) = self.saves.last() else { return false };
        // transformers spares the one that it takes for the best.
        let spared = matches!(newest.kind, Kind::Transformers { .. }).then(|| newest.state()?.best_name()).flatten();
        let limit = match newest.kind {
            Kind::Lightning { .. } if self.saves.len() > 1 => None,
            _ => newest.limit().or(self.seen_limit),
        };
        let going = limit.map_or(0, |limit| (self.saves.len() + 1).saturating_sub(limit));
        let others = self.saves.iter().filter(|other| spared != Some(&file_name(&other.path)));
        others.take(going).any(|other| other.path == save.path)
    }
}
