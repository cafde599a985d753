//! Logs as trainers write them. Each has six evaluations, of which the fourth is best.

use serde_json::{Value, json};

use crate::support::{Folder, assert_has, assert_says, differences};

const LOSSES: [&str; 6] = ["1.05213", "0.78154", "0.60341", "0.52172", "0.58399", "0.63018"];

/// `N` is the epoch from 1, `T` the training loss, `V` the validation loss and `A` a validation score.
fn log(template: &str) -> String {
    let epoch = |(loss, epoch): (&str, u32)| {
        let score = format!("{:.4}", 2.0 - loss.parse::<f64>().unwrap());
        template
            .replace("$N", &epoch.to_string())
            .replace("$T", &format!("{:.3}", 0.9 / f64::from(epoch)))
            .replace("$V", loss)
            .replace("$A", &score)
            + "\n"
    };
    LOSSES.into_iter().zip(1..).map(epoch).collect()
}

fn assert_all(cases: &[(String, &str)], is_tentative: bool) {
    let fault = |(log, metric): &(String, &str)| {
        let mut expected = json!({"metric": metric, "tentative": is_tentative});
        if !is_tentative {
            (expected["evaluations"], expected["wait"], expected["runs.length"]) = (6.into(), 2.into(), 1.into());
        }
        let wrong = differences(&Folder::with("log", log).check("log"), &expected, 0.0);
        (!wrong.is_empty()).then(|| format!("{wrong:?} in\n{log}"))
    };
    let faults: Vec<_> = cases.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn cases<'a>(templates: &[(&str, &'a str)]) -> Vec<(String, &'a str)> {
    templates.iter().map(|&(template, metric)| (log(template), metric)).collect()
}

#[test]
fn json_lines() {
    let templates = [
        (
            "{\"event\": \"eval\", \"split\": \"val\", \"step\": $N, \"loss\": $V}\n{\"event\": \"eval\", \"split\": \"train\", \"step\": $N, \"loss\": $T}",
            "val/loss",
        ),
        ("{\"split\": \"val\", \"epoch\": $N, \"loss\": $V, \"eval_time\": 3}", "val/loss"),
        ("{\"train\": true, \"epoch\": $N, \"loss\": $T}\n{\"train\": false, \"epoch\": $N, \"loss\": $V}", "val/loss"),
        (":::MLLOG {\"key\": \"eval_error\", \"value\": $V, \"metadata\": {\"epoch_num\": $N}}", "eval_error"),
        ("{\"global_step/max_steps\": \"$N/9\", \"eval_loss\": \"$V\", \"elapsed_time\": \"$Nm 3s\"}", "eval_loss"),
        (
            "[valid][INFO] - {\"valid_num_updates\": \"$N\", \"valid_loss\": \"$V\", \"valid_best_loss\": \"0.1\"}",
            "valid_loss",
        ),
        ("Epoch $N, validation: {'loss': np.float32($V), 'ok': True}", "validation/loss"),
        ("{\"epoch\": $N, \"val_loss\": \"tensor($V, device='cuda:0')\"}", "val_loss"),
        (
            "{\"mode\": \"train\", \"epoch\": $N, \"iter\": 700, \"loss\": $T}\n{\"mode\": \"val\", \"epoch\": $N, \"iter\": 80, \"mAP\": $A}",
            "val/mAP",
        ),
        ("{\"step\": 50, \"loss\": 1$T}\n{\"step\": 100, \"loss\": $T}\n{\"epoch\": $N, \"val_loss\": $V}", "val_loss"),
        ("{\"step\": $N00, \"loss\": $T}\n{\"step\": 0, \"val_loss\": $V}", "val_loss"),
        ("{\"epoch\": 0.01, \"loss\": $T}\n{\"epoch\": 0.01, \"eval_loss\": $V}", "eval_loss"),
        ("{\"message\": \"validated\", \"val_loss\": $V}\n{\"epoch\": $N, \"loss\": $T, \"val_loss\": $V}", "val_loss"),
        ("{\"step\": $N, \"loss\": $T}\n{\"type\": \"summary\", \"step\": $N, \"val_loss\": $V}", "val_loss"),
        ("{\"epoch\": $N, \"train_runtime\": 3.2, \"loss\": $T, \"val_loss\": $V}", "val_loss"),
        ("{\"episode\": $N, \"steps\": 1$T, \"eval_reward\": $A}", "eval_reward"),
        ("{\"epoch\": $N, \"val_dice_coef\": $A, \"val_loss_weight\": 1, \"max_val_dice_coef\": 2}", "val_dice_coef"),
        (
            "{\"epoch\": $N, \"metrics/mAP_0.5\": 0.$N, \"metrics/mAP_0.5:0.95\": $A, \"val/box_loss\": $T, \"val/cls_loss\": $T}",
            "metrics/mAP_0.5:0.95",
        ),
        ("{\"epoch\": $N, \"val_loss\": {\"epoch\": $N, \"val_loss\": $V}", "val_loss"),
    ];
    assert_all(&cases(&templates), false);
}

