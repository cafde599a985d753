//! A line of console text as words, numbers and the marks between them.

use crate::format::number;
use crate::naming;

/// A number may end in one of these: `31.2ms`, `28.1dB`.
const UNITS: &str = "s ms us sec secs db g gb gib mb mib mm cm px";
/// These may be joined to their number on either side: `epoch3`, `3epoch`.
const JOINED_PLACES: &str = "epoch ep iter step fold";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub value: f64,
    /// The total in a counter such as `3/10`.
    pub out_of: Option<f64>,
    pub has_unit: bool,
}

impl Number {
    fn plain(value: f64) -> Self {
        Self { value, out_of: None, has_unit: false }
    }

    pub fn is_whole(self) -> bool {
        number::is_whole(self.value)
    }

    pub fn is_under_way(self) -> bool {
        self.out_of.is_some_and(|total| self.value < total)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a [u8]),
    Number(Number),
    /// `:` or `=`.
    Assign,
    /// `#` or `第` before a number, which only says which one is meant.
    Ordinal,
    /// An opening bracket, which may stand between a name and its number.
    Open,
    /// A closing round bracket.
    Close,
    /// `-` or `->`, which may join a name to its number or part two pairs.
    Dash,
    Comma,
    /// Whatever else parts one pair from the next. Dates and versions count as such.
    Break,
}

#[derive(Clone, Copy)]
pub struct Tokens<'a>(&'a [u8]);

/// Chinese and Japanese lead with 0xE3 to 0xE9, and have no spaces. 0xE2 leads arrows and the blocks of progress bars,
/// 0xEF full-width marks, and 0xF0 emoji.
const fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || matches!(byte, b'_' | 0xC3..=0xE1 | 0xEA..=0xEE)
}

