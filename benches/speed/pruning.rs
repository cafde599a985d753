//! A sweep of 1,000 runs with 40 settings each.

use std::thread::sleep;
use std::time::{Duration, Instant};

use stopwatch_tui::monitor::Monitor;

use crate::interactive::{milliseconds, open, spread, time_keys};
use crate::reading::time;
use crate::support::sweeps::{EPOCHS, LOSER, Trial};
use crate::support::{Folder, settings};

const RUNS: usize = 1000;
const LIVE: usize = 21;

fn trial(level: f64) -> Trial {
    (0..38).fold(Trial::new(level), |trial, at| trial.with(&format!("model.layer_{at}"), at))
}

pub fn all() {
    let folder = Folder::new();
    let mut random = fastrand::Rng::with_seed(3);
    (LIVE..RUNS).for_each(|at| folder.write(&format!("runs/{at}/log.jsonl"), trial(random.f64()).whole()));
    let loser = trial(LOSER).rows();
    (0..LIVE).for_each(|at| folder.write(&format!("runs/{at}/log.jsonl"), loser[..EPOCHS / 2].concat()));

    for command in ["check", "check --prune", "check --json", "export --runs", "whatif", "whatif --prune"] {
        println!("  {command:<28} {:6.0} ms", time(&folder, &format!("{command} runs")));
    }
    let (mut terminal, loaded) = open(&folder, "runs", "1,000 logs  ●");
    println!("  on screen in {loaded:5.0} ms; keys: {}", time_keys(&mut terminal, "jjj j nnNGgvvVbjB/lr<0.5\r"));
    drop(terminal);
    decisions(&folder);

    let _guard = folder.guard("runs --prune");
    let stop = |at| {
        sleep(Duration::from_millis(130));
        let start = Instant::now();
        folder.append(&format!("runs/{at}/log.jsonl"), &loser[EPOCHS / 2]);
        while !folder.has(&format!("runs/{at}/log.jsonl.stop")) {
            std::thread::yield_now();
        }
        milliseconds(start)
    };
    println!("  line to stop file: {}", spread((0..LIVE).map(stop).collect()));
}

fn decisions(folder: &Folder) {
    let mut settings = settings(99, false);
    settings.rule.prune = true;
    let mut monitor = Monitor::open(&[folder.path("runs")], settings).unwrap();
    monitor.read_all();
    let decide = |watch: stopwatch_tui::monitor::Status| {
        let start = Instant::now();
        assert!(watch.ranking(0).is_some_and(|ranking| ranking.is_ok()));
        milliseconds(start)
    };
    println!("  one decision: {}", spread(monitor.shown().map(decide).collect()));
}
