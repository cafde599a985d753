//! A run under a rule that is only being tried. A long one is judged in slices, so that keys are not kept waiting.

use std::time::{Duration, Instant};

use crate::control::Policy;
use crate::sweep::RunId;
use crate::verdict::{Judge, Verdict};

const SLICE: Duration = Duration::from_millis(3);
/// In evaluations. Each doubling costs `--auto` the same, until the evaluations themselves cost more.
const FIRST_REACH: usize = 1 << 10;
const LONGEST_STRIDE: usize = 1 << 17;

pub struct Trial {
    run: RunId,
    policy: Policy,
    judge: Judge,
    /// How many evaluations the next step is to judge. `None` once it has caught up.
    reach: Option<usize>,
}

impl Trial {
    /// Works for one slice, going on from `known` if that was of the same run and policy.
    pub fn advance(known: Option<Self>, run: RunId, verdict: Verdict, policy: Policy) -> Self {
        let is_same =
            |known: &Self| known.run == run && known.policy == policy && known.judge.is_copy_of(verdict.judge());
        let fresh = || Self { run, policy: policy.clone(), judge: verdict.judge().clone(), reach: Some(FIRST_REACH) };
        let (mut trial, start) = (known.filter(is_same).unwrap_or_else(fresh), Instant::now());
        loop {
            let reach = trial.reach.unwrap_or(usize::MAX);
            let is_done = trial.judge.catch_up_to(verdict.log(), verdict.run(), trial.policy.terms(), reach);
            trial.reach = (!is_done).then(|| reach + reach.min(LONGEST_STRIDE));
            // A short run is never shown half judged.
            if is_done || (reach >= 4 * FIRST_REACH && start.elapsed() >= SLICE) {
                return trial;
            }
        }
    }

    /// Its run and what has been judged of that, if it is of this policy.
    pub fn into_work_on(self, policy: &Policy) -> Option<(RunId, Judge)> {
        (self.policy == *policy).then_some((self.run, self.judge))
    }

    /// Once it has caught up.
    pub fn judge(&self) -> Option<&Judge> {
        self.reach.is_none().then_some(&self.judge)
    }

    /// The same run under the rule on trial, once that is known.
    pub fn tried_on<'a>(&'a self, verdict: Verdict<'a>) -> Option<Verdict<'a>> {
        Some(verdict.tried(self.policy.terms(), self.judge()?))
    }
}
