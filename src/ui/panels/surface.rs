//! The part of the buffer that a chart is drawn on, and its axes.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use crate::chart::{Scale, Tick};
use crate::ui::theme;

pub struct Surface<'a> {
    pub plot: Rect,
    pub buffer: &'a mut Buffer,
}

/// What is left of `inner` beside the axes, and the ticks of `y`. There must be [room](has_room).
pub fn lay_out(inner: Rect, y: Scale) -> (Rect, Vec<Tick>) {
    let rows = usize::from(inner.height - 2);
    // One tick alone gives no scale.
    let mut tries = ((rows * 2 / 5).clamp(2, 11)..=rows.max(5)).map(|most| y.ticks(most, 0.0));
    let ticks = tries.find(|ticks| ticks.len() >= (rows / 2).clamp(2, 3)).unwrap_or_default();
    let gutter = (ticks.iter().map(|tick| tick.label.len()).max().unwrap_or(0) as u16 + 2).min(inner.width / 2);
    (Rect { x: inner.x + gutter, y: inner.y, width: inner.width - gutter - 1, height: inner.height - 2 }, ticks)
}

pub fn has_room(inner: Rect) -> bool {
    inner.width >= 8 && inner.height >= 3
}

impl Surface<'_> {
    /// The cell that holds the dot at a place from 0 to 1.
    pub fn column(&self, place: f64) -> u16 {
        self.plot.x + (place.clamp(0.0, 1.0) * f64::from(self.plot.width * 2 - 1)).round() as u16 / 2
    }

    pub fn row(&self, place: f64) -> u16 {
        self.plot.y + ((1.0 - place.clamp(0.0, 1.0)) * f64::from(self.plot.height * 4 - 1)).round() as u16 / 4
    }

    pub fn put(&mut self, at: (u16, u16), symbol: &str, style: Style) {
        if let Some(cell) = self.buffer.cell_mut(at) {
            cell.reset();
            cell.set_symbol(symbol).set_style(style);
        }
    }

    pub fn write(&mut self, (x, y): (u16, u16), words: &str, style: Style) {
        let room = (self.plot.right() + 1).saturating_sub(x);
        self.buffer.set_stringn(x, y, words, room.into(), Style::reset().patch(style));
    }

    pub fn axes(&mut self, x_ticks: &[Tick], y_ticks: &[Tick]) {
        let (left, bottom) = (self.plot.x - 1, self.plot.bottom());
        (self.plot.y..bottom).for_each(|y| self.put((left, y), "│", theme::FRAME));
        (self.plot.x..self.plot.right()).for_each(|x| self.put((x, bottom), "─", theme::FRAME));
        self.put((left, bottom), "└", theme::FRAME);
        let margin =
            self.buffer.area.x.max(
                self.plot.x.saturating_sub(y_ticks.iter().map(|tick| tick.label.len() as u16 + 1).max().unwrap_or(0)),
            );
        for tick in y_ticks {
            let y = self.row(tick.at);
            self.write(
                (margin, y),
                &format!("{:>1$}", tick.label, usize::from(left.saturating_sub(margin))),
                theme::QUIET,
            );
            self.put((left, y), "┤", theme::FRAME);
        }
        let mut free_from = left.saturating_sub(1);
        for tick in x_ticks {
            let (x, width) = (self.column(tick.at), tick.label.len() as u16);
            let start = x.saturating_sub(width / 2).min((self.plot.right() + 1).saturating_sub(width));
            if start >= free_from {
                self.put((x, bottom), "┬", theme::FRAME);
                self.write((start, bottom + 1), &tick.label, theme::QUIET);
                free_from = start + width + 1;
            }
        }
    }
}
