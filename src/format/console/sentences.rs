//! Set phrases, whose numbers do not simply follow their names.

use super::tokens::{Number, Token, Tokens, is_in};
use super::words::Word;
use crate::format::number;
use crate::format::record::{Batch, KeyCache};
use crate::naming::{self, Meaning};

const LONGEST_REMARK: usize = 32;

/// Boosters start a line with its round, `[12]` or `12:`, and PyTorch's tutorial with `[3, 2000]`.
#[inline]
pub fn leading_round<'a>(line: &'a [u8], keys: &mut KeyCache, batch: &mut Batch) -> Option<(Number, &'a [u8])> {
    let (opened, closer) = line.strip_prefix(b"[").map_or((line, b':'), |rest| (rest, b']'));
    let [b'0'..=b'9', ..] = opened.trim_ascii_start() else { return None };
    let mut tokens = Tokens::new(opened);
    let Token::Number(round) = tokens.next()? else { return None };
    let starts_with_split = |text| matches!(Tokens::new(text).next(), Some(Token::Word(b"train" | b"val")));
    let rest = match tokens.rest() {
        // After a space it could be a rank, as `srun --label` prints it.
        [end, b'\t', rest @ ..] if *end == closer => rest,
        [b']', b' ', rest @ ..] if closer == b']' && round.is_whole() => rest,
        [b':', b' ', rest @ ..] if rest.trim_ascii_start().starts_with(b"learn") => rest,
        [b' ', rest @ ..] if closer == b':' && round.is_whole() && starts_with_split(rest) => rest,
        // darknet's `100: 2.1, 2.3 avg loss`
        [b':', b' ', rest @ ..]
            if closer == b':'
                && let Some(loss) = darknet_loss(rest) =>
        {
            batch.number(keys.key(b"avg loss"), loss);
            &[]
        }
        [b',', b' ', ..] if closer == b']' && round.is_whole() => {
            let step = tokens.next_in_list().filter(|&step| number::is_whole(step))?;
            let rest = tokens.rest().strip_prefix(b"] ")?;
            batch.number(keys.key(b"epoch"), round.value);
            batch.number(keys.key(b"iteration"), step);
            return Some((round, rest));
        }
        _ => return None,
    };
    batch.number(keys.key(b"iteration"), round.value);
    Some((round, rest))
}

fn darknet_loss(text: &[u8]) -> Option<f64> {
    let mut tokens = Tokens::new(text);
    let loss = tokens.next().and_then(|_| tokens.next_in_list())?;
    tokens.rest().starts_with(b" avg").then_some(loss)
}

/// `[probe] iter 1 val loss 0.5` and `wiki: val loss 0.5` say whose result they give.
#[inline]
pub fn leading_tag(line: &[u8]) -> Option<&[u8]> {
    let (rest, end) = line.strip_prefix(b"[").map_or((line, b':'), |rest| (rest, b']'));
    let (tag, rest) =
        rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_alphabetic() || b"_-".contains(byte)).count());
    match rest {
        [b']', ..] if end == b']' => Some(tag),
        [b':', b' ', b'a'..=b'z' | b'A'..=b'Z', ..] if end == b':' => Some(tag),
        _ => None,
    }
}

/// `val loss 2[W1012 10:21:03 ...`: a warning on another stream has cut the number short.
#[inline]
pub fn is_cut_short(after: &[u8]) -> bool {
    matches!(after, [b'[', b'A'..=b'Z', b'0'..=b'9', ..] | [b'[', b'r', b'a', b'n', b'k', ..])
}

/// The rest of `| ep_rew_mean | 21.5 |`, from its middle bar.
#[inline]
pub fn is_boxed_value(text: &[u8]) -> bool {
    let [b'|', cell @ .., b'|'] = text.trim_ascii_start() else { return false };
    cell.len() < LONGEST_REMARK && number::parse(cell).is_some()
}

