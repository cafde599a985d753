//! `run` without a screen is as if the trainer had been started directly; and `--signal`.

use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use stopwatch_tui::host;

use crate::guarding::shell;
use crate::support::terminal::Terminal;
use crate::support::{Folder, Job, TRAINER, assert_says, until};

/// Notes each signal, and leaves at USR2. `read` needs no child, which a signal to its group would end.
const LISTENER: &str = r#"for name in INT QUIT TERM USR1; do trap "echo $name >> heard" $name; done; trap 'exit 7' USR2
    mkfifo idle; exec 3<> idle; echo $$ > pid; while [ -e pid ]; do read -r -t 0.05 line <&3; done"#;

fn listening(folder: &Folder) -> Job {
    let mut command = folder.command("run -p 3 -- bash trainer");
    command.process_group(0);
    let job = folder.start(command);
    until("the trainer", || folder.read("pid").ends_with('\n'));
    job
}

fn pid(number: u32) -> Pid {
    Pid::from_raw(number as i32)
}

fn below(root: u32) -> Vec<host::Process> {
    let all = host::processes();
    let parent = |of: &u32| all.iter().find(|process| process.pid == *of)?.parent;
    let is_below = |process: &&host::Process| std::iter::successors(process.parent, parent).any(|above| above == root);
    all.iter().filter(is_below).cloned().collect()
}

#[test]
fn a_signal_arrives_once_whether_it_was_sent_to_us_our_group_or_the_whole_job() {
    let to_us = |job: &Job, signal| job.signal(signal);
    let to_group = |job: &Job, signal| killpg(pid(job.child.id()), signal).unwrap();
    let to_all = |job: &Job, signal| {
        below(job.child.id()).iter().for_each(|process| _ = kill(pid(process.pid), signal));
        job.signal(signal);
    };
    for send in [to_us as fn(&Job, Signal), to_group, to_all] {
        for signal in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGUSR1] {
            let folder = Folder::with("trainer", LISTENER);
            let mut job = listening(&folder);
            send(&job, signal);
            until("the signal", || folder.has("heard"));
            job.signal(Signal::SIGUSR2);
            assert_eq!((job.status(), folder.read("heard").trim()), (7, &signal.as_str()[3..]));
        }
    }
}

#[test]
fn a_death_by_signal_is_ours_too() {
    for signal in [Signal::SIGINT, Signal::SIGKILL, Signal::SIGSEGV] {
        let folder = Folder::with("trainer", format!("ulimit -c 0; kill -{} $$", signal as i32));
        assert_eq!(folder.command("run -- sh trainer").output().unwrap().status.signal(), Some(signal as i32));
    }
}

#[test]
fn a_question_is_shown_and_its_answer_arrives() {
    let folder = Folder::with("trainer", "printf 'Overwrite? '; read -r answer; echo \"so $answer\"");
    let mut command = folder.command("run -- sh trainer");
    command.stdin(Stdio::piped());
    let mut job = folder.start(command);
    job.wait_for("Overwrite? ");
    job.child.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    assert_eq!(job.status(), 0);
    assert_says(&job.output(), "\nOverwrite? so yes\n");
}

#[test]
fn ctrl_c_ends_a_loop_and_the_trainer_behind_its_wrapper() {
    let folder = Folder::with("trainer", "sh -c 'echo $$ >> pids; exec sleep 600'; echo went on");
    folder.write("sweep", "for rate in 1 2; do \"$BINARY\" run -- sh trainer > out; done");
    let mut command = shell("exec bash sweep");
    command.current_dir(folder.path(""));
    let mut terminal = Terminal::start(command, (80, 24));
    until("the trainer", || folder.read("pids").ends_with('\n'));
    terminal.press("\x03");
    assert_eq!(terminal.status(), 130);
    until("the trainer to go", || host::process(folder.read("pids").trim().parse().unwrap()).is_none());
}

#[test]
fn a_background_job_of_a_script_goes_on_ignoring_ctrl_c() {
    let folder = Folder::with("trainer", "kill -INT $$; echo survived");
    let mut job = folder.start(shell("\"$BINARY\" run -- sh trainer & wait $!"));
    assert_eq!(job.status(), 0);
    assert_says(&job.output(), "survived");
}

#[test]
fn ctrl_z_suspends_both_and_both_go_on() {
    let folder = Folder::with("trainer", LISTENER);
    let mut job = listening(&folder);
    let pids = [job.child.id(), folder.read("pid").trim().parse().unwrap()];
    let suspended = || pids.map(|pid| host::process(pid).unwrap().is_suspended);
    job.signal(Signal::SIGTSTP);
    until("the suspension", || suspended() == [true; 2]);
    job.signal(Signal::SIGCONT);
    until("both to go on", || suspended() == [false; 2]);
    job.signal(Signal::SIGUSR2);
    assert_eq!(job.status(), 7);
}

#[test]
fn a_hang_up_leaves_the_job_running_and_guarded() {
    let folder = Folder::with("trainer", format!("PAUSE=go{TRAINER}"));
    let mut command = folder.command("run -p 3 -- sh trainer");
    command.process_group(0);
    let mut job = folder.start(command);
    job.wait_for("trained epoch 7");
    killpg(pid(job.child.id()), Signal::SIGHUP).unwrap();
    folder.write("go", "");
    assert_eq!((job.status(), folder.read("left").as_str()), (0, "left after epoch 8\n"));
}

