//! What is claimed of a trainer that may never look for its stop file.

use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::{Folder, LOG, STOP, WORKED_EXAMPLE, assert_has, assert_says, rows};

const START: &str = "{\"event\": \"start\", \"id\": \"3f9a\"}\n";
/// Prints worse and worse losses, and waits after the second for a file called `go`.
const DEAF: &str = r#"trap 'echo interrupted; exit 130' INT
for epoch in $(seq 3000); do
    echo "epoch $epoch loss 0.$((9999 - epoch)) val_loss $epoch.5"
    [ $epoch = 2 ] && until [ -e go ]; do sleep 0.02; done
    [ $epoch = "$1" ] && exit
    sleep 0.3
done"#;

#[test]
fn only_a_trainer_that_is_known_to_listen_is_promised_a_stop() {
    for (start, flags, listens, words) in [
        ("", "", None, ["Only if the trainer listens", "asks it to stop in"]),
        ("{\"event\": \"run_start\"}\n", "", None, ["Only if the trainer listens", "asks it to stop in"]),
        (START, "", Some(true), ["the trainer listens for a stop", "stops it in"]),
        ("", "--on-stop true", None, ["is made to stop", "stops it in"]),
    ] {
        let folder = Folder::with(LOG, start.to_owned() + &rows(1, &WORKED_EXAMPLE[..6]));
        assert_has(&folder.check(LOG), json!({"listens": listens}));
        let mut terminal = Terminal::start(folder.command(&format!("{LOG} -p 3 {flags}")), (100, 30));
        words.into_iter().for_each(|words| terminal.wait_for(words));
    }
}

#[test]
fn what_a_trainer_does_after_a_stop_beats_what_it_said() {
    let folder = Folder::with(LOG, START.to_owned() + &rows(1, &WORKED_EXAMPLE) + "{\"event\": \"end\"}\n");
    folder.write(STOP, json!({"reason": "patience", "at": {"evaluation": 7}}).to_string());
    assert_has(&folder.check(LOG), json!({"listens": false}));
}

#[test]
fn in_plain_lines_it_warns_before_the_stop_and_names_the_ways_out_after() {
    let folder = Folder::with("trainer", DEAF);
    let mut job = folder.start(folder.command("run -p 3 -- sh trainer 12"));
    job.wait_for("may never look for the stop file");
    folder.write("go", "");
    assert_eq!(job.status(), 0);
    assert_says(
        &job.output(),
        "signal the trainer now (Ctrl-C, or kill -INT), and next time start it with run --inject",
    );
    assert_says(&job.output(), "and ignored");
    assert_eq!(job.output().matches("may never look").count(), 1);
}

#[test]
fn a_signal_leaves_no_doubt_to_warn_of() {
    let folder = Folder::with("trainer", DEAF);
    folder.write("go", "");
    let (_, out, _) = folder.run("run -p 3 --signal INT -- sh trainer");
    assert_says(&out, "interrupted");
    assert!(!out.contains("may never look"), "{out}");
}

#[test]
fn the_screen_offers_a_signal_when_its_stop_is_ignored() {
    let folder = Folder::with("trainer", DEAF);
    let mut terminal = Terminal::start(folder.command("run -p 3 -- sh trainer"), (80, 24));
    terminal.wait_for("may never look for the stop file");
    folder.write("go", "");
    terminal.wait_for("s interrupts it now; use run --inject next time");
    assert_says(&terminal.screen(), "STOP IGNORED");
    assert!(!terminal.screen().contains("stopped"), "{}", terminal.screen());
    terminal.press_for("s", "It does not listen for the stop file");
    terminal.press("i");
    assert_eq!(terminal.status(), 130);
}

#[test]
fn a_fit_is_not_refused_for_the_names_of_the_fit_before() {
    let start = |id: &str| format!("{}\n", json!({"event": "start", "id": id, "resume": false, "framework": "keras"}));
    let row = |step| format!("{}\n", json!({"step": step, "eval_a_loss": 0.5, "eval_b_loss": 0.6}));
    let folder = Folder::with(LOG, start("1") + &row(1) + &row(2));
    let mut watcher = folder.watcher(LOG, 3);
    assert!(watcher.status().arming().refusal().is_some());
    folder.append(LOG, start("2") + "{\"step\": 1, \"loss\": 0.9}\n");
    watcher.poll();
    assert_eq!(watcher.status().arming().refusal(), None);
}

#[test]
fn inject_refuses_a_log_that_it_would_write_to() {
    let folder = Folder::with("results.csv", "epoch,val_loss\n");
    let (status, _, error) = folder.run("run --inject --log results.csv -- true");
    assert_eq!((status, folder.names().len()), (2, 1));
    assert_says(&error, "would spoil results.csv");
}

#[test]
fn a_guard_that_leaves_at_its_stop_says_if_that_may_be_in_vain() {
    for (start, warns) in [("", true), (START, false)] {
        let folder = Folder::with(LOG, start.to_owned() + &rows(1, &WORKED_EXAMPLE[..7]));
        let mut guard = folder.guard("run.jsonl -p 3");
        folder.append(LOG, rows(8, &WORKED_EXAMPLE[7..8]));
        assert_eq!((guard.status(), guard.output().contains("may never look")), (0, warns));
    }
}
