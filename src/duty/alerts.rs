//! Sends alerts in order. Each receiver has a thread, so a slow one delays neither a stop nor the other.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::message;
use crate::control::{Event, Hook, Notice, Readings, Webhook};
use crate::monitor::Status;

const TIME_TO_FLUSH: Duration = Duration::from_secs(5);
const TIME_TO_RUN: Duration = Duration::from_secs(60);
/// With more waiting than this, a receiver is taken for dead and new alerts are dropped.
const LONGEST_QUEUE: usize = 1000;

#[derive(Clone, Default)]
pub struct Receivers {
    pub webhook: Option<Webhook>,
    pub command: Option<String>,
}

/// One receiver's thread.
struct Queue {
    flag: &'static str,
    notices: Sender<Notice>,
    outcomes: Receiver<Result<(), String>>,
    waiting: usize,
}

impl Queue {
    fn start(flag: &'static str, send: impl Fn(&Notice) -> Result<(), String> + Send + 'static) -> Self {
        let ((notices, to_send), (sent, outcomes)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || to_send.iter().try_for_each(|notice| sent.send(send(&notice))));
        Self { flag, notices, outcomes, waiting: 0 }
    }

    /// The failures of those that are done by `deadline`.
    fn collect(&mut self, deadline: Instant) -> Vec<Event> {
        let mut failures = Vec::new();
        while self.waiting > 0
            && let Ok(outcome) = self.outcomes.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            self.waiting -= 1;
            failures.extend(outcome.err().map(|why| Event::AlertFailed { flag: self.flag, why }));
        }
        failures
    }
}

#[derive(Default)]
pub struct Alerts {
    queues: Vec<Queue>,
    /// What to call the job where an event concerns no one log.
    job: String,
    /// The stops that have been told of, by watch and bag. One stop can be several events.
    stops: FxHashSet<(usize, Option<String>)>,
}

impl Alerts {
    pub fn new(receivers: Receivers, job: &Path) -> Self {
        let job = crate::text::path(&std::path::absolute(job).unwrap_or_default());
        let webhook = receivers.webhook.map(|webhook| {
            let wait = |time| {
                thread::sleep(time);
                true
            };
            Queue::start("--notify", move |notice| webhook.post(notice, &mut { wait }))
        });
        let command = receivers.command.map(|command| Queue::start("--on-event", move |notice| run(&command, notice)));
        Self { queues: webhook.into_iter().chain(command).collect(), job, stops: FxHashSet::default() }
    }

    pub(super) fn tell(&mut self, watch: Option<(usize, Status)>, readings: Option<&Readings>, event: &Event) {
        if self.queues.is_empty() {
            return;
        }
        if let Some((at, _)) = watch {
            match (event, message::kind(event)) {
                (_, Some(("stopped", bag))) if !self.stops.insert((at, bag.map(str::to_owned))) => return,
                (Event::StopFileRemoved { bag }, _) => _ = self.stops.remove(&(at, bag.clone())),
                (Event::NewRun | Event::LogReplaced | Event::StopWithdrawn, _) => {
                    self.stops.retain(|stop| stop.0 != at)
                }
                _ => {}
            }
        }
        let Some(notice) = message::notice(watch.map(|(_, watch)| watch), readings, &self.job, event) else { return };
        for queue in self.queues.iter_mut().filter(|queue| queue.waiting < LONGEST_QUEUE) {
            queue.waiting += usize::from(queue.notices.send(notice.clone()).is_ok());
        }
    }

    pub(super) fn failures(&mut self) -> Vec<Event> {
        self.queues.iter_mut().flat_map(|queue| queue.collect(Instant::now())).collect()
    }

    /// Waits briefly for what has yet to go out. Returns the failures.
    pub(super) fn flush(&mut self) -> Vec<Event> {
        let deadline = Instant::now() + TIME_TO_FLUSH;
        let failures = |mut queue: Queue| {
            let failures = queue.collect(deadline);
            let why = format!("{} had not gone out at exit", crate::text::count(queue.waiting, "alert"));
            failures.into_iter().chain((queue.waiting > 0).then_some(Event::AlertFailed { flag: queue.flag, why }))
        };
        std::mem::take(&mut self.queues).into_iter().flat_map(failures).collect()
    }
}

fn run(command: &str, notice: &Notice) -> Result<(), String> {
    let facts =
        [("STOPWATCH_EVENT", notice.event), ("STOPWATCH_MESSAGE", &notice.text), ("STOPWATCH_LOG", &notice.job)];
    let (mut hook, start) = (Hook::start(command, facts).map_err(|error| error.to_string())?, Instant::now());
    while start.elapsed() < TIME_TO_RUN {
        match hook.outcome() {
            Some(outcome) => return outcome.map(drop),
            None => thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(100))),
        }
    }
    hook.kill();
    Err(format!("it was killed after {} s", TIME_TO_RUN.as_secs()))
}
