//! The screen's state, and what follows from it.

use std::path::Path;
use std::time::{Duration, Instant};

use super::editor::Editor;
use super::machine::History;
use super::panels::Geometry;
use super::picker::Picker;
use super::remote::Proposal;
use super::roster::{KeptRoster, Tally};
use super::table::Order;
use super::trial::Trial;
use super::{Look, Replay};
use crate::chart::{self, Axis, Lens, Panel, Subject};
use crate::control::{Arming, Delivery, Level, Policy};
use crate::duty::Happening;
use crate::job::Job;
use crate::monitor::{Activity, Moment, Monitor, Status, StopPhase};
use crate::report::summary;
use crate::sweep::RunId;
use crate::text;
use crate::verdict::{Verdict, WhatIf};

const FLASH: Duration = Duration::from_secs(6);
/// How long the screen stays once the trainer has exited, unless a key is pressed.
const LINGER: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Chart,
    Metrics,
    Runs,
    WhatIf,
    Info,
    Machine,
    Help,
}

pub enum Dialog {
    Stop,
    StopMarked,
    Quit,
    Edit(Box<Editor>),
    Metric(Box<Picker>),
    Filter,
    /// A change that goes to the job's other guards too.
    Confirm(Box<Proposal>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The user quit, or the trainer exited.
    Asked,
    Signal(u8),
    TerminalGone,
}

type ClockFace = (Vec<(Activity, Option<String>)>, Option<Tally>);

/// Whether the best checkpoint is really there.
#[derive(Clone, PartialEq)]
pub struct Weights {
    pub path: String,
    pub is_on_disk: bool,
    pub has_vanished: bool,
}

/// Whose the trainer is. The demo's goes when the screen does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    User,
    Demo,
}

/// Whether closing the screen would leave a job without the protection it has now.
pub fn protects(watch: Status) -> bool {
    matches!(watch.arming(), Arming::On | Arming::Waiting)
        && watch.needs_guard()
        && !watch.living_guards().any(|guard| guard.is_armed())
}

pub struct App {
    pub(super) job: Job,
    /// Edits on their way to the guards that are named.
    pub(super) deliveries: Vec<(String, Delivery)>,
    pub(super) owner: Owner,
    pub(super) replay: Option<Replay>,
    pub(super) look: Look,
    pub(super) lens: Lens,
    pub(super) exit: Option<Exit>,
    /// All on screen that time alone can change, as it was last seen.
    clock_face: ClockFace,
    /// `None` until the user picks one: then it depends on how many logs there are.
    pub(super) view: Option<View>,
    /// The view that closing help or what-if goes back to.
    pub(super) view_before: Option<View>,
    pub(super) dialog: Option<Dialog>,
    /// The selected run under the rule being typed or, in what-if, under `--auto`.
    pub(super) trial: Option<Trial>,
    /// The log on show and its run. `None` follows the first log, and the run that began last.
    pub(super) selected: (Option<usize>, Option<usize>),
    /// The names of the series enlarged in place of the verdict's own.
    pub(super) enlarged: Vec<String>,
    pub(super) cursor: Option<(Axis, f64)>,
    /// The chosen chart of the grid, row of what-if, or first line of a text.
    pub(super) item: usize,
    pub(super) metric_filter: String,
    pub(super) run_filter: String,
    pub(super) order: (Order, bool),
    pub(super) roster: KeptRoster,
    /// The runs to draw, or to stop together.
    pub(super) marked: Vec<RunId>,
    /// The setting that best values are drawn against, in place of the curves.
    pub(super) against: Option<String>,
    pub(super) shows_output: bool,
    pub(super) flash: Option<(Level, String, Instant)>,
    pub(super) wants_bell: bool,
    pub(super) weights: Option<Weights>,
    pub(super) history: History,
    pub(super) geometry: Geometry,
    pub(super) dragged_from: Option<u16>,
    pub(super) closes_at: Option<Instant>,
    /// The user asked to stop the trainer and quit.
    pub(super) is_leaving: bool,
}

impl App {
    /// A screen that keeps no record.
    pub fn new(monitor: Monitor, look: Look, lens: Lens) -> Self {
        Self::of(Job::new(monitor, None), Owner::User, look, lens)
    }

