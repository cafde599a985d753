//! Logs with a record to a line: JSON Lines, and console text, which may hold JSON too.

use regex::bytes::Regex;
use serde_json::{Map, Value};

use super::Params;
use super::console::{self, LineKind, Scanner};
use super::json::ObjectReader;
use super::number;
use super::record::{Batch, KeyCache, Origin};
use crate::naming::Meaning;

/// How many braces from the end of a broken line are tried as the start of a whole row.
const RECOVERY_TRIES: usize = 8;
/// Where loguru, Python's `logging`, pino, structlog and Docker put their text.
const MESSAGES: [&str; 5] = ["text", "message", "msg", "event", "log"];
const TEXT: Origin = Origin::Console(LineKind::Values);

#[derive(Clone, Default)]
pub struct LineReader {
    objects: ObjectReader,
    scanner: Scanner,
    /// Of the bar that the next row is printed over, which under transformers is the whole job's.
    share_done: Option<f64>,
}

/// The lines of `bytes` that are not blank, without surrounding space.
pub fn split(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr2_iter(b'\n', b'\r', bytes)
        .chain([bytes.len()])
        .map(move |end| bytes[std::mem::replace(&mut start, end + 1)..end].trim_ascii())
        .filter(|line| !line.is_empty())
}

/// As [`split`], while the batch counts the lines. `read` is told whether a carriage return ends its line.
#[inline]
fn each_line(bytes: &[u8], batch: &mut Batch, mut read: impl FnMut(&[u8], bool, &mut Batch)) {
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\n', b'\r', bytes).chain([bytes.len()]) {
        let line = bytes[std::mem::replace(&mut start, end + 1)..end].trim_ascii();
        if !line.is_empty() {
            read(line, bytes.get(end) == Some(&b'\r'), batch);
        }
        batch.pass_lines(u32::from(bytes.get(end) == Some(&b'\n')));
    }
}

/// Whether a line is one member of an indented JSON object.
pub fn is_member(line: &[u8]) -> bool {
    line.strip_prefix(b"\"").and_then(|rest| rest.get(memchr::memchr(b'"', rest)? + 1)) == Some(&b':')
}

fn message_in(line: &[u8]) -> Option<String> {
    let has = |name: &&str| memchr::memmem::find(line, format!("\"{name}\":").as_bytes()).is_some();
    let name = MESSAGES.iter().copied().find(has)?;
    let mut row: Map<String, Value> = serde_json::from_slice(line).ok()?;
    let is_result = |(name, value): (&String, &Value)| !value.is_null() && Meaning::of(name).is_metric();
    match row.remove(name) {
        Some(Value::String(text)) if text.contains([' ', '=']) && !row.iter().any(is_result) => Some(text),
        _ => None,
    }
}

impl LineReader {
    pub fn with_scanner(scanner: Scanner) -> Self {
        Self { scanner, ..Self::default() }
    }

    pub fn into_scanner(self) -> Scanner {
        self.scanner
    }

    pub fn json_lines(&mut self, mut bytes: &[u8], keys: &mut KeyCache, batch: &mut Batch) {
        // After a miss, so many bytes go the long way. It doubles while misses keep coming.
        let mut detour = 1;
        while !bytes.is_empty() {
            if let Some(length) = self.objects.known_line(bytes, batch) {
                batch.end_record(Origin::Row);
                batch.pass_lines(1);
                (bytes, detour) = (&bytes[length..], 1);
                continue;
            }
            let rest = bytes.get(detour..).and_then(|rest| memchr::memchr(b'\n', rest));
            let lines = bytes.split_off(..rest.map_or(bytes.len(), |end| detour + end + 1)).unwrap_or_default();
            self.any_json_lines(lines, keys, batch);
            detour = 2 * lines.len();
        }
    }

    fn any_json_lines(&mut self, bytes: &[u8], keys: &mut KeyCache, batch: &mut Batch) {
        each_line(bytes, batch, |line, is_drawn_over, batch| {
            if self.objects(line, Origin::Row, keys, batch) {
            } else if line.starts_with(b"{") {
                batch.skip_damaged();
            } else {
                batch.skip();
            }
            self.share_done = if is_drawn_over { console::share_done(line).or(self.share_done) } else { None };
        });
    }

    pub fn console(&mut self, bytes: &[u8], keys: &mut KeyCache, batch: &mut Batch) {
        each_line(bytes, batch, |line, is_drawn_over, batch| {
            if !self.console_line(line, keys, batch) {
                batch.skip();
            }
            self.share_done = if is_drawn_over { console::share_done(line).or(self.share_done) } else { None };
        });
    }

