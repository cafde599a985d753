//! A figure in braille, with its axes, marks and cursor.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{self, Canvas};

use super::surface::Surface;
use crate::chart::{Figure, Mark, MarkKind, Polyline, Stray, Subject, is_within};
use crate::text;
use crate::ui::theme;

pub struct PlotCanvas<'a> {
    pub figure: &'a Figure,
    pub subject: &'a Subject<'a>,
    pub surface: Surface<'a>,
}

type Layer = (Vec<Polyline>, Color);

fn paint(figure: &Figure, layers: &[Layer], plot: Rect, buffer: &mut Buffer) {
    let canvas = Canvas::default().x_bounds([0.0, 1.0]).y_bounds([0.0, 1.0]).paint(|context| {
        // A cell has one colour, which the last line through it sets.
        for (lines, color) in layers {
            for [from, to] in lines.iter().flat_map(|line| figure.segments(line)) {
                context.draw(&canvas::Line::new(from.0, from.1, to.0, to.1, *color));
            }
        }
    });
    canvas.render(plot, buffer);
}

/// Cut at the space that is nearest to its middle.
fn halve(line: &str) -> Vec<String> {
    let cut = line.match_indices(' ').map(|(at, _)| at).min_by_key(|at| at.abs_diff(line.len() / 2));
    cut.map_or(vec![line.to_owned()], |at| vec![line[..at].to_owned(), line[at + 1..].to_owned()])
}

