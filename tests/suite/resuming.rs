//! A job that is resumed under `run`, in a new folder.

use serde_json::{Value, json};

use crate::support::{Folder, Job, WORKED_EXAMPLE, assert_has, assert_says, rows, until};

const RUN: &str = "run -p 3 -- sh trainer";
const LATEST: &str = "stopwatch-runs/latest";
/// Logs what it is given. It then waits for a stop if there is a file `waits`, and otherwise crashes.
const TRAINER: &str = r#"[ -e waits ] || status=9; cat rows >> "$STOPWATCH_LOG"; cat printed; echo "$STOPWATCH_EARLIER" > earlier
    [ -z "$status" ] || exit $status
    until [ -e "$STOPWATCH_STOP_FILE" ] || [ ! -e waits ]; do sleep 0.02; done"#;

/// With a run that crashed two misses after its best, at epoch 7.
fn crashed(start_row: &str) -> Folder {
    let folder = Folder::with("trainer", TRAINER);
    folder.write("printed", "");
    folder.write("rows", start_row.to_owned() + &rows(1, &WORKED_EXAMPLE[..7]) + "{\"epoch\": 8, \"lo");
    assert_eq!(folder.run(RUN).0, 9);
    folder
}

fn start(folder: &Folder, command: &str, logged: String, words: &str) -> Job {
    folder.write("rows", logged);
    folder.write("waits", "");
    let job = folder.start(folder.command(command));
    job.wait_for(words);
    job
}

/// Lets the trainer end, and returns what was said and the verdict.
fn finish(folder: &Folder, mut job: Job) -> (String, Value) {
    folder.remove("waits");
    job.status();
    (job.output(), folder.check(LATEST))
}

#[test]
fn it_gets_its_counter_and_best_back_through_any_number_of_resumes() {
    let folder = crashed("");
    let first = folder.path(LATEST).canonicalize().unwrap();
    folder.write("rows", rows(6, &[0.52]));
    assert_says(&folder.run(RUN).1, "with its counter and best");
    assert_eq!(folder.read("earlier").trim(), first.join("metrics.jsonl").to_str().unwrap());
    folder.write("rows", rows(7, &[0.55]));
    folder.run("run -p 3 -- sh trainer --resume last.ckpt");
    std::fs::remove_dir_all(first).unwrap();
    let mut job = start(&folder, RUN, rows(8, &[0.58]), "continuing");
    assert_eq!(job.status(), 0);
    assert_has(&folder.json(&format!("{LATEST}/metrics.jsonl.stop")), json!({"at.epoch": 8, "best.epoch": 5}));
    assert_has(&folder.check(LATEST), json!({"evaluations": 8, "runs.length": 1, "ended.how": "stopped"}));
}

#[test]
fn printed_metrics_are_resumed_too() {
    let folder = Folder::with("trainer", TRAINER);
    let print = |epochs: std::ops::Range<usize>| {
        let line = |at: usize| {
            format!("Epoch {} train loss {} val loss {}\n", at + 1, 1.0 / (at + 1) as f64, WORKED_EXAMPLE[at])
        };
        folder.write("printed", "Loading data\n".to_owned() + &epochs.map(line).collect::<String>());
    };
    folder.write("rows", "");
    print(0..7);
    folder.run(RUN);
    print(7..8);
    assert_eq!(start(&folder, RUN, String::new(), "continuing").status(), 0);
    assert_has(&folder.check(LATEST), json!({"best.epoch": 5, "ended.how": "stopped"}));
}

#[test]
fn a_result_that_is_printed_before_the_first_row_does_not_hide_the_resume() {
    let folder = crashed("");
    folder.write("trainer", format!("echo Epoch 8 val acc 0.7; until [ -e seen ]; do sleep 0.02; done\n{TRAINER}"));
    let mut job = start(&folder, RUN, rows(8, &[0.58]), "new best");
    folder.write("seen", "");
    job.wait_for("with its counter and best");
    assert_eq!(job.status(), 0);
    assert_has(&folder.check(LATEST), json!({"best.epoch": 5, "ended.how": "stopped"}));
}

