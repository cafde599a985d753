//! Does to a run what the [table](crate::store::place) says.

use super::{Run, State};
use crate::format::{Precision, Stamp, Wording};
use crate::naming::{Catalog, SeriesId, Track};
use crate::store::arrival::Scene;
use crate::store::overlap::{Finding, Overlap};
use crate::store::place::{Arrival, Lies, Life, Place, Role, Value, place};
use crate::store::series::Last;
use crate::store::waiting::Waiter;
use crate::store::{Added, Notice, Notices, Position, RecordNumber};

/// What a run needs of its log while it takes a row.
pub struct Intake<'a> {
    pub catalog: &'a Catalog,
    pub notices: &'a mut Notices,
    pub record: RecordNumber,
    pub added: Added,
    /// How many points in a row other writers are known to add, and how many they have just been seen to.
    pub turn: usize,
    pub longer_turn: Option<usize>,
}

#[must_use]
pub enum Outcome {
    Taken,
    /// All its points lay ahead, and so will those of a row like it that lies further on.
    Routine,
    /// The row is the next run's.
    NewRun(Box<Handover>),
}

pub struct Handover {
    /// The points that waited for this row.
    waiters: Vec<Waiter>,
    overlap: Option<Overlap>,
}

impl Run {
    /// A row with no `values` only says where training is.
    #[inline]
    pub(in crate::store) fn take(&mut self, given: &Stamp, values: &[(SeriesId, f64)], intake: &mut Intake) -> Outcome {
        self.changed = intake.record;
        let clock = intake.catalog.clock().filter(|&clock| values.iter().any(|&(id, _)| id == clock));
        let stamp = self.locator.locate(*given, clock.is_some());
        if let (Some(clock), Some(epoch), None) = (clock, stamp.position.epoch(), given.position.epoch())
            && stamp.precision != Precision::Inherited
            && self.locator.imply(epoch)
        {
            self.points.amend_last(clock, |last| last.position = last.position.with_epoch(Some(epoch - 1.0)));
        }
        match self.append_plainly(&stamp, values, clock, intake) {
            Some(outcome) => outcome,
            None => self.take_in_full(given, &stamp, values, intake),
        }
    }

    /// A shortcut for the usual row, all of whose points lie ahead. `None`, with nothing changed, for any other.
    #[inline]
    fn append_plainly(
        &mut self,
        stamp: &Stamp,
        values: &[(SeriesId, f64)],
        clock: Option<SeriesId>,
        intake: &mut Intake,
    ) -> Option<Outcome> {
        let (mut evaluates, mut previous) = (false, None);
        let is_plain = |&(id, _): &(SeriesId, f64)| {
            let Some(last) = self.points.get(id).map(|series| series.last()) else { return false };
            let is_evaluation = intake.catalog.track(id) == Some(Track::Evaluation);
            evaluates |= is_evaluation;
            stamp.position.is_after(last.position)
                && previous.replace(id) != Some(id)
                && !(is_evaluation
                    && (last.precision != Precision::Exact
                        || (clock.is_none() && self.ticks.wrapping_sub(last.ticks) < 2)))
        };
        let is_calm = matches!(self.state, State::Going) && self.waiting.is_empty();
        if !(is_calm && stamp.wording == Wording::Plain && values.iter().all(is_plain)) {
            return None;
        }
        debug_assert!(values.iter().all(|&(id, value)| {
            let point = self.scene(stamp, values, intake).describe(id, value);
            place(Arrival { has_trained: point.has_trained || clock.is_some(), ..point }) == Place::Append
        }));
        self.points.row_for(stamp, None);
        let turn = self.fill_row(stamp, values.iter().copied(), (clock.is_some(), evaluates), intake.added);
        intake.longer_turn = intake.longer_turn.or(turn);
        // An evaluation is plain only after training, which its own row must then show.
        let is_routine = !values.is_empty() && (!evaluates || (clock.is_some() && stamp.precision == Precision::Exact));
        Some(if is_routine { Outcome::Routine } else { Outcome::Taken })
    }

    /// The located stamp of a row like the last, if it lies ahead of that.
    #[inline(always)]
    pub(in crate::store) fn locate_ahead(&self, given: Stamp, trains: bool) -> Option<Stamp> {
        let stamp = self.locator.locate(given, trains);
        if stamp.position.is_after(self.rows().last()) { Some(stamp) } else { None }
    }

    /// For a row that [lies ahead](Self::locate_ahead). Returns how long a turn other writers have been seen to take.
    #[inline(always)]
    pub(in crate::store) fn append_row(
        &mut self,
        stamp: &Stamp,
        values: impl Iterator<Item = (SeriesId, f64)> + Clone,
        (trains, evaluates): (bool, bool),
        record: RecordNumber,
    ) -> Option<usize> {
        self.changed = record;
        self.points.add_row(stamp);
        self.fill_row(stamp, values, (trains, evaluates), Added::By(record))
    }

