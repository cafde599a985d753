//! Signals to this process, and the loss of its terminal. Elsewhere than on Unix there are none.

use std::fs::File;
use std::io;
use std::sync::mpsc::{self, Receiver};

#[cfg(unix)]
use signal_hook::consts::signal::*;

use super::passing::Reach;
use crate::monitor::Waker;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    HangUp,
    /// An interrupt or a termination, with the exit status that reports it.
    Quit(u8),
    /// The process was suspended, and the screen may have been used meanwhile.
    Continued,
    /// USR1 or USR2, by its number. Like the next, it is heard only for a trainer's sake.
    User(i32),
    Suspend,
}

pub struct Signals {
    heard: Receiver<Signal>,
    were_ignored: Vec<i32>,
}

#[cfg(unix)]
impl Signals {
    /// Each signal wakes the loop, and so does a child's exit.
    pub fn listen(waker: Waker) -> io::Result<Self> {
        Self::listen_also(waker, &[])
    }

    pub fn listen_for_trainer(waker: Waker) -> io::Result<Self> {
        Self::listen_also(waker, &[SIGUSR1, SIGUSR2, SIGTSTP])
    }

    fn listen_also(waker: Waker, more: &[i32]) -> io::Result<Self> {
        let numbers = [&[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCONT, SIGCHLD], more].concat();
        let were_ignored = numbers.iter().copied().filter(|&number| is_ignored(number)).collect();
        let mut signals = signal_hook::iterator::Signals::new(numbers)?;
        let (sender, heard) = mpsc::channel();
        std::thread::spawn(move || {
            for number in &mut signals {
                let _ = match number {
                    SIGCHLD => Ok(()),
                    SIGHUP => sender.send(Signal::HangUp),
                    SIGCONT => sender.send(Signal::Continued),
                    SIGTSTP => sender.send(Signal::Suspend),
                    SIGUSR1 | SIGUSR2 => sender.send(Signal::User(number)),
                    _ => sender.send(Signal::Quit(128 + number as u8)),
                };
                waker.wake();
            }
        });
        Ok(Self { heard, were_ignored })
    }
}

#[cfg(not(unix))]
impl Signals {
    pub fn listen(_: Waker) -> io::Result<Self> {
        Ok(Self { heard: mpsc::channel().1, were_ignored: Vec::new() })
    }

    pub fn listen_for_trainer(waker: Waker) -> io::Result<Self> {
        Self::listen(waker)
    }
}

impl Signals {
    pub fn take(&self) -> Option<Signal> {
        self.heard.try_recv().ok()
    }

    /// When we were started, as a script's background job ignores Ctrl-C.
    pub fn were_ignored(&self) -> &[i32] {
        &self.were_ignored
    }
}

#[cfg(unix)]
fn is_ignored(number: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: nix::libc::sigaction = std::mem::zeroed();
        nix::libc::sigaction(number, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == nix::libc::SIG_IGN
    }
}

/// The number of a signal called `TERM`, `sigterm` or `15`.
#[cfg(unix)]
pub fn parse_signal(name: &str) -> Result<i32, String> {
    use nix::sys::signal::Signal;
    let by_name = || format!("SIG{}", name.to_uppercase().trim_start_matches("SIG")).parse::<Signal>();
    let signal = name.parse::<i32>().map_or_else(|_| by_name(), Signal::try_from);
    signal.map(|signal| signal as i32).map_err(|_| "not a signal; try INT, TERM or USR1".to_owned())
}

#[cfg(not(unix))]
pub fn parse_signal(_: &str) -> Result<i32, String> {
    Err("this system has no signals; use --on-stop".to_owned())
}

/// Returns the signal's name.
#[cfg(unix)]
pub(super) fn send(pid: u32, number: i32, reach: Reach) -> io::Result<&'static str> {
    let (signal, pid) = (nix::sys::signal::Signal::try_from(number)?, nix::unistd::Pid::from_raw(pid as i32));
    match reach {
        Reach::Process => nix::sys::signal::kill(pid, signal)?,
        Reach::Group => nix::sys::signal::killpg(pid, signal)?,
    }
    Ok(signal.as_str())
}

#[cfg(not(unix))]
pub(super) fn send(_: u32, _: i32, _: Reach) -> io::Result<&'static str> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Suspends a process group and us, and returns when both go on.
pub(super) fn suspend_with(group: Option<u32>) {
    // A group with no shell in its session is deaf to TSTP.
    #[cfg(unix)]
    {
        let tell = |number| group.map(|group| send(group, number, Reach::Group));
        tell(SIGSTOP);
        let _ = signal_hook::low_level::raise(SIGSTOP);
        tell(SIGCONT);
    }
    #[cfg(not(unix))]
    let _ = group;
}

/// Ends this process as the signal ended the trainer, whose core is the only one worth having.
pub fn die_of(number: i32) {
    #[cfg(unix)]
    {
        let _ = nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_CORE, 0, 0);
        let _ = signal_hook::low_level::emulate_default_handler(number);
    }
    #[cfg(not(unix))]
    let _ = number;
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
