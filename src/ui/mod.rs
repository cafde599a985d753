//! The screen. One thread owns the state, and a frame is drawn from it without changing it.

mod actions;
mod app;
mod editor;
pub mod keys;
mod machine;
mod navigate;
mod panels;
mod picker;
mod remote;
mod replay;
mod roster;
mod session;
mod table;
mod terminal;
mod theme;
mod trial;

pub use app::{App, Exit, Owner, protects};
pub use panels::{Geometry, draw};
pub use replay::Replay;
pub use session::run;
pub use theme::Look;
