//! The command that `run` starts. It has its own session and its output goes to a file, so it outlives us.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::Instant;

use regex::bytes::Regex;

use super::family::{self, Family};
use super::passing::{Passing, Reach};
use super::relay::Relay;
use super::stop_signal::StopSignal;
use super::{Transcript, signals};
use crate::control::{self, Event, Exit};
use crate::host::Process;
use crate::monitor::Monitor;

pub struct Trainer {
    child: Child,
    relay: Relay,
    output: PathBuf,
    transcript: Transcript,
    stop_signal: Option<StopSignal>,
    passing: Passing,
    was_interrupted: bool,
    /// What the command has left to train, now that it has exited itself.
    heir: Option<Process>,
    status: Option<ExitStatus>,
}

/// Gives it a session of its own, where it starts with these signals ignored.
pub(super) fn detach(command: &mut Command, ignored: &[i32]) {
    #[cfg(unix)]
    {
        let ignored = ignored.to_vec();
        // SAFETY: `setsid` and `signal` are async-signal-safe, and the closure allocates nothing.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(command, move || {
                ignored.iter().for_each(|&number| _ = nix::libc::signal(number, nix::libc::SIG_IGN));
                Ok(nix::unistd::setsid().map(drop)?)
            });
        }
    }
    #[cfg(not(unix))]
    let _ = (command, ignored);
}

impl Trainer {
    /// `signal` is for its stop. `ignored` are those that it would have been started without.
    pub fn start(
        mut command: Command,
        output: PathBuf,
        pattern: Option<&Regex>,
        signal: Option<i32>,
        ignored: &[i32],
    ) -> io::Result<Self> {
        let relay = Relay::start(&mut command, File::options().append(true).create(true).open(&output)?, pattern)?;
        detach(&mut command, ignored);
        Ok(Self {
            passing: Passing::start(),
            child: command.spawn()?,
            relay,
            transcript: Transcript::new(output.clone()),
            output,
            stop_signal: signal.map(StopSignal::new),
            was_interrupted: false,
            heir: None,
            status: None,
        })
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

    /// The stop's signal, if that has yet to be sent, and the process that it would go to now.
    pub fn unsent_signal(&self) -> Option<(i32, u32)> {
        let family = Family::of(self.id());
        Some((self.stop_signal.as_ref()?.unsent(0)?, family.trainers().first()?.pid))
    }

    /// As a shell reports it, once it has exited.
    pub fn status(&self) -> Option<u8> {
        self.status.map(code)
    }

    /// The signal that it died of.
    pub fn fatal_signal(&self) -> Option<i32> {
        self.status.and_then(signal_of)
    }

    /// From now on a stop is followed by an interrupt, once.
    pub fn insist(&mut self) {
        let Ok(interrupt) = signals::parse_signal("INT") else { return };
        self.stop_signal.take_if(|signal| signal.number() != interrupt);
        self.stop_signal.get_or_insert_with(|| StopSignal::new(interrupt));
    }

    /// Passes on a signal that was sent to us.
    pub fn pass(&mut self, signal: i32, now: Instant) {
        self.was_interrupted = true;
        self.passing.add(signal, now);
    }

    /// Suspends it and us, and returns when both go on.
    pub fn suspend(&self) {
        signals::suspend_with(self.status.is_none().then(|| self.id()));
    }

    /// When to call [`Self::tend`] at the latest.
    pub fn due(&self, now: Instant) -> Option<Instant> {
        let signal = self.stop_signal.as_ref().and_then(|signal| signal.due(now));
        signal.into_iter().chain(self.passing.due()).min().filter(|_| self.status.is_none())
    }

    /// Sends the signals that are due. Returns how it left, once.
    pub fn tend(&mut self, monitor: &mut Monitor) -> Option<Exit> {
        if self.status.is_some() {
            return None;
        }
        let signals = self.passing.take(monitor.now().instant());
        if let Ok(Some(status)) = self.child.try_wait() {
            let heir = self.heir.take().filter(Process::is_alive);
            let may_train =
                status.success() && signals.is_empty() && (self.passing.due().is_some() || !self.was_interrupted);
            self.heir = may_train.then(|| self.find_heir(heir, monitor)).flatten();
            if self.heir.is_none() {
                signals.into_iter().for_each(|(signal, _)| drop(signals::send(self.id(), signal, Reach::Group)));
                self.status = Some(status);
                self.relay.drain();
                return Some(Exit { status: code(status), was_interrupted: self.was_interrupted });
            }
        } else {
            // It can only have exited meanwhile, which the next call finds.
            signals.into_iter().for_each(|(signal, reach)| drop(signals::send(self.id(), signal, reach)));
        }
        self.passing.renew(monitor.now().instant());
        let root = self.heir.as_ref().map_or(self.id(), |heir| heir.pid);
        for (at, event) in self.stop_signal.iter_mut().flat_map(|signal| signal.tend(monitor, root)).collect::<Vec<_>>()
        {
            monitor.tell(at, control::Command::Record(event));
        }
        None
    }

    /// A launcher may put its trainer in the background and leave. A helper that outlasts a job is not waited for.
    fn find_heir(&self, known: Option<Process>, monitor: &mut Monitor) -> Option<Process> {
        if known.is_some() && (monitor.shown().next().is_none() || monitor.shown().any(|watch| watch.is_unfinished())) {
            return known;
        }
        monitor.find_all();
        let count = monitor.statuses().len();
        (0..count).for_each(|at| monitor.tell(at, control::Command::ReadOn));
        let declared = monitor.shown().filter(|watch| watch.has_grown()).find_map(|watch| watch.process()).cloned();
        let is_yet_to_log = monitor.shown().all(|watch| !watch.has_grown() || watch.emptiness().is_some());
        let heir = declared.or_else(|| family::left_behind_by(self.id()).filter(|_| is_yet_to_log))?;
        if count > 0 && known.is_none_or(|known| known.pid != heir.pid) {
            monitor.tell(0, control::Command::Record(Event::LeftBehind(heir.pid)));
        }
        Some(heir)
    }

    /// Only for the demo, whose trainer is ours and has nothing to lose.
    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn signal_of(status: ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    return std::os::unix::process::ExitStatusExt::signal(&status);
    #[cfg(not(unix))]
    status.code().and(None)
}

/// As a shell reports it.
pub(super) fn code(status: ExitStatus) -> u8 {
    let own = || status.code().map_or(1, |code| u8::try_from(code).unwrap_or(1));
    signal_of(status).map_or_else(own, |signal| 128 + signal as u8)
}
