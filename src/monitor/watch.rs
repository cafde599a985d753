//! One log under one rule: reads it, judges it, and asks for a stop when the rule fires.

use std::time::{Duration, Instant};

use super::Settings;
use super::feed::{Feed, FirstRead, Intake};
use super::journal::{Journal, Level};
use super::stops::Stops;
use crate::rule::{Reason, Rule};
use crate::run::{Log, Notice};
use crate::source::{Layout, Place};
use crate::stop::Request;
use crate::text;
use crate::verdict::{Judge, Verdict};
use crate::words::{Class, Mode};

/// How often a running `--on-stop` command is looked at.
const COMMAND_POLL: Duration = Duration::from_millis(20);

/// Whether the rule can stop the job.
#[derive(Clone, Debug, PartialEq)]
pub enum Arming {
    Off,
    /// Asked for, and waiting for a metric to judge.
    Waiting,
    /// Asked for, and refused for this reason.
    Refused(String),
    On,
}

/// A stop that is due, and has not been written yet.
#[derive(Clone, Copy, PartialEq)]
enum Due {
    /// For this run, as long as it stays tripped.
    Rule(usize),
    /// For this bag, or for the whole job.
    Manual(Option<usize>),
}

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
    unwritable: Option<String>,
    is_place_tested: bool,
    due: Vec<Due>,
    has_read: bool,
    /// What has been said already: resumes, runs, and whether the newest values are finite.
    told: (usize, usize, bool),
}

impl Watch {
    pub fn new(place: Place, settings: &Settings, first_read: FirstRead) -> Self {
        Self {
            stops: Stops::new(&place.path, matches!(place.layout, Layout::Pipe(_)), &settings.convention),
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
            due: Vec::new(),
            has_read: false,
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
        let is_bag = |run: &crate::run::Run| run.name.is_some() && !run.is_superseded;
        let bags: Vec<_> = (0..self.log().runs.len()).filter(|&at| is_bag(&self.log().runs[at])).collect();
        bags.into_iter().fold(false, |is_changed, at| self.look_for_stop(Some(at), now) | is_changed)
    }

    fn look_for_stop(&mut self, bag: Option<usize>, now: Instant) -> bool {
        let log = &self.feed.log;
        let run = bag.map_or(log.runs.last(), |at| log.runs.get(at));
        let name = bag.and(run).and_then(|run| run.name.as_deref());
        let evaluations = run.map_or(0, |run| run.count(log.catalog.choice.watched));
        self.stops.look(name, evaluations, !self.has_read, now, &mut self.journal)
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
        self.has_ended = log.ending.is_some() && (self.has_ended || log.ended_at > intake.known);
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
            self.consider(run);
        }
    }

