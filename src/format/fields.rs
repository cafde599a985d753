//! What each field of a record is for: its position, whose it is, or the value of a series.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};

use super::{
    Announcement, Declaration, Entry, Field, Key, KeyCache, Keys, LineKind, Origin, Params, Position, Precision,
    Record, Stamp, Tag, Void, Wording, number, time,
};
use crate::naming::{self, Catalog, Control, Mark, Meaning, Overrides, Role, SeriesId};
use crate::text;

const STEPS: std::ops::Range<f64> = 0.0..f64::MAX;
const LONGEST_LABEL: usize = 40;
const LABELS_REMEMBERED: usize = 1024;

#[derive(Clone, Copy)]
enum Use {
    Unseen,
    Series { id: SeriesId, is_held_out: bool },
    Role { role: Role, rank: u32, is_event: bool },
    OverLimit,
}

/// What a field of a plain row is: one that holds only numbers, each with a use of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Series(SeriesId),
    Unread,
    Epoch,
    Step,
    Clock,
    Setting,
}

impl Part {
    /// Whether a field is this part, given that it has the key of one that was.
    #[inline(always)]
    pub fn fits(self, field: &Field) -> bool {
        if self == Self::Unread { matches!(field, Field::Unread { .. }) } else { matches!(field, Field::Number { .. }) }
    }

    /// The stamp of a row with these numbers. `None` if the epoch or the step is none.
    #[inline(always)]
    pub fn stamp(epoch: Option<f64>, step: Option<f64>, clock: Option<f64>) -> Option<Stamp> {
        let position = Position::default().with_epoch(epoch).with_step(step);
        let is_sound = epoch.is_none_or(f64::is_finite) && step.is_none_or(|step| STEPS.contains(&step));
        if is_sound { Some(Stamp { position, time: clock.map(time::unix_seconds), ..Stamp::default() }) } else { None }
    }
}

#[derive(Clone, Copy, Default)]
struct Label {
    /// The text, if it names a split.
    split: Option<Key>,
    control: Option<Control>,
    is_sanity_check: bool,
}

/// Of several fields with one role, the one of lowest rank.
#[derive(Clone, Copy)]
struct Ranked<T> {
    rank: u32,
    value: Option<T>,
}

impl<T> Default for Ranked<T> {
    fn default() -> Self {
        Self { rank: u32::MAX, value: None }
    }
}

impl<T> Ranked<T> {
    #[inline]
    fn offer(&mut self, rank: u32, value: T) {
        if rank < self.rank {
            *self = Self { rank, value: Some(value) };
        }
    }
}

/// What nearly every row has.
#[derive(Default)]
struct Usual {
    epoch: Ranked<f64>,
    step: Ranked<f64>,
    time: Ranked<f64>,
    has_held_out_name: bool,
    rest: Option<Rest>,
}

/// What is settled only once all of a record's fields have been seen.
#[derive(Default)]
struct Rest {
    split: Ranked<Key>,
    name: Ranked<Field>,
    value: Ranked<Field>,
    bag: Ranked<Field>,
    run_id: Option<Field>,
    path: Option<Field>,
    control: Option<Control>,
    /// An epoch or step is a word, as in a last row called "mean".
    has_wordy_position: bool,
    /// How many of the fields that transformers' closing summary has.
    summary_fields: usize,
    share_done: Option<f64>,
}

/// A field that a flag names.
#[derive(Clone)]
struct Given {
    name: String,
    is_seen: bool,
}

#[derive(Clone)]
pub(super) struct FieldReader {
    keys: KeyCache,
    uses: Vec<Use>,
    marks: FxHashMap<Key, Mark>,
    labels: FxHashMap<Box<[u8]>, Label>,
    /// The series for a field whose role did not apply.
    renamed: FxHashMap<Key, Option<SeriesId>>,
    prefixed: FxHashMap<(Key, SeriesId), Option<SeriesId>>,
    plain_value_rank: u32,
    x: Option<Given>,
    by: Option<Given>,
    bag_field: Option<String>,
    /// A field such as `trial_id` has given a run id.
    has_trial_ids: bool,
}

