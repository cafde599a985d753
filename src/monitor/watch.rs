//! One log under one rule: reads it, judges it, asks the gate, and acts on the answer.

mod act;
mod ending;
mod listening;
mod others;
mod params;
mod rivalry;
mod seen;
mod status;
mod weights;

use std::time::{Duration, Instant};

pub use listening::Listening;
use others::Others;
use params::KnownParams;
use seen::Seen;
pub use status::{Activity, Status, StopPhase};
use weights::OwnCheckpoints;

use super::feed::{Change, Feed, Progress, Template};
use super::journal::Journal;
use super::narrator::Narrator;
use super::news::{Author, CLOCK_SLACK, Flow, News, Piece};
use super::trainers::Trainers;
use super::{Moment, Settings};
use crate::control::{Arming, Event, Exit, Look, Policy, Sight, Stops};
use crate::format::Keys;
use crate::naming::Basis;
use crate::rule::prune::Standing;
use crate::source::{Database, Files, Gap, Layout, LogPath, Source};
use crate::store::{Added, RecordNumber};
use crate::sweep::Sweep;
use crate::verdict::{Diagnostic, Judge, Verdict};

/// How often a running `--on-stop` command is looked at.
const COMMAND_POLL: Duration = Duration::from_millis(20);
/// The pace of evaluations is taken from so many arrivals.
const ARRIVALS_KEPT: usize = 9;

/// How a log came to be watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Named,
    /// In a folder, so it may be no log at all.
    Found,
    /// In a folder, after watching began.
    FoundLater,
}

/// Whether the rule is armed, and what is known of the place for its stop.
#[derive(Clone, PartialEq)]
enum Switch {
    Off,
    Untested,
    Writable {
        tested: Instant,
    },
    Unwritable(Diagnostic),
    /// It was writable, and a stop is still tried.
    Lost(Diagnostic),
}

#[derive(Default)]
struct Judged {
    judge: Judge,
    seen: Seen,
    /// The rule has acted on what came up to this record.
    answered: RecordNumber,
    /// How it stood at its newest evaluation, if that prunes it.
    outrun: Option<Standing>,
}

/// What has been seen of the log while watching.
#[derive(Default)]
struct Sightings {
    /// Whether it has been read to its end yet, and held a metric then.
    stage: Stage,
    grew: Option<Instant>,
    /// When each of the last few evaluations came, with their number.
    arrivals: Vec<(Instant, usize)>,
    /// The gap that the last read ended with, and since when.
    gap: Option<(Gap, Instant)>,
    /// The trainer said that the job is over.
    end: Option<End>,
    /// We sent the trainer a signal for its stop.
    was_signalled: bool,
    /// Whether `--inject` has given the trainer a callback, or why not.
    attachment: Option<Result<(), Diagnostic>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Unread,
    Bare,
    Metrics,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    /// Before watching began, so the job may yet be started again.
    Old,
    Said,
}

/// The trainer, if we started it.
#[derive(Clone, Copy, PartialEq)]
enum Child {
    None,
    Running,
    Exited(Exit),
}

/// What the rule goes back to when an edited run is over.
struct Fallback {
    run: usize,
    policy: Policy,
    is_armed: bool,
}

pub struct Watch {
    path: LogPath,
    origin: Origin,
    policy: Policy,
    fallback: Option<Box<Fallback>>,
    others: Option<Box<Others>>,
    trainers: Trainers,
    child: Child,
    feed: Feed,
    /// Why the log cannot be read.
    problem: Option<Diagnostic>,
    news: News,
    sightings: Sightings,
    runs: Vec<Judged>,
    /// A run, as it was judged under a policy on trial.
    offer: Option<Box<(usize, Policy, Judge)>>,
    params: KnownParams,
    checkpoints: OwnCheckpoints,
    switch: Switch,
    /// Its stop file is another live log's too.
    shares_stop: bool,
    stops: Stops,
    /// Stops by hand that have yet to be written: a bag's run, or `None` for the whole job.
    asked: Vec<Option<usize>>,
    narrator: Narrator,
    journal: Journal,
}

