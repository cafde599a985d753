//! `--auto`, the plan and the forecast.

use serde_json::{Value, json};
use stopwatch_tui::monitor::Settings;
use stopwatch_tui::rule::RuleOptions;
use stopwatch_tui::source::LogPath;

use crate::support::{BINARY, Folder, LOG, STOP, Watcher, assert_has, assert_says, project, settings};

/// A loss that falls for a fifth of its length, and then overfits.
fn overfitting(length: usize) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |epoch: usize| {
        let done = epoch as f64 / length as f64;
        let loss = 0.2 + (-20.0 * done).exp() - 0.1 * done;
        json!({"epoch": epoch, "loss": loss, "val_loss": loss + 0.4 * done + 0.004 * random.f64()})
    };
    (1..=length).map(row).collect()
}

/// A loss that is flat from a fifth of its length on, under a learning rate that stays where it is.
fn plateau(length: usize) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(2);
    let row = |epoch: usize| {
        let loss = 0.2 + (-40.0 * epoch as f64 / length as f64).exp();
        json!({"epoch": epoch, "lr": 0.1, "loss": loss, "val_loss": loss + 0.002 * random.f64()})
    };
    (1..=length).map(row).collect()
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn check(rows: &[Value], flags: &str) -> Value {
    Folder::with(LOG, lines(rows)).check(&format!("{LOG} {flags}"))
}

#[track_caller]
fn stop_of(report: &Value) -> usize {
    report["stop"]["evaluation"].as_u64().expect("a stop") as usize
}

fn watcher(folder: &Folder, arm: bool) -> Watcher {
    let rule = RuleOptions { auto: Some(true), ..RuleOptions::default() }.resolve().unwrap();
    Watcher::new(LogPath::file(folder.path(LOG)), &Settings { rule, ..settings(1, arm) })
}

#[test]
fn live_replayed_and_checked_logs_get_the_same_decision() {
    for length in [60, 700] {
        let (rows, folder) = (overfitting(length), Folder::with(LOG, ""));
        let stop = stop_of(&check(&rows, "--auto"));
        assert!((length / 8..length / 2).contains(&stop), "{stop} of {length}");
        let whole = Folder::with(LOG, lines(&rows));
        let (mut live, finished) = (watcher(&folder, true), watcher(&whole, false));
        for (row, count) in rows[..stop].iter().zip(1..) {
            assert!(!folder.has(STOP), "stopped before {count}");
            folder.append(LOG, format!("{row}\n"));
            live.poll();
            let (now, then) = (live.status().latest().unwrap(), finished.status().latest().unwrap().after(count));
            assert_eq!((now.auto(), now.forecast()), (then.auto(), then.forecast()), "after {count}");
        }
        let model = stopwatch_tui::rule::auto::version();
        assert_has(&folder.json(STOP), json!({"reason": "auto", "at.evaluation": stop, "model": model}));
    }
}

#[test]
fn a_greater_risk_stops_sooner_and_a_patience_is_a_cap() {
    let rows = plateau(100);
    assert!(stop_of(&check(&rows, "--risk 0.08")) < stop_of(&check(&rows, "--risk 0.002")));
    let by_patience = stop_of(&check(&rows, "--patience 2"));
    let capped = check(&rows, "--auto --total-epochs 200 --patience 2");
    assert_has(&capped, json!({"stop.reason": "patience", "stop.evaluation": by_patience}));
    assert_has(&check(&rows, "--risk 0.08 --auto=off"), json!({"auto": null, "rule.auto": false}));
}

#[test]
fn a_flat_curve_goes_on_while_its_learning_rate_has_yet_to_come_down() {
    let report = check(&plateau(100), "--auto --total-epochs 200");
    let expected = json!({"stop": null, "auto.waiting_for": "schedule", "plan.epochs": 200, "plan.progress": 0.5});
    assert_has(&report, expected);
    assert!(report["wait"].as_u64() > Some(0));
}

