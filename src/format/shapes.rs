//! A shortcut through JSON objects that look like earlier ones.
//!
//! The bytes between two values (`, "loss": `) are the same from row to row. Once the parser has
//! accepted such a gap after some key, seeing it there again needs one comparison and no hashing.
//! A key and its depth fix the objects that are open, so any path through the gaps is well formed,
//! in whatever order the keys come.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::record::Key;

const GAPS_AFTER_A_KEY: usize = 24;
const LONGEST_GAP: usize = 256;
/// After this many more misses than hits, the shortcut is tried on one object in as many.
const MISSES_ALLOWED: u32 = 64;

/// Where the parser found a value.
#[derive(Clone)]
pub struct Slot {
    pub key: Key,
    pub depth: usize,
    pub span: Range<usize>,
}

#[derive(Clone)]
struct Gap {
    bytes: Box<[u8]>,
    /// The key of the value that follows and its place in `gaps`, or `None` at the object's end.
    next: Option<(Key, u32)>,
}

#[derive(Clone)]
pub struct Shapes {
    /// The gaps seen after each key. The first entry is the start of an object.
    gaps: Vec<Vec<Gap>>,
    places: FxHashMap<(Key, usize), u32>,
    misses: u32,
    objects: u32,
}

impl Default for Shapes {
    fn default() -> Self {
        Self { gaps: vec![Vec::new()], places: FxHashMap::default(), misses: 0, objects: 0 }
    }
}

impl Gap {
    #[inline(always)]
    fn starts(&self, rest: &[u8]) -> bool {
        // A longer gap may begin with this one, and go on with a space or a nested object.
        starts_with(rest, &self.bytes)
            && (self.next.is_none() || rest.get(self.bytes.len()).is_some_and(|&next| next > b' ' && next != b'{'))
    }
}

/// Most gaps are short enough for two overlapping words, which is quicker than calling `memcmp`.
#[inline(always)]
fn starts_with(bytes: &[u8], prefix: &[u8]) -> bool {
    let Some(bytes) = bytes.get(..prefix.len()) else { return false };
    match prefix.len() {
        8..=16 => bytes.first_chunk::<8>() == prefix.first_chunk() && bytes.last_chunk::<8>() == prefix.last_chunk(),
        1 => bytes[0] == prefix[0],
        _ => bytes == prefix,
    }
}

impl Shapes {
    /// Whether to try the shortcut on the next object.
    #[inline]
    pub fn pay_off(&mut self) -> bool {
        self.objects = self.objects.wrapping_add(1);
        self.misses < MISSES_ALLOWED || self.objects.is_multiple_of(MISSES_ALLOWED)
    }

    /// Walks the object that `bytes` starts with and returns its length. `value` reads each value
    /// and returns that value's length.
    #[inline(always)]
    pub fn follow(&mut self, bytes: &[u8], mut value: impl FnMut(Key, &[u8]) -> Option<usize>) -> Option<usize> {
        self.misses = MISSES_ALLOWED.min(self.misses + 1);
        let (mut rest, mut place) = (bytes, 0);
        loop {
            let gap = self.gaps[place].iter().find(|gap| gap.starts(rest))?;
            rest = &rest[gap.bytes.len()..];
            let Some((key, next)) = gap.next else {
                self.misses = self.misses.saturating_sub(2);
                return Some(bytes.len() - rest.len());
            };
            rest = &rest[value(key, rest)?..];
            place = next as usize;
        }
    }

    pub fn learn(&mut self, object: &[u8], slots: &[Slot]) {
        let (mut at, mut place) = (0, 0);
        for slot in slots {
            let next = *self.places.entry((slot.key, slot.depth)).or_insert_with(|| {
                self.gaps.push(Vec::new());
                self.gaps.len() as u32 - 1
            });
            self.add(place, &object[at..slot.span.start], Some((slot.key, next)));
            (at, place) = (slot.span.end, next);
        }
        self.add(place, &object[at..], None);
    }

    fn add(&mut self, place: u32, bytes: &[u8], next: Option<(Key, u32)>) {
        let gaps = &mut self.gaps[place as usize];
        if gaps.len() < GAPS_AFTER_A_KEY && bytes.len() <= LONGEST_GAP && gaps.iter().all(|gap| *gap.bytes != *bytes) {
            gaps.push(Gap { bytes: bytes.into(), next });
        }
    }
}
