//! All that the screen, the reports and the commands can read of a watch.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Origin, Switch, Watch};
use crate::control::{Arming, Decision, Input, Policy, Stall, Standing, decide};
use crate::monitor::feed::Progress;
use crate::monitor::{Entry, Guard, Moment, Shape};
use crate::naming::Overrides;
use crate::rule::Rule;
use crate::source::{Database, DatabaseRun, Gap, Layout, LogPath, State};
use crate::store::{Log, Notice, Params, Run};
use crate::sweep::{self, Sweep};
use crate::text;
use crate::verdict::{Diagnostic, Verdict};

/// In seconds: no silence shorter than this is a stall, nor one shorter than so many evaluations take.
const LEAST_STALL: f64 = 60.0;
const EVALUATIONS_TO_STALL: f64 = 3.0;
/// A trainer that polls may still finish what it is doing.
const TIME_TO_LEAVE: Duration = Duration::from_secs(1);
/// A hole that has not been filled by now was left by a crash. NFS writes back and revalidates within this.
const TIME_TO_FILL: Duration = Duration::from_secs(60);
/// trackio marks no run as over, so one is taken for that if it was silent so long before watching began.
const TIME_TO_DORMANCY: Duration = Duration::from_secs(3600);
/// So many rows lost in one way are no accident.
const HABIT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Live,
    Loading,
    Stalled,
    Waiting,
    Idle,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopPhase {
    /// The file was there before watching began.
    Old,
    Requested,
    /// Evaluations keep coming, so the trainer may not be polling.
    StillLogging,
    Acknowledged,
    /// The run went on to its end all the same.
    Ignored,
}

#[derive(Clone, Copy)]
pub struct Status<'a> {
    pub(super) watch: &'a Watch,
    now: Moment,
    /// The sweep that it is in, and its number there.
    pub(super) sweep: Option<(&'a Sweep, usize)>,
}

/// The log and its verdicts.
impl<'a> Status<'a> {
    pub(super) fn new(watch: &'a Watch, now: Moment) -> Self {
        Self { watch, now, sweep: None }
    }

    pub(in crate::monitor) fn within(self, sweep: Option<&'a Sweep>, number: usize) -> Self {
        Self { sweep: sweep.map(|sweep| (sweep, number)), ..self }
    }

