//! What a trainer says of itself in a `start` or `exit` row, which beats whatever could be inferred.
//!
//! ```json
//! {"event": "start", "id": "3f9a", "resume": false, "metric": "val_loss", "mode": "min"}
//! ```

use super::{EARLIEST_DATE, KeyCache, Params, Record};
use crate::naming::{Mode, Stated};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declaration {
    id: Option<String>,
    resume: Option<bool>,
    stated: Stated,
    framework: Option<String>,
    total_epochs: Option<f64>,
    total_steps: Option<f64>,
    params: Params,
    /// A hash of all under `params` as they were written, in any order.
    digest: Option<u32>,
    /// It is a bag's own, and gave the bag hyperparameters.
    is_trial: bool,
    process: Option<Identity>,
    status: u8,
}

/// A trainer's process.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub pid: u32,
    pub host: Option<String>,
    /// When the row was written, in seconds since 1970.
    pub time: Option<f64>,
}

impl Declaration {
    pub(super) fn of(record: &Record, keys: &KeyCache, is_of_bag: bool) -> Self {
        let (mut declared, mut mode) = (Self::default(), None);
        let (mut pid, mut host, mut time) = (None, None, None);
        for &field in record.fields {
            let mut spelt = Vec::new();
            record.spell(field, &mut spelt);
            let value = String::from_utf8_lossy(&spelt).into_owned();
            let as_mode = [Mode::Min, Mode::Max].into_iter().find(|mode| value.eq_ignore_ascii_case(mode.name()));
            let name = |name: &str| text::printable(name.trim()).into_owned();
            match keys.name(field.key()).as_str() {
                _ if value.is_empty() => {}
                "id" => declared.id = Some(value),
                "resume" => declared.resume = value.to_lowercase().parse().ok(),
                "metric" => declared.stated.metric = Some(name(&value)),
                "mode" => mode = as_mode,
                "framework" => declared.framework = Some(value),
                "total_epochs" => declared.total_epochs = record.number(field).filter(|total| *total > 0.0),
                "total_steps" => declared.total_steps = record.number(field).filter(|total| *total > 0.0),
                "pid" => pid = value.parse().ok().filter(|pid| *pid > 0),
                "host" => host = Some(value),
                "time" => time = record.number(field).filter(|time| *time > EARLIEST_DATE),
                "status" => declared.status = record.number(field).map_or(0, as_a_shell_reports),
                param if param.starts_with("params/") => {
                    let hash = crc32fast::hash(format!("{param}={value}").as_bytes());
                    declared.digest = Some(declared.digest.unwrap_or(0).wrapping_add(hash));
                }
                other => declared.stated.modes.extend(other.strip_prefix("modes/").map(name).zip(as_mode)),
            }
        }
        declared.stated.modes.splice(..0, declared.stated.metric.clone().zip(mode));
        declared.params = Params::of_record(record, keys, |_| false);
        declared.is_trial = is_of_bag && !declared.params.is_empty();
        declared.process = pid.map(|pid| Identity { pid, host, time });
        declared
    }

    /// New for each fit.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// `None` where the trainer cannot know, and positions decide.
    pub fn resume(&self) -> Option<bool> {
        self.resume
    }

    pub fn stated(&self) -> &Stated {
        &self.stated
    }

    /// A framework's callback logs the evaluations, so each is what it seems.
    pub fn is_from_callback(&self) -> bool {
        self.framework.is_some()
    }

    /// The last epoch and step that are planned.
    pub fn plan(&self) -> (Option<f64>, Option<f64>) {
        (self.total_epochs, self.total_steps)
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    pub fn is_trial(&self) -> bool {
        self.is_trial
    }

    /// As the words of one bag, with its hyperparameters over those of the whole `job`.
    pub fn within(mut self, job: &Self) -> Self {
        self.params = self.params.over(&job.params);
        self
    }

    /// Whether the hyperparameters are the same, where both give any.
    pub fn has_params_of(&self, other: &Self) -> bool {
        self.digest.zip(other.digest).is_none_or(|(ours, theirs)| ours == theirs)
    }

    pub fn process(&self) -> Option<&Identity> {
        self.process.as_ref()
    }

    /// With which its process exits.
    pub fn status(&self) -> u8 {
        self.status
    }

    pub fn is_same_fit(&self, other: &Self) -> bool {
        self.id.is_some() && self.id == other.id
    }

    /// These words of a fit, with its `earlier` ones filling what they leave open.
    pub fn over(mut self, earlier: &Self) -> Self {
        self.resume = earlier.resume.or(self.resume.filter(|&resumes| resumes));
        self.total_epochs = self.total_epochs.or(earlier.total_epochs);
        self.total_steps = self.total_steps.or(earlier.total_steps);
        self.params = self.params.over(&earlier.params);
        self.digest = self.digest.or(earlier.digest);
        self.is_trial |= earlier.is_trial;
        self.framework = self.framework.or_else(|| earlier.framework.clone());
        self.stated.metric = self.stated.metric.or_else(|| earlier.stated.metric.clone());
        let is_open = |(name, _): &&(String, Mode)| self.stated.modes.iter().all(|(given, _)| given != name);
        let modes: Vec<_> = earlier.stated.modes.iter().filter(is_open).cloned().collect();
        self.stated.modes.extend(modes);
        self
    }
}

/// Python gives a death by signal as its negative.
fn as_a_shell_reports(status: f64) -> u8 {
    (if status < 0.0 { 128.0 - status } else { status }) as u8
}
