//! The one loop behind every rule.

use serde::{Deserialize, Serialize};

use super::Rule;
use super::auto::{Assessment, LEAST_EVIDENCE, Waiting};
use super::style::{Keep, NotFinite, Style, Test, ZeroPatience};
use crate::naming::Mode;

/// Under `--diverge`, this many values in a row that are not finite count as diverged.
const STAYS_NAN: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reason {
    Patience,
    Auto,
    Pruned,
    Target,
    Diverged,
    Manual,
}

impl Reason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Patience => "patience ran out",
            Self::Auto => "little left to gain",
            Self::Pruned => "pruned",
            Self::Target => "target reached",
            Self::Diverged => "diverged",
            Self::Manual => "by hand",
        }
    }

    pub fn explain(self, detail: Option<&str>) -> String {
        [Some(self.describe()), detail].into_iter().flatten().collect::<Vec<_>>().join(": ")
    }
}

/// An evaluation at which the rule is tripped. Evaluations are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trip {
    pub evaluation: usize,
    pub reason: Reason,
    /// What was kept at that moment.
    pub best: Option<usize>,
}

/// Inside, values are signed so that lower is better.
#[derive(Clone, Copy)]
pub struct Detector {
    rule: Rule,
    style: Style,
    mode: Mode,
    reference: Option<f64>,
    best_value: f64,
    optimum_value: f64,
    not_finite_streak: usize,
    /// The newest evaluation was of a kind after which patience can run out.
    may_run_out: bool,
    assessment: Option<Assessment>,
    is_auto_tripped: bool,
    /// After a reset, no assessment counts until there are so many evaluations.
    fresh_until: usize,
    /// What `first_trip` would be without `auto`.
    first_plain_trip: Option<Trip>,
    pub evaluations: usize,
    pub wait: usize,
    pub best: Option<usize>,
    /// The best finite value, whatever the rule keeps.
    pub optimum: Option<usize>,
    /// As of the newest evaluation. A new best clears it.
    pub tripped: Option<Reason>,
    pub first_trip: Option<Trip>,
    /// The longest wait that ended in a pass.
    pub longest_recovery: usize,
}

fn narrow(value: f64) -> f64 {
    f64::from(value as f32)
}

impl Detector {
    pub fn new(rule: Rule, mode: Mode) -> Self {
        let style = rule.name.style();
        Self {
            rule,
            style,
            mode,
            reference: rule.baseline.filter(|_| !style.baseline_gates_counter).map(|baseline| baseline * mode.sign()),
            best_value: f64::INFINITY,
            optimum_value: f64::INFINITY,
            not_finite_streak: 0,
            may_run_out: false,
            assessment: None,
            is_auto_tripped: false,
            fresh_until: 0,
            first_plain_trip: None,
            evaluations: 0,
            wait: 0,
            best: None,
            optimum: None,
            tripped: None,
            first_trip: None,
            longest_recovery: 0,
        }
    }

    pub fn judges_as(&self, rule: &Rule, mode: Mode) -> bool {
        self.rule == *rule && self.mode == mode
    }

    #[inline]
    pub fn feed(&mut self, value: f64) {
        let value = value * self.mode.sign();
        self.evaluations += 1;
        if value.is_finite() && value < self.optimum_value {
            (self.optimum, self.optimum_value) = (Some(self.evaluations), value);
        }
        if self.evaluations <= self.rule.start_from || self.rule.is_off() {
            return;
        }
        self.not_finite_streak = if value.is_finite() { 0 } else { self.not_finite_streak + 1 };
        let crossed = self.crossed_threshold(value);
        let passes = self.count(value, crossed);
        self.may_run_out = !passes || self.style.zero_patience == ZeroPatience::StopsAtOnce;
        let ran_out = self.may_run_out && self.wait >= self.patience() && self.rule.patience_trips();
        self.tripped = crossed.or(ran_out.then_some(Reason::Patience));
        if let Some(assessment) = self.assessment {
            self.heed(assessment.after(value));
        }
        self.first_trip = self.first_trip.or_else(|| self.trip());
    }

