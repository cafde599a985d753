//! Signals to this process, and the loss of its terminal. Elsewhere than on Unix there are none.

use std::fs::File;
use std::io;
use std::sync::mpsc::{self, Receiver};

use crate::monitor::Waker;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    HangUp,
    /// An interrupt or a termination, with the exit status that reports it.
    Quit(u8),
    /// The process was suspended, and the screen may have been used meanwhile.
    Continued,
}

pub struct Signals(Receiver<Signal>);

impl Signals {
    /// Each signal wakes the loop, and so does a child's exit.
    #[cfg(unix)]
    pub fn listen(waker: Waker) -> io::Result<Self> {
        use signal_hook::consts::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
        let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCONT, SIGCHLD])?;
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            for number in &mut signals {
                let _ = match number {
                    SIGCHLD => Ok(()),
                    SIGHUP => sender.send(Signal::HangUp),
                    SIGCONT => sender.send(Signal::Continued),
                    _ => sender.send(Signal::Quit(128 + number as u8)),
                };
                waker.wake();
            }
        });
        Ok(Self(receiver))
    }

    #[cfg(not(unix))]
    pub fn listen(_: Waker) -> io::Result<Self> {
        Ok(Self(mpsc::channel().1))
    }

    pub fn take(&self) -> Option<Signal> {
        self.0.try_recv().ok()
    }
}

/// A terminal can go without a signal, if this process is not the one that its shell waits for.
#[cfg(unix)]
pub fn terminal_is_gone() -> bool {
    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
    let stdout = io::stdout();
    let mut watched = [PollFd::new(std::os::fd::AsFd::as_fd(&stdout), PollFlags::empty())];
    poll(&mut watched, PollTimeout::ZERO).is_ok()
        && watched[0].revents().is_some_and(|events| events.contains(PollFlags::POLLHUP))
}

#[cfg(not(unix))]
pub fn terminal_is_gone() -> bool {
    false
}

/// A background job that touches the terminal is suspended, and would guard nothing.
pub fn is_in_foreground() -> bool {
    #[cfg(unix)]
    return nix::unistd::tcgetpgrp(io::stdin()).is_ok_and(|group| group == nix::unistd::getpgrp());
    #[cfg(not(unix))]
    true
}

/// Sends all further output to `file`, and parks the thread that reads keys.
#[cfg(unix)]
pub fn leave_terminal(file: Option<&File>) -> io::Result<()> {
    // crossterm reads a dead terminal in a loop that only "would block" can end.
    let (silent, other_end) = std::os::unix::net::UnixStream::pair()?;
    silent.set_nonblocking(true)?;
    nix::unistd::dup2_stdin(&silent)?;
    std::mem::forget(other_end);
    if let Some(file) = file {
        nix::unistd::dup2_stdout(file)?;
        nix::unistd::dup2_stderr(file)?;
    }
    Ok(())
}

#[cfg(not(unix))]
pub fn leave_terminal(_: Option<&File>) -> io::Result<()> {
    Ok(())
}
