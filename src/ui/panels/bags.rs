//! The list of a log's bags, or of its trials with the best first.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget};

use super::{Scene, THIN, frame, gauge, take_top};
use crate::report::ranking::Listing;
use crate::report::{self, Contender};
use crate::text;
use crate::ui::theme;

/// A gauge for each bag at the top of `area`, if the log has bags. Returns the rest.
pub fn render(scene: Scene, mut area: Rect, buffer: &mut Buffer) -> Rect {
    let (Some(watch), Some((at, selected))) =
        (scene.watch.filter(|watch| watch.log().has_bags()), scene.app.selection())
    else {
        return area;
    };
    if area.height < 3 {
        return area;
    }
    let mut runs: Vec<_> = report::contenders(watch).collect();
    if runs.iter().any(Contender::is_trial) {
        runs = Listing::default().apply(runs);
    }
    let bags: Vec<_> = runs.iter().map(|run| run.run).collect();
    let height = (bags.len().min(1000) as u16 + 2).min(area.height);
    let inner = frame(
        &format!(" {} (tab) ", text::count(bags.len(), runs.first().map_or("run", Contender::noun))),
        take_top(&mut area, height),
        buffer,
    );
    let page = usize::from(inner.height).max(1);
    let first = bags.iter().position(|&run| run == selected).unwrap_or(0) / page * page;
    let lines = bags.iter().skip(first).take(page).filter_map(|&run| {
        let verdict = scene.app.verdict_of((at, run))?;
        let name = text::keep_end(&text::printable(verdict.run().name().unwrap_or("-")), 6);
        let is_stopped = scene.app.replay.is_none() && watch.stop_phase(Some(&verdict)).is_some();
        let best = verdict.best().map(|best| text::value(best.value.0)).unwrap_or_default();
        let name = Span::styled(
            format!("{}{name:<6}", if run == selected { "▸" } else { " " }),
            if run == selected { theme::KEY } else { theme::PLAIN },
        );
        let end = [Span::raw(format!(" {best:>7}")), Span::styled(if is_stopped { " ■" } else { "" }, theme::BAD)];
        Some(
            [name]
                .into_iter()
                .chain(gauge(&verdict, usize::from(inner.width).saturating_sub(17), THIN))
                .chain(end)
                .collect::<Line>(),
        )
    });
    Paragraph::new(lines.collect::<Vec<_>>()).render(inner, buffer);
    area
}
