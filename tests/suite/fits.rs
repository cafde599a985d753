//! What a trainer declares in its `start` row beats what its values suggest.

use serde_json::json;

use crate::support::{Folder, LOG, STOP, assert_has, rows};
use crate::tailing::{lines_until_stop, watching};

const END: &str = "{\"event\": \"end\"}\n";

fn start(fields: &str) -> String {
    format!("{{\"event\": \"start\"{fields}}}\n")
}

#[test]
fn a_new_fit_inherits_no_best_and_a_resumed_one_does() {
    let first = rows(1, &[0.9, 0.6, 0.4]);
    for (opening, values, best) in [
        (start(r#", "id": "b", "resume": false"#), [0.45, 0.44], 5),
        (start(r#", "id": "b", "resume": true"#), [0.95, 0.9], 3),
        // With no word on it, the values decide.
        (END.to_owned() + &start(""), [0.45, 0.44], 3),
    ] {
        let log = [first.clone(), opening, rows(4, &values)].concat();
        assert_has(&Folder::with(LOG, log).check(LOG), json!({"best.epoch": best}));
    }
    let sparser =
        "{\"epoch\": 10, \"loss\": 1.1, \"val_loss\": 1.0}\n{\"epoch\": 20, \"loss\": 0.6, \"val_loss\": 0.8}\n";
    let log = [&first, END, &start(""), sparser].concat();
    assert_has(&Folder::with(LOG, log).check(LOG), json!({"best.epoch": 20, "runs.length": 2}));
}

#[test]
fn a_second_phase_gets_its_whole_patience() {
    let (folder, mut watcher) = watching(&[0.9, 0.5, 0.6, 0.7], 2);
    let phase = ["{\"event\": \"stopped\"}\n", END, &start(""), &rows(5, &[0.56, 0.57])].concat();
    assert_eq!(lines_until_stop(&folder, &mut watcher, &phase), Some(5));
}

#[test]
fn a_stop_names_its_fit_and_takes_the_place_of_another_fit_s() {
    let (folder, mut watcher) = watching(&[], 1);
    for (id, first) in [("a", 0.5), ("b", 0.7)] {
        folder.append(LOG, start(&format!(r#", "id": "{id}", "resume": false"#)));
        for (epoch, value) in [(1, first), (2, first + 0.01)] {
            folder.append(LOG, rows(epoch, &[value]));
            watcher.poll();
        }
        assert_has(&folder.json(STOP), json!({"id": id, "best.value": first}));
    }
    assert_eq!(folder.check(LOG)["id"], "b");
}

#[test]
fn a_declared_metric_and_direction_need_no_flag_and_yield_to_one() {
    let values =
        rows(1, &[0.2, 0.9, 0.5]).replace('}', ", \"wobble\": 1}").replacen("\"wobble\": 1", "\"wobble\": 7", 1);
    for (fields, flags, expected) in [
        (
            r#", "metric": "wobble", "mode": "max""#,
            "",
            json!({"metric": "wobble", "best.value": 7, "tentative": false}),
        ),
        (r#", "modes": {"val_loss": "max"}"#, "", json!({"metric": "val_loss", "best.epoch": 2})),
        (r#", "metric": "wobble", "mode": "max""#, "--metric val_loss", json!({"mode": "min", "best.epoch": 1})),
    ] {
        assert_has(&Folder::with(LOG, start(fields) + &values).check(&format!("{LOG} {flags}")), expected);
    }
}

#[test]
fn folds_under_one_count_of_steps_are_runs_of_their_own() {
    for field in ["fold", "kfold", "cv_split", "fold_num", "Fold_Idx"] {
        let fold = |fold: usize| rows(1 + 2 * fold, &[0.9, 0.5]).replace('{', &format!("{{\"{field}\": {fold}, "));
        assert_has(&Folder::with(LOG, fold(0) + &fold(1)).check(LOG), json!({"runs.length": 2, "evaluations": 2}));
    }
}
