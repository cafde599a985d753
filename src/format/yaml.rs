//! A YAML document to a JSON value, with its aliases, merge keys and PyYAML's pickled objects resolved.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::{Map, Value};

use super::{SettingsFlaw, params};
use crate::{limits, naming};

/// What a node costs beside its text, in bytes.
const NODE: usize = 64;

#[derive(Clone, Default)]
struct Node {
    value: Value,
    bytes: usize,
    height: usize,
}

struct Reader<'a> {
    events: Box<dyn Iterator<Item = Result<Event<'a>, SettingsFlaw>> + 'a>,
    anchors: FxHashMap<usize, Node>,
    /// Aliases of aliases can unfold a few lines into gigabytes.
    bytes_left: usize,
}

/// Of several documents, the first. An empty file is null.
pub fn parse(text: &str) -> Result<Value, SettingsFlaw> {
    let events = Parser::new_from_str(text)
        .map(|event| event.map(|(event, _)| event).map_err(|error| SettingsFlaw::Yaml(error.marker().line())))
        .filter(|event| !matches!(event, Ok(Event::StreamStart | Event::DocumentStart(_))));
    let mut reader =
        Reader { events: Box::new(events), anchors: FxHashMap::default(), bytes_left: limits::UNFOLDED_SETTINGS_BYTES };
    let root = reader.node(0)?;
    // A file that breaks off may do so after a value that looks whole.
    reader.events.next().transpose()?;
    Ok(root.unwrap_or_default().value)
}

impl Reader<'_> {
    /// `None` at the end of what holds it.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, SettingsFlaw> {
        let (node, anchor) = match self.events.next().transpose()? {
            Some(Event::Scalar(text, style, anchor, tag)) => {
                let bytes = self.spend(NODE + text.len())?;
                (Node { value: scalar(&text, style, python_tag(tag.as_deref())), bytes, height: 0 }, anchor)
            }
            Some(Event::SequenceStart(anchor, tag)) => {
                (self.collection(depth, |items| sequence(items, python_tag(tag.as_deref())))?, anchor)
            }
            Some(Event::MappingStart(anchor, tag)) => {
                (self.collection(depth, |items| mapping(items, python_tag(tag.as_deref())))?, anchor)
            }
            // An object that holds itself has no anchor yet.
            Some(Event::Alias(anchor)) => {
                self.spend(self.anchors.get(&anchor).map_or(NODE, |node| node.bytes))?;
                (self.anchors.get(&anchor).cloned().unwrap_or_default(), 0)
            }
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.spend(node.bytes)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn collection(&mut self, depth: usize, make: impl FnOnce(Vec<Value>) -> Value) -> Result<Node, SettingsFlaw> {
        let (mut items, mut bytes, mut height) = (Vec::new(), self.spend(NODE)?, 1);
        while depth + height <= limits::SETTINGS_NESTING {
            let Some(item) = self.node(depth + 1)? else { return Ok(Node { value: make(items), bytes, height }) };
            (bytes, height) = (bytes + item.bytes, height.max(item.height + 1));
            items.push(item.value);
        }
        Err(SettingsFlaw::TooDeep)
    }

    fn spend(&mut self, bytes: usize) -> Result<usize, SettingsFlaw> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(SettingsFlaw::TooManyAliases)?;
        Ok(bytes)
    }
}

/// `!!python/object:argparse.Namespace` is `object` and `argparse.Namespace`. `!!binary` is a pickle's too.
fn python_tag(tag: Option<&Tag>) -> (&str, &str) {
    let name = tag.map_or("", |tag| tag.suffix.as_str());
    let python = name.strip_prefix("python/").unwrap_or(if name == "binary" { name } else { "" });
    python.split_once(':').unwrap_or((python, ""))
}

/// Numbers stay text, as `Params` reads digits in any string. Trainers read `yes` and `off` as YAML 1.1 does.
fn scalar(text: &str, style: ScalarStyle, tag: (&str, &str)) -> Value {
    match tag {
        // Only so few bytes can be a number.
        ("binary", _) => BASE64_STANDARD.decode(text.trim_end()).ok().filter(|bytes| bytes.len() <= 8).into(),
        ("name" | "module", name) => name.into(),
        _ if style != ScalarStyle::Plain => text.trim_end().into(),
        _ if naming::is_in("~ null", text) => Value::Null,
        _ if naming::is_in("yes on no off", text) => naming::is_in("yes on", text).into(),
        _ if naming::is_in(".inf -.inf .nan", text) => text.replace('.', "").into(),
        _ => text.into(),
    }
}

/// Under a pickle's tag, the items are the arguments of a call.
fn sequence(mut items: Vec<Value>, (kind, class): (&str, &str)) -> Value {
    if !kind.starts_with("object") {
        return items.into();
    }
    match &mut items[..] {
        parts if class.starts_with("pathlib.") => {
            parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("/").replacen("//", "/", 1).into()
        }
        [Value::Array(pairs)] if class.ends_with("OrderedDict") => {
            mapping(pairs.iter_mut().filter_map(Value::as_array_mut).flat_map(std::mem::take).collect(), ("", ""))
        }
        [Value::String(dtype), Value::Array(bytes)] if class.ends_with("multiarray.scalar") => {
            numpy_scalar(dtype, bytes)
        }
        // An enum's value, or a `torch.device`.
        [only] => only.take(),
        _ => Value::Null,
    }
}

/// A rate from `np.logspace` is pickled as its type and its bytes, lowest first.
fn numpy_scalar(dtype: &str, bytes: &[Value]) -> Value {
    let bits = bytes.iter().rev().filter_map(Value::as_u64).fold(0, |bits, byte| bits << 8 | byte);
    match dtype {
        "f8" => params::number(f64::from_bits(bits)),
        "f4" => f32::from_bits(bits as u32).to_string().into(),
        "i8" => (bits as i64).into(),
        "i4" => (bits as i32).into(),
        "b1" => (bits != 0).into(),
        _ => Value::Null,
    }
}

/// The items are keys and values in turn.
fn mapping(items: Vec<Value>, (kind, class): (&str, &str)) -> Value {
    let (mut members, mut merged, mut items) = (Map::new(), Vec::new(), items.into_iter());
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        match (key, value) {
            (Value::String(key), Value::Array(several)) if key == "<<" => merged.extend(several),
            (Value::String(key), one) if key == "<<" => merged.push(one),
            (Value::String(key), value) => drop(members.insert(key, value)),
            _ => {}
        }
    }
    for (key, value) in merged.iter_mut().filter_map(Value::as_object_mut).flat_map(std::mem::take) {
        members.entry(key).or_insert(value);
    }
    match kind {
        // Of a network given as an argument, only its class is a setting.
        "object" if members.contains_key("_modules") => class.into(),
        "object" => members.into_iter().filter(|(name, _)| !name.starts_with('_')).collect(),
        "object/apply" if class == "numpy.dtype" => members.get("args").map(|args| args[0].clone()).unwrap_or_default(),
        "object/new" | "object/apply" => {
            members.remove("dictitems").or_else(|| members.remove("state")).unwrap_or_default()
        }
        _ => members.into(),
    }
}
