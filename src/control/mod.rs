//! The stop protocol. Nothing else in the crate touches a stop file or runs a user's command.

mod file;
mod hook;

use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

pub use file::Found;
pub use hook::Hook;

use crate::naming::Mode;
use crate::rule::{Reason, Rule};
use crate::text;
use crate::verdict::{Point, Verdict};

/// As Python's `urllib.parse.quote(name, safe="")`, which leaves no way out of the folder.
const ENCODED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What a stop file holds.
#[derive(Serialize)]
pub struct Request<'a> {
    version: u32,
    pub reason: Reason,
    time: String,
    metric: Option<&'a str>,
    mode: Option<Mode>,
    rule: &'a Rule,
    pub at: Option<Point<'a>>,
    pub best: Option<Point<'a>>,
    optimum: Option<Point<'a>>,
}

impl<'a> Request<'a> {
    pub fn new(reason: Reason, rule: &'a Rule, verdict: Option<Verdict<'a>>) -> Self {
        let verdict = verdict.filter(|verdict| verdict.watched.is_some());
        Self {
            version: 1,
            reason,
            time: format!("{:.3}", jiff::Timestamp::now()),
            metric: verdict.and_then(|verdict| verdict.metric()),
            mode: verdict.and_then(|verdict| verdict.mode),
            rule,
            at: verdict.and_then(|verdict| verdict.newest()),
            best: verdict.and_then(|verdict| verdict.best()),
            optimum: verdict.and_then(|verdict| verdict.optimum()),
        }
    }

    fn json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// How a trainer is told to stop, where that is not the default file.
#[derive(Clone, Debug, Default)]
pub struct StopConfig {
    pub files: Vec<PathBuf>,
    pub content: Option<String>,
    pub command: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot write {}: {source}; make its folder writable, or pass --stop-file with a path that the trainer polls",
    text::path(path)
)]
pub struct Unwritable {
    path: PathBuf,
    source: io::Error,
}

/// The stop files of one log.
pub struct StopFiles {
    paths: Vec<PathBuf>,
    /// The log, if it is a link. The trainer polls beside the file that it writes.
    link: Option<PathBuf>,
    content: Option<String>,
}

pub fn default_path(log: &Path) -> PathBuf {
    // `.` and `runs/a/` must not put the stop file inside the folder.
    let log = if log.file_name().is_some() {
        log.components().collect()
    } else {
        log.canonicalize().unwrap_or(log.to_owned())
    };
    with_suffix(&log, ".stop")
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

impl StopFiles {
    /// `log` is `None` for a pipe, which has no place beside it.
    pub fn new(log: Option<&Path>, stop_config: &StopConfig) -> Self {
        let paths = if stop_config.files.is_empty() {
            log.map(default_path).into_iter().collect()
        } else {
            stop_config.files.clone()
        };
        let link = log.filter(|log| stop_config.files.is_empty() && log.is_symlink()).map(Path::to_owned);
        Self { paths, link, content: stop_config.content.clone() }
    }

    /// For one bag, or for the whole job.
    pub fn paths(&self, bag: Option<&str>) -> impl Iterator<Item = PathBuf> + '_ {
        let suffix = bag.map(|name| format!(".{}", utf8_percent_encode(name, ENCODED_IN_NAMES))).unwrap_or_default();
        let beside_target =
            self.link.as_ref().and_then(|link| link.canonicalize().ok()).map(|target| default_path(&target));
        self.paths.iter().cloned().chain(beside_target).map(move |path| with_suffix(&path, &suffix))
    }

    /// Passes over the files that `is_early` says cannot be tested yet.
    pub fn test_writable(&self, is_early: impl Fn(&Path) -> bool) -> Result<(), Unwritable> {
        self.paths(None)
            .filter(|path| !is_early(path))
            .try_for_each(|path| file::test_writable(&path).map_err(|source| Unwritable { path, source }))
    }

    /// Tries every path, and reports the first that failed. A file that is already there stands.
    pub fn write(&self, bag: Option<&str>, request: &Request) -> Result<(), Unwritable> {
        let content = self.content.clone().unwrap_or_else(|| request.json() + "\n");
        let results: Vec<_> = self
            .paths(bag)
            .map(|path| {
                file::create(&path, content.as_bytes(), self.content.is_some())
                    .map_err(|source| Unwritable { path, source })
            })
            .collect();
        results.into_iter().collect()
    }

    /// The newest of the files that are there.
    pub fn find(&self, bag: Option<&str>) -> Option<Found> {
        self.paths(bag).filter_map(Found::at).max_by_key(|found| found.modified)
    }

    /// Returns whether there was anything to remove.
    pub fn remove(&self, bag: Option<&str>) -> Result<bool, Unwritable> {
        self.paths(bag).try_fold(false, |removed, path| match std::fs::remove_file(&path) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(removed),
            Err(source) => Err(Unwritable { path, source }),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_the_folder() {
        let files = StopFiles::new(Some(Path::new("runs/a/")), &StopConfig::default());
        assert_eq!(files.paths(Some("../x y/é")).collect::<Vec<_>>(), [Path::new("runs/a.stop...%2Fx%20y%2F%C3%A9")]);
    }
}
