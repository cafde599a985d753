//! One JSON object or Python dict to fields. Nested names are joined with `/`.

use jiter::{Jiter, Peek};
use rustc_hash::FxHashMap;

use super::record::{Batch, Key, KeyCache};
use super::shapes::{Shapes, Slot};
use super::{number, python};
use crate::limits;

/// Names for the elements of arrays, by the array's key.
pub type Elements = FxHashMap<Key, Vec<Key>>;

#[derive(Clone, Default)]
pub struct ObjectReader {
    pub elements: Elements,
    shapes: Shapes,
    path: Vec<u8>,
    slots: Vec<Slot>,
    /// A slash in an object's own name makes its depth ambiguous, so its shape cannot be reused.
    shape_is_plain: bool,
    translated: Vec<u8>,
}

pub fn jiter(bytes: &[u8]) -> Jiter<'_> {
    Jiter::new(bytes).with_allow_inf_nan()
}

impl ObjectReader {
    /// Adds the fields of the object that `bytes` starts with, and returns its length.
    #[inline]
    pub fn read(&mut self, bytes: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> Option<usize> {
        let is_python = bytes.starts_with(b"{'");
        (if is_python { None } else { self.json(bytes, keys, batch) }).or_else(|| self.python(bytes, keys, batch))
    }

    /// The same for a line that holds one object of a known shape, without first searching for its end.
    /// The length includes the newline.
    #[inline(always)]
    pub fn known_line(&mut self, bytes: &[u8], batch: &mut Batch) -> Option<usize> {
        let (mark, elements) = (batch.mark(), &self.elements);
        // Only an array could run on into the next line.
        let value = |key, rest: &[u8]| if rest[0] == b'[' { None } else { value_at(rest, key, elements, batch) };
        match self.shapes.follow(bytes, value) {
            Some(length) if bytes.get(length) == Some(&b'\n') && !batch.open_fields().is_empty() => Some(length + 1),
            _ => {
                batch.back_to(mark);
                None
            }
        }
    }

    #[inline]
    fn json(&mut self, bytes: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> Option<usize> {
        let (mark, use_shapes) = (batch.mark(), self.shapes.pay_off());
        if use_shapes {
            let elements = &self.elements;
            let length = self.shapes.follow(bytes, |key, rest| value_at(rest, key, elements, batch));
            if length.is_some() {
                return length;
            }
            batch.back_to(mark);
        }
        self.parse(bytes, keys, batch, use_shapes)
    }

    #[inline(never)]
    fn python(&mut self, bytes: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> Option<usize> {
        let mut json = std::mem::take(&mut self.translated);
        // Most dicts differ from JSON only by their quotes.
        let by_quotes = python::swap_quotes(bytes, &mut json).and_then(|()| self.json(&json, keys, batch));
        let length = by_quotes.or_else(|| {
            let length = python::to_json(bytes, &mut json)?;
            self.json(String::from_utf8_lossy(&json).as_bytes(), keys, batch).map(|_| length)
        });
        self.translated = json;
        length
    }

    fn parse(&mut self, bytes: &[u8], keys: &mut KeyCache, batch: &mut Batch, learn: bool) -> Option<usize> {
        let (mark, mut json) = (batch.mark(), jiter(bytes));
        self.path.clear();
        self.slots.clear();
        self.shape_is_plain = true;
        if self.members(&mut json, 0, keys, batch).is_none() {
            batch.back_to(mark);
            return None;
        }
        if learn && self.shape_is_plain {
            self.shapes.learn(&bytes[..json.current_index()], &self.slots);
        }
        Some(json.current_index())
    }

    fn members(&mut self, json: &mut Jiter, depth: usize, keys: &mut KeyCache, batch: &mut Batch) -> Option<()> {
        let parent = self.path.len();
        let mut name = json.next_object().ok()?;
        while let Some(text) = name {
            self.path.truncate(parent);
            self.path.extend_from_slice(text.as_bytes());
            let peek = json.peek().ok()?;
            if peek != Peek::Object {
                let (key, start) = (keys.key(&self.path), json.current_index());
                value(json, peek, key, &self.elements, batch)?;
                self.shape_is_plain &= key != Key::OVER_LIMIT;
                self.slots.push(Slot { key, depth, span: start..json.current_index() });
            } else if depth + 1 < limits::NESTING {
                self.shape_is_plain &= !self.path[parent..].contains(&b'/');
                self.path.push(b'/');
                self.members(json, depth + 1, keys, batch)?;
            } else {
                return None;
            }
            name = json.next_key().ok()?;
        }
        Some(())
    }
}

/// Reads the value that `bytes` starts with, and returns its length.
#[inline(always)]
fn value_at(bytes: &[u8], key: Key, elements: &Elements, batch: &mut Batch) -> Option<usize> {
    if let [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] = bytes {
        let (field, length) = number::leading_for(key, bytes)?;
        batch.push(field);
        return Some(length);
    }
    // Most strings are short and plain, and need no parser set up for them.
    if let [b'"', text @ ..] = bytes
        && let Some(end) = plain_string(text, key, batch)
    {
        return Some(end + 2);
    }
    let mut json = jiter(bytes);
    let peek = json.peek().ok()?;
    value(&mut json, peek, key, elements, batch)?;
    Some(json.current_index())
}

/// Adds a string of printable ASCII in which only quotes are escaped, and returns its length as written.
#[inline(always)]
fn plain_string(text: &[u8], key: Key, batch: &mut Batch) -> Option<usize> {
    let is_special = |&byte: &u8| byte == b'"' || byte == b'\\' || !(b' '..=b'~').contains(&byte);
    let mut end = text.iter().position(is_special)?;
    if text[end] == b'"' {
        batch.text(key, &text[..end]);
        return Some(end);
    }
    let (mut plain, mut length, mut start) = ([0; 128], 0, 0);
    loop {
        plain.get_mut(length..length + end - start)?.copy_from_slice(&text[start..end]);
        length += end - start;
        match text[end..] {
            [b'"', ..] => break,
            [b'\\', b'"', ..] => (start, end) = (end + 1, end + 2 + text[end + 2..].iter().position(is_special)?),
            _ => return None,
        }
    }
    batch.text(key, &plain[..length]);
    Some(end)
}

fn value(json: &mut Jiter, peek: Peek, key: Key, elements: &Elements, batch: &mut Batch) -> Option<()> {
    match peek {
        Peek::Null => json.known_null().ok()?,
        Peek::True | Peek::False => batch.text(key, if json.known_bool(peek).ok()? { b"true" } else { b"false" }),
        Peek::String => batch.text(key, json.known_str().ok()?.as_bytes()),
        Peek::Array if key.is_setting() => {
            let start = json.current_index();
            json.known_skip(peek).ok()?;
            batch.text(key, json.slice_to_current(start));
        }
        Peek::Array => array(json, key, elements, batch)?,
        _ => batch.number(key, json.known_float(peek).ok()?),
    }
    Some(())
}

/// An array holds series only if its elements are named, or it wraps a single number.
fn array(json: &mut Jiter, key: Key, elements: &Elements, batch: &mut Batch) -> Option<()> {
    let names = elements.get(&key).map_or(std::slice::from_ref(&key), Vec::as_slice);
    let (mark, mut length) = (batch.mark(), 0);
    let mut element = json.known_array().ok()?;
    while let Some(peek) = element {
        match names.get(length) {
            Some(&name) if peek.is_num() => batch.number(name, json.known_float(peek).ok()?),
            _ => json.known_skip(peek).ok()?,
        }
        length += 1;
        element = json.array_step().ok()?;
    }
    if length > names.len() {
        batch.back_to(mark);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{Keys, Origin};

    #[test]
    fn plain_strings_are_read_as_the_parser_reads_them() {
        let (mut random, key) = (fastrand::Rng::with_seed(1), Keys::default().key(b"note"));
        for _ in 0..20_000 {
            let pieces = (0..random.usize(..9)).map(|_| ["a", "\\\"", "\\\\", "\\", "\"", "é", "n"][random.usize(..7)]);
            let (text, mut batch) = (format!("\"{}\" ", pieces.collect::<String>()), Batch::default());
            let ours = value_at(text.as_bytes(), key, &Elements::default(), &mut batch);
            batch.end_record(Origin::Row);
            let (record, mut json) = (batch.record(0), jiter(text.as_bytes()));
            let theirs = json.next_str().ok().map(|text| text.as_bytes().to_vec());
            assert_eq!(ours.and_then(|_| record.text(record.fields[0])), theirs.as_deref(), "{text}");
            assert_eq!(ours, theirs.map(|_| json.current_index()), "{text}");
        }
    }
}
