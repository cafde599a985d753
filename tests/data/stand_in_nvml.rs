//! A stand-in for NVIDIA's management library, built with `rustc --crate-type cdylib` as `libnvidia-ml.so.1`.
//!
//! At each call it reads the file that `STAND_IN_GPUS` names. That has a line for each card, with its use in percent
//! and the processes on it: `97 4242 4243`. A use of `-` is a card with no sensors. While the file says `hang`, no
//! call returns, and the file `<name>.hung` is there.

use std::ffi::c_char;

const NOT_SUPPORTED: u32 = 3;
const INSUFFICIENT_SIZE: u32 = 7;

fn cards() -> Vec<Vec<Option<u32>>> {
    let path = std::env::var("STAND_IN_GPUS").unwrap();
    loop {
        match std::fs::read_to_string(&path).unwrap_or_default().trim() {
            "hang" => std::fs::write(format!("{path}.hung"), "").unwrap_or_default(),
            text => return text.lines().map(|line| line.split(' ').map(|word| word.parse().ok()).collect()).collect(),
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// A handle is the card's index.
unsafe fn sense<T>(card: usize, out: *mut T, from_use: impl Fn(u32) -> T) -> u32 {
    let Some(percent) = cards().get(card).and_then(|card| card[0]) else { return NOT_SUPPORTED };
    unsafe { out.write(from_use(percent)) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvmlInit_v2() -> u32 {
    cards();
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvmlShutdown() -> u32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCount_v2(count: &mut u32) -> u32 {
    *count = cards().len() as u32;
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetHandleByIndex_v2(index: u32, card: &mut usize) -> u32 {
    *card = index as usize;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetName(_: usize, name: *mut c_char, _: u32) -> u32 {
    let own = c"NVIDIA Stand-in 80GB";
    unsafe { name.copy_from(own.as_ptr(), own.count_bytes() + 1) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetUtilizationRates(card: usize, rates: *mut [u32; 2]) -> u32 {
    unsafe { sense(card, rates, |percent| [percent, 0]) }
}

/// The version, and then the total, reserved, free and used bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetMemoryInfo_v2(card: usize, memory: *mut [u64; 5]) -> u32 {
    unsafe { sense(card, memory, |_| [0, 80 << 30, 0, 19 << 30, 61 << 30]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetTemperature(card: usize, _: u32, celsius: *mut u32) -> u32 {
    unsafe { sense(card, celsius, |percent| 35 + percent * 2 / 5) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetPowerUsage(card: usize, milliwatts: *mut u32) -> u32 {
    unsafe { sense(card, milliwatts, |percent| 70_000 + percent * 6000) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetEnforcedPowerLimit(card: usize, milliwatts: *mut u32) -> u32 {
    unsafe { sense(card, milliwatts, |_| 700_000) }
}

/// Each process is its number, padding, its memory and two instance numbers.
#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetComputeRunningProcesses_v3(card: usize, count: &mut u32, out: *mut [u32; 6]) -> u32 {
    let pids: Vec<_> = cards().get(card).into_iter().flat_map(|card| &card[1..]).flatten().copied().collect();
    if std::mem::replace(count, pids.len() as u32) < pids.len() as u32 {
        return INSUFFICIENT_SIZE;
    }
    pids.into_iter().enumerate().for_each(|(at, pid)| unsafe { out.add(at).write([pid, 0, 0, 0, 0, 0]) });
    0
}
