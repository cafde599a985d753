//! Each run's best value against one of its settings.

use super::{Scale, Tick};
use crate::store::Param;

/// A setting whose values span this ratio was chosen on a log scale.
const WIDE: f64 = 20.0;
/// Up to so many values each get a tick of their own.
const FEW: usize = 8;
const MARGIN: f64 = 0.06;
/// A value so many times further from the best than the median is would flatten the rest, and goes to the edge.
const FAR: f64 = 12.0;

pub struct Scatter {
    pub y: Scale,
    pub x_ticks: Vec<Tick>,
    /// For each point, from 0 to 1. A far value lies beyond.
    pub places: Vec<(f64, f64)>,
}

impl Scatter {
    /// `points` are sorted by their setting, and their values are finite. `sign` makes lower better.
    pub fn new(points: &[(&Param, f64)], sign: f64, most_ticks: usize, label: impl Fn(&Param) -> String) -> Self {
        let mut levels: Vec<_> = points.iter().map(|point| point.0).collect();
        levels.dedup();
        let number = |param: &Param| if let Param::Number(number) = param { Some(*number) } else { None };
        let numbers: Option<Vec<_>> = levels.iter().map(|&level| number(level)).collect();
        let scale = numbers.as_ref().and_then(|numbers| Some((*numbers.first()?, *numbers.last()?)));
        // A grid's few values stand evenly, as 0 may be among 1e-5 and 1e-3.
        let scale = scale.filter(|_| levels.len() > FEW).map(|(low, high)| Scale::new(low, high, high >= WIDE * low));
        let inset = |place: f64| MARGIN + place * (1.0 - 2.0 * MARGIN);
        let x = |level: usize| match scale.zip(number(levels[level])) {
            Some((scale, number)) => inset(scale.place(number)),
            None => (level as f64 + 0.5) / levels.len() as f64,
        };
        let x_ticks = match scale {
            Some(scale) => {
                scale.ticks(most_ticks, 0.0).into_iter().map(|tick| Tick { at: inset(tick.at), ..tick }).collect()
            }
            None => (0..levels.len()).map(|level| Tick { at: x(level), label: label(levels[level]) }).collect(),
        };
        let y = range(points.iter().map(|point| point.1 * sign).collect(), sign);
        let by_level = points.chunk_by(|a, b| a.0 == b.0).enumerate();
        let places = by_level.flat_map(|(level, points)| points.iter().map(move |point| (level, y.place(point.1))));
        Self { y, x_ticks, places: places.map(|(level, y)| (x(level), y)).collect() }
    }
}

fn range(mut signed: Vec<f64>, sign: f64) -> Scale {
    signed.sort_by(f64::total_cmp);
    let Some((&best, &median)) = signed.first().zip(signed.get(signed.len() / 2)) else {
        return Scale::new(0.0, 1.0, false);
    };
    let worst = signed.iter().rfind(|&&value| median == best || value - best <= FAR * (median - best)).unwrap_or(&best);
    let (one, other) = (best * sign, worst * sign);
    Scale::new(one.min(other), one.max(other), false).rounded()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scatter(points: &[(f64, f64)]) -> Scatter {
        let params: Vec<_> = points.iter().map(|point| Param::Number(point.0)).collect();
        Scatter::new(
            &params.iter().zip(points.iter().map(|point| point.1)).collect::<Vec<_>>(),
            1.0,
            9,
            Param::to_string,
        )
    }

    #[test]
    fn a_grid_stands_evenly_and_a_far_value_does_not_flatten_the_rest() {
        let grid = scatter(&[(0.0, 0.2), (1e-5, 0.3), (1e-5, 0.4), (1e-3, 900.0)]);
        assert_eq!(grid.x_ticks.iter().map(|tick| &tick.label).collect::<Vec<_>>(), ["0", "1e-5", "0.001"]);
        assert_eq!((grid.places[1].0, grid.places[2].0, grid.y.high), (0.5, 0.5, 0.4));
    }

    #[test]
    fn a_wide_search_gets_a_log_scale() {
        let search = scatter(&(0..9).map(|power| (10_f64.powi(-8 + power), 1.0)).collect::<Vec<_>>());
        assert!((search.places[4].0 - 0.5).abs() < 1e-9);
    }
}
