//! The rule as users give it: in flags, in the settings file, or on screen.

use clap::Args;
use clap::builder::BoolishValueParser;
use serde::{Deserialize, Deserializer, Serialize};

use super::style::{Delta, ZeroPatience};
use super::{DEFAULT_RISK, PREVIEW_PATIENCE, Rule, RuleName};

const ADAPTIVE_CAP: usize = 500;
const ADAPTIVE_FLOOR: usize = 50;
const T_BOOST_RATIO: f64 = 1.5;
const T_BOOST_DELTA: f64 = 0.0001;

/// A setting whose spelling matters (`3` is not `3.0`), or that may be a word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number or \"off\"")]
pub enum Setting {
    Whole(i64),
    Decimal(f64),
    Word(String),
}

impl std::str::FromStr for Setting {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text
            .parse()
            .map(Self::Whole)
            .or_else(|_| text.parse().map(Self::Decimal))
            .unwrap_or_else(|_| Self::Word(text.to_owned())))
    }
}

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[command(next_help_heading = "The rule")]
#[serde(default, deny_unknown_fields)]
pub struct RuleOptions {
    /// Stop after N evaluations in a row without a new best
    #[arg(short, long, value_name = "N", allow_hyphen_values = true)]
    pub patience: Option<i64>,
    /// A new best must be better by more than D
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub min_delta: Option<f64>,
    /// A new best must be better by more than this fraction of the old, in [0, 1)
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    pub min_delta_rel: Option<f64>,
    /// Grow patience to R times the evaluations up to the best; --patience caps it (500)
    #[arg(long, value_name = "R|off", allow_hyphen_values = true)]
    pub adaptive: Option<Setting>,
    /// The least patience that --adaptive gives [default: 50]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub adaptive_floor: Option<i64>,
    /// As in t-boost: an integer is --patience, a decimal is --adaptive
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    pub early_stopping: Option<Setting>,
    /// Ignore the first N evaluations
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub start_from: Option<i64>,
    /// Count patience from the start, until a value beats V
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    pub baseline: Option<f64>,
    /// Stop on reaching this value
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    pub target: Option<f64>,
    /// Stop on a value worse than this, or on two NaNs in a row
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    pub diverge: Option<f64>,
    /// Decide exactly as this framework's early stopping does [default: classic]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    pub rule: Option<RuleName>,
    // These are left out of an edit that does not give them, since a guard of an earlier version would refuse it.
    /// Stop when little more is expected, with no patience to pick; --auto=off turns it off
    #[arg(long, value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto: Option<bool>,
    /// The share of a run's improvement that --auto gives up on average; implies --auto [default: 0.01]
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk: Option<f64>,
    /// How many epochs are planned, if the log does not say
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_epochs: Option<f64>,
    /// How many steps are planned, if the log does not say
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_steps: Option<f64>,
    /// Stop the runs of a folder, or the trials of a log, that are unlikely to win; --prune=off turns it off
    #[arg(long, value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prune: Option<bool>,
}

fn at_least(flag: &str, given: Option<i64>, least: i64) -> Result<Option<usize>, String> {
    match given {
        Some(number) if number < least => {
            Err(format!("--{flag} must be a whole number of at least {least}, not {number}"))
        }
        _ => Ok(given.map(|number| usize::try_from(number).unwrap_or(usize::MAX))),
    }
}

fn total(flag: &str, given: Option<f64>) -> Result<Option<f64>, String> {
    match given {
        Some(total) if !(total > 0.0 && total.is_finite()) => Err(format!("--{flag} must be above 0, not {total}")),
        _ => Ok(given),
    }
}

fn ratio(flag: &str, given: &Setting) -> Result<Option<f64>, String> {
    match *given {
        Setting::Whole(whole) if whole > 0 => Ok(Some(whole as f64)),
        Setting::Decimal(ratio) if ratio > 0.0 && ratio.is_finite() => Ok(Some(ratio)),
        Setting::Word(ref word) if flag == "adaptive" && word.eq_ignore_ascii_case("off") => Ok(None),
        _ if flag == "adaptive" => Err("--adaptive must be a number above 0, or off".to_owned()),
        _ => Err(format!("--{flag} must be an integer (a patience) or a decimal above 0 (an adaptive ratio)")),
    }
}

