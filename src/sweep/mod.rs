//! Runs as rivals: which may be compared, and how each stands among those. It knows no file or clock.

mod entrant;
mod kin;
mod replay;

use std::collections::BTreeMap;

pub use entrant::Entrant;
pub use kin::Kin;
pub use replay::{Replayed, replay};

use crate::rule::Rule;
use crate::rule::prune::{self, Scale, Standing};
use crate::verdict::Apart;

/// A log's number, and one of its runs.
pub type RunId = (usize, usize);

/// How a run stands among its rivals, or why it has none.
pub type Ranking = Result<Standing, Apart>;

/// Whether a run that ranks so after so many evaluations is to be pruned.
pub fn is_outrun(ranking: &Ranking, rule: &Rule, evaluations: usize) -> bool {
    evaluations > rule.start_from && ranking.as_ref().is_ok_and(Standing::is_pruned)
}

#[derive(Default)]
pub struct Sweep {
    /// Side by side, since every decision goes through them all.
    entrants: Vec<Entrant>,
    places: BTreeMap<RunId, usize>,
}

impl Sweep {
    pub fn entrant(&mut self, id: RunId) -> &mut Entrant {
        let at = *self.places.entry(id).or_insert_with(|| {
            self.entrants.push(Entrant::default());
            self.entrants.len() - 1
        });
        &mut self.entrants[at]
    }

    /// A log has only so many runs now.
    pub fn withdraw_from(&mut self, (log, run): RunId) {
        self.places.range((log, run)..(log + 1, 0)).for_each(|(_, &at)| self.entrants[at] = Entrant::default());
    }

    /// The run, and every other that could have rivals.
    fn meet(&self, id: RunId) -> Result<(&Entrant, &Kin, impl Iterator<Item = (&Entrant, &Kin)>), Apart> {
        let run = self.places.get(&id).map(|&at| &self.entrants[at]).ok_or(Apart::Unjudged)?;
        let others = self.entrants.iter().filter(move |other| !std::ptr::eq(*other, run));
        Ok((run, run.kin()?, others.filter_map(|other| Some((other, other.kin().ok()?)))))
    }

    /// Why no other run is its rival, if none is. It is quick where there is one.
    pub fn apart(&self, id: RunId) -> Option<Apart> {
        match self.meet(id) {
            Ok((_, kin, mut others)) => {
                others.try_fold(Apart::Only, |nearest, (_, theirs)| Some(nearest.max(kin.apart_from(theirs)?)))
            }
            Err(why) => Some(why),
        }
    }

    /// At the run's newest evaluation.
    pub fn ranking(&self, id: RunId) -> Ranking {
        self.apart(id).map_or(Ok(()), Err)?;
        let (run, kin, others) = self.meet(id)?;
        let (mut rivals, mut twins) = (Vec::new(), Vec::new());
        for (other, theirs) in others.filter(|(_, theirs)| kin.is_measured_as(theirs)) {
            if kin.has_settings_of(theirs) { twins.push(other) } else { rivals.push(other) }
        }
        let is_by_plan = run.has_plan() && 2 * rivals.iter().filter(|rival| rival.has_plan()).count() >= rivals.len();
        let is_comparable = |other: &&Entrant| if is_by_plan { other.has_plan() } else { other.unit() == run.unit() };
        rivals.retain(is_comparable);
        twins.retain(is_comparable);
        if rivals.is_empty() {
            return Err(Apart::Unit);
        }
        let finished = || rivals.iter().chain(&twins).filter_map(|other| other.finished_at()).reduce(f64::max);
        let scale = if is_by_plan { Scale::Plan } else { Scale::Count { finished: finished() } };
        let standing_of = |run: &Entrant| {
            prune::standing(run.course(is_by_plan), rivals.iter().map(|rival| rival.course(is_by_plan)), scale)
        };
        // The best settings are worth having under every seed.
        let standing = standing_of(run);
        let is_ahead = |twin: &&&Entrant| twin.course(is_by_plan).progress() >= run.course(is_by_plan).progress();
        let best = |twin: &&&Entrant| twin.course(is_by_plan).best().unwrap_or(f64::INFINITY);
        let best_twin = twins.iter().filter(is_ahead).min_by(|a, b| best(a).total_cmp(&best(b)));
        let of_twin = best_twin.filter(|_| standing.is_pruned()).map(|twin| standing_of(twin));
        Ok(of_twin.filter(Standing::is_leader).unwrap_or(standing))
    }
}
