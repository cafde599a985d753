#![no_main]

use stopwatch_tui::format::SettingsFormat::{Json, Overrides, TensorBoard, Value, Yaml};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for format in [Json, Yaml, Overrides, Value("lr".to_owned()), TensorBoard] {
        let _ = format.read(bytes);
    }
});