impl Watch {
    /// `began` is when watching began, which for a log found later is before it was found.
    pub fn new(path: LogPath, settings: &Settings, origin: Origin, began: Moment) -> Self {
        let (log, pattern) = (path.clone(), settings.pattern.clone());
        let open = |keys| -> Box<dyn Source> {
            match &log.layout {
                Layout::Database(database) => Box::new(database.clone()),
                Layout::Run(run) => Box::new(run.source(keys)),
                _ => Box::new(Files::new(log, pattern, keys)),
            }
        };
        Self::over(open, path, settings, origin, began)
    }

    /// Watches any source. `path` names it, and has its stop file.
    pub fn over(
        open: impl FnOnce(Keys) -> Box<dyn Source>,
        path: LogPath,
        settings: &Settings,
        origin: Origin,
        began: Moment,
    ) -> Self {
        let file_stem = path.path.file_stem().filter(|_| path.run().is_none());
        let file_stem = file_stem.unwrap_or_default().to_string_lossy().into_owned();
        let of_run = path.run().map(|run| settings.stop_config.for_run(run.database(), &run.id()));
        let stop_config = of_run.as_ref().unwrap_or(&settings.stop_config);
        let (policy, is_armed) = settings.for_log(&path.path);
        let mut watch = Self {
            feed: Feed::new(
                open,
                Template { overrides: settings.overrides.clone(), file_stem, unwanted: settings.unwanted.clone() },
            ),
            stops: Stops::new(&path.path, matches!(path.layout, Layout::Pipe(_)), stop_config),
            others: Others::new(&path, settings, origin).map(Box::new),
            checkpoints: OwnCheckpoints::beside(&path),
            path,
            origin,
            switch: if is_armed && policy.rule.can_fire() { Switch::Untested } else { Switch::Off },
            policy,
            fallback: None,
            trainers: Trainers::default(),
            child: Child::None,
            problem: None,
            news: News::new(began),
            sightings: Sightings::default(),
            runs: Vec::new(),
            offer: None,
            params: KnownParams::default(),
            shares_stop: false,
            asked: Vec::new(),
            narrator: Narrator::default(),
            journal: Journal::default(),
        };
        watch.feed.set_terms(watch.policy.terms(), began.instant());
        watch
    }

