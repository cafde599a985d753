//! Finds the logs in a folder and below it, at first and as they appear, in slices of time.
//!
//! A folder is listed again only if it has changed. File events say where to look at once, and a round each second
//! looks at a bounded number of the rest, since there may be no events. [`Kinds`] says which those are.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::mem::{Discriminant, discriminant};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::discover::{self, Contents, Events, Listing, Role};
use super::fs_watcher::{Claim, FsWatcher};
use super::kinds::{KindId, Kinds, Turn};
use super::layout::{Layout, LogPath, file_name};
use super::stamp::{STAMP_GRAIN, Stamp};
use crate::limits;

const ROUND: Duration = Duration::from_secs(1);
/// Events are gathered for this long after the last ones were seen to.
const PAUSE_AFTER_EVENTS: Duration = Duration::from_millis(100);
/// Entries handled between two looks at the clock. A folder with more is large.
const CHUNK: usize = 1024;
/// Each holds a descriptor.
const MOST_PAUSED_LISTINGS: usize = 8;
/// A large folder that keeps changing rests so long for each entry, and longer if events tell of its changes.
const REST_FOR_EACH_ENTRY: Duration = Duration::from_micros(9);
const REST_FOR_EACH_ENTRY_WITH_EVENTS: Duration = Duration::from_millis(2);
/// A checkpoint that has no state by now will get none.
const TIME_TO_SAVE: Duration = Duration::from_secs(3600);
/// So many files outside any crowd are taken without being read first, or so many if named like logs.
const MOST_UNREAD: usize = 8;
const MOST_UNREAD_IF_LOG_LIKE: usize = 256;

/// Reads a file, and says whether it is a log.
pub type IsLog<'a> = dyn Fn(&Path) -> bool + Sync + 'a;

struct Member {
    kind: KindId,
    state: State,
}

enum State {
    Unseen,
    /// A file that was no log when it had this stamp.
    NoLog(Stamp),
    Taken,
    BeingListed,
    Listed(Box<Listed>),
}

#[derive(Clone, Copy)]
struct Listed {
    at: Instant,
    /// From before the listing.
    stamp: Stamp,
    /// Whatever is new in it must come with another stamp.
    is_settled: bool,
    entries: usize,
    events: Events,
    hearing: Hearing,
}

#[derive(Clone, Copy, PartialEq)]
enum Hearing {
    Unwatched,
    /// Only since it was listed, so something may have come in between.
    WatchedLate,
    Watched,
    /// Events have come since it was listed, as they do not from other hosts.
    Heard,
}

/// Work on one folder that is too much for one step.
enum Task {
    List { folder: Arc<Path>, listing: Box<Listing>, stamp: Stamp, before: Option<Box<Listed>> },
    Admit { folder: Arc<Path>, kind: KindId, entries: Vec<(OsString, Role)> },
}

/// How soon a folder is listed again if its stamp is the same, but may hide a change.
#[derive(Clone, Copy, PartialEq)]
enum Haste {
    Now,
    OnceSettled,
}

pub struct Finder {
    root: Arc<Path>,
    /// As events name it.
    absolute_root: PathBuf,
    members: FxHashMap<Arc<Path>, Member>,
    kinds: Kinds,
    tasks: VecDeque<Task>,
    turns: Vec<Turn>,
    next_round: Instant,
    to_watch: VecDeque<(Arc<Path>, Claim)>,
    /// No watch can be added until the next call of [`miss_events`](Self::miss_events), or the next round.
    is_watcher_busy: bool,
    /// The paths of events, as they are gathered and as they are seen to.
    heard: FxHashSet<PathBuf>,
    to_follow: Vec<PathBuf>,
    next_hearing: Instant,
    /// When events were last lost.
    missed: Option<Instant>,
    now: Instant,
    found: Vec<LogPath>,
    /// The logs that a layout has shown. Each listing shows them again.
    layouts: FxHashSet<(PathBuf, Discriminant<Layout>)>,
    /// How many files were taken without being read.
    unread: usize,
}

fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

impl Finder {
    /// Reads nothing yet.
    pub fn new(root: &Path, now: Instant) -> Self {
        let root = Arc::<Path>::from(root);
        Self {
            absolute_root: path::absolute(&root).unwrap_or_else(|_| root.to_path_buf()),
            members: FxHashMap::from_iter([(root.clone(), Member { kind: Kinds::ROOT, state: State::Unseen })]),
            kinds: Kinds::new(root.clone()),
            root,
            tasks: VecDeque::new(),
            turns: Vec::new(),
            next_round: now + ROUND,
            to_watch: VecDeque::new(),
            is_watcher_busy: false,
            heard: FxHashSet::default(),
            to_follow: Vec::new(),
            next_hearing: now,
            missed: None,
            now,
            found: Vec::new(),
            layouts: FxHashSet::default(),
            unread: 0,
        }
    }

    /// How many of the files that it gave were not read first, and so may be no logs. They are few.
    pub fn unread(&self) -> usize {
        self.unread
    }

    /// The logs that are there now, in order of name. Stops soon after [`limits::LOGS`].
    pub fn find_all(&mut self, is_log: &IsLog) -> Vec<LogPath> {
        // Folders come first, since a crowd of files may be spread over many.
        let mut is_files_turn = false;
        let mut waiting = FxHashSet::default();
        while self.found.len() <= limits::LOGS + self.unread {
            if let Some(task) = self.tasks.pop_front() {
                self.resume(task);
                continue;
            }
            let Some(kind) = self.kinds.next_kind() else { break };
            if self.kinds.role(kind) == Role::Folder {
                waiting.clear();
                is_files_turn = false;
                self.examine(kind, is_log);
            } else if is_files_turn {
                self.examine_many(kind, is_log);
            } else {
                is_files_turn = !waiting.insert(kind);
            }
        }
        self.found.sort_by(|a, b| a.path.cmp(&b.path));
        std::mem::take(&mut self.found)
    }

    /// Notes a file event. Returns at once.
    pub fn hear(&mut self, path: &Path) {
        let Ok(below) = path.strip_prefix(&self.absolute_root) else { return };
        let path = self.root.join(below);
        let is_news = match self.members.get(path.as_path()) {
            Some(member) => !matches!(member.state, State::Taken),
            None => !discover::is_ours(&file_name(&path)),
        };
        if is_news {
            self.heard.insert(path);
        }
    }

    /// Some events were lost, so none vouches for a folder that has not been listed since.
    pub fn miss_events(&mut self, now: Instant) {
        self.missed = Some(now);
        self.is_watcher_busy = false;
    }

    fn is_busy(&self) -> bool {
        self.kinds.has_unseen()
            || !(self.tasks.is_empty() && self.turns.is_empty() && self.to_follow.is_empty())
            || !(self.to_watch.is_empty() || self.is_watcher_busy)
    }

    /// When [`find_more`](Self::find_more) has something to do.
    pub fn due(&self) -> Instant {
        match () {
            () if self.is_busy() => self.now,
            () if self.heard.is_empty() => self.next_round,
            () => self.next_round.min(self.next_hearing),
        }
    }

    /// Works until `deadline` at most.
    pub fn find_more(
        &mut self,
        now: Instant,
        deadline: Instant,
        is_log: &IsLog,
        events: &mut FsWatcher,
    ) -> Vec<LogPath> {
        self.now = now;
        if now >= self.next_round && self.turns.is_empty() {
            self.turns = self.kinds.next_round();
            self.next_round = now + ROUND;
            self.is_watcher_busy = false;
        }
        if now >= self.next_hearing && self.to_follow.is_empty() && !self.heard.is_empty() {
            self.to_follow.extend(self.heard.drain());
            self.next_hearing = now + PAUSE_AFTER_EVENTS;
        }
        while self.is_busy() {
            self.step(is_log, events);
            if Instant::now() >= deadline {
                break;
            }
        }
        std::mem::take(&mut self.found)
    }

