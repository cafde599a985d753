//! The clock of a replay: how many evaluations have "arrived".

use std::time::{Duration, Instant};

/// At normal speed a replay takes about this long, unless that would be slower than `SLOWEST`.
const LENGTH: f64 = 20.0;
const SLOWEST: f64 = 2.0;
const FRAME: Duration = Duration::from_millis(50);

pub struct Replay {
    /// With a fraction, so that slow speeds add up.
    position: f64,
    pub speed: f64,
    pub is_paused: bool,
    moved: Instant,
}

impl Replay {
    pub fn new(speed: f64, is_paused: bool, now: Instant) -> Self {
        Self { position: 1.0, speed, is_paused, moved: now }
    }

    pub fn evaluations(&self) -> usize {
        self.position as usize
    }

    fn rate(&self, total: usize) -> f64 {
        self.speed * SLOWEST.max(total as f64 / LENGTH)
    }

    /// Returns whether there is something new to show.
    pub(super) fn advance(&mut self, now: Instant, total: usize) -> bool {
        let (before, passed) =
            (self.evaluations(), now.saturating_duration_since(std::mem::replace(&mut self.moved, now)));
        if self.is_paused {
            return false;
        }
        self.position = (self.position + passed.as_secs_f64() * self.rate(total)).min(total as f64);
        self.is_paused = self.evaluations() >= total;
        self.is_paused || self.evaluations() != before
    }

    pub(super) fn next_change(&self, total: usize) -> Option<Instant> {
        (!self.is_paused)
            .then(|| self.moved + FRAME.max(Duration::from_secs_f64((1.0 - self.position.fract()) / self.rate(total))))
    }

    pub(super) fn toggle(&mut self, total: usize) {
        if self.is_paused && self.evaluations() >= total {
            self.position = 1.0;
        }
        self.is_paused = !self.is_paused;
    }

    pub(super) fn seek(&mut self, by: isize, total: usize) {
        self.position = self.evaluations().min(total).saturating_add_signed(by).clamp(1, total.max(1)) as f64;
    }

    pub(super) fn change_speed(&mut self, way: isize) {
        self.speed = (self.speed * 2_f64.powi(way as i32)).clamp(1.0 / 1024.0, 1024.0);
    }
}