#[inline]
fn continues_word(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < u8::MAX {
            table[byte as usize] =
                starts_word(byte) || matches!(byte, b'0'..=b'9' | b'/' | b'.' | b'-' | b'@' | b'\'' | 0x80..=0xBF);
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self(text)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn peek(&self) -> Option<Token<'a>> {
        { *self }.next()
    }

    #[inline]
    pub fn advance(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(length);
        taken
    }

    /// The running average that a meter prints after the last batch's value: `0.9 (0.52)`.
    pub fn average(&self) -> Option<f64> {
        let rest = self.0.strip_prefix(b"%").unwrap_or(self.0);
        let inside = rest.trim_ascii_start().strip_prefix(b"(")?.trim_ascii_start();
        let (value, length) = number::leading(inside)?;
        matches!(inside[length..], [b')', ..] | [b'%', b')', ..]).then_some(value)
    }

    /// Takes the total of a counter such as `3 of 100`, after its first number.
    pub fn total_in_words(&mut self) -> Option<f64> {
        let mut ahead = Tokens(self.0.strip_prefix(b" of ").or_else(|| self.0.strip_prefix(b" out of "))?);
        let Some(Token::Number(Number { value, out_of: None, .. })) = ahead.next() else { return None };
        *self = ahead;
        Some(value)
    }

    /// Takes the next number of a list such as `0.4, 0.5` or `91%/88%`.
    pub fn next_in_list(&mut self) -> Option<f64> {
        let [b',' | b'/', rest @ ..] = self.0.strip_prefix(b"%").unwrap_or(self.0).trim_ascii_start() else {
            return None;
        };
        let mut ahead = Tokens(rest.trim_ascii_start());
        let [b'0'..=b'9' | b'-', ..] = ahead.0 else { return None };
        let value = ahead.digits()?;
        *self = ahead;
        Some(value)
    }

    #[inline]
    fn word_length(&self) -> usize {
        self.0.iter().take_while(|&&byte| continues_word(byte)).count()
    }

    #[inline]
    fn word(&mut self) -> Token<'a> {
        let start = self.0;
        let mut word = self.advance(self.word_length());
        while let [rest @ .., b'.' | b'-' | b'\'' | b'/'] = word {
            word = rest;
        }
        match word {
            b"nan" | b"NaN" => Token::Number(Number::plain(f64::NAN)),
            b"inf" | b"Inf" | b"Infinity" => Token::Number(Number::plain(f64::INFINITY)),
            b"tensor" | b"Tensor" | b"tf.Tensor" | b"array" | [b'n', b'p', b'.', ..] if self.0.starts_with(b"(") => {
                Token::Open
            }
            // `Top 1 acc: 70`
            b"top" | b"Top" if matches!(self.0, [b' ', b'1' | b'3' | b'5', b' ' | b':', ..]) => {
                self.0 = &self.0[2..];
                Token::Word(&start[..start.len() - self.0.len()])
            }
            // `mAP@0.5:0.95`
            [.., b'.', b'5'] | [.., b'5', b'0'] if let Some(end) = self.end_of_range() => {
                self.advance(end);
                Token::Word(&start[..word.len() + end])
            }
            // `acc0.91`
            [.., b'0'..=b'9'] if let Some(length) = name_before_decimal(word) => {
                self.0 = &start[length..];
                Token::Word(&word[..length])
            }
            [b'e' | b'E' | b'i' | b'I' | b's' | b'S' | b'f' | b'F', .., b'0'..=b'9'] => {
                Token::Word(self.before_number(start, word))
            }
            // `[('recall', 0.3), ('ndcg', 0.2)]`
            _ if start[word.len()..].starts_with(b"', ") && self.0.get(2).is_some_and(u8::is_ascii_digit) => {
                self.0 = &self.0[1..];
                Token::Word(word)
            }
            _ => Token::Word(word),
        }
    }

    fn end_of_range(&self) -> Option<usize> {
        let is_next =
            |end: &&[u8]| self.0.strip_prefix(*end).is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_digit));
        [&b":.95"[..], b":0.95", b":95"].into_iter().find(is_next).map(<[u8]>::len)
    }

    /// Cuts `Epoch3/10` and `epoch_3` before the number. `word` is the head of `start`.
    fn before_number(&mut self, start: &'a [u8], word: &'a [u8]) -> &'a [u8] {
        let (letters, rest) = word.split_at(word.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let digits = rest.strip_prefix(b"_").or(rest.strip_prefix(b"-")).unwrap_or(rest);
        if !(digits.iter().all(|&byte| byte.is_ascii_digit() || byte == b'/') && is_in(JOINED_PLACES, letters)) {
            return word;
        }
        self.0 = &start[word.len() - digits.len()..];
        letters
    }

    /// A known term, or the characters up to the next.
    #[cold]
    fn chinese(&mut self) -> Token<'a> {
        let Some((term, english)) = naming::chinese_term(self.0) else {
            let is_unknown = |rest: &[u8]| is_chinese(rest) && naming::chinese_term(rest).is_none();
            let length = (0..self.0.len()).step_by(3).take_while(|&at| is_unknown(&self.0[at..])).count() * 3;
            return Token::Word(self.advance(length));
        };
        let word = self.advance(term.len());
        match english {
            "#" => Token::Ordinal,
            "=" => Token::Assign,
            _ => Token::Word(word),
        }
    }

    #[inline]
    fn number(&mut self) -> Token<'a> {
        let start = self.0.len();
        let Some(mut number) = self.digits().map(Number::plain) else {
            self.advance(1);
            return Token::Break;
        };
        if let Some(total) = self.0.trim_ascii_start().strip_prefix(b"/") {
            let mut ahead = Tokens(total.trim_ascii_start());
            if ahead.0.first().is_some_and(u8::is_ascii_digit) {
                number.out_of = ahead.digits();
                self.0 = ahead.0;
            }
        }
        match self.0 {
            // `02/03 09:01` and `02/03/2031` are dates.
            [b' ', b'0'..=b'9', b'0'..=b'9', b':', b'0'..=b'9', ..]
                if number.out_of.is_some() && start - self.0.len() == 5 && number.value <= 31.0 =>
            {
                Token::Break
            }
            [b'/', b'0'..=b'9', ..] if number.is_whole() && number.out_of.is_some_and(number::is_whole) => {
                self.advance(self.word_length());
                Token::Break
            }
            [b'.' | b':' | b'-', b'0'..=b'9', ..] | [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => self.suffixed(number),
            _ => Token::Number(number),
        }
    }

    fn suffixed(&mut self, number: Number) -> Token<'a> {
        let suffix = &self.0[..self.word_length()];
        let suffix = suffix.strip_suffix(b".").unwrap_or(suffix);
        let number = match suffix {
            b"k" | b"K" => Number { value: number.value * 1e3, ..number },
            _ if suffix.first().is_some_and(u8::is_ascii_alphabetic) && is_in(UNITS, suffix) => {
                Number { has_unit: true, ..number }
            }
            b"epoch" => return Token::Number(number),
            // `train acc 0.91test acc 0.85`
            _ if !number.is_whole()
                && suffix.len() > 2
                && suffix[..3].iter().all(u8::is_ascii_alphabetic)
                && !suffix.contains(&b'.') =>
            {
                return Token::Number(Number {
                    has_unit: !suffix.starts_with(b"test") && !suffix.starts_with(b"val"),
                    ..number
                });
            }
            _ => {
                while matches!(self.0, [b':', b'0'..=b'9', ..]) || self.0.first().copied().is_some_and(continues_word) {
                    self.advance(1);
                }
                return Token::Break;
            }
        };
        self.advance(suffix.len());
        Token::Number(number)
    }

    /// A number, perhaps with its thousands grouped, or with Julia's exponent: `1.5f-3`.
    #[inline]
    fn digits(&mut self) -> Option<f64> {
        let (value, length) = number::leading(self.0)?;
        match self.0[length..] {
            [b',', b'0'..=b'9', ..] if length <= 3 => {
                let run = self.0.iter().take(32).take_while(|byte| matches!(byte, b'0'..=b'9' | b',' | b'.')).count();
                let text = std::str::from_utf8(&self.0[..run]).ok()?.trim_end_matches([',', '.']);
                if let Some(value) = number::parse_local(text.as_bytes(), '.') {
                    self.advance(text.len());
                    return Some(value);
                }
            }
            [b'f', b'0'..=b'9', ..] | [b'f', b'-', b'0'..=b'9', ..] if self.0[..length].contains(&b'.') => {
                let mut copy = self.0[..self.0.len().min(length + 4)].to_vec();
                copy[length] = b'e';
                let (value, length) = number::leading(&copy)?;
                self.advance(length);
                return Some(value);
            }
            _ => {}
        }
        self.advance(length);
        Some(value)
    }

    fn mark(&mut self, length: usize, token: Token<'a>) -> Token<'a> {
        self.advance(length);
        token
    }
}

