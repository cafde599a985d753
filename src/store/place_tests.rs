//! Sample rows for each line of the table, and the validation losses that each run is left with.

use super::*;
use crate::store::sample;

#[rustfmt::skip]
const TABLE: &[(&str, &str, &[&[f64]])] = &[
    ("a new position", "epoch 1 val_loss 9 | epoch 2 val_loss 8", &[&[9.0, 8.0]]),
    ("a checkpoint's row may be the only report", "step 3 loss 5 | checkpoint step 3 val_loss 6", &[&[6.0]]),
    ("a recap", "epoch 1 val_loss 5 | epoch 2 val_loss 7 | best epoch 1 val_loss 4", &[&[5.0, 7.0]]),

    ("no positions, and an end between", "loss 2 val_loss 5 | end | loss 3 val_loss 9", &[&[5.0], &[9.0]]),
    ("no positions, and a start between", "loss 2 val_loss 5 | start | lr 1 | loss 3 val_loss 9", &[&[5.0], &[9.0]]),
    ("no positions, and a declared resume", "loss 2 val_loss 5 | start resume true | loss 3 val_loss 9", &[&[5.0, 9.0]]),
    ("a declared new run, further on", "step 1 val_loss 5 | start resume false | step 2 val_loss 9", &[&[5.0], &[9.0]]),
    ("the same fit again", "start id a resume false | step 1 val_loss 5 | end | start id a resume false | step 2 val_loss 9", &[&[5.0, 9.0]]),
    ("a second phase", "epoch 1 loss 9 val_loss 5 | epoch 2 loss 2 val_loss 6 | end | start | epoch 3 loss 2 val_loss 7", &[&[5.0, 6.0, 7.0]]),
    ("a fresh job that evaluates less often", "step 1 loss 9 val_loss 5 | step 2 loss 3 val_loss 4 | step 4 loss 2 val_loss 4 | end | start | step 3 loss 9 val_loss 8", &[&[5.0, 4.0, 4.0], &[8.0]]),
    ("a fresh job whose first step is far on", "step 1 loss 9 val_loss 5 | step 2 loss 3 val_loss 4 | end | start | step 50 loss 3 val_loss 8", &[&[5.0, 4.0], &[8.0]]),
    ("a test after the end", "step 4 loss 2 val_loss 7 | end | step 5 val_loss 5", &[&[7.0]]),
    ("a test after the end, with no training logged", "step 4 val_loss 7 | end | step 4 val_loss 5", &[&[7.0]]),
    ("training after the end", "step 4 loss 2 val_loss 7 | end | step 5 loss 1 | step 5 val_loss 5", &[&[7.0, 5.0]]),

    ("the best weights, evaluated again", "epoch 1 loss 2 val_loss 0.52172 | epoch 2 loss 1 val_loss 0.6 | epoch 3 val_loss 0.52172", &[&[0.52172, 0.6]]),
    ("once more, with its position", "val_loss 5 | epoch 1 loss 2 val_loss 5", &[&[5.0]]),
    ("ties with no positions", "val_loss 5 | val_loss 5", &[&[5.0, 5.0]]),
    ("a frozen network with no positions", "loss 2 | val_loss 5 | loss 2 | val_loss 5", &[&[5.0, 5.0]]),
    ("twice in an epoch", "epoch 3 loss 9 | epoch 3 val_loss 6 | epoch 3 loss 8 | epoch 3 val_loss 6", &[&[6.0, 6.0]]),
    ("rounded epochs", "epoch 0.1 val_loss 6 | epoch 0.1 val_loss 5", &[&[6.0, 5.0]]),
    ("shortened steps", "step 900 val_loss 7 | step 1.0k val_loss 6 | step 1.0k val_loss 5", &[&[7.0, 6.0, 5.0]]),
    ("the end of an epoch as step -1", "epoch 0 steps 5 val_loss 7 | epoch 0 steps -1 val_loss 6 | epoch 1 steps 5 val_loss 5", &[&[7.0, 6.0, 5.0]]),
    ("every evaluation at step 0", "step 1 loss 9 | step 0 val_loss 6 | step 2 loss 8 | step 0 val_loss 5", &[&[6.0, 5.0]]),
    ("each rank prints it", "loss 2 | loss 2 | val_loss 6 | val_loss 6", &[&[6.0]]),
    ("sets with no positions", "loss 2 | val_loss 6 | val_loss 7", &[&[6.0, 7.0]]),
    ("a closing test with no position", "epoch 6 loss 2 val_loss 6 | val_loss 1", &[&[6.0]]),
    ("a position again", "epoch 6 loss 2 val_loss 6 | epoch 6 loss 2 val_loss 7", &[&[7.0]]),

    ("epochs within rounds", "round 1 epoch 1 loss 9 val_loss 7 | round 1 epoch 2 loss 5 val_loss 6 | round 2 epoch 1 loss 4 val_loss 5 | round 2 epoch 2 loss 3 val_loss 4", &[&[7.0, 6.0, 5.0, 4.0]]),
    ("epochs within named phases", "phase head epoch 1 loss 9 val_loss 7 | phase head epoch 2 loss 5 val_loss 6 | phase all epoch 1 loss 4 val_loss 5", &[&[7.0, 6.0, 5.0]]),
    ("a resume in an earlier round", "step 1 epoch 1 loss 9 val_loss 7 | step 2 epoch 2 loss 5 val_loss 6 | step 3 epoch 1 loss 4 val_loss 5 | step 2 epoch 2 loss 6 val_loss 3", &[&[7.0, 3.0]]),
    ("the next fold under one step", "step 1 epoch 1 loss 9 val_loss 7 | step 2 epoch 2 loss 5 val_loss 6 | step 3 epoch 1 loss 9 val_loss 8", &[&[7.0, 6.0], &[8.0]]),
    ("a late evaluation", "step 1 val_loss 9 | step 3 val_loss 7 | step 2 val_loss 8", &[&[9.0, 8.0, 7.0]]),
    ("a final score at step 0", "step 1 loss 3 val_loss 9 | step 2 loss 2 val_loss 7 | step 0 val_loss 5", &[&[9.0, 7.0]]),
    ("a new run's first evaluation", "step 1 loss 3 val_loss 9 | step 2 loss 2 val_loss 7 | step 0 val_loss 5 | step 1 loss 4", &[&[9.0, 7.0], &[5.0]]),
    ("a whole row, printed again", "step 1 loss 3 val_loss 9 | step 2 loss 2 val_loss 7 | step 3 loss 1 val_loss 8 | step 2 loss 2 val_loss 7", &[&[9.0, 7.0, 8.0]]),
    ("a resume that only evaluations show", "step 1 loss 3 val_loss 9 | step 2 val_loss 7 | step 3 val_loss 8 | step 4 val_loss 8 | step 2 val_loss 6 | step 3 val_loss 5", &[&[9.0, 6.0, 5.0]]),
    ("a restart", "epoch 1 loss 9 val_loss 7 | epoch 2 loss 1 val_loss 6 | epoch 1 loss 8 val_loss 5", &[&[7.0, 6.0], &[5.0]]),
    ("a resume", "epoch 1 loss 9 val_loss 7 | epoch 2 loss 5 val_loss 6 | epoch 3 loss 1 val_loss 2 | epoch 2 loss 4", &[&[7.0]]),
    ("a rank that lags", "step 1 loss 9 val_loss 7 | step 2 loss 8 val_loss 6 | step 3 loss 7 val_loss 5 | step 1 loss 9.1 val_loss 7 | step 4 loss 6 val_loss 4 | step 2 loss 8.1 val_loss 6 | step 5 loss 5 val_loss 3", &[&[7.0, 6.0, 5.0, 4.0, 3.0]]),
    ("steps and epochs in one field", "step 50 loss 9 | step 100 loss 8 | step 1 loss 8.5 val_loss 7 | step 150 loss 7 | step 200 loss 6 | step 2 loss 6.5 val_loss 6 | step 250 loss 5", &[&[7.0, 6.0]]),
    ("a runtime on training rows", "step 1 loss 9 train_runtime 3 | step 1 val_loss 7 | step 2 loss 8 train_runtime 6 | step 2 val_loss 6", &[&[7.0, 6.0]]),
];