impl RuleOptions {
    /// These options, with `other` filling what they leave open.
    pub fn over(self, other: Self) -> Result<Self, String> {
        let (ours, mut theirs) = (self.expanded()?, other.expanded()?);
        if ours.min_delta.or(ours.min_delta_rel).is_some() {
            (theirs.min_delta, theirs.min_delta_rel) = (None, None);
        }
        if ours.total_epochs.or(ours.total_steps).is_some() {
            (theirs.total_epochs, theirs.total_steps) = (None, None);
        }
        Ok(Self {
            patience: ours.patience.or(theirs.patience),
            min_delta: ours.min_delta.or(theirs.min_delta),
            min_delta_rel: ours.min_delta_rel.or(theirs.min_delta_rel),
            adaptive: ours.adaptive.or(theirs.adaptive),
            adaptive_floor: ours.adaptive_floor.or(theirs.adaptive_floor),
            early_stopping: None,
            start_from: ours.start_from.or(theirs.start_from),
            baseline: ours.baseline.or(theirs.baseline),
            target: ours.target.or(theirs.target),
            diverge: ours.diverge.or(theirs.diverge),
            rule: ours.rule.or(theirs.rule),
            auto: ours.auto.or(theirs.auto),
            risk: ours.risk.or(theirs.risk),
            total_epochs: ours.total_epochs.or(theirs.total_epochs),
            total_steps: ours.total_steps.or(theirs.total_steps),
            prune: ours.prune.or(theirs.prune),
        })
    }

    pub fn gives_patience(&self) -> bool {
        let is_adaptive = self.adaptive.as_ref().is_some_and(|setting| !matches!(setting, Setting::Word(_)));
        is_adaptive || self.patience.is_some() || self.early_stopping.is_some() || self.rule == Some(RuleName::TBoost)
    }

    fn gives_auto(&self) -> bool {
        self.auto.unwrap_or(self.risk.is_some())
    }

    /// Whether they name a way to stop that needs no threshold.
    pub fn gives_criterion(&self) -> bool {
        self.gives_patience() || self.gives_auto() || self.prune == Some(true)
    }

    pub fn without_patience(self) -> Self {
        Self {
            patience: None,
            adaptive: None,
            early_stopping: None,
            rule: self.rule.filter(|&name| name != RuleName::TBoost),
            ..self
        }
    }

    /// With `--early-stopping` turned into the flag that it stands for, and `--auto` where `--risk` implies it.
    fn expanded(mut self) -> Result<Self, String> {
        let conflict =
            |flag: &str| Err(format!("--early-stopping sets --{flag}, which is given another value; give one of them"));
        self.auto = self.auto.or(self.risk.map(|_| true));
        match self.early_stopping.take() {
            None => {}
            Some(Setting::Whole(patience)) if self.patience.is_some_and(|given| given != patience) => {
                return conflict("patience");
            }
            Some(Setting::Whole(patience)) => self.patience = Some(patience),
            Some(setting) => {
                let wanted = ratio("early-stopping", &setting)?;
                if self.adaptive.as_ref().is_some_and(|given| ratio("adaptive", given) != Ok(wanted)) {
                    return conflict("adaptive");
                }
                self.adaptive = Some(setting);
            }
        }
        Ok(self)
    }

