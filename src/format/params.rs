//! A run's hyperparameters: flat, plain, printable and without secrets, whichever format they came in.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use jiter::{Jiter, Peek};
use memchr::memmem::Finder;
use regex::Regex;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Batch, Field, KeyCache, Origin, Record, json, python};
use crate::{limits, naming, text};

/// Above this, not every whole number is a float.
const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Debug, PartialEq)]
pub enum Param {
    /// Always finite. An infinity is the text `inf`.
    Number(f64),
    Flag(bool),
    /// Also a list, such as `[64, 64]`.
    Text(String),
}

/// Sorted by name, with nested names joined by dots. Copies share their contents.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Params(Option<Arc<BTreeMap<String, Param>>>);

impl Params {
    pub fn get(&self, name: &str) -> Option<&Param> {
        self.0.as_ref()?.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Param)> {
        self.0.iter().flat_map(|params| params.iter()).map(|(name, param)| (name.as_str(), param))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether one is a copy of the other, which is quicker to tell than whether they are equal.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// These, with those `below` filling what they leave open.
    pub fn over(&self, below: &Self) -> Self {
        [self, below].into_iter().collect()
    }

    pub fn filtered(&self, keep: impl Fn(&str, &Param) -> bool) -> Self {
        let mut kept = Self::default();
        for (name, param) in self.iter().filter(|(name, param)| keep(name, param)) {
            kept.insert(name.to_owned(), param.clone());
        }
        kept
    }

    /// As a record of their own, after any fields that the batch has open.
    pub(super) fn write(&self, keys: &mut KeyCache, batch: &mut Batch) {
        for (name, param) in self.iter() {
            let key = keys.key(format!("config/{name}").as_bytes());
            match *param {
                Param::Number(number) => batch.number(key, number),
                _ => batch.text(key, param.to_string().as_bytes()),
            }
        }
        if self.is_empty() { batch.drop_open_fields() } else { batch.end_record(Origin::Settings) }
    }

    /// Those in a row's objects of settings: `{"config": {"lr": 0.01}}`, and the other fields that `counts`.
    pub(super) fn of_record(record: &Record, keys: &KeyCache, counts: impl Fn(Field) -> bool) -> Self {
        let mut params = Self::default();
        for &field in record.fields.iter().filter(|&&field| field.key().is_setting() || counts(field)) {
            let value = match field {
                Field::Number { value, .. } => number(value),
                _ => String::from_utf8_lossy(record.text(field).unwrap_or_default()).into(),
            };
            let name = keys.name(field.key());
            params.add(naming::setting(&name).unwrap_or(&name), &value);
        }
        params
    }

    /// What `print(args)` writes: `Namespace(lr=0.01, dataset='mnist', layers=[64, 64])`.
    pub(super) fn printed_in(line: &[u8]) -> Option<Self> {
        static OPENING: LazyLock<Finder> = LazyLock::new(|| Finder::new("Namespace("));
        static PAIR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(\w+)=(?:'([^']*)'|(\[[^\]]*\]|\([^)]*\)|[^,()]+))").expect("the pattern is valid")
        });
        let text = String::from_utf8_lossy(&line[line.ends_with(b")").then(|| OPENING.find(line))??..]);
        let mut params = Self::default();
        for (_, [name, value]) in
            PAIR.captures_iter(&text).map(|pair| pair.extract()).filter(|(_, [_, value])| *value != "None")
        {
            params.add(name, &value.into());
        }
        (!params.is_empty()).then_some(params)
    }

    /// Adds a value, or all that is nested in it. Names that start with `_` are a framework's own.
    pub(super) fn add(&mut self, name: &str, value: &Value) {
        if name.starts_with('_') || name.len() > limits::PARAM_BYTES || naming::is_secret_name(name) {
            return;
        }
        let inner = |own: &str| if name.is_empty() { own.to_owned() } else { format!("{name}.{own}") };
        match value {
            // A table of labels or a vocabulary is data.
            Value::Object(members) if !name.is_empty() && members.len() > limits::PARAMS_IN_OBJECT => {}
            // {"name": "HF_TOKEN", "value": "..."}
            Value::Object(members)
                if let (Some(Value::String(own)), Some(Value::String(text))) =
                    (members.get("name"), members.get("value"))
                    && naming::is_secret_text(own, text) => {}
            Value::Object(members) => members.iter().for_each(|(own, value)| self.add(&inner(own), value)),
            _ if name.is_empty() => {}
            Value::Array(items) if items.len() <= limits::PARAMS_IN_OBJECT && items.iter().any(Value::is_object) => {
                items.iter().enumerate().for_each(|(at, item)| self.add(&inner(&at.to_string()), item))
            }
            // Some stores keep only text: "(64, 64)", "{'depth': 3}".
            Value::String(text) if let Some(nested) = nested_in(text) => self.add(name, &nested),
            _ if let Some(param) = Param::of(name, value) => {
                self.insert(text::printable(&name.replace('/', ".")).into_owned(), param)
            }
            _ => {}
        }
    }

    fn insert(&mut self, name: String, param: Param) {
        let params = self.0.get_or_insert_default();
        if params.len() < limits::PARAMS {
            Arc::make_mut(params).insert(name, param);
        }
    }
}

/// The first layer to name a hyperparameter counts.
impl<'a> FromIterator<&'a Params> for Params {
    fn from_iter<I: IntoIterator<Item = &'a Params>>(layers: I) -> Self {
        let mut layers = layers.into_iter().filter(|layer| !layer.is_empty());
        let mut merged = layers.next().cloned().unwrap_or_default();
        for (name, param) in layers.flat_map(Params::iter) {
            if merged.get(name).is_none() {
                merged.insert(name.to_owned(), param.clone());
            }
        }
        merged
    }
}