    pub fn path(self) -> &'a Path {
        &self.watch.path.path
    }

    pub(in crate::monitor) fn log_path(self) -> &'a LogPath {
        &self.watch.path
    }

    pub fn name(self) -> String {
        self.log_path().run().map_or_else(|| text::path(self.path()), |run| text::printable(&run.name()).into_owned())
    }

    pub fn files(self) -> Vec<&'a Path> {
        self.watch.feed.files()
    }

    pub fn source(self) -> &'a State {
        self.watch.feed.state()
    }

    pub fn log(self) -> &'a Log {
        self.watch.feed.log()
    }

    pub fn is_pipe(self) -> bool {
        matches!(self.watch.path.layout, Layout::Pipe(_))
    }

    /// Whether it is all that a folder has to show: its event files, its checkpoints, what `run` wrote there, or
    /// the runs that were picked from a database.
    pub fn is_whole_of(self, folder: &Path) -> bool {
        match &self.log_path().layout {
            Layout::Database(_) => return false,
            Layout::Run(run) => return run.database() == folder && run.is_named(),
            _ => {}
        }
        self.path() == folder || (self.path().parent() == Some(folder) && self.watch.path.has_own_folder())
    }

    pub fn policy(self) -> &'a Policy {
        &self.watch.policy
    }

    /// Each run whose counter was zeroed by hand, with the number of evaluations that it had then.
    pub fn resets(self) -> Vec<(usize, usize)> {
        super::resets(&self.watch.runs)
    }

    pub fn rule(self) -> &'a Rule {
        &self.watch.policy.rule
    }

    pub fn overrides(self) -> &'a Overrides {
        &self.watch.policy.overrides
    }

    pub fn verdict(self, run: usize) -> Option<Verdict<'a>> {
        self.watch.verdict(run)
    }

    /// A run's hyperparameters, from its log and the files beside it. Those are read when this is first asked.
    pub fn params(self, run: usize) -> &'a Params {
        self.watch.params.of(self.log_path(), self.log(), run)
    }

    /// On the run that began last.
    pub fn latest(self) -> Option<Verdict<'a>> {
        self.verdict(self.log().runs().len().checked_sub(1)?)
    }

    pub fn verdicts(self) -> impl Iterator<Item = Verdict<'a>> {
        (0..self.log().runs().len()).filter_map(move |run| self.verdict(run))
    }

    pub fn journal(self) -> impl DoubleEndedIterator<Item = &'a Entry> {
        self.watch.journal.entries()
    }

    /// It was met in a folder rather than asked for by name.
    pub fn is_found(self) -> bool {
        self.watch.origin != Origin::Named
    }

    /// It turned up in a folder after watching began.
    pub fn is_new(self) -> bool {
        self.watch.origin == Origin::FoundLater
    }

    /// It stands for a database, whose runs are watches of their own.
    pub fn is_database(self) -> bool {
        self.log_path().database().is_some()
    }

    /// It is one of the old runs that any database is full of, whose troubles are no reason to refuse or to warn.
    pub fn is_dormant(self) -> bool {
        let is_old = || {
            let last_row =
                self.source().modified.and_then(|time| self.watch.news.began().date().duration_since(time).ok());
            self.is_over() || last_row.is_some_and(|age| age > TIME_TO_DORMANCY)
        };
        self.log_path().run().is_some() && !self.has_grown() && is_old() && !self.is_picked()
    }

    /// It is a run that was asked for in its database, by its own name or id.
    pub fn is_picked(self) -> bool {
        self.log_path().run().is_some_and(DatabaseRun::is_named)
    }

    pub fn shape(self) -> Shape {
        Shape::of(self.log_path())
    }

    /// It was asked for by name, and any problem that it has is there to stay.
    pub fn is_hopeless(self) -> bool {
        self.log_path().database().map_or(!self.is_found() && self.log().runs().is_empty(), Database::is_hopeless)
    }

    /// A file met in a folder is shown only once it holds a curve, and a database only while it cannot be read.
    pub fn is_shown(self) -> bool {
        if self.is_database() {
            return self.problem().is_some();
        }
        let is_curve = |run: &Run| {
            if self.log_path().may_be_summary() {
                self.log().catalog().ids().any(|id| run.get(id).is_some_and(|series| series.len() > 1))
            } else {
                run.frontier().is_known() || run.rows().len() > 1
            }
        };
        let has_curve = || self.log().runs().iter().any(is_curve);
        !self.is_found() || (self.watch.feed.has_metrics(self.log()) && has_curve())
    }

    pub fn is_missing(self) -> bool {
        self.watch.feed.progress() == Progress::Missing
    }

    pub fn is_loading(self) -> bool {
        self.watch.feed.progress() == Progress::Loading
    }
}

/// The rule's power, and its stops.
impl<'a> Status<'a> {
    pub fn is_armed(self) -> bool {
        self.watch.switch != Switch::Off
    }

    /// Why no stop could reach the trainer.
    fn obstacle(self) -> Option<Diagnostic> {
        match &self.watch.switch {
            _ if !self.watch.stops.can_reach_trainer() => Some(Diagnostic::NoStopPlace),
            _ if self.watch.shares_stop => Some(Diagnostic::SharedStopFile),
            Switch::Unwritable(why) => Some(why.clone()),
            _ => None,
        }
    }

    pub fn arming_of(self, run: usize) -> Arming {
        if self.is_armed() { Arming::asked(self.verdict(run).as_ref(), self.obstacle()) } else { Arming::Off }
    }

    /// Over the run that began last.
    pub fn arming(self) -> Arming {
        self.arming_of(self.log().runs().len().saturating_sub(1))
    }

