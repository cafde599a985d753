//! How long `guard` stays, and what is said of how a job ended.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::guarding::shell;
use crate::support::terminal::Terminal;
use crate::support::{Folder, Job, LOG, STOP, TRAINER, WORKED_EXAMPLE, assert_has, assert_says, rows, until};

const GUARD: &str = "run.jsonl --patience 3";
const END: &str = "{\"event\": \"end\"}\n";

pub fn start_row(pid: u32, host: &str) -> String {
    format!(
        "{}\n",
        json!({"event": "start", "id": fastrand::u32(..).to_string(), "resume": false, "pid": pid, "host": host})
    )
}

/// A living process, and a log that declares it and has been read.
pub fn declared_trainer(folder: &Folder) -> Job {
    let trainer = folder.start(shell("exec sleep 600"));
    folder.append(LOG, start_row(trainer.child.id(), stopwatch_tui::host::name()) + &rows(1, &WORKED_EXAMPLE[..7]));
    assert_still_guarding(folder);
    trainer
}

#[track_caller]
fn assert_still_guarding(folder: &Folder) {
    // It leaves, if it does, in the turn in which it answers.
    assert_eq!([folder.run("set run.jsonl").0, folder.run("set run.jsonl").0], [0, 0]);
}

#[test]
fn a_guard_stays_through_every_fit_until_the_process_says_that_it_exits() {
    let folder = Folder::new();
    let mut guard = folder.guard(GUARD);
    folder.append(LOG, start_row(7, "far") + &rows(1, &[0.9, 0.8]) + END);
    assert_still_guarding(&folder);
    folder.append(LOG, start_row(7, "far") + &rows(1, &WORKED_EXAMPLE[..8]));
    assert_has(&folder.json(STOP), json!({"at.epoch": 8}));
    folder.append(LOG, "{\"event\": \"stopped\"}\n".to_owned() + END);
    assert_still_guarding(&folder);
    folder.append(LOG, "{\"event\": \"exit\", \"pid\": 7}\n");
    assert_eq!(guard.status(), 0);
    assert_has(&folder.check(LOG), json!({"ended.how": "stopped", "patience": 3}));
}

#[test]
fn a_process_that_was_seen_alive_and_dies_has_crashed() {
    let folder = Folder::new();
    let mut guard = folder.guard(GUARD);
    declared_trainer(&folder).signal(Signal::SIGKILL);
    assert_eq!(guard.status(), 1);
    assert_says(&guard.output(), "the trainer crashed");
    assert_has(&folder.check(LOG), json!({"ended.how": "crashed", "ended.status": null}));
    Terminal::start(folder.command(LOG), (100, 30)).wait_for("CRASHED");
    // A restart goes on in the same log.
    folder.append(LOG, rows(8, &[0.4]));
    assert_has(&folder.check(LOG), json!({"ended": null}));
}

#[test]
fn a_number_alone_is_no_evidence_of_a_crash() {
    let here = stopwatch_tui::host::name();
    let bystander = Folder::new().start(shell("exec sleep 600"));
    let pid = bystander.child.id();
    let reused = format!("{}\n", json!({"event": "start", "pid": pid, "host": here, "time": 1.6e9}));
    let folders = [start_row(pid, "far"), start_row(4_000_000, here), reused]
        .map(|row| Folder::with(LOG, row + &rows(1, &[0.9])));
    let mut watchers = folders.each_ref().map(|folder| folder.watcher(LOG, 3));
    drop(bystander);
    for watcher in &mut watchers {
        watcher.poll();
        assert_eq!((watcher.status().job_end(), watcher.status().needs_guard()), (None, true));
    }
}

