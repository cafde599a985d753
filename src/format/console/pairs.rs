//! Gives each number on a line its name, and adds the two to a record.

use super::label::{self, Label};
use super::tokens::{Number, Token, Tokens, is_in};
use super::words::{Lexicon, Sense, Word};
use super::{COUNTER, LineKind, sentences};
use crate::format::number::is_whole;
use crate::format::record::{Batch, Key, KeyCache};
use crate::naming::{self, Role, Split};

const LONGEST_LIST: usize = 8;
const MOST_PARTS: usize = 32;
const EVAL: Word = Word { text: b"eval", sense: Sense::Section(Split::Validation) };

/// What a line has shown beside its fields.
#[derive(Default)]
pub struct Seen<'a> {
    /// The split word that covers what follows, and the one that stood before the first pair.
    pub section: Option<Word<'a>>,
    pub first_section: Option<Word<'a>>,
    /// A name has had its split from a section word.
    pub has_borrowed_split: bool,
    pub has_place: bool,
    pub has_metric: bool,
    /// It gives the learning rate in a sentence, or alone.
    pub has_rate: bool,
    /// A value is no whole number.
    pub has_fraction: bool,
    pub pairs: usize,
    pub is_recap: bool,
    /// `Void` or `Trial`.
    pub void: Option<Sense>,
    unnamed_numbers: usize,
    /// The line's first counter that is of no epoch, if it comes before the pairs.
    counter: Option<Number>,
    /// Something shows that the counter is of batches.
    has_batches: bool,
    /// `Val batch 20/20 loss 0.4`, with no running average.
    is_of_batch: bool,
    is_unsure: bool,
    is_sentence: bool,
}

impl<'a> Seen<'a> {
    fn is_held_out(&self) -> bool {
        self.section.is_some_and(Word::is_held_out)
    }

    /// The split of a meter's line such as `Test: [3/20] loss 0.9 (0.8)`, which holds no result yet.
    #[inline]
    pub fn pass_under_way(&self, text: &[u8]) -> Option<Word<'a>> {
        self.counter.filter(|counter| counter.is_under_way())?;
        let split = self.first_section.filter(|word| word.is_held_out())?;
        let has = |sign: &&str| memchr::memmem::find(text, sign.as_bytes()).is_some();
        (self.has_batches || ["eta", "ETA", "it/s"].iter().any(has)).then_some(split)
    }

    /// `None` for a line of plain values.
    #[inline]
    pub fn kind(&self) -> Option<LineKind> {
        match self {
            Self { is_recap: true, .. } => Some(LineKind::Recap),
            Self { is_of_batch: true, counter: Some(_), .. } => Some(LineKind::PassBar),
            Self { is_unsure: true, .. } => Some(LineKind::Unsure),
            Self { is_sentence: true, .. } => Some(LineKind::Sentence),
            _ => None,
        }
    }

    pub fn may_be_table(&self) -> bool {
        self.unnamed_numbers >= self.pairs && (!self.has_place || self.unnamed_numbers > 0)
    }
}

pub struct Pairs<'a, 'r> {
    lexicon: &'r mut Lexicon,
    name: &'r mut Vec<u8>,
    keys: &'r mut KeyCache,
    batch: &'r mut Batch,
    tokens: Tokens<'a>,
    label: Label<'a>,
    seen: Seen<'a>,
    /// `EMA`, which joins each later name.
    copy: Option<&'a [u8]>,
    /// The text from the first of several words that share the numbers to come: `Train, Val loss: 0.4, 0.5`.
    listed: Option<&'a [u8]>,
    /// The section word was part of a name, so it may have been meant for that one alone.
    section_is_spent: bool,
    splits_name_numbers: bool,
    /// The rest of the line is about the best so far.
    is_reminding: bool,
    has_epoch: bool,
    /// A meter's value is followed by its running average.
    is_meter: bool,
}

impl<'a, 'r> Pairs<'a, 'r> {
    #[inline]
    pub fn new(lexicon: &'r mut Lexicon, name: &'r mut Vec<u8>, keys: &'r mut KeyCache, batch: &'r mut Batch) -> Self {
        Self {
            lexicon,
            name,
            keys,
            batch,
            tokens: Tokens::new(b""),
            label: Label::new(),
            seen: Seen::default(),
            copy: None,
            listed: None,
            section_is_spent: false,
            splits_name_numbers: false,
            is_reminding: false,
            has_epoch: false,
            is_meter: false,
        }
    }

