//! What a stop file holds.

use serde::Serialize;

use crate::naming::Mode;
use crate::rule::{Reason, Rule, auto};
use crate::verdict::{Point, Verdict};

#[derive(Serialize)]
pub struct Request<'a> {
    version: u32,
    reason: Reason,
    /// No other fit obeys a stop by the rule. A stop by hand is for whichever is running.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(skip)]
    fit: Option<&'a str>,
    time: String,
    metric: Option<&'a str>,
    mode: Option<Mode>,
    rule: &'a Rule,
    /// The version of the model behind `auto`.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'static str>,
    /// How a run that is pruned stood among its rivals, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    standing: Option<String>,
    at: Option<Point<'a>>,
    best: Option<Point<'a>>,
    optimum: Option<Point<'a>>,
    /// The best evaluation that has a checkpoint.
    weights: Option<Point<'a>>,
}

impl<'a> Request<'a> {
    pub fn new(reason: Reason, rule: &'a Rule, verdict: Option<Verdict<'a>>) -> Self {
        let fit = verdict.and_then(|verdict| verdict.run().fit().id());
        Self {
            version: 1,
            reason,
            id: if reason == Reason::Manual { None } else { fit },
            fit,
            time: format!("{:.3}", jiff::Timestamp::now()),
            metric: verdict.and_then(|verdict| verdict.metric()),
            mode: verdict.and_then(|verdict| verdict.mode()),
            rule,
            model: rule.auto.then(auto::version),
            standing: None,
            at: verdict.and_then(|verdict| verdict.newest()),
            best: verdict.and_then(|verdict| verdict.best()),
            optimum: verdict.and_then(|verdict| verdict.optimum()),
            weights: verdict.and_then(|verdict| verdict.weights()),
        }
    }

    pub fn standing_so(self, standing: Option<String>) -> Self {
        Self { standing, ..self }
    }

    pub(super) fn standing(&self) -> Option<&str> {
        self.standing.as_deref()
    }

    pub(super) fn reason(&self) -> Reason {
        self.reason
    }

    pub(super) fn id(&self) -> Option<&'a str> {
        self.id
    }

    /// The fit that is running.
    pub(super) fn fit(&self) -> Option<&'a str> {
        self.fit
    }

    pub(super) fn metric(&self) -> Option<&'a str> {
        self.metric
    }

    pub(super) fn at(&self) -> Option<Point<'a>> {
        self.at
    }

    pub(super) fn best(&self) -> Option<Point<'a>> {
        self.best
    }

    pub(super) fn json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
