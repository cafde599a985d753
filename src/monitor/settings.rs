//! What every watch of a monitor starts with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use regex::bytes::Regex;

use super::Records;
use crate::control::{Amendment, Policy, StopConfig};
use crate::format::Unwanted;
use crate::naming::{Overrides, is_learning_rate};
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
    /// Where to look for the job's other guards. `None` looks for none.
    pub records: Option<Records>,
    /// If given, a job's own rule is followed, with these flags over it.
    pub flags: Option<Arc<Amendment>>,
    /// What logs that turn up in these folders start with instead, and whether armed.
    pub by_folder: Vec<(PathBuf, Policy, bool)>,
}

/// Which numbers a command will look at.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Everything,
    VerdictAndTimes,
    Verdict,
}

impl Settings {
    /// Not armed, and alone with its logs.
    pub fn new(policy: Policy) -> Self {
        Self {
            rule: policy.rule,
            overrides: policy.overrides,
            pattern: None,
            unwanted: None,
            stop_config: StopConfig::default(),
            arm: false,
            records: None,
            flags: None,
            by_folder: Vec::new(),
        }
    }

    /// For a look at another log, which nothing may come of.
    pub fn only_reading(&self) -> Self {
        Self { arm: false, records: None, by_folder: Vec::new(), ..self.clone() }
    }

    pub fn policy(&self) -> Policy {
        Policy { rule: self.rule, overrides: self.overrides.clone() }
    }

    /// The policy that a log starts with, and whether it is armed.
    pub(super) fn for_log(&self, log: &Path) -> (Policy, bool) {
        let edited = self.by_folder.iter().rfind(|(folder, ..)| log.starts_with(folder));
        edited.map_or_else(|| (self.policy(), self.arm), |(_, policy, is_armed)| (policy.clone(), *is_armed))
    }

    /// Spares the conversion of numbers that are not needed. Their series get no points.
    pub fn needing(mut self, needs: Needs) -> Self {
        let overrides = self.overrides.clone();
        // A guard may be told to use `auto` at any time, and a what-if always tries it.
        let needs_rate = self.rule.auto || needs != Needs::Verdict;
        let unwanted = move |name: &str| {
            !(overrides.may_judge_by(name, needs == Needs::VerdictAndTimes) || (needs_rate && is_learning_rate(name)))
        };
        self.unwanted = (needs != Needs::Everything).then(|| Arc::new(unwanted) as _);
        self
    }
}
