//! The machine's readings, of real processes and through a stand-in for NVIDIA's library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::json;
use stopwatch_tui::control::Kind;
use stopwatch_tui::duty::{Alerts, Duty, Receivers};
use stopwatch_tui::job;
use stopwatch_tui::monitor::{Moment, Monitor};
use stopwatch_tui::ui::{App, Look, Owner};

use crate::guarding::{one_miss_from_stopping, shell};
use crate::support::terminal::Terminal;
use crate::support::{Folder, Job, LOG, RECORD, STOP, assert_has, assert_says, project, rows, settings, until};
use crate::views::frame;

static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in");
    std::fs::create_dir_all(&folder).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition", "2024", "--crate-type", "cdylib", "-o"]).arg(folder.join("libnvidia-ml.so.1"));
    assert!(rustc.arg(project("tests/data/stand_in_nvml.rs")).status().unwrap().success());
    folder
});

/// Its cards are as the folder's file `gpus` says.
fn with_gpus(folder: &Folder, mut command: Command) -> Command {
    command.env("LD_LIBRARY_PATH", &*LIBRARIES).env("STAND_IN_GPUS", folder.path("gpus"));
    command
}

/// A trainer that says nothing of itself, but holds its log open. Returns it with its number.
fn log_holder(folder: &Folder) -> (Job, u32) {
    let job = folder.start(shell("mkfifo never; exec 3>> run.jsonl 4<> never; exec wc <&4"));
    until("the trainer", || std::fs::read(format!("/proc/{}/comm", job.child.id())).is_ok_and(|name| name == b"wc\n"));
    let pid = job.child.id();
    (job, pid)
}

#[test]
fn under_run_the_trainer_is_measured_with_its_children_and_its_gpu() {
    let folder = Folder::with("gpus", "3 1");
    let script = r#"echo '{"epoch": 1, "val_loss": 1}' >> "$STOPWATCH_LOG"
        sleep 60 & printf '3 1\n97 %s' $! > gpus
        while [ ! -e done ] && kill -0 $!; do sleep 0.05; done; kill $!"#;
    folder.write("train.sh", script);
    let mut terminal = Terminal::start(with_gpus(&folder, folder.command("run -- sh train.sh")), (80, 24));
    for words in ["GPU 1", "97%  61 of 80 GiB  73°C  652 W", "MiB RAM"] {
        terminal.wait_for(words);
    }
    terminal.press_for("u", "652 of 700 W");
    ["Stand-in 80GB", "in use", " sleep ", "processes", "GPU use, %"]
        .into_iter()
        .for_each(|words| terminal.wait_for(words));
    folder.write("done", "");
    terminal.wait_for("nothing to measure");
}

#[test]
fn a_trainer_is_found_by_its_open_log_and_without_a_driver_no_gpu_is_spoken_of() {
    let folder = one_miss_from_stopping();
    let mut terminal = Terminal::start(folder.command(LOG), (160, 48));
    terminal.wait_for("epoch 7");
    terminal.press_for("u", "not found on this host");
    let (_trainer, pid) = log_holder(&folder);
    let mut command = folder.command(LOG);
    // An empty file in the library's place hides a real driver.
    folder.write("none/libnvidia-ml.so.1", "");
    command.env("LD_LIBRARY_PATH", folder.path("none"));
    let mut terminal = Terminal::start(command, (160, 48));
    terminal.wait_for("MiB RAM");
    terminal.press_for("u", &format!("{pid} "));
    assert!(!terminal.screen().contains("GPU"), "{}", terminal.screen());
}

