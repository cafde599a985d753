#![no_main]

use stopwatch_tui::format::Format;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    stopwatch_tui_fuzz::read(Format::Document, bytes);
});
