//! MLflow's file store: a file for each metric, with lines of milliseconds, value and step.

use super::record::{Batch, KeyCache, Origin};
use super::{lines, number};

pub fn decode(bytes: &[u8], metric: &str, keys: &mut KeyCache, batch: &mut Batch) {
    let columns = [keys.key(b"timestamp"), keys.key(metric.as_bytes()), keys.key(b"step")];
    for mut line in lines::split(bytes) {
        // Newer versions add a data set's name and digest after the step.
        for key in columns {
            let Some((value, length)) = number::leading(line) else { break };
            batch.number(key, value);
            line = line[length..].trim_ascii_start();
        }
        if batch.open_fields().len() == columns.len() { batch.end_record(Origin::Store) } else { batch.skip_damaged() }
    }
}
