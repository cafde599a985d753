//! What earlier lines say of a line: its position and fold, its split, and whether training has begun.

use super::laps::Laps;
use super::rounds::{Rounds, Turn};
use super::section::{self, Section};
use super::trends::Trends;
use super::{COUNTER, LineKind, SPLIT};
use crate::format::number::is_whole;
use crate::format::record::{Key, KeyCache, Keys, Record};
use crate::format::{Entry, Position, Precision, Void, Wording};
use crate::naming::{Backing, Catalog, SeriesId};

#[derive(Clone, Copy, Default, PartialEq)]
enum LastLine {
    #[default]
    Values,
    /// `Epoch 3/10`: the next values have this position as their own.
    Heading,
    /// `Best iteration is:`
    RecapHeading,
    Panel,
    /// One batch of an evaluation.
    Batch,
}

/// Whether an epoch's number comes before its steps or after them.
#[derive(Clone, Copy, PartialEq)]
enum Epochs {
    Unknown,
    /// `Epoch 1 | step 50 loss 0.9`
    Opened,
    /// `step 50 loss 0.9 | Epoch 1 val loss 0.8`: the steps that follow are not that epoch's.
    Closed,
    /// In such a log, a heading has named an epoch, and the next values will show which kind it is.
    Named,
}

#[derive(Clone)]
pub struct Context {
    keys: KeyCache,
    /// Those of [`SPLIT`] and [`COUNTER`], once a line of console text has come.
    notes: Option<[Key; 3]>,
    position: Position,
    epochs: Epochs,
    bag: Vec<u8>,
    last: LastLine,
    /// Until this is set, lines belong to the preamble.
    has_begun: bool,
    /// The totals of training's counters: of its epochs, and of its steps or batches.
    totals: [Option<f64>; 2],
    /// That of an evaluation's batches.
    pass_total: Option<f64>,
    /// Where the last line of training was.
    trained: Position,
    section: Section,
    rounds: Rounds,
    trends: Trends,
    /// The newest value of each held-out series, by its number.
    newest: Vec<Option<u64>>,
    laps: Laps,
    /// The epoch in which a [`LineKind::Pass`] last came.
    passed: Position,
}

#[inline]
fn has_training(catalog: &Catalog, entry: &Entry) -> bool {
    entry.points.iter().any(|&(id, _)| catalog.meaning(id).is_metric() && catalog.is_training(id))
}

fn is_untrained(catalog: &Catalog, entry: &Entry) -> bool {
    catalog.train_loss().is_none() && !has_training(catalog, entry)
}

impl Context {
    pub fn new(keys: Keys) -> Self {
        Self {
            keys: KeyCache::new(keys),
            notes: None,
            position: Position::default(),
            epochs: Epochs::Unknown,
            bag: Vec::new(),
            last: LastLine::default(),
            has_begun: false,
            totals: [None; 2],
            pass_total: None,
            trained: Position::default(),
            section: Section::default(),
            rounds: Rounds::default(),
            trends: Trends::default(),
            newest: Vec::new(),
            laps: Laps::default(),
            passed: Position::default(),
        }
    }

    pub fn switch_keys(&mut self, keys: Keys) {
        (self.keys, self.notes) = (KeyCache::new(keys), None);
    }

