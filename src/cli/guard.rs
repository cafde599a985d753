//! `guard`: the watch without a screen.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

use super::args::Guard;
use super::settings::{Armer, File};
use super::{FAILURE, Usage, open_live, refuse_unreadable};
use crate::control::{Arming, Event, JobEnd, Kind, Level, Policy};
use crate::duty::{Alerts, Duty, Happening};
use crate::job::Job;
use crate::monitor::{self, Front, Monitor, Needs, Settings, Status};
use crate::process::{BackgroundWriter, Signal, Signals};
use crate::text;
use crate::verdict::Diagnostic;

/// A doubt about the metric may pass with the next row, which is often only a moment behind.
const TIME_TO_CLEAR: Duration = Duration::from_secs(1);
pub const TIME_TO_FLUSH: Duration = Duration::from_secs(5);

/// The command that guards these logs under this rule.
pub fn command(Policy { rule, overrides: given }: &Policy, logs: &[PathBuf], settings: &Settings) -> String {
    let stop_config = &settings.stop_config;
    let mut flags: Vec<_> = rule.flags().into_iter().filter(|(_, value)| !value.is_empty()).collect();
    let others = [
        ("metric", given.metric.clone()),
        ("mode", given.mode.map(|mode| mode.name().to_owned())),
        ("train", given.train.clone()),
        ("x", given.x.clone()),
        ("by", given.by.clone()),
        ("pattern", settings.pattern.as_ref().map(ToString::to_string)),
        ("stop-content", stop_config.content.clone()),
        ("on-stop", stop_config.command.clone()),
    ];
    flags.extend(others.into_iter().filter_map(|(flag, value)| Some((flag, value?))));
    flags.extend(stop_config.files.iter().map(|file| ("stop-file", file.to_string_lossy().into_owned())));
    let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let flags = flags
        .into_iter()
        .map(|(flag, value)| match flag {
            "auto" | "prune" => format!("--{flag}"),
            _ => format!("--{flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quote(&value)),
        })
        .chain(given.trust_curve.then(|| "--trust-curve".to_owned()));
    let logs = logs.iter().map(|log| quote(&log.to_string_lossy()));
    ["stopwatch-tui guard".to_owned()].into_iter().chain(logs).chain(flags).collect::<Vec<_>>().join(" ")
}

/// Prints what has happened, a line each.
pub fn tell(monitor: &Monitor, events: Vec<Happening>, out: &BackgroundWriter) {
    // Why a guard gave up is said as its error.
    for (at, event) in events.into_iter().filter(|(_, event)| !matches!(event, Event::GaveUp(_))) {
        let level = if event.level() == Level::Warning { "warning: " } else { "" };
        out.line(&format!("{}: {level}{event}", at.map_or("stopwatch-tui".to_owned(), |at| monitor.status(at).name())));
    }
}

fn in_vain(watch: Status) -> Option<String> {
    match (watch.arming(), watch.problem()) {
        (_, Some(problem)) if watch.log().is_full() => Some(format!("{} {problem}", watch.name())),
        (Arming::Refused(why), _) if !watch.is_dormant() && !why.may_pass() => {
            Some(format!("cannot guard {}: {why}", watch.name()))
        }
        _ => None,
    }
}

pub fn guard(file: &File, args: Guard) -> Result<u8> {
    let settings = file.settings(args.judging, args.stopping, Armer::FlagsOrFile)?.needing(Needs::VerdictAndTimes);
    if !settings.rule.can_fire() {
        bail!(Usage("guard needs a patience: pass --patience N (or --auto, --prune, --adaptive, --target or --diverge), or set one in stopwatch.toml".to_owned()));
    }
    let alerts = Alerts::new(args.alerting.receivers()?, &args.logs.paths[0]);
    let mut monitor = open_live(&args.logs.paths, settings)?;
    // SIGHUP is caught, so a guard outlives the shell that started it.
    let signals = Signals::listen(monitor.waker())?;
    monitor.catch_up();
    refuse_unreadable(&monitor)?;
    if let Some(why) = monitor.shown().find_map(in_vain) {
        bail!("{why}");
    }
    let mut duty = Duty::new(&monitor, Kind::Guard, None, alerts);
    duty.begin(&mut monitor);
    let out = BackgroundWriter::new(io::stderr());
    let names: Vec<_> = args.logs.paths.iter().map(|path| text::path(path)).collect();
    let target = match monitor.shown().collect::<Vec<_>>()[..] {
        [only] => only.stop_paths(None).next().map(|path| {
            let bags = if only.log().has_bags() { ".NAME" } else { "" };
            let missing = if only.is_missing() { "; the log is not there yet" } else { "" };
            format!("; stops with {}{bags}{missing}", text::path(&path))
        }),
        ref all => Some(format!("; {}", text::count(all.len(), "log"))),
    };
    out.line(&format!(
        "watching {}: {}{}",
        names.join(", "),
        monitor.shown().find(|watch| !watch.is_found()).map_or(&monitor.settings().rule, Status::rule).describe(),
        target.unwrap_or_default()
    ));
    let (job, started) = (Job::new(monitor, Some(duty)), Instant::now());
    let mut guard = Guarding { job, signals, out, timeout: args.timeout, started, in_vain_since: None };
    let outcome = monitor::run(&mut guard);
    // A refusal has had its own alert.
    if let (Err(why), None) = (&outcome, guard.in_vain_since) {
        guard.job.announce(Event::GaveUp(why.to_string()));
    }
    let last = guard.job.close();
    tell(guard.job.monitor(), last, &guard.out);
    guard.out.drain(TIME_TO_FLUSH);
    outcome
}

struct Guarding {
    job: Job,
    signals: Signals,
    out: BackgroundWriter,
    timeout: Option<Duration>,
    started: Instant,
    in_vain_since: Option<Instant>,
}

fn has_crashed(watch: Status) -> bool {
    matches!(watch.job_end(), Some(JobEnd::Crashed { .. }))
}

impl Guarding {
    /// Whether more runs may turn up in one of its folders.
    fn awaits_runs(&self) -> bool {
        let monitor = self.job.monitor();
        monitor.folders().iter().any(|folder| !monitor.has_whole_of(folder))
    }

    fn status(&self) -> u8 {
        let has_failed = |watch: Status| watch.has_failed_command() || has_crashed(watch);
        if self.job.monitor().shown().any(has_failed) { FAILURE } else { 0 }
    }

    /// The exit status, once no log needs a guard. With `--timeout`, a job that crashed has that long to come back.
    fn finish(&self) -> Option<u8> {
        let monitor = self.job.monitor();
        let is_settled = |watch: Status| !watch.is_loading() && !watch.is_running_command();
        let is_needed = |watch: Status| watch.needs_guard() || (self.timeout.is_some() && has_crashed(watch));
        monitor.shown().next()?;
        if self.awaits_runs() || monitor.shown().any(is_needed) || !monitor.statuses().all(is_settled) {
            return None;
        }
        for watch in monitor.shown().filter(|watch| !watch.log().processes().declared().is_empty()) {
            let advice = if has_crashed(watch) {
                "to wait for a restart, pass --timeout"
            } else {
                "to guard several, watch their folder"
            };
            self.out.line(&format!("{}: a trainer that starts later is not guarded; {advice}", watch.name()));
        }
        let is_unheard = |watch: &Status| watch.is_stop_asked() && !watch.is_over() && !watch.listening().is_sure();
        for watch in monitor.shown().filter(is_unheard) {
            self.out.line(&format!("{}: warning: {}", watch.name(), Diagnostic::MayNotListen));
        }
        Some(self.status())
    }

    /// Fails once the only log cannot be guarded, or says when it may. One run's trouble must not leave others unguarded.
    fn give_up(&mut self, now: Instant) -> Result<Option<Instant>> {
        let mut shown = self.job.monitor().shown();
        let (Some(only), None, false) = (shown.next(), shown.next(), self.awaits_runs()) else { return Ok(None) };
        refuse_unreadable(self.job.monitor())?;
        let why = in_vain(only);
        self.in_vain_since = why.as_ref().map(|_| self.in_vain_since.unwrap_or(now));
        match (why, self.in_vain_since.map(|since| since + TIME_TO_CLEAR)) {
            (Some(why), Some(time)) if now >= time => Err(anyhow!(why)),
            (_, time) => Ok(time),
        }
    }

    /// When `--timeout` runs out.
    fn deadline(&self) -> Option<Instant> {
        let timeout = self.timeout?;
        Some(self.job.monitor().census().last_evaluation().unwrap_or(self.started) + timeout)
    }

    fn time_out(&self) -> Result<u8> {
        let (monitor, time) = (self.job.monitor(), text::duration(self.timeout.unwrap_or_default().as_secs_f64()));
        let unfinished = monitor
            .shown()
            .find(|watch| watch.is_unfinished() || (!watch.is_found() && watch.needs_guard() && !watch.has_grown()));
        if unfinished.is_none() && monitor.shown().next().is_some() {
            self.out.line(&format!(
                "no evaluation for {time}, and no run is unfinished; one that starts later is not guarded"
            ));
            return Ok(self.status());
        }
        let job = unfinished.filter(|watch| watch.is_found()).map_or("the job".to_owned(), Status::name);
        bail!(
            "timed out: no evaluation for {time}, and nothing guards {job} now; check the trainer, or raise --timeout"
        )
    }
}

impl Front for Guarding {
    type Exit = Result<u8>;

    fn monitor(&mut self) -> &mut Monitor {
        self.job.monitor_mut()
    }

    fn turn(&mut self, is_changed: bool) -> ControlFlow<Result<u8>, Option<Instant>> {
        let events = self.job.tend(is_changed);
        tell(self.job.monitor(), events, &self.out);
        if let Some(status) = self.finish() {
            return Break(Ok(status));
        }
        let (now, deadline) = (self.job.monitor().now().instant(), self.deadline());
        match (self.give_up(now), self.signals.take()) {
            (Err(error), _) => Break(Err(error)),
            _ if deadline.is_some_and(|deadline| now >= deadline) => Break(self.time_out()),
            (_, Some(Signal::Quit(status))) => Break(Ok(status)),
            (Ok(give_up), _) => Continue([give_up, deadline, self.job.due()].into_iter().flatten().min()),
        }
    }
}
