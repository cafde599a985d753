//! Moving about a chart: cursor, zoom and pan, by keys and mouse.

use crossterm::event::{MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::App;
use super::app::View;
use crate::chart::{Axis, Scale};

const ZOOM: f64 = 0.5;

impl App {
    /// The chart's axis, the stretch of it that holds data, and the stretch in view.
    fn stretches(&self) -> Option<(Axis, Scale, Scale)> {
        let subject = self.subject();
        let axis = subject.axis(self.lens.axis);
        let all = subject.span(axis).map(|(first, last)| Scale::new(first, last, false))?;
        let window =
            self.lens.window.filter(|window| window.0 == axis).map(|(_, low, high)| Scale::new(low, high, false));
        Some((axis, all, window.unwrap_or(all)))
    }

    fn show(&mut self, axis: Axis, all: Scale, low: f64, width: f64) {
        let low = low.min(all.high - width).max(all.low);
        self.lens.window = (width < (all.high - all.low) * 0.999).then_some((axis, low, low + width));
    }

    /// Keeps `around` where it is; without it, centres the cursor or keeps the newest point in view.
    pub(super) fn zoom(&mut self, way: isize, around: Option<f64>) {
        let Some((axis, all, shown)) = self.stretches() else { return };
        let points = self.subject().lines.iter().map(|line| line.series.len()).max().unwrap_or(1);
        let narrowest = (all.high - all.low) * (2.0 / points as f64).min(1.0);
        let width = ((shown.high - shown.low) * ZOOM.powi(way as i32)).max(narrowest);
        let cursor = self.cursor.filter(|cursor| cursor.0 == axis).map(|cursor| cursor.1);
        let centre = if shown.high >= all.high { all.high } else { shown.value(0.5) };
        let fixed = around.or(cursor).unwrap_or(centre).clamp(shown.low, shown.high);
        let place = if around.is_none() && cursor.is_some() { 0.5 } else { shown.place(fixed) };
        self.show(axis, all, fixed - place * width, width);
    }

    /// By a fraction of the stretch in view.
    pub(super) fn pan(&mut self, by: f64) {
        if let Some((axis, all, shown)) = self.stretches() {
            self.show(axis, all, shown.value(by), shown.high - shown.low);
        }
    }

    /// To the next point, or by one cell where points are closer than that.
    pub(super) fn move_cursor(&mut self, way: isize) {
        let Some((axis, all, shown)) = self.stretches() else { return };
        let subject = self.subject();
        let cell = (shown.high - shown.low) / f64::from(self.geometry.plot.map_or(80, |plot| plot.0.width.max(1)));
        let curves: Vec<_> = subject.lines.iter().map(|line| line.curve(axis)).collect();
        let nearest = |x: f64| curves.last().and_then(|curve| Some(curve.x(curve.nearest(x)?)));
        let x = match self.cursor.filter(|cursor| cursor.0 == axis) {
            None => nearest(shown.high).filter(|&x| x >= shown.low && x <= shown.high).unwrap_or(shown.high),
            Some((_, x)) => {
                // The last line leads while enough of its points are in view; further in, the densest does.
                let in_view = |curve: &&crate::chart::Curve| {
                    curve.count_before(shown.high.next_up(), 0).saturating_sub(curve.count_before(shown.low, 0))
                };
                let leader = curves
                    .last()
                    .filter(|curve| in_view(curve) >= 4 && !subject.is_overlay)
                    .or(curves.iter().max_by_key(in_view));
                let next = leader.and_then(|curve| {
                    let passed = curve.count_before(x + way as f64 * cell * 0.99, 0);
                    let point = if way > 0 { Some(passed) } else { passed.checked_sub(1) };
                    point.filter(|&point| point < curve.length).map(|point| curve.x(point))
                });
                next.unwrap_or(if way > 0 { all.high } else { all.low })
            }
        };
        if !x.is_finite() {
            return;
        }
        self.cursor = Some((axis, x));
        let width = shown.high - shown.low;
        self.show(axis, all, shown.low.min(x).max(x - width), width);
    }

    pub(super) fn next_axis(&mut self) {
        let subject = self.subject();
        let after = Axis::ALL.into_iter().cycle().skip(subject.axis(self.lens.axis) as usize + 1);
        self.lens.axis = after.take(Axis::ALL.len()).find(|&axis| subject.has_axis(axis));
        (self.lens.window, self.cursor) = (None, None);
    }

    pub(super) fn point(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let clicked = self.geometry.targets.iter().find(|(area, _)| area.contains(at)).map(|target| target.1);
        let over = self.geometry.plot.filter(|plot| plot.0.contains(at));
        let over = over.map(|(area, axis, scale)| {
            (axis, scale.value(f64::from(at.x - area.x) / f64::from(area.width.max(2) - 1)))
        });
        let way = if mouse.kind == MouseEventKind::ScrollUp { 1 } else { -1 };
        match (mouse.kind, over) {
            (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown, Some((_, x))) => self.zoom(way, Some(x)),
            (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown, None) if self.view() != View::Chart => {
                self.scroll(-way)
            }
            (MouseEventKind::Down(_), Some(_)) => (self.cursor, self.dragged_from) = (over, Some(at.x)),
            (MouseEventKind::Down(_), None) => clicked.into_iter().for_each(|by| self.scroll(by)),
            (MouseEventKind::Drag(_), _)
                if let (Some(from), Some((area, ..))) = (self.dragged_from, self.geometry.plot) =>
            {
                self.dragged_from = Some(at.x);
                match self.lens.window {
                    Some(_) => self.pan((f64::from(from) - f64::from(at.x)) / f64::from(area.width.max(1))),
                    None => self.cursor = over.or(self.cursor),
                }
            }
            (MouseEventKind::Up(_), _) => self.dragged_from = None,
            _ => {}
        }
    }
}
