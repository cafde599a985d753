//! One file to batches of records, in order, decoded on all cores when there is much of it.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};

use encoding_rs::{Encoding, UTF_8};

use super::{Change, Gap, Problem, State, Tail, Update, Writing, database, gzip};
use crate::format::{self, Batch, Decoder, Flaw, Format, Guess, KeyCache, Keys, LineNumber};
use crate::limits;

const CHUNK: usize = 192 << 10;
/// Less than this is decoded on the calling thread, so that small logs start no others.
const WORTH_THREADS: u64 = 1 << 20;
const MOST_CHUNKS_AHEAD: usize = 16;
/// The format is guessed from the first of these lengths that settles it.
const HEADS: [usize; 2] = [32 << 10, 2 << 20];
/// Only this near the end of a file can a hole be one that is about to be filled.
const RECENT: u64 = 4 << 20;

/// A chunk, with what is needed to decode it. Jobs are reused, and so are their buffers and caches.
struct Job {
    bytes: Vec<u8>,
    offset: u64,
    /// The format before and after these bytes.
    formats: (Format, Format),
    decoder: Decoder,
    batch: Batch,
    flaw: Option<Flaw>,
    is_open_row: bool,
}

impl Job {
    fn decode(&mut self, format: Format) {
        self.formats = (format.clone(), format);
        self.batch.clear();
        self.flaw = self.decoder.decode(&mut self.formats.1, &self.bytes, self.offset, &mut self.batch).err();
    }
}

/// How far what was read can be relied on.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    NotStarted,
    /// It may have to be read another way once more is written.
    Provisional,
    /// More was written since.
    Outdated,
    Settled,
}

pub struct Stream {
    tail: Tail,
    keys: Keys,
    format: Option<Format>,
    header: Option<Format>,
    reading: Reading,
    may_read_open_row: bool,
    has_open_row: bool,
    /// What is decoded is not the file's own bytes.
    is_packed: bool,
    /// Bytes read that do not make a whole record yet.
    unfinished: Vec<u8>,
    is_in_long_line: bool,
    decoding: VecDeque<Receiver<Box<Job>>>,
    #[allow(clippy::vec_box)]
    spare: Vec<Box<Job>>,
    current: Option<Box<Job>>,
    /// Of the next batch, and the byte before it.
    line: LineNumber,
    last_byte: u8,
    skipped: usize,
    damaged: Option<(usize, Option<LineNumber>)>,
    overlong: usize,
    flaw: Option<Flaw>,
}

impl Stream {
    /// With no `format`, the file's content decides. It may be rows under an earlier `header`.
    pub fn new(
        tail: Tail,
        keys: Keys,
        format: Option<Format>,
        header: Option<Format>,
        may_read_open_row: bool,
    ) -> Self {
        Self {
            tail,
            keys,
            format,
            header,
            reading: Reading::NotStarted,
            may_read_open_row,
            has_open_row: false,
            is_packed: false,
            unfinished: Vec::new(),
            is_in_long_line: false,
            decoding: VecDeque::new(),
            spare: Vec::new(),
            current: None,
            line: LineNumber::MIN,
            last_byte: 0,
            skipped: 0,
            damaged: None,
            overlong: 0,
            flaw: None,
        }
    }

    pub fn format(&self) -> Option<&Format> {
        self.format.as_ref()
    }

    pub fn path(&self) -> &Path {
        self.tail.path()
    }

    pub fn into_tail(self) -> Tail {
        self.tail
    }

    pub fn close(&mut self) {
        self.tail.rest(false);
    }

    pub fn is_drained(&self) -> bool {
        self.tail.is_drained()
    }

    fn has_unfinished_record(&self) -> bool {
        self.tail.is_drained() && !self.unfinished.trim_ascii().is_empty()
    }

    /// Counts this file in with the others of its log.
    pub fn add_to(&self, state: &mut State) {
        state.format = state.format.or(self.format().map(Format::name));
        state.read += self.tail.offset();
        state.size += self.tail.length();
        state.modified = state.modified.max(self.tail.modified());
        state.skipped += self.skipped + self.overlong;
        state.overlong += self.overlong;
        state.damaged = add_damage(state.damaged, self.damaged);
        state.writing = match self.format {
            Some(Format::Document) => Writing::Rewritten,
            Some(Format::Table(_)) if self.header.is_some() => Writing::Continued,
            _ => Writing::Appended,
        };
        let gap = match self.flaw {
            Some(Flaw::Unfinished) => Some(Gap::UnfinishedDocument),
            Some(Flaw::Invalid) => Some(Gap::InvalidDocument),
            None if self.reading == Reading::Provisional
                && (matches!(self.format(), Some(Format::Table(_))) || self.has_open_row)
                && !b"\r\n".contains(&self.last_byte) =>
            {
                Some(Gap::OpenRow)
            }
            None if !self.has_unfinished_record() => None,
            None if self.last_byte == b'\r' && self.format().is_some_and(Format::has_lines) => Some(Gap::ProgressBar),
            None => Some(Gap::UnfinishedRecord),
        };
        state.gap = state.gap.max(gap).max(self.tail.newest_hole().map(Gap::Hole));
    }

