//! Whether a run is worth going on with.

use super::features::Features;
use super::guards::{Ruling, Waiting};
use super::model;
use super::sketch::Sketch;
use crate::rule::Reason;

/// What `--auto` makes of a run after one evaluation. It stands until the next bucket is full.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Assessment {
    waiting: Option<Waiting>,
    gain: Option<f64>,
    nearness: f64,
    has_diverged: bool,
    /// A signed value that gains more than the risk allows, and so shows the assessment wrong.
    refuted_below: f64,
}

impl Assessment {
    pub fn of(sketch: &Sketch, risk: f64) -> Self {
        let refuted_below = sketch.best() - risk * sketch.improvement();
        let due = Self { waiting: None, gain: Some(0.0), nearness: 1.0, has_diverged: false, refuted_below };
        let ask_model = || {
            let model::Prospect { gain, nearness } = model::prospect(&Features::of(sketch)?, risk);
            Some(Self { gain: Some(gain), nearness, ..due })
        };
        match Ruling::of(sketch) {
            // Most young runs are still gaining, and the model's estimate is worth showing unless it must be overruled.
            Ruling::Wait(why @ Waiting::StillGaining) => {
                ask_model().filter(|answer| !answer.is_due()).unwrap_or(Self::waiting(why))
            }
            Ruling::Wait(why) => Self::waiting(why),
            Ruling::AskModel => ask_model().unwrap_or(Self::waiting(Waiting::FlatStart)),
            Ruling::NothingToGain => due,
            Ruling::Diverged => Self { has_diverged: true, ..due },
        }
    }

    pub fn waiting(why: Waiting) -> Self {
        Self { waiting: Some(why), gain: None, nearness: 0.0, has_diverged: false, refuted_below: f64::NEG_INFINITY }
    }

    /// Why it trips the rule, if it does.
    pub(in crate::rule) fn reason(&self) -> Option<Reason> {
        self.is_due().then_some(if self.has_diverged { Reason::Diverged } else { Reason::Auto })
    }

    /// From 0 to 1, at which the rule is tripped. It is 0 while waiting.
    pub fn nearness(&self) -> f64 {
        self.nearness
    }

    pub fn is_due(&self) -> bool {
        self.nearness >= 1.0
    }

    /// What going on would add, as a share of the run's whole improvement. `None` while waiting.
    pub fn expected_gain(&self) -> Option<f64> {
        self.gain
    }

    pub fn waiting_for(&self) -> Option<Waiting> {
        self.waiting
    }

    pub fn describe(&self) -> String {
        match (self.waiting, self.gain) {
            (Some(why), _) => why.describe().to_owned(),
            (_, Some(gain)) if !self.is_due() => {
                format!("about {} of its improvement is still to come", crate::text::percent(gain))
            }
            _ => self.reason().unwrap_or(Reason::Auto).describe().to_owned(),
        }
    }

    /// As it stands once this signed value has come.
    #[inline]
    pub(in crate::rule) fn after(self, value: f64) -> Self {
        if self.is_due() && value.is_finite() && value < self.refuted_below {
            Self::waiting(Waiting::TooLittleEvidence)
        } else {
            self
        }
    }
}
