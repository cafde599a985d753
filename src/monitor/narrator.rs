//! Turns changes in a watch's status into events, each once for an occurrence.

use rustc_hash::FxHashMap;

use super::Status;
use crate::control::{Arming, Decision, Event};
use crate::store::Notice;
use crate::verdict::{Diagnostic, Verdict};

/// Curves that take turns trip and recover the rule in each round, which is one hold.
const EVALUATIONS_TO_FORGET: usize = 64;

/// What has been said already.
#[derive(Default)]
pub struct Narrator {
    /// How many runs and resumes there were. `None` before the first read, which is no news.
    counts: Option<(usize, usize)>,
    /// The codes of the states that go on, by topic.
    states: FxHashMap<Topic, &'static str>,
    /// How many evaluations each run had when it was last held.
    holds: FxHashMap<usize, usize>,
    has_followed_job: bool,
    /// The last warning about the trainer's own checkpoints.
    weights: Option<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Topic {
    NotFinite,
    Stall,
    Trouble,
    Reading,
    Loss(&'static str),
    Hold(usize),
    Ignored(usize),
    End,
    Alone,
    Listening,
}

impl Narrator {
    /// The event, if the topic's state is another than it was.
    fn change(&mut self, topic: Topic, state: Option<(&'static str, Event)>) -> Option<Event> {
        let Some((code, event)) = state else { return self.states.remove(&topic).and(None) };
        (self.states.insert(topic, code) != Some(code)).then_some(event)
    }

    /// Call when the log has been read to its end.
    pub fn follow_log(&mut self, status: Status, events: &mut Vec<Event>) {
        let (log, latest) = (status.log(), status.latest());
        let not_finite = latest.and_then(|verdict| verdict.not_finite());
        let not_finite = not_finite.map(|(series, value)| ("", Event::NotFinite { series: series.to_owned(), value }));
        let not_finite = self.change(Topic::NotFinite, not_finite);
        let now = (log.runs().len(), log.notices().count(Notice::Resumed));
        if let (Some((runs, resumes)), Some(run)) = (self.counts.replace(now), log.runs().last()) {
            if now.0 > runs && runs > 0 && run.name().is_none() {
                events.push(Event::NewRun);
            } else if now.1 > resumes {
                events.push(Event::Resumed(run.frontier().label()));
            }
            events.extend(not_finite);
        }
        let reading = latest.and_then(|verdict| verdict.readings().last()).filter(|_| status.is_armed());
        events.extend(self.change(Topic::Reading, reading.map(|why| (why.code(), Event::Reading(why)))));
        for why in status.losses().filter(|_| status.is_armed()) {
            events.extend(self.change(Topic::Loss(why.code()), Some(("", Event::Reading(why)))));
        }
    }

    /// Call at every poll, since time alone can change these.
    pub fn follow_health(&mut self, status: Status, events: &mut Vec<Event>) {
        events.extend(self.change(Topic::Stall, status.stall().map(|stall| ("", Event::Stalled(stall)))));
        let trouble = match (status.problem(), status.arming()) {
            (None, _) if status.is_database() => None,
            _ if status.is_dormant() => None,
            (None, Arming::Refused(why)) => Some((why.code(), Event::Refused(why))),
            _ => status.trouble().map(|why| (why.code(), Event::Trouble(why))),
        };
        events.extend(self.change(Topic::Trouble, trouble));
        if let Some(why) = status.may_be_deaf() {
            events.extend(self.change(Topic::Listening, Some(("", Event::Trouble(why)))));
        }
    }

    /// Call last, when all is known of the trainer.
    pub fn follow_job(&mut self, status: Status, events: &mut Vec<Event>) {
        if status.has_stops() || self.states.keys().any(|topic| matches!(topic, Topic::Ignored(_))) {
            for (at, verdict) in status.verdicts().enumerate() {
                let is_news = status.standing(Some(&verdict)).is_some_and(|standing| !standing.is_old());
                let event =
                    |evaluations| Event::StopIgnored { bag: verdict.run().name().map(str::to_owned), evaluations };
                let ignored = status.ignored_for(&verdict).filter(|_| is_news);
                events.extend(self.change(Topic::Ignored(at), ignored.map(|count| ("", event(count)))));
            }
        }
        events.extend(self.follow_weights(status));
        let end = self.change(Topic::End, status.job_end().map(|end| ("", Event::JobEnded(end))));
        // What was over at the first look is no news.
        events.extend(end.filter(|_| (self.has_followed_job || status.is_new()) && status.has_ended_since()));
        self.has_followed_job = true;
    }

    /// A trainer that keeps one checkpoint risks each new best in turn, which is said once.
    fn follow_weights(&mut self, status: Status) -> Option<Event> {
        let why = status.weights_warning().filter(|_| status.is_armed() || status.has_grown())?;
        let is_news = match (&self.weights, why) {
            (Some(said @ Diagnostic::BestAtRisk(_)), Diagnostic::BestAtRisk(_)) => {
                said != why && status.latest()?.wait() > 0
            }
            (Some(Diagnostic::BestNotSaved { best: said, .. }), Diagnostic::BestNotSaved { best, .. }) => said != best,
            _ => true,
        };
        is_news.then(|| Event::Trouble(self.weights.insert(why.clone()).clone()))
    }

    /// Said once for a log, however many bags it has.
    pub fn leave_alone(&mut self, why: Diagnostic) -> Option<Event> {
        self.change(Topic::Alone, Some((why.code(), Event::Reading(why))))
    }

    pub fn follow_decision(&mut self, run: usize, verdict: &Verdict, decision: &Decision) -> Option<Event> {
        let (bag, evaluations) = (verdict.run().name(), verdict.evaluations());
        let is_recent = |held: &usize| evaluations.abs_diff(*held) < EVALUATIONS_TO_FORGET;
        let held = match decision {
            Decision::Held(why) if why.is_fleeting() => return None,
            // Why the rule is not armed, or the log not read, is told as trouble.
            Decision::Held(why) if self.states.get(&Topic::Trouble) == Some(&why.code()) => return None,
            Decision::Held(why) => Some(why).inspect(|_| _ = self.holds.insert(run, evaluations)),
            Decision::Continue if self.holds.get(&run).is_some_and(is_recent) => return None,
            Decision::Continue | Decision::Stop(_) => None,
        };
        let event = |why: &Diagnostic| (why.code(), Event::Held { bag: bag.map(str::to_owned), why: why.clone() });
        self.change(Topic::Hold(run), held.map(event))
    }
}
