//! A thread that answers one question at a time, so that a call that hangs holds up nothing else.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crate::monitor::Waker;

/// A rest of so many times what an answer took keeps its cost to a trifle, however large the host.
const REST: u32 = 500;
const LONGEST_REST: Duration = Duration::from_secs(10);

pub struct Worker<Question, Answer> {
    questions: Sender<Question>,
    answers: Receiver<(Answer, Duration)>,
    /// When the question that is open was put.
    asked: Option<Instant>,
    rested: Option<Instant>,
    /// What the last answer took.
    took: Duration,
}

impl<Question: Send + 'static, Answer: Send + 'static> Worker<Question, Answer> {
    /// `set_up` runs on the thread too. That is never joined, and ends when the worker is dropped.
    pub fn start<State: 'static>(
        waker: Waker,
        set_up: fn() -> State,
        answer: fn(&mut State, Question) -> Answer,
    ) -> Self {
        let ((questions, to_answer), (answered, answers)) = (mpsc::channel(), mpsc::channel());
        // With no thread to be had there are no answers, which must not end a guard.
        let _ = thread::Builder::new().spawn(move || {
            let mut state = set_up();
            to_answer.iter().try_for_each(|question| {
                let start = Instant::now();
                answered.send((answer(&mut state, question), start.elapsed())).map(|()| waker.wake())
            })
        });
        Self { questions, answers, asked: None, rested: None, took: Duration::ZERO }
    }

    /// Does nothing while it is at work, or resting.
    pub fn ask(&mut self, question: Question, now: Instant) {
        if self.asked.is_none() && self.rested.is_none_or(|time| now >= time) {
            self.asked = self.questions.send(question).is_ok().then_some(now);
        }
    }

    pub fn answer(&mut self, now: Instant) -> Option<Answer> {
        let (answer, took) = self.answers.try_recv().ok()?;
        // One slow answer may only have waited for a core.
        let usual = took.min(std::mem::replace(&mut self.took, took));
        (self.asked, self.rested) = (None, Some(now + LONGEST_REST.min(usual * REST)));
        Some(answer)
    }

    /// How long the open question has gone unanswered.
    pub fn silence(&self, now: Instant) -> Duration {
        self.asked.map_or(Duration::ZERO, |asked| now.saturating_duration_since(asked))
    }
}