    /// What the gate says of a run now.
    pub fn decision(self, run: usize) -> Decision {
        let Some(verdict) = self.verdict(run).filter(|verdict| !verdict.run().is_superseded()) else {
            return Decision::Continue;
        };
        let Watch { news, feed, sightings, .. } = self.watch;
        let is_new_hole = |(gap, since)| {
            matches!(gap, Gap::Hole(_)) && sightings.grew >= Some(since) && self.now.since(since) < TIME_TO_FILL
        };
        let unsettled = match () {
            () if self.problem().is_some() => self.problem().cloned(),
            () if self.is_missing() => Some(Diagnostic::FileGone),
            () if feed.awaits_rewrite() => Some(Diagnostic::Rewriting),
            () if sightings.gap.is_some_and(is_new_hole) => Some(Diagnostic::Hole),
            () if self.is_loading() || news.arriving_until(self.now).is_some() => Some(Diagnostic::Arriving),
            () => None,
        };
        let history = news.history().max(self.watch.runs[run].answered);
        let is_over = self.is_over() || verdict.run().is_over();
        let is_outrun = self.rule().prune && self.watch.runs[run].outrun.is_some();
        let input = Input { history, is_over, is_outrun, unsettled, replaced: feed.replaced() };
        decide(&verdict, &self.arming_of(run), &input)
    }

    /// What the gate would say if the rule were armed, and the newest evaluation had just come.
    pub fn decision_if_armed(self, run: usize) -> Decision {
        let Some(verdict) = self.verdict(run) else { return Decision::Continue };
        let arming = if self.rule().can_fire() { Arming::asked(Some(&verdict), None) } else { Arming::Off };
        let is_outrun = !verdict.run().is_over()
            && self.ranking(run).is_some_and(|ranking| sweep::is_outrun(&ranking, self.rule(), verdict.evaluations()));
        decide(&verdict, &arming, &Input { is_outrun, unsettled: self.problem().cloned(), ..Input::default() })
    }

    /// The id that the newest run declared.
    pub(super) fn fit(self) -> Option<&'a str> {
        self.log().runs().last()?.fit().id()
    }

    /// The stop that a run, or else the whole job, is under.
    pub fn standing(self, verdict: Option<&Verdict>) -> Option<&'a Standing> {
        match verdict.map(Verdict::run) {
            Some(run) if run.is_superseded() => None,
            Some(run) => self.watch.stops.standing(run.name(), run.fit().id()),
            None => self.watch.stops.standing(None, self.fit()),
        }
    }

    /// Whether the whole job is under a stop that was asked for while watching.
    pub fn is_stop_asked(self) -> bool {
        self.standing(None).is_some_and(|standing| !standing.is_old())
    }

    pub fn stop_phase(self, verdict: Option<&Verdict>) -> Option<(StopPhase, &'a Standing)> {
        let standing = self.standing(verdict)?;
        let has_ended = verdict.is_some_and(|verdict| verdict.run().ending().is_some()) || self.is_over();
        let comes_late = self.last_evaluation().is_some_and(|last| last > standing.noticed() + TIME_TO_LEAVE);
        let count = verdict.map_or(0, Verdict::evaluations);
        let phase = match () {
            () if has_ended && verdict.is_some_and(|verdict| self.ignored_for(verdict).is_some()) => StopPhase::Ignored,
            () if has_ended => StopPhase::Acknowledged,
            () if standing.is_old() => StopPhase::Old,
            () if count > standing.evaluations() + usize::from(!comes_late) => StopPhase::StillLogging,
            () => StopPhase::Requested,
        };
        Some((phase, standing))
    }

    pub fn has_stops(self) -> bool {
        self.watch.stops.has_any()
    }

    /// For one bag, or for the whole job.
    pub fn stop_paths(self, bag: Option<&str>) -> impl Iterator<Item = PathBuf> + use<'a> {
        self.watch.stops.files().paths(bag)
    }

    /// Why a stop that is due has not been written.
    pub fn stop_failure(self) -> Option<&'a Diagnostic> {
        self.watch.stops.failure()
    }

    pub fn is_running_command(self) -> bool {
        self.watch.stops.is_running_command()
    }

    pub fn has_failed_command(self) -> bool {
        self.watch.stops.has_failed_command()
    }

    /// How many evaluations a run has made in spite of its stop, if that is more than a late look explains.
    pub fn ignored_for(self, verdict: &Verdict) -> Option<usize> {
        let standing = self.standing(Some(verdict)).filter(|_| !verdict.was_stopped())?;
        let asked_at = standing.asked_at()?;
        let has_had_time =
            self.is_over() || self.last_evaluation().is_some_and(|last| last > standing.noticed() + TIME_TO_LEAVE);
        verdict.evaluations().checked_sub(asked_at).filter(|&since| since > 1 && has_had_time)
    }

    /// Why the rule could not be armed, or would not judge, under another policy.
    pub fn objection(self, policy: &Policy, is_armed: bool) -> Option<Diagnostic> {
        let (catalog, verdict) = (self.log().catalog(), self.latest());
        let has_evaluated = verdict.is_some_and(|verdict| verdict.evaluations() > 0);
        if let Some(name) = policy.overrides.metric.as_ref().filter(|name| catalog.find(name).is_none())
            && has_evaluated
        {
            let names = catalog.nearest_names(name).into_iter().map(str::to_owned).collect();
            return Some(Diagnostic::MissingName { by: "--metric", name: name.clone(), names });
        }
        let judge = verdict.map(|verdict| verdict.trial(policy.terms()));
        let tried = verdict.zip(judge.as_ref()).map(|(verdict, judge)| verdict.tried(policy.terms(), judge));
        if is_armed { Arming::asked(tried.as_ref(), self.obstacle()).refusal() } else { None }
    }
}