    /// Gives `auto`'s view of the evaluation that is to be fed next. It stands until another is given.
    pub fn assess(&mut self, assessment: Assessment) {
        let is_too_soon = self.evaluations + 1 < self.fresh_until && assessment.waiting_for().is_none();
        self.assessment = Some(if is_too_soon { Assessment::waiting(Waiting::TooLittleEvidence) } else { assessment });
    }

    pub fn assessment(&self) -> Option<Assessment> {
        self.assessment
    }

    fn heed(&mut self, assessment: Assessment) {
        self.assessment = Some(assessment);
        self.first_plain_trip = self.first_plain_trip.or_else(|| self.trip());
        self.is_auto_tripped = self.tripped.is_none() && assessment.is_due();
        self.tripped = self.tripped.or(assessment.reason());
    }

    /// Whether `auto` alone has tripped the rule. Its reason may be `Diverged`, as a threshold's is.
    pub fn is_auto_tripped(&self) -> bool {
        self.is_auto_tripped && self.tripped.is_some()
    }

    /// If so many finite values between `low` and `high` can only be plain misses, counts all but the
    /// last without seeing them. The last is then to be fed.
    pub fn skip_misses(&mut self, count: usize, low: f64, high: f64) {
        let (one, other) = (low * self.mode.sign(), high * self.mode.sign());
        let (best, wait) = (one.min(other), self.wait + count);
        let can_gain = self.reference.is_none_or(|reference| best < reference || self.beats(best, reference))
            || best < self.best_value.max(self.optimum_value);
        let plain_trip = if self.rule.auto { self.first_plain_trip } else { self.first_trip };
        let can_trip = self.crossed_threshold(one).or(self.crossed_threshold(other)).is_some()
            || (self.rule.patience_trips() && plain_trip.is_none() && wait >= self.patience())
            || (self.wait < self.uncapped_patience() && wait >= self.uncapped_patience());
        if !can_gain && !can_trip && self.may_run_out {
            (self.evaluations, self.wait) = (self.evaluations + count - 1, wait - 1);
        }
    }

    /// The worst value that the rule goes by, and the sign that makes lower better. No worse value can be a gain.
    #[inline]
    pub fn bar(&self) -> (f64, f64) {
        let bar = self.reference.unwrap_or(f64::INFINITY).max(self.best_value).max(self.optimum_value);
        (bar * self.mode.sign(), self.mode.sign())
    }

    /// Zeroes the counter and keeps the best.
    pub fn reset(&mut self) {
        (self.wait, self.tripped, self.may_run_out) = (0, None, false);
        self.fresh_until = self.evaluations + LEAST_EVIDENCE.max(self.evaluations / 10);
        self.assessment = self
            .assessment
            .map(|assessment| Assessment::waiting(assessment.waiting_for().unwrap_or(Waiting::TooLittleEvidence)));
    }

    pub fn trip(&self) -> Option<Trip> {
        self.tripped.map(|reason| Trip { evaluation: self.evaluations, reason, best: self.best })
    }

    #[inline]
    fn crossed_threshold(&self, value: f64) -> Option<Reason> {
        let is_strict = self.style.not_finite == NotFinite::Stops;
        if !value.is_finite() || (is_strict && !narrow(value).is_finite()) {
            return (is_strict || (self.rule.diverge.is_some() && self.not_finite_streak >= STAYS_NAN))
                .then_some(Reason::Diverged);
        }
        let order = |limit: f64| {
            let limit = limit * self.mode.sign();
            if is_strict { narrow(value).partial_cmp(&narrow(limit)) } else { value.partial_cmp(&limit) }
        };
        if self.rule.target.and_then(order).is_some_and(|order| order.is_lt() || (order.is_eq() && !is_strict)) {
            return Some(Reason::Target);
        }
        self.rule.diverge.and_then(order).is_some_and(|order| order.is_gt()).then_some(Reason::Diverged)
    }

