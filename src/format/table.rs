//! CSV, TSV and their kin.

use std::borrow::Cow;

use super::number;
use super::record::{Batch, Key, KeyCache, Keys, Origin};
use crate::naming::{self, Meaning};

/// A space stands for any run of spaces.
const DELIMITERS: [u8; 5] = *b",;\t| ";
/// A quote that is still open after this many lines was torn, and does not join them.
const LINES_IN_A_CELL: usize = 8;
const LONGEST_TITLE: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub delimiter: u8,
    /// Settles numbers such as `1,234`. `None` until a cell has shown which it is.
    pub decimal: Option<char>,
    /// `None` for a column without a name.
    columns: Vec<Option<Key>>,
}

/// The length of the first row, with its line end; `None` if it has not ended.
pub fn row_length(bytes: &[u8]) -> Option<usize> {
    let mut ends = memchr::memchr2_iter(b'\n', b'\r', bytes);
    let first = ends.next()? + 1;
    let is_closed = |end: usize| memchr::memchr_iter(b'"', &bytes[..end]).count().is_multiple_of(2);
    // A quote in mid-cell, as in `5" disk`, opens nothing.
    let opens_cell = || {
        memchr::memrchr(b'"', &bytes[..first])
            .is_some_and(|at| at == 0 || DELIMITERS[..3].contains(&bytes[at - 1]) || bytes[at - 1] == b'"')
    };
    if is_closed(first) || !opens_cell() {
        return Some(first);
    }
    for _ in 0..LINES_IN_A_CELL {
        let end = ends.next()? + 1;
        if is_closed(end) {
            return Some(end);
        }
    }
    Some(first)
}

/// The length of the whole rows in `bytes`.
pub fn whole_rows(bytes: &[u8]) -> usize {
    let lines = super::whole_lines(bytes);
    if memchr::memchr_iter(b'"', &bytes[..lines]).count().is_multiple_of(2) {
        return lines;
    }
    let mut end = 0;
    while let Some(length) = row_length(&bytes[end..]) {
        end += length;
    }
    end
}

fn cells(row: &[u8], delimiter: u8) -> Vec<Cow<'_, str>> {
    let row = row.strip_prefix(b"#").unwrap_or(row);
    let text = |cell| String::from_utf8_lossy(<[u8]>::trim_ascii(cell));
    if delimiter == b' ' {
        row.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty()).map(text).collect()
    } else if !row.contains(&b'"') {
        row.split(|&byte| byte == delimiter).map(text).collect()
    } else {
        let mut cells = Vec::new();
        QUOTED.with_borrow_mut(|parsers| {
            let parser = &mut parsers[DELIMITERS.iter().position(|&known| known == delimiter).unwrap_or(0)];
            let parser = parser.get_or_insert_with(|| csv_core::ReaderBuilder::new().delimiter(delimiter).build());
            parser.reset();
            let (mut rest, mut out, mut filled) = (row, vec![0; row.len() + 1], 0);
            loop {
                let (result, read, written) = parser.read_field(rest, &mut out[filled..]);
                (rest, filled) = (&rest[read..], filled + written);
                let ended = match result {
                    csv_core::ReadFieldResult::InputEmpty => continue,
                    csv_core::ReadFieldResult::Field { record_end } => record_end,
                    _ => break,
                };
                let cell = String::from_utf8_lossy(&out[..std::mem::take(&mut filled)]);
                cells.push(cell.trim().trim_matches('"').to_owned().into());
                if ended {
                    break;
                }
            }
        });
        cells
    }
}

thread_local! {
    /// A parser for each delimiter, kept because building one costs as much as many rows.
    static QUOTED: std::cell::RefCell<[Option<csv_core::Reader>; DELIMITERS.len()]> = Default::default();
}

fn is_number(cell: &str) -> bool {
    number::parse_local(cell.as_bytes(), '.').is_some()
}

/// Whether a row is empty, or only rules off a table.
pub fn is_blank(row: &[u8]) -> bool {
    row.iter().all(|byte| b",;|\"-=+:_".contains(byte) || byte.is_ascii_whitespace())
}