    /// No label reaches from one piece into the next.
    #[inline]
    pub fn read(mut self, pieces: &[&'a [u8]]) -> Seen<'a> {
        for (at, &piece) in pieces.iter().enumerate() {
            self.tokens = Tokens::new(piece);
            if at == 0
                && let Some((round, rest)) = sentences::leading_round(piece, self.keys, self.batch)
            {
                (self.tokens, self.seen.has_place) = (Tokens::new(rest), true);
                self.seen.counter = round.out_of.map(|_| round);
            }
            self.read_piece();
            self.label.clear();
        }
        if self.seen.has_metric {
            self.add_notes(pieces[0]);
        }
        self.seen
    }

    #[inline]
    fn read_piece(&mut self) {
        loop {
            let from = self.tokens.rest();
            let Some(token) = self.tokens.next() else { return };
            match token {
                Token::Word(text) => self.word(text, from),
                Token::Assign => self.label.assign(),
                Token::Ordinal => self.ordinal(),
                Token::Open => self.open(from),
                Token::Close => self.label.end_phrase(),
                Token::Dash => self.label.dash(),
                Token::Comma => self.label.clear(),
                Token::Break if sentences::is_boxed_value(from) => self.label.assign(),
                Token::Break => {
                    self.label.clear();
                    self.listed = None;
                }
                Token::Number(_) if sentences::is_cut_short(self.tokens.rest()) => return,
                Token::Number(number) => {
                    self.number(number);
                    self.label.end_phrase();
                    self.listed = None;
                }
            }
        }
    }

    #[inline]
    fn add_notes(&mut self, text: &[u8]) {
        if let Some(tag) = sentences::leading_tag(text).filter(|tag| self.lexicon.word(tag).sense == Sense::Other) {
            self.batch.text(self.keys.key(b"source"), tag);
        }
        if let Some(Number { value, out_of: Some(total), .. }) = self.seen.counter {
            self.batch.number(self.keys.key(COUNTER[0]), value);
            self.batch.number(self.keys.key(COUNTER[1]), total);
        }
    }

    /// `from` is the text from the word on.
    #[inline]
    fn word(&mut self, text: &'a [u8], from: &'a [u8]) {
        let mut word = self.lexicon.word(text);
        if word.sense.is_metric()
            && matches!(self.tokens.rest(), [b' ', b'A'..=b'z', ..] | [b':', b' ', b'A'..=b'z', ..])
            && self.parts(word)
        {
            return;
        }
        let (seen, last) = (&mut self.seen, self.label.last());
        match word.sense {
            Sense::Metric if self.tokens.rest().starts_with(b",") => self.listed = self.listed.or(Some(from)),
            Sense::Section(_) => {
                if self.tokens.rest().starts_with(b",") {
                    self.listed = self.listed.or(Some(from));
                }
                // `train eval loss`
                if word.is_activity() && last.is_some_and(|last| matches!(last.sense, Sense::Section(_))) {
                    return;
                }
                // `loss: 0.5 split=val`
                if seen.has_metric
                    && seen.section.is_none()
                    && self.label.is_assigned()
                    && last.is_some_and(|last| last.is_in("split phase mode stage"))
                {
                    self.batch.text(self.keys.key(b"split"), text);
                }
                self.begin_section(word);
            }
            Sense::LogLevel if seen.pairs == 0 || !seen.has_metric => {
                (seen.section, seen.first_section, seen.is_recap, seen.pairs) = (None, None, false, 0);
                (seen.unnamed_numbers, seen.counter, self.is_reminding) = (0, None, false);
            }
            Sense::Void | Sense::Trial => seen.void = seen.void.or(Some(word.sense)),
            Sense::Copy => self.copy = Some(text),
            Sense::Set | Sense::Other if matches!(text, b"class" | b"Class" | b"client" | b"Client") => {
                word = self.member(word, from)
            }
            Sense::Batch if seen.is_held_out() => (seen.has_batches, seen.is_of_batch) = (true, true),
            // Sockeye numbers its evaluations: `Checkpoint [3] Validation-perplexity=9.1`.
            Sense::Recap if text == b"Checkpoint" && self.tokens.rest().starts_with(b" [") => {
                word = Word { text: b"round", sense: Sense::Place(Role::Step) }
            }
            // TensorFlow's estimators report an evaluation so.
            Sense::Recap if self.tokens.rest().starts_with(b" dict for global step") => {
                return self.begin_section(EVAL);
            }
            Sense::Recap => (seen.is_recap, self.is_reminding) = (seen.is_recap || seen.pairs == 0, seen.pairs > 0),
            Sense::Current => {
                (seen.is_recap, self.is_reminding) = (seen.is_recap && seen.pairs == 0, false);
                // PaddleOCR's evaluations open with `cur metric,`.
                if self.tokens.rest().starts_with(b" metric,") {
                    self.begin_section(EVAL);
                }
            }
            // `accuracy of the cnn on the test set`
            Sense::Filler if text == b"the" && self.label.awaits_metric() => self.skip_unknown_word(),
            // `Averaged stats: loss: 0.9 (0.8)`
            Sense::Filler if text == b"stats" => self.is_meter = true,
            // Marian's `Ep. 1 : Up. 500`
            Sense::Other if text == b"Up" && self.has_epoch => {
                word = Word { text: b"update", sense: Sense::Place(Role::Step) }
            }
            Sense::Other if matches!(text, b"rate" | b"Rate") => {
                let is_first = seen.pairs == 0 && !seen.has_place;
                if let Some(rate) = sentences::learning_rate(self.label.words(), &mut self.tokens, is_first) {
                    seen.has_rate = true;
                    self.add(b"learning rate", rate);
                    return self.label.clear();
                }
            }
            // `pérdida de validación: 0.5`
            Sense::Other if last.is_some_and(|last| last.sense.is_metric()) && self.links_to_split(word) => {
                word.sense = Sense::Filler
            }
            _ => {}
        }
        self.label.add(word);
    }

    /// Reads the rest of `Dice WT 0.89 TC 0.87 mean 0.88`, where the mean shows that one metric governs them all.
    #[inline(never)]
    fn parts(&mut self, metric: Word<'a>) -> bool {
        let (mut ahead, mut parts) = (self.tokens, Vec::new());
        loop {
            let mut next = || ahead.find(|token| !matches!(token, Token::Assign | Token::Comma));
            let Some(Token::Word(text)) = next() else { return false };
            let is_mean = is_in(naming::MEANS, text);
            if !is_mean && self.lexicon.word(text).sense != Sense::Other {
                return false;
            }
            let Some(Token::Number(Number { value, out_of: None, .. })) = next() else { return false };
            parts.push((text, value));
            match parts.len() {
                3.. if is_mean => break,
                count if is_mean || count > MOST_PARTS => return false,
                _ => ahead = Tokens::new(ahead.rest().strip_prefix(b"%").unwrap_or(ahead.rest())),
            }
        }
        self.label.add(metric);
        self.key(true);
        let head = self.name.clone();
        for (part, value) in parts {
            self.add(&[&head, part].join(&b' '), value);
        }
        (self.tokens, self.seen.has_metric, self.seen.has_fraction) = (ahead, true, true);
        self.seen.pairs += 1;
        self.label.clear();
        true
    }

    /// Takes the number of `Client 0` or `Class 3`, whose results are other series than the whole model's.
    #[cold]
    fn member(&mut self, word: Word<'a>, from: &'a [u8]) -> Word<'a> {
        let (mut ahead, start) = (self.tokens, from.len() - self.tokens.rest().len() - word.text.len());
        let Some(Token::Number(number)) = ahead.next() else { return word };
        let text = &from[start..from.len() - ahead.rest().len()];
        if text.contains(&b'.') || !number.is_whole() {
            return word;
        }
        if word.sense == Sense::Set && self.seen.pairs == 0 {
            self.add(word.text, number.value);
        }
        (self.tokens, self.copy) = (ahead, Some(text));
        Word { text, sense: Sense::Copy }
    }

    fn links_to_split(&mut self, word: Word) -> bool {
        let is_link = word.is_in("de di da do del en na no sur der in на");
        is_link && matches!(self.tokens.peek(), Some(Token::Word(next)) if self.lexicon.word(next).sense.names_split())
    }

    fn skip_unknown_word(&mut self) {
        if matches!(self.tokens.peek(), Some(Token::Word(next)) if self.lexicon.word(next).sense == Sense::Other) {
            self.tokens.next();
        }
    }

    fn begin_section(&mut self, word: Word<'a>) {
        (self.seen.section, self.section_is_spent) = (Some(word), false);
        if !self.seen.has_metric {
            self.seen.first_section = Some(word);
        }
    }

    /// `Epoch #3` and `第3轮` are places. The number in `output #0: loss = 0.4` is nothing.
    fn ordinal(&mut self) {
        if self.label.last().is_some_and(|word| word.sense.is_place()) {
            return;
        }
        if let Some(Token::Number(number)) = self.tokens.peek() {
            self.tokens.next();
            self.place_after(number);
        }
        self.label.end_phrase();
    }

    /// `f1 (micro avg): 0.8` and `acc (%): 80` have remarks. `loss (val): 0.5` and `loss (epoch 3): 0.5` say more.
    fn open(&mut self, from: &'a [u8]) {
        if self.label.is_assigned() || !self.label.last().is_some_and(|word| word.sense.is_metric()) {
            return;
        }
        let Some(remark) = sentences::remark(from.trim_ascii_start()) else { return };
        // `mean average precision (mAP@0.5)` spells its name out first.
        let short = &remark[1..remark.len() - 1];
        if self.label.words().len() > 1 && !short.contains(&b' ') && self.lexicon.word(short).sense == Sense::Metric {
            self.tokens.advance(remark.len() - 1);
            return self.label.shorten(short);
        }
        let says_more = Tokens::new(remark).any(|token| match token {
            Token::Word(text) => matches!(self.lexicon.word(text).sense, Sense::Section(_) | Sense::Place(_)),
            _ => false,
        });
        if !says_more {
            self.tokens.advance(remark.len() - 1);
            if remark != b"(%)" {
                self.label.add_remark(remark);
            }
        }
    }

    #[inline]
    fn number(&mut self, mut number: Number) {
        if self.label.last().is_none() && number.is_whole() && self.count(number) {
            return;
        }
        self.label.meet(number, self.seen.is_held_out());
        let Some(last) = self.label.last() else { return self.unnamed(number) };
        let is_first = self.seen.pairs == 0;
        match last.sense {
            Sense::Place(_) | Sense::Clock | Sense::Section(_) if number.has_unit => {}
            Sense::Place(role) => {
                number.out_of = number.out_of.or_else(|| self.tokens.total_in_words());
                self.place(last.text, role, number)
            }
            Sense::Batch if !self.seen.is_held_out() && self.seen.has_place => self.add(last.text, number.value),
            Sense::Batch => self.unnamed(number),
            Sense::Set if is_first && number.is_whole() => self.add(last.text, number.value),
            Sense::Section(_) if number.is_whole() && (number.out_of.is_some() || self.is_before_counter()) => {
                self.unnamed(number)
            }
            _ => self.value(last, number),
        }
    }

    /// A whole number with no label. Returns whether the words after it say what it counts.
    fn count(&mut self, number: Number) -> bool {
        // `3epoch results:`, `val loss after 3 epochs: 0.5`
        let is_joined = self.tokens.rest().first().is_some_and(|&byte| byte == b'e' || byte >= 0xE4);
        if (is_joined || self.label.awaits_metric()) && self.place_after(number) {
            return true;
        }
        // `Accuracy on the 5000 test images: 0.8`
        let is_size = self.label.awaits_metric()
            && !self.label.is_assigned()
            && matches!(self.tokens.peek(), Some(Token::Word(_)));
        if is_size {
            self.seen.is_sentence = true;
            self.skip_unknown_word();
        }
        is_size
    }

    /// Takes the word after a number, if that makes the number a place.
    fn place_after(&mut self, number: Number) -> bool {
        let mut ahead = self.tokens;
        let mut words = ahead.by_ref().map_while(|token| if let Token::Word(text) = token { Some(text) } else { None });
        // `第3个epoch` has a measure word between.
        let word = words.find(|text| !matches!(naming::chinese_term(text), Some((_, "of"))));
        let Some(word) = word.map(|text| self.lexicon.word(text.strip_suffix(b"s").unwrap_or(text))) else {
            return false;
        };
        let Sense::Place(role) = word.sense else { return false };
        self.tokens = ahead;
        self.place(word.text, role, number);
        true
    }

    /// `Train: 3 [40/90]`, `[3/100][40/90]`
    fn is_before_counter(&self) -> bool {
        let rest = self.tokens.rest();
        let Some(rest) = rest.strip_prefix(b"]").unwrap_or(rest).trim_ascii_start().strip_prefix(b"[") else {
            return false;
        };
        matches!(Tokens::new(rest).next(), Some(Token::Number(Number { out_of: Some(_), .. })))
    }

    fn unnamed(&mut self, number: Number) {
        if self.seen.has_metric {
            return;
        }
        if !self.seen.has_place && number.is_whole() && self.is_before_counter() {
            return self.place(b"epoch", Role::Epoch, number);
        }
        self.seen.unnamed_numbers += 1;
        if number.out_of.is_some() && self.seen.pairs == 0 {
            self.is_meter = true;
            self.seen.counter = self.seen.counter.or(Some(number));
            self.seen.has_batches |= self.has_epoch && self.seen.section.is_some();
        }
    }

    #[inline]
    fn place(&mut self, name: &[u8], role: Role, number: Number) {
        let words = self.label.words();
        let is_amount =
            |word: &Word| matches!(word.sense, Sense::Recap | Sense::Amount) || word.is_in("total local inner");
        if self.is_reminding
            || (role != Role::Epoch && !number.is_whole())
            || (words.len() > 1 && words.iter().any(is_amount))
            || (role == Role::Bag && sentences::reports_on_trial(name, self.tokens))
        {
            return;
        }
        self.add(name, number.value);
        match (role, number.out_of) {
            (Role::Epoch, Some(total)) => self.add(b"total_epochs", total),
            (Role::Step, Some(_)) if self.seen.is_held_out() => self.seen.counter = self.seen.counter.or(Some(number)),
            (Role::Step, Some(total)) => self.add(b"total_steps", total),
            _ => {}
        }
        self.has_epoch |= role == Role::Epoch;
        self.seen.has_place = true;
    }

    #[inline]
    fn value(&mut self, last: Word, mut number: Number) {
        // In `ema 0.999` it names a setting.
        self.copy.take_if(|_| last.sense == Sense::Copy);
        if matches!(last.text, b"cost" | b"Cost") && self.is_time_spent(number) {
            return;
        }
        let is_metric = self.label.has(Sense::is_metric);
        if !(self.label.is_assigned() || last.sense.is_metric() || self.is_named_in_passing(last, number)) {
            return self.seen.unnamed_numbers += 1;
        }
        if self.is_meter
            && (self.seen.is_held_out() || self.seen.counter.is_none())
            && let Some(average) = self.tokens.average()
        {
            (number.value, self.seen.has_batches, self.seen.is_of_batch) = (average, true, false);
        }
        if is_metric && let Some(split) = self.split_after() {
            self.begin_section(split);
            while let Some((next, split, rest)) = self.next_with_split() {
                let key = self.key(true);
                self.add_key(key, number.value);
                self.begin_section(split);
                (number, self.tokens) = (next, rest);
            }
        }
        let key = self.key(is_metric);
        // In `train=0.4, val=0.5, loss=0.2` each names one number, and no section.
        if matches!(last.sense, Sense::Section(_)) && !number.is_whole() {
            self.splits_name_numbers |= last.sense == Sense::Section(Split::Train);
            self.seen.section.take_if(|_| self.splits_name_numbers);
        }
        let is_list = number.out_of.is_some() || self.listed.is_some() || self.tokens.rest().starts_with(b"%");
        match number.out_of {
            _ if is_list && self.list(number) => {}
            // `acc: 0.8/0.9` does not say which number is which.
            Some(total) if !is_whole(total) || !number.is_whole() => {}
            out_of => self.add_key(key, out_of.map_or(number.value, |total| number.value / total)),
        }
        self.seen.has_metric |= is_metric;
        self.seen.has_fraction |= !number.is_whole() && !number.has_unit;
        self.seen.pairs += 1;
    }

    /// `eval cost: 9.1s`, `cost 9.1 sec` and `time cost: 9.1` are no losses.
    #[cold]
    fn is_time_spent(&self, number: Number) -> bool {
        let is_unit = |text| is_in("s sec secs second seconds ms min mins minutes", text);
        number.has_unit
            || self.label.words().iter().any(|word| word.is_in("time"))
            || matches!(self.tokens.peek(), Some(Token::Word(text)) if is_unit(text))
    }

    /// `loss 0.5 (val)`, `accuracy 91% on the test set`
    #[inline]
    fn split_after(&mut self) -> Option<Word<'a>> {
        let word = self.lexicon.word(sentences::word_after_value(self.tokens.rest())?);
        matches!(word.sense, Sense::Section(_)).then_some(word)
    }

