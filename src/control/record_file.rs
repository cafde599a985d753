//! A job's record on disk: where it lies, and how its keeper shows that it is alive.
//!
//! A keeper holds a lock on the file, and touches it every few seconds. The lock needs no clock, and
//! the touch reaches hosts that locks do not.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::record::{Record, VERSION};
use super::stop_files::{beside, with_suffix};
use super::{Writer, file};
use crate::verdict::Diagnostic;
use crate::{host, text};

pub const BEAT: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(30);
const LARGEST: u64 = 16 << 20;
const MOST_GUARDS: usize = 4;

/// The record of a log, or of a folder that is still empty.
pub fn record_beside(path: &Path) -> PathBuf {
    beside(path, ".guard")
}

pub fn record_inside(folder: &Path) -> PathBuf {
    folder.join(".stopwatch-guard")
}

/// A place for each of several guards. They fill up in order.
pub fn slots(first: &Path) -> impl Iterator<Item = PathBuf> + use<'_> {
    [first.to_owned()].into_iter().chain((2..=MOST_GUARDS).map(|number| with_suffix(first, &format!(".{number}"))))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Liveness {
    Alive,
    /// It is on another host, or suspended, and has not been heard from.
    Silent,
    Dead,
}

/// What is known of a keeper.
struct Signs {
    is_closed: bool,
    is_locked: bool,
    /// It took a lock on our kernel.
    is_here: bool,
    is_suspended: bool,
    /// How long we have watched without a beat, and whether we have seen one.
    unchanged_for: Duration,
    has_beaten: bool,
    /// By our clock against its file system's.
    looks_recent: bool,
}

fn liveness(signs: &Signs) -> Liveness {
    match signs {
        Signs { is_closed: true, .. } | Signs { is_here: true, is_locked: false, .. } => Liveness::Dead,
        _ if signs.is_suspended || signs.unchanged_for >= SILENCE => Liveness::Silent,
        _ if signs.is_locked || signs.has_beaten || signs.looks_recent => Liveness::Alive,
        _ => Liveness::Silent,
    }
}

/// Changes with the content, and not with a beat.
#[derive(Clone, Copy, PartialEq)]
struct Identity(u64, u64, Option<SystemTime>);

impl Identity {
    fn of(file: &Metadata) -> Self {
        #[cfg(unix)]
        return Self(std::os::unix::fs::MetadataExt::ino(file), file.len(), file.created().ok());
        #[cfg(not(unix))]
        Self(0, file.len(), file.modified().ok())
    }
}

/// A record as it was last seen.
#[derive(Clone)]
pub struct Sighting {
    path: PathBuf,
    record: Arc<Record>,
    writer: Writer,
    liveness: Liveness,
    beat: SystemTime,
    /// When that beat was first seen, and whether another came before it.
    beat_seen: (Instant, bool),
    identity: Identity,
}

impl Sighting {
    /// `known` is the last sighting at this path.
    pub fn at(path: &Path, known: Option<&Self>, now: Instant) -> Result<Option<Self>, Diagnostic> {
        let damaged = |why: String| Diagnostic::DamagedRecord { path: text::path(path), why };
        match Self::read(path, known, now) {
            Ok(sighting) => Ok(Some(sighting)),
            Err(_) if !path.exists() => Ok(None),
            Err(error) => Err(damaged(error.to_string())),
        }
    }

    fn read(path: &Path, known: Option<&Self>, now: Instant) -> io::Result<Self> {
        // Opening a named pipe could block for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = File::open(path)?;
        let is_locked = cfg!(unix) && matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock));
        let metadata = file.metadata()?;
        let (identity, beat) = (Identity::of(&metadata), metadata.modified()?);
        // Its keeper may have moved the lock to a new version since we opened this one.
        if !is_locked && Identity::of(&fs::metadata(path)?) != identity {
            return Self::read(path, known, now);
        }
        let record = match known.filter(|known| (known.identity, known.beat) == (identity, beat)) {
            Some(known) => known.record.clone(),
            None => Arc::new(parse(file)?),
        };
        let beat_seen = match known.filter(|known| known.record.keeper.id == record.keeper.id) {
            Some(known) if known.beat == beat => known.beat_seen,
            known => (now, known.is_some()),
        };
        let is_here = record.keeper.kernel.as_deref() == Some(host::kernel());
        let looks_recent = beat.elapsed().unwrap_or_else(|early| early.duration()) < SILENCE;
        let is_suspended = || host::process(record.keeper.pid).is_some_and(|process| process.is_suspended);
        let signs = Signs {
            is_closed: record.closed,
            is_locked,
            is_here,
            is_suspended: is_here && is_locked && record.keeper.host == host::name() && is_suspended(),
            unchanged_for: now.saturating_duration_since(beat_seen.0),
            has_beaten: beat_seen.1,
            looks_recent,
        };
        let writer = Writer::of(&metadata);
        Ok(Self { path: path.to_owned(), record, writer, liveness: liveness(&signs), beat, beat_seen, identity })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn writer(&self) -> Writer {
        self.writer
    }

    pub fn liveness(&self) -> Liveness {
        self.liveness
    }

    pub fn beat(&self) -> SystemTime {
        self.beat
    }

    pub fn says_the_same(&self, other: &Self) -> bool {
        self.liveness == other.liveness && (Arc::ptr_eq(&self.record, &other.record) || self.record == other.record)
    }
}

