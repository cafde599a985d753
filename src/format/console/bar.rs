//! Progress bars. A bar's own numbers are never values.

use super::tokens::{Number, Token, Tokens};

/// `title: 100%|████| 20/20 [00:02<00:00, 9.1it/s, postfix]after`
pub struct Bar<'a> {
    pub title: &'a [u8],
    pub is_full: bool,
    pub postfix: &'a [u8],
    /// What was printed next, while the cursor stood at the bar's end.
    pub after: &'a [u8],
}

impl<'a> Bar<'a> {
    /// The first in a line.
    pub fn find(line: &'a [u8]) -> Option<Self> {
        memchr::memchr_iter(b'%', line).find_map(|at| Self::with_percent(line, at)).or_else(|| Self::endless(line))
    }

    /// ` 24%|██  | 5/20 [00:01<00:03]`, `100% 20/20 [00:02<00:00]` or `100% ━━━━ 20/20 9.1it/s 2.2s`.
    fn with_percent(line: &'a [u8], at: usize) -> Option<Self> {
        let title = without_digits(&line[..at]);
        let (percent, rest) = (&line[title.len()..at], &line[at + 1..]);
        let rest = match rest.trim_ascii_start() {
            _ if percent.is_empty() => return None,
            [b'|', drawn @ ..] if rest[0] == b'|' => {
                let end = memchr::memchr(b'|', drawn).unwrap_or(drawn.len());
                // `acc 90%|loss 0.4|` has no bar.
                if !title.trim_ascii().is_empty() && drawn[..end].iter().any(u8::is_ascii_alphabetic) {
                    return None;
                }
                drawn.get(end + 1..).unwrap_or_default()
            }
            drawn if drawn.starts_with("━".as_bytes()) || drawn.starts_with("─".as_bytes()) => &[],
            [b'[', b'*' | b'=' | b'#' | b'-' | b'>' | b'.', ..] => &[],
            counter @ [b'0'..=b'9', ..] if statistics(counter).is_some() => counter,
            _ => return None,
        };
        let (postfix, after) = statistics(rest).map_or((rest, &[][..]), after_rate);
        Some(Self { title, is_full: percent == b"100", postfix, after })
    }

    /// `20it [00:02, 9.1it/s, loss=0.4]`, which has no total. What it shows may be its last word.
    fn endless(line: &'a [u8]) -> Option<Self> {
        let at = memchr::memmem::find(line, b"it [")?;
        let (postfix, after) = after_rate(statistics(&line[at..])?);
        Some(Self { title: without_digits(&line[..at]), is_full: !postfix.is_empty(), postfix, after })
    }
}

fn without_digits(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1)]
}

/// The inside of tqdm's brackets, which follow its counter, and what comes after them.
fn statistics(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let inside = &text[text.iter().take(32).position(|&byte| byte == b'[')? + 1..];
    let [b'0'..=b'9', b'0'..=b'9' | b':', b'0'..=b'9' | b':', ..] = inside else { return None };
    let mut depth = 1;
    let end = inside.iter().position(|&byte| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        depth == 0
    });
    Some(end.map_or((inside, &[]), |end| (&inside[..end], inside[end + 1..].trim_ascii_start())))
}

/// The times and the rate come first.
fn after_rate<'a>((inside, after): (&'a [u8], &'a [u8])) -> (&'a [u8], &'a [u8]) {
    let mut rest = inside;
    while let [b'0'..=b'9' | b'?', ..] = rest {
        rest = memchr::memchr(b',', rest).map_or(&[], |comma| rest[comma + 1..].trim_ascii_start());
    }
    (rest, after)
}

/// `3/9 [=>....] - loss: 0.9`
#[inline]
pub fn is_keras_under_way(line: &[u8]) -> bool {
    let mut tokens = Tokens::new(line);
    line.first().is_some_and(u8::is_ascii_digit)
        && matches!(tokens.next(), Some(Token::Number(counter)) if counter.is_under_way())
        && matches!(tokens.rest().trim_ascii_start(), [b'[', b'=' | b'.' | b'>', ..] | [0xE2, ..])
}

/// The values in pytorch-cifar's `[==>.] Step: 9ms | Tot: 2s | Loss: 0.9 | Acc: 71% (71/100) 3/4`, and whether it is full.
#[inline]
pub fn untitled(line: &[u8]) -> Option<(&[u8], bool)> {
    let [b'[', b'=' | b'>', ..] = line.trim_ascii_start() else { return None };
    let times = &line[memchr::memmem::find(line, b"| Tot: ")? + 1..];
    let rest = times[memchr::memchr(b'|', times)?..].trim_ascii_end();
    let (values, counter) = rest.split_at(memchr::memrchr2(b' ', 0x08, rest)? + 1);
    let Token::Number(counter @ Number { out_of: Some(_), .. }) = Tokens::new(counter).next()? else { return None };
    Some((values, !counter.is_under_way()))
}

/// `Epoch 1/8 ━━━ 3/12 30it/s train_loss: 0.021`
pub fn is_panel(line: &[u8]) -> bool {
    is_drawn_in(line) && memchr::memmem::find(line, b"it/s").is_some()
}

/// Whether a line has one of rich's bars.
pub fn is_drawn_in(line: &[u8]) -> bool {
    memchr::memmem::find(line, "━".as_bytes()).is_some()
}

/// Of a bar with no title, such as ` 24%|██   | 145/600 [00:12<00:38]`.
pub fn share_done(bar: &[u8]) -> Option<f64> {
    let mut parts = bar.split(|&byte| byte == b'|');
    let counter =
        parts.next().filter(|lead| matches!(lead, [b'0'..=b'9', .., b'%'] if lead.len() < 4)).and(parts.nth(1))?;
    match Tokens::new(counter).next()? {
        Token::Number(Number { value, out_of: Some(total), .. }) if value > 0.0 => Some(value / total),
        _ => None,
    }
}
