//! The series of a log by name, and which of them to watch.

use rustc_hash::FxHashMap;

use super::SeriesId;
use crate::naming::{self, Class, Meaning, Mode, Role, Split};

/// What the user has settled about reading a log.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides {
    pub metric: Option<String>,
    pub mode: Option<Mode>,
    pub train: Option<String>,
    /// The one field that gives the position, or `row`.
    pub x: Option<String>,
    /// The field that tells bags apart, or `none`.
    pub by: Option<String>,
}

impl Overrides {
    /// Whether the values of a field with this name could bear on a verdict.
    pub fn may_judge_by(&self, field: &str, with_times: bool) -> bool {
        let (name, meaning) = (crate::text::printable(field.trim()).to_lowercase(), Meaning::of(field));
        let is_named = [&self.metric, &self.train, &self.x, &self.by]
            .into_iter()
            .flatten()
            .any(|given| given.to_lowercase().ends_with(&name));
        // A label on its row can make any measure a validation series, but only a known one gets a direction.
        let has_direction =
            meaning.is_metric() || (meaning.is_measure && (meaning.split.is_some() || self.mode.is_some()));
        is_named
            || naming::role(field).map_or(has_direction, |(role, _)| match role {
                Role::Clock | Role::Elapsed => with_times,
                role => role != Role::Setting,
            })
    }
}

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub meaning: Meaning,
    /// A name can be met on a row that turns out not to count.
    is_used: bool,
    /// A score that first came on a row of its own, away from the training loss.
    stands_apart: bool,
}

/// How sure it is that a series was measured on held-out data, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Validation,
    Test,
    /// An average precision, or a score logged apart from training, whose name says nothing of its data.
    Unmarked,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Choice {
    pub watched: Option<SeriesId>,
    pub train: Option<SeriesId>,
    /// The main training loss, or else `train`, or else any series. Its steps back mark resumes.
    pub pace: Option<SeriesId>,
    /// A candidate with as good a claim as `watched`.
    pub rival: Option<SeriesId>,
    /// Of `watched` or, with none, of `train`.
    pub mode: Option<Mode>,
}

#[derive(Clone, Default)]
pub struct Catalog {
    entries: Vec<Entry>,
    ids: FxHashMap<String, SeriesId>,
    file_stem: String,
    file_split: Option<Split>,
    /// The series that could be chosen for anything, which keeps choosing cheap in a wide log.
    contenders: Vec<SeriesId>,
    first: Option<SeriesId>,
    has_marked_series: bool,
    pub choice: Choice,
}

impl Catalog {
    pub fn new(file_stem: &str) -> Self {
        Self { file_stem: file_stem.to_owned(), file_split: naming::split_of_file(file_stem), ..Self::default() }
    }

    pub fn entry(&self, id: SeriesId) -> &Entry {
        &self.entries[id.index()]
    }

    pub fn name(&self, id: SeriesId) -> &str {
        &self.entry(id).name
    }

