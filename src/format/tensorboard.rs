//! TensorBoard event files: `Event` messages, each framed by its length and two checksums.

use super::protobuf::{Value, children, fields};
use super::record::{Batch, KeyCache, Origin};
use super::{Params, params};
use crate::limits;

const HEADER: usize = 12;
const FOOTER: usize = 4;

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

/// The length of the payload, if `bytes` starts with a sound header.
fn payload_length(bytes: &[u8]) -> Option<usize> {
    let (length, rest) = bytes.split_first_chunk::<8>()?;
    let size = usize::try_from(u64::from_le_bytes(*length)).ok().filter(|&size| size <= limits::DOCUMENT_BYTES)?;
    rest.starts_with(&checksum(length)).then_some(size)
}

pub fn is_event_file(head: &[u8]) -> bool {
    payload_length(head).is_some()
}

/// The length of the first record, or of the damage before it; `None` if more is to come.
fn frame_length(bytes: &[u8]) -> Option<usize> {
    match payload_length(bytes) {
        Some(size) => Some(HEADER + size + FOOTER).filter(|&length| length <= bytes.len()),
        None => (1..bytes.len()).find(|&at| is_event_file(&bytes[at..])),
    }
}

#[inline(always)]
fn event_in(frame: &[u8]) -> Option<&[u8]> {
    let (event, sum) = frame.get(HEADER..)?.split_last_chunk()?;
    (checksum(event) == *sum).then_some(event)
}

pub fn whole_records(bytes: &[u8]) -> usize {
    let mut end = 0;
    while let Some(length) = frame_length(&bytes[end..]) {
        end += length;
    }
    end
}

/// `folder` is put before each tag.
pub fn decode(mut bytes: &[u8], folder: &str, keys: &mut KeyCache, batch: &mut Batch) {
    let (step_key, time_key) = (keys.key(b"step"), keys.key(b"timestamp"));
    let mut name = Vec::new();
    while let Some(frame) = frame_length(bytes).and_then(|length| bytes.split_off(..length)) {
        let Some(event) = event_in(frame) else {
            batch.skip_damaged();
            continue;
        };
        let (mut time, mut step, mut summary, mut origin) = (0.0, 0, &[][..], Origin::Store);
        for field in fields(event) {
            match field {
                (1, Value::Double(wall_time)) => time = wall_time,
                (2, Value::Varint(number)) => step = number as i64,
                (5, Value::Bytes(message)) => summary = message,
                // A session's start, which `purge_step` writes.
                (7, Value::Bytes(log)) if fields(log).any(|field| matches!(field, (1, Value::Varint(1)))) => {
                    origin = Origin::Purge
                }
                _ => {}
            }
        }
        batch.number(time_key, time);
        batch.number(step_key, step as f64);
        for (tag, value) in children(summary, 1).filter_map(scalar) {
            name.clear();
            match line_of(folder.as_bytes(), tag) {
                Some(line) => [tag, b"/", line].iter().for_each(|part| name.extend_from_slice(part)),
                None => [folder.as_bytes(), tag].iter().for_each(|part| name.extend_from_slice(part)),
            }
            batch.number(keys.key(&name), value);
        }
        if batch.open_fields().len() > 2 || origin == Origin::Purge {
            batch.end_record(origin)
        } else {
            hparams(summary).write(keys, batch)
        }
    }
}

/// Those of a whole file, where the last to name one counts.
pub fn all_hparams(mut bytes: &[u8]) -> Params {
    let frames = std::iter::from_fn(|| frame_length(bytes).and_then(|length| bytes.split_off(..length)));
    let all: Vec<_> = frames.filter_map(event_in).flat_map(|event| children(event, 5)).map(hparams).collect();
    all.iter().rev().collect()
}

/// What the hparams plugin keeps in a summary, as a map from name to `google.protobuf.Value`.
fn hparams(summary: &[u8]) -> Params {
    let is_start = |value: &&[u8]| children(value, 1).next() == Some(b"_hparams_/session_start_info");
    // A value's metadata, the plugin's data, its content, the session's start, and the map's entries.
    let entries =
        [9, 1, 2, 3, 1].into_iter().fold(children(summary, 1).filter(is_start).collect(), |outer: Vec<_>, number| {
            outer.into_iter().flat_map(|message| children(message, number)).collect()
        });
    let mut found = Params::default();
    for entry in entries {
        let value = match children(entry, 2).flat_map(fields).next() {
            Some((2, Value::Double(number))) => params::number(number),
            Some((3, Value::Bytes(text))) => String::from_utf8_lossy(text).into(),
            Some((4, Value::Varint(flag))) => (flag != 0).into(),
            _ => continue,
        };
        found.add(&String::from_utf8_lossy(children(entry, 1).next().unwrap_or_default()), &value);
    }
    found
}

