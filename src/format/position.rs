//! Where in training a row was written.

use std::cmp::Ordering;

use crate::text;

#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// How often the epochs have started over within the run.
    phase: u32,
    /// Either is NaN where the log does not give it.
    epoch: f64,
    step: f64,
}

impl Default for Position {
    fn default() -> Self {
        Self { phase: 0, epoch: f64::NAN, step: f64::NAN }
    }
}

impl Position {
    #[inline]
    pub fn with_epoch(self, epoch: Option<f64>) -> Self {
        Self { epoch: epoch.unwrap_or(f64::NAN), ..self }
    }

    #[inline]
    pub fn with_step(self, step: Option<f64>) -> Self {
        Self { step: step.unwrap_or(f64::NAN), ..self }
    }

    #[inline]
    pub fn in_phase(self, phase: u32) -> Self {
        Self { phase, ..self }
    }

    pub fn phase(self) -> u32 {
        self.phase
    }

    pub fn epoch(self) -> Option<f64> {
        (!self.epoch.is_nan()).then_some(self.epoch)
    }

    pub fn step(self) -> Option<f64> {
        (!self.step.is_nan()).then_some(self.step)
    }

    pub fn is_known(self) -> bool {
        !(self.epoch.is_nan() && self.step.is_nan())
    }

    /// The epoch decides first, so a step that restarts in a later epoch is no step back.
    /// `None` when the two share no part.
    #[inline]
    pub fn compare(self, other: Self) -> Option<Ordering> {
        if self.phase != other.phase {
            return Some(self.phase.cmp(&other.phase));
        }
        match self.epoch.partial_cmp(&other.epoch) {
            by_epoch @ (None | Some(Ordering::Equal)) => self.step.partial_cmp(&other.step).or(by_epoch),
            by_epoch => by_epoch,
        }
    }

    #[inline]
    pub fn is_before(self, other: Self) -> bool {
        self.compare(other) == Some(Ordering::Less)
    }

    #[inline]
    pub fn is_after(self, other: Self) -> bool {
        other.is_before(self)
    }

    pub fn is_at(self, other: Self) -> bool {
        self.compare(other) == Some(Ordering::Equal)
    }

    /// Short: the epoch if it is whole, or else the step.
    pub fn label(self) -> Option<String> {
        match (self.epoch(), self.step()) {
            (Some(epoch), step) if step.is_none() || epoch.fract() == 0.0 => {
                Some(format!("epoch {}", text::position(epoch)))
            }
            (_, step) => step.map(|step| format!("step {}", text::position(step))),
        }
    }

    /// Every part that is known.
    pub fn parts(self) -> impl Iterator<Item = String> {
        let parts = [("epoch", self.epoch()), ("step", self.step())];
        parts.into_iter().filter_map(|(name, value)| Some(format!("{name} {}", text::position(value?))))
    }
}
