//! Keeps a log in step with its files, and tells what arrived while watching from what is history.

use std::time::{Duration, Instant, SystemTime};

use super::growth::{self, Likeness};
use crate::format::Format;
use crate::read::{Decoding, Problem, Reader, Update};
use crate::source::{Layout, LogPath};
use crate::store::{Log, Overrides};

/// A file that is being copied into place arrives in pieces. All that comes this soon is history.
const SETTLING: Duration = Duration::from_millis(150);
/// A piece this large shows that the copy is still going, up to `LONGEST_COPY`.
const COPY_PIECE: u64 = 32 << 10;
const LONGEST_COPY: Duration = Duration::from_secs(20);
/// How far a file system's clock may be behind ours.
pub const CLOCK_SLACK: Duration = Duration::from_secs(2);
/// A log that is written without pause never shows that there is no more; this many looks will do.
const MOST_LOOKS: usize = 3;

/// What the first read of a log is.
#[derive(Clone, Copy, PartialEq)]
pub enum FirstRead {
    History,
    /// News, if the file was written after this time: it did not exist when watching began.
    NewsSince(SystemTime),
}

/// A reading that started over. The log on show stands until this one has something to replace it.
struct Successor {
    log: Log,
    is_replacement: bool,
    old_format: Option<&'static str>,
}

/// What came of reading.
#[derive(Clone, Copy, Default)]
pub struct Intake {
    pub is_changed: bool,
    /// Records up to this number were there before, or are history.
    pub known: u64,
    /// The log was rebuilt. `Some(true)` if it is the same training as before.
    pub rebuilt: Option<bool>,
}

pub struct Feed {
    pub place: LogPath,
    pub log: Log,
    pub reader: Reader,
    pub is_missing: bool,
    /// All that was there at the last look has been read.
    pub is_caught_up: bool,
    /// Our own child writes the log, so nothing that it writes is history.
    pub is_own: bool,
    pub replacements: usize,
    pub rotations: usize,
    decoding: Decoding,
    first_read: Option<FirstRead>,
    successor: Option<Successor>,
    /// The log as it stood when the file now being read took over from an earlier one.
    base: Option<Log>,
    known: u64,
    /// When the file was seen to be replaced, and until when its content is history.
    settling: Option<(Instant, Instant)>,
    /// The catching up under way began while the file was settling, and at this offset.
    settling_from: Option<u64>,
    wants_another_look: bool,
    /// How many bytes had been read when it last caught up.
    concluded: u64,
    /// Since and until when a new file may still be arriving in pieces.
    copying: Option<(Instant, Instant)>,
    /// The file was replaced, and its first bytes have yet to come.
    is_emptied: bool,
    /// The log before it was replaced, while the new one may be only a slow copy of it.
    pub original: Option<Log>,
}

impl Feed {
    pub fn new(place: LogPath, decoding: Decoding, overrides: Overrides, first_read: FirstRead) -> Self {
        let reader = Reader::new(place.clone(), &decoding, true);
        Self {
            log: empty_log(&place, &reader, overrides),
            place,
            reader,
            is_missing: false,
            is_caught_up: false,
            is_own: false,
            replacements: 0,
            rotations: 0,
            decoding,
            first_read: Some(first_read),
            successor: None,
            base: None,
            known: 0,
            settling: None,
            settling_from: None,
            wants_another_look: false,
            concluded: 0,
            copying: None,
            is_emptied: false,
            original: None,
        }
    }

    pub fn distrust_first_read(&mut self, distrusts: bool) {
        self.first_read = self.first_read.map(|first_read| if distrusts { FirstRead::History } else { first_read });
    }

    /// The file was emptied or half rewritten, and the last good state is on show.
    pub fn awaits_rewrite(&self) -> bool {
        self.successor.is_some() && self.is_caught_up
    }

    /// What has been read may be only the start of a file that is being copied in.
    pub fn may_be_copying(&self, now: Instant) -> bool {
        self.copying.is_some_and(|(_, until)| now < until)
    }

