//! What a chart shows, whether a terminal or a file draws it.

mod axis;
mod panels;
mod scale;
mod scatter;
mod subject;
mod trace;

pub use axis::{Axis, Curve};
pub use panels::{Panel, main_panel, panels};
pub use scale::{Scale, Tick};
pub use scatter::Scatter;
pub use subject::{Line, Mark, MarkKind, Subject};
pub use trace::{Polyline, Trace};

/// The width of the smoothing window at each level, as a fraction of the points in view.
pub const SMOOTHING: [f64; 5] = [0.0, 0.02, 0.05, 0.12, 0.25];
/// Only so many of a run's abandoned tails are drawn, the newest.
const MOST_TAILS: usize = 32;

/// How the user has chosen to look.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lens {
    /// `None` takes the one that suits the log.
    pub axis: Option<Axis>,
    /// The stretch zoomed in on, and the axis that it was measured on.
    pub window: Option<(Axis, f64, f64)>,
    pub log_y: bool,
    /// Show every value, even if one flattens the rest.
    pub full_y: bool,
    /// An index into [`SMOOTHING`].
    pub smoothing: usize,
}

pub struct Stroke {
    /// Which of the subject's lines it belongs to.
    pub line: usize,
    pub trace: Trace,
    pub is_abandoned: bool,
}

/// A value that cannot be drawn where it belongs.
#[derive(Clone, Copy, PartialEq)]
pub enum Stray {
    Above,
    Below,
    NotFinite,
}

pub struct Figure {
    pub axis: Axis,
    pub x: Scale,
    pub y: Scale,
    pub strokes: Vec<Stroke>,
    pub marks: Vec<Mark>,
}

impl Figure {
    /// `columns` is how many can be told apart across the chart.
    pub fn new(subject: &Subject, lens: &Lens, columns: usize) -> Self {
        let axis = subject.axis(lens.axis);
        let marks = subject.marks(axis);
        let x = match lens.window {
            Some((measured, low, high)) if measured == axis => Scale::new(low, high, false),
            _ => subject.range(axis, &marks),
        };
        let (mut strokes, columns) = (Vec::new(), columns.max(1));
        for (at, line) in subject.lines.iter().enumerate() {
            let tails = line
                .verdict
                .run()
                .abandoned(line.id)
                .iter()
                .map(|tail| &tail.series)
                .filter(|tail| tail.row(0) < line.verdict.rows());
            for tail in tails.rev().take(MOST_TAILS).filter(|tail| axis.fits(line.verdict.run(), tail)) {
                let trace = Trace::of(&Curve::new(line.verdict.run(), tail, tail.len(), axis), x, columns, 0.0);
                strokes.push(Stroke { line: at, trace, is_abandoned: true });
            }
            let trace = Trace::of(&line.curve(axis), x, columns, SMOOTHING[lens.smoothing]);
            strokes.push(Stroke { line: at, trace, is_abandoned: false });
        }
        let y = heights(&strokes, &marks, x, lens);
        Self { axis, x, y, strokes, marks }
    }

    /// The name of the x axis, and its ticks.
    pub fn x_ticks(&self, most: usize) -> (&'static str, Vec<Tick>) {
        let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
        let width = self.x.high - self.x.low;
        let (unit, name) = match self.axis {
            Axis::Time => units.into_iter().find(|(unit, _)| width >= 3.0 * unit).unwrap_or((1.0, "seconds")),
            axis => (1.0, axis.name()),
        };
        let is_whole = matches!(self.axis, Axis::Step | Axis::Row | Axis::Epoch) && width >= 2.0;
        (name, Scale::new(self.x.low / unit, self.x.high / unit, false).ticks(most, if is_whole { 1.0 } else { 0.0 }))
    }

    /// Where along the x axis each line has values that are out of range or not finite.
    pub fn strays(&self) -> impl Iterator<Item = (usize, f64, Stray)> + '_ {
        let samples = self
            .strokes
            .iter()
            .filter(|stroke| !stroke.is_abandoned)
            .flat_map(|stroke| stroke.trace.samples.iter().map(|sample| (stroke.line, sample)));
        samples.filter(|(_, sample)| is_within(self.x.place(sample.x))).flat_map(|(line, sample)| {
            let extent = sample.extent;
            let kinds = [
                (Stray::Above, extent.finite > 0 && self.y.place(extent.max) > 1.001),
                (Stray::Below, extent.finite > 0 && self.y.place(extent.min) < -0.001),
                (Stray::NotFinite, extent.not_finite > 0),
            ];
            kinds.into_iter().filter(|kind| kind.1).map(move |(kind, _)| (line, sample.x, kind))
        })
    }

    /// The parts of a line that lie inside the chart, with both measures from 0 to 1.
    pub fn segments<'a>(&'a self, line: &'a [(f64, f64)]) -> impl Iterator<Item = [(f64, f64); 2]> + 'a {
        let place = |at: usize| (self.x.place(line[at].0).clamp(-1e9, 1e9), self.y.place(line[at].1).clamp(-1e6, 1e6));
        (0..line.len().saturating_sub(1).max(1))
            .filter_map(move |at| clip(place(at), place((at + 1).min(line.len() - 1))))
    }
}

