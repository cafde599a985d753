//! How the frameworks' rules differ. Each is one row of settings for the one detector.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum RuleName {
    #[default]
    Classic,
    Keras,
    Lightning,
    Transformers,
    Xgboost,
    Lightgbm,
    Catboost,
    TBoost,
}

impl fmt::Display for RuleName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// How value `v` is held against reference `r` with delta `d`. The forms differ in the last bit.
#[derive(Clone, Copy, PartialEq)]
pub enum Test {
    /// `v < r - d`
    Subtract,
    /// As `Subtract` when lower is better, and `v - d > r` otherwise.
    SubtractUnmirrored,
    /// `f32(v + |d|) < f32(r)`
    AddThenNarrow,
    /// `f32(v) + f32(d) < f32(r)`
    NarrowThenAdd,
    /// `v < r` and `|v - r| > d`
    Distance,
    /// `v < r * (1 - d)`
    Scale,
}

/// What becomes of NaN and the infinities.
#[derive(Clone, Copy, PartialEq)]
pub enum NotFinite {
    Miss,
    /// Compared like any value. As the first value it becomes the reference.
    Compared,
    Stops,
}

/// Which evaluation's weights are kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    LastPass,
    /// The lowest in 32 bits, whatever the delta.
    LowestNarrow,
    /// The lowest, whatever the delta; the reference follows it too.
    LowestAsReference,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ZeroPatience {
    Refused,
    LikeOne,
    StopsAtOnce,
    TurnsOff,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Delta {
    None,
    NotNegative,
    Any,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub test: Test,
    pub not_finite: NotFinite,
    pub keep: Keep,
    pub zero_patience: ZeroPatience,
    pub delta: Delta,
    /// The baseline only decides whether a pass clears the counter, and is not the first reference.
    pub baseline_gates_counter: bool,
}

impl RuleName {
    #[rustfmt::skip]
    pub(super) fn style(self) -> Style {
        use {Keep::*, NotFinite::*, Test::*, ZeroPatience::*};
        let (test, not_finite, keep, zero_patience, delta) = match self {
            Self::Classic =>      (Subtract,           Miss,     LastPass,          Refused,     Delta::NotNegative),
            Self::Keras =>        (AddThenNarrow,      Compared, LastPass,          LikeOne,     Delta::Any),
            Self::Lightning =>    (NarrowThenAdd,      Stops,    LowestNarrow,      LikeOne,     Delta::Any),
            Self::Transformers => (Distance,           Compared, LowestAsReference, StopsAtOnce, Delta::Any),
            Self::Xgboost =>      (SubtractUnmirrored, Compared, LastPass,          StopsAtOnce, Delta::NotNegative),
            Self::Lightgbm =>     (Subtract,           Compared, LastPass,          TurnsOff,    Delta::NotNegative),
            Self::Catboost =>     (Subtract,           Compared, LastPass,          Refused,     Delta::None),
            Self::TBoost =>       (Scale,              Miss,     LastPass,          Refused,     Delta::None),
        };
        Style { test, not_finite, keep, zero_patience, delta, baseline_gates_counter: self == Self::Keras }
    }
}
