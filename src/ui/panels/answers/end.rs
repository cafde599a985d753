//! When will it end: by its plan, or sooner by the rule?

use ratatui::text::{Line, Span};

use super::super::{THIN, gauge, nearness};
use super::{Answer, Case, Need};
use crate::control::JobEnd;
use crate::monitor::StopPhase;
use crate::rule::Reason;
use crate::rule::auto::Waiting;
use crate::text;
use crate::ui::theme;
use crate::verdict::Verdict;

const QUESTION: &str = "when will it end?";
const PAST_QUESTION: &str = "when did it end?";
const LABEL: usize = 9;
/// With so many seconds left, the time of day is worth giving.
const LONG: f64 = 1800.0;

/// The verdict under the rule that has the power to stop the job, if one has. No live guard gives less time.
fn in_force(case: Case<'_>) -> Option<Verdict<'_>> {
    let Case { app, watch, verdict, .. } = case;
    let sooner = app.selection().and_then(|(_, run)| watch.sooner(run)).filter(|_| !app.is_editing());
    let is_guarded =
        watch.is_rule_in_force() || (app.is_editing() && watch.living_guards().any(|guard| guard.is_armed()));
    let own = (is_guarded && verdict.rule().has_criterion()).then_some(verdict);
    sooner.map(|(_, theirs)| theirs).or(own).filter(|_| !case.is_replay() && !case.has_ended())
}

/// The patience counter, and how near `--auto` is to a stop.
pub fn gauges(case: Case) -> Vec<Line<'static>> {
    let (verdict, room) = (case.verdict, case.width.saturating_sub(LABEL));
    let labelled = |label: &str, spans: Vec<Span<'static>>| -> Line {
        [Span::styled(format!("{label:<LABEL$}"), theme::QUIET)].into_iter().chain(spans).collect()
    };
    let counts = verdict.detector().is_some() && !verdict.rule().needs_no_patience();
    let patience = counts.then(|| labelled("patience", gauge(&verdict, room, THIN)));
    let auto = verdict.auto().filter(|auto| auto.waiting_for() != Some(Waiting::PlanDone)).map(|auto| {
        let figures = format!(" {:.0}% to a stop", (100.0 * auto.nearness().min(1.0)).floor());
        labelled("auto", nearness(&auto, figures, room, THIN))
    });
    patience.into_iter().chain(auto).collect()
}

fn unless(verdict: &Verdict) -> String {
    let digits = if verdict.rule().min_delta_rel.is_some() { 6 } else { 4 };
    let to_beat = verdict.detector().and_then(|detector| detector.to_beat());
    to_beat.map_or("unless it improves".to_owned(), |value| {
        format!("unless it beats {}", text::significant(value, digits))
    })
}

/// "in 3 epochs (12 min)".
fn when_patience_ends(case: Case, verdict: &Verdict) -> String {
    let left = verdict.misses_left();
    let when = if left == 1 {
        format!("at the next {}", verdict.noun())
    } else {
        format!("in {}", verdict.count_in_words(left))
    };
    let time = case.watch.seconds_per_evaluation(verdict).filter(|_| left > 1);
    when + &time.map(|each| format!(" ({})", text::duration(each * left as f64))).unwrap_or_default()
}

/// Whether it is the patience, rather than `--auto`, that is nearer to a stop.
fn goes_by_patience(verdict: &Verdict) -> bool {
    let is_auto_nearer =
        verdict.auto().is_some_and(|auto| auto.nearness() * verdict.patience() as f64 >= verdict.wait() as f64);
    verdict.detector().is_some() && verdict.rule().patience_trips() && !is_auto_nearer
}

/// Why `--auto` stopped a run at an evaluation.
fn why_auto(verdict: &Verdict, evaluation: usize) -> Option<String> {
    let then = verdict.after(evaluation);
    let gain = then.auto().filter(|_| then.tripped() == Some(Reason::Auto))?.expected_gain()?;
    Some(format!("little left to gain: about {} of its improvement", text::percent(gain)))
}

