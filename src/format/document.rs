//! Whole JSON documents: arrays of rows, objects of arrays or of `[step, value]` pairs, and objects that hold either.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use serde::Deserialize;

use super::json::{ObjectReader, jiter};
use super::record::{Batch, Key, KeyCache, Origin};
use super::{Params, number, params};
use crate::limits;
use crate::naming::{self, Meaning, Role};

/// Why bytes are not a document.
#[derive(Debug, PartialEq)]
pub enum Flaw {
    Unfinished,
    Invalid,
}

impl From<JiterError> for Flaw {
    fn from(error: JiterError) -> Self {
        use JsonErrorType::{EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue};
        match error.error_type {
            JiterErrorType::JsonError(
                EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue,
            ) => Self::Unfinished,
            _ => Self::Invalid,
        }
    }
}

/// The length of the JSON value that `bytes` starts with.
pub fn first_value(bytes: &[u8]) -> Result<usize, Flaw> {
    let mut json = jiter(bytes);
    json.next_skip()?;
    Ok(json.current_index())
}

/// Reads a document, or several in a row. Returns whether any held a history rather than one row.
pub fn decode(bytes: &[u8], keys: &mut KeyCache, batch: &mut Batch) -> Result<bool, Flaw> {
    let mut walk = Walk {
        rest: bytes,
        objects: ObjectReader::default(),
        columns: Vec::new(),
        curves: Vec::new(),
        header: Vec::new(),
        is_row: false,
        totals: Vec::new(),
        settings: Params::default(),
        keys,
        batch,
    };
    let mut holds_history = false;
    while !walk.rest.trim_ascii_start().is_empty() {
        holds_history |= walk.document()?;
    }
    Ok(holds_history)
}

/// CatBoost lists its metrics once, and then gives their values by position.
#[derive(Deserialize)]
struct CatBoostMeta {
    learn_sets: Vec<String>,
    test_sets: Vec<String>,
    learn_metrics: Vec<CatBoostMetric>,
    test_metrics: Vec<CatBoostMetric>,
}

#[derive(Deserialize)]
struct CatBoostMetric {
    name: String,
}

/// `"val_loss": [[100, 0.9], [200, 0.7]]`
struct Curve {
    key: Key,
    is_held_out: bool,
    /// Steps and values.
    points: Vec<(f64, f64)>,
}

struct Walk<'a> {
    rest: &'a [u8],
    objects: ObjectReader,
    columns: Vec<(Key, Vec<Option<f64>>)>,
    curves: Vec<Curve>,
    /// The names that pandas' `orient="split"` gives before its rows.
    header: Vec<Key>,
    /// The outermost object has an epoch or step of its own.
    is_row: bool,
    /// Its members that give the plan, as `max_steps` does in `trainer_state.json`.
    totals: Vec<(Key, f64)>,
    settings: Params,
    keys: &'a mut KeyCache,
    batch: &'a mut Batch,
}

