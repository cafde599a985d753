//! A network with one hidden layer.
//!
//! Its file is a list of little-endian `f32`: the numbers of features and of hidden units; the units' biases; for each
//! feature its scale, centre and spread, its weights, and its weights for when it is unknown; and for each output its
//! bias and its weights.

/// No feature counts as further than this from its centre, so that an odd run gets no wild answer.
const FURTHEST: f32 = 4.0;

pub struct Network(pub &'static [u8]);

impl Network {
    pub fn predict<const OUTPUTS: usize>(&self, features: &[f32]) -> [f64; OUTPUTS] {
        let mut rest = self.0.as_chunks::<4>().0;
        let mut take = |count: usize| {
            let words;
            (words, rest) = rest.split_at(count);
            words
        };
        let number = |word: &[u8; 4]| f32::from_le_bytes(*word);
        debug_assert_eq!(number(&self.0.as_chunks().0[0]) as usize, features.len(), "the model needs a new fit");
        let width = number(&take(2)[1]) as usize;
        let mut units: Vec<_> = take(width).iter().map(number).collect();
        for &feature in features {
            let [scale, centre, spread] = [(); 3].map(|()| number(&take(1)[0]));
            let (if_known, if_unknown) = (take(width), take(width));
            let (input, weights) = if feature.is_nan() {
                (1.0, if_unknown)
            } else {
                ((((feature / scale).asinh() - centre) / spread).clamp(-FURTHEST, FURTHEST), if_known)
            };
            units.iter_mut().zip(weights).for_each(|(unit, weight)| *unit += input * number(weight));
        }
        units.iter_mut().for_each(|unit| *unit /= 1.0 + (-*unit).exp());
        [(); OUTPUTS].map(|()| {
            let bias = number(&take(1)[0]);
            f64::from(bias + units.iter().zip(take(width)).map(|(unit, weight)| unit * number(weight)).sum::<f32>())
        })
    }
}