    pub fn of(job: Job, owner: Owner, look: Look, lens: Lens) -> Self {
        Self {
            job,
            deliveries: Vec::new(),
            replay: None,
            look,
            lens,
            owner,
            exit: None,
            clock_face: ClockFace::default(),
            view: None,
            view_before: None,
            dialog: None,
            trial: None,
            selected: (None, None),
            enlarged: Vec::new(),
            cursor: None,
            item: 0,
            metric_filter: String::new(),
            run_filter: String::new(),
            order: (Order::Best, false),
            roster: KeptRoster::default(),
            marked: Vec::new(),
            against: None,
            shows_output: true,
            flash: None,
            wants_bell: false,
            weights: None,
            history: History::default(),
            geometry: Geometry::default(),
            dragged_from: None,
            closes_at: None,
            is_leaving: false,
        }
    }

    pub fn replaying(self, replay: Replay) -> Self {
        Self { replay: Some(replay), ..self }
    }

    pub fn monitor(&self) -> &Monitor {
        self.job.monitor()
    }

    /// Reads on by hand, for a screen that no event loop drives.
    pub fn poll(&mut self, now: Moment) -> bool {
        let has_read = self.job.monitor_mut().poll(now);
        self.renew_roster(has_read);
        has_read
    }

    pub fn into_job(mut self) -> Job {
        self.job.show(None);
        self.job
    }

    /// Call before exiting without dropping it.
    pub fn close(&mut self) {
        self.job.close();
    }

    /// Where the last frame put things, for the mouse and for paging.
    pub fn set_geometry(&mut self, geometry: Geometry) {
        self.geometry = geometry;
    }

    pub(super) fn now(&self) -> Instant {
        self.monitor().now().instant()
    }

    pub(super) fn view(&self) -> View {
        self.view.unwrap_or(if self.is_sweep() { View::Runs } else { View::Chart })
    }

    pub(super) fn has_many_logs(&self) -> bool {
        self.monitor().shown().nth(1).is_some()
    }

    pub(super) fn is_sweep(&self) -> bool {
        let has_trials = |watch: Status| watch.log().runs().iter().skip(1).any(|run| watch.log().is_trial(run));
        self.has_many_logs() || (self.replay.is_none() && self.monitor().shown().any(has_trials))
    }

    /// In the table, with nothing picked yet, the top row stands for the selection.
    pub(super) fn selection(&self) -> Option<RunId> {
        if self.selected.0.is_none()
            && self.view() == View::Runs
            && let Some(&top) = self.roster().rows().first()
        {
            return Some(top);
        }
        let at = self.selected.0.or_else(|| self.monitor().statuses().position(Status::is_shown))?;
        let newest = self.monitor().status(at).log().runs().len().saturating_sub(1);
        Some((at, self.selected.1.map_or(newest, |run| run.min(newest))))
    }

    pub(super) fn select(&mut self, (at, run): RunId) {
        // The newest unnamed run is followed into its successor.
        let is_followed = self
            .monitor()
            .status(at)
            .log()
            .runs()
            .get(run)
            .is_none_or(|run| run.name().is_none() && !run.is_superseded());
        self.selected = (Some(at), (!is_followed).then_some(run));
    }

