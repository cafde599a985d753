//! Follows one file by its path.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use positioned_io::ReadAt;

use super::Pipe;
use super::fingerprint::{Fingerprint, LENGTH as FINGERPRINT};

/// So many zero bytes in a row are a hole, and so many holes are remembered.
const HOLE: [u8; 8] = [0; 8];
const MOST_HOLES: usize = 8;
/// A file written within this time is taken to be in use.
const ACTIVE: Duration = Duration::from_secs(6 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Missing,
    None,
    /// Written to, and still starting with what was read.
    Grown,
    /// Zeros that were read have turned into data.
    Filled,
    Replaced,
}

pub struct Tail {
    path: PathBuf,
    pipe: Option<Pipe>,
    file: Option<File>,
    length: u64,
    modified: Option<SystemTime>,
    offset: u64,
    first: Fingerprint,
    last: Fingerprint,
    /// Where stretches of zeros begin. On NFS a reader sees those in place of pages that have yet to land.
    holes: Vec<u64>,
}

impl Tail {
    pub fn new(path: PathBuf, pipe: Option<Pipe>) -> Self {
        Self {
            path,
            pipe,
            file: None,
            length: 0,
            modified: None,
            offset: 0,
            first: Fingerprint::default(),
            last: Fingerprint::default(),
            holes: Vec::new(),
        }
    }

    /// The same file, known by its first bytes, with nothing read.
    pub fn rewound(mut self) -> Self {
        if let Some((first, &hole)) = self.first.bytes().zip(self.holes.first()) {
            first.truncate(hole as usize);
        }
        Self { length: 0, offset: 0, last: Fingerprint::default(), holes: Vec::new(), ..self }
    }

    /// `bytes` were read from `offset`. Zeros that open a file are what a writer leaves after its truncation.
    pub fn note_holes(&mut self, mut bytes: &[u8], mut offset: u64) {
        while let Some(start) = memchr::memmem::find(bytes, &HOLE) {
            let end = start + bytes[start..].iter().take_while(|&&byte| byte == 0).count();
            self.holes.drain(..(self.holes.len() + 1).saturating_sub(MOST_HOLES));
            self.holes.extend(Some(offset + start as u64).filter(|&at| at > 0));
            (bytes, offset) = (&bytes[end..], offset + end as u64);
        }
    }

    pub fn newest_hole(&self) -> Option<u64> {
        self.holes.last().copied()
    }

    /// Whether it is the same file, with data where a hole was.
    fn is_filled(&mut self, file: &File) -> bool {
        let read_at = |at: u64, bytes: &mut [u8]| file.read_exact_at(at, bytes).is_ok();
        let mut found = [0; FINGERPRINT];
        let (found, mut hole) = (&mut found[..self.first.len()], HOLE);
        self.holes.iter().any(|&at| read_at(at, &mut hole) && hole != HOLE)
            && read_at(self.offset - 1, &mut hole[..1])
            && read_at(0, found)
            && self
                .first
                .bytes()
                .is_some_and(|first| first.iter().zip(found).all(|(known, found)| known == found || *known == 0))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.modified
    }

    pub fn is_drained(&self) -> bool {
        self.offset >= self.length
    }

    /// Opens the path afresh, which also makes a network file system check its cache.
    pub fn look(&mut self) -> io::Result<Change> {
        let new_length = match self.open() {
            Ok(file) if self.is_filled(&file) => return Ok(Change::Filled),
            Ok(file) if self.continues_in(&file)? => return self.follow(file),
            Ok(file) => Some(file.metadata()?.len()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        // After a rotation the writer goes on in the old file until it reopens the path.
        if let Some(old) = self.file.take().filter(|old| self.continues_in(old).unwrap_or(false)) {
            let change = self.follow(old)?;
            if !self.is_drained() {
                return Ok(change);
            } else if new_length.is_none_or(|length| length == 0) {
                return Ok(Change::Missing);
            }
        }
        Ok(if new_length.is_some() { Change::Replaced } else { Change::Missing })
    }

    fn open(&self) -> io::Result<File> {
        if let Some(pipe) = &self.pipe {
            return pipe.reader();
        }
        // Opening a named pipe or a device could block for ever.
        if !fs::metadata(&self.path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        File::open(&self.path)
    }

    fn follow(&mut self, file: File) -> io::Result<Change> {
        let metadata = file.metadata()?;
        let seen = (metadata.len(), metadata.modified().ok());
        let is_changed = seen != (self.length, self.modified);

        (self.length, self.modified) = seen;
        self.file = Some(file);
        Ok(if is_changed { Change::Grown } else { Change::None })
    }

    fn continues_in(&mut self, file: &File) -> io::Result<bool> {
        let (mut found, last_at) = ([0; FINGERPRINT], self.offset - self.last.len() as u64);
        for (known, at) in [(&mut self.first, 0), (&mut self.last, last_at)] {
            let found = &mut found[..known.len()];
            match file.read_exact_at(at, found) {
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error),
                Ok(()) if known.is_of(found) => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Appends up to `limit` of the bytes that the last look found.
    pub fn read(&mut self, bytes: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        let wanted = self.length.saturating_sub(self.offset).min(limit as u64);
        let file = match self.file.take() {
            Some(file) => file,
            None => self.open()?,
        };
        let file = self.file.insert(file);
        let start = bytes.len();
        bytes.reserve(wanted as usize + 1);
        let read = file.seek(SeekFrom::Start(self.offset)).and_then(|_| file.take(wanted).read_to_end(bytes));
        bytes.truncate(start + read.as_ref().map_or(0, |read| *read));
        if read? == 0 {
            // Cut short under us; the next look finds out how.
            self.length = self.offset;
        }
        let new = &bytes[start..];
        // A look that finds more to read has unfolded them.
        if let Some((first, last)) = self.first.bytes().zip(self.last.bytes()) {
            let known = (first.len() as u64).saturating_sub(self.offset) as usize;
            first.extend(new.iter().skip(known).take(FINGERPRINT - first.len()));
            last.extend_from_slice(&new[new.len().saturating_sub(FINGERPRINT)..]);
            last.drain(..last.len().saturating_sub(FINGERPRINT));
        }
        self.offset += new.len() as u64;
        Ok(())
    }

    /// Call when all has been read for now.
    pub fn fold(&mut self) {
        if self.file.is_none() && self.holes.is_empty() && self.is_drained() {
            self.first.fold();
            self.last.fold();
        }
    }

    /// Lets go of the file, unless it is being written: if that one is rotated, its end must still be read.
    pub fn rest(&mut self, may_stay_open: bool) {
        let is_active = || self.modified.is_some_and(|written| written.elapsed().unwrap_or_default() < ACTIVE);
        if !(may_stay_open && is_active()) {
            self.file = None;
        }
    }
}
