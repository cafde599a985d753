//! The readings that the screen shows: its own, or else those of a guard on the trainer's host.

use std::collections::VecDeque;

use super::App;
use super::app::View;
use crate::control::Readings;
use crate::monitor::{Guard, Status};

/// In seconds.
const REMEMBERED: f64 = 600.0;

/// Those of one watch since it came on show, the oldest first.
#[derive(Default)]
pub struct History {
    watch: Option<usize>,
    readings: VecDeque<Readings>,
}

impl History {
    pub fn iter(&self) -> impl Iterator<Item = &Readings> {
        self.readings.iter()
    }

    fn add(&mut self, watch: Option<usize>, newest: Option<Readings>) {
        if std::mem::replace(&mut self.watch, watch) != watch {
            self.readings.clear();
        }
        let Some(newest) = newest else { return };
        self.readings.retain(|old| old.taken < newest.taken && old.taken >= newest.taken - REMEMBERED);
        self.readings.push_back(newest);
    }
}

impl App {
    /// The watch whose trainer is measured. The table of runs shows no readings.
    pub(super) fn measured(&self) -> Option<usize> {
        (self.replay.is_none() && self.view() != View::Runs).then(|| Some(self.selection()?.0))?
    }

    /// Each with the guard that took them, unless we did. Ours come first.
    fn all_readings(&self) -> impl Iterator<Item = (&Readings, Option<&Guard>)> {
        let going = self.measured().filter(|&at| !self.monitor().status(at).is_over());
        going.into_iter().flat_map(|at| {
            let guards = self.monitor().status(at).living_guards();
            let theirs = guards.filter_map(|guard| Some((guard.readings()?, Some(guard))));
            self.job.meter().readings(at).map(|own| (own, None)).into_iter().chain(theirs)
        })
    }

    pub(super) fn readings(&self) -> Option<(&Readings, Option<&Guard>)> {
        self.all_readings().next()
    }

    /// Whether a trainer is known to be at work on a log.
    pub(super) fn is_alive(&self, watch: Status) -> bool {
        let is_measured = |(at, _)| self.monitor().status(at).path() == watch.path();
        watch.has_sign_of_life() || self.job.meter().all_readings().any(is_measured)
    }

    /// A guard may have seen a GPU go idle before this screen was opened.
    pub(super) fn idleness(&self) -> Option<String> {
        self.all_readings().find_map(|(readings, _)| readings.idleness())
    }

    /// Returns whether they have changed.
    pub(super) fn follow_readings(&mut self) -> bool {
        let (watch, newest) = (self.measured(), self.readings().map(|(readings, _)| readings));
        if watch != self.history.watch || newest.is_some_and(|newest| Some(newest) != self.history.readings.back()) {
            self.history.add(watch, newest.cloned());
        }
        self.job.take_new_readings() && watch.is_some()
    }
}
