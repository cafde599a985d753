//! One log under one rule: reads it, judges it, and asks for a stop when the rule fires.

use std::time::{Duration, Instant, SystemTime};

use super::Settings;
use super::feed::{CLOCK_SLACK, Feed, FirstRead, Intake};
use super::firing::Due;
use super::journal::{Journal, Level};
use super::stops::Stops;
use crate::control::Found;
use crate::naming::Mode;
use crate::rule::Rule;
use crate::source::{Layout, LogPath};
use crate::store::{Ending, Log, Notice};
use crate::text;
use crate::verdict::{Judge, Verdict};

/// How often a running `--on-stop` command is looked at.
const COMMAND_POLL: Duration = Duration::from_millis(20);

pub struct Watch {
    pub feed: Feed,
    pub stops: Stops,
    pub journal: Journal,
    pub rule: Rule,
    /// Why the log cannot be read.
    pub problem: Option<String>,
    /// It was found in a folder, so it may be no log at all.
    pub is_found: bool,
    /// The trainer ended the job while it was watched.
    pub has_ended: bool,
    pub(super) has_outlived_trainer: bool,
    /// When the log last grew, and when each of the last few evaluations came, with their number.
    pub(super) grew: Option<Instant>,
    pub(super) arrivals: Vec<(Instant, usize)>,
    pub(super) judges: Vec<Judge>,
    pub(super) is_armed: bool,
    pub(super) unwritable: Option<String>,
    pub(super) is_place_tested: bool,
    /// Its stop file is another live log's too.
    pub(super) shares_stop: bool,
    pub(super) due: Vec<Due>,
    /// When watching began, for a log that was found later.
    since: Option<SystemTime>,
    opened: SystemTime,
    has_read: bool,
    /// What has been said already: resumes, runs, and whether the newest values are finite.
    told: (usize, usize, bool),
}

impl Watch {
    pub fn new(place: LogPath, settings: &Settings, first_read: FirstRead) -> Self {
        Self {
            stops: Stops::new(&place.path, matches!(place.layout, Layout::Pipe(_)), &settings.stop_config),
            feed: Feed::new(place, settings.decoding.clone(), settings.overrides.clone(), first_read),
            journal: Journal::default(),
            rule: settings.rule,
            problem: None,
            is_found: false,
            has_ended: false,
            has_outlived_trainer: false,
            grew: None,
            arrivals: Vec::new(),
            judges: Vec::new(),
            is_armed: settings.arm && settings.rule.can_fire(),
            unwritable: None,
            is_place_tested: false,
            shares_stop: false,
            due: Vec::new(),
            since: if let FirstRead::NewsSince(start) = first_read { Some(start) } else { None },
            has_read: false,
            opened: SystemTime::now(),
            told: (0, 0, true),
        }
    }

    pub fn log(&self) -> &Log {
        &self.feed.log
    }

