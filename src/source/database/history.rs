//! The rows of one run. They are kept, so that reading a run again costs the database nothing.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

#[derive(Clone, Copy)]
pub struct Row {
    /// In seconds since 1970.
    pub time: f64,
    pub step: f64,
    pub cell: Cell,
}

#[derive(Clone, Copy)]
pub enum Cell {
    Value {
        metric: u32,
        value: f64,
    },
    /// A range of the text that comes with the row.
    Object {
        start: usize,
        length: u32,
    },
}

#[derive(Default)]
pub struct History {
    rows: Vec<Row>,
    text: Vec<u8>,
    damaged: usize,
    /// The time and step of each metric's last row, or of the last object.
    last: FxHashMap<Option<u32>, (f64, f64)>,
    /// So many rows are on show. The rest wait until the database has been read to its end.
    shown: usize,
    has_late_rows: bool,
}

impl History {
    /// `None` stands for a row that could not be read.
    #[inline]
    pub fn push(&mut self, row: Option<Row>, text: &[u8]) {
        let Some(mut row) = row else { return self.damaged += 1 };
        let metric = match &mut row.cell {
            Cell::Value { metric, .. } => Some(*metric),
            Cell::Object { start, length } => {
                let from = std::mem::replace(start, self.text.len());
                self.text.extend_from_slice(&text[from..][..*length as usize]);
                None
            }
        };
        // Threads that log for a trainer may overtake each other. A resume steps back later in time, and a clock
        // that is set back leaves the steps in order.
        //   10:02 step 8 | 10:01 step 7
        let last = self.last.insert(metric, (row.time, row.step));
        self.has_late_rows |= last.is_some_and(|(time, step)| row.time < time && row.step < step);
        self.rows.push(row);
    }

    /// Puts all its rows on show. Returns false if those that were on show have moved.
    pub fn show(&mut self) -> bool {
        let had_none = std::mem::replace(&mut self.shown, self.rows.len()) == 0;
        let must_sort = std::mem::take(&mut self.has_late_rows);
        if must_sort {
            self.rows.sort_by(|a, b| a.time.total_cmp(&b.time));
            let metric = |row: &Row| if let Cell::Value { metric, .. } = row.cell { Some(metric) } else { None };
            self.last.extend(self.rows.iter().map(|row| (metric(row), (row.time, row.step))));
        }
        had_none || !must_sort
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows[..self.shown]
    }

    #[inline]
    pub fn object(&self, start: usize, length: u32) -> &[u8] {
        &self.text[start..][..length as usize]
    }

    pub fn damaged(&self) -> usize {
        self.damaged
    }

    /// Whether it opens with all the rows that `earlier` has on show.
    pub fn continues(&self, earlier: &Self) -> bool {
        let digest = |history: &Self, row: &Row| {
            let (metric, value, json) = match row.cell {
                Cell::Value { metric, value } => (metric, value, &[][..]),
                Cell::Object { start, length } => (0, 0.0, history.object(start, length)),
            };
            FxBuildHasher.hash_one(([row.time, row.step, value].map(f64::to_bits), metric, json))
        };
        self.shown >= earlier.shown
            && self.rows.iter().zip(earlier.rows()).all(|(new, old)| digest(self, new) == digest(earlier, old))
    }
}