fn names_a_metric(cells: &[Cow<str>]) -> bool {
    cells.iter().any(|cell| cell.len() < 64 && (naming::is_position(cell) || Meaning::of(cell).is_metric()))
}

fn is_header(cells: &[Cow<str>]) -> bool {
    let names = || cells.iter().filter(|cell| !cell.is_empty());
    names().count() * 2 >= cells.len()
        && names().all(|cell| !is_number(cell) && !cell.contains(['{', '=']) && !cell.contains(": "))
}

impl Table {
    /// The table that `header` starts, if `row` is a row of it.
    pub fn recognise(header: &[u8], row: &[u8], keys: &mut KeyCache) -> Option<Self> {
        if header.contains(&b'{') {
            return None;
        }
        let fitting = DELIMITERS.iter().filter_map(|&delimiter| {
            let values = cells(row, delimiter);
            let numbers = values.iter().filter(|cell| is_number(cell)).count();
            let names = if numbers > 0 { cells(header, delimiter) } else { return None };
            // Any two lines of prose may have as many words, so loose tables must show more.
            let is_loose = delimiter == b' ' || names.len() == 1;
            let convinces = !is_loose || (numbers * 4 >= values.len() * 3 && names_a_metric(&names));
            let table = (is_header(&names) && convinces).then(|| Self::new(delimiter, &names, keys))?;
            table.fits(&values).then_some(table)
        });
        fitting
            .min_by_key(|table| (table.columns.len() == 1, table.delimiter == b' ', usize::MAX - table.columns.len()))
    }

    /// Whether the file is this table, with so many lines above its header, and not console text that has one in it.
    pub fn is_whole_file(&self, header: &[u8], lines_above: usize) -> bool {
        let names = cells(header, self.delimiter);
        let has_position = names.iter().any(|name| naming::is_position(name));
        match self.delimiter {
            b' ' | b'|' => lines_above == 0 || (has_position && lines_above <= LONGEST_TITLE),
            _ => lines_above <= LONGEST_TITLE || (names.len() > 1 && names_a_metric(&names)),
        }
    }

    fn new(delimiter: u8, names: &[Cow<str>], keys: &mut KeyCache) -> Self {
        let mut columns: Vec<_> =
            names.iter().map(|name| (!name.is_empty()).then(|| keys.key(name.as_bytes()))).collect();
        while columns.pop_if(|last| last.is_none()).is_some() {}
        Self { delimiter, decimal: None, columns }
    }

    fn fits(&self, cells: &[Cow<str>]) -> bool {
        cells.get(self.columns.len()..).is_some_and(|extra| extra.iter().all(|cell| cell.is_empty()))
    }

    /// Whether `row` belongs to the table. Learns the decimal mark from it.
    pub fn examine(&mut self, row: &[u8]) -> bool {
        let cells = cells(row, self.delimiter);
        let shows = |mark: char| {
            cells.iter().any(|cell| {
                cell.rfind(['.', ',']).is_some_and(|at| cell[at..].starts_with(mark))
                    && !number::is_grouped(cell, mark)
                    && is_number(cell)
            })
        };
        let belongs = self.fits(&cells) && cells.iter().any(|cell| is_number(cell));
        if belongs {
            self.decimal = self.decimal.or(['.', ','].into_iter().find(|&mark| shows(mark)));
        }
        belongs
    }

    /// Reads whole rows. A later header, as a resumed trainer may write, takes over from there on.
    pub fn decode(&mut self, mut bytes: &[u8], keys: &mut KeyCache, batch: &mut Batch) {
        let is_plain = self.delimiter != b' ';
        while !bytes.is_empty() {
            let plain = if is_plain { self.plain_row(bytes, batch) } else { None };
            let length = plain.unwrap_or_else(|| {
                batch.drop_open_fields();
                let length = row_length(bytes).unwrap_or(bytes.len());
                self.row(&bytes[..length], keys, batch);
                batch.pass_lines(memchr::memchr_iter(b'\n', &bytes[..length]).count() as u32);
                length
            });
            bytes = &bytes[length..];
        }
    }

