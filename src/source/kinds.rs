//! Sorts what a search meets into kinds, such as `data/*/label.json` or `sweep/trial-*.csv`, and says whose turn it is.
//!
//! Kinds take turns, so a large one cannot hold up a small one. One that is too large for a sweep, and whose sample
//! holds no log, is a dataset: the rest of it is looked at only slowly, until one member turns out to be a log.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::discover::Role;
use super::fs_watcher::Claim;
use crate::{limits, naming};

/// An entry with one of these words in its name is never taken for data.
const LOG_WORDS: &str = "log logs out err wandb metrics history progress trial run runs slurm job seed exp version";
/// So many members, drawn at random, are looked at before a kind can be a dataset.
const SAMPLE: usize = 64;
/// So many like entries are no crowd.
const FEW: usize = 16;
/// Names with more shapes than this, such as random ones, are all of one kind.
const MOST_SHAPES: usize = 32;
/// So many like folders, with so many entries in each, are the classes of a dataset.
const CLASSES: usize = 256;
const ENTRIES_IN_A_CLASS: usize = 100;
/// A sweep is taken for one once so many of its files have been read, and all but one in so many are logs.
const LOGS_TO_TRUST: usize = 4;
/// In one round, for entries that are alone of their kind, and for the others. This is what an idle search costs.
const VISITS_TO_SINGLES: usize = 128;
const VISITS_TO_OTHERS: usize = 64;
/// A dataset has so many visits in one round out of so many.
const VISITS_TO_A_DATASET: usize = 4;
const ROUNDS_FOR_A_DATASET: usize = 16;
const RECENT_KEPT: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct KindId(usize);

/// A member whose turn has come.
pub(super) enum Turn {
    /// It has left its kind, and must be given back to get another turn.
    Own(Arc<Path>),
    Extra(Arc<Path>),
}

/// The kinds that have one parent, role and extension.
#[derive(Default)]
struct Family {
    members: usize,
    shapes: FxHashMap<String, KindId>,
}

struct Kind {
    parent: Option<KindId>,
    family: usize,
    role: Role,
    depth: usize,
    is_log_like: bool,
    unseen: Vec<Arc<Path>>,
    seen: VecDeque<Arc<Path>>,
    /// The members that came or changed last. They are the likeliest to become logs.
    recent: VecDeque<Arc<Path>>,
    /// How many members have been looked into, and how many entries those held.
    examined: usize,
    entries: usize,
    /// Found among the members, or anywhere below them.
    logs: usize,
    is_queued: bool,
}

pub(super) struct Kinds {
    kinds: Vec<Kind>,
    families: Vec<Family>,
    family_numbers: FxHashMap<(KindId, Role, String), usize>,
    /// The kinds that may have unseen members, other than datasets.
    queue: VecDeque<KindId>,
    rounds: usize,
    random: fastrand::Rng,
}

/// `trial-12` and `trial-345` have one shape, and so have any two hashes.
fn shape(stem: &str) -> String {
    let words = stem.split(|c: char| !c.is_alphanumeric()).map(|word| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_hash =
            letters.contains(|c: char| c.is_ascii_digit()) || letters.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hash { "" } else { letters }
    });
    words.filter(|word| !word.is_empty()).fold(String::new(), |shape, word| shape + word + " ")
}

impl Kind {
    fn new(parent: Option<KindId>, family: usize, role: Role, depth: usize, is_log_like: bool) -> Self {
        let (unseen, seen, recent) = Default::default();
        Self {
            parent,
            family,
            role,
            depth,
            is_log_like,
            unseen,
            seen,
            recent,
            examined: 0,
            entries: 0,
            logs: 0,
            is_queued: false,
        }
    }

    fn len(&self) -> usize {
        self.unseen.len() + self.seen.len()
    }
}

impl Kinds {
    /// Of the folder given, which is its only member.
    pub const ROOT: KindId = KindId(0);