    fn judge(&mut self) {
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
        } else if now.0 > resumes {
            self.journal.add(Level::Note, format!("resumed from {}", run.frontier.label().unwrap_or_default()));
        }
        if let Some((id, value)) = not_finite.filter(|_| was_finite) {
            self.journal.add(Level::Alert, format!("{} is {value}", log.catalog.name(id)));
        }
    }

    /// Whether a better candidate is past expecting: series of one evaluation may come a row apart.
    fn is_metric_settled(&self) -> bool {
        let log = self.log();
        let Some(watched) = log.catalog.choice.watched else { return false };
        let is_plain_loss = log.catalog.entry(watched).meaning.class == Class::Loss;
        log.overrides().metric.is_some() || is_plain_loss || log.runs.iter().any(|run| run.count(Some(watched)) > 1)
    }

    fn pin_metric(&mut self) {
        if !self.is_armed {
            self.feed.log.pin(None);
        } else if self.arming() == Arming::On
            && self.log().runs.iter().any(|run| run.count(self.log().catalog.choice.watched) > 1)
        {
            self.feed.log.pin(self.log().metric().map(str::to_owned));
        }
        self.judge();
    }

    /// Why the rule may not be armed.
    pub fn refusal(&self) -> Option<String> {
        let log = self.log();
        if !self.stops.can_reach_trainer() {
            return Some("a pipe has no place for a stop file; pass --stop-file PATH or --on-stop CMD".to_owned());
        }
        let no_direction = || {
            let metric = log.metric().filter(|_| log.mode().is_none())?;
            Some(format!("the name {metric} does not say which direction is better; pass --mode min or --mode max"))
        };
        let missing_field = || {
            let (flag, name) = log.missing_fields().next().filter(|_| log.metric().is_some())?;
            Some(format!("the log has no field {name}, which {flag} names; check its spelling"))
        };
        self.unwritable.clone().or_else(|| log.doubt()).or_else(no_direction).or_else(missing_field)
    }

    pub fn arming(&self) -> Arming {
        match self.is_armed.then(|| self.refusal()) {
            None => Arming::Off,
            Some(Some(why)) => Arming::Refused(why),
            Some(None) if self.is_metric_settled() => Arming::On,
            Some(None) => Arming::Waiting,
        }
    }

    /// Tests that a stop could be written, until it could. Returns whether the answer changed.
    fn test_place(&mut self) -> bool {
        if !self.is_armed || self.is_place_tested {
            return false;
        }
        // The trainer has yet to make the log's folder, where the stop file goes too.
        let folder = self.feed.place.path.parent();
        let is_unmade = |path: std::path::PathBuf| {
            path.parent() == folder
                && folder.is_some_and(|folder| folder != "" && matches!(folder.try_exists(), Ok(false)))
        };
        let is_early = self.feed.is_missing && self.stops.files.paths(None).all(is_unmade);
        let unwritable =
            if is_early { None } else { self.stops.files.test_writable().err().map(|error| error.to_string()) };
        self.is_place_tested = !is_early && unwritable.is_none();
        std::mem::replace(&mut self.unwritable, unwritable) != self.unwritable
    }

    /// Called for a run whose newest evaluation arrived while watching.
    fn consider(&mut self, run: usize) {
        let Some(verdict) = self.verdict(run).filter(|verdict| verdict.tripped().is_some()) else { return };
        if self.arming() != Arming::On || self.problem.is_some() || self.due.contains(&Due::Rule(run)) {
            return;
        }
        let is_unnamed_among_bags = self.log().has_bags() && verdict.run.name.is_none();
        let hold = verdict.hold().or(is_unnamed_among_bags
            .then(|| "these rows name no bag, and the whole job's stop file would end every bag".to_owned()));
        match hold.map(|why| format!("not stopping: {why}")) {
            Some(text) if self.journal.entries().next_back().is_some_and(|last| last.text == text) => {}
            Some(text) => self.journal.add(Level::Warning, text),
            None => self.due.push(Due::Rule(run)),
        }
    }

    /// Writes the stops that are due and still right. One that fails stays due.
    fn act(&mut self, now: Instant) {
        if self.due.is_empty() || !self.feed.is_caught_up {
            return;
        }
        let log = &self.feed.log;
        let verdict = |at: usize| Some(Verdict::new(log, log.runs.get(at)?, &self.rule, self.judges.get(at)?));
        let is_at_risk = |verdict: &Verdict| {
            verdict.run.ending.is_none() && !verdict.run.is_superseded && verdict.run.arrived_at > 0
        };
        self.due.retain(|&due| {
            let (reason, run, is_for_bag) = match due {
                Due::Rule(at) => match verdict(at).filter(is_at_risk).filter(|_| self.is_armed) {
                    Some(verdict) if let Some(reason) = verdict.tripped() => (reason, Some(verdict), true),
                    _ => return false,
                },
                Due::Manual(bag) => {
                    (Reason::Manual, bag.or(log.runs.len().checked_sub(1)).and_then(verdict), bag.is_some())
                }
            };
            let bag = run.filter(|_| is_for_bag).and_then(|verdict| verdict.run.name.as_deref());
            let runs_command = bag.is_none() || log.overrides().by.is_some();
            !self.stops.request(bag, &Request::new(reason, &self.rule, run), runs_command, now, &mut self.journal)
        });
        if self.due.is_empty() {
            self.stops.failure = None;
        }
    }

    /// Asks for a stop by hand: for one bag, or for the whole job.
    pub fn stop(&mut self, bag: Option<usize>, now: Instant) {
        if !self.stops.can_reach_trainer() {
            return self.journal.add(Level::Alert, format!("NOT STOPPED: {}", self.refusal().unwrap_or_default()));
        }
        self.due.push(Due::Manual(bag));
        self.act(now);
    }

    /// Withdraws a stop, and disarms so that the next miss does not write it again.
    pub fn cancel_stop(&mut self, bag: Option<&str>) {
        self.disarm();
        self.due.clear();
        match self.stops.cancel(bag) {
            Ok(_) => self.journal.add(Level::Note, "stop withdrawn, and the rule disarmed"),
            Err(error) => self.journal.add(Level::Alert, error.to_string()),
        }
    }

    /// Makes a preview's patience the real one.
    pub fn arm(&mut self) -> Result<(), String> {
        (self.is_armed, self.is_place_tested) = (true, false);
        self.test_place();
        if let Some(why) = self.refusal() {
            self.is_armed = false;
            return Err(why);
        }
        self.rule.preview &= self.rule.can_fire();
        self.pin_metric();
        let is_tripped = self.latest().is_some_and(|verdict| verdict.tripped().is_some());
        self.journal.add(
            Level::Note,
            format!("armed: {}{}", self.rule.describe(), if is_tripped { "; stops at the next miss" } else { "" }),
        );
        Ok(())
    }

    pub fn disarm(&mut self) {
        (self.is_armed, self.unwritable) = (false, None);
        self.pin_metric();
    }

    /// An edit alone never stops a job: only an arrival makes a stop due.
    pub fn edit(&mut self, rule: Rule, metric: Option<String>, mode: Option<Mode>) {
        self.rule = rule;
        self.is_armed &= rule.can_fire();
        self.due.retain(|due| matches!(due, Due::Manual(_)));
        self.feed.log.watch(metric, mode);
        self.pin_metric();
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
