//! A shortcut for the commonest row: the plain numbers of the last one, further on.
//!
//! It is learnt from a row that went the long way and needed none of it, and any other row ends it.

use super::Log;
use crate::format::{Field, Key, Origin, Part, Precision, Record, Stamp};
use crate::naming::{SeriesId, Track};

#[derive(Clone, Default)]
pub struct Routine {
    /// Empty while there is none.
    fields: Vec<(Key, Part)>,
    /// Which fields are the epoch, the step and the clock, and which are series.
    stamp: [Option<usize>; 3],
    series: Vec<(usize, SeriesId)>,
    origin: Option<Origin>,
    run: usize,
    trains: bool,
    evaluates: bool,
    /// A digest of the last row's fields, since learning pays only where rows repeat them.
    shape: usize,
}

impl Log {
    /// Call for each row that went the long way, with its run if it was appended plainly.
    pub(super) fn learn_routine(&mut self, record: &Record, run: Option<usize>) {
        let (routine, catalog) = (&mut self.routine, &self.catalog);
        routine.fields.clear();
        let Some(run) = run else { return routine.shape = 0 };
        let shape =
            record.fields.iter().fold(1_usize, |shape, field| shape.wrapping_mul(31).wrapping_add(field.key().index()));
        if std::mem::replace(&mut routine.shape, shape) != shape || !self.reader.parts(record, &mut routine.fields) {
            return routine.fields.clear();
        }
        let series =
            |(at, &(_, part)): (usize, &(Key, Part))| if let Part::Series(id) = part { Some((at, id)) } else { None };
        routine.stamp = [Part::Epoch, Part::Step, Part::Clock]
            .map(|wanted| routine.fields.iter().position(|&(_, part)| part == wanted));
        routine.series.clear();
        routine.series.extend(routine.fields.iter().enumerate().filter_map(series));
        let has = |track| routine.series.iter().any(|&(_, id)| catalog.track(id) == Some(track));
        (routine.trains, routine.evaluates) = (has(Track::Training), has(Track::Evaluation));
        (routine.run, routine.origin) = (run, Some(record.origin));
    }

    /// Returns false, having changed nothing, if the row must go the long way.
    #[inline(always)]
    pub(super) fn follow_routine(&mut self, record: &Record) -> bool {
        let (routine, fields) = (&self.routine, record.fields);
        if fields.len() != routine.fields.len()
            || fields.is_empty()
            || Some(record.origin) != routine.origin
            || record.is_open
        {
            return false;
        }
        if !fields.iter().zip(&routine.fields).all(|(field, &(key, part))| field.key() == key && part.fits(field)) {
            return false;
        }
        let number = |at: usize| if let Field::Number { value, .. } = fields[at] { value } else { f64::NAN };
        let [epoch, step, clock] = routine.stamp;
        let Some(given) = Part::stamp(epoch.map(number), step.map(number), clock.map(number)) else { return false };
        let (run, values) = (self.index.run_mut(routine.run), routine.series.iter().map(|&(at, id)| (id, number(at))));
        let Some(stamp) = run.locate_ahead(Stamp { line: record.line, ..given }, routine.trains) else { return false };
        if routine.evaluates && stamp.precision != Precision::Exact {
            return false;
        }
        if !self.reader.pass(record.origin, stamp.time, values.clone().next()) {
            return false;
        }
        self.records = self.records.next();
        let longer_turn = run.append_row(&stamp, values, (routine.trains, routine.evaluates), self.records);
        self.allow_turn(longer_turn);
        true
    }
}
