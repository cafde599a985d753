//! `guard`: the watch without a screen.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

use super::args::Guard;
use super::settings::{Armer, File};
use super::{FAILURE, Usage, open_live, refuse_unreadable};
use crate::control::{Arming, Level};
use crate::monitor::{self, Front, Monitor, Needs, Settings, Status};
use crate::naming::Overrides;
use crate::process::{BackgroundWriter, Signal, Signals};
use crate::rule::Rule;
use crate::text;

/// A doubt about the metric may pass with the next row, which is often only a moment behind.
const TIME_TO_CLEAR: Duration = Duration::from_secs(1);
pub const TIME_TO_FLUSH: Duration = Duration::from_secs(5);

/// The command that guards these logs under this rule.
pub fn command(rule: &Rule, given: &Overrides, logs: &[PathBuf], settings: &Settings) -> String {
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
        .map(|(flag, value)| format!("--{flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quote(&value)))
        .chain(given.trust_curve.then(|| "--trust-curve".to_owned()));
    let logs = logs.iter().map(|log| quote(&log.to_string_lossy()));
    ["stopwatch-tui guard".to_owned()].into_iter().chain(logs).chain(flags).collect::<Vec<_>>().join(" ")
}

/// Prints what has happened, a line each.
pub fn tell(monitor: &mut Monitor, out: &BackgroundWriter) {
    for (at, event) in monitor.take_events() {
        let level = if event.level() == Level::Warning { "warning: " } else { "" };
        out.line(&format!("{}: {level}{event}", monitor.status(at).name()));
    }
}

fn in_vain(watch: Status) -> Option<String> {
    match (watch.arming(), watch.problem()) {
        (_, Some(problem)) if watch.log().is_full() => Some(format!("{} {problem}", watch.name())),
        (Arming::Refused(why), _) => Some(format!("cannot guard {}: {why}", watch.name())),
        _ => None,
    }
}

pub fn guard(file: &File, args: Guard) -> Result<u8> {
    let settings = file.settings(args.judging, args.stopping, Armer::FlagsOrFile)?.needing(Needs::VerdictAndTimes);
    if !settings.rule.can_fire() {
        bail!(Usage("guard needs a patience: pass --patience N (or --adaptive, --target or --diverge), or set one in stopwatch.toml".to_owned()));
    }
    let mut monitor = open_live(&args.logs.paths, settings)?;
    // SIGHUP is caught, so a guard outlives the shell that started it.
    let signals = Signals::listen(monitor.waker())?;
    monitor.catch_up();
    refuse_unreadable(&monitor)?;
    if let Some(why) = monitor.shown().find_map(in_vain) {
        bail!("{why}");
    }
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
        monitor.settings().rule.describe(),
        target.unwrap_or_default()
    ));
    let mut guard =
        Guarding { monitor, signals, out, timeout: args.timeout, started: Instant::now(), in_vain_since: None };
    let outcome = monitor::run(&mut guard);
    guard.out.drain(TIME_TO_FLUSH);
    outcome
}

struct Guarding {
    monitor: Monitor,
    signals: Signals,
    out: BackgroundWriter,
    timeout: Option<Duration>,
    started: Instant,
    in_vain_since: Option<Instant>,
}

impl Guarding {
    /// The exit status, once no log needs a guard.
    fn finish(&self) -> Option<u8> {
        let is_settled = |watch: Status| !watch.is_loading() && !watch.is_running_command();
        self.monitor.shown().next()?;
        if self.monitor.shown().any(Status::needs_guard) || !self.monitor.statuses().all(is_settled) {
            return None;
        }
        let unstopped = self.monitor.shown().filter(|watch| watch.standing(None).is_none());
        unstopped.for_each(|watch| self.out.line(&format!("{}: ended", watch.name())));
        if !self.monitor.folders().is_empty() {
            self.out.line("every run in the folder is done; one that starts later is not guarded");
        }
        Some(if self.monitor.shown().any(Status::has_failed_command) { FAILURE } else { 0 })
    }

    /// Fails once the only log cannot be guarded, or says when it may. One run's trouble must not leave others unguarded.
    fn give_up(&mut self, now: Instant) -> Result<Option<Instant>> {
        let mut shown = self.monitor.shown();
        let (Some(only), None) = (shown.next(), shown.next()) else { return Ok(None) };
        refuse_unreadable(&self.monitor)?;
        let why = in_vain(only);
        self.in_vain_since = why.as_ref().map(|_| self.in_vain_since.unwrap_or(now));
        match (why, self.in_vain_since.map(|since| since + TIME_TO_CLEAR)) {
            (Some(why), Some(time)) if now >= time => Err(anyhow!(why)),
            (_, time) => Ok(time),
        }
    }

    /// Fails once `--timeout` has passed, or says when it will.
    fn time_out(&self, now: Instant) -> Result<Option<Instant>> {
        let Some(timeout) = self.timeout else { return Ok(None) };
        let last = self.monitor.statuses().filter_map(Status::last_evaluation).max().unwrap_or(self.started);
        if now >= last + timeout {
            bail!(
                "timed out: no evaluation for {}, and nothing guards the job now; check the trainer, or raise --timeout",
                text::duration(timeout.as_secs_f64())
            );
        }
        Ok(Some(last + timeout))
    }
}

impl Front for Guarding {
    type Exit = Result<u8>;

    fn monitor(&mut self) -> &mut Monitor {
        &mut self.monitor
    }

    fn turn(&mut self, _: bool) -> ControlFlow<Result<u8>, Option<Instant>> {
        tell(&mut self.monitor, &self.out);
        if let Some(status) = self.finish() {
            return Break(Ok(status));
        }
        let now = self.monitor.now().instant();
        match (self.give_up(now), self.time_out(now), self.signals.take()) {
            (Err(error), ..) | (_, Err(error), _) => Break(Err(error)),
            (.., Some(Signal::Quit(status))) => Break(Ok(status)),
            (Ok(give_up), Ok(time_out), _) => Continue(give_up.into_iter().chain(time_out).min()),
        }
    }
}
