//! Console text gives an epoch or a fold once, as a heading over the lines that follow.

use super::row::Row;
use super::{Position, run_index};
use crate::format::{Origin, Record};
use crate::naming::Control;

#[derive(Clone, Default)]
pub(super) struct Headings {
    position: Position,
    pub bag: Vec<u8>,
    next_is_recap: bool,
    /// No values have come since the last heading.
    is_unused: bool,
}

impl Headings {
    /// Fills in what the row leaves out, and remembers what it gives. Returns whether its position
    /// is only that of an earlier row; the first row under a heading has the heading's as its own.
    pub fn complete(&mut self, row: &mut Row, record: Record) -> bool {
        let is_inherited = !row.position.is_known() && (!self.is_unused || row.control.is_some() || self.next_is_recap);
        self.is_unused = row.values.is_empty() && (self.is_unused || row.position.is_known());
        let announces_recap = record.origin == Origin::Recap && record.fields.is_empty();
        if std::mem::replace(&mut self.next_is_recap, announces_recap) {
            row.control = Some(Control::Recap);
        }
        row.position = match (row.position.epoch(), row.position.step()) {
            (Some(_), _) => row.position,
            (None, Some(step)) => Position { step, ..self.position },
            (None, None) => self.position,
        };
        if row.control.is_none() {
            self.position = row.position;
            if row.bag.is_some() {
                self.bag.clear();
                run_index::spell(record, row.bag, &mut self.bag);
            }
        }
        is_inherited
    }
}