    /// Moves the reference, the best and the counter. Returns whether the value passes.
    #[inline]
    fn count(&mut self, value: f64, crossed: Option<Reason>) -> bool {
        let is_first = self.evaluations == self.rule.start_from + 1;
        let passes = match self.reference {
            _ if !value.is_finite() && self.style.not_finite != NotFinite::Compared => false,
            None => true,
            Some(reference) => self.beats(value, reference),
        };
        // Weights that reach the target are kept, however small the last gain.
        let is_kept = match self.style.keep {
            Keep::LastPass => passes || (crossed == Some(Reason::Target) && value < self.best_value),
            Keep::LowestNarrow => {
                is_first || narrow(value) < narrow(self.best_value) || (self.best_value.is_nan() && value.is_finite())
            }
            Keep::LowestAsReference => value < self.reference.unwrap_or(f64::INFINITY),
        };
        if is_kept {
            (self.best, self.best_value) = (Some(self.evaluations), value);
        }
        if is_kept && self.style.keep != Keep::LowestNarrow || (passes && self.style.keep == Keep::LowestNarrow) {
            self.reference = Some(value);
        } else if self.style.keep == Keep::LowestAsReference {
            self.reference.get_or_insert(f64::INFINITY);
        }
        if passes && self.gate().is_none_or(|baseline| self.beats(value, baseline)) {
            self.longest_recovery = self.longest_recovery.max(std::mem::take(&mut self.wait));
        } else {
            self.wait += 1;
        }
        passes
    }

    fn gate(&self) -> Option<f64> {
        self.rule.baseline.filter(|_| self.style.baseline_gates_counter).map(|baseline| baseline * self.mode.sign())
    }

    #[inline]
    fn delta(&self, reference: f64) -> f64 {
        match self.rule.min_delta_rel {
            Some(ratio) if reference.is_finite() => reference.abs() * ratio,
            _ if self.style.test == Test::AddThenNarrow => self.rule.min_delta.abs(),
            _ => self.rule.min_delta,
        }
    }

    #[inline]
    fn beats(&self, value: f64, reference: f64) -> bool {
        let delta = self.delta(reference);
        match self.style.test {
            Test::SubtractUnmirrored if self.mode == Mode::Max => value + delta < reference,
            Test::Scale if reference > 0.0 => value < reference * (1.0 - self.rule.min_delta_rel.unwrap_or(0.0)),
            Test::Subtract | Test::SubtractUnmirrored | Test::Scale => value < reference - delta,
            Test::AddThenNarrow => narrow(value + delta) < narrow(reference),
            Test::NarrowThenAdd => (value as f32 + delta as f32) < reference as f32,
            Test::Distance => value < reference && (value - reference).abs() > delta,
        }
    }

    /// Whether one value is better than another by the rule's delta. Both are signed so that lower is better.
    pub fn is_gain(&self, value: f64, reference: f64) -> bool {
        value.is_finite() && self.beats(value, reference)
    }

    /// What the next value must be better than to clear the counter.
    pub fn to_beat(&self) -> Option<f64> {
        let reference = self.reference.into_iter().chain(self.gate()).reduce(f64::min)?;
        let delta =
            if self.style.test == Test::Distance { self.delta(reference).max(0.0) } else { self.delta(reference) };
        Some((reference - delta) * self.mode.sign()).filter(|value| value.is_finite())
    }

    /// The patience in force.
    #[inline]
    pub fn patience(&self) -> usize {
        self.uncapped_patience().min(self.rule.patience)
    }

    #[inline]
    fn uncapped_patience(&self) -> usize {
        let grown =
            |ratio: f64| ((ratio * self.best.unwrap_or(0) as f64).ceil() as usize).max(self.rule.adaptive_floor);
        self.rule.adaptive.map_or(usize::MAX, grown)
    }

    /// The largest `--patience` under which the rule would be tripped now.
    pub(super) fn tripped_up_to(&self) -> usize {
        match self.tripped {
            Some(Reason::Target | Reason::Diverged) if !self.is_auto_tripped => usize::MAX,
            _ if !self.may_run_out => 0,
            _ if self.wait >= self.uncapped_patience() => usize::MAX,
            _ => self.wait,
        }
    }
}
