//! A gzip file, unpacked whole.

use std::io::{ErrorKind, Read};

use flate2::bufread::MultiGzDecoder;

use super::Problem;
use crate::limits;

pub const MAGIC: &[u8] = b"\x1f\x8b";

/// Of a file that is still being written, as much as has been flushed.
pub fn unpack(packed: &[u8]) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    match MultiGzDecoder::new(packed).take(limits::DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes) {
        Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(Problem::DamagedGzip),
        _ if bytes.len() > limits::DOCUMENT_BYTES => Err(Problem::LargeGzip),
        _ => Ok(bytes),
    }
}
