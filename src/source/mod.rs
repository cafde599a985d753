//! Where records come from: which logs there are, what has been added to them, and when to look.

mod beside;
mod checkpoints;
mod database;
mod discover;
mod files;
mod finder;
mod fingerprint;
mod fs_watcher;
mod gzip;
mod kinds;
mod layout;
mod pipe;
pub mod saves;
mod stamp;
mod stream;
mod tail;

use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Instant, SystemTime};

pub use beside::Beside;
pub use database::{Database, DatabaseProblem, DatabaseRun};
pub use discover::would_find;
pub use files::Files;
pub use finder::{Finder, IsLog};
pub use fs_watcher::FsWatcher;
pub use layout::{EARLIER, Layout, LogPath, RUN_LOG, RUN_OUTPUT};
pub use pipe::Pipe;
pub use tail::{Change, Tail};

use crate::format::{Keys, LineNumber, Record, Totals};
use crate::limits;

/// One log's records, in the order written. [`Files`] is one, and a [`DatabaseRun`] has another.
pub trait Source: Send {
    /// Finds out what has changed since the last look.
    fn look(&mut self) -> Result<Update, Problem>;

    /// Passes on the records that the last look found, until `take` breaks or the deadline comes.
    /// Returns whether it reached their end.
    fn read(&mut self, deadline: Option<Instant>, take: &mut Take) -> Result<bool, Problem>;

    /// Goes back to the start of what is there after `update`, and numbers its fields by `keys`.
    fn start_over(&mut self, update: Update, keys: Keys);

    fn state(&self) -> State;

    /// The files whose events should prompt a look.
    fn files(&self) -> Vec<&Path>;

    /// The plan, where something other than the records gives it.
    fn totals(&self) -> Totals {
        Totals::default()
    }

    /// All has been read for now, so buffers can go. Descriptors are few, so most sources may not keep one.
    fn rest(&mut self, _may_stay_open: bool) {}
}

pub type Take<'a> = dyn FnMut(&Record) -> ControlFlow<()> + 'a;

/// What a look at a log found, from the least to the most disruptive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Update {
    Missing,
    /// Reading can go on from where it stopped.
    More,
    /// It is the same log, but what was read may now read differently.
    Reread,
    /// It holds something else.
    Replaced,
}

/// How far a source has been read, and what it could not use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct State {
    /// As `check --json` names it.
    pub format: Option<&'static str>,
    /// In bytes, or any unit that grows with the log.
    pub read: u64,
    pub size: u64,
    pub modified: Option<SystemTime>,
    pub writing: Writing,
    /// It is what a trainer prints, which is read only until the trainer begins a log.
    pub is_stand_in: bool,
    pub skipped: usize,
    /// How many rows were broken, and the line of the first.
    pub damaged: Option<(usize, Option<LineNumber>)>,
    pub overlong: usize,
    pub gap: Option<Gap>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Writing {
    #[default]
    Appended,
    /// Rows under the header of the file that this one replaced.
    Continued,
    /// Written whole each time, so the same record may have another number.
    Rewritten,
    /// Nothing more can come.
    Closed,
}

/// What is missing from what has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// A last line that a carriage return began, which its writer will draw again.
    ProgressBar,
    /// A table's last row has been read without its newline.
    OpenRow,
    UnfinishedRecord,
    UnfinishedDocument,
    InvalidDocument,
    /// Zero bytes at this offset, where a network file system has yet to show what was written.
    Hole(u64),
}

/// Why a log cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("cannot be read: {0}; check the path and its permissions")]
    Io(#[from] io::Error),
    #[error("is a damaged gzip file; to read what is left of it: zcat FILE | stopwatch-tui check -")]
    DamagedGzip,
    #[error("unpacks to over the limit of {} MiB; pipe it in: zcat FILE | stopwatch-tui check -", limits::DOCUMENT_BYTES >> 20)]
    LargeGzip,
    #[error(
        "is a binary file, not a log; give a JSON, CSV, text (UTF-8, or UTF-16 with a byte order mark), TensorBoard or W&B log"
    )]
    Binary,
    #[error("must be read whole and is over the limit of {} MiB; save it as JSON Lines or CSV in UTF-8", limits::DOCUMENT_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Database(#[from] DatabaseProblem),
    #[error("is an SQLite database, which can be read only from its own file; name that file, now that it is there")]
    StrayDatabase,
}
