//! Logs to time, all seeded.

use std::fmt::Write;

use fastrand::Rng;

use crate::support::writers::Row;

/// A noisy U with its bottom at 60%.
pub fn val_loss(random: &mut Rng, row: usize, rows: usize) -> f64 {
    0.4 + (row as f64 / rows as f64 - 0.6).powi(2) + random.f64() / 100.0
}

/// Three training values a row, and an evaluation on every 500th.
pub fn rows(count: usize) -> Vec<Row> {
    let mut random = Rng::with_seed(1);
    let row = |at: usize| {
        let mut values = ["loss", "lr", "grad_norm"].map(|name| (name.to_owned(), random.f64())).to_vec();
        values.extend(at.is_multiple_of(500).then(|| ("val_loss".to_owned(), val_loss(&mut random, at, count))));
        Row { step: at as u64, values }
    };
    (1..=count).map(row).collect()
}

/// Writes the fields of one row of so many.
pub type Shape = fn(&mut Rng, usize, usize) -> Vec<String>;

pub fn json_lines(shape: Shape, rows: usize) -> String {
    let (mut random, mut log) = (Rng::with_seed(2), String::new());
    (1..=rows).for_each(|at| writeln!(log, "{{{}}}", shape(&mut random, at, rows).join(", ")).unwrap());
    log
}

pub fn plain(random: &mut Rng, at: usize, rows: usize) -> Vec<String> {
    let mut fields =
        vec![format!("\"step\": {at}"), format!("\"loss\": {}", random.f64() + 2.0 - 2.0 * at as f64 / rows as f64)];
    fields.extend(at.is_multiple_of(500).then(|| format!("\"val_loss\": {}", val_loss(random, at, rows))));
    fields
}

pub fn shuffled(random: &mut Rng, at: usize, rows: usize) -> Vec<String> {
    let mut fields = plain(random, at, rows);
    fields.extend([
        format!("\"lr\": {}", random.f64()),
        format!("\"host\": \"node-{}\"", random.u8(..)),
        format!("\"note\": \"batch {} went \\\"well\\\"\"", random.u32(..)),
        format!("\"timestamp\": \"2027-01-02T03:{:02}:{:02}.{:03}Z\"", at / 60_000 % 60, at / 1000 % 60, at % 1000),
    ]);
    random.shuffle(&mut fields);
    fields
}

pub fn thousand_series(random: &mut Rng, at: usize, rows: usize) -> Vec<String> {
    plain(random, at, rows)
        .into_iter()
        .chain((0..1000).map(|layer| format!("\"loss/layer_{layer}\": {}", random.f64())))
        .collect()
}

pub fn always_evaluated(random: &mut Rng, at: usize, rows: usize) -> Vec<String> {
    vec![
        format!("\"step\": {at}"),
        format!("\"loss\": {}", random.f64()),
        format!("\"val_loss\": {}", val_loss(random, at, rows)),
    ]
}

/// Steps back by 300 rows in every 1,000.
pub fn resumed(random: &mut Rng, at: usize, rows: usize) -> Vec<String> {
    plain(random, at - at / 1000 * 300, rows)
}

pub fn hundred_bags(random: &mut Rng, at: usize, rows: usize) -> Vec<String> {
    always_evaluated(random, at / 100, rows / 100).into_iter().chain([format!("\"bag\": {}", at % 100)]).collect()
}

/// Each with a usual number of rows.
pub const SHAPES: [(&str, Shape, usize); 6] = [
    ("plain", plain, 1_000_000),
    ("strings, shuffled keys", shuffled, 1_000_000),
    ("1,000 series", thousand_series, 5_000),
    ("validation on every row", always_evaluated, 1_000_000),
    ("1,000 resumes", resumed, 1_000_000),
    ("100 bags", hundred_bags, 1_000_000),
];