    /// In order of first appearance.
    pub fn ids(&self) -> impl Iterator<Item = SeriesId> + '_ {
        (0..self.entries.len() as u32).map(SeriesId).filter(|&id| self.entry(id).is_used)
    }

    /// By its exact name or, failing that, in another letter case.
    pub fn find(&self, name: &str) -> Option<SeriesId> {
        let exact = self.ids.get(name).copied().filter(|&id| self.entry(id).is_used);
        exact.or_else(|| self.ids().find(|&id| self.name(id).eq_ignore_ascii_case(name)))
    }

    pub fn nearest_names(&self, name: &str) -> Vec<&str> {
        let mut scored: Vec<_> =
            self.ids().map(|id| (strsim::sorensen_dice(name, self.name(id)), self.name(id))).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().take(5).map(|(_, name)| name).collect()
    }

    /// `None` once the log has too many series.
    pub(super) fn id(&mut self, name: &str) -> Option<SeriesId> {
        let name = crate::text::printable(name.trim());
        if let Some(&id) = self.ids.get(&*name) {
            return Some(id);
        }
        let id = (self.entries.len() < crate::limits::SERIES).then_some(SeriesId(self.entries.len() as u32))?;
        // TensorBoard's downloads call their one column "Value", and name the file after the series.
        let meaning = Meaning::of(if name.eq_ignore_ascii_case("value") { &self.file_stem } else { &name });
        self.entries.push(Entry { meaning, name: name.to_string(), is_used: false, stands_apart: false });
        self.ids.insert(name.into_owned(), id);
        Some(id)
    }

    #[inline]
    pub(super) fn is_used(&self, id: SeriesId) -> bool {
        self.entry(id).is_used
    }

    /// Notes that the series of a row have points, and chooses again if any of them could be chosen.
    pub(super) fn use_series(&mut self, ids: &[SeriesId], is_later_row: bool, overrides: &Overrides) {
        let mut matters = self.first.is_none();
        let has_loss = |id: SeriesId| self.entry(id).meaning.is_loss();
        let is_apart = is_later_row
            && ids.len() > 1
            && self.choice.pace.is_some_and(has_loss)
            && !ids.iter().copied().any(has_loss);
        for &id in ids {
            let entry = &mut self.entries[id.index()];
            if std::mem::replace(&mut entry.is_used, true) {
                continue;
            }
            let meaning = &entry.meaning;
            entry.stands_apart = is_apart && meaning.class == Class::Score && !meaning.is_reward();
            self.first.get_or_insert(id);
            self.has_marked_series |= meaning.split.is_some() && meaning.is_measure;
            if meaning.is_metric() || (meaning.is_measure && meaning.split.is_some()) {
                self.contenders.push(id);
                // Past this many, choosing again for each would cost more than reading. Only a plain loss can then win.
                matters |= self.contenders.len() < 256 || (meaning.class == Class::Loss && meaning.qualifiers == 0);
            }
            matters |= [&overrides.metric, &overrides.train]
                .into_iter()
                .flatten()
                .any(|name| name.eq_ignore_ascii_case(&entry.name));
        }
        if matters {
            self.choose(overrides);
        }
    }

    pub fn evidence(&self, id: SeriesId) -> Option<Evidence> {
        let Entry { name, meaning, stands_apart, .. } = self.entry(id);
        let from_file = self.file_split.filter(|_| !self.has_marked_series && meaning.is_metric());
        match meaning.split.or(from_file) {
            _ if !meaning.is_measure || meaning.is_per_batch => None,
            Some(Split::Validation) => Some(Evidence::Validation),
            Some(Split::Test) => Some(Evidence::Test),
            // Ultralytics files its validation scores under `metrics/`.
            None if meaning.is_average_precision() && name.starts_with("metrics/") => Some(Evidence::Validation),
            None if meaning.is_average_precision() || *stands_apart => Some(Evidence::Unmarked),
            _ => None,
        }
    }

    /// The series that could be watched, best first.
    pub fn candidates(&self) -> Vec<SeriesId> {
        let mut found: Vec<_> = self.contenders.iter().filter_map(|&id| Some((id, self.evidence(id)?))).collect();
        let is_part = |id| self.entry(id).meaning.class == Class::PartLoss;
        let has_parts = |evidence| found.iter().filter(|&&(id, theirs)| theirs == evidence && is_part(id)).count() > 1;
        let has_parts = [Evidence::Validation, Evidence::Test, Evidence::Unmarked].map(has_parts);
        found.sort_by_key(|&(id, evidence)| {
            let meaning = &self.entry(id).meaning;
            // Several terms of a loss without their total say less than any score.
            let class = if is_part(id) && has_parts[evidence as usize] { Class::Unknown } else { meaning.class };
            // Boosters judge the last of their numbered sets.
            (
                meaning.class == Class::Unknown,
                evidence,
                evidence == Evidence::Unmarked && !meaning.is_average_precision(),
                class,
                meaning.qualifiers,
                meaning.order,
                std::cmp::Reverse(meaning.set),
            )
        });
        found.into_iter().map(|(id, _)| id).collect()
    }

    pub(super) fn choose(&mut self, overrides: &Overrides) {
        let (watched, rival) = match &overrides.metric {
            Some(name) => (self.find(name), None),
            None => {
                let candidates = self.candidates();
                let rival = candidates.get(1).copied().filter(|&second| self.ties(candidates[0], second));
                (candidates.first().copied(), rival)
            }
        };
        let training = || self.contenders.iter().copied().filter(|&id| Some(id) != watched && self.is_training(id));
        let main = training().filter(|&id| self.entry(id).meaning.is_metric()).min_by_key(|&id| {
            let meaning = &self.entry(id).meaning;
            (meaning.class, meaning.qualifiers)
        });
        let train = match &overrides.train {
            Some(name) => self.find(name).filter(|&id| Some(id) != watched),
            None => watched
                .and_then(|watched| {
                    training().find(|&id| self.entry(id).meaning.stem == self.entry(watched).meaning.stem)
                })
                .or(main),
        };
        let loss = main.filter(|&id| overrides.train.is_none() && self.entry(id).meaning.is_loss());
        let pace = loss.or(train).or(self.first.filter(|_| watched.is_none()));
        let mode = overrides.mode.or_else(|| self.entry(watched.or(train)?).meaning.mode());
        self.choice = Choice { watched, train, pace, rival, mode };
    }

    pub fn is_training(&self, id: SeriesId) -> bool {
        !self.entry(id).meaning.is_held_out() && self.evidence(id).is_none()
    }

    fn ties(&self, first: SeriesId, second: SeriesId) -> bool {
        let (ours, theirs) = (&self.entry(first).meaning, &self.entry(second).meaning);
        let is_level = match ours.class {
            // It may be the loss, or one small term of it.
            Class::PartLoss => theirs.class != Class::Unknown && theirs.class != Class::Minor,
            Class::Unknown => true,
            Class::Score if ours.is_headline() && ours.order != theirs.order => false,
            // A qualifier ranks variants of one score, but says nothing between two scores.
            class => {
                class == theirs.class
                    && (ours.qualifiers == theirs.qualifiers
                        || (ours.order != theirs.order && theirs.order != usize::MAX))
            }
        };
        is_level && self.evidence(first) == self.evidence(second)
    }

    /// Whether two series can share an axis, and be subtracted.
    pub fn are_alike(&self, one: SeriesId, other: SeriesId) -> bool {
        let (one, other) = (&self.entry(one).meaning, &self.entry(other).meaning);
        let is_whole_loss = |meaning: &Meaning| matches!(meaning.class, Class::Loss | Class::Likelihood);
        one.stem == other.stem || (is_whole_loss(one) && is_whole_loss(other))
    }
}
