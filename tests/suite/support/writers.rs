//! The same rows in each format.

use prost::encoding::encode_varint;

use super::frames;

pub struct Row {
    pub step: u64,
    pub values: Vec<(String, f64)>,
}

pub type Writer = fn(&[Row]) -> Vec<u8>;

/// Each format's file, and what writes it.
pub const FORMATS: [(&str, Writer); 9] = [
    ("log.jsonl", json_lines),
    ("prefixed.log", prefixed),
    ("dicts.log", python_dicts),
    ("trainer_state.json", document),
    ("log.csv", csv),
    ("quoted.csv", spreadsheet),
    ("console.log", console),
    ("events.out.tfevents.1.host", tensorboard),
    ("run.wandb", wandb),
];

fn pairs(row: &Row, pair: impl Fn(&str, f64) -> String, between: &str) -> String {
    let all =
        [("step", row.step as f64)].into_iter().chain(row.values.iter().map(|(name, value)| (name.as_str(), *value)));
    all.map(|(name, value)| pair(name, value)).collect::<Vec<_>>().join(between)
}

fn object(row: &Row) -> String {
    format!("{{{}}}", pairs(row, |name, value| format!("\"{name}\": {value}"), ", "))
}

fn lines(rows: &[Row], line: impl Fn(&Row) -> String) -> Vec<u8> {
    rows.iter().flat_map(|row| (line(row) + "\n").into_bytes()).collect()
}

pub fn json_lines(rows: &[Row]) -> Vec<u8> {
    lines(rows, object)
}

fn prefixed(rows: &[Row]) -> Vec<u8> {
    lines(rows, |row| format!("2027-01-02 03:04:05,678 INFO {}", object(row)))
}

fn python_dicts(rows: &[Row]) -> Vec<u8> {
    lines(rows, |row| object(row).replace('"', "'"))
}

fn console(rows: &[Row]) -> Vec<u8> {
    lines(rows, |row| pairs(row, |name, value| format!("{name}: {value}"), " | "))
}

pub fn document(rows: &[Row]) -> Vec<u8> {
    let row = |row: &Row| {
        format!("    {{\n      {}\n    }}", pairs(row, |name, value| format!("\"{name}\": {value}"), ",\n      "))
    };
    let history = rows.iter().map(row).collect::<Vec<_>>().join(",\n");
    format!("{{\n  \"global_step\": {},\n  \"log_history\": [\n{history}\n  ]\n}}", rows.len()).into_bytes()
}

fn table(rows: &[Row], delimiter: &str, cell: impl Fn(String) -> String) -> Vec<u8> {
    let mut names = Vec::new();
    for (name, _) in rows.iter().take(1000).flat_map(|row| &row.values) {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    let line = |first: String, rest: Vec<String>| {
        [first].into_iter().chain(rest).map(&cell).collect::<Vec<_>>().join(delimiter)
    };
    let cells = |row: &Row| {
        names
            .iter()
            .map(|name| {
                row.values
                    .iter()
                    .find(|(other, _)| other == name)
                    .map(|(_, value)| value.to_string())
                    .unwrap_or_default()
            })
            .collect()
    };
    [
        (line("step".to_owned(), names.clone()) + "\n").into_bytes(),
        lines(rows, |row| line(row.step.to_string(), cells(row))),
    ]
    .concat()
}

pub fn csv(rows: &[Row]) -> Vec<u8> {
    table(rows, ",", |cell| cell)
}

fn spreadsheet(rows: &[Row]) -> Vec<u8> {
    table(rows, ";", |cell| format!("\"{}\"", cell.replace('.', ",")))
}

pub fn message(number: u64, bytes: &[u8]) -> Vec<u8> {
    let mut field = Vec::new();
    encode_varint(number << 3 | 2, &mut field);
    encode_varint(bytes.len() as u64, &mut field);
    field.extend_from_slice(bytes);
    field
}

/// A row's time is its step, after `start`.
pub fn events(rows: &[Row], start: f64) -> Vec<u8> {
    let event = |row: &Row| {
        let scalar = |(tag, value): &(String, f64)| {
            message(1, &[&message(1, tag.as_bytes())[..], &[0x15], &(*value as f32).to_le_bytes()].concat())
        };
        let mut event = [&[0x09][..], &(start + row.step as f64).to_le_bytes(), &[0x10]].concat();
        encode_varint(row.step, &mut event);
        event.extend(message(5, &row.values.iter().flat_map(scalar).collect::<Vec<_>>()));
        frames::tfrecord(&event)
    };
    rows.iter().flat_map(event).collect()
}

fn tensorboard(rows: &[Row]) -> Vec<u8> {
    events(rows, 1.7e9)
}

pub fn wandb(rows: &[Row]) -> Vec<u8> {
    let item = |name: &str, value: f64| {
        message(1, &[message(2, name.as_bytes()), message(16, value.to_string().as_bytes())].concat())
    };
    let mut file = frames::WANDB_HEADER.to_vec();
    for row in rows {
        let items =
            row.values.iter().flat_map(|(name, value)| item(name, *value)).chain(item("_step", row.step as f64));
        frames::append_wandb(&mut file, &message(2, &items.collect::<Vec<_>>()));
    }
    file
}

/// One of the files in an MLflow run's `metrics` folder.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    std::io::copy(&mut flate2::read::GzEncoder::new(bytes, flate2::Compression::fast()), &mut packed).unwrap();
    packed
}

pub fn mlflow(rows: &[Row], metric: &str) -> Vec<u8> {
    let line = |row: &Row| {
        row.values
            .iter()
            .find(|(name, _)| name == metric)
            .map(|(_, value)| format!("{} {value} {}\n", 1_700_000_000_000 + row.step, row.step))
    };
    rows.iter().filter_map(line).flat_map(String::into_bytes).collect()
}
