//! One rule for each job: its record, `set`, and a screen that attaches.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::faults::require;
use crate::guarding::{one_miss_from_stopping, shell};
use crate::support::terminal::Terminal;
use crate::support::{Folder, Job, LOG, RECORD, STOP, TRAINER, WORKED_EXAMPLE, assert_has, assert_says, rows, until};

const GUARD: &str = "run.jsonl --patience 3";

#[track_caller]
fn set(folder: &Folder, arguments: &str) -> String {
    let (status, out, error) = folder.run(&format!("set {arguments}"));
    assert_eq!(status, 0, "{error}");
    out
}

#[track_caller]
fn refused(folder: &Folder, arguments: &str) -> String {
    let (status, out, error) = folder.run(&format!("set {arguments}"));
    assert_eq!(status, 1, "{out}");
    error
}

fn kill(mut guard: Job) {
    guard.signal(Signal::SIGKILL);
    guard.status();
}

/// Logs a miss at each of these epochs, and waits each time until the guard has read it.
fn miss(folder: &Folder, log: &str, epochs: std::ops::RangeInclusive<usize>) {
    for epoch in epochs {
        folder.append(log, rows(epoch, &[0.5 + epoch as f64 / 100.0]));
        // It answers only after reading, unless that has ended it.
        folder.run(&format!("set {log}"));
    }
}

fn attach(folder: &Folder, arguments: &str, words: &str) -> Terminal {
    let mut terminal = Terminal::start(folder.command(arguments), (120, 34));
    terminal.wait_for(words);
    terminal
}

#[test]
fn a_patience_raised_on_an_attached_screen_is_obeyed() {
    let folder = Folder::with("trainer", format!("PAUSE=go{}", TRAINER.replace("0.58;", "0.58 0.63 0.69;")));
    let mut job = folder.start(folder.command("run --patience 3 -- sh trainer"));
    job.wait_for("trained epoch 7");
    let mut terminal = attach(&folder, "stopwatch-runs/latest", "2/3");
    for words in ["GUARDED", "a guard on", stopwatch_tui::host::name().get(..8).unwrap_or(""), "At the next epoch"] {
        terminal.wait_for(words);
    }
    terminal.press_for("e5\r", "Change the job's rule?");
    terminal.press_for("y", "has taken the change");
    terminal.wait_for("2/5");
    folder.write("go", "");
    assert_eq!((job.status(), folder.read("left").as_str()), (0, "left after epoch 10\n"));
    assert_has(&folder.json("stopwatch-runs/latest/metrics.jsonl.stop"), json!({"at.epoch": 10, "rule.patience": 5}));
    terminal.wait_for("STOPPED");
}

#[test]
fn keys_on_an_attached_screen_ask_first_and_then_reach_the_guard() {
    let folder = one_miss_from_stopping();
    let _guard = folder.guard(GUARD);
    let mut terminal = attach(&folder, LOG, "GUARDED");
    terminal.press_for("a", "will be disarmed");
    terminal.press_for("nr", "will zero the counter");
    terminal.press_for("y", "0/3");
    assert_has(&folder.check(LOG), json!({"guard.armed": true, "wait": 0}));
    terminal.press_for("ay", "UNGUARDED");
    assert_has(&folder.check(LOG), json!({"guard.alive": true, "guard.armed": false}));
    terminal.press("q");
    assert_eq!((terminal.status(), folder.names()), (0, [LOG, RECORD].map(str::to_owned).to_vec()));
}

#[test]
fn an_edit_made_on_an_old_view_of_the_rule_is_refused() {
    let folder = one_miss_from_stopping();
    let _guard = folder.guard(GUARD);
    let mut terminal = attach(&folder, LOG, "GUARDED");
    terminal.press_for("e4", "edit the rule");
    set(&folder, "run.jsonl -p 30");
    terminal.press_for("\ry", "someone has just changed the rule");
    assert_has(&folder.check(LOG), json!({"guard.rule.patience": 30}));
}

#[test]
fn the_screen_promises_no_more_than_another_guard_gives_and_removes_its_own_record() {
    let folder = one_miss_from_stopping();
    let _guard = folder.guard("run.jsonl -p 12");
    let mut terminal = attach(&folder, "run.jsonl -p 30", "In 10 epochs");
    terminal.wait_for("comes first: classic, patience 12");
    terminal.wait_for("2/12");
    until("its record", || folder.has("run.jsonl.guard.2"));
    assert_eq!(set(&folder, "run.jsonl -p 20").lines().count(), 2);
    terminal.wait_for("In 18 epochs");
    terminal.press("q");
    assert_eq!((terminal.status(), folder.names()), (0, [LOG, RECORD].map(str::to_owned).to_vec()));
}

