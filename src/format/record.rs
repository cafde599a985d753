//! The one record type that every format produces.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::{LineKind, LineNumber};
use crate::{limits, naming};

/// A field's name, numbered within one log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u32);

impl Key {
    /// Stands for every name that is too long, or comes after the log has too many.
    pub const OVER_LIMIT: Self = Self(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize >> 2
    }

    /// Nobody will look at this field's numbers, so a format need not convert them.
    #[inline]
    pub fn is_unwanted(self) -> bool {
        self.0 & 1 == 1
    }

    /// It names a hyperparameter, so a format keeps its lists too.
    #[inline]
    pub fn is_setting(self) -> bool {
        self.0 & 2 == 2
    }
}

/// The names of one log's fields, shared by the threads that decode it.
#[derive(Clone, Default)]
pub struct Keys(Arc<Mutex<KeyTable>>);

/// Tells by its name whether a field's numbers are not needed.
pub type Unwanted = Arc<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Default)]
struct KeyTable {
    unwanted: Option<Unwanted>,
    keys: FxHashMap<Arc<[u8]>, Key>,
    names: Vec<Arc<[u8]>>,
}

impl Keys {
    pub fn new(unwanted: Option<Unwanted>) -> Self {
        Self(Arc::new(Mutex::new(KeyTable { unwanted, ..KeyTable::default() })))
    }

    pub fn key(&self, name: &[u8]) -> Key {
        let mut table = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&key) = table.keys.get(name) {
            return key;
        }
        if name.len() > limits::NAME_BYTES || table.names.len() >= limits::SERIES {
            return Key::OVER_LIMIT;
        }
        let name = Arc::<[u8]>::from(name);
        table.names.push(name.clone());
        let text = String::from_utf8_lossy(&name);
        let is_setting = naming::setting(&text).is_some();
        let is_unwanted = !is_setting && table.unwanted.as_ref().is_some_and(|unwanted| unwanted(&text));
        let key = Key((table.names.len() as u32) << 2 | u32::from(is_setting) << 1 | u32::from(is_unwanted));
        table.keys.insert(name, key);
        key
    }

    pub fn name(&self, key: Key) -> Option<String> {
        let table = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let name = table.names.get(key.index().checked_sub(1)?)?;
        Some(String::from_utf8_lossy(name).into_owned())
    }
}

/// One thread's way to [`Keys`], which takes the lock only for a name that is new to it.
#[derive(Clone, Default)]
pub struct KeyCache {
    shared: Keys,
    known: FxHashMap<Box<[u8]>, usize>,
    names: Vec<Known>,
    /// The name that was asked for last.
    last: usize,
}

#[derive(Clone)]
struct Known {
    name: Box<[u8]>,
    key: Key,
    /// The name that was asked for after it. Rows repeat their order, so this spares most hashing.
    next: usize,
}

impl KeyCache {
    pub fn new(shared: Keys) -> Self {
        Self { shared, ..Self::default() }
    }

    #[inline]
    pub fn key(&mut self, name: &[u8]) -> Key {
        match self.names.get(self.last).map(|last| (last.next, &self.names[last.next])) {
            Some((at, known)) if *known.name == *name => {
                self.last = at;
                known.key
            }
            _ => self.look_up(name),
        }
    }

    fn look_up(&mut self, name: &[u8]) -> Key {
        let at = match self.known.get(name) {
            Some(&at) => at,
            None => {
                let key = self.shared.key(name);
                if key == Key::OVER_LIMIT {
                    return key;
                }
                self.known.insert(name.into(), self.names.len());
                self.names.push(Known { name: name.into(), key, next: 0 });
                self.names.len() - 1
            }
        };
        self.names[std::mem::replace(&mut self.last, at)].next = at;
        self.names[at].key
    }

