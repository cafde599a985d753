//! The SQLite files of MLflow and trackio. `python/tests/test_trackers.py` has the real writers.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use stopwatch_tui::monitor::{Moment, Monitor, Settings};
use stopwatch_tui::report;

use crate::support::trackers::{MLFLOW, TRACKIO, Tracker, id};
use crate::support::{Folder, WORKED_EXAMPLE, assert_has, assert_says, settings, until};

const DB: &str = "runs.db";
const IMPROVING: [f64; 10] = [2.0, 1.9, 1.8, 1.7, 1.6, 1.5, 1.4, 1.3, 1.2, 1.1];

fn with(schema: &str) -> (Folder, Tracker) {
    let folder = Folder::new();
    let tracker = Tracker::new(&folder.path(DB), schema);
    (folder, tracker)
}

/// With a run called `first` that has these validation losses.
fn with_run(schema: &str, values: &[f64]) -> (Folder, Tracker) {
    let (folder, tracker) = with(schema);
    tracker.begin("first", &[("lr", "0.1")]);
    tracker.log("first", 1, values);
    (folder, tracker)
}

fn stop_of(name: &str) -> String {
    format!("{DB}.stop.{}", id(name))
}

fn stops(folder: &Folder) -> Vec<String> {
    folder.names().into_iter().filter(|name| name.contains(".stop")).collect()
}

#[track_caller]
fn refusal(folder: &Folder, arguments: &str) -> String {
    let (status, out, error) = folder.run(arguments);
    assert_eq!((status, out.as_str(), error.lines().count()), (1, "", 1), "{arguments}: {error}");
    error
}

/// A monitor that is polled by hand, on a clock that the test moves.
struct Guard {
    monitor: Monitor,
    now: Moment,
}

impl Guard {
    fn new(folder: &Folder, settings: Settings) -> Self {
        let mut guard = Self { monitor: Monitor::open(&[folder.path(DB)], settings).unwrap(), now: Moment::now() };
        guard.poll();
        guard
    }

    fn poll(&mut self) {
        for _ in 0..2 {
            self.now = self.now + Duration::from_secs(60);
            self.monitor.read_databases();
            while self.monitor.poll(self.now) || !self.monitor.is_caught_up() {}
        }
    }

    fn train(&mut self, tracker: &Tracker, name: &str, first: i64, values: &[f64]) {
        for (&value, step) in values.iter().zip(first..) {
            tracker.log(name, step, &[value]);
            self.poll();
        }
    }

    fn report(&self, name: &str) -> Value {
        let (watch, mut json) = (self.monitor.shown().find(|watch| watch.path().ends_with(id(name))), Vec::new());
        report::json::write(&mut json, watch.unwrap()).unwrap();
        serde_json::from_slice(&json).unwrap()
    }

    fn told(&self) -> String {
        self.monitor.statuses().flat_map(|watch| watch.journal()).map(|entry| format!("{}\n", entry.event)).collect()
    }
}

#[test]
fn a_run_has_its_name_its_settings_and_its_verdict() {
    for (schema, format) in [(MLFLOW, "mlflow"), (TRACKIO, "trackio")] {
        let (folder, tracker) = with(schema);
        tracker.begin("first", &[("lr", "0.1"), ("optimizer", "adam"), ("api_key", "hunter2")]);
        tracker.log("first", 1, &WORKED_EXAMPLE);
        let before = fs::read(folder.path(DB)).unwrap();
        let found = folder.check("runs.db -p 3");
        assert_has(&found, json!({"format": format, "evaluations": 10, "best.step": 5, "stop.step": 8}));
        assert_has(&found, json!({"log": "runs.db/first-0123456789", "label": "runs.db/first", "id": id("first")}));
        assert_eq!(found["params"], json!({"lr": 0.1, "optimizer": "adam"}));
        assert_eq!(folder.check(". -p 3")["best"], found["best"]);
        assert_eq!((folder.names(), fs::read(folder.path(DB)).unwrap()), (vec![DB.to_owned()], before));

        folder.rename(DB, "odd ?name#%41");
        assert_eq!(folder.check("'odd ?name#%41' -p 3")["best"], found["best"]);
    }
}

