//! A regression network with one hidden layer, trained by gradient descent on squared error.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

const INPUTS: usize = 24;
const HIDDEN: usize = 96;
const NOISE: f64 = 1.0;

pub struct Example {
    inputs: [f64; INPUTS],
    target: f64,
}

/// Near enough to normal, with variance 1.
fn gaussian(random: &mut Rng) -> f64 {
    (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
}

impl Example {
    /// Only three inputs matter. The rest, and the noise, are there to be memorised.
    pub fn sample(count: usize, random: &mut Rng) -> Vec<Self> {
        let example = |_| {
            let inputs: [f64; INPUTS] = std::array::from_fn(|_| gaussian(random));
            Self { inputs, target: inputs[0] - 0.7 * inputs[1] + 0.6 * inputs[2].abs() + NOISE * gaussian(random) }
        };
        (0..count).map(example).collect()
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Unit {
    weights: [f64; INPUTS],
    bias: f64,
    output: f64,
}

impl Unit {
    fn activation(&self, inputs: &[f64; INPUTS]) -> f64 {
        (self.bias + self.weights.iter().zip(inputs).map(|(weight, input)| weight * input).sum::<f64>()).max(0.0)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Network(Vec<Unit>);

impl Network {
    pub fn new(random: &mut Rng) -> Self {
        let unit = |_| Unit {
            weights: std::array::from_fn(|_| 0.1 * gaussian(random)),
            bias: 0.0,
            output: 0.05 * gaussian(random),
        };
        Self((0..HIDDEN).map(unit).collect())
    }

    pub fn size(&self) -> usize {
        self.0.len() * (INPUTS + 2)
    }

    fn error(&self, example: &Example) -> f64 {
        self.0.iter().map(|unit| unit.output * unit.activation(&example.inputs)).sum::<f64>() - example.target
    }

    /// The mean squared error and the mean absolute error.
    pub fn errors(&self, examples: &[Example]) -> (f64, f64) {
        let share = 1.0 / examples.len() as f64;
        examples.iter().map(|example| self.error(example)).fold((0.0, 0.0), |(squared, absolute), error| {
            (squared + share * error * error, absolute + share * error.abs())
        })
    }

    /// One step down the gradient of the batch's mean squared error.
    pub fn learn(&mut self, batch: &[Example], rate: f64) {
        let pulls: Vec<_> = batch.iter().map(|example| 2.0 * rate * self.error(example) / batch.len() as f64).collect();
        for unit in &mut self.0 {
            let before = unit.clone();
            for (example, pull) in batch.iter().zip(&pulls) {
                let activation = before.activation(&example.inputs);
                unit.output -= pull * activation;
                if activation > 0.0 {
                    unit.bias -= pull * before.output;
                    unit.weights
                        .iter_mut()
                        .zip(example.inputs)
                        .for_each(|(weight, input)| *weight -= pull * before.output * input);
                }
            }
        }
    }
}
