//! The rule being edited, over what it would decide.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget};

use super::{Scene, frame, verdict};
use crate::text;
use crate::ui::editor::Editor;
use crate::ui::theme;

const LABEL: usize = 15;

pub fn render(scene: Scene, editor: &Editor, area: Rect, buffer: &mut Buffer) {
    let inner = frame(" edit the rule ", area, buffer);
    let room = usize::from(inner.width).saturating_sub(LABEL + 1);
    let when_empty = |flag: &str| match flag {
        "auto" | "prune" => "off".to_owned(),
        "risk" => text::exact(crate::rule::DEFAULT_RISK),
        "patience" if scene.verdict.is_some_and(|verdict| verdict.rule().needs_no_patience()) => "no cap".to_owned(),
        "patience" => scene.verdict.map_or(String::new(), |verdict| format!("{} (preview)", verdict.rule().patience)),
        "rule" => "classic".to_owned(),
        "metric" => scene.verdict.and_then(|verdict| verdict.metric()).unwrap_or("-").to_owned(),
        "mode" => scene.verdict.and_then(|verdict| verdict.mode()).map_or("-", crate::naming::Mode::name).to_owned(),
        _ => "-".to_owned(),
    };
    let fields = editor.fields.iter().enumerate().map(|(at, (flag, entry))| {
        let is_current = at == editor.at;
        let label = Span::styled(format!("{flag:<LABEL$}"), if is_current { theme::KEY } else { theme::QUIET });
        let typed = Span::styled(
            text::keep_end(entry, room),
            if is_current && editor.is_untouched { theme::CHOSEN } else { theme::STRONG },
        );
        let caret = Span::styled(if is_current { "▏" } else { "" }, theme::KEY);
        let hint = Span::styled(
            if entry.is_empty() { text::keep_end(&when_empty(flag), room) } else { String::new() },
            theme::FAINT,
        );
        Line::from(vec![label, typed, caret, hint])
    });
    let mut lines: Vec<_> = fields.chain([Line::default()]).collect();
    if let (Some(watch), Some(tried)) = (scene.watch, scene.verdict) {
        lines.extend(
            verdict::standing(&tried, inner.width.into()).into_iter().chain(verdict::outlook(scene, watch, &tried)),
        );
    }
    Paragraph::new(lines).scroll(((editor.at as u16 + 1).saturating_sub(inner.height), 0)).render(inner, buffer);
}
