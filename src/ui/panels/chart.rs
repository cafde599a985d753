//! A chart in its box, with its legend and caption.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::border;
use super::plot_canvas::PlotCanvas;
use super::surface::{self, Surface};
use crate::chart::{Axis, Figure, Scale, Stray, Subject};
use crate::text;
use crate::ui::{App, theme};

#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Large,
    Small,
    /// Small, and selected.
    Chosen,
}

/// Returns where the curves were drawn, and over what range.
pub fn render(
    app: &App,
    subject: &Subject,
    size: Size,
    area: Rect,
    buffer: &mut Buffer,
) -> Option<(Rect, Axis, Scale)> {
    let mut block = if size == Size::Chosen { border().border_style(theme::KEY) } else { border() };
    let inner = block.inner(area);
    if subject.lines.is_empty() || !surface::has_room(inner) {
        block.render(area, buffer);
        return None;
    }
    let figure = Figure::new(subject, &app.lens, 2 * usize::from(inner.width - 5));
    let (plot, y_ticks) = surface::lay_out(inner, figure.y);
    let (x_name, x_ticks) = figure.x_ticks(usize::from(plot.width / if plot.width < 60 { 6 } else { 8 }).max(2));
    let cursor = app.cursor.filter(|cursor| cursor.0 == figure.axis).map(|cursor| cursor.1);

    let room = usize::from(area.width - 2);
    block = block.title(legend(subject, size, room));
    block = block.title_bottom(match cursor {
        Some(x) if size != Size::Large => readout(subject, figure.axis, x, room),
        _ => caption(app, &figure, x_name, size).right_aligned(),
    });
    block.render(area, buffer);

    let mut canvas = PlotCanvas { figure: &figure, subject, surface: Surface { plot, buffer } };
    canvas.curves();
    canvas.surface.axes(&x_ticks, &y_ticks);
    canvas.marks(size == Size::Large, cursor);
    Some((plot, figure.axis, figure.x))
}

fn legend(subject: &Subject, size: Size, room: usize) -> Line<'static> {
    let (last, count) = (&subject.lines[subject.lines.len() - 1], subject.lines.len());
    // A small chart has no panel beside it, so it shows its last line's newest value.
    let newest = last.curve(Axis::Row).length.checked_sub(1).filter(|_| size != Size::Large);
    let newest = newest.map(|point| format!("{} ", text::value(last.series.values().get(point)))).unwrap_or_default();
    let metric = if subject.is_overlay { format!(" {} ", last.verdict.catalog().name(last.id)) } else { String::new() };
    let room = room.saturating_sub(newest.len() + metric.len());
    let width = |label: &str| Span::raw(label).width() + 4;
    let fits = subject.lines.iter().map(|line| width(&line.label)).sum::<usize>() <= room;
    let tags: usize = subject.lines[..count - 1].iter().map(|line| width(&line.tag)).sum();
    // Where room is short, an overlay's names are in the table, and a pair needs only one in full.
    let entries = subject.lines.iter().enumerate().filter(|_| fits || !subject.is_overlay).flat_map(|(at, line)| {
        let label = match () {
            () if fits => line.label.clone(),
            () if at + 1 < count => line.tag.clone(),
            () => text::keep_end(&line.label, room.saturating_sub(tags + 4).max(4)),
        };
        let key = if subject.is_overlay { &line.tag } else { "━" };
        [Span::styled(format!(" {key} "), theme::STRONG.fg(theme::ink(line.ink))), Span::raw(label + " ")]
    });
    [Span::styled(metric, theme::STRONG)]
        .into_iter()
        .chain(entries)
        .chain([Span::styled(newest, theme::STRONG)])
        .collect()
}

fn caption(app: &App, figure: &Figure, x_name: &str, size: Size) -> Line<'static> {
    let lens = &app.lens;
    let notes = [
        (figure.y.is_log, "log".to_owned()),
        (lens.smoothing > 0, format!("smoothed {}", lens.smoothing)),
        (lens.window.is_some_and(|window| window.0 == figure.axis), "zoomed".to_owned()),
        (
            size == Size::Large && figure.strays().any(|(.., stray)| stray != Stray::NotFinite),
            "▲▼ cut off (f)".to_owned(),
        ),
        (true, x_name.to_owned()),
    ];
    Line::styled(
        format!(" {} ", notes.into_iter().filter(|note| note.0).map(|note| note.1).collect::<Vec<_>>().join(" · ")),
        theme::QUIET,
    )
}

fn readout(subject: &Subject, axis: Axis, x: f64, room: usize) -> Line<'static> {
    let digits = (room / subject.lines.len()).saturating_sub(8).clamp(3, 8);
    let values = subject.nearest(axis, x).map(|(line, point, _)| {
        Span::styled(
            format!(" {} ", text::significant(line.series.values().get(point), digits)),
            theme::STRONG.fg(theme::ink(line.ink)),
        )
    });
    [Span::styled(format!(" at {}:", text::position(x)), theme::QUIET)].into_iter().chain(values).collect()
}
