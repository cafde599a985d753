//! The early-stopping rule: a pure fold over values, which knows no file, clock or terminal.

mod detector;
mod options;
mod patience_table;
mod style;

use serde::{Deserialize, Serialize};

pub use detector::{Detector, Reason, Trip};
pub use options::RuleOptions;
pub use patience_table::PatienceTable;
pub use style::RuleName;

/// The patience that the counter runs against when none is given. It never fires.
pub const PREVIEW_PATIENCE: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub name: RuleName,
    /// Under `adaptive`, the cap.
    pub patience: usize,
    /// No patience was given.
    pub preview: bool,
    pub min_delta: f64,
    pub min_delta_rel: Option<f64>,
    pub adaptive: Option<f64>,
    pub adaptive_floor: usize,
    pub start_from: usize,
    pub baseline: Option<f64>,
    pub target: Option<f64>,
    pub diverge: Option<f64>,
}

impl Rule {
    /// Whether the user has given anything that may stop a job.
    pub fn can_fire(&self) -> bool {
        !self.is_off() && (!self.preview || self.has_threshold())
    }

    /// LightGBM takes a patience of 0 to mean no stopping.
    fn is_off(&self) -> bool {
        self.patience == 0 && self.name.style().zero_patience == style::ZeroPatience::TurnsOff
    }

    fn has_threshold(&self) -> bool {
        self.target.is_some() || self.diverge.is_some()
    }

    /// Beside a threshold, a preview is only counted: it must not stand in the threshold's way.
    pub fn patience_trips(&self) -> bool {
        !(self.preview && self.has_threshold())
    }

    /// The settings that differ from doing nothing, for people.
    pub fn describe(&self) -> String {
        let patience = match self.adaptive {
            Some(ratio) => {
                format!("patience {ratio} × best, from {} to {}", self.adaptive_floor.min(self.patience), self.patience)
            }
            None if !self.patience_trips() => "no patience".to_owned(),
            None => format!("patience {}{}", self.patience, if self.preview { " (preview)" } else { "" }),
        };
        let given = [
            ("min delta", Some(self.min_delta).filter(|&delta| delta != 0.0)),
            ("relative delta", self.min_delta_rel),
            ("warm-up", Some(self.start_from as f64).filter(|&count| count > 0.0)),
            ("baseline", self.baseline),
            ("target", self.target),
            ("diverge", self.diverge),
        ];
        let rest: String = given
            .into_iter()
            .filter_map(|(name, value)| Some(format!(", {name} {}", crate::text::exact(value?))))
            .collect();
        format!("{}, {patience}{rest}", self.name)
    }
}