#[test]
fn an_edit_never_itself_stops_the_job() {
    let folder = Folder::with(LOG, rows(1, &WORKED_EXAMPLE));
    let mut guard = folder.guard("run.jsonl -p 30");
    assert_says(&set(&folder, "run.jsonl -p 2 --min-delta 0.001"), "patience 2, min delta 0.001; armed");
    assert_says(&set(&folder, "run.jsonl --disarm"), "not armed");
    miss(&folder, LOG, 11..=11);
    set(&folder, "run.jsonl --arm");
    set(&folder, LOG);
    assert!(!folder.has(STOP));
    miss(&folder, LOG, 12..=12);
    assert_eq!((guard.status(), folder.json(STOP)["at"]["epoch"].clone()), (0, json!(12)));
}

#[test]
fn editors_at_once_take_turns_and_none_is_lost() {
    let folder = one_miss_from_stopping();
    let _guard = folder.guard(GUARD);
    let edits = ["-p 9", "--min-delta 0.001", "--start-from 1", "--diverge 50", "--baseline 7", "--target 0.001"];
    let editors = edits.map(|edit| folder.start(folder.command(&format!("set run.jsonl {edit}"))));
    assert_eq!(editors.map(|mut editor| editor.status()), [0; 6]);
    let rule =
        json!({"patience": 9, "min_delta": 0.001, "start_from": 1, "diverge": 50, "baseline": 7, "target": 0.001});
    assert_has(&folder.check(LOG)["guard"]["rule"], rule);
    assert_eq!(folder.names(), [LOG, RECORD]);
}

#[test]
fn a_change_that_makes_no_sense_changes_nothing() {
    let folder = one_miss_from_stopping();
    assert_says(&refused(&folder, "run.jsonl -p 9"), "no guard of run.jsonl is alive");
    let _guard = folder.guard(GUARD);
    assert_says(&refused(&folder, "run.jsonl -p 9 --metric val_los"), "the nearest names are val_loss");
    assert_says(&refused(&folder, "run.jsonl --target 5 --diverge 1"), "--target is no better");
    assert_says(&refused(&folder, "run.jsonl --replace --arm"), "no patience or threshold");
    assert_eq!(folder.run("set run.jsonl -p -1").0, 2);
    assert_has(&folder.check(LOG), json!({"guard.armed": true, "guard.rule.patience": 3, "metric": "val_loss"}));
}

#[test]
fn a_metric_that_the_guard_did_not_need_can_be_set() {
    let row =
        |epoch: usize| format!("{{\"epoch\": {epoch}, \"val_loss\": {}, \"zeta\": {epoch}}}\n", 1.0 / epoch as f64);
    let folder = Folder::with(LOG, (1..6).map(row).collect::<String>());
    let mut guard = folder.guard("run.jsonl -p 5 --trust-curve");
    set(&folder, "run.jsonl --metric zeta --mode min");
    assert_has(&folder.check(LOG), json!({"metric": "zeta", "wait": 4}));
    folder.append(LOG, row(6));
    assert_eq!(guard.status(), 0);
    assert_has(&folder.json(STOP), json!({"metric": "zeta", "best.epoch": 1, "at.epoch": 6}));
}

#[test]
fn an_edit_outlasts_its_guard_and_ends_with_its_run() {
    let folder = one_miss_from_stopping();
    let guard = folder.guard(GUARD);
    set(&folder, "run.jsonl -p 30 --reset");
    kill(guard);
    assert_has(&folder.check(LOG), json!({"guard.alive": false, "guard.armed": false, "patience": 30, "wait": 0}));
    assert_says(&refused(&folder, "run.jsonl -p 9"), "has gone");
    attach(&folder, LOG, "has died, so nothing guards this job");

    let mut guard = folder.guard(GUARD);
    guard.wait_for("the edit still holds");
    miss(&folder, LOG, 8..=12);
    assert_has(&folder.check(LOG), json!({"guard.alive": true, "patience": 30, "wait": 5}));
    folder.append(LOG, "{\"event\": \"start\", \"resume\": false}\n".to_owned() + &rows(1, &[0.515]));
    guard.wait_for("was for the run that has ended");
    miss(&folder, LOG, 2..=4);
    assert_eq!((guard.status(), folder.json(STOP)["at"]["epoch"].clone()), (0, json!(4)));
}

