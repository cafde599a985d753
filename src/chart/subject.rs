//! The series on a chart, and the moments worth marking on it.

use super::{Axis, Curve, Panel, Scale};
use crate::naming::SeriesId;
use crate::rule::auto::Forecast;
use crate::store::Series;
use crate::text;
use crate::verdict::Verdict;

/// Past this many, marks of one kind are thinned evenly.
const MOST_MARKS: usize = 400;
/// Only the latest are labelled.
const LABELLED_SPIKES: usize = 2;

/// As a share of the points' span.
const ROOM_FOR_BAND: f64 = 0.2;

pub struct Line<'a> {
    pub verdict: Verdict<'a>,
    pub id: SeriesId,
    pub series: &'a Series,
    pub label: String,
    /// A few characters to put at its end, so that colour is not all that tells it.
    pub tag: String,
    /// Its place in the palette. Training is 0 and validation 1.
    pub ink: usize,
}

impl<'a> Line<'a> {
    pub fn curve(&self, axis: Axis) -> Curve<'a> {
        let (run, rows) = (self.verdict.run(), self.verdict.rows());
        let length = match () {
            () if self.is_watched() => self.verdict.evaluations(),
            () if rows == run.rows().len() => self.series.len(),
            () => self.series.count_before_row(rows),
        };
        Curve::new(run, self.series, length, axis)
    }

    fn is_watched(&self) -> bool {
        Some(self.id) == self.verdict.watched()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum MarkKind {
    Best {
        line: usize,
        value: f64,
    },
    /// The stretch without a new best, from here to `until`.
    Waiting {
        until: f64,
    },
    /// The same, where shading would bury the chart: a line at the height of the best.
    Unbeaten {
        until: f64,
        value: f64,
    },
    /// At its peak.
    Spike {
        line: usize,
        value: f64,
    },
    /// Where the rule trips unless there is a new best.
    Deadline,
    /// Where the best is likely to end, from here on.
    Band(Forecast),
    Stop {
        line: usize,
        value: f64,
    },
    Resume,
    Checkpoint,
}

pub struct Mark {
    pub kind: MarkKind,
    pub x: f64,
    /// In short lines.
    pub label: Vec<String>,
}

#[derive(Default)]
pub struct Subject<'a> {
    pub lines: Vec<Line<'a>>,
    /// The lines are of several runs.
    pub is_overlay: bool,
    /// More evaluations are expected.
    pub is_going: bool,
    /// It may yet do better, so the forecast is drawn.
    pub has_future: bool,
    /// The rule has power, or has used it, so its marks can drop the "would".
    pub is_real: bool,
    /// The trainer is known to obey.
    pub is_heard: bool,
    /// The evaluation at which a stop was in fact asked for, and whether the trainer has left.
    pub stopped_at: Option<(usize, bool)>,
}

impl<'a> Subject<'a> {
    pub fn of(verdict: Verdict<'a>, panel: &Panel) -> Self {
        let catalog = verdict.catalog();
        let mut inks = 2..;
        let mut is_taken = [false; 2];
        let lines = panel.series.iter().rev().filter_map(|&id| {
            let wanted = usize::from(!catalog.is_training(id) || Some(id) == verdict.watched());
            let ink = if std::mem::replace(&mut is_taken[wanted], true) { inks.next()? } else { wanted };
            let is_test = catalog.meaning(id).split == Some(crate::naming::Split::Test);
            let tag = if panel.series.len() < 2 {
                ""
            } else if is_test {
                "test"
            } else if catalog.is_training(id) {
                "train"
            } else {
                "val"
            };
            Some(Line {
                verdict,
                id,
                series: verdict.get(id)?,
                label: catalog.name(id).to_owned(),
                tag: tag.to_owned(),
                ink,
            })
        });
        let mut lines: Vec<_> = lines.collect();
        lines.reverse();
        Self { lines, ..Self::default() }
    }

