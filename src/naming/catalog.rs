//! The series of a log by name, and what each could be used for. Nothing here depends on a flag.

use rustc_hash::FxHashMap;

use super::{Class, Direction, MEANS, Meaning, Mode, Split, is_in, is_learning_rate, split_of_file};
use crate::{limits, text};

/// A series' number within its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesId(u32);

impl SeriesId {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }
}

/// How sure it is that a series was measured on held-out data, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Validation,
    Test,
    /// An average precision, or a score logged apart from training, whose name says nothing of its data.
    Unmarked,
}

/// What a series can tell of its run's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Track {
    /// The one series that shows how far training has come: see [`Catalog::clock`].
    Training,
    /// A known metric on held-out data.
    Evaluation,
    Other,
}

/// How plainly console text has said that a series is a held-out one, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backing {
    /// It follows a line such as `Evaluating...`, or is a score on a line of its own.
    Guessed,
    /// The loss in `val acc 0.8, loss 0.4`.
    Unsure,
    /// A progress bar has it under its full name.
    Shown,
    Stated,
}

/// Who put a row's values together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    Writer,
    /// They are on one line of console text.
    Line,
    /// A store, or the row is the first and may hold settings.
    Chance,
}

#[derive(Clone)]
struct Named {
    name: String,
    meaning: Meaning,
    /// A score that first came on a row of its own, away from the training loss.
    stands_apart: bool,
    /// The best that it has had, in console text.
    backing: Option<Backing>,
    /// How many of its values console text has given, whatever became of them.
    printings: usize,
    /// Console text gives it several values in most evaluations.
    is_shared: bool,
    /// Set while a score with no split is offered for want of a held-out series.
    stand_in: Option<StandIn>,
}

/// The training losses beside which a score with no split may still be a held-out one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum StandIn {
    /// An accuracy, in a log that has no loss.
    Alone,
    /// `train_loss: 0.4 MAE: 0.06`, where the loss names its split and the score does not.
    BesideMarkedLoss,
    /// It has a line to itself, or costs too much to be worked out in training.
    BesideAnyLoss,
}

#[derive(Clone, Default)]
pub struct Catalog {
    series: Vec<Named>,
    /// `None` for a name that was met only on rows that do not count.
    tracks: Vec<Option<Track>>,
    ids: FxHashMap<String, SeriesId>,
    file_stem: String,
    /// What the file's name says, for as long as no series names its own split.
    file_split: Option<Split>,
    /// The series that could be chosen for anything, which keeps choosing cheap in a wide log.
    measures: Vec<SeriesId>,
    train_loss: Option<SeriesId>,
    clock: Option<SeriesId>,
    learning_rate: Option<SeriesId>,
    /// The least that a stand-in must be, given the losses so far.
    least_stand_in: Option<StandIn>,
    has_held_out: bool,
    /// Steps in console text start over, and were taken to count within epochs that it does not print.
    has_implied_epochs: bool,
}

impl Catalog {
    /// `file_stem` may say what the series' own names do not.
    pub fn new(file_stem: &str) -> Self {
        Self { file_stem: file_stem.to_owned(), file_split: split_of_file(file_stem), ..Self::default() }
    }

    pub fn name(&self, id: SeriesId) -> &str {
        &self.series[id.index()].name
    }

    pub fn meaning(&self, id: SeriesId) -> &Meaning {
        &self.series[id.index()].meaning
    }

    /// `None` until the series has been [used](Self::use_series).
    #[inline]
    pub fn track(&self, id: SeriesId) -> Option<Track> {
        self.tracks[id.index()]
    }

    /// The main training loss, or else the main training score.
    pub fn train_loss(&self) -> Option<SeriesId> {
        self.train_loss
    }

    /// [`Self::train_loss`] or, in a log where no name is a known metric, the first series.
    pub fn clock(&self) -> Option<SeriesId> {
        self.clock
    }

    /// The first, where each group of parameters has its own.
    pub fn learning_rate(&self) -> Option<SeriesId> {
        self.learning_rate
    }

    /// Whether there is anything to watch, or a training metric to show.
    pub fn has_metrics(&self) -> bool {
        self.train_loss.is_some() || self.has_candidates()
    }

    pub fn has_candidates(&self) -> bool {
        self.measures().any(|id| self.evidence(id).is_some())
    }