#[test]
fn a_guard_stays_for_a_job_script_s_retry() {
    let trainer = r#"echo "{\"event\": \"start\", \"pid\": $$}" >> run.jsonl; "$BINARY" set run.jsonl
        [ -e tried ] || { touch tried; kill -9 $$; }"#;
    let slow_start = "[ -e tried ] && until [ -e go ]; do sleep 0.02; done\n";
    let folder = Folder::with("trainer", format!("{slow_start}{trainer}{TRAINER}"));
    let mut guard = folder.guard(GUARD);
    let _script = folder.start(shell("until sh trainer; do :; done"));
    guard.wait_for("the trainer crashed");
    // This one's trainer has no retry, and dies later.
    let witness = Folder::new();
    let mut other = witness.guard(GUARD);
    drop(declared_trainer(&witness));
    assert_eq!(other.status(), 1);
    folder.write("go", "");
    assert_eq!((guard.status(), folder.json(STOP)["at"]["epoch"].clone()), (0, json!(8)));
}

#[test]
fn on_a_folder_it_stays_for_later_runs_and_its_timeout_tells_whether_all_finished() {
    for (last_row, status) in [(END, 0), ("", 1), ("{\"event\": \"exit\", \"status\": 1}\n", 1)] {
        let folder = Folder::with("runs/a/log.jsonl", rows(1, &[0.9, 0.8]) + END);
        folder.write("runs/b/log.jsonl", rows(1, &[0.9, 0.8]) + last_row);
        assert_eq!(folder.run("guard runs -p 3 --timeout 0.05").0, status, "{last_row}");
    }
    let folder = Folder::with("runs/notes", "");
    let _guard = folder.guard("runs -p 3");
    for log in ["runs/a.jsonl", "runs/b.jsonl"] {
        folder.write(log, rows(1, &WORKED_EXAMPLE[..8]));
        assert_eq!(folder.json(&format!("{log}.stop"))["at"]["epoch"], 8);
        folder.append(log, END);
    }
}

#[test]
fn a_finished_job_reopens_under_its_rule_and_says_how_it_ended() {
    let log = format!("printf '{}' >> $STOPWATCH_LOG", rows(1, &[0.9, 0.8]));
    for (ending, how, words) in [
        ("exit 0", json!({"how": "finished"}), "the trainer finished"),
        ("exit 3", json!({"how": "crashed", "status": 3}), "crashed with status 3"),
        ("kill -9 $$", json!({"how": "crashed", "status": 137}), "for want of memory"),
    ] {
        let folder = Folder::with("trainer", format!("{log}; echo '{}' >> $STOPWATCH_LOG; {ending}", END.trim()));
        assert_says(&folder.run("run -p 7 -- sh trainer").1, words);
        assert_has(&folder.check("stopwatch-runs/latest"), json!({"patience": 7, "ended": how}));
        assert_says(&folder.run("check stopwatch-runs/latest").1, words);
    }
}

