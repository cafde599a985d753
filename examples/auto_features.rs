//! Gives `scripts/fit_auto.py` the model's features, by the very path that a watched log takes.
//!
//! It reads logs in JSON lines, with an empty line after each; only `val_score` is better when higher. It writes a
//! line of column names, and then a row of little-endian `f32` for each evaluation at which `--auto` decides.
//! Its `ruling` is 0 where the model is asked, 1 where a guard waits and 2 where a guard stops. A guard may stop a run
//! that has no features, so all such stops follow at the end, with every feature NaN.

use std::io::{self, BufWriter, Write};

use anyhow::{Result, anyhow};
use stopwatch_tui::format::{Batch, Decoder, Format, Keys};
use stopwatch_tui::naming::{Mode, Overrides};
use stopwatch_tui::rule::RuleOptions;
use stopwatch_tui::rule::auto::{Features, Ruling, Sketch};
use stopwatch_tui::store::{Hints, Log};
use stopwatch_tui::verdict::{Judge, Terms, Verdict};

fn read(text: &str, overrides: &Overrides) -> Result<Log> {
    let (keys, mut batch) = (Keys::default(), Batch::default());
    Decoder::new(keys.clone())
        .decode(&mut Format::JsonLines, text.as_bytes(), 0, &mut batch)
        .map_err(|_| anyhow!("a log is not JSON lines"))?;
    let mut log = Log::new(keys, overrides, "log", Hints::new(true));
    batch.records().for_each(|record| log.add(&record));
    Ok(log)
}

fn main() -> Result<()> {
    let rule = RuleOptions::default().resolve().map_err(|why| anyhow!(why))?;
    let (mut out, mut width, mut stops) = (BufWriter::new(io::stdout().lock()), None, Vec::new());
    for (number, text) in io::read_to_string(io::stdin())?.split_terminator("\n\n").enumerate() {
        let mode = Some(if text.contains("val_score") { Mode::Max } else { Mode::Min });
        let terms = Terms { rule: &rule, overrides: &Overrides { mode, trust_curve: true, ..Overrides::default() } };
        let (log, mut judge) = (read(&format!("{text}\n"), terms.overrides)?, Judge::default());
        let [run] = log.runs() else { return Err(anyhow!("log {number} is not one run")) };
        judge.catch_up(&log, run, terms);
        let verdict = Verdict::new(&log, run, terms, &judge);
        let past = verdict.past().ok_or_else(|| anyhow!("log {number} has no validation series"))?;
        let mut sketch = Sketch::of(&past, 0);
        while sketch.grow(&past, verdict.evaluations()) {
            let ruling = match Ruling::of(&sketch) {
                Ruling::AskModel => 0.0,
                Ruling::Wait(_) => 1.0,
                Ruling::NothingToGain | Ruling::Diverged => 2.0,
            };
            let place = [number as f32, sketch.evaluations() as f32, ruling];
            if ruling == 2.0 {
                stops.push(place);
            }
            let Some(features) = Features::of(&sketch) else { continue };
            if width.replace(features.values().len()).is_none() {
                writeln!(out, "log evaluation ruling {}", features.names().join(" "))?;
            }
            place.iter().chain(features.values()).try_for_each(|value| out.write_all(&value.to_le_bytes()))?;
        }
    }
    for place in stops {
        let unknown = std::iter::repeat_n(f32::NAN, width.unwrap_or(0));
        place.into_iter().chain(unknown).try_for_each(|value| out.write_all(&value.to_le_bytes()))?;
    }
    Ok(out.flush()?)
}