    /// Does a little of each sort of work, so that none can starve another.
    fn step(&mut self, is_log: &IsLog, events: &mut FsWatcher) {
        if let Some(task) = self.tasks.pop_front() {
            self.resume(task);
        }
        if self.tasks.len() >= MOST_PAUSED_LISTINGS {
            return;
        }
        if let Some(path) = self.to_follow.pop() {
            self.follow(&path, is_log);
        }
        if !self.is_watcher_busy
            && let Some((folder, claim)) = self.to_watch.pop_front()
        {
            self.watch(&folder, claim, events);
        }
        match self.turns.pop() {
            Some(Turn::Own(path)) => self.take_turn(path, is_log),
            Some(Turn::Extra(path)) => drop(self.visit(&path, Haste::OnceSettled, is_log)),
            None => {}
        }
        if let Some(kind) = self.kinds.next_kind() {
            self.examine(kind, is_log);
        }
    }

    fn examine(&mut self, kind: KindId, is_log: &IsLog) {
        self.kinds.take_unseen(kind, 1).into_iter().for_each(|path| self.take_turn(path, is_log));
    }

    /// A sweep is not read twice, and other crowds are read on all cores.
    fn examine_many(&mut self, kind: KindId, is_log: &IsLog) {
        if self.kinds.is_sweep(kind, (limits::LOGS + self.unread).saturating_sub(self.found.len())) {
            return self.kinds.take_unseen(kind, CHUNK).iter().for_each(|path| self.take(path));
        }
        let files = self.kinds.take_unseen(kind, CHUNK);
        if let [only] = &files[..] {
            return self.take_turn(only.clone(), is_log);
        }
        let readings: Vec<_> = files.par_iter().map(|path| Some((Stamp::of(path).ok()?, is_log(path)))).collect();
        for (path, reading) in files.into_iter().zip(readings) {
            if let Some((stamp, is_log)) = reading {
                self.note_reading(&path, kind, stamp, is_log);
            }
            self.end_turn(path);
        }
    }

    fn take_turn(&mut self, path: Arc<Path>, is_log: &IsLog) {
        match self.visit(&path, Haste::OnceSettled, is_log) {
            Err(error) if is_gone(&error) && path != self.root => drop(self.members.remove(&path)),
            _ => self.end_turn(path),
        }
    }

    fn end_turn(&mut self, path: Arc<Path>) {
        if let Some(member) = self.members.get(&path).filter(|member| !matches!(member.state, State::Taken)) {
            self.kinds.give_back(member.kind, path);
        }
    }

    fn set_state(&mut self, path: &Path, state: State) -> Option<State> {
        Some(std::mem::replace(&mut self.members.get_mut(path)?.state, state))
    }

    fn listed(&mut self, folder: &Path) -> Option<&mut Listed> {
        if let State::Listed(listed) = &mut self.members.get_mut(folder)?.state { Some(listed) } else { None }
    }

