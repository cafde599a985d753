//! One consistent look into an SQLite file that another program may be writing.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::{DatabaseProblem, read_only, suspension};
use crate::source::stamp::{CLOCK_TICK, Stamp};

pub const MAGIC: &[u8] = b"SQLite format 3\0";
/// The byte of the header that is 2 in a database with a write-ahead log.
const WAL_FLAG: usize = 19;
/// trackio connects anew for each write. If it closes while we read through its write-ahead log, it leaves that
/// behind, so a writer is given this long to be done.
const TIME_TO_CLOSE: Duration = Duration::from_millis(100);
/// A lock that has lasted this long is no commit.
const TIME_TO_COMMIT: Duration = Duration::from_secs(3);

/// Why a look gave nothing.
pub enum Failure {
    /// Another may succeed in a moment.
    Busy,
    Problem(DatabaseProblem),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Problem(DatabaseProblem::Unreadable(error.to_string()))
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Problem(match error.sqlite_error().map(|error| (error.code, error.extended_code.get())) {
            Some((_, ffi::SQLITE_READONLY_ROLLBACK)) => DatabaseProblem::HalfWritten,
            // The last two come while a writer sets up the index of its write-ahead log.
            Some((ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed | ErrorCode::ReadOnly, _)) => {
                return Self::Busy;
            }
            Some((ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase, _)) => DatabaseProblem::Damaged,
            _ => DatabaseProblem::Unreadable(crate::text::printable(&error.to_string()).into_owned()),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// With a rollback journal. A writer's commit waits for as long as we read.
    Journal,
    /// Through the write-ahead log and its shared index. No writer waits for us.
    SharedIndex,
    /// With a write-ahead log that has no index, as in a copy. It takes no lock.
    OwnIndex,
    /// It is meant to have a write-ahead log, but nobody has it open. It takes no lock.
    Closed,
}

/// Of a database and its write-ahead log.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamps {
    wal: Option<Stamp>,
    main: Stamp,
}

impl Stamps {
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self { wal: Stamp::of(&companion(path, "-wal")).ok(), main: Stamp::of(path)? })
    }

    pub fn age(self) -> Duration {
        self.wal.map_or(Duration::MAX, Stamp::age).min(self.main.age())
    }
}

/// SQLite keeps its other files beside the target of a link.
pub fn companion(path: &Path, suffix: &str) -> PathBuf {
    let target = if path.is_symlink() { path.canonicalize().ok() } else { None };
    let mut name = target.unwrap_or_else(|| path.to_owned()).into_os_string();
    name.push(suffix);
    name.into()
}

/// As much of the header as there is.
pub fn header(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a named pipe could block for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut header = Vec::with_capacity(WAL_FLAG + 1);
    File::open(path)?.take(WAL_FLAG as u64 + 1).read_to_end(&mut header)?;
    Ok(header)
}

fn connect(path: &Path, mode: Mode) -> Result<Connection, Failure> {
    read_only::register();
    let (vfs, option) = match mode {
        Mode::Journal | Mode::SharedIndex => (read_only::WITH_LOCKS, "readonly_shm=1"),
        Mode::OwnIndex => (read_only::WITHOUT_LOCKS, "mode=ro"),
        Mode::Closed => (read_only::WITHOUT_LOCKS, "immutable=1"),
    };
    let path = std::path::absolute(path)?;
    let uri = format!("file:{}?{option}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags_and_vfs(uri, flags, vfs)?;
    connection.busy_timeout(Duration::ZERO)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // A view could be a query without end.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    if mode == Mode::OwnIndex {
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    }
    // Each page is read once.
    connection.execute_batch("PRAGMA cache_size = 16")?;
    Ok(connection)
}

#[derive(Default)]
pub struct Access {
    /// It serves for as long as the files do not change.
    open: Option<(Stamps, Mode, Connection)>,
    last_mode: Option<Mode>,
    busy_since: Option<Instant>,
}

impl Access {
    /// Calls `read` in a transaction. Whatever it changes must be harmless if the look fails after all.
    pub fn look<T>(&mut self, path: &Path, read: impl FnOnce(&Connection) -> Result<T, Failure>) -> Result<T, Failure> {
        let outcome = suspension::put_off(|| self.try_look(path, read));
        if !matches!(outcome, Err(Failure::Busy)) {
            self.busy_since = None;
        } else if self.busy_since.get_or_insert_with(Instant::now).elapsed() >= TIME_TO_COMMIT {
            return Err(Failure::Problem(DatabaseProblem::Locked));
        }
        outcome
    }

    pub fn close(&mut self) {
        self.open = None;
    }

    fn try_look<T>(&mut self, path: &Path, read: impl FnOnce(&Connection) -> Result<T, Failure>) -> Result<T, Failure> {
        let stamps = Stamps::of(path)?;
        let kept = self.open.take().filter(|(then, ..)| *then == stamps);
        let mode = kept.as_ref().map_or_else(|| self.choose_mode(path, stamps), |(_, mode, _)| Ok(*mode))?;
        let outcome =
            kept.map_or_else(|| connect(path, mode), |(.., connection)| Ok(connection)).and_then(|connection| {
                let transaction = connection.unchecked_transaction()?;
                let found = read(&transaction)?;
                drop(transaction);
                Ok((found, connection))
            });
        // Without a lock, only files that stood still were read whole. With one, a failure may be that they went.
        let is_locked = matches!(mode, Mode::Journal | Mode::SharedIndex);
        if (!is_locked || outcome.is_err()) && Stamps::of(path).ok() != Some(stamps) {
            return Err(Failure::Busy);
        }
        let (found, connection) = outcome?;
        // A shared index is locked for as long as the connection lasts.
        (self.open, self.last_mode) = ((mode != Mode::SharedIndex).then_some((stamps, mode, connection)), Some(mode));
        Ok(found)
    }

    fn choose_mode(&self, path: &Path, stamps: Stamps) -> Result<Mode, Failure> {
        let header = header(path)?;
        let mode = match stamps.wal {
            _ if !MAGIC.starts_with(&header[..header.len().min(MAGIC.len())]) => {
                return Err(Failure::Problem(DatabaseProblem::Foreign));
            }
            _ if header.get(WAL_FLAG) != Some(&2) => return Ok(Mode::Journal),
            None => Mode::Closed,
            Some(_) if companion(path, "-shm").exists() => Mode::SharedIndex,
            Some(_) => Mode::OwnIndex,
        };
        let is_in_use = match mode {
            Mode::SharedIndex => self.last_mode != Some(mode),
            _ => stamps.age() < CLOCK_TICK,
        };
        let may_wait = self.busy_since.is_none_or(|since| since.elapsed() < TIME_TO_CLOSE);
        if is_in_use && may_wait { Err(Failure::Busy) } else { Ok(mode) }
    }
}
