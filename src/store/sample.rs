//! Logs for the table tests, in the short form that the tables' comments use.

use super::{Hints, Log};
use crate::format::{Batch, Decoder, Format, Keys, LineNumber};
use crate::naming::Overrides;

/// `epoch 1 loss 0.9 | end | start id a resume false`. A row that opens with a lone word is an event.
pub fn log(rows: &str) -> Log {
    let line = |row: &str| {
        let words: Vec<_> = row.split_whitespace().collect();
        let words = if words.len() % 2 == 1 { [&["event"], &words[..]].concat() } else { words };
        let value = |word: &str| {
            if word.parse::<f64>().is_ok() || word == "false" { word.to_owned() } else { format!("\"{word}\"") }
        };
        format!(
            "{{{}}}\n",
            words.chunks(2).map(|pair| format!("\"{}\": {}", pair[0], value(pair[1]))).collect::<Vec<_>>().join(", ")
        )
    };
    let (keys, mut batch) = (Keys::default(), Batch::default());
    let text: String = rows.split('|').map(line).collect();
    Decoder::new(keys.clone()).decode(&mut Format::JsonLines, text.as_bytes(), 0, &mut batch).unwrap();
    batch.locate(Some(LineNumber::MIN), false);
    let mut hints = Hints::new(true);
    loop {
        let mut log = Log::new(keys.clone(), &Overrides::default(), "log", hints);
        batch.records().for_each(|record| log.add(&record));
        if !log.is_outdated() {
            return log;
        }
        hints = log.hints();
    }
}

/// Rows for epochs 1, 2, 3... with these validation losses, beside a training loss that falls.
pub fn epochs(values: &str) -> String {
    let row = |(value, epoch): (&str, u32)| format!("epoch {epoch} loss {} val_loss {value}", 1.0 / f64::from(epoch));
    values.split(' ').zip(1..).map(row).collect::<Vec<_>>().join(" | ")
}
