//! A log's rows, sorted into runs.

use rustc_hash::FxHashMap;

use super::history::{Arrival, StepBack};
use super::row::{Row, RowReader};
use super::{Catalog, Checkpoint, Ending, Evidence, Notice, Notices, Overrides, Position, Run, SeriesId};
use crate::format::{Field, Keys, Origin, Record};
use crate::words::{Control, Mode, Split};
use crate::{limits, text};

#[derive(Clone)]
pub struct Log {
    pub catalog: Catalog,
    /// In order of first row.
    pub runs: Vec<Run>,
    pub notices: Notices,
    /// Records taken so far, not counting a row that may yet grow.
    pub records: u64,
    /// The field that tells bags apart, once one has been seen.
    pub bag_field: Option<String>,
    /// The trainer has said that the whole job is over.
    pub ending: Option<Ending>,
    /// The number of the record that last said so.
    pub ended_at: u64,
    /// It has more runs or series than the limits allow, and the rest is not read.
    pub is_full: bool,
    overrides: Overrides,
    /// The inferred metric, once a stop may depend on it.
    pinned: Option<String>,
    reader: RowReader,
    /// Kept for its buffer.
    row: Option<Box<Row>>,
    /// The newest run of each bag or run id, and of rows with neither.
    newest: FxHashMap<Owner, usize>,
    /// The owner of the last row, and its run.
    last: Option<(Owner, usize)>,
    ids_interleave: bool,
    series_slots: usize,
    rank: Option<f64>,
    console: Console,
}

/// Whose a row is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Owner {
    bag: Vec<u8>,
    run_id: Vec<u8>,
}

/// What earlier lines of console text said about the ones to come.
#[derive(Clone, Default)]
struct Console {
    position: Position,
    bag: Vec<u8>,
    next_is_recap: bool,
}

fn write_field(record: Record, field: Option<Field>, out: &mut Vec<u8>) {
    use std::io::Write;
    out.clear();
    match field {
        Some(Field::Number { value, .. }) if (0.0..10.0).contains(&value) && value.fract() == 0.0 => {
            out.push(b'0' + value as u8)
        }
        Some(Field::Number { value, .. }) => drop(write!(out, "{value}")),
        Some(text) => out.extend_from_slice(record.text(text).unwrap_or_default()),
        None => {}
    }
}

impl Log {
    /// `file_split` is the split that the file's name gives.
    pub fn new(keys: Keys, overrides: Overrides, file_split: Option<Split>) -> Self {
        Self {
            catalog: Catalog::new(file_split),
            runs: Vec::new(),
            notices: Notices::default(),
            records: 0,
            bag_field: None,
            ending: None,
            ended_at: 0,
            is_full: false,
            reader: RowReader::new(keys, &overrides),
            overrides,
            pinned: None,
            row: None,
            newest: FxHashMap::default(),
            last: None,
            ids_interleave: false,
            series_slots: 0,
            rank: None,
            console: Console::default(),
        }
    }

    /// Goes on with records from another file.
    pub fn switch_keys(&mut self, keys: Keys) {
        self.reader = RowReader::new(keys, &self.overrides);
    }

    pub fn overrides(&self) -> &Overrides {
        &self.overrides
    }

    /// Watches another series, or in another direction, from now on.
    pub fn watch(&mut self, metric: Option<String>, mode: Option<Mode>) {
        if metric != self.overrides.metric {
            self.pinned = None;
        }
        (self.overrides.metric, self.overrides.mode) = (metric, mode);
        self.choose_again();
    }

    /// Keeps an inferred metric whatever series appear later, or lets it go.
    pub fn pin(&mut self, metric: Option<String>) {
        if metric != self.pinned {
            self.pinned = metric;
            self.choose_again();
        }
    }

    pub fn pinned(&self) -> Option<&String> {
        self.pinned.as_ref()
    }

    fn settled(&self) -> Overrides {
        Overrides { metric: self.overrides.metric.clone().or_else(|| self.pinned.clone()), ..self.overrides.clone() }
    }

