//! The process between the trainer's output and its file, which drops the redraws of progress bars.
//!
//! A trainer dies if nobody reads its output. So the relay outlives the monitor, ignores signals, goes on
//! when the disk is full, and has `cat` take its place if it is killed.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use regex::bytes::Regex;

use super::Thinner;

/// The variable that brings it `--pattern`, whose matches it must keep.
const PATTERN: &str = "STOPWATCH_RELAY_PATTERN";

/// The trainer's own children may keep the pipe open for much longer.
const TIME_TO_DRAIN: Duration = Duration::from_secs(1);

pub struct Relay(Option<Child>);

impl Relay {
    /// Sends the command's output to `file`, which stays locked for as long as more may come.
    #[cfg(unix)]
    pub fn start(command: &mut Command, file: File, pattern: Option<&Regex>) -> io::Result<Self> {
        let _ = file.try_lock();
        let (reader, writer) = io::pipe()?;
        let mut relay = Command::new("/bin/sh");
        // The program is named in a variable, so that `pkill -f stopwatch` spares the shell.
        relay.args(["-c", r#"trap '' HUP INT QUIT TERM USR1 USR2 ALRM XCPU; "$PROGRAM" relay || exec cat"#]);
        relay.env("PROGRAM", std::env::current_exe()?).env_remove(crate::control::NOTIFY_VARIABLE);
        relay.env(PATTERN, pattern.map_or("", Regex::as_str));
        relay.stdin(reader).stdout(file).stderr(std::process::Stdio::null());
        super::trainer::detach(&mut relay, &[]);
        command.stdout(writer.try_clone()?).stderr(writer);
        Ok(Self(Some(relay.spawn()?)))
    }

    #[cfg(not(unix))]
    pub fn start(command: &mut Command, file: File, _: Option<&Regex>) -> io::Result<Self> {
        command.stdout(file.try_clone()?).stderr(file);
        Ok(Self(None))
    }

    /// Call when the trainer has exited. Waits for its last words to reach the file.
    pub fn drain(&mut self) {
        let start = Instant::now();
        while self.0.as_mut().is_some_and(|relay| matches!(relay.try_wait(), Ok(None)))
            && start.elapsed() < TIME_TO_DRAIN
        {
            thread::sleep(Duration::from_micros(500));
        }
    }
}

/// The relay's own main: from standard input to standard output.
pub fn relay() {
    // What waits here when the trainer exits must be thinned in the time to drain.
    let (sender, pieces) = mpsc::sync_channel(1);
    thread::spawn(move || {
        let mut piece = vec![0; 64 << 10];
        while let Ok(length @ 1..) = io::stdin().read(&mut piece)
            && sender.send(piece[..length].to_vec()).is_ok()
        {}
    });
    let pattern = std::env::var(PATTERN).ok().filter(|pattern| !pattern.is_empty());
    let (mut thinner, mut out) =
        (Thinner::with_pattern(pattern.and_then(|pattern| Regex::new(&pattern).ok())), Vec::new());
    loop {
        let piece = match thinner.due() {
            Some(due) => pieces.recv_timeout(due.saturating_duration_since(Instant::now())),
            None => pieces.recv().map_err(RecvTimeoutError::from),
        };
        let has_ended = piece == Err(RecvTimeoutError::Disconnected);
        if has_ended {
            thinner.finish(&mut out);
        } else {
            thinner.push(&piece.unwrap_or_default(), Instant::now(), &mut out);
        }
        let _ = io::stdout().write_all(&out).and_then(|()| io::stdout().flush());
        out.clear();
        if has_ended {
            return;
        }
    }
}
