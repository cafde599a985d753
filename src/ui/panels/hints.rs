//! The bottom line: the keys most likely to be wanted.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::Scene;
use crate::control::Arming;
use crate::ui::app::{Dialog, View};
use crate::ui::keys::{Action, BINDINGS};
use crate::ui::theme;

fn hint(key: String, words: &str) -> [Span<'static>; 2] {
    [Span::styled(format!(" {key}"), theme::KEY), Span::styled(format!(" {words} "), theme::QUIET)]
}

fn wanted(scene: Scene) -> Vec<(Action, &'static str)> {
    let app = scene.app;
    let arm = (
        Action::Arm,
        if scene
            .watch
            .is_none_or(|watch| watch.arming() == Arming::Off && !watch.living_guards().any(|guard| guard.is_armed()))
        {
            "arm"
        } else {
            "disarm"
        },
    );
    let has_many_runs = app.has_many_logs() || scene.watch.is_some_and(|watch| watch.log().runs().len() > 1);
    let charts = [
        (Action::Cursor, "cursor"),
        (Action::Zoom, "zoom"),
        (Action::Smooth, "smooth"),
        (Action::LogScale, "log"),
        (Action::Axis, "axis"),
        (Action::SaveSvg, "save"),
    ];
    let mut wanted = match app.view() {
        View::Chart if app.replay.is_some() => vec![
            (Action::Pause, "pause"),
            (Action::Step, "step"),
            (Action::Speed, "speed"),
            (Action::Edit, "edit rule"),
            (Action::WhatIf, "what if"),
        ],
        View::Chart => vec![
            (Action::Stop, "stop"),
            arm,
            (Action::Edit, "edit rule"),
            (Action::WhatIf, "what if"),
            (Action::Metrics, "metrics"),
        ],
        View::Metrics => {
            return vec![
                (Action::Open, "enlarge"),
                (Action::Filter, "filter"),
                (Action::Move, "move"),
                (Action::Back, "back"),
                charts[1],
                charts[2],
                charts[3],
            ];
        }
        View::Runs => {
            return vec![
                (Action::Open, "open"),
                (Action::Mark, "mark"),
                (Action::Sort, "sort"),
                (Action::Filter, "filter"),
                (Action::Stop, "stop"),
                (Action::Against, "by setting"),
                arm,
                charts[0],
                charts[1],
            ];
        }
        View::Machine => return vec![(Action::Back, "back")],
        View::WhatIf | View::Info | View::Help => return vec![(Action::Move, "scroll"), (Action::Back, "back")],
    };
    if has_many_runs {
        wanted.insert(2, (Action::Runs, "runs"));
    }
    wanted.extend(charts.into_iter().skip(usize::from(app.replay.is_some())));
    wanted
}

pub fn render(scene: Scene, area: Rect, buffer: &mut Buffer) {
    let app = scene.app;
    let plain = |hints: &[(&str, &str)]| {
        hints.iter().flat_map(|(key, words)| hint((*key).to_owned(), words)).collect::<Vec<_>>()
    };
    let spans = match &app.dialog {
        Some(Dialog::Edit(editor)) => {
            let arrows =
                if scene.watch.is_some_and(|watch| editor.can_turn(watch.log())) { "change" } else { "cursor" };
            plain(&[
                ("↑↓", "field"),
                ("←→", arrows),
                ("type", "or paste a value"),
                ("enter", "apply"),
                ("esc", "cancel"),
            ])
        }
        Some(Dialog::Metric(picker)) => plain(&[
            ("↑↓", "move"),
            ("enter", if picker.arms() { "watch it, and arm" } else { "watch it" }),
            ("esc", "cancel"),
        ]),
        Some(Dialog::Filter) => {
            let filter = if app.view() == View::Runs { &app.run_filter } else { &app.metric_filter };
            [Span::raw(format!(" /{filter}▏ "))]
                .into_iter()
                .chain(plain(&[("enter", "keep"), ("esc", "clear")]))
                .collect()
        }
        _ if let Some(left) = app.seconds_to_close() => {
            vec![Span::styled(
                format!(" the trainer has exited; closing in {left} s, or press any key to stay"),
                theme::KEY,
            )]
        }
        _ => {
            let bound = |(action, words): (Action, &str)| {
                BINDINGS
                    .iter()
                    .find(|binding| binding.action == action && app.applies(binding.scope))
                    .map(|binding| hint(binding.short_label(), words))
            };
            let last: Vec<_> =
                [(Action::Help, "help"), (Action::Quit, "quit")].into_iter().filter_map(bound).flatten().collect();
            let mut used: usize = last.iter().map(Span::width).sum();
            let fitting = wanted(scene).into_iter().filter_map(bound).take_while(|hint| {
                used += hint[0].width() + hint[1].width();
                used <= area.width.into()
            });
            fitting.flatten().chain(last).collect()
        }
    };
    Line::from(spans).render(area, buffer);
}
