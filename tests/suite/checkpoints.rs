//! The checkpoints that transformers, Lightning and Ultralytics keep of their own accord.

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::{Folder, LOG, WORKED_EXAMPLE, assert_has, assert_says, rows};

const AT_RISK: &str = "the trainer's next save deletes out/checkpoint-50, the best";

fn pickled(key: &str, value: &[u8]) -> Vec<u8> {
    [b"X".as_slice(), &(key.len() as u32).to_le_bytes(), key.as_bytes(), b"q\x01", value].concat()
}

/// As the Trainer saves it after so many of these evaluations, ten steps apart.
fn save(folder: &Folder, values: &[f64], best: Option<usize>, limit: Option<u8>) {
    let row = |(value, epoch): (&f64, usize)| json!({"epoch": epoch, "step": epoch * 10, "eval_loss": value});
    let (step, history): (_, Vec<_>) = (values.len() * 10, values.iter().zip(1..).map(row).collect());
    let best = best.map(|step| format!("elsewhere/checkpoint-{step}"));
    let state =
        json!({"epoch": values.len(), "global_step": step, "best_model_checkpoint": best, "log_history": history});
    let arguments = pickled("save_total_limit", &limit.map_or(b"N".to_vec(), |limit| vec![b'K', limit]));
    folder.write(&format!("out/checkpoint-{step}/training_args.bin"), arguments);
    folder.write(&format!("out/checkpoint-{step}/trainer_state.json"), state.to_string());
}

/// The weights that it names, from the working directory, and the codes of its diagnostics.
fn named(folder: &Folder, arguments: &str) -> (Option<String>, Vec<String>) {
    let (report, here) = (folder.check(arguments), folder.path("").canonicalize().unwrap());
    let path = report["weights"]["checkpoint"].as_str().map(|path| path.replace(&format!("{}/", here.display()), ""));
    let codes = report["diagnostics"].as_array().unwrap().iter().filter_map(|it| it["code"].as_str());
    (path, codes.filter(|code| code.starts_with("best")).map(str::to_owned).collect())
}

#[test]
fn transformers_checkpoints_are_named_and_their_rotation_is_foreseen() {
    for (kept, spared, limit, weights, code) in [
        (5..=7, None, None, 50, None),
        (5..=6, None, Some(3), 50, None),
        (5..=7, None, Some(3), 50, Some("best-at-risk")),
        (5..=5, None, Some(1), 50, Some("best-at-risk")),
        (5..=7, Some(50), Some(3), 50, None),
        (4..=6, Some(40), Some(3), 50, Some("best-at-risk")),
        (6..=8, None, Some(3), 60, Some("best-not-saved")),
    ] {
        let folder = Folder::new();
        kept.clone().for_each(|count| save(&folder, &WORKED_EXAMPLE[..count], spared, limit));
        let wanted = (Some(format!("out/checkpoint-{weights}")), Vec::from_iter(code.map(str::to_owned)));
        assert_eq!(named(&folder, "out"), wanted, "{kept:?} {spared:?} {limit:?}");
        assert_eq!(named(&folder, &format!("out/checkpoint-{}0/trainer_state.json", kept.end())), wanted);
        assert_eq!(folder.check("out")["best"]["checkpoint"].is_string(), weights == 50);
    }
}

#[test]
fn an_earlier_runs_checkpoint_of_the_same_step_is_not_taken_for_the_best() {
    let folder = Folder::new();
    save(&folder, &[9.0, 8.0, 7.0, 6.0, 5.0], None, None);
    save(&folder, &WORKED_EXAMPLE[..8], None, None);
    assert_eq!(named(&folder, "out/checkpoint-80/trainer_state.json").0.unwrap(), "out/checkpoint-80");
}

#[test]
fn a_guard_warns_in_time_and_its_stop_names_the_checkpoint() {
    let folder = Folder::new();
    (3..=5).for_each(|count| save(&folder, &WORKED_EXAMPLE[..count], None, None));
    let guard = folder.guard("out -p 3");
    // Nothing says how many it keeps, until one is seen to go.
    for count in 6..=7 {
        save(&folder, &WORKED_EXAMPLE[..count], None, None);
        std::fs::remove_dir_all(folder.path(&format!("out/checkpoint-{}0", count - 3))).unwrap();
    }
    guard.wait_for(AT_RISK);
    save(&folder, &WORKED_EXAMPLE[..8], None, None);
    guard.wait_for("stop requested");
    let stop = folder.json("out.stop");
    assert_says(stop["best"]["checkpoint"].as_str().unwrap(), "/out/checkpoint-50");
    assert_eq!(stop["weights"], stop["best"]);
}

