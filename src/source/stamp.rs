//! Whether a file or a folder may hold anything new, told without reading it.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// A file this young may be written again without a change to its stamp.
pub(super) const CLOCK_TICK: Duration = Duration::from_millis(20);
/// The same on the coarsest file systems.
pub(super) const STAMP_GRAIN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    changed: SystemTime,
    size: u64,
}

/// Not the time of the last write, which `tar` and `rsync` set back.
#[cfg(unix)]
fn changed(metadata: &Metadata) -> io::Result<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    Ok(SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32))
}

#[cfg(not(unix))]
fn changed(metadata: &Metadata) -> io::Result<SystemTime> {
    metadata.modified()
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        Ok(Self { changed: changed(&metadata)?, size: metadata.len() })
    }

    pub fn age(self) -> Duration {
        self.changed.elapsed().unwrap_or_default()
    }
}