    /// Fills in what the line leaves out, and remembers what it gives.
    #[inline]
    pub fn complete(&mut self, record: &Record, kind: LineKind, catalog: &mut Catalog, entry: &mut Entry) {
        let (own, before) = (entry.stamp.position, self.position);
        let is_wrapped = self.last == LastLine::Panel && !own.is_known();
        // Epoch 1/8 ━━━ 3/12 30it/s train_loss: 0.021
        //                           val_loss: 1.050
        let is_bar = is_wrapped || matches!(kind, LineKind::Bar | LineKind::PassBar | LineKind::Panel);
        let (split, counter) = self.notes(record);
        let has_split = entry.points.iter().any(|&(id, _)| catalog.meaning(id).split.is_some());
        let mut backing = match kind {
            LineKind::PassBar | LineKind::Improvement => Backing::Guessed,
            // Valid [19/20] loss 0.7
            // Valid [20/20] loss 0.3       the last batch's, or the mean of all
            _ if self.last == LastLine::Batch && counter.is_some() => Backing::Guessed,
            _ if is_bar => Backing::Shown,
            // With no training to compare it with, the counter in `Epoch 0 [100/900] val loss 0.5` may be of batches.
            _ if counter.is_some() && own.epoch().is_some() && is_untrained(catalog, entry) => Backing::Guessed,
            _ => Backing::Stated,
        };

        // Improvements are read only for want of the evaluations themselves.
        let is_needless = kind == LineKind::Improvement
            && catalog.candidates().iter().any(|&other| entry.points.iter().all(|&(id, _)| id != other));
        if is_needless || (!self.has_begun && self.is_setting(kind, catalog, entry)) {
            return entry.void = Some(Void::NoMeasurement);
        }
        if let Some(name) = counter.and_then(|counter| self.pass_under_way(counter, catalog, entry)) {
            self.section.begin(name.as_bytes(), true, record.line);
            (self.last, self.pass_total) = (LastLine::Batch, counter.map(|(_, total)| total));
            return entry.void = Some(Void::NoMeasurement);
        }
        // `[4/4] val loss 0.5` is at no step of training's.
        if self.last == LastLine::Batch && counter.is_some_and(|ends| Some(ends) == own.step().zip(self.pass_total)) {
            entry.stamp.position = own.with_step(None);
        }
        if self.last == LastLine::RecapHeading || (kind == LineKind::Sentence && self.section.has_results()) {
            entry.stamp.wording = Wording::Recap;
        }
        if kind == LineKind::Pass && std::mem::replace(&mut self.passed, before).is_at(before) {
            self.section.begin(b"test", false, record.line);
        }
        let mut is_covered = false;
        match split {
            Some(name) => self.section.begin(name, kind == LineKind::Heading, record.line),
            None if entry.stamp.wording == Wording::Recap || kind == LineKind::PassBar => {}
            None if has_split || (!entry.has_values() && own.is_known() && !own.is_at(before)) => self.section.end(),
            None if entry.has_values() => {
                let rate = catalog.learning_rate();
                let line = section::Line {
                    is_training: counter.is_some()
                        || is_bar
                        || entry.totals.steps.is_some() && !own.is_at(before)
                        || entry.points.iter().any(|&(id, _)| Some(id) == rate),
                    points: &mut entry.points,
                    number: record.line,
                    own,
                    current: before,
                    is_in_preamble: !self.has_begun,
                };
                if let Some(covered) = self.section.cover(line, catalog) {
                    (backing, is_covered) = (covered, true);
                }
            }
            None => {}
        }
        self.find_step(counter.filter(|_| has_split), catalog, entry);
        self.locate(record, kind, entry);
        if entry.stamp.wording == Wording::Plain && entry.void.is_none() {
            // `val step 2 loss 0.5`, far behind training, may count an evaluation's batches.
            if !has_split || !self.position.is_before(self.trained) || has_training(catalog, entry) {
                self.rounds.go(before, self.position);
            }
            self.note_training(counter, catalog, entry);
        }
        if has_split {
            self.trends.observe(&entry.points, catalog);
        }
        if has_split || is_covered || entry.points.iter().any(|&(id, _)| catalog.is_split_guessed(id)) {
            self.weigh_evaluations(kind, backing, (is_bar, is_covered), catalog, entry);
        }
    }

