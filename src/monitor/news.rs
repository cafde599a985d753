//! Tells what a trainer has just written from a copy of what it wrote earlier.
//!
//! Content decides where it can: the rows' own dates, values that were seen before, and pieces that no
//! trainer would write. Time only says how long to wait for the next piece.

use std::time::{Duration, Instant};

use super::Moment;
use crate::format::EARLIEST_DATE;
use crate::store::RecordNumber;

/// All that comes this soon after a pipe opens, or a file is replaced, is its old content.
const OPENING: Duration = Duration::from_millis(150);
/// How long to wait for more after a hurried piece, and after one that looks like a part of a transfer.
const SHORT_WAIT: Duration = Duration::from_millis(250);
const LONG_WAIT: Duration = Duration::from_secs(2);
/// A copy soon passes through a dip, so a rule that stays tripped for longer is tripped by a fast trainer.
/// A backlog may come over a slow link.
const LONGEST_WAIT: Duration = Duration::from_millis(2500);
const LONGEST_BACKLOG: Duration = Duration::from_secs(20);
/// No transfer comes in pieces smaller than this, while many trainers print half a line at a time.
const SMALL_PIECE: u64 = 512;
const LARGE_PIECE: u64 = 8 << 10;
/// Evaluations closer together than this are hurried: in a live log, in a backlog, and if they repeat known ones.
const HURRIED: [Duration; 3] = [Duration::from_millis(2), Duration::from_millis(15), Duration::from_millis(60)];
/// How far, in seconds, another host's clock may be from ours.
pub const CLOCK_SLACK: f64 = 2.0;

/// What a stream of pieces is taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Live,
    /// A file has turned up. It counts once it is all there.
    Copy,
    /// A pipe has opened, or a file has been replaced. What it opens with is history.
    Backlog,
    /// Known evaluations have come several at once, or cut in mid-row, and are history while they keep coming.
    Repeat,
}

