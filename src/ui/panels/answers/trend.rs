//! Is it still improving?

use ratatui::text::{Line, Span};

use super::{Answer, Case, Need};
use crate::naming::Mode;
use crate::report::{self, ranking};
use crate::text;
use crate::ui::theme;
use crate::verdict::{Trend, Verdict};

pub const QUESTION: &str = "still improving?";

/// "val_loss 0.5400, lower is better".
fn newest(verdict: &Verdict, width: usize) -> Option<Line<'static>> {
    let (metric, value) = (verdict.metric()?, format!(" {}", text::value(verdict.newest()?.value.0)));
    let in_words = verdict.mode().map(|mode| format!(", {}", mode.describe()));
    let arrow = verdict.mode().map_or("", |mode| if mode == Mode::Min { " ↓" } else { " ↑" });
    let direction = in_words.filter(|words| Span::raw(metric).width() + value.len() + words.len() <= width);
    Some(Line::from(vec![
        Span::styled(text::keep_end(metric, width.saturating_sub(value.len() + 2)), theme::PLAIN.fg(theme::ink(1))),
        Span::raw(value),
        Span::styled(direction.unwrap_or(arrow.to_owned()), theme::QUIET),
    ]))
}

fn forecast(case: Case) -> Option<String> {
    let Case { app, watch, verdict, .. } = case;
    app.has_future(watch, &verdict).then(|| match verdict.forecast() {
        None => "too early to forecast".to_owned(),
        Some(_) if verdict.has_little_to_gain() => "forecast: little left to gain".to_owned(),
        Some(forecast) => format!("may reach {} to {}", text::value(forecast.low), text::value(forecast.high)),
    })
}

pub fn answer(case: Case) -> Answer {
    let (verdict, trend, has_ended) = (case.verdict, case.verdict.trend(), case.seems_ended());
    let place = verdict.newest().map(|newest| newest.place()).unwrap_or_default();
    let (headline, style) = match trend {
        _ if verdict.watched().is_none() => ("Unknown: no validation yet".to_owned(), theme::QUIET),
        _ if verdict.mode().is_none() => ("Unknown: which way is better?".to_owned(), theme::WARN),
        Trend::TooEarly => ("Too early to tell".to_owned(), theme::QUIET),
        Trend::Improving | Trend::Barely if has_ended => ("Yes, up to its end".to_owned(), theme::GOOD),
        Trend::Improving => (format!("Yes: new best at {place}"), theme::GOOD),
        Trend::Barely => ("Barely: the gains are tiny".to_owned(), theme::GOOD),
        Trend::Spiked(spike) => (format!("Unclear: {}", verdict.describe_spike(&spike)[0]), theme::WARN),
        Trend::Paused if has_ended => ("Not at its very end".to_owned(), theme::PLAIN),
        Trend::Paused => ("Maybe: only a short pause".to_owned(), theme::PLAIN),
        Trend::Level => ("No: it has levelled off".to_owned(), theme::WARN),
        Trend::Worse => ("No".to_owned(), theme::WARN),
        Trend::Overfitting => ("No: overfitting".to_owned(), theme::WARN),
        Trend::NotFinite => ("No: it has diverged".to_owned(), theme::BAD),
    };
    let mut answer = Answer::new(if has_ended { "was it improving?" } else { QUESTION }, headline, style);
    answer.fact(match trend {
        Trend::Spiked(spike) => Some(verdict.describe_spike(&spike)[1].clone()),
        Trend::TooEarly | Trend::Improving | Trend::Barely => None,
        _ => Some(format!("no new best for {}", verdict.count_in_words(verdict.since_best()))),
    });
    answer.add(Need::Fact, newest(&verdict, case.width));
    let run = case.app.selection().map(|(_, run)| report::Contender { watch: case.watch, run, verdict });
    answer.fact(run.and_then(|run| ranking::standing(&run)));
    answer.detail(forecast(case).filter(|_| verdict.detector().is_some()));
    answer.detail(verdict.gap().map(|gap| format!("gap to training {}", text::significant(gap.size, 2))));
    answer
}
