//! A frame, a file for each panel.
//!
//! ```text
//! header
//! ╭ chart ───────────────╮╭ answers ╮
//! │                      │╰─────────╯
//! │                      │╭ bags ───╮
//! ╰──────────────────────╯╰─────────╯
//! ╭ trainer's output ────╮╭ events ─╮
//! ╰──────────────────────╯╰─────────╯
//! banner
//! hints
//! ```

mod answers;
mod bags;
mod banner;
mod chart;
mod dialog;
mod events;
mod form;
mod grid;
mod header;
mod help;
mod hints;
mod machine;
mod machine_view;
mod picker;
mod plot_canvas;
mod runs;
mod scatter;
mod surface;
mod whatif;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding, Paragraph, Widget, Wrap};

pub use header::title;

use super::app::{Dialog, View};
use super::{App, theme};
use crate::chart::{Axis, Scale, Subject};
use crate::control::Level;
use crate::monitor::Status;
use crate::report::Contender;
use crate::rule::auto::Assessment;
use crate::verdict::Verdict;

/// Narrower or lower than this, the answers are one line and the chart has the rest.
const ROOM_FOR_SIDE: (u16, u16) = (68, 14);
/// Lower than this, the machine has one line and no panel.
const ROOM_FOR_MACHINE: u16 = 34;
const ROOM_FOR_BAGS: u16 = 6;

/// Where things were drawn, for the mouse and for paging.
#[derive(Default)]
pub struct Geometry {
    pub(super) plot: Option<(Rect, Axis, Scale)>,
    /// Areas that can be clicked, with how far from the selected item each is.
    pub(super) targets: Vec<(Rect, isize)>,
    pub(super) items: usize,
    pub(super) columns: usize,
    pub(super) page: usize,
}

/// What every panel draws from.
#[derive(Clone, Copy)]
struct Scene<'a> {
    app: &'a App,
    watch: Option<Status<'a>>,
    verdict: Option<Verdict<'a>>,
}

impl<'a> Scene<'a> {
    fn run(self) -> Option<Contender<'a>> {
        Some(Contender { watch: self.watch?, run: self.app.selection()?.1, verdict: self.verdict? })
    }
}

#[must_use]
pub fn draw(app: &App, buffer: &mut Buffer) -> Geometry {
    let geometry = render(Scene { app, watch: app.watch(), verdict: app.verdict() }, buffer);
    app.look.apply(buffer);
    geometry
}

fn render(scene: Scene, buffer: &mut Buffer) -> Geometry {
    let (app, area) = (scene.app, buffer.area);
    let banner = Paragraph::new(banner::line(scene))
        .wrap(Wrap { trim: true })
        .block(Block::new().padding(Padding::horizontal(1)));
    let banner_height =
        if area.height < 8 { 0 } else { banner.line_count(area.width.saturating_sub(2)).clamp(1, 3) as u16 };
    let heights = [
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(banner_height),
        Constraint::Length(u16::from(area.height > 4)),
    ];
    let [top, body, notice, bottom] = Layout::vertical(heights).areas(area);
    header::render(scene, top, buffer);
    banner.render(notice, buffer);
    hints::render(scene, bottom, buffer);
    let geometry = match app.view() {
        View::Chart => main_view(scene, body, buffer),
        View::Metrics => grid::render(scene, body, buffer),
        View::Runs => runs::render(scene, body, buffer),
        View::WhatIf => whatif::render(scene, body, buffer),
        View::Info => events::render_info(scene, body, buffer),
        View::Machine => machine_view::render(scene, body, buffer),
        View::Help => help::render(scene, body, buffer),
    };
    dialog::render(scene, body, buffer);
    geometry
}

fn main_view(scene: Scene, mut area: Rect, buffer: &mut Buffer) -> Geometry {
    let app = scene.app;
    let editor = if let Some(Dialog::Edit(editor)) = &app.dialog { Some(editor) } else { None };
    let has_side = editor.is_some() || (area.width >= ROOM_FOR_SIDE.0 && area.height >= ROOM_FOR_SIDE.1);
    let has_machine_panel = has_side && editor.is_none() && area.height >= ROOM_FOR_MACHINE;
    if !has_machine_panel && editor.is_none() && area.height >= ROOM_FOR_SIDE.1 {
        machine::one_line(scene, &mut area, buffer);
    }
    let side_width = if has_side { (area.width / 4).clamp(36, 46) } else { 0 };
    let [mut left, side] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(side_width)]).areas(area);
    if let Some(editor) = editor {
        form::render(scene, editor, side, buffer);
    } else if has_side {
        let has_bags = scene.watch.is_some_and(|watch| watch.log().has_bags());
        let mut rest = answers::render(scene, side, if has_bags { ROOM_FOR_BAGS } else { 0 }, buffer);
        if has_machine_panel {
            machine::render(scene, &mut rest, buffer);
        }
        events::render(scene, bags::render(scene, rest, buffer), buffer);
    } else {
        answers::one_line(scene, take_top(&mut left, 1), buffer);
    }
    if let Some(trainer) = app.job.trainer().filter(|_| app.shows_output && left.height >= 16) {
        let height = (left.height / 5).clamp(5, 10);
        let inner = frame(" trainer ", take_bottom(&mut left, height), buffer);
        let lines = trainer.transcript().last_lines(inner.height.into()).into_iter().map(Line::from);
        Paragraph::new(lines.collect::<Vec<_>>()).style(theme::QUIET).render(inner, buffer);
    }
    // A training loss cannot share an axis with a score, so it gets a small chart below.
    let subject = app.subject();
    let lone_train = scene.verdict.filter(|verdict| {
        app.enlarged.is_empty() && verdict.train().is_none() && verdict.series().is_some() && left.height >= 18
    });
    if let Some((verdict, train)) =
        lone_train.and_then(|verdict| Some((verdict, verdict.choice().train.filter(|&id| verdict.get(id).is_some())?)))
    {
        let height = left.height * 2 / 5;
        chart::render(
            app,
            &Subject::of(verdict, &crate::chart::Panel { series: vec![train] }),
            chart::Size::Large,
            take_bottom(&mut left, height),
            buffer,
        );
    }
    Geometry { plot: chart::render(app, &subject, chart::Size::Large, left, buffer), ..Geometry::default() }
}

