//! One test binary, so that it is linked once.

#[cfg_attr(not(unix), allow(dead_code))]
mod support;

#[cfg(unix)]
mod alerts;
mod auto;
mod auto_guards;
#[cfg(unix)]
mod checkpoints;
mod commands;
mod conformance;
mod curves;
mod databases;
mod diagnostics;
#[cfg(unix)]
#[cfg_attr(not(target_os = "linux"), allow(unused))]
mod editing;
#[cfg(unix)]
#[cfg_attr(not(target_os = "linux"), allow(unused))]
mod faults;
mod fits;
mod folders;
mod formats;
#[cfg(unix)]
mod guarding;
mod history;
#[cfg(unix)]
mod launching;
#[cfg(unix)]
mod lifetimes;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(unix)]
mod listening;
#[cfg(target_os = "linux")]
mod machine;
mod params;
mod plans;
mod properties;
mod pruning;
mod reading;
mod released;
#[cfg(unix)]
mod resuming;
#[cfg(unix)]
mod screen;
#[cfg(unix)]
#[cfg_attr(not(target_os = "linux"), allow(unused))]
mod signals;
mod simulation;
mod sources;
#[cfg(unix)]
mod spikes;
mod sweeps;
mod tailing;
mod thinning;
#[cfg(unix)]
mod views;
mod webhook;
mod writers;