#[test]
fn what_is_not_certain_is_not_adopted() {
    let declaring = |fields: &str| format!("{{\"event\": \"start\", {fields}}}\n");
    let with_rate = |rate: f64| declaring(&format!("\"params\": {{\"lr\": {rate}}}"));
    for (command, logged, words) in [
        (RUN, rows(1, &[0.9]), ""),
        (RUN, declaring("\"resume\": false") + &rows(8, &[0.9]), ""),
        (RUN, declaring("\"resume\": true") + &rows(20, &[0.9]), "no unfinished run of this command reaches this far"),
        (RUN, with_rate(0.2) + &rows(8, &[0.9]), "had other arguments or params"),
        ("run -p 3 -- sh trainer --seed 2", rows(8, &[0.9]), "pass --resume FOLDER"),
    ] {
        let folder = crashed(&with_rate(0.1));
        let (said, verdict) = finish(&folder, start(&folder, command, logged, "new best"));
        assert_has(&verdict, json!({"evaluations": 1, "ended.how": "finished"}));
        assert_eq!((said.contains(words), said.contains("--resume")), (true, !words.is_empty()), "{said}");
    }
}

#[test]
fn of_two_that_fit_the_user_names_one() {
    let folder = crashed("");
    folder.write("rows", rows(1, &[2.0, 1.9, 1.8, 1.7, 1.6, 1.5, 1.4]));
    folder.run(RUN);
    let second = folder.path(LATEST).canonicalize().unwrap();
    let (said, _) = finish(&folder, start(&folder, RUN, rows(8, &[1.45]), "new best"));
    assert_says(&said, "2 unfinished runs of this command reach this far");
    let named = format!("run -p 3 --resume {} -- sh trainer --other", second.display());
    let (_, verdict) = finish(&folder, start(&folder, &named, rows(8, &[1.45]), "continuing"));
    assert_has(&verdict, json!({"best.value": 1.4, "wait": 1}));
    assert_eq!(folder.run("run --resume . -- true").0, 2);
}

#[test]
fn a_run_that_finished_or_still_trains_is_not_continued() {
    let folder = Folder::with("trainer", TRAINER);
    folder.write("printed", "");
    finish(&folder, start(&folder, RUN, rows(1, &WORKED_EXAMPLE[..7]), "2 since best"));
    // Its monitor is killed, and it trains on.
    drop(start(&folder, RUN, rows(1, &WORKED_EXAMPLE[..7]), "2 since best"));
    let (_, verdict) = finish(&folder, start(&folder, RUN, rows(8, &[0.58]), "new best"));
    assert_has(&verdict, json!({"evaluations": 1}));
}

#[test]
fn a_job_that_left_cleanly_on_preemption_is_resumed_with_its_edit() {
    let folder = Folder::with(
        "trainer",
        format!("trap 'echo {{\\\"event\\\": \\\"end\\\"}} >> $STOPWATCH_LOG; exit 0' TERM; {TRAINER}"),
    );
    folder.write("printed", "");
    let mut job = start(&folder, RUN, rows(1, &WORKED_EXAMPLE[..7]), "2 since best");
    assert_eq!(folder.run("set stopwatch-runs/latest -p 30").0, 0);
    job.signal(nix::sys::signal::Signal::SIGTERM);
    assert_eq!(job.status(), 0);
    let job = start(&folder, RUN, rows(8, &[0.58]), "the edit still holds");
    until("the record", || folder.check(LATEST)["patience"] == 30);
    assert_has(&finish(&folder, job).1, json!({"wait": 3, "ended.how": "finished"}));
}

#[test]
fn a_crashed_run_is_not_continued_once_the_job_has_been_run_again() {
    let folder = crashed("");
    finish(&folder, start(&folder, RUN, rows(1, &[2.0, 1.9, 1.8, 1.7, 1.6]), "epoch 5"));
    let (said, verdict) = finish(&folder, start(&folder, RUN, rows(6, &[1.5]), "new best"));
    assert_has(&verdict, json!({"evaluations": 1}));
    assert_says(&said, "or were run again");
    assert_eq!(folder.read("earlier").trim(), "");
}
