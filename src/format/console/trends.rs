//! Guesses the direction of `Valid: 71.2` from that of `Train: 80.4`, since training improves. A guess never arms.

use rustc_hash::FxHashMap;

use crate::naming::{Catalog, Class, Direction, Mode, SeriesId, Split};

#[derive(Clone, Default)]
pub struct Trends {
    /// The first and the newest value of each training series that is no known metric, by its stem.
    training: FxHashMap<String, (f64, f64)>,
    /// The first, least and greatest value of each held-out series that has no such partner.
    own: FxHashMap<SeriesId, [f64; 3]>,
}

impl Trends {
    pub fn observe(&mut self, points: &[(SeriesId, f64)], catalog: &mut Catalog) {
        for &(id, value) in points {
            let meaning = catalog.meaning(id);
            match meaning.split {
                _ if meaning.class != Class::Unknown || !meaning.is_measure => {}
                Some(Split::Train) => self.training.entry(meaning.stem.clone()).or_insert((value, value)).1 = value,
                Some(_)
                    if let Some(mode) =
                        self.training.get(&meaning.stem).and_then(|&ends| Direction::of_training(ends)?.mode()) =>
                {
                    catalog.guess_direction(id, mode)
                }
                Some(_) if matches!(meaning.direction, Direction::Guessed(_)) => {
                    let [first, least, greatest] = self.own.entry(id).or_insert([value; 3]);
                    (*least, *greatest) = (least.min(value), greatest.max(value));
                    let has_fallen = *first - *least > *greatest - *first;
                    catalog.guess_direction(id, if has_fallen { Mode::Min } else { Mode::Max })
                }
                _ => {}
            }
        }
    }
}
