//! Verdicts in plain lines: `check`, and the running account of `run`.

use super::ranking::{self, Listing};
use super::{Contender, all_runs, contenders};
use crate::control::{Decision, JobEnd, Liveness, Standing};
use crate::monitor::{Guard, Status};
use crate::naming::Mode;
use crate::rule::auto::Assessment;
use crate::rule::{Detector, Reason};
use crate::text;
use crate::verdict::{Plan, Point, Verdict};

/// How one log was understood, and what the rule makes of its newest run, or of the best of its trials.
pub fn one(watch: Status) -> Vec<String> {
    let (log, source) = (watch.log(), watch.source());
    let format = source.format.unwrap_or_default();
    let skipped =
        if source.skipped > 0 { format!(", {} skipped", text::count(source.skipped, "line")) } else { String::new() };
    let mut rows = vec![(
        "read",
        format!(
            "{format}, {}, {}{skipped}",
            text::count(log.records().count(), "row"),
            text::count(log.catalog().ids().count(), "series")
        ),
    )];
    let mut notices = watch.notices();
    let mut runs: Vec<_> = all_runs(watch).collect();
    let has_trials = runs.iter().any(Contender::is_trial);
    if has_trials {
        runs = Listing::default().apply(contenders(watch).collect());
    }
    let foremost = if has_trials { runs.first() } else { runs.last() }.cloned();
    if let Some(run @ Contender { verdict, .. }) = &foremost {
        rows.push(("watching", watching(verdict)));
        rows.extend(judgement(watch, verdict));
        rows.extend(spikes(verdict).map(|spikes| ("spikes", spikes)));
        rows.extend(ranking::standing(run).map(|standing| ("standing", standing)));
        if let Decision::Held(why) = watch.decision_if_armed(run.run) {
            rows.push(("held", why.to_string()));
            notices.retain(|notice| *notice != why);
        }
        rows.extend(verdict.advice().into_iter().map(|advice| ("advice", advice.to_string())));
    }
    rows.extend(watch.job_end().map(|end| ("ended", format!("the trainer {}", end.describe()))));
    let guards = watch.living_guards().chain(watch.guard().filter(|guard| !guard.is_alive()));
    rows.extend(guards.map(|other| ("guard", format!("{}: {}", guard(other), other.policy().describe()))));
    if let Some(file) = watch.standing(None).and_then(|standing| standing.file()) {
        rows.push(("stop file", format!("{}, written {}", text::path(file.path()), file.age())));
    }
    rows.extend(notices.into_iter().map(|notice| ("note", notice.to_string())));
    let mut lines = vec![foremost.map_or_else(|| watch.name(), |run| run.name())];
    lines.extend(rows.into_iter().map(|(label, text)| format!("  {label:<10}{text}")));
    if log.runs().len() > 1 {
        lines.push(String::new());
        lines.extend(ranking::lines(runs, |run| run.run_name()));
    }
    lines
}

fn watching(verdict: &Verdict) -> String {
    let catalog = verdict.catalog();
    let direction = verdict.mode().map_or("direction unknown", Mode::describe);
    let watched = verdict.metric().map_or("nothing".to_owned(), |metric| format!("{metric}, {direction}"));
    let train = verdict.choice().train.map(|id| format!("; training series {}", catalog.name(id))).unwrap_or_default();
    let position = verdict.newest().map_or(verdict.run().frontier(), |newest| newest.position());
    let by = match (position.epoch(), position.step()) {
        (Some(_), Some(_)) => "epoch and step",
        (Some(_), None) => "epoch",
        (None, Some(_)) => "step",
        (None, None) => "row",
    };
    format!("{watched}{train}; ordered by {by}")
}

/// The latest, and how many came before.
fn spikes(verdict: &Verdict) -> Option<String> {
    let spikes = verdict.distinct_spikes();
    let (last, earlier) = spikes.split_last()?;
    let more = if earlier.is_empty() { String::new() } else { format!("; {} before it", earlier.len()) };
    Some(format!("{}: {}{more}", verdict.catalog().name(last.series), verdict.describe_spike(last).join(", ")))
}

fn in_full(point: &Point) -> String {
    let parts: Vec<_> =
        point.position().parts().chain([format!("evaluation {}", text::position(point.number as f64))]).collect();
    format!("{} at {}", text::significant(point.value.0, 6), parts.join(", "))
}

fn judgement(watch: Status, verdict: &Verdict) -> Vec<(&'static str, String)> {
    let (Some(_), Some(newest)) = (verdict.detector(), verdict.newest()) else { return Vec::new() };
    let mut rows = vec![("rule", verdict.rule().describe()), ("newest", in_full(&newest))];
    rows.extend(verdict.best().map(|best| ("best", in_full(&best))));
    let weights = verdict.weights().zip(verdict.best()).and_then(|(weights, best)| weights.weights_beside(&best));
    rows.extend(weights.map(|weights| ("weights", weights)));
    rows.push(("patience", patience(verdict)));
    rows.extend(verdict.auto().map(|auto| ("auto", auto_in_words(&auto))));
    rows.push(("stop", stop(watch, verdict)));
    rows.extend(verdict.plan().map(|plan| ("plan", plan_in_words(plan))));
    rows.extend(forecast(watch, verdict).map(|words| ("forecast", words)));
    rows.extend(verdict.gap().map(|gap| {
        ("gap", format!("{}{}", text::value(gap.size), if gap.is_overfitting { ", overfitting" } else { "" }))
    }));
    rows
}

