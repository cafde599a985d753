//! Tells formats apart by the start of a file.
//!
//! Lines are weighed in order, and the first format with enough of them wins for good. So a log gets
//! the same answer however much of it has been written, once there is that much.

use super::document::{self, Flaw};
use super::lines::{self, LineReader};
use super::record::{Batch, KeyCache, Record};
use super::table::{self, Table};
use super::{Format, tensorboard, wandb};
use crate::naming::{self, Meaning};

const CONVINCING_LINES: usize = 8;

pub struct Guess {
    pub format: Format,
    /// Where the records start: a table's title and header come before.
    pub start: usize,
    /// The lines before `start` that were passed over.
    pub skipped: usize,
    /// Whether more bytes could not change the answer.
    pub is_sure: bool,
}

impl Guess {
    pub fn new(format: Format, is_sure: bool) -> Self {
        Self { format, start: 0, skipped: 0, is_sure }
    }
}

/// `None` for a binary file of some other kind.
pub fn sniff(head: &[u8], keys: &mut KeyCache) -> Option<Guess> {
    if head.starts_with(wandb::MAGIC) {
        return Some(Guess::new(Format::Wandb, true));
    }
    if tensorboard::is_event_file(head) {
        return Some(Guess::new(Format::TensorBoard { folder: "".into() }, true));
    }
    if is_document(head.trim_ascii_start()) {
        return Some(Guess::new(Format::Document, false));
    }
    let tally = Tally::of(head, keys);
    let found_nothing = tally.objects + tally.text == 0 && tally.table.is_none();
    (!found_nothing || !head.contains(&0)).then(|| tally.guess())
}

/// Whether a file opens with a row of the table that it replaced, as after `logrotate`.
pub fn continues_table(head: &[u8], format: &Format) -> bool {
    let Format::Table(table) = format else { return false };
    let is_row =
        |row: &[u8]| row.ends_with(b"\n") && !row.contains(&b'{') && table.clone().examine(row.trim_ascii_end());
    rows(head).find(|row| !table::is_blank(row)).is_some_and(is_row)
}

fn is_document(head: &[u8]) -> bool {
    let opens_rows =
        head.strip_prefix(b"[").is_some_and(|rest| matches!(rest.trim_ascii_start(), [] | [b'{', ..] | [b']']));
    if !opens_rows && !head.starts_with(b"{") {
        return false;
    }
    match document::first_value(head) {
        Err(flaw) => {
            // A row written after one that was torn at a colon leaves an object open too.
            let first_line = memchr::memchr(b'\n', head).map(|end| head[..end].trim_ascii_end());
            flaw == Flaw::Unfinished && (opens_rows || !first_line.is_some_and(|line| line.ends_with(b"}")))
        }
        Ok(length) => {
            let (first, rest) = (&head[..length], head[length..].trim_ascii_start());
            let holds_history = || document::decode(first, &mut KeyCache::default(), &mut Batch::default()) == Ok(true);
            if first.contains(&b'\n') {
                rest.is_empty() || (rest.starts_with(b"{") && !is_one_line(rest))
            } else {
                rest.is_empty() && holds_history()
            }
        }
    }
}

/// Lines, except that a quoted cell of a table may hold several. A torn object must not pass for one.
fn rows(mut head: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let line = head.split_inclusive(|byte| b"\r\n".contains(byte)).next()?;
        let length = table::row_length(head).filter(|_| !line.contains(&b'{')).unwrap_or(line.len());
        head.split_off(..length)
    })
}

fn is_one_line(bytes: &[u8]) -> bool {
    document::first_value(bytes).is_ok_and(|length| !bytes[..length].contains(&b'\n'))
}

#[derive(Clone, Copy, Default)]
struct Named {
    position: bool,
    held_out: bool,
}

impl Named {
    /// Takes note of a line's records. Returns whether they name a metric, and whether a position.
    fn add(&mut self, batch: &Batch, keys: &KeyCache) -> (bool, bool) {
        let names: Vec<_> = batch.records().flat_map(|record| names(record, keys)).collect();
        let has_position = names.iter().any(|name| naming::is_position(name));
        self.position |= has_position;
        self.held_out |= names.iter().any(|name| Meaning::of(name).is_held_out_metric());
        (names.iter().any(|name| is_telling(name)), has_position)
    }
}

