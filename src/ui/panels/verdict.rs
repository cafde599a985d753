//! Is it still improving, when will it stop, which weights do I keep?

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::{Scene, THICK, frame, gauge, nearness, take_top};
use crate::control::{JobEnd, Liveness};
use crate::monitor::{Status, StopPhase};
use crate::naming::Mode;
use crate::report::{ranking, summary};
use crate::rule::Reason;
use crate::rule::auto::{Assessment, Waiting};
use crate::text;
use crate::ui::{App, theme};
use crate::verdict::Verdict;

const LABEL: usize = 9;
/// With so many seconds left, the time of day is worth giving.
const LONG: f64 = 1800.0;

fn labelled<'a>(label: &str, spans: impl IntoIterator<Item = Span<'a>>) -> Line<'a> {
    [Span::styled(format!("{label:<LABEL$}"), theme::QUIET)].into_iter().chain(spans).collect()
}

fn heading(verdict: &Verdict, width: usize) -> Line<'static> {
    let newest = verdict.newest().map(|newest| text::value(newest.value.0)).unwrap_or_default();
    let arrow = verdict.mode().map_or(" ?", |mode| if mode == Mode::Min { " ↓" } else { " ↑" });
    let name = Span::styled(
        text::keep_end(verdict.metric().unwrap_or_default(), width.saturating_sub(newest.len() + 3)) + arrow,
        theme::STRONG.fg(theme::ink(1)),
    );
    let space = " ".repeat(width.saturating_sub(name.width() + newest.len()));
    Line::from(vec![name, Span::raw(space), Span::styled(newest, theme::STRONG)])
}

/// The counter and the best: what an edit to the rule changes.
pub fn standing(verdict: &Verdict, width: usize) -> Vec<Line<'static>> {
    let Some(detector) = verdict.detector() else { return Vec::new() };
    let (room, auto) = (width.saturating_sub(LABEL), verdict.auto());
    let mut lines = vec![match verdict.rule().needs_no_patience() {
        true => labelled("patience", [Span::raw(format!("{} since the best", verdict.wait()))]),
        false => labelled("patience", gauge(verdict, room, THICK)),
    }];
    let figures = |auto: &Assessment| format!(" {:.0}%", (100.0 * auto.nearness().min(1.0)).floor());
    let auto = auto.filter(|auto| auto.waiting_for() != Some(Waiting::PlanDone));
    lines.extend(auto.map(|auto| labelled("auto", nearness(&auto, figures(&auto), room, THICK))));
    lines.extend(detector.to_beat().map(|value| {
        labelled(
            "to beat",
            [Span::raw(text::significant(value, if verdict.rule().min_delta_rel.is_some() { 6 } else { 4 }))],
        )
    }));
    if let Some(best) = verdict.best() {
        let (value, place) = (
            Span::styled(text::value(best.value.0), theme::GOOD.patch(theme::STRONG)),
            format!(" at {}", best.place()),
        );
        if LABEL + value.width() + place.len() <= width {
            lines.push(labelled("best", [value, Span::raw(place)]));
        } else {
            lines.extend([labelled("best", [value]), labelled("", [Span::raw(place.trim_start().to_owned())])]);
        }
        let epoch = best.epoch.filter(|_| best.needs_step && best.step.is_some());
        lines.extend(
            epoch.map(|epoch| {
                labelled("", [Span::styled(format!("in epoch {}", text::position(epoch.0)), theme::QUIET)])
            }),
        );
    }
    lines
}

