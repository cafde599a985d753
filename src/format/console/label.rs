//! The words that name the next number on a line.

use super::tokens::Number;
use super::words::{Sense, Word};

const LONGEST: usize = 6;
/// Of a label with no split in it, only so many words are its name.
const LONGEST_UNMARKED: usize = 3;

pub struct Label<'a> {
    /// The last words since a number or a break.
    words: [Word<'a>; LONGEST],
    length: usize,
    is_assigned: bool,
    /// A metric or an epoch that is waiting for its number: `loss for epoch 3: 0.5`, `Epoch(val) [4]`.
    subject: Option<Word<'a>>,
}

impl<'a> Label<'a> {
    pub fn new() -> Self {
        let words = [Word { text: b"", sense: Sense::Filler }; LONGEST];
        Self { words, length: 0, is_assigned: false, subject: None }
    }

    #[inline]
    pub fn words(&self) -> &[Word<'a>] {
        &self.words[..self.length]
    }

    #[inline]
    pub fn last(&self) -> Option<Word<'a>> {
        self.words().last().copied()
    }

    #[inline]
    pub fn has(&self, wanted: impl Fn(Sense) -> bool) -> bool {
        self.words().iter().any(|word| wanted(word.sense))
    }

    /// A colon or an equals sign has followed it.
    pub fn is_assigned(&self) -> bool {
        self.is_assigned
    }

    pub fn awaits_metric(&self) -> bool {
        self.subject.is_some_and(|word| word.sense.is_metric())
    }

    pub fn assign(&mut self) {
        self.is_assigned = true;
    }

    /// The subject goes on waiting.
    #[inline]
    pub fn end_phrase(&mut self) {
        (self.length, self.is_assigned) = (0, false);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.end_phrase();
        self.subject = None;
    }

    /// `val loss - 0.5` is a pair, and `Epoch 3 - 0.5` is none.
    pub fn dash(&mut self) {
        if self.subject.is_some() && self.length > 0 { self.assign() } else { self.clear() }
    }

    #[inline]
    pub fn add(&mut self, word: Word<'a>) {
        let is_link = matches!(word.sense, Sense::Filler | Sense::Change | Sense::LogLevel);
        if self.is_assigned || is_link {
            self.end_phrase();
        }
        self.subject = match (word.sense, self.subject) {
            (Sense::Metric | Sense::Marked { is_metric: true }, _) | (Sense::Place(_), None) => Some(word),
            (Sense::Filler | Sense::Section(_) | Sense::Place(_), subject) => subject,
            (Sense::Idle, subject) if self.length == 0 && self.awaits_metric() => return self.subject = subject,
            _ => None,
        };
        if !is_link {
            self.push(word);
        }
    }

    #[inline]
    fn push(&mut self, word: Word<'a>) {
        if self.length == LONGEST {
            self.words.copy_within(1.., 0);
            self.length -= 1;
        }
        self.words[self.length] = word;
        self.length += 1;
    }

    /// `f1 (micro avg)`: the remark is part of the name.
    pub fn add_remark(&mut self, text: &'a [u8]) {
        self.push(Word { text, sense: Sense::Metric });
    }

    /// Puts `text` in place of the words after the split.
    pub fn shorten(&mut self, text: &'a [u8]) {
        self.length = self.words().iter().rposition(|word| word.sense.names_split()).map_or(0, |split| split + 1);
        self.add_remark(text);
    }

    /// Brings back a subject that was kept waiting for this number.
    #[inline]
    pub fn meet(&mut self, number: Number, is_held_out: bool) {
        let Some(subject) = self.subject else { return };
        let is_measured = number.out_of.is_none();
        // In `Iter(val) [50/50]` the counter is of batches.
        let is_place = number.is_whole() && (is_measured || !is_held_out);
        match (self.last(), subject.sense) {
            (None, Sense::Place(_)) if !is_place => {}
            (None, sense) if is_measured || sense.is_place() => self.push(subject),
            // It stays the subject: `loss train 0.4 valid 0.5`.
            (Some(split @ Word { sense: Sense::Section(_), .. }), Sense::Metric) if is_measured => {
                self.length = 0;
                self.push(split);
                return self.push(subject);
            }
            // `val loss this epoch: 0.5`
            (Some(last), sense) if last.sense.is_place() && sense.is_metric() && !number.is_whole() => {
                self.length = 0;
                self.push(subject);
            }
            (Some(last), sense) if last.sense.is_place() && sense.is_metric() => return,
            _ => {}
        }
        self.subject = None;
    }

    /// The words of the series' name: `Std Val Loss` of `Round done Std Val Loss`.
    #[inline]
    pub fn name(&self) -> &[Word<'a>] {
        let words = self.words();
        if words.len() == 1 {
            return words;
        }
        let last = |wanted: fn(Sense) -> bool| words.iter().rposition(|word| wanted(word.sense));
        let start = match last(Sense::names_split) {
            Some(split) => {
                let qualifies = |word: &&Word| matches!(word.sense, Sense::Other | Sense::Set | Sense::Amount);
                split - words[..split].iter().rev().take_while(qualifies).count().min(2)
            }
            None => {
                let after_place = last(|sense| sense.is_place() || sense == Sense::Current).map_or(0, |at| at + 1);
                after_place.max(words.len().saturating_sub(LONGEST_UNMARKED)).min(words.len().saturating_sub(1))
            }
        };
        &words[last(|sense| sense == Sense::Recap).map_or(start, |recap| recap.min(start))..]
    }
}

/// Appends a word to a name. Chinese has no spaces.
#[inline]
pub fn spell(word: &[u8], name: &mut Vec<u8>) {
    if name.last().is_some_and(|last| last.is_ascii() || !matches!(word, [0xE4..=0xE9, ..])) {
        name.push(b' ');
    }
    name.extend_from_slice(word);
}