/// The lines that speak for each format.
#[derive(Default)]
struct Tally {
    objects: usize,
    /// Objects with a metric or a position.
    json: usize,
    text: usize,
    /// Lines of text with a position and no metric.
    headings: usize,
    rows: usize,
    /// What the objects, and the lines of text, have named between them.
    in_json: Named,
    in_text: Named,
    /// Lines of indented JSON.
    members: usize,
    table: Option<(Table, usize, usize)>,
}

impl Tally {
    fn of(head: &[u8], keys: &mut KeyCache) -> Self {
        let (mut tally, mut reader, mut batch) = (Self::default(), LineReader::default(), Batch::default());
        // Names met on the way may belong to no record, so they stay out of the log's table.
        let mut trial = KeyCache::default();
        let (mut previous, mut number): (Option<&[u8]>, usize) = (None, 0);
        for row in rows(head).filter(|row| !table::is_blank(row)) {
            let cells = row.strip_suffix(b"\n").or(row.strip_suffix(b"\r")).unwrap_or(row);
            if tally.table.is_none()
                && let Some(header) = previous
            {
                let start = header.as_ptr().addr() - head.as_ptr().addr() + header.len();
                tally.table = Table::recognise(header, cells, keys)
                    .filter(|table| table.is_whole_file(header, number - 1))
                    .map(|table| (table, start, number - 1));
            }
            (previous, number) = (Some(cells), number + 1);
            batch.clear();
            let line = lines::split(row).next().unwrap_or(b"-");
            if tally.table.as_mut().is_some_and(|(table, ..)| table.examine(cells)) {
                tally.rows += 1;
            } else if reader.message(line, &mut trial, &mut batch) {
                tally.count_text(&batch, &trial);
            } else if reader.objects(line, super::Origin::Row, &mut trial, &mut batch) {
                let (is_telling, has_position) = tally.in_json.add(&batch, &trial);
                tally.objects += 1;
                tally.json += usize::from(is_telling || has_position);
            } else if lines::is_member(line) {
                tally.members += 1;
            } else if reader.text(line, &mut trial, &mut batch) {
                tally.count_text(&batch, &trial);
            }
            if tally.is_sure() {
                break;
            }
        }
        tally
    }

    fn count_text(&mut self, batch: &Batch, keys: &KeyCache) {
        let is_table = batch.records().any(|record| record.origin == super::Origin::Console(super::LineKind::Cells));
        let (is_telling, has_position) = self.in_text.add(batch, keys);
        self.text += usize::from(is_telling || (is_table && self.table.is_none()));
        self.headings += usize::from(has_position && !is_telling);
    }

    fn is_sure(&self) -> bool {
        let knows_decimal = self.table.as_ref().is_some_and(|(table, ..)| table.decimal.is_some());
        self.json >= CONVINCING_LINES
            || (self.text >= CONVINCING_LINES && self.text_leads())
            || self.rows >= if knows_decimal { CONVINCING_LINES } else { 100 * CONVINCING_LINES }
    }

    /// A trainer that logs rows often prints them too, so text must lead by far.
    fn text_leads(&self) -> bool {
        let (text, json) = (self.in_text, self.in_json);
        let says_more = (text.position && !json.position) || (text.held_out && !json.held_out);
        self.text > 2 * self.json.max(self.rows)
            || (says_more && self.rows == 0 && self.json <= 2 * (self.text + self.headings))
    }

    fn guess(self) -> Guess {
        let (is_sure, text_leads) = (self.is_sure(), self.text_leads());
        match self.table {
            Some((table, start, skipped)) if !text_leads && self.rows >= self.json => {
                Guess { format: Format::Table(table), start, skipped, is_sure }
            }
            _ if self.objects > 0 && !text_leads => Guess::new(Format::JsonLines, is_sure),
            // It is a document with something wrong in it, and will be refused as one.
            _ if self.text == 0 && self.members >= CONVINCING_LINES => Guess::new(Format::Document, false),
            _ => Guess::new(Format::Console, is_sure),
        }
    }
}

fn names<'a>(record: Record<'a>, keys: &'a KeyCache) -> impl Iterator<Item = String> + 'a {
    record.fields.iter().filter(|field| !field.key().is_setting()).map(|field| keys.name(field.key()))
}

fn is_telling(name: &str) -> bool {
    let meaning = Meaning::of(name);
    meaning.is_metric() || (meaning.split.is_some() && meaning.stem.is_empty())
}