    /// The second number of `loss 0.4 (train) 0.5 (val)`, its split, and the text after that number.
    #[cold]
    fn next_with_split(&mut self) -> Option<(Number, Word<'a>, Tokens<'a>)> {
        let mut ahead = self.tokens;
        let is_between = |token: &Token| matches!(token, Token::Break | Token::Comma);
        let mut tokens = ahead.by_ref().filter(|token| !is_between(token));
        let [Some(Token::Open), _, Some(Token::Close), Some(Token::Number(number))] =
            std::array::from_fn(|_| tokens.next())
        else {
            return None;
        };
        let split = self.lexicon.word(sentences::word_after_value(ahead.rest())?);
        matches!(split.sense, Sense::Section(_)).then_some((number, split, ahead))
    }

    /// With no colon, `lr 0.1`, `val 0.5`, `val hmean 0.5` and `iter 9, mfu 12.4` are pairs. Prose is none.
    fn is_named_in_passing(&self, last: Word, number: Number) -> bool {
        match (self.label.words(), last.sense) {
            (_, Sense::Rate) => true,
            _ if number.is_whole() => false,
            (_, Sense::Other) if number.has_unit && !self.seen.has_metric => false,
            (_, Sense::Section(_) | Sense::Marked { .. }) => true,
            ([_], Sense::Other) => self.seen.has_place || self.seen.has_metric,
            ([.., split, _], Sense::Other) => matches!(split.sense, Sense::Section(_)),
            _ => false,
        }
    }