    #[inline]
    fn console_line(&mut self, line: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> bool {
        self.message(line, keys, batch) || self.objects(line, TEXT, keys, batch) || self.text(line, keys, batch)
    }

    /// Reads the text in a structured logger's row, if that has a metric or a position and the row's own fields have no
    /// metric: `{"level": "INFO", "message": "epoch 3 val loss 0.5"}`.
    #[inline]
    pub fn message(&mut self, line: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> bool {
        let Some(message) = line.starts_with(b"{\"").then(|| message_in(line)).flatten() else { return false };
        let records = batch.len();
        for line in split(message.as_bytes()) {
            let _ = self.objects(line, TEXT, keys, batch) || self.text(line, keys, batch);
        }
        batch.len() > records
    }

    pub fn text(&mut self, line: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> bool {
        if let Some(params) = Params::printed_in(line) {
            params.write(keys, batch);
            return true;
        }
        // The pairs in a broken object may be cut short, and those of an indented one lack their position.
        !line.starts_with(b"{") && !is_member(line) && self.scanner.line(line, keys, batch)
    }

    /// Reads the objects in a line. Returns whether there were any.
    #[inline]
    pub fn objects(&mut self, line: &[u8], origin: Origin, keys: &mut KeyCache, batch: &mut Batch) -> bool {
        let Some(start) = (if line[0] == b'{' { Some(0) } else { memchr::memchr(b'{', line) }) else { return false };
        let Some(length) = self.objects.read(&line[start..], keys, batch) else {
            return self.recover(&line[start..], origin, keys, batch);
        };
        if batch.open_fields().is_empty() {
            return start == 0;
        }
        let mut rest = &line[start + length..];
        let after = if rest.contains(&b'{') { &[] } else { rest };
        let is_recap = (start > 0 || after.len() > 1) && self.scanner.beside_object(&line[..start], after, keys, batch);
        if let Some(share) = self.share_done.take() {
            batch.number(keys.key(b"progress_bar_share"), share);
        }
        batch.end_record(if is_recap { Origin::Console(LineKind::Recap) } else { origin });
        // A writer killed before its newline leaves the next row on the same line.
        while rest.starts_with(b"{") {
            let Some(length) = self.objects.read(rest, keys, batch) else {
                self.recover(rest, origin, keys, batch);
                break;
            };
            batch.end_record(origin);
            rest = &rest[length..];
        }
        true
    }

    /// The length of the whole objects that an unfinished line starts with.
    pub fn whole_objects(&mut self, line: &[u8], keys: &mut KeyCache) -> usize {
        let mut end = 0;
        let mut start = memchr::memchr(b'{', line);
        while let Some(at) = start
            && let Some(length) = self.objects.read(&line[at..], keys, &mut Batch::default())
        {
            end = at + length;
            start = line[end..].starts_with(b"{").then_some(end);
        }
        end
    }

    /// A writer killed in mid-line and restarted leaves a whole row behind the stump of another.
    #[cold]
    fn recover(&mut self, line: &[u8], origin: Origin, keys: &mut KeyCache, batch: &mut Batch) -> bool {
        for start in memchr::memrchr_iter(b'{', line).take(RECOVERY_TRIES).filter(|&start| start > 0) {
            let ends_line = self.objects.read(&line[start..], keys, batch) == Some(line.len() - start);
            // After a colon it may be a nested object instead, whose names would lose their prefix.
            let may_be_nested = matches!(line[..start].trim_ascii_end().last(), Some(b':' | b'[' | b','));
            let has_position =
                || batch.open_fields().iter().any(|field| crate::naming::is_position(&keys.name(field.key())));
            if ends_line && (!may_be_nested || has_position()) {
                batch.end_record(origin);
                batch.skip_damaged();
                return true;
            }
            batch.drop_open_fields();
        }
        false
    }
}

/// Each line that matches the user's pattern is a record, and each named group a field.
pub fn by_pattern(pattern: &Regex, bytes: &[u8], keys: &mut KeyCache, batch: &mut Batch) {
    let groups: Vec<_> =
        pattern.capture_names().enumerate().filter_map(|(at, name)| Some((at, keys.key(name?.as_bytes())))).collect();
    let mut found = pattern.capture_locations();
    each_line(bytes, batch, |line, _, batch| {
        let line = super::console::without_escapes(line);
        let mut at = 0;
        while at < line.len()
            && let Some(whole) = pattern.captures_read_at(&mut found, &line, at)
        {
            for &(group, key) in &groups {
                let Some((start, end)) = found.get(group) else { continue };
                match number::parse(&line[start..end]) {
                    Some(value) => batch.number(key, value),
                    None => batch.text(key, &line[start..end]),
                }
            }
            at = whole.end().max(at + 1);
        }
        if batch.open_fields().is_empty() {
            batch.skip();
        } else {
            batch.end_record(TEXT);
        }
    });
}
