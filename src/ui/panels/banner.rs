//! The one sentence that matters most now.

use ratatui::style::Style;
use ratatui::text::Line;

use super::{Scene, header, style_of};
use crate::monitor::{Activity, Arming, StopPhase, Watch};
use crate::text;
use crate::ui::app::Dialog;
use crate::ui::theme;

type Sentence = Option<(String, Style)>;

pub fn line(scene: Scene) -> Line<'static> {
    let app = scene.app;
    let complaint = match &app.dialog {
        Some(Dialog::Edit(editor)) => editor.draft.as_ref().err().map(|why| (why.clone(), theme::BAD)),
        _ => None,
    };
    let flash = || app.flash.as_ref().map(|(level, text, _)| (text.clone(), style_of(*level)));
    let about_log = || match scene.watch {
        Some(watch) => trouble(scene, watch)
            .or_else(|| stop(scene, watch))
            .or_else(|| warning(scene, watch))
            .or_else(|| advice(scene, watch)),
        None => app
            .monitor
            .is_caught_up()
            .then(|| ("no logs in this folder yet; they will show as they appear".to_owned(), theme::WARN)),
    };
    let (text, style) = complaint.or_else(flash).or_else(about_log).unwrap_or_default();
    Line::styled(text::printable(&text).into_owned(), style)
}

fn trouble(scene: Scene, watch: &Watch) -> Sentence {
    let failure = watch.stops.failure().map(|why| format!("NOT STOPPED, trying again: {why}"));
    let problem = || watch.problem.as_ref().map(|problem| format!("{} {problem}", watch.name()));
    let vanished = || {
        scene
            .app
            .weights
            .as_ref()
            .filter(|weights| weights.has_vanished)
            .map(|weights| format!("the best checkpoint has vanished from disk: {}", weights.path))
    };
    let command = || {
        watch
            .stops
            .has_failed_command
            .then(|| "the --on-stop command failed; check that the trainer has stopped".to_owned())
    };
    failure.or_else(problem).or_else(vanished).or_else(command).map(|text| (text, theme::BAD))
}

fn stop(scene: Scene, watch: &Watch) -> Sentence {
    let (phase, standing) = watch.stop_phase(scene.verdict.as_ref()).filter(|_| scene.app.replay.is_none())?;
    let reason = standing.reason.map(|reason| format!(" ({})", reason.describe())).unwrap_or_default();
    let path = standing.file.as_ref().map(|file| text::path(&file.path)).unwrap_or_default();
    let age = standing.file.as_ref().map(|file| file.age()).unwrap_or_default();
    let keep = scene
        .verdict
        .and_then(|verdict| verdict.best())
        .map(|best| format!("; keep {}", best.place()))
        .unwrap_or_default();
    Some(match phase {
        StopPhase::Old => {
            (format!("a stop file was already there, written {age}: {path}; c withdraws it"), theme::WARN)
        }
        StopPhase::Requested => {
            (format!("stop requested{reason}; waiting for the trainer; c withdraws it"), theme::BAD)
        }
        StopPhase::StillLogging => {
            (format!("stop requested, but the trainer is still logging: it may not be polling {path}"), theme::BAD)
        }
        StopPhase::Acknowledged if standing.is_old => {
            (format!("stop acknowledged{reason}, written {age}{keep}"), theme::GOOD)
        }
        StopPhase::Acknowledged => (format!("stop acknowledged{reason}{keep}"), theme::GOOD),
    })
}

fn warning(scene: Scene, watch: &Watch) -> Sentence {
    let (app, arming, activity) = (scene.app, watch.arming(), watch.activity(scene.app.now));
    let verdict = scene.verdict;
    let is_armed_and_going = arming == Arming::On
        && verdict.is_some_and(|verdict| verdict.run.ending.is_none() && !verdict.run.is_superseded);
    let text = match () {
        () if activity == Activity::Loading => return None,
        () if let Arming::Refused(why) = &arming => return Some((format!("not armed: {why}"), theme::BAD)),
        () if watch.feed.is_missing && verdict.is_none() => format!("waiting for {} to appear", watch.name()),
        () if let Some(why) = watch.deafness() => why,
        () if let Some(why) = watch.emptiness() => format!("waiting: {} {why}", watch.name()),
        () if let Some(missing) = watch.missing_names() => format!("waiting: the log {missing}"),
        () if let Some(why) = verdict.and_then(|verdict| verdict.hold()) => format!("not stopping: {why}"),
        () if let Some((name, value)) = verdict.as_ref().and_then(header::not_finite) => {
            return Some((format!("{name} is {value}"), theme::BAD));
        }
        () if activity == Activity::Stalled => {
            format!("stalled: the last row came {}", watch.age(app.now).map(text::age).unwrap_or_default())
        }
        () if is_armed_and_going && verdict.is_some_and(|verdict| verdict.tripped().is_some()) => {
            "armed and already tripped: stops at the next miss".to_owned()
        }
        () if watch.log().metric().is_none() => {
            "no validation series, so nothing is judged or stopped; log one, or name a series with e".to_owned()
        }
        () => watch
            .refusal()
            .filter(|_| watch.stops.can_reach_trainer())
            .or_else(|| watch.log().doubt())
            .map(|why| format!("tentative: {why}"))?,
    };
    Some((text, theme::WARN))
}

fn advice(scene: Scene, watch: &Watch) -> Sentence {
    let advice = scene.verdict?.advice().into_iter().next();
    let how_to_arm = (watch.arming() == Arming::Off && scene.app.replay.is_none())
        .then(|| "nothing will be written unless you arm the rule".to_owned());
    advice.or(how_to_arm).map(|text| (text, theme::QUIET))
}
