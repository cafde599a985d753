//! Runs as rivals: which may be compared, and how each stands among those. It knows no file or clock.

mod entrant;
mod field;
mod kin;
mod replay;

use std::collections::BTreeMap;

pub use entrant::{Entrant, Generation};
use field::Field;
pub use kin::Kin;
pub use replay::{Replayed, replay};

use crate::rule::Rule;
use crate::rule::prune::Standing;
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
        let others = self.entrants.iter().filter(move |other| run.may_meet(other));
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
        let (twins, rivals): (Vec<_>, Vec<_>) = others
            .filter(|(_, theirs)| kin.is_measured_as(theirs))
            .partition(|(_, theirs)| kin.has_settings_of(theirs));
        let is_by_plan = run.has_plan() && 2 * rivals.iter().filter(|rival| rival.0.has_plan()).count() >= rivals.len();
        let field = Field::new(run, &rivals, is_by_plan).ok_or(Apart::Unit)?;
        let standing = field.standing(run);
        if !standing.is_pruned() {
            return Ok(standing);
        }
        // A short plan puts a run behind long ones at equal shares, though it may lead at every epoch.
        let by_count = is_by_plan.then(|| Field::new(run, &rivals, false)).flatten().map(|field| field.standing(run));
        // The best settings are worth having under every seed.
        let twins = twins.iter().map(|twin| twin.0).filter(|twin| field.admits(twin) && field.is_as_far(twin));
        let of_twin = twins.min_by(|a, b| field.best(a).total_cmp(&field.best(b))).map(|twin| field.standing(twin));
        Ok(by_count.into_iter().chain(of_twin).find(Standing::is_leader).unwrap_or(standing))
    }
}