#[test]
fn other_flags_or_another_run_inherit_nothing() {
    for (flags, log, patience) in
        [("run.jsonl -p 4", rows(1, &WORKED_EXAMPLE[..7]), 4), (GUARD, rows(1, &[0.7, 0.6]), 3)]
    {
        let folder = one_miss_from_stopping();
        let guard = folder.guard(GUARD);
        set(&folder, "run.jsonl -p 30");
        kill(guard);
        folder.replace(LOG, log);
        let _guard = folder.guard(flags);
        assert_has(&folder.check(LOG), json!({"guard.rule.patience": patience}));
    }
}

#[test]
fn flags_come_first_then_the_job_s_rule_then_its_stop_file_s_then_the_settings_file() {
    let folder = one_miss_from_stopping();
    folder.write("stopwatch.toml", "patience = 50");
    let mut guard = folder.guard("run.jsonl -p 3 --min-delta 0.001");
    miss(&folder, LOG, 8..=8);
    assert_eq!(guard.status(), 0);
    assert_has(&folder.check("run.jsonl -p 7"), json!({"patience": 7, "rule.min_delta": 0.001}));
    assert_has(&folder.check(LOG), json!({"patience": 3, "guard.alive": false}));
    // Nothing that lies beside a log may end a script.
    assert_eq!(folder.run("check run.jsonl --exit-code").0, 0);
    folder.remove(RECORD);
    assert_has(&folder.check(LOG), json!({"patience": 3, "guard": null}));
    folder.write(LOG, rows(1, &[0.9, 0.8]));
    assert_has(&folder.check(LOG), json!({"patience": 50}));
}

#[test]
fn a_folder_costs_one_record_and_its_runs_can_be_edited_together_or_alone() {
    let folder = Folder::with("runs/a/log.jsonl", rows(1, &WORKED_EXAMPLE[..7]));
    folder.write("runs/b/log.jsonl", rows(1, &WORKED_EXAMPLE[..7]));
    let _guard = folder.guard("runs -p 3");
    set(&folder, "runs -p 5");
    assert_says(&set(&folder, "runs/b -p 30"), "patience 30");
    folder.write("runs/c/log.jsonl", rows(1, &WORKED_EXAMPLE[..7]));
    until("the new run", || folder.read("runs/.stopwatch-guard").contains("c/log.jsonl"));
    for run in ["b", "a", "c"] {
        miss(&folder, &format!("runs/{run}/log.jsonl"), 8..=10);
    }
    assert_eq!(
        ["a", "c"].map(|run| folder.json(&format!("runs/{run}/log.jsonl.stop"))["at"]["epoch"].clone()),
        [10, 10]
    );
    assert_has(&folder.check("runs/b/log.jsonl"), json!({"patience": 30, "guard.alive": true}));
    assert_eq!(fs::read_dir(folder.path("runs/b")).unwrap().count(), 1);
}

#[test]
fn an_empty_output_folder_stays_empty() {
    let folder = Folder::new();
    fs::create_dir(folder.path("out")).unwrap();
    let _guards = [folder.guard("out -p 3"), folder.guard("out/log.jsonl -p 4")];
    assert_says(&set(&folder, "out -p 9"), "patience 9");
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 0);
    folder.write("out/log.jsonl", rows(1, &[0.9]));
    until("the records", || {
        folder.has("out/.stopwatch-guard") && folder.has("out/log.jsonl.guard") && !folder.has("out.guard")
    });
}

#[test]
fn a_damaged_record_is_named_and_a_live_guard_mends_it() {
    let folder = one_miss_from_stopping();
    for (content, words) in [("{\"version\": 1, \"ru", "cannot be read"), ("{\"version\": 2}", "needs a newer")] {
        folder.write(RECORD, content);
        assert_has(&folder.check(LOG), json!({"guard": null, "diagnostics.0.code": "damaged-record"}));
        assert_says(&refused(&folder, "run.jsonl -p 9"), words);
    }
    let _guard = folder.guard(GUARD);
    folder.write(RECORD, "\0\0\0");
    folder.write("run.jsonl.guard.edit", "{\"changes\": [\"arm\"");
    until("the mending", || folder.check(LOG)["guard"]["alive"] == true && !folder.has("run.jsonl.guard.edit"));
    assert!(!folder.has(STOP));
}

