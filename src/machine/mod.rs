//! Measures the trainers that run on this host. All that asks the kernel or the driver is on other threads.

mod gpus;
mod idle;
mod processes;
mod worker;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::control::{GpuReadings, Readings};
use crate::monitor::{Activity, Monitor, Status};
use gpus::Gpu;
use idle::{Idleness, Tenancy};
use processes::{Clue, Found, Sampler};
use worker::Worker;

/// How often to look: for a screen or a GPU that seems idle, and for a record alone.
const OFTEN: Duration = Duration::from_secs(2);
const SELDOM: Duration = Duration::from_secs(15);
/// A driver that takes this long is said to be silent, and its last answer is dropped.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);
const MOST_TRAINERS: usize = 64;

/// Who wants readings.
#[derive(Clone, Copy)]
pub struct Demand {
    /// The watch that is on a screen.
    pub shown: Option<usize>,
    /// A record is kept, for screens elsewhere and for alerts.
    pub is_recorded: bool,
    /// The command that we started, while it runs.
    pub child: Option<u32>,
}

type ProcessWorker = Worker<Vec<(usize, Clue)>, Vec<(usize, Option<Found>)>>;

#[derive(Default)]
pub struct Meter {
    /// Neither is started until there is something to ask.
    processes: Option<ProcessWorker>,
    driver: Option<Worker<(), Vec<Gpu>>>,
    gpus: Vec<Gpu>,
    /// By the numbers of their watches.
    trainers: BTreeMap<usize, Measured>,
    /// The watches whose trainers have been looked for.
    sought: FxHashSet<usize>,
    /// When it last asked, and what was on show then.
    asked: Option<(Instant, Option<usize>)>,
}

#[derive(Default)]
struct Measured {
    pids: Vec<u32>,
    readings: Readings,
    idleness: FxHashMap<u32, Idleness>,
}

impl Measured {
    fn tenancy(&self, gpu: &Gpu) -> Tenancy {
        match gpu.users.iter().filter(|pid| self.pids.contains(pid)).count() {
            0 => Tenancy::Others,
            own if own == gpu.users.len() => Tenancy::Alone,
            _ => Tenancy::Shared,
        }
    }

    fn observe(&mut self, gpu: &Gpu, now: Instant) {
        let tenancy = self.tenancy(gpu);
        self.idleness.entry(gpu.readings.index).or_default().observe(tenancy, gpu.readings.percent, now);
    }

    fn view_of(&self, gpu: &Gpu) -> GpuReadings {
        let idle = self.idleness.get(&gpu.readings.index).and_then(Idleness::time);
        GpuReadings {
            is_used_by_job: self.tenancy(gpu) != Tenancy::Others,
            idle_seconds: idle.map(|time| time.as_secs() as u32),
            ..gpu.readings.clone()
        }
    }
}

impl Meter {
    pub fn readings(&self, watch: usize) -> Option<&Readings> {
        Some(&self.trainers.get(&watch)?.readings)
    }

    /// With the numbers of their watches.
    pub fn all_readings(&self) -> impl Iterator<Item = (usize, &Readings)> + Clone {
        self.trainers.iter().map(|(&at, trainer)| (at, &trainer.readings))
    }

    /// Call at every turn; the slow poll comes round often enough. Returns whether any readings have changed.
    pub fn tend(&mut self, monitor: &Monitor, demand: Demand) -> bool {
        let (now, count) = (monitor.now().instant(), self.trainers.len());
        self.trainers.retain(|&at, _| !monitor.status(at).is_over());
        let has_ended = self.trainers.len() != count;
        let is_news = self.take_answers(monitor);
        // The first look cannot tell the use of the CPU.
        let is_unsure = |trainer: &Measured| {
            trainer.readings.total.cpu_percent.is_none() || trainer.idleness.values().any(Idleness::is_in_doubt)
        };
        let is_pressing = demand.shown.is_some() || self.sought.is_empty() || self.trainers.values().any(is_unsure);
        let pause = if is_pressing { OFTEN } else { SELDOM };
        if self.asked.is_none_or(|(then, shown)| now >= then + pause || shown != demand.shown) && monitor.is_caught_up()
        {
            self.asked = Some((now, demand.shown));
            self.ask(monitor, demand);
        }
        is_news || has_ended
    }

