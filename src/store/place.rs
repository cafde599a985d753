//! Where a point goes. Every rule for resumes and repeats is in the one table of [`place`].

use super::Notice;
use crate::format::{Precision, Wording};

/// What a point's series can say of its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The training loss, which shows how far training has come.
    Clock,
    /// An evaluation in a run that logs no training, where it has to serve as the clock.
    Leading,
    Evaluation,
    Other,
}

/// Where a point lies among those that its series has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lies {
    Ahead,
    AtLast,
    /// Behind the last, where the series has no point.
    Between,
    OnEarlier,
    /// Behind the last, and no further on than the run's first row.
    AtStart,
    /// In an earlier epoch, but at a later step or in a new stage.
    NextRound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    New,
    /// That of the point at its position or, ahead, of a last point that had no position of its own.
    Same,
    /// The series' lowest or highest, to more digits than chance gives.
    Extreme,
}

/// What the trainer last said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Going,
    Ended,
    /// It started again without saying whether it resumes, after an end or in a log with no positions.
    Restarted,
}

/// All that decides where a point goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    pub role: Role,
    pub lies: Lies,
    /// Of this point's position. Also `Rounded` where the series is known to have several points to a position.
    pub precision: Precision,
    pub wording: Wording,
    pub value: Value,
    pub life: Life,
    /// The clock has moved on since the series' last point.
    pub has_trained: bool,
    /// The row's values and position go on from the run's, as a new training's do not.
    pub carries_on: bool,
    /// A step back is not believed yet: see [`super::waiting`].
    pub may_wait: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Append,
    Replace,
    Insert,
    Skip(Notice),
    /// Until its series goes on, which drops it, or steps back again, which confirms it.
    Wait,
    /// Its series alone loses the points from here on.
    Rewind,
    /// Every series loses the points from here on.
    Resume,
    /// The run goes on, and its epochs count from the start again.
    NextPhase,
    NewRun,
}

/// The first line that fits decides. In the samples, `loss` is the clock and the last row is the one placed.
#[rustfmt::skip]
pub fn place(point: Arrival) -> Place {
    use {Lies::*, Life::*, Precision::*, Role::*, Value::*, Wording::*};
    let Arrival { role, lies, precision, wording, value, life, has_trained, carries_on, may_wait } = point;
    match (role, lies, precision) {
        // Rows that only repeat.
        //   step 3 loss 0.5 | {"event": "checkpoint", "step": 3, "val_loss": 0.6}    its only report
        (Leading | Evaluation, Ahead, Exact) if wording == Recap && life == Going => Place::Append,
        //   epoch 9 val_loss 0.7 | Best model: epoch 4 val_loss 0.5
        _ if wording == Recap => Place::Skip(Notice::Repeated),
        //   10:00 step 0 val_loss 1.2 | 10:05 step 1 val_loss 0.6 | 10:00 step 0 val_loss 1.2
        (_, AtLast | OnEarlier | AtStart, _) if wording == Backdated && value == Same => Place::Skip(Notice::Repeated),

        // After an end or a new start.
        //   val_loss 0.5 | end | loss 2.3                                            no positions
        (Clock | Leading, _, Missing) if life != Going => Place::NewRun,
        (_, _, Missing) if life == Restarted => Place::NewRun,
        //   step 700 loss 0.1 | end | start | step 500 loss 2.3
        (Clock | Leading | Evaluation, _, _) if life == Restarted && !carries_on => Place::NewRun,
        //   step 400 val_loss 0.7 | end | step 400 val_loss 0.5                      the best weights, tested
        (Evaluation | Other, Ahead | AtLast | Between, _) | (Leading, AtLast | Between, _) if life == Ended => {
            Place::Skip(Notice::Repeated)
        }

        // Going on, or staying.
        //   epoch 4 val_loss 0.52172 | ... | epoch 6 val_loss 0.63 | epoch 7 val_loss 0.52172
        (Evaluation, Ahead | AtLast, _) if value == Extreme && !has_trained => Place::Skip(Notice::Repeated),
        //   val_loss 0.5 | epoch 1 val_loss 0.5                                      once more, with its position
        (Leading | Evaluation, Ahead, _) if value == Same => Place::Replace,
        (_, Ahead, _) => Place::Append,
        //   loss 0.9 | loss 0.9                                                      no positions
        (Clock | Leading, AtLast, Missing | Defaulted) => Place::Append,
        //   epoch 3 loss 0.9 | epoch 3 loss 0.8                                      many rows to an epoch
        (Clock | Leading, AtLast, Rounded) | (Clock, AtLast, Inherited) if value != Same => Place::Append,
        //   epoch 3 val_loss 0.6 | epoch 3 loss 0.8 | epoch 3 val_loss 0.6           twice in an epoch
        (Evaluation | Other, AtLast, Rounded | Inherited | Defaulted | Missing) if has_trained => Place::Append,
        //   val loss 0.6 | val loss 0.6                                              each rank prints it
        (_, AtLast, _) if value == Same => Place::Skip(Notice::Repeated),
        //   val loss 0.6 | val loss 0.7                                              no positions
        (_, AtLast, Missing | Defaulted) => Place::Append,
        //   epoch 6 val_loss 0.6 | val_loss 0.1                                      a closing test
        (_, AtLast, Inherited) => Place::Skip(Notice::Repeated),
        //   epoch 6 val_loss 0.6 | epoch 6 val_loss 0.7
        (_, AtLast, _) => Place::Replace,

        // Going back.
        //   round 1 epoch 3 loss 0.5 | round 2 epoch 1 loss 0.4
        (Clock | Leading | Evaluation, NextRound, _) if carries_on => Place::NextPhase,
        //   step 300 epoch 3 loss 0.5 | step 301 epoch 1 loss 2.3                    the next fold
        (Clock | Leading | Evaluation, NextRound, _) => Place::NewRun,
        //   step 3 val_loss 0.7 | step 2 val_loss 0.8                                a late evaluation
        (Leading | Evaluation | Other, Between, _) => Place::Insert,
        //   step 8 val_loss 0.7 | step 0 val_loss 0.5                                a final score, or a new run's first
        _ if may_wait => Place::Wait,
        //   step 9 batch_acc 0.7 | step 0 batch_acc 0.8 | step 1 batch_acc 0.6
        (Other, _, _) => Place::Rewind,
        //   epoch 9 loss 0.1 | epoch 1 loss 2.3
        (_, AtStart, _) => Place::NewRun,
        //   epoch 9 loss 0.1 | epoch 6 loss 0.2
        (_, Between | OnEarlier, _) => Place::Resume,
    }
}

#[cfg(test)]
#[path = "place_tests.rs"]
mod tests;
