//! Invented sweeps, whose runs keep their order from first to last.

use serde_json::{Map, Value, json};

use super::Folder;

pub const EPOCHS: usize = 30;
/// A level far behind every run of [`finished_sweep`].
pub const LOSER: f64 = 5.0;

/// A run that falls towards its level.
pub struct Trial {
    level: f64,
    params: Map<String, Value>,
    metric: &'static str,
    every: usize,
    is_planned: bool,
    bag: Option<(&'static str, u32)>,
}

impl Trial {
    pub fn new(level: f64) -> Self {
        let trial = Self { level, params: Map::new(), metric: "val_loss", every: 1, is_planned: true, bag: None };
        trial.with("lr", format!("{level:.2}")).with("optimizer", "adam")
    }

    pub fn level(&self) -> f64 {
        self.level
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.params.insert(name.to_owned(), value.into());
        self
    }

    /// With no settings.
    pub fn bare(self) -> Self {
        Self { params: Map::new(), ..self }
    }

    pub fn metric(self, metric: &'static str) -> Self {
        Self { metric, ..self }
    }

    pub fn every(self, every: usize) -> Self {
        Self { every, ..self }
    }

    pub fn planned(self, is_planned: bool) -> Self {
        Self { is_planned, ..self }
    }

    pub fn bag(self, field: &'static str, number: u32) -> Self {
        Self { bag: Some((field, number)), ..self }
    }

    fn line(&self, mut row: Value) -> String {
        self.bag.into_iter().for_each(|(field, number)| row[field] = number.into());
        format!("{row}\n").replace("\"NaN\"", "NaN")
    }

    /// Its start row and its evaluations.
    pub fn rows(&self) -> Vec<String> {
        let start = json!({"event": "start", "params": self.params, "total_epochs": self.is_planned.then_some(EPOCHS)});
        let evaluations = (self.every..=EPOCHS).step_by(self.every).map(|epoch| {
            let value = self.level + 1.0 / (3.0 + epoch as f64);
            json!({"epoch": epoch, self.metric: if value.is_nan() { json!("NaN") } else { json!(value) }})
        });
        [start].into_iter().chain(evaluations).map(|row| self.line(row)).collect()
    }

    pub fn whole(&self) -> String {
        self.rows().concat() + &self.line(json!({"event": "end"}))
    }
}

/// Twelve runs in `runs`, of which `05` wins.
pub fn finished_sweep(change: fn(Trial) -> Trial) -> Folder {
    let folder = Folder::new();
    for (number, tenths) in [7, 3, 12, 9, 1, 5, 11, 2, 8, 4, 10, 6].into_iter().enumerate() {
        folder.write(&format!("runs/{:02}.jsonl", number + 1), change(Trial::new(f64::from(tenths) / 10.0)).whole());
    }
    folder
}
