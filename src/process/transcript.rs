//! The trainer's output, as lines that are safe to show.

use std::collections::VecDeque;
use std::path::PathBuf;

use crate::source::{Change, Tail};
use crate::text;

const LINES_KEPT: usize = 200;
const LONGEST_LINE: usize = 4096;
/// Read at once. What is left waits for the next call, so that a flood cannot delay a stop.
const PIECE: usize = 256 << 10;

pub struct Transcript {
    tail: Tail,
    unfinished: Vec<u8>,
    lines: VecDeque<String>,
}

/// What a terminal would be left showing: a progress bar's last state, without colours.
fn shown(line: &[u8]) -> String {
    let state = line.rsplit(|&byte| byte == b'\r').find(|state| !state.trim_ascii().is_empty()).unwrap_or_default();
    let plain = crate::format::without_escapes(&state[..state.len().min(LONGEST_LINE)]);
    text::printable(&String::from_utf8_lossy(&plain).replace('\t', "  ").replace('\x08', "")).into_owned()
}

impl Transcript {
    pub fn new(path: PathBuf) -> Self {
        Self { tail: Tail::new(path, None), unfinished: Vec::new(), lines: VecDeque::new() }
    }

    /// Reads on, and passes each finished line to `each`. Returns whether there was anything.
    pub fn read(&mut self, mut each: impl FnMut(&str)) -> bool {
        if matches!(self.tail.look(), Ok(Change::Replaced)) {
            self.tail = Tail::new(self.tail.path().to_owned(), None);
        }
        let before = self.unfinished.len();
        if self.tail.is_drained()
            || self.tail.read(&mut self.unfinished, PIECE).is_err()
            || self.unfinished.len() == before
        {
            return false;
        }
        let end = memchr::memrchr(b'\n', &self.unfinished).map_or(0, |last| last + 1);
        for line in
            self.unfinished[..end].split_inclusive(|&byte| byte == b'\n').map(|line| shown(line.trim_ascii_end()))
        {
            each(&line);
            self.lines.drain(..(self.lines.len() + 1).saturating_sub(LINES_KEPT));
            self.lines.push_back(line);
        }
        self.unfinished.drain(..end.max(self.unfinished.len().saturating_sub(LONGEST_LINE)));
        true
    }

    pub fn is_behind(&self) -> bool {
        !self.tail.is_drained()
    }

    /// The line that has not ended yet, if it shows anything.
    pub fn open_line(&self) -> Option<String> {
        Some(shown(&self.unfinished)).filter(|line| !line.is_empty())
    }

    /// Whether that line is a progress bar.
    pub fn is_redrawing(&self) -> bool {
        memchr::memchr2(b'\r', b'\x08', &self.unfinished).is_some()
    }

    pub fn last_lines(&self, count: usize) -> Vec<String> {
        let mut lines: Vec<_> =
            self.open_line().into_iter().chain(self.lines.iter().rev().cloned()).take(count).collect();
        lines.reverse();
        lines
    }
}
