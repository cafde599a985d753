//! A curve thinned for drawing. Each column keeps its lowest and highest value, so no spike is lost.

use super::{Curve, Scale};
use crate::store::Extent;

/// With more points than this to a column, a curve is drawn as its mean inside a band.
const DENSE: usize = 2;
/// The mean of a dense curve is taken over at least this many columns, and this many points.
const MEAN_OVER: (usize, usize) = (5, 16);
/// Each corner of a band stands for this many columns.
const BAND_COLUMNS: usize = 4;

pub type Polyline = Vec<(f64, f64)>;

/// The points that fall into one column.
#[derive(Clone, Copy)]
pub struct Sample {
    pub x: f64,
    pub extent: Extent,
    /// The mean, smoothed if smoothing is on.
    pub middle: Option<f64>,
}

pub struct Trace {
    /// With one more on each side of the range, where there is one, so that the line reaches the edge.
    pub samples: Vec<Sample>,
    /// The middle line is not the data itself.
    pub is_averaged: bool,
    is_dense: bool,
}

impl Trace {
    /// `smoothing` is the width of the averaging window, as a fraction of the points in range.
    pub fn of(curve: &Curve, range: Scale, columns: usize, smoothing: f64) -> Self {
        let first = curve.count_before(range.low, 0);
        let end = curve.count_before(range.high.next_up(), first);
        let reach = if smoothing > 0.0 { ((end - first) as f64 * smoothing / 2.0).ceil() as usize } else { 0 };
        // A curve may cover only a part of the chart, as an abandoned tail or a short run does.
        let width = if end > first { range.place(curve.x(end - 1)) - range.place(curve.x(first)) } else { 0.0 };
        let covered = ((width * columns as f64) as usize).max(MEAN_OVER.1).min(columns);
        let is_dense = end - first > DENSE * covered;
        let reach =
            if is_dense { reach.max(MEAN_OVER.1.max(MEAN_OVER.0 * (end - first) / covered) / 2) } else { reach };
        let values = curve.series.values();
        let sample = |from: usize, to: usize| {
            let extent = values.extent(from..to);
            // The window stays centred at the ends, so that it does not bend the curve there.
            let reach = reach.min(from).min(curve.length - to);
            let middle = if reach > 0 && extent.finite > 0 {
                values.extent(from - reach..to + reach).mean()
            } else {
                extent.mean()
            };
            Sample { x: curve.x(from).midpoint(curve.x(to - 1)), extent, middle }
        };
        // A single point beyond the edge would pinch a band.
        let beyond = if is_dense { BAND_COLUMNS * (end - first) / covered } else { 1 };
        let mut samples: Vec<_> =
            (first > 0).then(|| sample(first.saturating_sub(beyond), first)).into_iter().collect();
        let mut from = first;
        while from < end {
            let column = (range.place(curve.x(from)) * columns as f64).floor().max(samples.len() as f64 - 1.0);
            let edge = range.value((column + 1.0) / columns as f64);
            let to = if samples.len() > columns { end } else { curve.count_before(edge, from).clamp(from + 1, end) };
            // A sliver at the end would pinch the band.
            let to = if (end - to) * 2 < to - from { end } else { to };
            samples.push(sample(from, to));
            from = to;
        }
        samples.extend((end < curve.length).then(|| sample(end, curve.length.min(end + beyond))));
        samples.retain(|sample| sample.x.is_finite());
        Self { is_averaged: reach > 0, is_dense, samples }
    }

    /// Lines through every extreme. A value that is not finite breaks them.
    pub fn raw(&self) -> Vec<Polyline> {
        let mut last = 0.0;
        self.lines(|sample| {
            let Extent { min, max, .. } = sample.extent;
            let ends = if (last - min).abs() < (last - max).abs() { [min, max] } else { [max, min] };
            last = ends[1];
            ends
        })
    }

    /// The data behind the middle line: where it is dense, only the edges of its band.
    pub fn outline(&self) -> Vec<Polyline> {
        if !self.is_dense {
            return self.raw();
        }
        let edge = |height: fn(&Sample) -> f64, sign: f64| {
            let corner =
                |points: &[(f64, f64)]| points.iter().copied().max_by(|a, b| (a.1 * sign).total_cmp(&(b.1 * sign)));
            let thin = |line: Polyline| {
                line.first()
                    .copied()
                    .into_iter()
                    .chain(line.chunks(BAND_COLUMNS).filter_map(corner))
                    .chain(line.last().copied())
                    .collect()
            };
            self.lines(|sample| [height(sample); 2]).into_iter().map(thin).collect::<Vec<_>>()
        };
        [edge(|sample| sample.extent.min, -1.0), edge(|sample| sample.extent.max, 1.0)].concat()
    }

    pub fn middle(&self) -> Vec<Polyline> {
        self.lines(|sample| [sample.middle.unwrap_or(sample.extent.min); 2])
    }

    fn lines(&self, mut heights: impl FnMut(&Sample) -> [f64; 2]) -> Vec<Polyline> {
        let stretches = self.samples.split(|sample| sample.extent.finite == 0).filter(|stretch| !stretch.is_empty());
        stretches
            .map(|stretch| {
                let mut line: Vec<_> =
                    stretch.iter().flat_map(|sample| heights(sample).map(|y| (sample.x, y))).collect();
                line.dedup();
                line
            })
            .collect()
    }
}
