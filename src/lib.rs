//! A terminal training monitor that decides when to stop.
//!
//! Data flows one way, and no module imports a later one: [`mod@format`] makes records of the bytes that a
//! [`source`] finds, [`store`] sorts them into runs, [`rule`], [`verdict`] and [`sweep`] judge those, and
//! [`control`] decides and tells the trainer. [`monitor`] drives all that, [`duty`] opens it to other processes,
//! and the rest presents it.
//!
//! The library serves the `stopwatch-tui` binary and its tests. Its interface is not stable.

pub mod host;
pub mod limits;
pub mod naming;
pub mod text;

pub mod format;

pub mod source;

pub mod store;

pub mod rule;
pub mod verdict;

pub mod sweep;

pub mod control;

pub mod monitor;

pub mod duty;
pub mod process;

pub mod machine;

pub mod job;

pub mod chart;
pub mod report;
pub mod ui;

pub mod demo;

pub mod cli;