#[test]
fn values_that_are_not_finite_are_read_as_such() {
    for schema in [MLFLOW, TRACKIO] {
        let (folder, _) = with_run(schema, &[0.9, 0.8, f64::NAN, f64::INFINITY]);
        assert_has(&folder.check(DB), json!({"evaluations": 4, "best.step": 2}));
        let table = folder.run("export runs.db").1.to_lowercase();
        assert!(table.contains("nan") && table.contains("inf"), "{table}");
    }
}

#[test]
fn older_schemas_are_read() {
    let (folder, tracker) = with_run(TRACKIO, &WORKED_EXAMPLE);
    tracker.execute(
        "ALTER TABLE metrics DROP COLUMN run_id; DROP TABLE configs;
         UPDATE metrics SET run_name = '../up', metrics = CAST(metrics AS TEXT), timestamp = substr(timestamp, 1, 19)",
    );
    assert_has(&folder.check(DB), json!({"log": "runs.db/%2E%2E%2Fup", "best.step": 5}));
    assert_eq!(folder.run("stop runs.db").0, 0);
    assert_eq!(stops(&folder), ["runs.db.stop...%2Fup"]);

    let (folder, tracker) = with_run(MLFLOW, &WORKED_EXAMPLE);
    tracker
        .execute("UPDATE runs SET name = ''; INSERT INTO tags SELECT 'mlflow.runName', 'tagged', run_uuid FROM runs");
    assert_eq!(folder.check(DB)["label"], "runs.db/tagged");
}

#[test]
fn runs_are_picked_by_name_id_or_experiment() {
    let (folder, tracker) = with(MLFLOW);
    for name in ["a", "b", "c", "d", "gone"] {
        tracker.begin(name, &[]);
        tracker.log(name, 1, &WORKED_EXAMPLE);
    }
    tracker.execute(
        "UPDATE runs SET experiment_id = 1 WHERE name > 'a'; UPDATE runs SET name = 'c' WHERE name = 'd';
         UPDATE runs SET lifecycle_stage = 'deleted' WHERE name = 'gone'",
    );
    let twins = "tuning/c@c-012345 tuning/c@d-012345";
    for (path, labels) in [
        ("runs.db", format!("a tuning/b {twins}")),
        ("runs.db/tuning", format!("tuning/b {twins}")),
        ("runs.db/c", twins.to_owned()),
        ("runs.db/tuning/b runs.db/a", "a tuning/b".to_owned()),
        ("runs.db/b-0123456789", "tuning/b".to_owned()),
        ("runs.db/tuning/c@d-012345", "tuning/c@d-012345".to_owned()),
    ] {
        let label = |line| serde_json::from_str::<Value>(line).unwrap()["label"].as_str().unwrap()[8..].to_owned();
        let out = folder.run(&format!("check --json {path}")).1;
        let mut found: Vec<_> = out.lines().map(label).collect();
        found.sort();
        assert_eq!(found.join(" "), labels, "{path}");
    }
    assert_says(&folder.run("check runs.db").1, "tuning/b");
    assert_says(&folder.run("whatif runs.db").1, "4 runs");
    assert_says(&refusal(&folder, "check runs.db/gone"), "no run or experiment called gone");
    assert_says(&folder.run("stop runs.db/c").2, "holds 2 logs; name one");
    assert_says(&folder.run("export runs.db/a -o runs.db").2, "is the log itself");
    assert_says(&folder.run("stop runs.db/a --cancel --stop-file runs.db").2, "is the log itself");
    assert_eq!(folder.run("stop runs.db/b").0, 0);
    assert_eq!(stops(&folder), [stop_of("b")]);
}

#[test]
fn a_stop_is_one_runs_and_history_fires_none() {
    for schema in [MLFLOW, TRACKIO] {
        let (folder, tracker) = with_run(schema, &WORKED_EXAMPLE);
        let mut guard = Guard::new(&folder, settings(3, true));
        ["worse", "better"].into_iter().for_each(|name| tracker.begin(name, &[]));
        for step in 0..8 {
            assert_eq!(stops(&folder), [""; 0]);
            tracker.log("better", step as i64 + 1, &[IMPROVING[step]]);
            guard.train(&tracker, "worse", step as i64 + 1, &[WORKED_EXAMPLE[step] + 1.0]);
        }
        assert_eq!(stops(&folder), [stop_of("worse")]);
        assert_has(&folder.json(&stop_of("worse")), json!({"at.step": 8, "best.step": 5, "id": id("worse")}));
    }
}

