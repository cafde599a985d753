//! The one sentence that matters most now.

use ratatui::style::Style;
use ratatui::text::Line;

use super::{Scene, header, style_of};
use crate::control::{Arming, Decision, Event, JobEnd, Liveness};
use crate::monitor::{Listening, Status, StopPhase};
use crate::text;
use crate::ui::app::{Dialog, View};
use crate::ui::theme;
use crate::verdict::Diagnostic;

type Sentence = Option<(String, Style)>;

pub fn line(scene: Scene) -> Line<'static> {
    let app = scene.app;
    let complaint = match &app.dialog {
        Some(Dialog::Edit(editor)) => editor.draft().err().map(|why| (why.to_owned(), theme::BAD)),
        _ => None,
    };
    let flash = || app.flash.as_ref().map(|(level, text, _)| (text.clone(), style_of(*level)));
    let about_log = || match scene.watch {
        Some(watch) => trouble(scene, watch)
            .or_else(|| weights_at_risk(scene, watch))
            .or_else(|| stop(scene, watch))
            .or_else(|| guard(scene, watch))
            .or_else(|| idle_gpu(scene, watch))
            .or_else(|| warning(scene, watch))
            .or_else(|| advice(scene, watch)),
        None => app
            .monitor()
            .is_caught_up()
            .then(|| ("no logs in this folder yet; they will show as they appear".to_owned(), theme::WARN)),
    };
    let (text, style) = complaint.or_else(flash).or_else(about_log).unwrap_or_default();
    Line::styled(text::printable(&text).into_owned(), style)
}

fn trouble(scene: Scene, watch: Status) -> Sentence {
    let failure = watch.stop_failure().map(|why| format!("NOT STOPPED, trying again: {why}"));
    let problem = || watch.problem().map(|problem| format!("{} {problem}", watch.name()));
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
            .has_failed_command()
            .then(|| "the --on-stop command failed; check that the trainer has stopped".to_owned())
    };
    let crash = || {
        let end = watch.job_end().filter(|end| matches!(end, JobEnd::Crashed { .. }) && scene.app.replay.is_none());
        end.map(|end| format!("the trainer {}", end.describe()))
    };
    let unattached = || match watch.listening() {
        Listening::Unattached(why) if !watch.is_over() && !watch.is_stop_asked() => Some(why.to_string()),
        _ => None,
    };
    failure
        .or_else(problem)
        .or_else(vanished)
        .or_else(command)
        .or_else(crash)
        .or_else(unattached)
        .map(|text| (text, theme::BAD))
}

fn weights_at_risk(scene: Scene, watch: Status) -> Sentence {
    let why = watch.weights_warning().filter(|why| matches!(why, Diagnostic::BestAtRisk(_)))?;
    // A trainer that keeps one checkpoint always risks it, and that must not hide a stop.
    let has_missed = scene.verdict?.wait() > 0;
    (has_missed && scene.app.replay.is_none()).then(|| (why.to_string(), theme::BAD))
}

fn stop(scene: Scene, watch: Status) -> Sentence {
    let (phase, standing) = watch.stop_phase(scene.verdict.as_ref()).filter(|_| scene.app.replay.is_none())?;
    let reason = standing.why().map(|why| format!(" ({why})")).unwrap_or_default();
    let path = standing.file().map(|file| text::path(file.path())).unwrap_or_default();
    let age = standing.file().map(|file| file.age()).unwrap_or_default();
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
            let now = if scene.app.has_running_trainer() { "s interrupts it" } else { "signal it" };
            (format!("the trainer ignores the stop: {now} now; use run --inject next time"), theme::BAD)
        }
        StopPhase::Ignored => (format!("the stop{reason} was ignored, and the trainer ran on{keep}"), theme::WARN),
        StopPhase::Acknowledged if standing.among_rivals().is_some() => (standing.why()?, theme::QUIET),
        StopPhase::Acknowledged if standing.is_old() => {
            (format!("the trainer stopped as asked{reason}, {age}{keep}"), theme::GOOD)
        }
        StopPhase::Acknowledged => (format!("the trainer stopped as asked{reason}{keep}"), theme::GOOD),
    })
}

