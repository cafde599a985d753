//! The demo's trainer: a small network that really learns, overfits, and obeys the stop protocol.

mod network;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use serde_json::json;

use network::{Example, Network};

const SEED: u64 = 7;
const BATCH: usize = 16;
const VALIDATION_EXAMPLES: usize = 1000;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, env = "STOPWATCH_LOG")]
    log: PathBuf,
    #[arg(long, env = "STOPWATCH_STOP_FILE")]
    stop_file: Option<PathBuf>,
    /// The network is tiny, so it rests after each epoch to be watchable
    #[arg(long, default_value_t = 0.5)]
    seconds_per_epoch: f64,
    #[arg(long, default_value_t = 120)]
    epochs: usize,
    #[arg(long, default_value_t = 0.022)]
    learning_rate: f64,
    #[arg(long, default_value_t = 128)]
    examples: usize,
    /// The learning rate is multiplied by this after each epoch
    #[arg(long, default_value_t = 1.0)]
    rate_growth: f64,
}

fn log_row(log: &mut File, row: &serde_json::Value) -> std::io::Result<()> {
    log.write_all(format!("{row}\n").as_bytes())
}

/// JSON has no NaN, and the monitor reads numbers in strings.
fn number(value: f64) -> serde_json::Value {
    if value.is_finite() { json!((value * 1e6).round() / 1e6) } else { json!("NaN") }
}

pub fn train(options: &Options) -> anyhow::Result<()> {
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut training = Example::sample(options.examples, &mut random);
    let validation = Example::sample(VALIDATION_EXAMPLES, &mut random);
    let mut network = Network::new(&mut random);
    let mut log = File::options().append(true).create(true).open(&options.log).context("cannot open the log")?;
    let checkpoint = options.stop_file.as_deref().map(|stop| stop.with_file_name("best.json"));
    let (mut best, mut step, mut rate) = ((f64::INFINITY, 0), 0, options.learning_rate);
    if options.stop_file.is_some() {
        log_row(&mut log, &json!({"event": "start", "id": format!("{:08x}", fastrand::u32(..))}))?;
    }
    println!("training a network of {} weights on {} noisy examples", network.size(), training.len());

    let mut is_stopped = false;
    for epoch in 1..=options.epochs {
        let started = Instant::now();
        random.shuffle(&mut training);
        for batch in training.chunks(BATCH) {
            network.learn(batch, rate);
            step += 1;
        }
        let ((loss, mae), (val_loss, val_mae)) = (network.errors(&training), network.errors(&validation));
        if val_loss < best.0
            && let Some(path) = &checkpoint
        {
            best = (val_loss, epoch);
            save(&network, path)?;
        }
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?.as_secs_f64();
        let mut row = json!({"epoch": epoch, "step": step, "loss": number(loss), "val_loss": number(val_loss), "mae": number(mae), "val_mae": number(val_mae), "lr": number(rate)});
        if options.seconds_per_epoch > 0.0 {
            row["timestamp"] = number(now);
        }
        log_row(&mut log, &row)?;
        if best.1 == epoch {
            log_row(&mut log, &json!({"event": "checkpoint", "epoch": epoch, "path": "best.json"}))?;
        }
        println!("epoch {epoch}: loss {loss:.4}, val_loss {val_loss:.4}");
        rate *= options.rate_growth;
        std::thread::sleep(Duration::try_from_secs_f64(options.seconds_per_epoch)?.saturating_sub(started.elapsed()));
        is_stopped = options.stop_file.as_deref().is_some_and(Path::exists);
        if is_stopped {
            println!("found the stop file after epoch {epoch}");
            break;
        }
    }
    if let Some(path) = checkpoint {
        network = serde_json::from_slice(&fs::read(path)?)?;
        println!("restored the best weights, from epoch {}: val_loss {:.4}", best.1, network.errors(&validation).0);
    }
    Ok(log_row(&mut log, &json!({"event": if is_stopped { "stopped" } else { "end" }}))?)
}

fn save(network: &Network, path: &Path) -> anyhow::Result<()> {
    let draft = path.with_extension("tmp");
    fs::write(&draft, serde_json::to_vec(network)?)?;
    Ok(fs::rename(draft, path)?)
}
