//! Whether the rule has power over a run.

use crate::naming::{Basis, Class};
use crate::verdict::{Diagnostic, Verdict};

#[derive(Clone, Debug, PartialEq)]
pub enum Arming {
    Off,
    /// Asked for, and waiting for a metric to judge.
    Waiting,
    /// Asked for, and refused.
    Refused(Diagnostic),
    On,
}

impl Arming {
    /// What comes of asking for it. `obstacle` is why no stop could reach the trainer.
    pub fn asked(verdict: Option<&Verdict>, obstacle: Option<Diagnostic>) -> Self {
        match (obstacle.or_else(|| refusal(verdict?)), verdict) {
            (Some(why), _) => Self::Refused(why),
            (None, Some(verdict)) if is_metric_settled(verdict) => Self::On,
            (None, _) => Self::Waiting,
        }
    }

    pub fn refusal(self) -> Option<Diagnostic> {
        if let Self::Refused(why) = self { Some(why) } else { None }
    }
}

fn refusal(verdict: &Verdict) -> Option<Diagnostic> {
    verdict.watched()?;
    // Until it has an evaluation, a run only borrows a name from those before it.
    if verdict.evaluations() == 0 && verdict.run().fit().is_from_callback() {
        return None;
    }
    let missing_field = || {
        let (flag, name) = verdict.log().missing_fields().next()?;
        Some(Diagnostic::MissingField { flag, name: name.to_owned() })
    };
    let crossed = || {
        let (rule, sign) = (verdict.rule(), verdict.mode()?.sign());
        (rule.target? * sign >= rule.diverge? * sign).then_some(Diagnostic::CrossedThresholds)
    };
    verdict.guess().or_else(|| verdict.no_direction()).or_else(missing_field).or_else(crossed)
}

/// Until a metric has come twice a better one may be only a row away, since the series of one
/// evaluation can come apart. None is better than a plain loss.
fn is_metric_settled(verdict: &Verdict) -> bool {
    let is_beyond_rivals =
        |id| verdict.choice().basis == Basis::Named || verdict.catalog().meaning(id).class == Class::Loss;
    verdict.watched().is_some_and(|id| is_beyond_rivals(id) || verdict.evaluations() > 1)
}
