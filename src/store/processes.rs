//! The processes that a log's trainers have declared.
//!
//! ```json
//! {"event": "start", "pid": 4242, "host": "node7"}
//! {"event": "exit", "pid": 4242, "status": 1}
//! ```

use super::RecordNumber;
use crate::format::{Declaration, Identity};

/// Past this many, the earliest are forgotten.
const MOST: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    identity: Identity,
    /// The start row that first named it.
    record: RecordNumber,
    has_exited: bool,
}

impl Declared {
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn record(&self) -> RecordNumber {
        self.record
    }

    pub fn has_exited(&self) -> bool {
        self.has_exited
    }
}

#[derive(Clone, Default)]
pub struct Processes {
    declared: Vec<Declared>,
    /// The last exit row, with its status.
    exit: Option<(RecordNumber, u8)>,
    /// The last start row gave its fit an id, which is of use only to a trainer that reads stops.
    has_id: bool,
}

impl Processes {
    /// In order of their first start rows.
    pub fn declared(&self) -> &[Declared] {
        &self.declared
    }

    pub(super) fn exit(&self) -> Option<(RecordNumber, u8)> {
        self.exit
    }

    pub(super) fn has_id(&self) -> bool {
        self.has_id
    }

    pub(super) fn start(&mut self, fit: &Declaration, record: RecordNumber) {
        self.has_id = fit.id().is_some();
        let Some(identity) = fit.process() else { return };
        self.declared.drain(..(self.declared.len() + 1).saturating_sub(MOST));
        // A container hands out the same number at each restart, so this may be another process.
        self.declared.retain(|known| (known.identity.pid, &known.identity.host) != (identity.pid, &identity.host));
        self.declared.push(Declared { identity: identity.clone(), record, has_exited: false });
    }

    pub(super) fn end(&mut self, row: &Declaration, record: RecordNumber) {
        let pid = row.process().map(|identity| identity.pid);
        let is_meant = |known: &&mut Declared| !known.has_exited && pid.is_none_or(|pid| pid == known.identity.pid);
        self.declared.iter_mut().rfind(is_meant).into_iter().for_each(|known| known.has_exited = true);
        self.exit = Some((record, row.status()));
    }
}
