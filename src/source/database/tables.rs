//! The tables of MLflow and of trackio, read on from where the last slice ended.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Result};
use rustc_hash::{FxHashMap, FxHasher};

use super::history::{Cell, Row};
use crate::format::{self, Outcome, SettingsFormat};
use crate::limits;

/// A slice is read under one lock, which a writer may be waiting for.
const SLICE: Duration = Duration::from_millis(2);
const ROWS_BETWEEN_CLOCKS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracker {
    Mlflow,
    /// Before 0.24 a run's name was its id.
    Trackio {
        id: &'static str,
    },
}

pub enum Schema {
    Of(Tracker),
    /// Its writer is still making the tables.
    Unfinished,
    Foreign,
}

impl Schema {
    pub fn of(database: &Connection) -> Result<Self> {
        let has = |table: &str, column: &str| database.column_exists(None, table, column);
        let is_empty = !database.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
        Ok(if has("experiments", "artifact_location")? {
            let is_whole = has("metrics", "is_nan")? && has("runs", "lifecycle_stage")? && has("params", "key")?;
            if is_whole && has("tags", "key")? { Self::Of(Tracker::Mlflow) } else { Self::Unfinished }
        } else if has("metrics", "run_name")? && has("metrics", "metrics")? {
            Self::Of(Tracker::Trackio { id: if has("metrics", "run_id")? { "run_id" } else { "run_name" } })
        } else if is_empty {
            Self::Unfinished
        } else {
            Self::Foreign
        })
    }
}

/// Numbers the ids of runs, or the names of metrics.
#[derive(Default)]
pub struct Names {
    numbers: FxHashMap<Arc<[u8]>, u32>,
    names: Vec<Arc<[u8]>>,
}

impl Names {
    #[inline]
    fn number(&mut self, name: &[u8]) -> u32 {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            let (name, number) = (Arc::<[u8]>::from(name), self.names.len() as u32);
            self.names.push(name.clone());
            self.numbers.insert(name, number);
            number
        })
    }

    #[inline]
    pub fn name(&self, number: u32) -> &[u8] {
        &self.names[number as usize]
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }
}

/// The last row read of a table, and a digest of it. Row ids are used again after a deletion, and `VACUUM` changes
/// them, so only content can tell a table that grew from another.
#[derive(Clone, Copy, Default)]
struct Cursor(Option<(i64, u64)>);

impl Cursor {
    /// `query` gives the row id first.
    fn digest(database: &Connection, query: &str, id: i64) -> Result<Option<u64>> {
        let digest = |row: &rusqlite::Row| {
            let mut hasher = FxHasher::default();
            for value in (0..).map_while(|column| row.get_ref(column).ok()) {
                (bytes(value), number(value).map(f64::to_bits)).hash(&mut hasher);
            }
            Ok(hasher.finish())
        };
        database.query_row(&format!("{query} WHERE rowid = ?"), [id], digest).optional()
    }

    fn holds(self, database: &Connection, query: &str) -> Result<bool> {
        self.0.map_or(Ok(true), |(id, digest)| Ok(Self::digest(database, query, id)? == Some(digest)))
    }

    /// Returns whether it reached the table's end.
    fn advance(
        &mut self,
        database: &Connection,
        query: &str,
        deadline: Instant,
        mut take: impl FnMut(&rusqlite::Row) -> Result<()>,
    ) -> Result<bool> {
        let mut statement = database.prepare(&format!("{query} WHERE rowid > ? ORDER BY rowid"))?;
        let mut rows = statement.query([self.0.map_or(i64::MIN, |(id, _)| id)])?;
        let (mut count, mut last, mut is_late) = (0, None, false);
        while !is_late && let Some(row) = rows.next()? {
            take(row)?;
            (count, last) = (count + 1, Some(row.get(0)?));
            is_late = count % ROWS_BETWEEN_CLOCKS == 0 && Instant::now() >= deadline;
        }
        if let Some(id) = last {
            self.0 = Self::digest(database, query, id)?.map(|digest| (id, digest));
        }
        Ok(!is_late)
    }
}

/// How far a database has been read.
#[derive(Clone, Default)]
pub struct Progress {
    metrics: Cursor,
    settings: Cursor,
    /// The id of each trackio run's first row. A run may have no config, so this row says what became of it.
    first_rows: FxHashMap<u32, i64>,
}

