//! Drives the rest: finds logs, reads them as they change, and lets each one's rule act.
//!
//! What lies above reads a [`Status`] and sends a [`Command`](crate::control::Command), and can do no more.

mod census;
mod feed;
mod front;
mod guards;
mod journal;
mod likeness;
mod moment;
mod narrator;
mod news;
mod schedule;
mod search;
mod settings;
mod trainers;
mod waker;
mod watch;
mod watches;

pub use front::{Front, run};
pub use guards::{Guard, Guards, Records, Shape, name_in, names_of, own_id};
pub use journal::Entry;
pub use moment::Moment;
pub use settings::{Needs, Settings};
pub use waker::Waker;
pub use watch::{Activity, Listening, Origin, Status, StopPhase, Watch};
pub use watches::Monitor;
