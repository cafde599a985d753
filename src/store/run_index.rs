//! Whose a row is: which bag, fold or run id, and so which run.

use std::io::Write;

use rustc_hash::FxHashMap;

use super::Run;
use crate::format::{Field, Record};
use crate::limits;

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
    /// The newest run of each owner.
    newest: FxHashMap<Owner, usize>,
    /// The owner of the last row, and its run.
    last: Option<(Owner, usize)>,
    pub ids_interleave: bool,
}

/// Appends a field's value as text; nothing for no field.
pub(super) fn spell(record: Record, field: Option<Field>, out: &mut Vec<u8>) {
    match field {
        Some(Field::Number { value, .. }) if value as i64 as f64 == value => {
            out.extend_from_slice(itoa::Buffer::new().format(value as i64).as_bytes())
        }
        Some(Field::Number { value, .. }) => drop(write!(out, "{value}")),
        Some(text) => out.extend_from_slice(record.text(text).unwrap_or_default()),
        None => {}
    }
}

impl RunIndex {
    pub fn last_run(&self) -> Option<usize> {
        self.last.as_ref().map(|(_, run)| *run)
    }

    /// The run of a row that names no owner, where that is plain. It belongs with the last run id given.
    #[inline]
    pub fn plain_run(&self) -> Option<usize> {
        self.last.as_ref().filter(|(owner, _)| owner.0[0] == BETWEEN).map(|(_, run)| *run)
    }

    pub fn newest_runs(&self) -> Vec<usize> {
        self.newest.values().copied().collect()
    }

    /// The run of the owner whose bag and run id these spell, begun if need be. `None` past the limit.
    pub fn run_of(
        &mut self,
        runs: &mut Vec<Run>,
        spell_bag: impl FnOnce(&mut Vec<u8>),
        spell_run_id: impl FnOnce(&mut Vec<u8>),
    ) -> Option<usize> {
        let (mut owner, _) = self.last.take().unwrap_or_default();
        owner.0.clear();
        spell_bag(&mut owner.0);
        owner.0.push(BETWEEN);
        spell_run_id(&mut owner.0);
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
        let (bag, run_id) = owner.parts();
        let id = if self.ids_interleave { run_id } else { &[] };
        let parts: Vec<_> =
            [id, bag].into_iter().filter(|part| !part.is_empty()).map(String::from_utf8_lossy).collect();
        (!parts.is_empty()).then(|| parts.join("/"))
    }

    fn begin(&mut self, owner: &Owner, runs: &mut Vec<Run>) -> Option<usize> {
        // Settings logged before the first named row are no run of their own.
        if matches!(&runs[..], [only] if only.holds_only_settings())
            && self.newest.remove(&Owner(vec![BETWEEN])).is_some()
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
