//! What a reader would lose without one line of console text, for whoever drops the redraws of progress bars.

use std::cell::Cell;
use std::hash::{Hash, Hasher};

use regex::bytes::Regex;
use rustc_hash::FxHasher;

use super::console::Scanner;
use super::lines::LineReader;
use super::record::{Batch, KeyCache, Origin};
use super::{LineKind, without_escapes};
use crate::naming::{self, Meaning, Role};

/// The bars and rates of tqdm, Keras and rich.
const SIGNS_OF_A_BAR: [&str; 10] = ["%|", "it/s", "s/it", "/s]", "/s,", "s/step", "ETA:", "━", "█", "[="];

thread_local! {
    /// Kept for the words that it has learnt.
    static SCANNER: Cell<Scanner> = Cell::default();
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Worth {
    /// Text that holds no record.
    Prose,
    /// A bar that holds none.
    Bar,
    /// A bar under way whose numbers are read. The hash covers its epoch and its evaluations, but no running values.
    Meter(u64),
    /// A record like any other.
    Row,
}

/// `line` is not blank, and holds no carriage return or newline. `pattern` is the user's, if there is one.
pub fn worth(line: &[u8], pattern: Option<&Regex>) -> Worth {
    if pattern.is_some_and(|pattern| pattern.is_match(&without_escapes(line.trim_ascii()))) {
        return Worth::Row;
    }
    let shown = super::console::as_shown(line);
    let is_bar = SIGNS_OF_A_BAR.iter().any(|sign| memchr::memmem::find(&shown, sign.as_bytes()).is_some());
    let (mut keys, mut batch) = (KeyCache::default(), Batch::default());
    SCANNER.with(|scanner| {
        let mut reader = LineReader::with_scanner(scanner.take());
        reader.console(line, &mut keys, &mut batch);
        scanner.set(reader.into_scanner());
    });
    let Some(record) = batch.records().next() else {
        return match () {
            // A row that is printed over it learns the plan from it.
            () if super::console::share_done(line.trim_ascii()).is_some() => Worth::Meter(0),
            () if is_bar => Worth::Bar,
            () => Worth::Prose,
        };
    };
    // A meter of an evaluation's batches is a heading over its result.
    let is_bar = is_bar || record.origin == Origin::Console(LineKind::Heading);
    if !is_bar
        || matches!(
            record.origin,
            Origin::Console(LineKind::Bar | LineKind::PassBar | LineKind::Mention | LineKind::Cells)
        )
        || batch.len() > 1
    {
        return Worth::Row;
    }
    let fields: Vec<_> = record.fields.iter().map(|&field| (keys.name(field.key()), field)).collect();
    let is_held_out = |name: &str| Meaning::of(name).is_held_out();
    let has_evaluation = fields.iter().any(|(name, _)| is_held_out(name));
    let mut hasher = FxHasher::default();
    for &(ref name, field) in &fields {
        let counts = match naming::role(name) {
            Some((Role::Epoch | Role::Bag, _)) => true,
            Some((Role::Step, _)) => has_evaluation,
            _ => is_held_out(name) || record.text(field).is_some(),
        };
        if counts {
            (name, record.number(field).map(f64::to_bits), record.text(field)).hash(&mut hasher);
        }
    }
    Worth::Meter(hasher.finish())
}
