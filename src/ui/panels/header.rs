//! The top line, and the terminal's title.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{Scene, THICK, bar};
use crate::control::{Arming, JobEnd};
use crate::monitor::{Activity, Guard, Status, StopPhase};
use crate::report::summary;
use crate::rule::Reason;
use crate::text;
use crate::ui::app::View;
use crate::ui::roster::Tally;
use crate::ui::{App, theme};
use crate::verdict::Verdict;

/// Room for "…/metrics.jsonl".
const SHORTEST_NAME: usize = 15;

pub fn state(activity: Activity) -> (&'static str, Style) {
    match activity {
        Activity::Live => ("● live", theme::GOOD),
        Activity::Loading => ("◌ loading", theme::QUIET),
        Activity::Stalled => ("○ stalled", theme::WARN),
        Activity::Waiting => ("◌ waiting", theme::QUIET),
        Activity::Idle => ("○ idle", theme::QUIET),
        Activity::Finished => ("■ finished", theme::QUIET),
    }
}

/// A file with a new date may be a copy of an old one, so it is not called live.
pub fn state_of(app: &App, watch: Status) -> (&'static str, Style) {
    match watch.activity() {
        Activity::Live if !app.is_alive(watch) => ("○ recent", theme::QUIET),
        activity => state(activity),
    }
}

/// What most needs a look, in a word or three.
pub fn attention(app: &App, watch: Status, verdict: Option<&Verdict>) -> Option<(&'static str, Style)> {
    let is_going = verdict.is_some_and(|verdict| app.is_going(watch, verdict));
    Some(match watch.stop_phase(verdict).filter(|_| app.replay.is_none()) {
        _ if watch.stop_failure().is_some() => ("STOP FAILED", theme::BAD),
        _ if app.replay.is_none() && matches!(watch.job_end(), Some(JobEnd::Crashed { .. })) => {
            ("× crashed", theme::BAD)
        }
        Some((StopPhase::Ignored, _)) => state(Activity::Finished),
        Some((StopPhase::Acknowledged, stop)) if stop.reason() == Some(Reason::Pruned) => ("○ pruned", theme::QUIET),
        Some((StopPhase::Requested, stop)) if stop.reason() == Some(Reason::Pruned) => ("○ pruning", theme::WARN),
        Some((StopPhase::Acknowledged, _)) => ("■ stopped", theme::WARN),
        Some((StopPhase::StillLogging, _)) => ("■ ignores stop", theme::BAD),
        Some((StopPhase::Requested, _)) => ("■ stopping", theme::BAD),
        _ if verdict.and_then(Verdict::not_finite).is_some() => ("× NaN", theme::BAD),
        _ if is_going
            && (watch.is_armed() || watch.is_rule_in_force())
            && verdict.and_then(Verdict::doubt).is_some() =>
        {
            ("‖ stop held", theme::WARN)
        }
        _ if watch.activity() == Activity::Stalled => state(Activity::Stalled),
        _ if is_going
            && verdict.is_some_and(|verdict| {
                verdict.rule().patience_trips() && verdict.wait() > 0 && verdict.wait() + 1 == verdict.patience()
            }) =>
        {
            ("● near a stop", theme::WARN)
        }
        _ => return None,
    })
}

pub fn title(app: &App) -> String {
    let (Some(watch), verdict) = (app.watch(), app.verdict()) else { return "stopwatch-tui".to_owned() };
    let alarm = attention(app, watch, verdict.as_ref())
        .map(|(words, _)| format!("{} - ", words.trim_start_matches(|c: char| !c.is_ascii_alphanumeric())));
    let counter = verdict
        .filter(|verdict| verdict.detector().is_some())
        .map(|verdict| format!("{} ", summary::counter(&verdict)));
    format!(
        "{}{}{} - stopwatch-tui",
        alarm.unwrap_or_default(),
        counter.unwrap_or_default(),
        text::keep_path_end(&watch.name(), 40)
    )
}

/// Whether a guard that is gone may have left its job running.
pub fn is_missed(watch: Status, guard: &Guard) -> bool {
    watch.is_unfinished() && !watch.is_over() && (guard.is_lost() || watch.activity() != Activity::Idle)
}

fn badge(scene: Scene, watch: Status) -> (Span<'static>, String) {
    let loud =
        |words: &str, style: Style| Span::styled(format!(" {words} "), style.patch(theme::CHOSEN).patch(theme::STRONG));
    if scene.app.replay.is_some() {
        return (loud("REPLAY", theme::KEY), String::new());
    }
    let bag = scene.verdict.and_then(|verdict| verdict.run().name());
    let path = watch.stop_paths(bag).next().map_or("--on-stop".to_owned(), |path| text::path(&path));
    match (watch.stop_phase(scene.verdict.as_ref()), watch.arming()) {
        _ if matches!(watch.job_end(), Some(JobEnd::Crashed { .. })) => (loud("CRASHED", theme::BAD), String::new()),
        _ if watch.job_end().is_some_and(|end| end != JobEnd::Stopped)
            && (watch.standing(None).is_some() || !watch.is_armed())
            && watch.guard().is_some() =>
        {
            (loud("FINISHED", theme::QUIET), String::new())
        }
        (Some((StopPhase::Acknowledged, _)), _) => (loud("STOPPED", theme::WARN), String::new()),
        (Some((StopPhase::StillLogging, _)), _) => (loud("STOP IGNORED", theme::BAD), path),
        (Some((StopPhase::Requested, _)), _) => {
            (loud(if watch.listening().is_sure() { "STOPPING" } else { "STOP ASKED" }, theme::BAD), path)
        }
        (_, Arming::On | Arming::Waiting) => match watch.listening() {
            listening if listening.is_deaf() => (loud("CANNOT STOP", theme::BAD), String::new()),
            listening => (loud("ARMED", if listening.is_sure() { theme::GOOD } else { theme::WARN }), path),
        },
        (_, Arming::Refused(_)) => (loud("NOT ARMED", theme::BAD), String::new()),
        (_, Arming::Off) if watch.living_guards().any(|guard| guard.is_armed()) => {
            (loud("GUARDED", theme::GOOD), String::new())
        }
        (Some((StopPhase::Old, _)), Arming::Off) if watch.guard().is_some() => {
            (loud("STOP ASKED", theme::WARN), String::new())
        }
        (_, Arming::Off)
            if watch.guard().is_some_and(|guard| (guard.is_alive() && !watch.is_over()) || is_missed(watch, guard)) =>
        {
            (loud("UNGUARDED", theme::BAD), String::new())
        }
        (_, Arming::Off) => (Span::styled("watching only", theme::QUIET), String::new()),
    }
}

