//! What fires and what is history, as a file grows, is rewritten and is rotated. The test holds the clock.

use std::time::Duration;

use serde_json::json;
use stopwatch_tui::control::{Arming, Command};
use stopwatch_tui::source::{Change, Layout, LogPath, Tail};

use crate::support::writers::{self, Row};
use crate::support::{Folder, LOG, STOP, WORKED_EXAMPLE, Watcher, assert_has, assert_says, rows, settings};

const MOMENT: Duration = Duration::from_millis(1);

pub fn watching(values: &[f64], patience: i64) -> (Folder, Watcher) {
    let folder = Folder::with(LOG, rows(1, values));
    let watcher = folder.watcher(LOG, patience);
    (folder, watcher)
}

/// Appends each line in turn, and returns how many it took to write a stop.
pub fn lines_until_stop(folder: &Folder, watcher: &mut Watcher, text: &str) -> Option<usize> {
    let stops = |line| {
        folder.append(LOG, line);
        watcher.poll();
        folder.has(STOP)
    };
    text.split_inclusive('\n').position(stops).map(|at| at + 1)
}

#[test]
fn history_never_fires_but_the_next_miss_does() {
    let (folder, mut watcher) = watching(&WORKED_EXAMPLE, 3);
    assert_eq!(
        lines_until_stop(&folder, &mut watcher, &format!("{{\"epoch\": 11, \"loss\": 0.1}}\n{}", rows(11, &[0.7]))),
        Some(2)
    );
    assert_has(
        &folder.json(STOP),
        json!({"version": 1, "reason": "patience", "metric": "val_loss", "mode": "min", "at.epoch": 11, "best.epoch": 5, "rule.patience": 3}),
    );
}

#[test]
fn a_first_row_torn_at_a_colon_is_not_taken_for_a_document() {
    let (folder, mut watcher) = watching(&[], 1);
    let text = "{\"step\": 1, \"val_loss\":{\"step\": 1, \"val_loss\": 0.5}\n";
    assert_eq!(lines_until_stop(&folder, &mut watcher, text), None);
    assert_has(&watcher.report(), json!({"metric": "val_loss", "best.value": 0.5}));
}

#[test]
fn a_torn_line_waits_for_its_end() {
    let (folder, mut watcher) = watching(&WORKED_EXAMPLE[..7], 3);
    assert_eq!(lines_until_stop(&folder, &mut watcher, "{\"epoch\": 8, \"val_loss\": 4"), None);
    assert_eq!(lines_until_stop(&folder, &mut watcher, "e-1}"), None);
    assert_has(&watcher.report(), json!({"best.value": 0.4, "wait": 0}));
}

#[test]
fn a_run_that_recovers_within_one_read_is_not_stopped() {
    let (folder, mut watcher) = watching(&WORKED_EXAMPLE[..5], 3);
    folder.append(LOG, rows(6, &[0.6, 0.7, 0.8, 0.4]));
    watcher.poll();
    assert!(!folder.has(STOP));
    assert_has(&watcher.report(), json!({"stop.epoch": 8, "tripped": false}));
}

#[test]
fn neither_a_step_back_a_repeat_an_edit_nor_an_ended_run_fires() {
    let (folder, mut watcher) = watching(&WORKED_EXAMPLE, 9);
    watcher.send(Command::Edit(settings(1, true).policy()));
    assert_eq!(lines_until_stop(&folder, &mut watcher, &(rows(10, &[0.7]) + "{\"epoch\": 9, \"loss\": 0.2}\n")), None);
    folder.append(LOG, rows(9, &[0.8]) + "{\"event\": \"end\"}\n");
    watcher.poll();
    assert!(!folder.has(STOP));
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(10, &[0.9])), Some(1));
}

#[test]
fn a_reset_zeroes_the_counter_and_survives_a_rewrite() {
    let (folder, mut watcher) = watching(&WORKED_EXAMPLE[..7], 3);
    watcher.send(Command::Reset(0));
    folder.replace(LOG, rows(1, &WORKED_EXAMPLE[..8]).replace(' ', ""));
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(9, &[0.6, 0.6])), Some(2));
    assert_eq!(folder.json(STOP)["best"]["epoch"], 5);
}

#[test]
fn a_csv_row_counts_before_its_newline_but_fires_only_after() {
    let folder = Folder::with(LOG, "epoch,val_loss\n1,0.5\n");
    let mut watcher = folder.watcher(LOG, 1);
    assert_eq!(lines_until_stop(&folder, &mut watcher, "2,0.6"), None);
    assert_has(&watcher.report(), json!({"tripped": true}));
    assert_eq!(lines_until_stop(&folder, &mut watcher, "5\n"), Some(1));
    assert_eq!(folder.json(STOP)["at"]["value"], 0.65);
}

