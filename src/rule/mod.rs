//! The early-stopping rule: a pure fold over values, which knows no file, clock or terminal.

pub mod auto;
mod detector;
mod options;
mod patience_table;
pub mod prune;
mod style;

use serde::{Deserialize, Serialize};

pub use detector::{Detector, Reason, Trip};
pub use options::RuleOptions;
pub use patience_table::PatienceTable;
pub use style::RuleName;

/// The patience that the counter runs against when none is given. It never fires.
pub const PREVIEW_PATIENCE: usize = 5;
/// The share of a run's improvement that `--auto` gives up on average, unless told otherwise.
pub const DEFAULT_RISK: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub name: RuleName,
    /// Under `adaptive` or `auto`, the cap.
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
    // Records and stop files of earlier versions lack the rest.
    #[serde(default)]
    pub auto: bool,
    #[serde(default = "default_risk")]
    pub risk: f64,
    #[serde(default)]
    pub total_epochs: Option<f64>,
    #[serde(default)]
    pub total_steps: Option<f64>,
    #[serde(default)]
    pub prune: bool,
}

fn default_risk() -> f64 {
    DEFAULT_RISK
}

impl Rule {
    /// What follows a patience that nobody gave.
    pub const EXAMPLE: &str = " (an example: none is set)";

    /// Whether the user has given anything that may stop a job.
    pub fn can_fire(&self) -> bool {
        !self.is_off() && (!self.preview || self.has_other_criterion())
    }

    /// LightGBM takes a patience of 0 to mean no stopping.
    fn is_off(&self) -> bool {
        self.patience == 0 && self.name.style().zero_patience == style::ZeroPatience::TurnsOff
    }

    fn has_other_criterion(&self) -> bool {
        self.auto || self.prune || self.target.is_some() || self.diverge.is_some()
    }

    /// It stops runs without any patience, so the counter has no end.
    pub fn needs_no_patience(&self) -> bool {
        self.preview && (self.auto || self.prune)
    }

    /// A patience, `auto` or `prune` was given, and not only a threshold.
    pub fn has_criterion(&self) -> bool {
        !self.preview || self.needs_no_patience()
    }

    /// Beside `auto`, `prune` or a threshold, a preview is only counted: it must not stand in their way.
    pub fn patience_trips(&self) -> bool {
        !(self.preview && self.has_other_criterion())
    }

    /// The settings that differ from doing nothing, for people.
    pub fn describe(&self) -> String {
        let patience = match self.adaptive {
            Some(ratio) => {
                format!("patience {ratio} × best, from {} to {}", self.adaptive_floor.min(self.patience), self.patience)
            }
            None if !self.patience_trips() => "no patience".to_owned(),
            None => format!("patience {}{}", self.patience, if self.preview { Self::EXAMPLE } else { "" }),
        };
        let criteria = [
            self.prune.then(|| "prune".to_owned()),
            self.auto.then(|| format!("auto, risk {}", crate::text::exact(self.risk))),
            (!self.needs_no_patience()).then_some(patience),
        ];
        let criteria = criteria.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let given = [
            ("min delta", Some(self.min_delta).filter(|&delta| delta != 0.0)),
            ("relative delta", self.min_delta_rel),
            ("warm-up", Some(self.start_from as f64).filter(|&count| count > 0.0)),
            ("baseline", self.baseline),
            ("target", self.target),
            ("diverge", self.diverge),
            ("total epochs", self.total_epochs),
            ("total steps", self.total_steps),
        ];
        let rest: String = given
            .into_iter()
            .filter_map(|(name, value)| Some(format!(", {name} {}", crate::text::exact(value?))))
            .collect();
        format!("{}, {criteria}{rest}", self.name)
    }
}