#[test]
fn a_suspended_guard_is_not_alive() {
    let folder = one_miss_from_stopping();
    let guard = folder.guard(GUARD);
    guard.signal(Signal::SIGSTOP);
    until("the suspension", || folder.check(LOG)["guard"]["alive"] == false);
    guard.signal(Signal::SIGCONT);
    set(&folder, LOG);
}

#[test]
fn the_record_holds_no_command_url_or_path_to_write() {
    let folder = one_miss_from_stopping();
    let _guard = folder.guard(
        "run.jsonl -p 3 --stop-file SECRET1 --on-stop SECRET2 --on-event SECRET3 --notify http://127.0.0.1:9/SECRET4",
    );
    assert_has(&folder.json(RECORD), json!({"version": 1, "kind": "guard", "rule.patience": 3}));
    assert!(!folder.read(RECORD).contains("SECRET"));
}

#[test]
fn a_stop_by_hand_reaches_a_trainer_with_a_convention_of_its_own() {
    let folder =
        Folder::with(LOG, "{\"event\": \"start\", \"pid\": 1, \"host\": \"far\"}\n".to_owned() + &rows(1, &[0.9]));
    let _guard = folder.guard("run.jsonl -p 3 --stop-file STOP");
    assert_eq!((folder.run("stop run.jsonl").0, folder.has("STOP")), (0, true));
    assert_eq!((folder.run("stop run.jsonl --cancel").0, folder.has("STOP")), (0, false));
}

#[test]
#[cfg(target_os = "linux")]
fn in_a_read_only_folder_the_guard_guards_and_says_that_it_cannot_be_reached() {
    let unprivileged = if nix::unistd::geteuid().is_root() { "setpriv --bounding-set -all" } else { "" };
    let folder = Folder::with("in/run.jsonl", rows(1, &WORKED_EXAMPLE[..7]));
    let lock = |mode| fs::set_permissions(folder.path("in"), Permissions::from_mode(mode)).unwrap();
    let start = |arguments: &str| folder.start(shell(&format!("exec {unprivileged} \"$BINARY\" {arguments}")));
    let first = folder.guard("in/run.jsonl -p 30");
    lock(0o555);
    let mut editor = start("set in/run.jsonl -p 1");
    assert_eq!(editor.status(), 1);
    assert_says(&editor.output(), "only someone who could stop the job");
    kill(first);
    let mut guard = start("guard in/run.jsonl -p 3 --stop-file STOP");
    guard.wait_for("set and other screens will not see this guard");
    folder.append("in/run.jsonl", rows(8, &[0.58]));
    assert_eq!((guard.status(), folder.has("STOP")), (0, true));
    lock(0o755);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn someone_who_could_not_write_the_stop_file_cannot_change_the_rule() {
    let stranger = "setpriv --reuid 4711 --regid 4711 --clear-groups";
    require(&format!("{stranger} true"));
    let folder = one_miss_from_stopping();
    fs::create_dir(folder.path("private")).unwrap();
    fs::copy(crate::support::BINARY, folder.path("program")).unwrap();
    fs::set_permissions(folder.path(""), Permissions::from_mode(0o1777)).unwrap();
    for (flags, status, patience) in [("--stop-file private/STOP", 1, 3), ("", 0, 9)] {
        let _guard = folder.guard(&format!("{GUARD} {flags}"));
        assert_eq!(folder.start(shell(&format!("{stranger} ./program set run.jsonl -p 9"))).status(), status);
        assert_has(&folder.check(LOG), json!({"guard.rule.patience": patience}));
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs faketime and user namespaces"]
fn a_guard_on_a_host_with_another_clock_is_seen_and_edited() {
    require("unshare -Uru faketime -f +0 hostname far");
    for shift in ["+3h", "-3h"] {
        let folder = one_miss_from_stopping();
        let faked = "export FAKETIME_DONT_FAKE_MONOTONIC=1 LD_PRELOAD=$(faketime -m -f +0 printenv LD_PRELOAD)";
        folder.write("script", format!("hostname far; {faked}; FAKETIME={shift} exec \"$BINARY\" guard {GUARD}"));
        let guard = folder.start(shell("exec unshare -Uru sh script"));
        guard.wait_for("watching");
        assert_says(&set(&folder, "run.jsonl -p 9"), "on far: classic, patience 9; armed");
        assert_has(&folder.check(LOG), json!({"guard.alive": true, "guard.host": "far"}));
        kill(guard);
        assert_has(&folder.check(LOG), json!({"guard.alive": false}));
        assert!(!folder.has(STOP));
    }
}
