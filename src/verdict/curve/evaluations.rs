//! The watched series as it is judged: after its earlier name, and without its filler.

use super::sieve::{Filler, Sieve};
use crate::store::{Added, Revision, Series};

/// A copy of the stored series, made only where the two differ.
#[derive(Clone, Default)]
pub struct Evaluations {
    series: Series,
    sieve: Sieve,
    /// Of the series under its earlier name.
    earlier: Option<(usize, Revision)>,
    /// How many stored points have been sifted, and how many of them since the last that was kept.
    sifted: usize,
    since_kept: usize,
    /// Each kind of filler, how much of it there was, and the row of the first.
    set_aside: Vec<(Filler, usize, usize)>,
    added: Added,
}

impl Evaluations {
    /// Sifts what is new, given that so many stored points are `unchanged`. Returns how many of its own are.
    pub fn catch_up(&mut self, earlier: Option<&Series>, stored: &Series, sieve: Sieve, unchanged: usize) -> usize {
        let state = earlier.map(|earlier| (earlier.len(), earlier.revision()));
        if (sieve, state) != (self.sieve, self.earlier) || unchanged < self.sifted {
            *self = Self { sieve, earlier: state, ..Self::default() };
        }
        let before = self.series.len();
        if let Some(earlier) = earlier.filter(|_| before == 0) {
            (0..earlier.len()).for_each(|point| self.series.copy_point(earlier, point));
        }
        for point in self.sifted..stored.len() {
            match sieve.filler(stored, point, self.since_kept) {
                Some(filler) => self.set_aside(filler, stored.row(point)),
                None => {
                    self.series.copy_point(stored, point);
                    (self.since_kept, self.added) = (0, stored.added());
                }
            }
        }
        self.sifted = stored.len();
        before
    }

    fn set_aside(&mut self, filler: Filler, row: usize) {
        self.since_kept += 1;
        match self.set_aside.iter_mut().find(|(kind, ..)| *kind == filler) {
            Some((_, count, _)) => *count += 1,
            None => self.set_aside.push((filler, 1, row)),
        }
    }

    pub fn series(&self) -> Option<&Series> {
        Some(&self.series).filter(|series| !series.is_empty())
    }

    pub fn fillers(&self) -> &[(Filler, usize, usize)] {
        &self.set_aside
    }

    /// Filler that follows an old evaluation does not make it news.
    pub fn added(&self) -> Added {
        self.added
    }
}
