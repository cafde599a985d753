//! Keeps a detector in step with a run that grows, and now and then steps back.

use std::ops::Range;

use crate::naming::Mode;
use crate::rule::{Detector, PatienceTable, Rule};
use crate::store::{BLOCK, Run, SeriesId};

/// A detector is kept this often, so that a resume or a seek redoes little.
const MARK_EVERY: usize = 8 * BLOCK;

#[derive(Clone, Default)]
pub struct Judge {
    watched: Option<SeriesId>,
    /// The detector after 0, `MARK_EVERY`, 2 × `MARK_EVERY`... evaluations.
    marks: Vec<Detector>,
    newest: Option<Detector>,
    patiences: PatienceTable,
    /// The numbers of evaluations after which the user zeroed the counter.
    resets: Vec<usize>,
}

impl Judge {
    /// Judges what is new. `unchanged` evaluations are as they were at the last call.
    pub fn catch_up(
        &mut self,
        run: &Run,
        watched: Option<SeriesId>,
        rule: &Rule,
        mode: Option<Mode>,
        unchanged: usize,
    ) {
        let Some(mode) = mode.filter(|_| watched.is_some()) else { return self.forget() };
        if watched != self.watched || !self.newest.is_some_and(|newest| newest.judges_as(rule, mode)) {
            (self.watched, self.marks) = (watched, vec![Detector::new(*rule, mode)]);
            self.newest = None;
        }
        let length = run.count(watched);
        self.resets.iter_mut().for_each(|reset| *reset = length.min(*reset));
        self.marks.truncate(unchanged.min(length) / MARK_EVERY + 1);
        let mut detector = self
            .newest
            .filter(|newest| newest.evaluations <= unchanged.min(length))
            .unwrap_or(self.marks[self.marks.len() - 1]);
        let (mut marks, mut patiences) = (std::mem::take(&mut self.marks), std::mem::take(&mut self.patiences));
        patiences.rewind(detector.evaluations);
        self.feed(&mut detector, run, length, |detector| {
            patiences.observe(detector);
            if detector.evaluations == marks.len() * MARK_EVERY {
                marks.push(*detector);
            }
        });
        (self.marks, self.patiences, self.newest) = (marks, patiences, Some(detector));
    }

    /// Drops all but the user's resets.
    pub fn forget(&mut self) {
        (self.marks, self.patiences, self.newest) = (Vec::new(), PatienceTable::default(), None);
    }

    /// A judge of the same run under other settings.
    pub fn trial(&self, run: &Run, watched: Option<SeriesId>, rule: &Rule, mode: Option<Mode>) -> Self {
        let mut trial = self.clone();
        trial.catch_up(run, watched, rule, mode, usize::MAX);
        trial
    }

    pub fn reset(&mut self) {
        self.resets.extend(self.newest.map(|newest| newest.evaluations));
    }

    pub fn has_resets(&self) -> bool {
        !self.resets.is_empty()
    }

    /// Whether the counter was zeroed after any of these numbers of evaluations.
    #[inline]
    fn is_reset_within(&self, run: &Run, counts: Range<usize>) -> bool {
        let logged = run.resets.get(run.resets.partition_point(|&reset| reset < counts.start));
        logged.into_iter().chain(&self.resets).any(|reset| counts.contains(reset))
    }

    fn feed(&self, detector: &mut Detector, run: &Run, up_to: usize, mut after_each: impl FnMut(&Detector)) {
        let Some(series) = self.watched.and_then(|id| run.get(id)) else { return };
        while detector.evaluations < up_to {
            let at = detector.evaluations;
            if self.is_reset_within(run, at..at + 1) {
                detector.reset();
            }
            // Most of a long run is waiting, and the column knows each block's range.
            if at.is_multiple_of(BLOCK) && at + BLOCK <= up_to && !self.is_reset_within(run, at..at + BLOCK) {
                let extent = series.values.extent(at..at + BLOCK);
                if extent.not_finite == 0 {
                    detector.skip_misses(BLOCK, extent.min, extent.max);
                }
            }
            detector.feed(series.values.get(detector.evaluations));
            after_each(detector);
        }
    }

    /// The detector as it stood after so many evaluations, or after all of them.
    pub fn after(&self, run: &Run, evaluations: usize) -> Option<Detector> {
        let mut detector = self.newest?;
        if evaluations < detector.evaluations {
            detector = self.marks[evaluations / MARK_EVERY];
            self.feed(&mut detector, run, evaluations, |_| {});
        }
        if self.is_reset_within(run, detector.evaluations..detector.evaluations + 1) {
            detector.reset();
        }
        Some(detector)
    }

    /// The detector after each of the last `count` of so many evaluations.
    pub fn steps(&self, run: &Run, evaluations: usize, count: usize) -> Vec<Detector> {
        let mut steps = Vec::new();
        if let Some(mut detector) = self.after(run, evaluations.saturating_sub(count)) {
            self.feed(&mut detector, run, evaluations.min(run.count(self.watched)), |detector| steps.push(*detector));
        }
        steps
    }

    /// Where each patience would have stopped, within so many evaluations.
    pub fn patiences(&self, evaluations: usize) -> PatienceTable {
        let mut patiences = self.patiences.clone();
        patiences.rewind(evaluations);
        patiences
    }
}
