//! `--auto` and the forecast: what a run has left to gain, from its past alone.
//!
//! A [`History`] is boiled down to a [`Sketch`] of bounded size, the sketch to [`Features`], and those go to the
//! model. The guards overrule the model where the curves that it was fitted to cannot be trusted to teach it.

mod assessment;
mod features;
mod forecast;
mod guards;
mod model;
mod network;
mod ruin;
mod schedule;
mod sketch;
mod statistics;

pub use assessment::Assessment;
pub use features::Features;
pub use forecast::Forecast;
pub use guards::{LEAST_EVIDENCE, Ruling, Waiting};
pub use model::version;
pub use sketch::{History, Measure, Sketch};