    pub fn new(root: Arc<Path>) -> Self {
        let mut kinds = Self {
            kinds: vec![Kind::new(None, 0, Role::Folder, 0, false)],
            families: vec![Family::default()],
            family_numbers: FxHashMap::default(),
            queue: VecDeque::new(),
            rounds: 0,
            random: fastrand::Rng::with_seed(0),
        };
        kinds.kinds[0].unseen.push(root);
        kinds.wake(Self::ROOT);
        kinds
    }

    /// Takes in a new entry of a folder of kind `parent`.
    pub fn admit(&mut self, parent: KindId, path: Arc<Path>, role: Role) -> KindId {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (stem, extension) = name.rsplit_once('.').filter(|_| role == Role::File).unwrap_or((&name, ""));
        let family = *self.family_numbers.entry((parent, role, extension.to_owned())).or_insert(self.families.len());
        self.families.resize_with(self.families.len().max(family + 1), Family::default);
        let Family { members, shapes } = &mut self.families[family];
        *members += 1;
        let mut shape = shape(stem);
        let id = shapes.get(&shape).copied().unwrap_or_else(|| {
            let is_log_like = shape.split_whitespace().chain([extension]).any(|word| naming::is_in(LOG_WORDS, word));
            if shapes.len() >= MOST_SHAPES {
                shape = if is_log_like { "*log" } else { "*" }.to_owned();
            }
            *shapes.entry(shape).or_insert_with(|| {
                let depth = self.kinds[parent.0].depth + 1;
                self.kinds.push(Kind::new(Some(parent), family, role, depth, is_log_like));
                KindId(self.kinds.len() - 1)
            })
        });
        self.kinds[id.0].unseen.push(path);
        self.wake(id);
        id
    }

    fn wake(&mut self, id: KindId) {
        if !self.is_dataset(id) && !std::mem::replace(&mut self.kinds[id.0].is_queued, true) {
            self.queue.push_back(id);
        }
    }

    pub fn role(&self, id: KindId) -> Role {
        self.kinds[id.0].role
    }

    pub fn depth(&self, id: KindId) -> usize {
        self.kinds[id.0].depth
    }

    pub fn is_log_like(&self, id: KindId) -> bool {
        self.kinds[id.0].is_log_like
    }

    pub fn is_crowd(&self, id: KindId) -> bool {
        self.families[self.kinds[id.0].family].members > FEW
    }

    pub fn is_dataset(&self, id: KindId) -> bool {
        let kind = &self.kinds[id.0];
        let members = self.families[kind.family].members;
        let are_classes = members >= CLASSES && kind.entries >= kind.examined * ENTRIES_IN_A_CLASS;
        !kind.is_log_like
            && kind.logs == 0
            && kind.examined >= SAMPLE
            && (members > limits::LOGS || are_classes || kind.parent.is_some_and(|parent| self.is_dataset(parent)))
    }

    /// Whether nearly all that have been read are logs, and there is `room` for all the others.
    pub fn is_sweep(&self, id: KindId, room: usize) -> bool {
        let Kind { logs, examined, ref unseen, .. } = self.kinds[id.0];
        logs >= LOGS_TO_TRUST && examined.saturating_sub(logs) * LOGS_TO_TRUST <= examined && unseen.len() <= room
    }

    /// The claim on file events of a folder that has just been listed for the first time.
    pub fn claim(&self, id: KindId, entries: usize) -> Option<Claim> {
        if self.kinds[id.0].examined <= FEW {
            Some(Claim::Any)
        } else {
            (entries < ENTRIES_IN_A_CLASS && !self.is_dataset(id)).then_some(Claim::Spare)
        }
    }

    pub fn note_examined(&mut self, id: KindId, entries: usize) {
        self.kinds[id.0].examined += 1;
        self.kinds[id.0].entries += entries;
    }