    fn choose_again(&mut self) {
        let before = self.catalog.choice.watched;
        self.catalog.choose(&self.settled());
        self.after_choosing(before);
    }

    fn after_choosing(&mut self, watched_before: Option<SeriesId>) {
        let higher_is_better = self.mode() == Some(Mode::Max);
        let is_changed = watched_before != self.catalog.choice.watched;
        for run in &mut self.runs {
            run.higher_is_better = higher_is_better;
            if is_changed {
                (run.unchanged, run.arrived_at, run.back_to_back, run.has_left_nan) = (0, 0, 0, false);
            }
        }
    }

    pub fn metric(&self) -> Option<&str> {
        self.catalog.choice.watched.map(|id| self.catalog.name(id))
    }

    /// Of the watched series or, with none, of the training series.
    pub fn mode(&self) -> Option<Mode> {
        let choice = self.catalog.choice;
        self.overrides.mode.or_else(|| self.catalog.entry(choice.watched.or(choice.train)?).meaning.mode)
    }

    /// Why the inferred metric is only a guess, if it is.
    pub fn doubt(&self) -> Option<String> {
        let watched = self.catalog.choice.watched.filter(|_| self.overrides.metric.is_none())?;
        let name = self.catalog.name(watched);
        let is_per_batch = self
            .runs
            .last()
            .is_some_and(|run| run.back_to_back > 0 && 2 * run.back_to_back >= run.count(Some(watched)));
        let why = match (self.catalog.choice.rival, self.catalog.evidence(watched)) {
            (Some(rival), _) => format!("{name} and {} have an equal claim to be watched", self.catalog.name(rival)),
            (_, Some(Evidence::Test)) => format!("{name} is named as a test series, not a validation one"),
            (_, Some(Evidence::Unmarked)) => format!("nothing says that {name} is a validation series"),
            _ if is_per_batch => {
                format!("{name} comes several times in a row within an epoch, as values for single batches do")
            }
            _ if self.rank.is_some_and(|rank| rank != 0.0) => "no row is from rank 0".to_owned(),
            _ => return None,
        };
        Some(format!("{why}; to confirm it, pass --metric {}", shlex::try_quote(name).unwrap_or_default()))
    }

