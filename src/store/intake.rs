//! Whether a record counts, and which run it joins.

use super::history::{Arrival, StepBack};
use super::row::Row;
use super::{Checkpoint, Ending, Log, Notice, Position, SeriesId, run_index};
use crate::format::{Origin, Record};
use crate::limits;
use crate::naming::Control;

/// An evaluation at the very start of training, with no training after it yet. It may open a new
/// run, or be a last look at the finished model, or a resumed job's first.
#[derive(Clone)]
pub(super) struct Opening {
    position: Position,
    time: f64,
    values: Vec<(SeriesId, f64)>,
}

impl Log {
    /// `is_open` marks a last row that may yet grow.
    #[inline]
    pub fn add(&mut self, record: Record, is_open: bool) {
        self.records += u64::from(!is_open);
        if !self.follow_routine(record) {
            self.add_in_full(record, is_open);
        }
    }

    #[inline(never)]
    fn add_in_full(&mut self, record: Record, is_open: bool) {
        self.routine.fields.clear();
        let mut row = self.row.take().unwrap_or_default();
        self.reader.read(record, &mut self.catalog, &mut row);
        if !self.is_full && self.admits(&row) {
            self.route(&mut row, record, if is_open { 0 } else { self.records });
        }
        self.row = Some(row);
    }

    #[inline]
    fn admits(&mut self, row: &Row) -> bool {
        if row.is_over_limit {
            self.notices.add(Notice::OverLimit);
        }
        if row.is_sanity_check {
            self.notices.add(Notice::SanityCheck);
            return false;
        }
        let Some(rank) = row.rank.filter(|_| !row.values.is_empty() || self.rank.is_some()) else { return true };
        if rank == 0.0 && self.rank.is_some_and(|judged| judged != 0.0) {
            // Another rank wrote first, and stood in until now.
            (self.runs, self.owners, self.series_slots, self.rank) = Default::default();
            self.notices.add(Notice::OtherRank);
        }
        let is_judged = rank == *self.rank.get_or_insert(rank);
        if !is_judged {
            self.notices.add(Notice::OtherRank);
        }
        is_judged
    }

    #[inline]
    fn route(&mut self, row: &mut Row, record: Record, serial: u64) {
        let is_console = !matches!(record.origin, Origin::Row | Origin::Store);
        let is_inherited = if is_console { self.headings.complete(row, record) } else { !row.position.is_known() };
        // What follows the folds without a fold or a position sums them up.
        if is_inherited && !is_console && row.bag.is_none() && self.bag_field.is_some() {
            row.control = row.control.or(Some(Control::Recap));
        }
        if row.bag.is_some() && self.bag_field.is_none() && row.control.is_none() {
            self.bag_field = row.bag.map(|bag| self.reader.key_name(bag));
        }
        let counts = row.control.is_none_or(|control| !is_inherited && self.brings_news(control, row));
        if counts && row.values.is_empty() {
            self.give_epoch(row.position);
        } else if counts {
            self.take(row, record, is_inherited, is_console, serial);
        } else if row.values.iter().any(|&(id, _)| Some(id) == self.catalog.choice.watched) {
            self.notices.add(Notice::Repeated);
        }
        match row.control {
            None | Some(Control::Recap | Control::Settings) => {}
            Some(Control::Summary) if counts => {}
            Some(control) => self.obey(control, row, record),
        }
    }

    /// Whether a row that reads like a reminder or a summary is the only report of an evaluation.
    #[cold]
    fn brings_news(&self, control: Control, row: &Row) -> bool {
        let watched = self.catalog.choice.watched;
        let is_watched =
            |id| watched.map_or(self.catalog.entry(id).meaning.is_held_out_metric(), |watched| watched == id);
        let run = self.owners.last_run().map(|at| &self.runs[at]);
        let is_ahead = |id| {
            run.is_none_or(|run| {
                run.ending.is_none() && run.get(id).is_none_or(|series| row.position.is_after(series.last))
            })
        };
        matches!(control, Control::Recap | Control::Summary | Control::Checkpoint)
            && row.values.iter().any(|&(id, _)| is_watched(id) && is_ahead(id))
    }

