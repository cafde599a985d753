//! Where a rule would stop under every patience, in one pass. Patience changes nothing else it does.

use super::{Detector, Reason, Trip};

#[derive(Clone, Default)]
pub struct Sweep {
    /// The first trip under patience 1, 2, 3 and so on.
    trips: Vec<Trip>,
    /// The trip under any larger patience, if something other than the cap ends the run.
    beyond: Option<Trip>,
}

impl Sweep {
    /// Call after each evaluation.
    #[inline]
    pub fn observe(&mut self, detector: &Detector) {
        let up_to = detector.tripped_up_to();
        if up_to <= self.trips.len() || self.beyond.is_some() {
            return;
        }
        let reason = detector.tripped.unwrap_or(Reason::Patience);
        let trip = Trip { evaluation: detector.evaluations, reason, best: detector.best };
        if up_to == usize::MAX { self.beyond = Some(trip) } else { self.trips.resize(up_to, trip) }
    }

    pub fn trip(&self, patience: usize) -> Option<Trip> {
        self.trips.get(patience.checked_sub(1)?).copied().or(self.beyond)
    }

    /// From this patience on, the outcome no longer changes.
    pub fn last_patience(&self) -> usize {
        self.trips.len() + 1
    }
}
