//! Whose a row is: which bag, fold or run id, and so which run.

use std::io::Write;

use rustc_hash::FxHashMap;

use super::Run;
use crate::format::{Field, Record};
use crate::limits;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Owner {
    bag: Vec<u8>,
    run_id: Vec<u8>,
}

#[derive(Clone, Default)]
pub(super) struct Owners {
    /// The newest run of each owner.
    newest: FxHashMap<Owner, usize>,
    /// The owner of the last row, and its run.
    last: Option<(Owner, usize)>,
    pub ids_interleave: bool,
}

/// A field's value as text; nothing for no field.
pub(super) fn spell(record: Record, field: Option<Field>, out: &mut Vec<u8>) {
    out.clear();
    match field {
        Some(Field::Number { value, .. }) if f64::from(value as u8) == value && value < 10.0 => {
            out.push(b'0' + value as u8)
        }
        Some(Field::Number { value, .. }) => drop(write!(out, "{value}")),
        Some(text) => out.extend_from_slice(record.text(text).unwrap_or_default()),
        None => {}
    }
}

impl Owners {
    pub fn last_run(&self) -> Option<usize> {
        self.last.as_ref().map(|(_, run)| *run)
    }

    /// The run of a row that names no owner, where that is plain. It belongs with the last run id given.
    #[inline]
    pub fn plain_run(&self) -> Option<usize> {
        self.last.as_ref().filter(|(owner, _)| owner.bag.is_empty()).map(|(_, run)| *run)
    }

    pub fn newest_runs(&self) -> Vec<usize> {
        self.newest.values().copied().collect()
    }

    /// The run of the owner whose bag and run id `identify` spells, begun if need be. `None` past the limit.
    pub fn run_of(&mut self, runs: &mut Vec<Run>, identify: impl FnOnce(&mut Vec<u8>, &mut Vec<u8>)) -> Option<usize> {
        let (mut owner, _) = self.last.take().unwrap_or_default();
        identify(&mut owner.bag, &mut owner.run_id);
        let at = match self.newest.get(&owner) {
            Some(&at) if runs[at].is_superseded => {
                self.interleave_ids(runs);
                at
            }
            Some(&at) => at,
            None => self.begin(&owner, runs)?,
        };
        self.last = Some((owner, at));
        Some(at)
    }

    /// Begins a new run for the owner of the last row.
    pub fn begin_again(&mut self, runs: &mut Vec<Run>) -> Option<usize> {
        let (owner, _) = self.last.take()?;
        let at = self.begin(&owner, runs)?;
        self.last = Some((owner, at));
        Some(at)
    }

    /// Runs whose ids take turns are alive together, so each needs a stop file of its own.
    fn interleave_ids(&mut self, runs: &mut [Run]) {
        self.ids_interleave = true;
        for (owner, &at) in &self.newest {
            (runs[at].name, runs[at].is_superseded) = (self.name_of(owner), false);
        }
    }

    fn name_of(&self, owner: &Owner) -> Option<String> {
        let id = if self.ids_interleave { &owner.run_id[..] } else { &[] };
        let parts: Vec<_> =
            [id, &owner.bag].into_iter().filter(|part| !part.is_empty()).map(String::from_utf8_lossy).collect();
        (!parts.is_empty()).then(|| parts.join("/"))
    }

    fn begin(&mut self, owner: &Owner, runs: &mut Vec<Run>) -> Option<usize> {
        // Settings logged before the first named row are no run of their own.
        if matches!(&runs[..], [only] if only.holds_only_settings()) && self.newest.remove(&Owner::default()).is_some()
        {
            runs.clear();
        }
        if runs.len() >= limits::RUNS {
            return None;
        }
        let name = self.name_of(owner);
        if let Some(old) = runs.iter_mut().rfind(|run| run.name == name) {
            old.is_superseded = true;
        }
        runs.push(Run { name, ..Run::default() });
        self.newest.insert(owner.clone(), runs.len() - 1);
        Some(runs.len() - 1)
    }
}
