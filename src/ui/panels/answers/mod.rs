//! The four questions beside the chart, a file for each.
//!
//! ```text
//! ╭ still improving? ──────────╮
//! ├ when will it end? ─────────┤
//! ├ is it protected? ──────────┤
//! ├ which weights do I keep? ──┤
//! ╰────────────────────────────╯
//! ```

mod end;
mod protection;
mod trend;
mod weights;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::{Scene, THICK, divide, frame, gauge, take_top};
use crate::monitor::{Activity, Status};
use crate::text;
use crate::ui::{App, theme};
use crate::verdict::Verdict;

/// A box lower than this shows nothing.
const LEAST_BOX: u16 = 3;
const PLENTY: u16 = 18;

/// What each answer is about.
#[derive(Clone, Copy)]
struct Case<'a> {
    app: &'a App,
    watch: Status<'a>,
    verdict: Verdict<'a>,
    width: usize,
}

impl Case<'_> {
    fn is_replay(self) -> bool {
        self.app.replay.is_some()
    }

    fn has_ended(self) -> bool {
        match self.is_replay() {
            true => !self.app.is_going(self.watch, &self.verdict),
            false => self.watch.is_over() || self.verdict.run().is_over(),
        }
    }

    /// Its log has not been written for long, and nobody says that it is running.
    fn seems_ended(self) -> bool {
        let is_quiet = self.watch.activity() == Activity::Idle && self.watch.living_guards().next().is_none();
        self.has_ended() || (is_quiet && !self.is_replay() && !self.app.is_alive(self.watch))
    }
}

/// Where room is short, the least needed lines go first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Headline,
    Gauge,
    Fact,
    Detail,
}

struct Answer {
    question: &'static str,
    lines: Vec<(Need, Line<'static>)>,
}

impl Answer {
    fn new(question: &'static str, headline: impl Into<String>, style: Style) -> Self {
        Self { question, lines: vec![(Need::Headline, Line::styled(headline.into(), style.patch(theme::STRONG)))] }
    }

    fn add(&mut self, need: Need, lines: impl IntoIterator<Item = Line<'static>>) {
        self.lines.extend(lines.into_iter().map(|line| (need, line)));
    }

    fn fact(&mut self, words: impl IntoIterator<Item = String>) {
        self.add(Need::Fact, words.into_iter().map(Line::from));
    }

    fn detail(&mut self, words: impl IntoIterator<Item = String>) {
        self.add(Need::Detail, words.into_iter().map(|words| Line::styled(words, theme::QUIET)));
    }

    fn text(&self) -> Paragraph<'static> {
        Paragraph::new(self.lines.iter().map(|(_, line)| line.clone()).collect::<Vec<_>>()).wrap(Wrap { trim: true })
    }

    /// With its title.
    fn height(&self, width: u16) -> u16 {
        self.text().line_count(width).min(99) as u16 + 1
    }
}

/// What an edit to the rule changes.
pub fn outcome(scene: Scene, width: usize) -> Vec<Line<'static>> {
    let Some((watch, verdict)) = scene.watch.zip(scene.verdict) else { return Vec::new() };
    let case = Case { app: scene.app, watch, verdict, width };
    let keeps =
        verdict.stop().map_or(verdict.best(), |stop| stop.best).map(|best| format!("keeps {}", best.describe()));
    end::gauges(case).into_iter().chain(end::by_rule(case).into_iter().chain(keeps).map(Line::from)).collect()
}

/// Draws at the top of `area`, leaves `spare` rows if it can, and returns the rest.
pub fn render(scene: Scene, mut area: Rect, spare: u16, buffer: &mut Buffer) -> Rect {
    let width = area.width.saturating_sub(4);
    let mut answers = match scene.watch.zip(scene.verdict) {
        Some((watch, verdict)) => {
            let case = Case { app: scene.app, watch, verdict, width: width.into() };
            let all =
                [Some(trend::answer(case)), Some(end::answer(case)), protection::answer(case), weights::answer(case)];
            all.into_iter().flatten().collect()
        }
        None => {
            let mut answer = Answer::new(trend::QUESTION, "Nothing is logged yet", theme::QUIET);
            answer.detail(scene.watch.map(|watch| format!("the rule: {}", watch.rule().describe())));
            vec![answer]
        }
    };
    let height = |answers: &[Answer]| answers.iter().map(|answer| answer.height(width)).sum::<u16>() + 1;
    for (need, room) in [
        (Need::Detail, area.height.saturating_sub(spare)),
        (Need::Fact, area.height.saturating_sub(spare)),
        (Need::Gauge, area.height),
    ] {
        while height(&answers) > room
            && let Some((answer, at)) = answers.iter_mut().rev().find_map(|answer| {
                let at = answer.lines.iter().rposition(|line| line.0 == need)?;
                Some((answer, at))
            })
        {
            answer.lines.remove(at);
        }
    }
    let left = area.height.saturating_sub(height(&answers));
    // Rows that no other box can use go between the answers, as do some of a tall screen's.
    let gaps = match left {
        ..LEAST_BOX => left,
        PLENTY.. => answers.len() as u16 - 1,
        _ => 0,
    };
    let own = area.height - left + gaps;
    let name = scene.run().map(|run| run.run_name()).filter(|name| !name.is_empty());
    let name = name.map(|name| {
        format!("{}: ", text::keep_end(&name, usize::from(width).saturating_sub(answers[0].question.len() + 3)))
    });
    let mut inner =
        frame(&format!(" {}{} ", name.unwrap_or_default(), answers[0].question), take_top(&mut area, own), buffer);
    for (at, answer) in answers.iter().enumerate() {
        let part = take_top(&mut inner, answer.height(width) - u16::from(at == 0) + u16::from(at < gaps.into()));
        answer
            .text()
            .render(if at == 0 { part } else { divide(&format!(" {} ", answer.question), part, buffer) }, buffer);
    }
    area
}

/// For a terminal with no room for the panel.
pub fn one_line(scene: Scene, area: Rect, buffer: &mut Buffer) {
    let Some(verdict) = scene.verdict.filter(|verdict| verdict.detector().is_some()) else { return };
    let best = verdict.best().map(|best| Span::raw(format!("  best {}", best.describe())));
    [Span::raw(" ")]
        .into_iter()
        .chain(gauge(&verdict, usize::from(area.width / 4), THICK))
        .chain(best)
        .collect::<Line>()
        .render(area, buffer);
}