    #[inline]
    fn take(&mut self, row: &Row, record: Record, is_inherited: bool, is_console: bool, serial: u64) {
        if row.values.iter().any(|&(id, _)| !self.catalog.is_used(id)) {
            self.use_series(row, record.origin);
        }
        let heading = if is_console { &self.headings.bag[..] } else { &[] };
        let plain = self.owners.plain_run().filter(|_| row.bag.is_none() && row.run_id.is_none() && heading.is_empty());
        let runs = self.runs.len();
        let at = plain.or_else(|| {
            let spell_bag = |out: &mut Vec<u8>| {
                if row.bag.is_some() { run_index::spell(record, row.bag, out) } else { out.extend_from_slice(heading) }
            };
            self.owners.run_of(&mut self.runs, spell_bag, |out| run_index::spell(record, row.run_id, out))
        });
        let Some(at) = at else { return self.is_full = true };
        if at == runs && at > 0 && row.run_id.is_some() && !self.has_bags() {
            self.notices.add(Notice::NewId);
        }
        let mut arrival = Arrival::new(row.position, row.time, &row.values, self.catalog.choice);
        (arrival.is_inherited, arrival.origin, arrival.serial) = (is_inherited, record.origin, serial);
        self.runs[at].settle_position(&mut arrival, self.catalog.choice);
        self.place(at, &arrival);
        if !is_inherited
            && !is_console
            && plain == self.owners.last_run()
            && plain.is_some()
            && !self.is_full
            && self.ending.is_none()
        {
            self.learn_routine(record, at, row.position);
        }
    }

    #[inline]
    fn place(&mut self, at: usize, row: &Arrival) {
        let (run, choice) = (&mut self.runs[at], self.catalog.choice);
        let step_back = run.step_back(row, choice);
        let at = if step_back.is_some() || run.ending.is_some() || run.opening.is_some() {
            self.turn(at, row, step_back)
        } else {
            Some(at)
        };
        if let Some(at) = at.filter(|&at| self.reserve(at, row.values)) {
            (self.runs[at].ending, self.ending) = (None, None);
            self.runs[at].append(row, choice, &mut self.notices);
        }
    }

    /// Deals with a row that does not simply go on. Returns the run to append it to, if any.
    #[cold]
    fn turn(&mut self, at: usize, row: &Arrival, step_back: Option<StepBack>) -> Option<usize> {
        let (run, choice) = (&mut self.runs[at], self.catalog.choice);
        let is_lone_evaluation = row.training.is_none() && run.has_trained();
        // After an ending, only training, or in a log without any a further evaluation, goes on.
        let is_closed =
            run.ending.is_some() && row.training.is_none() && (is_lone_evaluation || !run.is_advanced_by(row));
        let opening = run.opening.take_if(|_| row.training.is_some() || row.watched.is_some());
        match step_back {
            Some(StepBack::Restart) if is_lone_evaluation && opening.is_none() => {
                run.opening = Some(Opening { position: row.position, time: row.time, values: row.values.to_vec() });
                run.arrived_at = 0;
                None
            }
            Some(StepBack::Restart) => self.restart(opening),
            // A second evaluation that follows the opening one leaves no doubt.
            Some(_) if is_lone_evaluation && opening.is_some() => self.restart(opening),
            Some(StepBack::Reprint) => self.pass_over(row),
            _ if is_closed => self.pass_over(row),
            Some(StepBack::Late(after)) => {
                if self.reserve(at, row.values) {
                    self.runs[at].insert(row, after, choice, &mut self.notices);
                }
                None
            }
            Some(StepBack::Resume(stepped)) => {
                run.rewind(stepped, row.position, choice);
                self.notices.add(Notice::Resumed);
                Some(at)
            }
            // With no positions, only an ending tells one training from the next.
            None if run.ending.is_some() && !row.position.is_known() => self.restart(None),
            None => {
                opening.iter().for_each(|_| self.notices.add(Notice::Repeated));
                Some(at)
            }
        }
    }