impl Walk<'_> {
    /// Takes one step with a fresh parser, so that the object reader can take others.
    fn step<T>(&mut self, step: impl FnOnce(&mut Jiter) -> Result<T, JiterError>) -> Result<T, Flaw> {
        let mut json = jiter(self.rest);
        let result = step(&mut json)?;
        self.rest = &self.rest[json.current_index()..];
        Ok(result)
    }

    fn document(&mut self) -> Result<bool, Flaw> {
        let peek = self.step(|json| json.peek())?;
        let (start, mark, before) = (self.rest, self.batch.mark(), self.batch.len());
        self.is_row = false;
        match peek {
            Peek::Array => self.array("")?,
            Peek::Object => self.object("", 0)?,
            _ => return Err(Flaw::Invalid),
        }
        let (columns, curves) = (std::mem::take(&mut self.columns), std::mem::take(&mut self.curves));
        self.header.clear();
        if self.batch.len() == before {
            self.merge(curves);
            self.transpose(&columns);
        }
        let (totals, settings) = (std::mem::take(&mut self.totals), std::mem::take(&mut self.settings));
        if peek == Peek::Array || (self.batch.len() > before && !self.is_row) {
            if !totals.is_empty() {
                totals.into_iter().for_each(|(key, total)| self.batch.number(key, total));
                self.batch.end_record(Origin::Row);
            }
            settings.write(self.keys, self.batch);
            return Ok(true);
        }
        self.batch.back_to(mark);
        self.rest = start;
        self.row(None).map(|()| false)
    }

    fn row(&mut self, label: Option<(&[u8], &str)>) -> Result<(), Flaw> {
        let Some(length) = self.objects.read(self.rest, self.keys, self.batch) else {
            return Err(first_value(self.rest).err().unwrap_or(Flaw::Invalid));
        };
        self.rest = &self.rest[length..];
        if let Some((key, text)) = label {
            self.batch.text(self.keys.key(key), text.as_bytes());
        }
        self.batch.end_record(Origin::Row);
        Ok(())
    }

    fn object(&mut self, path: &str, depth: usize) -> Result<(), Flaw> {
        if depth >= limits::NESTING || path.len() > limits::NAME_BYTES {
            return Err(Flaw::Invalid);
        }
        let (mut numbered, mut has_history) = (Vec::new(), false);
        let mut member = self.step(|json| Ok(json.next_object()?.map(str::to_owned)))?;
        while let Some(name) = member {
            let peek = self.step(|json| json.peek())?;
            let is_index = name.trim_start_matches("epoch_").parse::<u32>().is_ok();
            let full = || if path.is_empty() { name.clone() } else { format!("{path}/{name}") };
            has_history |= name.contains("history");
            match peek {
                Peek::Object if is_index => self.row(Some((b"epoch", name.trim_start_matches("epoch_"))))?,
                Peek::Object if depth == 0 && name == "meta" => self.meta()?,
                Peek::Object if naming::holds_settings(&full()) => self.settings(&full(), depth + 1)?,
                Peek::Object => self.object(&if name == "history" { path.to_owned() } else { full() }, depth + 1)?,
                Peek::Array if depth == 0 && name == "columns" => self.header()?,
                Peek::Array => self.array(&full())?,
                // pandas writes a column as an object from row number to value.
                _ if is_index => numbered.push(self.element(peek)?),
                _ if peek.is_num()
                    && matches!(naming::role(&full()), Some((Role::TotalEpochs | Role::TotalSteps, _))) =>
                {
                    let total = self.step(|json| json.known_float(peek))?;
                    self.totals.push((self.keys.key(full().as_bytes()), total));
                }
                _ => {
                    self.is_row |= depth == 0 && peek.is_num() && naming::is_position(&name);
                    self.step(|json| json.next_skip())?;
                }
            }
            member = self.step(|json| Ok(json.next_key()?.map(str::to_owned)))?;
        }
        self.is_row &= !(depth == 0 && has_history);
        self.column(path, numbered);
        Ok(())
    }

    /// It may give the plan, but its lists are neither rows nor columns.
    fn settings(&mut self, path: &str, depth: usize) -> Result<(), Flaw> {
        let (start, mark, columns, curves) = (self.rest, self.batch.mark(), self.columns.len(), self.curves.len());
        self.object(path, depth)?;
        self.batch.back_to(mark);
        self.columns.truncate(columns);
        self.curves.truncate(curves);
        if let Ok(object) = params::parse_json(&start[..start.len() - self.rest.len()]) {
            self.settings.add("", &object);
        }
        Ok(())
    }

    fn array(&mut self, path: &str) -> Result<(), Flaw> {
        let meaning = Meaning::of(path);
        let split = meaning.split.map(|_| (&b"split"[..], path));
        let (mut values, mut pairs) = (Vec::new(), Vec::new());
        let mut element = self.step(|json| json.next_array())?;
        while let Some(peek) = element {
            match peek {
                Peek::Object => self.row(split)?,
                Peek::Array if path == "data" && !self.header.is_empty() => self.cells()?,
                Peek::Array => {
                    pairs.push(self.pair()?);
                    values.push(None);
                }
                _ => values.push(self.element(peek)?),
            }
            element = self.step(|json| json.array_step())?;
        }
        // Two rows of two may be a confusion matrix.
        let is_curve = !path.is_empty() && pairs.len() > if meaning.is_metric() { 0 } else { 2 };
        match pairs.into_iter().collect::<Option<Vec<_>>>().filter(|_| is_curve) {
            Some(pairs) => {
                let points = pairs.into_iter().filter_map(|(step, value)| Some((step, value?))).collect();
                let (key, is_held_out) = (self.keys.key(path.as_bytes()), meaning.is_held_out());
                self.curves.push(Curve { key, is_held_out, points });
            }
            None => self.column(path, values),
        }
        Ok(())
    }

    /// `None` for an array that is not a step and a value, such as a point of an ROC curve.
    fn pair(&mut self) -> Result<Option<(f64, Option<f64>)>, Flaw> {
        let (mut pair, mut length) = ([None; 2], 0);
        let mut element = self.step(|json| json.next_array())?;
        while let Some(peek) = element {
            pair[length.min(1)] = self.element(peek)?;
            length += 1;
            element = self.step(|json| json.array_step())?;
        }
        Ok(pair[0].filter(|&step| length == 2 && step >= 0.0 && number::is_whole(step)).map(|step| (step, pair[1])))
    }

    /// Curves share a row at each step. If one steps back, no order can be told among them, so each keeps its own,
    /// and evaluations come last, where no resume of another series abandons them.
    fn merge(&mut self, mut curves: Vec<Curve>) {
        curves.sort_by_key(|curve| curve.is_held_out);
        let points = curves.iter().flat_map(|curve| curve.points.iter().map(|&(step, value)| (step, curve.key, value)));
        let mut points: Vec<_> = points.collect();
        if curves.iter().all(|curve| curve.points.is_sorted_by(|a, b| a.0 <= b.0)) {
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        for row in points.chunk_by(|a, b| a.0 == b.0 && a.1 != b.1) {
            self.batch.number(self.keys.key(b"step"), row[0].0);
            row.iter().for_each(|&(_, key, value)| self.batch.number(key, value));
            self.batch.end_record(Origin::Row);
        }
    }

    fn header(&mut self) -> Result<(), Flaw> {
        match serde_json::from_slice::<Vec<String>>(&self.rest[..first_value(self.rest)?]) {
            Ok(names) => self.header = names.iter().map(|name| self.keys.key(name.as_bytes())).collect(),
            Err(_) => return self.array("columns"),
        }
        self.step(|json| json.next_skip())
    }

    /// A row under the header.
    fn cells(&mut self) -> Result<(), Flaw> {
        let (mut element, mut length) = (self.step(|json| json.next_array())?, 0);
        while let Some(peek) = element {
            let key = self.header.get(length).copied().unwrap_or(Key::OVER_LIMIT);
            if peek == Peek::String {
                let text = self.step(|json| json.known_str().map(str::to_owned))?;
                self.batch.text(key, text.as_bytes());
            } else if let Some(value) = self.element(peek)? {
                self.batch.number(key, value);
            }
            length += 1;
            element = self.step(|json| json.array_step())?;
        }
        if length == self.header.len() {
            self.batch.end_record(Origin::Row)
        } else {
            self.batch.skip_damaged()
        }
        Ok(())
    }

    fn element(&mut self, peek: Peek) -> Result<Option<f64>, Flaw> {
        self.step(|json| match peek {
            Peek::String => Ok(number::parse(json.known_str()?.as_bytes())),
            _ if peek.is_num() => json.known_float(peek).map(Some),
            _ => json.known_skip(peek).map(|()| None),
        })
    }

    fn column(&mut self, path: &str, values: Vec<Option<f64>>) {
        if !path.is_empty() && values.iter().any(Option::is_some) {
            self.columns.push((self.keys.key(path.as_bytes()), values));
        }
    }

    /// Only columns of one length share rows: a shorter one was sampled at other epochs.
    fn transpose(&mut self, columns: &[(Key, Vec<Option<f64>>)]) {
        let mut columns: Vec<_> = columns.iter().collect();
        columns.sort_by_key(|(_, values)| std::cmp::Reverse(values.len()));
        for group in columns.chunk_by(|a, b| a.1.len() == b.1.len()) {
            for row in 0..group[0].1.len() {
                for (key, values) in group {
                    if let Some(value) = values[row] {
                        self.batch.number(*key, value);
                    }
                }
                self.batch.end_record(Origin::Row);
            }
        }
    }

    fn meta(&mut self) -> Result<(), Flaw> {
        let (object, rest) = self.rest.split_at(first_value(self.rest)?);
        self.rest = rest;
        let Ok(meta) = serde_json::from_slice::<CatBoostMeta>(object) else { return Ok(()) };
        for (sets, metrics) in [(meta.learn_sets, meta.learn_metrics), (meta.test_sets, meta.test_metrics)] {
            for set in sets.iter().take(64) {
                let names =
                    metrics.iter().map(|metric| self.keys.key(format!("{set}/{}", metric.name).as_bytes())).collect();
                self.objects.elements.insert(self.keys.key(set.as_bytes()), names);
            }
        }
        Ok(())
    }
}
