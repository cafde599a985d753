//! What a logger puts before each message.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// The line without its time, level and logger's name.
///
/// ```text
/// 2031-02-03 09:01:09,100 - INFO - app.trainer - message
/// [2031/08/02 11:00:00] - message
/// INFO:root:message
/// ```
pub fn message(line: &[u8]) -> &[u8] {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x-u) ^
            (?: .*? \b (?: INFO | DEBUG | WARNING | Info ) \b (?: :[\w.]+: | [\ \d]*\] )?
              | \[? (?: \d{2,4} [-/] \d\d (?: [-/] \d{2,4} )? [\ T_,-]+ | [IW]\d{4}\ )? \d\d:\d\d:\d\d (?: [.,]\d+ )?
                (?: \ [AP]M )? (?: [^\[\]]* \] )?
            )
            (?: \s* (?: -\ [\w-]+\ - | [-:|] | \[? [A-Za-z_]\w* (?: \.[a-z_]\w* )+ [\w:]* \]? ) (?: \s | $ ) )*";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let head = &line[..line.len().min(160)];
    line[PREFIX.find(head).map_or(0, |prefix| prefix.end())..].trim_ascii_start()
}
