//! `run` without its screen, or after it: the trainer as if started directly, and a summary at the end.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::guard::{self, TIME_TO_FLUSH};
use crate::control::Arming;
use crate::job::Job;
use crate::monitor::{self, Front, Monitor, Status};
use crate::process::{self, BackgroundWriter, Signal, Signals, Trainer};
use crate::report::{self, summary};
use crate::text;
use crate::ui::{Exit, Owner};

/// Evaluations are reported no more often than this.
const REPORT_EVERY: Duration = Duration::from_millis(200);
/// A line that has not ended after this long may be a question, and is shown.
const TIME_TO_END_LINE: Duration = Duration::from_millis(200);
/// For a reader of our output that is slower than the trainer.
const TIME_TO_CATCH_UP: Duration = Duration::from_millis(5);
const LAST_LINES: usize = 8;

pub struct Lines<'a> {
    job: Job,
    owner: Owner,
    /// Or the folder of logs.
    log: PathBuf,
    signals: &'a Signals,
    out: BackgroundWriter,
    /// Set while the trainer's output is passed on.
    echo: Option<Echo>,
    /// How many evaluations there were at the last report, and when that was.
    reported: (usize, Instant),
}

struct Echo {
    /// What has been shown of the line that has not ended.
    shown: String,
    /// When output last came.
    heard: Instant,
}

impl Echo {
    /// Shows what is new of a line.
    fn show(&mut self, line: &str, has_ended: bool, text: &mut String) {
        let shown = std::mem::replace(&mut self.shown, if has_ended { String::new() } else { line.to_owned() });
        match line.strip_prefix(&shown) {
            Some(rest) => text.push_str(rest),
            None if shown.trim_end() == line => {}
            None => text.extend(["\n", line]),
        }
        text.extend(has_ended.then_some('\n'));
    }

    /// Makes way for a line of ours.
    fn interrupt(&mut self, out: &BackgroundWriter) {
        if !std::mem::take(&mut self.shown).is_empty() {
            out.line("");
        }
    }

    /// Passes on one piece, so that a flood delays neither a stop nor a signal. Returns when to come back.
    fn pass_on(&mut self, trainer: &mut Trainer, out: &BackgroundWriter) -> Option<Instant> {
        let (has_exited, now) = (trainer.status().is_some(), Instant::now());
        if out.backlog() >= 1 << 20 {
            return Some(now + TIME_TO_CATCH_UP);
        }
        let mut text = String::new();
        let has_read = trainer.read_output(|line| self.show(line, true, &mut text));
        let open = trainer.transcript().open_line().filter(|line| has_exited || *line != self.shown);
        let is_question = now >= self.heard + TIME_TO_END_LINE && !trainer.transcript().is_redrawing();
        if let Some(open) = open.as_ref().filter(|_| !has_read && (has_exited || is_question)) {
            self.show(open, has_exited, &mut text);
        }
        out.send(text.into_bytes());
        if has_read {
            self.heard = now;
            return Some(now);
        }
        open.map(|_| self.heard + TIME_TO_END_LINE).filter(|&time| time > now && !has_exited)
    }
}

impl<'a> Lines<'a> {
    pub fn new(job: Job, owner: Owner, log: PathBuf, signals: &'a Signals) -> Self {
        let reported = (evaluations(job.monitor()), Instant::now());
        Self { job, owner, log, signals, out: BackgroundWriter::new(io::stdout()), echo: None, reported }
    }

    /// `exit` is how the screen closed, if there was one. Returns the status to exit with.
    pub fn finish(mut self, exit: Option<Exit>) -> u8 {
        let is_guarded_on = exit.is_none() || (exit == Some(Exit::TerminalGone) && self.owner == Owner::User);
        if exit.is_none() {
            self.out.line(&self.greeting());
            self.echo = Some(Echo { shown: String::new(), heard: Instant::now() });
        }
        let own_status = match (exit, self.job.trainer_mut()) {
            _ if is_guarded_on => monitor::run(&mut self),
            (Some(Exit::Signal(status)), _) => status,
            (_, Some(trainer)) => {
                while trainer.status().is_some() && trainer.read_output(|_| {}) {}
                trainer.transcript().last_lines(LAST_LINES).iter().for_each(|line| self.out.line(line));
                0
            }
            (_, None) => 0,
        };
        let (status, fatal_signal) = self.job.trainer().map(|it| (it.status(), it.fatal_signal())).unwrap_or_default();
        match status {
            Some(_) => self.sum_up(),
            None if self.owner == Owner::Demo => self.job.trainer_mut().into_iter().for_each(Trainer::kill),
            None => self.hand_over(),
        }
        let last = self.job.close();
        guard::tell(self.job.monitor(), last, &self.out);
        self.out.drain(TIME_TO_FLUSH);
        // A shell ends a loop at Ctrl-C only if its command died of it.
        fatal_signal.filter(|_| is_guarded_on).into_iter().for_each(process::die_of);
        status.unwrap_or(own_status)
    }

