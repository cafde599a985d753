//! One training from its start: a whole log, one bag or fold, or one of several appended to a file.

mod intake;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub(super) use intake::{Intake, Outcome};

use super::locator::Locator;
use super::overlap::Overlap;
use super::points::Points;
use super::settings::RunSettings;
use super::waiting::Waiting;
use super::{Abandoned, Added, Position, RecordNumber, Rows, Series};
use crate::format::{Declaration, Totals};
use crate::naming::SeriesId;

/// How a trainer said that it was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It obeyed a stop.
    Stopped,
    Finished,
}

#[derive(Clone)]
pub struct Checkpoint {
    position: Position,
    /// The run's last row when it was announced.
    pub row: usize,
    pub path: String,
}

#[derive(Clone, Default)]
enum State {
    #[default]
    Going,
    Ended(Ending),
    /// The next point shows whether a start was this run's. If not, it goes back to how it was.
    Restarted {
        ending: Option<Ending>,
        fit: Arc<Declaration>,
    },
}

#[derive(Clone, Default)]
pub struct Run {
    name: Option<String>,
    fit: Arc<Declaration>,
    first_fit: Arc<Declaration>,
    /// The plan that its rows give, apart from any declared.
    noticed: Totals,
    settings: RunSettings,
    state: State,
    is_superseded: bool,
    points: Points,
    locator: Locator,
    waiting: Waiting,
    overlap: Option<Overlap>,
    /// How often the clock has moved.
    ticks: u32,
    /// The row at which each resume began.
    resumes: Vec<usize>,
    /// How many rows there were each time that the log zeroed the counter.
    resets: Vec<usize>,
    checkpoints: Vec<Checkpoint>,
    began: RecordNumber,
    /// The last start or resume. What came before it cannot stop what follows.
    turned: RecordNumber,
    changed: RecordNumber,
}

impl Run {
    pub(super) fn new(name: Option<String>, fit: Arc<Declaration>, began: RecordNumber) -> Self {
        Self { name, first_fit: fit.clone(), fit, began, changed: began, ..Self::default() }
    }

    /// The bag's or fold's value.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// What the trainer declared at its last start.
    pub fn fit(&self) -> &Declaration {
        &self.fit
    }

    /// What it declared before its first row.
    pub fn first_fit(&self) -> &Declaration {
        &self.first_fit
    }

    /// The last epoch and step that are planned: as declared, or else as noticed.
    pub fn plan(&self) -> (Option<f64>, Option<f64>) {
        let Totals { epochs, steps, .. } = self.noticed;
        // "Epoch 0/99" is the first of a hundred.
        let epochs = epochs.map(|last| last + f64::from(last % 10.0 == 9.0 && self.begins_at_epoch_zero()));
        if self.fit.plan() == (None, None) { (epochs, steps) } else { self.fit.plan() }
    }

    pub(super) fn settings(&self) -> &RunSettings {
        &self.settings
    }

    pub(super) fn settings_mut(&mut self) -> &mut RunSettings {
        &mut self.settings
    }

    pub fn begins_at_epoch_zero(&self) -> bool {
        !self.rows().is_empty() && self.rows().position(0).epoch() == Some(0.0)
    }

    pub(super) fn set_plan(&mut self, totals: Totals, record: RecordNumber) {
        (self.noticed, self.changed) = (totals, record);
    }

    pub fn ending(&self) -> Option<Ending> {
        if let State::Ended(ending) = self.state { Some(ending) } else { None }
    }

    /// A later run has taken its place, and its stop file.
    pub fn is_superseded(&self) -> bool {
        self.is_superseded
    }

    /// No more evaluations are expected.
    pub fn is_over(&self) -> bool {
        self.is_superseded || self.ending().is_some()
    }

    /// The record that began it, which tells it from the other runs of its log, and the last that changed it.
    pub fn span(&self) -> RangeInclusive<RecordNumber> {
        self.began..=self.changed
    }

    pub fn rows(&self) -> &Rows {
        self.points.rows()
    }

    /// The series, if it has points in this run.
    pub fn get(&self, id: SeriesId) -> Option<&Series> {
        self.points.get(id)
    }

    pub fn abandoned(&self, id: SeriesId) -> &[Abandoned] {
        self.points.abandoned(id)
    }

    /// The furthest position since the last resume.
    pub fn frontier(&self) -> Position {
        self.locator.frontier()
    }

    pub fn steps_restart(&self) -> bool {
        self.locator.steps_restart()
    }

    pub fn has_fractional_epochs(&self) -> bool {
        self.locator.has_fractional_epochs()
    }

    pub fn resumes(&self) -> &[usize] {
        &self.resumes
    }

    /// After how many points of a series the log zeroed the counter, each time.
    pub fn resets<'a>(&'a self, series: &'a Series) -> impl Iterator<Item = usize> + 'a {
        self.resets.iter().map(|&rows| series.count_before_row(rows))
    }

    /// Those announced within so many rows.
    pub fn checkpoints(&self, rows: usize) -> &[Checkpoint] {
        &self.checkpoints[..self.checkpoints.partition_point(|checkpoint| checkpoint.row < rows)]
    }

    /// How a series came by its newest point. A start or a resume since makes it old.
    pub fn added(&self, id: SeriesId) -> Added {
        match self.get(id).map(Series::added) {
            Some(Added::By(record)) if record < self.turned => Added::Earlier,
            Some(Added::Open(record)) if record < self.turned => Added::Open(RecordNumber::default()),
            added => added.unwrap_or_default(),
        }
    }