    pub fn status(&self, now: Moment) -> Status<'_> {
        Status::new(self, now)
    }

    pub fn take_events(&mut self) -> impl Iterator<Item = Event> {
        self.journal.take_unread()
    }

    pub(super) fn offer_judge(&mut self, offer: (usize, Policy, Judge)) {
        self.offer = Some(Box::new(offer));
    }

    pub(super) fn set_origin(&mut self, origin: Origin) {
        self.origin = origin;
    }

    pub(super) fn set_shares_stop(&mut self, shares_stop: bool) {
        self.shares_stop = shares_stop;
    }

    pub(super) fn rest(&mut self, may_stay_open: bool) {
        self.feed.rest(may_stay_open);
    }

    /// When to poll again even if no file changes.
    pub fn next_poll(&self, now: Moment) -> Option<Instant> {
        let command = self.stops.is_running_command().then(|| now.instant() + COMMAND_POLL);
        let quiet = self.news.arriving_until(now).filter(|_| self.switch != Switch::Off);
        let database = self.path.database().and_then(Database::due);
        [self.feed.due(now.instant()), command, quiet, self.trainers.due(), database].into_iter().flatten().min()
    }

    fn verdict(&self, run: usize) -> Option<Verdict<'_>> {
        let log = self.feed.log();
        Some(Verdict::new(log, log.runs().get(run)?, self.policy.terms(), &self.runs.get(run)?.judge))
    }

    /// Reads what is new, until `deadline` at most, and acts on it. Returns whether anything changed.
    pub fn poll(&mut self, now: Moment, deadline: Option<Instant>) -> bool {
        self.poll_in(None, now, deadline)
    }

    /// The same, as the log of this number in a sweep.
    pub(super) fn poll_in(
        &mut self,
        sweep: Option<(&mut Sweep, usize)>,
        now: Moment,
        deadline: Option<Instant>,
    ) -> bool {
        // Before reading: the row that made another watcher stop is then sure to be seen too.
        let mut events = Vec::from_iter(self.look_for_stop(None, now));
        self.trainers.look(now);
        if self.sightings.stage == Stage::Unread {
            self.heed_others(now, false, &mut events);
        }
        let (change, problem) = match self.feed.read(now.instant(), deadline) {
            Ok(change) => (change, self.feed.log().is_full().then_some(Diagnostic::TooManyRuns)),
            Err(problem) => (Change::Nothing, Some(Diagnostic::Unreadable(problem.to_string()))),
        };
        let mut is_changed = change != Change::Nothing || problem != self.problem;
        self.problem = problem;
        let evaluations = self.runs.last().map(|run| run.seen.evaluations());
        if change != Change::Nothing {
            self.absorb(change, now, &mut events);
        }
        if self.feed.progress() != Progress::Loading {
            if let Some((sweep, number)) = sweep.filter(|_| change != Change::Nothing) {
                self.rank(sweep, number, now, &mut events);
            }
            self.test_place(now, false);
            self.act(now, &mut events);
            self.test_place(now, change != Change::Nothing);
            is_changed |= self.follow_trainers(now);
            is_changed |= self.find_weights(now, self.runs.last().map(|run| run.seen.evaluations()) != evaluations);
            is_changed |= self.heed_others(now, is_changed || !events.is_empty(), &mut events);
            self.narrate(now, &mut events, Narrator::follow_job);
        }
        self.stops.collect_commands(&mut events);
        self.record(events) || is_changed
    }

    /// Returns whether one has come or gone.
    fn follow_trainers(&mut self, now: Moment) -> bool {
        let (log, before) = (self.feed.log(), self.trainers.presence());
        let has_failed = log.exit().is_some_and(|(_, status)| status != 0);
        self.trainers.follow(log.processes().declared(), self.feed.state().modified, has_failed, now);
        self.trainers.presence() != before
    }

    /// Returns whether there were any.
    fn record(&mut self, events: Vec<Event>) -> bool {
        let evaluations = self.runs.last().map_or(0, |run| run.seen.evaluations());
        events.into_iter().map(|event| self.journal.add(event, evaluations)).count() > 0
    }

    fn narrate(&mut self, now: Moment, events: &mut Vec<Event>, follow: fn(&mut Narrator, Status, &mut Vec<Event>)) {
        let mut narrator = std::mem::take(&mut self.narrator);
        follow(&mut narrator, self.status(now), events);
        self.narrator = narrator;
    }

    /// Bags may be many, so their stop files are looked for less often than the log is read.
    pub(super) fn look_for_bag_stops(&mut self, now: Moment) -> bool {
        let runs = self.feed.log().runs().iter().enumerate();
        let bags: Vec<_> =
            runs.filter(|(_, run)| run.name().is_some() && !run.is_superseded()).map(|(at, _)| at).collect();
        let events = bags.into_iter().filter_map(|at| self.look_for_stop(Some(at), now)).collect();
        self.record(events)
    }

    fn look_for_stop(&mut self, bag: Option<usize>, now: Moment) -> Option<Event> {
        let sight = match (self.sightings.stage, self.origin) {
            (Stage::Unread, Origin::FoundLater) => Sight::NewLog,
            (Stage::Unread, _) => Sight::First,
            _ => Sight::Later,
        };
        let evaluations = bag.map_or(self.runs.last(), |at| self.runs.get(at)).map_or(0, |run| run.seen.evaluations());
        let began = self.news.began().date() - Duration::from_secs_f64(CLOCK_SLACK);
        let name = bag.and_then(|at| self.feed.log().runs().get(at)?.name());
        self.stops.look(name, Look { now: now.instant(), evaluations, began, sight })
    }

    fn absorb(&mut self, change: Change, now: Moment, events: &mut Vec<Event>) {
        if matches!(change, Change::Reread(_) | Change::Rewritten | Change::Replaced | Change::Begun) {
            self.forget_rivals();
        }
        let has_ended = |fallback: &mut Box<Fallback>| match change {
            Change::Replaced => fallback.run < self.runs.len(),
            _ => self.feed.log().runs().get(fallback.run).is_some_and(|run| run.is_superseded()),
        };
        let fallback = self.fallback.take_if(has_ended);
        match change {
            Change::Reread(_) | Change::Rewritten => self.runs.iter_mut().for_each(|run| run.judge.forget()),
            Change::Replaced | Change::Begun => {
                events.extend((change == Change::Replaced).then_some(Event::LogReplaced));
                (self.runs, self.asked, self.trainers) = Default::default();
                self.fallback.iter_mut().for_each(|fallback| fallback.run = 0);
                self.stops.forget_fileless();
            }
            _ => {}
        }
        fallback.into_iter().for_each(|fallback| self.fall_back(*fallback, now, events));
        self.judge(|judge, run| judge.is_behind(run));
        if self.feed.progress() == Progress::Loading {
            return self.news.keep_waiting(now);
        }
        if self.sightings.stage == Stage::Unread {
            self.look_for_bag_stops(now);
        }
        self.sort_out_news(change, now);
        self.narrate(now, events, Narrator::follow_log);
        if events.contains(&Event::NewRun) {
            self.stops.forget_fileless();
        }
        self.pin_metrics(now);
    }

    fn judge(&mut self, is_due: impl Fn(&Judge, &crate::store::Run) -> bool) {
        let (log, terms) = (self.feed.log(), self.policy.terms());
        // Most logs have one run, and a list that grows makes room for four.
        self.runs.reserve_exact(usize::from(self.runs.is_empty()));
        self.runs.resize_with(log.runs().len(), Judged::default);
        self.params.follow(&self.path, log);
        for (Judged { judge, .. }, run) in self.runs.iter_mut().zip(log.runs()) {
            // A run with no evaluation yet takes the log's best name, which another run may have brought.
            if is_due(judge, run) || (!run.is_superseded() && judge.choice().watched.is_none()) {
                judge.catch_up(log, run, terms);
            }
        }
    }

    /// While armed, a metric that has come twice stays the run's, whatever series appear later.
    fn pin_metrics(&mut self, now: Moment) {
        for at in 0..self.runs.len() {
            let is_inferred =
                self.runs[at].judge.choice().basis == Basis::Inferred && self.runs[at].seen.evaluations() > 1;
            if is_inferred && self.switch != Switch::Off && self.status(now).arming_of(at) == Arming::On {
                self.runs[at].judge.pin(self.feed.log());
            }
        }
    }

    /// Settles which of the records just read are news.
    fn sort_out_news(&mut self, change: Change, now: Moment) {
        let (last_record, state) = (self.feed.log().records(), *self.feed.state());
        let was_there = self.sightings.stage == Stage::Unread && self.origin != Origin::FoundLater;
        let stage = if self.feed.has_metrics(self.feed.log()) { Stage::Metrics } else { Stage::Bare };
        let turns_up = std::mem::replace(&mut self.sightings.stage, stage) != Stage::Metrics || change == Change::Begun;
        if matches!(change, Change::Rewritten | Change::Begun) {
            self.news.set_history(RecordNumber::default());
            self.runs.iter_mut().for_each(|run| run.answered = RecordNumber::default());
        }
        if change == Change::Replaced || (turns_up && matches!(self.path.layout, Layout::Pipe(_))) {
            self.news.open(Flow::Backlog, now);
        } else if turns_up {
            self.news.open(Flow::Copy, now);
        }
        let bytes = match change {
            Change::Grown(bytes) | Change::Reread(bytes) => bytes,
            Change::Rewritten if !turns_up => 0,
            Change::Rewritten | Change::Replaced | Change::Begun => state.read,
            Change::Nothing | Change::State => 0,
        };
        let gap = self.sightings.gap.map(|(gap, _)| gap);
        let is_cut =
            bytes > 0 && [gap, state.gap].iter().any(|gap| matches!(gap, Some(Gap::OpenRow | Gap::UnfinishedRecord)));
        if gap != state.gap {
            self.sightings.gap = state.gap.map(|gap| (gap, now.instant()));
        }
        let piece = self.count_evaluations(Piece { last_record, bytes, is_cut, ..Piece::default() });
        self.news.observe(&piece, now);

        // A copy of an old log is as new to a folder as a new run, and a command may reach any job.
        let is_stale = || {
            state
                .modified
                .is_none_or(|written| written + Duration::from_secs_f64(CLOCK_SLACK) < self.news.began().date())
        };
        let is_wary = self.origin == Origin::FoundLater && self.stops.has_command();
        if was_there || (turns_up && (is_wary || is_stale())) {
            self.news.set_history(last_record);
        }
        let log = self.feed.log();
        let ended = log.exit().map(|(record, _)| record).or(log.ending().map(|(_, record)| record));
        self.sightings.end = match (self.sightings.end, ended) {
            (_, None) => None,
            (Some(End::Said), _) if !matches!(change, Change::Replaced | Change::Begun) => Some(End::Said),
            (Some(End::Old), _) if piece.evaluations == 0 && change == Change::Rewritten => Some(End::Old),
            (_, Some(record)) => Some(if record > self.news.history() { End::Said } else { End::Old }),
        };
        if !was_there && change != Change::State {
            self.sightings.grew = Some(now.instant());
            if piece.evaluations > 0 {
                let arrivals = &mut self.sightings.arrivals;
                arrivals.drain(..(arrivals.len() + 1).saturating_sub(ARRIVALS_KEPT));
                arrivals.push((now.instant(), self.runs.last().map_or(0, |run| run.seen.evaluations())));
            }
        }
    }

    /// Fills in what the runs have gained since the last call.
    fn count_evaluations(&mut self, mut piece: Piece) -> Piece {
        for at in 0..self.runs.len() {
            let Some(verdict) = self.verdict(at).filter(|verdict| !verdict.run().is_superseded()) else { continue };
            let (seen, (gained, dates)) = (Seen::of(&verdict), self.runs[at].seen.gain(&verdict));
            piece.is_tripped |= verdict.tripped().is_some();
            if gained > piece.evaluations {
                let is_repeat = || self.switch != Switch::Off && verdict.precedent(self.feed.replaced()).is_some();
                (piece.evaluations, piece.dates) = (gained, dates);
                piece.author = match () {
                    () if verdict.run().fit().is_from_callback() => Author::Callback,
                    () if is_repeat() => Author::Repeater,
                    () => Author::Unknown,
                };
            }
            // The log's mark on a known point does not outlast a new reading, as a record's number does.
            let known = (verdict.added() == Added::Earlier).then(|| verdict.log().records());
            (self.runs[at].seen, self.runs[at].answered) = (seen, known.unwrap_or(self.runs[at].answered));
        }
        piece
    }
}

/// Each run whose counter was zeroed by hand, with the number of evaluations that it had then.
fn resets(runs: &[Judged]) -> Vec<(usize, usize)> {
    runs.iter().enumerate().flat_map(|(at, run)| run.judge.resets().iter().map(move |&count| (at, count))).collect()
}

fn resets_of(resets: &[(usize, usize)], run: usize) -> Vec<usize> {
    resets.iter().filter(|reset| reset.0 == run).map(|reset| reset.1).collect()
}
