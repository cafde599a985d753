//! Databases laid out as MLflow's and trackio's, with the columns that are read.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, params};

pub const MLFLOW: &str = "
    CREATE TABLE experiments (experiment_id INTEGER PRIMARY KEY, name TEXT, artifact_location TEXT);
    CREATE TABLE runs (run_uuid TEXT PRIMARY KEY, name TEXT, status TEXT, end_time BIGINT, lifecycle_stage TEXT,
        experiment_id INTEGER);
    CREATE TABLE metrics (key TEXT, value FLOAT, timestamp BIGINT, run_uuid TEXT, step BIGINT, is_nan BOOLEAN);
    CREATE TABLE params (key TEXT, value TEXT, run_uuid TEXT);
    CREATE TABLE tags (key TEXT, value TEXT, run_uuid TEXT, PRIMARY KEY (key, run_uuid));
    INSERT INTO experiments VALUES (0, 'Default', ''), (1, 'tuning', '');";
pub const TRACKIO: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE metrics (id INTEGER PRIMARY KEY AUTOINCREMENT, run_id TEXT, timestamp TEXT, run_name TEXT,
        step INTEGER, metrics TEXT);
    CREATE TABLE configs (id INTEGER PRIMARY KEY AUTOINCREMENT, run_id TEXT UNIQUE, run_name TEXT, config TEXT);";

/// A run's id is its name, made longer.
pub fn id(name: &str) -> String {
    format!("{name}-0123456789")
}

/// A writer that connects anew each time, as trackio does.
pub struct Tracker {
    path: PathBuf,
    is_mlflow: bool,
    /// In milliseconds. No two rows have the same.
    time: Cell<i64>,
}

impl Tracker {
    pub fn new(path: &Path, schema: &str) -> Self {
        let tracker = Self { path: path.to_owned(), is_mlflow: schema == MLFLOW, time: Cell::new(0) };
        tracker.execute(schema);
        tracker
    }

    pub fn connect(&self) -> Connection {
        let connection = Connection::open(&self.path).unwrap();
        connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
        connection
    }

    pub fn execute(&self, statements: &str) {
        self.connect().execute_batch(statements).unwrap();
    }

    fn now(&self) -> i64 {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
        self.time.set(now.max(self.time.get() + 1));
        self.time.get()
    }

    pub fn begin(&self, name: &str, settings: &[(&str, &str)]) {
        let (connection, id) = (self.connect(), id(name));
        if self.is_mlflow {
            connection.execute("INSERT INTO runs VALUES (?, ?, 'RUNNING', NULL, 'active', 0)", [&id, name]).unwrap();
            for (key, value) in settings {
                connection.execute("INSERT INTO params VALUES (?, ?, ?)", [key, value, id.as_str()]).unwrap();
            }
        } else {
            let config: serde_json::Value = settings.iter().copied().chain([("_Username", "someone")]).collect();
            let row = params![id, name, config.to_string().into_bytes()];
            connection.execute("REPLACE INTO configs VALUES (NULL, ?, ?, ?)", row).unwrap();
        }
    }

    /// One transaction, with these validation losses from step `first` on.
    pub fn log(&self, name: &str, first: i64, values: &[f64]) {
        self.log_by(&self.connect(), name, first, values);
    }

    pub fn log_by(&self, connection: &Connection, name: &str, first: i64, values: &[f64]) {
        let transaction = connection.unchecked_transaction().unwrap();
        for (&value, step) in values.iter().zip(first..) {
            self.insert(&transaction, name, (self.now(), step), &[("loss", 1.0 / step as f64), ("val_loss", value)]);
        }
        transaction.commit().unwrap();
    }

    pub fn insert(&self, connection: &Connection, name: &str, (time, step): (i64, i64), values: &[(&str, f64)]) {
        if self.is_mlflow {
            for &(key, value) in values {
                let stored = if value.is_nan() { 0.0 } else { value.clamp(f64::MIN, f64::MAX) };
                let row = params![key, stored, time, id(name), step, value.is_nan()];
                connection.execute("INSERT INTO metrics VALUES (?, ?, ?, ?, ?, ?)", row).unwrap();
            }
        } else {
            let spell = |value: f64| match value {
                f64::INFINITY => "Infinity".into(),
                _ if value.is_nan() => "NaN".into(),
                _ => serde_json::Value::from(value),
            };
            let json: serde_json::Value = values.iter().map(|&(key, value)| (key, spell(value))).collect();
            let time = jiff::Timestamp::from_millisecond(time).unwrap().to_string().replace('Z', "+00:00");
            let row = params![id(name), time, name, step, json.to_string().into_bytes()];
            connection.execute("INSERT INTO metrics VALUES (NULL, ?, ?, ?, ?, ?)", row).unwrap();
        }
    }

    /// Only MLflow has one.
    pub fn set_status(&self, name: &str, status: &str) {
        let row = params![status, self.now(), id(name)];
        self.connect().execute("UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?", row).unwrap();
    }

    /// For good, as `mlflow gc` does.
    pub fn delete(&self, name: &str) {
        let (tables, column) =
            if self.is_mlflow { ("metrics params runs", "run_uuid") } else { ("metrics configs", "run_id") };
        for table in tables.split(' ') {
            self.execute(&format!("DELETE FROM {table} WHERE {column} = '{}'", id(name)));
        }
    }
}