#[test]
fn an_overtaken_plan_is_told_and_stops_nothing() {
    let report = check(&overfitting(60), "--auto --total-epochs 7");
    assert_has(&report, json!({"stop": null, "decision": "continue", "auto.waiting_for": "plan-overtaken"}));
    assert_says(&report["diagnostics"].to_string(), "plan-overtaken");
}

#[test]
fn a_stop_within_the_plan_stands_when_the_plan_is_overtaken() {
    let rows = overfitting(60);
    let live = stop_of(&check(&rows[..39], "--auto --total-epochs 40"));
    assert_has(&check(&rows, "--auto --total-epochs 40"), json!({"stop.evaluation": live, "decision": "continue"}));
    let study = Folder::with(LOG, lines(&rows)).run(&format!("whatif {LOG} --json --total-epochs 40")).1;
    assert_has(&serde_json::from_str(&study).unwrap(), json!({"runs.0.auto.stop.evaluation": live}));
}

#[test]
fn an_evaluation_before_training_does_not_overtake_the_plan() {
    let rows = [vec![json!({"epoch": 0, "val_loss": 1.3})], overfitting(60)].concat();
    let report = check(&rows, "--auto --total-epochs 60");
    assert_has(&report, json!({"plan.progress": 1, "auto.waiting_for": "plan-done"}));
}

#[test]
fn a_bad_risk_or_plan_is_refused() {
    for flag in ["--risk 0", "--risk 1", "--risk -0.1", "--risk nan", "--total-epochs 0", "--total-steps inf"] {
        let (status, _, error) = Folder::with(LOG, lines(&plateau(20))).run(&format!("check {LOG} {flag}"));
        assert_eq!(status, 2, "{flag}");
        assert_says(&error, "above 0");
    }
}

#[test]
fn the_forecast_comes_under_every_rule_once_there_is_evidence() {
    let rows = overfitting(200);
    assert_has(&check(&rows[..4], ""), json!({"forecast": null, "plan": null}));
    let report = check(&rows[..12], "--patience 3");
    let [low, median, high] = ["low", "median", "high"].map(|end| report["forecast"][end].as_f64().unwrap());
    assert!(0.0 <= low && low < median && median < high && Some(high) <= report["best"]["value"].as_f64());
    assert_eq!(check(&rows[..12], "--auto")["forecast"], report["forecast"]);
}

/// One of the real trainings that `scripts/make_curves.py` made, with its `start` row first.
fn training(name: &str) -> Vec<String> {
    let log = std::fs::read_to_string(project(&format!("tests/data/curves/{name}.jsonl"))).unwrap();
    log.split_inclusive('\n').map(str::to_owned).collect()
}

fn check_text(lines: &[String], flags: &str) -> Value {
    Folder::with(LOG, lines.concat()).check(&format!("{LOG} {flags}"))
}

#[test]
fn real_trainings_are_stopped_late_enough_and_lose_little() {
    for (name, stops, most_regret) in [
        ("fine-tune", 8..20, 0.0),
        ("overfitting", 40..150, 0.0),
        ("boosting", 450..1500, 0.02),
        // Its rate is first cut after epoch 60.
        ("step", 65..120, 0.01),
        ("cosine", 50..100, 0.02),
        // Its first cycle ends with epoch 30.
        ("restarts", 31..120, 0.01),
        // It blows up in epoch 21.
        ("nan", 28..30, 0.0),
    ] {
        let log = training(name);
        let report = check_text(&log, "--auto");
        assert!(stops.contains(&stop_of(&report)), "{name} stops at {}", stop_of(&report));
        let first = &check_text(&log[..4], "--target 1e9")["stop"];
        let [first, kept, best] =
            [first, &report["stop"]["best"], &report["best"]].map(|point| point["value"].as_f64().unwrap());
        assert!((kept - best) / (first - best) <= most_regret, "{name} keeps {kept}, not {best}");
    }
}