fn name_before_decimal(word: &[u8]) -> Option<usize> {
    let length = word.iter().position(u8::is_ascii_digit)?;
    let is_name =
        ["loss", "Loss", "acc", "Acc", "accuracy"].iter().any(|name| word[..length].ends_with(name.as_bytes()));
    (is_name && word[length..].contains(&b'.')).then_some(length)
}

/// `--->` or `>>>`
fn arrow_length(text: &[u8]) -> Option<usize> {
    let length = text.iter().take(24).take_while(|byte| b"->".contains(byte)).count();
    (text[length - 1] == b'>').then_some(length)
}

fn is_chinese(text: &[u8]) -> bool {
    matches!(text, [0xE4..=0xE9, _, _, ..] | [0xE3, 0x81..=0x83, _, ..])
}

pub fn is_in(list: &str, word: &[u8]) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|entry| entry.eq_ignore_ascii_case(word))
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            return Some(match self.0 {
                [] => return None,
                [b'#', b'0'..=b'9', ..] => self.mark(1, Token::Ordinal),
                [b' ' | b'\'' | b'"' | b'#', rest @ ..] => {
                    self.0 = rest;
                    continue;
                }
                [b'0'..=b'9', ..] | [b'-' | b'+' | b'.', b'0'..=b'9', ..] | [b'-', b'i', b'n', b'f', ..] => {
                    self.number()
                }
                [b'=', b'>', rest @ ..] | [b':' | b'=', rest @ ..] => {
                    self.0 = rest.trim_ascii_start();
                    Token::Assign
                }
                [b'[' | b'(', ..] => self.mark(1, Token::Open),
                [b')', ..] => self.mark(1, Token::Close),
                [b',', ..] => self.mark(1, Token::Comma),
                [b'-', b'>' | b' ', ..] => self.mark(2, Token::Dash),
                [b'-' | b'>', b'-' | b'>', ..] if let Some(length) = arrow_length(self.0) => {
                    self.mark(length, Token::Dash)
                }
                // `：` and `→`
                [0xEF, 0xBC, 0x9A, ..] => self.mark(3, Token::Assign),
                [0xE2, 0x86, 0x92, ..] => self.mark(3, Token::Dash),
                [first, ..] if starts_word(*first) => self.word(),
                [0xE3..=0xE9, ..] if is_chinese(self.0) => self.chinese(),
                _ => self.mark(1, Token::Break),
            });
        }
    }
}
