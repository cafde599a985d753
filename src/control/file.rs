//! One stop file on disk.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Mark, Policy};
use crate::rule::Reason;

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    path: PathBuf,
    modified: SystemTime,
    is_file: bool,
}

/// What a stop file says. One made by `touch`, or with other content, says nothing.
#[derive(Default)]
pub struct Content {
    pub reason: Option<Reason>,
    pub standing: Option<String>,
    pub id: Option<String>,
    pub time: Option<SystemTime>,
    /// The evaluation at which it was written.
    pub evaluation: Option<usize>,
    /// What the job ran under, if it had a rule, and by which evaluation its run can be known.
    pub policy: Option<Box<(Policy, Mark)>>,
}

impl Found {
    pub(super) fn at(path: PathBuf) -> Option<Self> {
        let metadata = fs::metadata(&path).ok()?;
        Some(Self { path, modified: metadata.modified().ok()?, is_file: metadata.is_file() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn modified(&self) -> SystemTime {
        self.modified
    }

    /// How long ago it was written, for people.
    pub fn age(&self) -> String {
        crate::text::age(self.modified.elapsed().unwrap_or_default().as_secs_f64())
    }

    pub fn content(&self) -> Content {
        let read = |file: File| serde_json::from_reader(io::BufReader::new(file.take(1 << 16))).ok();
        let file = self.is_file.then(|| File::open(&self.path).ok()).flatten();
        let fields: serde_json::Value = file.and_then(read).unwrap_or_default();
        let evaluation = fields["at"]["counted"].as_u64().or(fields["at"]["evaluation"].as_u64());
        let evaluation = evaluation.map(|evaluation| evaluation as usize);
        let policy = || {
            let policy = <Policy as serde::Deserialize>::deserialize(&fields).ok()?;
            let mark = Mark::new(policy.overrides.metric.clone()?, evaluation?, fields["at"]["value"].as_f64());
            policy.rule.can_fire().then(|| Box::new((policy, mark)))
        };
        Content {
            evaluation,
            standing: fields["standing"].as_str().map(|words| crate::text::printable(words).into_owned()),
            policy: policy(),
            reason: serde_json::from_value(fields["reason"].clone()).ok(),
            id: fields["id"].as_str().map(str::to_owned),
            time: fields["time"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok()?.try_into().ok()),
        }
    }
}

/// A stop that came too late for its own fit must not stand in the way of the next one's.
pub fn remove_if_for_another(path: &Path, fit: Option<&str>) -> io::Result<()> {
    let theirs = fit.and_then(|_| Found::at(path.to_owned())?.content().id);
    match theirs.filter(|theirs| Some(theirs.as_str()) != fit).map(|_| fs::remove_file(path)) {
        Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

pub fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A draft's name would only puzzle the user.
fn without_path(error: io::Error) -> io::Error {
    error.kind().into()
}

pub fn test_writable(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) if !path.is_file() => Err(io::Error::other("something other than a file is in its place")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        // The very operation of a stop, under a name that nobody polls. A full disk still takes an empty file.
        _ => {
            let probe = folder(path).join(format!(".stopwatch-{:016x}.tmp", fastrand::u64(..)));
            publish(&probe, b"\n").and_then(|()| fs::remove_file(&probe))
        }
    }
}

/// The file appears whole or not at all, and the first writer wins.
pub fn create(path: &Path, content: &[u8], content_matters: bool) -> io::Result<()> {
    if path.is_file() {
        let mut there = Vec::new();
        let differs = content_matters
            && File::open(path)?
                .take(content.len() as u64 + 2)
                .read_to_end(&mut there)
                .map(|_| there.trim_ascii() != content.trim_ascii())?;
        return if differs {
            Err(io::Error::other("it is already there with other content, so remove it"))
        } else {
            Ok(())
        };
    }
    publish(path, content)
}

/// Leaves a file that is there as it is.
pub fn create_new(path: &Path, content: &[u8]) -> io::Result<()> {
    if path.exists() { Ok(()) } else { publish(path, content) }
}

/// An empty file that is to become `path`.
pub fn draft(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    // The draft's name must match nothing that a trainer polls.
    let draft = tempfile::Builder::new().prefix(".stopwatch-").suffix(".tmp").tempfile_in(folder(path));
    let draft = draft.map_err(without_path)?;
    // The trainer may run as another user. File systems without permissions refuse this, to no harm.
    #[cfg(unix)]
    let _ = draft.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
    Ok(draft)
}

fn publish(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = draft(path)?;
    draft.as_file_mut().write_all(content)?;
    let draft = match draft.persist_noclobber(path) {
        Err(failure) if !path.is_file() => failure.file,
        _ => return Ok(()),
    };
    // Mounted buckets have no hard links, and some cannot rename. There a stop counts for more than its atomicity.
    draft.persist(path).map(drop).or_else(|_| File::create_new(path)?.write_all(content))
}
