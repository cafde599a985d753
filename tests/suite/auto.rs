//! `--auto`, the plan and the forecast.

use serde_json::{Value, json};
use stopwatch_tui::monitor::Settings;
use stopwatch_tui::rule::RuleOptions;
use stopwatch_tui::source::LogPath;

use crate::support::{Folder, LOG, STOP, Watcher, assert_has, assert_says, settings};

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
    let report = check(&overfitting(60), "--auto --total-epochs 40");
    assert_has(&report, json!({"stop": null, "decision": "continue", "auto.waiting_for": "plan-overtaken"}));
    assert_says(&report["diagnostics"].to_string(), "plan-overtaken");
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
