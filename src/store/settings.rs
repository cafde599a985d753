//! Whose hyperparameters an object of settings holds, outside a `start` row.
//!
//! ```text
//! {"config": {"lr": 0.1}}                               a heading, over the runs that begin after it
//! {"trial": 3, "params": {"lr": 0.1}}                   a heading over one bag or run id
//! {"epoch": 1, "loss": 0.9, "config": {"lr": 0.1}}      the run's that the row joins
//! ```

use rustc_hash::FxHashMap;

use super::{Params, RecordNumber};
use crate::limits;

/// Ray repeats the config on every row. A second reading shows which of it is constant.
const ROWS_READ: u8 = 2;

/// What one run has been given.
#[derive(Clone, Default)]
pub(super) struct RunSettings {
    of_rows: Params,
    rows_read: u8,
    own_heading: Params,
    heading: Params,
}

impl RunSettings {
    pub fn take_row(&mut self, read: impl FnOnce() -> Params) {
        if self.rows_read < ROWS_READ {
            let params = read();
            // {"step": 2, "params": {"norm": 31.7}} is a measurement.
            self.of_rows =
                self.of_rows.over(&params).filtered(|name, old| params.get(name).is_none_or(|new| new == old));
            self.rows_read += 1;
        }
    }

    /// For a heading that came after the run's rows, as a trial's summary does.
    pub fn fill(&mut self, own_heading: &Params) {
        if self.own_heading.is_empty() {
            self.own_heading = own_heading.clone();
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Headings {
    /// What a store or a document says of all its runs, wherever it says so.
    stored: Params,
    newest: Params,
    newest_at: RecordNumber,
    /// By bag, or else by run id.
    by_owner: FxHashMap<Vec<u8>, Params>,
}

impl Headings {
    pub fn store(&mut self, params: &Params) {
        self.stored = params.over(&self.stored);
    }

    /// Headings add up until training comes between them. `trained` is the last record that changed a run.
    pub fn add(&mut self, params: &Params, bag: &[u8], run_id: &[u8], record: RecordNumber, trained: RecordNumber) {
        let owner = if bag.is_empty() { run_id } else { bag };
        let follows_on = trained <= self.newest_at;
        let over = |old: &Params| if follows_on { params.over(old) } else { params.clone() };
        if !owner.is_empty() && self.by_owner.len() <= limits::RUNS {
            let own = self.by_owner.entry(owner.to_vec()).or_default();
            *own = over(own);
        }
        // The rows under a run id's heading need not repeat the id.
        if bag.is_empty() {
            self.newest = over(&self.newest);
        }
        self.newest_at = record;
    }

    /// To a run that begins, or has yet to train.
    pub fn give(&self, run: &mut RunSettings, bag: &[u8], run_id: &[u8]) {
        let (of_bag, of_id) = (self.by_owner.get(bag), self.by_owner.get(run_id));
        run.own_heading = of_bag.cloned().unwrap_or_default();
        run.heading = of_id.unwrap_or(&self.newest).over(&self.stored);
    }

    /// The first layer to name a hyperparameter counts.
    pub fn layers<'a>(&'a self, run: &'a RunSettings, is_superseded: bool) -> [&'a Params; 4] {
        let [first, second] = match (run.heading.is_empty(), is_superseded) {
            (false, true) => [&run.heading; 2],
            (false, false) => [&self.stored, &run.heading],
            (true, true) => [&self.stored; 2],
            // Some trainers write their settings last.
            (true, false) => [&self.stored, &self.newest],
        };
        [&run.of_rows, &run.own_heading, first, second]
    }
}
