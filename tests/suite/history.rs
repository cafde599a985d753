//! Old evaluations that arrive as if they were new. A dip that the job came out of must not stop it.

use std::io::{Seek, SeekFrom, Write};
use std::time::Duration;

use serde_json::json;
use stopwatch_tui::monitor::Origin;
use stopwatch_tui::source::LogPath;

use crate::support::{Folder, LOG, STOP, Watcher, assert_has, rows, settings};
use crate::tailing::{lines_until_stop, watching};

/// Patience 2 trips at epochs 4 and 5.
const DIP: [f64; 7] = [1.0, 0.8, 0.82, 0.83, 0.84, 0.7, 0.6];

/// Adds the pieces with a pause after each, and then expects a stop at the job's own second miss.
#[track_caller]
fn assert_only_new_misses_stop(folder: &Folder, watcher: &mut Watcher, pieces: Vec<String>, pause: Duration) {
    for piece in pieces {
        folder.append(LOG, piece);
        watcher.poll_after(pause);
    }
    watcher.poll();
    assert_eq!(lines_until_stop(folder, watcher, &rows(8, &[0.62, 0.64])), Some(2), "{}", watcher.told());
    assert_has(&folder.json(STOP), json!({"best.epoch": 7}));
}

fn lines(text: &str) -> Vec<String> {
    text.split_inclusive('\n').map(str::to_owned).collect()
}

#[test]
fn a_history_logged_again_at_any_pace() {
    for pause in [Duration::from_millis(1), Duration::from_secs(30)] {
        let (folder, mut watcher) = watching(&DIP, 2);
        assert_only_new_misses_stop(&folder, &mut watcher, lines(&rows(1, &DIP)), pause);
    }
}

#[test]
fn last_week_s_rows_copied_into_a_new_log() {
    let (folder, mut watcher) = watching(&[], 2);
    let last_week = jiff::Timestamp::now().as_second() - 7 * 86_400;
    let dated = |(row, at): (String, i64)| row.replace('}', &format!(", \"time\": {}}}", last_week + 900 * at));
    let pieces = lines(&rows(1, &DIP)).into_iter().zip(0..).map(dated).collect();
    assert_only_new_misses_stop(&folder, &mut watcher, pieces, Duration::from_millis(50));
}

#[test]
fn a_backlog_that_comes_slowly_in_torn_pieces() {
    let (folder, mut watcher) = watching(&[], 2);
    let backlog = rows(1, &DIP).replace('}', &format!(", \"note\": \"{}\"}}", "1 ".repeat(400)));
    let pieces = backlog.as_bytes().chunks(1000).map(|piece| String::from_utf8_lossy(piece).into_owned()).collect();
    assert_only_new_misses_stop(&folder, &mut watcher, pieces, Duration::from_millis(300));
}

#[test]
fn a_log_trimmed_back_to_its_checkpoint() {
    let (folder, mut watcher) = watching(&DIP, 2);
    folder.replace(LOG, rows(1, &DIP[..5]));
    watcher.poll();
    assert!(!folder.has(STOP));
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(6, &[0.85])), Some(1));
}

#[test]
fn rows_that_land_in_a_hole_are_waited_for_and_read() {
    let (folder, mut watcher) = watching(&[0.9, 0.6, 0.7], 2);
    let (offset, late) = (folder.read(LOG).len(), rows(4, &[0.55]));
    folder.append(LOG, "\0".repeat(late.len()) + &rows(5, &[0.65]));
    watcher.poll_after(Duration::from_secs(1));
    assert!(!folder.has(STOP) && watcher.told().contains("zeros"), "{}", watcher.told());
    let mut file = std::fs::File::options().write(true).open(folder.path(LOG)).unwrap();
    file.seek(SeekFrom::Start(offset as u64)).and_then(|_| file.write_all(late.as_bytes())).unwrap();
    watcher.poll();
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(6, &[0.7])), Some(1));
    assert_has(&folder.json(STOP), json!({"best.epoch": 4, "at.epoch": 6}));
}

#[test]
fn a_table_that_is_rotated_goes_on_under_its_old_header() {
    let folder = Folder::with(LOG, "epoch,loss,val_loss\n1,0.9,0.9\n2,0.8,0.5\n3,0.7,0.6\n");
    let mut watcher = folder.watcher(LOG, 3);
    folder.write(LOG, "");
    watcher.poll();
    assert_eq!(lines_until_stop(&folder, &mut watcher, "4,0.6,0.7\n5,0.5,0.8\n"), Some(2));
    assert_has(&folder.json(STOP), json!({"best.epoch": 2}));
}

#[test]
fn a_stopped_run_that_is_copied_into_a_guarded_folder_runs_no_command() {
    let folder = Folder::with(LOG, rows(1, &DIP[..4]));
    folder.write(STOP, r#"{"version": 1, "reason": "patience", "time": "2021-03-04T05:06:07.000Z"}"#);
    let mut settings = settings(2, true);
    settings.stop_config.command = Some("true".to_owned());
    let mut watcher = Watcher::arriving(LogPath::file(folder.path(LOG)), &settings, Origin::FoundLater);
    assert!(watcher.told().contains("was already there") && !watcher.status().is_running_command());
    assert!(!watcher.told().contains("command"), "{}", watcher.told());
    folder.remove(STOP);
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(5, &[0.9])), Some(1));
}

#[test]
fn a_trainer_that_is_never_quiet_is_no_copy() {
    let overfits: Vec<_> = (0..400).map(|at| 0.5 + f64::from(at) / 1000.0).collect();
    let table: String = overfits.iter().zip(1..).map(|(value, epoch)| format!("{epoch},{value}\n")).collect();
    let half_lines = overfits.iter().zip(2..).map(|(value, next)| format!(" val_loss {value}\nEpoch {next}"));
    let blocks =
        rows(1, &overfits).as_bytes().chunks(1024).map(|block| String::from_utf8_lossy(block).into()).collect();
    for (what, old, pieces, due) in [
        ("half lines", String::new(), ["Epoch 1".to_owned()].into_iter().chain(half_lines).collect(), 4),
        ("a table", String::new(), lines(&format!("epoch,val_loss\n{table}")), 4),
        ("a seeded re-run", rows(1, &overfits[..9]), lines(&rows(1, &overfits)), 3),
        ("full buffers, for which it waits 2.5 s", String::new(), blocks, 8),
    ] {
        let folder = Folder::with(LOG, old);
        let mut watcher = folder.watcher(LOG, 2);
        let stops = |piece: &String| {
            folder.append(LOG, piece);
            watcher.poll_after(Duration::from_millis(400));
            folder.has(STOP)
        };
        assert_eq!(pieces.iter().position(stops).map(|at| at + 1), Some(due), "{what}");
    }
}

#[test]
fn a_file_that_keeps_only_its_last_rows_is_one_run() {
    let all = lines(&rows(1, &crate::support::WORKED_EXAMPLE));
    let (folder, mut watcher) = watching(&crate::support::WORKED_EXAMPLE[..3], 3);
    let stops = |window: &[String]| {
        folder.replace(LOG, window.concat());
        watcher.poll();
        folder.has(STOP)
    };
    assert!(all.windows(3).any(stops), "{}", watcher.told());
    assert_has(&folder.json(STOP), json!({"at.epoch": 8, "best.epoch": 5}));
}
