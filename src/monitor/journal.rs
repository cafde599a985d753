//! What has happened while watching, for the screen and for plain lines.

use std::collections::VecDeque;

use crate::control::Event;

const ENTRIES_KEPT: usize = 1000;

#[derive(Clone, Debug)]
pub struct Entry {
    pub event: Event,
    /// How many evaluations the newest run had, which places it among them.
    pub evaluations: usize,
}

#[derive(Default)]
pub struct Journal {
    entries: VecDeque<Entry>,
    unread: usize,
}

impl Journal {
    pub fn add(&mut self, event: Event, evaluations: usize) {
        if self.entries.len() == ENTRIES_KEPT {
            self.entries.pop_front();
        }
        self.entries.push_back(Entry { event, evaluations });
        self.unread = self.entries.len().min(self.unread + 1);
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter()
    }

    /// The events added since the last call.
    pub fn take_unread(&mut self) -> impl Iterator<Item = Event> {
        self.entries.range(self.entries.len() - std::mem::take(&mut self.unread)..).map(|entry| entry.event.clone())
    }
}
