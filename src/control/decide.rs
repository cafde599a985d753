//! The one gate. The screen, `guard`, `run` and `check --exit-code` all ask it, each time, and nothing
//! else can make the rule's stop due.

use super::Arming;
use crate::rule::Reason;
use crate::store::{Added, Log, RecordNumber};
use crate::verdict::{Diagnostic, Precedent, Verdict};

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Continue,
    Stop(Reason),
    /// The rule is tripped at a new evaluation, and there is a reason not to act on it.
    Held(Diagnostic),
}

/// How the log has reached us. The default is a log read once, in which every evaluation counts.
#[derive(Clone, Default)]
pub struct Input<'a> {
    /// Records up to this one were there before, are a copy, or have been acted on.
    pub history: RecordNumber,
    /// Nobody is left to stop.
    pub is_over: bool,
    /// Under `--prune`, the run's rivals have left it behind.
    pub is_outrun: bool,
    /// Why what has been read may not be all that was written.
    pub unsettled: Option<Diagnostic>,
    /// The log whose place this one's file took.
    pub replaced: Option<&'a Log>,
}

pub fn decide(verdict: &Verdict, arming: &Arming, input: &Input) -> Decision {
    let Some(reason) = verdict.tripped().or(input.is_outrun.then_some(Reason::Pruned)) else {
        return Decision::Continue;
    };
    let was_tripped = || input.is_outrun || verdict.after(verdict.evaluations().saturating_sub(1)).tripped().is_some();
    let why = match (arming, verdict.added()) {
        (Arming::Off, _) => return Decision::Continue,
        _ if input.is_over => return Decision::Continue,
        (_, Added::Earlier) => return Decision::Continue,
        (_, Added::By(record)) if record <= input.history => return Decision::Continue,

        // Some writers begin each row with its newline, so the last is always open.
        (_, Added::Open(before)) if before <= input.history || !was_tripped() => Diagnostic::OpenRow,
        (Arming::Refused(why), _) => why.clone(),
        (Arming::Waiting, _) => Diagnostic::FirstEvaluation,
        _ if let Some(why) = &input.unsettled => why.clone(),
        _ if verdict.log().has_bags() && verdict.run().name().is_none() => Diagnostic::UnnamedBag,
        _ if let Some(why) = verdict.stepping_back() => why,
        _ if verdict.precedent(input.replaced) == Some(Precedent::WentOn) => Diagnostic::Replay,
        _ if let Some(why) = verdict.doubt_of(reason) => why,

        (Arming::On, _) => return Decision::Stop(reason),
    };
    Decision::Held(why)
}

#[cfg(test)]
#[path = "decide_tests.rs"]
mod tests;
