//! The framing of the binary formats, for tests, benchmarks and fuzzers.

pub const WANDB_HEADER: &[u8] = b":W&B\xe1\xbe\0";

pub fn tfrecord(event: &[u8]) -> Vec<u8> {
    let checksum = |bytes: &[u8]| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let length = (event.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), event, &checksum(event)].concat()
}

/// Cuts the record into fragments that cross no 32 KiB block.
pub fn append_wandb(file: &mut Vec<u8>, mut record: &[u8]) {
    let mut is_first = true;
    while is_first || !record.is_empty() {
        let room = 32_768 - file.len() % 32_768;
        if room < 7 {
            file.resize(file.len() + room, 0);
            continue;
        }
        let part;
        (part, record) = record.split_at(record.len().min(room - 7));
        let kind = [[3, 4], [2, 1]][usize::from(is_first)][usize::from(record.is_empty())];
        let body = [&[kind], part].concat();
        file.extend([&crc32fast::hash(&body).to_le_bytes()[..], &(part.len() as u16).to_le_bytes(), &body].concat());
        is_first = false;
    }
}
