//! Frames drawn without a terminal: a snapshot of each view, and random keys at random sizes.

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use stopwatch_tui::monitor::{Moment, Monitor};
use stopwatch_tui::ui::{self, App, Look, Replay};

use crate::support::sweeps::Trial;
use crate::support::{Folder, LOG, WORKED_EXAMPLE, assert_says, project, rows, settings, until};

fn open(folder: &Folder, log: &str, arm: bool) -> App {
    show(Monitor::open(&[folder.path(log)], settings(3, arm)).unwrap())
}

fn show(mut monitor: Monitor) -> App {
    monitor.read_all();
    let mut app = App::new(monitor, Look::default(), Default::default());
    app.update(true);
    app
}

fn update(app: &mut App, later: Duration) {
    let has_read = app.poll(Moment::now() + later);
    app.update(has_read);
}

fn press(app: &mut App, keys: &str) {
    for key in keys.chars() {
        app.handle(&Event::Key(KeyEvent::from(if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) })));
    }
}

pub fn frame(app: &mut App, (width, height): (u16, u16)) -> String {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    let geometry = ui::draw(app, &mut buffer);
    app.set_geometry(geometry);
    let lines = buffer
        .content
        .chunks(width.max(1).into())
        .map(|line| line.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

fn logs() -> Folder {
    let folder = Folder::with(LOG, rows(1, &WORKED_EXAMPLE[..7]));
    folder.write("finished.jsonl", rows(1, &WORKED_EXAMPLE) + "{\"event\": \"end\"}\n");
    let step = |step: u32, shift: f64| {
        let (x, spike) = (f64::from(step) / 1000.0, if step == 1500 { 40.0 } else { 0.0 });
        let noise = f64::from(step * 7919 % 101) / 500.0;
        let evaluation = if step.is_multiple_of(200) {
            format!(", \"val_loss\": {}, \"val_acc\": {}", 1.0 / (1.0 + x) + 0.03 * x * x + shift, x / (1.0 + x))
        } else {
            String::new()
        };
        format!(
            "{{\"step\": {step}, \"loss\": {}, \"学习率\": {}{evaluation}}}\n",
            if step == 700 { f64::NAN } else { 1.0 / (1.0 + x) + noise + spike },
            1e-3 / (1.0 + x)
        )
    };
    folder.write(
        "resumed.jsonl",
        (1..2400).map(|at| step(at, 0.2)).chain((1801..3000).map(|at| step(at, 0.1))).collect::<String>(),
    );
    let bag = |bag: usize| rows(1, &WORKED_EXAMPLE[..4 + 2 * bag]).replace('{', &format!("{{\"bag\": {bag}, "));
    folder.write("bags.jsonl", (0..3).map(bag).collect::<String>());
    for (name, scale) in [("small", 1.2), ("medium", 1.0), ("large", 0.8)] {
        folder.write(
            &format!("sweep/{name}/log.jsonl"),
            rows(1, &WORKED_EXAMPLE.map(|value| value * scale)[..name.len() + 1]),
        );
    }
    for (at, level) in [0.4, 0.1, 0.9, 0.3, 0.2, 0.6].into_iter().enumerate() {
        let trial = Trial::new(level).with("lr", [0.001, 0.01, 0.1][at % 3]).with("optimizer", ["adam", "sgd"][at / 3]);
        folder.append("trials.jsonl", trial.bag("trial", at as u32).rows()[..[31, 31, 6, 31, 20, 9][at]].concat());
    }
    folder.append("trials.jsonl", "{\"event\": \"stopped\", \"trial\": 2}\n");
    let standing = "5th of 6 at 17% of the plan, and unlikely to catch up";
    let stop = serde_json::json!({"reason": "pruned", "standing": standing, "at": {"evaluation": 5}});
    folder.write("trials.jsonl.stop.2", stop.to_string());
    folder.write(
        "wild.jsonl",
        rows(1, &[1e308, -1e308, f64::NAN, 0.0, 5e-324, f64::INFINITY])
            + "{\"epoch\": 1e300, \"val_loss\": 1, \"timestamp\": -1e300}\n",
    );
    folder.write("empty.jsonl", "");
    folder
}

/// Runs in a child whose working directory holds the logs, so that no frame shows a temporary path.
#[test]
fn each_view_looks_as_it_did() {
    if std::env::var_os("AMONG_LOGS").is_none() {
        let folder = logs();
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child
            .arg("each_view_looks_as_it_did")
            .env("AMONG_LOGS", "1")
            .env("INSTA_WORKSPACE_ROOT", project(""))
            .current_dir(folder.path(""));
        let output = child.output().unwrap();
        return assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    let views = [
        ("live", LOG, ""),
        ("finished", "finished.jsonl", ""),
        ("dense", "resumed.jsonl", ""),
        ("zoomed", "resumed.jsonl", "hhh++]y"),
        ("metrics", "resumed.jsonl", "ml"),
        ("enlarged", "resumed.jsonl", "m/acc\n\n"),
        ("bags", "bags.jsonl", ""),
        ("runs", "sweep", "j"),
        ("trials", "trials.jsonl", "G"),
        ("against", "trials.jsonl", "bj"),
        ("whatif", "finished.jsonl", "wjj"),
        ("edit", LOG, "e5"),
        ("metric", "resumed.jsonl", "Mj"),
        ("stop", LOG, "s"),
        ("info", "resumed.jsonl", "i"),
        ("help", LOG, "?"),
        ("replay", "finished.jsonl", "llllll"),
    ];
    for (name, log, keys) in views {
        // Every log is from the future, so that its age is "just now" however slow the test is.
        let files = walkdir::WalkDir::new(log).into_iter().map(|entry| entry.unwrap().into_path());
        files.for_each(|file| {
            std::fs::File::open(file)
                .unwrap()
                .set_modified(std::time::SystemTime::now() + Duration::from_secs(9999))
                .unwrap()
        });
        let mut settings = settings(3, log == LOG);
        (settings.rule.prune, settings.rule.preview) = (log == "trials.jsonl", log == "trials.jsonl");
        let mut app = show(Monitor::open(&[log.into()], settings).unwrap());
        if name == "replay" {
            app = app.replaying(Replay::new(1.0, true, Instant::now()));
        }
        for key in keys.chars() {
            frame(&mut app, (80, 24));
            press(&mut app, &key.to_string());
        }
        for size in [(80, 24), (160, 48)] {
            insta::assert_snapshot!(format!("{name}_{}x{}", size.0, size.1), frame(&mut app, size));
        }
    }
}

#[test]
fn random_keys_and_sizes_bring_neither_a_panic_nor_a_stop() {
    let (mut random, folder) = (fastrand::Rng::with_seed(8), logs());
    let files = || walkdir::WalkDir::new(folder.path("")).into_iter().count();
    let before = files();
    let special = [
        KeyCode::Left,
        KeyCode::Right,
        KeyCode::Up,
        KeyCode::Down,
        KeyCode::Enter,
        KeyCode::Esc,
        KeyCode::Tab,
        KeyCode::BackTab,
        KeyCode::PageDown,
        KeyCode::End,
        KeyCode::Backspace,
    ];
    let gestures = [
        MouseEventKind::ScrollUp,
        MouseEventKind::ScrollDown,
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::Drag(MouseButton::Left),
    ];
    for (round, log) in [
        LOG,
        "finished.jsonl",
        "resumed.jsonl",
        "bags.jsonl",
        "sweep",
        "trials.jsonl",
        "wild.jsonl",
        "empty.jsonl",
        "missing",
    ]
    .repeat(2)
    .into_iter()
    .enumerate()
    {
        let mut app = open(&folder, log, true);
        if round >= 9 {
            app = app.replaying(Replay::new(1.0, false, Instant::now()));
        }
        let mut size = (80, 24);
        for _ in 0..500 {
            let shown = frame(&mut app, size);
            let key = match random.char(' '..='~') {
                // Saying yes is how a stop is meant to happen, and pictures go to the working directory.
                'y' | 'Y' | 'A' if size.0 < 40 || size.1 < 12 || shown.contains("Stop ") => 'n',
                'p' | 'P' => '界',
                key => key,
            };
            match random.u8(..10) {
                0 => {
                    size = [(random.u16(..12), random.u16(..8)), (random.u16(..130), random.u16(..40)), (80, 24)]
                        [random.usize(..3)]
                }
                1 => app.handle(&Event::Mouse(MouseEvent {
                    kind: *random.choice(&gestures).unwrap(),
                    column: random.u16(..90),
                    row: random.u16(..30),
                    modifiers: KeyModifiers::NONE,
                })),
                2..5 => app.handle(&Event::Key((*random.choice(&special).unwrap()).into())),
                _ => press(&mut app, &key.to_string()),
            }
            update(&mut app, Duration::ZERO);
        }
    }
    assert_eq!(files(), before);
}

#[test]
fn thinning_hides_neither_a_spike_nor_a_nan_nor_the_best() {
    let row = |step: u32| {
        format!(
            "{{\"step\": {step}, \"val_loss\": {}}}\n",
            [(70_001, "900"), (20_002, "NaN"), (40_003, "0.5")]
                .iter()
                .find(|odd| odd.0 == step)
                .map_or(format!("1.{}", step % 7), |odd| odd.1.to_owned())
        )
    };
    let mut app = open(&Folder::with(LOG, (1..100_000).map(row).collect::<String>()), LOG, false);
    let shown = frame(&mut app, (100, 30));
    ["▲", "×", "◆", "cut off"].into_iter().for_each(|mark| assert_says(&shown, mark));
    press(&mut app, "f");
    assert_says(&frame(&mut app, (100, 30)), "800┤");
}

#[test]
fn looking_at_a_series_does_not_change_the_watched_one() {
    let mut app = open(&logs(), "resumed.jsonl", true);
    press(&mut app, "m/acc\n\n");
    assert_says(&frame(&mut app, (100, 30)), "━ val_acc");
    assert_eq!(app.monitor().status(0).latest().unwrap().metric(), Some("val_loss"));
}

#[test]
fn a_log_that_stops_growing_is_called_stalled() {
    let folder = logs();
    let mut app = open(&folder, LOG, true);
    folder.append(LOG, "{\"epoch\": 8, \"loss\": 0.1}\n");
    update(&mut app, Duration::ZERO);
    update(&mut app, Duration::from_secs(3600));
    assert_says(&frame(&mut app, (100, 30)), "stalled");
}

#[test]
fn the_manual_lists_the_keys_as_they_are() {
    assert_says(&std::fs::read_to_string(project("docs/keys.md")).unwrap(), &ui::keys::markdown());
}

/// The names in the table, from the top.
fn listed(app: &mut App) -> String {
    let frame = frame(app, (120, 40));
    let rows = frame.lines().take_while(|line| !line.starts_with('╰')).filter_map(|line| line.split("trial ").nth(1));
    rows.filter_map(|rest| rest.split(' ').next()).collect()
}

#[test]
fn the_table_sorts_and_filters_by_settings() {
    let mut app = open(&logs(), "trials.jsonl", false);
    for (keys, expected) in [("", "143052"), ("v", "301452"), ("v", "102435"), ("/lr>0.001 optimizer=sgd\n", "45")] {
        press(&mut app, keys);
        assert_eq!(listed(&mut app), expected, "{keys}");
    }
}

#[test]
fn marked_runs_are_stopped_together_and_no_others() {
    let folder = logs();
    let mut app = open(&folder, "trials.jsonl", false);
    press(&mut app, "* /lr>0.001\ns");
    assert_says(&frame(&mut app, (120, 40)), "Stop 2 marked runs?");
    press(&mut app, "y");
    let stops: Vec<_> = folder.names().into_iter().filter(|name| name.contains(".stop")).collect();
    assert_eq!(stops, ["trials.jsonl.stop.2", "trials.jsonl.stop.4", "trials.jsonl.stop.5"]);
}

#[test]
fn one_axis_shows_one_metric() {
    let folder = Folder::with("runs/loss.jsonl", Trial::new(0.1).whole());
    folder.write("runs/loss2.jsonl", Trial::new(0.15).whole());
    folder.write("runs/score.jsonl", Trial::new(900.0).metric("val_accuracy").whole());
    let mut app = open(&folder, "runs", false);
    for (keys, is_of_score) in [("", false), ("G", true), ("*", true), ("k", false)] {
        press(&mut app, keys);
        let frame = frame(&mut app, (120, 40));
        let chart = frame.split_once('╰').unwrap().1;
        assert_eq!((chart.contains("900"), chart.contains(" 0.20")), (is_of_score, !is_of_score), "{frame}");
    }
}

#[test]
fn a_long_run_is_tried_in_slices_to_the_same_end() {
    let value = |at: u32| 0.4 + (f64::from(at) / 60_000.0 - 0.6).powi(2) + f64::from(at * 7919 % 101) / 1e4;
    let folder = Folder::with(LOG, rows(1, &(0..60_000).map(value).collect::<Vec<_>>()));
    let wanted = |flags: &str| folder.check(&format!("{LOG} {flags}"))["stop"]["epoch"].as_f64().unwrap();
    for (keys, flags) in [("w", "--auto"), ("e9000", "--patience 9000")] {
        let mut app = open(&folder, LOG, false);
        press(&mut app, keys);
        let place = format!("epoch {}", stopwatch_tui::text::position(wanted(flags)));
        until(&place, || {
            update(&mut app, Duration::ZERO);
            frame(&mut app, (160, 48)).contains(&place)
        });
    }
}

#[test]
fn training_shows_through_validation_and_a_finished_wait_is_not_shaded() {
    let row =
        |(value, epoch): (&f64, u32)| format!("{{\"epoch\": {epoch}, \"loss\": {value}, \"val_loss\": {value}}}\n");
    let log = WORKED_EXAMPLE.iter().zip(1..).map(row).collect::<String>() + "{\"event\": \"end\"}\n";
    let mut buffer = Buffer::empty(Rect::new(0, 0, 60, 24));
    let _ = ui::draw(&open(&Folder::with(LOG, log), LOG, false), &mut buffer);
    let dots =
        buffer.content.iter().filter(|cell| cell.symbol().starts_with(|c| ('\u{2801}'..='\u{28ff}').contains(&c)));
    assert_eq!(dots.map(|cell| cell.fg).collect::<std::collections::HashSet<_>>().len(), 2);
    assert!(buffer.content.iter().filter(|cell| cell.symbol() == "·").count() < 3);
}

#[test]
fn the_four_questions_are_answered_at_80x24() {
    let start = |more: &str| format!("{{\"event\": \"start\", \"id\": \"a\"{more}}}\n");
    let timed = |values: &[f64]| {
        let dated = |(row, at): (&str, usize)| row.replace('}', &format!(", \"elapsed\": {}}}\n", at * 120));
        rows(1, values).lines().zip(0..).map(dated).collect::<String>()
    };
    let (planned, calm) = (start(", \"total_epochs\": 10"), [1.0, 0.8, 0.7, 0.64, 0.6, 0.58, 0.57, 0.55, 0.54]);
    let saved = "{\"event\": \"checkpoint\", \"epoch\": 5, \"path\": \"gone.pt\"}\n";
    for (log, is_armed, answers) in [
        (
            planned.clone() + &timed(&WORKED_EXAMPLE[..4]),
            true,
            ["Yes: new best at epoch 4", "In 12 min", "Yes, while this screen is open", "Those of epoch 4"],
        ),
        (
            planned.clone() + &timed(&WORKED_EXAMPLE[..7]),
            true,
            ["No: overfitting", "At the next epoch", "Yes, while this screen is open", "Those of epoch 5"],
        ),
        (
            planned + &timed(&WORKED_EXAMPLE[..9]) + saved,
            false,
            ["no new best for 4 epochs", "In 2 min", "No: nothing will stop it", "gone.pt ✗ missing"],
        ),
        (
            rows(1, &WORKED_EXAMPLE[..6]),
            true,
            ["Maybe: only a short pause", "When it stops improving", "Only if the trainer listens", "Those of epoch 5"],
        ),
        (
            rows(1, &[&calm[..], &[2.0]].concat()),
            false,
            ["Unclear: spike at epoch 10", "Unknown: the log has no plan", "No: nothing", "Those of epoch 9"],
        ),
        (
            rows(1, &[&calm[..], &[0.541, 0.542, 0.543]].concat()),
            false,
            ["No: it has levelled off", "Unknown: the log has no plan", "No: nothing", "Those of epoch 9"],
        ),
        (
            rows(1, &calm) + "{\"event\": \"end\"}\n",
            false,
            ["Yes, up to its end", "Finished at epoch 9", "No need: it has ended", "Those of epoch 9"],
        ),
    ] {
        let shown = frame(&mut open(&Folder::with(LOG, log), LOG, is_armed), (80, 24));
        answers.into_iter().for_each(|answer| assert_says(&shown, answer));
    }
}

#[test]
fn among_hundreds_of_runs_a_row_changes_at_once_and_the_order_soon_after() {
    let folder = Folder::new();
    (0..400).for_each(|at| folder.write(&format!("runs/{at:03}.jsonl"), rows(1, &[9.0, 1.0 + f64::from(at)])));
    let mut app = open(&folder, "runs", false);
    let place_of = |app: &mut App, words: &str| frame(app, (120, 40)).find(words).unwrap();
    assert!(place_of(&mut app, " 000.jsonl") < place_of(&mut app, " 003.jsonl"));
    folder.append("runs/003.jsonl", rows(3, &[0.125]));
    until("the new best", || {
        update(&mut app, Duration::ZERO);
        frame(&mut app, (120, 40)).contains("0.1250")
    });
    update(&mut app, Duration::from_secs(1));
    assert!(place_of(&mut app, " 003.jsonl") < place_of(&mut app, " 000.jsonl"));
    press(&mut app, "/399");
    assert_says(&frame(&mut app, (120, 40)), "1-1 of 1 matching");
}

#[test]
fn an_edit_is_not_judged_by_a_log_that_was_replaced_under_the_editor() {
    let folder = Folder::with(LOG, rows(1, &WORKED_EXAMPLE));
    let mut app = open(&folder, LOG, false);
    press(&mut app, "e9");
    folder.replace(LOG, rows(1, &[9.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 8.5, 8.75]));
    (1..3).for_each(|seconds| update(&mut app, Duration::from_secs(seconds)));
    press(&mut app, "\n");
    assert_eq!(app.monitor().status(0).latest().unwrap().best().unwrap().evaluation, 2);
}