#[test]
fn a_run_ends_as_its_status_says_and_may_be_resumed() {
    for (status, how) in [("FINISHED", "finished"), ("FAILED", "crashed"), ("KILLED", "interrupted")] {
        let (folder, tracker) = with_run(MLFLOW, &WORKED_EXAMPLE[..6]);
        let mut guard = Guard::new(&folder, settings(3, true));
        tracker.set_status("first", status);
        guard.poll();
        assert_eq!(guard.report("first")["ended"]["how"], how);

        tracker.set_status("first", "RUNNING");
        guard.train(&tracker, "first", 5, &[0.49, 0.5, 0.51]);
        assert_has(&guard.report("first"), json!({"ended": null, "evaluations": 7, "wait": 2}));
        guard.train(&tracker, "first", 8, &[0.52]);
        assert_has(&folder.json(&stop_of("first")), json!({"at.step": 8, "best.value": 0.49}));
    }
}

#[test]
fn only_training_after_the_end_can_stop_a_finished_run() {
    let (folder, tracker) = with_run(MLFLOW, &WORKED_EXAMPLE[..7]);
    let mut guard = Guard::new(&folder, settings(3, true));
    tracker.log("first", 8, &[0.58]);
    tracker.set_status("first", "FINISHED");
    guard.poll();
    assert_eq!(stops(&folder), [""; 0]);
    guard.train(&tracker, "first", 9, &[0.6, 0.61, 0.62]);
    assert_eq!(stops(&folder), [stop_of("first")]);
}

#[test]
fn rows_that_take_the_ids_of_deleted_ones_are_all_read() {
    for schema in [MLFLOW, TRACKIO] {
        let (folder, tracker) = with_run(schema, &WORKED_EXAMPLE[..7]);
        tracker.begin("gone", &[("lr", "0.2")]);
        tracker.log("gone", 1, &WORKED_EXAMPLE[..3]);
        let mut guard = Guard::new(&folder, settings(3, true));
        tracker.delete("gone");
        tracker.begin("next", &[("lr", "0.3")]);
        tracker.log("next", 1, &IMPROVING);
        guard.poll();
        assert_has(&guard.report("next"), json!({"evaluations": 10, "params.lr": 0.3}));
        assert_says(&guard.report("gone")["notices"].to_string(), "gone");

        // The first run is none the worse, for this or for new row ids.
        tracker.delete("next");
        tracker.execute("VACUUM");
        guard.train(&tracker, "first", 8, &[0.58]);
        assert_eq!(stops(&folder), [stop_of("first")]);
    }
}

#[test]
fn rows_that_overtook_each_other_are_put_in_order() {
    for schema in [MLFLOW, TRACKIO] {
        let (folder, tracker) = with(schema);
        tracker.begin("first", &[]);
        let mut guard = Guard::new(&folder, settings(30, true));
        for step in [1, 2, 6, 7, 8, 3, 4, 5, 10, 9] {
            let values = [("loss", 1.0 / step as f64), ("val_loss", WORKED_EXAMPLE[step as usize - 1])];
            tracker.insert(&tracker.connect(), "first", (1_700_000_000_000 + step, step), &values);
            guard.poll();
        }
        for found in [guard.report("first"), folder.check(DB)] {
            assert_has(&found, json!({"evaluations": 10, "best.step": 5, "wait": 5, "runs.length": 1}));
        }
    }
}

