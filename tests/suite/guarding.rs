//! `guard` and `stop` beside live logs.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{
    BINARY, Folder, LOG, RECORD, STOP, TRAINER, WORKED_EXAMPLE, assert_has, assert_says, rows, until,
};

pub fn one_miss_from_stopping() -> Folder {
    Folder::with(LOG, rows(1, &WORKED_EXAMPLE[..7]))
}

pub fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).env("BINARY", BINARY);
    command
}

#[test]
fn it_waits_for_a_log_stops_the_trainer_and_leaves_only_its_record() {
    let folder = Folder::new();
    let mut guard = folder.guard("run.jsonl --patience 3");
    guard.wait_for("not there yet");
    assert_eq!(folder.start(shell(TRAINER)).status(), 0);
    assert_eq!(guard.status(), 0);
    assert_has(&folder.json(STOP), json!({"at.epoch": 8, "best.epoch": 5}));
    assert_eq!(folder.names(), ["left", LOG, RECORD, STOP]);
}

#[test]
fn old_stop_files_and_old_endings_do_not_count() {
    let folder = Folder::with(LOG, rows(1, &WORKED_EXAMPLE) + "{\"event\": \"end\"}\n");
    folder.write(STOP, "");
    let mut guard = folder.guard("run.jsonl --patience 3 --timeout 0.3");
    assert_eq!(guard.status(), 1);
    assert_says(&guard.output(), "was already there");
    assert_says(&guard.output(), "timed out");
}

#[test]
fn it_exits_when_the_job_ends_or_another_stops_it() {
    for (file, text) in [(LOG, "{\"event\": \"end\"}\n"), (STOP, "")] {
        let folder = one_miss_from_stopping();
        let mut guard = folder.guard("run.jsonl --patience 3");
        folder.append(file, text);
        assert_eq!(guard.status(), 0);
        assert_eq!(folder.read(STOP), "");
    }
}

#[test]
fn it_never_guards_in_vain() {
    for (name, flags, status, words) in [
        ("val_loss", "", 2, "needs a patience"),
        ("val_loss", "-p 0 --rule lightgbm", 2, "needs a patience"),
        ("val_loss", "-p 3 --stop-file run.jsonl", 2, "the log itself"),
        ("val_loss", "-p 3 --stop-file nowhere/stop", 1, "cannot write nowhere/stop"),
        ("val_loss", "--target 2 --diverge 1", 1, "every value would stop"),
        ("test_loss", "-p 3", 1, "--metric test_loss"),
        ("val_wobble", "-p 3", 1, "--mode"),
    ] {
        let (found, _, error) = Folder::with(LOG, rows(1, &WORKED_EXAMPLE).replace("val_loss", name))
            .run(&format!("guard run.jsonl {flags}"));
        assert_eq!(found, status, "{flags}: {error}");
        assert_says(&error, words);
    }
}

#[test]
fn a_threshold_arms_itself_alone() {
    let folder = Folder::with(LOG, rows(1, &[0.5]));
    let mut guard = folder.guard("run.jsonl --target 0.1 --metric val_loss");
    folder.append(LOG, rows(2, &[0.6; 9]) + "{\"epoch\": 11, \"loss\": NaN}\n");
    guard.wait_for("loss is NaN");
    folder.append(LOG, rows(12, &[0.1]));
    assert_eq!(guard.status(), 0);
    assert_has(&folder.json(STOP), json!({"reason": "target", "at.epoch": 12}));
}

#[test]
fn one_bag_is_stopped_while_the_other_goes_on() {
    let folder = Folder::new();
    let mut guard = folder.guard("run.jsonl --patience 2");
    let trainer = r#"
        for round in $(seq 3000); do
            [ -e 'run.jsonl.stop.a%2F1' ] && after=$((after + 1)) || echo "{\"bag\": \"a/1\", \"round\": $round, \"val_loss\": $round}" >> run.jsonl
            echo "{\"bag\": \"b\", \"round\": $round, \"val_loss\": -1$round}" >> run.jsonl
            [ "$after" = 5 ] && break
            sleep 0.02
        done
        echo '{"event": "end"}' >> run.jsonl"#;
    assert_eq!(folder.start(shell(trainer)).status(), 0);
    assert_eq!(guard.status(), 0);
    assert_eq!(folder.names(), [LOG, RECORD, "run.jsonl.stop.a%2F1"]);
    let runs = &folder.check(LOG)["runs"];
    assert_eq!(runs[1]["evaluations"], runs[0]["evaluations"].as_u64().unwrap() + 5);
}

#[test]
fn a_fold_s_acknowledgement_does_not_end_the_guard_of_the_next() {
    let fold = |number: u8| rows(1, &[0.5, 0.6]).replace('{', &format!("{{\"fold\": {number}, "));
    let folder = Folder::with(LOG, "");
    let guard = folder.guard("run.jsonl --patience 1 --on-stop 'touch ran'");
    folder.append(LOG, fold(0));
    guard.wait_for("--on-stop was not run");
    folder.append(LOG, "{\"event\": \"stopped\"}\n");
    folder.remove("run.jsonl.stop.0");
    guard.wait_for("was removed");
    folder.append(LOG, fold(1));
    assert_eq!(folder.json("run.jsonl.stop.1")["best"]["epoch"], 1);
    assert!(!folder.has("ran") && !folder.has(STOP));
}