/// What a tracker says of a run that has not been deleted.
#[derive(Clone, Default, PartialEq)]
pub struct Listed {
    pub name: String,
    pub experiment: Option<String>,
    /// With its time, if that is known.
    pub end: Option<(Outcome, Option<f64>)>,
}

/// What one transaction read. Runs are given by their numbers.
#[derive(Default)]
pub struct Slice {
    pub progress: Progress,
    /// The rows read before are not all there any more, so reading starts over.
    pub is_outdated: bool,
    /// `None` for a row that cannot be read.
    pub rows: Vec<(u32, Option<Row>)>,
    /// What the rows' objects are ranges of.
    pub text: Vec<u8>,
    pub settings: Vec<(u32, SettingsFormat, Vec<u8>)>,
    /// Once all else has been read.
    pub listing: Option<Vec<(u32, Listed)>>,
}

#[inline]
fn bytes(value: ValueRef<'_>) -> &[u8] {
    if let ValueRef::Text(bytes) | ValueRef::Blob(bytes) = value { bytes } else { &[] }
}

fn text(value: ValueRef) -> String {
    String::from_utf8_lossy(bytes(value)).into_owned()
}

#[inline]
fn number(value: ValueRef) -> Option<f64> {
    match value {
        ValueRef::Integer(number) => Some(number as f64),
        ValueRef::Real(number) => Some(number),
        _ => None,
    }
}

#[inline]
fn mlflow_row(row: &rusqlite::Row, metrics: &mut Names) -> Option<Row> {
    let column = |at| number(row.get_ref(at).ok()?);
    // It stores an infinity as the largest float, and NaN as a 0 with a flag.
    let value = match column(5)? {
        0.0 if column(6)? != 0.0 => f64::NAN,
        value if value.abs() == f64::MAX => value * f64::INFINITY,
        value => value,
    };
    let metric = metrics.number(bytes(row.get_ref(4).ok()?));
    Some(Row { time: column(2)? / 1e3, step: column(3)?, cell: Cell::Value { metric, value } })
}

#[inline]
fn trackio_row(row: &rusqlite::Row, text: &mut Vec<u8>) -> Option<Row> {
    let (time, step) = (format::parse_time(bytes(row.get_ref(2).ok()?))?, number(row.get_ref(3).ok()?)?);
    let json = Some(bytes(row.get_ref(4).ok()?)).filter(|json| json.len() <= limits::RECORD_BYTES)?;
    let cell = Cell::Object { start: text.len(), length: json.len() as u32 };
    text.extend_from_slice(json);
    Some(Row { time, step, cell })
}

impl Tracker {
    pub fn name(self) -> &'static str {
        if self == Self::Mlflow { "mlflow" } else { "trackio" }
    }

    /// `runs` and `metrics` number what it meets.
    pub fn read(self, database: &Connection, from: &Progress, runs: &mut Names, metrics: &mut Names) -> Result<Slice> {
        let (deadline, outdated) = (Instant::now() + SLICE, || Slice { is_outdated: true, ..Slice::default() });
        let query = match self {
            Self::Mlflow => "SELECT rowid, run_uuid, timestamp, step, key, value, is_nan FROM metrics".to_owned(),
            Self::Trackio { id } => format!("SELECT rowid, {id}, timestamp, step, metrics FROM metrics"),
        };
        if !from.metrics.holds(database, &query)? {
            return Ok(outdated());
        }
        let mut slice = Slice { progress: from.clone(), ..Slice::default() };
        if !self.read_settings(database, deadline, runs, &mut slice)? {
            return Ok(slice);
        }
        let Slice { progress: Progress { metrics: cursor, first_rows, .. }, rows, text, .. } = &mut slice;
        let is_done = cursor.advance(database, &query, deadline, |row| {
            let (id, last) = (bytes(row.get_ref(1)?), rows.last().map(|row| row.0));
            let run = last.filter(|&last| runs.name(last) == id).unwrap_or_else(|| runs.number(id));
            if self != Self::Mlflow && last != Some(run) {
                first_rows.entry(run).or_insert(row.get(0)?);
            }
            rows.push((run, if self == Self::Mlflow { mlflow_row(row, metrics) } else { trackio_row(row, text) }));
            Ok(())
        })?;
        if is_done {
            slice.listing = match self {
                Self::Mlflow => Some(list_mlflow(database, runs)?),
                Self::Trackio { id } => list_trackio(database, id, runs, first_rows, rows)?,
            };
        }
        Ok(if is_done && slice.listing.is_none() { outdated() } else { slice })
    }

    /// Returns whether it reached their end.
    fn read_settings(
        self,
        database: &Connection,
        deadline: Instant,
        runs: &mut Names,
        slice: &mut Slice,
    ) -> Result<bool> {
        let query = match self {
            Self::Mlflow => "SELECT rowid, run_uuid, value, key FROM params".to_owned(),
            Self::Trackio { id } if database.column_exists(None, "configs", id)? => {
                format!("SELECT rowid, {id}, config FROM configs")
            }
            Self::Trackio { .. } => return Ok(true),
        };
        if !slice.progress.settings.holds(database, &query)? {
            slice.progress.settings = Cursor::default();
        }
        slice.progress.settings.advance(database, &query, deadline, |row| {
            let format = row.get_ref(3).map_or(SettingsFormat::Json, |name| SettingsFormat::Value(text(name)));
            let (run, value) = (runs.number(bytes(row.get_ref(1)?)), bytes(row.get_ref(2)?));
            slice.settings.extend((value.len() <= limits::SETTINGS_BYTES).then(|| (run, format, value.to_vec())));
            Ok(())
        })
    }
}

