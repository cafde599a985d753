//! Whether a job has left a GPU idle. Holding one is no sign that it needs one: importing a framework can do that.

use std::time::{Duration, Instant};

/// In percent: the least that is work, and the most that is none.
const BUSY: u32 = 10;
const IDLE: u32 = 1;
/// One look may have caught the driver setting up.
const LOOKS_TO_BE_BUSY: usize = 2;
/// The driver reports on a fraction of a second, so a few looks can all fall between batches.
const LOOKS_TO_BE_IDLE: usize = 6;
const TIME_TO_BE_IDLE: Duration = Duration::from_secs(60);

/// Who has processes on a card.
#[derive(Clone, Copy, PartialEq)]
pub enum Tenancy {
    Others,
    Shared,
    Alone,
}

/// Of one job on one card.
#[derive(Default)]
pub struct Idleness {
    /// Looks at which the work can only have been the job's.
    busy: usize,
    /// The first and the last of the latest idle looks in a row, and how many they are.
    idle: Option<(Instant, Instant, usize)>,
}

impl Idleness {
    pub fn observe(&mut self, tenancy: Tenancy, percent: Option<u32>, now: Instant) {
        match percent {
            _ if tenancy == Tenancy::Others => *self = Self::default(),
            Some(..=IDLE) if self.busy >= LOOKS_TO_BE_BUSY => {
                let (first, _, looks) = self.idle.unwrap_or((now, now, 0));
                self.idle = Some((first, now, looks + 1));
            }
            percent => {
                self.busy += usize::from(tenancy == Tenancy::Alone && percent >= Some(BUSY));
                self.idle = None;
            }
        }
    }

    /// How long it has been idle, once that is worth a warning.
    pub fn time(&self) -> Option<Duration> {
        let (first, last, looks) = self.idle?;
        Some(last - first).filter(|&time| time >= TIME_TO_BE_IDLE && looks >= LOOKS_TO_BE_IDLE)
    }

    /// It seems idle, and more looks will tell.
    pub fn is_in_doubt(&self) -> bool {
        self.idle.is_some() && self.time().is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::Tenancy::*;
    use super::*;

    #[test]
    fn only_a_gpu_that_the_job_has_worked_and_still_holds_goes_idle() {
        // Each stretch is who is on the card, its use, and the number of looks, 15 s apart.
        for (what, stretches, wanted) in [
            ("hung", &[(Alone, Some(95), 2), (Alone, Some(0), 9)][..], Some(120)),
            ("hung beside a newcomer", &[(Alone, Some(95), 2), (Shared, Some(0), 6)], Some(75)),
            ("too few looks", &[(Alone, Some(95), 2), (Alone, Some(0), 5)], None),
            ("at work again", &[(Alone, Some(95), 2), (Alone, Some(0), 9), (Alone, Some(4), 1)], None),
            ("a context and no work", &[(Alone, Some(30), 1), (Alone, Some(0), 99)], None),
            ("somebody else's", &[(Others, Some(95), 9), (Others, Some(0), 99)], None),
            ("a neighbour has finished", &[(Shared, Some(95), 9), (Alone, Some(0), 99)], None),
            ("given back", &[(Alone, Some(95), 9), (Others, Some(0), 99)], None),
            ("no sensor", &[(Alone, Some(95), 9), (Alone, None, 99)], None),
        ] {
            let (mut idleness, mut now) = (Idleness::default(), Instant::now());
            for &(tenancy, percent, looks) in stretches {
                for _ in 0..looks {
                    now += Duration::from_secs(15);
                    idleness.observe(tenancy, percent, now);
                }
            }
            assert_eq!(idleness.time().map(|time| time.as_secs()), wanted, "{what}");
        }
    }
}
