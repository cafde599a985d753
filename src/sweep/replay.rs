//! What pruning would have done to finished runs, had a few workers taken them in order.

use super::{Kin, Sweep};
use crate::store::Params;
use crate::verdict::{Apart, Verdict};

/// In a longer run, decisions are this share of it apart.
const MOST_DECISIONS: usize = 256;

pub struct Replayed<'a> {
    pub verdict: Verdict<'a>,
    pub params: &'a Params,
    pub kin: Result<Kin, Apart>,
    /// The evaluation after which it ends unless it is pruned: its last, or where another criterion stops it.
    pub end: usize,
}

/// The evaluation at which each run is pruned. The workers take turns to make one.
pub fn replay(runs: &[Replayed], workers: usize) -> Vec<Option<usize>> {
    let (mut sweep, mut stops) = (Sweep::default(), vec![None; runs.len()]);
    let mut waiting = (0..runs.len()).map(|at| (at, 0_usize));
    let mut running: Vec<_> = waiting.by_ref().take(workers).collect();
    while !running.is_empty() {
        let before = running.len();
        running.retain_mut(|(at, done)| {
            let (Replayed { verdict, params, kin, end }, id) = (&runs[*at], (*at, 0));
            *done += 1;
            if *done < *end && !done.is_multiple_of(done.div_ceil(MOST_DECISIONS)) {
                return true;
            }
            sweep.entrant(id).follow(verdict, params, || kin.clone(), *done);
            if *done == verdict.evaluations() && !verdict.was_stopped() {
                sweep.entrant(id).finish();
            }
            let is_pruned = *done < *end && super::is_outrun(&sweep.ranking(id), verdict.rule(), *done);
            stops[*at] = is_pruned.then_some(*done);
            *done < *end && !is_pruned
        });
        running.extend(waiting.by_ref().take(before - running.len()));
    }
    stops
}
