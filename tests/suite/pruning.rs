//! `--prune`: which runs are rivals, and that a loser is stopped through the gate.

use std::time::Duration;

use serde_json::{Value, json};
use stopwatch_tui::control::{Command, Policy};
use stopwatch_tui::monitor::{Moment, Monitor, Settings};
use stopwatch_tui::rule::RuleOptions;

use crate::support::sweeps::{EPOCHS, LOSER, Trial, finished_sweep};
use crate::support::{Folder, assert_has, assert_says, until};

/// A guard of `runs` that is polled by hand, on a clock that the test moves.
struct Pruner<'a> {
    folder: &'a Folder,
    monitor: Monitor,
    now: Moment,
}

fn policy(options: RuleOptions) -> Policy {
    Policy { rule: options.resolve().unwrap(), overrides: Default::default() }
}

fn pruning() -> RuleOptions {
    RuleOptions { prune: Some(true), ..RuleOptions::default() }
}

impl<'a> Pruner<'a> {
    fn new(folder: &'a Folder, options: RuleOptions) -> Self {
        let settings = Settings { arm: true, ..Settings::new(policy(options)) };
        let mut pruner =
            Self { folder, monitor: Monitor::open(&[folder.path("runs")], settings).unwrap(), now: Moment::now() };
        pruner.poll();
        pruner
    }

    fn poll(&mut self) {
        for _ in 0..2 {
            self.now = self.now + Duration::from_secs(60);
            self.monitor.find_all();
            while self.monitor.poll(self.now) || !self.monitor.is_caught_up() {}
        }
    }

    /// Logs the rows one by one, and returns the stop that came.
    fn train(&mut self, log: &str, stop: &str, rows: &[String]) -> Option<Value> {
        rows.iter().find_map(|row| {
            self.folder.write("runs/.keep", "");
            std::fs::create_dir_all(self.folder.path(log).parent().unwrap()).unwrap();
            self.folder.append(log, row);
            self.poll();
            self.folder.has(stop).then(|| self.folder.json(stop))
        })
    }

    fn run(&mut self, name: &str, trial: &Trial) -> Option<Value> {
        let log = format!("runs/{name}.jsonl");
        self.train(&log, &format!("{log}.stop"), &trial.rows())
    }

    fn told(&self) -> String {
        self.monitor.statuses().flat_map(|watch| watch.journal()).map(|entry| format!("{}\n", entry.event)).collect()
    }
}

fn stop_of(rivals: fn(Trial) -> Trial, name: &str, trial: Trial) -> (Option<Value>, String) {
    let folder = finished_sweep(rivals);
    let mut pruner = Pruner::new(&folder, pruning());
    (pruner.run(name, &trial), pruner.told())
}

#[test]
fn a_loser_is_pruned_with_its_standing_and_a_new_leader_is_not() {
    let (stop, told) = stop_of(|trial| trial, "loser", Trial::new(LOSER));
    let stop = stop.expect("a stop");
    assert_has(&stop, json!({"reason": "pruned", "rule.prune": true, "metric": "val_loss"}));
    assert!(stop["at"]["epoch"].as_u64().unwrap() <= EPOCHS as u64 / 2, "{stop}");
    assert_says(&told, &format!("pruned: {}", stop["standing"].as_str().unwrap()));
    assert_eq!(stop_of(|trial| trial, "leader", Trial::new(0.05)).0, None);
}

#[test]
fn losers_are_pruned_whatever_their_pace_and_plan() {
    let same: fn(Trial) -> Trial = |trial| trial;
    for (what, rivals, trial) in [
        ("evaluates less often", same, Trial::new(LOSER).every(3)),
        ("evaluates more often", |trial| trial.every(2), Trial::new(LOSER)),
        ("no plan at all", |trial| trial.planned(false), Trial::new(LOSER).planned(false)),
        ("no plan of its own", same, Trial::new(LOSER).planned(false)),
        ("has diverged", same, Trial::new(f64::NAN)),
        ("differs in where it saves, too", same, Trial::new(LOSER).with("output_dir", "elsewhere")),
    ] {
        assert_eq!(stop_of(rivals, "new", trial).0.map(|stop| stop["reason"].clone()), Some(json!("pruned")), "{what}");
    }
}

