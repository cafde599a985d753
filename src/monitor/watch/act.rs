//! What a watch does: on the gate's word, and on a command.

use std::path::Path;
use std::time::Duration;

use super::{End, Switch, Watch};
use crate::control::{Command, Decision, Event, Request};
use crate::monitor::Moment;
use crate::monitor::feed::Progress;
use crate::monitor::narrator::Narrator;
use crate::rule::Reason;
use crate::verdict::{Diagnostic, Terms, Verdict};

/// A place that was writable is tested again no more often than this, and only while the log grows.
const TEST_AGAIN: Duration = Duration::from_secs(10);

impl Watch {
    /// Carries out the stops that are due now. One that fails is due again at the next poll, if it still is.
    pub(super) fn act(&mut self, now: Moment, events: &mut Vec<Event>) {
        // A stop that had to wait must not land on the job that has cleared the place since.
        if self.stops.failure().is_some() && (self.feed.progress() == Progress::Missing || self.feed.awaits_rewrite()) {
            self.asked.clear();
        }
        let mut due: Vec<_> = std::mem::take(&mut self.asked).into_iter().map(|bag| (bag, Reason::Manual)).collect();
        let armed_runs = if self.switch == Switch::Off { 0 } else { self.runs.len() };
        let decisions: Vec<_> = (0..armed_runs).map(|at| self.status(now).decision(at)).collect();
        due.extend(decisions.iter().zip(0..).filter_map(|(decision, at)| match decision {
            Decision::Stop(reason) => Some((Some(at), *reason)),
            Decision::Continue | Decision::Held(_) => None,
        }));
        let mut failed = Vec::new();
        for (run, reason) in due {
            match (self.request(run, reason, now, events), run) {
                (true, Some(at)) => self.runs[at].answered = self.feed.log().records(),
                (true, None) => {}
                (false, _) => {
                    failed.push(run.and_then(|at| self.feed.log().runs()[at].name()).unwrap_or_default().to_owned());
                    self.asked.extend((reason == Reason::Manual).then_some(run));
                }
            }
        }
        self.stops.keep_failures(|bag| failed.iter().any(|failed| failed == bag));
        if let Some(reason) = self.stops.to_relay(self.status(now).fit()).filter(|_| self.switch != Switch::Off) {
            let (log, terms) = (self.feed.log(), Terms { rule: &self.rule, overrides: &self.overrides });
            let latest = log
                .runs()
                .last()
                .zip(self.runs.last())
                .map(|(run, judged)| Verdict::new(log, run, terms, &judged.judge));
            events.extend(self.stops.relay(&Request::new(reason, &self.rule, latest)));
        }
        // Words can wait for the stop.
        self.narrate(now, events, Narrator::follow_health);
        let (log, terms) = (self.feed.log(), Terms { rule: &self.rule, overrides: &self.overrides });
        for (at, decision) in decisions.iter().enumerate() {
            let verdict = Verdict::new(log, &log.runs()[at], terms, &self.runs[at].judge);
            events.extend(self.narrator.follow_decision(at, &verdict, decision));
        }
    }

    /// For one run, or for the whole job. Returns false if it must be tried again.
    fn request(&mut self, run: Option<usize>, reason: Reason, now: Moment, events: &mut Vec<Event>) -> bool {
        // The trainer may have cleared the file since the last look.
        events.extend(self.look_for_stop(run, now));
        let (log, terms) = (self.feed.log(), Terms { rule: &self.rule, overrides: &self.overrides });
        let at = run.or(self.runs.len().checked_sub(1));
        let verdict = at.map(|at| Verdict::new(log, &log.runs()[at], terms, &self.runs[at].judge));
        let bag = run.and(verdict).and_then(|verdict| verdict.run().name());
        let runs_command = bag.is_none() || self.overrides.by.is_some();
        self.stops.request(bag, &Request::new(reason, &self.rule, verdict), runs_command, now.instant(), events)
    }

