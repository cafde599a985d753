//! Where the stop files of one log are.

use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Found, Request, file};
use crate::text;
use crate::verdict::Diagnostic;

/// As Python's `urllib.parse.quote(name, safe="")`, which leaves no way out of the folder.
const ENCODED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// How a trainer is told to stop, where that is not the default file.
#[derive(Clone, Debug, Default)]
pub struct StopConfig {
    pub files: Vec<PathBuf>,
    pub content: Option<String>,
    pub command: Option<String>,
    /// `run` sends one, as only a parent can.
    pub has_signal: bool,
    /// `run` gives the trainer a callback, and says for itself if it cannot.
    pub is_injected: bool,
}

impl StopConfig {
    /// A run's path leads into its database, so its stop lies beside that, as a bag's does: `mlflow.db.stop.ID`.
    pub fn for_run(&self, database: &Path, id: &str) -> Self {
        let files = if self.files.is_empty() {
            StopFiles::new(Some(database), self).paths(Some(id)).collect()
        } else {
            self.files.clone()
        };
        Self { files, ..self.clone() }
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::Unwritable { path: text::path(path), why: error.to_string() }
}

/// The stop files of one log.
pub struct StopFiles {
    paths: Vec<PathBuf>,
    /// The log, if it is a link. The trainer polls beside the file that it writes.
    link: Option<PathBuf>,
    content: Option<String>,
}

pub fn default_path(log: &Path) -> PathBuf {
    beside(log, ".stop")
}

pub(super) fn beside(log: &Path, suffix: &str) -> PathBuf {
    // `.` and `runs/a/` must not put the file inside the folder.
    let log = if log.file_name().is_some() {
        log.components().collect()
    } else {
        log.canonicalize().unwrap_or(log.to_owned())
    };
    with_suffix(&log, suffix)
}

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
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
    pub fn paths<'a>(&'a self, bag: Option<&str>) -> impl Iterator<Item = PathBuf> + use<'a> {
        let suffix = bag.map(|name| format!(".{}", utf8_percent_encode(name, ENCODED_IN_NAMES))).unwrap_or_default();
        let beside_target =
            self.link.as_ref().and_then(|link| link.canonicalize().ok()).map(|target| default_path(&target));
        self.paths.iter().cloned().chain(beside_target).map(move |path| with_suffix(&path, &suffix))
    }

    pub fn are_several(&self) -> bool {
        self.paths.len() > 1
    }

    /// Passes over the files that `is_early` says cannot be tested yet.
    pub fn test_writable(&self, is_early: impl Fn(&Path) -> bool) -> Result<(), Diagnostic> {
        self.paths(None)
            .filter(|path| !is_early(path))
            .try_for_each(|path| file::test_writable(&path).map_err(|error| unwritable(&path, &error)))
    }

    /// Tries every path, and reports the first that failed. A file that is already there stands, unless it is for another fit.
    pub fn write(&self, bag: Option<&str>, request: &Request) -> Result<(), Diagnostic> {
        let content = self.content.clone().unwrap_or_else(|| request.json() + "\n");
        let results: Vec<_> = self
            .paths(bag)
            .map(|path| {
                file::remove_if_for_another(&path, request.fit())
                    .and_then(|()| file::create(&path, content.as_bytes(), self.content.is_some()))
                    .map_err(|error| unwritable(&path, &error))
            })
            .collect();
        results.into_iter().collect()
    }

    /// The newest of the files that are there.
    pub fn find(&self, bag: Option<&str>) -> Option<Found> {
        self.paths(bag).filter_map(Found::at).max_by_key(Found::modified)
    }

    /// Returns whether there was anything to remove.
    pub fn remove(&self, bag: Option<&str>) -> Result<bool, Diagnostic> {
        self.paths(bag).try_fold(false, |removed, path| match std::fs::remove_file(&path) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(removed),
            Err(error) => Err(unwritable(&path, &error)),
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
