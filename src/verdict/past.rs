//! A stored run as `--auto` and the forecast see it.
//!
//! An evaluation is told only of training points on earlier rows. Its own row may gain some after it has been
//! judged live, and the finished log must not be judged otherwise.

use std::ops::Range;

use super::plan::Yardstick;
use crate::naming::{Catalog, Choice, Mode, SeriesId};
use crate::rule::Rule;
use crate::rule::auto::{History, Measure};
use crate::store::{Revision, Run, Series};

/// Training's level is the mean of at most so many of its points, since single batches are noisy.
const SAMPLES: usize = 16;

/// All that an evaluation's assessment depends on, other than points.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Frame {
    mode: Mode,
    measure: Measure,
    train: Option<(SeriesId, Mode)>,
    rate: Option<SeriesId>,
    yardstick: Option<Yardstick>,
    /// So many evaluations at the start are left out.
    ignored: usize,
}

/// Of the training series and the learning rate.
pub(super) type Revisions = [Revision; 2];

#[derive(Clone, Copy)]
pub struct Past<'a> {
    run: &'a Run,
    series: &'a Series,
    frame: Frame,
}

impl<'a> Past<'a> {
    pub(super) fn new(
        catalog: &Catalog,
        run: &'a Run,
        series: &'a Series,
        choice: &Choice,
        rule: &Rule,
    ) -> Option<Self> {
        let (meaning, mode) = (catalog.meaning(choice.watched?), choice.mode()?);
        let measure = match mode {
            Mode::Min if meaning.is_loss() => Measure::Loss,
            Mode::Min => Measure::Error,
            Mode::Max if meaning.is_reward() => Measure::Reward,
            Mode::Max => Measure::Score,
        };
        // The model knows training by its loss, even where a score is watched.
        let train = catalog.train_loss().filter(|&id| Some(id) != choice.watched).or(choice.train);
        let frame = Frame {
            mode,
            measure,
            train: train.and_then(|id| Some((id, catalog.meaning(id).mode()?))),
            rate: catalog.learning_rate(),
            yardstick: Yardstick::of(run, rule),
            ignored: rule.start_from,
        };
        Some(Self { run, series, frame })
    }

    pub(super) fn frame(&self) -> Frame {
        self.frame
    }

    /// How many of the run's first so many evaluations it holds.
    pub(super) fn count_of(&self, evaluations: usize) -> usize {
        evaluations.min(self.series.len()).saturating_sub(self.frame.ignored)
    }

    fn others(&self) -> [Option<&'a Series>; 2] {
        [self.frame.train.map(|(id, _)| id), self.frame.rate].map(|id| self.run.get(id?))
    }

    pub(super) fn revisions(&self) -> Revisions {
        self.others().map(|series| series.map(Series::revision).unwrap_or_default())
    }

    /// How many evaluations have the training points behind them that they had at those revisions.
    pub(super) fn unchanged_since(&self, revisions: Revisions) -> usize {
        let unchanged = |(series, then): (Option<&Series>, Revision)| match series {
            Some(series) if series.revision() != then => {
                let last_kept = series.unchanged_since(then).checked_sub(1);
                last_kept.map_or(0, |last| self.series.count_before_row(series.row(last) + 1))
            }
            _ => usize::MAX,
        };
        self.others().into_iter().zip(revisions).map(unchanged).fold(usize::MAX, usize::min)
    }

    /// Whether evaluations have lately come several to an epoch, so that the current one may have only begun.
    fn shares_epochs(&self, at: usize) -> bool {
        let epoch = |at: usize| self.run.rows().position(self.row(at)).epoch();
        let repeats = |at: usize| epoch(at).is_some_and(|now| now.fract() == 0.0 && Some(now) == epoch(at - 1));
        (at.saturating_sub(1).max(1)..=at).any(repeats)
    }

    /// How many points of a series an evaluation is told of. Whether the last at its own position shares its row
    /// can turn on series that some commands do not store, so that one is left out either way.
    fn points_before(&self, series: &Series, at: usize) -> usize {
        let (row, rows) = (self.row(at), self.run.rows());
        let Some(last) = series.count_before_row(row + 1).checked_sub(1) else { return 0 };
        let (ours, theirs) = (rows.position(row), rows.position(series.row(last)));
        let is_beside = series.row(last) == row || (ours.step() == theirs.step() && ours.is_at(theirs));
        last + usize::from(!is_beside)
    }

    fn row(&self, at: usize) -> usize {
        self.series.row(self.frame.ignored + at)
    }
}

impl History for Past<'_> {
    fn measure(&self) -> Measure {
        self.frame.measure
    }

    fn value(&self, at: usize) -> f64 {
        self.series.values().get(self.frame.ignored + at) * self.frame.mode.sign()
    }

    fn lowest(&self, range: Range<usize>) -> f64 {
        let extent = self.series.values().extent(self.frame.ignored + range.start..self.frame.ignored + range.end);
        if self.frame.mode == Mode::Min { extent.min } else { -extent.max }
    }

    fn training(&self, range: Range<usize>) -> Option<f64> {
        let (id, mode) = self.frame.train?;
        let train = self.run.get(id)?;
        let end = self.points_before(train, range.end - 1);
        let start = range.start.checked_sub(1).map_or(0, |before| self.points_before(train, before));
        let points = start.min(end.checked_sub(1)?)..end;
        let samples = points.clone().rev().step_by(points.len().div_ceil(SAMPLES));
        Some(samples.clone().map(|point| train.values().get(point)).sum::<f64>() / samples.len() as f64 * mode.sign())
    }

    fn rate(&self, at: usize) -> Option<f64> {
        let rates = self.run.get(self.frame.rate?)?;
        let newest = self.points_before(rates, at).checked_sub(1)?;
        // One that was printed before training began is a setting, and says nothing of the rate by now.
        let is_setting = newest == 0 && !self.run.rows().position(rates.row(0)).is_known();
        (!is_setting).then(|| rates.values().get(newest))
    }

    /// An evaluation with no position of its own is where training was.
    fn progress(&self, at: usize) -> Option<f64> {
        let (yardstick, row) = (self.frame.yardstick?, self.row(at));
        let is_mid_epoch = self.shares_epochs(at);
        let progress = |row: usize| {
            let position = self.run.rows().position(row);
            yardstick.progress(position.with_epoch(position.epoch().map(|epoch| epoch - f64::from(is_mid_epoch))))
        };
        (row.saturating_sub(1)..=row).rev().find_map(progress)
    }
}
