//! Tells evaluations that were logged before, by their values: a history logged again, a slow copy, a seeded re-run.

use super::Verdict;
use crate::store::{Log, Run, Series};

/// A history that is logged again leaves out what came before training: a preamble, a placeholder.
const LONGEST_LEAD: usize = 2;

/// What came of these same evaluations the first time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precedent {
    /// The rule was tripped and later was not, or the job was resumed or started again.
    WentOn,
    StayedTripped,
}

impl Verdict<'_> {
    /// `replaced` is the log whose place this one's file took.
    pub fn precedent(&self, replaced: Option<&Log>) -> Option<Precedent> {
        let (id, metric) = (self.watched()?, self.metric()?);
        let ours = self.run.get(id)?;
        // No re-run crashes and resumes as the first did, so only a copy opens like such a log.
        let has_turns = |log: &Log| log.runs().iter().any(|run| run.is_superseded() || !run.resumes().is_empty());
        if replaced.is_some_and(|old| has_turns(old) && opens_alike(old, self.log)) {
            return Some(Precedent::WentOn);
        }
        // A fit that says it is new repeats no other, whatever its seed.
        let (fit, name) = (self.run.first_fit(), self.run.name());
        let is_namesake =
            |run: &&Run| run.name() == name && (fit.resume() != Some(false) || fit.is_same_fit(run.first_fit()));
        let tails = self.run.abandoned(id).iter().rev().map(|tail| (tail.after, &tail.series));
        let runs = self.log.runs().iter().rev().filter(|run| run.is_superseded()).filter(is_namesake);
        let old_runs = replaced.into_iter().flat_map(|log| {
            let id = log.catalog().find(metric);
            log.runs().iter().rev().filter(is_namesake).filter_map(move |run| run.get(id?))
        });
        let wholes = runs.filter_map(|run| run.get(id)).take(8).chain(old_runs.take(8)).map(|series| (0, series));
        let mut repeated =
            tails.take(8).chain(wholes).filter_map(|(after, theirs)| rest_of(theirs, ours, after)).peekable();
        repeated.peek()?;
        let recovers = |mut rest: Box<dyn Iterator<Item = f64> + '_>| {
            self.detector.is_some_and(|mut detector| {
                rest.any(|value| {
                    detector.feed(value);
                    detector.tripped.is_none()
                })
            })
        };
        Some(if repeated.any(recovers) { Precedent::WentOn } else { Precedent::StayedTripped })
    }
}

/// The values with which `theirs` went on, if all of `ours` after so many points only repeat it.
fn rest_of<'a>(theirs: &'a Series, ours: &Series, after: usize) -> Option<Box<dyn Iterator<Item = f64> + 'a>> {
    let count = ours.firm_len().checked_sub(after).filter(|count| *count > 0)?;
    let is_same = |lead: usize, at| theirs.values().get(lead + at).to_bits() == ours.values().get(after + at).to_bits();
    let mut leads = 0..=theirs.len().checked_sub(count)?.min(LONGEST_LEAD);
    let lead = leads.find(|&lead| (0..count).rev().all(|at| is_same(lead, at)))?;
    Some(Box::new(theirs.values().values(lead + count..theirs.len())))
}

/// Whether the first values of training and evaluation in two logs are the same.
fn opens_alike(old: &Log, new: &Log) -> bool {
    let first = |log: &Log, name: &str| {
        let id = log.catalog().find(name)?;
        let run = log.runs().iter().find(|run| run.get(id).is_some() || !run.abandoned(id).is_empty())?;
        let earliest = run.abandoned(id).iter().find(|tail| tail.after == 0).map(|tail| &tail.series);
        Some(earliest.or(run.get(id))?.values().get(0).to_bits())
    };
    let catalog = new.catalog();
    catalog
        .candidates()
        .into_iter()
        .take(1)
        .chain(catalog.clock())
        .all(|id| first(old, catalog.name(id)) == first(new, catalog.name(id)))
}
