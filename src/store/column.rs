//! A list of numbers that is small in memory and quick to summarise.
//!
//! - Every value comes back bit for bit.
//! - Pushing and reading one value take constant time.
//! - The extent of any range takes about constant time, so a frame costs the same for any length.

use std::ops::Range;

/// How many values share a stored extent.
pub const BLOCK: usize = 256;
const BLOCKS_IN_GROUP: usize = 64;

/// A summary of the finite values in a range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub min: f64,
    pub max: f64,
    sum: f64,
    pub finite: u32,
    pub not_finite: u32,
}

impl Extent {
    pub const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0, finite: 0, not_finite: 0 };

    fn of(values: impl Iterator<Item = f64>) -> Self {
        values.fold(Self::EMPTY, |extent, value| {
            let one = Self { min: value, max: value, sum: value, finite: 1, not_finite: 0 };
            extent.join(if value.is_finite() { one } else { Self { not_finite: 1, ..Self::EMPTY } })
        })
    }

    /// Works in lanes, which the compiler vectorises, unless a value is not finite.
    fn of_block(values: &[f64; BLOCK]) -> Self {
        const LANES: usize = 8;
        let (mut min, mut max, mut sum) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES], [0.0; LANES]);
        for chunk in values.as_chunks::<LANES>().0 {
            min = std::array::from_fn(|lane| if chunk[lane] < min[lane] { chunk[lane] } else { min[lane] });
            max = std::array::from_fn(|lane| if chunk[lane] > max[lane] { chunk[lane] } else { max[lane] });
            sum = std::array::from_fn(|lane| sum[lane] + chunk[lane]);
        }
        let lane = |at: usize| Self {
            min: min[at],
            max: max[at],
            sum: sum[at],
            finite: (BLOCK / LANES) as u32,
            not_finite: 0,
        };
        match (0..LANES).map(lane).fold(Self::EMPTY, Self::join) {
            all if all.sum.is_finite() => all,
            all if all.min > all.max => Self { not_finite: BLOCK as u32, ..Self::EMPTY },
            _ => Self::of(values.iter().copied()),
        }
    }

    #[inline]
    pub fn join(self, other: Self) -> Self {
        Self {
            // Neither side is NaN, so the plain comparison serves, and is quicker.
            min: if other.min < self.min { other.min } else { self.min },
            max: if other.max > self.max { other.max } else { self.max },
            sum: self.sum + other.sum,
            finite: self.finite + other.finite,
            not_finite: self.not_finite + other.not_finite,
        }
    }

    pub fn mean(self) -> Option<f64> {
        (self.finite > 0).then(|| (self.sum / f64::from(self.finite)).clamp(self.min, self.max))
    }
}

/// As integers, the bits of steps, epochs, times and schedules lie near a straight line, and whole
/// numbers share their low bits. A block keeps only the bytes by which each value leaves the line.
#[derive(Clone)]
struct Block {
    start: u64,
    slope: u64,
    low_bits: u64,
    shift: u8,
    width: u8,
    /// `width` bytes a value, and padding so that each can be read as a whole word.
    bytes: Box<[u8]>,
    extent: Extent,
}

impl Block {
    fn pack(values: &[f64; BLOCK]) -> Self {
        let first = values[0].to_bits();
        let varying = values.iter().fold(0, |varying, value| varying | (value.to_bits() ^ first));
        if varying == 0 {
            return Self {
                start: first,
                slope: 0,
                low_bits: 0,
                shift: 0,
                width: 0,
                bytes: Box::default(),
                extent: Extent::of_block(values),
            };
        }
        let shift = varying.trailing_zeros();
        let slope =
            ((values[BLOCK - 1].to_bits() >> shift).wrapping_sub(first >> shift) as i64 / (BLOCK as i64 - 1)) as u64;
        let (mut offsets, mut line, mut reach) = ([0; BLOCK], first >> shift, 0);
        for (offset, value) in offsets.iter_mut().zip(values) {
            *offset = (value.to_bits() >> shift).wrapping_sub(line);
            reach |= *offset ^ ((*offset as i64 >> 63) as u64);
            line = line.wrapping_add(slope);
        }
        // One more bit for the sign, which the bias then takes away.
        let width = if offsets == [0; BLOCK] { 0 } else { (65 - reach.leading_zeros()).div_ceil(8).min(8) as usize };
        let bias = (1_u64 << (8 * width).saturating_sub(1)) * u64::from(width > 0);
        let mut packed = [0; BLOCK * 8 + 8];
        for (at, offset) in offsets.into_iter().enumerate() {
            packed[at * width..][..8].copy_from_slice(&offset.wrapping_add(bias).to_le_bytes());
        }
        Self {
            start: (first >> shift).wrapping_sub(bias),
            slope,
            low_bits: first & ((1 << shift) - 1),
            shift: shift as u8,
            width: width as u8,
            bytes: packed[..if width == 0 { 0 } else { BLOCK * width + 8 }].into(),
            extent: Extent::of_block(values),
        }
    }

