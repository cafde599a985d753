//! Single values from the pickle that a torch file begins with. Nothing in it is run.

/// The number under the first key of this name.
///
/// ```text
/// X 10 00 00 00 save_total_limit   q 2f   K 02
/// a string and its length          memo   the value
/// ```
pub fn number(bytes: &[u8], key: &str) -> Option<f64> {
    let spelt = [b"X".as_slice(), &u32::try_from(key.len()).ok()?.to_le_bytes(), key.as_bytes()].concat();
    let value = match &bytes[memchr::memmem::find(bytes, &spelt)? + spelt.len()..] {
        [b'q', _, value @ ..] | [b'r', _, _, _, _, value @ ..] | value => value,
    };
    Some(match value.split_first()? {
        (b'K', rest) => f64::from(*rest.first()?),
        (b'M', rest) => f64::from(u16::from_le_bytes(*rest.first_chunk()?)),
        (b'G', rest) => f64::from_be_bytes(*rest.first_chunk()?),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_are_found_by_their_whole_key() {
        let pickle = b"X\x03\0\0\0maxq\x01K\x07X\x01\0\0\0xr\0\x01\0\0M\x2c\x01X\x01\0\0\0yq\x03N\
            X\x01\0\0\0zq\x04G\x3f\xe0\0\0\0\0\0\0X\x03\0\0\0cutq\x05G\x3f";
        let found = ["max", "x", "y", "z", "cut", "a"].map(|key| super::number(pickle, key));
        assert_eq!(found, [Some(7.0), Some(300.0), None, Some(0.5), None, None]);
    }
}