#[test]
fn a_database_that_is_replaced_or_damaged_stops_nothing() {
    for schema in [MLFLOW, TRACKIO] {
        let (folder, tracker) = with_run(schema, &IMPROVING[..3]);
        let mut guard = Guard::new(&folder, settings(3, true));
        let other = fs::read(with_run(schema, &WORKED_EXAMPLE).0.path(DB)).unwrap();
        folder.write(DB, &other[..other.len() / 2]);
        guard.poll();
        assert_says(&guard.told(), "damaged");
        assert!(guard.monitor.shown().all(|watch| watch.problem().is_some()));
        folder.remove(DB);
        guard.poll();
        folder.replace(DB, &other);
        guard.poll();
        assert_says(&guard.told(), "replaced");
        assert_has(&guard.report("first"), json!({"evaluations": 10, "tripped": true}));
        assert_eq!(stops(&folder), [""; 0]);
        guard.train(&tracker, "first", 11, &[0.7]);
        assert_eq!(stops(&folder), [stop_of("first")]);
    }
}

#[test]
fn a_database_that_cannot_be_read_says_why() {
    let (folder, tracker) = with_run(MLFLOW, &WORKED_EXAMPLE);
    let whole = fs::read(folder.path(DB)).unwrap();
    folder.write("cut.db", &whole[..whole.len() / 2]);
    folder.write("empty.db", "");
    Tracker::new(&folder.path("shop.db"), "CREATE TABLE metrics (price)");
    Tracker::new(&folder.path("view.db"), "CREATE VIEW metrics AS SELECT 1 AS run_name, 2 AS metrics");
    for (name, words) in [("cut", "damaged"), ("shop", "not a database of MLflow"), ("view", "not a database of")] {
        assert_says(&refusal(&folder, &format!("check {name}.db")), words);
        assert_says(&refusal(&folder, &format!("guard {name}.db -p 3")), words);
    }
    assert_says(&refusal(&folder, "check empty.db"), "no runs");
    assert_says(&refusal(&folder, "check missing.db"), "does not exist");
    let piped = folder.command("check -").stdin(fs::File::open(folder.path(DB)).unwrap()).output().unwrap();
    assert_says(&crate::support::outcome(piped).2, "SQLite database");
    // In a folder they may be anyone's.
    assert_eq!(folder.check(".")["evaluations"], 10);

    tracker.execute("UPDATE metrics SET step = 'many' WHERE step = 10 AND key = 'val_loss'");
    assert_has(&folder.check(DB), json!({"evaluations": 9, "skipped_lines": 1}));
}

#[test]
fn a_lock_is_told_of_and_waited_out() {
    let (folder, tracker) = with_run(MLFLOW, &WORKED_EXAMPLE);
    let holder = tracker.connect();
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let guard = folder.start(folder.command("guard runs.db -p 3"));
    assert_says(&refusal(&folder, "check runs.db"), "is locked");
    guard.wait_for("is locked");
    drop(holder);
    until("the run to be guarded", || folder.check(DB)["guard"]["alive"] == true);
    assert_eq!(stops(&folder), [""; 0]);
    tracker.log("first", 11, &[0.7]);
    assert_eq!(folder.json(&stop_of("first"))["at"]["step"], 11);
}

#[test]
fn a_commit_that_was_cut_short_is_left_for_its_writer_to_undo() {
    let ((folder, tracker), crashed) = (with_run(MLFLOW, &WORKED_EXAMPLE), Folder::new());
    let writer = tracker.connect();
    let spill =
        "PRAGMA cache_size = 1; BEGIN; UPDATE metrics SET value = 9; INSERT INTO tags VALUES (1, zeroblob(1e6), 1)";
    writer.execute_batch(spill).unwrap();
    [DB, "runs.db-journal"].into_iter().for_each(|name| crashed.write(name, fs::read(folder.path(name)).unwrap()));
    assert_says(&refusal(&crashed, "check runs.db"), "left in mid-write");
    assert_eq!(crashed.names(), [DB, "runs.db-journal"]);
}

#[test]
fn old_runs_neither_keep_a_guard_from_starting_nor_make_it_warn() {
    let (folder, tracker) = with(TRACKIO);
    for step in 1..=5 {
        let values = [("val_acc", step as f64 / 10.0), ("val_f1", step as f64 / 20.0)];
        tracker.insert(&tracker.connect(), "old", (1_700_000_000_000 + step, step), &values);
    }
    drop(folder.guard("runs.db -p 3"));
    assert_says(&refusal(&folder, "guard runs.db/old -p 3"), "--metric");
    let mut guard = Guard::new(&folder, settings(3, true));
    guard.poll();
    assert_eq!(guard.told(), "");
    tracker.insert(&tracker.connect(), "old", (1_700_000_000_006, 6), &[("val_acc", 0.6), ("val_f1", 0.3)]);
    guard.poll();
    assert_says(&guard.told(), "--metric");
}

