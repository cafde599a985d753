//! All that a job is judged under, and changes to it.

use serde::{Deserialize, Serialize};

use crate::naming::Overrides;
use crate::rule::{Rule, RuleOptions};
use crate::verdict::Terms;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    #[serde(deserialize_with = "Rule::deserialize_checked")]
    pub rule: Rule,
    #[serde(flatten)]
    pub overrides: Overrides,
}

/// Flags, to be laid over a policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub rule: RuleOptions,
    pub overrides: Overrides,
}

impl Policy {
    pub fn terms(&self) -> Terms<'_> {
        Terms { rule: &self.rule, overrides: &self.overrides }
    }

    pub fn amended(&self, amendment: &Amendment) -> Result<Self, String> {
        let (ours, theirs) = (&self.overrides, amendment.overrides.clone());
        let is_other_metric = theirs.metric.is_some() && theirs.metric != ours.metric;
        let mut kept = self.rule.options();
        // A target of 0.1 for a loss would stop an accuracy at once.
        if is_other_metric || (theirs.mode.is_some() && theirs.mode != ours.mode) {
            (kept.baseline, kept.target, kept.diverge) = (None, None, None);
        }
        let overrides = Overrides {
            metric: theirs.metric.or_else(|| ours.metric.clone()),
            mode: if is_other_metric { theirs.mode } else { theirs.mode.or(ours.mode) },
            train: theirs.train.or_else(|| ours.train.clone()),
            x: theirs.x.or_else(|| ours.x.clone()),
            by: theirs.by.or_else(|| ours.by.clone()),
            trust_curve: theirs.trust_curve || ours.trust_curve,
        };
        Ok(Self { rule: amendment.rule.clone().over(kept)?.resolve()?, overrides })
    }

    /// For people: "classic, patience 5, on val_acc".
    pub fn describe(&self) -> String {
        let metric = self.overrides.metric.as_ref().map(|metric| format!(", on {metric}"));
        let mode = self.overrides.mode.map(|mode| format!(", mode {}", mode.name()));
        format!("{}{}{}", self.rule.describe(), metric.unwrap_or_default(), mode.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        rule: RuleOptions,
        #[arg(long)]
        metric: Option<String>,
    }

    fn amendment(flags: &str) -> Amendment {
        let Flags { rule, metric } = Flags::parse_from(format!("set {flags}").split_whitespace());
        Amendment { rule, overrides: Overrides { metric, ..Overrides::default() } }
    }

    fn policy(flags: &str) -> Policy {
        let Amendment { rule, overrides } = amendment(flags);
        Policy { rule: rule.resolve().unwrap(), overrides }
    }

    #[test]
    fn flags_change_only_what_they_name() {
        for (before, flags, after) in [
            ("-p 3 --min-delta 0.1 --start-from 2", "-p 30", "-p 30 --min-delta 0.1 --start-from 2"),
            ("-p 3 --min-delta 0.1", "--min-delta-rel 0.01", "-p 3 --min-delta-rel 0.01"),
            ("-p 3 --target 0.1", "--metric val_acc", "-p 3 --metric val_acc"),
            ("--target 0.1", "--diverge 9", "--target 0.1 --diverge 9"),
            ("--rule t-boost", "", "--rule t-boost"),
            ("--rule t-boost --adaptive off -p 9", "-p 12", "--rule t-boost --adaptive off -p 12"),
            ("-p 90 --adaptive 2", "--adaptive off", "-p 90"),
            ("-p 90", "--risk 0.02", "-p 90 --auto --risk 0.02"),
            ("--risk 0.02 --total-epochs 9", "--total-steps 70", "--risk 0.02 --total-steps 70"),
            ("-p 90 --risk 0.02", "--auto=off", "-p 90"),
            ("--auto", "--prune", "--auto --prune"),
            ("-p 9 --prune", "--prune=off", "-p 9"),
        ] {
            assert_eq!(policy(before).amended(&amendment(flags)), Ok(policy(after)), "{flags} over {before}");
        }
    }

    #[test]
    fn a_rule_stored_before_there_was_auto_is_read() {
        let mut stored = serde_json::to_value(policy("-p 3")).unwrap();
        for field in ["auto", "risk", "total_epochs", "total_steps", "prune"] {
            stored["rule"].as_object_mut().unwrap().remove(field);
        }
        assert_eq!(serde_json::from_value::<Policy>(stored).unwrap(), policy("-p 3"));
    }

    #[test]
    fn a_stored_rule_is_checked_as_flags_are() {
        let mut stored = serde_json::to_value(policy("-p 3 --metric a")).unwrap();
        assert_eq!(serde_json::from_value::<Policy>(stored.clone()).unwrap(), policy("-p 3 --metric a"));
        stored["rule"]["min_delta_rel"] = 7.into();
        assert!(serde_json::from_value::<Policy>(stored).is_err());
    }
}
