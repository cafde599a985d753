//! The points of one series.

use super::{Column, Position, Rows};
use crate::format::Precision;

/// A record's place in its log, counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordNumber(u64);

impl RecordNumber {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// How many records there are up to this one.
    pub fn count(self) -> usize {
        self.0 as usize
    }
}

/// How a series came by its newest point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Added {
    /// It was left the newest by a step back, or was known before the log was rewritten.
    #[default]
    Earlier,
    By(RecordNumber),
    /// Its row may yet grow. The point before came by this record, if that is not the default.
    Open(RecordNumber),
}

impl Added {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Open(_))
    }
}

/// How often a series has been changed other than by growing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(u32);

/// What the next point is held against.
#[derive(Clone, Copy, Default)]
pub(super) struct Last {
    pub position: Position,
    pub precision: Precision,
    pub row: usize,
    /// How often the run's clock had moved by then.
    pub ticks: u32,
    pub added: Added,
}

/// Points in order of position.
#[derive(Clone, Default)]
pub struct Series {
    values: Column,
    /// The first point and first row of each stretch of points on consecutive rows.
    stretches: Vec<(u32, u32)>,
    last: Last,
    edits: Option<Box<Edits>>,
}

#[derive(Clone, Default)]
struct Edits {
    /// The length that each revision cut it to. A cut hides every earlier one that left more.
    cuts: Vec<(Revision, usize)>,
    displaced: Column,
}

/// Whether a value has so many digits that it will not come twice by chance.
pub fn is_precise(value: f64) -> bool {
    let scaled = value * 1e4;
    (scaled - scaled.round()).abs() > 1e-3
}

impl Series {
    #[inline]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Leaves out a point on a row that may yet grow.
    pub fn firm_len(&self) -> usize {
        self.len() - usize::from(self.added().is_open())
    }

    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    #[inline]
    pub fn values(&self) -> &Column {
        &self.values
    }

    #[inline]
    pub fn row(&self, point: usize) -> usize {
        let (first_point, first_row) = match self.stretches.last() {
            // Most look-ups are near the end.
            Some(&last) if last.0 as usize <= point => last,
            _ => self.stretches[self.stretches.partition_point(|stretch| stretch.0 as usize <= point) - 1],
        };
        first_row as usize + point - first_point as usize
    }

    /// How many points lie on rows before this one.
    pub fn count_before_row(&self, row: usize) -> usize {
        let after = self.stretches.partition_point(|stretch| (stretch.1 as usize) < row);
        let end = self.stretches.get(after).map_or(self.len(), |stretch| stretch.0 as usize);
        after.checked_sub(1).map_or(0, |at| {
            end.min((row - self.stretches[at].1 as usize).saturating_add(self.stretches[at].0 as usize))
        })
    }

    /// How many points from the start are on rows that satisfy `holds`.
    pub fn count_while(&self, holds: impl Fn(usize) -> bool) -> usize {
        partition(0..self.len(), |point| holds(self.row(point)))
    }

    pub fn added(&self) -> Added {
        self.last.added
    }

    pub fn revision(&self) -> Revision {
        self.cuts().last().map_or(Revision::default(), |cut| cut.0)
    }

    /// How many points from the start are as they were at `revision`, of those that there were.
    pub fn unchanged_since(&self, revision: Revision) -> usize {
        self.cuts().iter().find(|cut| cut.0 > revision).map_or(self.len(), |cut| cut.1)
    }

    fn cuts(&self) -> &[(Revision, usize)] {
        self.edits.as_ref().map_or(&[], |edits| &edits.cuts)
    }

    /// Other values that came for positions which have a point, in the order written.
    pub fn displaced(&self) -> Option<&Column> {
        self.edits.as_ref().map(|edits| &edits.displaced)
    }

    /// Appends a point of another series of the same run.
    #[inline]
    pub fn copy_point(&mut self, other: &Self, point: usize) {
        self.push(other.values.get(point), Last { row: other.row(point), ..Last::default() });
    }

    #[inline]
    pub(super) fn last(&self) -> &Last {
        &self.last
    }

    #[inline(always)]
    pub(super) fn push(&mut self, value: f64, last: Last) {
        if last.row != self.last.row + 1 || self.stretches.is_empty() {
            self.stretches.push((self.len() as u32, last.row as u32));
        }
        self.values.push(value);
        self.last = match (last.added, self.last.added) {
            (Added::Open(_), Added::By(before)) => Last { added: Added::Open(before), ..last },
            _ => last,
        };
    }

    pub(super) fn amend_last(&mut self, amend: impl FnOnce(&mut Last)) {
        amend(&mut self.last);
    }

    pub(super) fn displace(&mut self, value: f64) {
        self.edits.get_or_insert_default().displaced.push(value);
    }

    pub(super) fn truncate(&mut self, length: usize, rows: &Rows) {
        let revision = Revision(self.revision().0 + 1);
        let cuts = &mut self.edits.get_or_insert_default().cuts;
        cuts.truncate(cuts.partition_point(|cut| cut.1 < length));
        cuts.push((revision, length));
        self.values.truncate(length);
        while self.stretches.pop_if(|stretch| stretch.0 as usize >= length).is_some() {}
        self.last = match length.checked_sub(1).map(|last| self.row(last)) {
            Some(row) => Last { position: rows.position(row), row, ticks: self.last.ticks, ..Last::default() },
            None => Last::default(),
        };
    }

    pub(super) fn split_off(&mut self, length: usize, rows: &Rows) -> Self {
        let mut tail = Self::default();
        (length..self.len()).for_each(|point| tail.copy_point(self, point));
        self.truncate(length, rows);
        tail
    }
}

/// The first index in `range` for which `holds` is false, given that it is true up to there.
pub fn partition(range: std::ops::Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { low = middle + 1 } else { high = middle }
    }
    low
}