    /// The flags that name a field which the log has not shown.
    pub fn missing_fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let given = [("--x", &self.overrides.x, self.reader.has_x), ("--by", &self.overrides.by, self.reader.has_by)];
        given.into_iter().filter_map(|(flag, name, is_seen)| Some((flag, name.as_deref().filter(|_| !is_seen)?)))
    }

    /// Whether it holds more than settings.
    pub fn has_data(&self) -> bool {
        let choice = self.catalog.choice;
        let has_curve = |run: &Run| run.frontier.is_known() || run.count(choice.pace) > 1;
        choice.watched.or(choice.train).is_some() || self.runs.iter().any(has_curve)
    }

    pub fn has_bags(&self) -> bool {
        self.bag_field.is_some() || self.ids_interleave
    }

    /// Whether `later`, read from a file that took this log's place, goes on where this one stopped.
    pub fn is_continued_by(&self, later: &Self) -> bool {
        let (Some(next), choice) = (later.runs.first(), self.catalog.choice) else { return false };
        let Some(run) = self.runs.iter().rfind(|run| run.name == next.name) else { return false };
        let mut orders = [choice.watched, choice.train, choice.pace]
            .into_iter()
            .flatten()
            .filter_map(|id| {
                let first = next.position(next.get(later.catalog.find(self.catalog.name(id))?)?, 0);
                first.compare(run.get(id)?.last)
            })
            .peekable();
        orders.peek().is_some() && orders.all(std::cmp::Ordering::is_gt)
    }

    /// `is_open` marks a last row that may yet grow.
    #[inline]
    pub fn add(&mut self, record: Record, is_open: bool) {
        self.records += u64::from(!is_open);
        let mut row = self.row.take().unwrap_or_default();
        self.reader.read(record, &mut self.catalog, &mut row);
        if !self.is_full && self.admits(&row) {
            self.route(&mut row, record, if is_open { 0 } else { self.records });
        }
        self.row = Some(row);
    }

    #[inline]
    fn admits(&mut self, row: &Row) -> bool {
        if row.is_over_limit {
            self.notices.add(Notice::OverLimit);
        }
        if row.is_sanity_check {
            self.notices.add(Notice::SanityCheck);
            return false;
        }
        let Some(rank) = row.rank.filter(|_| !row.values.is_empty() || self.rank.is_some()) else { return true };
        if rank == 0.0 && self.rank.is_some_and(|judged| judged != 0.0) {
            // Another rank wrote first, and stood in until now.
            (self.runs, self.newest, self.last, self.series_slots, self.rank) = Default::default();
            self.notices.add(Notice::OtherRank);
        }
        let is_judged = rank == *self.rank.get_or_insert(rank);
        if !is_judged {
            self.notices.add(Notice::OtherRank);
        }
        is_judged
    }

    #[inline]
    fn route(&mut self, row: &mut Row, record: Record, serial: u64) {
        let mut is_inherited = !row.position.is_known();
        let is_console = !matches!(record.origin, Origin::Row | Origin::Store);
        if is_console {
            self.follow_console(row, record);
        }
        match row.control {
            None | Some(Control::Recap) if row.values.is_empty() => return self.give_epoch(row.position),
            None => {}
            Some(Control::Recap) => {}
            Some(Control::Settings) => return,
            Some(control) => return self.obey(control, row, record),
        }
        let is_recap = row.control.is_some();
        if !is_recap && row.values.iter().any(|&(id, _)| !self.catalog.is_used(id)) {
            self.use_series(row);
        }
        let Some(mut at) = self.run_of(row, record, is_console) else { return };
        let choice = self.catalog.choice;
        let mut arrival = Arrival {
            position: row.position,
            is_inherited,
            time: row.time,
            values: &row.values,
            origin: record.origin,
            serial,
            watched: None,
            training: None,
        };
        arrival.find_anchors(choice);
        let run = &self.runs[at];
        if !arrival.position.is_known() {
            arrival.position = run.frontier;
        } else if arrival.position.epoch.is_nan()
            && arrival.position.step == run.frontier.epoch
            && arrival.position.step < run.frontier.step
            && arrival.training.is_none()
        {
            // MMEngine puts the epoch in the step field of its validation rows.
            (arrival.position, is_inherited) = (run.frontier, false);
        }
        arrival.is_inherited = is_inherited;

        let is_closed = run.ending.is_some() && arrival.training.is_none();
        let step_back = run.step_back(&arrival, choice);
        let goes_on = || run.is_advanced_by(&arrival) && (is_recap || run.last_training_row.is_none());
        let starts_again = matches!(step_back, Some(StepBack::Restart));
        if (is_recap && (is_inherited || step_back.is_some() || !goes_on()))
            || (is_closed && !starts_again && !goes_on())
        {
            return if arrival.watched.is_some() {
                self.notices.add(Notice::Repeated)
            };
        }
        if is_recap {
            self.use_series(row);
        }
        // With no positions, only an ending tells one training from the next.
        let follows_ending = self.runs[at].ending.is_some() && !arrival.position.is_known();
        if starts_again || follows_ending {
            self.notices.add(Notice::Restarted);
            let Some(new) = self.begin_again(at) else { return };
            at = new;
        }
        if !self.reserve(at, &row.values) {
            return;
        }
        let run = &mut self.runs[at];
        match step_back {
            Some(StepBack::Reprint) => return self.notices.add(Notice::Repeated),
            Some(StepBack::Late(after)) => return run.insert(&arrival, after, choice, &mut self.notices),
            Some(StepBack::Resume(stepped)) => {
                run.rewind(stepped, arrival.position, choice);
                self.notices.add(Notice::Resumed);
            }
            Some(StepBack::Restart) | None => {}
        }
        (run.ending, self.ending) = (None, None);
        run.append(&arrival, choice, &mut self.notices);
    }

    #[cold]
    fn use_series(&mut self, row: &Row) {
        let before = self.catalog.choice.watched;
        self.catalog.use_series(row.values.iter().map(|&(id, _)| id), &self.settled());
        if before != self.catalog.choice.watched {
            self.after_choosing(before);
        }
    }

    /// Console text gives an epoch or a fold once, as a heading over the lines that follow.
    fn follow_console(&mut self, row: &mut Row, record: Record) {
        let console = &mut self.console;
        let announces = record.origin == Origin::Recap && record.fields.is_empty();
        if std::mem::replace(&mut console.next_is_recap, announces) {
            row.control = Some(Control::Recap);
        }
        let own = row.position;
        row.position = match (own.epoch(), own.step()) {
            (Some(_), _) => own,
            (None, Some(step)) => Position { step, ..console.position },
            (None, None) => console.position,
        };
        if row.control.is_none() {
            console.position = row.position;
            if row.bag.is_some() {
                write_field(record, row.bag, &mut console.bag);
                self.bag_field.get_or_insert_with(|| "fold".to_owned());
            }
        }
    }

    /// Event files log the epoch as a value of its own, after the others of that step.
    fn give_epoch(&mut self, position: Position) {
        if let Some((_, at)) = self.last
            && let Some(epoch) = position.epoch()
        {
            let run = &mut self.runs[at];
            if run.rows.last.step == position.step && run.rows.last.epoch.is_nan() {
                run.rows.set_last_epoch(epoch);
                run.frontier = run.rows.last;
                run.has_fractional_epochs |= epoch.fract() != 0.0;
            }
        }
    }

    fn obey(&mut self, control: Control, row: &Row, record: Record) {
        let mut bag = Vec::new();
        write_field(record, row.bag.or(row.run_id.filter(|_| self.ids_interleave)), &mut bag);
        let (watched, last) = (self.catalog.choice.watched, self.last.as_ref().map(|last| last.1));
        let concerned: Vec<usize> = match control {
            _ if !bag.is_empty() => self
                .runs
                .iter()
                .rposition(|run| run.name.as_ref().is_some_and(|name| name.as_bytes() == bag))
                .into_iter()
                .collect(),
            Control::Checkpoint => last.into_iter().collect(),
            _ => self.newest.values().copied().collect(),
        };
        let ending = match control {
            Control::Stopped => Some(Ending::Stopped),
            Control::End => Some(Ending::Finished),
            _ => None,
        };
        if bag.is_empty() && (ending.is_some() || control == Control::Start) {
            self.ending = ending.map(|ending| self.ending.unwrap_or(ending));
            self.ended_at = self.records;
        }
        for at in concerned {
            let run = &mut self.runs[at];
            let evaluations = run.count(watched);
            match control {
                Control::Checkpoint => {
                    run.checkpoints.extend(row.path.and_then(|path| record.text(path)).map(|path| Checkpoint {
                        position: row.position,
                        evaluations,
                        row: run.rows.len().saturating_sub(1),
                        path: String::from_utf8_lossy(path).into_owned(),
                    }))
                }
                Control::Reset if run.resets.last() != Some(&evaluations) => run.resets.push(evaluations),
                // Nothing else would tell the next training from this one.
                Control::Start if !run.frontier.is_known() && evaluations > 0 => run.ending = Some(Ending::Finished),
                // What was logged before a new start must not stop it.
                Control::Start => (run.ending, run.arrived_at) = (None, 0),
                _ => run.ending = run.ending.or(ending),
            }
        }
    }

    /// The run that a row belongs to, begun if need be. `None` past the limit.
    #[inline]
    fn run_of(&mut self, row: &Row, record: Record, is_console: bool) -> Option<usize> {
        let has_owner = row.bag.is_some() || row.run_id.is_some() || (is_console && !self.console.bag.is_empty());
        match &self.last {
            // A row without the run id is taken to belong to the run that gave the last.
            Some((last, at)) if !has_owner && last.bag.is_empty() => Some(*at),
            _ => self.run_of_owner(row, record, is_console),
        }
    }

    fn run_of_owner(&mut self, row: &Row, record: Record, is_console: bool) -> Option<usize> {
        let (mut owner, previous) = self.last.take().map_or((Owner::default(), None), |(owner, at)| (owner, Some(at)));
        write_field(record, row.bag, &mut owner.bag);
        write_field(record, row.run_id, &mut owner.run_id);
        if is_console && owner.bag.is_empty() {
            owner.bag.clone_from(&self.console.bag);
        }
        if let Some(bag) = row.bag.filter(|_| self.bag_field.is_none()) {
            self.bag_field = Some(self.reader.key_name(bag));
        }
        let at = match self.newest.get(&owner) {
            Some(&at) if previous == Some(at) || !self.runs[at].is_superseded => at,
            Some(&at) => {
                self.interleave_ids();
                at
            }
            None => self.begin(&owner, previous)?,
        };
        self.last = Some((owner, at));
        Some(at)
    }

    /// Runs whose ids take turns are alive together, so each needs a stop file of its own.
    fn interleave_ids(&mut self) {
        self.ids_interleave = true;
        for (owner, &at) in &self.newest {
            (self.runs[at].name, self.runs[at].is_superseded) = (self.name_of(owner), false);
        }
    }

    fn name_of(&self, owner: &Owner) -> Option<String> {
        let id = if self.ids_interleave { &owner.run_id[..] } else { &[] };
        let parts: Vec<_> =
            [id, &owner.bag].into_iter().filter(|part| !part.is_empty()).map(String::from_utf8_lossy).collect();
        (!parts.is_empty()).then(|| parts.join("/"))
    }

    fn begin(&mut self, owner: &Owner, previous: Option<usize>) -> Option<usize> {
        let (name, choice) = (self.name_of(owner), self.catalog.choice);
        // Settings logged before the first named row are no run of their own.
        let is_preamble = |run: &Run| {
            self.runs.len() == 1 && !run.frontier.is_known() && run.count(choice.watched) + run.count(choice.train) == 0
        };
        if previous.is_some_and(|at| is_preamble(&self.runs[at])) && self.newest.remove(&Owner::default()).is_some() {
            self.runs.clear();
        }
        self.is_full |= self.runs.len() >= limits::RUNS;
        if self.is_full {
            return None;
        }
        if let Some(old) = self.runs.iter_mut().rfind(|run| run.name == name) {
            old.is_superseded = true;
        }
        self.runs.push(Run { name, higher_is_better: self.mode() == Some(Mode::Max), ..Run::default() });
        self.newest.insert(owner.clone(), self.runs.len() - 1);
        Some(self.runs.len() - 1)
    }

    fn begin_again(&mut self, old: usize) -> Option<usize> {
        let (owner, _) = self.last.take()?;
        let at = self.begin(&owner, None).unwrap_or(old);
        self.last = Some((owner, at));
        (at != old).then_some(at)
    }

    /// Makes room in a run for the row's series. Returns false past the limit.
    #[inline]
    fn reserve(&mut self, at: usize, values: &[(SeriesId, f64)]) -> bool {
        let series = &mut self.runs[at].series;
        if values.iter().any(|(id, _)| id.index() >= series.len()) {
            let needed = values.iter().map(|(id, _)| id.index() + 1).max().unwrap_or(0);
            self.series_slots += needed - series.len();
            self.is_full |= self.series_slots > limits::SERIES_IN_ALL_RUNS;
            series.resize_with(needed, Default::default);
        }
        !self.is_full
    }

    /// Why the rest of the log was not read, if it was not.
    pub fn refusal(&self) -> Option<String> {
        self.is_full.then(|| format!(
            "is over the limit of {} runs, or {} series over all runs; if its steps restart or its bags are not bags, pass --x row or --by none",
            text::position(limits::RUNS as f64),
            text::position(limits::SERIES_IN_ALL_RUNS as f64)
        ))
    }
}
