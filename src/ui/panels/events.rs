//! What has happened of late, and the page on how the log was read.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::{Geometry, Scene, frame, style_of};
use crate::control::Event;
use crate::monitor::Entry;
use crate::report::summary;
use crate::ui::theme;

/// Newest first: evaluations as the rule took them, among what the watch has to tell.
pub fn render(scene: Scene, area: Rect, buffer: &mut Buffer) {
    if area.height < 3 {
        return;
    }
    let inner = frame(" events ", area, buffer);
    let most = usize::from(inner.height);
    let mut events = Vec::new();
    if let Some(watch) = scene.watch.filter(|_| scene.app.replay.is_none()) {
        let newest = scene.verdict.map_or(0, |verdict| verdict.evaluations());
        // Counts from before a step back, or from another run, must not put older entries on top.
        // That a finished job has its stop file is no warning.
        let is_worth_it = |entry: &&Entry| !(matches!(entry.event, Event::OldStopFile { .. }) && watch.is_over());
        let entries = watch.journal().rev().filter(is_worth_it).take(most).scan(newest, |limit, entry| {
            *limit = entry.evaluations.min(*limit);
            Some((*limit, Line::styled(entry.event.to_string(), style_of(entry.event.level()))))
        });
        events.extend(entries);
    }
    if let Some(verdict) = &scene.verdict {
        events.extend(verdict.distinct_spikes().iter().map(|spike| {
            let before = verdict.series().map_or(0, |series| series.count_before_row(verdict.row_of(spike) + 1));
            (before, Line::styled(verdict.describe_spike(spike).join(", "), theme::PLAIN.fg(theme::ink(3))))
        }));
        let steps = verdict.steps(most);
        events.extend(steps.iter().rev().filter_map(|after| {
            let (place, what) = summary::evaluation(verdict, after)?;
            let style = if after.wait == 0 { theme::GOOD } else { theme::PLAIN };
            Some((
                after.evaluations,
                Line::from(vec![Span::styled(place + " ", theme::QUIET), Span::styled(what, style)]),
            ))
        }));
    }
    events.sort_by_key(|(evaluations, _)| std::cmp::Reverse(*evaluations));
    Paragraph::new(events.into_iter().map(|(_, line)| line).collect::<Vec<_>>())
        .wrap(Wrap { trim: true })
        .render(inner, buffer);
}

pub fn render_info(scene: Scene, area: Rect, buffer: &mut Buffer) -> Geometry {
    let inner = frame(" how the log was read ", area, buffer);
    let Some(watch) = scene.watch else { return Geometry::default() };
    let mut lines: Vec<_> = summary::one(watch).into_iter().map(Line::from).collect();
    lines.push(Line::default());
    lines.extend(
        watch.journal().rev().map(|entry| Line::styled(entry.event.to_string(), style_of(entry.event.level()))),
    );
    let text = Paragraph::new(lines).wrap(Wrap { trim: false });
    let items = text.line_count(inner.width).saturating_sub(inner.height.into()) + 1;
    text.scroll((scene.app.item.min(items - 1) as u16, 0)).render(inner, buffer);
    Geometry { items, page: inner.height.into(), ..Geometry::default() }
}