    /// When to read again even if no file changes.
    pub fn due(&self, now: Instant) -> Option<Instant> {
        let settled = self.settling.map(|(_, until)| until).filter(|&until| self.successor.is_some() && until > now);
        if !self.is_caught_up || self.wants_another_look {
            Some(now)
        } else {
            settled.or(self.copying.map(|(_, until)| until).filter(|&until| until > now))
        }
    }

    pub fn read(&mut self, now: Instant, deadline: Option<Instant>) -> Result<Intake, Problem> {
        let before = (self.reader.progress(), self.is_missing, self.is_caught_up);
        let mut intake = Intake::default();
        let result = self.catch_up(now, deadline, &mut intake);
        self.is_caught_up |= result.is_err();
        result?;
        intake.is_changed |= before != (self.reader.progress(), self.is_missing, self.is_caught_up);
        intake.known = u64::MAX;
        if self.is_caught_up {
            self.conclude(now, &mut intake);
        }
        Ok(intake)
    }

    fn catch_up(&mut self, now: Instant, deadline: Option<Instant>, intake: &mut Intake) -> Result<(), Problem> {
        let mut reads = 0;
        self.wants_another_look = false;
        loop {
            let update = self.reader.look()?;
            self.is_missing = update == Update::Missing;
            let (read, all) = self.reader.progress();
            match update {
                Update::Missing if self.first_read == Some(FirstRead::History) => {
                    self.first_read = Some(FirstRead::NewsSince(SystemTime::now()))
                }
                Update::Missing => {}
                // What was read is still there, which is all that this look had to show.
                Update::More | Update::Reread if reads >= MOST_LOOKS => self.wants_another_look = true,
                Update::More if read == all && self.is_caught_up => {}
                Update::More => {
                    self.note_settling(now, read, all);
                    let log = self.successor.as_mut().map_or(&mut self.log, |successor| &mut successor.log);
                    self.is_caught_up = self.reader.read(deadline, |record, is_open| log.add(record, is_open))?;
                    reads += 1;
                    if self.follows_rotation() {
                        reads = 0;
                    } else if !self.is_caught_up {
                        return Ok(());
                    }
                    continue;
                }
                Update::Reread | Update::Replaced => {
                    self.start_over(update == Update::Replaced, now);
                    intake.is_changed = true;
                    if reads >= MOST_LOOKS {
                        return Ok(());
                    }
                    continue;
                }
            }
            self.is_caught_up = true;
            return Ok(());
        }
    }

    fn note_settling(&mut self, now: Instant, read: u64, all: u64) {
        // A pipe opens with whatever its source had gathered.
        if matches!(self.place.layout, Layout::Pipe(_)) && !self.log.has_metrics() && all > 0 {
            self.settling = Some((now, now + SETTLING));
        }
        // However long the file stood empty, its first read is history.
        let is_first = all > 0 && std::mem::take(&mut self.is_emptied);
        if is_first || self.settling.is_some_and(|(_, until)| now < until) {
            self.settling_from.get_or_insert(read);
        }
    }

    fn start_over(&mut self, is_replacement: bool, now: Instant) {
        let earlier = self.successor.take();
        let old_format = earlier.as_ref().map_or(self.reader.format().map(Format::name), |earlier| earlier.old_format);
        if is_replacement && !self.is_own {
            (self.settling, self.is_emptied) = (Some((now, now + SETTLING)), true);
        }
        let old = std::mem::replace(&mut self.reader, Reader::new(self.place.clone(), &self.decoding, is_replacement));
        if !is_replacement {
            self.reader.take_files(old);
        }
        let is_replacement = is_replacement || earlier.is_some_and(|earlier| earlier.is_replacement);
        let log = self.fresh_log(is_replacement);
        self.successor = Some(Successor { log, is_replacement, old_format });
        self.is_caught_up = false;
    }

    fn fresh_log(&self, is_replacement: bool) -> Log {
        let base = self.base.as_ref().filter(|_| !is_replacement);
        let overrides = self.log.overrides().clone();
        let mut log = base.cloned().unwrap_or_else(|| empty_log(&self.place, &self.reader, overrides.clone()));
        log.switch_keys(self.reader.keys());
        log.watch(overrides.metric, overrides.mode);
        log.pin(self.log.pinned().filter(|_| !is_replacement).cloned());
        log
    }

