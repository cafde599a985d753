//! Many runs: the table, over the chosen ones' curves or all their best values against a setting.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Row, Table, Widget};

use super::{Geometry, Scene, THIN, chart, frame, gauge, header, scatter, take_top};
use crate::chart::main_panel;
use crate::monitor::Activity;
use crate::report::ranking;
use crate::report::{Contender, settings};
use crate::text;
use crate::ui::table::Order;
use crate::ui::{App, theme};
use crate::verdict::Verdict;

/// Short of the full height, so that rows stay apart.
const BLOCKS: [char; 6] = ['▁', '▂', '▃', '▄', '▅', '▆'];
/// Beside settings, a name is cut to this before any of them is left out.
const SHORT_NAME: usize = 14;

#[derive(Clone, Copy, PartialEq)]
enum Column<'a> {
    Mark,
    Name,
    State,
    Metric,
    Best,
    Place,
    Setting(&'a str),
    Standing,
    Patience,
    Trend,
    Age,
}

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
    let state =
        if run.verdict.run().is_over() { header::state(Activity::Finished) } else { header::state_of(app, run.watch) };
    let refused = matches!(run.watch.arming_of(run.run), crate::control::Arming::Refused(_))
        .then_some(("✗ not armed", theme::BAD));
    let (words, style) = refused.or(header::attention(app, run.watch, Some(&run.verdict))).unwrap_or(state);
    Span::styled(words, style)
}

/// Gives each column its least width for as long as there is room, and then lets some grow.
/// Both lists are in order of need.
fn fit<'a>(room: usize, least: Vec<(Column<'a>, usize)>, most: [(Column, usize); 3]) -> Vec<(Column<'a>, usize)> {
    let mut room = room + 1;
    let mut columns = least;
    columns.retain(|(_, width)| room.checked_sub(width + 1).inspect(|&left| room = left).is_some());
    for (column, most) in most {
        if let Some((_, width)) = columns.iter_mut().find(|(other, _)| *other == column) {
            let more = most.saturating_sub(*width).min(room);
            (*width, room) = (*width + more, room - more);
        }
    }
    columns
}

/// Those that fit, from left to right, with their widths. `page` is the runs on show.
fn columns<'a>(app: &App, page: &[Contender], names: &[&'a str], room: usize) -> Vec<(Column<'a>, usize)> {
    let roster = app.roster();
    let (longest, prunes, counts) = (roster.longest_name().clamp(5, 200), roster.prunes(), roster.counts_misses());
    let widest =
        |cell: &dyn Fn(&Contender) -> String| page.iter().map(|run| Span::raw(cell(run)).width()).max().unwrap_or(0);
    let setting = |name: &'a str| {
        let title = Span::raw(settings::title(name, names)).width() + 2;
        (Column::Setting(name), title.max(widest(&|run| settings::cell(run.params().get(name)))))
    };
    let metric =
        roster.is_mixed().then(|| widest(&|run| run.verdict.metric().unwrap_or_default().to_owned()).clamp(6, 20));
    // The setting that the runs are sorted or drawn by is needed most.
    let mut needed = names.to_vec();
    needed.sort_by_key(|&name| app.order.0 != Order::Setting(name.to_owned()) && app.against.as_deref() != Some(name));
    let (first, rest) = needed.split_at(needed.len().min(3));

    let name = longest.min(if names.is_empty() { 8 } else { SHORT_NAME });
    let mut least = vec![(Column::Mark, 3), (Column::Name, name), (Column::State, 13), (Column::Best, 8)];
    least.extend(metric.map(|width| (Column::Metric, width)));
    least.extend(first.iter().map(|name| setting(name)));
    least.extend(
        [prunes.then_some((Column::Standing, 12)), counts.then_some((Column::Patience, 12))].into_iter().flatten(),
    );
    least.extend([(Column::Trend, 8), (Column::Place, 12)]);
    least.extend(rest.iter().map(|name| setting(name)));
    least.extend((room >= 90).then_some((Column::Age, 12)));
    let mut columns = fit(room, least, [(Column::Name, longest), (Column::Trend, 40), (Column::Patience, 24)]);
    let left = [Column::Mark, Column::Name, Column::State, Column::Metric, Column::Best, Column::Place];
    let right = [Column::Standing, Column::Patience, Column::Trend, Column::Age];
    let all: Vec<_> = left.into_iter().chain(names.iter().map(|name| Column::Setting(name))).chain(right).collect();
    columns.sort_by_key(|(column, _)| all.iter().position(|other| other == column));
    columns
}

fn title(app: &App, column: Column, names: &[&str]) -> String {
    let (title, order) = match column {
        Column::Mark => (String::new(), None),
        Column::Name => ("run".to_owned(), Some(Order::Name)),
        Column::State => ("state".to_owned(), Some(Order::State)),
        Column::Metric => ("metric".to_owned(), None),
        Column::Best => ("best".to_owned(), Some(Order::Best)),
        Column::Place => ("at".to_owned(), None),
        Column::Setting(name) => (settings::title(name, names), Some(Order::Setting(name.to_owned()))),
        Column::Standing => ("standing".to_owned(), None),
        Column::Patience => ("patience".to_owned(), Some(Order::Wait)),
        Column::Trend => ("trend".to_owned(), None),
        Column::Age => ("age".to_owned(), Some(Order::Age)),
    };
    if order.as_ref() == Some(&app.order.0) {
        format!("{title} {}", if app.order.1 { "▲" } else { "▼" })
    } else {
        title
    }
}

