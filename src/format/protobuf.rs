//! The fields of a protocol buffer, borrowed in place. Generated decoders allocate for every tag.

use prost::encoding::decode_varint;

pub enum Value<'a> {
    Varint(u64),
    Double(f64),
    Float(f32),
    Bytes(&'a [u8]),
}

/// Numbered fields, up to the first that is malformed.
pub fn fields(mut message: &[u8]) -> impl Iterator<Item = (u64, Value<'_>)> {
    std::iter::from_fn(move || {
        message.first()?;
        let key = decode_varint(&mut message).ok()?;
        let value = match key & 7 {
            0 => Value::Varint(decode_varint(&mut message).ok()?),
            1 => Value::Double(f64::from_le_bytes(*message.split_off(..8)?.first_chunk()?)),
            2 => {
                let length = decode_varint(&mut message).ok()?;
                Value::Bytes(message.split_off(..usize::try_from(length).ok()?)?)
            }
            5 => Value::Float(f32::from_le_bytes(*message.split_off(..4)?.first_chunk()?)),
            _ => return None,
        };
        Some((key >> 3, value))
    })
}

/// The strings or messages with one field number.
pub fn children(message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    fields(message).filter_map(move |field| match field {
        (found, Value::Bytes(bytes)) if found == number => Some(bytes),
        _ => None,
    })
}
