//! What a record says: its position, whose it is, and a value for each series that it names.

use rustc_hash::FxHashMap;

use super::routine::Part;
use super::{Catalog, Overrides, Position, SeriesId, clock};
use crate::format::{Field, Key, KeyCache, Keys, Origin, Record, number};
use crate::naming::{self, Control, Meaning, Role};
use crate::text;

const LONGEST_LABEL: usize = 40;
const LABELS_REMEMBERED: usize = 1024;

#[derive(Clone, Default)]
pub struct Row {
    pub position: Position,
    /// In seconds, or NaN.
    pub time: f64,
    pub values: Vec<(SeriesId, f64)>,
    /// The field that tells bags apart, and its value.
    pub bag: Option<Field>,
    pub run_id: Option<Field>,
    pub path: Option<Field>,
    pub rank: Option<f64>,
    pub control: Option<Control>,
    pub is_sanity_check: bool,
    /// It had a name that is too long, or one too many.
    pub is_over_limit: bool,
}

#[derive(Clone, Copy)]
enum Use {
    Unseen,
    Series { id: SeriesId, is_held_out: bool },
    Role { role: Role, rank: u32, is_event: bool },
    OverLimit,
}

#[derive(Clone, Copy, Default)]
struct Label {
    /// The text, if it names a split.
    split: Option<Key>,
    control: Option<Control>,
    is_sanity_check: bool,
}

/// What is settled only once all of a record's fields have been seen.
struct Pending {
    /// The rank of the field that gave the epoch, the step, the time and the split.
    ranks: [u32; 4],
    /// An epoch or step is a word, as in a last row called "mean".
    has_wordy_position: bool,
    split: Option<Key>,
    has_held_out_name: bool,
    name: Option<Field>,
    value: Option<Field>,
}

#[derive(Clone)]
pub struct RowReader {
    keys: KeyCache,
    uses: Vec<Use>,
    labels: FxHashMap<Box<[u8]>, Label>,
    /// The series for a field whose role did not apply.
    renamed: FxHashMap<Key, Option<SeriesId>>,
    prefixed: FxHashMap<(Key, SeriesId), Option<SeriesId>>,
    heading: Option<Key>,
    plain_value_rank: u32,
    x: Option<String>,
    by: Option<String>,
    pub has_x: bool,
    pub has_by: bool,
}

impl RowReader {
    pub fn new(keys: Keys, overrides: &Overrides) -> Self {
        let is_word = |given: &Option<String>, word: &str| given.as_ref().is_none_or(|given| given == word);
        Self {
            keys: KeyCache::new(keys),
            uses: Vec::new(),
            labels: FxHashMap::default(),
            renamed: FxHashMap::default(),
            prefixed: FxHashMap::default(),
            heading: None,
            plain_value_rank: naming::role("metric_value").map_or(0, |(_, rank)| rank as u32),
            x: overrides.x.clone(),
            by: overrides.by.clone(),
            has_x: is_word(&overrides.x, "row"),
            has_by: is_word(&overrides.by, "none"),
        }
    }

    pub fn key_name(&self, field: Field) -> String {
        text::printable(&self.keys.name(field.key())).into_owned()
    }

    #[inline]
    pub fn read(&mut self, record: Record, catalog: &mut Catalog, row: &mut Row) {
        let mut values = std::mem::take(&mut row.values);
        values.clear();
        *row = Row { time: f64::NAN, values, ..Row::default() };
        let mut pending = Pending {
            ranks: [u32::MAX; 4],
            has_wordy_position: false,
            split: None,
            has_held_out_name: false,
            name: None,
            value: None,
        };
        for &field in record.fields {
            self.field(field, record, catalog, row, &mut pending);
        }
        if let Some(value) = pending.value {
            self.long_form(value, record, catalog, row, &mut pending);
        }
        if let Some(name) = pending
            .name
            .filter(|_| pending.value.is_none() && pending.split.is_none())
            .and_then(|name| record.text(name))
        {
            pending.split =
                self.label(name).split.filter(|_| naming::split_word(&String::from_utf8_lossy(name)).is_some());
        }
        if record.origin == Origin::Console {
            // "Validation:" on a line of its own is a heading over the next.
            let heading = pending.split.filter(|_| row.values.is_empty());
            pending.split = pending.split.or(std::mem::replace(&mut self.heading, heading));
        }
        // A row that marks its own validation names needs no label for the rest.
        if let Some(label) = pending.split.filter(|_| !pending.has_held_out_name) {
            row.values.retain_mut(|(id, _)| self.under_label(label, *id, catalog).map(|new| *id = new).is_some());
        }
        // A spreadsheet's last row may sum up the others, positions and all.
        let lead = record
            .fields
            .first()
            .and_then(|&field| record.text(field))
            .filter(|text| text.len() < 8 && pending.name.is_none());
        if lead.is_some_and(|text| naming::is_in(naming::SUMMARIES, &String::from_utf8_lossy(text))) {
            row.control = Some(Control::Settings);
        } else if record.origin == Origin::Recap || (pending.has_wordy_position && !row.position.is_known()) {
            row.control = Some(Control::Recap);
        }
    }

