//! Which of the trainer's own checkpoints holds which evaluation, for a log that announces none.

use std::path::{self, PathBuf};
use std::time::{Duration, Instant};

use super::{Status, Watch};
use crate::monitor::Moment;
use crate::source::LogPath;
use crate::source::saves::{Kind, Save, Saves};
use crate::store::{Position, Series};
use crate::text;
use crate::verdict::{Diagnostic, Verdict};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// In seconds: a save follows its evaluation, and the largest are done by then.
const TIME_TO_SAVE: f64 = 3600.0;
/// A trainer prints three or four digits, and rounds its epoch to two places.
const PRINTED: f64 = 1e-3;
const PRINTED_EPOCH: f64 = 0.006;

/// The row of an evaluation, and the path of its weights.
type Held = (usize, String);

#[derive(Default)]
pub(super) struct OwnCheckpoints {
    folders: Vec<Saves>,
    /// The folders were searched for, and may be another job's.
    are_guessed: bool,
    looked: Option<Instant>,
    warning: Option<Diagnostic>,
}

impl OwnCheckpoints {
    pub fn beside(log: &LogPath) -> Self {
        Self { folders: Vec::from_iter(Saves::beside(log)), ..Self::default() }
    }

    pub fn consider(&mut self, folders: Vec<PathBuf>) {
        let is_new = |folder: &PathBuf| self.folders.iter().all(|known| known.folder() != folder);
        let new: Vec<_> = folders.into_iter().filter(is_new).map(Saves::new).collect();
        (self.are_guessed, self.looked) = (true, None);
        self.folders.extend(new);
    }

    /// The one folder that has checkpoints of this run, with the best of them first.
    fn of<'a>(&'a self, verdict: &Verdict) -> Option<(&'a Saves, Vec<(usize, &'a Save)>)> {
        let (series, sign) = (verdict.series()?, verdict.mode()?.sign());
        let best = verdict.best()?.evaluation - 1;
        let held_in = |saves: &'a Saves| {
            let point = |save| Some((self.point_of(save, verdict, series)?, save));
            let cost = |point: usize| sign * series.values().get(point);
            let mut held: Vec<_> =
                saves.iter().filter_map(point).filter(|(point, _)| cost(*point).is_finite()).collect();
            held.sort_by(|a, b| cost(a.0).total_cmp(&cost(b.0)));
            // Each check reads a file, so only those are made that count.
            let agrees = |(point, save): &&(usize, &Save)| agrees(save, series.values().get(*point));
            let wanted = [held.iter().find(agrees), held.iter().filter(|it| it.0 == best).find(agrees)];
            wanted[0].map(|_| (saves, wanted.into_iter().flatten().copied().collect()))
        };
        let mut fitting = self.folders.iter().filter_map(held_in);
        fitting.next().filter(|_| fitting.next().is_none())
    }

    /// The point of the watched series whose weights it would hold.
    fn point_of(&self, save: &Save, verdict: &Verdict, series: &Series) -> Option<usize> {
        let position = |point| verdict.run().position(series, point);
        let last_up_to = |limit: Position| {
            let point = series.count_while(|row| !verdict.run().rows().position(row).is_after(limit)).checked_sub(1)?;
            Some((point, position(point)))
        };
        let (at, has_steps) = (Position::default(), position(0).step().is_some());
        let (point, is_there) = match save.kind() {
            Kind::Transformers { step } if has_steps => {
                last_up_to(at.with_step(Some(step))).map(|(point, found)| (point, found.step() == Some(step)))?
            }
            Kind::Transformers { .. } => {
                let epoch = save.state()?.epoch()?;
                let slack = PRINTED_EPOCH.max(PRINTED * epoch);
                let (last, _) = last_up_to(at.with_epoch(Some(epoch + slack)))?;
                let near = (0..=last).rev().take_while(|&point| position(point).epoch() >= Some(epoch - slack));
                (near.into_iter().find(|&point| agrees(save, series.values().get(point)))?, true)
            }
            // Its loggers number a step from 0, and its files count the steps done.
            Kind::Lightning { step: Some(step), .. } if has_steps => {
                last_up_to(at.with_step(Some(step))).map(|(point, found)| (point, found.step() >= Some(step - 1.0)))?
            }
            Kind::Lightning { epoch, step } => {
                let ends_epoch = step.is_none_or(|step| step % (epoch + 1.0) == 0.0);
                let (point, found) = last_up_to(at.with_epoch(Some(epoch)))?;
                (point, ends_epoch && found.epoch() == Some(epoch))
            }
            Kind::Ultralytics => {
                let row = self.fittest_row(save, verdict)?;
                let point = series.count_before_row(row + 1).checked_sub(1)?;
                (point, position(point).is_at(verdict.run().rows().position(row)))
            }
        };
        is_there.then_some(point)
    }

    /// `best.pt` gives its score but not its epoch. Failing that, its fitness is nearly that score.
    fn fittest_row(&self, save: &Save, verdict: &Verdict) -> Option<usize> {
        let catalog = verdict.catalog();
        let is_score = |name: &str| name.contains("map50-95") || name.contains("top1");
        let scores = verdict.get(catalog.ids().find(|&id| is_score(&catalog.name(id).to_lowercase()))?)?;
        let distance = |point: usize, score: Option<f64>| (scores.values().get(point) - score.unwrap_or(1.0)).abs();
        let score = save.score();
        // Of equals it keeps the last.
        let point = (0..scores.len()).rev().min_by(|&a, &b| distance(a, score).total_cmp(&distance(b, score)))?;
        (if score.is_some() { distance(point, score) < PRINTED } else { !self.are_guessed }).then(|| scores.row(point))
    }
}

