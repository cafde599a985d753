//! This machine, and its processes.

use std::sync::{LazyLock, Mutex, PoisonError};

use sysinfo::{
    CpuRefreshKind, MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, RefreshKind, System,
    UpdateKind,
};

/// A living process. One that has exited and awaits its parent is none.
#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub pid: u32,
    /// In whole seconds since 1970. Numbers are used again, so only the two together name a process.
    pub started: u64,
    pub parent: Option<u32>,
    pub session: Option<u32>,
    pub name: String,
    pub arguments: Vec<String>,
    pub cpu_milliseconds: u64,
    pub is_suspended: bool,
}

pub fn name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| System::host_name().unwrap_or_default());
    &NAME
}

/// The same for all that run on one kernel, and so share its file locks. A container has a name of its own.
pub fn kernel() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| {
        std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| name().to_owned())
    });
    ID.trim()
}

pub fn process(pid: u32) -> Option<Process> {
    read(ProcessesToUpdate::Some(&[Pid::from_u32(pid)])).into_iter().find(|process| process.pid == pid)
}

pub fn processes() -> Vec<Process> {
    read(ProcessesToUpdate::All)
}

impl Process {
    pub fn is_alive(&self) -> bool {
        process(self.pid).is_some_and(|now| now.started == self.started)
    }
}

/// Its cores, and its memory in bytes.
pub fn size() -> (usize, u64) {
    let facts = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()).with_memory(MemoryRefreshKind::everything());
    System::new_with_specifics(facts).map(|system| (system.cpus().len(), system.total_memory())).unwrap_or_default()
}

fn read(which: ProcessesToUpdate) -> Vec<Process> {
    // One for good: it dates processes from the boot, whose date moves when the clock is set.
    static TABLE: LazyLock<Mutex<ProcessTable>> = LazyLock::new(|| Mutex::new(ProcessTable::new()));
    let mut table = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
    table.read(which, with_commands()).map(|(process, _)| process).collect()
}

fn with_commands() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always)
}

/// A thread that may wait long for a process has its own, so that it keeps no other waiting.
pub(crate) struct ProcessTable(Option<System>);

impl ProcessTable {
    pub fn new() -> Self {
        Self(System::new().ok())
    }

    pub fn all(&mut self) -> Vec<Process> {
        self.read(ProcessesToUpdate::All, with_commands()).map(|(process, _)| process).collect()
    }

    /// Each with its resident bytes, and without its arguments.
    pub fn with_memory(&mut self, pids: &[u32]) -> Vec<(Process, u64)> {
        let pids: Vec<_> = pids.iter().copied().map(Pid::from_u32).collect();
        self.read(ProcessesToUpdate::Some(&pids), ProcessRefreshKind::nothing().with_memory()).collect()
    }

    fn read(&mut self, which: ProcessesToUpdate, facts: ProcessRefreshKind) -> impl Iterator<Item = (Process, u64)> {
        let _ = self
            .0
            .as_mut()
            .map(|system| system.refresh_processes_specifics(which, true, facts.without_tasks().with_cpu()));
        let is_asked = move |pid: &Pid| !matches!(which, ProcessesToUpdate::Some(pids) if !pids.contains(pid));
        let found = self.0.iter().flat_map(System::processes).filter(move |(pid, _)| is_asked(pid));
        found.filter(|(_, process)| !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead)).map(
            |(pid, process)| {
                let facts = Process {
                    pid: pid.as_u32(),
                    started: process.start_time(),
                    parent: process.parent().map(Pid::as_u32),
                    session: process.session_id().map(Pid::as_u32),
                    name: process.name().to_string_lossy().into_owned(),
                    arguments: process.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect(),
                    cpu_milliseconds: process.accumulated_cpu_time(),
                    is_suspended: process.status() == ProcessStatus::Stop,
                };
                (facts, process.memory())
            },
        )
    }
}