    /// The main series of each run, with its name.
    pub fn overlay(runs: impl IntoIterator<Item = (Verdict<'a>, String)>) -> Self {
        let lines = runs.into_iter().enumerate().filter_map(|(ink, (verdict, label))| {
            let id = *super::main_panel(&verdict).series.last()?;
            Some(Line { verdict, id, series: verdict.get(id)?, label, tag: (ink + 1).to_string(), ink })
        });
        Self { lines: lines.collect(), is_overlay: true, ..Self::default() }
    }

    pub fn has_axis(&self, axis: Axis) -> bool {
        let agree = |line: &Line| match &self.lines[..] {
            [dense, ..] if axis == Axis::Step && !self.is_overlay => {
                line.verdict.run().share_steps(line.series, dense.series)
            }
            _ => true,
        };
        self.lines.iter().all(|line| axis.fits(line.verdict.run(), line.series) && agree(line))
    }

    /// The wanted axis if all lines have it. Otherwise epochs, unless a fraction of one says less than its step.
    pub fn axis(&self, wanted: Option<Axis>) -> Axis {
        let prefers_steps = self.lines.iter().any(|line| line.verdict.run().has_fractional_epochs());
        let usual = if prefers_steps { [Axis::Step, Axis::Epoch] } else { [Axis::Epoch, Axis::Step] };
        wanted.into_iter().chain(usual).find(|&axis| self.has_axis(axis)).unwrap_or(Axis::Row)
    }

    /// Each line's point nearest to `x`, and where that lies.
    pub fn nearest(&self, axis: Axis, x: f64) -> impl Iterator<Item = (&Line<'a>, usize, f64)> {
        self.lines.iter().filter_map(move |line| {
            let curve = line.curve(axis);
            curve.nearest(x).map(|point| (line, point, curve.x(point)))
        })
    }

    /// From the first point to the last.
    pub fn span(&self, axis: Axis) -> Option<(f64, f64)> {
        self.lines
            .iter()
            .filter_map(|line| line.curve(axis).span())
            .reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))
    }

    /// All points, the deadline unless it would squeeze them, and some room for the band.
    pub(super) fn range(&self, axis: Axis, marks: &[Mark]) -> Scale {
        let Some((first, last)) = self.span(axis) else { return Scale::new(0.0, 1.0, false) };
        let deadline = marks.iter().find(|mark| mark.kind == MarkKind::Deadline).map(|mark| mark.x);
        let end =
            deadline.filter(|&x| x - last <= 2.0 * (last - first)).map_or(last, |x| last.max(x + 0.02 * (x - first)));
        let has_band = marks.iter().any(|mark| matches!(mark.kind, MarkKind::Band(_)));
        let end = if has_band { end.max(last + ROOM_FOR_BAND * (last - first)) } else { end };
        Scale::new(first, if end > first { end } else { first + 1.0 }, false).rounded()
    }

    pub(super) fn marks(&self, axis: Axis) -> Vec<Mark> {
        let mut marks = Vec::new();
        if let Some(Line { verdict, .. }) = self.lines.first().filter(|_| !self.is_overlay) {
            let run = verdict.run();
            let mut add = |kind, count: usize, row: &dyn Fn(usize) -> usize| {
                let rows =
                    (0..count).step_by(count.div_ceil(MOST_MARKS).max(1)).map(row).filter(|&row| row < verdict.rows());
                marks.extend(rows.map(|row| Mark { kind, x: axis.of_row(run, row), label: Vec::new() }));
            };
            // Of those saved one over another, only the last is still there.
            let saved = run.checkpoints(verdict.rows());
            let kept: Vec<_> = saved[saved.len().saturating_sub(10 * MOST_MARKS)..]
                .chunk_by(|a, b| a.path == b.path)
                .map(|same| same[same.len() - 1].row)
                .collect();
            add(MarkKind::Checkpoint, kept.len(), &|at| kept[at]);
            add(MarkKind::Resume, run.resumes().len(), &|at| run.resumes()[at]);
            self.spike_marks(verdict, axis, &mut marks);
        }
        for (at, line) in self.lines.iter().enumerate().filter(|(_, line)| line.is_watched()) {
            self.verdict_marks(at, line, axis, &mut marks);
        }
        marks.retain(|mark| mark.x.is_finite());
        marks
    }

    fn spike_marks(&self, verdict: &Verdict, axis: Axis, marks: &mut Vec<Mark>) {
        let line_of = |id| self.lines.iter().position(|line| line.id == id);
        let spikes = match verdict.watched().and_then(line_of) {
            Some(_) => verdict.distinct_spikes(),
            None => verdict.spikes(),
        };
        let shown = spikes.iter().rev().filter_map(|spike| Some((spike, line_of(spike.series)?)));
        marks.extend(shown.enumerate().map(|(later, (spike, line))| Mark {
            kind: MarkKind::Spike { line, value: self.lines[line].series.values().get(spike.peak) },
            x: self.lines[line].curve(axis).x(spike.peak),
            label: if later < LABELLED_SPIKES { verdict.describe_spike(spike).to_vec() } else { Vec::new() },
        }));
    }

    fn verdict_marks(&self, at: usize, line: &Line, axis: Axis, marks: &mut Vec<Mark>) {
        let (verdict, curve) = (&line.verdict, line.curve(axis));
        let x = |evaluation: usize| curve.x(evaluation - 1);
        let mut add = |kind, x, label: Vec<String>| {
            marks.push(Mark { kind, x, label: if self.is_overlay { Vec::new() } else { label } })
        };
        let (Some(detector), Some(newest)) = (verdict.detector(), verdict.newest()) else { return };
        if detector.wait > 0 && !self.is_overlay {
            let from = (detector.evaluations - detector.wait).max(1);
            let until = x(detector.evaluations);
            // Shading shows a patience being used up, so it ends with that.
            let is_counting = self.is_going
                && self.stopped_at.is_none()
                && verdict.rule().patience_trips()
                && detector.wait <= verdict.patience();
            match verdict.best().filter(|_| !is_counting) {
                Some(best) => add(MarkKind::Unbeaten { until, value: best.value.0 }, x(best.evaluation), Vec::new()),
                None => add(MarkKind::Waiting { until }, x(from), Vec::new()),
            }
        }
        if let Some(forecast) = (self.has_future && !self.is_overlay).then(|| verdict.forecast()).flatten() {
            add(MarkKind::Band(forecast), x(newest.evaluation), vec!["likely best".to_owned()]);
        }
        let asked = self.stopped_at.and_then(|(evaluation, _)| verdict.point(evaluation));
        let would = verdict.stop().map(|stop| stop.at).filter(|_| !(self.is_going && self.is_real));
        if let Some(stop) = asked.or(would) {
            let words = match self.stopped_at.filter(|_| asked.is_some()) {
                Some((_, true)) => "stopped",
                Some((_, false)) => "stop asked",
                None => "would stop",
            };
            add(
                MarkKind::Stop { line: at, value: stop.value.0 },
                x(stop.evaluation),
                vec![words.to_owned(), stop.place()],
            );
        }
        let expects_stop = self.is_going
            && asked.is_none()
            && verdict.rule().patience_trips()
            && (self.is_real || detector.tripped.is_none());
        if let Some(stride) = verdict.stride(|_, point| Some(curve.x(point))).filter(|_| expects_stop) {
            let mut label = vec![String::from(match (self.is_real, self.is_heard) {
                (true, true) => "stops here",
                (true, false) => "asks to stop",
                (false, _) => "would stop",
            })];
            label.extend(
                detector
                    .to_beat()
                    .into_iter()
                    .flat_map(|value| ["unless it".to_owned(), format!("beats {}", text::value(value))]),
            );
            add(MarkKind::Deadline, x(newest.evaluation) + stride * verdict.misses_left() as f64, label);
        }
        if let Some(best) = verdict.best().filter(|best| best.value.0.is_finite()) {
            add(
                MarkKind::Best { line: at, value: best.value.0 },
                x(best.evaluation),
                vec![format!("best {}", text::value(best.value.0))],
            );
        }
    }
}
