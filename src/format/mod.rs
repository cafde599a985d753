//! Bytes to records, and records to entries. No format does I/O, and a writer's quirks end here.
//!
//! A [`Decoder`] makes records of chunks in any order, on any core. An [`EntryReader`] takes them in order.

mod console;
mod declaration;
mod dialect;
mod document;
mod entry;
mod fields;
mod json;
mod lines;
mod mlflow;
pub mod number;
mod params;
pub mod pickle;
mod position;
mod protobuf;
mod python;
mod record;
mod redraw;
mod settings;
mod shapes;
mod sniff;
mod table;
mod tensorboard;
mod time;
mod tracker;
mod wandb;
mod yaml;

use std::sync::Arc;

use regex::bytes::Regex;

pub use console::{LineKind, without_escapes};
pub use declaration::{Declaration, Identity};
pub use dialect::EntryReader;
pub use document::Flaw;
pub use entry::{Announcement, Entry, LineNumber, Precision, Stamp, Tag, Totals, Void, Wording};
pub use fields::Part;
pub use params::{Param, Params};
pub use position::Position;
pub use record::{Batch, Field, Key, KeyCache, Keys, Origin, Record, Unwanted};
pub use redraw::{Worth, worth};
pub use settings::{SettingsFlaw, SettingsFormat};
pub use sniff::{Guess, continues_table, sniff};
pub use time::{EARLIEST_DATE, parse as parse_time};
pub use tracker::{Outcome, TrackerRows};

#[derive(Clone, Debug)]
pub enum Format {
    JsonLines,
    Document,
    Table(table::Table),
    Console,
    Pattern(Regex),
    /// `folder` is empty, or a sub-folder's name and a slash.
    TensorBoard {
        folder: Arc<str>,
    },
    Wandb,
    Mlflow {
        metric: Arc<str>,
    },
}

impl Format {
    pub fn name(&self) -> &'static str {
        match self {
            Self::JsonLines => "jsonl",
            Self::Document => "json",
            Self::Table(table) if table.delimiter == b'\t' => "tsv",
            Self::Table(_) => "csv",
            Self::Console | Self::Pattern(_) => "text",
            Self::TensorBoard { .. } => "tfevents",
            Self::Wandb => "wandb",
            Self::Mlflow { .. } => "mlflow",
        }
    }

    pub fn is_binary(&self) -> bool {
        matches!(self, Self::TensorBoard { .. } | Self::Wandb)
    }

    pub fn has_lines(&self) -> bool {
        matches!(self, Self::JsonLines | Self::Table(_) | Self::Console | Self::Pattern(_))
    }

    /// A table's columns, for a file whose fields are numbered by other keys. No other format has any to pass on.
    pub fn header(&self, old: &Keys, new: &Keys) -> Option<Self> {
        if let Self::Table(table) = self { Some(Self::Table(table.rekeyed(old, new))) } else { None }
    }

    /// Whether bytes decoded as `self` would be decoded alike as `other`, which is the same file's
    /// format at another point. Only a table changes, when a new header comes.
    pub fn reads_like(&self, other: &Self) -> bool {
        !matches!((self, other), (Self::Table(ours), Self::Table(theirs)) if ours != theirs)
    }
}

fn whole_lines(bytes: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |last| last + 1)
}

/// Decodes the chunks of one file, in any order: all it keeps between them is caches.
#[derive(Clone)]
pub struct Decoder {
    keys: KeyCache,
    lines: lines::LineReader,
}

impl Decoder {
    pub fn new(keys: Keys) -> Self {
        Self { keys: KeyCache::new(keys), lines: lines::LineReader::default() }
    }

    /// The length of the whole records in `bytes`, which lies at `offset` in its file.
    /// `at_end` says that nothing follows for now.
    pub fn whole_records(&mut self, format: &Format, bytes: &[u8], offset: u64, at_end: bool) -> usize {
        match format {
            Format::Document => bytes.len(),
            Format::Table(_) => table::whole_rows(bytes),
            Format::TensorBoard { .. } => tensorboard::whole_records(bytes),
            Format::Wandb => wandb::whole_records(bytes, offset),
            Format::JsonLines | Format::Console if at_end => {
                let end = whole_lines(bytes);
                end + self.lines.whole_objects(&bytes[end..], &mut self.keys)
            }
            _ => whole_lines(bytes),
        }
    }

    /// Adds the records in `bytes` to `batch`. A flawed document adds none, but for an unfinished array's whole rows.
    pub fn decode(&mut self, format: &mut Format, bytes: &[u8], offset: u64, batch: &mut Batch) -> Result<(), Flaw> {
        let keys = &mut self.keys;
        match format {
            Format::JsonLines => self.lines.json_lines(bytes, keys, batch),
            Format::Document if bytes.trim_ascii_start().starts_with(b"[") => {
                document::decode(bytes, keys, batch).inspect_err(|flaw| match flaw {
                    Flaw::Unfinished => batch.drop_open_fields(),
                    Flaw::Invalid => batch.clear(),
                })?;
            }
            Format::Document => drop(document::decode(bytes, keys, batch).inspect_err(|_| batch.clear())?),
            Format::Table(table) => table.decode(bytes, keys, batch),
            Format::Console => self.lines.console(bytes, keys, batch),
            Format::Pattern(pattern) => lines::by_pattern(pattern, bytes, keys, batch),
            Format::TensorBoard { folder } => tensorboard::decode(bytes, folder, keys, batch),
            Format::Wandb => wandb::decode(bytes, offset, keys, batch),
            Format::Mlflow { metric } => mlflow::decode(bytes, metric, keys, batch),
        }
        Ok(())
    }
}
