//! The time, which is passed in so that a test can move it.

use std::ops::Add;
use std::time::{Duration, Instant, SystemTime};

/// Spans are measured on the clock that never jumps. The date is only held against those in logs and files.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    instant: Instant,
    date: SystemTime,
}

impl Moment {
    pub fn now() -> Self {
        Self { instant: Instant::now(), date: SystemTime::now() }
    }

    pub fn instant(self) -> Instant {
        self.instant
    }

    pub fn date(self) -> SystemTime {
        self.date
    }

    pub fn unix_seconds(self) -> f64 {
        self.date.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64()
    }

    pub fn since(self, earlier: Instant) -> Duration {
        self.instant.saturating_duration_since(earlier)
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self { instant: self.instant + time, date: self.date + time }
    }
}
