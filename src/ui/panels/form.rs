//! The rule being edited: its fields, what the selected one means, and what the rule would decide.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::{Scene, answers, divide, frame, take_bottom};
use crate::naming::Mode;
use crate::text;
use crate::ui::editor::{Editor, Field};
use crate::ui::theme;

const LABEL: usize = 15;
/// With their dividers. They are fixed, so that the fields stay where they are.
const HELP_HEIGHT: u16 = 5;
const OUTCOME_HEIGHT: u16 = 6;
const LEAST_FIELDS: u16 = 4;

/// What an empty field stands for.
fn when_empty(scene: Scene, flag: &str) -> String {
    match flag {
        "auto" | "prune" => "off".to_owned(),
        "risk" => text::exact(crate::rule::DEFAULT_RISK),
        "patience" => "not set".to_owned(),
        "rule" => "classic".to_owned(),
        "metric" => scene.verdict.and_then(|verdict| verdict.metric()).unwrap_or("-").to_owned(),
        "mode" => scene.verdict.and_then(|verdict| verdict.mode()).map_or("-", Mode::name).to_owned(),
        _ => "-".to_owned(),
    }
}

fn row(scene: Scene, field: &Field, is_current: bool, is_typing: bool, room: usize) -> Line<'static> {
    let label = Span::styled(format!("{:<LABEL$}", field.flag), if is_current { theme::KEY } else { theme::QUIET });
    let entry = field.entry.value();
    if is_current && is_typing {
        let mut characters = entry.chars();
        let before: String = characters.by_ref().take(field.entry.cursor()).collect();
        let cursor = Span::styled(characters.next().unwrap_or(' ').to_string(), theme::CHOSEN);
        let before = Span::styled(text::keep_end(&before, room.saturating_sub(cursor.width())), theme::STRONG);
        return Line::from(vec![label, before, cursor, Span::styled(characters.collect::<String>(), theme::STRONG)]);
    }
    let (words, style) = if entry.is_empty() {
        (when_empty(scene, field.flag), theme::QUIET)
    } else {
        (entry.to_owned(), theme::STRONG)
    };
    let style = if is_current { style.patch(theme::CHOSEN) } else { style };
    Line::from(vec![label, Span::styled(text::keep_end(&words, room), style)])
}

pub fn render(scene: Scene, editor: &Editor, area: Rect, buffer: &mut Buffer) {
    let mut inner = frame(" edit the rule ", area, buffer);
    let (fields, width) = (editor.fields(), usize::from(inner.width));
    let spare = inner.height.saturating_sub(fields.len() as u16 + 1 + HELP_HEIGHT);
    if inner.height >= LEAST_FIELDS + HELP_HEIGHT + OUTCOME_HEIGHT {
        let outcome = match () {
            () if editor.draft().is_err() => Vec::new(),
            () if scene.app.is_trying() => vec![Line::styled("working it out…", theme::QUIET)],
            () => answers::outcome(scene, width),
        };
        let room = divide(" under this rule ", take_bottom(&mut inner, OUTCOME_HEIGHT.max(spare)), buffer);
        Paragraph::new(outcome).wrap(Wrap { trim: true }).render(room, buffer);
    }
    if inner.height >= LEAST_FIELDS + HELP_HEIGHT {
        let (usage, help) = fields[editor.at()].help();
        let room = divide(&format!(" {usage} "), take_bottom(&mut inner, HELP_HEIGHT), buffer);
        Paragraph::new(help).wrap(Wrap { trim: true }).render(room, buffer);
    }
    let page = usize::from(inner.height).saturating_sub(usize::from(usize::from(inner.height) < fields.len())).max(1);
    let first = (editor.at() + 1).saturating_sub(page);
    let shown = fields.iter().enumerate().skip(first).take(page);
    let rows =
        shown.map(|(at, field)| row(scene, field, at == editor.at(), editor.is_typing(), width.saturating_sub(LABEL)));
    let more = match fields.len().saturating_sub(first + page) {
        0 if first == 0 => String::new(),
        0 => format!("↑ {first} more"),
        below => format!("↓ {below} more"),
    };
    Paragraph::new(rows.chain([Line::styled(more, theme::QUIET)]).collect::<Vec<_>>()).render(inner, buffer);
}