    #[inline]
    fn get(&self, at: usize) -> f64 {
        let word = self.bytes[at * usize::from(self.width)..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        let mask = u64::MAX.checked_shr(64 - 8 * u32::from(self.width)).unwrap_or(0);
        let line = self.start.wrapping_add(self.slope.wrapping_mul(at as u64));
        f64::from_bits(line.wrapping_add(word & mask) << self.shift | self.low_bits)
    }
}

#[derive(Clone, Default)]
pub struct Column {
    /// The values after the last whole block.
    open: Vec<f64>,
    blocks: Vec<Block>,
    groups: Vec<Extent>,
}

impl Column {
    #[inline]
    pub fn len(&self) -> usize {
        self.blocks.len() * BLOCK + self.open.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn push(&mut self, value: f64) {
        if self.open.len() == BLOCK {
            self.seal();
        }
        self.open.push(value);
    }

    #[inline(never)]
    fn seal(&mut self) {
        self.blocks.extend(self.open.first_chunk().map(Block::pack));
        self.open.clear();
        if self.blocks.len().is_multiple_of(BLOCKS_IN_GROUP) {
            let group = &self.blocks[self.blocks.len() - BLOCKS_IN_GROUP..];
            self.groups.push(group.iter().fold(Extent::EMPTY, |all, block| all.join(block.extent)));
        }
    }

    #[inline]
    pub fn get(&self, at: usize) -> f64 {
        match self.blocks.get(at / BLOCK) {
            Some(block) => block.get(at % BLOCK),
            None => self.open[at - self.blocks.len() * BLOCK],
        }
    }

    pub fn last(&self) -> Option<f64> {
        self.len().checked_sub(1).map(|at| self.get(at))
    }

    pub fn values(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = f64> + '_ {
        range.map(|at| self.get(at))
    }

    /// How many values at the start of a range within one block are as `holds` wants.
    #[inline]
    pub fn count_while(&self, range: Range<usize>, holds: impl Fn(f64) -> bool) -> usize {
        match self.blocks.get(range.start / BLOCK) {
            Some(block) => range.take_while(|at| holds(block.get(at % BLOCK))).count(),
            None => self.values(range).take_while(|&value| holds(value)).count(),
        }
    }

    pub fn truncate(&mut self, length: usize) {
        if length / BLOCK < self.blocks.len() {
            self.open = self.values(length - length % BLOCK..length).collect();
            self.blocks.truncate(length / BLOCK);
            self.groups.truncate(self.blocks.len() / BLOCKS_IN_GROUP);
        }
        self.open.truncate(length - self.blocks.len() * BLOCK);
    }

    pub fn extent(&self, range: Range<usize>) -> Extent {
        const GROUP: usize = BLOCK * BLOCKS_IN_GROUP;
        let (mut extent, mut at) = (Extent::EMPTY, range.start);
        while at < range.end {
            let covers = |size: usize| at.is_multiple_of(size) && at + size <= range.end;
            let (part, length) = match (self.groups.get(at / GROUP), self.blocks.get(at / BLOCK)) {
                (Some(&group), _) if covers(GROUP) => (group, GROUP),
                (_, Some(block)) if covers(BLOCK) => (block.extent, BLOCK),
                _ => {
                    let end = range.end.min((at + 1).next_multiple_of(BLOCK));
                    (Extent::of(self.values(at..end)), end - at)
                }
            };
            (extent, at) = (extent.join(part), at + length);
        }
        extent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_behaves_as_a_plain_list() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut column, mut list) = (Column::default(), Vec::new());
        for round in 0..60 {
            for at in 0..random.usize(..3000) {
                let value = [f64::from_bits(random.u64(..)), at as f64, f64::NAN, random.f64() - 0.5, 7.0][round % 5];
                column.push(value);
                list.push(value);
            }
            let length = list.len().saturating_sub(random.usize(..600));
            column.truncate(length);
            list.truncate(length);
            let start = random.usize(..=length / 8);
            let (ours, plain) = (column.extent(start..length), Extent::of(list[start..].iter().copied()));
            assert_eq!(
                (ours.min, ours.max, ours.finite, ours.not_finite),
                (plain.min, plain.max, plain.finite, plain.not_finite)
            );
        }
        assert!(column.values(0..column.len()).map(f64::to_bits).eq(list.iter().map(|value| value.to_bits())));
    }
}