    pub fn look(&mut self) -> Result<Update, Problem> {
        let change = self.tail.look()?;
        if change == Change::Filled || (change == Change::Grown && self.reading == Reading::Provisional) {
            self.reading = Reading::Outdated;
        }
        Ok(match change {
            Change::Missing => Update::Missing,
            Change::Replaced => Update::Replaced,
            _ if self.reading == Reading::Outdated => Update::Reread,
            _ => Update::More,
        })
    }

    /// The batch that the last [`Self::advance`] gave.
    pub fn batch(&self) -> Option<&Batch> {
        self.current.as_ref().map(|job| &job.batch)
    }

    /// Moves on to the next batch. There is none when all that the last look found has been read.
    pub fn advance(&mut self, is_one_of_many: bool) -> Result<(), Problem> {
        // A log may have more files than a process may hold open, or read ahead in.
        let advanced = self.next_batch(if is_one_of_many { 2 } else { MOST_CHUNKS_AHEAD });
        if is_one_of_many {
            self.tail.rest(false);
        }
        advanced
    }

    fn next_batch(&mut self, most_ahead: usize) -> Result<(), Problem> {
        self.spare.extend(self.current.take());
        if self.reading == Reading::NotStarted && !self.start()? {
            return Ok(());
        }
        // A pool thread that waited for others could leave none to do the work.
        let is_large = self.tail.length().saturating_sub(self.tail.offset()) >= WORTH_THREADS
            && rayon::current_thread_index().is_none();
        if is_large || !self.decoding.is_empty() {
            let ahead = most_ahead.min(3 * rayon::current_num_threads());
            while self.decoding.len() < ahead
                && let Some(mut job) = self.next_job()?
            {
                let (done, result) = mpsc::sync_channel(1);
                self.decoding.push_back(result);
                rayon::spawn(move || {
                    job.decode(job.formats.0.clone());
                    // The stream may have been dropped meanwhile.
                    let _ = done.send(job);
                });
            }
        }
        let (mut job, is_decoded) = match self.decoding.pop_front().and_then(|result| result.recv().ok()) {
            Some(job) => (job, true),
            None => match self.next_job()? {
                Some(job) => (job, false),
                None => return Ok(()),
            },
        };
        if let Some(format) = self.format.take() {
            if !is_decoded || !job.formats.0.reads_like(&format) {
                job.decode(format);
            }
            self.format = Some(job.formats.1.clone());
        }
        self.account_for(&mut job);
        self.current = Some(job);
        Ok(())
    }

    fn account_for(&mut self, job: &mut Job) {
        let (format, batch) = (&job.formats.1, &mut job.batch);
        // The rest of a document may hold a better value than any in its start.
        let is_open = job.is_open_row || job.flaw == Some(Flaw::Unfinished);
        batch.locate(format.has_lines().then_some(self.line), is_open);
        self.line = self.line.saturating_add(batch.lines());
        (self.flaw, self.last_byte) = (job.flaw.take(), job.bytes.last().copied().unwrap_or(0));
        if !job.is_open_row {
            self.skipped += batch.skipped();
            self.damaged = add_damage(self.damaged, batch.damage());
        }
        // No text holds zeros. A binary file does, so there they count only beside damage.
        let is_recent = job.offset + RECENT >= self.tail.length() && !self.is_packed;
        if is_recent && (!format.is_binary() || batch.damage().is_some()) {
            self.tail.note_holes(&job.bytes, job.offset);
        }
    }

    /// Frees what a long read needed.
    pub fn rest(&mut self, may_stay_open: bool) {
        self.tail.rest(may_stay_open);
        self.tail.fold();
        self.spare.truncate(usize::from(may_stay_open));
        self.spare.shrink_to_fit();
        for job in self.spare.iter_mut().filter(|job| job.bytes.capacity() > HEADS[0]) {
            (job.bytes, job.batch) = Default::default();
        }
        self.unfinished.shrink_to(if may_stay_open { 1024 } else { 0 });
    }

    /// Reads the head of the file and settles how to read the rest. Returns false if it is empty.
    fn start(&mut self) -> Result<bool, Problem> {
        self.fill(HEADS[0])?;
        if self.unfinished.is_empty() {
            return Ok(false);
        }
        self.reading = Reading::Provisional;
        self.is_packed = self.unfinished.starts_with(gzip::MAGIC);
        if self.is_packed {
            self.fill_whole().map_err(|why| if matches!(why, Problem::TooLarge) { Problem::LargeGzip } else { why })?;
            self.unfinished = gzip::unpack(&self.unfinished)?;
        }
        if self.unfinished.starts_with(database::MAGIC) {
            return Err(Problem::StrayDatabase);
        }
        let is_wide = Encoding::for_bom(&self.unfinished).is_some_and(|(encoding, _)| encoding != UTF_8);
        if is_wide {
            self.fill_whole()?;
        }
        if let Some((encoding, mark)) = Encoding::for_bom(&self.unfinished) {
            self.unfinished.drain(..mark);
            if is_wide {
                self.unfinished = encoding.decode_without_bom_handling(&self.unfinished).0.into_owned().into_bytes();
            }
        }
        if let Some(header) = self.header.take().filter(|header| format::continues_table(&self.unfinished, header)) {
            (self.format, self.header) = (Some(header.clone()), Some(header));
        }
        if (self.format.is_some() || self.guess()?) && !is_wide && !self.is_packed {
            self.reading = Reading::Settled;
        }
        Ok(true)
    }

