//! A rewrite that repeats the known evaluations and adds more is growth, as from rsync.

use crate::store::{Log, Run, Series};

/// How a new reading of a log stands to the old.
#[derive(Clone, Copy, Default)]
pub struct Likeness {
    /// The old one had values, so that repeating them means something.
    pub has_evidence: bool,
    pub differs: bool,
    pub is_longer: bool,
    is_shorter: bool,
}

/// Leaves out one on a row that may yet grow, which has not been acted on.
fn firm_count(log: &Log, run: &Run) -> usize {
    run.count(log.catalog.choice.watched).saturating_sub(usize::from(run.is_open))
}

fn evaluations<'a>(log: &Log, run: &'a Run) -> impl Iterator<Item = u64> + 'a {
    let count = firm_count(log, run);
    log.catalog
        .choice
        .watched
        .and_then(|id| run.get(id))
        .into_iter()
        .flat_map(move |series| series.values.values(0..count))
        .map(f64::to_bits)
}

fn training(log: &Log) -> Option<&Series> {
    log.runs.last()?.get(log.catalog.choice.pace?)
}

fn starts_with(long: &Series, short: &Series) -> bool {
    let bits = |series: &Series, at: usize| series.values.get(at).to_bits();
    short.len() <= long.len() && (0..short.len()).all(|at| bits(long, at) == bits(short, at))
}

/// The evaluations that `original` had beyond those of a run that so far only repeats it.
pub fn yet_to_come<'a>(original: &'a Log, log: &Log, run: usize) -> Option<impl Iterator<Item = f64> + 'a> {
    let was = original.runs.get(run)?.get(original.catalog.choice.watched?)?;
    let is = log.runs.get(run)?.get(log.catalog.choice.watched?)?;
    starts_with(was, is).then(|| was.values.values(is.len()..was.len()))
}

impl Likeness {
    pub fn of(old: &Log, new: &Log) -> Self {
        let count = |log: &Log, at: usize| log.runs.get(at).map_or(0, |run| firm_count(log, run));
        let counts = || (0..old.runs.len().max(new.runs.len())).map(|at| (count(old, at), count(new, at)));
        Self {
            has_evidence: counts().any(|(old, _)| old > 0)
                || training(old).is_some_and(|was| training(new).is_some_and(|is| starts_with(is, was))),
            differs: old.runs.iter().zip(&new.runs).any(|(was, is)| {
                was.name != is.name || evaluations(old, was).zip(evaluations(new, is)).any(|(was, is)| was != is)
            }),
            is_longer: counts().any(|(old, new)| new > old),
            is_shorter: counts().any(|(old, new)| new < old),
        }
    }

    pub fn repeats_all(self) -> bool {
        !self.differs && !self.is_shorter
    }
}

/// Marks as history whatever `new` only repeats.
pub fn keep_only_growth(old: &Log, new: &mut Log) {
    let watched = new.catalog.choice.watched;
    for (was, is) in old.runs.iter().zip(&mut new.runs) {
        if is.count(watched) <= firm_count(old, was) {
            is.arrived_at = 0;
        }
    }
    if old.ending.is_some() && !Likeness::of(old, new).is_longer {
        new.ended_at = 0;
    }
}
