//! Many runs: the table over an overlay of the chosen ones, and the list of a log's bags.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Cell, Paragraph, Row, Table, Widget};

use super::{Geometry, Scene, THIN, chart, frame, gauge, header, take_top};
use crate::chart::main_panel;
use crate::monitor::Activity;
use crate::report::{self, Contender};
use crate::text;
use crate::ui::app::Order;
use crate::ui::{App, theme};
use crate::verdict::Verdict;

/// Short of the full height, so that rows stay apart.
const BLOCKS: [char; 6] = ['▁', '▂', '▃', '▄', '▅', '▆'];
/// The state, best, place, patience, trend and age columns.
const WIDTHS: [u16; 6] = [13, 8, 12, 12, 8, 12];

fn sparkline(verdict: &Verdict, width: usize) -> String {
    let Some(series) = main_panel(verdict).series.last().and_then(|&id| verdict.get(id)) else {
        return String::new();
    };
    let length = series.count_while(|row| row < verdict.rows());
    let width = width.min(length);
    let means: Vec<_> =
        (0..width).map(|at| series.values().extent(at * length / width..(at + 1) * length / width).mean()).collect();
    let (low, high) =
        means.iter().flatten().fold((f64::MAX, f64::MIN), |(low, high), &mean| (low.min(mean), high.max(mean)));
    means
        .into_iter()
        .map(|mean| mean.map_or('×', |mean| BLOCKS[(((mean - low) / (high - low) * 5.0).round() as usize).min(5)]))
        .collect()
}

fn state(app: &App, run: &Contender) -> Span<'static> {
    let activity = if run.verdict.run().is_over() { Activity::Finished } else { run.watch.activity() };
    let refused = matches!(run.watch.arming_of(run.run), crate::control::Arming::Refused(_))
        .then_some(("✗ not armed", theme::BAD));
    let (words, style) =
        refused.or(header::attention(app, run.watch, Some(&run.verdict))).unwrap_or(header::state(activity));
    Span::styled(words, style)
}

pub fn render(scene: Scene, mut area: Rect, buffer: &mut Buffer) -> Geometry {
    let (app, table) = (scene.app, scene.app.table());
    let selection = app.selection();
    let overlay = app.overlay(&table, selection);
    let height = (table.len().min(1000) as u16 + 3).min(if area.height >= 18 { area.height / 2 } else { area.height });
    let top = take_top(&mut area, height);
    let page = usize::from(top.height.saturating_sub(3)).max(1);
    let chosen = table.iter().position(|row| Some(row.0) == selection).unwrap_or(0);
    let first = chosen / page * page;
    let filter = if app.run_filter.is_empty() { String::new() } else { format!("matching \"{}\" ", app.run_filter) };
    let inner = frame(
        &format!(" runs {}-{} of {} {filter}", table.len().min(first + 1), table.len().min(first + page), table.len()),
        top,
        buffer,
    );

    // Where room is short the age goes first, and where there is more the trend grows.
    let names = report::distinctive(&table.iter().map(|(_, run)| run.name()).collect::<Vec<_>>());
    let longest = names.iter().map(|name| Span::raw(name).width()).max().unwrap_or(0).clamp(5, 200) as u16;
    let mut widths = WIDTHS;
    widths[5] *= u16::from(inner.width >= 90);
    let spare = inner.width.saturating_sub(widths.iter().sum::<u16>() + 10);
    let name_width = longest.min(spare.max(8));
    widths[4] += spare.saturating_sub(name_width).min(32);
    widths[3] += spare.saturating_sub(name_width + 32).min(12);

    let rows = table.iter().zip(&names).enumerate().skip(first).take(page).map(|(at, ((id, run), name))| {
        let (verdict, ink) = (&run.verdict, overlay.iter().position(|other| other == id));
        let mark = if app.overlaid.contains(id) { "●" } else { " " };
        Row::new([
            Cell::from(
                ink.map(|ink| Span::styled(format!("{mark}{}", ink + 1), theme::STRONG.fg(theme::ink(ink))))
                    .unwrap_or_default(),
            ),
            Span::styled(
                text::keep_end(name, name_width.into()),
                if at == chosen { theme::CHOSEN } else { theme::PLAIN },
            )
            .into(),
            state(app, run).into(),
            Span::styled(verdict.best().map(|best| text::value(best.value.0)).unwrap_or_default(), theme::STRONG)
                .into(),
            verdict.best().map(|best| best.place()).unwrap_or_default().into(),
            Line::from(verdict.detector().map(|_| gauge(verdict, widths[3].into(), THIN)).unwrap_or_default()).into(),
            Span::styled(
                sparkline(verdict, widths[4].into()),
                ink.map_or(theme::QUIET, |ink| theme::PLAIN.fg(theme::ink(ink))),
            )
            .into(),
            Span::styled(run.watch.age().map(text::age).unwrap_or_default(), theme::QUIET).into(),
        ])
    });
    let titles = [
        ("", None),
        ("run", Some(Order::Name)),
        ("state", Some(Order::State)),
        ("best", Some(Order::Best)),
        ("at", None),
        ("patience", Some(Order::Wait)),
        ("trend", None),
        ("age", Some(Order::Age)),
    ];
    let titles = titles.map(|(title, order)| {
        if order == Some(app.order.0) {
            format!("{title} {}", if app.order.1 { "▲" } else { "▼" })
        } else {
            title.to_owned()
        }
    });
    Widget::render(
        Table::new(rows, [3, name_width].into_iter().chain(widths).map(Constraint::Length))
            .header(Row::new(titles).style(theme::QUIET)),
        inner,
        buffer,
    );

    let targets =
        inner.rows().skip(1).zip(first..table.len()).map(|(row, at)| (row, at as isize - chosen as isize)).collect();
    let plot = chart::render(app, &app.overlay_subject(&overlay), chart::Size::Large, area, buffer);
    Geometry { plot, targets, page, ..Geometry::default() }
}

/// A gauge for each bag at the top of `area`, if the log has bags. Returns the rest.
pub fn render_bags(scene: Scene, mut area: Rect, buffer: &mut Buffer) -> Rect {
    let (Some(watch), Some((at, selected))) =
        (scene.watch.filter(|watch| watch.log().has_bags()), scene.app.selection())
    else {
        return area;
    };
    let bags: Vec<_> =
        watch.log().runs().iter().enumerate().filter(|(_, run)| !run.is_superseded()).map(|(run, _)| run).collect();
    let height = (bags.len().min(1000) as u16 + 2).min(area.height);
    let inner = frame(
        &format!(" {} (tab) ", text::count(bags.len(), watch.log().bag_field().unwrap_or("run"))),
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
