//! `guard`: the watch without a screen.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::args::Guard;
use super::settings::{Armer, File};
use super::{FAILURE, Usage, open_live, refuse_unreadable};
use crate::monitor::{Arming, Level, Monitor, Needs, Settings, Watch};
use crate::process::{BackgroundWriter, Signal, Signals};
use crate::rule::Rule;
use crate::store::Overrides;
use crate::text;

/// A doubt may pass with the next row, which is often only a moment behind.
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
        ("pattern", settings.decoding.pattern.as_ref().map(ToString::to_string)),
        ("stop-content", stop_config.content.clone()),
        ("on-stop", stop_config.command.clone()),
    ];
    flags.extend(others.into_iter().filter_map(|(flag, value)| Some((flag, value?))));
    flags.extend(stop_config.files.iter().map(|file| ("stop-file", file.to_string_lossy().into_owned())));
    let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let flags = flags
        .into_iter()
        .map(|(flag, value)| format!("--{flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quote(&value)));
    let logs = logs.iter().map(|log| quote(&log.to_string_lossy()));
    ["stopwatch-tui guard".to_owned()].into_iter().chain(logs).chain(flags).collect::<Vec<_>>().join(" ")
}

/// Says what the watches have to tell, and what is wrong with them, each once.
#[derive(Default)]
pub struct Narrator {
    /// For each watch, the trouble last reported and when it began.
    troubles: Vec<Option<(String, Instant)>>,
    /// For each watch, the last arrival after which a silence was reported.
    silences: Vec<Option<Instant>>,
}

impl Narrator {
    pub fn tell(&mut self, monitor: &mut Monitor, started: Instant, out: &BackgroundWriter) {
        let now = Instant::now();
        self.troubles.resize(monitor.watches.len(), None);
        self.silences.resize(monitor.watches.len(), None);
        for ((watch, trouble), silence) in monitor.watches.iter_mut().zip(&mut self.troubles).zip(&mut self.silences) {
            if !watch.is_shown() || !watch.feed.is_caught_up {
                continue;
            }
            let found = Self::trouble(watch);
            if found.as_ref() != trouble.as_ref().map(|(text, _)| text) {
                found.iter().for_each(|text| watch.journal.add(Level::Warning, text));
                *trouble = found.map(|text| (text, now));
            }
            let last = watch.last_evaluation().unwrap_or(started);
            let quiet = now.saturating_duration_since(last).as_secs_f64();
            if *silence != Some(last) && quiet > 60.0 && quiet > watch.stall_seconds() && !is_done(watch) {
                watch.journal.add(
                    Level::Warning,
                    format!("no evaluation for {}; is the trainer alive, and flushing its log?", text::duration(quiet)),
                );
                *silence = Some(last);
            }
            if watch.journal.has_unread() {
                let name = watch.name();
                for entry in watch.journal.take_unread() {
                    out.line(&format!(
                        "{name}: {}{}",
                        if entry.level == Level::Warning { "warning: " } else { "" },
                        entry.text
                    ));
                }
            }
        }
    }

    fn trouble(watch: &Watch) -> Option<String> {
        match watch.arming() {
            _ if watch.problem.is_some() => watch.problem.clone(),
            Arming::Refused(why) => Some(format!("not armed: {why}")),
            _ if let Some(deafness) = watch.deafness() => Some(deafness),
            // The nearest names change as the log grows, and would be told again each time.
            Arming::Waiting if watch.log().catalog.candidates().is_empty() && watch.log().records < 2 => None,
            Arming::Waiting => watch.missing_names().map(|missing| format!("waiting: it {missing}")),
            Arming::On => {
                watch.latest()?.caution().or_else(|| watch.missing_names().filter(|_| watch.journal.evaluations > 1))
            }
            Arming::Off => None,
        }
    }

    /// How long a watch has had the trouble that it has now.
    fn troubled_since(&self, at: usize) -> Option<Instant> {
        self.troubles.get(at)?.as_ref().map(|(_, since)| *since)
    }
}

/// Whether the job was stopped, or ended, while it was watched.
fn is_done(watch: &Watch) -> bool {
    let is_stopped = watch.stops.is_asked();
    (is_stopped || watch.has_ended || (watch.is_found && watch.feed.is_missing) || watch.is_pipe_closed())
        && watch.stops.failure().is_none()
}

fn in_vain(watch: &Watch) -> Option<String> {
    match watch.arming() {
        _ if watch.log().is_full => watch.problem.as_ref().map(|problem| format!("{} {problem}", watch.name())),
        Arming::Refused(why) => Some(format!("cannot guard {}: {why}", watch.name())),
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
    let signals = Signals::listen(monitor.waker.clone())?;
    monitor.poll();
    monitor.catch_up();
    refuse_unreadable(&monitor)?;
    if let Some(why) = monitor.shown().find_map(in_vain) {
        bail!("{why}");
    }
    let out = BackgroundWriter::new(io::stderr());
    let names: Vec<_> = args.logs.paths.iter().map(|path| text::path(path)).collect();
    let target = match monitor.shown().collect::<Vec<_>>()[..] {
        [only] => only.stops.files.paths(None).next().map(|path| {
            format!("; stops with {}{}", text::path(&path), if only.log().has_bags() { ".NAME" } else { "" })
        }),
        ref all => Some(format!("; {}", text::count(all.len(), "log"))),
    };
    out.line(&format!(
        "watching {}: {}{}",
        names.join(", "),
        monitor.settings.rule.describe(),
        target.unwrap_or_default()
    ));
    let outcome = keep_watch(&mut monitor, args.timeout, &signals, &out);
    out.drain(TIME_TO_FLUSH);
    outcome
}

fn keep_watch(
    monitor: &mut Monitor,
    timeout: Option<Duration>,
    signals: &Signals,
    out: &BackgroundWriter,
) -> Result<u8> {
    let (started, mut narrator) = (Instant::now(), Narrator::default());
    loop {
        // Taken before the poll: a pipe that has closed by now has been read to its end after it.
        let is_closed = monitor.watches.iter().map(Watch::is_pipe_closed).collect::<Vec<_>>();
        if is_closed.contains(&true) {
            monitor.waker.wake_for_everything();
        }
        monitor.poll();
        narrator.tell(monitor, started, out);
        let (now, shown) = (Instant::now(), monitor.shown().count());
        let is_settled =
            monitor.is_caught_up() && monitor.watches.iter().all(|watch| !watch.stops.is_running_command());
        if shown > 0
            && is_settled
            && monitor.shown().all(is_done)
            && monitor.watches.iter().map(Watch::is_pipe_closed).eq(is_closed)
        {
            monitor
                .shown()
                .filter(|watch| watch.stops.standing(None).is_none())
                .for_each(|watch| out.line(&format!("{}: ended", watch.name())));
            if !monitor.folders.is_empty() {
                out.line("every run in the folder is done; one that starts later is not guarded");
            }
            return Ok(if monitor.shown().any(|watch| watch.stops.has_failed_command) { FAILURE } else { 0 });
        }
        // One run's trouble must not leave the others unguarded.
        let mut give_up = None;
        if let Some(at) = monitor.watches.iter().position(Watch::is_shown).filter(|_| shown == 1) {
            refuse_unreadable(monitor)?;
            let why = in_vain(&monitor.watches[at]);
            give_up = why.as_ref().and(narrator.troubled_since(at)).map(|since| since + TIME_TO_CLEAR);
            if let Some(why) = why.filter(|_| give_up.is_some_and(|time| now >= time)) {
                bail!("{why}");
            }
        }
        let last = monitor.watches.iter().filter_map(Watch::last_evaluation).max().unwrap_or(started);
        if let Some(timeout) = timeout.filter(|&timeout| now >= last + timeout) {
            bail!(
                "timed out: no evaluation for {}, and nothing guards the job now; check the trainer, or raise --timeout",
                text::duration(timeout.as_secs_f64())
            );
        }
        if let Some(Signal::Quit(status)) = signals.take() {
            return Ok(status);
        }
        monitor.wait(give_up.into_iter().chain(timeout.map(|timeout| last + timeout)).min());
    }
}