/// One run as the table has it.
struct Entry<'a> {
    run: &'a Contender<'a>,
    name: &'a str,
    /// Its place among the curves below.
    ink: Option<usize>,
    is_marked: bool,
    is_chosen: bool,
}

impl Entry<'_> {
    fn cell(&self, app: &App, column: Column, width: usize) -> Line<'static> {
        let (run, verdict) = (self.run, &self.run.verdict);
        let plain = if run.pruning().is_some() { theme::QUIET } else { theme::PLAIN };
        let inked = self.ink.map(|ink| theme::PLAIN.fg(theme::ink(ink)));
        let (words, style) = match column {
            Column::Mark => {
                let number = self.ink.map(|ink| (ink + 1).to_string()).unwrap_or_default();
                (
                    format!("{}{number}", if self.is_marked { "●" } else { " " }),
                    inked.unwrap_or(plain).patch(theme::STRONG),
                )
            }
            Column::Name => (text::keep_end(self.name, width), if self.is_chosen { theme::CHOSEN } else { plain }),
            Column::State => return state(app, run).into(),
            Column::Metric => (text::keep_end(verdict.metric().unwrap_or_default(), width), theme::QUIET),
            Column::Best => {
                (verdict.best().map(|best| text::value(best.value.0)).unwrap_or_default(), plain.patch(theme::STRONG))
            }
            Column::Place => (verdict.best().map(|best| best.place()).unwrap_or_default(), plain),
            Column::Setting(name) => (settings::cell(run.params().get(name)), plain),
            Column::Standing => (ranking::place(run).unwrap_or_default(), plain),
            Column::Patience => {
                return verdict.detector().map(|_| gauge(verdict, width, THIN)).unwrap_or_default().into();
            }
            Column::Trend => (sparkline(verdict, width), inked.unwrap_or(theme::QUIET)),
            Column::Age => (run.watch.age().map(text::age).unwrap_or_default(), theme::QUIET),
        };
        Span::styled(words, style).into()
    }
}

pub fn render(scene: Scene, mut area: Rect, buffer: &mut Buffer) -> Geometry {
    let (app, roster) = (scene.app, scene.app.roster());
    let table = roster.rows();
    let overlay = if app.against.is_some() { Vec::new() } else { app.overlay(app.selection()) };
    let height = (table.len().min(1000) as u16 + 3).min(if area.height >= 18 { area.height / 2 } else { area.height });
    let top = take_top(&mut area, height);
    let page = usize::from(top.height.saturating_sub(3)).max(1);
    let (shown, chosen) = app.page(page);
    // A log that has been replaced since the roster was drawn up may have fewer runs.
    let listed = shown.clone().filter_map(|at| Some((at, app.contender(table[at])?)));
    let (numbers, runs): (Vec<_>, Vec<_>) = listed.unzip();
    let noun = if runs.first().is_some_and(|run| run.is_trial()) { "trials" } else { "runs" };
    let filter = if app.run_filter.is_empty() { String::new() } else { format!("matching \"{}\" ", app.run_filter) };
    let marked = if app.marked.is_empty() { String::new() } else { format!("· {} marked ", app.marked.len()) };
    let heading =
        format!(" {noun} {}-{} of {} {filter}{marked}", shown.end.min(shown.start + 1), shown.end, table.len());
    let inner = frame(&heading, top, buffer);

    let differing = roster.differing();
    let columns = columns(app, &runs, &differing, inner.width.into());
    let rows = numbers.iter().zip(&runs).map(|(&at, run)| {
        let ink = overlay.iter().position(|&other| other == table[at]);
        let is_marked = app.marked.contains(&table[at]);
        let entry = Entry { run, name: roster.name(at), ink, is_marked, is_chosen: at == chosen };
        columns.iter().map(|&(column, width)| entry.cell(app, column, width)).collect::<Row>()
    });
    let titles = columns.iter().map(|&(column, _)| title(app, column, &differing)).collect::<Row>();
    let widths = columns.iter().map(|&(_, width)| Constraint::Length(width as u16));
    Widget::render(Table::new(rows, widths).header(titles.style(theme::QUIET)), inner, buffer);

    let targets = inner.rows().skip(1).zip(numbers).map(|(row, at)| (row, at as isize - chosen as isize)).collect();
    let plot = match &app.against {
        Some(setting) => {
            let all: Vec<_> = table.iter().filter_map(|&id| app.contender(id)).collect();
            scatter::render(&all, chosen, setting, area, buffer);
            None
        }
        None => chart::render(app, &app.overlay_subject(&overlay), chart::Size::Large, area, buffer),
    };
    Geometry { plot, targets, page, ..Geometry::default() }
}
