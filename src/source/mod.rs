//! Bytes: where logs are, what has been added to them, and when to look.

mod alarm;
mod discover;
mod pipe;
mod tail;

pub use alarm::Alarm;
pub use discover::{Layout, Part, Place, RUN_LOG, RUN_OUTPUT, search};
pub use pipe::Pipe;
pub use tail::{Change, Tail};
