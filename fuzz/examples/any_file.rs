#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    stopwatch_tui_fuzz::sniff_and_read(bytes, true);
});
