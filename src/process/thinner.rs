//! Drops the redraws of progress bars from a trainer's output, which may be its metrics log too.
//!
//! The output is cut into pieces where a reader cuts it, at each carriage return and newline. The first text on a
//! new row of the terminal passes as it comes. A piece that draws over a row is held back, and gives way to the next
//! one there, unless a reader would miss it. What is held is written before anything that passes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use regex::bytes::Regex;

use crate::format::{Worth, without_escapes, worth};

/// A held redraw is written after so long a silence. A stall is one of 60 seconds.
const SIGN_OF_LIFE: Duration = Duration::from_secs(20);
/// Unfinished text that took a bar's place, and has not grown for so long, may be a prompt.
const TIME_TO_FINISH: Duration = Duration::from_millis(100);
/// A longer piece is no bar, and passes.
const LONGEST_REDRAW: usize = 16 << 10;
/// The cursor can go up no further than a terminal is high.
const MOST_ROWS: i64 = 256;
const BACKSPACE: u8 = 0x08;

#[derive(Default)]
pub struct Thinner {
    pattern: Option<Regex>,
    piece: Piece,
    /// The row on which the piece began, and the lowest that the cursor has been on.
    row: i64,
    bottom: i64,
    /// Whether the lowest row has any text, so that more would draw over it.
    is_bottom_drawn: bool,
    rows: BTreeMap<i64, Row>,
    output: Output,
    last_input: Option<Instant>,
    last_output: Option<Instant>,
}

/// What has come since the last carriage return or newline.
#[derive(Default)]
struct Piece {
    bytes: Vec<u8>,
    /// How many of them have been written, once any have.
    written: Option<usize>,
    /// Where the text after the last backspace begins, if there is any.
    overstrike: usize,
    is_passing: bool,
}

#[derive(Default)]
struct Row {
    held: Option<Held>,
    /// Its text has been rubbed out, and the output does not show that yet.
    is_erased: bool,
    /// Of the last piece that drew on it.
    worth: Option<Worth>,
    /// The last prose that ended it.
    prose: Vec<u8>,
}

struct Held {
    bytes: Vec<u8>,
    /// The row on which it began. It may move up before it draws.
    start: i64,
    is_read: bool,
}

/// Where the cursor of what has been written is.
#[derive(Default)]
struct Output {
    row: i64,
    /// The last byte of the line being written.
    last: Option<u8>,
}

fn is_blank(bytes: &[u8]) -> bool {
    without_escapes(bytes).iter().all(|&byte| byte.is_ascii_whitespace() || byte == BACKSPACE)
}

/// Each `ESC [ n A` in `bytes`: where it is, and how many rows it moves up.
fn moves_up(bytes: &[u8]) -> impl Iterator<Item = (usize, i64)> {
    memchr::memchr_iter(0x1b, bytes).filter_map(|at| {
        let rest = bytes[at + 1..].strip_prefix(b"[")?;
        let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let rows = str::from_utf8(digits).ok()?.parse().unwrap_or(1).clamp(1, MOST_ROWS);
        matches!(after, [b'A' | b'F', ..]).then_some((at, rows))
    })
}

fn rise(bytes: &[u8]) -> i64 {
    moves_up(bytes).map(|(_, rows)| rows).sum()
}

impl Output {
    fn write(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(bytes);
        self.last = bytes.last().map_or(self.last, |&last| (last != b'\n').then_some(last));
    }

    fn move_to(&mut self, row: i64, out: &mut Vec<u8>) {
        if row < self.row {
            self.write(format!("\r\x1b[{}A\r", (self.row - row).min(MOST_ROWS)).as_bytes(), out);
        } else if row > self.row {
            self.write(&b"\n".repeat((row - self.row).min(MOST_ROWS) as usize), out);
        } else if self.last.is_some_and(|last| last != b'\r') {
            self.write(b"\r", out);
        }
        self.row = row;
    }
}

impl Thinner {
    /// Also keeps every redraw that `--pattern` matches.
    pub fn with_pattern(pattern: Option<Regex>) -> Self {
        Self { pattern, ..Self::default() }
    }

