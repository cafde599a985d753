//! A shortcut for the commonest row: the same numeric fields as the last, one step further on.
//!
//! It is set up only from a row that went the long way and turned out to need none of it.

use super::{Log, Position, SeriesId, clock};
use crate::format::{Field, Key, Origin, Record};

/// What a field of a plain row is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Epoch,
    Step,
    Clock,
    Series(SeriesId),
}

#[derive(Clone, Default)]
pub(super) struct Routine {
    /// Empty when the last row was not plain.
    pub fields: Vec<(Key, Part)>,
    run: usize,
    trains: bool,
    /// A digest of the fields of the last row that went the long way.
    shape: usize,
}

impl Log {
    /// Called after a row has been added to run `at` the long way.
    pub(super) fn learn_routine(&mut self, record: Record, at: usize, position: Position) {
        let (run, choice, routine) = (&self.runs[at], self.catalog.choice, &mut self.routine);
        // It is worth learning only where rows do repeat their fields.
        let shape =
            record.fields.iter().fold(0_usize, |shape, field| shape.wrapping_mul(31).wrapping_add(field.key().index()));
        if std::mem::replace(&mut routine.shape, shape) != shape {
            return;
        }
        let is_position = |other: Position| {
            other.epoch.to_bits() == position.epoch.to_bits() && other.step.to_bits() == position.step.to_bits()
        };
        if !(is_position(run.rows.last) && is_position(run.frontier) && run.ending.is_none() && run.opening.is_none()) {
            return;
        }
        let is_current = |id: SeriesId| {
            Some(id) != choice.watched
                && run.get(id).is_some_and(|series| series.last_row + 1 == run.rows.len() && is_position(series.last))
        };
        let (mut singles, mut last_series) = ([false; 3], None);
        routine.fields.extend(record.fields.iter().map_while(|&field| {
            let part = self.reader.part(field)?;
            let is_plain = match part {
                // Rising numbers show that no series comes twice.
                Part::Series(id) => is_current(id) && last_series.replace(id) < Some(id),
                _ => !std::mem::replace(
                    &mut singles[usize::from(part == Part::Step) + 2 * usize::from(part == Part::Clock)],
                    true,
                ),
            };
            is_plain.then_some((field.key(), part))
        }));
        if routine.fields.len() < record.fields.len() {
            routine.fields.clear();
        }
        let trains = |part| [choice.pace, choice.train].into_iter().flatten().any(|id| part == Part::Series(id));
        (routine.run, routine.trains) = (at, routine.fields.iter().any(|&(_, part)| trains(part)));
    }

    /// Returns false, having changed nothing, if the row must go the long way.
    #[inline]
    pub(super) fn follow_routine(&mut self, record: Record) -> bool {
        let routine = &self.routine;
        if record.fields.len() != routine.fields.len() || !matches!(record.origin, Origin::Row | Origin::Store) {
            return false;
        }
        let (mut position, mut time) = (Position::default(), f64::NAN);
        for (&field, &(usual, part)) in record.fields.iter().zip(&routine.fields) {
            let Field::Number { key, value } = field else { return false };
            match part {
                _ if key != usual => return false,
                Part::Series(_) => {}
                _ if !value.is_finite() => return false,
                Part::Epoch => position.epoch = value,
                Part::Step => position.step = value,
                Part::Clock => time = clock::unix_seconds(value),
            }
        }
        let Some(run) = self.runs.get_mut(routine.run).filter(|run| position.is_after(run.rows.last)) else {
            return false;
        };
        let row = run.rows.len();
        run.move_to(position, time, routine.trains);
        for (&field, &(_, part)) in record.fields.iter().zip(&routine.fields) {
            if let (Field::Number { value, .. }, Part::Series(id)) = (field, part) {
                run.series[id.index()].push(row, position, value);
            }
        }
        run.frontier = position;
        run.last_training_row = if routine.trains { Some(row) } else { run.last_training_row };
        true
    }
}