#[test]
fn a_write_ahead_log_is_read_and_left_as_it_is() {
    let (folder, tracker) = with_run(TRACKIO, &WORKED_EXAMPLE[..2]);
    let (writer, copy) = (tracker.connect(), Folder::new());
    tracker.log_by(&writer, "first", 3, &WORKED_EXAMPLE[2..7]);
    let _guard = folder.guard("runs.db -p 3");
    tracker.log_by(&writer, "first", 8, &[0.58]);
    assert_eq!(folder.json(&stop_of("first"))["best"]["step"], 5);

    // As a copy has it, and as a crash leaves it.
    let contents = || copy.names().iter().map(|name| fs::read(copy.path(name)).unwrap()).collect::<Vec<_>>();
    for names in [&[DB, "runs.db-wal"][..], &["runs.db-shm"]] {
        names.iter().for_each(|name| copy.write(name, fs::read(folder.path(name)).unwrap()));
        let before = contents();
        assert_eq!(copy.check(DB)["evaluations"], 8);
        assert!(contents() == before, "{:?}", copy.names());
    }
}

#[test]
fn a_guard_waits_for_its_database_and_takes_edits() {
    let folder = Folder::new();
    let mut guard = folder.guard("runs.db/first -p 30");
    let tracker = Tracker::new(&folder.path(DB), MLFLOW);
    for name in ["first", "other"] {
        tracker.begin(name, &[]);
        tracker.log(name, 1, &WORKED_EXAMPLE[..7]);
    }
    until("the run to be guarded", || folder.check("runs.db/first")["guard"]["alive"] == true);
    assert_eq!(folder.check("runs.db/other")["guard"], Value::Null);
    assert_says(&folder.run("set runs.db/other -p 3").2, "no guard");
    assert_says(&folder.run("set runs.db/first -p 3").1, "patience 3");
    ["other", "first"].into_iter().for_each(|name| tracker.log(name, 8, &[0.58]));
    assert_eq!(guard.status(), 0, "{}", guard.output());
    assert_eq!(stops(&folder), [stop_of("first")]);
}

#[test]
#[cfg(target_os = "linux")]
fn another_jobs_run_does_not_get_our_trainer_signalled() {
    let (folder, tracker) = with_run(MLFLOW, &WORKED_EXAMPLE[..7]);
    let mut job = folder.start(folder.command("run -p 3 --signal TERM --log runs.db -- sleep 60"));
    job.wait_for("watching");
    tracker.log("first", 8, &[0.58]);
    job.wait_for("cannot be told from the others");
    tracker.begin("ours", &[]);
    tracker.log("ours", 1, &WORKED_EXAMPLE[..8]);
    job.status();
    assert_says(&job.output(), "runs.db/ours: sent");
}

#[test]
fn only_the_runs_of_one_experiment_are_rivals() {
    let curve = |level: f64| (1..=30).map(|step| level + 1.0 / f64::from(step)).collect::<Vec<_>>();
    let (folder, tracker) = with(MLFLOW);
    for rival in 1..=12 {
        tracker.begin(&format!("rival{rival}"), &[("width", &rival.to_string())]);
        tracker.log(&format!("rival{rival}"), 1, &curve(f64::from(rival) / 10.0));
        tracker.set_status(&format!("rival{rival}"), "FINISHED");
    }
    let mut pruning = settings(100, true);
    pruning.rule.prune = true;
    let mut guard = Guard::new(&folder, pruning);
    ["loser", "stranger"].into_iter().for_each(|name| tracker.begin(name, &[("width", "99")]));
    tracker.execute("UPDATE runs SET experiment_id = 1 WHERE name = 'stranger'");
    ["loser", "stranger"].into_iter().for_each(|name| guard.train(&tracker, name, 1, &curve(5.0)[..20]));
    assert_eq!(stops(&folder), [stop_of("loser")]);
    assert_eq!(folder.json(&stop_of("loser"))["reason"], "pruned");
}