    /// Appends to `out` what is to be written now.
    pub fn push(&mut self, mut bytes: &[u8], now: Instant, out: &mut Vec<u8>) {
        let length = out.len();
        if !bytes.is_empty() {
            self.last_input = Some(now);
        }
        while !bytes.is_empty() {
            let window = &bytes[..bytes.len().min(LONGEST_REDRAW)];
            let length = match window[0] {
                b'\r' | b'\n' => 1,
                BACKSPACE => window.iter().take_while(|&&byte| byte == BACKSPACE).count(),
                _ => memchr::memchr3(b'\r', b'\n', BACKSPACE, window).unwrap_or(window.len()),
            };
            match bytes.split_off(..length).unwrap_or_default() {
                &[end @ (b'\r' | b'\n')] => self.end_piece(end, out),
                text => self.add(text, out),
            }
        }
        // A reader takes a whole object without waiting for its newline.
        let is_row = self.is_piece_held() && self.piece.bytes.ends_with(b"}") && self.worth() == Worth::Row;
        if out.len() > length || self.last_output.is_none() {
            self.last_output = Some(now);
        }
        if is_row || self.due().is_some_and(|due| now >= due) {
            self.finish(out);
            self.last_output = Some(now);
        }
    }

    /// When to call [`push`](Self::push) again, even with no bytes.
    pub fn due(&self) -> Option<Instant> {
        let sign_of_life = self.last_output? + SIGN_OF_LIFE;
        if !self.is_piece_held() {
            return self.rows.values().any(|row| row.held.is_some()).then_some(sign_of_life);
        }
        // Prose that follows prose is a spinner.
        let before = self.rows.get(&self.drawn_row()).and_then(|row| row.worth);
        let may_be_prompt = before != Some(Worth::Prose) && self.piece.overstrike == 0 && self.worth() == Worth::Prose;
        Some(if may_be_prompt { sign_of_life.min(self.last_input? + TIME_TO_FINISH) } else { sign_of_life })
    }

