//! How hard a trainer's machine is working, as a screen shows it and a guard's record passes it on.

use serde::{Deserialize, Serialize};

use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Readings {
    /// In seconds since 1970, by the clock of the trainer's host.
    pub taken: f64,
    pub cores: usize,
    pub host_bytes: u64,
    /// Of the trainer and all below it.
    pub total: Load,
    pub process_count: usize,
    /// The busiest few.
    pub processes: Vec<ProcessReadings>,
    pub gpus: Vec<GpuReadings>,
    /// The driver was asked, and has not answered.
    pub is_driver_silent: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Load {
    /// 100 is one core. It takes two looks to know.
    pub cpu_percent: Option<u32>,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessReadings {
    pub pid: u32,
    pub name: String,
    pub load: Load,
}

/// A card may lack any of its sensors, as one that is split by MIG does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuReadings {
    pub index: u32,
    pub name: String,
    /// The driver lists one of the job's processes on it.
    pub is_used_by_job: bool,
    pub percent: Option<u32>,
    pub bytes: Option<u64>,
    pub total_bytes: Option<u64>,
    pub celsius: Option<u32>,
    pub watts: Option<u32>,
    pub most_watts: Option<u32>,
    /// Set once the job, having worked it, has left it idle for too long.
    pub idle_seconds: Option<u32>,
}

impl Readings {
    /// "GPU 0 has been idle for 4 min".
    pub fn idleness(&self) -> Option<String> {
        let idle: Vec<_> = self.gpus.iter().filter_map(|gpu| Some((gpu.index, gpu.idle_seconds?))).collect();
        let time = text::duration(f64::from(idle.iter().map(|gpu| gpu.1).min()? / 60 * 60));
        let numbers = idle.iter().map(|gpu| gpu.0.to_string()).collect::<Vec<_>>().join(", ");
        let subject = if idle.len() == 1 { format!("GPU {numbers} has") } else { format!("GPUs {numbers} have") };
        Some(format!("{subject} been idle for {time}"))
    }

    /// The job's own, or all of the host's if none is known to be, as in some containers.
    pub fn main_gpus(&self) -> impl Iterator<Item = &GpuReadings> + Clone {
        let has_own = self.gpus.iter().any(|gpu| gpu.is_used_by_job);
        self.gpus.iter().filter(move |gpu| gpu.is_used_by_job || !has_own)
    }

    /// Those as one: their mean use, their hottest, and the sum of the rest.
    pub fn gpus_together(&self) -> Option<GpuReadings> {
        let gpus = self.main_gpus();
        let sum = |of: fn(&GpuReadings) -> Option<u32>| gpus.clone().filter_map(of).reduce(u32::saturating_add);
        let bytes = |of: fn(&GpuReadings) -> Option<u64>| gpus.clone().filter_map(of).reduce(u64::saturating_add);
        Some(GpuReadings {
            percent: sum(|gpu| gpu.percent).map(|all| all / gpus.clone().filter_map(|gpu| gpu.percent).count() as u32),
            bytes: bytes(|gpu| gpu.bytes),
            total_bytes: bytes(|gpu| gpu.total_bytes),
            celsius: gpus.clone().filter_map(|gpu| gpu.celsius).max(),
            watts: sum(|gpu| gpu.watts),
            most_watts: sum(|gpu| gpu.most_watts),
            idle_seconds: gpus.clone().filter_map(|gpu| gpu.idle_seconds).max(),
            ..gpus.clone().next()?.clone()
        })
    }
}
