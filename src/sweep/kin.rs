//! Whether two runs are rivals: measured alike, under different settings.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::naming::{self, Bearing, Mode};
use crate::store::Params;
use crate::verdict::{Apart, Verdict};

#[derive(Clone)]
pub struct Kin {
    /// Hashes: of the metric and its direction, of those with the data, and of the choices.
    metric: u64,
    measure: u64,
    choices: u64,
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
        let given = params.iter().map(|(name, value)| (naming::bearing(name), name, value.to_string()));
        let in_path =
            naming::settings_in(name).map(|(bearing, part)| (bearing, "fold or data set", part.to_lowercase()));
        let (mut data, mut choices) = (Vec::new(), Vec::new());
        for (bearing, name, value) in given.chain(in_path) {
            match bearing {
                Bearing::Data => data.push((name.to_owned(), value)),
                Bearing::Objective if is_loss => data.push((name.to_owned(), value)),
                Bearing::Objective | Bearing::Choice => choices.push((name, value)),
                Bearing::Seed | Bearing::Bookkeeping => {}
            }
        }
        // With no setting to go by, all but the seed in its name may be one: `adam-seed1` and `sgd-seed1`.
        if choices.is_empty() && params.is_empty() {
            let seeds = naming::settings_in(name).filter(|(bearing, _)| *bearing == Bearing::Seed);
            choices.push(("", seeds.fold(name.to_owned(), |name, (_, seed)| name.replacen(seed, "", 1))));
        }
        let metric = hash((metric.0, metric.1.name()));
        Self { metric, measure: hash((metric, &data)), choices: hash(choices), data }
    }

    /// The same for all runs that are measured alike.
    pub fn measure(&self) -> u64 {
        self.measure
    }

    /// By the same metric, on the same data.
    pub fn is_measured_as(&self, other: &Self) -> bool {
        self.measure == other.measure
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
            () if !self.is_measured_as(other) => {
                lacked_by(self, other).or_else(|| lacked_by(other, self)).map(Apart::Data)
            }
            () => self.has_settings_of(other).then_some(Apart::Seed),
        }
    }
}
