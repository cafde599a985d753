#![no_main]

use stopwatch_tui::format::Format;
use stopwatch_tui_fuzz::{frames, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Once as it is, and once under sound checksums so that the messages are reached.
    let framed: Vec<u8> = bytes.split(|&byte| byte == 0xfe).flat_map(frames::tfrecord).collect();
    for file in [bytes, &framed] {
        read(Format::TensorBoard { folder: "val/".into() }, file);
    }
});