#[test]
fn a_summary_claims_a_stop_or_a_saving_only_if_the_trainer_left_early() {
    let plan = |epochs| format!("echo '{{\"event\": \"start\", \"total_epochs\": {epochs}}}' >> $STOPWATCH_LOG");
    let goes_on = TRAINER.replace(r#"echo '{"event": "stopped"}'"#, &format!("printf '{}'", rows(9, &[0.6, 0.7, 0.8])));
    for (trainer, words, how) in [
        (
            plan(40) + TRAINER,
            "at epoch 8 (patience ran out), keeping 0.5000 at epoch 5; saved 80% of the plan\n",
            "stopped",
        ),
        (TRAINER.to_owned(), "  at epoch 8 (patience ran out), keeping 0.5000 at epoch 5\n", "stopped"),
        (plan(8) + TRAINER, "asked for at epoch 8 (patience ran out), keeping 0.5000 at epoch 5\n", "finished"),
        (plan(40) + &goes_on, "and ignored: 3 evaluations followed\n", "finished"),
    ] {
        let folder = Folder::with("trainer", trainer);
        assert_says(&folder.run("run -p 3 -- sh trainer").1, words);
        assert_says(&folder.run("check stopwatch-runs/latest").1, words);
        assert_has(&folder.check("stopwatch-runs/latest"), json!({"ended.how": how}));
    }
}

#[test]
fn run_guards_every_trainer_of_a_sweep_whether_or_not_its_folder_exists() {
    let sweep = r#"unset STOPWATCH_STOP_FILE; for name in a b; do mkdir -p "$STOPWATCH_LOG_DIR/$name"
        STOPWATCH_LOG="$STOPWATCH_LOG_DIR/$name/log.jsonl" sh trainer; done"#;
    for place in ["runs", "runs/", "deep/lr-0.01", "."] {
        let folder = Folder::with("trainer", TRAINER);
        folder.write("sweep", sweep);
        let (status, out, _) = folder.run(&format!("run -p 3 --log {place} -- sh sweep"));
        assert_eq!((status, out.matches("left after epoch 8").count()), (0, 2), "{out}");
        assert_has(&folder.check(&format!("{place}/b/log.jsonl")), json!({"patience": 3, "ended.how": "stopped"}));
    }
}

#[test]
fn a_stop_by_hand_beside_its_own_log_reaches_a_trainer_under_run() {
    let folder = Folder::with("trainer", TRAINER);
    let mut job = folder.start(folder.command("run -p 30 --log run.jsonl -- sh trainer"));
    job.wait_for("trained epoch 8");
    folder.write(STOP, "");
    until("the trainer to leave", || folder.has("left"));
    assert_eq!(job.status(), 0);
}

#[test]
fn a_death_behind_a_wrapper_is_a_crash_and_an_exit_in_mid_fit_is_no_finish() {
    let trainer = format!(
        r#"echo "{{\"event\": \"start\", \"pid\": $$}}" >> $STOPWATCH_LOG; printf '{}' >> $STOPWATCH_LOG
        "$STOPWATCH_BIN" set $STOPWATCH_LOG; "$STOPWATCH_BIN" set $STOPWATCH_LOG; kill -9 $$"#,
        rows(1, &[0.9, 0.8])
    );
    let folder = Folder::with("trainer", trainer);
    assert_eq!(folder.run("run -p 3 -- sh -c 'sh trainer | cat'").0, 0);
    assert_has(&folder.check("stopwatch-runs/latest"), json!({"ended.how": "crashed"}));
    folder.write(LOG, start_row(7, "far") + &rows(1, &[0.9]) + "{\"event\": \"exit\"}\n");
    assert_has(&folder.check(LOG), json!({"ended.how": "interrupted"}));
}

#[test]
fn run_guards_a_trainer_that_its_launcher_left_behind_but_waits_for_no_helper() {
    let folder = Folder::with("trainer", format!("until [ -e go ]; do sleep 0.02; done{TRAINER}"));
    let mut job = folder.start(folder.command("run -p 3 -- sh -c 'sh trainer > out 2>&1 &'"));
    job.wait_for("guarding that");
    folder.write("go", "");
    assert_eq!(job.status(), 0);
    assert_has(&folder.check("stopwatch-runs/latest"), json!({"ended.how": "stopped"}));
    let helper = "sh -c \"while [ -e go ]; do sleep 0.02; done\" > /dev/null 2>&1 &";
    assert_eq!(folder.start(folder.command(&format!("run -p 3 -- sh -c '{helper} sh trainer'"))).status(), 0);
}

#[test]
fn a_later_guard_leaves_finished_runs_under_their_own_rule() {
    let folder = Folder::with("runs/stopped.jsonl", rows(1, &WORKED_EXAMPLE[..7]));
    folder.write("runs/finished.jsonl", rows(1, &[0.9, 0.8]) + END);
    let first = folder.guard("runs -p 3");
    folder.append("runs/stopped.jsonl", rows(8, &[0.58]));
    first.wait_for("stop requested");
    drop(first);
    for patience in [20, 30] {
        let _later = folder.guard(&format!("runs -p {patience}"));
        for log in ["runs/stopped.jsonl", "runs/finished.jsonl"] {
            assert_has(&folder.check(log), json!({"patience": 3, "guard.rule.patience": patience}));
        }
    }
}
