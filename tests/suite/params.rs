//! A run's hyperparameters, from its log and the files beside it, and which bags are trials.

use serde_json::{Value, json};

use crate::support::{Folder, LOG, rows};

fn curve() -> String {
    rows(1, &[0.9, 0.8, 0.7])
}

fn start(params: Value) -> String {
    format!("{}\n", json!({"event": "start", "params": params}))
}

/// A curve whose rows all have these members too.
fn curve_with(members: &str) -> String {
    curve().replace('{', &format!("{{{members}, "))
}

fn params_of_runs(log: &str) -> Value {
    let report = Folder::with(LOG, log).check(LOG);
    report["runs"].as_array().unwrap().iter().map(|run| run["params"].clone()).collect()
}

fn trials(log: &str) -> Vec<bool> {
    let folder = Folder::with(LOG, log);
    let watcher = folder.watcher(LOG, 3);
    let log = watcher.status().log();
    log.runs().iter().map(|run| log.is_trial(run)).collect()
}

#[test]
fn a_start_row_s_params_are_flat_and_plain() {
    let given = json!({
        "lr": "1e-3", "optim": {"name": "adamw", "betas": [0.9, 0.999]}, "hidden": [64], "amp": true, "clip": null,
        "tag": "007", "note": "a\u{1b}[2Jb", "layers": [{"width": 8}], "epochs": 30, "prose": "word ".repeat(60),
    });
    let report = Folder::with(LOG, start(given) + &curve()).check(LOG);
    let expected = json!({
        "amp": true, "epochs": 30, "hidden": "[64]", "layers.0.width": 8, "lr": 0.001, "note": "a\u{fffd}[2Jb",
        "optim.betas": "[0.9, 0.999]", "optim.name": "adamw", "tag": "007",
    });
    assert_eq!((&report["params"], &report["runs"][0]["params"]), (&expected, &expected));
    assert_eq!(report["series"], json!(["loss", "val_loss"]));
    assert_eq!(params_of_runs(&curve()), json!([{}]));
}

#[test]
fn each_run_in_a_log_has_its_own() {
    let log = start(json!({"lr": 0.1})) + &curve() + &start(json!({"lr": 0.2})) + &rows(1, &[0.95, 0.85]);
    assert_eq!(params_of_runs(&log), json!([{"lr": 0.1}, {"lr": 0.2}]));
}

#[test]
fn a_trial_s_params_lie_over_the_job_s() {
    let job = start(json!({"lr": 0.5, "data": "cifar"}));
    let own = "{\"event\": \"start\", \"bag\": 1, \"params\": {\"lr\": 0.01}}\n";
    let plain = "{\"event\": \"start\", \"bag\": 2}\n";
    let log = [&job, own, &curve_with("\"bag\": 1"), plain, &curve_with("\"bag\": 2")].concat();
    // The job is resumed, and its trials do not say their params again.
    for log in [log.clone(), log + &job] {
        assert_eq!(params_of_runs(&log), json!([{"data": "cifar", "lr": 0.01}, {"data": "cifar", "lr": 0.5}]));
        assert_eq!(trials(&log), [true, false]);
    }
}

#[test]
fn a_bag_is_a_trial_by_its_field_s_name() {
    let in_turn = |field: &str| [1, 2].map(|bag| curve_with(&format!("\"{field}\": {bag}")));
    for (field, is_trial) in [("trial", true), ("trial_number", true), ("trialIdx", true), ("fold", false)] {
        assert_eq!(trials(&in_turn(field).concat()), [is_trial; 2], "{field}");
    }
    let together = |field| {
        let [first, second] = in_turn(field);
        first.lines().zip(second.lines()).map(|(first, second)| format!("{first}\n{second}\n")).collect::<String>()
    };
    assert_eq!(trials(&together("trial_id")), [true; 2]);
    assert_eq!(trials(&together("run_id")), [false; 2]);
    assert_eq!(trials(&in_turn("trial_id").concat()), [false; 2]);
    assert_eq!(trials(&curve_with("\"n_trials\": 20")), [false]);
}

#[test]
fn secrets_are_neither_params_nor_series() {
    let given = json!({
        "api_key": "hunter2", "db": {"password": 271828}, "hf_token": "271828", "credentials": {"user": "hunter2"},
        "uri": "postgres://me:hunter2@db/x", "data": "https://host/x?sig=hunter2", "argv": ["--api-key", "hunter2"],
        "hooks": [{"auth": "hunter2"}], "extra": "{'token': 'hunter2'}",
        "max_tokens": 512, "tokenizer": "bpe", "author": "me", "num_key_value_heads": "8",
    });
    let folder = Folder::with(LOG, start(given) + &curve_with("\"api_key\": \"271828\", \"secret_psnr\": 30"));
    let kept = json!({"author": "me", "max_tokens": 512, "num_key_value_heads": 8, "tokenizer": "bpe"});
    let report = folder.check(LOG);
    assert_eq!((&report["params"], &report["series"]), (&kept, &json!(["secret_psnr", "loss", "val_loss"])));
    for command in ["check", "check --json", "export"] {
        let text = folder.run(&format!("{command} {LOG}")).1;
        assert!(!text.contains("hunter2") && !text.contains("271828"), "{text}");
    }
}

#[test]
fn optuna_s_line_about_a_finished_trial_heads_no_bag() {
    let epochs = "Epoch 1 loss: 0.9 val loss: 0.95\nEpoch 2 loss: 0.7 val loss: 0.8\n";
    let finished = "[I 2026-05-01 10:00:00,123] Trial 0 finished with value: 0.8 and parameters: {'lr': 0.1}. \
        Best is trial 0 with value: 0.8.\n";
    let log = [epochs, finished, epochs, "[I 2026-05-01 10:00:01,123] Trial 1 pruned.\n", epochs].concat();
    assert_eq!(trials(&log), [false; 3]);
    assert_eq!(trials(&format!("Trial 0\n{epochs}Trial 1\n{epochs}")), [true; 2]);
}
