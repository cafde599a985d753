//! Sets aside the points that the rows prove to be no evaluations.

use strum::{IntoStaticStr, VariantNames};

use super::stairs::{Stair, first_stairs, inner, is_blank, is_same, stair_length};
use crate::naming::Mode;
use crate::store::{Run, Series, is_precise, partition};

/// A 0 before a value this large is no loss that was rounded down.
const CLEARLY_ABOVE_ZERO: f64 = 0.01;
const LONGEST_PREAMBLE: usize = 8;

/// The names are the codes in `check --json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Filler {
    Preamble,
    Placeholder,
    CarriedForward,
}

impl Filler {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Preamble => "printed before training began, with no epoch or step",
            Self::Placeholder => "placeholders for \"not evaluated\" (log null there)",
            Self::CarriedForward => "the last result, repeated until the next",
        }
    }
}

/// What the first rows of a series show to be filler.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sieve {
    /// So many points from the start.
    lead: Option<(Filler, usize)>,
    /// Every point with these bits.
    blank: Option<u64>,
    /// Repeats of the point before.
    is_carried: bool,
    /// How many points come to an evaluation. Filler that outlasts that is a tie or a NaN, and counts.
    stride: Option<usize>,
}

impl Sieve {
    pub fn of(run: &Run, series: &Series, mode: Mode, is_loss: bool) -> Self {
        let lead = preamble(run, series, mode).map(|count| (Filler::Preamble, count));
        let stairs = first_stairs(series.values(), lead.map_or(0, |(_, count)| count));
        if let Some((blank, stride)) = blanks_between(&stairs) {
            return Self { lead, blank: Some(blank.to_bits()), stride: Some(stride), is_carried: false };
        }
        let stride = carried_stride(&stairs, is_loss);
        let zero = match stairs[..] {
            _ if mode == Mode::Max => None,
            _ if is_loss => impossible_loss(series),
            // 0 | 0.41 | 0.32      an error of 0 can be real, but not before all else
            [first @ Stair { value: 0.0 | -1.0, .. }, next, ..]
                if next.value >= CLEARLY_ABOVE_ZERO && lead.is_none() =>
            {
                return Self {
                    lead: Some((Filler::Placeholder, first.length)),
                    blank: None,
                    is_carried: stride.is_some(),
                    stride,
                };
            }
            _ => None,
        };
        Self { lead, blank: zero.map(f64::to_bits), is_carried: stride.is_some(), stride }
    }

    pub fn keeps_all(&self) -> bool {
        *self == Self::default()
    }

    /// Why a point is no evaluation, if it is none. `since_kept` points lie between it and the last that was.
    pub fn filler(&self, series: &Series, point: usize, since_kept: usize) -> Option<Filler> {
        let value = series.values().get(point);
        let is_due = |slack: usize| self.stride.is_some_and(|stride| since_kept + 1 >= stride + slack);
        match self.lead {
            Some((filler, count)) if point < count => Some(filler),
            // A finite one would become the best.
            _ if self.blank.is_some_and(|blank| is_same(f64::from_bits(blank), value)) => {
                (value.is_finite() || !is_due(1)).then_some(Filler::Placeholder)
            }
            _ if self.is_carried && point > 0 && is_same(series.values().get(point - 1), value) => {
                (!is_due(0)).then_some(Filler::CarriedForward)
            }
            _ => None,
        }
    }
}

/// `Teacher val loss 0.3 | Epoch 1 val loss 0.9`. A worse value there does no harm, and is the untrained model's.
fn preamble(run: &Run, series: &Series, mode: Mode) -> Option<usize> {
    let count = (0..series.len().min(LONGEST_PREAMBLE)).find(|&point| run.position(series, point).is_known())?;
    let first =
        series.values().values(count..series.len().min(count + LONGEST_PREAMBLE)).find(|&value| !is_blank(value))?
            * mode.sign();
    series.values().values(0..count).any(|value| value * mode.sign() < first).then_some(count)
}

/// `0.9 | NaN | NaN | 0.7 | NaN | NaN | 0.6`. Returns the blank, and how many points come to an evaluation.
fn blanks_between(stairs: &[Stair]) -> Option<(f64, usize)> {
    let blank = stairs.iter().map(|stair| stair.value).find(|&value| is_blank(value))?;
    let is_gap = |stair: &Stair| is_same(stair.value, blank);
    // Both the untrained model and the first epoch may have been evaluated.
    let alternates = stairs.windows(2).skip(1).all(|pair| is_gap(&pair[0]) != is_gap(&pair[1]));
    let are_single = stairs.iter().all(|stair| is_gap(stair) || stair.length == 1);
    let gaps: Vec<_> =
        stairs[..stairs.len() - 1].iter().filter(|stair| is_gap(stair)).map(|stair| stair.length).collect();
    let is_regular = gaps.len() >= 2 && gaps[1..].iter().all(|&gap| gap == gaps[1] && gaps[0] <= gap);
    (alternates && are_single && is_regular).then(|| (blank, gaps[1] + 1))
}

/// `0.9 | 0.9 | 0.9 | 0.7 | 0.7 | 0.7 | 0.6 | 0.6 | 0.6 | 0.5`. Returns how many points come to an evaluation.
fn carried_stride(stairs: &[Stair], is_loss: bool) -> Option<usize> {
    let whole = inner(stairs);
    let lengths = || whole.iter().map(|stair| stair.length);
    let (shortest, longest) = (lengths().min().filter(|&shortest| shortest > 1)?, lengths().max()?);
    if whole.len() >= 2 && lengths().all(|length| length % shortest == 0) {
        return Some(shortest);
    }
    // A loss that ties in so many digits has not been measured again, however uneven its stairs.
    (is_loss && whole.iter().all(|stair| stair.value.is_finite()) && whole.iter().any(|stair| is_precise(stair.value)))
        .then_some(longest)
}

/// `0.8 | 0 | 0.7`: a loss does not reach exactly 0, or -1, and leave it again.
fn impossible_loss(series: &Series) -> Option<f64> {
    let values = series.values();
    let lowest = Some(values.extent(0..values.len()).min).filter(|&lowest| lowest == 0.0 || lowest == -1.0)?;
    let first = partition(0..values.len(), |point| values.extent(0..point + 1).min > lowest);
    let next = first + stair_length(values, first, false, lowest);
    (next < values.len() && values.get(next) >= CLEARLY_ABOVE_ZERO).then_some(lowest)
}
