//! A Python dict, as `print` writes it, to JSON.

use std::io::Write;

use super::number;

/// Copies a short line into `json` with its quotes changed, if it has only plain single ones.
pub fn swap_quotes(line: &[u8], json: &mut Vec<u8>) -> Option<()> {
    json.clear();
    (line.len() <= 4096 && memchr::memchr2(b'"', b'\\', line).is_none())
        .then(|| json.extend(line.iter().map(|&byte| if byte == b'\'' { b'"' } else { byte })))
}

/// Translates the dict that `bytes` starts with into `json`, and returns the length it took.
pub fn to_json(bytes: &[u8], json: &mut Vec<u8>) -> Option<usize> {
    json.clear();
    let (mut at, mut depth) = (0, 0usize);
    loop {
        let rest = &bytes[at..];
        at += match *rest.first()? {
            opener @ (b'{' | b'[' | b'(') => {
                depth += 1;
                json.push(if opener == b'{' { b'{' } else { b'[' });
                1
            }
            closer @ (b'}' | b']' | b')') => {
                json.pop_if(|last| *last == b',');
                json.push(if closer == b'}' { b'}' } else { b']' });
                depth = depth.checked_sub(1)?;
                if depth == 0 {
                    return Some(at + 1);
                }
                1
            }
            mark @ (b',' | b':') => {
                json.push(mark);
                1
            }
            b' ' | b'\t' | b'\r' | b'\n' => {
                // Two values with only a space between them must not run together.
                if json.last().is_some_and(u8::is_ascii_alphanumeric) {
                    json.push(b' ');
                }
                1
            }
            b'"' | b'\'' => string(rest, json)?,
            b'<' => {
                json.extend_from_slice(b"null");
                memchr::memchr(b'>', rest)? + 1
            }
            _ => bare_word(rest, json)?,
        };
    }
}

fn string(bytes: &[u8], json: &mut Vec<u8>) -> Option<usize> {
    json.push(b'"');
    let mut at = 1;
    loop {
        match bytes.get(at..)? {
            [quote, ..] if *quote == bytes[0] => break,
            [b'"', ..] => json.extend_from_slice(b"\\\""),
            // `json.dumps` writes a byte that is not UTF-8 as half of a pair, which no parser takes.
            [b'\\', b'u', b'd' | b'D', b'8'..=b'9' | b'a'..=b'f' | b'A'..=b'F', _, _, ..] => {
                json.extend_from_slice(b"\\ufffd");
                at += 5;
            }
            [b'\t', ..] => json.push(b' '),
            [b'\\', escaped, ..] => {
                match escaped {
                    b'\'' => json.push(b'\''),
                    b'x' => json.extend_from_slice(b"\\u00"),
                    _ => json.extend_from_slice(&[b'\\', *escaped]),
                }
                at += 1;
            }
            other => json.push(*other.first()?),
        }
        at += 1;
    }
    json.push(b'"');
    Some(at + 1)
}

/// A number, a constant, an unquoted key, or a call such as `np.float32(0.5)`.
fn bare_word(bytes: &[u8], json: &mut Vec<u8>) -> Option<usize> {
    let length = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(byte)).count();
    let (word, rest) = bytes.split_at(length);
    match (word, rest.first()) {
        ([], _) => return None,
        (_, Some(b':')) => json.extend([b"\"", word, b"\""].concat()),
        (_, Some(b'(')) => return Some(length + call(rest, json)?),
        (b"None" | b"null", _) => json.extend_from_slice(b"null"),
        (b"True" | b"true", _) => json.extend_from_slice(b"true"),
        (b"False" | b"false", _) => json.extend_from_slice(b"false"),
        _ => write_number(number::parse(word)?, json)?,
    }
    Some(length)
}

/// A call stands for its first argument, if that is a number.
fn call(arguments: &[u8], json: &mut Vec<u8>) -> Option<usize> {
    let mut depth = 0;
    let end = arguments.iter().position(|&byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    })?;
    match arguments[1..end].split(|&byte| byte == b',').next().map(unwrapped).and_then(number::parse) {
        Some(value) => write_number(value, json)?,
        None => json.extend_from_slice(b"null"),
    }
    Some(end + 1)
}

/// `array([0.5])` holds one number.
fn unwrapped(argument: &[u8]) -> &[u8] {
    argument.strip_prefix(b"[").and_then(|rest| rest.strip_suffix(b"]")).unwrap_or(argument)
}

fn write_number(value: f64, json: &mut Vec<u8>) -> Option<()> {
    match value {
        f64::INFINITY => write!(json, "Infinity").ok(),
        f64::NEG_INFINITY => write!(json, "-Infinity").ok(),
        _ if value.is_nan() => write!(json, "NaN").ok(),
        _ => serde_json::to_writer(json, &value).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printed_dicts_become_json() {
        let dict = br#"{'a': np.float32(0.5), 'b': tensor(2., device='cuda:0'), 3: nan, "it's": (None, True,), 'e': <X y>} tail"#;
        let mut json = Vec::new();
        assert_eq!(to_json(dict, &mut json), Some(dict.len() - 5));
        assert_eq!(String::from_utf8_lossy(&json), r#"{"a":0.5,"b":2.0,"3":NaN,"it's":[null,true],"e":null}"#);
    }
}
