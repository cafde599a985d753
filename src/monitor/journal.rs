//! What has happened while watching, for the screen and for plain lines.

use std::collections::VecDeque;

const ENTRIES_KEPT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Note,
    Warning,
    /// A stop, a NaN or a failure: worth a bell.
    Alert,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub level: Level,
    pub text: String,
    /// How many evaluations the newest run had, which places it among them.
    pub evaluations: usize,
}

#[derive(Default)]
pub struct Journal {
    entries: VecDeque<Entry>,
    unread: usize,
    /// Of the newest run, as of now.
    pub evaluations: usize,
}

impl Journal {
    pub fn add(&mut self, level: Level, text: impl Into<String>) {
        if self.entries.len() == ENTRIES_KEPT {
            self.entries.pop_front();
        }
        self.entries.push_back(Entry {
            level,
            text: crate::text::printable(&text.into()).into_owned(),
            evaluations: self.evaluations,
        });
        self.unread = self.entries.len().min(self.unread + 1);
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter()
    }

    pub fn has_unread(&self) -> bool {
        self.unread > 0
    }

    /// The entries added since the last call.
    pub fn take_unread(&mut self) -> impl Iterator<Item = &Entry> {
        self.entries.range(self.entries.len() - std::mem::take(&mut self.unread)..)
    }
}
