//! Guesses the direction of `Valid: 71.2` from that of `Train: 80.4`, since training improves. A guess never arms.

use rustc_hash::FxHashMap;

use crate::naming::{Catalog, Class, Mode, SeriesId, Split};

/// The first and the newest value of each training series that is no known metric, by its stem.
#[derive(Clone, Default)]
pub struct Trends(FxHashMap<String, (f64, f64)>);

impl Trends {
    pub fn observe(&mut self, points: &[(SeriesId, f64)], catalog: &mut Catalog) {
        for &(id, value) in points {
            let meaning = catalog.meaning(id);
            match meaning.split {
                _ if meaning.class != Class::Unknown || !meaning.is_measure => {}
                Some(Split::Train) => self.0.entry(meaning.stem.clone()).or_insert((value, value)).1 = value,
                Some(_) if let Some(&(first, newest)) = self.0.get(&meaning.stem).filter(|ends| ends.0 != ends.1) => {
                    catalog.guess_direction(id, if newest > first { Mode::Max } else { Mode::Min })
                }
                _ => {}
            }
        }
    }
}
