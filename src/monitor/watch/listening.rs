//! Whether a stop would reach the trainer. An armed rule only writes a file, which most scripts never look for.

use super::{Child, Status};
use crate::verdict::Diagnostic;

#[derive(Clone, Debug, PartialEq)]
pub enum Listening {
    /// It speaks the protocol: it has given its fit an id, or has acknowledged a stop.
    Known,
    /// It need not, as a signal or a command goes with the stop.
    Forced,
    Unknown,
    /// It has gone on in spite of a stop.
    Ignores,
    /// `run --inject` has failed to give it a callback.
    Unattached(Diagnostic),
}

impl Listening {
    pub fn is_sure(&self) -> bool {
        matches!(self, Self::Known | Self::Forced)
    }

    pub fn is_deaf(&self) -> bool {
        matches!(self, Self::Ignores | Self::Unattached(_))
    }

    /// What an armed rule may claim to do.
    pub fn verb(&self) -> &'static str {
        if self.is_sure() { "stops it" } else { "asks it to stop" }
    }

    pub fn describe(&self) -> &'static str {
        match self {
            Self::Known => "listens",
            Self::Forced => "is made to stop",
            Self::Unknown => "may not listen",
            Self::Ignores | Self::Unattached(_) => "does not listen",
        }
    }
}

impl Status<'_> {
    pub fn listening(self) -> Listening {
        let latest = self.latest();
        match () {
            () if latest.is_some_and(|verdict| self.ignored_for(&verdict).is_some()) => Listening::Ignores,
            () if self.watch.stops.is_forced() => Listening::Forced,
            () if let Some(Err(why)) = &self.watch.sightings.attachment => Listening::Unattached(why.clone()),
            () if self.log().has_listener() || self.watch.sightings.attachment.is_some() => Listening::Known,
            () => Listening::Unknown,
        }
    }

    /// A trainer that we started and that only prints its metrics has very likely never heard of us.
    pub fn may_be_deaf(self) -> Option<Diagnostic> {
        let only_prints =
            self.watch.child == Child::Running && self.source().is_stand_in && !self.watch.stops.is_injected();
        let has_evaluated = self.latest().is_some_and(|verdict| verdict.evaluations() > 0);
        (only_prints && has_evaluated && self.is_armed() && self.listening() == Listening::Unknown)
            .then_some(Diagnostic::MayNotListen)
    }
}