    /// Tests that a stop could be written: until it could, and now and then while the log `has_grown`.
    pub(super) fn test_place(&mut self, now: Moment, has_grown: bool) {
        let is_due = match self.switch {
            Switch::Off => false,
            Switch::Untested | Switch::Unwritable(_) => !has_grown,
            Switch::Writable { tested } => has_grown && now.since(tested) >= TEST_AGAIN,
            Switch::Lost(_) => has_grown,
        };
        if !is_due {
            return;
        }
        // The trainer has yet to make the log's folder, where the stop file goes too.
        let is_unmade = |folder: &&Path| *folder != "" && matches!(folder.try_exists(), Ok(false));
        let unmade = self.path.path.parent().filter(is_unmade);
        let tested = self.stops.files().test_writable(|path| unmade.is_some() && path.parent() == unmade);
        self.switch = match (tested, &self.switch) {
            (Ok(()), _) if unmade.is_some() => Switch::Untested,
            (Ok(()), _) => Switch::Writable { tested: now.instant() },
            (Err(why), Switch::Writable { .. } | Switch::Lost(_)) => Switch::Lost(why),
            (Err(why), _) => Switch::Unwritable(why),
        };
    }

    /// No command but a stop by hand stops a job: what came before one is history.
    pub fn send(&mut self, command: Command, now: Moment) -> Result<(), Diagnostic> {
        let mut events = Vec::new();
        if matches!(command, Command::Arm | Command::Edit { .. } | Command::TrustCurve) {
            self.news.set_history(self.feed.log().records());
        }
        let outcome = self.obey(command, now, &mut events);
        self.record(events);
        outcome
    }

    fn obey(&mut self, command: Command, now: Moment, events: &mut Vec<Event>) -> Result<(), Diagnostic> {
        let event = match command {
            Command::Arm => {
                self.switch = Switch::Untested;
                self.test_place(now, false);
                if let Some(why) = self.status(now).arming().refusal() {
                    self.switch = Switch::Off;
                    return Err(why);
                }
                self.rule.preview &= self.rule.can_fire();
                self.judge_again(now);
                let is_tripped = self.status(now).latest().is_some_and(|verdict| verdict.tripped().is_some());
                Event::Armed { rule: self.rule, is_tripped }
            }
            Command::Disarm => {
                self.disarm(now);
                Event::Disarmed
            }
            Command::Edit { rule, metric, mode } => {
                (self.rule, self.overrides.metric, self.overrides.mode) = (rule, metric, mode);
                if rule.can_fire() {
                    self.judge_again(now)
                } else {
                    self.disarm(now)
                }
                Event::RuleChanged(rule)
            }
            Command::Reset(run) => {
                self.runs.get_mut(run).into_iter().for_each(|run| run.judge.reset());
                Event::CounterReset
            }
            Command::TrustCurve => {
                self.overrides.trust_curve = true;
                self.judge_again(now);
                Event::CurveTrusted
            }
            Command::Stop(_) if !self.stops.can_reach_trainer() => Event::StopFailed(Diagnostic::NoStopPlace),
            Command::Stop(bag) => {
                self.asked.push(bag.filter(|&run| run < self.runs.len()));
                self.act(now, events);
                return Ok(());
            }
            Command::Cancel(bag) => {
                self.disarm(now);
                self.asked.clear();
                self.stops.cancel(bag.as_deref())?;
                Event::StopWithdrawn
            }
            Command::TrainerExited(status) => {
                self.sightings.end = Some(End::Exited);
                self.asked.clear();
                self.poll(now, None);
                Event::TrainerExited(status)
            }
            Command::Record(event) => event,
        };
        events.push(event);
        Ok(())
    }

    fn disarm(&mut self, now: Moment) {
        self.switch = Switch::Off;
        self.runs.iter_mut().for_each(|run| run.judge.unpin());
        self.judge_again(now);
    }

    fn judge_again(&mut self, now: Moment) {
        self.judge(|_, _| true);
        self.count_evaluations(Default::default());
        self.pin_metrics(now);
    }
}
