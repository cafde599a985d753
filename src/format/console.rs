//! Names and numbers in console text, whichever tool printed it.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::number::is_whole;
use super::record::{Batch, Key, KeyCache, Origin};
use super::tokens::{Token, Tokens};
use crate::naming::{self, Class, Mark, Meaning, Role, Split};

const LONGEST_NAME: usize = 4;
const WORDS_REMEMBERED: usize = 4096;

/// What one word of a line can be.
#[derive(Clone, Copy, PartialEq)]
enum Sense {
    /// An epoch, a step or a fold.
    Place,
    /// A count of batches, which says how far a pass has come.
    Batch,
    /// `valid`, alone. It covers the rest of the line.
    Section(Split),
    /// A split inside a longer word: `val_loss`, `valid_1's`.
    Marked {
        is_metric: bool,
    },
    Metric,
    Rate,
    Recap,
    Filler,
    /// A comparison follows: "improved from 0.5 to 0.4".
    Change,
    /// What came before it is the logger's own.
    LogLevel,
    /// The line is a dump of arguments.
    Void,
    /// The line is a sanity check, or another trial before training.
    Trial,
    /// `EMA`. It covers the rest of the line.
    Copy,
    /// `Client`, whose number says whose result the line gives.
    Set,
    Other,
}

fn sense_of(word: &str) -> Sense {
    let meaning = Meaning::of(word);
    match (naming::role(word), naming::split_word(word)) {
        _ if naming::is_in(naming::FILLERS, word) => Sense::Filler,
        _ if naming::is_in(naming::LOG_LEVELS, word) => Sense::LogLevel,
        _ if naming::is_in("namespace", word) => Sense::Void,
        _ if naming::is_in(naming::TRIALS, word) => Sense::Trial,
        _ if naming::is_in(naming::COPIES, word) => Sense::Copy,
        _ if naming::is_in("from to by", word) => Sense::Change,
        _ if naming::is_in(naming::RECAPS, word) => Sense::Recap,
        _ if naming::is_in("batch batch_idx", word) => Sense::Batch,
        _ if naming::is_in("lr learning_rate", word) => Sense::Rate,
        (Some((Role::Epoch | Role::Step | Role::Bag, _)), _) => Sense::Place,
        (_, Some(split)) => Sense::Section(split),
        // A dot makes it a file or module: `eval.py`.
        _ if meaning.split.is_some() && (meaning.class != Class::Unknown || !word.contains('.')) => {
            Sense::Marked { is_metric: meaning.is_metric() }
        }
        _ if meaning.is_metric() => Sense::Metric,
        _ if naming::mark(word) == Some(Mark::Set) => Sense::Set,
        _ => Sense::Other,
    }
}

pub fn without_escapes(line: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(0x1b, line).is_none() {
        return line.into();
    }
    // Tabs part one pair from the next, and stripping would take them too.
    let cells: Vec<_> = line.split(|&byte| byte == b'\t').map(strip_ansi_escapes::strip).collect();
    cells.join(&b'\t').into()
}

/// How a line stands to a progress bar.
#[derive(PartialEq)]
enum Progress {
    NoBar,
    Under,
    Full,
    /// rich's, whose numbers may wrap onto the next line.
    Panel,
}

fn progress(line: &[u8]) -> Progress {
    let percent = memchr::memchr_iter(b'%', line).find(|&at| line.get(at + 1) == Some(&b'|'));
    if let Some(at) = percent {
        return if line[..at].ends_with(b"100") { Progress::Full } else { Progress::Under };
    }
    // Keras starts its bars with a bare counter.
    let mut tokens = Tokens(line);
    if line[0].is_ascii_digit()
        && let Some(Token::Number { value, out_of: Some(total) }) = tokens.next()
        && value < total
        && matches!(tokens.0.trim_ascii_start(), [b'[', b'=' | b'.' | b'>', ..] | [0xE2, ..])
    {
        return Progress::Under;
    }
    let has = |sign: &str| memchr::memmem::find(line, sign.as_bytes()).is_some();
    if !line.is_ascii() && has("━") && has("it/s") { Progress::Panel } else { Progress::NoBar }
}

/// Of a bar with no title, such as ` 24%|██   | 145/600 [00:12<00:38]`.
pub fn share_done(bar: &[u8]) -> Option<f64> {
    let mut parts = bar.split(|&byte| byte == b'|');
    let counter =
        parts.next().filter(|lead| matches!(lead, [b'0'..=b'9', .., b'%'] if lead.len() < 4)).and(parts.nth(1))?;
    match Tokens(counter).next()? {
        Token::Number { value, out_of: Some(total) } if value > 0.0 => Some(value / total),
        _ => None,
    }
}

