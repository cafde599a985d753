//! What whoever guards a job owes to others: a record that they can read and edit, and alerts.

mod alerts;
mod changes;
mod message;
mod post;

use std::time::Instant;

pub use alerts::{Alerts, Receivers};

use crate::control::{Event, Keeper, Kind, Record};
use crate::host;
use crate::monitor::{self, Monitor};
use post::Post;

/// An event, with the number of its watch unless it concerns them all.
pub type Happening = (Option<usize>, Event);

pub struct Duty {
    posts: Vec<Post>,
    alerts: Alerts,
    untold: Vec<Happening>,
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
        Self { posts, alerts, untold: Vec::new() }
    }

    /// Takes over the edits of a guard that these logs had before, and writes the records. Call when they have been read.
    pub fn begin(&mut self, monitor: &mut Monitor) {
        self.posts.iter_mut().for_each(|post| post.inherit(monitor));
        let troubles = self.posts.iter_mut().filter_map(|post| post.keep(monitor, true));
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

    /// Call at every turn. Takes edits, keeps the records true and sends alerts. Returns what has happened.
    pub fn tend(&mut self, monitor: &mut Monitor, is_changed: bool) -> Vec<Happening> {
        self.posts.iter_mut().for_each(|post| post.take_edit(monitor));
        let mut events: Vec<_> = monitor.take_events().into_iter().map(|(at, event)| (Some(at), event)).collect();
        events.append(&mut self.untold);
        for (at, event) in &events {
            self.alerts.tell(at.map(|at| (at, monitor.status(at))), event);
        }
        let is_changed = is_changed || !events.is_empty();
        let troubles = self.posts.iter_mut().filter_map(|post| post.keep(monitor, is_changed));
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