fn values(rows: &str, name: &str) -> Vec<Vec<f64>> {
    let log = sample::log(rows);
    let id = log.catalog().find(name).unwrap();
    log.runs()
        .iter()
        .map(|run| run.get(id).map_or(Vec::new(), |series| series.values().values(0..series.len()).collect()))
        .collect()
}

#[test]
fn each_sample_goes_where_the_table_says() {
    let differs = |(what, rows, expected): &(&str, &str, &[&[f64]])| {
        let found = values(rows, "val_loss");
        (found != *expected).then(|| format!("{what}: {found:?}"))
    };
    assert_eq!(TABLE.iter().filter_map(differs).collect::<Vec<_>>(), Vec::<String>::new());
}

#[test]
fn a_series_that_restarts_alone_leaves_the_others_be() {
    let rows = "step 7 val_loss 9 | step 0 noise 1 | step 1 noise 2 | step 2 noise 3 | step 0 noise 4 | step 1 noise 5";
    assert_eq!((values(rows, "noise"), values(rows, "val_loss")), (vec![vec![4.0, 5.0]], vec![vec![9.0]]));
}

#[test]
fn a_backdated_copy_is_skipped_and_a_backdated_novelty_is_not() {
    let copy = Arrival {
        role: Role::Clock,
        lies: Lies::AtStart,
        precision: Precision::Defaulted,
        wording: Wording::Backdated,
        value: Value::Same,
        life: Life::Going,
        has_trained: true,
        carries_on: true,
        may_wait: true,
    };
    assert_eq!(
        [place(copy), place(Arrival { value: Value::New, ..copy })],
        [Place::Skip(Notice::Repeated), Place::Wait]
    );
}