#[derive(Clone, Default)]
pub struct Scanner {
    senses: FxHashMap<Box<[u8]>, Sense>,
    /// Of the words that are places.
    roles: FxHashMap<Box<[u8]>, Role>,
    name: Vec<u8>,
}

/// What has been seen of one line.
#[derive(Default)]
struct Line<'a> {
    /// The last words since the last number or break.
    phrase: [Option<(&'a [u8], Sense)>; LONGEST_NAME],
    assigned: bool,
    section: Option<(&'a [u8], Split)>,
    copy: Option<&'a [u8]>,
    has_place: bool,
    has_metric: bool,
    /// It gives the learning rate in a sentence, or alone.
    has_rate: bool,
    pairs: usize,
    is_recap: bool,
    /// `Void` or `Trial`.
    void: Option<Sense>,
    /// A counter of batches has been seen, as on the lines of a progress meter.
    is_meter: bool,
    /// The counter is short of its total. Only other signs can say whether it counts batches or epochs.
    is_under_way: bool,
    has_batches: bool,
    /// The section word was part of a name, so it may have been meant for that one alone.
    section_is_spent: bool,
    /// A metric or an epoch that is waiting for its number: "loss for epoch 3: 0.5", "Epoch(val) [4]".
    subject: Option<(&'a [u8], Sense)>,
}

impl<'a> Line<'a> {
    fn end_phrase(&mut self) {
        (self.phrase, self.assigned) = Default::default();
    }

    /// The words that name the next number, with a subject that was kept waiting for it.
    fn take_phrase(&mut self, value: f64, out_of: Option<f64>) -> [Option<(&'a [u8], Sense)>; LONGEST_NAME] {
        let last = self.phrase[LONGEST_NAME - 1];
        self.is_meter |= out_of.is_some() && !matches!(last, Some((_, Sense::Place)));
        let is_measured = out_of.is_none();
        // In "Iter(val) [50/50]" the counter is of batches.
        let is_place = is_whole(value) && (is_measured || !self.is_held_out());
        match (last.map(|(_, sense)| sense), self.subject) {
            (None, Some((_, Sense::Place))) if !is_place => self.subject = None,
            (None, Some((_, sense))) if is_measured || sense == Sense::Place => {
                self.phrase[LONGEST_NAME - 1] = self.subject.take()
            }
            // It stays the subject: "loss train 0.4 valid 0.5".
            (Some(Sense::Section(_)), Some((_, Sense::Metric))) if is_measured => {
                self.phrase = [None, None, last, self.subject]
            }
            (Some(Sense::Place), Some((_, Sense::Metric | Sense::Marked { .. }))) => {}
            _ => self.subject = None,
        }
        self.phrase
    }

    /// Optuna's `Trial 3 finished with value: 0.5` comes after that trial's lines, and is no heading over the next's.
    #[inline]
    fn reports_on_trial(&self, rest: &[u8]) -> bool {
        let is_outcome = |word| naming::is_in(naming::OUTCOMES, String::from_utf8_lossy(word).trim_end_matches('.'));
        matches!(self.phrase[LONGEST_NAME - 1], Some((word, Sense::Place)) if word.eq_ignore_ascii_case(b"trial"))
            && matches!(Tokens(rest).next(), Some(Token::Word(word)) if is_outcome(word))
    }

    /// After the word `rate`, reads the rest of `setting learning rate to 0.1`, `Adjusting learning rate of group 0
    /// to 0.1`, `learning rate is 0.1`, or a line that is only `Learning rate: 0.1`.
    fn take_rate(&mut self, tokens: &mut Tokens<'a>, keys: &mut KeyCache, batch: &mut Batch) -> bool {
        let [.., before, Some((b"learning" | b"Learning", _))] = self.phrase else { return false };
        let mut rest = Tokens(tokens.0.strip_prefix(b" of group 0").unwrap_or(tokens.0));
        let (Some(link), Some(Token::Number { value, out_of: None })) = (rest.next(), rest.next()) else {
            return false;
        };
        let is_alone = link == Token::Assign && rest.0.is_empty() && self.pairs == 0 && !self.has_place;
        let is_setting =
            before.is_some_and(|(word, _)| naming::is_in(naming::NOT_RATES, &String::from_utf8_lossy(word)));
        if is_setting || !(is_alone || matches!(link, Token::Word(b"to" | b"is"))) {
            return false;
        }
        add(keys.key(b"learning rate"), value, batch);
        self.end_phrase();
        self.has_rate = true;
        *tokens = rest;
        true
    }

    fn is_held_out(&self) -> bool {
        self.section.is_some_and(|(_, split)| split.is_held_out())
    }
}

impl Scanner {
    /// Adds a record if the line holds a metric, or says where training is.
    pub fn line(&mut self, line: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> bool {
        let line = without_escapes(line);
        // What stands before a backspace has been rubbed out.
        let shown = line.rsplit(|&byte| byte == 0x08).map(<[u8]>::trim_ascii).find(|part| !part.is_empty());
        let Some(line) = shown else { return false };
        let bar = progress(line);
        if bar == Progress::Under {
            return false;
        }
        let seen = self.scan(line, true, keys, batch);
        if let Some(tag) =
            leading_tag(line).filter(|tag| seen.has_metric && self.senses.get(*tag) == Some(&Sense::Other))
        {
            batch.text(keys.key(b"source"), tag);
        }
        if let Some((word, _)) = seen.section.filter(|_| {
            seen.is_held_out() && !seen.is_recap && line.ends_with(b":") && line.len() < 32 && seen.pairs == 0
        }) {
            batch.text(keys.key(b"split"), word);
            batch.end_record(Origin::Console);
            return true;
        }
        let is_data = seen.has_metric || seen.has_place || seen.has_rate;
        // "Best iteration is:" announces a reprint, which an empty record passes on.
        let announces_recap = seen.is_recap && line.ends_with(b":") && batch.open_fields().is_empty();
        let shows_batches = || {
            seen.has_batches
                || [&b"eta"[..], b"ETA", b"it/s"].iter().any(|word| memchr::memmem::find(line, word).is_some())
        };
        if seen.void == Some(Sense::Trial) && seen.has_metric {
            batch.number(keys.key(b"sanity"), 1.0);
        } else if seen.void.is_some() || (seen.is_under_way && shows_batches()) || !(is_data || announces_recap) {
            batch.drop_open_fields();
            return false;
        }
        batch.end_record(match bar {
            _ if seen.is_recap => Origin::Recap,
            Progress::Full => Origin::Bar,
            Progress::Panel => Origin::Panel,
            _ => Origin::Console,
        });
        true
    }

    /// Adds what the text before an object says of it: "Epoch 3, validation: {...}".
    pub fn prefix(&mut self, text: &[u8], keys: &mut KeyCache, batch: &mut Batch) {
        let text = without_escapes(text);
        let seen = self.scan(&text, false, keys, batch);
        if let Some((word, _)) = seen.section.filter(|_| seen.is_held_out()) {
            batch.text(keys.key(b"split"), word);
        }
    }

    fn scan<'a>(&mut self, text: &'a [u8], with_series: bool, keys: &mut KeyCache, batch: &mut Batch) -> Line<'a> {
        let mut line = Line::default();
        let mut tokens = Tokens(text);
        if with_series && let Some((round, rest)) = leading_round(text) {
            batch.number(keys.key(b"iteration"), round);
            (tokens.0, line.has_place) = (rest, true);
        }
        while let Some(token) = tokens.next() {
            match token {
                Token::Word(b"rate" | b"Rate") if with_series && line.take_rate(&mut tokens, keys, batch) => {}
                Token::Word(word) => self.word(word, &mut line),
                Token::Assign => line.assigned = true,
                Token::Open => {}
                Token::Close => line.end_phrase(),
                Token::Dash if line.subject.is_some() && line.phrase[LONGEST_NAME - 1].is_some() => {
                    line.assigned = true
                }
                Token::Break | Token::Dash => {
                    line.end_phrase();
                    line.subject = None;
                }
                // "val loss 2[W1012 10:21:03 ...": a warning on another stream has cut the number short.
                Token::Number { .. }
                    if matches!(
                        tokens.0,
                        [b'[', b'A'..=b'Z', b'0'..=b'9', ..] | [b'[', b'r', b'a', b'n', b'k', ..]
                    ) =>
                {
                    break;
                }
                Token::Number { .. } if line.reports_on_trial(tokens.0) => line.end_phrase(),
                Token::Number { value, out_of } => {
                    let is_place = matches!(line.phrase[LONGEST_NAME - 1], Some((_, Sense::Place)));
                    let out_of = if is_place { out_of.or_else(|| tokens.total_in_words()) } else { out_of };
                    let average = if line.is_meter && line.is_held_out() { tokens.average() } else { None };
                    line.has_batches |= average.is_some();
                    let value = average.unwrap_or(value);
                    self.pair(value, out_of, with_series, &mut line, keys, batch);
                    line.end_phrase();
                }
            }
        }
        line
    }

    fn word<'a>(&mut self, word: &'a [u8], line: &mut Line<'a>) {
        let sense = self.senses.get(word).copied().unwrap_or_else(|| {
            if self.senses.len() >= WORDS_REMEMBERED {
                self.senses.clear();
                self.roles.clear();
            }
            let too_long = word.len() > crate::limits::NAME_BYTES;
            let sense = if too_long { Sense::Filler } else { sense_of(&String::from_utf8_lossy(word)) };
            if sense == Sense::Place {
                self.roles.extend(naming::role(&String::from_utf8_lossy(word)).map(|(role, _)| (word.into(), role)));
            }
            self.senses.insert(word[..word.len().min(crate::limits::NAME_BYTES + 1)].into(), sense);
            sense
        });
        if line.assigned || matches!(sense, Sense::Filler | Sense::Change | Sense::LogLevel) {
            line.end_phrase();
        }
        line.subject = match (sense, line.subject) {
            (Sense::Metric | Sense::Marked { is_metric: true }, _) | (Sense::Place, None) => Some((word, sense)),
            (Sense::Filler | Sense::Section(_) | Sense::Place, subject) => subject,
            _ => None,
        };
        match sense {
            Sense::Filler | Sense::Change => return,
            Sense::LogLevel => return line.section = None,
            Sense::Void | Sense::Trial => line.void = line.void.or(Some(sense)),
            Sense::Copy => line.copy = Some(word),
            Sense::Batch if line.is_held_out() => line.has_batches = true,
            Sense::Section(split) => (line.section, line.section_is_spent) = (Some((word, split)), false),
            Sense::Recap => line.is_recap |= line.pairs == 0,
            _ => {}
        }
        let [_, first, second, third] = line.phrase;
        line.phrase = [first, second, third, Some((word, sense))];
    }

    fn pair(
        &mut self,
        value: f64,
        out_of: Option<f64>,
        with_series: bool,
        line: &mut Line,
        keys: &mut KeyCache,
        batch: &mut Batch,
    ) {
        let phrase = line.take_phrase(value, out_of);
        let has = |wanted: fn(Sense) -> bool| phrase.iter().flatten().any(|&(_, sense)| wanted(sense));
        let is_under_way = out_of.is_some_and(|total| value < total);
        match phrase[LONGEST_NAME - 1] {
            Some((_, Sense::Place)) if has(|sense| sense == Sense::Recap) => {}
            Some((word, Sense::Place)) => {
                add(keys.key(word), value, batch);
                match out_of.and_then(|total| Some((self.roles.get(word).copied()?, total))) {
                    Some((Role::Epoch, total)) => add(keys.key(b"total_epochs"), total, batch),
                    Some((Role::Step, total)) if !line.is_held_out() => add(keys.key(b"total_steps"), total, batch),
                    _ => {}
                }
                line.has_place = true;
            }
            Some((word, Sense::Batch)) if !line.is_held_out() && line.has_place => {
                add(keys.key(word), value, batch);
            }
            Some((word, Sense::Set)) if with_series && line.pairs == 0 && is_whole(value) => {
                add(keys.key(word), value, batch);
            }
            None | Some((_, Sense::Batch)) => {
                line.is_under_way |= is_under_way && line.is_held_out() && line.pairs == 0
            }
            Some((_, Sense::Section(_))) if out_of.is_some() => line.is_under_way |= is_under_way && line.is_held_out(),
            Some((_, last)) => {
                // In "ema 0.999" it names a setting.
                line.copy.take_if(|_| last == Sense::Copy);
                let is_metric = |sense| matches!(sense, Sense::Metric | Sense::Marked { is_metric: true });
                let is_bare_split = matches!(last, Sense::Section(_)) && !is_whole(value);
                if !with_series || !(line.assigned || is_metric(last) || last == Sense::Rate || is_bare_split) {
                    return;
                }
                let key = self.name(line, has(is_metric), keys, batch);
                match out_of {
                    Some(other) if !is_whole(value) || !is_whole(other) => self.add_both(value, other, keys, batch),
                    _ => add(key, out_of.map_or(value, |total| value / total), batch),
                }
                line.has_metric |= has(is_metric);
                line.pairs += 1;
            }
        }
    }

    /// "train/val loss: 0.4/0.5" is two pairs. With other names it is not plain which number is which.
    fn add_both(&self, first: f64, second: f64, keys: &mut KeyCache, batch: &mut Batch) {
        let name = String::from_utf8_lossy(&self.name);
        let (splits, metric) = name.split_once(' ').unwrap_or_default();
        let Some((one, other)) = splits
            .split_once('/')
            .filter(|(one, other)| naming::split_word(one).and(naming::split_word(other)).is_some())
        else {
            return;
        };
        for (split, value) in [(one, first), (other, second)] {
            add(keys.key(format!("{split} {metric}").as_bytes()), value, batch);
        }
    }

    /// The phrase from its split word on; failing that, the phrase after the line's section word.
    fn name(&mut self, line: &mut Line, is_metric: bool, keys: &mut KeyCache, batch: &Batch) -> Key {
        let last = |wanted: fn(Sense) -> bool| {
            line.phrase.iter().rposition(|word| word.is_some_and(|(_, sense)| wanted(sense)))
        };
        let marked = last(|sense| matches!(sense, Sense::Section(_) | Sense::Marked { .. }));
        let start = last(|sense| sense == Sense::Recap).into_iter().chain(marked).min();
        let start = start.unwrap_or_else(|| last(|sense| sense == Sense::Place).map_or(1, |place| place + 1));
        // In "val acc 80 | loss 0.4" the loss may well be the training one.
        let is_loss = line.phrase[LONGEST_NAME - 1].is_some_and(|(word, _)| word.eq_ignore_ascii_case(b"loss"));
        let is_doubtful = is_loss && line.section_is_spent && line.is_held_out();
        let section = line.section.filter(|_| marked.is_none() && is_metric && !is_doubtful).map(|(word, _)| word);
        line.section_is_spent |= marked.is_some();
        self.name.clear();
        let words = || line.phrase[start..].iter().flatten().map(|&(word, _)| word);
        let copy = line.copy.filter(|&copy| is_metric && words().all(|word| word != copy));
        for word in section.into_iter().chain(words()).chain(copy) {
            self.name.extend_from_slice(word);
            self.name.push(b' ');
        }
        self.name.pop();
        let key = keys.key(&self.name);
        match section {
            // In "val loss 0.5, loss 0.4" the second is not a validation loss.
            Some(word) if holds(key, batch) => keys.key(&self.name[word.len() + 1..]),
            _ => key,
        }
    }
}

/// Looks only so far back, so that a line of endless pairs costs no more for each.
fn holds(key: Key, batch: &Batch) -> bool {
    batch.open_fields().iter().rev().take(64).any(|field| field.key() == key)
}

/// The first use of a name on a line counts; later ones are remarks such as "(best at epoch 3)".
fn add(key: Key, value: f64, batch: &mut Batch) {
    if !holds(key, batch) {
        batch.number(key, value);
    }
}

/// `[probe] iter 1 val loss 0.5` says whose result it gives.
fn leading_tag(line: &[u8]) -> Option<&[u8]> {
    let rest = line.strip_prefix(b"[")?;
    let length = rest.iter().take_while(|byte| byte.is_ascii_alphabetic() || b"_-".contains(byte)).count();
    (rest.get(length) == Some(&b']')).then(|| &rest[..length])
}

/// Boosters start a line with its round: `[12]` or `12:`.
fn leading_round(line: &[u8]) -> Option<(f64, &[u8])> {
    let (opened, closer) = line.strip_prefix(b"[").map_or((line, b':'), |rest| (rest, b']'));
    let mut tokens = Tokens(opened);
    let Token::Number { value, .. } =
        opened.trim_ascii_start().first().filter(|byte| byte.is_ascii_digit()).and_then(|_| tokens.next())?
    else {
        return None;
    };
    match tokens.0 {
        // After a space it could be a rank, as `srun --label` prints it.
        [end, b'\t', rest @ ..] if *end == closer => Some((value, rest)),
        [b']', b' ', rest @ ..] if closer == b']' && is_whole(value) => Some((value, rest)),
        [b':', b' ', rest @ ..] if rest.trim_ascii_start().starts_with(b"learn") => Some((value, rest)),
        [b' ', rest @ ..]
            if closer == b':'
                && is_whole(value)
                && matches!(Tokens(rest).next(), Some(Token::Word(b"train" | b"val"))) =>
        {
            Some((value, rest))
        }
        _ => None,
    }
}