    /// Spells the label's name, after the line's section word if it has no split of its own.
    #[inline]
    fn key(&mut self, is_metric: bool) -> Key {
        let words = self.label.name();
        if let ([only], None, None) = (words, self.seen.section, self.copy) {
            self.name.clear();
            self.name.extend_from_slice(only.text);
            return self.keys.key(only.text);
        }
        let is_marked = words.iter().any(|word| word.sense.names_split());
        let mut section = self.seen.section.filter(|_| !is_marked && is_metric);
        if self.section_is_spent && self.seen.is_held_out() && matches!(words, [.., last] if last.is_in("loss")) {
            // In `train acc 90, val acc 80, loss 0.4` the loss is most likely the training one.
            section.take_if(|word| self.seen.first_section.is_none_or(|first| first.text != word.text));
            self.seen.is_unsure |= section.is_some();
        }
        self.section_is_spent |= is_marked;
        self.seen.has_borrowed_split |= section.is_some();
        let copy = self.copy.filter(|&copy| is_metric && words.iter().all(|word| word.text != copy));
        self.name.clear();
        for word in section.iter().chain(words).map(|word| word.text).chain(copy) {
            label::spell(word, self.name);
        }
        let key = self.keys.key(self.name);
        match section {
            // In `val loss 0.5, loss 0.4` the second is not a validation loss.
            Some(word) if self.holds(key) => {
                self.seen.is_unsure = false;
                self.keys.key(self.name[word.text.len()..].trim_ascii_start())
            }
            _ => key,
        }
    }