#[test]
fn under_run_they_are_found_by_what_the_trainer_prints() {
    let line = |(value, epoch): (&f64, usize)| format!("{{'eval_loss': '{value}', 'epoch': '{epoch}'}}\n");
    let folder = Folder::with("printed", WORKED_EXAMPLE[..7].iter().zip(1..).map(line).collect::<String>());
    let trainer = "cat printed; until [ -e end ]; do sleep 0.02; done";
    let mut terminal = Terminal::start(folder.command(&format!("run -p 9 -- sh -c '{trainer}'")), (120, 30));
    terminal.wait_for("0.5000 at epoch 5");
    // Another job's, in the same working directory.
    save(&folder, &[9.0, 8.0, 7.0, 6.0, 5.0], None, Some(1));
    folder.rename("out", "other");
    folder.write("logs/checkpoints/epoch=4-step=50.ckpt", "");
    (5..=7).for_each(|count| save(&folder, &WORKED_EXAMPLE[..count], None, Some(3)));
    terminal.wait_for(AT_RISK);
    assert_says(&terminal.screen(), "checkpoint-50");
    assert_says(&terminal.screen(), "✓ on disk");
    folder.write("end", "");
    terminal.status();
}

#[test]
fn lightnings_are_known_by_their_step() {
    let last = "{'monitor': None, 'mode': 'min', 'every_n_train_steps': 0, 'every_n_epochs': 1, 'train_time";
    for (evaluations, name, content, is_named, code) in [
        (8, "epoch=4-step=50", "", true, None),
        (5, "epoch=4-step=50", last, true, Some("best-at-risk")),
        (8, "epoch=7-step=80", last, true, Some("best-not-saved")),
        (8, "epoch=4-step=45", "", false, None),
        (8, "best-epoch=04-val_loss=0.50", "", true, None),
        (8, "last", "", false, None),
    ] {
        let row = |(epoch, value): (usize, &f64)| format!("{epoch},{},{value}\n", epoch * 10 + 9);
        let rows: String = WORKED_EXAMPLE[..evaluations].iter().enumerate().map(row).collect();
        let folder = Folder::with("version_0/metrics.csv", format!("epoch,step,val_loss\n{rows}"));
        let path = format!("version_0/checkpoints/{name}.ckpt");
        folder.write(&path, content);
        let wanted = (is_named.then_some(path), Vec::from_iter(code.map(str::to_owned)));
        assert_eq!(named(&folder, "version_0/metrics.csv"), wanted, "{name}");
    }
}

#[test]
fn best_pt_is_known_by_its_score() {
    let rows = "1,0.1,0.9\n2,0.31,0.5\n3,0.32,0.6\n4,0.2,0.7\n";
    let folder = Folder::with("results.csv", format!("epoch,metrics/mAP50-95(B),val/box_loss\n{rows}"));
    folder.write("weights/best.pt", "");
    assert_has(&folder.check("results.csv --metric metrics/mAP50-95(B)"), json!({"best.epoch": 3, "weights.epoch": 3}));
    // Older versions weigh in another score, and may prefer another epoch.
    folder
        .write("weights/best.pt", pickled("metrics/mAP50-95(B)", &[b"G".as_slice(), &0.31f64.to_be_bytes()].concat()));
    let report = folder.check("results.csv --metric metrics/mAP50-95(B)");
    assert_has(&report, json!({"best.checkpoint": Value::Null, "weights.epoch": 2}));
    assert_eq!(named(&folder, "results.csv --metric val/box_loss"), (Some("weights/best.pt".to_owned()), vec![]));
}

#[test]
fn of_announced_ones_the_best_that_has_not_been_overwritten_is_named() {
    let announce = |epoch, path| format!("{}\n", json!({"event": "checkpoint", "epoch": epoch, "path": path}));
    let saved = [(2, "a"), (5, "b"), (7, "c"), (9, "b")];
    let each = |epoch| {
        let path = saved.iter().find(|it| it.0 == epoch).map(|it| announce(epoch, it.1));
        rows(epoch, &WORKED_EXAMPLE[epoch - 1..epoch]) + &path.unwrap_or_default()
    };
    let report = Folder::with(LOG, (1..=10).map(each).collect::<String>()).check(LOG);
    assert_has(&report, json!({"best.checkpoint": Value::Null, "weights.checkpoint": "c", "weights.epoch": 7}));
}
