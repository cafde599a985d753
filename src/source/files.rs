//! The files of one log to one sequence of records.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::Path;
use std::time::Instant;

use regex::bytes::Regex;

use super::checkpoints::Checkpoints;
use super::layout::Part;
use super::stream::Stream;
use super::{Layout, LogPath, Pipe, Problem, Source, State, Tail, Take, Update, Writing};
use crate::format::{Field, Format, Keys, Record, Totals};

struct Member {
    part: Part,
    stream: Stream,
    /// The next record of the stream's batch.
    next: usize,
}

/// Why reading has stopped short of the end.
enum Halt {
    Late,
    Problem(Problem),
}

pub struct Files {
    path: LogPath,
    pattern: Option<Regex>,
    keys: Keys,
    members: Vec<Member>,
    checkpoints: Checkpoints,
    /// The table that the file held before it was replaced, in case the rows go on without a header.
    header: Option<Format>,
    /// What made it start over. Only a first reading can afford a row that may yet grow.
    cause: Update,
    /// The pipe had closed before the last look, so that look found all there is.
    was_closed: bool,
}

impl Files {
    /// `pattern` reads text in place of the scanner.
    pub fn new(path: LogPath, pattern: Option<Regex>, keys: Keys) -> Self {
        let checkpoints = Checkpoints::default();
        Self {
            path,
            pattern,
            keys,
            members: Vec::new(),
            checkpoints,
            header: None,
            cause: Update::Replaced,
            was_closed: false,
        }
    }

    fn pipe(&self) -> Option<Pipe> {
        if let Layout::Pipe(pipe) = &self.path.layout { Some(pipe.clone()) } else { None }
    }

    fn member(&self, part: Part, tail: Option<Tail>) -> Member {
        let format = match self.path.layout {
            Layout::Events => Some(Format::TensorBoard { folder: part.name.as_str().into() }),
            Layout::Mlflow => Some(Format::Mlflow { metric: part.name.as_str().into() }),
            _ => self.pattern.clone().map(Format::Pattern),
        };
        let tail = tail.unwrap_or_else(|| Tail::new(part.path.clone(), self.pipe()));
        let stream = Stream::new(tail, self.keys.clone(), format, self.header.clone(), self.cause == Update::Replaced);
        Member { part, stream, next: 0 }
    }

    /// A run's files follow one another instead.
    fn is_merged(&self) -> bool {
        !matches!(self.path.layout, Layout::FileOr(_))
    }

    /// The time of a member's next record, after reading on if its batch is used up.
    #[inline]
    fn next_time(&mut self, at: usize, deadline: Option<Instant>) -> Result<Option<u64>, Halt> {
        let (is_one_of_many, is_merged) = (self.members.len() > 1, self.is_merged());
        let Member { stream, next, .. } = &mut self.members[at];
        loop {
            if let Some(batch) = stream.batch().filter(|batch| *next < batch.len()) {
                return Ok(Some(if is_merged { time(batch.record(*next)) } else { 0 }));
            }
            stream.advance(is_one_of_many).map_err(Halt::Problem)?;
            *next = 0;
            match stream.batch() {
                None => return Ok(None),
                // A flood of warnings holds no record to stop at.
                Some(batch)
                    if batch.is_empty()
                        && deadline.is_some_and(|deadline| Instant::now() >= deadline)
                        && !stream.is_drained() =>
                {
                    return Err(Halt::Late);
                }
                Some(_) => {}
            }
        }
    }

