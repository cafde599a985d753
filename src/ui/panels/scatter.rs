//! The runs' best values against one setting.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::border;
use super::surface::{self, Surface};
use crate::chart::Scatter;
use crate::report::ranking::{Measure, Rank};
use crate::report::{Contender, settings};
use crate::text;
use crate::ui::theme;

/// Of the runs that are judged as the `chosen` one is.
pub fn render(runs: &[Contender], chosen: usize, setting: &str, area: Rect, buffer: &mut Buffer) {
    let Some(verdict) = runs.get(chosen).map(|run| &run.verdict) else { return };
    let alike = runs.iter().enumerate().filter(|(_, run)| Measure::of(&run.verdict) == Measure::of(verdict));
    let points = alike.filter_map(|(at, run)| Some((at, run.params().get(setting)?, run.verdict.best()?.value.0)));
    let mut points: Vec<_> = points.filter(|point| point.2.is_finite()).collect();
    points.sort_by(|a, b| settings::order(Some(a.1), Some(b.1)));

    let key = |symbol: &'static str, style, words: &'static str| {
        [Span::styled(symbol, style), Span::styled(words, theme::QUIET)]
    };
    let title = Span::styled(format!(" best {} by {setting} ", verdict.metric().unwrap_or_default()), theme::STRONG);
    let has_pruned = points.iter().any(|point| runs[point.0].pruning().is_some());
    let legend = [Some(key(" ◆", theme::GOOD, " best ")), has_pruned.then(|| key(" ○", theme::QUIET, " pruned "))];
    let block = border().title(Line::from_iter([title].into_iter().chain(legend.into_iter().flatten().flatten())));
    let inner = block.inner(area);
    block.title_bottom(Line::styled(format!(" {setting} (b) "), theme::QUIET).right_aligned()).render(area, buffer);
    if points.is_empty() || !surface::has_room(inner) {
        return;
    }
    let values: Vec<_> = points.iter().map(|point| (point.1, point.2)).collect();
    let sign = verdict.mode().map_or(1.0, |mode| mode.sign());
    let scatter = Scatter::new(&values, sign, usize::from(inner.width / 10), |param| settings::cell(Some(param)));
    let (plot, y_ticks) = surface::lay_out(inner, scatter.y);
    let mut surface = Surface { plot, buffer };
    surface.axes(&scatter.x_ticks, &y_ticks);

    // The better lies over the worse, and the chosen one over all.
    let mut dots: Vec<_> = points.iter().zip(&scatter.places).collect();
    dots.sort_by(|a, b| Rank::of(&runs[b.0.0].verdict).order(Rank::of(&runs[a.0.0].verdict)));
    let best = dots.last().map(|dot| dot.0.0);
    dots.sort_by_key(|dot| dot.0.0 == chosen);
    for (&(at, _, value), &(x, y)) in dots {
        let (symbol, style) = match () {
            () if Some(at) == best => ("◆", theme::GOOD.patch(theme::STRONG)),
            () if y > 1.001 => ("▲", theme::QUIET),
            () if y < -0.001 => ("▼", theme::QUIET),
            () if runs[at].pruning().is_some() => ("○", theme::QUIET),
            () => ("●", theme::PLAIN.fg(theme::ink(0))),
        };
        let (x, y) = (surface.column(x), surface.row(y));
        surface.put((x, y), symbol, style);
        if at == chosen {
            let label = format!(" {} ", text::value(value));
            let width = label.len() as u16;
            let start = if x + 2 + width <= plot.right() { x + 2 } else { x.saturating_sub(width + 1).max(plot.x) };
            surface.write((start, y), &label, theme::CHOSEN);
        }
    }
}