    fn pass_over(&mut self, row: &Arrival) -> Option<usize> {
        row.watched.iter().for_each(|_| self.notices.add(Notice::Repeated));
        None
    }

    fn restart(&mut self, opening: Option<Opening>) -> Option<usize> {
        self.notices.add(Notice::Restarted);
        let at = self.owners.begin_again(&mut self.runs);
        self.is_full |= at.is_none();
        if let Some(Opening { position, time, values }) = &opening {
            self.place(
                at?,
                &Arrival { serial: self.records, ..Arrival::new(*position, *time, values, self.catalog.choice) },
            );
        }
        at
    }

    #[cold]
    fn use_series(&mut self, row: &Row, origin: Origin) {
        let (before, settled) = (self.catalog.choice.watched, self.settled());
        let ids: Vec<_> = row.values.iter().map(|&(id, _)| id).collect();
        self.catalog.use_series(&ids, origin == Origin::Row && self.records > 1, &settled);
        self.after_choosing(before);
    }

    /// Event files log the epoch as a value of its own, after the others of that step.
    fn give_epoch(&mut self, position: Position) {
        if let Some((at, epoch)) = self.owners.last_run().zip(position.epoch()) {
            let run = &mut self.runs[at];
            if run.rows.last.step == position.step && run.rows.last.epoch.is_nan() {
                run.rows.set_last_epoch(epoch);
                run.frontier = run.rows.last;
                run.has_fractional_epochs |= epoch.fract() != 0.0;
            }
        }
    }

    #[cold]
    fn obey(&mut self, control: Control, row: &Row, record: Record) {
        let mut bag = Vec::new();
        run_index::spell(record, row.bag.or(row.run_id.filter(|_| self.owners.ids_interleave)), &mut bag);
        let concerned = match control {
            _ if !bag.is_empty() => Vec::from_iter(
                self.runs.iter().rposition(|run| run.name.as_ref().is_some_and(|name| name.as_bytes() == bag)),
            ),
            Control::Checkpoint | Control::Stopped => Vec::from_iter(self.owners.last_run()),
            _ => self.owners.newest_runs(),
        };
        let ending = match control {
            Control::Stopped => Some(Ending::Stopped),
            Control::End | Control::Summary => Some(Ending::Finished),
            _ => None,
        };
        // One fold's summary does not end a job that has others to come.
        let is_for_job = bag.is_empty() && !(control == Control::Summary && self.has_bags());
        if is_for_job && (ending.is_some() || control == Control::Start) {
            self.ending = ending.map(|ending| self.ending.unwrap_or(ending));
            self.ended_at = self.records;
        }
        for at in concerned {
            let run = &mut self.runs[at];
            let evaluations = run.count(self.catalog.choice.watched);
            match control {
                Control::Checkpoint => {
                    run.checkpoints.extend(row.path.and_then(|path| record.text(path)).map(|path| Checkpoint {
                        position: row.position,
                        evaluations,
                        row: run.rows.len().saturating_sub(1),
                        path: String::from_utf8_lossy(path).into_owned(),
                    }))
                }
                Control::Reset if run.resets.last() != Some(&evaluations) => run.resets.push(evaluations),
                // Nothing else would tell the next training from this one.
                Control::Start if !run.frontier.is_known() && evaluations > 0 => run.ending = Some(Ending::Finished),
                // What was logged before a new start must not stop it.
                Control::Start => (run.ending, run.arrived_at) = (None, 0),
                _ => run.ending = run.ending.or(ending),
            }
        }
    }

    /// Makes room in a run for the row's series. Returns false past the limit.
    #[inline]
    fn reserve(&mut self, at: usize, values: &[(SeriesId, f64)]) -> bool {
        let series = &mut self.runs[at].series;
        if values.iter().any(|(id, _)| id.index() >= series.len()) {
            let needed = values.iter().map(|(id, _)| id.index() + 1).max().unwrap_or(0);
            self.series_slots += needed - series.len();
            self.is_full |= self.series_slots > limits::SERIES_IN_ALL_RUNS;
            series.resize_with(needed, Default::default);
        }
        !self.is_full
    }
}
