//! The CPU and memory of each trainer, with all the processes below it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::control::{Load, ProcessReadings, Readings};
use crate::host::{self, Process, ProcessTable};
use crate::process::family::{self, Family};

const MOST_LISTED: usize = 8;
/// Finding new processes means going through all of the host's, so that rests for so many times what it took.
const REST: u32 = 1000;
const LEAST_REST: Duration = Duration::from_secs(5);
const LONGEST_REST: Duration = Duration::from_secs(120);

/// How to find a log's trainer.
#[derive(Clone, PartialEq)]
pub enum Clue {
    /// We started it, or the log names it.
    Processes(Vec<u32>),
    /// It may have these open for writing.
    Files(Vec<PathBuf>),
}

pub struct Found {
    pub pids: Vec<u32>,
    /// Without its GPUs.
    pub readings: Readings,
}

pub struct Sampler {
    table: ProcessTable,
    /// For each watch, the processes that its clue led to.
    families: FxHashMap<usize, (Clue, Vec<Process>)>,
    rested: Instant,
    /// Each one's CPU time at the last look, and when that was.
    before: (FxHashMap<u32, u64>, Instant),
    host_bytes: u64,
    cores: usize,
}

impl Sampler {
    pub fn new() -> Self {
        let (now, (cores, host_bytes)) = (Instant::now(), host::size());
        let before = (FxHashMap::default(), now);
        Self { table: ProcessTable::new(), families: FxHashMap::default(), rested: now, before, host_bytes, cores }
    }

    /// For each watch by its number. `None` if no trainer of its is on this host.
    pub fn read(&mut self, clues: Vec<(usize, Clue)>) -> Vec<(usize, Option<Found>)> {
        let is_new = |(at, clue): &(usize, Clue)| self.families.get(at).is_none_or(|known| known.0 != *clue);
        if Instant::now() >= self.rested || clues.iter().any(is_new) {
            self.find_families(&clues);
        }
        let members = |at: &usize| self.families.get(at).into_iter().flat_map(|family| &family.1);
        let mut pids: Vec<_> = clues.iter().flat_map(|(at, _)| members(at)).map(|member| member.pid).collect();
        pids.sort_unstable();
        pids.dedup();
        let (living, now) = (self.table.with_memory(&pids), Instant::now());
        let times = living.iter().map(|(process, _)| (process.pid, process.cpu_milliseconds)).collect();
        let (before, then) = std::mem::replace(&mut self.before, (times, now));
        // The table keeps the name that it first saw, which a shim that has since become the trainer no longer has.
        let measure = |(process, bytes): &(Process, u64), name: &str| {
            let spent = before.get(&process.pid).and_then(|&before| process.cpu_milliseconds.checked_sub(before));
            let cpu_percent = spent.map(|spent| (spent as f64 / 10.0 / (now - then).as_secs_f64()).round() as u32);
            ProcessReadings { pid: process.pid, name: name.to_owned(), load: Load { cpu_percent, bytes: *bytes } }
        };
        let of_watch = |at: usize| {
            let own = living
                .iter()
                .filter_map(|it| Some(measure(it, &members(&at).find(|member| member.pid == it.0.pid)?.name)));
            (at, self.sum_up(own.collect()))
        };
        clues.iter().map(|(at, _)| of_watch(*at)).collect()
    }

    fn find_families(&mut self, clues: &[(usize, Clue)]) {
        let start = Instant::now();
        let all = ProcessTable::new().all();
        let mut writers = None;
        let mut family = |clue: &Clue| {
            let roots = match clue {
                Clue::Processes(pids) => pids.clone(),
                Clue::Files(files) => {
                    let files: Vec<_> = files.iter().filter_map(|file| file.canonicalize().ok()).collect();
                    let writers = writers.get_or_insert_with(|| family::writers_among(&all));
                    writers.iter().filter(|(_, file)| files.contains(file)).map(|(pid, _)| *pid).collect()
                }
            };
            roots.into_iter().flat_map(|root| Family::around(root, &all).members().to_vec()).collect()
        };
        self.families = clues.iter().map(|(at, clue)| (*at, (clue.clone(), family(clue)))).collect();
        self.rested = Instant::now() + (start.elapsed() * REST).clamp(LEAST_REST, LONGEST_REST);
    }

    fn sum_up(&self, mut processes: Vec<ProcessReadings>) -> Option<Found> {
        let pids: Vec<_> = processes.iter().map(|process| process.pid).collect();
        let total = Load {
            cpu_percent: processes.iter().filter_map(|process| process.load.cpu_percent).reduce(u32::saturating_add),
            bytes: processes.iter().map(|process| process.load.bytes).reduce(u64::saturating_add)?,
        };
        processes.sort_by_key(|process| (std::cmp::Reverse(process.load.cpu_percent), process.pid));
        processes.truncate(MOST_LISTED);
        let (cores, host_bytes, process_count) = (self.cores, self.host_bytes, pids.len());
        Some(Found {
            pids,
            readings: Readings { cores, host_bytes, total, process_count, processes, ..Readings::default() },
        })
    }
}
