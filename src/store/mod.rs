//! Entries to runs. Every point is kept, and no flag that chooses a metric changes where it goes.

mod arrival;
mod column;
mod locator;
mod log;
mod notice;
mod overlap;
mod place;
mod plan;
mod points;
mod processes;
mod run;
mod run_index;
#[cfg(test)]
pub mod sample;
mod series;
mod settings;
mod waiting;

pub use column::{BLOCK, Column, Extent};
pub use log::{Hints, Log};
pub use notice::{Notice, Notices};
pub use points::{Abandoned, Rows};
pub use processes::{Declared, Processes};
pub use run::{Checkpoint, Ending, Run};
pub use series::{Added, RecordNumber, Revision, Series, is_precise, partition};

pub use crate::format::{Param, Params, Position};