fn progress(read: u64, all: u64) -> Vec<Span<'static>> {
    let fraction = read as f64 / all.max(1) as f64;
    [Span::styled("loading ", theme::QUIET)]
        .into_iter()
        .chain(bar(fraction, 10, theme::KEY, THICK))
        .chain([Span::raw(format!(" {:.0}%", fraction * 100.0))])
        .collect()
}

/// The state, and the detail that is dropped when room is short.
fn activity(scene: Scene, watch: Status) -> (Vec<Span<'static>>, String) {
    let app = scene.app;
    if let Some(replay) = &app.replay {
        let words =
            if replay.is_paused { "‖ paused".to_owned() } else { format!("▶ {}×", text::exact(replay.speed)) };
        return (
            vec![Span::styled(words, theme::KEY)],
            format!(", {} of {}", replay.evaluations().min(app.replay_length()), app.replay_length()),
        );
    }
    match watch.activity() {
        Activity::Loading => (progress(watch.source().read, watch.source().size), String::new()),
        _ => {
            let has_crashed = matches!(watch.job_end(), Some(JobEnd::Crashed { .. }));
            let (words, style) = if has_crashed { ("■ ended", theme::QUIET) } else { state_of(app, watch) };
            (
                vec![Span::styled(words, style)],
                watch.age().map(|age| format!(", {}", text::age(age))).unwrap_or_default(),
            )
        }
    }
}

fn pace(watch: Status, verdict: &Verdict) -> Option<String> {
    let seconds = watch.seconds_per_evaluation(verdict)?;
    Some(match verdict.epochs_per_evaluation() {
        Some(epochs) => format!(" · {}/epoch", text::duration(seconds / epochs)),
        None => format!(" · {}/eval", text::duration(seconds)),
    })
}

fn sweep_line(app: &App) -> Line<'static> {
    let Tally { logs, live, recent, armed, stopped, pruned } = app.roster().tally();
    let mut spans = vec![Span::styled(format!(" {}  ", text::count(logs, "log")), theme::STRONG)];
    if app.monitor().is_caught_up() {
        spans.push(Span::styled(format!("● {live} live"), if live > 0 { theme::GOOD } else { theme::QUIET }));
        spans.extend((recent > 0).then(|| Span::raw(format!(" · {recent} recent"))));
        spans.push(Span::raw(format!(" · {armed} armed · {stopped} stopped")));
        spans.extend((pruned > 0).then(|| Span::raw(format!(" · {pruned} pruned"))));
    } else {
        let all = app.monitor().statuses().len();
        spans.extend(progress((all - app.monitor().census().loading()) as u64, all as u64));
    }
    spans.into()
}

pub fn render(scene: Scene, area: Rect, buffer: &mut Buffer) {
    let app = scene.app;
    let Some(watch) = scene.watch.filter(|_| app.view() != View::Runs || !app.has_many_logs()) else {
        return sweep_line(app).render(area, buffer);
    };
    let ((badge, path), (state, age)) = (badge(scene, watch), activity(scene, watch));
    let newest = scene.verdict.and_then(|verdict| match verdict.rows() {
        rows if rows == verdict.run().rows().len() => Some(verdict.run().frontier()),
        rows => Some(verdict.run().rows().position(rows.checked_sub(1)?)),
    });
    let position =
        newest.map(|position| position.parts().collect::<Vec<_>>().join(" · ")).filter(|parts| !parts.is_empty());
    let position =
        position.or_else(|| Some(format!("row {}", text::position(scene.verdict?.rows() as f64)))).unwrap_or_default();
    let pace = scene.verdict.and_then(|verdict| pace(watch, &verdict)).unwrap_or_default();

    let width = |text: &str| Span::raw(text).width();
    let (name, fixed) = (watch.name(), Line::from(state.clone()).width() + width(&position) + badge.width() + 8);
    let least = width(&name).min(SHORTEST_NAME);
    let mut room = usize::from(area.width).saturating_sub(fixed + least);
    let mut fit =
        |text: String| room.checked_sub(width(&text)).map(|left| room = left).map_or(String::new(), |()| text);
    let path = if path.is_empty() {
        path
    } else {
        format!(" → {}", text::keep_path_end(&path, usize::from(area.width / 4).max(18)))
    };
    let (pace, path, age) = (fit(pace), fit(path), fit(age));
    let mut left = vec![Span::styled(format!(" {}  ", text::keep_path_end(&name, least + room)), theme::STRONG)];
    left.extend(state);
    left.extend([
        Span::styled(age, theme::QUIET),
        Span::raw(format!("  {position}")),
        Span::styled(pace, theme::QUIET),
    ]);
    Line::from(vec![badge, Span::styled(path + " ", theme::QUIET)]).right_aligned().render(area, buffer);
    Line::from(left).render(area, buffer);
}
