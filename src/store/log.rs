//! A log's runs: whether an entry counts, which run it joins, and what the trainer's announcements do.

mod routine;

use std::sync::Arc;

use super::plan::NoticedPlan;
use super::run::{Intake, Outcome};
use super::run_index::RunIndex;
use super::{Added, Ending, Notice, Notices, Params, Processes, RecordNumber, Run};
use crate::format::{Announcement, Declaration, Entry, EntryReader, Keys, Origin, Record, Totals, Void, Wording};
use crate::limits;
use crate::naming::{self, Catalog, Company, Overrides, SeriesId, Track};

/// What one reading of a log has shown that the next must know from its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// Writers take turns in it, and so many points may lag behind before a step back is believed.
    turn: usize,
    /// A series whose numbers were not converted could be judged.
    needs_every_number: bool,
}

impl Hints {
    pub fn new(needs_every_number: bool) -> Self {
        Self { turn: 0, needs_every_number }
    }

    pub fn needs_every_number(self) -> bool {
        self.needs_every_number
    }

    pub fn has_several_writers(self) -> bool {
        self.turn > 0
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Reading {
    #[default]
    Going,
    /// It must be read again, under new hints.
    Outdated,
    /// It has more runs or series than the limits allow.
    Full,
}

#[derive(Clone)]
pub struct Log {
    reader: EntryReader,
    /// Kept for its buffers.
    entry: Option<Box<Entry>>,
    routine: routine::Routine,
    catalog: Catalog,
    index: RunIndex,
    notices: Notices,
    /// The last record, not counting a row that may yet grow.
    records: RecordNumber,
    /// How the whole job was said to be over, and by which record.
    ending: Option<(Ending, RecordNumber)>,
    processes: Processes,
    plan: NoticedPlan,
    /// The rank whose rows count.
    rank: Option<f64>,
    series_in_all_runs: usize,
    /// By series: whether any of its numbers was passed over.
    unread: Vec<bool>,
    hints: Hints,
    reading: Reading,
}

impl Log {
    /// Of `overrides`, only `x` and `by` are used. `file_stem` may say what the series' own names do not.
    pub fn new(keys: Keys, overrides: &Overrides, file_stem: &str, hints: Hints) -> Self {
        Self {
            reader: EntryReader::new(keys, overrides),
            entry: None,
            routine: Default::default(),
            catalog: Catalog::new(file_stem),
            index: RunIndex::default(),
            notices: Notices::default(),
            records: RecordNumber::default(),
            ending: None,
            processes: Processes::default(),
            plan: NoticedPlan::default(),
            rank: None,
            series_in_all_runs: 0,
            unread: Vec::new(),
            hints,
            reading: Reading::Going,
        }
    }

    /// A copy that goes on with the records of another file.
    pub fn continued(&self, keys: Keys, hints: Hints) -> Self {
        let mut log = Self { hints, reading: Reading::Going, routine: Default::default(), ..self.clone() };
        log.reader.switch_keys(keys);
        log
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// In order of first row.
    pub fn runs(&self) -> &[Run] {
        self.index.runs()
    }

    pub fn notices(&self) -> &Notices {
        &self.notices
    }

    pub fn records(&self) -> RecordNumber {
        self.records
    }

    /// How the trainer said that the whole job is over, and in which record.
    pub fn ending(&self) -> Option<(Ending, RecordNumber)> {
        // Among bags, a bare acknowledgement may be one bag's, with others to come.
        self.ending.filter(|(ending, _)| *ending == Ending::Finished || !self.has_bags())
    }

    pub fn processes(&self) -> &Processes {
        &self.processes
    }

    /// The record in which a trainer's process exited and its status, if nothing has come since.
    pub fn exit(&self) -> Option<(RecordNumber, u8)> {
        self.processes.exit().filter(|&(record, _)| record == self.records)
    }

    pub fn hints(&self) -> Hints {
        self.hints
    }

    #[inline]
    pub fn is_outdated(&self) -> bool {
        self.reading == Reading::Outdated
    }

    /// The rest of the log is not read.
    pub fn is_full(&self) -> bool {
        self.reading == Reading::Full
    }

    /// Rows have a rank, and none so far has rank 0.
    pub fn lacks_rank_zero(&self) -> bool {
        self.rank.is_some_and(|rank| rank != 0.0)
    }

    /// The field that tells bags apart, once one has been seen.
    pub fn bag_field(&self) -> Option<&str> {
        self.reader.bag_field()
    }

    pub fn has_bags(&self) -> bool {
        self.bag_field().is_some() || self.index.ids_interleave()
    }

    /// Whether a bag competes with the others, unlike a fold or a member of an ensemble.
    pub fn is_trial(&self, run: &Run) -> bool {
        let is_named_so = match self.bag_field() {
            Some(field) => naming::is_trial(field),
            None => self.reader.has_trial_ids(),
        };
        run.name().is_some() && (is_named_so || run.fit().is_trial() || run.first_fit().is_trial())
    }

    /// What the log says of a run's hyperparameters, in a fixed number of layers. The first to name one counts.
    pub fn params<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a Params> {
        let (first, last) = (run.first_fit(), run.fit());
        // The last start may have been the next run's, or the whole job's.
        let fits = match () {
            () if run.is_superseded() => [first, first],
            () if first.is_trial() && !last.is_trial() => [first, last],
            () => [last, first],
        };
        let noticed = self.index.headings().layers(run.settings(), run.is_superseded());
        fits.into_iter().map(Declaration::params).chain(noticed)
    }

    /// The flags that name a field which the log has not shown, with that name.
    pub fn missing_fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.reader.missing_fields()
    }

    /// For the runs whose rows follow.
    pub fn notice_plan(&mut self, totals: Totals) {
        self.plan.notice(totals);
    }

    /// The newest point of a run's series was known before the log was written again.
    pub fn mark_known(&mut self, run: usize, id: SeriesId) {
        self.index.run_mut(run).mark_known(id);
    }

    #[inline(always)]
    pub fn add(&mut self, record: &Record) {
        if self.reading == Reading::Going && !self.follow_routine(record) {
            self.add_in_full(record);
        }
    }

    #[inline(never)]
    fn add_in_full(&mut self, record: &Record) {
        let number = self.records.next();
        if !record.is_open {
            self.records = number;
        }
        let mut entry = self.entry.take().unwrap_or_default();
        self.reader.read(record, &mut self.catalog, &mut entry);
        let mut routine_run = None;
        if self.admits(&entry) {
            if entry.totals != Totals::default() && !matches!(entry.announcement, Some(Announcement::Start(_))) {
                self.notice_plan(entry.totals);
            }
            if entry.void.is_none() && self.take(&entry, record, number, &mut routine_run).is_none() {
                self.reading = Reading::Full;
            }
            if let Some(announcement) = &entry.announcement {
                self.obey(announcement, &entry, number);
            } else if (entry.has_settings || entry.is_settings) && !record.is_open {
                self.take_settings(&entry, record, number);
            }
        }
        self.entry = Some(entry);
        self.learn_routine(record, routine_run);
    }

    #[inline]
    fn admits(&mut self, entry: &Entry) -> bool {
        let line = entry.stamp.line;
        if entry.is_over_limit {
            self.notices.add(Notice::OverLimit, line);
        }
        if entry.void == Some(Void::SanityCheck) {
            self.notices.add(Notice::SanityCheck, line);
            return false;
        }
        let Some(rank) = entry.rank.filter(|_| entry.has_values() || self.rank.is_some()) else { return true };
        if rank == 0.0 && self.lacks_rank_zero() {
            // Another rank wrote first, and stood in until now.
            (self.index, self.series_in_all_runs, self.rank) = (self.index.emptied(), 0, None);
            self.notices.add(Notice::OtherRank, line);
        }
        let is_judged = rank == *self.rank.get_or_insert(rank);
        if !is_judged {
            self.notices.add(Notice::OtherRank, line);
        }
        is_judged
    }

    /// `None` past a limit. Sets `routine_run` if the next row may well be like this one.
    #[inline]
    fn take(
        &mut self,
        entry: &Entry,
        record: &Record,
        number: RecordNumber,
        routine_run: &mut Option<usize>,
    ) -> Option<()> {
        if !entry.has_values() {
            if let Some(at) = self.index.last_run().filter(|_| entry.stamp.wording == Wording::Plain) {
                self.index.run_mut(at).give_epoch(&entry.stamp, number);
                // A document has its plan after its rows. A heading has the plan of the rows to come.
                if record.origin == Origin::Row && entry.totals != Totals::default() {
                    self.index.run_mut(at).set_plan(self.plan.totals(), number);
                }
            }
            return Some(());
        }
        let ids = || entry.points.iter().map(|&(id, _)| id).chain(entry.unread.iter().copied());
        if entry.stamp.wording == Wording::Recap && !self.may_bring_news(entry) {
            if ids().any(|id| self.catalog.track(id) == Some(Track::Evaluation)) {
                self.notices.add(Notice::Repeated, entry.stamp.line);
            }
            return Some(());
        }
        let is_known_unread = |id: &SeriesId| self.unread.get(id.index()) == Some(&true);
        if entry.points.iter().any(|&(id, _)| self.catalog.track(id).is_none())
            || !entry.unread.iter().all(is_known_unread)
        {
            let company = match record.origin {
                Origin::Row if number.count() > 1 => Company::Writer,
                Origin::Console(_) => Company::Line,
                _ => Company::Chance,
            };
            self.use_series(entry, company);
        }
        let runs = self.runs().len();
        let mut at = self.index.run_of(&entry.bag, &entry.run_id, &self.catalog, number)?;
        if at == runs && at > 0 && !entry.run_id.is_empty() && !self.has_bags() {
            self.notices.add(Notice::NewId, entry.stamp.line);
        }
        let mut intake = Intake {
            catalog: &self.catalog,
            notices: &mut self.notices,
            record: number,
            added: if record.is_open { Added::Open(RecordNumber::default()) } else { Added::By(number) },
            turn: self.hints.turn,
            longer_turn: None,
        };
        let mut width = self.index.runs()[at].width();
        let outcome = self.index.run_mut(at).take(&entry.stamp, &entry.points, &mut intake);
        *routine_run = matches!(outcome, Outcome::Routine).then_some(at);
        if let Outcome::NewRun(handover) = outcome {
            intake.notices.add(Notice::Restarted, entry.stamp.line);
            (at, width) = (self.index.begin_again(number)?, 0);
            let run = self.index.run_mut(at);
            run.take_over(*handover, &mut intake);
            let _ = run.take(&entry.stamp, &entry.points, &mut intake);
        }
        let longer_turn = intake.longer_turn;
        self.allow_turn(longer_turn);
        if self.runs().len() > runs {
            self.plan.begin_run();
        }
        self.index.run_mut(at).set_plan(self.plan.totals(), number);
        let run = &self.index.runs()[at];
        if run.ending().is_none() {
            self.ending = None;
        }
        self.series_in_all_runs += run.width() - width;
        (self.series_in_all_runs <= limits::SERIES_IN_ALL_RUNS).then_some(())
    }

    /// Call once the row's values have been taken.
    fn take_settings(&mut self, entry: &Entry, record: &Record, number: RecordNumber) {
        if entry.is_settings && !entry.unread.is_empty() {
            self.require_every_number();
        }
        let (read, position) = (|| self.reader.settings(record, entry), entry.stamp.position);
        let is_measured =
            || position.is_known() || entry.points.iter().any(|&(id, _)| self.catalog.meaning(id).is_metric());
        match self.index.last_run() {
            _ if record.origin == Origin::Settings => self.index.store_settings(&read()),
            _ if entry.is_settings => self.index.add_heading(&read(), &entry.bag, &entry.run_id, number),
            // {"event": "best", "val_loss": 0.4, "params": {"lr": 0.1}}
            _ if entry.stamp.wording == Wording::Recap && is_measured() => {}
            Some(at) if entry.has_values() && entry.void.is_none() && is_measured() => {
                self.index.run_mut(at).settings_mut().take_row(read)
            }
            // {"step": 900, "params": {"norm": 31.7}}
            _ if position.epoch().into_iter().chain(position.step()).any(|count| count > 1.0) => {}
            _ => self.index.add_heading(&read(), &entry.bag, &entry.run_id, number),
        }
    }

    /// Writers have been seen to take longer turns than this reading allowed for.
    #[inline]
    fn allow_turn(&mut self, longer_turn: Option<usize>) {
        if let Some(turn) = longer_turn {
            (self.hints.turn, self.reading) = (2 * turn.max(self.hints.turn) + 2, Reading::Outdated);
        }
    }

    /// A reminder names no new series and no new run, unless it may be an evaluation's only report.
    fn may_bring_news(&self, entry: &Entry) -> bool {
        let has_evaluations = || self.catalog.ids().any(|id| self.catalog.track(id) == Some(Track::Evaluation));
        let is_evaluation = |&(id, _): &(SeriesId, f64)| match self.catalog.track(id) {
            Some(track) => track == Track::Evaluation,
            None => self.catalog.meaning(id).is_held_out_metric() && !has_evaluations(),
        };
        entry.stamp.position.is_known()
            && entry.stamp.precision == Default::default()
            && entry.points.iter().any(is_evaluation)
    }

    #[cold]
    fn use_series(&mut self, entry: &Entry, company: Company) {
        let mut ids: Vec<_> = entry.points.iter().map(|&(id, _)| id).chain(entry.unread.iter().copied()).collect();
        ids.sort_unstable();
        self.catalog.use_series(&ids, company);
        for id in &entry.unread {
            self.unread.resize(self.unread.len().max(id.index() + 1), false);
            self.unread[id.index()] = true;
        }
        if entry.unread.iter().any(|&id| self.catalog.evidence(id).is_some()) {
            self.require_every_number();
        }
    }

    fn require_every_number(&mut self) {
        if !std::mem::replace(&mut self.hints.needs_every_number, true) {
            self.reading = Reading::Outdated;
        }
    }

    /// Whether its trainer has shown that it looks for the stop file.
    pub fn has_listener(&self) -> bool {
        self.processes.has_id() || self.runs().iter().any(|run| run.ending() == Some(Ending::Stopped))
    }

    /// Call at the end of what there is. Until then, a first series may yet give way to a better clock.
    pub fn require_clock(&mut self) {
        if self.catalog.clock().is_some_and(|clock| self.unread.get(clock.index()) == Some(&true)) {
            self.require_every_number();
        }
    }

    #[cold]
    fn obey(&mut self, announcement: &Announcement, entry: &Entry, number: RecordNumber) {
        let owner = if entry.bag.is_empty() && self.index.ids_interleave() { &entry.run_id } else { &entry.bag };
        let concerned = match announcement {
            Announcement::Start(fit) => return self.start(fit, entry, number),
            Announcement::Exit(row) => return self.processes.end(row, number),
            _ if !owner.is_empty() => Vec::from_iter(
                self.runs().iter().rposition(|run| run.name().is_some_and(|name| name.as_bytes() == owner)),
            ),
            Announcement::Reset | Announcement::Summary | Announcement::End => self.index.newest_runs(),
            _ => Vec::from_iter(self.index.last_run()),
        };
        let ending = match announcement {
            Announcement::Stopped => Some(Ending::Stopped),
            Announcement::Summary | Announcement::End => Some(Ending::Finished),
            _ => None,
        };
        // One fold's summary does not end a job that has others to come.
        let is_for_job = owner.is_empty() && !(*announcement == Announcement::Summary && self.has_bags());
        if let Some(ending) = ending.filter(|_| is_for_job) {
            self.ending = Some((self.ending().map_or(ending, |(first, _)| first), number));
        }
        for at in concerned {
            let run = self.index.run_mut(at);
            match (announcement, ending) {
                (_, Some(ending)) => run.end(ending, number),
                (Announcement::Checkpoint(path), _) => run.add_checkpoint(entry.stamp.position, path.clone(), number),
                (Announcement::Section, _) => run.begin_section(number),
                (Announcement::Purge, _) => {
                    let (catalog, notices) = (&self.catalog, &mut self.notices);
                    let mut intake =
                        Intake { catalog, notices, record: number, added: Added::Earlier, turn: 0, longer_turn: None };
                    if !run.purge(&entry.stamp, &mut intake) && self.index.begin_again(number).is_none() {
                        self.reading = Reading::Full;
                    }
                }
                _ => run.reset(number),
            }
        }
    }

    /// A start with a bag's field is that bag's alone.
    fn start(&mut self, fit: &Declaration, entry: &Entry, number: RecordNumber) {
        self.ending = None;
        self.processes.start(fit, number);
        if fit.stated().metric.as_ref().is_some_and(|metric| !Overrides::default().may_judge_by(metric, false)) {
            self.require_every_number();
        }
        let is_for_job = entry.bag.is_empty();
        if is_for_job {
            let is_new_run = fit.resume() == Some(false) && !fit.is_same_fit(self.index.fit());
            let fit = self.index.declare(fit);
            if !is_new_run {
                // A trial speaks for itself, and one that has ended stays so when its sweep is restored.
                let mut runs = self.index.newest_runs();
                runs.retain(|&at| self.runs()[at].name().is_none() || !self.runs()[at].fit().is_trial());
                return runs.into_iter().for_each(|at| self.index.run_mut(at).start(fit.clone(), number));
            }
            self.index.supersede_all(&self.catalog, number);
        }
        let Some(at) = self.index.run_of(&entry.bag, &entry.run_id, &self.catalog, number) else {
            return self.reading = Reading::Full;
        };
        let run = &self.index.runs()[at];
        let is_same_fit = fit.is_same_fit(run.fit());
        let is_new_run = fit.resume() == Some(false) && !is_same_fit && !run.rows().is_empty();
        let fit = if is_same_fit { fit.clone().over(run.fit()) } else { fit.clone() };
        let fit = Arc::new(fit.within(self.index.fit()));
        match if is_new_run { self.index.begin_again(number) } else { Some(at) } {
            Some(at) => self.index.run_mut(at).start(fit, number),
            None => self.reading = Reading::Full,
        }
    }
}