#[test]
fn runs_that_are_no_rivals_are_left_alone_with_the_reason() {
    let same: fn(Trial) -> Trial = |trial| trial;
    let seeds: fn(Trial) -> Trial = |trial| {
        let seed = (trial.level() * 100.0) as u32;
        trial.with("lr", 0.1).with("seed", seed).with("output_dir", format!("out/{seed}"))
    };
    let loser = || Trial::new(LOSER);
    for (rivals, name, trial, why) in [
        (same, "new", loser().metric("val_error"), "no other run has its metric"),
        (same, "new", loser().with("dataset", "harder"), "no other run has the same dataset"),
        (same, "new", loser().with("fold", 3), "no other run has the same fold"),
        (same, "new", loser().with("label_smoothing", 0.1), "the same label_smoothing"),
        (same, "fold_2/log", loser(), "the same fold or data set"),
        (same, "new", loser().bare().with("max_depth", 3), "no other run has any of its settings"),
        (seeds, "new", seeds(loser()), "no known setting but the seed"),
    ] {
        let (stop, told) = stop_of(rivals, name, trial);
        assert_eq!(stop, None, "{why}");
        assert_says(&told, why);
    }
}

#[test]
fn with_no_settings_a_name_tells_seeds_from_rivals() {
    for (stem, is_pruned) in [("seed", false), ("run", true)] {
        let folder = Folder::new();
        for number in 1..=12 {
            folder.write(&format!("runs/{stem}{number}.jsonl"), Trial::new(0.1 * f64::from(number)).bare().whole());
        }
        let stop = Pruner::new(&folder, pruning()).run(&format!("{stem}13"), &Trial::new(LOSER).bare());
        assert_eq!(stop.is_some(), is_pruned, "{stem}");
    }
}

#[test]
fn bags_compete_only_as_declared_trials() {
    for (field, has_params, is_pruned) in
        [("bag", false, false), ("fold", false, false), ("bag", true, true), ("trial", false, true)]
    {
        let trial = |number: u32, level| {
            let trial = Trial::new(level).bag(field, number);
            if has_params { trial } else { trial.bare() }
        };
        let folder = Folder::with(
            "runs/log.jsonl",
            (1..=12).map(|at| trial(at, 0.1 * f64::from(at)).whole()).collect::<String>(),
        );
        let mut pruner = Pruner::new(&folder, pruning());
        let stop = pruner.train("runs/log.jsonl", "runs/log.jsonl.stop.13", &trial(13, LOSER).rows());
        assert_eq!((stop.is_some(), folder.has("runs/log.jsonl.stop")), (is_pruned, false), "{field}");
        assert_eq!(pruner.told().matches("no declared trial").count(), usize::from(!is_pruned), "{field}");
    }
}

#[test]
fn neither_history_nor_an_edit_nor_a_warm_up_prunes() {
    let (folder, rows) = (finished_sweep(|trial| trial), Trial::new(LOSER).rows());
    let (log, stop) = ("runs/z.jsonl", "runs/z.jsonl.stop");
    folder.write(log, rows[..EPOCHS / 2].concat());
    assert!(Pruner::new(&folder, pruning()).train(log, stop, &[String::new()]).is_none());

    let mut pruner = Pruner::new(&folder, RuleOptions { patience: Some(99), ..RuleOptions::default() });
    let warming_up = policy(RuleOptions { start_from: Some(EPOCHS as i64 / 2 + 2), ..pruning() });
    let at = pruner.monitor.statuses().position(|watch| watch.path().ends_with("z.jsonl")).unwrap();
    pruner.monitor.send(at, Command::Edit(warming_up)).unwrap();
    assert_has(&pruner.train(log, stop, &rows[EPOCHS / 2..]).unwrap(), json!({"at.evaluation": EPOCHS / 2 + 3}));
}

#[test]
fn a_resume_forgets_what_its_abandoned_tail_had_reached() {
    let folder = finished_sweep(|trial| trial);
    let mut pruner = Pruner::new(&folder, pruning());
    let (lucky, loser) = (Trial::new(0.01).rows(), Trial::new(LOSER).rows());
    let rows =
        [&loser[..2], &lucky[2..8], &["{\"event\": \"start\", \"resume\": true}\n".to_owned()], &loser[2..]].concat();
    let stop = pruner.train("runs/z.jsonl", "runs/z.jsonl.stop", &rows).expect("a stop");
    assert!(stop["best"]["value"].as_f64().unwrap() > LOSER, "{stop}");
}

