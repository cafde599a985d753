//! What each patience would have done, with the chosen one marked on the chart.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget};

use super::{Geometry, Scene, chart, frame, take_bottom};
use crate::chart::{Subject, main_panel};
use crate::report::{aligned, whatif};
use crate::rule::Rule;
use crate::ui::theme;
use crate::verdict::{Tolerance, WhatIf};

const ROWS: usize = 40;

pub fn render(scene: Scene, mut area: Rect, buffer: &mut Buffer) -> Geometry {
    let Some(verdict) = scene.verdict.filter(|verdict| verdict.best().is_some()) else {
        Line::styled("there are no evaluations to try a patience on", theme::QUIET)
            .render(frame(" what if ", area, buffer), buffer);
        return Geometry::default();
    };
    let study = WhatIf::new(verdict);
    let (patiences, lossless) = (study.highlights(ROWS), study.smallest_within(Tolerance::Amount(0.0)));
    let auto = scene.app.trial.as_ref().and_then(|trial| study.auto_trip(trial.judge()?));
    let trips: Vec<_> = [(None, auto)]
        .into_iter()
        .chain(patiences.iter().map(|&patience| (Some(patience), study.patiences.trip(patience))))
        .collect();
    let chosen = scene.app.item.min(trips.len() - 1);
    let in_force = if verdict.rule().auto { None } else { Some(verdict.rule().patience) };
    let note = |patience: Option<usize>| match (patience == in_force, patience.is_some() && patience == lossless) {
        (true, true) => "← now ✓",
        (true, false) => "← now",
        (false, true) => "✓",
        (false, false) => "",
    };
    let row = |[a, b, c, d, e, f]: [String; 6], note: &str| [a, b, c, d, e, f, note.to_owned()];
    let rows = trips.iter().map(|&(patience, trip)| {
        let mut cells = whatif::cells(&study.outcome_of(patience, trip));
        if patience.is_none() && scene.app.is_trying() {
            cells[1..].fill("…".to_owned());
        }
        row(cells, note(patience))
    });
    let mut lines =
        aligned(&[row(whatif::HEADER.map(str::to_owned), "")].into_iter().chain(rows).collect::<Vec<_>>()).into_iter();

    let height = (trips.len() as u16 + 3).min(if area.height >= 18 { area.height / 2 } else { area.height });
    let run = scene.run();
    let is_cut_short = scene.app.replay.is_none() && run.as_ref().is_some_and(whatif::is_cut_short);
    let title = if is_cut_short {
        " what if (this run ended early, so what it lost is unknown) "
    } else {
        " what each patience would have done "
    };
    let table = take_bottom(&mut area, height);
    let inner = frame(title, table, buffer);
    if let Some((patience, edge)) = lossless.zip(table.inner(Margin::new(1, 0)).rows().next_back()) {
        let words = format!(" ✓ patience {patience} is the shortest that still reaches the best ");
        Line::from(Span::styled(words, theme::GOOD)).right_aligned().render(edge, buffer);
    }
    let page = usize::from(inner.height.saturating_sub(1)).max(1);
    let header = lines.next().map(|line| Line::styled(line, theme::QUIET));
    let shown = lines
        .enumerate()
        .skip(chosen / page * page)
        .map(|(at, line)| Line::styled(line, if at == chosen { theme::CHOSEN } else { theme::PLAIN }));
    Paragraph::new(header.into_iter().chain(shown).collect::<Vec<_>>()).render(inner, buffer);

    let rule = trips[chosen].0.map_or(study.auto_rule(), |patience| Rule { patience, ..*verdict.rule() });
    let subject = Subject::of(verdict.tripping_at(&rule, trips[chosen].1), &main_panel(&verdict));
    let plot = chart::render(scene.app, &subject, chart::Size::Large, area, buffer);
    Geometry { plot, items: trips.len(), page, ..Geometry::default() }
}
