//! Records to runs. Names, positions and resumes are worked out here, once for every format.

mod catalog;
mod clock;
mod column;
mod habits;
mod headings;
mod history;
mod intake;
mod log;
mod notice;
mod position;
mod routine;
mod row;
mod run_index;
mod series;

use rustc_hash::FxHashMap;

pub use catalog::{Catalog, Choice, Evidence, Overrides};
pub use column::{BLOCK, Column, Extent};
pub use log::Log;
pub use notice::{Notice, Notices};
pub use position::Position;
pub use series::{Rows, Series, SeriesId, partition};

/// How a trainer said that it was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It obeyed a stop.
    Stopped,
    Finished,
}

#[derive(Clone)]
pub struct Checkpoint {
    pub position: Position,
    /// How many evaluations there were when it was announced.
    evaluations: usize,
    pub row: usize,
    pub path: String,
}

/// One training from its start: a whole log, one bag or fold, or one of several appended to a file.
#[derive(Clone, Default)]
pub struct Run {
    /// The bag's or fold's value.
    pub name: Option<String>,
    pub rows: Rows,
    /// By series number.
    series: Vec<Series>,
    /// The tails that resumes left behind.
    abandoned: FxHashMap<SeriesId, Vec<Series>>,
    /// The row at which each resume began.
    pub resumes: Vec<usize>,
    pub checkpoints: Vec<Checkpoint>,
    /// The numbers of evaluations after which the log zeroed the counter, in order.
    pub resets: Vec<usize>,
    pub ending: Option<Ending>,
    /// A later run has taken its place, and its stop file.
    pub is_superseded: bool,
    /// The number of the row that brought the newest evaluation; 0 after a step back, and while
    /// that row may yet grow.
    pub arrived_at: u64,
    /// The newest evaluation is on a row that may yet grow.
    pub is_open: bool,
    /// The furthest position since the last resume.
    pub frontier: Position,
    pub steps_restart: bool,
    pub has_fractional_epochs: bool,
    pub habits: habits::Habits,
    /// How many evaluations have stayed as they were since [`Self::take_unchanged`].
    unchanged: usize,
    last_training_row: Option<usize>,
    has_moved: bool,
    /// The epoch that training rows are in, where only evaluations give one and steps restart.
    implied_epoch: Option<f64>,
    opening: Option<intake::Opening>,
}

impl Run {
    /// The series, if it has points in this run.
    pub fn get(&self, id: SeriesId) -> Option<&Series> {
        self.series.get(id.index()).filter(|series| !series.is_empty())
    }

    fn has_trained(&self) -> bool {
        self.last_training_row.is_some()
    }

    fn holds_only_settings(&self) -> bool {
        !self.frontier.is_known() && self.rows.len() <= 3 && self.arrived_at == 0
    }

    pub fn count(&self, id: Option<SeriesId>) -> usize {
        id.and_then(|id| self.get(id)).map_or(0, Series::len)
    }

    pub fn abandoned(&self, id: SeriesId) -> &[Series] {
        self.abandoned.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn position(&self, series: &Series, point: usize) -> Position {
        self.rows.position(series.row(point))
    }

    pub fn time(&self, series: &Series, point: usize) -> Option<f64> {
        Some(self.rows.times.get(series.row(point))).filter(|time| time.is_finite())
    }

    /// How many evaluations are as they were at the last call, so that only the rest need judging.
    pub fn take_unchanged(&mut self) -> usize {
        std::mem::replace(&mut self.unchanged, usize::MAX)
    }

    /// The file that holds the weights of a point, unless a later checkpoint within so many rows
    /// has overwritten it.
    pub fn checkpoint(&self, series: &Series, point: usize, rows: usize) -> Option<&str> {
        let checkpoints = &self.checkpoints[..self.checkpoints.partition_point(|checkpoint| checkpoint.row < rows)];
        let position = self.position(series, point);
        let ends_epoch = point + 1 == series.len()
            || !self.position(series, point + 1).is_at(Position { step: f64::NAN, ..position });
        let at = checkpoints.iter().rposition(|checkpoint| match checkpoint.position.compare(position) {
            None => checkpoint.evaluations == point + 1,
            Some(order) => {
                order.is_eq()
                    && (checkpoint.position.step == position.step || checkpoint.evaluations == point + 1 || ends_epoch)
            }
        })?;
        let path = &checkpoints[at].path;
        checkpoints[at + 1..].iter().all(|later| later.path != *path).then_some(path)
    }

    /// Whether two series count steps in one unit. Some trainers number evaluations on their own.
    pub fn share_steps(&self, sparse: &Series, dense: &Series) -> bool {
        let step = |series, point| self.position(series, point).step;
        let Some(previous) = sparse.len().checked_sub(2) else { return !self.steps_restart };
        let trained = dense.count_while(|row| row <= sparse.row(previous));
        let lags_far =
            trained > 0 && trained < dense.len() && step(sparse, previous + 1) * 2.0 < step(dense, trained - 1);
        !self.steps_restart && !lags_far
    }

    /// How many points of `dense` had been measured by the time of a point of `sparse`.
    pub fn points_up_to(&self, dense: &Series, sparse: &Series, point: usize) -> usize {
        let (row, position) = (sparse.row(point), self.position(sparse, point));
        let have_steps = position.step().and(dense.last.step()).is_some() && self.share_steps(sparse, dense);
        let have_whole_epochs = position.epoch().and(dense.last.epoch()).is_some() && !self.has_fractional_epochs;
        if have_steps || (have_whole_epochs && position.step().is_none()) {
            dense.count_while(|other| !self.rows.position(other).is_after(position))
        } else {
            dense.count_while(|other| other <= row)
        }
    }
}