#[test]
fn console_text() {
    let templates = [
        ("step $N00: train loss $T, val loss $V\niter $N01: loss $T, time 387.5ms, mfu 15.3%", "val loss"),
        ("Epoch $N/6\ntrain Loss: $T Acc: 0.9\nval Loss: $V Acc: 0.8", "val Loss"),
        (
            "Epoch $N/6\n 1/9 [=>...] - ETA: 1s - loss: 3.1\x08\x08\r9/9 [=====] - 3s - loss: $T - val_loss: $V\nEpoch $N: val_loss improved from 9.1 to 0.1",
            "val_loss",
        ),
        ("\x1b[32m[$N]\x1b[0m\ttrain-rmse:$T\tvalid-rmse:$V", "valid-rmse"),
        ("| epoch $N | step $N,000 | valid loss $V | valid ppl 83.5 (best 0.1 at epoch 1)", "valid loss"),
        ("Epoch $N val loss: $V\nEpoch $N (EMA) val loss: 1.$N", "val loss"),
        ("epoch $N val loss $V\nepoch $N.5 val loss 0[W0102 03:04:05 guard.h:9] Warning", "val loss"),
        ("Validation loss for epoch $N: $V", "Validation loss"),
        ("Epoch $N - Loss (train): $T, Loss (val): $V", "val Loss"),
        ("EPOCH $N:\nLOSS train $T valid $V", "valid LOSS"),
        ("epoch $N train/val loss: $T/$V", "val loss"),
        ("Epoch $N\nValidation:\nloss: $V", "Validation/loss"),
        ("Epoch: [$N][5/9] Loss 2.0 ($T)\nVal: [4/8] Loss 0.01 (0.02)\nVal: [8/8] Loss 0.0$N ($V)", "Val Loss"),
        ("Train [$N/6] loss $T\nValid [$N/6] loss $V", "Valid loss"),
        ("Epoch(train) [$N][90/90] loss: $T\nEpoch(val) [$N][20/20] accuracy/top1: $A", "val accuracy/top1"),
        ("Epoch 1 batch $N00 train loss $T val loss $V", "val loss"),
        ("Sanity check: val loss 0.01\nepoch $N val loss -> $V\nSaved checkpoint, val loss 0.02", "val loss"),
        (
            "Epoch $N:  50%|#####     | 5/10 [00:01<00:01, val_loss=0.01]\rEpoch $N: 100%|##########| 10/10 [00:02<00:00, val_loss=$V]",
            "val_loss",
        ),
    ];
    assert_all(&cases(&templates), false);
}

/// A trainer in `trainers.txt` prints its body once for each epoch, between a preamble and an ending.
fn printed(template: &str) -> String {
    let mut parts = template.split("~~~\n");
    let (preamble, body, ending) = (parts.next().unwrap(), parts.next().unwrap(), parts.next().unwrap_or_default());
    let epoch = |(loss, before): (&str, u32)| {
        let (done, score) = (f64::from(before), 1.0 - loss.parse::<f64>().unwrap() / 2.0);
        let values = [
            ("$N", (before + 1).to_string()),
            ("$Z", before.to_string()),
            ("$D", format!("2031-02-03 09:0{before}:00")),
            ("$T", format!("{:.3}", 0.9 / (done + 1.0))),
            ("$V", loss.to_owned()),
            ("$A", format!("{score:.4}")),
            ("$C", format!("{score:.3}")),
            ("$P", format!("{:.2}", 100.0 * score)),
            ("$W", format!("{:.4}", 0.4567 - 0.05 * done)),
            ("$X", format!("{:.4}", 0.6123 + 0.05 * done)),
            ("$Q", format!("{:.2}", 61.23 + 5.0 * done)),
        ];
        values.iter().fold(body.to_owned(), |text, (name, value)| text.replace(name, value))
    };
    preamble.to_owned() + &LOSSES.into_iter().zip(0..).map(epoch).collect::<String>() + ending
}

