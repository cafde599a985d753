//! How a new reading of a log stands to the old, by their content.

use std::cmp::Ordering;

use crate::naming::SeriesId;
use crate::store::{Log, Run, Series, partition};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// It repeats all that was there, and may add to it, as after rsync.
    Repeats,
    /// It repeats the start, so it may be a copy that is not done.
    Shorter,
    Differs,
}

/// The series that show whose log it is: the best-named evaluation, and the clock.
fn witnesses(log: &Log) -> impl Iterator<Item = SeriesId> {
    log.catalog().candidates().first().copied().into_iter().chain(log.catalog().clock())
}

/// The same series in another reading.
fn twin<'a>(id: SeriesId, of: &Log, log: &Log, run: Option<&'a Run>) -> Option<&'a Series> {
    run?.get(log.catalog().find(of.catalog().name(id))?)
}

impl Likeness {
    pub fn of(old: &Log, new: &Log) -> Self {
        let has_points =
            |&id: &SeriesId| old.runs().iter().any(|run| run.get(id).is_some_and(|series| series.firm_len() > 0));
        let Some(id) = witnesses(old).find(has_points) else { return Self::Differs };
        let of_run = |(at, was): (usize, &Run)| {
            let (known, run) = (was.get(id)?, new.runs().get(at));
            let Some(found) = twin(id, old, new, run) else { return Some(Self::Shorter) };
            let bits = |series: &Series, point| series.values().get(point).to_bits();
            let agrees =
                (0..known.firm_len().min(found.firm_len())).all(|point| bits(known, point) == bits(found, point));
            Some(match () {
                () if !agrees || run?.name() != was.name() => Self::Differs,
                // Rows that a resume abandoned are in no series, but a whole copy has them too.
                () if found.firm_len() < known.firm_len() || new.records() < old.records() => Self::Shorter,
                () => Self::Repeats,
            })
        };
        old.runs().iter().enumerate().filter_map(of_run).max().unwrap_or(Self::Differs)
    }
}

/// Marks as history whatever `new` only repeats.
pub fn keep_only_growth(old: &Log, new: &mut Log) {
    let mut known = Vec::new();
    for id in old.catalog().ids() {
        let Some(twin) = new.catalog().find(old.catalog().name(id)) else { continue };
        let is_known = |(was, is): &(&Run, &Run)| {
            was.get(id).zip(is.get(twin)).is_some_and(|(was, is)| is.len() <= was.firm_len())
        };
        known.extend(
            old.runs().iter().zip(new.runs()).enumerate().filter(|(_, pair)| is_known(pair)).map(|(at, _)| (at, twin)),
        );
    }
    known.into_iter().for_each(|(run, id)| new.mark_known(run, id));
}

/// Whether `later`, read from a file that took the log's place, goes on where that stopped.
pub fn is_continued_by(log: &Log, later: &Log) -> bool {
    let Some(next) = later.runs().first() else { return later.ending().is_some() && !log.runs().is_empty() };
    let Some(run) = log.runs().iter().rfind(|run| run.name() == next.name()) else { return false };
    let goes_on = |id| {
        let (ours, theirs) = (run.get(id)?, twin(id, log, later, Some(next))?);
        let first = next.position(theirs, 0);
        // A file that keeps only its last rows opens with ones that are known.
        let there = partition(0..ours.len() - 1, |point| run.position(ours, point).is_before(first));
        let overlaps = run.position(ours, there).is_at(first)
            && ours.values().get(there).to_bits() == theirs.values().get(0).to_bits();
        // A file may be rotated in the middle of an epoch.
        let order = first.compare(run.position(ours, ours.len() - 1))?;
        Some((order != Ordering::Less || overlaps) && first.is_after(run.position(ours, 0)))
    };
    next.fit().resume() != Some(false) && witnesses(log).filter_map(goes_on).reduce(|all, one| all && one) == Some(true)
}
