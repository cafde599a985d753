//! What a trainer says of itself in a `start` row, which beats whatever could be inferred.
//!
//! ```json
//! {"event": "start", "id": "3f9a", "resume": false, "metric": "val_loss", "mode": "min"}
//! ```

use super::{KeyCache, Record};
use crate::naming::{Mode, Stated};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declaration {
    id: Option<String>,
    resume: Option<bool>,
    stated: Stated,
    framework: Option<String>,
}

impl Declaration {
    pub(super) fn of(record: &Record, keys: &KeyCache) -> Self {
        let (mut declared, mut mode) = (Self::default(), None);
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
                other => declared.stated.modes.extend(other.strip_prefix("modes/").map(name).zip(as_mode)),
            }
        }
        declared.stated.modes.splice(..0, declared.stated.metric.clone().zip(mode));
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

    pub fn is_same_fit(&self, other: &Self) -> bool {
        self.id.is_some() && self.id == other.id
    }

    /// These words of a fit, with its `earlier` ones filling what they leave open.
    pub fn over(mut self, earlier: &Self) -> Self {
        self.resume = earlier.resume;
        self.framework = self.framework.or_else(|| earlier.framework.clone());
        self.stated.metric = self.stated.metric.or_else(|| earlier.stated.metric.clone());
        let is_open = |(name, _): &&(String, Mode)| self.stated.modes.iter().all(|(given, _)| given != name);
        let modes: Vec<_> = earlier.stated.modes.iter().filter(is_open).cloned().collect();
        self.stated.modes.extend(modes);
        self
    }
}