#[test]
fn a_widened_header_is_growth() {
    let folder = Folder::with(LOG, "step,loss,val_loss\n1,1,0.5\n");
    let mut watcher = folder.watcher(LOG, 1);
    for content in ["", "step,acc,loss,val_loss\n1,,1,0.5\n", "step,acc,loss,val_loss\n1,,1,0.5\n2,0.3,1,0.6\n"] {
        assert!(!folder.has(STOP));
        folder.write(LOG, content);
        watcher.poll_after(MOMENT);
    }
    assert!(folder.has(STOP));
}

#[test]
fn a_half_written_document_keeps_the_last_good_state() {
    let document = |count: usize| {
        writers::document(
            &WORKED_EXAMPLE[..count]
                .iter()
                .zip(1..)
                .map(|(&value, step)| Row { step, values: vec![("eval_loss".to_owned(), value)] })
                .collect::<Vec<_>>(),
        )
    };
    let folder = Folder::with(LOG, document(7));
    let mut watcher = folder.watcher(LOG, 3);
    folder.write(LOG, &document(8)[..200]);
    watcher.poll();
    assert_has(&watcher.report(), json!({"evaluations": 7}));
    folder.append(LOG, &document(8)[200..]);
    watcher.poll();
    assert_eq!(folder.json(STOP)["at"]["step"], 8);
}

#[test]
fn another_log_in_its_place_is_history_however_it_lands() {
    let other = rows(1, &[0.9, 0.3, 0.4, 0.5, 0.6]);
    type Landing<'a> = &'a dyn Fn(&Folder, &mut Watcher);
    let landings: [Landing; 3] = [
        &|folder, _| folder.replace(LOG, &other),
        &|folder, watcher| {
            folder.write(LOG, "");
            watcher.poll();
            folder.append(LOG, &other);
        },
        &|folder, watcher| {
            folder.remove(LOG);
            watcher.poll();
            folder.write(LOG, &other[..90]);
            watcher.poll_after(MOMENT);
            folder.append(LOG, &other[90..]);
            watcher.poll_after(MOMENT);
        },
    ];
    for land in landings {
        let (folder, mut watcher) = watching(&WORKED_EXAMPLE[..7], 3);
        land(&folder, &mut watcher);
        watcher.poll();
        assert!(!folder.has(STOP));
        assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(6, &[0.7])), Some(1));
        assert_eq!(folder.json(STOP)["best"]["value"], 0.3);
    }
}

#[test]
fn a_slow_copy_does_not_fire_on_an_old_dip_but_a_rerun_is_stopped() {
    for (values, expected) in [(&[0.9, 0.5, 0.6, 0.7, 0.4][..], None), (&[0.9, 0.5, 0.6, 0.7, 0.8], Some(4))] {
        let (folder, mut watcher) = watching(values, 2);
        folder.write(LOG, "");
        assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(1, values)), expected);
    }
}

#[test]
fn a_large_new_file_is_given_time_to_arrive() {
    let folder = Folder::new();
    let mut watcher = folder.watcher(LOG, 3);
    folder.write(LOG, rows(1, &(1..2000).map(f64::from).collect::<Vec<_>>()));
    watcher.poll_after(MOMENT);
    folder.append(LOG, rows(2000, &[0.5]));
    watcher.poll();
    assert!(!folder.has(STOP));
}

#[test]
fn a_rotation_carries_on_the_run_with_the_old_file_s_last_rows() {
    let (folder, mut watcher) = watching(&[0.9, 0.5, 0.6], 2);
    folder.rename(LOG, "old");
    folder.write(LOG, "");
    watcher.poll();
    folder.append("old", rows(4, &[0.48]));
    watcher.poll();
    let lines = format!("{{\"epoch\": 5, \"lr\": 0.1}}\n{}", rows(5, &[0.55, 0.6]));
    assert_eq!(lines_until_stop(&folder, &mut watcher, &lines), Some(3), "{}", watcher.told());
    assert_has(&folder.json(STOP), json!({"best.epoch": 4, "at.evaluation": 6}));
}

#[test]
fn event_files_may_come_late_and_go_early() {
    let file = |first: u64, values: &[f64]| {
        writers::events(
            &values
                .iter()
                .zip(first..)
                .map(|(&value, step)| Row { step, values: vec![("val_loss".to_owned(), value)] })
                .collect::<Vec<_>>(),
            1.7e9,
        )
    };
    let folder = Folder::with("tb/events.out.tfevents.2", file(5, &[0.75]));
    let mut watcher = Watcher::new(LogPath { path: folder.path("tb"), layout: Layout::Events }, &settings(4, true));
    folder.write("tb/events.out.tfevents.1", file(1, &[0.9, 0.5, 0.6, 0.7]));
    watcher.poll();
    folder.remove("tb/events.out.tfevents.1");
    watcher.poll();
    folder.append("tb/events.out.tfevents.2", file(6, &[0.8]));
    watcher.poll();
    assert_has(&folder.json("tb.stop"), json!({"best.step": 2, "at.step": 6}));
}

