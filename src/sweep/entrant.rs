//! One run in a sweep, kept in step with its evaluations.

use super::Kin;
use crate::naming::{Mode, SeriesId};
use crate::rule::prune::Course;
use crate::store::{Ending, Params, RecordNumber, Series};
use crate::verdict::{Apart, Pace, Unit, Verdict};

#[derive(Clone)]
pub struct Entrant {
    kin: Result<Kin, Apart>,
    /// What all of it was worked out from.
    basis: Option<Basis>,
    by_plan: Course,
    by_count: Course,
    /// How many evaluations have been taken, and the row and the bits of the last.
    taken: (usize, Option<(usize, u64)>),
    has_finished: bool,
    generation: Generation,
}

/// Where a sweep is run again in place, the logs that have yet to be overwritten are of another sweep.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Generation {
    /// Its log has not changed while watching.
    Earlier,
    #[default]
    Current,
    /// It has taken an earlier run's place while watching.
    Again,
}

#[derive(Clone, PartialEq)]
struct Basis {
    began: RecordNumber,
    watched: SeriesId,
    mode: Mode,
    pace: Pace,
    params: Params,
    is_trial: bool,
}

impl Default for Entrant {
    fn default() -> Self {
        Self {
            kin: Err(Apart::Unjudged),
            basis: None,
            by_plan: Course::default(),
            by_count: Course::default(),
            taken: (0, None),
            has_finished: false,
            generation: Generation::Current,
        }
    }
}

fn mark(series: &Series, count: usize) -> Option<(usize, u64)> {
    let last = count.checked_sub(1).filter(|&last| last < series.len())?;
    Some((series.row(last), series.values().get(last).to_bits()))
}

impl Entrant {
    /// Takes the run's evaluations up to so many. Returns whether anything was new.
    pub fn follow(
        &mut self,
        verdict: &Verdict,
        params: &Params,
        kin: impl FnOnce() -> Result<Kin, Apart>,
        up_to: usize,
    ) -> bool {
        let run = verdict.run();
        let facts = (verdict.watched(), verdict.series(), verdict.mode(), verdict.pace());
        let (Some(watched), Some(series), Some(mode), Some(pace)) = facts else {
            *self = Self::default();
            return false;
        };
        let is_trial = verdict.log().is_trial(run);
        let basis = Some(Basis { began: *run.span().start(), watched, mode, pace, params: params.clone(), is_trial });
        if basis != self.basis || mark(series, self.taken.0) != self.taken.1 {
            let kin = kin();
            let course = Course::new(kin.as_ref().ok().and_then(Kin::learning_rate));
            *self = Self { kin, basis, by_plan: course.clone(), by_count: course, ..Self::default() };
        }
        // A row that has not ended may hold half a number.
        let (from, end) = (self.taken.0, series.firm_len().min(up_to).max(self.taken.0));
        for at in from..end {
            let (position, value) = (run.position(series, at), series.values().get(at) * mode.sign());
            let progresses =
                [(&mut self.by_plan, pace.share(position)), (&mut self.by_count, pace.count(position, at))];
            // Before any training, all runs are alike.
            for (course, progress) in progresses {
                if let Some(progress) = progress.filter(|&progress| progress > 0.0) {
                    course.push(progress.max(course.progress()), value);
                }
            }
        }
        self.taken = (end, mark(series, end));
        self.has_finished = run.ending() == Some(Ending::Finished) && end == series.len();
        end > from
    }

    pub fn set_generation(&mut self, generation: Generation) {
        self.generation = generation;
    }

    pub(super) fn may_meet(&self, other: &Self) -> bool {
        !std::ptr::eq(self, other) && (self.generation, other.generation) != (Generation::Again, Generation::Earlier)
    }

    /// It has come to its own end, whether or not its log says so.
    pub(super) fn finish(&mut self) {
        self.has_finished = true;
    }

    pub(super) fn kin(&self) -> Result<&Kin, Apart> {
        self.kin.as_ref().map_err(Apart::clone)
    }

    pub(super) fn has_plan(&self) -> bool {
        self.basis.as_ref().is_some_and(|basis| basis.pace.has_plan())
    }

    /// Whether the two count their progress alike, with no plan to go by.
    pub(super) fn counts_as(&self, other: &Self) -> bool {
        let unit = |run: &Self| {
            let unit = run.basis.as_ref()?.pace.unit();
            Some((unit, if unit == Unit::Step { run.kin.as_ref().ok()?.batch() } else { 0 }))
        };
        unit(self) == unit(other)
    }

    pub(super) fn course(&self, is_by_plan: bool) -> &Course {
        if is_by_plan { &self.by_plan } else { &self.by_count }
    }

    /// In its unit, if it ended without being stopped.
    pub(super) fn finished_at(&self) -> Option<f64> {
        self.has_finished.then(|| self.by_count.progress())
    }
}
