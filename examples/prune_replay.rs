//! Replays sweeps under `--prune` for `scripts/tune_prune.py`. It needs only `std`, so `rustc` alone builds it.
//!
//! It reads lines of words. `trial` and its values, signed so that lower is better, adds a trial to a sweep, and
//! `sweep` ends the sweep. `replay WORKERS DELAY plan|count [WEIGHTS]` writes a line with the number of evaluations
//! that each trial so far gets to make. A pruned trial makes `DELAY` more before it stops.

#[allow(dead_code)]
#[path = "../src/rule"]
mod rule {
    pub mod prune;
}

use std::collections::VecDeque;
use std::error::Error;
use std::io;

use rule::prune::{Course, Scale, Weights, weighed};

struct Replay {
    workers: usize,
    delay: usize,
    has_plan: bool,
    weights: Weights,
}

impl Replay {
    /// The workers take turns to make one evaluation, and start the trials in order.
    fn lengths(&self, trials: &[Vec<f64>]) -> Vec<usize> {
        let mut courses = vec![Course::default(); trials.len()];
        let mut lengths: Vec<usize> = trials.iter().map(Vec::len).collect();
        let mut waiting = 0..trials.len();
        let mut running: VecDeque<usize> = waiting.by_ref().take(self.workers).collect();
        let (mut started, mut finished) = (Vec::new(), None::<f64>);
        while !running.is_empty() {
            for _ in 0..running.len() {
                let Some(trial) = running.pop_front() else { break };
                let (values, made) = (&trials[trial], courses[trial].evaluations() + 1);
                let unit = if self.has_plan { values.len() } else { 1 };
                courses[trial].push(made as f64 / unit as f64, values[made - 1]);
                let rivals = courses[..trial].iter().chain(&courses[trial + 1..waiting.start]);
                let scale = if self.has_plan { Scale::Plan } else { Scale::Count { finished } };
                if weighed(&courses[trial], rivals, scale, self.weights).is_pruned() {
                    lengths[trial] = lengths[trial].min(made + self.delay);
                }
                if made == values.len() {
                    finished = Some(finished.unwrap_or(0.0).max(made as f64));
                }
                if made < lengths[trial] {
                    running.push_back(trial);
                } else {
                    started.extend(waiting.next());
                }
            }
            running.extend(started.drain(..));
        }
        lengths
    }
}

fn numbers(words: &[&str]) -> Result<Vec<f64>, std::num::ParseFloatError> {
    words.iter().map(|word| word.parse()).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut sweeps, mut trials) = (Vec::new(), Vec::new());
    for line in io::stdin().lines() {
        match line?.split_whitespace().collect::<Vec<_>>()[..] {
            ["trial", ref values @ ..] if !values.is_empty() => trials.push(numbers(values)?),
            ["sweep"] => sweeps.push(std::mem::take(&mut trials)),
            ["replay", workers, delay, scale, ref weights @ ..] => {
                let weights = match numbers(weights)?[..] {
                    [] => Weights::CHOSEN,
                    [bias, share, lag, clarity] => Weights { bias, share, lag, clarity },
                    _ => return Err("there are four weights".into()),
                };
                let replay =
                    Replay { workers: workers.parse()?, delay: delay.parse()?, has_plan: scale == "plan", weights };
                println!("{:?}", sweeps.iter().map(|trials| replay.lengths(trials)).collect::<Vec<_>>());
            }
            _ => return Err("a line starts with trial, sweep or replay".into()),
        }
    }
    Ok(())
}