impl Param {
    /// `None` for a null, a secret or prose.
    fn of(name: &str, value: &Value) -> Option<Self> {
        let param = match value {
            Value::Null | Value::Object(_) => return None,
            Value::Bool(flag) => Self::Flag(*flag),
            Value::Number(number) => Self::Number(number.as_f64()?),
            Value::String(text) if naming::is_in("true false", text) => Self::Flag(text.eq_ignore_ascii_case("true")),
            Value::String(text) if let Some(number) = number_in(text) => Self::Number(number),
            Value::String(text) if text.is_empty() || text.contains('\n') || naming::is_secret_text(name, text) => {
                return None;
            }
            Value::String(text) => Self::Text(text::printable(text).into_owned()),
            Value::Array(items) => {
                let spell = |item: &Value| match item {
                    Value::Null => Some("null".to_owned()),
                    _ => Self::of(name, item).map(|item| item.to_string()),
                };
                Self::Text(format!("[{}]", items.iter().map(spell).collect::<Option<Vec<_>>>()?.join(", ")))
            }
        };
        match &param {
            Self::Number(_) if naming::is_secret_number(name) => None,
            Self::Text(text) if text.len() > limits::PARAM_BYTES => None,
            _ => Some(param),
        }
    }
}

/// `1e-3` is a number. `007`, a long row of digits and the commit `1234e56` are names, which a number would not keep.
fn number_in(text: &str) -> Option<f64> {
    let is_padded = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let largest = if text.contains(['.', '+']) { f64::MAX } else { LARGEST_EXACT };
    text.parse().ok().filter(|number: &f64| !is_padded && number.abs() <= largest)
}

fn nested_in(text: &str) -> Option<Value> {
    let mut translated = Vec::new();
    let is_whole =
        text.starts_with(['[', '(', '{']) && python::to_json(text.as_bytes(), &mut translated)? == text.len();
    if is_whole { parse_json(&translated).ok() } else { None }
}

pub(super) fn number(value: f64) -> Value {
    if value.is_finite() { value.into() } else { value.to_string().into() }
}

/// As Python writes it, with bare `NaN` and `Infinity`. The error is the line of the flaw.
pub(super) fn parse_json(bytes: &[u8]) -> Result<Value, usize> {
    let mut json = json::jiter(bytes);
    // Skipping bounds the depth, so that reading cannot run out of stack.
    let checked = json.next_skip().and_then(|()| json.finish());
    let mut reader = json::jiter(bytes);
    let value = checked.and_then(|()| reader.peek()).and_then(|peek| json_value(&mut reader, peek));
    value.map_err(|error| json.error_position(error.index).line)
}

fn json_value(json: &mut Jiter, peek: Peek) -> Result<Value, jiter::JiterError> {
    Ok(match peek {
        Peek::Null => json.known_null().map(|()| Value::Null)?,
        Peek::True | Peek::False => json.known_bool(peek)?.into(),
        Peek::String => json.known_str()?.into(),
        Peek::Array => {
            let (mut items, mut item) = (Vec::new(), json.known_array()?);
            while let Some(peek) = item {
                items.push(json_value(json, peek)?);
                item = json.array_step()?;
            }
            items.into()
        }
        Peek::Object => {
            let (mut members, mut member) = (serde_json::Map::new(), json.known_object()?.map(str::to_owned));
            while let Some(name) = member {
                let peek = json.peek()?;
                members.insert(name, json_value(json, peek)?);
                member = json.next_key()?.map(str::to_owned);
            }
            members.into()
        }
        _ => number(json.known_float(peek)?),
    })
}

/// The shortest text that reads back the same. A precision, as in `{:.3}`, rounds a fraction to so many digits.
impl Hash for Param {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            // Adding 0 makes -0 the 0 that it equals.
            Self::Number(number) => (number + 0.0).to_bits().hash(state),
            Self::Flag(flag) => flag.hash(state),
            Self::Text(text) => text.hash(state),
        }
    }
}

impl fmt::Display for Param {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Flag(flag) => write!(out, "{flag}"),
            Self::Text(ref text) => out.write_str(text),
            Self::Number(number) if let Some(digits) = out.precision() => {
                let rounded = format!("{number:.*e}", digits.saturating_sub(1)).parse().unwrap_or(number);
                write!(out, "{}", Self::Number(if number.fract() == 0.0 { number } else { rounded }))
            }
            Self::Number(number) if number != 0.0 && number.abs() < 1e-4 => write!(out, "{number:e}"),
            Self::Number(number) => out.write_str(&text::exact(number)),
        }
    }
}

impl Serialize for Param {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Number(whole) if whole.fract() == 0.0 && whole.abs() <= LARGEST_EXACT => {
                serializer.serialize_i64(whole as i64)
            }
            Self::Number(number) => serializer.serialize_f64(number),
            Self::Flag(flag) => serializer.serialize_bool(flag),
            Self::Text(ref text) => serializer.serialize_str(text),
        }
    }
}

impl Serialize for Params {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_spelt_shortly() {
        let numbers = [0.001, 3e-5, 64.0, 0.0, 0.001_234_567, 50_257.0].map(Param::Number);
        assert_eq!(numbers.each_ref().map(Param::to_string), ["0.001", "3e-5", "64", "0", "0.001234567", "50257"]);
        assert_eq!(numbers.map(|number| format!("{number:.3}")), ["0.001", "3e-5", "64", "0", "0.00123", "50257"]);
        assert_eq!(format!("{:.3} {:.3}", Param::Flag(false), Param::Text("adamw".into())), "false adamw");
    }
}
