//! Weights & Biases run files: `Record` messages, cut into fragments that never cross a 32 KiB block.

use super::json::ObjectReader;
use super::protobuf::{Value, children, fields};
use super::record::{Batch, KeyCache, Origin};
use super::{Params, number, params};

pub const MAGIC: &[u8] = b":W&B";
const BLOCK: u64 = 32_768;
/// The length of the file's header, and of each fragment's.
const HEADER: usize = 7;
const WHOLE: u8 = 1;
const FIRST: u8 = 2;
const LAST: u8 = 4;

/// A fragment with its header, or the padding or damage that fills the rest of a block.
struct Fragment<'a> {
    bytes: &'a [u8],
    is_filler: bool,
}

impl Fragment<'_> {
    fn kind(&self) -> u8 {
        if self.is_filler { 0 } else { self.bytes[HEADER - 1] }
    }

    /// The checksum covers the kind and the data.
    fn data(&self) -> Option<&[u8]> {
        let is_sound =
            !self.is_filler && self.bytes.starts_with(&crc32fast::hash(&self.bytes[HEADER - 1..]).to_le_bytes());
        is_sound.then(|| &self.bytes[HEADER..])
    }
}

/// `offset` is where `bytes` lies in the file.
fn fragments(mut bytes: &[u8], mut offset: u64) -> impl Iterator<Item = Fragment<'_>> {
    std::iter::from_fn(move || {
        let room = (BLOCK - offset % BLOCK) as usize;
        let (length, is_filler) = if offset == 0 {
            (HEADER, true)
        } else if room < HEADER {
            (room, true)
        } else {
            let header = bytes.first_chunk::<HEADER>()?;
            let length = HEADER + usize::from(u16::from_le_bytes([header[4], header[5]]));
            if length <= room && (WHOLE..=LAST).contains(&header[6]) { (length, false) } else { (room, true) }
        };
        offset += length as u64;
        Some(Fragment { bytes: bytes.split_off(..length)?, is_filler })
    })
}

pub fn whole_records(bytes: &[u8], offset: u64) -> usize {
    let (mut at, mut end) = (0, 0);
    for fragment in fragments(bytes, offset) {
        at += fragment.bytes.len();
        if matches!(fragment.kind(), WHOLE | LAST) {
            end = at;
        }
    }
    end
}

pub fn decode(bytes: &[u8], offset: u64, keys: &mut KeyCache, batch: &mut Batch) {
    let mut reader = RecordReader { objects: ObjectReader::default(), name: Vec::new(), keys, batch };
    let mut joined: Option<Vec<u8>> = None;
    for fragment in fragments(bytes, offset) {
        match (fragment.data(), fragment.kind()) {
            (None, _) if fragment.bytes.len() <= HEADER || fragment.bytes.iter().all(|&byte| byte == 0) => {}
            (None, _) => {
                joined = None;
                reader.batch.skip_damaged();
            }
            (Some(data), WHOLE) => reader.record(data),
            (Some(data), FIRST) => joined = Some(data.to_vec()),
            (Some(data), kind) => {
                joined.iter_mut().for_each(|record| record.extend_from_slice(data));
                if let Some(record) = joined.take_if(|_| kind == LAST) {
                    reader.record(&record);
                }
            }
        }
    }
}

struct RecordReader<'a> {
    objects: ObjectReader,
    name: Vec<u8>,
    keys: &'a mut KeyCache,
    batch: &'a mut Batch,
}

impl RecordReader<'_> {
    fn record(&mut self, record: &[u8]) {
        const HISTORY: u64 = 2;
        const CONFIG: u64 = 5;
        const RUN: u64 = 17;
        const EXIT: u64 = 18;
        for field in fields(record) {
            match field {
                (HISTORY, Value::Bytes(history)) => children(history, 1).for_each(|item| self.item(item)),
                // A run that exits with an error may be restarted, so it has not ended.
                (EXIT, Value::Bytes(exit)) if fields(exit).any(|field| matches!(field, (1, Value::Varint(1..)))) => {
                    continue;
                }
                (EXIT, _) => self.batch.text(self.keys.key(b"event"), b"end"),
                (CONFIG, Value::Bytes(config)) => return self.config(config),
                (RUN, Value::Bytes(run)) => return children(run, 4).for_each(|config| self.config(config)),
                _ => continue,
            }
            self.batch.end_record(Origin::Row);
        }
    }

    /// What `wandb.init` was given, or a later `config.update`.
    #[cold]
    fn config(&mut self, config: &[u8]) {
        let mut settings = Params::default();
        for item in children(config, 1) {
            if let Ok(value) = params::parse_json(self.split(item)) {
                settings.add(&String::from_utf8_lossy(&self.name), &value);
            }
        }
        settings.write(self.keys, self.batch);
    }

    /// An item is a name, whole or in parts, and a value as JSON text. Keeps the one and returns the other.
    #[inline(always)]
    fn split<'a>(&mut self, item: &'a [u8]) -> &'a [u8] {
        self.name.clear();
        let mut json = &[][..];
        for field in fields(item) {
            match field {
                (1 | 2, Value::Bytes(part)) => {
                    if !self.name.is_empty() {
                        self.name.push(b'/');
                    }
                    self.name.extend_from_slice(part);
                }
                (16, Value::Bytes(text)) => json = text,
                _ => {}
            }
        }
        json
    }

    fn item(&mut self, item: &[u8]) {
        let json = self.split(item);
        if let Some(value) = number::parse(json) {
            self.batch.number(self.keys.key(&self.name), value);
        } else if let Ok(name) = serde_json::to_vec(&String::from_utf8_lossy(&self.name)) {
            self.objects.read(&[b"{", &name[..], b":", json, b"}"].concat(), self.keys, self.batch);
        }
    }
}