fn details(scene: Scene, verdict: &Verdict, width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    if let Some(weights) = &scene.app.weights {
        let mark = if weights.is_on_disk {
            Span::styled(" ✓ on disk", theme::GOOD)
        } else {
            Span::styled(" ✗ missing", theme::BAD)
        };
        let room = width.saturating_sub(LABEL);
        let path = Span::raw(text::keep_end(&text::printable(&weights.path), room));
        if path.width() + mark.width() <= room {
            lines.push(labelled("weights", [path, mark]));
        } else {
            lines.extend([
                labelled("weights", [path]),
                labelled("", [Span::styled(mark.content.trim_start().to_owned(), mark.style)]),
            ]);
        }
    }
    if let Some(weights) =
        verdict.weights().filter(|it| verdict.best().is_some_and(|best| best.evaluation != it.evaluation))
    {
        lines.push(labelled("", [Span::styled(format!("of {}", weights.place()), theme::WARN)]));
    }
    if let Some(guard) =
        scene.watch.filter(|watch| scene.app.replay.is_none() && !watch.is_over()).and_then(Status::guard)
    {
        let (state, style) = match guard.liveness() {
            Liveness::Alive if guard.is_armed() => ("● alive", theme::GOOD),
            Liveness::Alive => ("○ not armed", theme::WARN),
            Liveness::Silent => ("○ silent", theme::BAD),
            Liveness::Dead if guard.is_lost() => ("× dead", theme::BAD),
            Liveness::Dead => ("exited", theme::QUIET),
        };
        let (state, room) = (Span::styled(state, style), width.saturating_sub(LABEL));
        let host = Span::raw(format!(
            "on {} ",
            text::keep_end(&text::printable(&guard.keeper().host), room.saturating_sub(4))
        ));
        if host.width() + state.width() <= room {
            lines.push(labelled("guard", [host, state]));
        } else {
            lines.extend([labelled("guard", [host]), labelled("", [state])]);
        }
    }
    let is_guarded = |watch: &Status| watch.is_rule_in_force() && !watch.is_over() && scene.app.replay.is_none();
    if let Some(listening) = scene.watch.filter(is_guarded).map(Status::listening) {
        let style = match () {
            () if listening.is_sure() => theme::GOOD,
            () if listening.is_deaf() => theme::BAD,
            () => theme::WARN,
        };
        lines.push(labelled("trainer", [Span::styled(listening.describe(), style)]));
    }
    if let Some((watch, done)) = scene.watch.zip(verdict.progress()) {
        let pace = watch.seconds_per_evaluation(verdict).filter(|_| scene.app.has_future(watch, verdict));
        let left = pace.zip(verdict.evaluations_to_come()).map(|(each, count)| each * count);
        let in_words = left.map_or(" done".to_owned(), |left| format!(", {} left", text::duration(left)));
        lines.push(labelled("plan", [Span::raw(format!("{:.0}%", (100.0 * done).floor())), Span::raw(in_words)]));
        let end =
            left.filter(|&left| left >= LONG && scene.app.replay.is_none()).and_then(|left| clock(scene.app, left));
        lines.extend(end.map(|end| labelled("", [Span::styled(format!("ends {end}"), theme::QUIET)])));
    }
    if let Some(gap) = verdict.gap() {
        let word = gap.is_overfitting.then(|| Span::styled(" ↑ overfitting", theme::WARN));
        lines.push(labelled("gap", [Span::raw(text::significant(gap.size, 2))].into_iter().chain(word)));
    }
    lines
}

/// The day and time so many seconds from now.
fn clock(app: &App, seconds: f64) -> Option<String> {
    let then = app.monitor().now().date().checked_add(std::time::Duration::try_from_secs_f64(seconds).ok()?)?;
    let then = jiff::ZonedDateTime::try_from(then).ok()?;
    Some(then.strftime(if seconds < 6.0 * 86_400.0 { "%a %H:%M" } else { "%b %-d" }).to_string())
}

/// Why `--auto` stopped a run at an evaluation.
fn why_auto(verdict: &Verdict, evaluation: usize) -> Option<Line<'static>> {
    let then = verdict.after(evaluation);
    let gain = then.auto().filter(|_| then.tripped() == Some(Reason::Auto))?.expected_gain()?;
    let words = format!("little left to gain: about {} of its improvement", text::percent(gain));
    Some(Line::styled(words, theme::QUIET))
}

