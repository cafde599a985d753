//! Tables inside console text. A scanner passes their lines on as text, since a row means nothing without its header.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::LineKind;
use super::tokens::{Number, Token, Tokens, is_in};
use super::words::{Lexicon, Sense};
use crate::format::record::{Batch, Field, KeyCache, Keys, Origin, Record};
use crate::naming::{self, Meaning};

/// In place of a number, these leave a cell empty.
const BLANKS: &str = "- -- n/a na none";
/// A row with one of these labels sums up the others.
const TOTALS: &str = "all mean avg average overall total global";
/// Under one of these, each row is about one class.
const CLASSES: &str = "class classes category label";

/// The columns of the `results.txt` that YOLOv5 and YOLOv7 write without a header, as `results.csv` names them.
const YOLO_RESULTS: &str = "epoch gpu_mem train/box_loss train/obj_loss train/cls_loss train/loss labels img_size \
    metrics/precision metrics/recall metrics/mAP_0.5 metrics/mAP_0.5:0.95 val/box_loss val/obj_loss val/cls_loss";

type Span = std::ops::Range<usize>;

/// The spans of the cells that tabs, bars or at least so many spaces part.
fn cells(line: &[u8], least_spaces: usize) -> Vec<Span> {
    let (mut found, mut at) = (Vec::<Span>::new(), 0);
    // The second kind are the lines that boxes are drawn with.
    let gap = |at: usize| match line[at..] {
        [b' ' | b'\t' | b'|', ..] => 1,
        [0xE2, 0x94 | 0x95, _, ..] => 3,
        _ => 0,
    };
    while at < line.len() {
        let length = array(&line[at..]).map(|(_, length)| length);
        let length = length.unwrap_or_else(|| (at..line.len()).take_while(|&at| gap(at) == 0).count());
        match found.last_mut() {
            _ if length == 0 => at += gap(at),
            Some(last) if at - last.end < least_spaces && line[last.end] == b' ' => last.end = at + length,
            _ => found.push(at..at + length),
        }
        at += length;
    }
    found
}

/// `0.5`, `85%`, `3.1G`, `3/60`, or `640:` before a bar.
fn number(cell: &[u8]) -> Option<Number> {
    let mut tokens = Tokens::new(cell);
    let Token::Number(number) = tokens.next()? else { return None };
    tokens.rest().iter().all(|byte| b"%:*,".contains(byte)).then_some(number)
}

/// The numbers of `[0.1 0.2 0.3]`, if `text` starts so, and its length.
fn array(text: &[u8]) -> Option<(Vec<f64>, usize)> {
    let inside = text.strip_prefix(b"[")?;
    let inside = &inside[..memchr::memchr(b']', inside)?];
    let items = inside.split(|byte| b" ,".contains(byte)).filter(|item| !item.is_empty());
    let numbers: Vec<_> = items.map(crate::format::number::parse).collect::<Option<_>>()?;
    (numbers.len() > 1).then_some((numbers, inside.len() + 2))
}

/// A number, an array, a time such as `00:12`, or a blank.
fn is_value(cell: &[u8]) -> bool {
    cell[0].is_ascii_digit() || number(cell).is_some() || is_in(BLANKS, cell) || array(cell).is_some()
}

/// The cells of a row: its label, if it has one, and its values. A star or a word may follow them.
fn row(line: &[u8]) -> Option<(Option<&[u8]>, Vec<Span>)> {
    let mut spans = cells(line, 1);
    let labels = spans.iter().take_while(|&span| !is_value(&line[span.clone()])).count();
    let label = labels.checked_sub(1).map(|last| &line[spans[0].start..spans[last].end]);
    spans.drain(..labels);
    spans.pop_if(|last| !is_value(&line[last.clone()]));
    let is_row = labels <= 2 && spans.len() >= 2 && spans.iter().all(|span| is_value(&line[span.clone()]));
    is_row.then_some((label, spans))
}

