#![no_main]

use stopwatch_tui::format::Format;
use stopwatch_tui_fuzz::{frames, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Once as it is, and once under sound checksums so that the messages are reached.
    let mut framed = frames::WANDB_HEADER.to_vec();
    bytes.split(|&byte| byte == 0xfe).for_each(|record| frames::append_wandb(&mut framed, record));
    for file in [bytes, &framed] {
        read(Format::Wandb, file);
    }
});