    /// Reads `train/val loss: 0.4/0.5`, `val loss/acc: 0.5/0.8` or `Train, Val loss: 0.4, 0.5` as a pair for each.
    #[cold]
    fn list(&mut self, first: Number) -> bool {
        let mut ahead = self.tokens;
        let rest = std::iter::from_fn(|| ahead.next_in_list()).take(LONGEST_LIST);
        let values: Vec<_> = [first.value].into_iter().chain(first.out_of).chain(rest).collect();
        let mut name = String::from_utf8_lossy(self.name).into_owned();
        if let Some(splits) = sentences::splits_after_list(ahead.rest()) {
            name = format!("{splits} {name}");
            ahead.advance(memchr::memchr(b')', ahead.rest()).map_or(0, |end| end + 1));
        }
        let listed = self.listed.map(|text| String::from_utf8_lossy(&text[..text.len() - self.tokens.rest().len()]));
        let Some(names) = sentences::names_of_list(&name, listed.as_deref(), values.len()) else { return false };
        for (name, value) in names.iter().zip(values) {
            self.add(name.as_bytes(), value);
        }
        self.tokens = ahead;
        true
    }

    /// Looks only so far back, so that a line of endless pairs costs no more for each.
    #[inline]
    fn holds(&self, key: Key) -> bool {
        self.batch.open_fields().iter().rev().take(64).any(|field| field.key() == key)
    }

    #[inline]
    fn add(&mut self, name: &[u8], value: f64) {
        let key = self.keys.key(name);
        self.add_key(key, value);
    }

    /// The first use of a name on a line counts; later ones are remarks such as `(best at epoch 3)`.
    #[inline]
    fn add_key(&mut self, key: Key, value: f64) {
        if !self.holds(key) {
            self.batch.number(key, value);
        }
    }
}