    #[inline(always)]
    fn field(&mut self, field: Field, record: Record, catalog: &mut Catalog, row: &mut Row, pending: &mut Pending) {
        let known = self.uses.get(field.key().index()).copied().unwrap_or(Use::Unseen);
        match if matches!(known, Use::Unseen) { self.learn(field.key(), catalog) } else { known } {
            Use::Series { id, is_held_out } => {
                if let Some(value) = record.number(field) {
                    row.values.push((id, value));
                    pending.has_held_out_name |= is_held_out;
                }
            }
            Use::Role { role: role @ (Role::Epoch | Role::Step), rank, .. } => {
                let (slot, part) =
                    if role == Role::Epoch { (0, &mut row.position.epoch) } else { (1, &mut row.position.step) };
                if rank < pending.ranks[slot]
                    && let Some(value) = counter(record, field)
                {
                    (*part, pending.ranks[slot]) = (value, rank);
                } else if let Some(text) = record.text(field) {
                    pending.has_wordy_position |=
                        !naming::is_in("na n/a nan none null -", &String::from_utf8_lossy(text)) && !text.is_empty();
                }
            }
            Use::Role { role: Role::Clock, rank, .. } if let Field::Number { value, .. } = field => {
                if rank < pending.ranks[2] {
                    (row.time, pending.ranks[2]) = (clock::unix_seconds(value), rank);
                }
            }
            Use::Role { role, rank, is_event } => {
                if !self.apply(role, rank, is_event, field, record, row, pending) {
                    self.as_series(field, record, catalog, row);
                }
            }
            Use::Unseen | Use::OverLimit => row.is_over_limit = true,
        }
    }

    /// Returns false if the field turns out to be a plain series.
    #[allow(clippy::too_many_arguments)]
    fn apply(
        &mut self,
        role: Role,
        rank: u32,
        is_event: bool,
        field: Field,
        record: Record,
        row: &mut Row,
        pending: &mut Pending,
    ) -> bool {
        let text = record.text(field);
        match role {
            Role::Clock | Role::Elapsed if field.key().is_unwanted() => {}
            Role::Clock | Role::Elapsed | Role::MaybeClock => {
                let time = record.number(field).map(clock::unix_seconds).or_else(|| clock::parse(text?));
                let Some(time) = time.filter(|&time| role != Role::MaybeClock || time > clock::EARLIEST_DATE) else {
                    return false;
                };
                if rank < pending.ranks[2] {
                    (row.time, pending.ranks[2]) = (time, rank);
                }
            }
            Role::Bag if text.is_some_and(|text| naming::is_in(naming::SUMMARIES, &String::from_utf8_lossy(text))) => {
                row.control = Some(Control::Settings)
            }
            Role::Bag => row.bag = row.bag.or(Some(field)),
            Role::RunId => row.run_id = row.run_id.or(Some(field)),
            Role::Path => row.path = Some(field),
            Role::Rank => {
                let Some(rank) = record.number(field).filter(|rank| rank.fract() == 0.0) else { return false };
                // Any rank above 0, global or local, is another process; -1 means there is only one.
                row.rank = Some(row.rank.unwrap_or(0.0).max(rank));
            }
            Role::Sanity => {
                row.is_sanity_check |=
                    text.is_some_and(|text| text.eq_ignore_ascii_case(b"true")) || record.number(field) == Some(1.0)
            }
            Role::Label => {
                let Some(text) = text else { return false };
                let label = self.label(text);
                if label.split.is_some() && rank < pending.ranks[3] {
                    (pending.split, pending.ranks[3]) = (label.split, rank);
                }
                row.is_sanity_check |= label.is_sanity_check;
                row.control = row.control.or(label
                    .control
                    .filter(|control| is_event || matches!(control, Control::Recap | Control::Settings)));
            }
            Role::IsTraining => match text.map(<[u8]>::to_ascii_lowercase).as_deref() {
                Some(b"true") => pending.split = pending.split.or(self.label(b"train").split),
                Some(b"false") => pending.split = pending.split.or(self.label(b"val").split),
                _ => return false,
            },
            Role::Name if text.is_some() => {
                pending.name = pending.name.into_iter().chain([field]).min_by_key(|name| self.rank_of(*name))
            }
            Role::Name => return false,
            Role::Value if pending.value.is_some() => return false,
            Role::Value => pending.value = Some(field),
            Role::Summary => row.control = row.control.or(Some(Control::Summary)),
            Role::Epoch | Role::Step | Role::Setting => {}
        }
        true
    }

