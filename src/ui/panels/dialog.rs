//! The questions asked before a stop, a change to another guard's rule, and quitting.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Padding, Paragraph, Widget, Wrap};

use super::{Scene, border};
use crate::ui::app::Dialog;
use crate::ui::theme;
use crate::{report, text};

const MOST_NAMES: usize = 12;

pub fn render(scene: Scene, area: Rect, buffer: &mut Buffer) {
    let (app, bag) = (scene.app, scene.verdict.and_then(|verdict| verdict.run().name()));
    let (title, mut text, answers) = match (&app.dialog, scene.watch) {
        (Some(Dialog::Stop), Some(watch)) if app.may_interrupt() && bag.is_none() => (
            " Stop the trainer? ".to_owned(),
            format!(
                "It {} for the stop file. An interrupt ends it as Ctrl-C does, once it is not saving, and its script goes no further. With run --inject it would leave cleanly.",
                watch.listening().describe()
            ),
            vec![("y", "write the stop file"), ("i", "interrupt it too"), ("n", "go on")],
        ),
        (Some(Dialog::Stop), Some(watch)) => {
            let how = watch.stop_paths(bag).next().map_or("runs the --on-stop command".to_owned(), |path| format!("writes {}", text::keep_path_end(&text::path(&path), 56)));
            let best = scene.verdict.and_then(|verdict| verdict.best()).map(|best| format!(" The best so far is {}.", best.describe()));
            let answers = if bag.is_some() { vec![("y", "stop this one"), ("A", "stop them all"), ("n", "go on")] } else { vec![("y", "stop"), ("n", "go on")] };
            (bag.map_or(" Stop the trainer? ".to_owned(), |name| format!(" Stop {}? ", text::printable(name))), format!("This {how}.{}", best.unwrap_or_default()), answers)
        }
        (Some(Dialog::StopMarked), _) => {
            let names: Vec<_> = app.marked_to_stop().into_iter().map(|(_, run)| run.name()).collect();
            let more = (names.len() > MOST_NAMES).then(|| format!(" and {} more", names.len() - MOST_NAMES));
            let listed = report::distinctive(&names)[..names.len().min(MOST_NAMES)].join(", ");
            let text = format!("This writes the stop file of {listed}{}.", more.unwrap_or_default());
            (format!(" Stop {}? ", text::count(names.len(), "marked run")), text, vec![("y", "stop"), ("n", "go on")])
        }
        (Some(Dialog::Quit), _) if app.has_running_trainer() => (
            " The trainer is still running ".to_owned(),
            "If it ignores a stop for two evaluations, it is interrupted as by Ctrl-C. If you leave it running, nothing guards it until you run the guard command, which is printed on the way out.".to_owned(),
            vec![("s", "stop it and quit"), ("i", "interrupt it now"), ("l", "leave it running"), ("n", "stay")],
        ),
        (Some(Dialog::Quit), _) => (
            " Quit while armed? ".to_owned(),
            "Quitting ends the protection. The guard command that keeps it up without a screen is printed on the way out.".to_owned(),
            vec![("y", "quit"), ("n", "stay")],
        ),
        (Some(Dialog::Confirm(proposal)), _) => {
            (" Change the job's rule? ".to_owned(), proposal.describe(), vec![("y", "change it"), ("n", "leave it")])
        }
        (Some(Dialog::Metric(picker)), _) => return super::picker::render(picker, area, buffer),
        _ => return,
    };
    text = text::printable(&text).into_owned();
    let mut answers: Line = answers
        .into_iter()
        .flat_map(|(key, words)| [Span::styled(key, theme::KEY), Span::raw(format!(" {words}")), Span::raw("   ")])
        .collect();
    answers.spans.pop();
    let answers_width = answers.width();
    let block =
        border().border_style(theme::WARN).title(Span::styled(title, theme::STRONG)).padding(Padding::symmetric(2, 1));
    let paragraph = Paragraph::new(vec![Line::from(text), Line::default(), answers]).wrap(Wrap { trim: true });
    let width = area.width.min(if answers_width > 60 { 76 } else { 64 });
    let height = paragraph.line_count(width.saturating_sub(6)) as u16 + 4;
    let area = area.centered(Constraint::Length(width), Constraint::Length(height));
    Clear.render(area, buffer);
    paragraph.block(block).render(area, buffer);
}
