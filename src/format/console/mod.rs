//! Console text, whichever tool printed it.
//!
//! A [`Scanner`] reads one line, knowing no other, so that chunks can be decoded in any order:
//! `bar` cuts the line at its progress bar, `tokens` and `words` say what is in each piece, and `pairs` gives each
//! number its `label`. A line with no pairs may be a `heading` or part of a `table`, behind a logger's `prefix`.
//!
//! A [`Context`] then takes the records in order, and adds what earlier lines say of each.

mod bar;
mod context;
mod heading;
mod label;
mod laps;
mod pairs;
mod prefix;
mod rounds;
mod section;
mod sentences;
mod table;
mod tokens;
mod trends;
mod words;

use std::borrow::Cow;

pub use bar::share_done;
pub use context::Context;
pub use table::Tables;

use super::record::{Batch, KeyCache, Origin};
use bar::Bar;
use pairs::{Pairs, Seen};
use words::{Lexicon, Sense};

/// The fields that a scanner adds for the [`Context`].
const SPLIT: &[u8] = b"heading_split";
const CELLS: &[u8] = b"table_cells";
const COUNTER: [&[u8]; 2] = [b"counter_done", b"counter_total"];

/// What a line of console text is, as far as the line itself shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// `Epoch 3 val loss 0.5`, or `Epoch 3` alone.
    Values,
    /// `dropout: 0.1`, `l_pix: 0.03`: no name on it is known, so it may hold settings.
    Unfamiliar,
    /// `val acc 0.8, loss 0.4`: the loss may be the training one.
    Unsure,
    /// `Accuracy on the 5000 test images: 81.2%`, which may say again what the last line did.
    Sentence,
    /// `Best model: val loss 0.5`
    Recap,
    /// `Metric val_loss improved. New best score: 0.5`. The evaluations that did not improve are missing.
    Improvement,
    /// A full progress bar, which goes on showing old values.
    Bar,
    /// `Validating: 100%|██| 9/9 [00:01<00:00, loss=0.4]`, whose loss may be the last batch's.
    PassBar,
    /// The end of a bar that does not say what it passed over. An epoch's second is its evaluation.
    Pass,
    /// rich's bar, whose numbers may wrap onto the next line.
    Panel,
    /// `Validation:`, or `Test: [3/20] loss 0.9 (0.8)`. The results follow.
    Heading,
    /// `Evaluating...`. The results may follow.
    Mention,
    /// A table's header or row, as text.
    Cells,
}

pub fn without_escapes(line: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(0x1b, line).is_none() {
        return line.into();
    }
    // Tabs part one pair from the next, and stripping would take them too.
    let cells: Vec<_> = line.split(|&byte| byte == b'\t').map(strip_ansi_escapes::strip).collect();
    cells.join(&b'\t').into()
}

/// Without its escapes, and without what backspaces have rubbed out.
pub fn as_shown(line: &[u8]) -> Cow<'_, [u8]> {
    let mut parts = line.rsplit(|&byte| byte == 0x08).map(without_escapes);
    parts.find(|part| !part.trim_ascii().is_empty()).unwrap_or_default()
}

#[derive(Clone, Default)]
pub struct Scanner {
    lexicon: Lexicon,
    /// Kept for its buffer.
    name: Vec<u8>,
}