#[test]
fn a_guard_passes_its_readings_to_a_screen_elsewhere() {
    let folder = one_miss_from_stopping();
    let (_trainer, pid) = log_holder(&folder);
    folder.write("gpus", format!("88 {pid}\n- 1"));
    let _guard = folder.start(with_gpus(&folder, folder.command("guard run.jsonl --patience 9")));
    until("readings in the record", || folder.read(RECORD).contains("Stand-in"));
    let record = folder.json(RECORD);
    let wanted =
        json!({"gpus.0.percent": 88, "gpus.0.is_used_by_job": true, "gpus.1.percent": null, "process_count": 1});
    assert_has(&record["logs"][""]["machine"], wanted);
    assert_eq!(record["version"], 1);

    // A copy that nothing here writes to is what another host sees.
    let (elsewhere, mut record) = (Folder::with(LOG, folder.read(LOG)), record);
    (record["host"], record["kernel"]) = (json!("node7"), json!("another"));
    record["logs"][""]["machine"]["gpus"][0]["idle_seconds"] = json!(250);
    elsewhere.write(RECORD, record.to_string());
    let mut terminal = Terminal::start(elsewhere.command(LOG), (160, 48));
    ["machine on node7", "88%", "GPU 0 has been idle for 4 min"].into_iter().for_each(|words| terminal.wait_for(words));
}

#[test]
fn a_driver_that_hangs_delays_neither_a_key_nor_a_stop_nor_the_exit() {
    let folder = one_miss_from_stopping();
    let _trainer = log_holder(&folder);
    folder.write("gpus", "hang");
    let mut terminal = Terminal::start(with_gpus(&folder, folder.command("run.jsonl --patience 3")), (80, 24));
    terminal.until("the driver to hang", |_| folder.has("gpus.hung"));
    terminal.wait_for("MiB RAM");
    terminal.press_for("?", "this help");
    folder.append(LOG, rows(8, &[0.58]));
    terminal.until("the stop", |_| folder.has(STOP));
    terminal.press("q");
    assert_eq!(terminal.status(), 0);
}

/// Runs in a child that has the stand-in, on a clock that the test moves.
#[test]
fn only_a_gpu_that_the_job_has_left_idle_is_warned_of() {
    let Some(gpus) = std::env::var_os("STAND_IN_GPUS") else {
        let folder = Folder::new();
        let mut child = with_gpus(&folder, Command::new(std::env::current_exe().unwrap()));
        let output = child.arg("only_a_gpu_that_the_job_has_left_idle").output().unwrap();
        return assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    };
    let folder = one_miss_from_stopping();
    let (_trainer, pid) = log_holder(&folder);
    let monitor = Monitor::open(&[folder.path(LOG)], settings(9, false)).unwrap();
    let command = Some(format!("echo \"$STOPWATCH_MESSAGE\" >> '{}'", folder.path("alerts").display()));
    let duty =
        Duty::new(&monitor, Kind::Screen, None, Alerts::new(Receivers { webhook: None, command }, &folder.path(LOG)));
    let mut app = App::of(job::Job::new(monitor, Some(duty)), Owner::User, Look::default(), Default::default());
    let mut now = Moment::now();
    let mut turn = |seconds: u64| {
        now = now + Duration::from_secs(seconds);
        let has_read = app.poll(now);
        app.update(has_read);
        frame(&mut app, (160, 48))
    };
    // The marker is the use of a second card, by which each look is known to have been taken.
    let mut look = |percent: u32, user: u32, looks: std::ops::Range<u32>| {
        let shown = looks.map(|marker| {
            let draft = Path::new(&gpus).with_extension("draft");
            std::fs::write(&draft, format!("{percent} {user}\n{marker} {pid}"))
                .and_then(|()| std::fs::rename(draft, &gpus))
                .unwrap();
            let watts = if user == pid { 70 + 6 * percent } else { 0 };
            turn(15);
            until("a look", || turn(1).contains(&format!(" {} W", watts + 70 + 6 * marker)));
            turn(0)
        });
        shown.last().unwrap()
    };
    look(90, 1, 20..24);
    assert!(!look(0, 1, 24..34).contains("idle for"), "somebody else's GPU");
    assert!(!look(0, pid, 34..44).contains("idle for"), "a GPU that the job never worked");
    look(90, pid, 44..47);
    assert_says(&look(0, pid, 47..57), "GPU 0 has been idle for");
    folder.append(LOG, rows(8, &[0.58]));
    look(0, pid, 57..67);
    until("the alert of the stall", || folder.read("alerts").contains("GPU 0 has been idle for"));
    assert!(!look(90, pid, 67..68).contains("idle for"));
    std::fs::write(&gpus, "hang").unwrap();
    until("the silence to be noticed", || turn(3).contains("the GPU driver does not answer"));
}