fn parse(file: File) -> io::Result<Record> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    let mut bytes = Vec::new();
    file.take(LARGEST).read_to_end(&mut bytes)?;
    match serde_json::from_slice::<Versioned>(&bytes)?.version {
        VERSION => Ok(serde_json::from_slice(&bytes)?),
        other => Err(io::Error::other(format!("it has version {other}, which needs a newer stopwatch-tui"))),
    }
}

/// The record that we keep.
pub struct Kept {
    path: PathBuf,
    file: File,
    stamp: (Identity, Option<SystemTime>),
}

impl Kept {
    /// Takes the place of whatever is there, all at once.
    pub fn write(path: &Path, record: &Record) -> io::Result<Self> {
        let fill = |mut file: &File| {
            let mut record = record.clone();
            record.keeper.kernel = (cfg!(unix) && file.try_lock().is_ok()).then(|| host::kernel().to_owned());
            io::Write::write_all(&mut file, &[serde_json::to_vec(&record)?, b"\n".to_vec()].concat())
        };
        let draft = file::draft(path)?;
        fill(draft.as_file())?;
        let file = match draft.persist(path) {
            Ok(file) => file,
            // Some mounted buckets cannot rename.
            Err(failure) if failure.error.kind() == io::ErrorKind::Unsupported => {
                let _ = fs::remove_file(path);
                File::create_new(path).and_then(|file| fill(&file).map(|()| file))?
            }
            Err(failure) => return Err(failure.error),
        };
        Ok(Self { stamp: stamp(&file.metadata()?), path: path.to_owned(), file })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether nobody has removed, replaced or written to it.
    pub fn is_intact(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| stamp(&file) == self.stamp)
    }

    /// Whether the file at its path is still ours, whatever has been written to it.
    pub fn is_in_place(&self) -> bool {
        let ours = self.file.try_clone().and_then(same_file::Handle::from_file).ok();
        self.path.is_file() && ours == same_file::Handle::from_path(&self.path).ok()
    }

    pub fn beat(&mut self) -> io::Result<()> {
        // A file server dates "now" by its own clock, which is the one that all hosts can see.
        #[cfg(unix)]
        {
            use nix::sys::time::TimeSpec;
            nix::sys::stat::futimens(&self.file, &TimeSpec::UTIME_OMIT, &TimeSpec::UTIME_NOW)?;
        }
        #[cfg(not(unix))]
        self.file.set_modified(SystemTime::now())?;
        self.stamp = stamp(&self.file.metadata()?);
        Ok(())
    }

    pub fn remove(self) {
        if self.is_in_place() {
            // One that stays is harmless, as its keeper is seen to be dead.
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn stamp(file: &Metadata) -> (Identity, Option<SystemTime>) {
    (Identity::of(file), file.modified().ok())
}

#[cfg(test)]
mod tests {
    use super::Liveness::*;
    use super::*;

    #[test]
    fn a_keeper_is_alive_by_its_lock_or_its_beat_whatever_the_clocks_say() {
        let far = || Signs {
            is_closed: false,
            is_locked: false,
            is_here: false,
            is_suspended: false,
            unchanged_for: Duration::ZERO,
            has_beaten: false,
            looks_recent: false,
        };
        for (what, signs, wanted) in [
            ("here", Signs { is_here: true, is_locked: true, ..far() }, Alive),
            ("killed a moment ago", Signs { is_here: true, looks_recent: true, ..far() }, Dead),
            ("suspended", Signs { is_here: true, is_locked: true, is_suspended: true, ..far() }, Silent),
            ("left in good order", Signs { is_closed: true, looks_recent: true, ..far() }, Dead),
            ("elsewhere, with shared locks and a wrong clock", Signs { is_locked: true, ..far() }, Alive),
            ("elsewhere, with a right clock", Signs { looks_recent: true, ..far() }, Alive),
            ("elsewhere, with a wrong clock, at first sight", far(), Silent),
            ("the same, after a beat", Signs { has_beaten: true, ..far() }, Alive),
            ("on a host that hangs", Signs { is_locked: true, unchanged_for: SILENCE, ..far() }, Silent),
        ] {
            assert_eq!(liveness(&signs), wanted, "{what}");
        }
    }
}
