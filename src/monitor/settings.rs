//! What every watch of a monitor starts with.

use std::sync::Arc;

use regex::bytes::Regex;

use crate::control::StopConfig;
use crate::format::Unwanted;
use crate::naming::Overrides;
use crate::rule::Rule;

#[derive(Clone)]
pub struct Settings {
    pub rule: Rule,
    pub overrides: Overrides,
    /// Reads text in place of the scanner.
    pub pattern: Option<Regex>,
    pub unwanted: Option<Unwanted>,
    pub stop_config: StopConfig,
    pub arm: bool,
}

/// Which numbers a command will look at.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Everything,
    VerdictAndTimes,
    Verdict,
}

impl Settings {
    /// Spares the conversion of numbers that are not needed. Their series get no points.
    pub fn needing(mut self, needs: Needs) -> Self {
        let overrides = self.overrides.clone();
        let unwanted = move |name: &str| !overrides.may_judge_by(name, needs == Needs::VerdictAndTimes);
        self.unwanted = (needs != Needs::Everything).then(|| Arc::new(unwanted) as _);
        self
    }
}