/// A folder may hold an earlier run's checkpoint of the same step.
fn agrees(save: &Save, value: f64) -> bool {
    let is_near = |logged: f64| (logged - value).abs() <= PRINTED * value.abs();
    !matches!(save.kind(), Kind::Transformers { .. })
        || save.state().is_some_and(|state| state.last_values().any(is_near))
}

impl Watch {
    /// Looks at the disk now and then, or at once if `is_urgent`. Returns whether the answer has changed.
    pub(super) fn find_weights(&mut self, now: Moment, is_urgent: bool) -> bool {
        if self.checkpoints.folders.is_empty() {
            return false;
        }
        let may_save = || self.status(now).age().is_some_and(|age| age < TIME_TO_SAVE);
        let is_due = self.checkpoints.looked.is_none_or(|then| now.since(then) >= LOOK_EVERY && may_save());
        let Some(last) = self.runs.len().checked_sub(1).filter(|_| is_due || is_urgent) else { return false };
        self.checkpoints.looked = Some(now.instant());
        self.checkpoints.folders.iter_mut().for_each(Saves::refresh);
        let verdict = self.verdict(last).filter(|verdict| verdict.run().checkpoints(usize::MAX).is_empty());
        let (found, warning) = verdict.and_then(|verdict| self.match_weights(&verdict)).unwrap_or_default();
        let is_changed = std::mem::replace(&mut self.checkpoints.warning, warning) != self.checkpoints.warning;
        self.runs[..last].iter_mut().for_each(|run| _ = run.judge.set_checkpoints(Vec::new()));
        self.runs[last].judge.set_checkpoints(found) || is_changed
    }

    fn match_weights(&self, verdict: &Verdict) -> Option<(Vec<Held>, Option<Diagnostic>)> {
        let ((saves, held), series, best) = (self.checkpoints.of(verdict)?, verdict.series()?, verdict.best()?);
        let (kept, save) = *held.last()?;
        let (kept, path) = (verdict.point(kept + 1)?, text::path(save.path()));
        let is_worse = verdict.mode()?.sign() * (kept.value.0 - best.value.0) > 0.0;
        let warning = match () {
            // The newest evaluation's save may be on its way.
            () if is_worse => (best.evaluation < verdict.evaluations()).then(|| Diagnostic::BestNotSaved {
                best: best.place(),
                path,
                holds: kept.describe(),
            }),
            () => saves.is_next_to_go(save).then_some(Diagnostic::BestAtRisk(path)),
        };
        let named = |(point, save): (usize, &Save)| {
            Some((series.row(point), path::absolute(save.path()).ok()?.to_string_lossy().into_owned()))
        };
        Some((held.into_iter().filter_map(named).collect(), warning))
    }
}

impl<'a> Status<'a> {
    /// That the trainer has not kept its best weights, or is about to delete them.
    pub fn weights_warning(self) -> Option<&'a Diagnostic> {
        let is_past = |why: &&Diagnostic| {
            let is_done = |verdict: Verdict| verdict.progress() == Some(1.0) || verdict.run().is_over();
            matches!(why, Diagnostic::BestAtRisk(_)) && (self.is_over() || self.latest().is_some_and(is_done))
        };
        self.watch.checkpoints.warning.as_ref().filter(|why| !is_past(why))
    }
}
