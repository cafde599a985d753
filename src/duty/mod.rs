//! What whoever guards a job owes to others: a record that they can read and edit, and alerts.

mod alerts;
mod changes;
mod message;
mod post;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub use alerts::{Alerts, Receivers};

use crate::control::{Event, Keeper, Kind, Readings, Record};
use crate::host;
use crate::monitor::{self, Monitor};
use post::Post;

/// An event, with the number of its watch unless it concerns them all.
pub type Happening = (Option<usize>, Event);

/// New readings alone rewrite a record no more often than this.
const RECORD_READINGS_EVERY: Duration = Duration::from_secs(10);

pub struct Duty {
    posts: Vec<Post>,
    alerts: Alerts,
    untold: Vec<Happening>,
    /// By the numbers of their watches.
    readings: BTreeMap<usize, Readings>,
    readings_noted: Option<Instant>,
}

impl Duty {
    /// `job` tells one command that `run` starts from another.
    pub fn new(monitor: &Monitor, kind: Kind, job: Option<String>, alerts: Alerts) -> Self {
        let stop_config = &monitor.settings().stop_config;
        let keeper = Keeper {
            id: monitor::own_id().to_owned(),
            kind,
            host: host::name().to_owned(),
            pid: std::process::id(),
            kernel: None,
            stops_its_own_way: !stop_config.files.is_empty() || stop_config.content.is_some(),
            job,
        };
        let logs = monitor.statuses().filter(|watch| !watch.is_found() && !watch.is_pipe()).map(|watch| watch.path());
        let roots = logs.chain(monitor.folders().iter().map(AsRef::as_ref));
        let posts = roots.map(|root| Post::new(root.to_owned(), keeper.clone(), monitor.settings())).collect();
        Self { posts, alerts, untold: Vec::new(), readings: BTreeMap::new(), readings_noted: None }
    }

    /// Takes over the edits of a guard that these logs had before, and writes the records. Call when they have been read.
    pub fn begin(&mut self, monitor: &mut Monitor) {
        self.posts.iter_mut().for_each(|post| post.inherit(monitor));
        let troubles = self.posts.iter_mut().filter_map(|post| post.keep(monitor, &self.readings, true));
        self.untold.extend(troubles.map(|event| (None, event)));
    }

    /// Takes over the edits in the record of a run that the only log continues.
    pub fn inherit_from(&mut self, monitor: &mut Monitor, record: &Record) {
        self.posts.iter_mut().for_each(|post| post.inherit_from(monitor, record));
    }

    /// For what concerns no one log.
    pub fn announce(&mut self, event: Event) {
        self.untold.push((None, event));
    }

    /// Whether others may be reading a record of ours.
    pub fn keeps_record(&self) -> bool {
        self.posts.iter().any(Post::is_kept)
    }

    /// Takes the machine's readings for the records and alerts, if they are due or say something new.
    pub fn note_readings<'a>(&mut self, readings: impl Iterator<Item = (usize, &'a Readings)> + Clone, now: Instant) {
        let gist = |at: usize, of: &Readings| (at, of.gpus.len(), of.total.cpu_percent.is_some(), of.idleness());
        let is_news =
            !readings.clone().map(|(at, of)| gist(at, of)).eq(self.readings.iter().map(|(&at, of)| gist(at, of)));
        if is_news || self.readings_noted.is_none_or(|then| now >= then + RECORD_READINGS_EVERY) {
            (self.readings, self.readings_noted) = (readings.map(|(at, of)| (at, of.clone())).collect(), Some(now));
            self.posts.iter_mut().for_each(Post::outdate);
        }
    }

    /// Call at every turn. Takes edits, keeps the records true and sends alerts. Returns what has happened.
    pub fn tend(&mut self, monitor: &mut Monitor, is_changed: bool) -> Vec<Happening> {
        self.posts.iter_mut().for_each(|post| post.take_edit(monitor, &self.readings));
        let mut events: Vec<_> = monitor.take_events().into_iter().map(|(at, event)| (Some(at), event)).collect();
        events.append(&mut self.untold);
        for (at, event) in &events {
            self.alerts.tell(at.map(|at| (at, monitor.status(at))), at.and_then(|at| self.readings.get(&at)), event);
        }
        let is_changed = is_changed || !events.is_empty();
        let troubles = self.posts.iter_mut().filter_map(|post| post.keep(monitor, &self.readings, is_changed));
        events.extend(troubles.chain(self.alerts.failures()).map(|event| (None, event)));
        events
    }

    /// When to call [`Self::tend`] at the latest.
    pub fn due(&self) -> Option<Instant> {
        self.posts.iter().filter_map(Post::due).min()
    }

    /// Leaves the records in order, and gives the alerts a moment to go out. Returns what has happened.
    pub fn close(&mut self, monitor: &mut Monitor) -> Vec<Happening> {
        let mut events = self.tend(monitor, true);
        std::mem::take(&mut self.posts).into_iter().for_each(|post| post.close(monitor));
        events.extend(self.alerts.flush().into_iter().map(|event| (None, event)));
        events
    }
}
