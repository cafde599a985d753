//! The real binary in a pseudo-terminal.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::guarding::{one_miss_from_stopping, shell};
use crate::support::terminal::Terminal;
use crate::support::{Folder, LOG, RECORD, STOP, TRAINER, WORKED_EXAMPLE, assert_has, assert_says, rows, until};

fn open(folder: &Folder, arguments: &str, words: &str) -> Terminal {
    let mut terminal = Terminal::start(folder.command(arguments), (100, 30));
    terminal.wait_for(words);
    terminal
}

fn signal(terminal: &Terminal, signal: Signal) {
    kill(Pid::from_raw(terminal.child.id() as i32), signal).unwrap();
}

fn assert_given_back(terminal: &Terminal) {
    let screen = terminal.parser.screen();
    assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste() && !terminal.is_raw());
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
}

#[test]
fn a_real_trainer_is_stopped_at_epoch_8_with_best_5() {
    let folder = Folder::new();
    let mut terminal = open(&folder, "run.jsonl --patience 3", "waiting for run.jsonl");
    let mut trainer = folder.start(shell(&format!("PAUSE=go{TRAINER}")));
    for words in ["2/3", "ARMED", "0.5000 at epoch 5", "overfitting", "At the next epoch"] {
        terminal.wait_for(words);
    }
    assert!(!folder.has(STOP));
    folder.write("go", "");
    terminal.wait_for("stopped as asked");
    assert_eq!((trainer.status(), folder.read("left").as_str()), (0, "left after epoch 8\n"));
    assert_has(&folder.json(STOP), json!({"at.epoch": 8, "best.epoch": 5}));
    terminal.press("q");
    assert_eq!(terminal.status(), 0);
    assert_given_back(&terminal);
    let sent = String::from_utf8_lossy(&terminal.bytes);
    assert_says(&sent, "\x1b]0;near a stop - 2/3 run.jsonl");
    assert!(sent.matches('\x07').count() > sent.matches("\x1b]0;").count(), "the bell never rang");
}

#[test]
fn a_viewer_never_writes_whatever_the_settings_file_says() {
    for (settings, flags) in [("", ""), ("patience = 1", ""), ("patience = 1\ntarget = 5", "--diverge 99")] {
        let folder = one_miss_from_stopping();
        folder.write("stopwatch.toml", settings);
        let mut terminal = open(&folder, &format!("run.jsonl {flags}"), "epoch 7");
        folder.append(LOG, rows(8, &[0.6, 0.7, 0.8, 0.9, 1.0]));
        terminal.wait_for("no new best for 7 epochs");
        // Only what flags have armed keeps a record.
        assert_eq!((folder.names().len(), folder.has(STOP)), (2 + usize::from(!flags.is_empty()), false));
    }
}

#[test]
fn arming_while_tripped_stops_at_the_next_miss() {
    let folder = Folder::with(LOG, rows(1, &WORKED_EXAMPLE));
    let mut terminal = open(&folder, LOG, "watching only");
    terminal.press_for("a", "a stop is due unless");
    assert!(!folder.has(STOP));
    folder.append(LOG, rows(11, &[0.7]));
    assert_has(&folder.json(STOP), json!({"at.epoch": 11, "rule.patience": 5}));
}

#[test]
fn an_edit_is_previewed_and_alone_never_stops() {
    let folder = one_miss_from_stopping();
    let mut terminal = open(&folder, "run.jsonl --patience 9", "2/9");
    terminal.press_for("e0", "at least 1");
    terminal.press_for("\x7f1", "ran out");
    terminal.press_for("\r", "rule is now");
    assert!(!folder.has(STOP));
    folder.append(LOG, rows(8, &[0.58]));
    assert_eq!(folder.json(STOP)["rule"]["patience"], 1);
}

