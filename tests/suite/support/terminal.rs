//! The real binary in a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};

pub struct Terminal {
    pub child: Child,
    /// Dropping it hangs up.
    master: Option<File>,
    pub parser: vt100::Parser,
    /// All that was ever sent to the terminal.
    pub bytes: Vec<u8>,
}

impl Terminal {
    pub fn start(mut command: Command, (columns, rows): (u16, u16)) -> Self {
        let pty = openpty(&Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        // Copies are closed on exec, so that no child holds its own terminal open.
        let (master, slave) = (pty.master.try_clone().unwrap(), pty.slave.try_clone().unwrap());
        drop(pty);
        command
            .env("TERM", "xterm-256color")
            .stdin(slave.try_clone().unwrap())
            .stdout(slave.try_clone().unwrap())
            .stderr(slave);
        // SAFETY: these calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                nix::unistd::setsid()?;
                nix::libc::ioctl(0, nix::libc::TIOCSCTTY as _, 0);
                // Another test's terminal may have been open when this one forked.
                (3..256)
                    .for_each(|descriptor| _ = nix::libc::fcntl(descriptor, nix::libc::F_SETFD, nix::libc::FD_CLOEXEC));
                Ok(())
            });
        }
        Self {
            child: command.spawn().unwrap(),
            master: Some(master.into()),
            parser: vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0),
            bytes: Vec::new(),
        }
    }

    /// Takes what has been sent, waiting a moment for it. Returns whether there was any.
    pub fn read(&mut self) -> bool {
        let (Some(master), mut piece) = (&mut self.master, [0; 1 << 16]) else { return false };
        let is_ready = poll(&mut [PollFd::new(std::os::fd::AsFd::as_fd(master), PollFlags::POLLIN)], 5_u8) == Ok(1);
        let length = if is_ready { master.read(&mut piece).unwrap_or(0) } else { 0 };
        self.parser.process(&piece[..length]);
        self.bytes.extend_from_slice(&piece[..length]);
        length > 0
    }

    pub fn screen(&self) -> String {
        self.parser.screen().contents()
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !holds(self) {
            assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what:?} on:\n{}", self.screen());
            self.read();
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, words: &str) {
        self.until(words, |terminal| terminal.screen().contains(words));
    }

    pub fn press(&mut self, keys: &str) {
        self.master.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn press_for(&mut self, keys: &str, words: &str) {
        self.press(keys);
        self.wait_for(words);
    }

    pub fn hang_up(&mut self) {
        self.master = None;
    }

    pub fn is_raw(&self) -> bool {
        !nix::sys::termios::tcgetattr(self.master.as_ref().unwrap())
            .unwrap()
            .local_flags
            .contains(nix::sys::termios::LocalFlags::ICANON)
    }

    #[track_caller]
    pub fn status(&mut self) -> i32 {
        self.until("the process to exit", |terminal| terminal.child.try_wait().unwrap().is_some());
        while self.read() {}
        super::code(self.child.wait().unwrap())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