    /// Several files are merged by their records' times, which puts a resume in its place.
    fn merge(&mut self, deadline: Option<Instant>, take: &mut Take) -> Result<bool, Halt> {
        let pipe = self.pipe();
        let _turn = pipe.as_ref().map(|pipe| pipe.turn());
        let mut queue = BinaryHeap::new();
        for at in 0..self.members.len() {
            queue.extend(self.next_time(at, deadline)?.map(|time| Reverse((time, at))));
        }
        let (mut since_clock, is_merged) = (0, self.is_merged());
        let mut turn = queue.pop();
        while let Some(Reverse((_, at))) = turn {
            let member = &mut self.members[at];
            let Some(batch) = member.stream.batch() else { break };
            let rival = queue.peek().filter(|_| is_merged).map(|Reverse(rival)| *rival);
            let (first, end) = (member.next, batch.len().min(member.next + 4096));
            while member.next < end {
                let record = batch.record(member.next);
                if rival.is_some_and(|rival| rival < (time(record), at)) {
                    break;
                }
                member.next += 1;
                if take(&record).is_break() {
                    return Ok(false);
                }
            }
            since_clock += if member.next == batch.len() { 1024 } else { member.next - first };
            turn = match self.next_time(at, deadline)?.map(|time| Reverse((time, at))) {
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
}

impl Source for Files {
    fn start_over(&mut self, update: Update, keys: Keys) {
        let old = std::mem::take(&mut self.members);
        let format = old.first().and_then(|member| member.stream.format()).filter(|_| update == Update::Replaced);
        let header = |format: &Format| format.header(&self.keys, &keys);
        self.header = format.and_then(header).or_else(|| header(self.header.as_ref()?));
        (self.keys, self.cause) = (keys, update);
        // The same files are read again, even one that has been rotated away.
        if update == Update::Reread {
            self.members =
                old.into_iter().map(|old| self.member(old.part, Some(old.stream.into_tail().rewound()))).collect();
        }
    }

    fn state(&self) -> State {
        let mut state = State::default();
        self.members.iter().for_each(|member| member.stream.add_to(&mut state));
        state.is_stand_in = matches!(&self.path.layout, Layout::FileOr(output) if self.members.iter().any(|member| member.part.path == *output));
        if self.was_closed {
            state.writing = Writing::Closed;
        }
        state
    }

    fn totals(&self) -> Totals {
        super::beside::totals(&self.path.path)
    }

    fn files(&self) -> Vec<&Path> {
        self.members.iter().map(|member| member.stream.path()).collect()
    }

    fn look(&mut self) -> Result<Update, Problem> {
        let pipe = self.pipe();
        let _turn = pipe.as_ref().map(|pipe| pipe.turn());
        self.was_closed = pipe.as_ref().is_some_and(Pipe::is_closed);
        let parts = self.path.parts(&mut self.checkpoints);
        let known: Vec<_> = self.members.iter().filter_map(|member| parts.binary_search(&member.part).ok()).collect();
        if known.len() < parts.len() {
            let new: Vec<_> =
                parts.into_iter().enumerate().filter(|(at, _)| !known.contains(at)).map(|(_, part)| part).collect();
            // Event files are named by time, so one that sorts before another belongs before it.
            let is_older =
                |part: &Part| self.members.iter().any(|member| member.part.name == part.name && *part < member.part);
            let has_lost = known.len() < self.members.len() && (known.is_empty() || !self.is_merged());
            if has_lost || new.iter().any(is_older) {
                return Ok(Update::Replaced);
            }
            let new: Vec<_> = new.into_iter().map(|part| self.member(part, None)).collect();
            self.members.reserve_exact(new.len());
            self.members.extend(new);
        }
        let is_one_of_many = self.members.len() > 1;
        self.members.iter_mut().try_fold(Update::Missing, |update, member| {
            let seen = member.stream.look()?;
            if is_one_of_many {
                member.stream.close();
            }
            Ok(update.max(seen))
        })
    }

    fn read(&mut self, deadline: Option<Instant>, take: &mut Take) -> Result<bool, Problem> {
        match self.merge(deadline, take) {
            Ok(is_done) => Ok(is_done),
            Err(Halt::Late) => Ok(false),
            Err(Halt::Problem(problem)) => Err(problem),
        }
    }

    fn rest(&mut self, may_stay_open: bool) {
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
