//! `run` and `demo`.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::{Folder, TRAINER, assert_has, assert_says, until};

const RUN: &str = "run --patience 3 -- sh trainer";
const RUN_STOP: &str = "stopwatch-runs/latest/metrics.jsonl.stop";

/// The trainer waits before its last miss, until a file called `go` appears.
fn paused_on_screen() -> (Folder, Terminal) {
    let folder = Folder::with("trainer", format!("PAUSE=go STATUS=7{TRAINER}"));
    let mut terminal = Terminal::start(folder.command(RUN), (100, 30));
    terminal.wait_for("2/3");
    terminal.wait_for("trained epoch 7");
    (folder, terminal)
}

#[test]
fn in_plain_lines_it_stops_the_trainer_and_passes_on_its_status() {
    let folder = Folder::with("trainer", format!("STATUS=7{TRAINER}"));
    let (status, out, _) = folder.run(RUN);
    assert_eq!(status, 7);
    assert_says(&out, "left after epoch 8");
    assert_has(&folder.json(RUN_STOP), json!({"at.epoch": 8, "best.epoch": 5}));
    assert_has(&folder.check("stopwatch-runs/latest"), json!({"evaluations": 8}));
}

#[test]
fn printed_metrics_serve_as_the_log_and_a_signal_is_sent_once() {
    let trainer = r#"trap 'echo got it; done=1' USR1; echo '{"event": "start"}' >> "$STOPWATCH_LOG"
        for epoch in $(seq 3000); do printf 'epoch %s val loss %s.5\033[2J\n' $epoch $epoch; sleep 0.05; [ $done ] && break; done; sleep 0.2"#;
    let (status, out, _) = Folder::with("trainer", trainer).run("run --patience 2 --signal usr1 -- sh trainer");
    assert_eq!((status, out.matches("got it").count(), out.contains('\x1b')), (0, 1, false), "{out}");
}

#[test]
fn a_log_that_is_begun_after_printed_metrics_is_news_from_its_first_row() {
    let preamble = "echo 'epoch 0 val loss 9.5'; until [ -e go ]; do sleep 0.02; done";
    let folder = Folder::with("trainer", format!("{preamble}{}", TRAINER.replace("    sleep 0.02\n", "")));
    let mut job = folder.start(folder.command(RUN));
    job.wait_for("new best 9.5");
    folder.write("go", "");
    until("the stop", || folder.has(RUN_STOP));
    assert_eq!(job.status(), 0);
}

#[test]
fn old_stop_files_send_no_signal() {
    let folder = Folder::with("A", "");
    folder.write("B", "");
    let trainer = "rm B; until [ -e go ]; do sleep 0.02; done; rm A; until [ -e end ]; do sleep 0.02; done";
    let mut job = folder
        .start(folder.command(&format!("run -p 5 --stop-file A --stop-file B --signal TERM -- sh -c '{trainer}'")));
    until("the trainer", || !folder.has("B"));
    folder.write("go", "");
    job.wait_for("was removed");
    folder.write("end", "");
    assert_eq!(job.status(), 0, "{}", job.output());
}

#[test]
fn a_trainer_s_own_log_may_lie_in_a_folder_it_has_yet_to_make() {
    let folder = Folder::with("trainer", format!("mkdir out; unset STOPWATCH_STOP_FILE{TRAINER}"));
    assert_eq!(folder.run("run -p 3 --log out/log.jsonl -- sh trainer").0, 0);
    assert_eq!(folder.json("out/log.jsonl.stop")["at"]["epoch"], 8);
}

#[test]
fn failures_to_start_and_deaths_by_signal_are_reported() {
    let (status, _, error) = Folder::new().run("run -- no-such-program");
    assert_eq!(status, 127);
    assert_says(&error, "cannot start no-such-program");
    assert_eq!(Folder::new().run("run -- sh -c 'kill -9 $$'").0, 137);
}

#[test]
fn a_dropped_connection_leaves_the_trainer_running_and_guarded() {
    let (folder, mut terminal) = paused_on_screen();
    terminal.hang_up();
    until("the monitor to leave the terminal", || folder.has("stopwatch-runs/latest/monitor.out"));
    folder.write("go", "");
    assert_eq!(terminal.status(), 7);
    assert_eq!(folder.read("left"), "left after epoch 8\n");
    assert_says(&folder.read("stopwatch-runs/latest/monitor.out"), "patience ran out");
}

#[test]
fn quitting_can_stop_the_trainer() {
    let (folder, mut terminal) = paused_on_screen();
    terminal.press_for("q", "leave it running");
    terminal.press("s");
    assert_eq!(folder.json(RUN_STOP)["reason"], "manual");
    folder.write("go", "");
    assert_eq!(terminal.status(), 7);
}

#[test]
fn quitting_ends_a_trainer_that_ignores_stops_too() {
    let evaluates = r#"epoch=$((epoch + 1)); echo "epoch $epoch val loss 0.$((9999 - epoch))""#;
    for (work, key) in [(evaluates, "s"), (":", "i")] {
        let trainer = format!("trap 'exit 5' INT; echo began; for _ in $(seq 3000); do {work}; sleep 0.02; done");
        let folder = Folder::with("trainer", trainer);
        let mut terminal = Terminal::start(folder.command(RUN), (100, 30));
        terminal.wait_for("ARMED");
        terminal.press_for("q", "interrupt it now");
        terminal.press(key);
        assert_eq!(terminal.status(), 5);
    }
}

#[test]
fn quitting_can_leave_the_trainer_with_a_command_that_guards_it() {
    let (folder, mut terminal) = paused_on_screen();
    terminal.press_for("q", "leave it running");
    terminal.press("\x13l");
    assert_eq!(terminal.status(), 0);
    let printed = String::from_utf8_lossy(&terminal.bytes).into_owned();
    let mut guard = folder.guard(printed.split("stopwatch-tui guard").last().unwrap().trim());
    folder.write("go", "");
    assert_eq!(guard.status(), 0);
    until("the trainer to leave", || folder.has("left"));
    assert_eq!(folder.json(RUN_STOP)["reason"], "patience");
}

#[test]
fn a_terminated_screen_signals_nothing_and_stop_finds_the_run() {
    let (folder, mut terminal) = paused_on_screen();
    kill(Pid::from_raw(terminal.child.id() as i32), Signal::SIGTERM).unwrap();
    assert_eq!(terminal.status(), 143);
    assert_eq!(folder.run("stop stopwatch-runs/latest").0, 0);
    folder.write("go", "");
    until("the trainer to obey", || folder.has("left"));
}

#[test]
fn the_demo_overfits_is_stopped_and_restores_its_best_weights() {
    let folder = Folder::new();
    let (status, out, _) = folder.run("demo --speed 10");
    let after =
        |words: &str| out.split(words).nth(1).unwrap().split(|c: char| !c.is_ascii_digit()).next().unwrap().to_owned();
    assert_eq!(status, 0);
    assert_says(&out, "found the stop file");
    assert_says(&out, "overfitting");
    assert_says(&out, &format!("at epoch {} →", after("restored the best weights, from epoch ")));
    assert!(folder.names().is_empty());
}