    /// Looks into a member if it is new or has changed.
    fn visit(&mut self, path: &Arc<Path>, haste: Haste, is_log: &IsLog) -> io::Result<()> {
        let Some(&Member { kind, ref state }) = self.members.get(path) else { return Ok(()) };
        match (self.kinds.role(kind), state) {
            (Role::Folder, _) => return self.visit_folder(path, haste),
            (_, State::Unseen) if self.may_take_unread(kind) => {
                self.unread += 1;
                if self.kinds.is_log_like(kind) {
                    self.kinds.note_log(kind);
                }
                self.take(path);
            }
            (_, State::Unseen) => self.note_reading(path, kind, Stamp::of(path)?, is_log(path)),
            (_, &State::NoLog(before)) => {
                let stamp = Stamp::of(path)?;
                if stamp != before {
                    self.kinds.note_recent(kind, path);
                    self.note_reading(path, kind, stamp, is_log(path));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn may_take_unread(&self, kind: KindId) -> bool {
        let most = if self.kinds.is_log_like(kind) { MOST_UNREAD_IF_LOG_LIKE } else { MOST_UNREAD };
        self.unread < most && !self.kinds.is_crowd(kind)
    }

    fn note_reading(&mut self, path: &Path, kind: KindId, stamp: Stamp, is_log: bool) {
        if let Some(State::Unseen) = self.set_state(path, State::NoLog(stamp)) {
            self.kinds.note_examined(kind, 0);
        }
        if is_log {
            self.kinds.note_log(kind);
            self.take(path);
        }
    }

    fn take(&mut self, path: &Path) {
        self.set_state(path, State::Taken);
        self.found.push(LogPath::file(path.to_owned()));
    }

    fn visit_folder(&mut self, folder: &Arc<Path>, haste: Haste) -> io::Result<()> {
        let Some(&Member { kind, ref state }) = self.members.get(folder) else { return Ok(()) };
        let stamp = Stamp::of(folder)?;
        match state {
            State::Unseen => {}
            State::Listed(listed) if self.is_outdated(listed, stamp, haste) => {}
            _ => return Ok(()),
        }
        let listing = Box::new(Listing::open(folder, self.kinds.depth(kind))?);
        let before = match self.set_state(folder, State::BeingListed) {
            Some(State::Listed(before)) => Some(before),
            _ => None,
        };
        if before.as_ref().is_some_and(|before| before.stamp != stamp) {
            self.kinds.note_recent(kind, folder);
        }
        self.resume(Task::List { folder: folder.clone(), listing, stamp, before });
        Ok(())
    }

    fn is_outdated(&self, listed: &Listed, stamp: Stamp, haste: Haste) -> bool {
        let is_heard = listed.hearing == Hearing::Heard && self.missed.is_none_or(|missed| missed < listed.at);
        let rest = if is_heard { REST_FOR_EACH_ENTRY_WITH_EVENTS } else { REST_FOR_EACH_ENTRY };
        let since = self.now.saturating_duration_since(listed.at);
        let is_large = listed.entries > CHUNK;
        let is_doubtful = !listed.is_settled && ((haste == Haste::Now && !is_large) || since >= STAMP_GRAIN);
        (stamp != listed.stamp || is_doubtful) && (!is_large || since >= rest * listed.entries as u32)
    }

    fn resume(&mut self, task: Task) {
        match task {
            Task::List { folder, mut listing, stamp, before } => match listing.read(CHUNK) {
                Ok(false) => self.tasks.push_back(Task::List { folder, listing, stamp, before }),
                Ok(true) => {
                    let above = folder.parent().and_then(|parent| self.listed(parent)).map(|parent| parent.events);
                    self.note_contents(folder, listing.finish(above), stamp, before);
                }
                // Its next turn tries again.
                Err(_) => drop(self.set_state(&folder, before.map_or(State::Unseen, State::Listed))),
            },
            Task::Admit { folder, kind, mut entries } => {
                for (name, role) in entries.drain(entries.len().saturating_sub(CHUNK)..) {
                    self.admit(kind, &folder.join(name), role);
                }
                if !entries.is_empty() {
                    self.tasks.push_back(Task::Admit { folder, kind, entries });
                }
            }
        }
    }

    fn note_contents(&mut self, folder: Arc<Path>, contents: Contents, stamp: Stamp, before: Option<Box<Listed>>) {
        let Contents { logs, members, entries, events, awaits_state } = contents;
        let Some(&Member { kind, .. }) = self.members.get(&folder) else { return };
        // Another host's clock may be behind, so once a folder has changed only time that we saw pass counts.
        let is_old = match &before {
            Some(before) => before.stamp == stamp && (before.is_settled || self.now >= before.at + STAMP_GRAIN),
            None => stamp.age() > 2 * STAMP_GRAIN,
        };
        let is_settled = is_old && !(awaits_state && stamp.age() < TIME_TO_SAVE);
        let was_watched = before.as_ref().is_some_and(|before| before.hearing != Hearing::Unwatched);
        let hearing = if was_watched { Hearing::Watched } else { Hearing::Unwatched };
        self.set_state(
            &folder,
            State::Listed(Box::new(Listed { at: self.now, stamp, is_settled, entries, events, hearing })),
        );
        if !logs.is_empty() {
            self.kinds.note_log(kind);
        }
        if before.is_none() {
            self.kinds.note_examined(kind, entries);
            match self.kinds.claim(kind, entries) {
                Some(Claim::Any) => self.to_watch.push_front((folder.clone(), Claim::Any)),
                claim => self.to_watch.extend(claim.map(|claim| (folder.clone(), claim))),
            }
        }
        self.found
            .extend(logs.into_iter().filter(|log| self.layouts.insert((log.path.clone(), discriminant(&log.layout)))));
        self.resume(Task::Admit { folder, kind, entries: members });
    }

    fn admit(&mut self, parent: KindId, path: &Path, role: Role) {
        if !self.members.contains_key(path) {
            let path = Arc::<Path>::from(path);
            let kind = self.kinds.admit(parent, path.clone(), role);
            self.kinds.note_recent(kind, &path);
            self.members.insert(path, Member { kind, state: State::Unseen });
        }
    }

    fn watch(&mut self, folder: &Arc<Path>, claim: Claim, events: &mut FsWatcher) {
        let below = folder.strip_prefix(&self.root).unwrap_or(folder);
        let Some(holds) = events.watch_for_logs(&self.absolute_root.join(below), claim) else {
            self.is_watcher_busy = true;
            return self.to_watch.push_front((folder.clone(), claim));
        };
        if holds {
            if let Some(listed) = self.listed(folder) {
                listed.hearing = Hearing::WatchedLate;
            }
            // No event tells of what came before the watch. If it fails, its turn will come.
            let _ = self.visit_folder(folder, Haste::Now);
        }
    }

    /// Sees to an event. What cannot be read now is left to the rounds.
    fn follow(&mut self, path: &Path, is_log: &IsLog) -> Option<()> {
        if let Some((path, &Member { kind, ref state })) = self.members.get_key_value(path) {
            let path = path.clone();
            if matches!(state, State::Listed(listed) if listed.hearing != Hearing::Unwatched)
                && !self.kinds.is_dataset(kind)
            {
                // It may have been made anew, and have lost its watch.
                self.to_watch.push_back((path.clone(), Claim::Any));
            }
            self.kinds.note_recent(kind, &path);
            return if self.kinds.is_dataset(kind) { None } else { self.visit(&path, Haste::Now, is_log).ok() };
        }
        let (folder, &Member { kind, .. }) = self.members.get_key_value(path.parent()?)?;
        let (folder, now) = (folder.clone(), self.now);
        let shapes_layout = discover::shapes_layout(&file_name(path));
        let role = path.symlink_metadata().ok().and_then(|entry| {
            discover::role(&folder, path.file_name()?, entry.file_type(), self.kinds.depth(kind) + 1)
        });
        match self.listed(&folder) {
            Some(listed) if listed.entries <= CHUNK => {
                let is_wanted = (shapes_layout || role.is_some()) && listed.at < now;
                return if is_wanted { self.visit_folder(&folder, Haste::Now).ok() } else { None };
            }
            Some(listed) if shapes_layout && listed.hearing != Hearing::Unwatched => {
                listed.hearing = Hearing::WatchedLate
            }
            Some(listed) if listed.hearing == Hearing::Watched => listed.hearing = Hearing::Heard,
            _ => {}
        }
        // A large folder is not listed for one new entry.
        if !shapes_layout {
            self.admit(kind, path, role?);
        }
        Some(())
    }
}