    /// Appends all that is held back.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        if self.is_piece_held() { self.write_piece(out) } else { self.write_held(out) }
    }

    fn is_piece_held(&self) -> bool {
        match self.piece.written {
            Some(written) => written < self.piece.bytes.len(),
            None => !is_blank(&self.piece.bytes),
        }
    }

    fn worth(&self) -> Worth {
        worth(&self.piece.bytes, self.pattern.as_ref())
    }

    /// The row that the piece's text is on.
    fn drawn_row(&self) -> i64 {
        let bytes = &self.piece.bytes;
        let before_text = moves_up(bytes).take(MOST_ROWS as usize).take_while(|&(at, _)| is_blank(&bytes[..at]));
        self.row - before_text.map(|(_, rows)| rows).sum::<i64>()
    }

    fn is_on_new_row(&self) -> bool {
        self.row == self.bottom && !self.is_bottom_drawn
    }

    fn add(&mut self, text: &[u8], out: &mut Vec<u8>) {
        let is_new = self.piece.bytes.is_empty() && self.is_on_new_row();
        let Piece { bytes, written, overstrike, is_passing } = &mut self.piece;
        *is_passing |= is_new;
        if bytes.last() == Some(&BACKSPACE) && text[0] != BACKSPACE {
            // A reader takes the last part that is not blank, so one is kept in case the next is.
            if is_blank(&bytes[*overstrike..]) && *overstrike > 0 {
                bytes.truncate((*overstrike).max(written.unwrap_or(0)));
            } else {
                bytes.drain(..*overstrike);
                *written = written.map(|written| written.saturating_sub(*overstrike));
            }
            (*overstrike, *is_passing) = (bytes.len(), false);
        }
        bytes.extend_from_slice(text);
        if *is_passing || bytes.len() > LONGEST_REDRAW {
            self.write_piece(out);
        }
        if self.piece.bytes.len() > LONGEST_REDRAW {
            self.piece = Piece { written: Some(0), is_passing: true, ..Piece::default() };
        }
    }

    /// Writes the piece as far as it has come. The rest of it then passes.
    fn write_piece(&mut self, out: &mut Vec<u8>) {
        if self.piece.written.is_none() {
            if !self.rows.is_empty() {
                let drawn_row = self.drawn_row();
                if !self.piece.bytes.is_empty()
                    && let Some(row) = self.rows.get_mut(&drawn_row)
                {
                    row.held.take_if(|held| !held.is_read);
                }
                self.write_held(out);
                self.write_erasure(drawn_row, out);
            }
            self.output.move_to(self.row, out);
        }
        let written = self.piece.written.replace(self.piece.bytes.len()).unwrap_or(0);
        self.output.write(&self.piece.bytes[written..], out);
        self.piece.is_passing = true;
    }

    fn write_held(&mut self, out: &mut Vec<u8>) {
        for Held { bytes, start, .. } in self.rows.values_mut().filter_map(|row| row.held.take()) {
            self.output.move_to(start, out);
            self.output.write(&bytes, out);
            self.output.row -= rise(&bytes);
            // So that it is read, and nothing is joined to it.
            self.output.write(b"\r", out);
        }
    }

    fn write_erasure(&mut self, row: i64, out: &mut Vec<u8>) {
        if self.rows.get_mut(&row).is_some_and(|row| std::mem::take(&mut row.is_erased)) {
            self.output.move_to(row, out);
            self.output.write(b"\x1b[K\r", out);
        }
    }

    fn end_piece(&mut self, end: u8, out: &mut Vec<u8>) {
        let row_after = self.row - rise(&self.piece.bytes);
        let next_row = (row_after + i64::from(end == b'\n')).max(self.bottom - MOST_ROWS);
        let is_ordinary = self.is_on_new_row() && next_row > self.bottom;
        let is_kept = is_ordinary || self.weigh_piece(end);
        if is_kept || self.piece.written.is_some() || next_row > self.bottom {
            self.write_piece(out);
            self.output.write(&[end], out);
            self.output.row = next_row;
        }
        if next_row > self.bottom {
            (self.bottom, self.is_bottom_drawn) = (next_row, false);
            while self.rows.first_key_value().is_some_and(|(&row, _)| row < self.bottom - MOST_ROWS) {
                self.rows.pop_first();
            }
        }
        self.row = next_row;
        self.piece.bytes.clear();
        self.piece = Piece { bytes: std::mem::take(&mut self.piece.bytes), ..Piece::default() };
    }

    /// Returns whether a whole piece must be written now. If not, and it is worth holding, its row holds it.
    fn weigh_piece(&mut self, end: u8) -> bool {
        let drawn_row = self.drawn_row().max(self.bottom - MOST_ROWS);
        let Piece { bytes, written, .. } = &self.piece;
        if bytes.is_empty() {
            // An empty line keeps its CR LF.
            return self.is_on_new_row() && self.output.last != Some(b'\r');
        }
        let ends_output_line = end == b'\n' && self.row - rise(bytes) == self.bottom;
        self.is_bottom_drawn |= self.row == self.bottom;
        let row = self.rows.entry(drawn_row).or_default();
        if is_blank(bytes) {
            row.held.take_if(|held| !held.is_read);
            row.is_erased = written.is_none();
            return false;
        }
        let worth = worth(bytes, self.pattern.as_ref());
        let before = row.worth.replace(worth);
        let is_kept = match worth {
            Worth::Row => true,
            Worth::Meter(_) => before != Some(worth),
            // A line printed above the bars, unless it is a part of their frame that never changes.
            Worth::Prose => end == b'\n' && std::mem::replace(&mut row.prose, bytes.clone()) != *bytes,
            Worth::Bar => false,
        };
        let is_read = matches!(worth, Worth::Meter(_));
        let ends_meter = !is_read && row.held.as_ref().is_some_and(|held| held.is_read);
        if is_kept || written.is_some() || ends_output_line || ends_meter {
            return true;
        }
        row.held = Some(Held { bytes: bytes.clone(), start: self.row, is_read });
        false
    }
}
