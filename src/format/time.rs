//! Times as logs write them, to seconds.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// No duration of a step is this long, and no Unix time since 1973 is this small.
pub const EARLIEST_DATE: f64 = 1e8;

/// Unix time in seconds, milliseconds, microseconds or nanoseconds.
#[inline]
pub fn unix_seconds(mut time: f64) -> f64 {
    for _ in 0..3 {
        if time > 1e11 {
            time /= 1e3;
        }
    }
    time
}

/// An ISO date and time, or a span such as `2 days, 3:46:16` or `1m 42s`.
pub fn parse(text: &[u8]) -> Option<f64> {
    let text = std::str::from_utf8(text).ok()?.trim();
    if text.as_bytes().get(4).is_some_and(|byte| b"-/".contains(byte)) {
        return date(text).or_else(|| date(&text.replace('/', "-")));
    }
    let (days, rest) = match text.split_once('d') {
        Some((days, rest)) if let Ok(days) = days.trim().parse::<f64>() => {
            (days, rest.trim_start_matches(|c: char| !c.is_ascii_digit()))
        }
        _ => (0.0, text),
    };
    let seconds = if rest.contains(':') {
        rest.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?
    } else {
        rest.parse::<SignedDuration>().ok()?.as_secs_f64()
    };
    Some(days * 86_400.0 + seconds)
}

/// Only differences between times are used, so a missing zone does no harm.
fn date(text: &str) -> Option<f64> {
    let has_zone = text.get(16..).is_some_and(|end| end.contains(['Z', 'z', '+', '-']));
    let time = if has_zone {
        text.parse::<Timestamp>().ok()?
    } else {
        Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok()?
    };
    Some(time.as_duration().as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_and_spans() {
        for (text, seconds) in [
            ("1970-01-02T01:00:00+01:00", 86_400.0),
            ("1970-01-01 00:01:00,500", 60.5),
            ("1970/01/01 00:01:00", 60.0),
            ("2 days, 3:46:16", 186_376.0),
            ("1m 42s", 102.0),
            ("1d 2h", 93_600.0),
        ] {
            assert_eq!(parse(text.as_bytes()), Some(seconds), "{text}");
        }
        assert_eq!(unix_seconds(1_750_000_000_500.0), 1_750_000_000.5);
    }
}