/// What the rule will do, or would do, or would have done.
pub fn by_rule(case: Case) -> Vec<String> {
    let (real, is_going) = (in_force(case), !case.seems_ended());
    let verdict = real.unwrap_or(case.verdict);
    let rule = verdict.rule();
    let name = match () {
        () if rule.auto && rule.preview => "--auto".to_owned(),
        () if rule.auto || !rule.patience_trips() || rule.target.or(rule.diverge).is_some() => "the rule".to_owned(),
        () => format!("patience {}", verdict.patience()),
    };
    let acts = if real.is_some() {
        format!("the rule {}", case.watch.listening().verb())
    } else {
        format!("{name} would stop it")
    };
    let sentence = match (verdict.stop(), verdict.auto()) {
        _ if verdict.evaluations() == 0 || verdict.detector().is_none() => return Vec::new(),
        (Some(stop), _) if real.is_none() => {
            let words =
                format!("{name} would have stopped it at {}, saving {}", stop.at.place(), text::percent(stop.saved.0));
            return [words].into_iter().chain(why_auto(&verdict, stop.at.evaluation)).collect();
        }
        _ if !is_going && real.is_none() => format!("{name} would not have stopped it"),
        _ if real.is_some() && verdict.doubt().is_some() => "a stop is due, but is held".to_owned(),
        _ if goes_by_patience(&verdict) && verdict.wait() == 0 && verdict.evaluations() > rule.start_from => {
            format!("{acts} after {} with no new best", verdict.count_in_words(verdict.patience().max(1)))
        }
        _ if goes_by_patience(&verdict) => {
            format!("{acts} {} {}", when_patience_ends(case, &verdict), unless(&verdict))
        }
        (_, Some(auto)) => {
            let words = match auto.waiting_for() {
                None if auto.is_due() => format!("{acts} at the next {} unless that gains", verdict.noun()),
                _ => format!("{acts} once little is left to gain"),
            };
            let cap =
                (!rule.preview).then(|| format!(", or {} {}", when_patience_ends(case, &verdict), unless(&verdict)));
            let why = auto.waiting_for().map(|why| format!("not yet: {}", why.describe()));
            return [words + &cap.unwrap_or_default()].into_iter().chain(why).collect();
        }
        _ if rule.prune => format!("{acts} if it falls behind the other runs"),
        _ => format!("{acts} only at its threshold"),
    };
    vec![sentence]
}

/// The day and time so many seconds from now.
fn clock(case: Case, seconds: f64) -> Option<String> {
    let then = case.app.monitor().now().date().checked_add(std::time::Duration::try_from_secs_f64(seconds).ok()?)?;
    let then = jiff::ZonedDateTime::try_from(then).ok().filter(|_| seconds >= LONG && !case.is_replay())?;
    Some(then.strftime(if seconds < 6.0 * 86_400.0 { "%a %H:%M" } else { "%b %-d" }).to_string())
}

/// "plan: 60 epochs, 35% done".
fn plan(verdict: &Verdict) -> Option<String> {
    let plan = verdict.plan()?;
    let (total, unit) = plan.epochs.map(|epochs| (epochs, "epochs")).or(plan.steps.map(|steps| (steps, "steps")))?;
    Some(format!("plan: {} {unit}, {:.0}% done", text::position(total), (100.0 * plan.progress?).floor()))
}

fn stopped(case: Case, phase: StopPhase, evaluation: usize) -> Option<Answer> {
    let Case { watch, verdict, .. } = case;
    let place = verdict.point(evaluation)?.place();
    let has_obeyed = phase == StopPhase::Acknowledged && watch.job_end().is_none_or(|end| end == JobEnd::Stopped);
    let mut answer = match phase {
        _ if has_obeyed => Answer::new(PAST_QUESTION, format!("Stopped early at {place}"), theme::PLAIN),
        StopPhase::Requested => Answer::new(QUESTION, format!("Now: stop asked at {place}"), theme::BAD),
        StopPhase::StillLogging => {
            Answer::new(QUESTION, format!("Unknown: it ignores the stop asked at {place}"), theme::BAD)
        }
        _ => {
            let mut answer = ended(case);
            answer.fact([format!(
                "{} at {place}",
                if phase == StopPhase::Ignored { "it ignored a stop" } else { "a stop was asked" }
            )]);
            return Some(answer);
        }
    };
    let reason = watch.standing(Some(&verdict)).and_then(|standing| standing.reason());
    answer.fact(why_auto(&verdict, evaluation).or(reason.map(|reason| reason.describe().to_owned())));
    let saved = verdict.progress().filter(|&done| has_obeyed && done < 1.0);
    answer.fact(saved.map(|done| format!("saving {} of the plan", text::percent(1.0 - done))));
    answer.add(Need::Gauge, gauges(case));
    Some(answer)
}