    /// If a replacement goes on where the log stopped, starts it again on top of that log.
    fn follows_rotation(&mut self) -> bool {
        let Some(successor) = self.successor.as_ref().filter(|successor| successor.is_replacement) else {
            return false;
        };
        if self.log.is_continued_by(&successor.log) {
            self.base = Some(self.log.clone());
            self.rotations += 1;
        } else if !self.base.as_ref().is_some_and(|base| base.is_continued_by(&successor.log)) {
            return false;
        }
        self.reader = Reader::new(self.place.clone(), &self.decoding, true);
        self.successor = Some(Successor { log: self.fresh_log(false), is_replacement: false, old_format: None });
        self.is_caught_up = false;
        true
    }

    /// Settles which of the records read are news.
    fn conclude(&mut self, now: Instant, intake: &mut Intake) {
        // Reading may have taken a while.
        let later = Instant::now().max(now) + SETTLING;
        let settling_from = self.settling_from.take();
        if let (Some(from), Some((since, until))) = (settling_from, &mut self.settling)
            && self.reader.progress().0.saturating_sub(from) >= COPY_PIECE
            && now < *since + LONGEST_COPY
        {
            *until = later;
        }
        // A large first read, and the large ones close behind it, may be a copy that is not done.
        let read = self.reader.progress().0;
        let is_large = read >= std::mem::replace(&mut self.concluded, read) + COPY_PIECE;
        self.copying = match self.copying {
            _ if is_large && self.known == 0 => Some((now, later)),
            Some((since, until)) if is_large && now < until && now < since + LONGEST_COPY => Some((since, later)),
            copying => copying,
        };
        let mut is_history = settling_from.is_some();
        if !self.is_missing
            && let Some(first_read) = self.first_read.take()
        {
            is_history |= match first_read {
                FirstRead::History => true,
                FirstRead::NewsSince(start) => {
                    self.reader.modified().is_none_or(|written| written + CLOCK_SLACK < start)
                }
            };
        }
        if let Some(mut successor) = self.successor.take() {
            if let Some(pinned) = self.log.pinned().filter(|pinned| successor.log.catalog.find(pinned).is_some()) {
                successor.log.pin(Some(pinned.clone()));
            }
            let likeness = Likeness::of(&self.log, &successor.log);
            let may_grow = successor.is_replacement
                && !likeness.differs
                && !likeness.is_longer
                && self.settling.is_some_and(|(_, until)| now < until);
            if self.log.has_metrics() && (!successor.log.has_metrics() || may_grow) {
                self.settling_from = settling_from.filter(|_| successor.log.has_metrics());
                self.successor = Some(successor);
                return;
            }
            intake.is_changed = true;
            intake.rebuilt = Some(likeness.repeats_all() || !successor.is_replacement);
            is_history = self.hand_over(successor, likeness, is_history);
        }
        self.original.take_if(|original| original.records < self.log.records);
        intake.known = if is_history { self.log.records } else { self.known };
        self.known = self.log.records;
    }

    /// Puts the successor on show. Returns whether all of it is history.
    fn hand_over(&mut self, successor: Successor, likeness: Likeness, is_history: bool) -> bool {
        let old = std::mem::replace(&mut self.log, successor.log);
        let is_document = matches!(self.reader.format(), Some(Format::Document));
        if successor.is_replacement {
            self.replacements += usize::from(!likeness.repeats_all());
            self.base = None;
        } else if !is_document && self.reader.format().map(Format::name) == successor.old_format {
            // The same records, read alike, so their numbers still tell old from new.
            return is_history;
        }
        self.known = 0;
        if likeness.repeats_all() && (likeness.has_evidence || !is_history) {
            growth::keep_only_growth(&old, &mut self.log);
            return false;
        }
        // A file emptied some time ago is being written afresh; a document is always written whole.
        let is_history = is_history || (old.has_metrics() && (is_document || !successor.is_replacement));
        self.original = (!likeness.differs).then_some(old).or(self.original.take());
        is_history
    }
}

fn empty_log(place: &LogPath, reader: &Reader, overrides: Overrides) -> Log {
    Log::new(reader.keys(), overrides, &place.path.file_stem().unwrap_or_default().to_string_lossy())
}
