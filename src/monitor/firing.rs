//! From a tripped rule, or a key, to a stop.

use std::time::Instant;

use super::{Arming, Level, Watch, growth};
use crate::control::Request;
use crate::rule::Reason;
use crate::verdict::Verdict;

/// A stop that has yet to be carried out.
#[derive(Clone, Copy, PartialEq)]
pub enum Due {
    /// For this run, as long as it stays tripped.
    Rule(usize),
    /// For this bag, or for the whole job.
    Manual(Option<usize>),
    /// Another has asked, and our command is to be run.
    Relay,
}

impl Watch {
    /// Called for a run whose newest evaluation arrived while watching. Only this makes the rule's stop due.
    pub(super) fn consider(&mut self, run: usize, now: Instant) {
        let Some(verdict) = self.verdict(run).filter(|verdict| verdict.tripped().is_some()) else { return };
        let arming = self.arming();
        if matches!(arming, Arming::Off | Arming::Refused(_))
            || self.problem.is_some()
            || self.due.contains(&Due::Rule(run))
        {
            return;
        }
        let hold = match () {
            () if arming == Arming::Waiting => Some(
                "this is the first evaluation, and a better series to watch may follow; pass --metric to stop at once"
                    .to_owned(),
            ),
            () if self.log().has_bags() && verdict.run.name.is_none() => {
                Some("these rows name no bag, and the whole job's stop file would end every bag".to_owned())
            }
            () if self.is_known_to_recover(run, &verdict) => {
                Some("the file repeats what it held before it was replaced, and that went on to recover".to_owned())
            }
            () => verdict.hold(),
        };
        match hold.map(|why| format!("not stopping: {why}")) {
            Some(text) if self.journal.entries().next_back().is_some_and(|last| last.text == text) => {}
            Some(text) => self.journal.add(Level::Warning, text),
            None => {
                // The trainer may have cleared this bag's file since the last look.
                self.look_for_stop(self.log().runs[run].name.as_ref().map(|_| run), now);
                self.due.push(Due::Rule(run));
            }
        }
    }

    /// A slow copy of a log passes through its old dips, and looks like a trainer while it does.
    fn is_known_to_recover(&self, run: usize, verdict: &Verdict) -> bool {
        let rest = self.feed.original.as_ref().and_then(|original| growth::yet_to_come(original, self.log(), run));
        rest.zip(verdict.detector).is_some_and(|(mut rest, mut detector)| {
            rest.any(|value| {
                detector.feed(value);
                detector.tripped.is_none()
            })
        })
    }

    /// Carries out the stops that are due and still right. One that fails stays due.
    pub(super) fn act(&mut self, now: Instant) {
        // A stop that waited must not land on the job that has cleared the place since.
        if self.feed.is_missing || self.feed.awaits_rewrite() {
            let is_retry = self.stops.failure().is_some();
            self.due.retain(|due| !is_retry && !matches!(due, Due::Rule(_)));
        }
        if self.due.is_empty() {
            return self.stops.forget_failures();
        }
        let is_by_rule = self.due.iter().all(|due| matches!(due, Due::Rule(_)));
        if !self.feed.is_caught_up || (is_by_rule && self.feed.may_be_copying(now)) {
            return;
        }
        let log = &self.feed.log;
        let verdict = |at: usize| Some(Verdict::new(log, log.runs.get(at)?, &self.rule, self.judges.get(at)?));
        let is_at_risk = |verdict: &Verdict| {
            self.is_armed && verdict.run.ending.is_none() && !verdict.run.is_superseded && verdict.run.arrived_at > 0
        };
        let latest = log.runs.len().checked_sub(1);
        // Our own reason is worth more to the command than a relayed one.
        self.due.sort_by_key(|due| *due == Due::Relay);
        self.due.retain(|&due| {
            let (reason, run, is_for_bag) = match due {
                Due::Rule(at) => match verdict(at).filter(is_at_risk) {
                    Some(verdict) if let Some(reason) = verdict.tripped() => (reason, Some(verdict), true),
                    _ => return false,
                },
                Due::Manual(bag) => (Reason::Manual, bag.or(latest).and_then(verdict), bag.is_some()),
                Due::Relay => {
                    let reason =
                        self.stops.standing(None).and_then(|standing| standing.reason).unwrap_or(Reason::Manual);
                    self.stops.relay(&Request::new(reason, &self.rule, latest.and_then(verdict)), &mut self.journal);
                    return false;
                }
            };
            let bag = run.filter(|_| is_for_bag).and_then(|verdict| verdict.run.name.as_deref());
            let runs_command = bag.is_none() || log.overrides().by.is_some();
            !self.stops.request(bag, &Request::new(reason, &self.rule, run), runs_command, now, &mut self.journal)
        });
        if self.due.is_empty() {
            self.stops.forget_failures();
        }
    }

    /// Asks for a stop by hand: for one bag, or for the whole job.
    pub fn stop(&mut self, bag: Option<usize>, now: Instant) {
        if !self.stops.can_reach_trainer() {
            return self.journal.add(Level::Alert, format!("NOT STOPPED: {}", self.refusal().unwrap_or_default()));
        }
        self.due.push(Due::Manual(bag));
        self.act(now);
    }

    /// Withdraws a stop, and disarms so that the next miss does not write it again.
    pub fn cancel_stop(&mut self, bag: Option<&str>) {
        self.disarm();
        self.due.clear();
        match self.stops.cancel(bag) {
            Ok(_) => self.journal.add(Level::Note, "stop withdrawn, and the rule disarmed"),
            Err(error) => self.journal.add(Level::Alert, error.to_string()),
        }
    }
}