impl FieldReader {
    pub fn new(keys: Keys, overrides: &Overrides) -> Self {
        let given = |name: &Option<String>, word: &str| name.clone().map(|name| Given { is_seen: name == word, name });
        Self {
            keys: KeyCache::new(keys),
            uses: Vec::new(),
            marks: FxHashMap::default(),
            labels: FxHashMap::default(),
            renamed: FxHashMap::default(),
            prefixed: FxHashMap::default(),
            plain_value_rank: naming::role("metric_value").map_or(0, |(_, rank)| rank as u32),
            x: given(&overrides.x, "row"),
            by: given(&overrides.by, "none"),
            bag_field: None,
            has_trial_ids: false,
        }
    }

    pub fn switch_keys(&mut self, keys: Keys) {
        let fresh = Self::new(keys, &Overrides::default());
        let (bag_field, has_trial_ids) = (self.bag_field.take(), self.has_trial_ids);
        *self = Self { x: self.x.take(), by: self.by.take(), bag_field, has_trial_ids, ..fresh };
    }

    pub fn bag_field(&self) -> Option<&str> {
        self.bag_field.as_deref()
    }

    /// Those of a record that has been read as `entry`.
    pub fn settings(&self, record: &Record, entry: &Entry) -> Params {
        let is_own = |field: Field| match self.uses[field.key().index()] {
            _ if !entry.is_settings => false,
            Use::Role { role: Role::Label, .. } => {
                record.text(field).and_then(|text| self.labels.get(text)?.control) != Some(Control::Settings)
            }
            Use::Role { role, .. } => {
                !matches!(role, Role::Clock | Role::Elapsed | Role::MaybeClock | Role::Bag | Role::RunId | Role::Rank)
            }
            _ => true,
        };
        Params::of_record(record, &self.keys, is_own)
    }

    pub fn has_trial_ids(&self) -> bool {
        self.has_trial_ids
    }

