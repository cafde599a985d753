//! From a verdict to a stop. Nothing else in the crate touches a stop file or runs a user's command.

mod arming;
mod decide;
mod event;
mod file;
mod hook;
mod request;
mod stop_files;
mod stops;
mod webhook;

pub use arming::Arming;
pub use decide::{Decision, Input, decide};
pub use event::{Command, Event, Level, Stall};
pub use file::Found;
pub use request::Request;
pub use stop_files::{StopConfig, StopFiles, default_path};
pub use stops::{Look, Sight, Standing, Stops};
pub use webhook::{Notice, Webhook};
