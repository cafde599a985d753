//! How long a trainer means to run, by what it writes anyway.

use serde_json::json;

use crate::support::{Folder, WORKED_EXAMPLE, assert_has, assert_says, project, rows};

#[test]
fn a_plan_is_read_from_counters_settings_and_rows() {
    let lines = |line: fn(usize) -> String| (1..=4).map(|at| line(at) + "\n").collect::<String>();
    for (log, epochs, steps, progress) in [
        (
            lines(|at| format!("Epoch {at}/40\nloss: 0.{} - val_loss: 0.{}", 9 - at, 9 - at)),
            json!(40),
            json!(null),
            json!(0.1),
        ),
        (lines(|at| format!("Epoch [{}/39] val loss 0.{}", at - 1, 9 - at)), json!(40), json!(null), json!(0.1)),
        (lines(|at| format!("Epoch {at} of 40 | val loss 0.{}", 9 - at)), json!(40), json!(null), json!(0.1)),
        (lines(|at| format!("step {at}00/800 | val loss 0.{}", 9 - at)), json!(null), json!(800), json!(0.5)),
        (
            lines(|at| format!("Epoch [1/8], Step [{at}00/438], val loss 0.{}", 9 - at)),
            json!(8),
            json!(null),
            json!(0.125),
        ),
        (
            lines(|at| json!({"epoch": format!("{at}/16"), "val_loss": 9 - at}).to_string()),
            json!(16),
            json!(null),
            json!(0.25),
        ),
        (
            lines(|at| json!({"current_steps": at, "total_steps": 8, "eval_loss": 9 - at}).to_string()),
            json!(null),
            json!(8),
            json!(0.5),
        ),
        (
            "{\"config\": {\"epochs\": 5, \"lr\": 0.1}}\n".to_owned() + &rows(1, &[0.9, 0.8]),
            json!(5),
            json!(null),
            json!(0.4),
        ),
        (
            lines(|at| json!({"step": at, "total_steps": 90 * at, "val_loss": 9 - at}).to_string()),
            json!(null),
            json!(null),
            json!(null),
        ),
        (rows(1, &[0.9, 0.8]), json!(null), json!(null), json!(null)),
    ] {
        let plan = &Folder::with("log", log).check("log")["plan"];
        assert_has(plan, json!({"epochs": epochs, "steps": steps, "progress": progress}));
    }
}

#[test]
fn flags_beat_the_start_row_and_that_beats_the_rest() {
    let log = "{\"event\": \"start\", \"total_epochs\": 20}\n{\"epoch\": \"1/40\", \"val_loss\": 0.5}\n";
    let folder = Folder::with("log", log);
    assert_has(&folder.check("log"), json!({"plan.epochs": 20}));
    assert_has(&folder.check("log --total-epochs 10"), json!({"plan.epochs": 10}));
}

#[test]
fn a_plan_in_a_unit_that_the_log_lacks_is_told() {
    let folder = Folder::with("log", "{\"step\": 100, \"val_loss\": 0.5}\n");
    assert_has(&folder.check("log --total-epochs 10"), json!({"diagnostics.0.code": "plan-unused"}));
    assert_has(&folder.check("log --total-steps 1000"), json!({"diagnostics": []}));
}

#[test]
fn a_learning_rate_in_words_is_read_unless_it_is_only_a_setting() {
    let log = |head: &str, line: &str| {
        let epoch = |at: i32| {
            let loss = 0.4 + (-0.5 * f64::from(at)).exp();
            format!("Epoch {at}/100 val_loss: {loss:.4}\n{}", line.replace('N', &(at + 1).to_string()))
        };
        let log = head.to_owned() + &(1..=30).map(epoch).collect::<String>();
        Folder::with("log", log).check("log --auto")
    };
    for line in [
        "Learning rate: 0.1\n",
        "Adjusting learning rate of group 0 to 1.0000e-01.\nAdjusting learning rate of group 1 to 1.0000e-03.\n",
        "Epoch N: LearningRateScheduler setting learning rate to 0.1.\n",
        "current learning rate is 0.1\n",
    ] {
        assert_has(&log("", line), json!({"evaluations": 30, "auto.waiting_for": "schedule"}));
    }
    for (head, line) in [("Learning rate: 0.1\n", ""), ("", "Initial learning rate: 0.1\n")] {
        assert_has(&log(head, line), json!({"evaluations": 30, "auto.waiting_for": null}));
    }
}

#[test]
fn ultralytics_has_its_plan_beside_its_results() {
    let folder = Folder::with("results.csv", "epoch,train/box_loss,metrics/mAP50-95(B)\n1,1.5,0.1\n2,1.4,0.2\n");
    folder.write("args.yaml", "task: detect\nwarmup_epochs: 3.0\nepochs: 100\n");
    assert_has(&folder.check("results.csv"), json!({"plan.epochs": 100, "plan.progress": 0.02}));
}

#[test]
fn real_trainers_state_their_plans() {
    for (log, plan) in [
        ("keras-stdout/train.log", json!({"epochs": 200})),
        ("transformers-state/trainer_state.json", json!({"epochs": 60, "steps": 600})),
        ("transformers-stdout/train.log", json!({"epochs": 60})),
        ("transformers4-stdout/train.log", json!({"epochs": 60})),
    ] {
        let path = project("tests/data/logs").join(log);
        assert_has(&Folder::new().check(path.to_str().unwrap())["plan"], plan);
    }
}

#[test]
fn a_saving_is_counted_against_the_plan() {
    let folder = Folder::with(
        "log",
        "{\"event\": \"start\", \"total_epochs\": 32}\n".to_owned()
            + &rows(1, &WORKED_EXAMPLE[..8])
            + "{\"event\": \"end\"}\n",
    );
    assert_has(&folder.check("log -p 3"), json!({"stop.saved": 0.75}));
    let study: serde_json::Value = serde_json::from_str(&folder.run("whatif log --json").1).unwrap();
    assert_has(&study["runs"][0], json!({"cut_short": true, "outcomes.2.saved": 0.75, "outcomes.3.saved": 0}));
    assert_says(&folder.run("whatif log").1, "this run ended early");
}

#[test]
fn what_if_says_of_auto_what_check_does_and_plot_draws_the_forecast() {
    let values: Vec<_> = (1..=80).map(|at| 0.4 + (-0.25 * f64::from(at)).exp() + 0.002 * f64::from(at)).collect();
    let folder = Folder::with("log", rows(1, &values));
    let stop = &folder.check("log --auto")["stop"];
    let study: serde_json::Value = serde_json::from_str(&folder.run("whatif log --json").1).unwrap();
    assert_has(
        &study["runs"][0]["auto"],
        json!({"stop.epoch": stop["epoch"].as_u64().unwrap(), "saved": stop["saved"]}),
    );
    assert_says(&folder.run("whatif log").1, &format!("auto      epoch {}", stop["epoch"]));
    for (log, has_band) in [
        (rows(1, &values[..10]), true),
        (rows(1, &values[..3]), false),
        (rows(1, &values[..10]) + "{\"event\": \"end\"}\n", false),
    ] {
        folder.write("log", log);
        folder.run("plot log -o chart.svg");
        assert_eq!(
            [folder.read("chart.svg"), folder.run("check log").1].map(|text| text.contains("likely to end")),
            [has_band; 2]
        );
    }
}