/// What one catching up has brought.
#[derive(Clone, Copy, Debug, Default)]
pub struct Piece {
    pub last_record: RecordNumber,
    pub bytes: u64,
    /// The most that any one run gained.
    pub evaluations: usize,
    /// It begins or ends in mid-row.
    pub is_cut: bool,
    /// By the rows' own clock: when the newest evaluation was made, and the last one before this piece.
    pub dates: Option<(f64, f64)>,
    pub author: Author,
    pub is_tripped: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Author {
    #[default]
    Unknown,
    /// A framework's callback, which logs nothing but evaluations as it makes them.
    Callback,
    /// Its evaluations have all been logged before.
    Repeater,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Ruling {
    is_history: bool,
    /// For how long more may follow.
    wait: Duration,
}

/// `gap` is the time since evaluations last came, and `began` when watching did.
fn rule_on(piece: &Piece, flow: Flow, gap: Duration, began: f64, now: f64) -> Ruling {
    let comes_within = |limit: Duration| piece.evaluations > 1 || (piece.evaluations == 1 && gap < limit);
    let (made, before) = piece.dates.filter(|(made, _)| *made > EARLIEST_DATE).unwrap_or((f64::NAN, f64::NAN));
    let is_current = made >= began && (made - now).abs() < 2.0 * CLOCK_SLACK;
    // A wrong clock or zone makes rows look old too, but does not make them come faster than they are dated.
    let is_old = made + CLOCK_SLACK < began && made - before > 4.0 * gap.as_secs_f64() + 1.0;
    let is_block = piece.bytes >= if piece.is_cut { SMALL_PIECE } else { LARGE_PIECE };
    let is_transfer = if piece.evaluations > 1 { is_block || piece.is_cut } else { is_block && flow != Flow::Live };
    let wait = match () {
        () if piece.author == Author::Callback && is_current => Duration::ZERO,
        () if is_transfer => LONG_WAIT,
        () if comes_within(HURRIED[usize::from(flow == Flow::Backlog)]) => SHORT_WAIT,
        () => Duration::ZERO,
    };
    let is_replayed =
        piece.author == Author::Repeater && comes_within(if flow == Flow::Repeat { 2 * LONG_WAIT } else { HURRIED[2] });
    Ruling { is_history: is_old || is_replayed || (flow == Flow::Backlog && !wait.is_zero()), wait }
}

pub struct News {
    began: Moment,
    history: RecordNumber,
    flow: Flow,
    /// When the flow opened, and when evaluations last came.
    opened: Instant,
    evaluated: Instant,
    /// Until when more may follow, and until when that is waited for at most.
    quiet_at: Instant,
    tripped_since: Instant,
    wait: Duration,
    /// The rest of a block that was cut may be small.
    last_bytes: u64,
}

impl News {
    pub fn new(began: Moment) -> Self {
        let start = began.instant();
        Self {
            began,
            history: RecordNumber::default(),
            flow: Flow::Live,
            opened: start,
            evaluated: start,
            quiet_at: start,
            tripped_since: start,
            wait: Duration::ZERO,
            last_bytes: 0,
        }
    }

    pub fn began(&self) -> Moment {
        self.began
    }

    /// Records up to this one never fire a stop.
    pub fn history(&self) -> RecordNumber {
        self.history
    }

    pub fn set_history(&mut self, last: RecordNumber) {
        self.history = last;
    }

    pub fn open(&mut self, flow: Flow, now: Moment) {
        (self.flow, self.opened, self.tripped_since) = (flow, now.instant(), now.instant());
        (self.quiet_at, self.wait) =
            (now.instant() + if flow == Flow::Backlog { OPENING } else { Duration::ZERO }, OPENING);
    }

    /// Until when the rows may be a copy that is not done.
    pub fn arriving_until(&self, now: Moment) -> Option<Instant> {
        let longest = if (self.flow, self.wait) == (Flow::Backlog, LONG_WAIT) { LONGEST_BACKLOG } else { LONGEST_WAIT };
        Some(self.quiet_at.min(self.tripped_since + longest)).filter(|&until| now.instant() < until)
    }

    /// A long read is under way, so the wait for more has not begun.
    pub fn keep_waiting(&mut self, now: Moment) {
        if self.arriving_until(now).is_some() {
            self.quiet_at = self.quiet_at.max(now.instant() + self.wait);
        }
    }

    pub fn observe(&mut self, piece: &Piece, now: Moment) {
        let bytes = piece.bytes.max(std::mem::replace(&mut self.last_bytes, piece.bytes) * u64::from(piece.is_cut));
        let piece = &Piece { bytes, ..*piece };
        let is_opening =
            now.instant() == self.opened || (self.flow == Flow::Backlog && now.since(self.opened) < OPENING);
        self.flow = match (self.flow, piece.author) {
            (Flow::Repeat, Author::Repeater) => Flow::Repeat,
            // A re-run's first evaluation is not believed until its second, so two come at once.
            (_, Author::Repeater) if piece.is_cut || piece.evaluations > 2 => Flow::Repeat,
            (Flow::Repeat, _) if piece.evaluations > 0 => Flow::Live,
            (flow, _) if flow == Flow::Repeat || is_opening || self.arriving_until(now).is_some() => flow,
            _ => Flow::Live,
        };
        if !piece.is_tripped || now.instant() >= self.quiet_at {
            self.tripped_since = now.instant();
        }
        let ruling =
            rule_on(piece, self.flow, now.since(self.evaluated), self.began.unix_seconds(), now.unix_seconds());
        if ruling.is_history || (is_opening && self.flow == Flow::Backlog) {
            self.history = piece.last_record;
        }
        // Training rows say nothing of whether the evaluations are done coming.
        if piece.evaluations > 0 || !ruling.wait.is_zero() {
            (self.quiet_at, self.wait) = (now.instant() + ruling.wait, ruling.wait);
        }
        if piece.evaluations > 0 {
            self.evaluated = now.instant();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_told_by_their_content() {
        let (began, none, slow, quick) = (1.7e9, Duration::ZERO, Duration::from_secs(60), Duration::from_millis(20));
        let one = Piece { bytes: 60, evaluations: 1, ..Piece::default() };
        let many = Piece { bytes: 600, evaluations: 10, ..one };
        let block = Piece { bytes: 4096, is_cut: true, ..one };
        let dated = |made: f64, apart: f64| Piece { dates: Some((began + made, began + made - apart)), ..one };
        for (what, piece, flow, gap, is_history, wait) in [
            ("a trainer's row", one, Flow::Live, slow, false, none),
            ("the first live row after a backlog", one, Flow::Backlog, quick, false, none),
            ("a flush of a whole epoch", Piece { bytes: 90_000, ..one }, Flow::Live, slow, false, none),
            ("a flush of several evaluations", many, Flow::Live, slow, false, SHORT_WAIT),
            ("a full buffer", Piece { is_cut: true, ..many }, Flow::Live, slow, false, LONG_WAIT),
            ("a new file in pieces", block, Flow::Copy, quick, false, LONG_WAIT),
            ("a backlog in pieces", block, Flow::Backlog, slow, true, LONG_WAIT),
            ("half a line at a time", Piece { is_cut: true, ..one }, Flow::Backlog, slow, false, none),
            ("last week's rows, copied", dated(-6e5, 600.0), Flow::Live, quick, true, none),
            ("a trainer whose clock is behind", dated(-6e5, 60.0), Flow::Live, slow, false, none),
            ("a history, logged again", Piece { author: Author::Repeater, ..one }, Flow::Live, quick, true, none),
            ("the rest of a slow copy", Piece { author: Author::Repeater, ..one }, Flow::Repeat, LONG_WAIT, true, none),
            (
                "a re-run that prints half lines",
                Piece { author: Author::Repeater, ..one },
                Flow::Repeat,
                slow,
                false,
                none,
            ),
            ("a seeded re-run", Piece { author: Author::Repeater, ..one }, Flow::Live, slow, false, none),
            (
                "a fast booster",
                Piece { author: Author::Callback, evaluations: 9, ..dated(100.0, 0.01) },
                Flow::Live,
                quick,
                false,
                none,
            ),
        ] {
            assert_eq!(rule_on(&piece, flow, gap, began, began + 100.0), Ruling { is_history, wait }, "{what}");
        }
    }
}