    pub fn missing_fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let given = [("--x", &self.x), ("--by", &self.by)].into_iter();
        given.filter_map(|(flag, given)| Some((flag, given.as_ref().filter(|given| !given.is_seen)?.name.as_str())))
    }

    #[inline]
    pub fn read(&mut self, record: &Record, catalog: &mut Catalog, entry: &mut Entry) {
        entry.clear();
        let mut row = Usual::default();
        for field in record.fields {
            self.field(field, record, catalog, entry, &mut row);
        }
        let is_plain = matches!(record.origin, Origin::Row | Origin::Store | Origin::Console(LineKind::Values));
        if row.rest.is_some() || !self.marks.is_empty() || !is_plain {
            self.settle(record, catalog, entry, &mut row);
        }
        let stamp = &mut entry.stamp;
        stamp.position = stamp.position.with_epoch(row.epoch.value).with_step(row.step.value);
        (stamp.time, stamp.line) = (row.time.value, record.line);
    }

    #[inline(always)]
    fn field(&mut self, field: &Field, record: &Record, catalog: &mut Catalog, entry: &mut Entry, row: &mut Usual) {
        match (self.uses.get(field.key().index()), field) {
            (Some(&Use::Series { id, is_held_out }), &Field::Number { value, .. }) => {
                entry.points.push((id, value));
                row.has_held_out_name |= is_held_out;
            }
            (Some(&Use::Series { id, .. }), Field::Unread { .. }) => entry.unread.push(id),
            (Some(&Use::Role { role: Role::Step, rank, .. }), &Field::Number { value, .. })
                if STEPS.contains(&value) =>
            {
                row.step.offer(rank, value)
            }
            (Some(&Use::Role { role: Role::Epoch, rank, .. }), &Field::Number { value, .. }) if value.is_finite() => {
                row.epoch.offer(rank, value)
            }
            (Some(&Use::Role { role: Role::Clock, rank, .. }), &Field::Number { value, .. }) => {
                row.time.offer(rank, time::unix_seconds(value))
            }
            (Some(Use::Role { .. }), Field::Unread { .. }) => {}
            _ => self.other_field(*field, record, catalog, entry, row),
        }
    }

    /// The part of a field that has been read, if it is one that [`Self::field`] needs no help with.
    pub fn part(&self, field: &Field) -> Option<Part> {
        match (self.uses.get(field.key().index())?, field) {
            _ if self.marks.contains_key(&field.key()) => None,
            (Use::Series { .. } | Use::Role { .. }, Field::Unread { .. }) => Some(Part::Unread),
            (&Use::Series { id, .. }, Field::Number { .. }) => Some(Part::Series(id)),
            (Use::Role { role: Role::Epoch, .. }, Field::Number { .. }) => Some(Part::Epoch),
            (Use::Role { role: Role::Step, .. }, Field::Number { .. }) => Some(Part::Step),
            (Use::Role { role: Role::Clock, .. }, Field::Number { .. }) => Some(Part::Clock),
            (Use::Role { role: Role::Setting, .. }, Field::Number { .. }) => Some(Part::Setting),
            _ => None,
        }
    }

    #[inline(never)]
    fn other_field(
        &mut self,
        field: Field,
        record: &Record,
        catalog: &mut Catalog,
        entry: &mut Entry,
        row: &mut Usual,
    ) {
        match self.uses.get(field.key().index()).copied().unwrap_or(Use::Unseen) {
            Use::Unseen => {
                self.learn(field.key(), catalog);
                self.field(&field, record, catalog, entry, row);
            }
            Use::Series { .. } => match record.number(field) {
                Some(value) => self.field(&Field::Number { key: field.key(), value }, record, catalog, entry, row),
                // It may name the row's set, or say that the row is a total.
                None if record.text(field).is_some_and(is_word) => drop(row.rest.get_or_insert_default()),
                None => {}
            },
            Use::Role { role, rank, is_event } => {
                if !self.apply(role, rank, is_event, field, record, entry, row) {
                    self.as_series(field, record, catalog, entry);
                }
            }
            Use::OverLimit => entry.is_over_limit = true,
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
        record: &Record,
        entry: &mut Entry,
        row: &mut Usual,
    ) -> bool {
        let text = record.text(field);
        let is_in = |list| text.is_some_and(|text| naming::is_in(list, &String::from_utf8_lossy(text)));
        if let Role::Clock | Role::Elapsed | Role::MaybeClock = role {
            if field.key().is_unwanted() {
                return true;
            }
            let time = record.number(field).map(time::unix_seconds).or_else(|| time::parse(text?));
            let time = time.filter(|&time| role != Role::MaybeClock || time > time::EARLIEST_DATE);
            return time.map(|time| row.time.offer(rank, time)).is_some();
        }
        entry.has_settings |= field.key().is_setting();
        let rest = row.rest.get_or_insert_default();
        match role {
            Role::Epoch | Role::Step => match counter(record, field) {
                // sentence-transformers writes step -1 for the end of an epoch.
                Some((-1.0, _)) if role == Role::Step && row.epoch.value.is_some() => {
                    entry.stamp.precision = Precision::Rounded
                }
                Some((value, precision)) => {
                    if role == Role::Epoch { &mut row.epoch } else { &mut row.step }.offer(rank, value);
                    entry.stamp.precision = precision;
                    let total = || number::parse(text?.split(|&byte| byte == b'/').nth(1)?.trim_ascii());
                    if role == Role::Epoch {
                        entry.totals.epochs = total().filter(|total| *total >= 1.0).or(entry.totals.epochs);
                    }
                }
                None => {
                    rest.has_wordy_position |=
                        text.is_some_and(|text| !text.is_empty()) && !is_in("na n/a nan none null -")
                }
            },
            Role::Bag if is_in(naming::SUMMARIES) => rest.control = Some(Control::Settings),
            Role::Bag => rest.bag.offer(rank, field),
            Role::RunId => rest.run_id = rest.run_id.or(Some(field)),
            Role::Path => rest.path = Some(field),
            Role::Rank => {
                let Some(rank) = record.number(field).filter(|rank| rank.fract() == 0.0) else { return false };
                // Any rank above 0, global or local, is another process; -1 means there is only one.
                entry.rank = Some(entry.rank.unwrap_or(0.0).max(rank));
            }
            Role::Sanity if is_in("true") || record.number(field) == Some(1.0) => entry.void = Some(Void::SanityCheck),
            Role::Label => {
                let Some(text) = text else { return false };
                let label = self.label(text);
                label.split.into_iter().for_each(|split| rest.split.offer(rank, split));
                if label.is_sanity_check {
                    entry.void = Some(Void::SanityCheck);
                }
                let applies = |control: &Control| is_event || matches!(control, Control::Recap | Control::Settings);
                rest.control = rest.control.or(label.control.filter(applies));
                entry.is_settings |= label.control == Some(Control::Settings);
            }
            Role::IsTraining if is_in("true false") => {
                let label = self.label(if is_in("true") { b"train" } else { b"val" });
                label.split.into_iter().for_each(|split| rest.split.offer(rank, split));
            }
            Role::Name if text.is_some() => rest.name.offer(rank, field),
            Role::Value if rest.value.value.is_none() => rest.value.offer(rank, field),
            Role::Summary => rest.summary_fields += 1,
            Role::TotalEpochs | Role::TotalSteps => {
                let total = if role == Role::TotalEpochs { &mut entry.totals.epochs } else { &mut entry.totals.steps };
                // transformers writes -1 for none.
                *total = record.number(field).filter(|total| (1.0..f64::MAX).contains(total)).or(*total);
            }
            Role::ShareDone => rest.share_done = record.number(field),
            Role::IsTraining | Role::Name | Role::Value => return false,
            Role::Sanity | Role::Setting | Role::Clock | Role::Elapsed | Role::MaybeClock => {}
        }
        true
    }

    /// Works out what the fields say together.
    #[inline(never)]
    fn settle(&mut self, record: &Record, catalog: &mut Catalog, entry: &mut Entry, row: &mut Usual) {
        self.read_long_form(record, catalog, entry, row);
        let rest = row.rest.get_or_insert_default();
        let mut split = rest.split.value;
        if let Some(name) = rest.name.value.and_then(|name| record.text(name)).filter(|_| rest.value.value.is_none()) {
            let is_split = |_: &Key| naming::split_word(&String::from_utf8_lossy(name)).is_some();
            split = split.or_else(|| self.label(name).split.filter(is_split));
        }
        // A row that marks its own validation names needs no label for the rest.
        if let Some(label) = split.filter(|_| !row.has_held_out_name) {
            entry.points.retain_mut(|(id, _)| self.under_label(label, id, catalog));
            entry.unread.retain_mut(|id| self.under_label(label, id, catalog));
        }
        let is_held_out = row.has_held_out_name
            || (split.is_some() && entry.points.iter().any(|&(id, _)| catalog.meaning(id).is_held_out()));
        // A bar lags behind a fast trainer, and epochs are printed to two decimals.
        if let (Some(share @ 0.02..), Some(epoch)) = (rest.share_done, row.epoch.value)
            && self.has_key(record, "learning_rate")
        {
            entry.totals.most_epochs = Some(((epoch + 0.005) / share - 0.26).ceil().max(1.0));
        }
        let has_text = || record.fields.iter().any(|field| matches!(field, Field::Text { .. }));
        if is_held_out && (!self.marks.is_empty() || has_text()) {
            entry.stamp.set = self.tag(record, Mark::Set);
        }
        if row.epoch.value.is_some() && self.marks.values().any(|&mark| mark == Mark::Stage) {
            entry.stamp.stage = self.tag(record, Mark::Stage);
        }
        rest.bag.value.into_iter().for_each(|bag| record.spell(bag, &mut entry.bag));
        rest.run_id.into_iter().for_each(|id| record.spell(id, &mut entry.run_id));

        // A spreadsheet's last row may sum up the others, positions and all.
        let lead = record.fields.first().and_then(|&field| record.text(field));
        let is_total = rest.name.value.is_none()
            && lead
                .is_some_and(|text| text.len() < 8 && naming::is_in(naming::SUMMARIES, &String::from_utf8_lossy(text)));
        let is_unplaced = rest.has_wordy_position && row.epoch.value.or(row.step.value).is_none();
        // An event file has a record for each of the summary's fields.
        let is_summary = !is_held_out
            && rest.summary_fields > usize::from(record.origin != Origin::Store)
            && (record.origin != Origin::Store || self.has_key(record, "samples_per_second"));
        let control = match rest.control {
            _ if is_total => Some(Control::Settings),
            _ if record.origin == Origin::Console(LineKind::Recap) || is_unplaced => Some(Control::Recap),
            control => control.or(is_summary.then_some(Control::Summary)),
        };
        match control {
            Some(control) => self.announce(control, rest.path, record, entry),
            None if self.bag_field.is_none() => {
                self.bag_field = rest.bag.value.map(|bag| text::printable(&self.keys.name(bag.key())).into_owned())
            }
            None => {}
        }
    }

    fn has_key(&self, record: &Record, ending: &str) -> bool {
        record.fields.iter().any(|field| self.keys.name(field.key()).ends_with(ending))
    }

    #[cold]
    fn announce(&self, control: Control, path: Option<Field>, record: &Record, entry: &mut Entry) {
        let path = path.and_then(|path| record.text(path)).map(|path| String::from_utf8_lossy(path).into_owned());
        let declaration = || Box::new(Declaration::of(record, &self.keys, !entry.bag.is_empty()));
        entry.announcement = match control {
            Control::Start => Some(Announcement::Start(declaration())),
            Control::Checkpoint => path.map(Announcement::Checkpoint),
            Control::Reset => Some(Announcement::Reset),
            Control::Stopped => Some(Announcement::Stopped),
            Control::Summary => Some(Announcement::Summary),
            Control::End => Some(Announcement::End),
            Control::Exit => Some(Announcement::Exit(declaration())),
            Control::Recap | Control::Settings => None,
        };
        match control {
            Control::Recap | Control::Checkpoint => entry.stamp.wording = Wording::Recap,
            _ => entry.void = entry.void.or(Some(Void::NoMeasurement)),
        }
    }

    /// Reads `{"name": "val_loss", "value": 0.5}` as `{"val_loss": 0.5}`.
    fn read_long_form(&mut self, record: &Record, catalog: &mut Catalog, entry: &mut Entry, row: &mut Usual) {
        let Some(&Rest { name, value: Ranked { rank, value: Some(value) }, .. }) = row.rest.as_ref() else { return };
        // `val` and `score` are also names of plain series, which come in company.
        let is_alone = !entry.has_values() || rank <= self.plain_value_rank;
        match (name.value.and_then(|name| record.text(name)), record.number(value)) {
            (Some(name), Some(value)) if is_alone => {
                let key = self.keys.key(name);
                self.field(&Field::Number { key, value }, record, catalog, entry, row);
            }
            _ => self.as_series(value, record, catalog, entry),
        }
    }

    /// A digest of the fields that name the row's set, or its stage. Any short plain word may name a set.
    fn tag(&mut self, record: &Record, wanted: Mark) -> Option<Tag> {
        let mut hasher = None;
        for &field in record.fields {
            let text = record.text(field);
            let is_name = |text| {
                is_word(text) && !naming::is_in("true false nan inf infinity none", &String::from_utf8_lossy(text))
            };
            let counts = match (self.marks.get(&field.key()), self.uses[field.key().index()]) {
                (Some(&mark), _) => mark == wanted,
                (None, Use::Series { .. }) => wanted == Mark::Set && text.is_some_and(is_name),
                _ => false,
            };
            // `"phase": "train"` and `"phase": "val"` are one stage.
            if counts && (wanted == Mark::Set || text.is_none_or(|text| self.label(text).split.is_none())) {
                (text, record.number(field).map(f64::to_bits)).hash(hasher.get_or_insert_with(FxHasher::default));
            }
        }
        Tag::new(hasher?.finish() as u32)
    }

    fn as_series(&mut self, field: Field, record: &Record, catalog: &mut Catalog, entry: &mut Entry) {
        let Some(value) = record.number(field) else { return };
        let id = self.renamed.entry(field.key()).or_insert_with(|| catalog.id(&self.keys.name(field.key())));
        entry.points.extend(id.map(|id| (id, value)));
    }

    /// Makes `loss` on a row labelled `val` into `val/loss`. Returns false past the limit of series.
    fn under_label(&mut self, label: Key, id: &mut SeriesId, catalog: &mut Catalog) -> bool {
        let labelled = *self.prefixed.entry((label, *id)).or_insert_with(|| match catalog.meaning(*id).split {
            Some(_) => Some(*id),
            None => catalog.id(&format!("{}/{}", self.keys.name(label), catalog.name(*id))),
        });
        labelled.map(|labelled| *id = labelled).is_some()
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
            is_sanity_check: name.to_lowercase().contains("sanity") || naming::is_in(naming::TRIALS, &name),
        };
        if self.labels.len() >= LABELS_REMEMBERED {
            self.labels.clear();
        }
        self.labels.insert(text.into(), label);
        label
    }

    #[cold]
    fn learn(&mut self, key: Key, catalog: &mut Catalog) {
        let name = self.keys.name(key);
        let is = |given: &mut Option<Given>| {
            let given = given.as_mut().filter(|given| given.name.eq_ignore_ascii_case(name.trim()));
            given.map(|given| given.is_seen = true).is_some()
        };
        let (is_x, is_by) = (is(&mut self.x), is(&mut self.by));
        let role = match naming::role(&name) {
            _ if is_by => Some((Role::Bag, 0)),
            Some((Role::Epoch, _)) if is_x => Some((Role::Epoch, 0)),
            _ if is_x => Some((Role::Step, 0)),
            Some((Role::Epoch | Role::Step, _)) if self.x.is_some() => None,
            Some((Role::Bag, _)) if self.by.is_some() => Some((Role::Setting, 0)),
            role => role,
        };
        self.has_trial_ids |= matches!(role, Some((Role::RunId, _))) && naming::is_trial(&name);
        let found = match role {
            _ if key == Key::OVER_LIMIT => Use::OverLimit,
            Some((role, rank)) => Use::Role { role, rank: rank as u32, is_event: name.eq_ignore_ascii_case("event") },
            None => catalog
                .id(&name)
                .map_or(Use::OverLimit, |id| Use::Series { id, is_held_out: catalog.meaning(id).is_held_out_metric() }),
        };
        self.marks.extend(naming::mark(&name).map(|mark| (key, mark)));
        let at = key.index();
        self.uses.resize(self.uses.len().max(at + 1), Use::Unseen);
        self.uses[at] = found;
    }
}

fn is_word(text: &[u8]) -> bool {
    text.len() < LONGEST_LABEL
        && text.first().is_some_and(u8::is_ascii_alphabetic)
        && text.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
}

/// An epoch or step, which may be written with its total, or shortened: `430/438`, `1.2k`.
fn counter(record: &Record, field: Field) -> Option<(f64, Precision)> {
    let Some(text) = record.text(field) else {
        return record.number(field).filter(|value| value.is_finite()).map(|value| (value, Precision::Exact));
    };
    let (digits, scale) = match text.split(|&byte| byte == b'/').next()?.trim_ascii() {
        [digits @ .., b'k' | b'K'] => (digits, 1e3),
        [digits @ .., b'M'] => (digits, 1e6),
        [digits @ .., b'B' | b'G'] => (digits, 1e9),
        digits => (digits, 1.0),
    };
    let value = number::parse_local(digits, '.').filter(|value| value.is_finite())?;
    Some(if scale == 1.0 { (value, Precision::Exact) } else { ((value * scale).round(), Precision::Rounded) })
}