    fn greeting(&self) -> String {
        let (monitor, settings) = (self.job.monitor(), self.job.monitor().settings());
        let (rule, is_armed) = match only(monitor) {
            Some(watch) => (watch.rule(), !matches!(watch.arming(), Arming::Off | Arming::Refused(_))),
            None => (&settings.rule, settings.rule.can_fire()),
        };
        format!(
            "watching {}: {}; {}; the trainer is process {}",
            text::path(&self.log),
            rule.describe(),
            if is_armed { "armed" } else { "nothing will be stopped" },
            self.job.trainer().map_or(0, Trainer::id)
        )
    }

    fn sum_up(&self) {
        let is_deleted = |watch: &Status| watch.is_found() && watch.is_missing();
        let usable: Vec<_> =
            self.job.monitor().shown().filter(|watch| watch.emptiness().is_none() && !is_deleted(watch)).collect();
        let lines = match usable[..] {
            [] => {
                vec!["The trainer logged no metrics, so nothing was judged; see stopwatch-tui run --help.".to_owned()]
            }
            [only] if !report::contenders(only).any(|run| run.is_trial()) => summary::one(only).split_off(1),
            _ => summary::many(&usable),
        };
        self.out.line("");
        lines.iter().for_each(|line| self.out.line(line));
        if let Some(trainer) = self.job.trainer().filter(|_| self.owner == Owner::User) {
            self.out.line(&format!("  output    {}", text::path(trainer.output())));
            let log = shlex::try_quote(&text::path(&self.log)).unwrap_or_default().into_owned();
            self.out.line(&format!("  open it   stopwatch-tui {log}"));
        }
    }

    fn hand_over(&self) {
        let (monitor, Some(trainer)) = (self.job.monitor(), self.job.trainer()) else { return };
        let mut settings = monitor.settings().clone();
        // Only a parent can be sure of its child's number, but no new evaluation comes from a dead one.
        let signal = only(monitor).and(trainer.unsent_signal()).map(|(signal, pid)| format!("kill -{signal} {pid}"));
        settings.stop_config.command =
            signal.into_iter().chain(settings.stop_config.command).reduce(|first, second| format!("{first}; {second}"));
        let policy = only(monitor).map_or(settings.policy(), |watch| watch.policy().clone());
        let command = guard::command(&policy, std::slice::from_ref(&self.log), &settings);
        self.out.line(&format!(
            "The trainer runs on as process {}, and nothing guards it now. Its output is in {}",
            trainer.id(),
            text::path(trainer.output())
        ));
        self.out.line(&format!("  to watch it: {}", command.replacen(" guard", "", 1)));
        if policy.rule.can_fire() {
            self.out.line(&format!("  to guard it: {command}"));
        }
    }

    fn progress(&mut self) -> Option<String> {
        let evaluations = evaluations(self.job.monitor());
        if evaluations == self.reported.0 || (self.reported.0 > 0 && self.reported.1.elapsed() < REPORT_EVERY) {
            return None;
        }
        self.reported = (evaluations, Instant::now());
        let run = report::all_runs(only(self.job.monitor())?).last()?;
        let (place, what) = summary::evaluation(&run.verdict, &run.verdict.detector()?)?;
        Some(
            format!("[stopwatch] {} {place}: {} {what}", run.run_name(), run.verdict.metric()?)
                .replacen("]  ", "] ", 1),
        )
    }
}

/// The log, unless a folder of them is watched.
fn only(monitor: &Monitor) -> Option<Status<'_>> {
    monitor.folders().is_empty().then(|| monitor.status(0))
}

fn evaluations(monitor: &Monitor) -> usize {
    only(monitor).and_then(Status::latest).map_or(0, |verdict| verdict.evaluations())
}

impl Front for Lines<'_> {
    type Exit = u8;

    fn monitor(&mut self) -> &mut Monitor {
        self.job.monitor_mut()
    }

    fn turn(&mut self, is_changed: bool) -> ControlFlow<u8, Option<Instant>> {
        let now = self.job.monitor().now().instant();
        while let Some((signal, trainer)) = self.signals.take().zip(self.job.trainer_mut()) {
            match signal {
                Signal::Quit(status) if self.owner == Owner::Demo || trainer.status().is_some() => {
                    return Break(status);
                }
                Signal::HangUp if self.owner == Owner::Demo => return Break(0),
                Signal::Quit(status) => trainer.pass(i32::from(status) - 128, now),
                Signal::User(number) => trainer.pass(number, now),
                Signal::Suspend => trainer.suspend(),
                Signal::HangUp | Signal::Continued => {}
            }
        }
        let events = self.job.tend(is_changed);
        let echo = self.echo.as_mut().zip(self.job.trainer_mut());
        let more = echo.and_then(|(echo, trainer)| echo.pass_on(trainer, &self.out));
        let progress = self.progress();
        if progress.is_some() || !events.is_empty() {
            self.echo.iter_mut().for_each(|echo| echo.interrupt(&self.out));
        }
        progress.iter().for_each(|line| self.out.line(line));
        guard::tell(self.job.monitor(), events, &self.out);
        let has_exited = self.job.trainer().is_none_or(|trainer| trainer.status().is_some());
        self.echo.take_if(|_| has_exited && more.is_none());
        if has_exited && self.echo.is_none() && !self.job.monitor().statuses().any(Status::is_running_command) {
            return Break(0);
        }
        Continue(more.into_iter().chain(self.job.due()).min())
    }
}