    pub(super) fn watch(&self) -> Option<Status<'_>> {
        self.selection().map(|(at, _)| self.monitor().status(at))
    }

    /// Under the rule that would stop it first, at the replay's moment if there is one.
    pub(super) fn verdict_of(&self, (at, run): RunId) -> Option<Verdict<'_>> {
        let watch = self.monitor().status(at);
        let verdict = watch.verdict(run)?;
        let is_stricter = |theirs: &Verdict| {
            theirs.watched() == verdict.watched()
                && (theirs.rule().auto || theirs.misses_left() < verdict.misses_left())
        };
        Some(match &self.replay {
            Some(replay) => verdict.after(replay.evaluations()),
            None => watch.sooner(run).map(|(_, theirs)| theirs).filter(is_stricter).unwrap_or(verdict),
        })
    }

    /// The selected run, under the rule being typed if there is one.
    pub(super) fn verdict(&self) -> Option<Verdict<'_>> {
        let verdict = self.verdict_of(self.selection()?)?;
        let tried = self.trial.as_ref().filter(|_| self.is_editing()).and_then(|trial| trial.tried_on(verdict));
        Some(tried.unwrap_or(verdict))
    }

    /// Whether a rule on trial has yet to be judged to the end.
    pub(super) fn is_trying(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.judge().is_none())
    }

    pub(super) fn replay_length(&self) -> usize {
        self.selection()
            .and_then(|(at, run)| self.monitor().status(at).verdict(run))
            .map_or(0, |verdict| verdict.evaluations())
    }

    pub(super) fn panel_subject<'a>(&'a self, verdict: Verdict<'a>, panel: &Panel) -> Subject<'a> {
        let Some(watch) = self.watch() else { return Subject::default() };
        let stopped_at = self.stop_of(watch, &verdict).filter(|stop| stop.0 != StopPhase::Ignored);
        let stopped_at = stopped_at.map(|(phase, at)| (at, phase == StopPhase::Acknowledged));
        let sooner = self.selection().and_then(|(_, run)| watch.sooner(run)).filter(|_| !self.is_editing());
        let is_real = match sooner {
            _ if self.replay.is_some() => false,
            Some((_, theirs)) => theirs.rule() == verdict.rule() && theirs.watched() == verdict.watched(),
            None => watch.is_rule_in_force() && verdict.rule().has_criterion(),
        };
        let (is_going, has_future) = (self.is_going(watch, &verdict), self.has_future(watch, &verdict));
        let is_heard = watch.listening().is_sure();
        Subject { is_going, has_future, is_real, is_heard, stopped_at, ..Subject::of(verdict, panel) }
    }

    /// Whether a forecast is worth showing.
    pub(super) fn has_future(&self, watch: Status, verdict: &Verdict) -> bool {
        self.is_going(watch, verdict) && summary::has_future(watch, verdict) && self.stop_of(watch, verdict).is_none()
    }

    pub(super) fn is_editing(&self) -> bool {
        matches!(self.dialog, Some(Dialog::Edit(_)))
    }

    /// The stop that was really asked for, and at which evaluation. An old one is shown under its own rule only.
    pub(super) fn stop_of(&self, watch: Status, verdict: &Verdict) -> Option<(StopPhase, usize)> {
        let (phase, standing) = watch.stop_phase(Some(verdict)).filter(|_| self.replay.is_none())?;
        let at = standing.asked_at()?;
        let is_under_its_rule = || !self.is_editing() && verdict.stop().is_none_or(|stop| stop.at.evaluation == at);
        (phase != StopPhase::Old && (!standing.is_old() || is_under_its_rule())).then_some((phase, at))
    }

    /// Whether more evaluations are expected.
    pub(super) fn is_going(&self, watch: Status, verdict: &Verdict) -> bool {
        match &self.replay {
            Some(replay) => replay.evaluations() < verdict.series().map_or(0, |series| series.len()),
            None => !verdict.run().is_over() && matches!(watch.activity(), Activity::Live | Activity::Stalled),
        }
    }

    /// The chart that keys act on.
    pub(super) fn subject(&self) -> Subject<'_> {
        if self.view() == View::Runs {
            return self.overlay_subject(&self.overlay(self.selection()));
        }
        let Some(verdict) = self.verdict() else { return Subject::default() };
        let enlarged = Panel {
            series: self
                .enlarged
                .iter()
                .filter_map(|name| verdict.catalog().find(name))
                .filter(|&id| verdict.get(id).is_some())
                .collect(),
        };
        let panel = match self.view() {
            View::Metrics => chart::panels(&verdict, &self.metric_filter).into_iter().nth(self.item),
            View::Chart if !enlarged.series.is_empty() => Some(enlarged),
            _ => None,
        };
        self.panel_subject(verdict, &panel.unwrap_or_else(|| chart::main_panel(&verdict)))
    }

    pub(super) fn say(&mut self, level: Level, text: impl Into<String>) {
        self.flash = Some((level, text.into(), self.now() + FLASH));
    }

    /// Whether runs that are yet to appear would be guarded.
    pub fn guards_folders(&self) -> bool {
        self.monitor().settings().arm && !self.monitor().folders().is_empty()
    }

    /// Takes in what the monitor's last poll found, and moves the clocks on. Returns whether the screen has changed.
    pub fn update(&mut self, has_read: bool) -> bool {
        let now = self.now();
        let was_running = self.has_running_trainer();
        let is_renewed = self.renew_roster(has_read);
        if self.is_leaving && was_running {
            self.press_on_leaving();
        }
        self.job.show(self.measured());
        let events = self.job.tend(has_read);
        let mut is_changed = has_read | !events.is_empty() | self.tend_trainer(was_running) | self.await_answers();
        let was_trying = self.is_trying();
        if is_changed || was_trying {
            self.try_draft();
            is_changed |= !self.is_trying();
        }
        let length = self.replay.as_ref().map_or(0, |_| self.replay_length());
        is_changed |= self.replay.as_mut().is_some_and(|replay| replay.advance(now, length));
        is_changed |= self.flash.take_if(|flash| flash.2 <= now).is_some();
        is_changed |= is_renewed | (!events.is_empty() && self.renew_roster(true));
        self.hear_news(events);
        is_changed |= self.follow_readings();
        let face = self.clock_face();
        is_changed | self.find_weights() | (std::mem::replace(&mut self.clock_face, face) != self.clock_face)
    }

    fn clock_face(&self) -> ClockFace {
        let roster = (self.view() == View::Runs).then(|| self.roster());
        let watches: Vec<_> = if let Some(roster) = roster {
            roster.rows()[self.page(self.geometry.page).0].iter().map(|id| self.monitor().status(id.0)).collect()
        } else {
            self.watch().into_iter().collect()
        };
        let countdown = self.seconds_to_close().map(|left| (Activity::Finished, Some(left.to_string())));
        let ages = watches.into_iter().map(|watch| (watch.activity(), watch.age().map(text::age)));
        (ages.chain(countdown).collect(), roster.map(|roster| roster.tally()))
    }

    pub(super) fn seconds_to_close(&self) -> Option<u64> {
        Some(self.closes_at?.saturating_duration_since(self.now()).as_secs_f64().ceil() as u64)
    }

    pub(super) fn next_change(&self) -> Option<Instant> {
        let replay = self.replay.as_ref().and_then(|replay| replay.next_change(self.replay_length()));
        let output = self.job.trainer().filter(|trainer| trainer.transcript().is_behind()).map(|_| self.now());
        [replay, output, self.is_trying().then(|| self.now()), self.closes_at, self.job.due(), self.answers_due()]
            .into_iter()
            .flatten()
            .min()
    }

    fn tend_trainer(&mut self, was_running: bool) -> bool {
        let (now, Some(trainer)) = (self.now(), self.job.trainer_mut()) else { return false };
        let has_exited = was_running && trainer.status().is_some();
        let is_changed = (trainer.read_output(|_| {}) && self.shows_output) | has_exited;
        if has_exited {
            self.dialog.take_if(|dialog| matches!(dialog, Dialog::Stop | Dialog::StopMarked | Dialog::Quit));
            self.closes_at = Some(now + if self.is_leaving { Duration::ZERO } else { LINGER });
        }
        if self.closes_at.is_some_and(|time| time <= self.now()) {
            self.exit = Some(Exit::Asked);
        }
        is_changed
    }

    fn hear_news(&mut self, events: Vec<Happening>) {
        self.wants_bell |= !self.look.no_bell && events.iter().any(|(_, event)| event.level() == Level::Alert);
        // What concerns the only log is among its own events.
        let is_unseen =
            |(at, event): &Happening| at.is_none() || (event.level() == Level::Alert && self.has_many_logs());
        if let Some((at, event)) = events.into_iter().rfind(is_unseen) {
            let name = at.map(|at| format!("{}: ", self.monitor().status(at).name()));
            self.say(event.level(), format!("{}{event}", name.unwrap_or_default()));
        }
    }

    /// Returns whether the answer changed.
    fn find_weights(&mut self) -> bool {
        let find = || {
            let path = (self.view() == View::Chart).then(|| self.verdict()?.weights()?.checkpoint)??;
            // A relative path is the trainer's, whose folder is ours or one above the log.
            let folders = self.watch()?.path().ancestors().skip(1).chain([Path::new("")]);
            let is_on_disk = folders.into_iter().any(|folder| folder.join(path).exists());
            let was_there =
                self.weights.as_ref().is_some_and(|old| old.path == path && (old.is_on_disk || old.has_vanished));
            Some(Weights { path: path.to_owned(), is_on_disk, has_vanished: was_there && !is_on_disk })
        };
        let found = find();
        std::mem::replace(&mut self.weights, found) != self.weights
    }

    /// Judges the run under the rule being typed, and under `--auto` for what-if.
    pub(super) fn try_draft(&mut self) {
        if let (Some((at, _)), Some(Dialog::Edit(editor))) = (self.selection(), &mut self.dialog) {
            editor.check(self.job.monitor().status(at));
        }
        let known = self.trial.take();
        let advance = || {
            let id = self.selection()?;
            let (watch, verdict) = (self.monitor().status(id.0), self.verdict_of(id)?);
            let policy = match &self.dialog {
                Some(Dialog::Edit(editor)) => editor.draft().ok()?.clone(),
                _ => Policy { rule: WhatIf::new(verdict).auto_rule(), overrides: watch.overrides().clone() },
            };
            Some(Trial::advance(known, id, verdict, policy))
        };
        self.trial = (self.is_editing() || self.view() == View::WhatIf).then(advance).flatten();
    }
}