/// Others who guard the job.
impl<'a> Status<'a> {
    /// The strictest living one, or else the last that this run had.
    pub fn guard(self) -> Option<&'a Guard> {
        self.watch.guard()
    }

    pub fn living_guards(self) -> impl Iterator<Item = &'a Guard> {
        self.watch.others.iter().flat_map(|others| others.guards().iter()).filter(|guard| guard.is_alive())
    }

    /// Whether the rule on show is the job's, and changes with it.
    pub fn is_following(self) -> bool {
        self.watch.others.as_ref().is_some_and(|others| others.is_following())
    }

    /// Whether we, or another, will stop the job under the very rule that is on show.
    pub fn is_rule_in_force(self) -> bool {
        let rivals = self.watch.others.as_ref().map_or(0, |others| others.rivals().len());
        let is_armed =
            self.arming() == Arming::On || self.living_guards().filter(|guard| guard.is_armed()).count() > rivals;
        is_armed && self.rule().has_criterion()
    }

    /// The armed guard whose own rule would stop a run soonest, unless the one in force is no later.
    pub fn sooner(self, run: usize) -> Option<(&'a Guard, Verdict<'a>)> {
        let rivals = self.watch.others.as_ref()?.rivals().iter();
        if rivals.len() == 0 || self.is_over() {
            return None;
        }
        let ours = self.verdict(run)?;
        let left = |verdict: &Verdict| match verdict.rule() {
            // It may come at any evaluation.
            rule if rule.auto || rule.prune => 0,
            rule if rule.patience_trips() => verdict.misses_left(),
            _ => usize::MAX,
        };
        rivals
            .filter_map(|(guard, judges)| Some((guard, ours.tried(guard.policy().terms(), judges.get(run)?))))
            .min_by_key(|(_, verdict)| left(verdict))
            .filter(|(_, verdict)| !self.is_rule_in_force() || left(verdict) < left(&ours))
    }
}

