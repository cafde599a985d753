//! A log's runs, and which of them a row belongs to: by its bag or fold, and its run id.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::settings::Headings;
use super::{Params, RecordNumber, Run};
use crate::format::Declaration;
use crate::limits;
use crate::naming::{Catalog, Track};

/// A bag and a run id with [`BETWEEN`] them, so that one look-up finds both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Owner(Vec<u8>);

/// No UTF-8 text holds this byte.
const BETWEEN: u8 = 0xFF;

impl Owner {
    fn parts(&self) -> (&[u8], &[u8]) {
        let (bag, rest) = self.0.split_at(memchr::memrchr(BETWEEN, &self.0).unwrap_or(0));
        (bag, rest.get(1..).unwrap_or_default())
    }
}

#[derive(Clone, Default)]
pub(super) struct RunIndex {
    /// In order of first row.
    runs: Vec<Run>,
    /// The newest run of each owner.
    newest: FxHashMap<Owner, usize>,
    /// The owner of the last row, and its run.
    last: Option<(Owner, usize)>,
    /// What the whole job last declared.
    fit: Arc<Declaration>,
    headings: Headings,
    ids_interleave: bool,
}

impl RunIndex {
    #[inline]
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    #[inline]
    pub fn run_mut(&mut self, at: usize) -> &mut Run {
        &mut self.runs[at]
    }

    pub fn ids_interleave(&self) -> bool {
        self.ids_interleave
    }

    pub fn last_run(&self) -> Option<usize> {
        self.last.as_ref().map(|(_, run)| *run)
    }

    pub fn newest_runs(&self) -> Vec<usize> {
        self.newest.values().copied().filter(|&at| !self.runs[at].is_superseded()).collect()
    }

    /// The run of a row, begun if need be. `None` past the limit.
    #[inline]
    pub fn run_of(&mut self, bag: &[u8], run_id: &[u8], catalog: &Catalog, record: RecordNumber) -> Option<usize> {
        match &self.last {
            // A row that names no owner belongs with the last run id given.
            Some((owner, at)) if bag.is_empty() && run_id.is_empty() && owner.0[0] == BETWEEN => Some(*at),
            _ => self.look_up(bag, run_id, catalog, record),
        }
    }

    fn look_up(&mut self, bag: &[u8], run_id: &[u8], catalog: &Catalog, record: RecordNumber) -> Option<usize> {
        let (mut owner, _) = self.last.take().unwrap_or_default();
        owner.0.clear();
        [bag, &[BETWEEN], run_id].iter().for_each(|part| owner.0.extend_from_slice(part));
        let at = match self.newest.get(&owner).copied() {
            Some(at) => at,
            None => {
                self.drop_settings(catalog);
                self.begin(&owner, self.fit.clone(), record)?
            }
        };
        if self.runs[at].is_superseded() {
            self.interleave_ids();
        }
        self.last = Some((owner, at));
        Some(at)
    }

    fn drop_settings(&mut self, catalog: &Catalog) {
        let (nobody, last) = (Owner(vec![BETWEEN]), self.runs.len().checked_sub(1));
        let evaluations = catalog.ids().filter(|&id| catalog.track(id) == Some(Track::Evaluation));
        if self.newest.get(&nobody).copied() == last
            && self.runs.pop_if(|run| run.holds_only_settings(evaluations)).is_some()
        {
            self.newest.remove(&nobody);
        }
    }

    /// Begins a new run for the owner of the last row, under what that has declared since its last point.
    pub fn begin_again(&mut self, record: RecordNumber) -> Option<usize> {
        let (owner, old) = self.last.take()?;
        let at = self.begin(&owner, Arc::new(self.runs[old].fit().clone()), record)?;
        self.last = Some((owner, at));
        Some(at)
    }

    /// The whole job starts. Returns the declaration with what the same fit said before.
    pub fn declare(&mut self, fit: &Declaration) -> Arc<Declaration> {
        self.fit = Arc::new(if fit.is_same_fit(&self.fit) { fit.clone().over(&self.fit) } else { fit.clone() });
        self.fit.clone()
    }

    pub fn fit(&self) -> &Declaration {
        &self.fit
    }

    /// With no runs, under what the job has said so far.
    pub fn emptied(&self) -> Self {
        Self { fit: self.fit.clone(), headings: self.headings.clone(), ..Self::default() }
    }

    pub fn headings(&self) -> &Headings {
        &self.headings
    }

    pub fn store_settings(&mut self, params: &Params) {
        self.headings.store(params);
    }

    /// A run that a `start` row has begun gets it too.
    pub fn add_heading(&mut self, params: &Params, bag: &[u8], run_id: &[u8], record: RecordNumber) {
        let has_trained = |run: &Run| run.frontier().is_known() || run.rows().len() > 1;
        let last = self.last_run().map(|at| &self.runs[at]).filter(|run| has_trained(run));
        self.headings.add(params, bag, run_id, record, last.map(|run| *run.span().end()).unwrap_or_default());
        let owner = Owner([bag, &[BETWEEN], run_id].concat());
        let Some(run) = self.newest.get(&owner).map(|&at| &mut self.runs[at]) else { return };
        if !has_trained(run) {
            self.headings.give(run.settings_mut(), bag, run_id);
        } else if owner.0 != [BETWEEN] {
            run.settings_mut().fill(params);
        }
    }

    /// Every row from now on is a new run's.
    pub fn supersede_all(&mut self, catalog: &Catalog, record: RecordNumber) {
        self.drop_settings(catalog);
        self.newest.drain().for_each(|(_, at)| self.runs[at].supersede(record));
        self.last = None;
    }

    /// Runs whose ids take turns are alive together, so each needs a stop file of its own.
    fn interleave_ids(&mut self) {
        self.ids_interleave = true;
        for (owner, &at) in &self.newest {
            let name = self.name_of(owner);
            self.runs[at].rename(name);
        }
    }

    fn name_of(&self, owner: &Owner) -> Option<String> {
        let (bag, run_id) = owner.parts();
        let id = if self.ids_interleave { run_id } else { &[] };
        let parts: Vec<_> =
            [id, bag].into_iter().filter(|part| !part.is_empty()).map(String::from_utf8_lossy).collect();
        (!parts.is_empty()).then(|| parts.join("/"))
    }

    fn begin(&mut self, owner: &Owner, fit: Arc<Declaration>, record: RecordNumber) -> Option<usize> {
        if self.runs.len() >= limits::RUNS {
            return None;
        }
        let name = self.name_of(owner);
        if let Some(old) = self.runs.iter_mut().rfind(|run| run.name() == name.as_deref()) {
            old.supersede(record);
        }
        let (mut run, (bag, run_id)) = (Run::new(name, fit, record), owner.parts());
        self.headings.give(run.settings_mut(), bag, run_id);
        self.runs.push(run);
        self.newest.insert(owner.clone(), self.runs.len() - 1);
        Some(self.runs.len() - 1)
    }
}
