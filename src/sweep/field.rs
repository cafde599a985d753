//! A run's rivals on one scale of progress.

use rustc_hash::FxHashMap;

use super::{Entrant, Kin};
use crate::rule::prune::{self, Scale, Standing};

pub struct Field<'a> {
    run: &'a Entrant,
    is_by_plan: bool,
    rivals: Vec<&'a Entrant>,
}

impl<'a> Field<'a> {
    /// `None` if no rival is on that scale.
    pub fn new(run: &'a Entrant, rivals: &[(&'a Entrant, &Kin)], is_by_plan: bool) -> Option<Self> {
        let mut field = Self { run, is_by_plan, rivals: Vec::with_capacity(rivals.len()) };
        // Runs that nothing tells apart may be folds or data sets that nobody logged, so the worst stands for them.
        let mut places = FxHashMap::with_capacity_and_hasher(rivals.len(), Default::default());
        for &(rival, kin) in rivals {
            if !field.admits(rival) {
                continue;
            }
            let at = *places.entry(kin.identity()).or_insert(field.rivals.len());
            let claim = |other: &Entrant| {
                let progress = other.course(is_by_plan).progress();
                (progress.min(run.course(is_by_plan).progress()), field.best(other))
            };
            match field.rivals.get(at) {
                None => field.rivals.push(rival),
                Some(known) if claim(rival) > claim(known) => field.rivals[at] = rival,
                Some(_) => {}
            }
        }
        (!field.rivals.is_empty()).then_some(field)
    }

    pub fn admits(&self, other: &Entrant) -> bool {
        if self.is_by_plan { other.has_plan() } else { other.counts_as(self.run) }
    }

    pub fn is_as_far(&self, other: &Entrant) -> bool {
        other.course(self.is_by_plan).progress() >= self.run.course(self.is_by_plan).progress()
    }

    pub fn best(&self, other: &Entrant) -> f64 {
        other.course(self.is_by_plan).best().unwrap_or(f64::INFINITY)
    }

    pub fn standing(&self, run: &Entrant) -> Standing {
        let finished = || self.rivals.iter().filter_map(|rival| rival.finished_at()).reduce(f64::max);
        let scale = if self.is_by_plan { Scale::Plan } else { Scale::Count { finished: finished() } };
        prune::standing(
            run.course(self.is_by_plan),
            self.rivals.iter().map(|rival| rival.course(self.is_by_plan)),
            scale,
        )
    }
}