impl PlotCanvas<'_> {
    fn is_empty(&self, at: (u16, u16)) -> bool {
        self.surface.plot.contains(at.into()) && matches!(self.surface.buffer[at].symbol(), " " | "·" | "┄")
    }

    fn ink(&self, line: usize) -> Color {
        theme::ink(self.subject.lines[line].ink)
    }

    fn paint(&mut self, layers: &[Layer]) {
        paint(self.figure, layers, self.surface.plot, self.surface.buffer);
    }

    /// Where training runs through the same cells as validation, the two take turns, so that neither is hidden.
    fn paint_in_turns(&mut self, layers: &[Layer]) {
        self.paint(layers);
        let (false, [under, _]) = (self.subject.is_overlay, layers) else { return };
        let mut alone = Buffer::empty(self.surface.plot);
        paint(self.figure, std::slice::from_ref(under), self.surface.plot, &mut alone);
        for at in self.surface.plot.positions().filter(|&at| at.x % 3 == 0 && alone[at].symbol() != " ") {
            self.surface.buffer[at].fg = under.1;
        }
    }

    pub fn curves(&mut self) {
        let (mut faint, mut firm) = (Vec::new(), Vec::new());
        for stroke in &self.figure.strokes {
            match (stroke.is_abandoned, stroke.trace.is_averaged) {
                (true, _) => faint.insert(0, (stroke.trace.outline(), Color::Indexed(244))),
                (false, true) => {
                    faint.push((stroke.trace.outline(), self.ink(stroke.line)));
                    firm.push((stroke.trace.middle(), self.ink(stroke.line)));
                }
                (false, false) => firm.push((stroke.trace.raw(), self.ink(stroke.line))),
            }
        }
        // In an overlay the first runs are the best, and go on top.
        if self.subject.is_overlay {
            firm.reverse();
        }
        if faint.is_empty() {
            return self.paint_in_turns(&firm);
        }
        self.paint(&faint);
        let before: Vec<_> =
            self.surface.plot.positions().map(|at| std::mem::take(&mut self.surface.buffer[at])).collect();
        self.paint_in_turns(&firm);
        for (at, mut cell) in self.surface.plot.positions().zip(before) {
            if self.surface.buffer[at].symbol() == " " && cell.symbol() != " " {
                cell.modifier.insert(Modifier::DIM);
                self.surface.buffer[at] = cell;
            }
        }
    }

    /// A vertical line behind the curves.
    fn rule(&mut self, x: u16, symbol: &str, style: Style) {
        for y in self.surface.plot.y..self.surface.plot.bottom() {
            if self.is_empty((x, y)) || matches!(self.surface.buffer[(x, y)].symbol(), "░" | "▒") {
                self.surface.put((x, y), symbol, style);
            }
        }
    }

    /// Writes lines of words at the first of `corners` where they cover nothing.
    fn label(&mut self, lines: &[String], corners: impl IntoIterator<Item = (i32, i32)>, style: Style) -> bool {
        let width = lines.iter().map(|line| Span::raw(line).width()).max().unwrap_or(0) as u16;
        let mut areas = corners
            .into_iter()
            .filter_map(|(x, y)| Some(Rect::new(x.try_into().ok()?, y.try_into().ok()?, width, lines.len() as u16)));
        let Some(area) = areas.find(|area| area.positions().all(|at| self.is_empty(at.into()))) else { return false };
        for (line, y) in lines.iter().zip(area.y..) {
            self.surface.write((area.x, y), &line.replace(' ', "\u{a0}"), style);
        }
        true
    }

    /// Beside a vertical line, as high up as there is room: the first of the `forms` that fits.
    fn label_rule(&mut self, x: u16, forms: &[&[String]], style: Style) {
        for lines in forms {
            let (x, width) = (i32::from(x), lines.iter().map(|line| Span::raw(line).width()).max().unwrap_or(0) as i32);
            let corners = (self.surface.plot.y..self.surface.plot.bottom())
                .flat_map(|y| [x + 2, x - 1 - width].map(|x| (x, i32::from(y))));
            if self.label(lines, corners, style) {
                return;
            }
        }
    }

    fn label_point(&mut self, (x, y): (u16, u16), lines: &[String], style: Style) {
        let (x, y, width) = (i32::from(x), i32::from(y), lines.first().map_or(0, String::len) as i32);
        let corners =
            [1, -1, 2, -2].into_iter().flat_map(|down| [x - width / 2, x + 1, x - width].map(|x| (x, y + down)));
        self.label(lines, corners, style);
    }

    pub fn marks(&mut self, with_labels: bool, cursor: Option<f64>) {
        let figure = self.figure;
        for (line, x, stray) in figure.strays() {
            let (symbol, y, style) = match stray {
                Stray::Above => ("▲", self.surface.plot.y, theme::PLAIN.fg(self.ink(line))),
                Stray::Below => ("▼", self.surface.plot.bottom() - 1, theme::PLAIN.fg(self.ink(line))),
                Stray::NotFinite => ("×", self.surface.plot.bottom(), theme::BAD),
            };
            self.surface.put((self.surface.column(figure.x.place(x)), y), symbol, style);
        }
        let mut labels = Vec::new();
        for mark in &figure.marks {
            labels.extend(self.mark(mark).map(|(at, style)| (mark, at, style)));
        }
        if let Some(place) = cursor.map(|x| figure.x.place(x)).filter(|&place| is_within(place)) {
            self.rule(self.surface.column(place), "│", theme::PLAIN);
        }
        if let Some(x) = cursor.filter(|_| with_labels) {
            self.values_at(x);
        }
        for (mark, at, style) in labels.into_iter().rev().filter(|_| with_labels) {
            if matches!(mark.kind, MarkKind::Best { .. } | MarkKind::Band(_)) {
                self.label_point(at, &mark.label, style)
            } else if matches!(mark.kind, MarkKind::Spike { .. }) {
                let halves: Vec<_> = mark.label.iter().flat_map(|line| halve(line)).collect();
                let word = mark.label.first().map(|_| "spike".to_owned());
                self.label_rule(at.0, &[&mark.label, &halves, word.as_slice()], style)
            } else {
                self.label_rule(at.0, &[&mark.label, &mark.label[..mark.label.len().min(1)]], style)
            }
        }
        self.tags();
        // Spaces in labels were kept from being shaded or written over.
        for at in self.surface.plot.positions() {
            if self.surface.buffer[at].symbol() == "\u{a0}" {
                self.surface.buffer[at].set_char(' ');
            }
        }
    }

    /// Draws a mark, and returns where and how its label goes.
    fn mark(&mut self, mark: &Mark) -> Option<((u16, u16), Style)> {
        let place = self.figure.x.place(mark.x);
        let (x, bottom) = (self.surface.column(place), self.surface.plot.bottom());
        match mark.kind {
            MarkKind::Waiting { until } => {
                let end = self.figure.x.place(until);
                let shaded =
                    (x..=self.surface.column(end)).filter(|_| place < 1.0 && end > 0.0 && (place > 0.0 || end < 1.0));
                for at in shaded
                    .flat_map(|x| (self.surface.plot.y..self.surface.plot.bottom()).map(move |y| (x, y)))
                    .collect::<Vec<_>>()
                {
                    if (at.0 + at.1) % 2 == 0 && self.is_empty(at) {
                        self.surface.put(at, "·", theme::WARN.add_modifier(Modifier::DIM));
                    }
                }
            }
            MarkKind::Unbeaten { until, value } => {
                let (end, height) = (self.figure.x.place(until), self.figure.y.place(value));
                let (columns, y) = (x..=self.surface.column(end), self.surface.row(height));
                for x in columns.filter(|_| place < 1.0 && end > 0.0 && is_within(height)) {
                    if self.is_empty((x, y)) {
                        self.surface.put((x, y), "┄", theme::GOOD.add_modifier(Modifier::DIM));
                    }
                }
            }
            _ if !is_within(place) => {}
            MarkKind::Spike { value, .. } => {
                let at = (x, self.surface.row(self.figure.y.place(value)));
                let style = theme::STRONG.fg(theme::ink(3));
                // One that is out of range has its arrow.
                if is_within(self.figure.y.place(value)) {
                    self.surface.put(at, "!", style);
                }
                return Some((at, style.remove_modifier(Modifier::BOLD)));
            }
            MarkKind::Band(forecast) => {
                let [top, middle, low] = [forecast.high, forecast.median, forecast.low]
                    .map(|value| self.surface.row(self.figure.y.place(value)));
                let band =
                    Rect::new(x + 1, top, self.surface.plot.right().saturating_sub(x + 1), low.saturating_sub(top) + 1);
                for at in band.positions().filter(|&at| self.is_empty(at.into())).collect::<Vec<_>>() {
                    self.surface.put(
                        at.into(),
                        if at.y == middle { "▒" } else { "░" },
                        theme::GOOD.add_modifier(Modifier::DIM),
                    );
                }
                return Some(((band.right(), low), theme::GOOD));
            }
            MarkKind::Checkpoint if self.surface.buffer[(x, bottom)].symbol() != "×" => {
                self.surface.put((x, bottom), "┴", theme::GOOD)
            }
            MarkKind::Checkpoint => {}
            MarkKind::Resume => self.surface.put((x, bottom), "↺", theme::KEY),
            MarkKind::Best { line, value } => {
                let style = if self.subject.is_overlay {
                    theme::STRONG.fg(self.ink(line))
                } else {
                    theme::GOOD.patch(theme::STRONG)
                };
                let at = (x, self.surface.row(self.figure.y.place(value)));
                self.surface.put(at, "◆", style);
                return Some((at, style));
            }
            MarkKind::Stop { .. } if self.subject.is_overlay => {}
            MarkKind::Stop { .. } | MarkKind::Deadline => {
                let (symbol, style) = if mark.kind == MarkKind::Deadline {
                    ("╎", theme::WARN)
                } else {
                    ("│", theme::BAD.remove_modifier(Modifier::BOLD))
                };
                self.rule(x, symbol, style);
                return Some(((x, 0), style));
            }
        }
        None
    }

    /// Names each curve at its end.
    fn tags(&mut self) {
        let figure = self.figure;
        for stroke in figure.strokes.iter().filter(|stroke| !stroke.is_abandoned).rev() {
            let tag = &self.subject.lines[stroke.line].tag;
            let ends = stroke
                .trace
                .samples
                .iter()
                .rev()
                .filter_map(|sample| Some((figure.x.place(sample.x), figure.y.place(sample.middle?))));
            let Some((across, up)) = ends.into_iter().find(|&(across, up)| is_within(across) && is_within(up)) else {
                continue;
            };
            let (x, y, width) =
                (i32::from(self.surface.column(across)), i32::from(self.surface.row(up)), tag.len() as i32);
            let corners = [
                (x + 2, y),
                (x + 1, y),
                (x + 1 - width, y - 1),
                (x + 1 - width, y + 1),
                (x - width, y - 1),
                (x - width, y + 1),
                (x - width, y - 2),
            ];
            // Side by side, the tags 2 and 5 would read as 25.
            let is_tag = |x: i32, y: i32| {
                let cell = self.surface.buffer.cell((x as u16, y as u16));
                cell.is_some_and(|cell| cell.symbol().starts_with(char::is_alphanumeric))
            };
            let corners: Vec<_> =
                corners.into_iter().filter(|&(x, y)| !is_tag(x - 1, y) && !is_tag(x + width, y)).collect();
            self.label(std::slice::from_ref(tag), corners, theme::PLAIN.fg(self.ink(stroke.line)));
        }
    }

    /// The exact values under the cursor, in the top corner away from it.
    fn values_at(&mut self, x: f64) {
        let points: Vec<_> = self.subject.nearest(self.figure.axis, x).collect();
        let Some(&(line, point, _)) = points.iter().rev().min_by(|a, b| (a.2 - x).abs().total_cmp(&(b.2 - x).abs()))
        else {
            return;
        };
        let position = line.verdict.run().position(line.series, point);
        let place = if position.is_known() {
            position.parts().collect::<Vec<_>>().join(" · ")
        } else {
            format!("row {}", line.series.row(point) + 1)
        };
        let values = points.iter().map(|&(line, point, _)| {
            let own = line.verdict.run().position(line.series, point);
            let elsewhere =
                own.label().filter(|_| !own.is_at(position)).map(|label| format!(" ({label})")).unwrap_or_default();
            let name = if self.subject.is_overlay { line.tag.clone() } else { text::keep_end(&line.label, 14) };
            (
                format!(" {name} {}{elsewhere} ", text::exact(line.series.values().get(point))),
                theme::STRONG.fg(theme::ink(line.ink)),
            )
        });
        let lines: Vec<_> = [(format!(" {place} "), theme::STRONG)].into_iter().chain(values).collect();
        let width = lines.iter().map(|(words, _)| Span::raw(words).width()).max().unwrap_or(0);
        let left = if self.figure.x.place(x) > 0.5 {
            self.surface.plot.x
        } else {
            self.surface.plot.right().saturating_sub(width as u16).max(self.surface.plot.x)
        };
        for ((words, style), y) in lines.iter().zip(self.surface.plot.y..self.surface.plot.bottom()) {
            self.surface.write((left, y), &format!("{words:<width$}").replace(' ', "\u{a0}"), *style);
        }
    }
}