/// When it will stop, or where it would have.
pub fn outlook(scene: Scene, watch: Status, verdict: &Verdict) -> Vec<Line<'static>> {
    let say = |text: String, style: Style| Line::styled(text, style);
    let is_live = scene.app.replay.is_none();
    let is_editing = scene.app.is_editing();
    if let Some((phase, at)) =
        scene.app.stop_of(watch, verdict).and_then(|(phase, at)| Some((phase, verdict.point(at)?)))
    {
        let what = match phase {
            StopPhase::Acknowledged if watch.job_end().is_none_or(|end| end == JobEnd::Stopped) => "stopped at",
            StopPhase::Ignored => "ignored a stop at",
            _ => "asked to stop at",
        };
        let has_saved = what == "stopped at" && verdict.progress().is_some_and(|done| done < 1.0);
        let saved = verdict
            .progress()
            .filter(|_| has_saved)
            .map(|done| format!("saving {} of the plan", text::percent(1.0 - done)));
        let stop = say(format!("{what} {}", at.place()), theme::BAD);
        return [stop].into_iter().chain(saved.map(Line::from)).chain(why_auto(verdict, at.evaluation)).collect();
    }
    // The screen promises no more time than any live guard gives.
    let sooner = scene.app.selection().and_then(|(_, run)| watch.sooner(run)).map(|(_, theirs)| theirs);
    let sooner = sooner.filter(|_| is_live && !is_editing);
    let is_guarded = watch.is_rule_in_force() || (is_editing && watch.living_guards().any(|guard| guard.is_armed()));
    let is_real = sooner.is_some() || (is_guarded && is_live && verdict.rule().has_criterion());
    let verdict = sooner.as_ref().unwrap_or(verdict);
    let is_going = scene.app.is_going(watch, verdict)
        || (is_real && !watch.is_armed() && !watch.is_over() && !verdict.run().is_over());
    let verb = if is_real { watch.listening().verb() } else { "would stop" };
    match verdict.stop() {
        Some(stop) if !(is_going && is_real) => {
            let mut lines = vec![
                say("would have stopped".to_owned(), theme::WARN),
                say(format!("at {}, saving {}", stop.at.place(), text::percent(stop.saved.0)), theme::WARN),
            ];
            lines.extend(stop.best.map(|best| say(format!("keeping {}", best.describe()), theme::PLAIN)));
            lines.extend(why_auto(verdict, stop.at.evaluation));
            lines
        }
        _ if verdict.evaluations() == 0 || verdict.detector().is_none() => Vec::new(),
        _ if !is_going => vec![say("the rule never tripped".to_owned(), theme::QUIET)],
        _ if is_real && verdict.doubt().is_some() => vec![say("the stop is held".to_owned(), theme::WARN)],
        _ if let Some(auto) = verdict.auto().filter(|auto| {
            verdict.rule().preview || auto.nearness() * verdict.patience() as f64 >= verdict.wait() as f64
        }) =>
        {
            let words = match auto.waiting_for() {
                Some(why) => format!("no stop: {}", why.describe()),
                None if auto.is_due() => format!("{verb} at the next evaluation, unless that gains"),
                None => format!("{verb} when little is left to gain"),
            };
            let cap = (!verdict.rule().preview)
                .then(|| format!("or after {}", text::count(verdict.misses_left(), "more miss")));
            [say(words, if auto.is_due() { theme::WARN } else { theme::PLAIN })]
                .into_iter()
                .chain(cap.map(|cap| say(cap, theme::QUIET)))
                .collect()
        }
        _ if verdict.rule().needs_no_patience() => Vec::new(),
        _ if !verdict.rule().patience_trips() => vec![say(format!("{verb} at its threshold only"), theme::QUIET)],
        _ => {
            let left = verdict.misses_left();
            let unit = if verdict.epochs_per_evaluation() == Some(1.0) { "epoch" } else { "evaluation" };
            let when =
                if left == 1 { "at the next miss".to_owned() } else { format!("in {}", text::count(left, unit)) };
            let time = watch.seconds_per_evaluation(verdict).map(|each| text::duration(each * left as f64));
            let style = if left == 1 && verdict.wait() > 0 { theme::WARN } else { theme::PLAIN };
            let detail = time.map_or("unless it improves".to_owned(), |time| format!("in {time} at the earliest"));
            let whose = sooner.map(|theirs| say(format!("by the guard's patience {}", theirs.patience()), theme::WARN));
            [say(format!("{verb} {when}"), style)].into_iter().chain(whose).chain([say(detail, theme::QUIET)]).collect()
        }
    }
}

/// What an edit to the rule changes.
pub fn outcome(scene: Scene, watch: Status, verdict: &Verdict, width: usize) -> Vec<Line<'static>> {
    [standing(verdict, width), outlook(scene, watch, verdict)].concat()
}

/// Draws at the top of `area`, and returns the rest.
pub fn render(scene: Scene, mut area: Rect, buffer: &mut Buffer) -> Rect {
    let width = usize::from(area.width.saturating_sub(4));
    let lines = match (scene.watch, scene.verdict.filter(|verdict| verdict.watched().is_some())) {
        (Some(watch), Some(verdict)) => {
            let facts = [standing(&verdict, width), details(scene, &verdict, width)].concat();
            let forecast = scene.app.has_future(watch, &verdict).then(|| match summary::forecast(watch, &verdict) {
                Some(words) => Line::styled(words, theme::GOOD),
                None => Line::styled("too early to forecast", theme::QUIET),
            });
            let among_rivals = scene.run().and_then(|run| ranking::standing(&run)).map(Line::from);
            let outlook = outlook(scene, watch, &verdict).into_iter().chain(among_rivals).chain(forecast).collect();
            let parts = [vec![heading(&verdict, width)], facts, outlook];
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&Line::default())
        }
        (watch, _) => [Some("no validation yet".to_owned()), watch.map(|watch| watch.rule().describe())]
            .into_iter()
            .flatten()
            .map(|text| Line::styled(text, theme::QUIET))
            .collect(),
    };
    let paragraph = Paragraph::new(lines).wrap(Wrap { trim: false });
    let height = paragraph.line_count(width as u16) as u16 + 2;
    let bag = scene.run().map(|run| run.run_name());
    let title = bag.filter(|name| !name.is_empty()).map_or(" early stopping ".to_owned(), |name| {
        format!(" early stopping: {} ", text::keep_end(&name, width.saturating_sub(16)))
    });
    paragraph.render(frame(&title, take_top(&mut area, height), buffer), buffer);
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