    fn clue(&self, at: usize, watch: Status, child: Option<u32>) -> Option<Clue> {
        let declared: Vec<_> = watch.processes().map(|process| process.pid).collect();
        let is_live = || matches!(watch.activity(), Activity::Live | Activity::Stalled);
        match child {
            _ if watch.is_over() || !watch.is_shown() => None,
            // A command that writes a folder of runs may be at work on several.
            Some(child) if !watch.is_found() => Some(Clue::Processes([child].into_iter().chain(declared).collect())),
            _ if !declared.is_empty() => Some(Clue::Processes(declared)),
            Some(child) if watch.has_grown() && is_live() => Some(Clue::Processes(vec![child])),
            // A quiet log gets one look, since its trainer may hang.
            _ if self.trainers.contains_key(&at) || !self.sought.contains(&at) || is_live() => {
                Some(Clue::Files(watch.files().into_iter().map(ToOwned::to_owned).collect()))
            }
            _ => None,
        }
    }

    fn ask(&mut self, monitor: &Monitor, demand: Demand) {
        let recorded = (0..monitor.statuses().len()).filter(|&at| demand.is_recorded && Some(at) != demand.shown);
        let wanted = demand.shown.into_iter().chain(recorded);
        let clues = wanted.filter_map(|at| Some((at, self.clue(at, monitor.status(at), demand.child)?)));
        let clues: Vec<_> = clues.take(MOST_TRAINERS).collect();
        self.trainers.retain(|at, _| clues.iter().any(|clue| clue.0 == *at));
        if clues.is_empty() {
            return (self.processes, self.driver, self.gpus) = (None, None, Vec::new());
        }
        let start = || Worker::start(monitor.waker(), Sampler::new, Sampler::read);
        self.processes.get_or_insert_with(start).ask(clues, monitor.now().instant());
    }

    fn take_answers(&mut self, monitor: &Monitor) -> bool {
        let now = monitor.now().instant();
        let found = self.processes.as_mut().and_then(|worker| worker.answer(now));
        let has_found = found.is_some_and(|found| self.note_processes(found, monitor));
        let gpus = self.driver.as_mut().and_then(|worker| worker.answer(now));
        for trainer in self.trainers.values_mut() {
            gpus.iter().flatten().for_each(|gpu| trainer.observe(gpu, now));
        }
        let has_gpus = gpus.as_ref().is_some_and(|gpus| !gpus.is_empty());
        self.gpus = gpus.unwrap_or(std::mem::take(&mut self.gpus));
        let is_silent = self.driver.as_ref().is_some_and(|worker| worker.silence(now) >= TIME_TO_ANSWER);
        for trainer in self.trainers.values_mut().filter(|_| has_found || has_gpus) {
            trainer.readings.gpus = self.gpus.iter().filter(|_| !is_silent).map(|gpu| trainer.view_of(gpu)).collect();
            trainer.readings.is_driver_silent = is_silent;
        }
        has_found || has_gpus
    }

    /// Returns whether there is, or was, a trainer.
    fn note_processes(&mut self, found: Vec<(usize, Option<Found>)>, monitor: &Monitor) -> bool {
        let mut known = std::mem::take(&mut self.trainers);
        let had_any = !known.is_empty();
        for (at, found) in found {
            self.sought.insert(at);
            let Some(Found { pids, readings }) = found else { continue };
            let readings = Readings { taken: monitor.now().unix_seconds(), ..readings };
            self.trainers.insert(at, Measured { pids, readings, ..known.remove(&at).unwrap_or_default() });
        }
        if !self.trainers.is_empty() {
            let start = || Worker::start(monitor.waker(), gpus::open, gpus::read);
            self.driver.get_or_insert_with(start).ask((), monitor.now().instant());
        }
        had_any || !self.trainers.is_empty()
    }
}
