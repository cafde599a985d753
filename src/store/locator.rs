//! Where a run is, and the parts of a row's position that follow from the rows before it.

use rustc_hash::FxHashMap;

use super::Position;
use crate::format::number::is_whole;
use crate::format::{Precision, Stamp, Tag};

/// Past this many stages, none is taken for new.
const MOST_STAGES: usize = 4096;

#[derive(Clone, Default)]
pub(super) struct Locator {
    /// The furthest position since the last resume.
    frontier: Position,
    /// Of the newest evaluation.
    evaluated: Position,
    /// The step of the first training row, and the highest of any row.
    first_step: Option<f64>,
    highest_step: Option<f64>,
    /// The epoch that training rows are in, where only evaluations give one and steps restart.
    implied_epoch: Option<f64>,
    /// The step at which each phase after the first began, and the phase that each stage came in.
    phase_steps: Vec<Option<f64>>,
    stages: FxHashMap<Tag, u32>,
    steps_restart: bool,
    has_fractional_epochs: bool,
}

impl Locator {
    pub fn frontier(&self) -> Position {
        self.frontier
    }

    /// Steps count from the start in each epoch.
    pub fn steps_restart(&self) -> bool {
        self.steps_restart
    }

    pub fn has_fractional_epochs(&self) -> bool {
        self.has_fractional_epochs
    }

    /// The stamp with its position made whole. `trains` says whether its row has a point of the clock.
    #[inline(always)]
    pub fn locate(&self, mut stamp: Stamp, trains: bool) -> Stamp {
        let (own, frontier) = (stamp.position, self.frontier);
        match (own.epoch(), own.step()) {
            (None, None) if frontier.is_known() => (stamp.position, stamp.precision) = (frontier, Precision::Inherited),
            (None, None) => stamp.precision = Precision::Missing,
            // {"epoch": 4, "step": 900, "loss": 0.5}
            // {"step": 4, "mAP": 0.3}                    MMEngine puts the epoch in the step field
            (None, step) if !trains && step == frontier.epoch() && step < frontier.step() => stamp.position = frontier,
            (None, Some(step)) if trains => stamp.position = own.with_epoch(self.epoch_of(step)),
            (Some(epoch), None)
                if stamp.precision == Precision::Exact && (self.has_fractional_epochs || !is_whole(epoch)) =>
            {
                stamp.precision = Precision::Rounded;
            }
            _ => {}
        }
        if !self.phase_steps.is_empty() {
            stamp.position = stamp.position.in_phase(self.phase_of(&stamp));
        }
        stamp
    }

    /// Steps that restart right after an epoch's evaluation are the next epoch's. If the job restarted
    /// instead, its evaluations will show that.
    ///
    /// `step 100 loss 0.5 | epoch 1 val_loss 0.6 | step 50 loss 0.4`
    #[inline]
    fn epoch_of(&self, step: f64) -> Option<f64> {
        let epoch = self.evaluated.epoch().filter(|_| self.evaluated.step().is_none())?;
        let restarts = self.frontier.step().is_none() && self.first_step.is_some_and(|first| step <= first);
        (restarts || self.implied_epoch.is_some()).then_some(epoch + 1.0)
    }

    /// The current phase, unless the row's stage or step belongs to an earlier one.
    fn phase_of(&self, stamp: &Stamp) -> u32 {
        let by_stage = stamp.stage.and_then(|stage| self.stages.get(&stage).copied());
        let is_reached =
            |first: &&Option<f64>| first.zip(stamp.position.step()).is_none_or(|(first, step)| first <= step);
        by_stage.unwrap_or_else(|| self.phase_steps.iter().take_while(is_reached).count() as u32)
    }

    /// Whether something other than the epoch shows that the row is further on than any before it.
    pub fn is_further(&self, stamp: &Stamp) -> bool {
        let is_new = |stage| (1..MOST_STAGES).contains(&self.stages.len()) && !self.stages.contains_key(&stage);
        self.is_past_every_step(stamp) || stamp.stage.is_some_and(is_new)
    }

    fn is_past_every_step(&self, stamp: &Stamp) -> bool {
        !self.steps_restart && self.highest_step.is_some() && stamp.position.step() > self.highest_step
    }

    pub fn begin_phase(&mut self, stamp: &Stamp) {
        self.phase_steps.push(stamp.position.step().filter(|_| self.is_past_every_step(stamp)));
    }

    /// A row has been added at its located position.
    #[inline(always)]
    pub fn visit(&mut self, stamp: &Stamp, trains: bool) {
        let (new, old) = (stamp.position, self.frontier);
        if let Some(epoch) = new.epoch() {
            self.has_fractional_epochs = self.has_fractional_epochs || !is_whole(epoch);
            self.steps_restart |= trains
                && old.epoch().is_some_and(|old| epoch > old)
                && new.step().zip(old.step()).is_some_and(|(new, old)| new < old);
        }
        if trains && self.first_step.is_none() {
            self.first_step = new.step();
        }
        if new.step() > self.highest_step {
            self.highest_step = new.step();
        }
        if let Some(stage) = stamp.stage.filter(|_| self.stages.len() < MOST_STAGES) {
            self.stages.entry(stage).or_insert(new.phase());
        }
        if new.is_known() && !new.is_before(old) {
            self.frontier = new;
        }
    }

    pub fn evaluate_at(&mut self, position: Position) {
        self.evaluated = position;
    }

    /// Returns whether this is the first epoch that had to be implied.
    pub fn imply(&mut self, epoch: f64) -> bool {
        self.steps_restart = true;
        self.implied_epoch.replace(epoch).is_none()
    }

    pub fn go_back_to(&mut self, position: Position) {
        self.phase_steps.truncate(position.phase() as usize);
        self.stages.retain(|_, phase| *phase <= position.phase());
        self.frontier = position;
    }
}
