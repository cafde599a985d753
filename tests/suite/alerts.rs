//! `--notify` and `--on-event`.

use std::time::Duration;

use nix::sys::signal::Signal;

use crate::guarding::one_miss_from_stopping;
use crate::lifetimes::{declared_trainer, start_row};
use crate::support::server::{Answer, Server};
use crate::support::{Folder, LOG, STOP, TRAINER, WORKED_EXAMPLE, assert_says, rows, until};

const NOTE: &str = "--on-event 'echo $STOPWATCH_EVENT >> events'";

fn events(server: &Server) -> Vec<String> {
    server.requests().iter().map(|request| request.json()["event"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_stop_says_which_job_on_which_host_its_best_and_where_the_weights_are() {
    let (folder, server) = (one_miss_from_stopping(), Server::start([Answer::status(200)]));
    folder.append(LOG, "{\"event\": \"checkpoint\", \"epoch\": 5, \"path\": \"/w/$(touch x)\\u001b[2J.pt\"}\n");
    let hook = "--on-event 'printenv STOPWATCH_MESSAGE > message'";
    let mut guard = folder.guard(&format!("run.jsonl -p 3 --notify {} {hook}", server.url("/topic")));
    folder.append(LOG, rows(8, &[0.58]));
    assert_eq!((guard.status(), events(&server)), (0, vec!["stopped".to_owned()]));
    let job = format!("{} on {}", folder.path(LOG).display(), stopwatch_tui::host::name());
    for text in [server.requests()[0].json()["text"].as_str().unwrap(), &folder.read("message")] {
        for words in [
            &job,
            "stop requested at epoch 8: patience ran out",
            "best val_loss 0.5000 at epoch 5",
            "weights: /w/$(touch x)",
        ] {
            assert_says(text, words);
        }
        assert!(!text.contains('\x1b') && !folder.has("x"));
    }
}

#[test]
fn each_event_is_sent_once_and_in_order_though_the_receiver_is_busy() {
    let busy = Answer::with(429, &["Retry-After: 1"], "");
    let (folder, server) = (Folder::new(), Server::start([busy].into_iter().chain(vec![Answer::status(200); 9])));
    let mut guard = folder.guard(&format!("run.jsonl -p 3 --notify {} {NOTE}", server.url("/")));
    let trainer = declared_trainer(&folder);
    folder.append(LOG, "{\"epoch\": 8, \"loss\": NaN}\n");
    guard.wait_for("loss is NaN");
    folder.append(LOG, "{\"epoch\": 9, \"loss\": NaN}\n".to_owned() + &rows(10, &[0.58]));
    guard.wait_for("stop requested");
    let mut epoch = 10;
    until("the stop to count as ignored", || {
        epoch += 1;
        folder.append(LOG, rows(epoch, &[0.7 + epoch as f64 / 1000.0]));
        guard.output().contains("is being ignored")
    });
    trainer.signal(Signal::SIGKILL);
    assert_eq!(guard.status(), 1);
    assert_eq!(events(&server), ["nan", "nan", "stopped", "ignored", "crashed"]);
    assert_eq!(folder.read("events"), "nan\nstopped\nignored\ncrashed\n");
}

#[test]
fn how_a_job_under_run_ends_is_told_once() {
    let log = format!("printf '{}{{\"event\": \"end\"}}\\n' >> $STOPWATCH_LOG", rows(1, &[0.9, 0.8]));
    for (trainer, told) in [
        (log.clone(), "finished\n"),
        (log + "; exit 3", "crashed\n"),
        ("exit 1".to_owned(), "crashed\n"),
        (TRAINER.to_owned(), "stopped\n"),
    ] {
        let folder = Folder::with("trainer", trainer);
        folder.run(&format!("run -p 3 {NOTE} -- sh trainer"));
        assert_eq!(folder.read("events"), told);
    }
}

#[test]
fn a_hold_and_a_guard_that_gives_up_are_told_and_old_news_is_not() {
    let folder =
        Folder::with(LOG, start_row(7, "far") + &rows(1, &[0.9, 0.8]) + "{\"event\": \"exit\", \"status\": 1}\n");
    assert_eq!(folder.run(&format!("guard run.jsonl -p 3 --timeout 0.05 {NOTE}")).0, 1);
    assert_eq!(folder.read("events"), "unguarded\n");

    let folder = Folder::with(LOG, rows(1, &[0.1, 0.9, 0.8]));
    let _guard = folder.guard(&format!("run.jsonl -p 3 {NOTE}"));
    folder.append(LOG, rows(4, &[0.7]));
    until("the alert", || folder.read("events") == "held\n");
}

#[test]
fn a_stall_is_told_once_for_each_silence() {
    use stopwatch_tui::control::Kind;
    use stopwatch_tui::duty::{Alerts, Duty, Receivers};
    use stopwatch_tui::monitor::{Moment, Monitor};
    let folder = one_miss_from_stopping();
    let mut monitor = Monitor::open(&[folder.path(LOG)], crate::support::settings(30, true)).unwrap();
    let command = Some(format!("echo $STOPWATCH_EVENT >> {}", folder.path("events").display()));
    let mut duty =
        Duty::new(&monitor, Kind::Guard, None, Alerts::new(Receivers { webhook: None, command }, &folder.path(LOG)));
    let start = Moment::now();
    for minutes in [0, 10, 20, 30, 200, 300] {
        if minutes == 30 {
            folder.append(LOG, rows(8, &WORKED_EXAMPLE[7..8]));
        }
        monitor.poll(start + Duration::from_mins(minutes));
        duty.tend(&mut monitor, true);
    }
    duty.close(&mut monitor);
    assert_eq!(folder.read("events"), "stalled\nstalled\n");
}

#[test]
fn a_dead_receiver_delays_no_stop_and_is_reported_at_exit() {
    let (folder, server) = (Folder::with(LOG, rows(1, &WORKED_EXAMPLE[..6])), Server::start([Answer::Silence]));
    let hook = "--on-event 'until [ ! -e run.jsonl ]; do sleep 0.1; done'";
    let mut guard = folder.guard(&format!("run.jsonl -p 3 --notify {} {hook}", server.url("/SECRET")));
    folder.append(LOG, "{\"epoch\": 7, \"loss\": NaN}\n");
    until("the first alert", || events(&server) == ["nan"]);
    folder.append(LOG, rows(8, &[0.54, 0.58]));
    assert_eq!((folder.json(STOP)["reason"].as_str(), guard.status()), (Some("patience"), 0));
    assert_eq!(guard.output().matches("2 alerts had not gone out").count(), 2, "{}", guard.output());
    assert!(!guard.output().contains("SECRET"));
}

#[test]
fn the_url_is_never_printed_stored_or_passed_on() {
    let (folder, server) = (Folder::with("trainer", format!("env{TRAINER}")), Server::start([Answer::status(404)]));
    let mut command = folder.command("run -p 3 --on-stop 'env > hook' --on-event 'env > alert' -- sh trainer");
    command.env("STOPWATCH_NOTIFY", server.url("/SECRET"));
    let mut job = folder.start(command);
    assert_eq!((job.status(), events(&server).len()), (0, 1));
    assert_says(&job.output(), "an alert by --notify failed");
    let files = walkdir::WalkDir::new(folder.path("")).into_iter().flatten();
    let stored: String = files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect();
    let mut help = folder.command("run --help");
    let help = String::from_utf8(help.env("STOPWATCH_NOTIFY", "SECRET").output().unwrap().stdout).unwrap();
    let (status, _, refusal) = folder.run("guard run.jsonl -p 3 --notify htp://SECRET");
    assert_eq!((status, [job.output(), stored, help, refusal].concat().matches("SECRET").count()), (2, 0));
}
