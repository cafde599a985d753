//! Which series a run is judged by: the one that a flag names, or else the trainer, or else the best-named.

use std::ops::RangeInclusive;

use super::{Catalog, Class, Direction, Meaning, Mode, Role, SeriesId, mark, role};
use crate::text;

const RECURRING: usize = 3;

/// What the user has settled about reading a log.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub metric: Option<String>,
    pub mode: Option<Mode>,
    pub train: Option<String>,
    /// The one field that gives the position, or `row`.
    pub x: Option<String>,
    /// The field that tells bags apart, or `none`.
    pub by: Option<String>,
    /// Every evaluation is taken at its word, whatever the curve looks like.
    pub trust_curve: bool,
}

impl Overrides {
    /// Whether the values of a field with this name are likely to bear on a verdict.
    pub fn may_judge_by(&self, field: &str, with_times: bool) -> bool {
        let (name, meaning) = (text::printable(field.trim()).to_lowercase(), Meaning::of(field));
        let given = [&self.metric, &self.train, &self.x, &self.by];
        let is_named = given.into_iter().flatten().any(|given| given.to_lowercase().ends_with(&name));
        match role(field) {
            _ if is_named || mark(field).is_some() => true,
            Some((Role::Clock | Role::Elapsed, _)) => with_times,
            Some((role, _)) => role != Role::Setting,
            None => meaning.is_metric() || (meaning.is_measure && meaning.split.is_some()),
        }
    }
}

/// What a trainer has said of its series.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stated {
    pub metric: Option<String>,
    pub modes: Vec<(String, Mode)>,
}

/// What is known of one run.
pub struct Facts<'a> {
    pub overrides: &'a Overrides,
    pub stated: &'a Stated,
    /// The inferred metric, once a stop may depend on it.
    pub pinned: Option<SeriesId>,
    /// The rows of a series' first and last point, if it has any.
    pub rows: &'a dyn Fn(SeriesId) -> Option<RangeInclusive<usize>>,
    pub points: &'a dyn Fn(SeriesId) -> usize,
    /// A series' first and last value.
    pub ends: &'a dyn Fn(SeriesId) -> Option<(f64, f64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// By a flag, or by the trainer.
    Named,
    Pinned,
    #[default]
    Inferred,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Choice {
    pub watched: Option<SeriesId>,
    pub basis: Basis,
    /// What the watched series was called earlier in the run.
    pub renamed_from: Option<SeriesId>,
    /// A candidate with as good a claim as `watched`.
    pub rival: Option<SeriesId>,
    pub train: Option<SeriesId>,
    pub direction: Direction,
}

impl Choice {
    pub fn of(catalog: &Catalog, facts: &Facts) -> Self {
        let Facts { overrides, stated, .. } = facts;
        let mut choice = match overrides.metric.as_ref().or(stated.metric.as_ref()) {
            Some(name) => Self { watched: catalog.find(name), basis: Basis::Named, ..Self::default() },
            None => Self::infer(catalog, facts),
        };
        let is_other = |id: &SeriesId| Some(*id) != choice.watched;
        let partner = choice.watched.and_then(|watched| {
            let is_partner =
                |&id: &SeriesId| catalog.is_training(id) && catalog.meaning(id).stem == catalog.meaning(watched).stem;
            catalog.measures().filter(is_other).find(is_partner)
        });
        choice.train = match &overrides.train {
            Some(name) => catalog.find(name).filter(is_other),
            None => partner.or(catalog.train_loss().filter(is_other)),
        };
        if let Some(watched) = choice.watched {
            let said = stated.modes.iter().find(|(name, _)| name.eq_ignore_ascii_case(catalog.name(watched)));
            let given = overrides.mode.or(said.map(|(_, mode)| *mode));
            let meaning = catalog.meaning(watched);
            // Training improves, so `train` shows which way is better for `val`.
            let shown = || Direction::of_training((facts.ends)(partner.filter(|_| meaning.is_split_alone())?)?);
            // `dev_loss -5754 | -5667` may be a log-likelihood, unless a training loss of its kind falls.
            let negative = |id| (facts.ends)(id).filter(|(first, last)| first.max(*last) < 0.0);
            let training = || catalog.train_loss().filter(is_other).and_then(negative);
            let may_be_negated = || negative(watched).is_some() && training().is_none_or(|(first, last)| last >= first);
            choice.direction = match (given, meaning.direction) {
                (Some(mode), _) => Direction::Certain(mode),
                (None, Direction::Unknown) => shown().unwrap_or_default(),
                (None, Direction::Certain(Mode::Min)) if meaning.is_loss() && may_be_negated() => {
                    Direction::Likely(Mode::Min)
                }
                (None, direction) => direction,
            };
        }
        choice
    }

    fn infer(catalog: &Catalog, facts: &Facts) -> Self {
        let mut candidates = catalog.candidates();
        if candidates.iter().any(|&id| (facts.rows)(id).is_some()) {
            candidates.retain(|&id| (facts.rows)(id).is_some());
        }
        // What appears once is no series, beside a metric that has come again and again.
        let recurs = |&id: &SeriesId| (facts.points)(id) >= RECURRING && catalog.meaning(id).is_metric();
        if candidates.iter().any(recurs) {
            candidates.retain(|&id| (facts.points)(id) > 1);
        }
        // A recurring `val` says more than a closing score that names no split.
        if candidates.iter().any(|&id| (facts.points)(id) >= RECURRING && catalog.meaning(id).is_split_alone()) {
            candidates.retain(|&id| (facts.points)(id) > 1 || catalog.meaning(id).is_held_out());
        }
        let Some(first) = facts.pinned.or(candidates.first().copied()) else { return Self::default() };
        // `val_loss` up to a resume and `val/loss` after it are one series, and no rivals.
        let follows = |old: SeriesId, new: SeriesId| {
            catalog.meaning(old).stem == catalog.meaning(new).stem
                && catalog.evidence(old) == catalog.evidence(new)
                && (facts.rows)(old).zip((facts.rows)(new)).is_some_and(|(old, new)| old.end() < new.start())
        };
        // One value alone may be a last look at the finished model.
        let goes_on = |id| (facts.rows)(id).is_some_and(|rows| rows.start() != rows.end());
        let successor = candidates.iter().copied().find(|&id| follows(first, id) && goes_on(id));
        let second = candidates.iter().copied().find(|&id| id != first && !follows(first, id));
        Self {
            watched: successor.or(Some(first)),
            basis: if facts.pinned.is_some() { Basis::Pinned } else { Basis::Inferred },
            renamed_from: successor.and(Some(first)),
            rival: second.filter(|&second| facts.pinned.is_none() && ties(catalog, first, second)),
            ..Self::default()
        }
    }

    pub fn mode(&self) -> Option<Mode> {
        self.direction.mode()
    }
}

fn ties(catalog: &Catalog, first: SeriesId, second: SeriesId) -> bool {
    let (ours, theirs) = (catalog.meaning(first), catalog.meaning(second));
    let is_level = match ours.class {
        // It may be the loss, or one small term of it.
        Class::PartLoss => theirs.class != Class::Unknown && theirs.class != Class::Minor,
        Class::Unknown => true,
        Class::Score if ours.is_headline() && ours.order != theirs.order => false,
        // A qualifier ranks variants of one score, but says nothing between two scores.
        class => {
            class == theirs.class
                && (ours.qualifiers == theirs.qualifiers || (ours.order != theirs.order && theirs.order != usize::MAX))
        }
    };
    is_level && catalog.evidence(first) == catalog.evidence(second)
}
