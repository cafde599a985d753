//! Keeps a log in step with its source, through rewrites, rotations and replacements.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use super::likeness::{self, Likeness};
use crate::format::{Keys, Unwanted};
use crate::naming::Overrides;
use crate::source::{Problem, Source, State, Update, Writing};
use crate::store::{Hints, Log};
use crate::verdict::Terms;

/// A file that is written again in place takes this long at most to get back to where it was.
const TIME_TO_REWRITE: Duration = Duration::from_millis(150);
/// A log that is written without pause never shows that there is no more; this many looks will do.
const MOST_LOOKS: usize = 3;

/// What came of reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Nothing,
    /// The log on show has no new records to conclude from, but the state is another.
    State,
    /// By so many bytes.
    Grown(u64),
    /// The same, but it was read anew. Records keep their numbers.
    Reread(u64),
    /// It was written again with all that it had. Records have new numbers, and the old ones are marked.
    Rewritten,
    Replaced,
    /// The trainer has begun its log, for which what it prints stood in.
    Begun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Missing,
    Loading,
    /// All that the last look found has been read, and there was more by then.
    Chasing,
    CaughtUp,
}

/// A reading that started over. The log on show stands until this one has something to replace it.
struct Reload {
    log: Log,
    /// When the file was seen to be replaced, if it was.
    replaced_at: Option<Instant>,
    /// Of the reading that is on show.
    old: State,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub replacements: usize,
    pub rotations: usize,
}

/// Makes empty logs, all read alike.
pub struct Template {
    pub overrides: Overrides,
    pub file_stem: String,
    /// Tells the fields whose numbers are likely not to be needed.
    pub unwanted: Option<Unwanted>,
}

impl Template {
    fn keys(&self, hints: Hints) -> Keys {
        Keys::new(self.unwanted.clone().filter(|_| !hints.needs_every_number()))
    }
}

pub struct Feed {
    source: Box<dyn Source>,
    template: Template,
    state: State,
    progress: Progress,
    log: Log,
    reload: Option<Box<Reload>>,
    /// The log as it stood when the file now being read took over from an earlier one.
    base: Option<Box<Log>>,
    /// The log before its file was replaced, while the new one may be only a slow copy of it.
    replaced: Option<Box<Log>>,
    /// How much had been read when it last caught up.
    concluded: u64,
    counts: Counts,
}