/// A stop or a saving is claimed only if the trainer really left early.
fn stop(watch: Status, verdict: &Verdict) -> String {
    let kept = |best: Option<Point>| best.map(|best| format!(", keeping {}", best.describe())).unwrap_or_default();
    let standing = watch.standing(Some(verdict));
    let reason = standing.and_then(Standing::reason).or(verdict.tripped());
    let reason = reason.map(|reason| format!(" ({})", reason.describe())).unwrap_or_default();
    let asked = standing.and_then(|standing| verdict.point(standing.asked_at()?)).map(|at| at.place());
    let left_early = watch.job_end() == Some(JobEnd::Stopped)
        || (watch.is_over() || verdict.run().is_over()) && watch.is_cut_short(verdict);
    match (asked, watch.ignored_for(verdict), verdict.stop()) {
        (asked, ..) if left_early && !matches!(watch.job_end(), Some(JobEnd::Crashed { .. })) => {
            let at = asked.or(verdict.newest().map(|newest| newest.place())).unwrap_or_default();
            let saved = verdict.progress().filter(|done| *done < 0.995);
            let saved = saved.map(|done| format!("; saved {} of the plan", text::percent(1.0 - done)));
            format!("at {at}{reason}{}{}", kept(verdict.best()), saved.unwrap_or_default())
        }
        (Some(at), Some(since), _) => {
            format!("asked for at {at}{reason}, and ignored: {} followed", text::count(since, "evaluation"))
        }
        (Some(at), None, _) => format!("asked for at {at}{reason}{}", kept(verdict.best())),
        (None, _, Some(stop)) => {
            let saved = (stop.saved.0 > 0.0).then(|| format!("; would save {}", text::percent(stop.saved.0)));
            format!(
                "would be at {} ({}){}{}",
                stop.at.place(),
                stop.reason.describe(),
                kept(stop.best),
                saved.unwrap_or_default()
            )
        }
        (None, _, None) => "none: the rule never called for one".to_owned(),
    }
}

/// Who it is, and whether it would stop the job.
pub fn guard(guard: &Guard) -> String {
    let state = match guard.liveness() {
        Liveness::Alive if guard.is_armed() => "alive and armed",
        Liveness::Alive => "alive, not armed",
        Liveness::Silent => "not heard from",
        Liveness::Dead if guard.is_lost() => "dead",
        Liveness::Dead => "has exited",
    };
    format!("{}, {state}", guard.describe())
}

fn auto_in_words(auto: &Assessment) -> String {
    match auto.waiting_for() {
        None if !auto.is_due() => {
            format!("{} of the way to a stop; {}", text::percent(auto.nearness()), auto.describe())
        }
        _ => auto.describe(),
    }
}

fn plan_in_words(plan: Plan) -> String {
    let totals = [(plan.epochs, "epochs"), (plan.steps, "steps")];
    let totals: Vec<_> =
        totals.iter().filter_map(|(total, unit)| Some(format!("{} {unit}", text::position((*total)?)))).collect();
    let done = plan.progress.map(|done| format!("; {} done", text::percent(done)));
    totals.join(", ") + &done.unwrap_or_default()
}

/// Whether the run may yet do better, so that a forecast says something.
pub fn has_future(watch: Status, verdict: &Verdict) -> bool {
    let is_replay = verdict.rows() < verdict.run().rows().len();
    is_replay || !(watch.is_over() || verdict.run().is_over() || verdict.progress() == Some(1.0))
}

/// Where its best is heading.
pub fn forecast(watch: Status, verdict: &Verdict) -> Option<String> {
    let forecast = has_future(watch, verdict).then(|| verdict.forecast())??;
    Some(if verdict.has_little_to_gain() { "little left to gain".to_owned() } else { forecast.describe() })
}

/// "2/3" up to the patience. Past it, or with none, "89 since best".
pub fn counter(verdict: &Verdict) -> String {
    match (verdict.wait(), verdict.patience()) {
        (wait, patience) if wait <= patience && !verdict.rule().needs_no_patience() => format!("{wait}/{patience}"),
        (wait, _) => format!("{} since best", text::position(wait as f64)),
    }
}

fn patience(verdict: &Verdict) -> String {
    let (wait, patience) = (verdict.wait(), verdict.patience());
    match () {
        () if verdict.rule().needs_no_patience() => format!("none is needed; {}", counter(verdict)),
        () if wait > patience => format!("no new best for {}; patience {patience}", text::position(wait as f64)),
        () if verdict.tripped() == Some(Reason::Patience) => format!("{}, ran out", counter(verdict)),
        () => counter(verdict),
    }
}

/// The runs of several logs, best first.
pub fn many(watches: &[Status]) -> Vec<String> {
    let runs = watches.iter().flat_map(|&watch| contenders(watch)).collect();
    ranking::lines(Listing::default().apply(runs), |run| run.name())
}

/// What one evaluation did to the counter: "new best 0.5000", "0.5100, 1 since best".
pub fn evaluation(verdict: &Verdict, after: &Detector) -> Option<(String, String)> {
    let point = verdict.point(after.evaluations)?;
    let value = text::value(point.value.0);
    let what = match () {
        () if after.best == Some(after.evaluations) && after.wait == 0 => format!("new best {value}"),
        () if after.evaluations <= verdict.rule().start_from => format!("{value}, warm-up"),
        () => format!("{value}, {} since best", after.wait),
    };
    Some((point.place(), what))
}
