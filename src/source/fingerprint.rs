//! Some bytes that were read, by which a file is known again.

/// How much of each end of the bytes read is remembered. Inodes get reused, so only content can
/// tell a file that grew from one that took its place.
pub const LENGTH: usize = 2048;

pub enum Fingerprint {
    Bytes(Vec<u8>),
    /// Of a file at rest, as there may be thousands.
    Digest {
        length: usize,
        digest: u32,
    },
}

impl Default for Fingerprint {
    fn default() -> Self {
        Self::Bytes(Vec::new())
    }
}

impl Fingerprint {
    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Digest { length, .. } => *length,
        }
    }

    pub fn fold(&mut self) {
        if let Self::Bytes(bytes) = self {
            *self = Self::Digest { length: bytes.len(), digest: crc32c::crc32c(bytes) };
        }
    }

    /// If they are its bytes, it has them again.
    pub fn is_of(&mut self, found: &[u8]) -> bool {
        if matches!(self, Self::Digest { digest, .. } if *digest == crc32c::crc32c(found)) {
            *self = Self::Bytes(found.to_vec());
        }
        matches!(self, Self::Bytes(bytes) if bytes == found)
    }

    /// `None` while it is folded.
    pub fn bytes(&mut self) -> Option<&mut Vec<u8>> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}
