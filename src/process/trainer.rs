//! The trainer that `run` starts. It has its own session and writes to a file, so it outlives us.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use super::Transcript;
use crate::control::{self, Event};
use crate::monitor::Status;

pub struct Trainer {
    child: Child,
    output: PathBuf,
    transcript: Transcript,
    /// To send, once, when the whole job is asked to stop.
    signal: Option<i32>,
    status: Option<u8>,
}

impl Trainer {
    pub fn start(mut command: Command, output: PathBuf, signal: Option<i32>) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(&output)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        #[cfg(unix)]
        // SAFETY: `setsid` is async-signal-safe, and the closure touches no memory.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || Ok(nix::unistd::setsid().map(drop)?));
        }
        Ok(Self { child: command.spawn()?, transcript: Transcript::new(output.clone()), output, signal, status: None })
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

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> &Path {
        &self.output
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// Reads on in its output, and passes each finished line to `each`. Returns whether there was anything.
    pub fn read_output(&mut self, each: impl FnMut(&str)) -> bool {
        self.transcript.read(each)
    }

    /// The signal that has yet to be sent.
    pub fn signal(&self) -> Option<i32> {
        self.signal
    }

    /// As a shell reports it, once it has exited.
    pub fn status(&self) -> Option<u8> {
        self.status
    }

    /// Notes an exit, or sends the signal if it is due. Returns what its watch must be told.
    pub fn tend(&mut self, watch: Status) -> Option<control::Command> {
        if self.status.is_some() {
            return None;
        }
        if let Ok(Some(status)) = self.child.try_wait() {
            self.status = Some(code(status));
            return Some(control::Command::TrainerExited(status));
        }
        let signal = self.signal.take_if(|_| watch.is_stop_asked())?;
        let failed = |error: io::Error| Event::SignalFailed { process: self.id(), why: error.to_string() };
        Some(control::Command::Record(self.send(signal).map_or_else(failed, Event::Signalled)))
    }

    #[cfg(unix)]
    fn send(&self, number: i32) -> io::Result<&'static str> {
        let signal = nix::sys::signal::Signal::try_from(number)?;
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.id() as i32), signal)?;
        Ok(signal.as_str())
    }

    #[cfg(not(unix))]
    fn send(&self, _: i32) -> io::Result<&'static str> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Only for the demo, whose trainer is ours and has nothing to lose.
    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// As a shell reports it.
fn code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().map_or(1, |code| u8::try_from(code).unwrap_or(1))
}