#[test]
fn an_unsure_metric_is_armed_only_once_it_is_chosen_from_the_list() {
    let folder = Folder::with(LOG, rows(1, &WORKED_EXAMPLE).replace("val_", "test_"));
    let mut terminal = open(&folder, LOG, "not a validation one; press M to choose");
    terminal.press_for("a", "▸ test_loss");
    terminal.press_for("\x03?", "this help");
    assert!(!terminal.screen().contains("ARMED"));
    terminal.press_for("?a\r", " ARMED");

    // Armed by a flag, with a name that gives no direction, beside a rival.
    let row =
        |epoch: usize| format!("{{\"epoch\": {epoch}, \"val_foo\": {epoch}, \"val_bar\": {}}}\n", 99 - epoch * epoch);
    let folder = Folder::with(LOG, (1..=3).map(row).collect::<String>());
    let mut terminal = open(&folder, "run.jsonl --patience 3", "NOT ARMED");
    terminal.press_for("Mjjj\r", "rule is now");
    folder.append(LOG, row(4));
    assert_has(&folder.json(STOP), json!({"metric": "val_bar", "mode": "max", "best.epoch": 1}));
}

#[test]
fn the_editor_explains_a_field_and_has_a_cursor_and_paste() {
    let folder = one_miss_from_stopping();
    let mut terminal = open(&folder, "run.jsonl --patience 9", "2/9");
    terminal.press_for("e", "--patience N");
    terminal.press_for("\x1b[C", "2/10");
    terminal.press_for("15\x1b[D2", "2/125");
    terminal.press_for("\x01\x1b[3~", "2/25");
    terminal.press_for("\t\t\t\t", "A new best must be better");
    terminal.press_for("\x1b[200~ 0.125\nsy\x1b[201~", "0.125");
    terminal.press("\r");
    until("the edit", || folder.read(RECORD).contains("0.125"));
    assert_has(&folder.json(RECORD), json!({"logs..policy.rule.patience": 25, "logs..policy.rule.min_delta": 0.125}));
    assert!(!folder.has(STOP));
}

#[test]
fn a_file_is_live_only_once_it_is_seen_to_grow() {
    let folder = one_miss_from_stopping();
    let mut terminal = open(&folder, LOG, "○ recent");
    folder.append(LOG, rows(8, &[0.58]));
    terminal.wait_for("● live");
}

#[test]
fn the_result_stays_for_a_countdown_which_a_key_holds() {
    let folder = Folder::with("trainer", TRAINER);
    let [mut left_alone, mut held] = [(); 2].map(|()| open(&folder, "run --patience 3 -- sh trainer", "closing in"));
    held.press_for("i", "how the log was read");
    let _ = open(&folder, "run -- true", "closing in").status();
    assert_eq!((left_alone.status(), held.child.try_wait().unwrap()), (0, None));
    held.press("q");
    assert_eq!(held.status(), 0);
}

#[test]
fn a_stop_by_key_asks_first_is_followed_and_can_be_withdrawn() {
    let folder = one_miss_from_stopping();
    let mut terminal = open(&folder, "run.jsonl --patience 9", "ARMED");
    terminal.press_for("\x1b[200~sy\x1b[201~s\rsn?", "keys");
    assert!(!folder.has(STOP));
    terminal.press_for("?sy", "waiting for the trainer");
    assert_eq!(folder.json(STOP)["reason"], "manual");
    folder.append(LOG, rows(8, &[0.58, 0.63]));
    terminal.wait_for("ignores the stop");
    terminal.press_for("c", "disarmed");
    assert!(!folder.has(STOP));
}

#[test]
fn a_stop_file_that_is_there_or_that_another_writes_is_shown() {
    let folder = one_miss_from_stopping();
    folder.write(STOP, "");
    let mut terminal = open(&folder, LOG, "already there");
    folder.remove(STOP);
    terminal.wait_for("removed");
    folder.write(STOP, "");
    terminal.wait_for("stop requested");
}

#[test]
fn the_best_checkpoint_is_followed_on_disk() {
    let folder = one_miss_from_stopping();
    folder.append(LOG, "{\"event\": \"checkpoint\", \"epoch\": 5, \"path\": \"5.pt\"}\n");
    folder.write("5.pt", "");
    let mut terminal = open(&folder, LOG, "5.pt ✓ on disk");
    folder.remove("5.pt");
    terminal.wait_for("vanished");
}

