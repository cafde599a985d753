//! Ranges, and round ticks on them.

use crate::text;

/// Larger values are drawn as if this large, so that no difference of two overflows.
const LARGEST: f64 = 1e300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
    pub is_log: bool,
}

pub struct Tick {
    /// From 0 at the low end to 1 at the high end.
    pub at: f64,
    pub label: String,
}

/// The smallest of 1, 2, 5, 10... that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= least * 0.999).unwrap_or(10.0 * power)
}

impl Scale {
    /// A range with no width is given some.
    pub fn new(low: f64, high: f64, is_log: bool) -> Self {
        let (low, high) =
            if low <= high { (low.clamp(-LARGEST, LARGEST), high.clamp(-LARGEST, LARGEST)) } else { (0.0, 1.0) };
        let is_log = is_log && low > 0.0;
        let margin = match high - low {
            width if width > (high.abs() * 1e-12).max(1e-290) => 0.0,
            _ if high.abs() < 1e-280 => 1.0,
            _ => high.abs() * 0.1,
        };
        Self { low: low - margin, high: high + margin, is_log: is_log && low > margin }
    }

    /// Widened to round ends, so that a growing curve seldom moves the whole chart.
    pub fn rounded(self) -> Self {
        if self.is_log {
            let decades = Self { is_log: false, low: self.low.log10(), high: self.high.log10() }.rounded();
            return Self { low: 10_f64.powf(decades.low), high: 10_f64.powf(decades.high), is_log: true };
        }
        let grain = round_step((self.high - self.low) / 40.0);
        Self {
            low: (self.low / grain + 1e-9).floor() * grain,
            high: (self.high / grain - 1e-9).ceil() * grain,
            is_log: false,
        }
    }

    /// 0 at the low end, 1 at the high end.
    pub fn place(self, value: f64) -> f64 {
        let value = value.clamp(-LARGEST, LARGEST);
        match self.is_log {
            true if value <= 0.0 => -1.0,
            true => (value.ln() - self.low.ln()) / (self.high.ln() - self.low.ln()),
            false => (value - self.low) / (self.high - self.low),
        }
    }

    /// For a scale that is not logarithmic.
    pub fn value(self, place: f64) -> f64 {
        self.low + place * (self.high - self.low)
    }

    /// At most `most` + 1 ticks, no closer than `finest`.
    pub fn ticks(self, most: usize, finest: f64) -> Vec<Tick> {
        let most = most.max(1);
        if self.is_log && self.high / self.low > 10.0 {
            return self.log_ticks(most);
        }
        let step = round_step(((self.high - self.low) / most as f64).max(finest));
        let first = (self.low / step - 1e-9).ceil();
        let size = self.low.abs().max(self.high.abs());
        let values = (0..=most)
            .map(|count| (first + count as f64) * step + 0.0)
            .take_while(|&value| value <= self.high + step * 1e-9);
        values.map(|value| Tick { at: self.place(value), label: label(value, step, size) }).collect()
    }

    fn log_ticks(self, most: usize) -> Vec<Tick> {
        let (first, last) = (self.low.log10().floor() as i32, self.high.log10().ceil() as i32);
        let decades = self.high.log10() - self.low.log10();
        let digits: &[f64] = if decades * 3.0 <= most as f64 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers = (first..=last).step_by((decades / most as f64).ceil().max(1.0) as usize);
        let values = powers.flat_map(|power| digits.iter().map(move |digit| digit * 10_f64.powi(power)));
        values
            .filter(|value| (self.low..=self.high).contains(value))
            .map(|value| Tick { at: self.place(value), label: label(value, value, value) })
            .collect()
    }
}

/// With just the digits that tell ticks `step` apart.
fn label(value: f64, step: f64, size: f64) -> String {
    let decimals = |unit: f64| (-(step / unit * 1.001).log10().floor()).clamp(0.0, 15.0) as usize;
    match size {
        _ if value == 0.0 => "0".to_owned(),
        ..0.000_99 | 1e12.. => format!("{value:.*e}", decimals(10_f64.powf((value.abs() * 1.001).log10().floor()))),
        1e9.. if step >= 1e7 => format!("{:.*}G", decimals(1e9), value / 1e9),
        1e6.. if step >= 1e4 && value.abs() >= 1e6 => format!("{:.*}M", decimals(1e6), value / 1e6),
        1e4.. if step >= 1e3 => format!("{:.0}k", value / 1e3),
        _ if step >= 1.0 => text::position(value),
        _ => format!("{value:.*}", decimals(1.0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64, is_log: bool) -> String {
        Scale::new(low, high, is_log).ticks(5, 0.0).into_iter().map(|tick| tick.label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_short() {
        assert_eq!(labels(0.17, 1.05, false), "0.2 0.4 0.6 0.8 1.0");
        assert_eq!(labels(1.0, 998_000.0, false), "200k 400k 600k 800k");
        assert_eq!(labels(0.0, 3e-4, false), "0 1e-4 2e-4 3e-4");
        assert_eq!(labels(0.003, 20.0, true), "0.01 0.1 1 10");
    }
}
