//! Small summaries of short lists. Each is NaN where the list is too short to have one.

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn lowest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NAN, f64::min)
}

pub fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NAN, f64::max)
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    let middle = values.len() / 2;
    if values.is_empty() { f64::NAN } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// The newest share of a list, but at least so many values if there are.
pub fn newest(values: &[f64], share: f64, least: usize) -> &[f64] {
    let count = ((share * values.len() as f64).round() as usize).max(least);
    &values[values.len().saturating_sub(count)..]
}

/// The standard deviation about a smooth curve, from second differences, which a trend and a lone spike leave alone.
pub fn noise(values: &[f64]) -> f64 {
    /// The median size of the second difference of unit normal noise.
    const OF_UNIT_NOISE: f64 = 1.652;
    median(values.windows(3).map(|three| (three[0] - 2.0 * three[1] + three[2]).abs())) / OF_UNIT_NOISE
}

/// Each value's mean with those just before it, for windows of this length.
pub fn smoothed(values: &[f64], window: usize) -> Vec<f64> {
    values.windows(window.clamp(1, values.len().max(1))).map(mean).collect()
}

/// The least-squares line through equally spaced values.
pub struct Line {
    pub mean: f64,
    /// Over the whole list.
    pub fall: f64,
    /// The standard deviation about the line.
    pub scatter: f64,
}

impl Line {
    pub fn through(values: &[f64]) -> Self {
        let (count, mean) = (values.len() as f64, mean(values));
        let centred = || values.iter().enumerate().map(|(at, value)| (at as f64 - (count - 1.0) / 2.0, value - mean));
        let slope = centred().map(|(x, y)| x * y).sum::<f64>() / (count * (count * count - 1.0) / 12.0);
        let squares = centred().map(|(x, y)| (y - slope * x) * (y - slope * x)).sum::<f64>();
        Self { mean, fall: -slope * count, scatter: (squares / (count - 2.0)).sqrt() }
    }

    /// Its value at the newest end.
    pub fn end(&self) -> f64 {
        self.mean - self.fall / 2.0
    }
}