impl Scanner {
    /// Adds the line's records. Returns whether it has any.
    pub fn line(&mut self, line: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> bool {
        // Most lines have no escape, backspace or bar.
        if line.iter().fold(true, |is_plain, &byte| is_plain & (b' '..0xE2).contains(&byte) & (byte != b'%')) {
            return !bar::is_keras_under_way(line) && self.text(line, LineKind::Values, keys, batch);
        }
        if let Some((values, is_full)) = bar::untitled(line) {
            return is_full && self.text(values, LineKind::Pass, keys, batch);
        }
        let shown = as_shown(line);
        let mut rest = shown.trim_ascii();
        if bar::is_keras_under_way(rest) {
            return false;
        }
        let records = batch.len();
        while let Some(bar) = Bar::find(rest) {
            if bar.is_full {
                self.full_bar(&bar, keys, batch);
            }
            rest = bar.after;
        }
        self.text(rest, if bar::is_panel(rest) { LineKind::Panel } else { LineKind::Values }, keys, batch);
        batch.len() > records
    }

    /// Adds what the text around an object says: `Epoch 3, val loss 0.5, scores: {...}`. Returns whether it is a recap.
    pub fn beside_object(&mut self, before: &[u8], after: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> bool {
        let text = without_escapes(before);
        if let Some(name) = sentences::name_of_object(&text)
            && matches!(self.lexicon.word(name).sense, Sense::Metric | Sense::Marked { .. })
            && let [value, label] = [&b"value"[..], b"name"].map(|name| keys.key(name))
            && batch.open_fields().iter().any(|field| field.key() == value)
        {
            batch.text(label, name);
            return false;
        }
        let seen = self.scan(&[Bar::find(&text).map_or(&text, |bar| bar.after), after], keys, batch);
        let label = seen.first_section.filter(|_| seen.pairs == 0).or(seen.section);
        if let Some(word) = label.filter(|word| word.is_held_out()) {
            batch.text(keys.key(b"split"), word.text);
        }
        seen.is_recap
    }

    #[inline]
    fn scan<'a>(&mut self, pieces: &[&'a [u8]], keys: &mut KeyCache, batch: &mut Batch) -> Seen<'a> {
        Pairs::new(&mut self.lexicon, &mut self.name, keys, batch).read(pieces)
    }

    fn full_bar(&mut self, bar: &Bar, keys: &mut KeyCache, batch: &mut Batch) {
        let seen = self.scan(&[bar.title, bar.postfix], keys, batch);
        let is_pass = seen.first_section.is_some_and(|word| word.is_held_out()) && seen.has_borrowed_split;
        self.conclude(bar.title, &seen, if is_pass { LineKind::PassBar } else { LineKind::Bar }, keys, batch);
    }

    #[inline]
    fn text(&mut self, text: &[u8], kind: LineKind, keys: &mut KeyCache, batch: &mut Batch) -> bool {
        if text.is_empty() {
            return false;
        }
        if sentences::coco_summary(text, keys, batch) || sentences::llm_c_row(text, keys, batch) {
            batch.end_record(Origin::Console(kind));
            return true;
        }
        let seen = self.scan(&[text], keys, batch);
        self.conclude(text, &seen, kind, keys, batch)
    }

    /// Ends the record that a scan of `text` has begun, or drops it. `plain` is its kind if nothing says otherwise.
    fn conclude(&mut self, text: &[u8], seen: &Seen, plain: LineKind, keys: &mut KeyCache, batch: &mut Batch) -> bool {
        let kind = match seen.void {
            Some(Sense::Trial) if seen.has_metric => {
                batch.number(keys.key(b"sanity"), 1.0);
                Some(plain)
            }
            Some(_) => None,
            None if let Some(split) = seen.pass_under_way(text) => {
                batch.drop_open_fields();
                batch.text(keys.key(SPLIT), split.text);
                Some(LineKind::Heading)
            }
            None if seen.has_metric => Some(seen.kind().unwrap_or(plain)),
            None => self.without_metrics(text, seen, plain, keys, batch),
        };
        match kind {
            Some(kind) => batch.end_record(Origin::Console(kind)),
            None => batch.drop_open_fields(),
        }
        kind.is_some()
    }

    #[inline(never)]
    fn without_metrics(
        &mut self,
        text: &[u8],
        seen: &Seen,
        plain: LineKind,
        keys: &mut KeyCache,
        batch: &mut Batch,
    ) -> Option<LineKind> {
        if let Some((metric, value)) = sentences::improvement(text) {
            batch.drop_open_fields();
            batch.number(keys.key(&[b"improved ", metric].concat()), value);
            return Some(LineKind::Improvement);
        }
        if seen.may_be_table()
            && !bar::is_drawn_in(text)
            && let message = table::without_tuples(prefix::message(text))
            && let message = message.trim_ascii_end()
            && table::is_part(message, &mut self.lexicon)
        {
            batch.drop_open_fields();
            batch.text(keys.key(CELLS), message);
            return Some(LineKind::Cells);
        }
        if seen.is_recap {
            // "Best iteration is:" announces a reprint, which an empty record passes on.
            let announces = text.ends_with(b":") && batch.open_fields().is_empty();
            return (seen.has_place || announces).then_some(LineKind::Recap);
        }
        if seen.section.is_some()
            && !seen.has_fraction
            && !bar::is_drawn_in(text)
            && let Some((split, is_firm)) = heading::read(prefix::message(text), &mut self.lexicon)
        {
            batch.text(keys.key(SPLIT), &split);
            return Some(if is_firm && plain == LineKind::Values { LineKind::Heading } else { LineKind::Mention });
        }
        match () {
            () if seen.has_place || seen.has_rate => Some(plain),
            () if seen.has_fraction && plain == LineKind::Values => Some(LineKind::Unfamiliar),
            () => None,
        }
    }
}
