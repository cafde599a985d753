//! One evaluation, as reports and stop files give it.

use serde::{Serialize, Serializer};

use crate::store::Position;
use crate::text;

/// A number in JSON: whole ones without a fraction, and those that JSON lacks as strings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number(pub f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            value if value.is_nan() => serializer.serialize_str("NaN"),
            f64::INFINITY => serializer.serialize_str("Infinity"),
            f64::NEG_INFINITY => serializer.serialize_str("-Infinity"),
            value if value.fract() == 0.0 && value.abs() < 9e15 => serializer.serialize_i64(value as i64),
            value => serializer.serialize_f64(value),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Point<'a> {
    /// Counted from 1, among those that the rule counts.
    #[serde(skip)]
    pub evaluation: usize,
    /// Among the values in the log, where a script or a person can find it.
    #[serde(rename = "evaluation")]
    pub number: usize,
    /// `evaluation`, where filler makes the two differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted: Option<usize>,
    pub epoch: Option<Number>,
    pub step: Option<Number>,
    pub value: Number,
    pub checkpoint: Option<&'a str>,
    /// Its epoch does not tell it from other evaluations.
    #[serde(skip)]
    pub needs_step: bool,
}

impl Point<'_> {
    pub fn position(&self) -> Position {
        Position::default().with_epoch(self.epoch.map(|epoch| epoch.0)).with_step(self.step.map(|step| step.0))
    }

    /// "epoch 5", "step 2,500" or, in a log with neither, "evaluation 5".
    pub fn place(&self) -> String {
        let by_step = self.step.filter(|_| self.needs_step).map(|step| format!("step {}", text::position(step.0)));
        by_step
            .or_else(|| self.position().label())
            .unwrap_or_else(|| format!("evaluation {}", text::position(self.number as f64)))
    }

    /// Its checkpoint, and which evaluation that is if it is not `best`.
    pub fn weights_beside(&self, best: &Point) -> Option<String> {
        let which = (self.evaluation != best.evaluation).then(|| format!(" ({})", self.describe()));
        Some(format!("{}{}", text::printable(self.checkpoint?), which.unwrap_or_default()))
    }

    /// "0.5000 at epoch 5".
    pub fn describe(&self) -> String {
        format!("{} at {}", text::value(self.value.0), self.place())
    }
}