    pub fn note_log(&mut self, id: KindId) {
        self.kinds[id.0].logs += 1;
        // Kinds below one that was a dataset may have been so only for that.
        if self.kinds[id.0].logs == 1 && self.kinds[id.0].examined >= SAMPLE {
            (id.0..self.kinds.len()).for_each(|other| self.wake(KindId(other)));
        }
        if let Some(parent) = self.kinds[id.0].parent {
            self.note_log(parent);
        }
    }

    pub fn note_recent(&mut self, id: KindId, path: &Arc<Path>) {
        let recent = &mut self.kinds[id.0].recent;
        recent.retain(|other| !Arc::ptr_eq(other, path));
        recent.truncate(RECENT_KEPT - 1);
        recent.push_front(path.clone());
    }

    pub fn give_back(&mut self, id: KindId, path: Arc<Path>) {
        self.kinds[id.0].seen.push_back(path);
    }

    pub fn has_unseen(&self) -> bool {
        !self.queue.is_empty()
    }

    /// The next kind that has members to look into at once.
    pub fn next_kind(&mut self) -> Option<KindId> {
        while let Some(id) = self.queue.pop_front() {
            if !self.kinds[id.0].unseen.is_empty() && !self.is_dataset(id) {
                self.queue.push_back(id);
                return Some(id);
            }
            self.kinds[id.0].is_queued = false;
        }
        None
    }

    /// Takes unseen members: one at random while the sample is being drawn, and then up to `most`.
    pub fn take_unseen(&mut self, id: KindId, most: usize) -> Vec<Arc<Path>> {
        let Kind { unseen, examined, .. } = &mut self.kinds[id.0];
        if *examined < SAMPLE && !unseen.is_empty() {
            return vec![unseen.swap_remove(self.random.usize(..unseen.len()))];
        }
        unseen.split_off(unseen.len().saturating_sub(most))
    }

    /// The members to look at again in this round. Their number is bounded, and shared evenly among the kinds.
    pub fn next_round(&mut self) -> Vec<Turn> {
        self.rounds += 1;
        let all = (0..self.kinds.len()).filter(|&at| self.kinds[at].len() > 0);
        let (alone, several): (Vec<_>, Vec<_>) = all.partition(|&at| self.kinds[at].len() == 1);
        let mut turns = Vec::new();
        for (mut lane, visits) in [(alone, VISITS_TO_SINGLES), (several, VISITS_TO_OTHERS)] {
            if lane.len() > visits {
                let first = self.rounds * visits % lane.len();
                lane.rotate_left(first);
                lane.truncate(visits);
            }
            // What a small kind leaves of its share goes to the larger ones.
            lane.sort_by_key(|&at| (!self.is_dataset(KindId(at)), self.kinds[at].len()));
            let end = turns.len() + visits;
            for (done, &at) in lane.iter().enumerate() {
                let share = (end.saturating_sub(turns.len()) / (lane.len() - done)).max(1);
                self.take_turns(KindId(at), share, &mut turns);
            }
        }
        turns
    }

    fn take_turns(&mut self, id: KindId, share: usize, turns: &mut Vec<Turn>) {
        let is_dataset = self.is_dataset(id);
        let kind = &mut self.kinds[id.0];
        let extra = if is_dataset || kind.seen.len() > share { kind.recent.len().min(share / 2) } else { 0 };
        turns.extend(kind.recent.iter().take(extra).cloned().map(Turn::Extra));
        let own = match is_dataset {
            true if self.rounds.is_multiple_of(ROUNDS_FOR_A_DATASET) => VISITS_TO_A_DATASET,
            true => 0,
            false => share - extra,
        };
        if is_dataset && !kind.unseen.is_empty() {
            turns.extend(kind.unseen.drain(kind.unseen.len().saturating_sub(own)..).map(Turn::Own));
        } else {
            turns.extend(kind.seen.drain(..own.min(kind.seen.len())).map(Turn::Own));
        }
    }
}
