//! The habits of particular writers, which need the rows before to be understood. They end here.

use super::console::{Context, LineKind, Tables};
use super::fields::{FieldReader, Part};
use super::{Announcement, Entry, Key, Keys, Origin, Params, Precision, Record, Totals, Void, Wording};
use crate::naming::{Catalog, Overrides, SeriesId};

/// Makes entries of one log's records, which must come in order.
#[derive(Clone)]
pub struct EntryReader {
    fields: FieldReader,
    context: Context,
    tables: Tables,
    /// The newest time and value of each series, by its number. Kept only for writers that repeat themselves.
    newest: Vec<Option<(f64, f64)>>,
    rows_under_header: usize,
}

impl EntryReader {
    pub fn new(keys: Keys, overrides: &Overrides) -> Self {
        let (context, tables) = (Context::new(keys.clone()), Tables::new(keys.clone()));
        Self { fields: FieldReader::new(keys, overrides), context, tables, newest: Vec::new(), rows_under_header: 0 }
    }

    /// Goes on with records whose fields are numbered anew.
    pub fn switch_keys(&mut self, keys: Keys) {
        self.context.switch_keys(keys.clone());
        self.tables.switch_keys(keys.clone());
        self.fields.switch_keys(keys);
    }

    /// The field that tells bags apart, once one has been seen.
    pub fn bag_field(&self) -> Option<&str> {
        self.fields.bag_field()
    }

    pub fn settings(&self, record: &Record, entry: &Entry) -> Params {
        self.fields.settings(record, entry)
    }

    pub fn has_trial_ids(&self) -> bool {
        self.fields.has_trial_ids()
    }

    /// The flags that name a field which no record has had, with that name.
    pub fn missing_fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.fields.missing_fields()
    }

    #[inline]
    pub fn read(&mut self, record: &Record, catalog: &mut Catalog, entry: &mut Entry) {
        if record.origin == Origin::Console(LineKind::Cells) {
            return self.read_table_line(record, catalog, entry);
        }
        self.fields.read(record, catalog, entry);
        self.rows_under_header += 1;
        match record.origin {
            // {"fold": 4, "epoch": 9, "val_loss": 0.5}
            // {"val_loss": 0.48}                          sums the folds up
            Origin::Row if !entry.stamp.position.is_known() && entry.bag.is_empty() && self.bag_field().is_some() => {
                entry.stamp.wording = Wording::Recap
            }
            Origin::Row => {}
            Origin::Store => self.read_from_store(entry),
            Origin::Console(kind) => {
                if kind != LineKind::Unfamiliar {
                    self.tables.interrupt();
                }
                self.context.complete(record, kind, catalog, entry)
            }
            // A script that writes its header before every row means nothing by it.
            Origin::Header if std::mem::take(&mut self.rows_under_header) > 2 => {
                entry.announcement = Some(Announcement::Section)
            }
            Origin::Header => entry.void = Some(Void::NoMeasurement),
            Origin::Purge => entry.announcement = Some(Announcement::Purge),
            // transformers stores its default `num_train_epochs` beside the `max_steps` that overrules it.
            Origin::Settings => (entry.void, entry.totals) = (Some(Void::NoMeasurement), Totals::default()),
        }
    }

    /// Lists the parts of a row that has been read. Returns false unless it is a plain one.
    pub fn parts(&self, record: &Record, parts: &mut Vec<(Key, Part)>) -> bool {
        parts.extend(record.fields.iter().map_while(|field| Some((field.key(), self.fields.part(field)?))));
        let is_single = |wanted| parts.iter().filter(|(_, part)| *part == wanted).count() <= 1;
        matches!(record.origin, Origin::Row | Origin::Store)
            && parts.len() == record.fields.len()
            && [Part::Epoch, Part::Step, Part::Clock].into_iter().all(is_single)
    }

    /// Takes note of a plain row with this first point. Returns false if it must be [read](Self::read) after all.
    #[inline(always)]
    pub fn pass(&mut self, origin: Origin, time: Option<f64>, first: Option<(SeriesId, f64)>) -> bool {
        self.rows_under_header += 1;
        !(origin == Origin::Store && self.is_backdated(time, first))
    }

    #[inline]
    fn newest(&mut self, id: SeriesId) -> &mut Option<(f64, f64)> {
        if self.newest.len() <= id.index() {
            self.newest.resize(id.index() + 1, None);
        }
        &mut self.newest[id.index()]
    }

    /// MLflow's `log_model` appends a metric's earlier lines again, with their old times.
    #[inline]
    fn read_from_store(&mut self, entry: &mut Entry) {
        let stamp = &mut entry.stamp;
        if stamp.position.step() == Some(0.0) {
            stamp.precision = Precision::Defaulted;
        }
        if self.is_backdated(stamp.time, entry.points.first().copied()) {
            stamp.wording = Wording::Backdated;
        }
    }

    #[inline]
    fn is_backdated(&mut self, time: Option<f64>, first: Option<(SeriesId, f64)>) -> bool {
        let (Some(time), Some((id, value))) = (time, first) else { return false };
        match self.newest(id) {
            Some((newest, last)) if time < *newest || (time == *newest && value.to_bits() == last.to_bits()) => true,
            newest => {
                *newest = Some((time, value));
                false
            }
        }
    }

    fn read_table_line(&mut self, record: &Record, catalog: &mut Catalog, entry: &mut Entry) {
        let row = self.tables.read(record);
        self.fields.read(&row.record(0), catalog, entry);
        if entry.has_values() {
            self.context.complete(&row.record(0), LineKind::Cells, catalog, entry);
        }
    }
}
