//! Keeps a detector in step with evaluations that grow, and now and then step back.

use std::ops::Range;

use super::assessments::Assessments;
use super::past::Past;
use crate::naming::Mode;
use crate::rule::{Detector, PatienceTable, Rule};
use crate::store::{BLOCK, Column, Run, Series};

/// A detector is kept this often, so that a resume or a seek redoes little.
const MARK_EVERY: usize = 8 * BLOCK;

#[derive(Clone, Default)]
pub struct Tally {
    /// The detector after 0, `MARK_EVERY`, 2 × `MARK_EVERY`... evaluations.
    marks: Vec<Detector>,
    newest: Option<Detector>,
    patiences: PatienceTable,
    assessments: Assessments,
    /// The numbers of evaluations after which the log zeroed the counter, and the user did.
    logged_resets: Vec<usize>,
    own_resets: Vec<usize>,
}

impl Tally {
    /// Judges what is new. `unchanged` evaluations are as they were at the last call. None past `reach` is judged.
    pub(super) fn catch_up(
        &mut self,
        run: &Run,
        series: Option<&Series>,
        past: Option<Past>,
        rule: &Rule,
        mode: Option<Mode>,
        Range { start: unchanged, end: reach }: Range<usize>,
    ) {
        let length = series.map_or(0, Series::len);
        let resets: Vec<_> = series.into_iter().flat_map(|series| run.resets(series)).collect();
        let same = resets.iter().zip(&self.logged_resets).take_while(|(new, old)| new == old).count();
        let moved = [resets.get(same), self.logged_resets.get(same)].into_iter().flatten().copied();
        let unchanged = moved.fold(unchanged.min(length), usize::min);
        self.logged_resets = resets;
        let unchanged = self.assessments.catch_up(past, rule, unchanged, reach);
        let Some(mode) = mode else { return self.newest = None };
        if !self.newest.is_some_and(|newest| newest.judges_as(rule, mode)) {
            (self.marks, self.newest) = (vec![Detector::new(*rule, mode)], None);
        }
        // A reset in an abandoned tail gave the run more time, and it keeps that.
        self.own_resets.iter_mut().for_each(|reset| *reset = length.min(*reset));
        self.marks.truncate(unchanged / MARK_EVERY + 1);
        let newest = self.newest.filter(|newest| newest.evaluations <= unchanged);
        let mut detector = newest.unwrap_or(self.marks[self.marks.len() - 1]);
        let (mut marks, mut patiences) = (std::mem::take(&mut self.marks), std::mem::take(&mut self.patiences));
        patiences.rewind(detector.evaluations);
        self.feed(&mut detector, series, length.min(reach), |detector| {
            patiences.observe(detector);
            if detector.evaluations == marks.len() * MARK_EVERY {
                marks.push(*detector);
            }
        });
        (self.marks, self.patiences, self.newest) = (marks, patiences, Some(detector));
    }

    /// Whether it has judged fewer than so many evaluations, and could judge more.
    pub(super) fn is_short_of(&self, evaluations: usize) -> bool {
        self.newest.is_some_and(|newest| newest.evaluations < evaluations)
    }

    pub(super) fn reset(&mut self) {
        self.own_resets.extend(self.newest.map(|newest| newest.evaluations));
    }

    pub(super) fn own_resets(&self) -> &[usize] {
        &self.own_resets
    }

    pub(super) fn with_resets(own_resets: Vec<usize>) -> Self {
        Self { own_resets, ..Self::default() }
    }

    /// Whether the counter was zeroed after any of these numbers of evaluations.
    #[inline]
    fn is_reset_within(&self, counts: Range<usize>) -> bool {
        let logged = self.logged_resets.get(self.logged_resets.partition_point(|&reset| reset < counts.start));
        logged.into_iter().chain(&self.own_resets).any(|reset| counts.contains(reset))
    }

    fn feed(
        &self,
        detector: &mut Detector,
        series: Option<&Series>,
        up_to: usize,
        mut after_each: impl FnMut(&Detector),
    ) {
        let Some(values) = series.map(Series::values) else { return };
        let has_resets = self.is_reset_within(detector.evaluations..up_to);
        let mut assessments = self.assessments.after(detector.evaluations);
        let (mut singly_until, may_skip) = (0, up_to >= detector.evaluations + BLOCK);
        while detector.evaluations < up_to {
            let at = detector.evaluations;
            if has_resets && self.is_reset_within(at..at + 1) {
                detector.reset();
            }
            // Most of a long run is waiting.
            let next_assessed = assessments.first().map_or(usize::MAX, |next| next.0);
            let stretch = at..(at + 1).next_multiple_of(BLOCK).min(up_to).min(next_assessed);
            if may_skip
                && at >= singly_until
                && detector.wait > 0
                && !(has_resets && self.is_reset_within(stretch.clone()))
            {
                let (count, low, high) = plain_misses(detector, values, stretch);
                singly_until = at + count;
                if count > 1 {
                    detector.skip_misses(count, low, high);
                }
            }
            if next_assessed == detector.evaluations + 1 {
                detector.assess(assessments[0].1);
                assessments = &assessments[1..];
            }
            detector.feed(values.get(detector.evaluations));
            after_each(detector);
        }
    }

    /// The detector as it stood after so many evaluations, or after all of them.
    pub(super) fn after(&self, series: Option<&Series>, evaluations: usize) -> Option<Detector> {
        let mut detector = self.newest?;
        if evaluations < detector.evaluations {
            detector = self.marks[evaluations / MARK_EVERY];
            self.feed(&mut detector, series, evaluations, |_| {});
        }
        if self.is_reset_within(detector.evaluations..detector.evaluations + 1) {
            detector.reset();
        }
        Some(detector)
    }

    /// The detector after each of the last `count` of so many evaluations.
    pub(super) fn steps(&self, series: Option<&Series>, evaluations: usize, count: usize) -> Vec<Detector> {
        let mut steps = Vec::new();
        if let Some(mut detector) = self.after(series, evaluations.saturating_sub(count)) {
            self.feed(&mut detector, series, evaluations, |detector| steps.push(*detector));
        }
        steps
    }

    /// Where each patience would have stopped, within so many evaluations.
    pub(super) fn patiences(&self, evaluations: usize) -> PatienceTable {
        let mut patiences = self.patiences.clone();
        patiences.rewind(evaluations);
        patiences
    }
}

/// How many plain misses a stretch within one block begins with, and bounds that they lie between.
fn plain_misses(detector: &Detector, values: &Column, stretch: Range<usize>) -> (usize, f64, f64) {
    let (bar, sign) = detector.bar();
    let is_miss = |value: f64| value.is_finite() && value * sign >= bar * sign;
    // The column knows the range of each block.
    let start = stretch.start - stretch.start % BLOCK;
    let block = values.extent(start..values.len().min(start + BLOCK));
    let is_all_misses = block.not_finite == 0 && is_miss(block.min) && is_miss(block.max);
    let count = if is_all_misses { stretch.len() } else { values.count_while(stretch, is_miss) };
    let [low, high] = [block.min, block.max].map(|end| if is_miss(end) { end } else { bar });
    (count, low, high)
}
