//! The real binary on a machine that misbehaves. Those that need a tool run with `-- --ignored`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::guarding::{one_miss_from_stopping, shell};
use crate::support::{Folder, Job, LOG, RECORD, STOP, WORKED_EXAMPLE, assert_has, assert_says, outcome, rows, until};

const GUARD: &str = "run.jsonl --patience 3";

fn assert_next_miss_stops(folder: &Folder, guard: &mut Job) {
    folder.append(LOG, rows(8, &[0.58]));
    assert_eq!(guard.status(), 0, "{}", guard.output());
    assert_has(&folder.json(STOP), json!({"at.epoch": 8, "best.epoch": 5}));
}

fn miss_until_stopped(folder: &Folder, log: &str, mut epoch: usize) {
    until("the stop", || {
        folder.append(log, rows(epoch, &[0.6 + epoch as f64 / 100.0]));
        epoch += 1;
        folder.has(&format!("{log}.stop"))
    });
}

#[track_caller]
pub fn require(probe: &str) {
    let works = shell(probe).output().is_ok_and(|output| output.status.success());
    assert!(works, "this machine cannot run `{probe}`; install what it needs");
}

/// Starts a guard through a shell script that ends by running `$GUARD`.
fn guard_under(folder: &Folder, script: &str) -> Job {
    let mut command = shell(script);
    command.env("GUARD", format!("exec \"$BINARY\" guard {GUARD}"));
    let guard = folder.start(command);
    guard.wait_for("watching");
    guard
}

#[test]
fn killed_at_any_moment_it_leaves_a_whole_stop_file_or_none() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..40 {
        let folder = one_miss_from_stopping();
        let guard = folder.guard(GUARD);
        folder.append(LOG, rows(8, &[0.58]));
        std::thread::sleep(Duration::from_micros(random.u64(..800)));
        drop(guard);
        if !folder.has(STOP) {
            let mut successor = folder.guard(GUARD);
            folder.append(LOG, rows(9, &[0.6]));
            assert_eq!(successor.status(), 0);
        }
        assert_eq!(folder.json(STOP)["best"]["epoch"], 5);
        assert_eq!(folder.names().iter().filter(|name| name.starts_with(STOP)).count(), 1);
    }
}

#[test]
fn killed_inside_the_stop_write_it_leaves_no_stop_file() {
    let folder = one_miss_from_stopping();
    // The kernel kills it when the draft reaches 2 kB.
    let mut guard = folder.start(shell(&format!(
        "(ulimit -f 4; exec \"$BINARY\" guard {GUARD} --stop-content {}) 2>&1 | cat",
        "x".repeat(8000)
    )));
    guard.wait_for("watching");
    folder.append(LOG, rows(8, &[0.58]));
    guard.status();
    assert!(!folder.has(STOP) && folder.names().len() == 3);
    let mut successor = folder.guard(GUARD);
    folder.append(LOG, rows(9, &[0.6]));
    assert_eq!(successor.status(), 0);
    assert_eq!(folder.json(STOP)["at"]["epoch"], 9);
}

#[test]
fn two_watchers_write_one_stop() {
    let folder = one_miss_from_stopping();
    let (mut one, mut other) = (folder.guard(GUARD), folder.guard(GUARD));
    assert_next_miss_stops(&folder, &mut one);
    assert_eq!(other.status(), 0);
    assert_eq!(folder.names().into_iter().filter(|name| !name.starts_with(RECORD)).collect::<Vec<_>>(), [LOG, STOP]);
}

#[test]
fn a_trainer_killed_in_mid_line_keeps_its_counter() {
    let folder = one_miss_from_stopping();
    let mut guard = folder.guard(GUARD);
    folder.append(LOG, format!("{{\"epoch\": 8, \"val_loss\": 0.{}", rows(6, &[0.55])));
    guard.wait_for("resumed from epoch 6");
    folder.append(LOG, rows(7, &[0.56]));
    assert_next_miss_stops(&folder, &mut guard);
}