    pub fn verdict(&self, run: usize) -> Option<Verdict<'_>> {
        Some(Verdict::new(self.log(), self.log().runs.get(run)?, &self.rule, self.judges.get(run)?))
    }

    /// On the run that began last.
    pub fn latest(&self) -> Option<Verdict<'_>> {
        self.verdict(self.log().runs.len().checked_sub(1)?)
    }

    pub fn verdicts(&self) -> impl Iterator<Item = Verdict<'_>> {
        (0..self.log().runs.len()).filter_map(|run| self.verdict(run))
    }

    pub(super) fn next_poll(&self, now: Instant) -> Option<Instant> {
        self.feed.due(now).or(self.stops.is_running_command().then(|| now + COMMAND_POLL))
    }

    /// Reads what is new, until `deadline` at most, and acts on it. Returns whether anything changed.
    pub fn poll(&mut self, now: Instant, deadline: Option<Instant>) -> bool {
        // Before reading: the row that made another watcher stop is then sure to be seen too.
        let mut is_changed = self.look_for_stop(None, now);
        let (intake, problem) = match self.feed.read(now, deadline) {
            Ok(intake) => (intake, self.log().refusal()),
            Err(problem) => (Intake { known: u64::MAX, ..Intake::default() }, Some(problem.to_string())),
        };
        is_changed |= intake.is_changed || problem != self.problem;
        self.problem = problem;
        if intake.is_changed {
            self.absorb(intake, now);
        }
        is_changed |= self.test_place();
        self.act(now);
        self.stops.collect_commands(&mut self.journal);
        is_changed || self.journal.has_unread()
    }

    /// Bags may be many, so their stop files are looked for less often than the log is read.
    pub(super) fn look_for_bag_stops(&mut self, now: Instant) -> bool {
        let is_bag = |run: &crate::store::Run| run.name.is_some() && !run.is_superseded;
        let bags: Vec<_> = (0..self.log().runs.len()).filter(|&at| is_bag(&self.log().runs[at])).collect();
        bags.into_iter().fold(false, |is_changed, at| self.look_for_stop(Some(at), now) | is_changed)
    }

    pub(super) fn look_for_stop(&mut self, bag: Option<usize>, now: Instant) -> bool {
        let log = &self.feed.log;
        let run = bag.map_or(log.runs.last(), |at| log.runs.get(at));
        let name = bag.and(run).and_then(|run| run.name.as_deref());
        let evaluations = run.map_or(0, |run| run.count(log.catalog.choice.watched));
        // A file that comes into view, as when its folder is copied in, may be old all the same.
        let start = self.since.unwrap_or(self.opened);
        let is_old = |found: &Found| {
            (!self.has_read && self.since.is_none()) || (log.runs.is_empty() && found.modified + CLOCK_SLACK < start)
        };
        let is_changed = self.stops.look(name, evaluations, is_old, now, &mut self.journal);
        if is_changed && bag.is_none() && self.is_armed && self.stops.is_asked() {
            self.due.push(Due::Relay);
        }
        is_changed
    }

    fn absorb(&mut self, intake: Intake, now: Instant) {
        match intake.rebuilt {
            Some(true) => self.judges.iter_mut().for_each(Judge::forget),
            Some(false) => {
                self.journal.add(Level::Warning, "the log was replaced, and read again from its start");
                self.judges.clear();
                self.due.retain(|due| *due == Due::Manual(None));
                self.stops.forget_fileless();
            }
            None => {}
        }
        self.judge();
        if !self.feed.is_caught_up {
            return;
        }
        let log = &self.feed.log;
        let arrived: Vec<_> = (0..log.runs.len()).filter(|&at| log.runs[at].arrived_at > intake.known).collect();
        // Among bags, a bare acknowledgement may be one bag's, with others to come.
        let is_over = log.ending.is_some_and(|ending| ending == Ending::Finished || !log.has_bags());
        self.has_ended = is_over && (self.has_ended || log.ended_at > intake.known);
        if self.has_read && intake.known != u64::MAX && !self.feed.is_missing {
            self.grew = Some(now);
        }
        if !arrived.is_empty() {
            self.arrivals.drain(..self.arrivals.len().saturating_sub(8));
            self.arrivals.push((now, self.journal.evaluations));
        }
        self.tell_news();
        if !self.has_read {
            self.look_for_bag_stops(now);
            self.has_read = true;
        }
        self.pin_metric();
        for run in arrived {
            self.consider(run, now);
        }
    }

    pub(super) fn judge(&mut self) {
        let log = &mut self.feed.log;
        let (watched, mode) = (log.catalog.choice.watched, log.mode());
        self.judges.resize_with(log.runs.len(), Judge::default);
        for (judge, run) in self.judges.iter_mut().zip(&mut log.runs) {
            let unchanged = run.take_unchanged();
            judge.catch_up(run, watched, &self.rule, mode, unchanged);
        }
        self.journal.evaluations = log.runs.last().map_or(0, |run| run.count(watched));
    }

    fn tell_news(&mut self) {
        let log = &self.feed.log;
        let (choice, run) = (log.catalog.choice, log.runs.last());
        let last_value = |id| Some((id, run?.get(id)?.values.last()?));
        let not_finite = [choice.watched, choice.pace]
            .into_iter()
            .flatten()
            .filter_map(last_value)
            .find(|(_, value)| !value.is_finite());
        let now = (log.notices.count(Notice::Resumed), log.runs.len(), not_finite.is_none());
        let (resumes, runs, was_finite) = std::mem::replace(&mut self.told, now);
        let Some(run) = run.filter(|_| self.has_read) else { return };
        if now.1 > runs && runs > 0 && run.name.is_none() {
            self.journal.add(Level::Note, "a new run began, with a fresh counter");
            self.stops.forget_fileless();
            self.feed.log.pin(None);
            return self.judge();
        } else if now.0 > resumes {
            self.journal.add(Level::Note, format!("resumed from {}", run.frontier.label().unwrap_or_default()));
        }
        if let Some((id, value)) = not_finite.filter(|_| was_finite) {
            self.journal.add(Level::Alert, format!("{} is {value}", log.catalog.name(id)));
        }
    }

    /// An edit alone never stops a job: only an arrival makes a stop due.
    pub fn edit(&mut self, rule: Rule, metric: Option<String>, mode: Option<Mode>) {
        self.rule = rule;
        self.is_armed &= rule.can_fire();
        self.due.retain(|due| !matches!(due, Due::Rule(_)));
        self.feed.log.watch(metric, mode);
        self.pin_metric();
        self.judge();
        self.journal.add(Level::Note, format!("rule is now {}", rule.describe()));
    }

    pub fn reset(&mut self, run: usize) {
        if let Some(judge) = self.judges.get_mut(run) {
            judge.reset();
            self.journal.add(Level::Note, "counter reset; the best is kept");
        }
    }

    /// Reads what a trainer that has exited left, without acting on it.
    pub fn outlive_trainer(&mut self) {
        (self.is_armed, self.has_outlived_trainer) = (false, true);
        self.due.clear();
        self.poll(Instant::now(), None);
    }

    pub fn name(&self) -> String {
        text::path(&self.feed.place.path)
    }
}
