//! Live logs whose values would mislead a plain counter, and dead runs that resemble them. The patience is 3.

use serde_json::json;
use stopwatch_tui::control::{Arming, Command};

use crate::support::{Folder, LOG, STOP, assert_has, assert_says, rows};
use crate::tailing::{lines_until_stop, watching};

/// After how many lines an armed watch writes a stop. It must be armed still.
#[track_caller]
fn stops_after(log: &str) -> Option<usize> {
    let (folder, mut watcher) = watching(&[], 3);
    let lines = lines_until_stop(&folder, &mut watcher, log);
    assert_eq!(watcher.status().arming(), Arming::On, "{log}");
    lines
}

/// A row for each `step/loss/val_loss`.
fn steps(cells: &str) -> String {
    let row = |cell: &str| {
        let pairs = ["step", "loss", "val_loss"].into_iter().zip(cell.split('/'));
        format!("{{{}}}\n", pairs.map(|(name, value)| format!("\"{name}\": {value}")).collect::<Vec<_>>().join(", "))
    };
    cells.split(' ').map(row).collect()
}

#[test]
fn a_job_that_is_learning_goes_on() {
    let sets = [0.8, 0.6, 0.4].into_iter().flat_map(|round| [1.0, 2.0, 3.0, 4.0].map(|level| level + round));
    let sets = rows(1, &sets.collect::<Vec<_>>());
    let named = sets.lines().zip(["law", "news", "code", "chat"].iter().cycle());
    for log in [
        rows(0, &[0.0]).replace("inf", "0") + &rows(1, &[0.9, 0.8, 0.7, 0.6, 0.5]),
        rows(1, &[1.6021, 1.6021, 1.6021, 1.6021, 1.6021, 1.3]),
        rows(1, &[999.0, 999.0, 999.0, 999.0, 1.6]),
        rows(1, &[f64::INFINITY; 5]).replace("inf", "Infinity"),
        rows(1, &[0.0, 0.0, 0.0, 0.0, 0.7]).replace("val_loss", "val_acc"),
        named.map(|(row, set)| row.replace('{', &format!("{{\"dataset\": \"{set}\", ")) + "\n").collect(),
        [1, 8, 3, 6, 7, 9].map(|site| format!("Site {site} loss 0.{site} val_loss 0.{site}5\n")).concat(),
        (1..6).map(|at| format!("lr_find iter {at} loss {at}.1 val_loss {at}.2\n")).collect::<String>()
            + "epoch 1 val_loss 2.3\n",
        "epoch 1 val loss 0.9\nepoch 2 val loss 0.8\n".to_owned()
            + &(1..6).map(|at| format!("[probe] iter {at} val loss 0.5{at}\n")).collect::<String>(),
        // Two jobs in one log.
        steps("10/3.0/3.1 20/2.9/3.0 30/2.8/2.9 35/0.6/0.7 40/2.7/2.8 50/2.6/2.7 60/2.5/2.6 70/2.4/2.5"),
        // A second job under the same header.
        "loss,val_loss\n0.8,0.9\n0.5,0.6\n0.2,0.3\nloss,val_loss\n0.9,1.0\n0.8,0.9\n0.7,0.8\n0.6,0.7\n".to_owned(),
    ] {
        assert_eq!(stops_after(&log), None, "{log}");
    }
}

#[test]
fn a_job_that_is_done_is_stopped() {
    for (log, lines) in [
        (steps("1/2.34/2.32 2/2.3028/2.302585 3/2.3026/2.302585 4/2.3029/2.302585 5/2.3027/2.302585"), 5),
        (steps("1/0.9/1.0 2/0.8/NaN 3/0.7/0.8 4/0.6/NaN 5/0.5/0.6 6/30/40 7/300/400 8/3000/4000"), 8),
        (rows(1, &[0.2, 0.05, 0.0, 0.0, 0.0, 0.0]).replace("val_loss", "val_error"), 6),
        (steps("800/0.9/0.8 \"1.0k\"/0.8/0.5 \"1.2k\"/0.7/0.6 \"1.4k\"/0.6/0.7 \"1.6k\"/0.5/0.8"), 5),
    ] {
        assert_eq!(stops_after(&log), Some(lines), "{log}");
    }
}

