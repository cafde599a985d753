//! The files of one log to one sequence of records.

mod stream;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::time::{Instant, SystemTime};

use regex::bytes::Regex;

use crate::format::{Field, Flaw, Format, Keys, Record, Unwanted};
use crate::limits;
use crate::source::{Layout, LogPath, Part, Tail};
use stream::Stream;

/// Why a log cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("cannot be read: {0}; check the path and its permissions")]
    Io(#[from] io::Error),
    #[error("is compressed; unpack it, or pipe it in: zcat FILE | stopwatch-tui check -")]
    Compressed,
    #[error(
        "is a binary file, not a log; give a JSON, CSV, text (UTF-8, or UTF-16 with a byte order mark), TensorBoard or W&B log"
    )]
    Binary,
    #[error("must be read whole and is over the limit of {} MiB; save it as JSON Lines or CSV in UTF-8", limits::DOCUMENT_BYTES >> 20)]
    TooLarge,
}

impl Problem {
    fn binary(head: &[u8]) -> Self {
        if head.starts_with(b"\x1f\x8b") { Self::Compressed } else { Self::Binary }
    }
}

/// What a look at a log found, from the least to the most disruptive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Update {
    Missing,
    /// Reading can go on from where it stopped.
    More,
    /// It grew, and what was read before may now read differently. A new reader must start over.
    Reread,
    /// It holds something else. A new reader must start over.
    Replaced,
}

/// What a reader could not use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Unread {
    pub skipped: usize,
    pub damaged: usize,
    pub overlong: usize,
    pub unfinished_record: bool,
    pub unfinished_document: bool,
    pub invalid_document: bool,
}

struct Member {
    part: Part,
    stream: Stream,
    /// The next record of the stream's batch.
    next: usize,
}

/// How to decode, where the file's content does not say it all.
#[derive(Clone, Default)]
pub struct Decoding {
    pub pattern: Option<Regex>,
    pub unwanted: Option<Unwanted>,
}

pub struct Reader {
    place: LogPath,
    pattern: Option<Regex>,
    keys: Keys,
    is_first_reading: bool,
    members: Vec<Member>,
    skipped: usize,
    damaged: usize,
}

impl Reader {
    pub fn new(place: LogPath, decoding: &Decoding, is_first_reading: bool) -> Self {
        let (pattern, keys) = (decoding.pattern.clone(), Keys::new(decoding.unwanted.clone()));
        Self { place, pattern, keys, is_first_reading, members: Vec::new(), skipped: 0, damaged: 0 }
    }

    /// Reads another reader's files again from their start, even one that has been rotated away.
    pub fn take_files(&mut self, old: Self) {
        self.members = old
            .members
            .into_iter()
            .map(|member| self.member(member.part, Some(member.stream.tail.rewound())))
            .collect();
    }

    pub fn keys(&self) -> Keys {
        self.keys.clone()
    }

    pub fn format(&self) -> Option<&Format> {
        self.members.iter().find_map(|member| member.stream.format())
    }

    pub fn files(&self) -> impl Iterator<Item = &std::path::Path> {
        self.tails().map(Tail::path)
    }

    fn tails(&self) -> impl Iterator<Item = &Tail> {
        self.members.iter().map(|member| &member.stream.tail)
    }

    /// Bytes read, and bytes there.
    pub fn progress(&self) -> (u64, u64) {
        self.tails().fold((0, 0), |(read, all), tail| (read + tail.offset(), all + tail.length()))
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.tails().filter_map(Tail::modified).max()
    }

    pub fn unread(&self) -> Unread {
        let mut unread = Unread { skipped: self.skipped, damaged: self.damaged, ..Unread::default() };
        for Member { stream, .. } in &self.members {
            unread.skipped += stream.skipped + stream.overlong;
            unread.overlong += stream.overlong;
            unread.unfinished_record |= stream.has_unfinished_record();
            unread.unfinished_document |= stream.flaw == Some(Flaw::Unfinished);
            unread.invalid_document |= stream.flaw == Some(Flaw::Invalid);
        }
        unread
    }

