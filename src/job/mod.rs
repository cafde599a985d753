//! A monitor with all that goes with it: its duty to others and, under `run`, its trainer.

mod earlier;
mod identity;
mod injection;
mod scout;

use std::time::Instant;

pub use earlier::Earlier;
pub use identity::identity;
pub use injection::{INJECT_VARIABLE, Injection};
pub use scout::Scout;

use crate::control::{Command, Event, Exit, JobEnd};
use crate::duty::{Duty, Happening};
use crate::machine::{Demand, Meter};
use crate::monitor::{Listening, Monitor, Status};
use crate::process::Trainer;

pub struct Job {
    monitor: Monitor,
    duty: Option<Duty>,
    trainer: Option<Trainer>,
    /// Until the first evaluation shows whether one of them is being continued.
    earlier: Option<Earlier>,
    meter: Meter,
    /// The watch that is on a screen, and whether the readings have changed since that last asked.
    shown: Option<usize>,
    has_new_readings: bool,
    injection: Option<Injection>,
    /// Until the trainer's checkpoints have been found.
    scout: Option<Scout>,
}

impl Job {
    /// With no duty it writes no record, and sends no alert.
    pub fn new(monitor: Monitor, duty: Option<Duty>) -> Self {
        Self {
            monitor,
            duty,
            trainer: None,
            earlier: None,
            injection: None,
            scout: None,
            meter: Meter::default(),
            shown: None,
            has_new_readings: false,
        }
    }

    /// The trainer writes the first log, or those in the monitor's folder.
    pub fn with_trainer(mut self, trainer: Trainer, earlier: Option<Earlier>) -> Self {
        if self.monitor.folders().is_empty() {
            self.monitor.tell(0, Command::TrainerStarted);
        }
        Self { trainer: Some(trainer), earlier, ..self }
    }

    pub fn with_helpers(self, injection: Option<Injection>, scout: Option<Scout>) -> Self {
        Self { injection, scout: scout.filter(|_| self.monitor.folders().is_empty()), ..self }
    }

    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    pub fn monitor_mut(&mut self) -> &mut Monitor {
        &mut self.monitor
    }

    pub fn trainer(&self) -> Option<&Trainer> {
        self.trainer.as_ref()
    }

    pub fn trainer_mut(&mut self) -> Option<&mut Trainer> {
        self.trainer.as_mut()
    }

    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    /// Says which watch is on a screen, so that its trainer is measured more often.
    pub fn show(&mut self, watch: Option<usize>) {
        self.shown = watch;
    }

    /// Whether the readings have changed since the last call.
    pub fn take_new_readings(&mut self) -> bool {
        std::mem::take(&mut self.has_new_readings)
    }

    /// For what concerns no one log.
    pub fn announce(&mut self, event: Event) {
        self.duty.iter_mut().for_each(|duty| duty.announce(event.clone()));
    }

    /// Call at every turn. Returns what has happened.
    pub fn tend(&mut self, is_changed: bool) -> Vec<Happening> {
        self.look_for_resume();
        let exit = self.trainer.as_mut().and_then(|trainer| trainer.tend(&mut self.monitor));
        self.hear_injection(exit.is_some_and(|exit| exit.status == 0));
        exit.into_iter().for_each(|exit| self.note_exit(exit));
        self.measure();
        self.look_for_checkpoints(exit.is_some());
        match &mut self.duty {
            Some(duty) => duty.tend(&mut self.monitor, is_changed || exit.is_some()),
            None => self.monitor.take_events().into_iter().map(|(at, event)| (Some(at), event)).collect(),
        }
    }

    /// When to call [`Self::tend`] at the latest.
    pub fn due(&self) -> Option<Instant> {
        let trainer = self.trainer.as_ref().and_then(|trainer| trainer.due(self.monitor.now().instant()));
        trainer.into_iter().chain(self.duty.as_ref().and_then(Duty::due)).min()
    }

    /// Call before exiting. Returns what has happened.
    pub fn close(&mut self) -> Vec<Happening> {
        self.monitor.release_pipes();
        self.duty.take().map(|mut duty| duty.close(&mut self.monitor)).unwrap_or_default()
    }

