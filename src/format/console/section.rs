//! Which lines a heading such as `Validation:` covers.

use rustc_hash::FxHashSet;

use crate::format::{LineNumber, Position};
use crate::naming::{Backing, Catalog, Meaning, SeriesId};

/// Before training, a heading may be a key in printed settings, so it surely reaches no further than this.
const REACH_IN_PREAMBLE: u32 = 2;
/// So far below it, a line may still be a first evaluation, though not surely.
const UNSURE_REACH_IN_PREAMBLE: u32 = 3;
const SHAPES_REMEMBERED: usize = 1024;

/// A line with values, none of which names a split.
pub struct Line<'a> {
    pub points: &'a mut [(SeriesId, f64)],
    pub number: Option<LineNumber>,
    /// Its own position, if it gives one, and the one before it.
    pub own: Position,
    pub current: Position,
    /// It has a counter of batches, or a learning rate.
    pub is_training: bool,
    pub is_in_preamble: bool,
}

#[derive(Clone)]
struct Open {
    name: String,
    is_held_out: bool,
    is_firm: bool,
    line: Option<LineNumber>,
    covered: Vec<SeriesId>,
    has_metric: bool,
}

#[derive(Clone, Default)]
pub struct Section {
    open: Option<Open>,
    /// Digests of the names on lines that came under no heading.
    plain_shapes: FxHashSet<usize>,
}

impl Section {
    pub fn begin(&mut self, name: &[u8], is_firm: bool, line: Option<LineNumber>) {
        let name = String::from_utf8_lossy(name);
        let is_held_out = Meaning::of(&name).is_held_out();
        match &mut self.open {
            // Test: [19/20] loss 0.9 (0.8)
            // Test: Total time: 0:00:03          says no less
            Some(open) if !is_firm && !open.has_metric && open.is_held_out && is_held_out && is_vague(&name, open) => {
                open.line = line
            }
            open => {
                let name = name.into_owned();
                *open = Some(Open { name, is_held_out, is_firm, line, covered: Vec::new(), has_metric: false })
            }
        }
    }

    #[inline]
    pub fn end(&mut self) {
        if self.open.is_some() {
            self.open = None;
        }
    }

    pub fn has_results(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.is_held_out && open.has_metric)
    }

    /// Makes `loss` into `Validation/loss` if the line is covered, and says how surely it is.
    #[inline]
    pub fn cover(&mut self, line: Line, catalog: &mut Catalog) -> Option<Backing> {
        if self.open.is_none() && line.own.is_known() {
            return None;
        }
        let shape = line.points.iter().fold(1_usize, |shape, (id, _)| shape.wrapping_mul(31).wrapping_add(id.index()));
        let has_metric = line.points.iter().any(|&(id, _)| catalog.meaning(id).is_metric());
        let is_plain = self.plain_shapes.contains(&shape);
        self.open.take_if(|open| has_metric && open.ends_at(&line, is_plain));
        let Some(open) = &mut self.open else {
            if self.plain_shapes.len() < SHAPES_REMEMBERED {
                self.plain_shapes.insert(shape);
            }
            return None;
        };
        if !open.is_held_out || (!has_metric && (line.is_training || line.own.is_known() || !open.is_firm)) {
            return None;
        }
        open.has_metric |= has_metric;
        for (id, _) in line.points.iter_mut() {
            if catalog.meaning(*id).is_metric() && open.covered.len() < SHAPES_REMEMBERED {
                open.covered.push(*id);
            }
            if catalog.meaning(*id).is_measure {
                *id = catalog.id(&format!("{}/{}", open.name, catalog.name(*id))).unwrap_or(*id);
            }
        }
        // `Evaluating...`, and then the epoch's summary with its training loss.
        Some(if open.is_firm && has_metric { Backing::Stated } else { Backing::Guessed })
    }
}

/// `Evaluating` adds nothing to `Test`, and neither does `Test`.
fn is_vague(name: &str, open: &Open) -> bool {
    name.eq_ignore_ascii_case(&open.name) || name.to_lowercase().starts_with("eval")
}

impl Open {
    /// Whether training has taken over again. `is_plain` says that such a line has come under no heading before.
    fn ends_at(&mut self, line: &Line, is_plain: bool) -> bool {
        let distance = line.number.zip(self.line).map_or(0, |(line, heading)| line.get().saturating_sub(heading.get()));
        let moves_on = line.own.is_known() && !line.own.is_at(line.current);
        self.is_firm &= !((line.own.is_known() && moves_on) || (distance > 1 && (line.own.is_known() || is_plain)));
        self.is_firm &= self.has_metric || !line.is_in_preamble || distance <= REACH_IN_PREAMBLE;
        match self.has_metric {
            _ if line.is_training => true,
            false => {
                (line.is_in_preamble && distance > UNSURE_REACH_IN_PREAMBLE) || (moves_on && !self.may_name_place(line))
            }
            true => is_plain || moves_on || line.points.iter().any(|(id, _)| self.covered.contains(id)),
        }
    }

    /// `Validation:` and then `epoch 3 loss 0.5`, where nothing has given the position before.
    fn may_name_place(&self, line: &Line) -> bool {
        line.own.step().is_none() && line.current.epoch().is_none()
    }
}