    pub fn resolve(&self) -> Result<Rule, String> {
        let given = self.clone().expanded()?;
        let name = given.rule.unwrap_or_default();
        let (style, is_t_boost) = (name.style(), name == RuleName::TBoost);
        let numbers = [
            ("min-delta", given.min_delta),
            ("baseline", given.baseline),
            ("target", given.target),
            ("diverge", given.diverge),
        ];
        if let Some((flag, _)) = numbers.iter().find(|(_, value)| value.is_some_and(|value| !value.is_finite())) {
            return Err(format!("--{flag} must be a finite number"));
        }
        let min_delta = given.min_delta.unwrap_or(0.0);
        match (style.delta, given.min_delta_rel) {
            (_, Some(_)) if given.min_delta.is_some() => {
                return Err("give --min-delta or --min-delta-rel, not both".to_owned());
            }
            (_, Some(ratio)) if !(0.0..1.0).contains(&ratio) => {
                return Err(format!("--min-delta-rel must be in [0, 1), not {ratio}"));
            }
            (Delta::None, _) if min_delta != 0.0 && is_t_boost => {
                return Err("the t-boost rule's delta is relative; use --min-delta-rel".to_owned());
            }
            (Delta::None, ratio) if !is_t_boost && min_delta + ratio.unwrap_or(0.0) != 0.0 => {
                return Err(format!("the {name} rule has no minimum delta, so it must be 0"));
            }
            (Delta::NotNegative, _) if min_delta < 0.0 => {
                return Err(format!("--min-delta must be at least 0 under the {name} rule, not {min_delta}"));
            }
            _ => {}
        }
        let adaptive = given
            .adaptive
            .as_ref()
            .map_or(Ok(is_t_boost.then_some(T_BOOST_RATIO)), |setting| ratio("adaptive", setting))?;
        let patience = at_least("patience", given.patience, i64::from(style.zero_patience == ZeroPatience::Refused))?;
        let patience = patience.or(given.gives_patience().then_some(ADAPTIVE_CAP));
        let risk = given.risk.unwrap_or(DEFAULT_RISK);
        if !(risk > 0.0 && risk < 1.0) {
            return Err(format!(
                "--risk is a share of the run's improvement, above 0 and below 1 (0.01 is 1%), not {risk}"
            ));
        }
        Ok(Rule {
            name,
            patience: patience.unwrap_or(PREVIEW_PATIENCE),
            preview: patience.is_none(),
            min_delta,
            min_delta_rel: given.min_delta_rel.or((is_t_boost && given.min_delta.is_none()).then_some(T_BOOST_DELTA)),
            adaptive,
            adaptive_floor: at_least("adaptive-floor", given.adaptive_floor, 1)?.unwrap_or(ADAPTIVE_FLOOR),
            start_from: at_least("start-from", given.start_from, 0)?.unwrap_or(0),
            baseline: given.baseline,
            target: given.target,
            diverge: given.diverge,
            auto: given.gives_auto(),
            risk: if given.gives_auto() { risk } else { DEFAULT_RISK },
            total_epochs: total("total-epochs", given.total_epochs)?,
            total_steps: total("total-steps", given.total_steps)?,
            prune: given.prune == Some(true),
        })
    }
}

impl Rule {
    /// The options that give this rule.
    pub fn options(&self) -> RuleOptions {
        let whole = |count: usize| Some(i64::try_from(count).unwrap_or(i64::MAX));
        let is_t_boost = self.name == RuleName::TBoost;
        RuleOptions {
            patience: if self.preview { None } else { whole(self.patience) },
            min_delta: if self.min_delta_rel.is_some() { None } else { Some(self.min_delta) },
            min_delta_rel: self.min_delta_rel,
            adaptive: self.adaptive.map(Setting::Decimal).or(is_t_boost.then(|| Setting::Word("off".to_owned()))),
            adaptive_floor: whole(self.adaptive_floor),
            early_stopping: None,
            start_from: whole(self.start_from),
            baseline: self.baseline,
            target: self.target,
            diverge: self.diverge,
            rule: Some(self.name),
            auto: self.auto.then_some(true),
            risk: self.auto.then_some(self.risk),
            total_epochs: self.total_epochs,
            total_steps: self.total_steps,
            prune: self.prune.then_some(true),
        }
    }

    /// A rule from a file is held to what flags may say.
    pub fn deserialize_checked<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::deserialize(from)?.options().resolve().map_err(serde::de::Error::custom)
    }

    /// Each flag of the rule, with the text that gives this rule's setting; empty where none is needed.
    pub fn flags(&self) -> [(&'static str, String); 15] {
        let shown = |value: Option<f64>| value.map(crate::text::exact).unwrap_or_default();
        let is_t_boost = self.name == RuleName::TBoost;
        let no_adaptive = if is_t_boost { "off" } else { "" };
        [
            ("patience", if self.preview { String::new() } else { self.patience.to_string() }),
            ("min-delta", shown(Some(self.min_delta).filter(|&delta| delta != 0.0))),
            ("min-delta-rel", shown(self.min_delta_rel.or(is_t_boost.then_some(0.0)))),
            ("adaptive", self.adaptive.map_or(no_adaptive.to_owned(), crate::text::exact)),
            (
                "adaptive-floor",
                shown(Some(self.adaptive_floor as f64).filter(|_| self.adaptive_floor != ADAPTIVE_FLOOR)),
            ),
            ("start-from", shown(Some(self.start_from as f64).filter(|&count| count > 0.0))),
            ("baseline", shown(self.baseline)),
            ("target", shown(self.target)),
            ("diverge", shown(self.diverge)),
            ("rule", if self.name == RuleName::Classic { String::new() } else { self.name.to_string() }),
            ("auto", if self.auto { "on" } else { "" }.to_owned()),
            ("risk", shown(Some(self.risk).filter(|&risk| risk != DEFAULT_RISK))),
            ("total-epochs", shown(self.total_epochs)),
            ("total-steps", shown(self.total_steps)),
            ("prune", if self.prune { "on" } else { "" }.to_owned()),
        ]
    }
}
