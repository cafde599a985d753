//! Finds where a trainer that only prints keeps its checkpoints.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use super::Save;
use crate::source::discover::is_searched;

/// A working directory may hold a data set. `runs/detect/train/weights` is four deep.
const DEPTH: usize = 5;
const MOST_FOLDERS: usize = 2_000;
const MOST_ENTRIES: usize = 1_000;

/// The folders at or below `roots`, the nearest first, that have had a checkpoint written `since`.
pub fn search(roots: &[PathBuf], since: SystemTime) -> Vec<PathBuf> {
    let mut queue: VecDeque<_> = roots.iter().map(|root| (root.clone(), 0)).collect();
    let mut found = Vec::new();
    for _ in 0..MOST_FOLDERS {
        let Some((folder, depth)) = queue.pop_front() else { break };
        let mut has_save = false;
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten().take(MOST_ENTRIES) {
            has_save = has_save || Save::at(entry.path()).is_some_and(|save| save.written >= since);
            // A link often leads to a larger disk. The depth ends a circle.
            let may_be_folder = entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && depth < 2));
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_usual = ["checkpoints", "weights"].contains(&name.as_str());
            if may_be_folder && depth < DEPTH && (is_usual || is_searched(&name, depth)) {
                queue.push_back((entry.path(), depth + 1));
            }
        }
        found.extend(has_save.then(|| folder.canonicalize().ok()).flatten().filter(|real| !found.contains(real)));
    }
    found
}