    /// Whether a new value of the series has gone back to an old position, and it is not known yet why.
    pub fn is_stepping_back(&self, id: SeriesId) -> bool {
        self.waiting.of(id).any(|waiter| !waiter.is_repeat)
    }

    pub fn position(&self, series: &Series, point: usize) -> Position {
        self.points.position(series, point)
    }

    pub fn time(&self, series: &Series, point: usize) -> Option<f64> {
        Some(self.rows().times().get(series.row(point))).filter(|time| time.is_finite())
    }

    /// The file that holds the weights of a point, unless a later checkpoint within so many rows
    /// has overwritten it.
    pub fn checkpoint(&self, series: &Series, point: usize, rows: usize) -> Option<&str> {
        let (checkpoints, position) = (self.checkpoints(rows), self.position(series, point));
        let is_last = point + 1 == series.len();
        let ends_epoch = is_last || !self.position(series, point + 1).is_at(position.with_step(None));
        let at = checkpoints.iter().rposition(|checkpoint| {
            let follows = series.row(point) <= checkpoint.row && (is_last || checkpoint.row < series.row(point + 1));
            let has_step = position.step().is_some() && checkpoint.position.step() == position.step();
            match checkpoint.position.in_phase(position.phase()).compare(position) {
                None => follows,
                Some(order) => order.is_eq() && (has_step || follows || (ends_epoch && !self.rows().has_phases())),
            }
        })?;
        let path = &checkpoints[at].path;
        checkpoints[at + 1..].iter().all(|later| later.path != *path).then_some(path)
    }

    /// Whether two series count steps in one unit. Some trainers number evaluations on their own.
    pub fn share_steps(&self, sparse: &Series, dense: &Series) -> bool {
        let step = |series: &Series, point| self.rows().steps().get(series.row(point));
        let Some(previous) = sparse.len().checked_sub(2) else { return !self.steps_restart() };
        let trained = dense.count_while(|row| row <= sparse.row(previous));
        let lags_far =
            trained > 0 && trained < dense.len() && step(sparse, previous + 1) * 2.0 < step(dense, trained - 1);
        !self.steps_restart() && !lags_far
    }

    /// How many points of `dense` had been measured by the time of a point of `sparse`.
    pub fn points_up_to(&self, dense: &Series, sparse: &Series, point: usize) -> usize {
        let (row, position, theirs) = (sparse.row(point), self.position(sparse, point), dense.last().position);
        let have_steps = position.step().and(theirs.step()).is_some() && self.share_steps(sparse, dense);
        let have_whole_epochs = position.epoch().and(theirs.epoch()).is_some() && !self.has_fractional_epochs();
        if have_steps || (have_whole_epochs && position.step().is_none()) {
            dense.count_while(|other| !self.rows().position(other).is_after(position))
        } else {
            dense.count_before_row(row + 1)
        }
    }

    pub(super) fn width(&self) -> usize {
        self.points.width()
    }

    /// Settings logged before the first named row are no run of their own.
    pub(super) fn holds_only_settings(&self, evaluations: impl Iterator<Item = SeriesId>) -> bool {
        !self.frontier().is_known()
            && self.rows().len() <= 3
            && evaluations.map(|id| self.get(id)).all(|series| series.is_none())
    }

    /// It is live after all, as one of several that take turns.
    pub(super) fn rename(&mut self, name: Option<String>) {
        (self.name, self.is_superseded) = (name, false);
    }

    pub(super) fn supersede(&mut self, record: RecordNumber) {
        if let State::Restarted { ending, fit } = &self.state {
            (self.fit, self.state) = (fit.clone(), ending.map_or(State::Going, State::Ended));
            self.resets.pop();
        }
        (self.is_superseded, self.changed) = (true, record);
    }

    /// The trainer starts, and has not said that it is a new run.
    pub(super) fn start(&mut self, fit: Arc<Declaration>, record: RecordNumber) {
        let goes_on = fit.resume() == Some(true) || fit.is_same_fit(&self.fit);
        let is_in_question = self.ending().is_some() || !(self.frontier().is_known() || self.rows().is_empty());
        if goes_on {
            self.state = State::Going;
        } else if is_in_question && !matches!(self.state, State::Restarted { .. }) {
            self.state = State::Restarted { ending: self.ending(), fit: self.fit.clone() };
            self.resets.push(self.rows().len());
        }
        if !fit.is_same_fit(&self.fit) {
            (self.turned, self.waiting, self.overlap) = (record, Waiting::default(), None);
        }
        if self.rows().is_empty() {
            self.first_fit = fit.clone();
        }
        (self.fit, self.changed) = (fit, record);
    }

    /// A table's header has come again. With no positions, nothing else would tell the next training from this one.
    pub(super) fn begin_section(&mut self, record: RecordNumber) {
        if !self.frontier().is_known() {
            self.start(Arc::default(), record);
        }
    }

    pub(super) fn end(&mut self, ending: Ending, record: RecordNumber) {
        (self.state, self.changed) = (State::Ended(self.ending().unwrap_or(ending)), record);
    }

    pub(super) fn reset(&mut self, record: RecordNumber) {
        if self.resets.last() != Some(&self.rows().len()) {
            self.resets.push(self.rows().len());
        }
        self.changed = record;
    }

    pub(super) fn add_checkpoint(&mut self, position: Position, path: String, record: RecordNumber) {
        self.checkpoints.push(Checkpoint { position, row: self.rows().len().saturating_sub(1), path });
        self.changed = record;
    }

    /// The newest point of a series was known before the log was written again.
    pub(super) fn mark_known(&mut self, id: SeriesId) {
        self.points.amend_last(id, |last| last.added = Added::Earlier);
    }
}