fn list_mlflow(database: &Connection, runs: &mut Names) -> Result<Vec<(u32, Listed)>> {
    // Older versions keep a run's name only as a tag.
    let mut statement = database.prepare(
        "SELECT run_uuid, status, end_time,
             coalesce(nullif(name, ''), (SELECT value FROM tags WHERE key = 'mlflow.runName' AND run_uuid = runs.run_uuid)),
             (SELECT name FROM experiments WHERE experiment_id = runs.experiment_id)
         FROM runs WHERE lifecycle_stage IS NOT 'deleted'",
    )?;
    let listed = |row: &rusqlite::Row| {
        let outcome = match bytes(row.get_ref(1)?) {
            b"FINISHED" => Some(Outcome::Finished),
            b"FAILED" => Some(Outcome::Failed),
            b"KILLED" => Some(Outcome::Killed),
            _ => None,
        };
        let end = outcome.zip(Some(number(row.get_ref(2)?).map(|time| time / 1e3)));
        let listed = Listed { name: text(row.get_ref(3)?), experiment: Some(text(row.get_ref(4)?)), end };
        Ok((runs.number(bytes(row.get_ref(0)?)), listed))
    };
    statement.query_map([], listed)?.collect()
}

/// `None` if a run's rows have been deleted. `grown` are the rows just read.
fn list_trackio(
    database: &Connection,
    id: &str,
    runs: &mut Names,
    first_rows: &FxHashMap<u32, i64>,
    grown: &[(u32, Option<Row>)],
) -> Result<Option<Vec<(u32, Listed)>>> {
    // A config is renamed and deleted with its run, and the configs lie on fewer pages than the first rows.
    let mut names = FxHashMap::default();
    if database.column_exists(None, "configs", id)? {
        let mut configs = database.prepare(&format!("SELECT {id}, run_name FROM configs"))?;
        let name = |row: &rusqlite::Row| Ok((runs.number(bytes(row.get_ref(0)?)), text(row.get_ref(1)?)));
        names = configs.query_map([], name)?.collect::<Result<_>>()?;
    }
    // One that has grown may have been deleted and begun again.
    grown.chunk_by(|a, b| a.0 == b.0).for_each(|rows| _ = names.remove(&rows[0].0));
    let mut statement = database.prepare(&format!("SELECT {id}, run_name FROM metrics WHERE rowid = ?"))?;
    let mut name_in_row = |run: u32, first: i64| -> Result<Option<String>> {
        let mut rows = statement.query([first])?;
        let Some(row) = rows.next()? else { return Ok(None) };
        Ok((bytes(row.get_ref(0)?) == runs.name(run)).then_some(text(row.get_ref(1)?)))
    };
    let listed = |(&run, &first): (&u32, &i64)| {
        let name = names.remove(&run).map_or_else(|| name_in_row(run, first), |name| Ok(Some(name)))?;
        Ok(name.map(|name| (run, Listed { name, ..Listed::default() })))
    };
    first_rows.iter().map(listed).collect()
}
