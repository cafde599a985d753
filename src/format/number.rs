//! Numbers as they are written in text.

use super::{Field, Key};

/// The whole of `text` as a number, with `nan`, `inf`, `85%` and `tensor(0.5)` allowed.
pub fn parse(text: &[u8]) -> Option<f64> {
    let text = text.trim_ascii();
    if let Some(arguments) = text.strip_prefix(b"tensor(").and_then(|rest| rest.strip_suffix(b")")) {
        return fast_float2::parse(arguments.split(|&byte| byte == b',').next()?).ok();
    }
    let text = text.strip_suffix(b"%").map_or(text, <[u8]>::trim_ascii);
    match text.strip_prefix("−".as_bytes()) {
        Some(size) => fast_float2::parse::<f64, _>(size).ok().map(|size| -size),
        None => fast_float2::parse(text).ok(),
    }
}

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The top bit of each byte that is not a digit's value.
#[inline(always)]
fn not_digits(word: u64) -> u64 {
    (((word & 0x7f7f_7f7f_7f7f_7f7f) + 0x7676_7676_7676_7676) | word) & 0x8080_8080_8080_8080
}

/// The number that `text` starts with, and its length.
#[inline(always)]
pub fn leading(text: &[u8]) -> Option<(f64, usize)> {
    // Steps and counts are short whole numbers, which eight bytes hold with room to see their end.
    if let Some(word) = text.first_chunk::<8>().map(|word| u64::from_le_bytes(*word) ^ ZEROS) {
        let length = not_digits(word).trailing_zeros() as usize / 8;
        if (1..8).contains(&length) && !matches!(text[length], b'.' | b'e' | b'E') {
            let digits = word << (64 - 8 * length);
            let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
            let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
            return Some((f64::from((fours.wrapping_mul(10_000) + (fours >> 32)) as u32), length));
        }
    }
    fast_float2::parse_partial(text).ok()
}

/// As [`leading`], but an unwanted number is only measured.
#[inline(always)]
pub fn leading_for(key: Key, text: &[u8]) -> Option<(Field, usize)> {
    if key.is_unwanted()
        && let Some(length) = decimal_length(text)
    {
        return Some((Field::Unread { key }, length));
    }
    leading(text).map(|(value, length)| (Field::Number { key, value }, length))
}

/// The length of the number that `text` starts with, if it is of the usual form.
#[inline(always)]
fn decimal_length(text: &[u8]) -> Option<usize> {
    let mut padded = [0; 24];
    let window = text.first_chunk().unwrap_or_else(|| {
        padded[..text.len()].copy_from_slice(text);
        &padded
    });
    // A bit for each byte that is not a digit, so that no branch depends on the number of digits.
    let others = window.as_chunks::<8>().0.iter().zip([0, 8, 16]).fold(0, |others, (word, at)| {
        let high_bits = not_digits(u64::from_le_bytes(*word) ^ ZEROS);
        others | ((high_bits >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56) << at
    });
    let (point, end) = (others.trailing_zeros() as usize, (others & others.wrapping_sub(1)).trailing_zeros() as usize);
    if point == 0 || *window.get(point)? != b'.' {
        return None;
    }
    match text.get(end..)? {
        [b'e', b'-' | b'+', b'0'..=b'9', b'0'..=b'9', after, ..] if !after.is_ascii_digit() && end < 24 => {
            Some(end + 4)
        }
        [after, ..] if after | 0x20 != b'e' && end < 24 => Some(end),
        _ => None,
    }
}

/// Whether `text` is a whole number in groups of three digits, such as `12,500`.
pub fn is_grouped(text: &str, separator: char) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_start_matches('-').split_once(separator).is_some_and(|(first, rest)| {
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && is_digits(first)
            && rest.split(separator).all(|group| group.len() == 3 && is_digits(group))
    })
}

/// A number as a spreadsheet writes it. `decimal` settles the cases that can be read both ways.
pub fn parse_local(cell: &[u8], decimal: char) -> Option<f64> {
    // Nearly every cell is a number with one mark at most, which needs no copy on the heap.
    let mut copy = [0; 32];
    let usual = match (memchr::memchr2(b'.', b',', cell), copy.get_mut(..cell.len())) {
        // With three digits after it, the other mark may be grouping.
        (Some(at), _) if char::from(cell[at]) != decimal && cell.len() == at + 4 => None,
        (Some(at), Some(copy)) if cell[at] == b',' => {
            copy.copy_from_slice(cell);
            copy[at] = b'.';
            parse(copy)
        }
        _ => parse(cell),
    };
    let is_numeric = || cell.iter().all(|&byte| byte != b':' && (!byte.is_ascii_alphabetic() || byte | 0x20 == b'e'));
    usual.or_else(|| parse_grouped(std::str::from_utf8(cell).ok().filter(|_| is_numeric())?, decimal))
}

fn parse_grouped(text: &str, decimal: char) -> Option<f64> {
    let mut text = text.trim().replace([' ', '\u{a0}', '\u{202f}', '\'', '’'], "");
    let mark = match (text.rfind('.'), text.rfind(',')) {
        (Some(point), Some(comma)) => {
            if point > comma {
                '.'
            } else {
                ','
            }
        }
        (Some(_), None) => {
            if decimal == ',' && is_grouped(&text, '.') {
                ','
            } else {
                '.'
            }
        }
        (None, _) => {
            if decimal == '.' && is_grouped(&text, ',') {
                '.'
            } else {
                ','
            }
        }
    };
    let grouping = if mark == '.' { ',' } else { '.' };
    let whole = text.split(mark).next()?;
    if whole.contains(grouping) && !is_grouped(whole, grouping) {
        return None;
    }
    text.retain(|c| c != grouping);
    parse(text.replace(mark, ".").as_bytes())
}

/// Quicker than `fract`, which is a call into the C library.
#[inline]
pub fn is_whole(value: f64) -> bool {
    value == value as i64 as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_agree_with_the_parser() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut measured = 0;
        for _ in 0..200_000 {
            let text: Vec<u8> =
                (0..random.usize(1..40)).map(|_| b"01234567890123456789..e-+E, \xb5"[random.usize(..29)]).collect();
            assert_eq!(leading(&text), fast_float2::parse_partial(&text).ok(), "{}", text.escape_ascii());
            if let Some(length) = decimal_length(&text) {
                assert_eq!(leading(&text).map(|(_, length)| length), Some(length), "{}", text.escape_ascii());
                measured += 1;
            }
        }
        assert!(measured > 10_000);
    }

    #[test]
    fn spreadsheet_numbers() {
        for (text, decimal, want) in [
            ("0,5", '.', Some(0.5)),
            ("1,234", '.', Some(1234.0)),
            ("1,234", ',', Some(1.234)),
            ("1.234,5", '.', Some(1234.5)),
            ("1 234,5", ',', Some(1234.5)),
            ("12.000", ',', Some(12000.0)),
            ("1,5E-03", ',', Some(0.0015)),
            ("02.01.2027", ',', None),
            ("1,2,3", '.', None),
        ] {
            assert_eq!(parse_local(text.as_bytes(), decimal), want, "{text}");
        }
    }
}