    fn guess(&mut self) -> Result<bool, Problem> {
        let mut keys = KeyCache::new(self.keys.clone());
        let mut sniff = |stream: &Self, length: usize| {
            let head = &stream.unfinished[..length.min(stream.unfinished.len())];
            format::sniff(head, &mut keys)
        };
        let mut guess = sniff(self, HEADS[0]);
        if !guess.as_ref().is_some_and(|guess| guess.is_sure)
            && self.tail.length().max(self.unfinished.len() as u64) > HEADS[0] as u64
        {
            self.fill(HEADS[1])?;
            guess = sniff(self, HEADS[1]);
        }
        let Guess { format, start, skipped, is_sure } = guess.ok_or(Problem::Binary)?;
        let is_document = matches!(format, Format::Document);
        let is_sure = is_sure || (self.unfinished.len() >= HEADS[1] && !is_document);
        if is_document {
            self.fill_whole()?;
        }
        self.line =
            self.line.saturating_add(self.unfinished.drain(..start).filter(|&byte| byte == b'\n').count() as u32);
        (self.format, self.skipped) = (Some(format), skipped);
        Ok(is_sure)
    }

    fn fill(&mut self, length: usize) -> Result<(), Problem> {
        while self.unfinished.len() < length && !self.tail.is_drained() {
            let missing = length - self.unfinished.len();
            self.tail.read(&mut self.unfinished, missing)?;
        }
        Ok(())
    }

    fn fill_whole(&mut self) -> Result<(), Problem> {
        if self.tail.length() > limits::DOCUMENT_BYTES as u64 {
            return Err(Problem::TooLarge);
        }
        self.fill(limits::DOCUMENT_BYTES)
    }

    /// The next whole records, not yet decoded.
    fn next_job(&mut self) -> Result<Option<Box<Job>>, Problem> {
        let Some(format) = self.format.clone() else { return Ok(None) };
        let mut job = self.spare.pop().unwrap_or_else(|| {
            Box::new(Job {
                bytes: Vec::new(),
                offset: 0,
                formats: (format.clone(), format.clone()),
                decoder: Decoder::new(self.keys.clone()),
                batch: Batch::default(),
                flaw: None,
                is_open_row: false,
            })
        });
        let length = loop {
            // Doubling keeps the cost of a long record in proportion to it.
            self.fill(CHUNK.max(2 * self.unfinished.len()))?;
            self.pass_long_line(&format)?;
            job.offset = self.tail.offset().saturating_sub(self.unfinished.len() as u64);
            let length = job.decoder.whole_records(&format, &self.unfinished, job.offset, self.tail.is_drained());
            if length > 0 || self.tail.is_drained() {
                break length;
            }
        };
        // Reading an open row means reading the file again when the row grows, so it must be cheap or rare.
        // A progress bar leaves console text open nearly all the time.
        let is_worth_it = match format {
            Format::Table(_) => self.may_read_open_row || self.tail.length() < CHUNK as u64,
            Format::Console => self.may_read_open_row,
            _ => false,
        };
        job.is_open_row = length == 0 && is_worth_it && self.has_unfinished_record();
        let length = if job.is_open_row { self.unfinished.len() } else { length };
        if job.is_open_row {
            (self.reading, self.has_open_row) = (Reading::Provisional, true);
        }
        if length == 0 {
            self.may_read_open_row = false;
            self.spare.push(job);
            return Ok(None);
        }
        std::mem::swap(&mut job.bytes, &mut self.unfinished);
        self.unfinished.clear();
        self.unfinished.extend_from_slice(&job.bytes[length..]);
        job.bytes.truncate(length);
        job.formats.0 = format;
        Ok(Some(job))
    }

    /// Drops a line that is past the limit, piece by piece as it comes.
    fn pass_long_line(&mut self, format: &Format) -> Result<(), Problem> {
        if format.is_binary() || matches!(format, Format::Document) {
            return if self.unfinished.len() > 2 * limits::DOCUMENT_BYTES { Err(Problem::TooLarge) } else { Ok(()) };
        }
        let end = memchr::memchr2(b'\n', b'\r', &self.unfinished);
        let length = end.unwrap_or(self.unfinished.len());
        if self.is_in_long_line || length > limits::RECORD_BYTES {
            self.overlong += usize::from(!self.is_in_long_line);
            self.is_in_long_line = end.is_none();
            self.unfinished.drain(..length);
        }
        Ok(())
    }
}

fn add_damage<T>(earlier: Option<(usize, T)>, later: Option<(usize, T)>) -> Option<(usize, T)> {
    earlier.into_iter().chain(later).reduce(|(count, first), (more, _)| (count + more, first))
}