#[test]
fn a_patience_still_stops_the_leader_beside_it() {
    let folder = finished_sweep(|trial| trial);
    let rows: Vec<_> = (1..9).map(|epoch| format!("{{\"epoch\": {epoch}, \"val_loss\": 0.0{epoch}1}}\n")).collect();
    let mut pruner = Pruner::new(&folder, RuleOptions { patience: Some(3), ..pruning() });
    assert_has(&pruner.train("runs/z.jsonl", "runs/z.jsonl.stop", &rows).unwrap(), json!({"reason": "patience"}));
}

#[test]
fn a_real_guard_is_told_to_prune_by_set() {
    let (folder, rows) = (finished_sweep(|trial| trial), Trial::new(LOSER).rows());
    folder.write("runs/z.jsonl", rows[..EPOCHS / 2].concat());
    let guard = folder.guard("runs -p 99");
    until("the record", || folder.run("set runs --prune").0 == 0);
    folder.append("runs/z.jsonl", &rows[EPOCHS / 2]);
    assert_has(&folder.json("runs/z.jsonl.stop"), json!({"reason": "pruned"}));
    guard.wait_for("pruned");
}

#[test]
fn a_restored_sweep_keeps_its_trials_as_they_were() {
    let start = |id: &str, resume| format!("{}\n", json!({"event": "start", "id": id, "resume": resume}));
    let log = [start("a", false), Trial::new(0.5).bag("bag", 0).whole(), start("b", true)].concat();
    let report = Folder::with("log.jsonl", log).check("log.jsonl");
    assert_has(&report, json!({"params.lr": 0.5, "plan.epochs": EPOCHS}));
}

#[test]
fn runs_that_were_deleted_or_are_being_overwritten_prune_nothing() {
    let folder = finished_sweep(|trial| trial);
    let mut pruner = Pruner::new(&folder, pruning());
    folder.write("runs/01.jsonl", "");
    assert_eq!(pruner.run("01", &Trial::new(LOSER)), None);
    (1..=12).for_each(|number| folder.remove(&format!("runs/{number:02}.jsonl")));
    assert_eq!(pruner.run("new", &Trial::new(2.0 * LOSER)), None);
}

#[test]
fn a_run_whose_settings_cannot_be_read_is_left_alone() {
    let folder = finished_sweep(|trial| trial);
    folder.write("runs/new/config.json", "{\"dataset\": \"harder\",}");
    let mut pruner = Pruner::new(&folder, pruning());
    assert_eq!(pruner.run("new/log", &Trial::new(LOSER).bare()), None);
    assert_says(&pruner.told(), "its file of settings cannot be read");
}

#[test]
fn a_hard_fold_that_nobody_named_is_measured_against_the_others_hardest() {
    let folder = finished_sweep(|trial| trial);
    for tenths in 1..=12 {
        let hard = Trial::new(LOSER + 1.0).with("lr", f64::from(tenths) / 10.0);
        folder.write(&format!("runs/hard-{tenths}.jsonl"), hard.whole());
    }
    assert_eq!(Pruner::new(&folder, pruning()).run("new", &Trial::new(LOSER)), None);
}

#[test]
fn neither_a_short_plan_nor_a_small_batch_makes_a_leader_lose() {
    let log = |unit: &str, stride: usize, start: Value, count: usize, level: f64| {
        let row = |at: usize| json!({unit: at * stride, "val_loss": level + 9.0 / at as f64});
        [start].into_iter().chain((1..=count).map(row)).map(|row| format!("{row}\n")).collect::<Vec<_>>()
    };
    let planned = |epochs: usize, level: f64| {
        log("epoch", 1, json!({"event": "start", "total_epochs": epochs, "params": {"width": level}}), epochs, level)
    };
    let batched = |batch: usize, level: f64| {
        log("step", 1024 / batch, json!({"event": "start", "params": {"batch": batch, "width": level}}), 30, level)
    };
    for (rivals, leader) in [
        ((1..=12).map(|at| planned(200, f64::from(at) / 10.0)).collect::<Vec<_>>(), planned(20, 0.01)),
        ((1..=12).map(|at| batched(512, f64::from(at) / 10.0)).collect(), batched(32, 0.01)),
    ] {
        let folder = Folder::new();
        rivals.iter().enumerate().for_each(|(at, rows)| folder.write(&format!("runs/{at}.jsonl"), rows.concat()));
        assert_eq!(Pruner::new(&folder, pruning()).train("runs/z.jsonl", "runs/z.jsonl.stop", &leader), None);
    }
}
