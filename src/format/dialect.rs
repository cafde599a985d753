//! The habits of particular writers, which need the rows before to be understood. They end here.

use super::fields::{FieldReader, Part};
use super::{Announcement, Entry, Key, Keys, Origin, Params, Position, Precision, Record, Totals, Void, Wording};
use crate::naming::{Catalog, Overrides, SeriesId};

/// Makes entries of one log's records, which must come in order.
#[derive(Clone)]
pub struct EntryReader {
    fields: FieldReader,
    headings: Headings,
    /// The newest time and value of each series, by its number. Kept only for writers that repeat themselves.
    newest: Vec<Option<(f64, f64)>>,
    rows_under_header: usize,
    follows_panel: bool,
}

impl EntryReader {
    pub fn new(keys: Keys, overrides: &Overrides) -> Self {
        let fields = FieldReader::new(keys, overrides);
        Self { fields, headings: Headings::default(), newest: Vec::new(), rows_under_header: 0, follows_panel: false }
    }

    /// Goes on with records whose fields are numbered anew.
    pub fn switch_keys(&mut self, keys: Keys) {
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
            Origin::Console | Origin::Bar | Origin::Panel | Origin::Recap => {
                self.read_from_console(record, catalog, entry)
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

    fn read_from_console(&mut self, record: &Record, catalog: &Catalog, entry: &mut Entry) {
        // Epoch 1/8 ━━━ 3/12 30it/s train_loss: 0.021
        //                           val_loss: 1.050
        let is_wrapped = std::mem::replace(&mut self.follows_panel, record.origin == Origin::Panel)
            && !entry.stamp.position.is_known();
        let is_bar = is_wrapped || matches!(record.origin, Origin::Bar | Origin::Panel);
        self.headings.complete(record, entry);
        // A progress bar goes on showing the last validation result until there is another.
        entry.points.retain(|&(id, value)| {
            let is_stale = |(_, last): (f64, f64)| is_bar && last.to_bits() == value.to_bits();
            !(catalog.meaning(id).is_held_out() && self.newest(id).replace((0.0, value)).is_some_and(is_stale))
        });
    }
}

/// Console text gives an epoch or a fold once, as a heading over the lines that follow.
#[derive(Clone, Default)]
struct Headings {
    position: Position,
    bag: Vec<u8>,
    last: LastLine,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum LastLine {
    #[default]
    Values,
    /// `Epoch 3/10`: the next values have this position as their own.
    Heading,
    /// `Best iteration is:`
    RecapHeading,
}

impl Headings {
    /// Fills in what the row leaves out, and remembers what it gives.
    fn complete(&mut self, record: &Record, entry: &mut Entry) {
        let (own, has_values) = (entry.stamp.position, entry.has_values());
        let stamp = &mut entry.stamp;
        if self.last == LastLine::RecapHeading {
            stamp.wording = Wording::Recap;
        }
        let is_plain = stamp.wording == Wording::Plain && entry.announcement.is_none() && entry.void.is_none();
        let follows_heading = is_plain && self.last == LastLine::Heading;
        if !own.is_known() && !follows_heading {
            stamp.precision = Precision::Inherited;
        }
        self.last = match self.last {
            _ if record.origin == Origin::Recap && record.fields.is_empty() => LastLine::RecapHeading,
            last if !has_values && (last == LastLine::Heading || own.is_known()) => LastLine::Heading,
            _ => LastLine::Values,
        };
        // Under an epoch, "step 40/438" may count that epoch's steps alone.
        if own.epoch().or(self.position.epoch()).is_some() {
            entry.totals.steps = None;
        }
        stamp.position = match (own.epoch(), own.step()) {
            (Some(_), _) => own,
            (None, Some(step)) => self.position.with_step(Some(step)),
            (None, None) => self.position,
        };
        if is_plain {
            self.position = stamp.position;
            if !entry.bag.is_empty() {
                self.bag.clone_from(&entry.bag);
            }
        }
        if entry.bag.is_empty() && entry.announcement.is_none() {
            entry.bag.extend_from_slice(&self.bag);
        }
    }
}
