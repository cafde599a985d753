//! The one event loop. The screen, `guard`, `run` and `stop` each give it a front.

use std::ops::ControlFlow;
use std::time::Instant;

use super::{Moment, Monitor};

pub trait Front {
    type Exit;

    fn monitor(&mut self) -> &mut Monitor;

    /// Shows what has happened, and sends commands. Ends the loop, or says when to come back at the latest.
    fn turn(&mut self, is_changed: bool) -> ControlFlow<Self::Exit, Option<Instant>>;
}

/// Reads, judges, decides and acts; gives the front its turn; and sleeps until there is more to do.
pub fn run<F: Front>(front: &mut F) -> F::Exit {
    loop {
        let is_changed = front.monitor().poll(Moment::now());
        match front.turn(is_changed) {
            ControlFlow::Break(exit) => return exit,
            ControlFlow::Continue(until) => front.monitor().wait(until),
        }
    }
}