    fn measure(&mut self) {
        let child = self.trainer.as_ref().filter(|trainer| trainer.status().is_none()).map(Trainer::id);
        let demand =
            Demand { shown: self.shown, is_recorded: self.duty.as_ref().is_some_and(Duty::keeps_record), child };
        if self.meter.tend(&self.monitor, demand) {
            self.has_new_readings = true;
            let now = self.monitor.now().instant();
            self.duty.iter_mut().for_each(|duty| duty.note_readings(self.meter.all_readings(), now));
        }
    }

    fn hear_injection(&mut self, has_finished: bool) {
        let Some(injection) = &mut self.injection else { return };
        let only = self.monitor.folders().is_empty().then(|| self.monitor.status(0));
        let listens = || self.monitor.shown().any(|watch| watch.listening() == Listening::Known);
        // One evaluation may be a baseline, before the training.
        let has_trained = only.and_then(Status::latest).is_some_and(|verdict| verdict.evaluations() > 1);
        let is_only = only.is_some();
        for event in injection.news((has_trained || has_finished) && !listens()) {
            if is_only { self.monitor.tell(0, Command::Record(event)) } else { self.announce(event) }
        }
    }

    fn look_for_checkpoints(&mut self, has_exited: bool) {
        let Some((trainer, scout)) = self.trainer.as_ref().zip(self.scout.as_mut()) else { return };
        let watch = self.monitor.status(0);
        let Some(verdict) = watch.latest().filter(|verdict| verdict.evaluations() > 0) else { return };
        let folders = match () {
            () if verdict.weights().is_some() || watch.listening() == Listening::Known => return self.scout = None,
            () if has_exited => self.scout.take().map(|scout| scout.last_findings(trainer.output())),
            () => scout.findings(trainer.output()),
        };
        folders.into_iter().for_each(|folders| self.monitor.tell(0, Command::SavesMayBeIn(folders)));
    }

    fn look_for_resume(&mut self) {
        let Some(mut earlier) = self.earlier.take_if(|earlier| earlier.is_due(self.monitor.status(0))) else { return };
        let watch = self.monitor.status(0);
        let adopted = earlier.adopt(watch, self.monitor.settings());
        if watch.source().is_stand_in && !matches!(adopted, Some(Ok(_))) {
            self.earlier = Some(earlier);
        }
        let Some(adopted) = adopted else { return };
        if let Ok((_, record)) = &adopted {
            self.monitor.tell(0, Command::ReadAnew);
            if let Some((duty, record)) = self.duty.as_mut().zip(record.as_ref()) {
                duty.inherit_from(&mut self.monitor, record);
            }
            self.monitor.waker().wake_for_everything();
        }
        self.monitor.tell(0, Command::Record(Event::Continuing(adopted.map(|(folder, _)| folder))));
    }

    fn note_exit(&mut self, exit: Exit) {
        // The last logs may not have been found, or read to their ends.
        self.monitor.find_all();
        if self.monitor.folders().is_empty() {
            self.monitor.tell(0, Command::TrainerExited(exit));
            return self.look_for_resume();
        }
        let count = self.monitor.statuses().len();
        (0..count).for_each(|at| self.monitor.tell(at, Command::ReadOn));
        let is_ours = |(_, watch): &(usize, Status)| watch.is_shown() && watch.has_grown();
        let mut ours: Vec<_> = self.monitor.statuses().enumerate().filter(is_ours).collect();
        ours.sort_by_key(|(_, watch)| std::cmp::Reverse(watch.source().modified));
        let is_open =
            |watch: Status| watch.job_end().is_none() || watch.job_end() == Some(JobEnd::Crashed { status: None });
        let ours: Vec<_> =
            ours.into_iter().map(|(at, watch)| (at, is_open(watch), watch.job_end().is_some())).collect();
        // The command's status can only be that of the run that it started last.
        for (order, &(at, is_open, has_crashed)) in ours.iter().enumerate() {
            if is_open && (!has_crashed || (order == 0 && exit.status != 0)) {
                let status = if order == 0 { exit.status } else { 0 };
                self.monitor.tell(at, Command::TrainerExited(Exit { status, ..exit }));
            }
        }
        if !matches!(ours[..], [(_, true, _)]) && (ours.len() != 1 || exit.status != 0) {
            let end = if exit.status == 0 { JobEnd::Finished } else { JobEnd::Crashed { status: Some(exit.status) } };
            self.announce(Event::JobEnded(end));
        }
    }
}