/// Time.
impl Status<'_> {
    /// Seconds since the log was written. Our own clock is used where it can be, as it never jumps.
    pub fn age(self) -> Option<f64> {
        let by_file = || Some(self.now.date().duration_since(self.source().modified?).unwrap_or_default());
        self.watch.sightings.grew.map(|grew| self.now.since(grew)).or_else(by_file).map(|age| age.as_secs_f64())
    }

    /// While we watched.
    pub fn has_grown(self) -> bool {
        self.watch.sightings.grew.is_some()
    }

    pub fn last_evaluation(self) -> Option<Instant> {
        self.watch.sightings.arrivals.last().map(|arrival| arrival.0)
    }

    /// From the rows' own times, or else from when they came.
    pub fn seconds_per_evaluation(self, verdict: &Verdict) -> Option<f64> {
        verdict.seconds_per_evaluation().or_else(|| {
            let (first, last) = (self.watch.sightings.arrivals.first()?, self.watch.sightings.arrivals.last()?);
            (last.1 > first.1).then(|| (last.0 - first.0).as_secs_f64() / (last.1 - first.1) as f64)
        })
    }

    /// Whether so long is too long for the log to have had no row, and no evaluation.
    fn is_overdue(self, rows: f64, evaluations: f64) -> bool {
        let pace = |verdict: Verdict| {
            Some((self.seconds_per_evaluation(&verdict)?, verdict.rows() >= 4 * verdict.evaluations()))
        };
        rows.max(evaluations) >= LEAST_STALL
            && match self.latest().and_then(pace) {
                // Where training rows come between evaluations, a silence as long as one is already too long.
                Some((pace, logs_often)) => {
                    evaluations.max(rows) > EVALUATIONS_TO_STALL * pace || (logs_often && rows > pace.max(LEAST_STALL))
                }
                None => rows >= LEAST_STALL,
            }
    }

    /// The one meaning of "stalled": a job that is guarded, or was seen to grow, has gone without
    /// rows or evaluations for longer than it should.
    pub fn stall(self) -> Option<Stall> {
        let silence =
            |last: Option<Instant>| self.now.since(last.unwrap_or(self.watch.news.began().instant())).as_secs_f64();
        let (rows, evaluations) = (silence(self.watch.sightings.grew), silence(self.last_evaluation()));
        let is_expected =
            (self.is_armed() || self.watch.sightings.grew.is_some()) && !self.is_over() && !self.is_stop_asked();
        (is_expected && !self.is_dormant() && !self.is_database() && self.is_overdue(rows, evaluations))
            .then_some(if rows >= LEAST_STALL { Stall::NoRows(rows) } else { Stall::NoEvaluations(evaluations) })
    }

    pub fn activity(self) -> Activity {
        match self.age() {
            _ if self.is_loading() => Activity::Loading,
            _ if self.is_over() => Activity::Finished,
            _ if self.is_missing() || self.log().runs().is_empty() => Activity::Waiting,
            _ if self.stall().is_some() => Activity::Stalled,
            Some(age) if !self.is_overdue(age, 0.0) => Activity::Live,
            _ => Activity::Idle,
        }
    }
}

