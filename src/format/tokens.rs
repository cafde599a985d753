//! A line of console text as words, numbers and the marks between them.

use super::number;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a [u8]),
    /// `out_of` is the total in a counter such as `3/10`.
    Number {
        value: f64,
        out_of: Option<f64>,
    },
    /// `:` or `=`.
    Assign,
    /// An opening bracket, which may stand between a name and its number.
    Open,
    /// A closing round bracket.
    Close,
    /// `-` or `->`, which may join a name to its number or part two pairs.
    Dash,
    /// Whatever parts one pair from the next. Dates, versions and numbers with units count as such.
    Break,
}

pub struct Tokens<'a>(pub &'a [u8]);

fn starts_word(byte: u8) -> bool {
    // 0xE2 leads the arrows, blocks and box lines of progress bars, and 0xEF full-width marks.
    byte.is_ascii_alphabetic() || byte == b'_' || (byte >= 0xC3 && byte != 0xE2 && byte != 0xEF)
}

fn continues_word(byte: u8) -> bool {
    starts_word(byte) || matches!(byte, b'0'..=b'9' | b'/' | b'.' | b'-' | b'@' | b'\'' | 0x80..=0xBF)
}

impl<'a> Tokens<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(length);
        taken
    }

    fn take_word(&mut self) -> &'a [u8] {
        self.take(self.0.iter().take_while(|&&byte| continues_word(byte)).count())
    }

    /// The running average that a meter prints after the last batch's value: `0.9 (0.52)`.
    pub fn average(&self) -> Option<f64> {
        let inside = self.0.trim_ascii_start().strip_prefix(b"(")?.trim_ascii_start();
        number::leading(inside).filter(|&(_, length)| inside.get(length) == Some(&b')')).map(|(value, _)| value)
    }

    /// Takes the total of a counter such as `3 of 100`, after its first number.
    pub fn total_in_words(&mut self) -> Option<f64> {
        let mut ahead = Tokens(self.0.strip_prefix(b" of ")?);
        let Some(Token::Number { value, out_of: None }) = ahead.next() else { return None };
        *self = ahead;
        Some(value)
    }

    fn word(&mut self) -> Token<'a> {
        let mut word = self.take_word();
        while let [rest @ .., b'.' | b'-' | b'\''] = word {
            word = rest;
        }
        if let b"nan" | b"NaN" | b"inf" | b"Inf" | b"Infinity" = word {
            return Token::Number {
                value: if word[0] | 0x20 == b'n' { f64::NAN } else { f64::INFINITY },
                out_of: None,
            };
        }
        let is_wrapper = self.0.starts_with(b"(") && (word == b"tensor" || word.starts_with(b"np."));
        if is_wrapper { Token::Open } else { Token::Word(word) }
    }

    fn number(&mut self) -> Token<'a> {
        let Some(value) = self.digits() else {
            self.take(1);
            return Token::Break;
        };
        let mut out_of = None;
        if let Some(total) = self.0.trim_ascii_start().strip_prefix(b"/") {
            let mut ahead = Tokens(total.trim_ascii_start());
            if ahead.0.first().is_some_and(u8::is_ascii_digit) {
                out_of = ahead.digits();
                self.0 = ahead.0;
            }
        }
        match self.0 {
            [b'k' | b'K', rest @ ..] if !rest.first().is_some_and(|&byte| continues_word(byte)) => {
                self.take(1);
                Token::Number { value: value * 1e3, out_of }
            }
            [b'.' | b':' | b'-', b'0'..=b'9', ..] | [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                while matches!(self.0, [b':', b'0'..=b'9', ..])
                    || self.0.first().is_some_and(|&byte| continues_word(byte))
                {
                    self.take(1);
                }
                Token::Break
            }
            _ => Token::Number { value, out_of },
        }
    }

    /// A number, perhaps with its thousands grouped.
    fn digits(&mut self) -> Option<f64> {
        let (value, length) = number::leading(self.0)?;
        if length <= 3 && matches!(self.0[length..], [b',', b'0'..=b'9', ..]) {
            let run = self.0.iter().take(32).take_while(|byte| matches!(byte, b'0'..=b'9' | b',' | b'.')).count();
            let text = std::str::from_utf8(&self.0[..run]).ok()?.trim_end_matches([',', '.']);
            if let Some(value) = number::parse_local(text.as_bytes(), '.') {
                self.take(text.len());
                return Some(value);
            }
        }
        self.take(length);
        Some(value)
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        while let [b' ' | b'\'' | b'"' | b'#', rest @ ..] = self.0 {
            self.0 = rest;
        }
        Some(match self.0 {
            [] => return None,
            [b'0'..=b'9', ..] | [b'-' | b'+' | b'.', b'0'..=b'9', ..] | [b'-', b'i', b'n', b'f', ..] => self.number(),
            [b'-', b'>', ..] | [b'-', b' ', ..] => {
                self.take(2);
                Token::Dash
            }
            [0xEF, 0xBC, 0x9A, ..] => {
                self.take(3);
                Token::Assign
            }
            [first, ..] if starts_word(*first) => self.word(),
            _ => match self.take(1)[0] {
                b':' | b'=' => Token::Assign,
                b'[' | b'(' => Token::Open,
                b')' => Token::Close,
                _ => Token::Break,
            },
        })
    }
}
