//! All metrics, a page of small charts at a time.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{Geometry, Scene, chart, take_top};
use crate::ui::theme;

/// No chart is made smaller than this, nor a page fuller than `MOST`.
const SMALLEST: (u16, u16) = (38, 9);
const MOST: (usize, usize) = (4, 3);

pub fn render(scene: Scene, mut area: Rect, buffer: &mut Buffer) -> Geometry {
    let app = scene.app;
    let panels = scene.verdict.map(|verdict| crate::chart::panels(&verdict, &app.metric_filter)).unwrap_or_default();
    let heading = take_top(&mut area, 1);
    let columns =
        usize::from(area.width / SMALLEST.0).min(MOST.0).min((panels.len() as f64).sqrt().ceil() as usize).max(1);
    let rows = usize::from(area.height / SMALLEST.1).min(MOST.1).min(panels.len().div_ceil(columns)).max(1);
    let (page, chosen) = (columns * rows, app.item.min(panels.len().saturating_sub(1)));
    let first = chosen / page * page;

    let filter =
        if app.metric_filter.is_empty() { String::new() } else { format!(" matching \"{}\"", app.metric_filter) };
    let range = if panels.is_empty() {
        "none".to_owned()
    } else {
        format!("{}-{} of {}", first + 1, panels.len().min(first + page), panels.len())
    };
    Line::from(vec![Span::styled(" metrics ", theme::STRONG), Span::styled(range + &filter, theme::QUIET)])
        .render(heading, buffer);

    let mut geometry = Geometry { items: panels.len(), columns, page, ..Geometry::default() };
    let Some(verdict) = scene.verdict else { return geometry };
    let bands = Layout::vertical(vec![Constraint::Fill(1); rows]).split(area);
    let cells =
        bands.iter().flat_map(|&band| Layout::horizontal(vec![Constraint::Fill(1); columns]).split(band).to_vec());
    for ((at, panel), cell) in panels.iter().enumerate().skip(first).zip(cells) {
        let size = if at == chosen { chart::Size::Chosen } else { chart::Size::Small };
        let plot = chart::render(app, &app.panel_subject(verdict, panel), size, cell, buffer);
        geometry.plot = plot.filter(|_| at == chosen).or(geometry.plot);
        geometry.targets.push((cell, at as isize - chosen as isize));
    }
    geometry
}