#[test]
fn quitting_while_armed_asks_and_prints_the_guard_command() {
    let folder = one_miss_from_stopping();
    let mut terminal = open(&folder, "run.jsonl --patience 3 --min-delta 0.01", "ARMED");
    terminal.press_for("q", "ends the protection");
    terminal.press("y");
    assert_eq!(terminal.status(), 0);
    assert_says(&terminal.screen(), "stopwatch-tui guard run.jsonl --patience 3 --min-delta 0.01");
}

#[test]
fn a_replay_steps_and_seeks_and_cannot_stop() {
    let folder = Folder::with(LOG, rows(1, &WORKED_EXAMPLE));
    let mut terminal = open(&folder, "replay run.jsonl --patience 3 --paused", "1 of 10");
    terminal.press_for("llllll", "2/3");
    terminal.press_for("asyG", "saving 20%");
    terminal.press_for("g>>>>> ", "10 of 10");
    terminal.press("q");
    assert_eq!((terminal.status(), folder.names()), (0, vec![LOG.to_owned()]));
}

#[test]
fn one_run_of_a_sweep_is_stopped_alone_and_new_ones_appear() {
    let folder = Folder::with("runs/a.jsonl", rows(1, &[0.9, 0.8]));
    folder.write("runs/b.jsonl", rows(1, &[0.9, 0.3]));
    let mut terminal = open(&folder, "runs", "of 2");
    folder.write("runs/c.jsonl", rows(1, &[0.9]));
    terminal.wait_for("of 3");
    terminal.press_for("jsy", "1 stopped");
    assert!(folder.has("runs/a.jsonl.stop") && !folder.has("runs/b.jsonl.stop"));
}

#[test]
fn keys_work_beside_a_pipe_and_one_saves_a_picture() {
    let folder = one_miss_from_stopping();
    let mut command = shell("cat run.jsonl | \"$BINARY\" -");
    command.current_dir(folder.path(""));
    let mut terminal = Terminal::start(command, (80, 24));
    terminal.wait_for("2/5");
    terminal.press_for("p", "saved stopwatch-");
    assert_says(&folder.read(&folder.names()[1]), "best 0.5000");
}

#[test]
fn a_frozen_terminal_does_not_delay_the_stop() {
    let folder = one_miss_from_stopping();
    let mut terminal = open(&folder, "run.jsonl --patience 3", "ARMED");
    // Nothing is read from here on, and these keys draw more than the terminal can hold.
    for _ in 0..150 {
        terminal.press("m");
        std::thread::sleep(std::time::Duration::from_millis(3));
    }
    folder.append(LOG, rows(8, &[0.58]));
    until("the stop", || folder.has(STOP));
}

#[test]
fn signals_give_the_terminal_back_and_a_hang_up_ends_it() {
    let folder = one_miss_from_stopping();
    let mut terminal = open(&folder, LOG, "watching only");
    signal(&terminal, Signal::SIGSTOP);
    terminal.parser.process(b"\x1b[2J");
    signal(&terminal, Signal::SIGCONT);
    terminal.wait_for("watching only");
    signal(&terminal, Signal::SIGTERM);
    assert_eq!(terminal.status(), 143);
    assert_given_back(&terminal);

    let mut terminal = open(&folder, LOG, "watching only");
    terminal.hang_up();
    assert_eq!(terminal.status(), 129);
}

/// Runs this test again as a child, which panics on another thread while its screen is open.
#[test]
fn a_panic_gives_the_terminal_back() {
    use stopwatch_tui::{monitor::Monitor, process::Signals, ui};
    if std::env::var_os("PANIC_ON_SCREEN").is_some() {
        std::thread::spawn(|| {
            until("the signal to panic", || std::path::Path::new("go").exists());
            panic!("on purpose");
        });
        let monitor = Monitor::open(&[LOG.into()], crate::support::settings(3, false)).unwrap();
        let signals = Signals::listen(monitor.waker()).unwrap();
        ui::run(&mut ui::App::new(monitor, ui::Look::default(), Default::default()), &signals).unwrap();
    }
    let folder = one_miss_from_stopping();
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command
        .args(["a_panic_gives_the_terminal_back", "--nocapture"])
        .env("PANIC_ON_SCREEN", "1")
        .env("RUST_BACKTRACE", "0")
        .current_dir(folder.path(""));
    let mut terminal = Terminal::start(command, (80, 24));
    terminal.wait_for("2/3");
    folder.write("go", "");
    assert_eq!(terminal.status(), 101);
    assert_given_back(&terminal);
    assert_says(&terminal.screen(), "on purpose");
}

