//! Where a rule would stop under every patience, in one pass. Patience changes nothing else it does.
//! `auto` is left out, so that each row shows what a patience alone would do.

use super::{Detector, Reason, Trip};

/// A stretch of misses in which each trips the next larger patience.
#[derive(Clone, Copy)]
struct Stretch {
    /// The patience that `first` trips. Any between the last stretch's and this one trips there too.
    patience: usize,
    first: Trip,
    length: usize,
}

#[derive(Clone, Default)]
pub struct PatienceTable {
    stretches: Vec<Stretch>,
    /// The trip under any larger patience, if something other than the cap ends the run.
    beyond: Option<Trip>,
    /// How many evaluations had been seen at the last call.
    seen: usize,
}

impl PatienceTable {
    /// Call after each evaluation that is fed. Those skipped before it were plain misses.
    #[inline]
    pub fn observe(&mut self, detector: &Detector) {
        let fed = detector.evaluations - std::mem::replace(&mut self.seen, detector.evaluations);
        let (up_to, next) = (detector.tripped_up_to(), self.last_patience());
        if up_to < next || self.beyond.is_some() {
            return;
        }
        let trip = Trip {
            evaluation: detector.evaluations,
            reason: detector.tripped.filter(|_| !detector.is_auto_tripped()).unwrap_or(Reason::Patience),
            best: detector.best,
        };
        if up_to == usize::MAX {
            return self.beyond = Some(trip);
        }
        let length = fed.min(up_to + 1 - next);
        let first = Trip { evaluation: trip.evaluation + 1 - length, ..trip };
        match self.stretches.last_mut() {
            Some(last)
                if last.first.evaluation + last.length == first.evaluation
                    && up_to + 1 - length == next
                    && last.first.best == first.best =>
            {
                last.length += length
            }
            _ => self.stretches.push(Stretch { patience: up_to + 1 - length, first, length }),
        }
    }

    /// Forgets all that came after so many evaluations.
    pub fn rewind(&mut self, evaluations: usize) {
        self.stretches.truncate(self.stretches.partition_point(|stretch| stretch.first.evaluation <= evaluations));
        if let Some(last) = self.stretches.last_mut() {
            last.length = last.length.min(evaluations + 1 - last.first.evaluation);
        }
        self.beyond = self.beyond.filter(|trip| trip.evaluation <= evaluations);
        self.seen = self.seen.min(evaluations);
    }

    pub fn trip(&self, patience: usize) -> Option<Trip> {
        let at = self.stretches.partition_point(|stretch| stretch.patience + stretch.length <= patience);
        let within = |stretch: &Stretch| Trip {
            evaluation: stretch.first.evaluation + patience.saturating_sub(stretch.patience),
            ..stretch.first
        };
        self.stretches.get(at).map(within).or(self.beyond)
    }

    /// From this patience on, the outcome no longer changes.
    pub fn last_patience(&self) -> usize {
        self.stretches.last().map_or(1, |last| last.patience + last.length)
    }
}