    #[inline(always)]
    fn fill_row(
        &mut self,
        stamp: &Stamp,
        mut values: impl Iterator<Item = (SeriesId, f64)> + Clone,
        (trains, evaluates): (bool, bool),
        added: Added,
    ) -> Option<usize> {
        self.ticks = self.ticks.wrapping_add(u32::from(trains));
        let row = self.rows().len() - 1;
        let last = Last { position: stamp.position, precision: stamp.precision, row, ticks: self.ticks, added };
        for (id, value) in values.clone() {
            self.points.append(id, value, last);
        }
        self.visit(stamp, trains, evaluates);
        self.overlap.as_ref()?;
        values.find_map(|(id, _)| self.watch_overlap(id, stamp.position))
    }

    #[inline(always)]
    fn watch_overlap(&mut self, id: SeriesId, position: Position) -> Option<usize> {
        let finding = self.overlap.as_mut()?.observe(id, position);
        if !matches!(finding, Finding::Open) {
            self.overlap = None;
        }
        if let Finding::Turns(turn) = finding { Some(turn) } else { None }
    }

    #[inline(always)]
    fn visit(&mut self, stamp: &Stamp, trains: bool, evaluates: bool) {
        self.locator.visit(stamp, trains);
        if evaluates {
            self.points.note_evaluation(stamp);
            self.locator.evaluate_at(stamp.position);
        }
    }

    fn scene<'a>(&'a self, stamp: &'a Stamp, values: &'a [(SeriesId, f64)], intake: &Intake<'a>) -> Scene<'a> {
        let life = match self.state {
            State::Going => Life::Going,
            State::Ended(_) => Life::Ended,
            State::Restarted { .. } => Life::Restarted,
        };
        let Self { points, locator, waiting, ticks, .. } = self;
        Scene {
            stamp,
            values,
            catalog: intake.catalog,
            points,
            locator,
            waiting,
            life,
            ticks: *ticks,
            turn: intake.turn,
        }
    }

    #[inline(never)]
    fn take_in_full(
        &mut self,
        given: &Stamp,
        stamp: &Stamp,
        values: &[(SeriesId, f64)],
        intake: &mut Intake,
    ) -> Outcome {
        // The clock goes first, and then the evaluations, since each may turn the run for those after it.
        let catalog = intake.catalog;
        let on = |track| values.iter().copied().filter(move |&(id, _)| catalog.track(id) == Some(track));
        let mut row = None;
        for (id, value) in [Track::Training, Track::Evaluation, Track::Other].into_iter().flat_map(on) {
            if !self.waiting.is_empty() && intake.turn == 0 {
                // Reprints come one here and one there, and a replay in order.
                let index = self.index_of(id, stamp.position);
                self.waiting.drop_where(id, |waiter| waiter.is_repeat && waiter.index + 1 < index);
            }
            let point = self.scene(stamp, values, intake).describe(id, value);
            let tell = |intake: &mut Intake, notice| {
                if matches!(point.role, Role::Leading | Role::Evaluation) {
                    intake.notices.add(notice, stamp.line);
                }
            };
            let last = Last {
                position: stamp.position,
                precision: stamp.precision,
                row: 0,
                ticks: self.ticks,
                added: intake.added,
            };
            match place(point) {
                Place::Append => {
                    let row = *row.get_or_insert_with(|| self.points.row_for(stamp, Some(id)));
                    self.append(id, value, point, Last { row, ..last }, intake);
                }
                Place::Replace => {
                    self.points.replace(id, value, stamp, last);
                    row = Some(self.rows().len() - 1);
                    tell(intake, Notice::Replaced);
                }
                Place::Insert => {
                    let fits = self.points.insert(id, value, stamp, intake.added);
                    tell(intake, if fits { Notice::Inserted } else { Notice::TooLate });
                    continue;
                }
                Place::Skip(notice) => {
                    if (point.lies, point.value, point.wording, point.life)
                        == (Lies::AtLast, Value::New, Wording::Plain, Life::Going)
                    {
                        self.points.displace(id, value);
                    }
                    tell(intake, notice);
                    continue;
                }
                Place::Wait => {
                    let (index, is_repeat) = (self.index_of(id, stamp.position), point.value == Value::Same);
                    self.waiting.add(Waiter { id, value, stamp: *given, position: stamp.position, index, is_repeat });
                    continue;
                }
                Place::Rewind => {
                    self.points.rewind(id, self.earliest(id, stamp.position));
                    for waiter in self
                        .waiting
                        .drop_where(id, |_| true)
                        .iter()
                        .map(|waiter| (waiter.stamp, waiter.value))
                        .chain([(*given, value)])
                    {
                        let _ = self.take(&waiter.0, &[(id, waiter.1)], intake);
                    }
                    row = None;
                    continue;
                }
                Place::NextPhase => {
                    self.locator.begin_phase(stamp);
                    intake.notices.add(Notice::NextPhase, stamp.line);
                    return self.take(given, values, intake);
                }
                turn @ (Place::Resume | Place::NewRun) => return self.turn(turn, id, given, stamp, values, intake),
            }
            if point.role != Role::Other {
                self.state = State::Going;
            }
            self.visit(stamp, point.role == Role::Clock, matches!(point.role, Role::Leading | Role::Evaluation));
        }
        if values.is_empty() && self.ending().is_none() && !stamp.position.is_before(self.frontier()) {
            self.points.row_for(stamp, None);
            self.visit(stamp, false, false);
        }
        Outcome::Taken
    }

