//! Numbers as they are written in text.

/// The whole of `text` as a number, with `nan`, `inf` and a trailing percent sign allowed.
pub fn parse(text: &[u8]) -> Option<f64> {
    let text = text.trim_ascii();
    let text = text.strip_suffix(b"%").map_or(text, <[u8]>::trim_ascii);
    match text.strip_prefix("−".as_bytes()) {
        Some(size) => fast_float2::parse::<f64, _>(size).ok().map(|size| -size),
        None => fast_float2::parse(text).ok(),
    }
}

/// The number that `text` starts with, and its length.
#[inline(always)]
pub fn leading(text: &[u8]) -> Option<(f64, usize)> {
    fast_float2::parse_partial(text).ok()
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
pub fn parse_local(text: &str, decimal: char) -> Option<f64> {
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

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(parse_local(text, decimal), want, "{text}");
        }
    }
}
