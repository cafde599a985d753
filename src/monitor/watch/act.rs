//! What a watch does: on the gate's word, and on a command.

use std::path::Path;
use std::time::Duration;

use super::{Child, Fallback, Stage, Switch, Watch};
use crate::control::{Command, Decision, Event, Policy, Request};
use crate::monitor::Moment;
use crate::monitor::feed::Progress;
use crate::monitor::narrator::Narrator;
use crate::monitor::news::News;
use crate::rule::Reason;
use crate::verdict::{Diagnostic, Verdict};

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
            let (log, terms) = (self.feed.log(), self.policy.terms());
            let latest = log
                .runs()
                .last()
                .zip(self.runs.last())
                .map(|(run, judged)| Verdict::new(log, run, terms, &judged.judge));
            self.stops.relay(&Request::new(reason, &self.policy.rule, latest), events);
        }
        // Words can wait for the stop.
        self.narrate(now, events, Narrator::follow_health);
        let (log, terms) = (self.feed.log(), self.policy.terms());
        for (at, decision) in decisions.iter().enumerate() {
            let verdict = Verdict::new(log, &log.runs()[at], terms, &self.runs[at].judge);
            events.extend(self.narrator.follow_decision(at, &verdict, decision));
        }
    }

    /// For one run, or for the whole job. Returns false if it must be tried again.
    fn request(&mut self, run: Option<usize>, reason: Reason, now: Moment, events: &mut Vec<Event>) -> bool {
        // The trainer may have cleared the file since the last look.
        events.extend(self.look_for_stop(run, now));
        self.find_weights(now, true);
        let (log, terms) = (self.feed.log(), self.policy.terms());
        let at = run.or(self.runs.len().checked_sub(1));
        let verdict = at.map(|at| Verdict::new(log, &log.runs()[at], terms, &self.runs[at].judge));
        let bag = run.and(verdict).and_then(|verdict| verdict.run().name());
        let runs_command = bag.is_none() || self.policy.overrides.by.is_some();
        let outrun = at.and_then(|at| self.runs[at].outrun).filter(|_| reason == Reason::Pruned);
        let request = Request::new(reason, &self.policy.rule, verdict).standing_so(outrun.map(|it| it.describe()));
        self.stops.request(bag, &request, runs_command, now.instant(), events)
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
        if matches!(command, Command::Arm | Command::Edit(_) | Command::TrustCurve | Command::SetResets(_)) {
            self.news.set_history(self.feed.log().records());
        }
        if matches!(command, Command::Arm | Command::Edit(_) | Command::TrustCurve | Command::Reset(_)) {
            self.others.iter_mut().for_each(|others| others.stop_following());
        }
        let outcome = self.obey(command, now, &mut events);
        self.judge_rivals();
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
                self.policy.rule.preview &= self.policy.rule.can_fire();
                self.judge_again(now);
                let is_tripped = self.status(now).latest().is_some_and(|verdict| verdict.tripped().is_some());
                Event::Armed { rule: self.policy.rule, is_tripped }
            }
            Command::Disarm => {
                self.disarm(now);
                Event::Disarmed
            }
            Command::Edit(policy) => {
                self.set_policy(policy.clone(), now);
                Event::RuleChanged(policy)
            }
            Command::AfterThisRun(then) => {
                let runs = self.feed.log().runs();
                let run = runs.len() - usize::from(!runs.is_empty() && self.status(now).is_unfinished());
                if then.is_some() || self.fallback.is_none() {
                    let (policy, is_armed) = then.unwrap_or((self.policy.clone(), self.switch != Switch::Off));
                    self.fallback = Some(Box::new(Fallback { run, policy, is_armed }));
                }
                self.fallback.iter_mut().for_each(|fallback| fallback.run = run);
                return Ok(());
            }
            Command::DropFlags => {
                self.others.iter_mut().for_each(|others| others.drop_flags());
                return Ok(());
            }
            Command::SetResets(resets) => {
                self.set_resets(&resets);
                self.judge_again(now);
                return Ok(());
            }
            Command::Reset(run) => {
                self.runs.get_mut(run).into_iter().for_each(|run| run.judge.reset());
                Event::CounterReset
            }
            Command::TrustCurve => {
                self.policy.overrides.trust_curve = true;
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
                if self.switch != Switch::Off {
                    self.obey(Command::Disarm, now, events)?;
                }
                return self.obey(Command::Withdraw(bag), now, events);
            }
            Command::Withdraw(bag) => {
                self.asked.clear();
                self.stops.cancel(bag.as_deref())?;
                Event::StopWithdrawn
            }
            Command::ReadOn => {
                let switch = std::mem::replace(&mut self.switch, Switch::Off);
                self.trainers.hurry();
                self.poll(now, None);
                self.switch = switch;
                return Ok(());
            }
            Command::ReadAnew => {
                self.feed.clear();
                (self.runs, self.trainers, self.sightings.stage) = Default::default();
                self.narrator = Narrator::default();
                self.poll(now, None);
                self.news = News::new(self.news.began());
                return Ok(());
            }
            Command::SavesMayBeIn(folders) => {
                self.checkpoints.consider(folders);
                self.find_weights(now, true);
                return Ok(());
            }
            Command::TrainerStarted => {
                self.child = Child::Running;
                return Ok(());
            }
            Command::TrainerExited(exit) => {
                self.child = Child::Exited(exit);
                self.find_weights(now, true);
                self.asked.clear();
                self.trainers.hurry();
                self.poll(now, None);
                return Ok(());
            }
            Command::Record(event) => {
                self.sightings.was_signalled |= matches!(event, Event::Signalled(_));
                match &event {
                    Event::Attached(_) | Event::ScriptsOwn(_) => self.sightings.attachment = Some(Ok(())),
                    Event::NotAttached(why) => self.sightings.attachment = Some(Err(why.clone())),
                    _ => {}
                }
                event
            }
        };
        events.push(event);
        Ok(())
    }

    pub(super) fn set_policy(&mut self, policy: Policy, now: Moment) {
        if let Some((run, tried, judge)) = self.offer.take().map(|offer| *offer)
            && let Some(judged) = self.runs.get_mut(run).filter(|it| tried == policy && judge.is_copy_of(&it.judge))
        {
            judged.judge = judge;
        }
        self.feed.set_terms(policy.terms(), now.instant());
        self.policy = policy;
        if self.policy.rule.can_fire() { self.judge_again(now) } else { self.disarm(now) }
    }

    pub(super) fn set_resets(&mut self, resets: &[(usize, usize)]) {
        self.runs.iter_mut().enumerate().for_each(|(at, run)| run.judge.set_resets(super::resets_of(resets, at)));
    }

    /// Call before the next run is judged.
    pub(super) fn fall_back(
        &mut self,
        Fallback { policy, is_armed, .. }: Fallback,
        now: Moment,
        events: &mut Vec<Event>,
    ) {
        let (is_edited, was_armed) = (policy != self.policy, self.switch != Switch::Off);
        events.extend((is_edited || is_armed != was_armed).then_some(Event::EditsEnded));
        events.extend(is_edited.then(|| Event::RuleChanged(policy.clone())));
        if is_armed != was_armed {
            self.switch = if is_armed { Switch::Untested } else { Switch::Off };
            events.push(if is_armed { Event::Armed { rule: policy.rule, is_tripped: false } } else { Event::Disarmed });
        }
        self.feed.set_terms(policy.terms(), now.instant());
        self.policy = policy;
        self.runs.iter_mut().for_each(|run| run.judge.forget());
    }

    fn disarm(&mut self, now: Moment) {
        self.switch = Switch::Off;
        self.runs.iter_mut().for_each(|run| run.judge.unpin());
        self.judge_again(now);
    }

    fn judge_again(&mut self, now: Moment) {
        self.judge(|_, _| true);
        if self.sightings.stage != Stage::Unread {
            self.count_evaluations(Default::default());
        }
        self.pin_metrics(now);
        self.find_weights(now, true);
    }
}
