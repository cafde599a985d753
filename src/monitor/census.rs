//! What every turn of the loop asks of all the watches, kept up as each one changes.

use std::collections::BTreeSet;
use std::time::Instant;

use super::Status;

/// By the numbers of the watches.
#[derive(Default)]
pub struct Census {
    loading: BTreeSet<usize>,
    armed: BTreeSet<usize>,
    /// Those that have grown while watched, or have a stop to see through, and are not over.
    active: BTreeSet<usize>,
    last_evaluation: Option<Instant>,
}

impl Census {
    pub(super) fn note(&mut self, at: usize, watch: Status) {
        let is_active =
            (watch.has_grown() || watch.is_stop_asked() || watch.stop_failure().is_some()) && !watch.is_over();
        for (members, is_member) in [
            (&mut self.loading, watch.is_loading()),
            (&mut self.armed, watch.is_armed()),
            (&mut self.active, is_active),
        ] {
            if is_member {
                members.insert(at)
            } else {
                members.remove(&at)
            };
        }
        self.last_evaluation = self.last_evaluation.max(watch.last_evaluation());
    }

    pub fn loading(&self) -> usize {
        self.loading.len()
    }

    pub fn is_any_armed(&self) -> bool {
        !self.armed.is_empty()
    }

    pub(super) fn active(&self) -> &BTreeSet<usize> {
        &self.active
    }

    pub fn last_evaluation(&self) -> Option<Instant> {
        self.last_evaluation
    }
}