/// `Epoch  Train Loss  Val Loss`, `epoch loss val_loss`, or `Training | Validation`.
fn is_header(line: &[u8], lexicon: &mut Lexicon) -> bool {
    let line = line.strip_suffix(b":").unwrap_or(line);
    if line.contains(&b'=') || line.contains(&b',') || memchr::memmem::find(line, b": ").is_some() {
        return false;
    }
    let words = cells(line, 1);
    if words.len() < 2 || words.iter().any(|span| number(&line[span.clone()]).is_some()) {
        return false;
    }
    let senses: Vec<_> = words.into_iter().map(|span| lexicon.word(&line[span]).sense).collect();
    let is_spaced = cells(line, 2).len() > 1;
    let has_metric = senses.iter().any(|sense| sense.is_metric());
    let splits = senses.iter().filter(|sense| matches!(sense, Sense::Section(_))).count();
    (is_spaced && (has_metric || splits > 1 || (senses[0].is_place() && senses.len() > 3)))
        || (has_metric && senses.len() > 2 && senses[0].is_place())
}

/// `epoch (val_ndcg, val_hr)` and `20 (0.51, 0.77)` with spaces for their brackets and commas. A shape is no tuple.
pub fn without_tuples(line: &[u8]) -> Cow<'_, [u8]> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let item = r"(?:[A-Za-z][\w@/-]*|-?\d+\.[\de-]+|np\.float\d+\([\w.-]+\))";
        [&format!(r"(?-u)^[\w ]+(?: +\({item}(?:, ?{item})+\))+$"), r"(?-u)np\.float\d+|[(,)]"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    if line.ends_with(b")") && PATTERNS[0].is_match(line) { PATTERNS[1].replace_all(line, b" ") } else { line.into() }
}

/// The names for a row such as `3/99 10.8G` and 13 numbers.
fn yolo_names(line: &[u8], values: &[Span]) -> Option<Vec<String>> {
    let [epoch, memory, ..] = values else { return None };
    let is_yolo = values.len() == YOLO_RESULTS.split(' ').count()
        && line[memory.clone()].ends_with(b"G")
        && number(&line[epoch.clone()])?.out_of.is_some();
    is_yolo.then(|| YOLO_RESULTS.split(' ').map(str::to_owned).collect())
}

pub fn is_part(line: &[u8], lexicon: &mut Lexicon) -> bool {
    let line = line.trim_ascii();
    line.len() <= crate::limits::NAME_BYTES && (row(line).is_some() || is_header(line, lexicon))
}

#[derive(Clone)]
struct Header {
    /// Its names, in each way that it can be cut: at wide gaps, at any space, and before each name.
    cuts: [Vec<(usize, String)>; 3],
}

impl Header {
    fn new(line: &[u8]) -> Self {
        let line = line.strip_suffix(b":").unwrap_or(line);
        let names = |least_spaces| {
            let name = |span: Span| (span.start, String::from_utf8_lossy(&line[span]).into_owned());
            Vec::from_iter(cells(line, least_spaces).into_iter().map(name))
        };
        let mut joined = Vec::<(usize, String)>::new();
        for (start, word) in names(1) {
            match joined.last_mut() {
                Some((_, split)) if naming::split_word(split).is_some() => *split += &format!(" {word}"),
                _ => joined.push((start, word)),
            }
        }
        let mut cuts = [names(2), names(1), joined];
        cuts.iter_mut().for_each(|names| Self::translate(names));
        Self { cuts }
    }

    /// spaCy's `E  #  LOSS NER  ENTS_F  SCORE` has an epoch, a step, losses, and then scores on its development set.
    fn translate(names: &mut [(usize, String)]) {
        let [(_, epoch), (_, step), rest @ ..] = names else { return };
        if (epoch.as_str(), step.as_str()) != ("E", "#") {
            return;
        }
        (*epoch, *step) = ("epoch".to_owned(), "step".to_owned());
        for (_, name) in rest.iter_mut().filter(|(_, name)| !name.starts_with("LOSS")) {
            *name = if name == "SCORE" { "dev/spacy_score".to_owned() } else { format!("dev/{name}") };
        }
    }

    /// It lasts, whatever is printed between its rows.
    fn has_place(&self) -> bool {
        self.cuts[..2].iter().flatten().any(|(_, name)| naming::is_position(name))
    }