#[test]
fn the_trainer_and_its_output_outlive_every_process_of_ours() {
    let folder = Folder::with("trainer", format!("PAUSE=go{TRAINER}"));
    let mut job = folder.start(folder.command("run -p 3 -- sh trainer"));
    job.wait_for("trained epoch 7");
    let ours: Vec<_> = below(job.child.id()).into_iter().filter(|process| process.name == "stopwatch-tui").collect();
    assert_eq!(ours.len(), 1);
    ours.iter()
        .map(|process| process.pid)
        .chain([job.child.id()])
        .for_each(|ours| kill(pid(ours), Signal::SIGKILL).unwrap());
    job.status();
    until("the relay to go", || !ours[0].is_alive());
    folder.write("go", "");
    assert_eq!(folder.run("stop stopwatch-runs/latest").0, 0);
    until("its last words", || folder.read("stopwatch-runs/latest/stopwatch-output.log").contains("left after epoch"));
}

#[test]
fn progress_bars_do_not_fill_the_output_file() {
    let folder = Folder::with(
        "trainer",
        r#"seq -f 'it %g/200000 [=====>     ]' 200000 | tr '\n' '\r'; echo; echo 'epoch 1 val loss 0.5'"#,
    );
    assert_says(&folder.run("run -- sh trainer").1, "it 200000/200000");
    assert!(folder.read("stopwatch-runs/latest/stopwatch-output.log").len() < 10_000);
    assert_eq!(folder.check("stopwatch-runs/latest")["evaluations"], 1);
}

/// Gets worse at every epoch if it is the loser, and goes on until it is signalled or `enough` appears.
const DEAF_TRAINER: &str = r#"
import json, os, signal, sys, time
name, log = sys.argv[1], open(sys.argv[2], "a", buffering=1)
def leave(*_):
    open(f"{name}.signalled", "w").write(str(os.path.exists("saved")))
    os._exit(143)
signal.signal(signal.SIGTERM, leave)
for epoch in range(1, 3000):
    loss = 1 / epoch if name == "winner" else 0.5 + abs(epoch - 2) / 20
    saving = name == "saver" and epoch == 5 and open("model.pt", "wb", buffering=0)
    print(json.dumps({"epoch": epoch, "loss": 1 / epoch, "val_loss": loss}), file=log)
    while saving and not os.path.exists("disk is done"):
        saving.write(b"0")
        time.sleep(0.02)
    if saving:
        open("saved", "w").close()
        saving.close()
    time.sleep(0.02)
    if os.path.exists("enough"):
        break
"#;

#[test]
#[cfg(target_os = "linux")]
fn the_stop_s_signal_reaches_the_trainer_behind_a_wrapper_after_its_save() {
    let folder = Folder::with("train.py", DEAF_TRAINER);
    folder.write("job", "python3 train.py saver $STOPWATCH_LOG | tee copy; echo the script went on");
    let mut job = folder.start(folder.command("run -p 3 --signal TERM -- bash job"));
    job.wait_for("the signal waits");
    until("a long save", || folder.read("model.pt").len() > 75);
    folder.write("disk is done", "");
    assert_eq!((job.status(), folder.read("saver.signalled").as_str()), (0, "True"));
    assert_says(&job.output(), "the script went on");
}

#[test]
#[cfg(target_os = "linux")]
fn one_run_s_stop_signals_no_other() {
    let folder = Folder::with("train.py", DEAF_TRAINER);
    folder.write(
        "sweep",
        "mkdir runs; for name in winner loser; do python3 train.py $name runs/$name.jsonl & done; wait",
    );
    let mut job = folder.start(folder.command("run -p 3 --signal TERM --log runs/ -- bash sweep"));
    until("the signal", || folder.has("loser.signalled"));
    folder.write("enough", "");
    assert_eq!((job.status(), folder.has("winner.signalled")), (0, false));
}

#[test]
fn a_flood_of_warnings_holds_up_no_signal() {
    let folder = Folder::with(
        "trainer",
        "while :; do yes 'Warning: corrupt JPEG data' | head -n 200000; touch flooding; sleep 0.01; done",
    );
    let mut command = folder.command("run -p 3 -- sh trainer");
    let mut job = command.stdout(Stdio::null()).spawn().unwrap();
    until("the flood", || folder.has("flooding"));
    kill(pid(job.id()), Signal::SIGTERM).unwrap();
    assert_eq!(job.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
}

#[test]
fn a_bar_that_the_pattern_reads_is_kept() {
    let folder = Folder::with("trainer", r"for n in $(seq 50); do printf '\r%s%%|#| q=%s' $n $n; done; echo");
    let flags = r"--pattern 'q=(?P<val_acc>\d+)'";
    folder.run(&format!("run {flags} -- sh trainer"));
    assert_eq!(folder.check(&format!("stopwatch-runs/latest {flags}"))["evaluations"], 50);
}
