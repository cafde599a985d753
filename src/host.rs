//! This machine, and its processes.

use std::sync::{LazyLock, Mutex, PoisonError};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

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

fn read(which: ProcessesToUpdate) -> Vec<Process> {
    // One for good: it dates processes from the boot, whose date moves when the clock is set.
    static SYSTEM: LazyLock<Mutex<Option<System>>> = LazyLock::new(|| Mutex::new(System::new().ok()));
    let mut system = SYSTEM.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(system) = system.as_mut() else { return Vec::new() };
    let facts = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_cmd(UpdateKind::Always);
    let _ = system.refresh_processes_specifics(which, true, facts);
    let is_asked = |pid: &Pid| !matches!(which, ProcessesToUpdate::Some(pids) if !pids.contains(pid));
    let found = system.processes().iter().filter(|(pid, _)| is_asked(pid));
    found
        .filter(|(_, process)| !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead))
        .map(|(pid, process)| Process {
            pid: pid.as_u32(),
            started: process.start_time(),
            parent: process.parent().map(Pid::as_u32),
            session: process.session_id().map(Pid::as_u32),
            name: process.name().to_string_lossy().into_owned(),
            arguments: process.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            cpu_milliseconds: process.accumulated_cpu_time(),
            is_suspended: process.status() == ProcessStatus::Stop,
        })
        .collect()
}