    /// The name of each value in a row, if it is this table's. A row about one class has none.
    fn names(&self, label: Option<&str>, values: &[Span]) -> Option<Vec<String>> {
        let own = |names: &[(usize, String)]| Vec::from_iter(names.iter().map(|(_, name)| name.clone()));
        let under = |split: &str, names: &[(usize, String)]| {
            let name = |(_, name): &(usize, String)| {
                let name = if name.contains('(') == name.contains(')') { name } else { name.trim_end_matches(')') };
                if naming::is_position(name) { name.to_owned() } else { format!("{split}/{name}") }
            };
            Vec::from_iter(names.iter().map(name))
        };
        let fitting = |extra| self.cuts.iter().find(|names| names.len() == values.len() + extra).map(|cut| &cut[..]);
        let is_by_class = naming::is_in(CLASSES, &self.cuts[1].first()?.1);
        let Some(label) = label else {
            // Chainer leaves cells out, and starts each of the others under its name.
            let aligned = |span: &Span| self.cuts[1].iter().find(|(start, _)| *start == span.start);
            let aligned = || values.iter().map(|span| aligned(span).map(|(_, name)| name.clone())).collect();
            // scikit-learn's report has no name over its classes' numbers.
            let is_about_class = is_by_class || (!self.has_place() && self.cuts[1].len() + 1 == values.len());
            return if is_about_class { Some(Vec::new()) } else { fitting(0).map(own).or_else(aligned) };
        };
        if naming::is_position(label) {
            return fitting(0).map(own);
        }
        let names = fitting(1).map(|names| &names[1..]).or_else(|| fitting(0))?;
        match () {
            //            Training | Validation
            // loss     |    0.400 |      0.500
            () if names.iter().all(|(_, name)| naming::split_word(name).is_some()) => {
                Some(names.iter().map(|(_, split)| format!("{split}/{label}")).collect())
            }
            () if Meaning::of(label).split.is_some() => Some(under(label, names)),
            // Class  Images  mAP50
            //   all     120   0.61      YOLO's validation
            () if is_by_class && label == "all" => Some(under("val", names)),
            () => naming::is_in(TOTALS, label).then(|| own(names)),
        }
    }
}

/// Puts rows under their headers.
#[derive(Clone)]
pub struct Tables {
    keys: KeyCache,
    /// The last header with an epoch or a step, and one without, while its rows last.
    lasting: Option<Header>,
    passing: Option<Header>,
}

impl Tables {
    pub fn new(keys: Keys) -> Self {
        Self { keys: KeyCache::new(keys), lasting: None, passing: None }
    }

    pub fn switch_keys(&mut self, keys: Keys) {
        self.keys = KeyCache::new(keys);
    }

    /// A line that is part of no table has come.
    #[inline]
    pub fn interrupt(&mut self) {
        if self.passing.is_some() {
            self.passing = None;
        }
    }

    /// Takes a record of [`LineKind::Cells`]. The batch has one record, which is empty unless that was a row.
    pub fn read(&mut self, record: &Record) -> Batch {
        let mut batch = Batch::default();
        let line = record.fields.first().and_then(|&field: &Field| record.text(field)).unwrap_or_default();
        match row(line.trim_ascii()) {
            Some((label, values)) => self.add_row(line, label, &values, &mut batch),
            None => {
                let header = Header::new(line.trim_ascii());
                self.passing = None;
                let slot = if header.has_place() { &mut self.lasting } else { &mut self.passing };
                *slot = Some(header);
            }
        }
        batch.locate(record.line, record.is_open);
        batch.end_record(Origin::Console(LineKind::Cells));
        batch
    }

    fn add_row(&mut self, line: &[u8], label: Option<&[u8]>, values: &[Span], batch: &mut Batch) {
        let label = label.map(String::from_utf8_lossy);
        let label = label.as_deref().map(|label| label.trim_end_matches(':'));
        let header = self.passing.iter().chain(&self.lasting).find_map(|header| header.names(label, values));
        let header = header.or_else(|| yolo_names(line, values));
        for (name, span) in header.iter().flatten().zip(values) {
            let (cell, key) = (&line[span.clone()], self.keys.key(name.as_bytes()));
            match number(cell) {
                // Of a repeated name, as with YOLO's boxes and masks, the first counts.
                _ if batch.open_fields().iter().any(|field| field.key() == key) => {}
                Some(number) if naming::is_position(name) && !number.is_whole() && name != "epoch" => {
                    return batch.drop_open_fields();
                }
                Some(Number { out_of: Some(_), .. }) => batch.text(key, cell),
                Some(number) => batch.number(key, number.value),
                None => {
                    for (at, &value) in array(cell).iter().flat_map(|(numbers, _)| numbers).enumerate() {
                        batch.number(self.keys.key(format!("{name}[{at}]").as_bytes()), value);
                    }
                }
            }
        }
    }
}