#[test]
fn a_flat_start_is_waited_out_with_or_without_a_plan_and_a_rate() {
    let log = training("flat-start");
    let bare: Vec<_> = log[1..].iter().map(|row| row.replace("\"lr\":0.004,", "")).collect();
    for log in [log, bare] {
        assert_has(&check_text(&log[..30], "--auto"), json!({"auto.waiting_for": "flat-start"}));
        assert_has(&check_text(&log[..130], "--auto"), json!({"stop": null}));
    }
}

#[test]
fn a_warm_up_and_a_restart_are_waited_out() {
    let log = training("restarts");
    for (epochs, why) in [(32, "warm-up"), (36, "schedule"), (70, "schedule")] {
        assert_has(&check_text(&log[1..=epochs], "--auto"), json!({"auto.waiting_for": why, "tripped": false}));
    }
}

#[test]
fn the_band_holds_the_end_of_most_real_trainings() {
    let holds = |name: &&str| {
        let log = training(name);
        let (band, best) = (&check_text(&log[..log.len() / 4], "")["forecast"], &check_text(&log, "")["best"]["value"]);
        (band["low"].as_f64()..=band["high"].as_f64()).contains(&best.as_f64())
    };
    let held: Vec<_> =
        ["fine-tune", "overfitting", "boosting", "step", "cosine", "restarts"].into_iter().filter(holds).collect();
    assert!(held.len() >= 4, "{held:?}");
}

#[test]
fn run_stops_a_real_training() {
    let folder = Folder::new();
    let (status, out, _) =
        folder.run(&format!("run --auto -- {BINARY} demo-trainer --seconds-per-epoch 0.05 --epochs 600"));
    assert_eq!(status, 0);
    assert_says(&out, "found the stop file");
    assert_has(&folder.json("stopwatch-runs/latest/metrics.jsonl.stop"), json!({"reason": "auto"}));
    assert_has(&folder.check("stopwatch-runs/latest"), json!({"ended.how": "stopped", "stop.reason": "auto"}));
}

#[test]
fn start_from_and_a_reset_each_put_the_stop_off() {
    let rows = overfitting(100);
    let stop = stop_of(&check(&rows, "--auto"));
    let late = check(&rows[..stop], &format!("--auto --start-from {stop}"));
    assert_has(&late, json!({"stop": null, "auto.waiting_for": "warm-up"}));
    let reset = [&rows[..stop - 1], &[json!({"event": "reset"})], &rows[stop - 1..]].concat();
    assert_eq!(stop_of(&check(&reset, "--auto")), stop - 1 + 8);
}

#[test]
fn each_bag_is_judged_alone() {
    let bags = [&overfitting(60)[..], &overfitting(600)[..60]];
    let named = |(at, bag): (usize, usize)| {
        let mut row = bags[bag][at].clone();
        row["bag"] = bag.into();
        row
    };
    let rows: Vec<_> = (0..60).flat_map(|at| [(at, 0), (at, 1)]).map(named).collect();
    let alone = stop_of(&check(bags[0], "--auto"));
    assert_has(&check(&rows, "--auto"), json!({"runs.0.stop.evaluation": alone, "runs.1.stop": null}));
}

#[test]
fn a_resumed_run_is_judged_as_if_it_had_never_crashed() {
    for (length, checkpoint, crash) in [(100, 5, 12), (1500, 120, 200)] {
        let (rows, folder) = (overfitting(length), Folder::with(LOG, ""));
        let mut live = watcher(&folder, false);
        let lost = |row: &Value| json!({"epoch": row["epoch"], "loss": 0.9, "val_loss": row["loss"]});
        let resume = vec![json!({"event": "start", "resume": true})];
        for part in [
            &rows[..checkpoint],
            &rows[checkpoint..crash].iter().map(lost).collect::<Vec<_>>(),
            &resume,
            &rows[checkpoint..],
        ] {
            folder.append(LOG, lines(part));
            live.poll();
        }
        let unbroken = check(&rows, "--auto");
        for report in [live.report(), folder.check(&format!("{LOG} --auto"))] {
            assert_eq!((&report["stop"], &report["auto"]), (&unbroken["stop"], &unbroken["auto"]));
        }
    }
}