impl Feed {
    pub fn new(open: impl FnOnce(Keys) -> Box<dyn Source>, template: Template) -> Self {
        let hints = Hints::new(template.unwanted.is_none());
        let keys = template.keys(hints);
        Self {
            log: Log::new(keys.clone(), &template.overrides, &template.file_stem, hints),
            source: open(keys),
            template,
            state: State::default(),
            progress: Progress::Loading,
            reload: None,
            base: None,
            replaced: None,
            concluded: 0,
            counts: Counts::default(),
        }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn replaced(&self) -> Option<&Log> {
        self.replaced.as_deref()
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    pub fn files(&self) -> Vec<&Path> {
        self.source.files()
    }

    pub fn rest(&mut self, may_stay_open: bool) {
        self.source.rest(may_stay_open);
    }

    /// Reads the log again if these would sort its rows otherwise, or need numbers that were passed over.
    pub fn set_terms(&mut self, Terms { rule, overrides }: Terms, now: Instant) {
        let old = std::mem::replace(&mut self.template.overrides, overrides.clone());
        let mut names = [&overrides.metric, &overrides.train, &overrides.x, &overrides.by].into_iter().flatten();
        let is_short = |unwanted: &mut Unwanted| {
            let is_known =
                |name| self.log.catalog().find(name).is_some_and(|id| !unwanted(self.log.catalog().name(id)));
            names.any(|name| !is_known(name) && (unwanted(name) || !self.log.runs().is_empty()))
        };
        let was_short = old != *overrides && self.template.unwanted.take_if(is_short).is_some();
        let lacked_rate = rule.auto && self.template.unwanted.take_if(|unwanted| unwanted("lr")).is_some();
        if was_short || lacked_rate || (&old.x, &old.by) != (&overrides.x, &overrides.by) {
            self.start_over(Update::Reread, now);
            self.progress = Progress::Loading;
        }
    }

    /// Forgets all that was read.
    pub fn clear(&mut self) {
        (self.base, self.reload, self.replaced) = Default::default();
        self.log = self.begin_reading(Update::Replaced, self.log.hints(), false);
        (self.concluded, self.progress) = (0, Progress::Loading);
    }

    pub fn has_metrics(&self, log: &Log) -> bool {
        let named = self.template.overrides.metric.as_ref();
        log.catalog().has_metrics() || named.is_some_and(|name| log.catalog().find(name).is_some())
    }

    /// The file was emptied or half rewritten, and the last good state is on show.
    pub fn awaits_rewrite(&self) -> bool {
        self.reload.is_some() && self.progress != Progress::Loading
    }

    /// When to read again even if no file changes.
    pub fn due(&self, now: Instant) -> Option<Instant> {
        match self.progress {
            Progress::Loading | Progress::Chasing => Some(now),
            _ => Some(self.reload.as_ref()?.replaced_at? + TIME_TO_REWRITE).filter(|&time| time > now),
        }
    }

    pub fn read(&mut self, now: Instant, deadline: Option<Instant>) -> Result<Change, Problem> {
        let before = (self.state, self.progress, self.reload.is_some());
        let caught_up = self.catch_up(now, deadline);
        self.state = self.source.state();
        self.progress = *caught_up.as_ref().unwrap_or(&Progress::CaughtUp);
        let change = if caught_up? == Progress::Loading { Change::State } else { self.conclude(now) };
        // Once a slow copy has passed its original, what it repeated is history.
        let outgrown = self.replaced.take_if(|replaced| replaced.records() < self.log.records());
        if let Some(copied) = outgrown.filter(|old| Likeness::of(old, &self.log) == Likeness::Repeats) {
            likeness::keep_only_growth(&copied, &mut self.log);
        }
        Ok(match change {
            Change::Grown(0) | Change::State
                if self.progress != Progress::Loading
                    && before == (self.state, self.progress, self.reload.is_some()) =>
            {
                Change::Nothing
            }
            Change::Grown(0) => Change::State,
            change => change,
        })
    }

    fn catch_up(&mut self, now: Instant, deadline: Option<Instant>) -> Result<Progress, Problem> {
        let mut is_done = self.progress != Progress::Loading;
        for looks in 0.. {
            let update = self.source.look()?;
            let State { read, size, .. } = self.source.state();
            match update {
                Update::Missing => return Ok(Progress::Missing),
                Update::More if is_done && read == size => break,
                // What was read is still there, which is all that this look had to show.
                Update::More | Update::Reread if is_done && looks >= MOST_LOOKS => return Ok(Progress::Chasing),
                Update::More => {
                    let log = self.reload.as_mut().map_or(&mut self.log, |reload| &mut reload.log);
                    if log.runs().is_empty() {
                        log.notice_plan(self.source.totals());
                    }
                    is_done = self.source.read(deadline, &mut |record| {
                        log.add(record);
                        if log.is_outdated() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                    })?;
                    if is_done {
                        log.require_clock();
                    }
                    if log.is_outdated() {
                        self.start_over(Update::Reread, now);
                        is_done = false;
                    } else if self.follows_rotation() {
                        is_done = false;
                    } else if !is_done {
                        return Ok(Progress::Loading);
                    }
                }
                Update::Reread | Update::Replaced => {
                    self.start_over(update, now);
                    is_done = false;
                    if looks >= MOST_LOOKS {
                        return Ok(Progress::Loading);
                    }
                }
            }
        }
        Ok(Progress::CaughtUp)
    }

    fn start_over(&mut self, update: Update, now: Instant) {
        let earlier = self.reload.take();
        let old = earlier.as_ref().map_or(self.source.state(), |earlier| earlier.old);
        let hints = earlier.as_ref().map_or(&self.log, |earlier| &earlier.log).hints();
        let replaced_at =
            if update == Update::Replaced { Some(now) } else { earlier.and_then(|earlier| earlier.replaced_at) };
        let log = self.begin_reading(update, hints, replaced_at.is_none());
        self.reload = Some(Box::new(Reload { log, replaced_at, old }));
    }

    fn begin_reading(&mut self, update: Update, hints: Hints, is_on_base: bool) -> Log {
        let keys = self.template.keys(hints);
        self.source.start_over(update, keys.clone());
        match &self.base {
            Some(base) if is_on_base => base.continued(keys, hints),
            _ => Log::new(keys, &self.template.overrides, &self.template.file_stem, hints),
        }
    }

    /// If a replacement goes on where the log stopped, starts it again on top of that log.
    fn follows_rotation(&mut self) -> bool {
        let Some(Reload { log: new, replaced_at: Some(_), .. }) = self.reload.as_deref() else { return false };
        let state = self.source.state();
        if state.writing == Writing::Continued || likeness::is_continued_by(&self.log, new) {
            self.base = Some(Box::new(self.log.clone()));
            self.counts.rotations += 1;
        } else if !self.base.as_ref().is_some_and(|base| likeness::is_continued_by(base, new)) {
            return false;
        }
        let log = self.begin_reading(Update::Reread, new.hints(), true);
        (self.reload, self.concluded) = (Some(Box::new(Reload { log, replaced_at: None, old: state })), 0);
        true
    }

    /// Puts a new reading on show, if it is ready to be.
    fn conclude(&mut self, now: Instant) -> Change {
        let bytes = self.state.read.saturating_sub(self.concluded);
        let Some(reload) = self.reload.take() else {
            self.concluded = self.state.read;
            return Change::Grown(bytes);
        };
        if reload.old.is_stand_in && !self.state.is_stand_in && self.has_metrics(&reload.log) {
            (self.log, self.base, self.concluded) = (reload.log, None, self.state.read);
            return Change::Begun;
        }
        let keeps_numbers = reload.replaced_at.is_none()
            && self.state.writing != Writing::Rewritten
            && self.state.format == reload.old.format;
        let likeness = if keeps_numbers { Likeness::Repeats } else { Likeness::of(&self.log, &reload.log) };
        let may_grow =
            likeness == Likeness::Shorter && reload.replaced_at.is_some_and(|time| now < time + TIME_TO_REWRITE);
        let had_metrics = self.has_metrics(&self.log);
        if had_metrics && (may_grow || !self.has_metrics(&reload.log)) {
            self.reload = Some(reload);
            return Change::State;
        }
        let old = std::mem::replace(&mut self.log, reload.log);
        self.concluded = self.state.read;
        if reload.replaced_at.is_some() {
            self.base = None;
        }
        if keeps_numbers {
            return Change::Reread(bytes);
        }
        if likeness == Likeness::Repeats || !had_metrics {
            likeness::keep_only_growth(&old, &mut self.log);
            return Change::Rewritten;
        }
        self.counts.replacements += 1;
        // Of a copy that was begun twice, the longest reading is the one worth keeping.
        self.replaced =
            self.replaced.take().filter(|older| Likeness::of(older, &old) != Likeness::Differs).or(Some(Box::new(old)));
        Change::Replaced
    }
}