#[test]
fn new_runs_in_a_folder_are_each_guarded_alone() {
    let folder = Folder::with("runs/a/log.jsonl", rows(1, &[0.9, 0.8]));
    let guard = folder.guard("runs --patience 3");
    folder.write("runs/b/log.jsonl", rows(1, &WORKED_EXAMPLE[..8]));
    guard.wait_for("stop requested");
    assert!(folder.has("runs/b/log.jsonl.stop") && !folder.has("runs/a/log.jsonl.stop"));
}

#[test]
fn several_logs_never_share_a_stop_file() {
    let folder = Folder::with("runs/a.jsonl", rows(1, &[0.9, 0.8]));
    let guard = folder.guard("runs --patience 3 --stop-file STOP");
    folder.write("runs/b.jsonl", rows(1, &WORKED_EXAMPLE));
    guard.wait_for("several logs");
    assert!(!folder.has("STOP"));
    assert_eq!(folder.run("guard runs --patience 3 --stop-file STOP").0, 2);
}

#[test]
fn a_trainer_s_own_convention_gets_facts_but_never_the_log_s_text_as_a_command() {
    let name = "val_loss$(touch hacked)";
    let folder = Folder::with(LOG, rows(1, &WORKED_EXAMPLE[..7]).replace("val_loss", name));
    let mut guard = folder.guard(r#"run.jsonl -p 3 --stop-file A --stop-file B --stop-content halt --on-stop 'echo "$STOPWATCH_REASON $STOPWATCH_BEST_EPOCH $STOPWATCH_METRIC" > facts'"#);
    folder.append(LOG, rows(8, &[0.58]).replace("val_loss", name));
    assert_eq!(guard.status(), 0);
    assert_eq!(
        [folder.read("A"), folder.read("B"), folder.read("facts")],
        ["halt", "halt", &format!("patience 5 {name}\n")]
    );
    assert_eq!(folder.names(), ["A", "B", "facts", LOG, RECORD]);
}

#[test]
fn the_command_passes_on_another_s_stop_and_its_failure_is_loud() {
    let folder = one_miss_from_stopping();
    let mut guard = folder.guard("run.jsonl -p 3 --on-stop 'echo no such job; exit 4'");
    assert_eq!(folder.run("stop run.jsonl").0, 0);
    assert_eq!(guard.status(), 1);
    assert_says(&guard.output(), "no such job");
}

#[test]
fn a_piped_trainer_is_guarded_and_outlives_the_guard() {
    let folder = Folder::new();
    let trainer = r#"
        for epoch in $(seq 3000); do echo "epoch $epoch val loss $epoch.5"; sleep 0.05; [ -e STOP ] && break; done
        until [ -e gone ]; do sleep 0.02; done; echo saving && touch saved"#;
    let mut job =
        folder.start(shell(&format!("({trainer}) | (\"$BINARY\" guard - -p 2 --stop-file STOP && touch gone)")));
    assert_eq!(job.status(), 0);
    assert!(folder.has("saved"));
}

#[test]
fn what_a_pipe_opens_with_is_history() {
    let folder = Folder::new();
    let mut command = folder.command("guard - -p 3 --stop-file STOP");
    command.stdin(Stdio::piped());
    let mut guard = folder.start(command);
    guard.wait_for("watching");
    guard.child.stdin.take().unwrap().write_all(rows(1, &WORKED_EXAMPLE).as_bytes()).unwrap();
    assert_eq!(guard.status(), 0);
    assert!(!folder.has("STOP"));
}

#[test]
fn a_linked_log_is_stopped_beside_its_target_too() {
    let folder = one_miss_from_stopping();
    std::os::unix::fs::symlink(LOG, folder.path("latest")).unwrap();
    assert_eq!(folder.run("stop latest").0, 0);
    assert_eq!(folder.names(), ["latest", "latest.stop", LOG, STOP]);
}

#[test]
fn a_stop_by_hand_is_waited_for_and_can_be_withdrawn() {
    let folder = one_miss_from_stopping();
    assert_eq!(folder.run("stop run.jsonl --wait --timeout 0.2").0, 1);
    assert_has(&folder.json(STOP), json!({"reason": "manual", "best.epoch": 5}));
    assert_eq!(folder.run("stop run.jsonl --cancel").0, 0);
    assert_eq!(folder.run("stop typo.jsonl").0, 1);
    assert_eq!(folder.run("stop run.jsonl --cancel --stop-file ./run.jsonl").0, 2);
    assert_eq!(folder.names(), [LOG]);

    let mut waiting = folder.start(folder.command("stop run.jsonl --wait"));
    until("the stop", || folder.has(STOP));
    folder.append(LOG, "{\"event\": \"stopped\"}\n");
    assert_eq!(waiting.status(), 0);
    assert_says(&waiting.output(), "acknowledged");
}
