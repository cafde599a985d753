//! The rows of an experiment tracker's database, once they are out of it.

use super::json::ObjectReader;
use super::record::{Batch, Key, KeyCache, Keys, Origin};

/// How a run ended, by its tracker's word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Finished,
    Failed,
    Killed,
}

/// Adds one run's rows to batches. Times are in seconds since 1970.
pub struct TrackerRows {
    keys: KeyCache,
    objects: ObjectReader,
    time: Key,
    step: Key,
}

impl TrackerRows {
    pub fn new(keys: Keys) -> Self {
        let (time, step) = (keys.key(b"timestamp"), keys.key(b"step"));
        Self { keys: KeyCache::new(keys), objects: ObjectReader::default(), time, step }
    }

    pub fn start(&mut self, id: &str, batch: &mut Batch) {
        batch.text(self.keys.key(b"event"), b"start");
        batch.text(self.keys.key(b"id"), id.as_bytes());
        batch.end_record(Origin::Row);
    }

    /// MLflow has a row for each value, as in its file store.
    #[inline]
    pub fn value(&mut self, time: f64, step: f64, metric: &[u8], value: f64, batch: &mut Batch) {
        batch.number(self.time, time);
        batch.number(self.keys.key(metric), value);
        batch.number(self.step, step);
        batch.end_record(Origin::Store);
    }

    /// trackio has a row for each call of `log`: `{"loss": 0.5, "val_loss": "NaN"}`.
    #[inline]
    pub fn object(&mut self, time: f64, step: f64, json: &[u8], batch: &mut Batch) {
        batch.number(self.time, time);
        batch.number(self.step, step);
        match self.objects.read(json, &mut self.keys, batch) {
            Some(_) => batch.end_record(Origin::Row),
            None => batch.skip_damaged(),
        }
    }

    pub fn end(&mut self, outcome: Outcome, batch: &mut Batch) {
        batch.text(self.keys.key(b"event"), if outcome == Outcome::Finished { b"end" } else { b"exit" });
        if outcome == Outcome::Failed {
            batch.number(self.keys.key(b"status"), 1.0);
        }
        batch.end_record(Origin::Row);
    }
}