/// What is wrong, or worth knowing.
impl<'a> Status<'a> {
    /// Why the log cannot be read.
    pub fn problem(self) -> Option<&'a Diagnostic> {
        self.watch.problem.as_ref()
    }

    pub fn record_damage(self) -> Option<&'a Diagnostic> {
        self.watch.others.as_ref()?.guards().damage()
    }

    /// What keeps the job from being judged or stopped as its user expects, other than a refusal to arm.
    pub fn trouble(self) -> Option<Diagnostic> {
        let latest = self.latest();
        let of_guard = || {
            let has_waited = self.now.since(self.watch.news.began().instant()).as_secs_f64() >= LEAST_STALL;
            // A series that a flag names may come with the first evaluation, and no sooner.
            let has_shown_its_series = has_waited
                || latest.is_some_and(|verdict| verdict.catalog().has_candidates() && verdict.run().rows().len() > 1);
            let lost = if let Switch::Lost(why) = &self.watch.switch { Some(why.clone()) } else { None };
            let missing = || self.missing_name().filter(|_| has_shown_its_series);
            let unjudged = || match self.emptiness().filter(|_| has_waited) {
                Some(why @ Diagnostic::NoMetrics(_)) => Some(why),
                _ => (has_waited && latest?.watched().is_none()).then_some(Diagnostic::NoValidation),
            };
            lost.or_else(missing).or_else(unjudged).or_else(|| latest?.caution())
        };
        self.problem()
            .cloned()
            .or_else(|| self.lost_track())
            .or_else(|| if self.is_armed() { of_guard() } else { None })
    }

    /// Why evaluations that the trainer may be writing are not being seen.
    pub fn lost_track(self) -> Option<Diagnostic> {
        match () {
            () if self.is_missing() && !self.log().runs().is_empty() => Some(Diagnostic::FileGone),
            () if self.watch.feed.awaits_rewrite() && self.source().skipped > 1 => Some(Diagnostic::ReplacedByNothing),
            () => self.latest()?.quiet_metric(),
        }
    }

    /// The ways in which rows or evaluations keep being lost.
    pub(in crate::monitor) fn losses(self) -> impl Iterator<Item = Diagnostic> {
        let damaged = self.source().damaged.filter(|&(count, _)| count >= HABIT);
        let replaced =
            self.log().notices().given().find(|&(notice, count, _)| notice == Notice::Replaced && count >= HABIT);
        let replaced = replaced.map(|(notice, count, line)| Diagnostic::Stored { notice, count, line });
        damaged.map(|(count, line)| Diagnostic::Damaged { count, line }).into_iter().chain(replaced)
    }

    /// A series or field that a flag or the trainer names and the log lacks, with the nearest names that it has.
    pub fn missing_name(self) -> Option<Diagnostic> {
        let (log, overrides) = (self.log(), self.overrides());
        let declared = log
            .runs()
            .last()
            .and_then(|run| run.fit().stated().metric.as_deref())
            .filter(|_| overrides.metric.is_none());
        let series = [
            ("--metric", overrides.metric.as_deref()),
            ("its start row", declared),
            ("--train", overrides.train.as_deref()),
        ];
        let mut missing = series
            .into_iter()
            .filter_map(|(by, name)| Some((by, name.filter(|name| log.catalog().find(name).is_none())?)));
        let (by, name) = missing.next().or_else(|| log.missing_fields().next())?;
        let names = log.catalog().nearest_names(name).into_iter().map(str::to_owned).collect();
        Some(Diagnostic::MissingName { by, name: text::printable(name).into_owned(), names })
    }

    /// Why a log that has been read gives nothing to show.
    pub fn emptiness(self) -> Option<Diagnostic> {
        let (log, source) = (self.log(), self.source());
        Some(match source.gap {
            _ if self.problem().is_some() => return self.problem().cloned(),
            _ if !log.runs().is_empty() && log.catalog().ids().next().is_some() => return None,
            _ if self.is_missing() => Diagnostic::NotFound,
            _ if log.notices().count(Notice::SanityCheck) > 0 => return None,
            _ if source.size == 0 => Diagnostic::Empty,
            Some(Gap::UnfinishedDocument) => Diagnostic::UnfinishedDocument,
            Some(Gap::InvalidDocument) => Diagnostic::InvalidDocument,
            _ if source.overlong > 0 => Diagnostic::OnlyLongLines,
            _ if source.skipped == 1 && log.records().count() == 0 => Diagnostic::OnlyHeader,
            gap => Diagnostic::NoMetrics(source.skipped + log.records().count() + usize::from(gap.is_some())),
        })
    }

    /// The files of settings that could not be read. Like [`Self::params`], it has them read.
    pub fn unread_settings(self) -> impl Iterator<Item = Diagnostic> {
        let flaws = self.watch.params.beside(self.log_path()).flaws();
        flaws.map(|(path, flaw)| Diagnostic::UnreadSettings { path: text::path(path), flaw: flaw.clone() })
    }

    /// Whatever was doubted, dropped, replaced or guessed, of the log and its newest run.
    pub fn notices(self) -> Vec<Diagnostic> {
        let (log, source, counts) = (self.log(), self.source(), self.watch.feed.counts());
        let counted = |count: usize, notice: fn(usize) -> Diagnostic| (count > 0).then(|| notice(count));
        let of_run = self.latest().into_iter().flat_map(|verdict| {
            let has_metric = verdict.watched().is_some();
            let notices = [
                verdict.guess(),
                (!has_metric && self.missing_name().is_none()).then_some(Diagnostic::NoValidation),
                verdict.no_direction(),
                verdict.doubt(),
                verdict.plan_flaw(),
                (has_metric && log.runs().len() > 1 && verdict.evaluations() == 0).then_some(Diagnostic::NoEvaluation),
                verdict.added().is_open().then_some(Diagnostic::OpenRow),
            ];
            notices.into_iter().flatten().chain(verdict.readings()).collect::<Vec<_>>()
        });
        let of_source = [
            source.damaged.map(|(count, line)| Diagnostic::Damaged { count, line }),
            counted(source.overlong, Diagnostic::LongLines),
            matches!(source.gap, Some(Gap::UnfinishedRecord | Gap::ProgressBar))
                .then_some(Diagnostic::UnfinishedRecord),
            self.watch.feed.awaits_rewrite().then_some(Diagnostic::Rewriting),
            self.lost_track(),
            log.hints().has_several_writers().then_some(Diagnostic::SeveralWriters),
            counted(counts.replacements, Diagnostic::Replacements),
            counted(counts.rotations, Diagnostic::Rotations),
            self.record_damage().cloned(),
            self.weights_warning().cloned(),
        ];
        let stored = log.notices().given().map(|(notice, count, line)| Diagnostic::Stored { notice, count, line });
        of_run.chain(of_source.into_iter().flatten()).chain(stored).chain(self.unread_settings()).collect()
    }
}
