//! The list of series that could be the metric.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Padding, Paragraph, Widget, Wrap};

use super::{border, take_top};
use crate::text;
use crate::ui::picker::Picker;
use crate::ui::theme;

const WIDTH: u16 = 66;
/// Beside a name: the pointer, the direction and the newest value.
const FACTS: usize = 36;

pub fn render(picker: &Picker, area: Rect, buffer: &mut Buffer) {
    let title = Span::styled(" Which series should the rule watch? ", theme::STRONG);
    let block = border().border_style(theme::WARN).title(title).padding(Padding::symmetric(2, 1));
    let question = picker.question().map(|why| text::printable(&format!("Unsure: {why}.")).into_owned());
    let intro = Paragraph::new(question.clone().unwrap_or_default()).wrap(Wrap { trim: true });
    let width = area.width.min(WIDTH);
    let intro_height = question.map_or(0, |_| intro.line_count(width.saturating_sub(6)).min(5) as u16 + 1);
    let height = picker.candidates().len().min(99) as u16 + intro_height + 4;
    let area = area.centered(Constraint::Length(width), Constraint::Length(height));
    let mut inner = block.inner(area);
    Clear.render(area, buffer);
    block.render(area, buffer);
    intro.render(take_top(&mut inner, intro_height), buffer);

    let (page, room) = (usize::from(inner.height).max(1), usize::from(inner.width).saturating_sub(FACTS));
    let shown = picker.candidates().iter().enumerate().skip(picker.at() / page * page).take(page);
    let rows = shown.map(|(at, candidate)| {
        let name = text::keep_end(&candidate.name, room);
        let gap = " ".repeat(room.saturating_sub(Span::raw(&name).width()));
        let (pointer, style) = if at == picker.at() { ("▸", theme::CHOSEN) } else { (" ", theme::PLAIN) };
        let (mode, newest) = (candidate.mode.describe(), text::value(candidate.newest));
        Line::styled(format!("{pointer} {name}{gap} {mode:<17} now {newest}"), style)
    });
    Paragraph::new(rows.collect::<Vec<_>>()).render(inner, buffer);
}
