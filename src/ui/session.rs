//! The loop that waits, updates and draws. It draws on change only.

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use crossterm::event::{self, Event};

use super::terminal::Screen;
use super::{App, Exit, panels};
use crate::monitor::Waker;
use crate::process::{self, Signal, Signals};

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

pub fn run(app: &mut App, signals: &Signals) -> io::Result<Exit> {
    let mut screen = Screen::open()?;
    let keys = read_keys(app.monitor.waker.clone());
    let (mut is_outdated, mut is_urgent) = (true, true);
    // The time by which the frames drawn so far would have been drawn at the capped rate.
    let mut paid_until = Instant::now();
    loop {
        let was_loading = !app.monitor.is_caught_up();
        is_outdated |= app.update(Instant::now());
        is_urgent |= was_loading && app.monitor.is_caught_up() && paid_until < Instant::now() + FRAME * (BURST + 1);
        for event in keys.try_iter().take(256) {
            app.handle(&event);
            (is_outdated, is_urgent) = (true, true);
        }
        match signals.take() {
            Some(Signal::Quit(status)) => return Ok(Exit::Signal(status)),
            Some(Signal::HangUp) => return Ok(Exit::TerminalGone),
            _ if process::terminal_is_gone() => return Ok(Exit::TerminalGone),
            Some(Signal::Continued) => {
                // A failure here means that the terminal has gone, which the next round finds.
                let _ = screen.take_back();
                (is_outdated, is_urgent) = (true, true);
                app.monitor.waker.wake_for_everything();
            }
            None => {}
        }
        if let Some(exit) = app.exit {
            return Ok(exit);
        }
        let now = Instant::now();
        let allowed_in =
            if is_urgent { Duration::ZERO } else { paid_until.saturating_duration_since(now + FRAME * (BURST - 1)) };
        let is_busy = screen.writer.backlog() > 1024;
        if is_outdated && allowed_in.is_zero() && !is_busy {
            if draw(app, &mut screen).is_err() {
                return Ok(Exit::TerminalGone);
            }
            paid_until = (paid_until.max(now) + FRAME).min(now + FRAME * (BURST + 1));
            (is_outdated, is_urgent) = (false, false);
        }
        let retry = is_outdated.then(|| now + if is_busy { allowed_in.max(WHEN_BUSY) } else { allowed_in });
        app.monitor.wait(retry.into_iter().chain(app.next_change()).min());
    }
}

fn draw(app: &mut App, screen: &mut Screen) -> io::Result<()> {
    screen.terminal.draw(|frame| super::draw(app, frame.buffer_mut()))?;
    if std::mem::take(&mut app.wants_bell) {
        screen.writer.send(b"\x07".to_vec());
    }
    screen.set_title(panels::title(app))
}