fn ended(case: Case) -> Answer {
    let Case { watch, verdict, .. } = case;
    let place = verdict.newest().map(|newest| newest.place()).or(verdict.run().frontier().label());
    let at = place.map(|place| format!(" at {place}")).unwrap_or_default();
    let (headline, style) = match watch.job_end().filter(|_| !case.is_replay() && !verdict.run().is_superseded()) {
        Some(JobEnd::Crashed { .. }) => (format!("Crashed{at}"), theme::BAD),
        Some(JobEnd::Interrupted) => (format!("Interrupted{at}"), theme::WARN),
        _ if verdict.was_stopped() && watch.is_cut_short(&verdict) => (format!("Stopped early{at}"), theme::PLAIN),
        _ if case.has_ended() => (format!("Finished{at}"), theme::PLAIN),
        _ => (format!("Probably{at}"), theme::PLAIN),
    };
    let mut answer = Answer::new(PAST_QUESTION, headline, style);
    answer.fact(watch.age().filter(|_| !case.has_ended()).map(|age| format!("last written {}", text::age(age))));
    answer.fact(plan(&verdict));
    answer
}

fn going(case: Case) -> Answer {
    let Case { app, watch, verdict, .. } = case;
    let to_come = verdict.evaluations_to_come();
    let left = watch.seconds_per_evaluation(&verdict).zip(to_come).map(|(each, count)| each * count);
    let by_plan = match left {
        Some(left) => Some(text::duration(left) + &clock(case, left).map(|end| format!(", {end}")).unwrap_or_default()),
        None => to_come.map(|count| verdict.count_in_words(count.round().max(1.0) as usize)),
    };
    let stuck = match () {
        () if case.is_replay() => None,
        () if app.idleness().is_some() => Some("its GPU is idle"),
        () => watch.stall().map(|_| "the log has stalled"),
    };
    let is_running_out = |real: &Verdict| {
        goes_by_patience(real)
            && real.wait() > 0
            && real.doubt().is_none()
            && !watch.listening().is_deaf()
            && (real.trend().has_stopped_improving() || real.misses_left() == 1)
            && to_come.is_none_or(|count| real.misses_left() as f64 <= count)
    };
    if let Some(real) = in_force(case).filter(is_running_out).filter(|_| stuck.is_none()) {
        let when = when_patience_ends(case, &real);
        let mut answer = Answer::new(QUESTION, when[..1].to_uppercase() + &when[1..], theme::WARN);
        answer.fact([format!("the rule {} then, {}", watch.listening().verb(), unless(&real))]);
        answer.add(Need::Gauge, gauges(case));
        answer.detail(left.map(|left| format!("its plan has {} left", text::duration(left))).or(plan(&verdict)));
        return answer;
    }
    let is_real = in_force(case).is_some();
    let mut answer = match (stuck, &by_plan) {
        (Some(why), _) => Answer::new(QUESTION, format!("Unknown: {why}"), theme::WARN),
        (_, Some(time)) => Answer::new(QUESTION, format!("In {time}"), theme::PLAIN),
        _ if verdict.progress() == Some(1.0) => Answer::new(QUESTION, "Now: its plan is done", theme::PLAIN),
        _ if is_real => Answer::new(QUESTION, "When it stops improving", theme::PLAIN),
        _ if verdict.progress().is_some() => Answer::new(QUESTION, "Unknown", theme::QUIET),
        _ => Answer::new(QUESTION, "Unknown: the log has no plan", theme::QUIET),
    };
    answer.fact(plan(&verdict));
    let mut sentences = by_rule(case).into_iter();
    match sentences.next() {
        Some(first) if is_real && by_plan.is_some() && stuck.is_none() => answer.fact([format!("or {first}")]),
        first => answer.fact(first),
    }
    answer.detail(sentences);
    answer.add(Need::Gauge, gauges(case));
    answer
}

pub fn answer(case: Case) -> Answer {
    let stop = case.app.stop_of(case.watch, &case.verdict).and_then(|(phase, at)| stopped(case, phase, at));
    stop.unwrap_or_else(|| {
        if !case.seems_ended() {
            return going(case);
        }
        let mut answer = ended(case);
        answer.fact(by_rule(case));
        answer.add(Need::Gauge, gauges(case));
        answer
    })
}