/// The word in ` (val)` or ` on the test set`.
#[inline]
pub fn word_after_value(text: &[u8]) -> Option<&[u8]> {
    let (rest, end) = match text.strip_prefix(b"%").unwrap_or(text) {
        [b' ', b'(', rest @ ..] => (rest, &b")"[..]),
        [b' ', b'o', b'n', b' ', rest @ ..] => (rest.strip_prefix(b"the ").unwrap_or(rest), &b""[..]),
        _ => return None,
    };
    let (word, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    (!word.is_empty() && rest.starts_with(end)).then_some(word)
}

/// The `train/val` in `loss 0.4/0.5 (train/val)`, from the end of the numbers.
pub fn splits_after_list(text: &[u8]) -> Option<&str> {
    let inside = text.strip_prefix(b"%").unwrap_or(text).trim_ascii_start().strip_prefix(b"(")?;
    let end = inside.iter().take(LONGEST_REMARK).position(|&byte| byte == b')')?;
    let splits = std::str::from_utf8(&inside[..end]).ok()?;
    (splits.contains('/') && splits.split('/').all(|word| naming::split_word(word).is_some())).then_some(splits)
}

/// Optuna's `Trial 3 finished with value: 0.5` comes after that trial's lines, and is no heading over the next's.
pub fn reports_on_trial(place: &[u8], after: Tokens) -> bool {
    place.eq_ignore_ascii_case(b"trial")
        && matches!(after.peek(), Some(Token::Word(word)) if is_in("finished pruned failed complete completed", word))
}

/// After the word `rate`, takes the rest of `setting learning rate to 0.1`, `Adjusting learning rate of group 0
/// to 0.1`, `learning rate is 0.1`, or of a line that is only `Learning rate: 0.1`.
pub fn learning_rate(before: &[Word], tokens: &mut Tokens, is_first: bool) -> Option<f64> {
    let [before @ .., Word { text: b"learning" | b"Learning", .. }] = before else { return None };
    let mut rest = Tokens::new(tokens.rest().strip_prefix(b" of group 0").unwrap_or(tokens.rest()));
    let (link, Token::Number(Number { value, out_of: None, .. })) = (rest.next()?, rest.next()?) else { return None };
    let is_alone = link == Token::Assign && rest.rest().is_empty() && is_first;
    let is_setting = before.last().is_some_and(|word| word.is_in(naming::NOT_RATES));
    if is_setting || !(is_alone || matches!(link, Token::Word(b"to" | b"is"))) {
        return None;
    }
    *tokens = rest;
    Some(value)
}

/// The brackets that `text` starts with, if a value follows them: `(micro avg) 0.8`.
pub fn remark(text: &[u8]) -> Option<&[u8]> {
    let (remark, rest) = text.split_at(text.iter().take(LONGEST_REMARK).position(|&byte| byte == b')')? + 1);
    (text[0] == b'(' && matches!(rest.trim_ascii_start(), [b':' | b'=' | b'0'..=b'9', ..])).then_some(remark)
}

/// The names of so many values, if the label lists as many: `train/val loss`, or `Val loss` after `Train, Val`.
pub fn names_of_list(name: &str, listed: Option<&str>, count: usize) -> Option<Vec<String>> {
    let is_split = |word: &str| naming::split_word(word).is_some();
    let with_each = |shared: &str, items: Vec<&str>| {
        let are_alike = items.iter().all(|item| is_split(item))
            || (!items.iter().any(|item| is_split(item)) && items.iter().any(|item| Meaning::of(item).is_metric()));
        let spell = |item| Vec::from_iter(name.split(' ').map(|word| if word == shared { item } else { word }));
        (count > 1 && items.len() == count && are_alike)
            .then(|| items.iter().map(|&item| spell(item).join(" ")).collect())
    };
    let by_slashes =
        name.split(' ').find_map(|word| with_each(word, word.trim_matches(['(', ')']).split('/').collect()));
    let by_commas = || {
        let items = listed?.split(',').map(|item| item.trim().split([' ', ':', '=', ')']).next().unwrap_or_default());
        let items: Vec<_> = items.collect();
        with_each(name.split(' ').find(|word| items.last() == Some(word))?, items)
    };
    by_slashes.or_else(by_commas)
}

/// `Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = 0.412`, from pycocotools.
/// Returns whether it is such a line. Only the precisions over all sizes are kept.
#[inline]
pub fn coco_summary(line: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> bool {
    let [.., b']', b' ', b'=', b' ', _, b'.', _, _, _] = line else { return false };
    let has = |text: &str| memchr::memmem::find(line, text.as_bytes()).is_some();
    let names = [("IoU=0.50:0.95 ", "AP"), ("IoU=0.50 ", "AP50"), ("IoU=0.75 ", "AP75")];
    if let Some((_, name)) = names.iter().find(|(range, _)| has("(AP) @[") && has(range) && has(" all |"))
        && let Some(value) = number::parse(&line[line.len() - 5..])
    {
        batch.number(keys.key(name.as_bytes()), value);
    }
    has("@[ IoU=")
}

/// llm.c's `s:750 tel:4.7` and `s:750 trl:4.8 lr:0.0006`. Returns whether it is such a line.
#[inline]
pub fn llm_c_row(line: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> bool {
    let [b's', b':', b'0'..=b'9', ..] = line else { return false };
    let mut parts = line.split(|byte| b" :".contains(byte));
    if !matches!(parts.clone().nth(2), Some(b"tel" | b"trl" | b"eval")) {
        return false;
    }
    while let (Some(name), Some(value)) = (parts.next(), parts.next().and_then(number::parse)) {
        let name: &[u8] = match name {
            b"s" => b"step",
            b"tel" => b"val_loss",
            b"trl" => b"train_loss",
            name => name,
        };
        batch.number(keys.key(name), value);
    }
    true
}

/// The last word before MLPerf's `eval_accuracy: {"epoch": 3, "value": 0.6}`.
pub fn name_of_object(before: &[u8]) -> Option<&[u8]> {
    before.strip_suffix(b": ")?.rsplit(|&byte| byte == b' ').next().filter(|name| !name.is_empty())
}

/// The metric and its value in Lightning's `Metric val_loss improved by 0.1 >= min_delta = 0.0. New best score: 0.4`.
pub fn improvement(text: &[u8]) -> Option<(&[u8], f64)> {
    let (metric, rest) = str::from_utf8(text.strip_prefix(b"Metric ")?).ok()?.split_once(" improved")?;
    Some((metric.as_bytes(), rest.rsplit_once("New best score:")?.1.trim().parse().ok()?))
}
