//! NVIDIA's cards, through the driver's own library, which is loaded only if it is there.

use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::TemperatureSensor;

use crate::control::GpuReadings;

pub struct Gpu {
    pub readings: GpuReadings,
    /// The processes that compute on it.
    pub users: Vec<u32>,
}

pub fn open() -> Option<Nvml> {
    Nvml::init().ok()
}

pub fn read(driver: &mut Option<Nvml>, (): ()) -> Vec<Gpu> {
    let Some(driver) = driver else { return Vec::new() };
    let read_one = |index| {
        let device = driver.device_by_index(index).ok()?;
        let memory = device.memory_info().ok();
        let readings = GpuReadings {
            index,
            name: device.name().unwrap_or_default(),
            percent: device.utilization_rates().ok().map(|rates| rates.gpu),
            bytes: memory.as_ref().map(|memory| memory.used),
            total_bytes: memory.as_ref().map(|memory| memory.total),
            celsius: device.temperature(TemperatureSensor::Gpu).ok(),
            watts: device.power_usage().ok().map(|milliwatts| milliwatts / 1000),
            most_watts: device.enforced_power_limit().ok().map(|milliwatts| milliwatts / 1000),
            ..GpuReadings::default()
        };
        let users = device.running_compute_processes().unwrap_or_default();
        Some(Gpu { readings, users: users.iter().map(|process| process.pid).collect() })
    };
    (0..driver.device_count().unwrap_or(0)).filter_map(read_one).collect()
}
