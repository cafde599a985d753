//! The first load of a tracker's database beside `sqlite3`'s own scan, and a poll that finds one new evaluation.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use stopwatch_tui::monitor::{Moment, Monitor};

use crate::reading::{median, time};
use crate::support::trackers::{MLFLOW, TRACKIO, Tracker};
use crate::support::{Folder, settings};

const ROWS: i64 = 1_000_000;
const DB: &str = "runs.db";

/// MLflow has a row for each value, and trackio for each step.
fn database(schema: &str, other_tables: usize, runs: i64) -> (Folder, Tracker) {
    let folder = Folder::new();
    let tracker = Tracker::new(&folder.path(DB), schema);
    // Each connection parses the whole schema.
    let columns: String = (0..8).map(|at| format!("c{at} VARCHAR(250) NOT NULL, ")).collect();
    for at in 0..other_tables {
        tracker
            .execute(&format!("CREATE TABLE t{at} ({columns} PRIMARY KEY (c0, c1)); CREATE INDEX i{at} ON t{at} (c2)"));
    }
    (0..runs).for_each(|run| tracker.begin(&format!("run{run}"), &[("lr", &format!("0.{run}"))]));
    let mut connection = tracker.connect();
    let transaction = connection.transaction().unwrap();
    for (run, step) in (0..runs).flat_map(|run| (1..=steps(schema, runs)).map(move |step| (run, step))) {
        let values = [("loss", 1.0 / step as f64), ("val_loss", 2.0 / step as f64)];
        tracker.insert(&transaction, &format!("run{run}"), (1_700_000_000_000 + step * 100, step), &values);
    }
    transaction.commit().unwrap();
    (folder, tracker)
}

fn steps(schema: &str, runs: i64) -> i64 {
    ROWS / runs / if schema == MLFLOW { 2 } else { 1 }
}

fn scan(folder: &Folder) -> f64 {
    median(5, || {
        let mut sqlite = Command::new("sqlite3");
        sqlite.arg(folder.path(DB)).arg("SELECT * FROM metrics").stdout(Stdio::null());
        let start = Instant::now();
        assert!(sqlite.status().expect("this needs sqlite3").success());
        start.elapsed()
    })
}

/// The time spent in all the polls that one commit brings about, until its evaluation has been judged.
fn poll(folder: &Folder, tracker: &Tracker, mut step: i64) -> f64 {
    let mut monitor = Monitor::open(&[folder.path(DB)], settings(5, true)).unwrap();
    monitor.catch_up();
    let run = monitor.statuses().position(|watch| watch.name().ends_with("/run0")).unwrap();
    median(25, || {
        step += 1;
        tracker.log("run0", step, &[2.0 / step as f64]);
        let mut spent = Duration::ZERO;
        while monitor.status(run).latest().unwrap().evaluations() < step as usize {
            std::thread::sleep(Duration::from_millis(30));
            let start = Instant::now();
            monitor.poll(Moment::now());
            spent += start.elapsed();
        }
        spent
    })
}

pub fn all() {
    for (name, schema, other_tables) in [("MLflow", MLFLOW, 80), ("trackio", TRACKIO, 12)] {
        for runs in [1, 1000] {
            let (folder, tracker) = database(schema, other_tables, runs);
            let (check, scan) = (time(&folder, "check runs.db --json"), scan(&folder));
            let poll = poll(&folder, &tracker, steps(schema, runs));
            println!(
                "  {name:<8} 1M rows in {runs:>4} runs   check {check:5.0} ms   sqlite3 {scan:5.0} ms   poll {poll:4.1} ms"
            );
        }
    }
}
