//! A series as stretches of one repeated value.

use crate::store::{Column, partition};

/// How many stairs from the start show a log's habit.
const TELLING: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Stair {
    pub value: f64,
    pub length: usize,
}

pub fn is_same(one: f64, other: f64) -> bool {
    one == other || (one.is_nan() && other.is_nan())
}

/// What scripts log where they have nothing to log: 0, -1, NaN, infinity, 999 or 1e9.
pub fn is_blank(value: f64) -> bool {
    let is_round = |value: f64| value >= 1000.0 && value.log10().fract() == 0.0;
    value == 0.0 || value == -1.0 || !value.is_finite() || is_round(value) || is_round(value + 1.0)
}

/// How many values equal `value` in a row, going on from `edge` or, if `backwards`, back from it.
/// The column's extents make a stair of any length cheap.
pub fn stair_length(values: &Column, edge: usize, backwards: bool, value: f64) -> usize {
    let most = if backwards { edge } else { values.len() - edge };
    if most > 1 && value.is_finite() && values.get(if backwards { edge - 2 } else { edge + 1 }) != value {
        return 1;
    }
    let is_level = |length: usize| {
        let extent = values.extent(if backwards { edge - length..edge } else { edge..edge + length });
        if value.is_finite() {
            extent.not_finite == 0 && extent.min == value && extent.max == value
        } else {
            extent.finite == 0
        }
    };
    let mut reach = 1;
    while reach < most && is_level(reach + 1) {
        reach = most.min(2 * reach);
    }
    partition(reach / 2..reach + 1, |length| length == 0 || is_level(length)).max(2) - 1
}

/// The first stairs from `start` on. The last may not be over yet.
pub fn first_stairs(values: &Column, mut start: usize) -> Vec<Stair> {
    let mut stairs = Vec::new();
    while start < values.len() && stairs.len() < TELLING {
        let value = values.get(start);
        let length = stair_length(values, start, false, value);
        stairs.push(Stair { value, length });
        start += length;
    }
    stairs
}

/// Those whose whole length is known: neither the first, which may be a part of one, nor the last.
pub fn inner(stairs: &[Stair]) -> &[Stair] {
    stairs.get(1..stairs.len().saturating_sub(1)).unwrap_or_default()
}
