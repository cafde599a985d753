//! Passes a signal that we got on to the trainer, as it would have got it without us: once.
//!
//! A signal does not say who else it was sent to, so two idle processes stand witness. One shares our
//! process group, as the trainer would have. The other is hit only with the whole job, as the trainer is.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::trainer::{code, detach};

/// A scheduler signals the processes of a job one after another.
const TIME_TO_WITNESS: Duration = Duration::from_millis(100);
const TIME_TO_TESTIFY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// As by `kill PID`.
    Process,
    /// As by Ctrl-C.
    Group,
}

/// It leaves when we do, as its input then ends.
struct Witness(Option<Child>);

impl Witness {
    fn start(is_apart: bool) -> Self {
        let mut command = Command::new("/bin/sh");
        // Left to itself, QUIT would dump a core.
        command.args(["-c", "trap 'exit 131' QUIT; read -r line"]).env_clear();
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        if is_apart {
            detach(&mut command, &[]);
        }
        Self(command.spawn().ok())
    }

    /// The signal that has ended it, if one has.
    fn testify(&mut self, is_apart: bool) -> Option<i32> {
        let status = self.0.as_mut()?.try_wait().ok()??;
        *self = Self::start(is_apart);
        Some(i32::from(code(status)) - 128)
    }

    /// On a busy host it may not have run since it was hit. Told to leave, it still dies of that first.
    fn testify_now(&mut self, is_apart: bool) -> Option<i32> {
        self.0.as_mut()?.stdin.take();
        let deadline = Instant::now() + TIME_TO_TESTIFY;
        while Instant::now() < deadline {
            match self.testify(is_apart) {
                None => std::thread::sleep(Duration::from_micros(200)),
                testimony => return testimony,
            }
        }
        None
    }
}

pub struct Passing {
    beside: Witness,
    apart: Witness,
    waiting: Vec<i32>,
    due: Option<Instant>,
    /// What ended the last witness beside us, and when, which may be just before we hear of it ourselves.
    early: Option<(i32, Instant)>,
}

impl Passing {
    pub fn start() -> Self {
        Self { beside: Witness::start(false), apart: Witness::start(true), waiting: Vec::new(), due: None, early: None }
    }

    pub fn add(&mut self, signal: i32, now: Instant) {
        self.waiting.push(signal);
        self.due.get_or_insert(now + TIME_TO_WITNESS);
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// The signals to send now.
    pub fn take(&mut self, now: Instant) -> Vec<(i32, Reach)> {
        if self.due.take_if(|due| *due <= now).is_none() {
            return Vec::new();
        }
        let (beside, apart) = (self.beside.testify_now(false), self.apart.testify_now(true));
        let early = self.early.take().filter(|(_, then)| now < *then + TIME_TO_TESTIFY).map(|(signal, _)| signal);
        let not_had = self.waiting.drain(..).filter(|&signal| apart != Some(signal));
        not_had
            .map(|signal| (signal, if [beside, early].contains(&Some(signal)) { Reach::Group } else { Reach::Process }))
            .collect()
    }

    /// A hang-up ends a witness too, and is not passed on.
    pub fn renew(&mut self, now: Instant) {
        if self.due.is_none() {
            self.early = self.beside.testify(false).map(|signal| (signal, now)).or(self.early);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use nix::sys::signal::{Signal, kill};

    use super::*;

    #[test]
    fn a_signal_to_the_group_is_known_however_the_witness_is_timed() {
        let signal = Signal::SIGTERM;
        for is_witness_first in [true, false] {
            let (mut passing, now) = (Passing::start(), Instant::now());
            let witness = passing.beside.0.as_mut().unwrap();
            kill(nix::unistd::Pid::from_raw(witness.id() as i32), signal).unwrap();
            if is_witness_first {
                witness.wait().unwrap();
                passing.renew(now);
            }
            passing.add(signal as i32, now);
            assert_eq!(passing.take(now + TIME_TO_WITNESS), [(signal as i32, Reach::Group)]);
        }
    }
}
