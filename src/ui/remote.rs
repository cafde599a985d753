//! Keys that change the rule of a job which others guard: they ask first, and then change it for all.

use std::time::{Duration, Instant};

use super::App;
use super::app::Dialog;
use crate::control::{Amendment, Change, Command, Level};
use crate::monitor::Guard;
use crate::naming::Overrides;

const LOOK_EVERY: Duration = Duration::from_millis(20);

pub struct Proposal {
    watch: usize,
    command: Command,
    /// As they were when the user last saw their rules.
    guards: Vec<Guard>,
}

impl Proposal {
    pub fn describe(&self) -> String {
        let what = match &self.command {
            Command::Edit(policy) => format!("will go by {}", policy.describe()),
            Command::Arm => "will be armed".to_owned(),
            Command::Reset(_) => "will zero the counter, and keep the best".to_owned(),
            Command::TrustCurve => "will count every evaluation as it was logged".to_owned(),
            Command::Cancel(_) => "will withdraw the stop, and be disarmed".to_owned(),
            _ => "will be disarmed, and stop nothing".to_owned(),
        };
        let names: Vec<_> = self.guards.iter().map(Guard::describe).collect();
        format!("The {} {what}, until this run ends.", names.join(" and the "))
    }

    fn changes(&self, guard: &Guard) -> Vec<Change> {
        match &self.command {
            Command::Edit(policy) => {
                vec![Change::Replace { seen: Some(guard.policy().clone()), policy: policy.clone() }]
            }
            Command::Arm => vec![Change::Arm],
            Command::Reset(run) => vec![Change::Reset(Some(*run))],
            Command::TrustCurve => {
                let overrides = Overrides { trust_curve: true, ..Overrides::default() };
                vec![Change::Amend(Amendment { overrides, ..Amendment::default() })]
            }
            Command::Cancel(bag) => vec![Change::Disarm, Change::Withdraw(bag.clone())],
            _ => vec![Change::Disarm],
        }
    }
}

impl App {
    /// `seen` are the guards as the user saw them on beginning the change.
    pub(super) fn propose(&mut self, watch: usize, command: Command, seen: &[Guard]) {
        let as_seen = |guard| seen.iter().find(|seen| seen.covers(guard)).unwrap_or(guard).clone();
        let guards: Vec<_> = self.monitor().status(watch).living_guards().map(as_seen).collect();
        if guards.is_empty() || self.replay.is_some() {
            self.command(watch, command);
        } else {
            self.dialog = Some(Dialog::Confirm(Box::new(Proposal { watch, command, guards })));
        }
    }

    pub(super) fn carry_out(&mut self, proposal: Proposal) {
        for guard in &proposal.guards {
            self.deliveries.push((guard.describe(), guard.deliver(proposal.changes(guard), self.now())));
        }
        // A screen that follows the job shows a change when the guard has taken it, and not before.
        let follows = self.monitor().status(proposal.watch).is_following();
        self.command(proposal.watch, if follows { Command::DropFlags } else { proposal.command });
        self.say(Level::Note, "asking the guard");
        self.await_answers();
    }

    pub(super) fn stop_by_hand(&mut self, watch: usize, run: Option<usize>) {
        let status = self.job.monitor().status(watch);
        let bag = run.and_then(|run| status.log().runs().get(run)?.name()).map(str::to_owned);
        for guard in status.living_guards().filter(|guard| guard.keeper().stops_its_own_way) {
            self.deliveries.push((guard.describe(), guard.deliver(vec![Change::Stop(bag.clone())], self.now())));
        }
        self.job.monitor_mut().tell(watch, Command::Stop(run));
    }

    fn command(&mut self, watch: usize, command: Command) {
        let is_arming = matches!(command, Command::Arm);
        match self.job.monitor_mut().send(watch, command) {
            Err(why) if is_arming => self.say(Level::Warning, format!("not armed: {why}")),
            Err(why) => self.say(Level::Alert, why.to_string()),
            Ok(()) => {}
        }
        // So that our own record says so too.
        self.monitor().waker().wake();
    }

    /// Returns whether one has come.
    pub(super) fn await_answers(&mut self) -> bool {
        let (now, mut answers) = (self.now(), Vec::new());
        self.deliveries.retain_mut(|(guard, delivery)| {
            delivery.poll(now).map(|answer| answers.push((guard.clone(), answer))).is_none()
        });
        let is_refused = matches!(self.flash, Some((Level::Alert, ..)));
        match answers.iter().find(|(_, answer)| answer.is_err()).or(answers.first()) {
            Some((guard, Err(why))) => self.say(Level::Alert, format!("not changed by {guard}: {why}")),
            Some((guard, Ok(()))) if !is_refused => self.say(Level::Note, format!("{guard} has taken the change")),
            Some(_) => {}
            None => return false,
        }
        self.monitor().waker().wake_for_everything();
        true
    }

    pub(super) fn answers_due(&self) -> Option<Instant> {
        if self.deliveries.is_empty() { None } else { Some(self.now() + LOOK_EVERY) }
    }
}
