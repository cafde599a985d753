//! What a watch makes of the others who guard its job, or did: whose rule it shows, and who would stop sooner.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Origin, Stage, Watch};
use crate::control::{Amendment, Event, Mark, Policy};
use crate::monitor::guards::{self, Guard, Guards, Records, Shape};
use crate::monitor::{Moment, Settings};
use crate::source::{Layout, LogPath};
use crate::verdict::Judge;

const LOOK_EVERY: Duration = Duration::from_millis(100);

pub struct Others {
    records: Records,
    names: Vec<PathBuf>,
    looked: Option<Instant>,
    guards: Guards,
    /// The flags to lay over the job's rule, and the policy for a job that has none. `None` once the rule is our own.
    following: Option<(Arc<Amendment>, Policy)>,
    /// For each armed guard whose rule is not ours, a judge of each run under it.
    rivals: Vec<(Guard, Vec<Judge>)>,
}

impl Others {
    pub fn new(log: &LogPath, settings: &Settings, origin: Origin) -> Option<Self> {
        let records = settings.records.clone().filter(|_| !matches!(log.layout, Layout::Pipe(_)))?;
        // Resolving links takes several calls, too many for each log of a large folder.
        let names = if origin == Origin::Named || log.path.iter().any(|part| part == "..") {
            guards::names_of(&log.path)
        } else {
            vec![crate::monitor::schedule::absolute(&log.path)]
        };
        let following = settings.flags.clone().map(|flags| (flags, settings.policy()));
        Some(Self { records, names, looked: None, guards: Guards::default(), following, rivals: Vec::new() })
    }

    pub fn guards(&self) -> &Guards {
        &self.guards
    }

    pub fn is_following(&self) -> bool {
        self.following.is_some()
    }

    pub fn rivals(&self) -> &[(Guard, Vec<Judge>)] {
        &self.rivals
    }

    pub fn stop_following(&mut self) {
        self.following = None;
    }

    /// From now on the job's rule is shown as it is.
    pub fn drop_flags(&mut self) {
        self.following.iter_mut().for_each(|(flags, _)| *flags = Arc::default());
    }
}

impl Watch {
    /// Looks at the records if that is due, and follows them. Returns whether they have changed.
    pub(super) fn heed_others(&mut self, now: Moment, has_changed: bool, events: &mut Vec<Event>) -> bool {
        let Some(others) = &mut self.others else { return false };
        let mut is_news = others.looked.is_none();
        if others.looked.is_none_or(|then| now.since(then) >= LOOK_EVERY) {
            let guards = others.records.guards(&others.names, Shape::of(&self.path), now.instant());
            is_news = guards != others.guards;
            if others.looked.replace(now.instant()).is_some() && is_news {
                events.extend(changes(&others.guards, &guards));
            }
            others.guards = guards;
        }
        if is_news || has_changed {
            self.follow_job(now);
            self.judge_rivals();
        }
        is_news
    }

    /// Until the log has been read, any record or stop file may be its run's.
    fn is_of_this_run(&self, mark: Option<&Mark>) -> bool {
        self.sightings.stage == Stage::Unread || mark.is_none_or(|mark| mark.is_in(self.feed.log()))
    }

    /// The strictest living guard, or else the last that this run had.
    pub(super) fn guard(&self) -> Option<&Guard> {
        let is_relevant = |guard: &&Guard| {
            guard.is_alive() || guard.entry().is_some_and(|entry| self.is_of_this_run(entry.mark.as_ref()))
        };
        self.others.as_ref()?.guards.iter().find(is_relevant)
    }

    fn follow_job(&mut self, now: Moment) {
        let Some((flags, own)) = self.others.as_ref().and_then(|others| others.following.as_ref()) else { return };
        let guard = self.guard();
        let by_stop = || {
            let mut stored = self.stops.stored_policies(self.status(now).fit());
            stored.find(|(_, mark)| self.is_of_this_run(Some(mark))).map(|(policy, _)| policy)
        };
        // A later guard has no say in a run that was stopped, or over, before it came.
        let status = self.status(now);
        let is_past =
            guard.is_none_or(|guard| !guard.is_alive()) || status.latest().is_some_and(|run| status.is_cut_short(&run));
        let ended_under = || guard?.entry()?.ended_under.as_ref();
        let of_job = by_stop().filter(|_| is_past).or_else(ended_under).or(guard.map(Guard::policy));
        let policy = of_job.and_then(|policy| policy.amended(flags).ok()).unwrap_or_else(|| own.clone());
        let resets = guard.and_then(Guard::entry).map(|entry| entry.resets.clone()).unwrap_or_default();
        if policy != self.policy || resets != self.status(now).resets() {
            self.set_resets(&resets);
            self.set_policy(policy, now);
        }
    }

    pub(super) fn judge_rivals(&mut self) {
        let Some(Others { guards, rivals, .. }) = self.others.as_deref_mut() else { return };
        let (log, mut known) = (self.feed.log(), std::mem::take(rivals));
        for guard in guards.iter().filter(|guard| guard.is_armed()) {
            let resets = guard.entry().map_or(&[][..], |entry| &entry.resets);
            if *guard.policy() == self.policy && resets == super::resets(&self.runs) {
                continue;
            }
            let same = known.iter().position(|(known, _)| known.keeper().id == guard.keeper().id);
            let mut judges = same.map(|at| known.swap_remove(at).1).unwrap_or_default();
            judges.resize_with(log.runs().len(), Judge::default);
            for (at, (judge, run)) in judges.iter_mut().zip(log.runs()).enumerate() {
                judge.set_resets(super::resets_of(resets, at));
                judge.catch_up(log, run, guard.policy().terms());
            }
            rivals.push((guard.clone(), judges));
        }
    }

    /// The log has been read anew.
    pub(super) fn forget_rivals(&mut self) {
        self.others.iter_mut().for_each(|others| others.rivals.clear());
    }
}

/// Guards that have come, changed their rule, or gone.
fn changes(before: &Guards, after: &Guards) -> Vec<Event> {
    let living = |guards: &Guards, guard: &Guard| {
        let same = guards.iter().find(|other| other.is_alive() && other.keeper().id == guard.keeper().id);
        same.map(|same| (same.policy().clone(), same.is_armed()))
    };
    let changed = after.iter().filter(|guard| guard.is_alive() && living(before, guard) != living(after, guard));
    let gone = before.iter().filter(|guard| guard.is_alive() && living(after, guard).is_none());
    let changed = changed.map(|guard| Event::Guarded {
        by: guard.describe(),
        policy: guard.policy().clone(),
        is_armed: guard.is_armed(),
    });
    changed.chain(gone.map(|guard| Event::GuardGone(guard.describe()))).collect()
}