    pub fn look(&mut self) -> Result<Update, Problem> {
        let pipe = self.pipe();
        let _turn = pipe.as_ref().map(|pipe| pipe.turn());
        let parts = self.place.parts();
        let known: Vec<_> = self.members.iter().filter_map(|member| parts.binary_search(&member.part).ok()).collect();
        if known.len() < parts.len() {
            let new: Vec<_> =
                parts.into_iter().enumerate().filter(|(at, _)| !known.contains(at)).map(|(_, part)| part).collect();
            // Event files are named by time, so one that sorts before another belongs before it.
            let is_older =
                |part: &Part| self.members.iter().any(|member| member.part.name == part.name && *part < member.part);
            if (known.is_empty() && !self.members.is_empty()) || new.iter().any(is_older) {
                return Ok(Update::Replaced);
            }
            let new: Vec<_> = new.into_iter().map(|part| self.member(part, None)).collect();
            self.members.extend(new);
        }
        let is_one_of_many = self.members.len() > 1;
        self.members.iter_mut().try_fold(Update::Missing, |update, member| {
            let seen = member.stream.look()?;
            if is_one_of_many {
                member.stream.tail.rest(false);
            }
            Ok(update.max(seen))
        })
    }

    fn pipe(&self) -> Option<crate::source::Pipe> {
        if let Layout::Pipe(pipe) = &self.place.layout { Some(pipe.clone()) } else { None }
    }

    fn member(&self, part: Part, tail: Option<Tail>) -> Member {
        let format = match self.place.layout {
            Layout::Events => Some(Format::TensorBoard { folder: part.name.as_str().into() }),
            Layout::Mlflow => Some(Format::Mlflow { metric: part.name.as_str().into() }),
            _ => self.pattern.clone().map(Format::Pattern),
        };
        let tail = tail.unwrap_or_else(|| Tail::new(part.path.clone(), self.pipe()));
        Member { part, stream: Stream::new(tail, self.keys.clone(), format, self.is_first_reading), next: 0 }
    }

    /// Passes on what the last look found, with whether each record is a row that may yet grow.
    /// Returns false if the deadline came first. Several files are merged by their records' times,
    /// which puts a resume in its place.
    pub fn read(&mut self, deadline: Option<Instant>, mut take: impl FnMut(Record, bool)) -> Result<bool, Problem> {
        let pipe = self.pipe();
        let _turn = pipe.as_ref().map(|pipe| pipe.turn());
        let mut queue = BinaryHeap::new();
        for at in 0..self.members.len() {
            queue.extend(self.next_time(at)?.map(|time| Reverse((time, at))));
        }
        let mut since_clock = 0;
        let mut turn = queue.pop();
        while let Some(Reverse((_, at))) = turn {
            let member = &mut self.members[at];
            let Some((batch, is_open)) = member.stream.batch() else { break };
            let rival = queue.peek().map(|Reverse(rival)| *rival);
            let (first, end) = (member.next, batch.len().min(member.next + 4096));
            while member.next < end {
                let record = batch.record(member.next);
                if rival.is_some_and(|rival| rival < (time(record), at)) {
                    break;
                }
                take(record, is_open);
                member.next += 1;
            }
            since_clock += if member.next == batch.len() { 1024 } else { member.next - first };
            turn = match self.next_time(at)?.map(|time| Reverse((time, at))) {
                Some(next) => Some(
                    queue
                        .peek_mut()
                        .filter(|first| **first > next)
                        .map_or(next, |mut first| std::mem::replace(&mut *first, next)),
                ),
                None => queue.pop(),
            };
            if since_clock >= 1024 && turn.is_some() {
                since_clock = 0;
                if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The time of a member's next record, after reading on if its batch is used up.
    #[inline]
    fn next_time(&mut self, at: usize) -> Result<Option<u64>, Problem> {
        let is_one_of_many = self.members.len() > 1;
        let Member { stream, next, .. } = &mut self.members[at];
        loop {
            if let Some((batch, _)) = stream.batch().filter(|(batch, _)| *next < batch.len()) {
                return Ok(Some(time(batch.record(*next))));
            }
            stream.advance(is_one_of_many)?;
            *next = 0;
            let Some((batch, is_open)) = stream.batch() else { return Ok(None) };
            if !is_open {
                self.skipped += batch.skipped;
                self.damaged += batch.damaged;
            }
        }
    }

    /// Call when caught up.
    pub fn rest(&mut self, may_stay_open: bool) {
        let may_stay_open = may_stay_open && self.members.len() == 1;
        self.members.iter_mut().for_each(|member| member.stream.rest(may_stay_open));
    }
}

/// The formats that spread over files put the time first. Positive floats sort as their bits do.
fn time(record: Record) -> u64 {
    match record.fields.first() {
        Some(Field::Number { value, .. }) => value.to_bits(),
        _ => 0,
    }
}
