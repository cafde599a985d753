//! `--signal`: sent once for a stopped log, to its own trainer, and not while that writes a checkpoint.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use rustc_hash::FxHashSet;

use super::family::{Family, written_by};
use super::passing::Reach;
use super::signals;
use crate::control::Event;
use crate::host::Process;
use crate::monitor::{Activity, Monitor, Shape, Status};
use crate::naming::is_in;

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// A save follows its evaluation within the first of these. Between the files of one, there may be the second.
const QUIET: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// A trainer that saves all the time gets the shorter pause after this long, and no more waiting after that long.
const TIME_TO_HURRY: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// A file that is open and has not been written for this long is only being held.
const AT_REST: Duration = Duration::from_secs(10);
const NO_CHECKPOINTS: &str = "log txt out err jsonl ndjson csv tsv wandb db db-wal db-shm sqlite lock";

struct Waiting {
    watch: usize,
    trainer: Process,
    /// It, and all below it.
    family: Family,
    since: Instant,
    /// When it was last seen to write a checkpoint.
    wrote: Option<Instant>,
}

pub struct StopSignal {
    number: i32,
    /// The watches whose stop has been seen to.
    served: FxHashSet<usize>,
    waiting: Vec<Waiting>,
}

impl StopSignal {
    pub fn new(number: i32) -> Self {
        Self { number, served: FxHashSet::default(), waiting: Vec::new() }
    }

    pub fn number(&self) -> i32 {
        self.number
    }

    /// Its number, unless it has been sent for this watch.
    pub fn unsent(&self, watch: usize) -> Option<i32> {
        let is_sent = self.served.contains(&watch) && self.waiting.iter().all(|waiting| waiting.watch != watch);
        if is_sent { None } else { Some(self.number) }
    }

    pub fn due(&self, now: Instant) -> Option<Instant> {
        if self.waiting.is_empty() { None } else { Some(now + LOOK_EVERY) }
    }

    /// `root` is the command's process. Returns what has happened, and to which watch.
    pub fn tend(&mut self, monitor: &Monitor, root: u32) -> Vec<(usize, Event)> {
        let (now, mut events) = (monitor.now().instant(), Vec::new());
        // A stop that is withdrawn in time sends nothing. A shell's passing child was not the trainer.
        let is_void = |waiting: &mut Waiting| {
            !monitor.status(waiting.watch).is_stop_asked()
                || !waiting.trainer.is_alive()
                || (waiting.trainer.pid != root && Family::is_bystander(waiting.trainer.pid))
        };
        for void in self.waiting.extract_if(.., is_void) {
            let watch = monitor.status(void.watch);
            if !watch.is_stop_asked()
                || (!watch.is_found() && now < void.since + QUIET[0] && Family::is_shell(root, &void.trainer))
            {
                self.served.remove(&void.watch);
            }
        }
        for (at, watch) in monitor.statuses().enumerate().filter(|(_, watch)| watch.is_stop_asked()) {
            if self.served.insert(at) {
                match trainer_of(monitor, watch, &Family::of(root)) {
                    Some(trainer) => {
                        let family = Family::of(trainer.pid);
                        self.waiting.push(Waiting { watch: at, trainer, family, since: now, wrote: None });
                    }
                    None if watch.is_over() => {}
                    None => {
                        events.push((at, Event::SignalFailed("its process cannot be told from the others".to_owned())))
                    }
                }
            }
        }
        for waiting in &mut self.waiting {
            let log = monitor.status(waiting.watch).files();
            let mut files = waiting.family.members().iter().flat_map(written_by);
            if files.any(|file| is_checkpoint(&file, &log)) && waiting.wrote.replace(now).is_none() {
                events.push((waiting.watch, Event::SignalDelayed));
            }
        }
        for Waiting { watch, trainer, .. } in
            self.waiting.extract_if(.., |waiting| is_ripe(waiting.since, waiting.wrote, now))
        {
            let failed = |error| Event::SignalFailed(format!("process {}: {error}", trainer.pid));
            events.push((
                watch,
                signals::send(trainer.pid, self.number, Reach::Process).map_or_else(failed, Event::Signalled),
            ));
        }
        events
    }
}

fn is_ripe(since: Instant, wrote: Option<Instant>, now: Instant) -> bool {
    let quiet = match wrote {
        None => QUIET[0],
        Some(_) if now < since + TIME_TO_HURRY => QUIET[1],
        Some(_) => LOOK_EVERY,
    };
    now >= wrote.unwrap_or(since) + quiet || now >= since + LONGEST_WAIT
}

fn is_checkpoint(file: &Path, log: &[&Path]) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_log = is_in(NO_CHECKPOINTS, name.rsplit('.').next().unwrap_or_default())
        || name.contains("tfevents")
        || log.iter().any(|log| log.file_name() == file.file_name());
    let is_in_use = |file: std::fs::Metadata| {
        file.is_file() && file.modified().is_ok_and(|written| written.elapsed().unwrap_or_default() < AT_REST)
    };
    !is_log && !file.starts_with("/proc") && !name.starts_with("torch_") && file.metadata().is_ok_and(is_in_use)
}

/// Among several runs, only one that is sure to be this log's alone.
fn trainer_of(monitor: &Monitor, watch: Status, family: &Family) -> Option<Process> {
    let folder = monitor.folders().first().map(AsRef::as_ref);
    let known = |watch: Status| {
        let writer = || family.writer_of(watch.path(), &watch.files(), folder).map(|writer| writer.pid);
        watch.process().and_then(|declared| family.head_of(declared.pid)).or_else(|| family.head_of(writer()?))
    };
    let trainers = family.trainers();
    // Any job may log to a database, and nothing in it says which process a run is.
    if watch.shape() == Shape::InDatabase {
        let is_rival = |other: Status| other.path() != watch.path() && other.has_grown() && other.is_unfinished();
        let is_ours = (watch.is_new() || watch.is_picked()) && !watch.is_over() && !monitor.shown().any(is_rival);
        return trainers.first().copied().filter(|_| is_ours && trainers.len() == 1).cloned();
    }
    if folder.is_none() {
        return known(watch).or(trainers.first().copied()).cloned();
    }
    let is_rival = |other: &Status| {
        other.path().parent() != watch.path().parent().filter(|&own| Some(own) != folder)
            && other.path() != watch.path()
            && !other.path().starts_with(watch.path())
            && !watch.path().starts_with(other.path())
            && other.is_unfinished()
    };
    let rivals: Vec<_> = monitor.shown().filter(is_rival).collect();
    if let Some(trainer) = known(watch) {
        return rivals.into_iter().all(|rival| known(rival) != Some(trainer)).then(|| trainer.clone());
    }
    // One that began after the log's last row is the next run's.
    let written = watch.source().modified?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs();
    let is_alone = rivals
        .iter()
        .all(|rival| rival.activity() != Activity::Live || rival.source().modified < watch.source().modified);
    match trainers[..] {
        [only] if is_alone && only.started <= written && !watch.is_over() => Some(only.clone()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signal_waits_for_a_save_but_not_for_ever() {
        let since = Instant::now();
        let at = |seconds: f64| since + Duration::from_secs_f64(seconds);
        for (wrote, now, wanted) in [
            (None, 0.1, false),
            (None, 0.3, true),
            (Some(2.0), 2.5, false),
            (Some(2.0), 3.0, true),
            (Some(30.0), 30.0, false),
            (Some(30.0), 30.1, true),
            (Some(120.0), 120.0, true),
        ] {
            assert_eq!(is_ripe(since, wrote.map(at), at(now)), wanted, "wrote at {wrote:?}, now {now}");
        }
    }
}