    pub fn name(&self, key: Key) -> String {
        self.shared.name(key).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Field {
    Number {
        key: Key,
        value: f64,
    },
    /// A number that was not converted, since its key is unwanted.
    Unread {
        key: Key,
    },
    /// A range of the batch's text.
    Text {
        key: Key,
        start: u32,
        end: u32,
    },
}

impl Field {
    pub fn key(self) -> Key {
        let (Self::Number { key, .. } | Self::Unread { key } | Self::Text { key, .. }) = self;
        key
    }
}

/// How a record was written, which bears on how far it can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A row of named values.
    Row,
    /// A store that gives every value a step, and 0 where the trainer gave none.
    Store,
    /// Console text, whose epoch, fold or split may stand on an earlier line.
    Console(LineKind),
    /// A table's header, written again. It has no fields.
    Header,
    /// TensorBoard's word that the record's step and all after it are abandoned.
    Purge,
    /// The hyperparameters that a store or a document holds, for all its runs.
    Settings,
}

/// Records, in the order written.
#[derive(Default)]
pub struct Batch {
    fields: Vec<Field>,
    records: Vec<Ending>,
    text: Vec<u8>,
    /// How many lines have been passed, and the number of the first, in a format that has lines.
    lines: u32,
    first_line: Option<LineNumber>,
    /// Lines or binary records that held nothing to read.
    skipped: usize,
    /// Those of them that looked like data but were broken, and how many lines lie before the first.
    damaged: usize,
    first_damaged: u32,
    is_open: bool,
}

#[derive(Clone, Copy)]
struct Ending {
    /// Where the record's fields end.
    fields: u32,
    lines_before: u32,
    origin: Origin,
}

/// A length of a batch to go back to.
#[derive(Clone, Copy)]
pub struct Mark(usize);

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub fields: &'a [Field],
    pub origin: Origin,
    pub line: Option<LineNumber>,
    /// It is a last row without its newline, and may yet grow.
    pub is_open: bool,
    text: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn text(&self, field: Field) -> Option<&'a [u8]> {
        match field {
            Field::Text { start, end, .. } => Some(&self.text[start as usize..end as usize]),
            Field::Number { .. } | Field::Unread { .. } => None,
        }
    }

    /// Appends a field's value as text.
    pub fn spell(&self, field: Field, out: &mut Vec<u8>) {
        match field {
            Field::Number { value, .. } if value as i64 as f64 == value => {
                out.extend_from_slice(itoa::Buffer::new().format(value as i64).as_bytes())
            }
            Field::Number { value, .. } => out.extend_from_slice(value.to_string().as_bytes()),
            _ => out.extend_from_slice(self.text(field).unwrap_or_default()),
        }
    }

    /// The field as a number, which may have been written as a string.
    #[inline]
    pub fn number(&self, field: Field) -> Option<f64> {
        match field {
            Field::Number { value, .. } => Some(value),
            _ => super::number::parse(self.text(field)?),
        }
    }
}

impl Batch {
    pub fn clear(&mut self) {
        self.fields.clear();
        self.records.clear();
        self.text.clear();
        (self.lines, self.skipped, self.damaged) = (0, 0, 0);
    }

    /// Says where in its file the batch lies, and whether it is a last row that may yet grow.
    pub fn locate(&mut self, first_line: Option<LineNumber>, is_open: bool) {
        (self.first_line, self.is_open) = (first_line, is_open);
    }

    pub fn lines(&self) -> u32 {
        self.lines
    }

    #[inline]
    pub fn pass_lines(&mut self, count: u32) {
        self.lines += count;
    }

    #[inline]
    fn line(&self, lines_before: u32) -> Option<LineNumber> {
        self.first_line.map(|first| first.saturating_add(lines_before))
    }

    pub fn skipped(&self) -> usize {
        self.skipped
    }

    /// How many rows were broken, and the line of the first.
    pub fn damage(&self) -> Option<(usize, Option<LineNumber>)> {
        (self.damaged > 0).then(|| (self.damaged, self.line(self.first_damaged)))
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    #[inline]
    pub fn record(&self, index: usize) -> Record<'_> {
        let start = index.checked_sub(1).map_or(0, |before| self.records[before].fields);
        let Ending { fields: end, lines_before, origin } = self.records[index];
        let fields = &self.fields[start as usize..end as usize];
        Record { fields, origin, line: self.line(lines_before), is_open: self.is_open, text: &self.text }
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        (0..self.len()).map(|index| self.record(index))
    }

    #[inline]
    pub fn number(&mut self, key: Key, value: f64) {
        self.fields.push(Field::Number { key, value });
    }

    #[inline]
    pub fn push(&mut self, field: Field) {
        self.fields.push(field);
    }

    /// Long text is prose, which no series, label or path needs.
    pub fn text(&mut self, key: Key, text: &[u8]) {
        if text.len() <= limits::NAME_BYTES {
            let start = self.text.len() as u32;
            self.text.extend_from_slice(text);
            self.fields.push(Field::Text { key, start, end: self.text.len() as u32 });
        }
    }

    /// The fields added since the last record ended.
    pub fn open_fields(&self) -> &[Field] {
        &self.fields[self.records.last().map_or(0, |last| last.fields as usize)..]
    }

    #[inline]
    pub fn end_record(&mut self, origin: Origin) {
        self.records.push(Ending { fields: self.fields.len() as u32, lines_before: self.lines, origin });
    }

    pub fn drop_open_fields(&mut self) {
        self.fields.truncate(self.fields.len() - self.open_fields().len());
    }

    pub fn mark(&self) -> Mark {
        Mark(self.fields.len())
    }

    pub fn back_to(&mut self, mark: Mark) {
        self.fields.truncate(mark.0);
        self.records.truncate(self.records.partition_point(|record| record.fields as usize <= mark.0));
    }

    pub fn skip(&mut self) {
        self.drop_open_fields();
        self.skipped += 1;
    }

    pub fn skip_damaged(&mut self) {
        self.skip();
        if self.damaged == 0 {
            self.first_damaged = self.lines;
        }
        self.damaged += 1;
    }
}
