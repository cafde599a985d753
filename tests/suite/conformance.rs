//! `check --json` against the decisions of real frameworks, their real logs, and invented cases.

use serde_json::{Value, json};

use crate::support::{Folder, differences, outcome, project};

fn each_line(file: &str, test: impl Fn(&Value) -> Vec<String>) {
    let lines = std::fs::read_to_string(project("tests/data").join(file)).unwrap();
    let faults: Vec<_> = lines
        .lines()
        .zip(1..)
        .flat_map(|(line, number)| {
            test(&serde_json::from_str(line).unwrap()).into_iter().map(move |fault| format!("{file}:{number}: {fault}"))
        })
        .collect();
    assert!(lines.lines().count() >= 20 && faults.is_empty(), "{faults:#?}");
}

fn rule_flags(case: &Value) -> String {
    let delta = if case["rule"] == "t-boost" { "min-delta-rel" } else { "min-delta" };
    let flags = [
        ("rule", "rule"),
        ("mode", "mode"),
        ("patience", "patience"),
        ("min_delta", delta),
        ("adaptive", "adaptive"),
        ("baseline", "baseline"),
        ("start_from", "start-from"),
        ("stopping_threshold", "target"),
        ("divergence_threshold", "diverge"),
    ];
    let given: String = flags
        .iter()
        .filter(|(key, _)| !case[key].is_null())
        .map(|(key, flag)| format!(" --{flag}={}", case[key]))
        .collect();
    given + if case["adaptive"].is_null() { " --adaptive off" } else { "" }
}

#[test]
fn named_rules_decide_as_their_frameworks_did() {
    each_line("vectors.jsonl", |vector| {
        let rows = vector["values"]
            .as_array()
            .unwrap()
            .iter()
            .zip(1..)
            .map(|(value, epoch)| format!("{}\n", json!({"epoch": epoch, "val_score": value})));
        let found = Folder::with("log", rows.collect::<String>())
            .check(&format!("log --metric val_score {}", rule_flags(vector)));
        let mut expected = json!({"stop.evaluation": vector["stop"]});
        if let Some(best) = vector.get("best") {
            expected[if vector["stop"].is_null() { "best.evaluation" } else { "stop.best.evaluation" }] = best.clone();
        }
        differences(&found, &expected, 0.0)
    });
}

#[test]
fn real_logs_give_their_real_stop_and_best() {
    each_line("logs/manifest.jsonl", |log| {
        let path = project("tests/data/logs").join(log["path"].as_str().unwrap());
        let found = Folder::new().check(&format!("{} --metric {} {}", json!(path), log["metric"], rule_flags(log)));
        let expected = json!({"evaluations": log["evaluations"], "stop.evaluation": log["stop_evaluation"], "best.evaluation": log["best_evaluation"], "best.value": log["best_value"]});
        differences(&found, &expected, 1e-3)
    });
}

#[test]
fn invented_cases_get_the_right_verdict() {
    each_line("cases.jsonl", |case| {
        let file = case["file"].as_str().unwrap();
        let folder = Folder::with(file, case["log"].as_str().unwrap());
        let flags = case["args"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap());
        let (status, out, error) = outcome(folder.command("check --json").arg(file).args(flags).output().unwrap());
        let mut found = serde_json::from_str(&out).unwrap_or(json!({}));
        found["exit"] = status.into();
        found["stderr"] = case["expect"]["stderr"].as_str().filter(|words| error.contains(words)).into();
        differences(&found, &case["expect"], 1e-9)
    });
}
