//! The files of settings beside a log: which they are, and what they say of its hyperparameters and its plan.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::layout::{children, file_name, is_event_file, is_hparams_folder};
use super::stamp::{CLOCK_TICK, Stamp};
use super::{Layout, LogPath};
use crate::format::{Param, Params, SettingsFlaw, SettingsFormat, Totals};
use crate::{limits, naming};

/// After the stem of one log's name. Here and below, the first file to name a setting counts.
const OWN: &str =
    ".config.json .config.yaml _config.json _config.yaml .hparams.json .params.json .args.json .yaml .yml";
/// Of every log in their folder.
const SHARED: &str = "hparams.yaml hparams.json hyperparameters.json params.json params.yaml args.yaml args.json \
    opt.yaml config.json config.yaml config.yml";
/// Lightning logs to `lightning_logs/version_0` in Hydra's folder.
const HYDRA: [&str; 3] = [".hydra", "../.hydra", "../../.hydra"];
/// Ultralytics and YOLOv5 write `epochs: 100` there.
const PLANS: [&str; 2] = ["args.yaml", "opt.yaml"];
/// A folder with so many entries may be shared by thousands of logs, and is not listed for each.
const CROWD: usize = 16;

type Place = (PathBuf, SettingsFormat);

struct Known {
    place: Place,
    stamp: Option<Stamp>,
    content: Result<Params, SettingsFlaw>,
}

#[derive(Default)]
pub struct Beside {
    files: Vec<Known>,
    params: Params,
}

impl Beside {
    pub fn of(log: &LogPath) -> Self {
        let mut beside = Self::default();
        beside.refresh(log);
        beside
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    pub fn flaws(&self) -> impl Iterator<Item = (&Path, &SettingsFlaw)> {
        self.files.iter().filter_map(|file| Some((file.place.0.as_path(), file.content.as_ref().err()?)))
    }

    /// Reads the files again if one has come, gone or changed.
    pub fn refresh(&mut self, log: &LogPath) {
        if let Layout::Run(run) = &log.layout {
            return self.params = run.params();
        }
        let stamped = |place: Place| Some((Stamp::of(&place.0).ok()?, place));
        let found: Vec<_> = places(log).into_iter().filter_map(stamped).collect();
        let before = self.files.iter().map(|file| (file.stamp, &file.place));
        if found.iter().map(|(stamp, place)| (Some(*stamp), place)).eq(before) {
            return;
        }
        let known = |(stamp, place): (Stamp, Place)| Known {
            stamp: (stamp.age() > CLOCK_TICK).then_some(stamp),
            content: read(&place),
            place,
        };
        self.files = found.into_iter().map(known).collect();
        self.params = self.files.iter().flat_map(|file| &file.content).collect();
    }
}

pub fn totals(log: &Path) -> Totals {
    let epochs_in = |name: &&str| match read(&(log.with_file_name(name), SettingsFormat::Yaml)).ok()?.get("epochs") {
        Some(&Param::Number(epochs)) if epochs >= 1.0 => Some(epochs),
        _ => None,
    };
    Totals {
        epochs: if log.ends_with("results.csv") { PLANS.iter().find_map(epochs_in) } else { None },
        ..Totals::default()
    }
}

/// Whether a file of this name is read for its settings, and so is no log.
pub(super) fn is_settings_file(name: &str) -> bool {
    name.ends_with(".json") && (naming::is_in(SHARED, name) || OWN.split(' ').any(|ending| name.ends_with(ending)))
}

/// Where its settings may be, in order of precedence.
fn places(log: &LogPath) -> Vec<Place> {
    let by_name = |path: PathBuf| {
        let is_json = path.extension().is_some_and(|extension| extension == "json");
        (path, if is_json { SettingsFormat::Json } else { SettingsFormat::Yaml })
    };
    let parent = log.path.parent().unwrap_or(&log.path);
    let (folder, own, mut places) = match log.layout {
        Layout::Pipe(_) | Layout::Database(_) | Layout::Run(_) => return Vec::new(),
        Layout::Mlflow => return mlflow_params(&log.path.join("params")),
        Layout::Events => (log.path.as_path(), "", added_hparams(&log.path)),
        Layout::Checkpoints => (log.path.as_path(), "", Vec::new()),
        Layout::File | Layout::FileOr(_) => (parent, OWN, Vec::new()),
    };
    // One look at a run's own folder spares twenty at files that are not there.
    let listed = fs::read_dir(folder).ok().map(|entries| entries.take(CROWD).flatten().map(|entry| entry.file_name()));
    let listed = listed.map(Vec::from_iter).filter(|names| names.len() < CROWD);
    let may_be_there = |name: &OsString| listed.as_ref().is_none_or(|names| names.contains(name));
    let stem = log.path.file_stem().unwrap_or_default();
    let own = own.split_whitespace().map(|ending| [stem, ending.as_ref()].join("".as_ref())).filter(may_be_there);
    let of_wandb = file_name(&log.path).ends_with(".wandb").then(|| "files/config.yaml".into());
    for name in own.chain(of_wandb).chain(SHARED.split(' ').map(OsString::from).filter(may_be_there)) {
        let place = by_name(folder.join(name));
        if place.0 != log.path && !places.contains(&place) {
            places.push(place);
        }
    }
    if let Some(hydra) = HYDRA.iter().map(|path| folder.join(path)).find(|path| path.is_dir()) {
        // Only the overrides say which member of a config group was chosen.
        places.extend([by_name(hydra.join("config.yaml")), (hydra.join("overrides.yaml"), SettingsFormat::Overrides)]);
    }
    places
}

/// A name with slashes lies in sub-folders.
fn mlflow_params(folder: &Path) -> Vec<Place> {
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().flatten().take(limits::PARAMS);
    let place = |path: PathBuf| {
        let name = path.strip_prefix(folder).ok()?.to_string_lossy().replace('\\', "/");
        (!name.starts_with('.')).then_some((path, SettingsFormat::Value(name)))
    };
    entries.filter(|entry| !entry.file_type().is_dir()).filter_map(|entry| place(entry.into_path())).collect()
}

fn added_hparams(folder: &Path) -> Vec<Place> {
    let files =
        children(folder).into_iter().filter(|child| is_hparams_folder(child)).flat_map(|added| children(&added));
    let mut files: Vec<_> = files.filter(|file| is_event_file(file)).collect();
    files.sort();
    files.into_iter().rev().map(|file| (file, SettingsFormat::TensorBoard)).collect()
}

fn read((path, format): &Place) -> Result<Params, SettingsFlaw> {
    let failed = |error: io::Error| SettingsFlaw::Io(error.kind());
    if !fs::metadata(path).map_err(failed)?.is_file() {
        return Err(SettingsFlaw::NotFile);
    }
    let (mut options, mut bytes) = (File::options(), Vec::new());
    // A FIFO that has taken its place since would wait for a writer.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, nix::fcntl::OFlag::O_NONBLOCK.bits());
    let file = options.read(true).open(path).map_err(failed)?;
    file.take(limits::SETTINGS_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() > limits::SETTINGS_BYTES { Err(SettingsFlaw::TooLarge) } else { format.read(&bytes) }
}