/// `add_scalars` writes each line of a chart under one tag, in a folder called `<tag>_<line>`.
fn line_of<'a>(folder: &'a [u8], tag: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = folder.split_at_checked(tag.len())?;
    let line = rest.strip_prefix(b"_")?.strip_suffix(b"/")?;
    start.iter().zip(tag).all(|(&ours, &theirs)| ours == theirs || (ours, theirs) == (b'_', b'/')).then_some(line)
}

/// The tag and number of a `Summary.Value`, unless it is an image, a histogram or text.
fn scalar(message: &[u8]) -> Option<(&[u8], f64)> {
    let (mut tag, mut value) = (None, None);
    for field in fields(message) {
        match field {
            (1, Value::Bytes(text)) => tag = Some(text),
            (2, Value::Float(simple)) => value = Some(f64::from(simple)),
            (8, Value::Bytes(message)) => value = tensor(message),
            _ => {}
        }
    }
    tag.zip(value)
}

/// The number in a `TensorProto` that holds just one.
fn tensor(message: &[u8]) -> Option<f64> {
    const CONTENT: u64 = 4;
    let (mut dtype, mut bits) = (0, None);
    for field in fields(message) {
        bits = match field {
            (1, Value::Varint(number)) => {
                dtype = number;
                continue;
            }
            (5, Value::Float(number)) => Some(u64::from(number.to_bits())),
            (6, Value::Double(number)) => Some(number.to_bits()),
            // Raw content and packed floats are both little-endian, and a scalar fills them exactly.
            (CONTENT..=6, Value::Bytes(raw)) if raw.len() == width(dtype)? => {
                Some(raw.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
            }
            (7 | 10 | 11 | 13 | 16 | 17, Value::Varint(number)) => Some(number),
            (7 | 10 | 11 | 13 | 16 | 17, Value::Bytes(mut packed)) => {
                Some(prost::encoding::decode_varint(&mut packed).ok().filter(|_| packed.is_empty())?)
            }
            _ => continue,
        };
    }
    number_of(dtype, bits?)
}

const FLOAT: u64 = 1;
const DOUBLE: u64 = 2;
const BFLOAT: u64 = 14;
const HALF: u64 = 19;
const SIGNED: [u64; 4] = [6, 5, 3, 9];
const UNSIGNED: [u64; 4] = [4, 17, 22, 23];

/// In bytes. `None` for a type that is no real number.
fn width(dtype: u64) -> Option<usize> {
    match dtype {
        FLOAT => Some(4),
        DOUBLE => Some(8),
        BFLOAT | HALF => Some(2),
        _ => [SIGNED, UNSIGNED].iter().find_map(|kinds| kinds.iter().position(|&kind| kind == dtype)).map(|at| 1 << at),
    }
}

fn number_of(dtype: u64, bits: u64) -> Option<f64> {
    let spare = 64 - 8 * width(dtype)?;
    Some(match dtype {
        DOUBLE => f64::from_bits(bits),
        // PyTorch puts the bits of a 32-bit float in the field for 16.
        FLOAT | BFLOAT | HALF if dtype == FLOAT || bits > 0xFFFF => f32::from_bits(bits as u32).into(),
        BFLOAT => f32::from_bits((bits as u32) << 16).into(),
        HALF => {
            let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64 / 1024.0);
            let size = match exponent {
                0 => fraction * 2_f64.powi(-14),
                31 if fraction == 0.0 => f64::INFINITY,
                31 => f64::NAN,
                _ => (1.0 + fraction) * 2_f64.powi(exponent - 15),
            };
            if bits >> 15 == 1 { -size } else { size }
        }
        _ if SIGNED.contains(&dtype) => ((bits << spare) as i64 >> spare) as f64,
        _ => bits as f64,
    })
}
