//! How long a trainer means to run, by what it writes anyway.
//!
//! ```text
//! Epoch 3/100
//! {"event": "config", "max_steps": 600}
//! ```

use crate::format::Totals;

/// A resume may raise a total. One that changes more often is a counter, such as an agent's `total_steps`.
const MOST_CHANGES: u8 = 2;

#[derive(Clone, Copy, Default)]
struct Total {
    value: Option<f64>,
    changes: u8,
}

impl Total {
    fn notice(&mut self, value: Option<f64>) {
        if value.is_some() && value != self.value {
            self.changes = self.changes.saturating_add(u8::from(self.value.is_some()));
            self.value = value;
        }
    }

    fn get(self) -> Option<f64> {
        if self.changes > MOST_CHANGES { None } else { self.value }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct NoticedPlan {
    epochs: Total,
    steps: Total,
    most_epochs: Option<f64>,
}

impl NoticedPlan {
    pub fn notice(&mut self, totals: Totals) {
        self.epochs.notice(totals.epochs);
        self.steps.notice(totals.steps);
        self.most_epochs = self.most_epochs.into_iter().chain(totals.most_epochs).reduce(f64::min);
    }

    /// The next run may have a plan of its own.
    pub fn begin_run(&mut self) {
        (self.epochs.changes, self.steps.changes) = (0, 0);
        self.most_epochs = None;
    }

    pub fn totals(self) -> Totals {
        Totals { epochs: self.epochs.get().or(self.most_epochs), steps: self.steps.get(), most_epochs: None }
    }
}