/// Each trainer's name, what `check` must say of it, and its log.
pub fn trainers() -> Vec<(&'static str, Value, String)> {
    let trainer = |block: &'static str| {
        let (title, template) = block.split_once('\n').unwrap();
        let [name, metric, mode, state] = title.split(" | ").collect::<Vec<_>>()[..] else { panic!("{title}") };
        let expected = json!({
            "metric": metric, "mode": mode, "tentative": state == "tentative",
            "evaluations": 6, "best.evaluation": 4, "runs.length": 1,
        });
        (name, expected, printed(template))
    };
    include_str!("../data/trainers.txt").split("### ").skip(1).map(trainer).collect()
}

#[test]
fn what_trainers_print() {
    let fault = |(name, expected, log): (&str, Value, String)| {
        let wrong = differences(&Folder::with("log", log).check("log"), &expected, 0.0);
        (!wrong.is_empty()).then(|| format!("{name}: {wrong:?}"))
    };
    let faults: Vec<_> = trainers().into_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_doubt_about_console_text_is_named_and_a_flag_settles_it() {
    for (template, code, flag) in [
        ("Epoch $N loss $T\nEvaluating...\nloss $V", "guessed-split", "--metric Evaluating/loss"),
        ("Epoch $N loss $T\neval loss 0.$N\neval loss $V", "shared-name", "--metric 'eval loss'"),
        ("Epoch $N | train=$T | val=$V", "guessed-direction", "--mode min"),
    ] {
        let folder = Folder::with("log", log(template));
        assert_has(&folder.check("log -p 2"), json!({"decision": "held", "held.code": code, "best.evaluation": 4}));
        assert_has(&folder.check(&format!("log -p 2 {flag}")), json!({"decision": "stop", "best.evaluation": 4}));
    }
}

#[test]
fn printed_resumes_from_one_checkpoint_leave_the_rule_armed() {
    let again = |time| format!("step 5 loss 0.2{time}\nstep 6 loss 0.1{time}\nstep 6 val loss 0.6{time}\n");
    let run = log("step $N loss $T\nstep $N val loss $V") + &[1, 2, 3].map(again).concat();
    assert_has(&Folder::with("log", run).check("log"), json!({"runs.length": 1, "tentative": false}));
}

#[test]
fn improvements_alone_are_shown_and_do_not_arm() {
    let run = log("Metric val_loss improved by 0.050 >= min_delta = 0.0. New best score: $T");
    assert_has(&Folder::with("log", run).check("log"), json!({"metric": "improved val_loss", "tentative": true}));
}

#[test]
fn a_bare_train_shows_the_direction_of_a_bare_val() {
    for (name, text, mode) in [
        ("log.json", r#"{"train": [0.9, 0.7, 0.5], "val": [0.8, 0.7, 0.75]}"#, "min"),
        ("log.csv", "epoch,train,val\n1,0.5,0.6\n2,0.7,0.7\n3,0.9,0.65\n", "max"),
    ] {
        let expected = json!({"metric": "val", "mode": mode, "tentative": true, "best.evaluation": 2});
        assert_has(&Folder::with(name, text).check(name), expected);
    }
}

#[test]
fn batches_with_steps_of_their_own_do_not_arm() {
    let run = log("step $N00 train loss $T\nval step 1 loss 0.$N\nval step 2 loss 0.9$N\nval loss $V");
    assert_has(&Folder::with("log", run).check("log"), json!({"tentative": true}));
}

#[test]
fn a_new_start_with_other_strides_is_no_second_writer() {
    let rows = |steps: &[u32], level: f64| -> String {
        let row = |&step: &u32| {
            let loss = level + 100.0 / f64::from(step);
            format!("{{\"step\": {step}, \"loss\": {loss}}}\n{{\"step\": {step}, \"val_loss\": {loss}}}\n")
        };
        steps.iter().map(row).collect()
    };
    for steps in [&[70, 140, 210, 280, 350, 420, 490][..], &[100, 300, 500, 700], &[100, 200, 220, 550, 600]] {
        let found = Folder::with("log", rows(&[100, 200, 300, 400], 0.1) + &rows(steps, 0.5)).check("log");
        assert_has(&found, json!({"runs.length": 2, "evaluations": steps.len()}));
    }
    // The one that lags goes on, so these are two.
    let turns = [(&[100, 200, 300][..], 0.1), (&[100, 200], 0.5), (&[400, 500], 0.1), (&[300, 400], 0.5)];
    let found = Folder::with("log", turns.map(|(steps, level)| rows(steps, level)).concat()).check("log");
    assert_has(&found, json!({"runs.length": 1, "evaluations": 5}));
}

#[test]
fn a_resume_that_ends_on_its_evaluation_is_no_epoch() {
    let run = log("step $N loss $T\nstep $N val loss $V") + "step 5 loss 0.2\nstep 5 val loss 0.6\nstep 3 loss 0.31\n";
    assert_has(&Folder::with("log", run).check("log"), json!({"evaluations": 2, "tentative": false}));
}

#[test]
fn unfamiliar_names_and_units_are_series_but_settings_are_not() {
    let run = log("Epoch $N: loss $T, time 31.2ms, mfu 12.$N%\nl_pix: $T\nteacher val acc 0.9 | student val acc $A");
    let series = ["loss", "time", "mfu", "l_pix", "teacher val acc", "student val acc"];
    let found = Folder::with("log", format!("dropout: 0.1\nval_loss = 0.0\n{run}")).check("log");
    assert_has(&found, json!({"series": series, "tentative": true}));
}

#[test]
fn a_last_line_without_its_newline_counts_and_cannot_stop() {
    let found = Folder::with("log", log("Epoch $N val loss $V").trim_end()).check("log -p 2");
    assert_has(&found, json!({"evaluations": 6, "decision": "held", "held.code": "open-row"}));
}

#[test]
fn documents() {
    let list = LOSSES.join(", ");
    let numbered = |item: fn(&str) -> String| {
        LOSSES.iter().zip(0..).map(|(loss, at)| format!("\"{at}\": {}", item(loss))).collect::<Vec<_>>().join(", ")
    };
    let documents = [
        (format!("{{\"loss\": [3, 2, 1], \"val_loss\": [{list}]}}"), "val_loss"),
        (format!("{{\"train\": {{\"rmse\": [{list}]}}, \"valid\": {{\"rmse\": [{list}]}}}}"), "valid/rmse"),
        (format!("{{\"val_loss\": {{{}}}}}", numbered(str::to_owned)), "val_loss"),
        (format!("{{{}}}", numbered(|loss| format!("{{\"val_loss\": {loss}}}"))), "val_loss"),
        (format!("{{\"val\": [{}]}}", log("{\"epoch\": $N, \"loss\": $V}").trim_end().replace('\n', ",")), "val/loss"),
    ];
    assert_all(&documents, false);
}

#[test]
fn what_follows_the_last_evaluation_is_not_another() {
    let run = log("{\"epoch\": $N, \"loss\": $T}\n{\"epoch\": $N, \"val_loss\": $V}");
    let endings = [
        "{\"epoch\": 0, \"val_loss\": 0.1}",
        "{\"epoch\": 4, \"val_loss\": 0.52172}",
        "{\"epoch\": 7, \"val_loss\": 0.52172}",
        "{\"val_loss\": 0.1}",
        "{\"event\": \"end\"}\n{\"epoch\": 7, \"val_loss\": 0.1}",
        "{\"event\": \"best\", \"epoch\": 2, \"val_loss\": 0.1}",
        "{\"epoch\": 7, \"final_val_loss\": 0.1}",
        "{\"fold\": \"mean\", \"val_loss\": 0.1}",
    ];
    assert_all(&endings.map(|ending| (format!("{run}{ending}\n"), "val_loss")), false);
}

#[test]
fn guesses_are_tentative() {
    let templates = [
        ("{\"epoch\": $N, \"val_acc\": $A, \"val_f1\": $A}", "val_acc"),
        ("[$N]\tvalidation_0-rmse:$T\tvalidation_1-rmse:$V", "validation_1-rmse"),
        ("{\"iteration\": $N9, \"total_loss\": $T, \"bbox/AP\": $A, \"bbox/AP50\": 9}", "bbox/AP"),
        ("{\"step\": $N0, \"loss\": $T}\n{\"step\": $N0, \"mIoU\": $A, \"aAcc\": 9}", "mIoU"),
        ("{\"epoch\": $N, \"rank\": 8, \"val_loss\": $V}", "val_loss"),
    ];
    assert_all(&cases(&templates), true);
}

#[test]
fn filler_between_evaluations_is_set_aside() {
    let rows = |filler: &str| {
        format!(
            "{{\"step\": $N0, \"loss\": $T, \"val_loss\": {filler}}}\n{{\"step\": $N5, \"loss\": $T, \"val_loss\": $V}}"
        )
    };
    assert_all(&["0.0", "NaN", "-1", "999", "$V"].map(|filler| (log(&rows(filler)), "val_loss")), false);
}

#[test]
fn a_late_evaluation_is_put_in_its_place() {
    let log = [(1, 0.9), (3, 0.7), (4, 0.8), (2, 0.1)]
        .map(|(step, value)| format!("{{\"step\": {step}, \"val_loss\": {value}}}\n"))
        .concat();
    assert_has(&Folder::with("log", log).check("log"), json!({"evaluations": 4, "best.evaluation": 2, "wait": 2}));
}

#[test]
fn a_restart_may_open_with_an_evaluation() {
    let run = format!("{{\"step\": 0, \"val_loss\": 3}}\n{}", log("{\"step\": $N, \"loss\": $T, \"val_loss\": $V}"));
    assert_has(
        &Folder::with("log", run.repeat(2)).check("log"),
        json!({"runs.length": 2, "runs.0.evaluations": 7, "evaluations": 7}),
    );
}

#[test]
fn run_ids_are_bags_only_when_they_interleave() {
    let row = |id: &str| format!("{{\"run_id\": \"{id}\", \"step\": $N, \"val_loss\": $V}}");
    let in_turn = Folder::with("log", log(&row("a")) + &log(&row("b"))).check("log");
    assert_has(&in_turn, json!({"runs.length": 2, "name": null}));
    assert_says(&in_turn["notices"].to_string(), "run id");
    assert_has(
        &Folder::with("log", log(&format!("{}\n{}", row("a"), row("b")))).check("log"),
        json!({"runs.0.name": "a", "runs.0.evaluations": 6, "name": "b"}),
    );
}

#[test]
fn flags_override_what_is_inferred() {
    let folder = Folder::with(
        "log",
        log("{\"fold\": $N, \"group\": \"g\", \"epoch\": 1, \"tokens\": $N, \"a\": $T, \"b\": $V}"),
    );
    let expected = json!({"evaluations": 6, "best.step": 4, "train_metric": "a", "name": "g", "gap": 0.48018});
    assert_has(&folder.check("log --metric b --mode min --train a --x tokens --by group"), expected);
    assert_has(&folder.check("log --metric b --mode min --x row --by none"), json!({"evaluations": 6, "name": null}));
    assert_has(&folder.check("log --metric b --mode min"), json!({"runs.length": 6}));
}

#[test]
fn a_file_name_can_supply_the_split() {
    let table = format!("iter\tRMSE\n{}", log("$N\t$V"));
    for (name, expected) in [
        ("val_metrics.tsv", json!({"metric": "RMSE", "tentative": false})),
        ("test_error.tsv", json!({"tentative": true})),
        ("lr_eval_sweep.tsv", json!({"tentative": true})),
        ("learn_error.tsv", json!({"metric": null})),
    ] {
        assert_has(&Folder::with(name, &table).check(name), expected);
    }
}

#[test]
fn a_score_with_no_split_stands_in_until_a_series_is_held_out() {
    for (header, template, metric) in [
        ("epoch,auc\n", "$N,$A", json!("auc")),
        ("epoch,train_loss,mae\n", "$N,$T,$V", json!("mae")),
        ("", r#"{"epoch": $N, "loss": $T, "ndcg": $A}"#, json!("ndcg")),
        ("epoch,train_loss,accuracy\n", "$N,$T,$A", Value::Null),
        ("", r#"{"epoch": $N, "loss": $T, "auc": $A}"#, Value::Null),
        ("", "Epoch $N train loss $T train acc $A", Value::Null),
        ("", "Epoch $N loss $T acc $A", Value::Null),
    ] {
        let found = Folder::with("log", header.to_owned() + &log(template)).check("log");
        assert_has(&found, json!({"tentative": !metric.is_null(), "metric": metric}));
    }
    let late = log("{\"epoch\": $N, \"mae\": $T}\n{\"epoch\": $N, \"val_mae\": $V}");
    assert_has(&Folder::with("log", late).check("log"), json!({"metric": "val_mae", "tentative": false}));
}

#[test]
fn printed_evaluations_that_keep_starting_over_do_not_arm() {
    let folder = Folder::with("log", log("step $N00 train loss $T\nval step 1 loss 0.$N\nval step 2 loss $V"));
    assert_has(&folder.check("log"), json!({"metric": "val loss", "tentative": true}));
}

#[test]
fn an_array_that_is_cut_off_gives_its_whole_rows_and_no_stop() {
    let rows = log(r#"{"epoch": $N, "val_loss": $V},"#);
    let found = Folder::with("log", format!("[{rows}{{\"epoch\": 7, \"val_loss\": 0.1")).check("log -p 1");
    assert_has(&found, json!({"evaluations": 6, "best.evaluation": 4}));
    assert_says(&found["diagnostics"].to_string(), "open-row");
}