#[test]
fn once_armed_the_metric_stays_until_a_new_run() {
    let scores = |values: &[f64]| rows(1, values).replace("val_loss", "val_acc");
    let folder = Folder::with(LOG, scores(&[0.5, 0.6]));
    let mut watcher = folder.watcher(LOG, 1);
    let both = "{\"epoch\": 3, \"val_acc\": 0.7, \"val_loss\": 1}\n{\"epoch\": 4, \"val_acc\": 0.8, \"val_loss\": 2}\n";
    assert_eq!(lines_until_stop(&folder, &mut watcher, both), None);
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(1, &[0.5, 0.6])), Some(2));
}

#[test]
fn a_guess_never_fires() {
    let folder = Folder::with(LOG, "");
    let mut watcher = folder.watcher(LOG, 1);
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(1, &WORKED_EXAMPLE).replace("val_", "test_")), None);
    assert!(
        matches!(watcher.status().arming(), Arming::Refused(why) if why.to_string().contains("--metric test_loss"))
    );
}

#[test]
fn nan_for_not_evaluated_yet_does_not_fire() {
    let (folder, mut watcher) = watching(&[], 2);
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(1, &[f64::NAN; 4])), None);
    assert_says(&watcher.report()["notices"].to_string(), "not evaluated");
}

#[test]
fn a_stop_that_could_not_be_written_does_not_land_on_the_next_job() {
    let (folder, mut watcher) = watching(&[0.9, 0.5], 1);
    std::fs::create_dir(folder.path(STOP)).unwrap();
    folder.append(LOG, rows(3, &[0.6]));
    watcher.poll();
    assert!(watcher.status().stop_failure().is_some());
    std::fs::remove_dir(folder.path(STOP)).unwrap();
    folder.write(LOG, "");
    watcher.poll();
    assert!(!folder.has(STOP));
}

#[test]
fn a_place_that_can_no_longer_take_a_stop_is_told_of_before_one_is_due() {
    let (folder, mut settings) = (Folder::with(LOG, rows(1, &[0.9])), settings(2, true));
    folder.write("stops/other", "");
    settings.stop_config.files = vec![folder.path("stops/STOP")];
    let mut watcher = Watcher::new(LogPath::file(folder.path(LOG)), &settings);
    folder.rename("stops", "moved");
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(2, &[0.5])), None);
    assert_says(&watcher.told(), "cannot write");
}

#[test]
fn a_table_whose_rows_begin_with_their_newline_is_stopped_a_row_late() {
    let folder = Folder::with(LOG, "epoch,val_loss");
    let mut watcher = folder.watcher(LOG, 3);
    let stops = |(value, epoch): (&f64, u32)| {
        folder.append(LOG, format!("\n{epoch},{value}"));
        watcher.poll();
        folder.has(STOP)
    };
    assert_eq!(WORKED_EXAMPLE.iter().zip(1..).position(stops), Some(8));
}

#[test]
fn a_guard_tells_of_rows_that_it_cannot_use() {
    let unplaced = "{\"step\": 9, \"loss\": 0.4}\n".to_owned()
        + &[7, 5, 6, 8].map(|at| format!("{{\"val_loss\": 0.{at}}}\n")).concat();
    for (log, words) in [
        ("epoch,val_loss\n1,0.9\n2,0.8\n3,0.7\n4,0.6,1\n5,0.5,1\n6,0.4,1\n", "wrong number of columns"),
        (&unplaced, "replaced an earlier one"),
        ("Starting\nStill going\n", "the log has no metrics"),
    ] {
        let (folder, mut watcher) = watching(&[], 3);
        assert_eq!(lines_until_stop(&folder, &mut watcher, log), None);
        assert_eq!(watcher.told().matches(words).count(), 1, "{}", watcher.told());
    }
}

#[test]
fn a_file_at_rest_is_still_known_by_both_of_its_ends() {
    let text: Vec<u8> = (0..9000).map(|at| b'a' + (at % 23) as u8).collect();
    for (changed, wanted) in [(None, Change::Grown), (Some(5), Change::Replaced), (Some(5990), Change::Replaced)] {
        let folder = Folder::with(LOG, &text[..3000]);
        let (mut tail, mut read) = (Tail::new(folder.path(LOG), None), Vec::new());
        for end in [3000, 6000] {
            folder.write(LOG, &text[..end]);
            assert_eq!(tail.look().unwrap(), Change::Grown);
            tail.read(&mut read, usize::MAX).unwrap();
            tail.rest(false);
            tail.fold();
        }
        let mut longer = text.clone();
        changed.into_iter().for_each(|at: usize| longer[at] = b'!');
        folder.write(LOG, longer);
        assert_eq!((tail.look().unwrap(), &read[..]), (wanted, &text[..6000]));
    }
}
