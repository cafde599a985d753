//! What `check` says beside its verdict, and that it decides as `guard` does.

use serde_json::json;
use stopwatch_tui::verdict::Diagnostic;

use crate::support::{Folder, LOG, WORKED_EXAMPLE, assert_has, assert_says, project, rows};

#[test]
fn each_has_a_code_and_its_line() {
    for (log, code, line) in [
        (rows(1, &[0.9]) + "{\"epoch\": 2, \"val_lo\n" + &rows(2, &[0.8]), "damaged", json!(2)),
        (rows(1, &[0.9, 0.8, 0.7]) + &rows(2, &[0.85]), "resumed", json!(4)),
        ("\n".to_owned() + &rows(1, &[0.0, 0.8, 0.7]), "placeholder", json!(2)),
        (rows(1, &[0.9]).replace("val_loss", "test_loss"), "test-series", json!(null)),
    ] {
        let found = Folder::with(LOG, log).check(LOG);
        assert_has(&found, json!({"diagnostics.0.code": code, "diagnostics.0.line": line}));
    }
}

#[test]
fn the_manual_lists_every_code() {
    let manual = std::fs::read_to_string(project("docs/diagnostics.md")).unwrap();
    let mut listed: Vec<_> = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    let mut codes: Vec<_> = Diagnostic::codes().collect();
    listed.sort_unstable();
    codes.sort_unstable();
    assert_eq!(listed, codes);
}

#[test]
fn the_exit_code_is_the_gate_s_answer() {
    let table = "epoch,loss,val_acc\n1,0.9,0.6\n2,0.8,0.8\n3,0.7,0.7\n4,0.6,0.";
    for (log, flags, held) in [
        (format!("{table}75\n"), "-p 2", None),
        (table.to_owned(), "-p 2", Some("open-row")),
        (rows(1, &[f64::NAN; 5]), "-p 3", Some("unchanged")),
        (rows(1, &[f64::NAN; 5]), "-p 3 --trust-curve", None),
        (rows(1, &[0.9, 0.8]), "--target 2 --diverge 1", Some("crossed-thresholds")),
    ] {
        let folder = Folder::with(LOG, &log);
        let status = folder.run(&format!("check {LOG} {flags} --exit-code")).0;
        assert_eq!(status == 3, held.is_none(), "{flags} on {log}");
        let decision = if held.is_some() { "held" } else { "stop" };
        assert_has(&folder.check(&format!("{LOG} {flags}")), json!({"decision": decision, "held.code": held}));
    }
}

#[test]
fn whatif_says_when_a_stop_cut_the_run_short() {
    let folder = Folder::with(LOG, rows(1, &WORKED_EXAMPLE[..8]));
    assert!(!folder.run("whatif run.jsonl").1.contains("ended early"));
    folder.append(LOG, "{\"event\": \"stopped\"}\n");
    assert_says(&folder.run("whatif run.jsonl").1, "ended early");
}

#[test]
fn a_series_of_unknown_meaning_shows_its_own_numbers() {
    let folder = Folder::with(
        LOG,
        "{\"split\": \"val\", \"epoch\": 1, \"wobble\": 0.25}\n{\"split\": \"val\", \"epoch\": 2, \"wobble\": 0.75}\n",
    );
    folder.write("other.jsonl", folder.read(LOG));
    for command in ["check run.jsonl --mode max", "check run.jsonl other.jsonl"] {
        let text = folder.run(command).1;
        assert!(text.contains("0.75") && !text.split_whitespace().any(|word| word == "0"), "{text}");
    }
}

#[test]
fn the_watched_metric_changes_no_data() {
    let late = [1, 3, 4, 2].map(|epoch| format!("{{\"epoch\": {epoch}, \"val_acc\": 0.{epoch}}}\n")).concat();
    let folder = Folder::with(LOG, rows(1, &[0.9, 0.8, 0.7, 0.6]) + &late);
    let cells = |flags: &str| {
        let mut cells: Vec<_> =
            folder.run(&format!("export {LOG} {flags}")).1.split([',', '\n']).map(str::to_owned).collect();
        cells.sort();
        cells
    };
    assert_eq!(cells(""), cells("--metric val_acc"));
    assert!(["0.1", "0.2", "0.3", "0.4"].iter().all(|value| cells("").contains(&value.to_string())));
}

#[test]
fn a_log_that_is_still_at_its_trials_is_no_error() {
    let folder = Folder::with(LOG, "lr_find iter 1 val_loss 0.9\nlr_find iter 2 val_loss 1.9\n");
    assert_has(&folder.check(LOG), json!({"runs.length": 0, "diagnostics.0.code": "sanity-check"}));
    let commands = ["check -p 1 --exit-code", "export", "whatif"];
    assert_eq!(commands.map(|command| folder.run(&format!("{command} {LOG}")).0), [0, 0, 1]);
}
