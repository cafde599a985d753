//! Input past the stated limits, under a 2 GiB memory cap.

use stopwatch_tui::limits;

use crate::guarding::shell;
use crate::support::trackers::{MLFLOW, Tracker};
use crate::support::{Folder, LOG, WORKED_EXAMPLE, assert_says, outcome, rows, writers};

/// The exit status and all that `check` printed.
fn capped(folder: &Folder, log: &str) -> (i32, String) {
    let (status, out, error) = outcome(
        shell(&format!("ulimit -v 2097152; exec \"$BINARY\" check {log} -p 3"))
            .current_dir(folder.path(""))
            .output()
            .unwrap(),
    );
    (status, out + &error)
}

fn assert_skips(line: &str, words: &str) {
    let (status, said) = capped(
        &Folder::with(LOG, format!("{}{line}\n{}", rows(1, &WORKED_EXAMPLE[..8]), rows(9, &WORKED_EXAMPLE[8..]))),
        LOG,
    );
    assert_eq!(status, 0, "{said}");
    assert_says(&said, "evaluation 10");
    assert_says(&said, words);
}

fn assert_refuses(folder: &Folder, log: &str, words: &str) {
    let (status, said) = capped(folder, log);
    assert_eq!(status, 1, "{said}");
    assert_says(&said, words);
}

#[test]
fn a_gzip_file_is_unpacked_only_up_to_the_limit() {
    let packed = writers::gzip(&[b'\n'; 1 << 20]).repeat(4 * (limits::DOCUMENT_BYTES >> 17));
    assert_refuses(&Folder::with(LOG, packed), LOG, "unpacks to over the limit of 256 MiB");
}

#[test]
fn a_database_with_too_many_runs_is_read_by_experiment() {
    let folder = Folder::new();
    let tracker = Tracker::new(&folder.path("mlflow.db"), MLFLOW);
    tracker.execute(&format!(
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {})
         INSERT INTO runs SELECT i, i, 'FINISHED', 0, 'active', 1 FROM n",
        limits::LOGS
    ));
    tracker.begin("first", &[]);
    tracker.log("first", 1, &WORKED_EXAMPLE);
    assert_refuses(&folder, "mlflow.db", "over 10,000 runs");
    assert_eq!(folder.check("mlflow.db/Default")["evaluations"], 10);
}

#[test]
fn a_long_line_is_a_counted_skip() {
    assert_skips(&format!("{{\"note\": \"{}\"}}", "x".repeat(limits::RECORD_BYTES + 1)), "over the limit of 16 MiB");
}

#[test]
fn a_file_larger_than_memory_with_no_newline_is_refused() {
    let folder = Folder::with(LOG, "{\"log_history\": [");
    std::fs::File::options().append(true).open(folder.path(LOG)).unwrap().set_len(3 << 30).unwrap();
    assert_refuses(&folder, LOG, "run.jsonl ");
    folder.write(LOG, format!("[{{\"a\": 1}},{}", " ".repeat(3 << 20)));
    std::fs::File::options().append(true).open(folder.path(LOG)).unwrap().set_len(3 << 30).unwrap();
    assert_refuses(&folder, LOG, "over the limit of 256 MiB");
}

#[test]
fn deep_nesting_is_a_counted_skip() {
    for (open, close) in [("{\"a\":", "}"), ("[", "]")] {
        assert_skips(&format!("{{\"a\": {}1{}}}", open.repeat(100_000), close.repeat(100_000)), "nested too deep");
    }
}

#[test]
fn too_many_or_too_long_names_are_a_counted_skip() {
    let fields: Vec<_> = (0..limits::SERIES + 10).map(|number| format!("\"k{number}\": 1")).collect();
    assert_skips(&format!("{{{}}}", fields.join(", ")), "lost fields");
    assert_skips(&format!("{{\"{}\": 1}}", "aB".repeat(100_000)), "lost fields");
}

#[test]
fn too_many_runs_are_refused() {
    let bags: String =
        (0..=limits::RUNS).map(|bag| format!("{{\"bag\": {bag}, \"step\": 1, \"val_loss\": 1}}\n")).collect();
    assert_refuses(&Folder::with(LOG, bags), LOG, "over the limit of 10,000 runs");
    assert_refuses(
        &Folder::with(LOG, rows(1, &[0.9, 0.8]).repeat(limits::RUNS + 1)),
        LOG,
        "over the limit of 10,000 runs",
    );
}

#[test]
fn too_many_logs_are_refused() {
    let folder = Folder::new();
    (0..=limits::LOGS).for_each(|number| folder.append(&format!("{number}.jsonl"), rows(1, &[0.9])));
    assert_refuses(&folder, ".", "over 10,000 logs");
}