    /// The shortcut for a whole row with no quote or line break inside a cell: each is read where it stands.
    #[inline]
    fn plain_row(&self, bytes: &[u8], batch: &mut Batch) -> Option<usize> {
        let (mut rest, mut has_number) = (bytes, false);
        for (at, &column) in self.columns.iter().enumerate() {
            if at > 0 {
                rest = rest.strip_prefix(&[self.delimiter])?;
            }
            let ends_cell = |byte: u8| byte == self.delimiter || byte == b'\n' || byte == b'\r';
            if ends_cell(*rest.first()?) {
                continue;
            }
            if self.decimal != Some(',')
                && !has_leading_zero(rest)
                && let Some((field, length)) = number::leading_for(column.unwrap_or(Key::OVER_LIMIT), rest)
                && ends_cell(*rest.get(length)?)
            {
                if column.is_some() {
                    batch.push(field);
                }
                (rest, has_number) = (&rest[length..], true);
                continue;
            }
            let quotes = usize::from(rest[0] == b'"');
            let end = if quotes > 0 { b'"' } else { self.delimiter };
            let cell = &rest[quotes..][..memchr::memchr3(end, b'\n', b'\r', &rest[quotes..])?];
            if (quotes > 0 && rest[1 + cell.len()] != b'"')
                || memchr::memchr2(b'"', 0x1b, cell).is_some()
                || bytes[0] == b'#'
            {
                return None;
            }
            rest = &rest[cell.len() + 2 * quotes..];
            has_number |= self.cell(column, cell, batch);
        }
        let rest = rest.strip_prefix(b"\n").or_else(|| rest.strip_prefix(b"\r\n")).filter(|_| has_number)?;
        batch.end_record(Origin::Row);
        batch.pass_lines(1);
        Some(bytes.len() - rest.len())
    }

    fn row(&mut self, row: &[u8], keys: &mut KeyCache, batch: &mut Batch) {
        if is_blank(row) {
            return;
        }
        let end = row.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
        let plain = super::without_escapes(&row[..end]);
        let cells = cells(&plain, self.delimiter);
        let mut has_number = false;
        for (&column, cell) in self.columns.iter().zip(&cells) {
            has_number |= self.cell(column, cell.as_bytes(), batch);
        }
        if has_number && row[0] != b'#' {
            return if self.fits(&cells) { batch.end_record(Origin::Row) } else { batch.skip_damaged() };
        }
        batch.drop_open_fields();
        // Prose may name a metric too, so a new header must share a column with the old one.
        let is_old = |name: &Cow<str>| self.columns.iter().flatten().any(|&key| keys.name(key) == *name);
        if cells.iter().take(8).any(is_old) && is_header(&cells) {
            if self.delimiter != b' ' && cells.len() > 1 {
                self.columns = Self::new(self.delimiter, &cells, keys).columns;
            }
            if self.fits(&cells) {
                return batch.end_record(Origin::Header);
            }
        }
        if cells.len() != self.columns.len() || !is_header(&cells) {
            batch.skip();
        }
    }

    /// The same table, for a file whose fields are numbered by other keys.
    pub fn rekeyed(&self, old: &Keys, new: &Keys) -> Self {
        let columns = self.columns.iter().map(|&column| Some(new.key(old.name(column?)?.as_bytes()))).collect();
        Self { columns, ..*self }
    }

    /// Returns whether the cell is a number.
    fn cell(&self, column: Option<Key>, cell: &[u8], batch: &mut Batch) -> bool {
        let cell = cell.trim_ascii();
        let decimal = self.decimal.unwrap_or(if self.delimiter == b';' && cell.contains(&b',') { ',' } else { '.' });
        let value = number::parse_local(cell, decimal);
        match (column, value) {
            // A fold called `01` keeps its spelling, and is still read as a number where one is due.
            (Some(key), Some(value)) if !has_leading_zero(cell) => batch.number(key, value),
            (Some(key), _) if !cell.is_empty() => batch.text(key, cell),
            _ => {}
        }
        value.is_some()
    }
}

fn has_leading_zero(cell: &[u8]) -> bool {
    matches!(cell, [b'0', b'0'..=b'9', ..])
}