    /// The name in a heading, and a counter with its total.
    #[inline]
    fn notes<'a>(&mut self, record: &Record<'a>) -> (Option<&'a [u8]>, Option<(f64, f64)>) {
        let keys = &mut self.keys;
        let [split, _, total] =
            *self.notes.get_or_insert_with(|| [SPLIT, COUNTER[0], COUNTER[1]].map(|name| keys.key(name)));
        match *record.fields {
            [.., done, last] if last.key() == total => (None, record.number(done).zip(record.number(last))),
            [.., last] if last.key() == split => (record.text(last), None),
            _ => (None, None),
        }
    }

    /// `dropout: 0.1`, or `val_loss = 0.0` in printed source.
    fn is_setting(&self, kind: LineKind, catalog: &Catalog, entry: &Entry) -> bool {
        let is_initial = |&(id, value): &(SeriesId, f64)| match catalog.meaning(id) {
            meaning if meaning.is_held_out_metric() => value == 0.0 || value.is_infinite(),
            meaning => !meaning.is_metric() || is_whole(value),
        };
        let is_unplaced =
            !entry.stamp.position.is_known() && entry.points.iter().any(|&(id, _)| catalog.meaning(id).is_metric());
        kind == LineKind::Unfamiliar || (is_unplaced && entry.points.iter().all(is_initial))
    }

    /// The split of `Valid [3/20] loss 0.5`, if its counter is none of training's and so counts batches.
    fn pass_under_way(&self, (done, total): (f64, f64), catalog: &Catalog, entry: &Entry) -> Option<String> {
        let &(id, _) = entry.points.iter().find(|&&(id, _)| catalog.meaning(id).is_held_out_metric())?;
        let has_epoch = entry.stamp.position.epoch().is_some();
        let is_trainings = match self.trained.step() {
            _ if self.totals.contains(&Some(total)) => true,
            _ if self.pass_total == Some(total) => false,
            _ if self.position.step() == Some(done) => true,
            _ if self.position.epoch() == Some(done) && !has_epoch && self.totals[0].is_none() => true,
            _ if self.totals[1].is_some() => false,
            Some(step) => step < done,
            // Training is printed by the epoch, or not at all.
            None => self.trained.epoch().is_none() && (done > 1.0 || !has_epoch),
        };
        let (split, _) = catalog.name(id).split_once(' ')?;
        (done < total && !is_trainings && !has_training(catalog, entry)).then(|| split.to_owned())
    }

    /// Gives a line its step in the whole run, where it has a counter for one or its steps start over.
    #[inline]
    fn find_step(&mut self, counter: Option<(f64, f64)>, catalog: &mut Catalog, entry: &mut Entry) {
        let (own, before) = (entry.stamp.position, self.position);
        let step = match (own.epoch(), own.step(), counter) {
            // epoch 0 [5/900] train loss 0.9, valid loss 0.8
            (Some(_), None, Some((done, total)))
                if (done < total || (own.is_at(before) && before.step().is_some()))
                    && entry.points.iter().any(|&(id, _)| catalog.meaning(id).is_held_out_metric())
                    && (has_training(catalog, entry) || is_untrained(catalog, entry)) =>
            {
                done
            }
            (None, Some(step), _) if before.epoch().is_none() && entry.stamp.wording == Wording::Plain => {
                if self.laps.is_back_at(step) && has_training(catalog, entry) && self.laps.start_over(step) {
                    catalog.imply_epochs();
                }
                entry.totals.steps.take_if(|_| catalog.has_implied_epochs());
                self.laps.go_to(step)
            }
            _ => return,
        };
        entry.stamp.position = own.with_step(Some(step));
    }

    /// An epoch or a fold is given once, as a heading over the lines that follow.
    #[inline]
    fn locate(&mut self, record: &Record, kind: LineKind, entry: &mut Entry) {
        let (own, has_values) = (entry.stamp.position, entry.has_values());
        let stamp = &mut entry.stamp;
        let is_plain = stamp.wording == Wording::Plain && entry.announcement.is_none() && entry.void.is_none();
        if !(own.is_known() || (is_plain && self.last == LastLine::Heading)) {
            stamp.precision = Precision::Inherited;
        }
        self.last = match (kind, self.last) {
            (LineKind::Recap, _) if record.fields.is_empty() => LastLine::RecapHeading,
            (_, last) if !has_values && (last == LastLine::Heading || own.is_known()) => LastLine::Heading,
            (LineKind::Unfamiliar, LastLine::Heading) => LastLine::Heading,
            (LineKind::Panel, _) => LastLine::Panel,
            _ => LastLine::Values,
        };
        // Under an epoch, "step 40/438" may count that epoch's steps alone.
        self.totals = [entry.totals.epochs.or(self.totals[0]), entry.totals.steps.or(self.totals[1])];
        if own.epoch().or(self.position.epoch()).is_some() {
            entry.totals.steps = None;
        }
        stamp.position = match (own.epoch(), own.step()) {
            (Some(_), _) => own,
            (None, Some(_)) if self.epochs == Epochs::Closed => own,
            (None, Some(step)) => self.position.with_step(Some(step)),
            (None, None) => self.position,
        };
        if is_plain {
            self.epochs = match (self.epochs, stamp.position.epoch(), own.step()) {
                (Epochs::Unknown, None, Some(_)) if has_values => Epochs::Closed,
                (Epochs::Unknown, Some(_), _) if has_values => Epochs::Opened,
                (Epochs::Closed | Epochs::Named, Some(_), Some(_)) => Epochs::Opened,
                (Epochs::Closed | Epochs::Named, Some(_), None) if has_values => Epochs::Closed,
                (Epochs::Closed, Some(_), None) if own.epoch() != self.position.epoch() && own.is_known() => {
                    Epochs::Named
                }
                (epochs, ..) => epochs,
            };
            self.position = stamp.position;
            if !entry.bag.is_empty() {
                self.bag.clone_from(&entry.bag);
            }
        }
        if entry.bag.is_empty() && entry.announcement.is_none() {
            entry.bag.extend_from_slice(&self.bag);
        }
    }

    #[inline]
    fn note_training(&mut self, counter: Option<(f64, f64)>, catalog: &Catalog, entry: &Entry) {
        if has_training(catalog, entry) {
            self.rounds.train();
            self.trained = self.position;
            self.totals[1] = counter.map(|(_, total)| total).or(self.totals[1]);
        }
        // Settings hold `epoch: 100` too, but neither a first epoch nor a metric that has come before.
        if !self.has_begun {
            let has_metric = entry.points.iter().any(|&(id, _)| catalog.meaning(id).is_metric());
            let recurs = entry.points.iter().any(|&(id, _)| catalog.track(id).is_some());
            let is_first = self.position.epoch().or(self.position.step()).is_some_and(|count| count <= 1.0);
            self.has_begun = is_first || recurs || (has_metric && self.position.is_known());
        }
    }

    /// Drops the held-out values that are no news, and tells the catalog how far the others can be trusted.
    fn weigh_evaluations(
        &mut self,
        kind: LineKind,
        backing: Backing,
        (is_bar, is_covered): (bool, bool),
        catalog: &mut Catalog,
        entry: &mut Entry,
    ) {
        let is_plain = entry.stamp.wording == Wording::Plain && entry.void.is_none();
        let (position, mut turn) = (entry.stamp.position, Turn::First);
        if is_plain && entry.points.iter().any(|&(id, _)| catalog.meaning(id).is_metric() && !catalog.is_training(id)) {
            self.laps.evaluate();
        }
        entry.points.retain(|&(id, value)| {
            if !catalog.meaning(id).is_held_out() {
                if is_plain && catalog.is_split_guessed(id) {
                    self.rounds.evaluate(id, value, position, catalog);
                }
                return true;
            }
            self.newest.resize(self.newest.len().max(id.index() + 1), None);
            // A progress bar goes on showing the last validation result until there is another.
            let is_stale = self.newest[id.index()].replace(value.to_bits()) == Some(value.to_bits()) && is_bar;
            if is_plain {
                let is_unsure = kind == LineKind::Unsure && catalog.meaning(id).is_loss();
                catalog.back(id, if is_unsure { Backing::Unsure } else { backing });
                if !is_bar && (backing != Backing::Guessed || is_covered) {
                    turn = turn.max(self.rounds.evaluate(id, value, position, catalog));
                }
            }
            !is_stale
        });
        // A second pass under the same heading is of other weights or other data.
        if turn == Turn::Unusual || (turn > Turn::First && (is_covered || kind == LineKind::Cells)) {
            entry.stamp.wording = Wording::Recap;
        }
    }
}
