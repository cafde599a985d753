//! A watch's runs in the sweep, under `--prune`.

use super::{Origin, Status, Switch, Watch};
use crate::control::Event;
use crate::monitor::Moment;
use crate::store::Added;
use crate::sweep::{self, Generation, Kin, Ranking, Sweep};
use crate::verdict::{Apart, Diagnostic};

/// By then the sweep's other runs have had time to turn up.
const EVALUATIONS_TO_MEET: usize = 10;

impl Watch {
    pub(in crate::monitor) fn prunes(&self) -> bool {
        self.policy.rule.prune
    }

    /// Brings the sweep up to date with this watch, which is its log `number`. Returns the runs that have moved on.
    pub(in crate::monitor) fn enter(&self, sweep: &mut Sweep, number: usize, now: Moment) -> Vec<usize> {
        let status = self.status(now);
        // Deleting a log is how a user takes a run out of the sweep.
        let is_entered = status.is_shown() && !status.is_missing();
        sweep.withdraw_from((number, if is_entered { self.runs.len() } else { 0 }));
        let is_again = self.feed.counts().replacements > 0 || status.log().runs().iter().any(|run| run.is_superseded());
        let generation = match () {
            () if !status.has_grown() => Generation::Earlier,
            () if is_again => Generation::Again,
            () => Generation::Current,
        };
        let verdicts = status.verdicts().enumerate().filter(|_| is_entered);
        let moved = verdicts.filter(|(at, verdict)| {
            let entrant = sweep.entrant((number, *at));
            if verdict.run().is_superseded() {
                *entrant = Default::default();
                return false;
            }
            let has_moved = entrant.follow(verdict, status.params(*at), || status.kin(*at), usize::MAX);
            entrant.set_generation(generation);
            has_moved
        });
        moved.map(|(at, _)| at).collect()
    }

    /// A run is ranked when it has just been evaluated, and that stands until its next evaluation.
    pub(super) fn rank(&mut self, sweep: &mut Sweep, number: usize, now: Moment, events: &mut Vec<Event>) {
        for at in self.enter(sweep, number, now) {
            let Some(verdict) = self.verdict(at) else { continue };
            let is_news = !matches!(verdict.added(), Added::By(record) if record <= self.news.history());
            // A sweep's first run is alone for a while.
            let awaits_others = self.origin != Origin::Named || verdict.log().is_trial(verdict.run());
            let is_due = self.prunes() && self.switch != Switch::Off && is_news && !verdict.run().is_over();
            let (ranking, evaluations) = (is_due.then(|| sweep.ranking((number, at))), verdict.evaluations());
            let is_outrun = ranking.as_ref().is_some_and(|it| sweep::is_outrun(it, &self.policy.rule, evaluations));
            self.runs[at].outrun = ranking.clone().and_then(Result::ok).filter(|_| is_outrun);
            if let Some(Err(why)) = ranking
                && (evaluations >= EVALUATIONS_TO_MEET || why == Apart::Bag)
                && !(why == Apart::Only && awaits_others)
            {
                events.extend(self.narrator.leave_alone(Diagnostic::NotCompared(why)));
            }
        }
    }
}

impl Status<'_> {
    /// What makes a run another's rival.
    pub fn kin(self, run: usize) -> Result<Kin, Apart> {
        let (verdict, params) = (self.verdict(run).ok_or(Apart::Unjudged)?, self.params(run));
        // The file may have named another data set.
        if params.is_empty() && self.unread_settings().next().is_some() {
            return Err(Apart::Settings);
        }
        let kin = Kin::of(&verdict, params, &format!("{} {}", self.name(), verdict.run().name().unwrap_or_default()))?;
        Ok(if let Some(run) = self.log_path().run() { kin.in_experiment(run.experiment()) } else { kin })
    }

    /// How a run stands among its rivals, under `--prune`.
    pub fn ranking(self, run: usize) -> Option<Ranking> {
        let (sweep, number) = self.sweep.filter(|_| self.rule().prune)?;
        Some(sweep.ranking((number, run)))
    }

    /// Why `--prune` leaves a run alone, if it does.
    pub fn apart(self, run: usize) -> Option<Apart> {
        let (sweep, number) = self.sweep.filter(|_| self.rule().prune)?;
        sweep.apart((number, run))
    }
}
