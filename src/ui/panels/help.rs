//! The keys, in as many columns as fit.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget};

use super::{Geometry, Scene, frame};
use crate::ui::keys::{BINDINGS, Binding, Scope};
use crate::ui::theme;

const COLUMN: u16 = 38;
const MARKS: [(&str, &str); 7] = [
    ("◆", "the best"),
    ("·", "patience used since then"),
    ("┄", "the best, still unbeaten"),
    ("!", "a spike"),
    ("▲ ▼ ×", "out of range, NaN"),
    ("↺", "a resume"),
    ("┴", "a checkpoint"),
];

fn section<'a>(title: &'a str, rows: Vec<(String, &'a str)>) -> Vec<Line<'a>> {
    let width = rows.iter().map(|(keys, _)| keys.chars().count()).max().unwrap_or(0);
    let rows = rows
        .into_iter()
        .map(|(keys, help)| Line::from(vec![Span::styled(format!("{keys:<width$} "), theme::KEY), Span::raw(help)]));
    [Line::styled(title, theme::STRONG)].into_iter().chain(rows).chain([Line::default()]).collect()
}

pub fn render(scene: Scene, area: Rect, buffer: &mut Buffer) -> Geometry {
    let inner = frame(" keys ", area, buffer);
    let applies =
        |binding: &&Binding| !matches!(binding.scope, Scope::Replay | Scope::Live) || scene.app.applies(binding.scope);
    let groups =
        BINDINGS.chunk_by(|a, b| a.group == b.group).filter(|group| group.iter().any(|binding| applies(&binding)));
    let mut sections: Vec<_> = groups
        .map(|group| {
            section(
                group[0].group,
                group.iter().filter(applies).map(|binding| (binding.label(), binding.help)).collect(),
            )
        })
        .collect();
    sections.push(section("Marks", MARKS.iter().map(|(mark, meaning)| ((*mark).to_owned(), *meaning)).collect()));

    let mut columns = vec![Vec::new(); usize::from(inner.width / COLUMN).clamp(1, 3)];
    for section in sections {
        columns
            .iter_mut()
            .min_by_key(|column: &&mut Vec<Line>| column.len())
            .into_iter()
            .for_each(|column| column.extend(section.clone()));
    }
    let items = columns.iter().map(Vec::len).max().unwrap_or(0).saturating_sub(usize::from(inner.height) + 1) + 1;
    let areas = Layout::horizontal(vec![Constraint::Max(COLUMN + 12); columns.len()]).split(inner);
    for (column, &area) in columns.into_iter().zip(areas.iter()) {
        Paragraph::new(column).scroll((scene.app.item.min(items - 1) as u16, 0)).render(area, buffer);
    }
    Geometry { items, page: inner.height.into(), ..Geometry::default() }
}
