//! Patterns which show that the watched series' values are not one evaluation each.

use crate::naming::Meaning;

/// How an evaluation came, as against the one before.
pub(super) struct Sighting {
    pub value: f64,
    pub previous: Option<f64>,
    /// Its row holds a training value too.
    pub is_beside_training: bool,
    /// It follows the last at once, as the batches of one validation pass do.
    pub is_back_to_back: bool,
}

#[derive(Clone, Default)]
pub struct Habits {
    back_to_back: usize,
    /// Evaluations replaced by another value.
    pub(super) conflicts: usize,
    /// Values of exactly 0 or -1, and those of them that came after some other value.
    blanks: (usize, usize),
    has_been_other: bool,
    /// Times that a number followed a NaN.
    pub returns_from_nan: usize,
    /// Values equal to the last on a training row, and those of them with too many digits for chance.
    echoes: (usize, usize),
}

/// Whether a value has so many digits that it will not come twice by chance.
pub(super) fn is_precise(value: f64) -> bool {
    let scaled = value * 1e4;
    (scaled - scaled.round()).abs() > 1e-3
}

impl Habits {
    #[inline]
    pub(super) fn note(&mut self, Sighting { value, previous, is_beside_training, is_back_to_back }: Sighting) {
        self.back_to_back += usize::from(is_back_to_back);
        self.returns_from_nan += usize::from(previous.is_some_and(f64::is_nan) && value.is_finite());
        if value == 0.0 || value == -1.0 {
            self.blanks = (self.blanks.0 + 1, self.blanks.1 + usize::from(self.has_been_other));
        } else {
            self.has_been_other = true;
        }
        if is_beside_training && previous == Some(value) {
            self.echoes = (self.echoes.0 + 1, self.echoes.1 + usize::from(is_precise(value)));
        }
    }

    /// What is odd about a series with so many evaluations, and how to log it instead.
    pub fn suspicion(&self, evaluations: usize, meaning: &Meaning) -> Option<&'static str> {
        let is_usual = |count: usize| 2 * count >= evaluations;
        let (echoes, precise_echoes) = self.echoes;
        let is_stairs = 3 * echoes >= 2 * evaluations && evaluations >= echoes + 3;
        let blanks = if meaning.is_loss() { self.blanks.0 } else { self.blanks.1 };
        Some(match () {
            () if self.back_to_back > 0 && is_usual(self.back_to_back) => {
                "comes several times in a row with no training between, as values for single batches do"
            }
            () if self.conflicts >= 3 && is_usual(self.conflicts) => {
                "keeps coming with different values at one position, as if rows need telling apart (--by FIELD) or counting (--x row)"
            }
            () if blanks >= 2 => "is often exactly 0 or -1, which may only mean \"not evaluated\" (log null there)",
            () if self.returns_from_nan >= 2 => {
                "keeps turning NaN and back, which may only mean \"not evaluated\" (log null there)"
            }
            () if meaning.is_loss() && (is_stairs || (precise_echoes >= 2 && is_usual(precise_echoes))) => {
                "repeats on training rows, as if the last result is carried forward"
            }
            () => return None,
        })
    }
}