#[test]
fn a_long_run_is_judged_alike_block_by_block_and_in_pieces() {
    let (rows, folder) = (overfitting(40_000), Folder::with(LOG, ""));
    let mut live = watcher(&folder, false);
    for piece in rows.chunks(199) {
        folder.append(LOG, lines(piece));
        live.poll();
    }
    let (pieces, whole) = (live.report(), folder.check(&format!("{LOG} --auto")));
    assert!((4_000..20_000).contains(&stop_of(&whole)));
    assert_eq!((&pieces["stop"], &pieces["auto"]), (&whole["stop"], &whole["auto"]));
}

#[test]
fn curves_that_take_turns_hold_the_stop() {
    let row = |(row, at): (&Value, usize)| {
        let (corpus, value) =
            if at % 2 == 0 { ("news", row["val_loss"].clone()) } else { ("code", json!(0.5 - at as f64 / 2e3)) };
        json!({"epoch": row["epoch"], "corpus": corpus, "val_loss": value})
    };
    let rows: Vec<_> = plateau(200).iter().zip(0..).map(row).collect();
    assert_has(&check(&rows, "--risk 0.08"), json!({"tripped": true, "held.code": "taking-turns"}));
}

#[test]
fn an_epoch_with_several_evaluations_is_not_done_at_its_first() {
    let row = |row: &Value| {
        let step = row["epoch"].as_u64().unwrap();
        json!({"epoch": step.div_ceil(20), "step": step, "val_loss": row["val_loss"]})
    };
    let rows: Vec<_> = overfitting(600)[..45].iter().map(row).collect();
    let report = check(&rows, "--auto --total-epochs 3");
    assert_has(&report, json!({"auto.waiting_for": null}));
    assert!(report["forecast"]["high"].as_f64() < report["best"]["value"].as_f64());
}

#[cfg(unix)]
#[test]
fn set_turns_it_on_and_off_and_check_follows_with_the_learning_rate() {
    let rows = plateau(100);
    let folder = Folder::with(LOG, lines(&rows[..90]));
    let mut guard = folder.guard(&format!("{LOG} --patience 500"));
    let set = |flags: &str| assert_eq!(folder.run(&format!("set {LOG} {flags}")).0, 0, "{flags}");
    set("--risk 0.04 --total-epochs 200");
    assert_has(&folder.check(LOG), json!({"rule.risk": 0.04, "rule.patience": 500, "auto.waiting_for": "schedule"}));
    set("--auto=off");
    assert_has(&folder.check(LOG), json!({"rule.auto": false, "auto": null, "plan.epochs": 200}));
    set("--auto --total-steps 1000");
    assert!(!folder.has(STOP));
    folder.append(LOG, lines(&rows[90..91]));
    crate::support::until("the stop", || folder.has(STOP));
    assert_has(&folder.json(STOP), json!({"reason": "auto", "at.epoch": 91}));
    folder.append(LOG, "{\"event\": \"stopped\"}\n");
    assert_eq!(guard.status(), 0);
}

#[test]
fn the_settings_file_gives_it_and_a_flag_takes_it_away() {
    let folder = Folder::with(LOG, lines(&overfitting(60)));
    folder.write("stopwatch.toml", "risk = 0.02\ntotal-epochs = 100\n");
    assert_has(&folder.check(LOG), json!({"stop.reason": "auto", "rule.risk": 0.02, "plan.epochs": 100}));
    assert_has(&folder.check(&format!("{LOG} --auto=off")), json!({"auto": null}));
}
