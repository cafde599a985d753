//! From a verdict to a stop. Nothing else in the crate touches a stop file or a record, or runs a user's command.

mod arming;
mod decide;
mod edit;
mod event;
mod file;
mod hook;
mod policy;
mod readings;
mod record;
mod record_file;
mod request;
mod stop_files;
mod stops;
mod webhook;
mod writer;

pub use arming::Arming;
pub use decide::{Decision, Input, decide};
pub use edit::{Answer, Change, Delivery, Edit, edit_path};
pub use event::{Command, Event, Exit, Level, Stall};
pub use file::{Found, folder};
pub use hook::{Hook, NOTIFY_VARIABLE};
pub use policy::{Amendment, Policy};
pub use readings::{GpuReadings, Load, ProcessReadings, Readings};
pub use record::{JobEnd, Keeper, Kind, LogRecord, Mark, Power, Record, VERSION as RECORD_VERSION};
pub use record_file::{BEAT, Kept, Liveness, Sighting, record_beside, record_inside, slots};
pub use request::Request;
pub use stop_files::{StopConfig, StopFiles, default_path};
pub use stops::{Look, Sight, Standing, Stops};
pub use webhook::{Notice, Webhook};
pub use writer::Writer;