#[test]
fn the_log_is_replaced_truncated_or_loses_its_folder() {
    for fault in ["replace", "truncate", "remove"] {
        let folder = Folder::with("out/run.jsonl", rows(1, &[0.1, 0.2]));
        let mut guard = folder.guard("out/run.jsonl --patience 3");
        let history = rows(1, &WORKED_EXAMPLE[..9]);
        match fault {
            "replace" => folder.replace("out/run.jsonl", history),
            "truncate" => folder.write("out/run.jsonl", history),
            _ => {
                fs::remove_dir_all(folder.path("out")).unwrap();
                guard.wait_for("the file is gone");
                folder.write("out/run.jsonl", history);
            }
        }
        guard.wait_for("replaced");
        miss_until_stopped(&folder, "out/run.jsonl", 10);
        assert_eq!(guard.status(), 0);
        let stop = folder.json("out/run.jsonl.stop");
        assert!(stop["at"]["epoch"].as_u64() >= Some(10) && stop["best"]["epoch"] == 5, "{fault}: {stop}");
    }
}

#[test]
fn no_file_event_arrives() {
    // Writing through a hard link in another folder raises no event in this one, as on NFS.
    let (folder, elsewhere) = (one_miss_from_stopping(), Folder::new());
    fs::hard_link(folder.path(LOG), elsewhere.path(LOG)).unwrap();
    let mut guard = folder.guard(GUARD);
    elsewhere.append(LOG, rows(8, &[0.58]));
    assert_eq!(guard.status(), 0);
    assert!(folder.has(STOP));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs user namespaces"]
fn the_inotify_limit_is_reached() {
    for limit in ["instances", "watches"] {
        // The limit is lowered in a user namespace of the test's own.
        let lower = format!("echo 0 > /proc/sys/user/max_inotify_{limit}");
        require(&format!("unshare -Ur sh -c '{lower}'"));
        let folder = one_miss_from_stopping();
        assert_next_miss_stops(
            &folder,
            &mut guard_under(&folder, &format!("exec unshare -Ur sh -c \"{lower} && $GUARD\"")),
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs user namespaces"]
fn a_full_or_read_only_disk_is_loud_and_retried() {
    require("unshare -Urm sh -c 'mount -t tmpfs none /mnt'");
    for (fault, cure) in
        [("cat /dev/zero > disk/filler", "rm disk/filler"), ("mount -o remount,ro disk", "mount -o remount,rw disk")]
    {
        let folder = one_miss_from_stopping();
        let script = format!(
            r#"mkdir disk; mount -t tmpfs -o size=64k none disk
            guard() {{ "$BINARY" guard {GUARD} --stop-file disk/STOP; }}
            (guard 2> said) & until grep -qs watching said; do sleep 0.02; done
            {fault}; guard; echo "refused with $?"
            echo '{{"epoch": 8, "val_loss": 0.58}}' >> {LOG}; until grep -q 'NOT STOPPED' said; do sleep 0.02; done
            [ -e disk/STOP ] || {cure}; wait; cp disk/STOP kept"#
        );
        folder.write("script", script);
        let mut job = folder.start(shell("exec unshare -Urm sh script"));
        assert_eq!(job.status(), 0);
        assert_says(&job.output(), "refused with 1");
        assert_eq!(folder.json("kept")["at"]["epoch"], 8);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn a_stop_needs_neither_hard_links_nor_renaming() {
    require("strace -o /dev/null true");
    let no_links = "-e inject=renameat2:error=EINVAL -e inject=linkat,?link:error=ENOSYS";
    for lacks in [no_links.to_owned(), format!("{no_links} -e inject=?rename,?renameat:error=ENOSYS")] {
        let folder = one_miss_from_stopping();
        let mut guard =
            guard_under(&folder, &format!("set -f; exec strace -fqq -o /dev/null {lacks} sh -c \"$GUARD\""));
        assert_next_miss_stops(&folder, &mut guard);
        assert_eq!(folder.names(), [LOG, RECORD, STOP]);
    }
}

#[test]
fn a_trainer_run_by_another_user_can_read_the_stop() {
    let folder = one_miss_from_stopping();
    assert_next_miss_stops(&folder, &mut guard_under(&folder, "umask 077; eval \"$GUARD\""));
    assert_eq!(fs::metadata(folder.path(STOP)).unwrap().permissions().mode() & 0o777, 0o644);
}

#[test]
#[cfg(target_os = "linux")]
fn another_user_s_files_get_a_clear_refusal() {
    // Without its capabilities, even root is held to the permissions.
    let unprivileged = if nix::unistd::geteuid().is_root() { "setpriv --bounding-set -all" } else { "" };
    for (path, mode, words) in [(LOG, 0o200, "cannot be read"), ("", 0o555, "cannot write run.jsonl.stop")] {
        let folder = one_miss_from_stopping();
        fs::set_permissions(folder.path(path), Permissions::from_mode(mode)).unwrap();
        let mut guard = folder.start(shell(&format!("{unprivileged} \"$BINARY\" guard {GUARD}")));
        assert_eq!(guard.status(), 1);
        assert_says(&guard.output(), words);
        fs::set_permissions(folder.path(path), Permissions::from_mode(0o700)).unwrap();
    }
}

#[test]
fn the_log_s_clock_jumps() {
    let (folder, day) = (one_miss_from_stopping(), Duration::from_secs(86_400));
    let mut guard = folder.guard(GUARD);
    for time in [SystemTime::now() + day * 400, SystemTime::now() - day * 400] {
        File::options().append(true).open(folder.path(LOG)).unwrap().set_modified(time).unwrap();
        assert_says(&folder.run("check run.jsonl").1, "epoch 5");
    }
    assert!(!folder.has(STOP));
    assert_next_miss_stops(&folder, &mut guard);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs faketime"]
fn our_own_clock_jumps() {
    require("faketime -f +0 true");
    for jump in ["+400d", "-400d"] {
        let folder = one_miss_from_stopping();
        folder.write("clock", "+0");
        let faked =
            "export FAKETIME_TIMESTAMP_FILE=clock FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1";
        let mut guard = guard_under(
            &folder,
            &format!(
                "{faked}; export LD_PRELOAD=$(faketime -m -f +0 printenv LD_PRELOAD); eval \"$GUARD --timeout 1h\""
            ),
        );
        folder.replace("clock", jump);
        assert_next_miss_stops(&folder, &mut guard);
        assert!(!folder.json(STOP)["time"].as_str().unwrap().starts_with(&jiff::Timestamp::now().to_string()[..4]));
    }
}

#[test]
fn after_a_suspension_only_the_newest_evaluation_decides() {
    let folder = Folder::with(LOG, rows(1, &[0.9]));
    let mut guard = folder.guard(GUARD);
    guard.signal(Signal::SIGSTOP);
    folder.append(LOG, rows(2, &[1.0, 1.1, 1.2, 0.5, 0.51, 0.54]) + "{\"epoch\": 8, \"loss\": NaN}\n");
    guard.signal(Signal::SIGCONT);
    guard.wait_for("loss is NaN");
    assert!(!folder.has(STOP));
    guard.signal(Signal::SIGHUP);
    assert_next_miss_stops(&folder, &mut guard);
}

#[test]
fn a_closed_pipe_ends_a_report_quietly_and_a_guard_not_at_all() {
    let folder = one_miss_from_stopping();
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    for arguments in [
        "check run.jsonl",
        "check run.jsonl --json",
        "export run.jsonl",
        "whatif run.jsonl --json",
        "man",
        "completions bash",
    ] {
        assert_eq!(
            outcome(folder.command(arguments).stdout(closed()).output().unwrap()),
            (0, String::new(), String::new()),
            "{arguments}"
        );
    }
    let mut guard = folder.command(&format!("guard {GUARD}")).stderr(closed()).spawn().unwrap();
    miss_until_stopped(&folder, LOG, 8);
    assert!(guard.wait().unwrap().success());
}
