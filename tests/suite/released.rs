//! What version 0.1.0 stored still opens. `python/tests/test_released.py` has its weights.

use serde_json::json;

use crate::support::{Folder, assert_has, project};

fn with(files: &[&str]) -> Folder {
    let folder = Folder::new();
    for file in files {
        folder.write(file, std::fs::read(project("tests/data/0.1.0").join(file)).unwrap());
    }
    folder
}

#[test]
fn the_packages_log_gives_its_best_weights_and_its_end() {
    let verdict = with(&["stopped/metrics.jsonl"]).check("stopped -p 3");
    assert_has(&verdict, json!({"stop.epoch": 8, "weights.epoch": 5, "ended.how": "stopped", "skipped_lines": 0}));
}

#[test]
fn the_stop_file_and_the_settings_file_each_give_the_rule() {
    for file in ["stopped/metrics.jsonl.stop", "stopwatch.toml"] {
        let verdict = with(&["stopped/metrics.jsonl", file]).check("stopped");
        assert_has(&verdict, json!({"rule.patience": 3, "rule.min_delta": 0.001, "stop.epoch": 8}));
    }
}

#[cfg(unix)]
#[test]
fn a_folder_of_run_is_resumed_with_its_counter_and_best() {
    let folder = with(&["killed/metrics.jsonl", "killed/stopwatch-output.log"]);
    folder.write("rows", crate::support::rows(8, &[0.58]));
    folder
        .write("trainer", r#"cat rows >> "$STOPWATCH_LOG"; until [ -e "$STOPWATCH_STOP_FILE" ]; do sleep 0.02; done"#);
    assert_eq!(folder.start(folder.command("run -p 3 --resume killed -- sh trainer")).status(), 0);
    assert_has(&folder.json("stopwatch-runs/latest/metrics.jsonl.stop"), json!({"at.epoch": 8, "best.epoch": 5}));
}
