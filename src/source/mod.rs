//! Bytes: where logs are, what has been added to them, and when to look.

mod discover;
mod fs_watcher;
mod pipe;
mod tail;

pub use discover::{Layout, LogPath, Part, RUN_LOG, RUN_OUTPUT, search};
pub use fs_watcher::FsWatcher;
pub use pipe::Pipe;
pub use tail::{Change, Tail};
