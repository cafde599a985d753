//! One file to batches of records, in order, decoded on all cores when there is much of it.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver};

use encoding_rs::{Encoding, UTF_8};

use super::{Problem, Update};
use crate::format::{self, Batch, Decoder, Flaw, Format, Guess, KeyCache, Keys};
use crate::limits;
use crate::source::{Change, Tail};

const CHUNK: usize = 192 << 10;
/// Less than this is decoded on the calling thread, so that small logs start no others.
const WORTH_THREADS: u64 = 1 << 20;
const MOST_CHUNKS_AHEAD: usize = 16;
/// The format is guessed from the first of these lengths that settles it.
const HEADS: [usize; 2] = [32 << 10, 2 << 20];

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

pub struct Stream {
    pub tail: Tail,
    keys: Keys,
    format: Option<Format>,
    is_given: bool,
    is_started: bool,
    /// What was read may have to be read another way once more is written.
    is_provisional: bool,
    is_outdated: bool,
    may_read_open_row: bool,
    /// Bytes read that do not make a whole record yet.
    unfinished: Vec<u8>,
    is_in_long_line: bool,
    decoding: VecDeque<Receiver<Job>>,
    spare: Vec<Job>,
    current: Option<Job>,
    /// Lines passed over outside any batch.
    pub skipped: usize,
    pub overlong: usize,
    pub flaw: Option<Flaw>,
}

impl Stream {
    /// With no `format`, the file's content decides.
    pub fn new(tail: Tail, keys: Keys, format: Option<Format>, may_read_open_row: bool) -> Self {
        Self {
            tail,
            keys,
            is_given: format.is_some(),
            format,
            is_started: false,
            is_provisional: false,
            is_outdated: false,
            may_read_open_row,
            unfinished: Vec::new(),
            is_in_long_line: false,
            decoding: VecDeque::new(),
            spare: Vec::new(),
            current: None,
            skipped: 0,
            overlong: 0,
            flaw: None,
        }
    }

    pub fn format(&self) -> Option<&Format> {
        self.format.as_ref()
    }

    pub fn has_unfinished_record(&self) -> bool {
        self.tail.is_drained() && !self.unfinished.trim_ascii().is_empty()
    }

    pub fn look(&mut self) -> Result<Update, Problem> {
        let change = self.tail.look()?;
        self.is_outdated |= change == Change::Grown && self.is_provisional;
        Ok(match change {
            Change::Missing => Update::Missing,
            Change::Replaced => Update::Replaced,
            _ if self.is_outdated => Update::Reread,
            Change::Grown | Change::None => Update::More,
        })
    }

    /// The batch that the last [`Self::advance`] gave, and whether it is a row that may yet grow.
    pub fn batch(&self) -> Option<(&Batch, bool)> {
        self.current.as_ref().map(|job| (&job.batch, job.is_open_row))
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
        if !self.is_started && !self.start()? {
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
        self.flaw = job.flaw.take();
        self.current = Some(job);
        Ok(())
    }

    /// Frees what a long read needed.
    pub fn rest(&mut self, may_stay_open: bool) {
        self.tail.rest(may_stay_open);
        self.spare.truncate(usize::from(may_stay_open));
        for job in self.spare.iter_mut().filter(|job| job.bytes.capacity() > HEADS[0]) {
            (job.bytes, job.batch) = Default::default();
        }
        self.unfinished.shrink_to(1024);
    }

    /// Reads the head of the file and settles how to read the rest. Returns false if it is empty.
    fn start(&mut self) -> Result<bool, Problem> {
        self.fill(HEADS[0])?;
        if self.unfinished.is_empty() {
            return Ok(false);
        }
        (self.is_started, self.is_provisional) = (true, true);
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
        let is_sure = self.is_given || self.guess()?;
        self.is_provisional = is_wide || !is_sure;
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
        let Guess { format, start, skipped, is_sure } = guess.ok_or_else(|| Problem::binary(&self.unfinished))?;
        let is_document = matches!(format, Format::Document);
        let is_sure = is_sure || (self.unfinished.len() >= HEADS[1] && !is_document);
        if is_document {
            self.fill_whole()?;
        }
        self.unfinished.drain(..start);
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
    fn next_job(&mut self) -> Result<Option<Job>, Problem> {
        let Some(format) = self.format.clone() else { return Ok(None) };
        let mut job = self.spare.pop().unwrap_or_else(|| Job {
            bytes: Vec::new(),
            offset: 0,
            formats: (format.clone(), format.clone()),
            decoder: Decoder::new(self.keys.clone()),
            batch: Batch::default(),
            flaw: None,
            is_open_row: false,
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
        let is_worth_it = self.may_read_open_row || self.tail.length() < CHUNK as u64;
        job.is_open_row =
            length == 0 && is_worth_it && matches!(format, Format::Table(_)) && self.has_unfinished_record();
        let length = if job.is_open_row { self.unfinished.len() } else { length };
        self.is_provisional |= job.is_open_row;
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
