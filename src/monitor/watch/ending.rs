//! How a job ended, and whether it still needs a guard.

use super::{Child, End, Status};
use crate::control::{JobEnd, Standing};
use crate::host::Process;
use crate::monitor::trainers::Presence;
use crate::source::Writing;
use crate::verdict::Verdict;

impl<'a> Status<'a> {
    /// The one meaning of "the job is over": the log says so, its pipe has closed, or its trainer has exited.
    pub fn is_over(self) -> bool {
        self.watch.sightings.end.is_some()
            || matches!(self.watch.child, Child::Exited(_))
            || self.source().writing == Writing::Closed
            || self.watch.trainers.has_vanished(self.log().processes().declared())
            || self.recorded_end().is_some()
    }

    /// As its guard saw it, unless the log has gone on since.
    fn recorded_end(self) -> Option<JobEnd> {
        let (end, records) = self.watch.guard()?.entry()?.end?;
        (records == self.log().records().count()).then_some(end)
    }

    /// `None` while the trainer's process is known or said to be there, as between two fits.
    pub fn job_end(self) -> Option<JobEnd> {
        let (log, trainers) = (self.log(), &self.watch.trainers);
        let by_choice = if self.has_left_early() { JobEnd::Stopped } else { JobEnd::Finished };
        let exit = log.exit().map(|(_, status)| status);
        let has_died = trainers.has_vanished(log.processes().declared()) && log.ending().is_none();
        Some(match self.watch.child {
            Child::Running => return None,
            Child::Exited(child) if child.status != 0 => self.by_status(child.status),
            Child::None if let Some(end) = self.recorded_end() => end,
            Child::None if trainers.has_declared_alive() => return None,
            // A wrapper script may hide its trainer's status, or its death.
            _ if let Some(status @ 1..) = exit => self.by_status(status),
            _ if has_died && !self.was_ended_by_force() => JobEnd::Crashed { status: None },
            Child::Exited(child) if child.was_interrupted && by_choice != JobEnd::Stopped => JobEnd::Interrupted,
            Child::Exited(_) => by_choice,
            // Python does not tell its exit handlers of `sys.exit(1)`.
            Child::None if exit.is_some() && log.ending().is_none() && by_choice != JobEnd::Stopped => {
                JobEnd::Interrupted
            }
            Child::None if exit.is_some() || trainers.has_vanished(log.processes().declared()) => by_choice,
            Child::None if trainers.presence() == Presence::Undeclared && self.is_over() => by_choice,
            Child::None => return None,
        })
    }

    /// For a status other than 0.
    fn by_status(self, status: u8) -> JobEnd {
        if self.was_ended_by_force() { JobEnd::Stopped } else { JobEnd::Crashed { status: Some(status) } }
    }

    /// Whether a stop came with a command or a signal, after which any status is to be expected.
    fn was_ended_by_force(self) -> bool {
        self.is_stop_asked() && (self.watch.stops.has_command() || self.watch.sightings.was_signalled)
    }

    fn has_left_early(self) -> bool {
        // A sweep goes on after a trial's own stop.
        let is_for_job = |verdict: &Verdict| !self.log().is_trial(verdict.run()) || self.standing(None).is_some();
        self.was_ended_by_force() || self.latest().filter(is_for_job).is_some_and(|verdict| self.is_cut_short(&verdict))
    }

    /// Whether the run left early, so that its log cannot show what would have followed.
    pub fn is_cut_short(self, verdict: &Verdict) -> bool {
        // A trainer that looks for the stop just before it is written makes one more evaluation.
        let obeyed =
            |standing: &Standing| standing.asked_at().is_some_and(|at| verdict.evaluations().abs_diff(at) <= 1);
        (verdict.was_stopped() || self.standing(Some(verdict)).is_some_and(obeyed))
            && verdict.progress().is_none_or(|done| done != 1.0)
    }

    /// Whether the job's end came while watching.
    pub(in crate::monitor) fn has_ended_since(self) -> bool {
        self.watch.sightings.end != Some(End::Old)
            || matches!(self.watch.child, Child::Exited(_))
            || self.source().writing == Writing::Closed
    }

    /// Whether a stop may still be called for. A job that was over before watching began may be started again.
    pub fn needs_guard(self) -> bool {
        let is_done = match self.watch.trainers.presence() {
            _ if self.is_found() && self.is_missing() => true,
            _ if self.source().writing == Writing::Closed || matches!(self.watch.child, Child::Exited(_)) => true,
            Presence::Undeclared => self.is_stop_asked() || (self.is_over() && self.has_ended_since()),
            Presence::Running | Presence::Leaving => false,
            Presence::Gone => self.has_ended_since(),
        };
        !is_done || self.stop_failure().is_some()
    }

    /// Whether it has neither been stopped nor come to its end.
    pub fn is_unfinished(self) -> bool {
        let is_over = self.job_end().map_or(self.is_over(), |end| !end.is_unfinished());
        !(is_over || self.standing(None).is_some() || (self.is_found() && self.is_missing()))
    }

    /// Those that the log declares, and their restarts, that are alive on this host.
    pub fn processes(self) -> impl Iterator<Item = &'a Process> {
        self.watch.trainers.alive()
    }

    /// Whether more than its file's date says that a trainer is at work. A copy has a new date too.
    pub fn has_sign_of_life(self) -> bool {
        self.has_grown()
            || self.watch.child == Child::Running
            || self.processes().next().is_some()
            || self.living_guards().any(|guard| guard.readings().is_some())
    }

    /// The process that the log declares, if it is alive on this host.
    pub fn process(self) -> Option<&'a Process> {
        self.watch.trainers.only()
    }
}