    /// In order of first appearance.
    pub fn ids(&self) -> impl Iterator<Item = SeriesId> + '_ {
        (0..self.series.len()).map(SeriesId::from_index).filter(|&id| self.track(id).is_some())
    }

    pub(super) fn measures(&self) -> impl Iterator<Item = SeriesId> + '_ {
        self.measures.iter().copied()
    }

    /// By its exact name or, failing that, in another letter case.
    pub fn find(&self, name: &str) -> Option<SeriesId> {
        let exact = self.ids.get(name).copied().filter(|&id| self.track(id).is_some());
        exact.or_else(|| self.ids().find(|&id| self.name(id).eq_ignore_ascii_case(name)))
    }

    pub fn nearest_names(&self, name: &str) -> Vec<&str> {
        let mut scored: Vec<_> =
            self.ids().map(|id| (strsim::sorensen_dice(name, self.name(id)), self.name(id))).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().take(5).map(|(_, name)| name).collect()
    }

    /// Numbers a name. `None` once the log has too many series.
    pub fn id(&mut self, name: &str) -> Option<SeriesId> {
        let name = text::printable(name.trim());
        if let Some(&id) = self.ids.get(&*name) {
            return Some(id);
        }
        if self.series.len() >= limits::SERIES {
            return None;
        }
        let id = SeriesId::from_index(self.series.len());
        // TensorBoard's downloads call their one column "Value", and name the file after the series.
        let meaning = Meaning::of(if name.eq_ignore_ascii_case("value") { &self.file_stem } else { &name });
        self.series.push(Named {
            meaning,
            name: name.to_string(),
            stands_apart: false,
            backing: None,
            printings: 0,
            is_shared: false,
            stand_in: None,
        });
        self.tracks.push(None);
        self.ids.insert(name.into_owned(), id);
        Some(id)
    }

    /// Notes how plainly one line has given a series' split.
    pub fn back(&mut self, id: SeriesId, backing: Backing) {
        let Named { backing: known, printings, .. } = &mut self.series[id.index()];
        *printings += 1;
        *known = Some(backing).max(*known);
    }

    /// Whether the log has only suggested the series' split.
    pub fn is_split_guessed(&self, id: SeriesId) -> bool {
        let Named { backing, stand_in, .. } = &self.series[id.index()];
        stand_in.is_some() || backing.is_some_and(|backing| backing < Backing::Shown)
    }

    /// Whether it is a held-out series that was read from console text.
    pub fn is_printed(&self, id: SeriesId) -> bool {
        self.series[id.index()].backing.is_some()
    }

    pub fn printings(&self, id: SeriesId) -> usize {
        self.series[id.index()].printings
    }

    pub fn imply_epochs(&mut self) {
        self.has_implied_epochs = true;
    }

    pub fn has_implied_epochs(&self) -> bool {
        self.has_implied_epochs
    }

    pub fn guess_direction(&mut self, id: SeriesId, mode: Mode) {
        self.series[id.index()].meaning.direction = Direction::Guessed(mode);
    }

    pub fn set_shared(&mut self, id: SeriesId, is_shared: bool) {
        self.series[id.index()].is_shared = is_shared;
    }

    /// Whether several sets, models or batches seem to be printed under the series' name.
    pub fn is_shared(&self, id: SeriesId) -> bool {
        self.series[id.index()].is_shared
    }

    /// Notes that the series of one row count.
    pub fn use_series(&mut self, ids: &[SeriesId], company: Company) {
        // `train.log` holds all that a trainer prints.
        self.file_split.take_if(|split| company == Company::Line && !split.is_held_out());
        self.dismiss_stand_ins(ids);
        let is_own_line = company == Company::Line
            && ids.iter().all(|&id| self.meaning(id).split.is_none() && !self.meaning(id).is_loss());
        let is_loss = |id: SeriesId| self.meaning(id).is_loss();
        let (has_own_loss, follows_loss) = (ids.iter().copied().any(is_loss), self.train_loss.is_some_and(is_loss));
        let is_apart = follows_loss
            && !has_own_loss
            && match company {
                Company::Writer => ids.len() > 1,
                Company::Line => ids.iter().all(|&id| self.meaning(id).split.is_none()),
                Company::Chance => false,
            };
        for &id in ids {
            if self.track(id).is_some() {
                continue;
            }
            let Named { name, meaning, stands_apart, .. } = &mut self.series[id.index()];
            if self.learning_rate.is_none() && is_learning_rate(name) {
                self.learning_rate = Some(id);
            }
            *stands_apart = is_apart && meaning.class == Class::Score && !meaning.is_reward();
            if company == Company::Line {
                self.read_between_lines(id, is_apart, has_own_loss || follows_loss);
            }
            self.offer_stand_in(id, is_own_line);
            let meaning = self.meaning(id);
            let is_marked = meaning.split.is_some() && meaning.is_measure;
            if is_marked || meaning.is_metric() {
                self.measures.push(id);
            }
            if is_marked && self.file_split.take().is_some() {
                self.measures.clone().into_iter().for_each(|earlier| self.give_track(earlier));
            }
            self.give_track(id);
        }
    }

    /// A held-out metric among `ids` makes every stand-in a training series, and a loss makes some.
    fn dismiss_stand_ins(&mut self, ids: &[SeriesId]) {
        let before = (self.has_held_out, self.least_stand_in);
        for meaning in ids.iter().map(|id| &self.series[id.index()].meaning) {
            self.has_held_out |= meaning.is_held_out_metric();
            let least = if meaning.split.is_some() { StandIn::BesideMarkedLoss } else { StandIn::BesideAnyLoss };
            self.least_stand_in = self.least_stand_in.max(meaning.is_loss().then_some(least));
        }
        if before == (self.has_held_out, self.least_stand_in) {
            return;
        }
        for id in self.measures.clone() {
            if self.series[id.index()].stand_in.is_some_and(|kind| !self.admits(kind)) {
                self.series[id.index()].stand_in = None;
                self.give_track(id);
            }
        }
    }

    fn admits(&self, kind: StandIn) -> bool {
        !self.has_held_out && Some(kind) >= self.least_stand_in
    }

    fn offer_stand_in(&mut self, id: SeriesId, is_own_line: bool) {
        let meaning = self.meaning(id);
        // `Dice mean`, over classes.
        let is_mean = self.name(id).rsplit_once(' ').is_some_and(|(_, last)| is_in(MEANS, last));
        let kind = match () {
            () if !meaning.is_bare_score() || self.file_split.is_some() => return,
            () if is_own_line || meaning.is_held_out_by_custom() => StandIn::BesideAnyLoss,
            () if meaning.is_accuracy() => StandIn::Alone,
            () if is_mean || meaning.is_of_whole_set() => StandIn::BesideAnyLoss,
            () => StandIn::BesideMarkedLoss,
        };
        if !self.admits(kind) {
            return;
        }
        // `PSNR Urban`
        let head = || meaning.stem.split(' ').find_map(|word| Direction::of(word).mode());
        if let Some(mode) = meaning.mode().is_none().then(head).flatten() {
            self.guess_direction(id, mode);
        }
        if self.evidence(id).is_none() {
            self.series[id.index()].stand_in = Some(kind);
        }
    }

    /// Console text leaves much unsaid. What is guessed here is shown, and never armed.
    fn read_between_lines(&mut self, id: SeriesId, is_apart: bool, has_loss: bool) {
        let has_partner = |own: &Meaning| self.measures().any(|other| own.is_short_for_held_out(self.meaning(other)));
        let meaning = self.meaning(id);
        let is_score = matches!(meaning.class, Class::Score | Class::Minor) && !meaning.is_reward();
        let seems_held_out = (is_apart && is_score) || meaning.is_held_out_by_custom() || has_partner(meaning);
        let Named { name, meaning, stands_apart, backing, .. } = &mut self.series[id.index()];
        match meaning.split {
            None if seems_held_out && self.file_split.is_none() => {
                (*stands_apart, *backing) = (true, Some(Backing::Guessed))
            }
            Some(Split::Train) | None => {}
            _ if !meaning.stem.is_empty() => {}
            // `valid_score` is what its trainer goes by.
            _ if name.to_lowercase().ends_with("score") => {
                (meaning.class, meaning.order, meaning.direction) = (Class::Score, 0, Direction::Guessed(Mode::Max))
            }
            // `Loss: 0.4, Valid: 71.2`
            _ if has_loss && meaning.mode().is_none() => meaning.direction = Direction::Guessed(Mode::Max),
            _ => {}
        }
    }

    fn give_track(&mut self, id: SeriesId) {
        let rank = |id: SeriesId| (self.meaning(id).class, self.meaning(id).qualifiers);
        let (is_metric, is_training) = (self.meaning(id).is_metric(), self.is_training(id));
        if is_metric && is_training && self.train_loss.is_none_or(|main| rank(id) < rank(main)) {
            self.train_loss = Some(id);
        }
        let is_evaluation = is_metric && self.evidence(id).is_some();
        self.tracks[id.index()] = Some(if is_evaluation { Track::Evaluation } else { Track::Other });
        let first = if self.tracks.iter().flatten().nth(1).is_none() { Some(id) } else { self.clock };
        let clock = if is_metric { self.train_loss } else { first };
        if let Some(old) = std::mem::replace(&mut self.clock, clock) {
            self.tracks[old.index()] = Some(Track::Other);
        }
        if let Some(clock) = clock {
            self.tracks[clock.index()] = Some(Track::Training);
        }
    }

    pub fn evidence(&self, id: SeriesId) -> Option<Evidence> {
        let Named { name, meaning, stands_apart, backing, stand_in, .. } = &self.series[id.index()];
        let from_file = if meaning.is_metric() { self.file_split } else { None };
        match meaning.split.or(from_file) {
            _ if !meaning.is_measure || meaning.is_per_batch => None,
            Some(Split::Validation | Split::Test) if *backing == Some(Backing::Guessed) => Some(Evidence::Unmarked),
            Some(Split::Validation) => Some(Evidence::Validation),
            Some(Split::Test) => Some(Evidence::Test),
            // Ultralytics files its validation scores under `metrics/`.
            None if meaning.is_average_precision(name) && name.starts_with("metrics/") => Some(Evidence::Validation),
            None if meaning.is_average_precision(name) || *stands_apart || stand_in.is_some() => {
                Some(Evidence::Unmarked)
            }
            _ => None,
        }
    }

    /// The series that could be watched, best first.
    pub fn candidates(&self) -> Vec<SeriesId> {
        let mut found: Vec<_> = self.measures().filter_map(|id| Some((id, self.evidence(id)?))).collect();
        // A bar's running value gives way to the result that is printed after it.
        let all = found.clone();
        let is_printed = |id: SeriesId| self.series[id.index()].backing == Some(Backing::Stated);
        found.retain(|&(id, evidence)| {
            let is_twin = |&(other, theirs): &(SeriesId, Evidence)| {
                is_printed(other) && theirs == evidence && self.meaning(other).stem == self.meaning(id).stem
            };
            self.series[id.index()].backing != Some(Backing::Shown) || !all.iter().any(is_twin)
        });
        let is_part = |id| self.meaning(id).class == Class::PartLoss;
        let has_parts = |evidence| found.iter().filter(|&&(id, theirs)| theirs == evidence && is_part(id)).count() > 1;
        let has_parts = [Evidence::Validation, Evidence::Test, Evidence::Unmarked].map(has_parts);
        found.sort_by_key(|&(id, evidence)| {
            let meaning = self.meaning(id);
            // Several terms of a loss without their total say less than any score.
            let class = if is_part(id) && has_parts[evidence as usize] { Class::Unknown } else { meaning.class };
            // Boosters judge the last of their numbered sets.
            (
                meaning.class == Class::Unknown,
                evidence,
                evidence == Evidence::Unmarked && !meaning.is_held_out(),
                evidence == Evidence::Unmarked
                    && !meaning.is_held_out()
                    && !meaning.is_average_precision(self.name(id)),
                class,
                // The mean over classes, before each class's own.
                evidence == Evidence::Unmarked && !meaning.stem.starts_with("map"),
                meaning.qualifiers,
                meaning.order,
                std::cmp::Reverse(meaning.set),
            )
        });
        found.into_iter().map(|(id, _)| id).collect()
    }

    pub fn is_training(&self, id: SeriesId) -> bool {
        !self.meaning(id).is_held_out() && self.evidence(id).is_none()
    }

    /// Whether two series can share an axis, and be subtracted.
    pub fn are_alike(&self, one: SeriesId, other: SeriesId) -> bool {
        let (one, other) = (self.meaning(one), self.meaning(other));
        let is_whole_loss = |meaning: &Meaning| matches!(meaning.class, Class::Loss | Class::Likelihood);
        one.stem == other.stem || (is_whole_loss(one) && is_whole_loss(other))
    }
}
