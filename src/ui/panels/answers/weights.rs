//! Which weights do I keep?

use ratatui::text::{Line, Span};

use super::{Answer, Case, Need};
use crate::text;
use crate::ui::theme;

const QUESTION: &str = "which weights do I keep?";

/// `None` until there is a best.
pub fn answer(case: Case) -> Option<Answer> {
    let best = case.verdict.best()?;
    let epoch = best.epoch.filter(|_| best.needs_step && best.step.is_some());
    let in_epoch = epoch.map(|epoch| format!("in epoch {}", text::position(epoch.0)));
    let the_best = format!("the best: {}", best.describe());
    let Some((file, point)) = case.app.weights.as_ref().zip(case.verdict.weights()) else {
        let mut answer = Answer::new(QUESTION, format!("Those of {}", best.place()), theme::GOOD);
        answer.fact([the_best]);
        answer.detail(in_epoch.into_iter().chain(["the log names no file for them".to_owned()]));
        return Some(answer);
    };
    let (mark, style) = if file.is_on_disk { ("✓ on disk", theme::GOOD) } else { ("✗ missing", theme::BAD) };
    let path = Span::styled(text::keep_path_end(&text::printable(&file.path), case.width), style.patch(theme::STRONG));
    let mut answer = Answer { question: QUESTION, lines: Vec::new() };
    if path.width() + 1 + Span::raw(mark).width() <= case.width {
        answer.add(Need::Headline, [Line::from(vec![path, Span::styled(format!(" {mark}"), style)])]);
    } else {
        answer.add(Need::Headline, [path.into(), Line::styled(mark, style)]);
    }
    if point.evaluation == best.evaluation {
        answer.fact([the_best]);
        answer.detail(in_epoch);
    } else {
        answer.add(Need::Headline, [Line::styled(format!("it has {}", point.describe()), theme::WARN)]);
        answer.fact([format!("no file has {the_best}")]);
    }
    Some(answer)
}