    fn append(&mut self, id: SeriesId, value: f64, point: Arrival, last: Last, intake: &mut Intake) {
        self.ticks = self.ticks.wrapping_add(u32::from(matches!(point.role, Role::Clock | Role::Leading)));
        self.points.append(id, value, Last { ticks: self.ticks, ..last });
        // Its series has gone on, so what waited was no step back.
        for waiter in self.waiting.drop_where(id, |_| true) {
            if matches!(point.role, Role::Leading | Role::Evaluation) {
                intake.notices.add(Notice::Repeated, waiter.stamp.line);
            }
            if !waiter.is_repeat {
                self.points.displace(id, waiter.value);
            }
        }
        intake.longer_turn = self.watch_overlap(id, last.position).or(intake.longer_turn);
    }

    fn index_of(&self, id: SeriesId, position: Position) -> usize {
        self.get(id).map_or(0, |series| self.points.count_before(series, position))
    }

    /// Where a step back began, counting the points that waited.
    fn earliest(&self, id: SeriesId, position: Position) -> Position {
        self.waiting
            .of(id)
            .fold(position, |least, waiter| if waiter.position.is_before(least) { waiter.position } else { least })
    }

    /// Resumes or hands over, and takes the row after those that waited for it.
    #[cold]
    fn turn(
        &mut self,
        turn: Place,
        id: SeriesId,
        given: &Stamp,
        stamp: &Stamp,
        values: &[(SeriesId, f64)],
        intake: &mut Intake,
    ) -> Outcome {
        let from = self.earliest(id, stamp.position);
        let left = self.get(id).filter(|series| series.len() > 1 && matches!(self.state, State::Going));
        let overlap = self
            .overlap
            .filter(|overlap| overlap.covers(from))
            .or(left.map(|series| Overlap::new(id, self.position(series, series.len() - 2), series.last().position)));
        let firsts = [Some(id), intake.catalog.clock()].into_iter().flatten().filter_map(|id| self.get(id));
        let is_restart = firsts.map(|series| self.position(series, 0)).all(|first| !from.is_after(first));
        let handover = Box::new(Handover { waiters: self.waiting.confirm(id, stamp.position), overlap });
        if turn == Place::NewRun || is_restart {
            return Outcome::NewRun(handover);
        }
        self.resume(Some(id), from, intake.record);
        intake.notices.add(Notice::Resumed, stamp.line);
        self.take_over(*handover, intake);
        self.take(given, values, intake)
    }

    pub(in crate::store) fn take_over(&mut self, handover: Handover, intake: &mut Intake) {
        self.overlap = handover.overlap;
        for waiter in handover.waiters {
            // One that would begin yet another run is dropped, and the row itself decides.
            let _ = self.take(&waiter.stamp, &[(waiter.id, waiter.value)], intake);
        }
    }

    fn resume(&mut self, stepped: Option<SeriesId>, position: Position, record: RecordNumber) {
        self.points.rewind_all(stepped, position);
        self.checkpoints.retain(|checkpoint| checkpoint.position.is_before(position));
        self.locator.go_back_to(position);
        self.resumes.push(self.rows().len());
        (self.state, self.turned, self.changed) = (State::Going, record, record);
    }

    /// The trainer says that all from `position` on is abandoned. Returns false if that is the whole run.
    pub(in crate::store) fn purge(&mut self, stamp: &Stamp, intake: &mut Intake) -> bool {
        let is_past = |row: usize| !self.rows().position(row).is_before(stamp.position);
        let Some(last) = self.rows().len().checked_sub(1).filter(|&last| is_past(last)) else { return true };
        if is_past(0) {
            return last == 0;
        }
        self.resume(None, stamp.position, intake.record);
        intake.notices.add(Notice::Resumed, stamp.line);
        true
    }

    /// A row without values may give the epoch of the last.
    pub(in crate::store) fn give_epoch(&mut self, stamp: &Stamp, record: RecordNumber) {
        if stamp.position.epoch().is_some() && self.points.give_epoch(stamp.position) {
            self.locator.visit(stamp, false);
            self.changed = record;
        }
    }
}
