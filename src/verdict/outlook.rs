//! Where a run is heading.

use super::past::Past;
use super::{Diagnostic, Verdict};
use crate::rule::auto::{Assessment, Forecast, History, Waiting};
use crate::store::Ending;

impl<'a> Verdict<'a> {
    /// The run as the model sees it.
    pub fn past(&self) -> Option<Past<'a>> {
        Past::new(self.catalog(), self.run, self.series()?, self.choice(), self.rule())
    }

    /// Under every rule. `None` on too little evidence.
    pub fn forecast(&self) -> Option<Forecast> {
        let past = self.past()?;
        let work_out = || Forecast::of(&past, past.count_of(self.evaluations), self.mode()?);
        let is_newest = self.evaluations == self.series()?.len();
        let forecast = if is_newest { self.judge.forecast(work_out) } else { work_out() }?;
        let is_finished = self.run.ending() == Some(Ending::Finished) && self.rows == self.run.rows().len();
        let best = past.lowest(0..past.count_of(self.evaluations)) * self.mode()?.sign();
        Some(if is_finished { Forecast::certain(best) } else { forecast })
    }

    /// `None` unless the rule is `--auto`.
    pub fn auto(&self) -> Option<Assessment> {
        let is_ignored = (1..=self.rule().start_from).contains(&self.evaluations);
        let unassessed = Assessment::waiting(if is_ignored { Waiting::WarmUp } else { Waiting::TooLittleEvidence });
        self.rule().auto.then(|| self.detector.and_then(|detector| detector.assessment()).unwrap_or(unassessed))
    }

    /// That the run has gone beyond its plan, where that holds `--auto` back or a flag gave the plan. Or that a flag
    /// gave it in a unit that the log does not count.
    pub fn plan_flaw(&self) -> Option<Diagnostic> {
        let rule = self.rule();
        let is_given = rule.total_epochs.or(rule.total_steps).is_some();
        match self.progress() {
            Some(done) => (done > 1.0 && (rule.auto || is_given)).then_some(Diagnostic::PlanOvertaken),
            None => (is_given && self.evaluations > 0).then_some(Diagnostic::PlanUnused {
                unit: if rule.total_epochs.is_some() { "epochs" } else { "steps" },
            }),
        }
    }
}
