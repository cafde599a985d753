//! A sum of regression trees, read where it lies in the binary.
//!
//! Nodes are in pre-order, and each is 8 bytes, little-endian: a feature's number (`u16`), how many nodes to skip
//! (`u16`) and a value (`f32`). A split goes to the next node unless the feature is above its value, and else skips
//! to its other branch. A leaf adds its value, and skips to the next tree.

/// In place of a feature's number.
const LEAF: u16 = u16::MAX;

pub struct Trees(pub &'static [u8]);

impl Trees {
    /// An unknown feature counts as lower than any other.
    pub fn predict(&self, features: &[f32]) -> f64 {
        let (nodes, mut at, mut sum) = (self.0.as_chunks::<8>().0, 0, 0.0);
        while let Some(&[f0, f1, s0, s1, v0, v1, v2, v3]) = nodes.get(at) {
            let (feature, skip) = (u16::from_le_bytes([f0, f1]), usize::from(u16::from_le_bytes([s0, s1])));
            let value = f32::from_le_bytes([v0, v1, v2, v3]);
            if feature == LEAF {
                sum += f64::from(value);
            }
            at += if feature == LEAF || features[usize::from(feature)] > value { skip } else { 1 };
        }
        sum
    }
}