    /// What a number is for, if that does not depend on the rest of its row.
    pub fn part(&self, field: Field) -> Option<Part> {
        match (field, self.uses.get(field.key().index())?) {
            (Field::Text { .. }, _) => None,
            (_, Use::Series { id, .. }) => Some(Part::Series(*id)),
            (_, Use::Role { role: Role::Epoch, .. }) => Some(Part::Epoch),
            (_, Use::Role { role: Role::Step, .. }) => Some(Part::Step),
            (_, Use::Role { role: Role::Clock, .. }) => Some(Part::Clock),
            _ => None,
        }
    }

    fn rank_of(&self, field: Field) -> u32 {
        match self.uses[field.key().index()] {
            Use::Role { rank, .. } => rank,
            _ => u32::MAX,
        }
    }

    /// Reads `{"name": "val_loss", "value": 0.5}` as `{"val_loss": 0.5}`.
    fn long_form(&mut self, value: Field, record: Record, catalog: &mut Catalog, row: &mut Row, pending: &mut Pending) {
        // `val` and `score` are also names of plain series, which come in company.
        let is_alone = row.values.is_empty() || self.rank_of(value) <= self.plain_value_rank;
        match (pending.name.and_then(|name| record.text(name)).filter(|_| is_alone), record.number(value)) {
            (Some(name), Some(value)) => {
                let key = self.keys.key(name);
                self.field(Field::Number { key, value }, record, catalog, row, pending);
            }
            _ => self.as_series(value, record, catalog, row),
        }
    }

    fn as_series(&mut self, field: Field, record: Record, catalog: &mut Catalog, row: &mut Row) {
        let Some(value) = record.number(field) else { return };
        let id = self.renamed.entry(field.key()).or_insert_with(|| catalog.id(&self.keys.name(field.key())));
        row.values.extend(id.map(|id| (id, value)));
    }

    fn under_label(&mut self, label: Key, id: SeriesId, catalog: &mut Catalog) -> Option<SeriesId> {
        *self.prefixed.entry((label, id)).or_insert_with(|| match catalog.entry(id) {
            entry if entry.meaning.split.is_some() => Some(id),
            entry => catalog.id(&format!("{}/{}", self.keys.name(label), entry.name)),
        })
    }

    fn label(&mut self, text: &[u8]) -> Label {
        // Longer text, or text with spaces, is a message rather than a label.
        if text.len() > LONGEST_LABEL || text.trim_ascii().contains(&b' ') {
            return Label::default();
        }
        if let Some(&label) = self.labels.get(text) {
            return label;
        }
        let name = String::from_utf8_lossy(text);
        let label = Label {
            split: Meaning::of(&name).split.map(|_| self.keys.key(text.trim_ascii())),
            control: naming::control(&name),
            is_sanity_check: name.to_lowercase().contains("sanity"),
        };
        if self.labels.len() >= LABELS_REMEMBERED {
            self.labels.clear();
        }
        self.labels.insert(text.into(), label);
        label
    }

    #[cold]
    fn learn(&mut self, key: Key, catalog: &mut Catalog) -> Use {
        let name = self.keys.name(key);
        let is = |given: &Option<String>| given.as_ref().is_some_and(|given| given.eq_ignore_ascii_case(name.trim()));
        let role = match naming::role(&name) {
            _ if is(&self.by) => Some((Role::Bag, 0)),
            Some((Role::Epoch, _)) if is(&self.x) => Some((Role::Epoch, 0)),
            _ if is(&self.x) => Some((Role::Step, 0)),
            Some((Role::Epoch | Role::Step, _)) if self.x.is_some() => None,
            Some((Role::Bag, _)) if self.by.is_some() => Some((Role::Setting, 0)),
            role => role,
        };
        self.has_x |= is(&self.x);
        self.has_by |= is(&self.by);
        let found = match role {
            _ if key == Key::OVER_LIMIT => Use::OverLimit,
            Some((role, rank)) => Use::Role { role, rank: rank as u32, is_event: name.eq_ignore_ascii_case("event") },
            None => catalog.id(&name).map_or(Use::OverLimit, |id| Use::Series {
                id,
                is_held_out: catalog.entry(id).meaning.is_held_out_metric(),
            }),
        };
        let at = key.index();
        self.uses.resize(self.uses.len().max(at + 1), Use::Unseen);
        self.uses[at] = found;
        found
    }
}

/// An epoch or step, which may be written with its total: `430/438`.
#[inline]
fn counter(record: Record, field: Field) -> Option<f64> {
    let of_total = || number::parse(record.text(field)?.split(|&byte| byte == b'/').next()?);
    record.number(field).or_else(of_total).filter(|value| value.is_finite())
}
