//! The screen as a front of the event loop. It draws on change only.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use crossterm::event::{self, Event};

use super::terminal::Screen;
use super::{App, Exit, panels};
use crate::monitor::{self, Front, Monitor, Waker};
use crate::process::{self, Signal, Signals, Trainer};

/// New data may draw a few frames at once, and then one in this time. Keys always draw.
const FRAME: Duration = Duration::from_millis(100);
const BURST: u32 = 3;
/// How soon to try again when the terminal has not taken the last frame yet.
const WHEN_BUSY: Duration = Duration::from_millis(4);

/// On its own thread, which is never joined: it may be stuck on a terminal that has gone.
fn read_keys(waker: Waker) -> Receiver<Event> {
    let (sender, receiver) = mpsc::sync_channel(256);
    thread::spawn(move || {
        while event::read().is_ok_and(|event| sender.send(event).is_ok()) {
            waker.wake();
        }
    });
    receiver
}

/// How much the screen needs a new frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    None,
    Soon,
    Now,
}

struct Session<'a> {
    app: &'a mut App,
    signals: &'a Signals,
    screen: Screen,
    keys: Receiver<Event>,
    need: Need,
    was_loading: bool,
    /// The time by which the frames drawn so far would have been drawn at the capped rate.
    paid_until: Instant,
}

pub fn run(app: &mut App, signals: &Signals) -> io::Result<Exit> {
    let screen = Screen::open()?;
    let keys = read_keys(app.monitor().waker());
    Ok(monitor::run(&mut Session {
        app,
        signals,
        screen,
        keys,
        need: Need::Now,
        was_loading: true,
        paid_until: Instant::now(),
    }))
}

impl Session<'_> {
    fn draw(&mut self) -> io::Result<()> {
        let mut geometry = Default::default();
        self.screen.terminal.draw(|frame| geometry = super::draw(self.app, frame.buffer_mut()))?;
        self.app.set_geometry(geometry);
        if std::mem::take(&mut self.app.wants_bell) {
            self.screen.writer.send(b"\x07".to_vec());
        }
        self.screen.set_title(panels::title(self.app))
    }
}

impl Front for Session<'_> {
    type Exit = Exit;

    fn monitor(&mut self) -> &mut Monitor {
        self.app.job.monitor_mut()
    }

    fn turn(&mut self, is_changed: bool) -> ControlFlow<Exit, Option<Instant>> {
        if self.app.update(is_changed) {
            self.need = self.need.max(Need::Soon);
        }
        let is_loading = !self.app.monitor().is_caught_up();
        let has_loaded = std::mem::replace(&mut self.was_loading, is_loading) && !is_loading;
        if has_loaded && self.paid_until < Instant::now() + FRAME * (BURST + 1) {
            self.need = Need::Now;
        }
        for event in self.keys.try_iter().take(256) {
            self.app.handle(&event);
            self.need = Need::Now;
        }
        match self.signals.take() {
            Some(Signal::Quit(status)) => return Break(Exit::Signal(status)),
            Some(Signal::HangUp) => return Break(Exit::TerminalGone),
            _ if process::terminal_is_gone() => return Break(Exit::TerminalGone),
            Some(Signal::Continued) => {
                // A failure here means that the terminal has gone, which the next turn finds.
                let _ = self.screen.take_back();
                self.need = Need::Now;
                self.app.monitor().waker().wake_for_everything();
            }
            Some(Signal::User(number)) => {
                self.app.job.trainer_mut().into_iter().for_each(|trainer| trainer.pass(number, Instant::now()))
            }
            Some(Signal::Suspend) => self.app.job.trainer().into_iter().for_each(Trainer::suspend),
            None => {}
        }
        if let Some(exit) = self.app.exit {
            return Break(exit);
        }
        let now = Instant::now();
        let allowed_in = match self.need {
            Need::Now => Duration::ZERO,
            _ => self.paid_until.saturating_duration_since(now + FRAME * (BURST - 1)),
        };
        let is_busy = self.screen.writer.backlog() > 1024;
        if self.need != Need::None && allowed_in.is_zero() && !is_busy {
            if self.draw().is_err() {
                return Break(Exit::TerminalGone);
            }
            self.paid_until = (self.paid_until.max(now) + FRAME).min(now + FRAME * (BURST + 1));
            self.need = Need::None;
        }
        let retry =
            (self.need != Need::None).then(|| now + if is_busy { allowed_in.max(WHEN_BUSY) } else { allowed_in });
        Continue(retry.into_iter().chain(self.app.next_change()).min())
    }
}