/// Whether a place is on the chart, give or take rounding.
pub fn is_within(place: f64) -> bool {
    (-1e-6..=1.0 + 1e-6).contains(&place)
}

/// The part of a segment inside the unit square.
fn clip(from: (f64, f64), to: (f64, f64)) -> Option<[(f64, f64); 2]> {
    let (mut enter, mut leave) = (0.0_f64, 1.0_f64);
    for (start, way) in [(from.0, to.0 - from.0), (from.1, to.1 - from.1)] {
        if way == 0.0 && !is_within(start) {
            return None;
        } else if way != 0.0 {
            let (one, other) = ((-1e-9 - start) / way, (1.0 + 1e-9 - start) / way);
            (enter, leave) = (enter.max(one.min(other)), leave.min(one.max(other)));
        }
    }
    let at = |part: f64| {
        ((from.0 + (to.0 - from.0) * part).clamp(0.0, 1.0), (from.1 + (to.1 - from.1) * part).clamp(0.0, 1.0))
    };
    (enter <= leave).then(|| [at(enter), at(leave)])
}

/// A y range that a few far values, such as the first ones or a spike, do not flatten.
fn heights(strokes: &[Stroke], marks: &[Mark], x: Scale, lens: &Lens) -> Scale {
    let flatten = |value: f64| if lens.log_y { value.log10() } else { value.clamp(-1e300, 1e300) };
    let nothing = (f64::INFINITY, f64::NEG_INFINITY);
    let widen = |range: (f64, f64), (low, high): (f64, f64)| (range.0.min(low), range.1.max(high));
    let (mut all, mut bulk) = (nothing, nothing);
    for stroke in strokes.iter().filter(|stroke| !stroke.is_abandoned) {
        let inside: Vec<_> = stroke.trace.samples.iter().filter(|sample| is_within(x.place(sample.x))).collect();
        let samples = if inside.len() < 2 { stroke.trace.samples.iter().collect() } else { inside };
        let sorted = |end: fn(&crate::store::Extent) -> f64| {
            let mut ends: Vec<_> = samples
                .iter()
                .filter(|sample| sample.extent.finite > 0)
                .map(|sample| flatten(end(&sample.extent)))
                .filter(|end| end.is_finite())
                .collect();
            ends.sort_by(f64::total_cmp);
            ends
        };
        let (lows, highs) = (sorted(|extent| extent.min), sorted(|extent| extent.max));
        let (Some(&lowest), Some(&highest)) = (lows.first().or(highs.first()), highs.last()) else { continue };
        let outliers = if highs.len() < 8 { 0 } else { highs.len().div_ceil(12) };
        all = widen(all, (lowest, highest));
        bulk = widen(bulk, (lows.get(outliers).copied().unwrap_or(lowest), highs[highs.len() - 1 - outliers]));
    }
    for mark in marks.iter().filter(|mark| is_within(x.place(mark.x))) {
        let (low, high) = match mark.kind {
            MarkKind::Best { value, .. } => (flatten(value), flatten(value)),
            MarkKind::Band(forecast) => (flatten(forecast.low), flatten(forecast.high)),
            _ => continue,
        };
        if low.is_finite() && high.is_finite() {
            (all, bulk) = (widen(all, (low, high)), widen(bulk, (low, high)));
        }
    }
    if all == nothing && lens.log_y {
        return heights(strokes, marks, x, &Lens { log_y: false, ..*lens });
    }
    let width = bulk.1 - bulk.0;
    let cuts = |overhang: f64| !lens.full_y && width > 0.0 && overhang > width;
    let low = if cuts(bulk.0 - all.0) { bulk.0 - 0.2 * width } else { all.0 };
    let high = if cuts(all.1 - bulk.1) { bulk.1 + 0.3 * width } else { all.1 };
    let restore = |value: f64| if lens.log_y { 10_f64.powf(value) } else { value };
    Scale::new(restore(low), restore(high), lens.log_y).rounded()
}