#[test]
fn escape_codes_in_names_and_paths_never_reach_the_terminal() {
    let row = r#"{"bag": "\u001b]52;c;x\u0007", "epoch": 1, "val_loss\u001b[9Z\u009b": 1}"#;
    let folder = Folder::with(
        "a\x1b[9Z.jsonl",
        format!("{row}\n{}\n", r#"{"event": "checkpoint", "epoch": 1, "path": "\u001b[9Z"}"#),
    );
    let mut terminal = open(&folder, ".", "val_loss");
    for (keys, words) in [("m", "metrics"), ("t", "runs 1"), ("i", "watching"), ("s", "Stop ")] {
        terminal.press_for(keys, words);
    }
    let (_, table, _) = folder.run("check .");
    let (_, json, _) = folder.run("check . --json");
    let (_, _, error) = folder.run("check . --metric nope");
    for sent in [String::from_utf8_lossy(&terminal.bytes).into_owned(), table, json, error] {
        assert!(!sent.contains("\x1b]52") && !sent.contains("\x1b[9Z") && !sent.contains('\u{9b}'), "{sent:?}");
    }
}

#[test]
fn no_color_and_plain_characters() {
    let folder = one_miss_from_stopping();
    let mut command = folder.command("run.jsonl --ascii");
    command.env("NO_COLOR", "1");
    let mut terminal = Terminal::start(command, (80, 24));
    terminal.wait_for("quit");
    for (keys, words) in
        [("m", "metrics 1"), ("w", "would have done"), ("t", "runs 1"), ("?", "this help"), ("e", "min-delta")]
    {
        terminal.press_for(keys, words);
    }
    assert!(terminal.bytes.is_ascii() && !String::from_utf8_lossy(&terminal.bytes).contains("38;5"));
}

#[test]
fn a_hold_is_shown_and_one_key_overrules_it() {
    let folder = Folder::with(LOG, rows(1, &[0.1, 0.9, 0.8]));
    let mut terminal = open(&folder, "run.jsonl --patience 3", "ARMED");
    folder.append(LOG, rows(4, &[0.7]));
    terminal.wait_for("stands apart");
    terminal.press_for("!", "a stop is due unless");
    folder.append(LOG, rows(5, &[0.6]));
    assert_has(&folder.json(STOP), json!({"at.epoch": 5, "best.epoch": 1}));
}

#[test]
fn under_auto_it_shows_the_plan_the_forecast_how_near_the_stop_is_and_then_why_it_came() {
    let values: Vec<_> = (1..=80).map(|at| 0.4 + (-0.25 * f64::from(at)).exp() + 0.002 * f64::from(at)).collect();
    let folder = Folder::with(LOG, rows(1, &values[..3]));
    let mut terminal = Terminal::start(folder.command("run.jsonl --auto --total-epochs 200"), (160, 48));
    terminal.wait_for("too little evidence yet");
    terminal.wait_for("too early to forecast");
    assert!(!terminal.screen().contains('▒'));
    folder.append(LOG, rows(4, &values[3..10]));
    for words in ["5%", "may reach 0.", "▒", "Yes: new best at epoch 10", "asks it to stop once"] {
        terminal.wait_for(words);
    }
    folder.append(LOG, rows(11, &values[10..]));
    terminal.wait_for("little left to gain: about");
    assert_eq!(folder.json(STOP)["reason"], "auto");
    folder.append(LOG, "{\"event\": \"stopped\"}\n");
    terminal.wait_for("saving 60% of the plan");
}
