//! A source that is no file: rows in a table that another thread could own.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::json;
use stopwatch_tui::format::{self, Batch, Keys};
use stopwatch_tui::monitor::{Moment, Origin, Watch};
use stopwatch_tui::source::{LogPath, Problem, Source, State, Take, Update};

use crate::support::{Folder, WORKED_EXAMPLE, Watcher, assert_has, settings};

struct Table {
    /// A validation loss for each epoch.
    table: Arc<Mutex<Vec<f64>>>,
    found: Vec<f64>,
    read: usize,
    keys: Keys,
}

impl Source for Table {
    fn look(&mut self) -> Result<Update, Problem> {
        self.found = self.table.lock().unwrap().clone();
        Ok(Update::More)
    }

    fn read(&mut self, _: Option<Instant>, take: &mut Take) -> Result<bool, Problem> {
        while let Some(&value) = self.found.get(self.read) {
            let mut batch = Batch::default();
            self.read += 1;
            batch.number(self.keys.key(b"epoch"), self.read as f64);
            batch.number(self.keys.key(b"val_loss"), value);
            batch.end_record(format::Origin::Row);
            if take(&batch.record(0)).is_break() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn start_over(&mut self, _: Update, keys: Keys) {
        (self.read, self.keys) = (0, keys);
    }

    fn state(&self) -> State {
        State { format: Some("table"), read: self.read as u64, size: self.found.len() as u64, ..State::default() }
    }

    fn files(&self) -> Vec<&Path> {
        Vec::new()
    }
}

#[test]
fn any_source_is_guarded_like_a_file() {
    let (folder, table) = (Folder::new(), Arc::new(Mutex::new(WORKED_EXAMPLE[..2].to_vec())));
    let open = |keys| Box::new(Table { table: table.clone(), found: Vec::new(), read: 0, keys }) as _;
    let path = LogPath::file(folder.path("runs"));
    let mut watcher = Watcher::of(Watch::over(open, path, &settings(3, true), Origin::Named, Moment::now()));
    for &value in &WORKED_EXAMPLE[2..] {
        table.lock().unwrap().push(value);
        watcher.poll();
    }
    assert_has(&folder.json("runs.stop"), json!({"at.epoch": 8, "best.epoch": 5}));
}