#[test]
fn a_hold_is_told_once_and_lifts_by_itself() {
    let (folder, mut watcher) = watching(&[0.1], 3);
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(2, &[0.9, 0.8, 0.7, 0.6, 0.7, 0.8, 0.9])), Some(7));
    assert_eq!(watcher.told().matches("not stopping: val_loss has a best that stands apart").count(), 1);
}

#[test]
fn a_hold_is_overruled_from_the_next_miss_on() {
    let (folder, mut watcher) = watching(&[0.1], 3);
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(2, &[0.9, 0.8, 0.7])), None);
    watcher.send(Command::TrustCurve);
    watcher.poll();
    assert!(!folder.has(STOP));
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(5, &[0.6])), Some(1));
}

#[test]
fn a_renamed_metric_keeps_its_best_and_its_counter() {
    let (folder, mut watcher) = watching(&[0.9, 0.5, 0.6], 3);
    assert_eq!(lines_until_stop(&folder, &mut watcher, &rows(4, &[0.7, 0.8]).replace("val_loss", "val/loss")), Some(2));
    assert_has(&folder.json(STOP), json!({"metric": "val/loss", "best.epoch": 2}));
    assert_says(&watcher.told(), "val_loss goes on as val/loss");
}

#[test]
fn a_named_metric_that_goes_quiet_is_told_of() {
    let folder = crate::support::Folder::with(LOG, rows(1, &[0.9, 0.5, 0.6]));
    let guard = folder.guard("run.jsonl -p 3 --metric val_loss");
    folder.append(LOG, rows(4, &[0.7, 0.8, 0.9, 1.0]).replace("val_loss", "val_ppl"));
    guard.wait_for("val_loss has gone quiet while val_ppl goes on");
}

#[test]
fn sets_that_trip_and_recover_the_rule_in_each_round_are_one_hold() {
    let (folder, mut watcher) = watching(&[], 3);
    let values: Vec<_> = (0..20).map(|at| f64::from(2 + at % 4) - f64::from(at) / 20.0).collect();
    let named = rows(1, &values)
        .lines()
        .zip(0..)
        .map(|(row, at)| row.replace('}', &format!(", \"seed\": {}}}\n", at % 4)))
        .collect::<String>();
    assert_eq!(lines_until_stop(&folder, &mut watcher, &named), None);
    assert_eq!(watcher.told().matches("not stopping").count(), 1);
}

#[test]
fn rows_without_evaluations_are_not_called_a_dead_trainer() {
    let (folder, mut watcher) = watching(&[], 3);
    for epoch in 1..100 {
        folder
            .append(LOG, rows(epoch, &[if epoch < 4 { 1.0 / epoch as f64 } else { f64::NAN }]).replace("NaN", "null"));
        watcher.poll_after(std::time::Duration::from_secs(1));
    }
    assert_says(&watcher.told(), "rows come, but no evaluation");
}

#[test]
fn a_result_that_a_live_panel_goes_on_showing_counts_once() {
    for wrap in [" ", "\n                    "] {
        let draw = |(epoch, batch): (usize, usize)| {
            let (loss, shown) = (1.0 / (12 * epoch + batch) as f64, [1.05, 0.78, 0.6, 0.52][epoch - 1]);
            format!(
                "\r\x1b[2KEpoch {epoch}/8 ━━━━━━ {batch}/12 0:00:00 27.99it/s train_loss: {loss:.3}{wrap}val_loss: {shown:.3}"
            )
        };
        let log: String = (1..=4).flat_map(|epoch| (0..=12).map(move |batch| (epoch, batch))).map(draw).collect();
        assert_has(&Folder::with("log", log + "\n").check("log -p 3"), json!({"evaluations": 4, "stop": null}));
    }
}

#[test]
fn a_stop_among_carried_values_is_numbered_as_the_log_has_it() {
    let carried: Vec<_> =
        [0.91234, 0.71234, 0.51234, 0.61234, 0.65432, 0.69876].iter().flat_map(|&value| [value; 3]).collect();
    let report = Folder::with(LOG, rows(1, &carried)).check("run.jsonl -p 2");
    assert_has(&report, json!({"stop.epoch": 13, "stop.evaluation": 13, "stop.counted": 5, "best.evaluation": 7}));
}