fn take_top(area: &mut Rect, height: u16) -> Rect {
    let [top, rest] = Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(*area);
    *area = rest;
    top
}

fn take_bottom(area: &mut Rect, height: u16) -> Rect {
    let [rest, bottom] = Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).areas(*area);
    *area = rest;
    bottom
}

fn border<'a>() -> Block<'a> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(theme::FRAME)
        .title_style(theme::PLAIN.fg(ratatui::style::Color::Reset))
}

/// Draws a titled box, and returns the room inside it.
fn frame(title: &str, area: Rect, buffer: &mut Buffer) -> Rect {
    let block = border().title(Span::styled(title, theme::STRONG)).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    block.render(area, buffer);
    inner
}

/// Draws a titled line across a box, at the top of a part of its inside. Returns the rest of that part.
fn divide(title: &str, mut part: Rect, buffer: &mut Buffer) -> Rect {
    let line = take_top(&mut part, 1);
    let line = Rect { x: line.x.saturating_sub(2), width: line.width + 4, ..line }.intersection(buffer.area);
    Line::styled(format!("├{}┤", "─".repeat(usize::from(line.width.saturating_sub(2)))), theme::FRAME)
        .render(line, buffer);
    Span::styled(title, theme::STRONG.fg(ratatui::style::Color::Reset)).render(line.inner(Margin::new(1, 0)), buffer);
    part
}

fn style_of(level: Level) -> Style {
    match level {
        Level::Note => theme::PLAIN,
        Level::Warning => theme::WARN,
        Level::Alert => theme::BAD,
    }
}

/// The filled and the empty part of a bar. Thin ones stay apart when they are stacked.
type Glyphs = [&'static str; 2];
const THICK: Glyphs = ["█", "░"];
const THIN: Glyphs = ["━", "─"];

fn bar(fraction: f64, width: usize, style: Style, [full, empty]: Glyphs) -> [Span<'static>; 2] {
    // Neither empty nor full unless it is so.
    let filled = ((fraction * width as f64).round() as usize).clamp(
        usize::from(fraction > 0.0).min(width),
        width.saturating_sub(usize::from(fraction < 1.0)).max(usize::from(width > 0)),
    );
    [Span::styled(full.repeat(filled), style), Span::styled(empty.repeat(width - filled), theme::FAINT)]
}

/// The patience counter, `width` columns wide with its figures.
fn gauge(verdict: &Verdict, width: usize, glyphs: Glyphs) -> Vec<Span<'static>> {
    let (wait, patience) = (verdict.wait(), verdict.patience().max(1));
    if let Some(auto) = verdict.auto().filter(|_| verdict.rule().preview) {
        return nearness(&auto, format!(" {}", crate::report::summary::counter(verdict)), width, glyphs);
    }
    if verdict.rule().needs_no_patience() {
        return vec![Span::styled(format!("{:>width$}", crate::report::summary::counter(verdict)), theme::QUIET)];
    }
    let style = match () {
        () if wait >= patience => theme::BAD,
        () if wait > 0 && (wait + 1 == patience || wait * 3 >= patience.saturating_mul(2)) => theme::WARN,
        () => theme::GOOD,
    };
    let counter =
        if wait > verdict.patience() { "ran out".to_owned() } else { crate::report::summary::counter(verdict) };
    let figures = format!(" {counter:>0$}", if glyphs == THIN { 5 } else { 0 });
    let mut spans = bar(wait as f64 / patience as f64, width.saturating_sub(figures.len()), style, glyphs).to_vec();
    spans.push(Span::styled(figures, style.patch(theme::STRONG)));
    spans
}

/// How near `--auto` is to a stop, `width` columns wide with `figures`.
fn nearness(auto: &Assessment, figures: String, width: usize, glyphs: Glyphs) -> Vec<Span<'static>> {
    let style = match auto.nearness() {
        1.0.. => theme::BAD,
        0.67.. => theme::WARN,
        _ => theme::GOOD,
    };
    let mut spans = bar(auto.nearness().min(1.0), width.saturating_sub(figures.len()), style, glyphs).to_vec();
    spans.push(Span::styled(figures, style.patch(theme::STRONG)));
    spans
}