/// Where the job's other guards make it less safe, or give it less time, than the screen would suggest.
fn guard(scene: Scene, watch: Status) -> Sentence {
    let run = scene.app.selection().filter(|_| scene.app.replay.is_none() && !watch.is_over())?.1;
    let text = match watch.guard() {
        _ if let Some((guard, _)) = watch.sooner(run) => {
            format!("the rule of {} comes first: {}", guard.describe(), guard.policy().describe())
        }
        _ if watch.is_armed() => return None,
        Some(guard) if !guard.is_alive() && header::is_missed(watch, guard) => {
            let fate = match guard.liveness() {
                Liveness::Silent => "has not been heard from, so it may be that",
                _ if guard.is_lost() => "has died, so",
                _ => "has exited, so",
            };
            format!("{} {fate} nothing guards this job; a arms this screen", guard.describe())
        }
        Some(_) => return None,
        None => watch.record_damage()?.to_string(),
    };
    Some((text, theme::WARN))
}

fn idle_gpu(scene: Scene, watch: Status) -> Sentence {
    let stall = watch.stall().map_or(String::new(), |_| ", and the log has stalled".to_owned());
    Some((format!("{}{stall}: the trainer may be hung, or short of data", scene.app.idleness()?), theme::WARN))
}

fn warning(scene: Scene, watch: Status) -> Sentence {
    let (verdict, run) = (scene.verdict, scene.app.selection().map_or(0, |(_, run)| run));
    let arming = watch.arming_of(run);
    let is_armed_and_going =
        (arming == Arming::On || watch.is_rule_in_force()) && verdict.is_some_and(|verdict| !verdict.run().is_over());
    let text = match () {
        () if watch.is_loading() => return None,
        () if let Some(why) = verdict.and_then(|verdict| verdict.question()).filter(|_| arming != Arming::Off) => {
            return Some((format!("not armed: {why}; press M to choose"), theme::BAD));
        }
        () if let Arming::Refused(why) = &arming => return Some((format!("not armed: {why}"), theme::BAD)),
        () if watch.is_missing() && verdict.is_none() => format!("waiting for {} to appear", watch.name()),
        () if let Some(why) = watch.lost_track() => why.to_string(),
        () if let Some(why) = watch.emptiness() => format!("waiting: {} {why}", watch.name()),
        () if let Some(missing) = watch.missing_name() => format!("waiting: the log {missing}"),
        () if let Decision::Held(why) = watch.decision(run)
            && !why.is_fleeting() =>
        {
            format!(
                "not stopping{}: {why}",
                if matches!(why, Diagnostic::Doubt { .. }) { " (press ! to allow it)" } else { "" }
            )
        }
        () if let Some(why) = verdict.and_then(|verdict| verdict.doubt()) => format!("the curve may be misread: {why}"),
        () if let Some((name, value)) = verdict.and_then(|verdict| verdict.not_finite()) => {
            return Some((format!("{name} is {value}"), theme::BAD));
        }
        () if let Some(stall) = watch.stall() => Event::Stalled(stall).to_string(),
        () if let Some(why @ Diagnostic::Unwritable { .. }) = watch.trouble() => {
            return Some((why.to_string(), theme::BAD));
        }
        () if let Some(why) = watch.weights_warning().filter(|_| scene.app.replay.is_none()) => why.to_string(),
        () if let Some(why) = watch.may_be_deaf() => why.to_string(),
        () if is_armed_and_going && verdict.is_some_and(|verdict| verdict.tripped().is_some()) => {
            "a stop is due unless the next evaluation is a new best".to_owned()
        }
        () if verdict.is_none_or(|verdict| verdict.watched().is_none()) => {
            "no validation series, so nothing is judged or stopped; log one, or press M to choose another".to_owned()
        }
        () if let Some(why) = verdict.and_then(|verdict| verdict.question()) => format!("{why}; press M to choose"),
        () => format!("cannot be armed: {}", Arming::asked(verdict.as_ref(), None).refusal()?),
    };
    Some((text, theme::WARN))
}

fn advice(scene: Scene, watch: Status) -> Sentence {
    let standing = scene.run().and_then(|run| crate::report::ranking::standing(&run));
    let advice = standing.or(scene.verdict?.advice().first().map(ToString::to_string));
    let how_to_arm = match watch.guard() {
        _ if watch.is_armed() || scene.app.replay.is_some() => None,
        Some(guard) if guard.is_alive() => Some(format!("{}: {}", guard.describe(), guard.policy().describe())),
        Some(guard) => Some(format!("it ran under {}", guard.policy().describe())),
        None => Some("this screen only watches; it writes nothing unless you press a or s".to_owned()),
    };
    let (first, second) =
        if watch.living_guards().next().is_some() { (how_to_arm, advice) } else { (advice, how_to_arm) };
    let whose = if scene.app.view() == View::Runs { "selected run: " } else { "" };
    first.or(second).map(|text| (format!("{whose}{text}"), theme::QUIET))
}
