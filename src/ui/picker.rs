//! The list from which the metric is chosen, or an unsure one confirmed.

use crate::control::Policy;
use crate::monitor::{Guard, Status};
use crate::naming::{Mode, Overrides};
use crate::verdict::Verdict;

/// A series whose name gives no direction is listed once with each.
pub struct Candidate {
    pub name: String,
    pub mode: Mode,
    pub newest: f64,
    /// The direction needs no flag.
    is_implied: bool,
}

pub struct Picker {
    candidates: Vec<Candidate>,
    at: usize,
    /// Why the metric is unsure, if it is.
    question: Option<String>,
    /// It was opened by an attempt to arm the rule.
    arms: bool,
    guards: Vec<Guard>,
}

impl Picker {
    /// `None` if the run has no series.
    pub fn new(watch: Status, verdict: &Verdict, arms: bool) -> Option<Self> {
        let catalog = verdict.catalog();
        let mut ids: Vec<_> = verdict.watched().into_iter().collect();
        let others = if catalog.has_candidates() { catalog.candidates() } else { catalog.ids().collect() };
        ids.extend(others.into_iter().filter(|&id| Some(id) != verdict.watched()));
        let entries = ids.into_iter().filter_map(|id| Some((id, verdict.get(id)?.values().last()?)));
        let candidates = entries.flat_map(|(id, newest)| {
            let implied = catalog.meaning(id).mode();
            let known = verdict.mode().filter(|_| Some(id) == verdict.watched()).or(implied);
            let modes = [Mode::Min, Mode::Max].into_iter().filter(move |&mode| known.is_none_or(|known| known == mode));
            modes.map(move |mode| Candidate {
                name: catalog.name(id).to_owned(),
                mode,
                newest,
                is_implied: implied == Some(mode),
            })
        });
        let (question, guards) = (verdict.question(), watch.living_guards().cloned().collect());
        Some(Self { candidates: candidates.collect(), at: 0, question, arms, guards })
            .filter(|it| !it.candidates.is_empty())
    }

    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    pub fn at(&self) -> usize {
        self.at
    }

    pub fn question(&self) -> Option<&str> {
        self.question.as_deref()
    }

    pub fn arms(&self) -> bool {
        self.arms
    }

    /// As they were when the list was opened.
    pub fn guards(&self) -> &[Guard] {
        &self.guards
    }

    pub fn step(&mut self, by: isize) {
        self.at = self.at.saturating_add_signed(by).min(self.candidates.len() - 1);
    }

    /// `policy`, with the selected metric.
    pub fn applied_to(&self, policy: &Policy) -> Policy {
        let Candidate { name, mode, is_implied, .. } = &self.candidates[self.at];
        let (metric, mode) = (Some(name.clone()), (!is_implied).then_some(*mode));
        Policy { rule: policy.rule, overrides: Overrides { metric, mode, ..policy.overrides.clone() } }
    }
}
