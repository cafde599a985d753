//! Is it protected: will anything stop it?

use super::{Answer, Case};
use crate::control::{Arming, JobEnd, Liveness};
use crate::monitor::{Guard, Listening, StopPhase};
use crate::text;
use crate::ui::theme;

const QUESTION: &str = "is it protected?";

fn host(guard: &Guard) -> String {
    text::keep_end(&text::printable(&guard.keeper().host), 24)
}

fn of_the_past(case: Case) -> Answer {
    let Case { app, watch, verdict, .. } = case;
    let stop = app.stop_of(watch, &verdict).filter(|stop| stop.0 == StopPhase::Acknowledged);
    match stop.filter(|_| watch.job_end().is_none_or(|end| end == JobEnd::Stopped)) {
        Some(_) => Answer::new("was it protected?", "Yes: it obeyed the stop", theme::GOOD),
        None => Answer::new(QUESTION, "No need: it has ended", theme::QUIET),
    }
}

fn unprotected(case: Case, arming: &Arming) -> Answer {
    let Case { watch, verdict, .. } = case;
    let style = if case.seems_ended() { theme::QUIET } else { theme::WARN };
    let mut answer = Answer::new(QUESTION, "No: nothing will stop it", style);
    answer.fact(watch.guard().map(|guard| {
        let state = match guard.liveness() {
            Liveness::Alive => "is not armed",
            Liveness::Silent => "is silent",
            Liveness::Dead if guard.is_lost() => "is dead",
            Liveness::Dead => "has exited",
        };
        format!("its guard on {} {state}", host(guard))
    }));
    answer.fact([match arming {
        _ if verdict.question().is_some() => "press M to choose the metric".to_owned(),
        Arming::Refused(_) => "it cannot be armed: see below".to_owned(),
        _ if !verdict.rule().can_fire() => format!("press a to arm patience {}", verdict.rule().patience),
        _ => "press a to arm the rule".to_owned(),
    }]);
    answer
}

/// `None` in a replay.
pub fn answer(case: Case) -> Option<Answer> {
    let Case { app, watch, verdict, .. } = case;
    let (_, run) = app.selection().filter(|_| !case.is_replay())?;
    let (arming, guard) = (watch.arming_of(run), watch.living_guards().find(|guard| guard.is_armed()));
    let by = match guard {
        _ if case.has_ended() => return Some(of_the_past(case)),
        Some(guard) => format!("a guard on {}", host(guard)),
        None if matches!(arming, Arming::On | Arming::Waiting) => "this screen".to_owned(),
        None => return Some(unprotected(case, &arming)),
    };
    let listening = watch.listening();
    let (headline, style) = match () {
        () if watch.stop_failure().is_some() => ("No: the stop cannot be written", theme::BAD),
        () if listening.is_deaf() => ("No: the trainer does not listen", theme::BAD),
        () if verdict.watched().is_none() => ("Not until it validates", theme::WARN),
        () if verdict.doubt().is_some() => ("Not now: the stop is held", theme::WARN),
        () if listening == Listening::Unknown => ("Only if the trainer listens", theme::WARN),
        () => {
            let headline =
                if guard.is_some() { format!("Yes, by {by}") } else { "Yes, while this screen is open".to_owned() };
            let mut answer = Answer::new(QUESTION, headline, theme::GOOD);
            answer.fact([format!(
                "the trainer {}",
                if listening == Listening::Known { "listens for a stop" } else { listening.describe() }
            )]);
            answer.detail(guard.map(|_| "you may quit this screen".to_owned()));
            return Some(answer);
        }
    };
    let mut answer = Answer::new(QUESTION, headline, style);
    answer.fact([format!("{by} is armed")]);
    Some(answer)
}
