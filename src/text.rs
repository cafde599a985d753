//! Text for people: safe strings, and numbers to sensible digits.

use std::borrow::Cow;
use std::path::Path;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Whether a character could drive a terminal, reorder what it shows, or break XML.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` with every unsafe character replaced by a visible mark.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(is_unsafe) { text.replace(is_unsafe, "\u{fffd}").into() } else { text.into() }
}

/// What of pasted text belongs in an entry of one line.
pub fn first_line(pasted: &str) -> impl Iterator<Item = char> {
    pasted.trim().chars().take_while(|c| !matches!(c, '\n' | '\r')).filter(|&c| !is_unsafe(c))
}

pub fn path(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

/// At most `width` columns of `text`. The end is kept, since that is where names and paths differ.
pub fn keep_end(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 1;
    let fitting = text.char_indices().rev().take_while(|(_, c)| {
        used += c.width().unwrap_or(0);
        used <= width
    });
    let start = fitting.last().map_or(text.len(), |(at, _)| at);
    if width == 0 { String::new() } else { format!("…{}", &text[start..]) }
}

/// As [`keep_end`], cut at a folder where it can be.
pub fn keep_path_end(path: &str, width: usize) -> String {
    let kept = keep_end(path, width);
    kept.strip_prefix('…')
        .and_then(|end| end.split_once('/'))
        .map_or_else(|| kept.clone(), |(_, rest)| format!("…/{rest}"))
}

/// A measured value, to four significant digits.
pub fn value(value: f64) -> String {
    significant(value, 4)
}

pub fn significant(value: f64, digits: usize) -> String {
    let size = value.abs();
    if !value.is_finite() || size == 0.0 {
        format!("{value}")
    } else if !(1e-3..1e7).contains(&size) {
        format!("{value:.*e}", digits.saturating_sub(1))
    } else {
        let decimals = digits as i32 - 1 - size.log10().floor() as i32;
        format!("{value:.*}", decimals.max(0) as usize)
    }
}

/// The shortest text that reads back as the same number.
pub fn exact(value: f64) -> String {
    if value == 0.0 || (1e-5..1e16).contains(&value.abs()) { format!("{value}") } else { format!("{value:e}") }
}

/// An epoch or a step: whole numbers in full and grouped, fractions to three decimals.
pub fn position(value: f64) -> String {
    if !value.is_finite() || value.abs() >= 1e16 {
        return exact(value);
    }
    let plain = format!("{:.3}", value.abs());
    let (whole, fraction) = plain.split_at(plain.len() - 4);
    let mut out = String::from(if value < 0.0 { "-" } else { "" });
    for (at, digit) in whole.chars().enumerate() {
        if at > 0 && (whole.len() - at) % 3 == 0 {
            out.push(',');
        }
        out.push(digit);
    }
    out + fraction.trim_end_matches('0').trim_end_matches('.')
}

/// "1 run", "1,200 runs".
pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("series") => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", position(number as f64))
}

pub fn percent(fraction: f64) -> String {
    let percent = fraction * 100.0;
    format!("{percent:.*}%", usize::from(percent != 0.0 && percent.abs() < 9.95))
}

/// "512 MiB", "3.2 GiB", "61 GiB".
pub fn bytes(count: u64) -> String {
    match count >> 20 {
        mebibytes @ ..1000 => format!("{mebibytes} MiB"),
        mebibytes => format!("{} GiB", significant(mebibytes as f64 / 1024.0, 2)),
    }
}

/// A span of time in its two largest units.
pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    let pair = |large: u64, unit: &str, small: u64, small_unit: &str| match small {
        0 => format!("{large} {unit}"),
        _ => format!("{large} {unit} {small} {small_unit}"),
    };
    match whole {
        _ if seconds > 0.0 && seconds < 0.9995 => format!("{:.0} ms", (seconds * 1e3).max(1.0)),
        0..60 => format!("{whole} s"),
        60..3600 => pair(whole / 60, "min", whole % 60, "s"),
        3600..86_400 => pair(whole / 3600, "h", whole / 60 % 60, "min"),
        _ => pair(whole / 86_400, "d", whole / 3600 % 24, "h"),
    }
}

/// How long ago. Coarse, so that a screen that shows it seldom needs drawing.
pub fn age(seconds: f64) -> String {
    let grain = match seconds as u64 {
        0..5 => return "just now".to_owned(),
        5..60 => 5.0,
        60..86_400 => 60.0,
        _ => 86_400.0,
    };
    format!("{} ago", duration((seconds / grain).floor() * grain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([0.5, 12.3456, 3e-5, 123_456.7].map(value), ["0.5000", "12.35", "3.000e-5", "123457"]);
        assert_eq!([998_000.0, 0.75, -1234.5, 100.0].map(position), ["998,000", "0.75", "-1,234.5", "100"]);
        assert_eq!([0.25, 41.0, 3725.0, 172_800.0].map(duration), ["250 ms", "41 s", "1 h 2 min", "2 d"]);
    }

    #[test]
    fn escapes_become_visible() {
        assert_eq!(printable("a\x1b[2J\u{9b}\u{202e}"), "a\u{fffd}[2J\u{fffd}\u{fffd}");
    }

    #[test]
    fn wide_characters_are_cut_by_columns() {
        assert_eq!(keep_end("验证损失", 6), "…损失");
        assert_eq!(keep_end("abc", 0), "");
    }
}
