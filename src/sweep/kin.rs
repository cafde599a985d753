//! Whether two runs are rivals: measured alike, under different settings.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::naming::{self, Bearing, Mode};
use crate::store::{Param, Params};
use crate::verdict::{Apart, Verdict};

/// What to call a setting that only the path gives.
const IN_PATH: &str = "fold or data set";

#[derive(Clone)]
pub struct Kin {
    /// Hashes: of the metric and its direction, of those with the data, of the choices, and of those with the seeds.
    metric: u64,
    measure: u64,
    choices: u64,
    identity: u64,
    /// A bit for the name of each choice.
    chosen: u128,
    batch: u64,
    learning_rate: Option<f64>,
    /// What says which data it is measured on: names and values.
    data: Vec<(String, String)>,
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

impl Kin {
    /// `name` is the run's path, with its bag.
    pub fn of(verdict: &Verdict, params: &Params, name: &str) -> Result<Self, Apart> {
        let (log, run) = (verdict.log(), verdict.run());
        if log.has_bags() && !log.is_trial(run) {
            return Err(Apart::Bag);
        }
        let (watched, mode) = verdict.watched().zip(verdict.mode()).ok_or(Apart::Unjudged)?;
        let catalog = verdict.catalog();
        Ok(Self::new((catalog.name(watched), mode), catalog.meaning(watched).is_loss(), params, name))
    }

    fn new(metric: (&str, Mode), is_loss: bool, params: &Params, name: &str) -> Self {
        let (mut data, mut choices, mut seeds, mut batch, mut chosen) = (Vec::new(), 0, 0, 0, 0);
        let mut learning_rate = None;
        let in_path: Vec<_> = naming::settings_in(name).collect();
        let as_params: Vec<_> = in_path.iter().map(|(_, part)| Param::Text(part.to_lowercase())).collect();
        let of_path = in_path.iter().zip(&as_params).map(|(&(bearing, _), value)| (bearing, IN_PATH, value));
        let given = params.iter().map(|(name, value)| (naming::bearing(name), name, value));
        for (bearing, name, value) in given.chain(of_path) {
            let add_to = |sum: &mut u64| *sum = hash((*sum, name, value));
            match (bearing, value) {
                (Bearing::Rate, Param::Number(rate)) => _ = learning_rate.get_or_insert(*rate),
                (Bearing::Batch, _) => add_to(&mut batch),
                _ => {}
            }
            match bearing {
                Bearing::Data => data.push((name.to_owned(), value.to_string())),
                Bearing::Objective if is_loss => data.push((name.to_owned(), value.to_string())),
                Bearing::Seed => add_to(&mut seeds),
                Bearing::Bookkeeping => {}
                Bearing::Rate | Bearing::Batch | Bearing::Choice | Bearing::Objective => {
                    add_to(&mut choices);
                    chosen |= if name == IN_PATH { 0 } else { 1 << (hash(name) >> 57) };
                }
            }
        }
        // With no setting to go by, all but the seed in its name may be one: `adam-seed1` and `sgd-seed1`.
        if choices == 0 && params.is_empty() {
            let seeds = in_path.into_iter().filter(|(bearing, _)| *bearing == Bearing::Seed);
            choices = hash(seeds.fold(name.to_owned(), |name, (_, seed)| name.replacen(seed, "", 1)));
        }
        let metric = hash((metric.0, metric.1.name()));
        let (measure, identity) = (hash((metric, &data)), hash((choices, seeds)));
        Self { metric, measure, choices, identity, chosen, batch, learning_rate, data }
    }

    /// A tracker's database holds all of a user's work, so only the runs of one experiment are measured alike.
    pub fn in_experiment(mut self, name: String) -> Self {
        self.data.push(("experiment".to_owned(), name));
        Self { measure: hash((self.metric, &self.data)), ..self }
    }

    /// The same for runs that nothing known tells apart.
    pub(super) fn identity(&self) -> u64 {
        self.identity
    }

    /// The same for runs whose steps are worth the same.
    pub(super) fn batch(&self) -> u64 {
        self.batch
    }

    pub(super) fn learning_rate(&self) -> Option<f64> {
        self.learning_rate
    }

    /// The same for all runs that are measured alike.
    pub fn measure(&self) -> u64 {
        self.measure
    }

    /// By the same metric, on the same data, and with some setting in common if both have any.
    pub fn is_measured_as(&self, other: &Self) -> bool {
        self.measure == other.measure && (self.chosen & other.chosen != 0 || self.chosen.min(other.chosen) == 0)
    }

    pub fn has_settings_of(&self, other: &Self) -> bool {
        self.choices == other.choices
    }

    /// Why the other is no rival, if it is none.
    pub fn apart_from(&self, other: &Self) -> Option<Apart> {
        let lacked_by =
            |ours: &Self, theirs: &Self| Some(ours.data.iter().find(|it| !theirs.data.contains(it))?.0.clone());
        match () {
            () if self.metric != other.metric => Some(Apart::Metric),
            () if self.measure != other.measure => {
                lacked_by(self, other).or_else(|| lacked_by(other, self)).map(Apart::Data)
            }
            () if !self.is_measured_as(other) => Some(Apart::Experiment),
            () => self.has_settings_of(other).then_some(Apart::Seed),
        }
    }
}
