//! Every format gives the same verdict however its bytes arrive, and however people save it.

use fastrand::Rng;
use serde_json::{Value, json};
use stopwatch_tui::monitor::Needs;
use stopwatch_tui::source::{Layout, LogPath};

use crate::support::writers::{self, FORMATS, Row};
use crate::support::{Folder, LOG, WORKED_EXAMPLE, Watcher, assert_has, assert_says, project, rows, settings};

fn worked_rows() -> Vec<Row> {
    let pair = |(val_loss, step): (f64, u64)| {
        [("loss", 1.0 / step as f64), ("val_loss", val_loss)]
            .map(|(name, value)| Row { step, values: vec![(name.to_owned(), value)] })
    };
    WORKED_EXAMPLE.into_iter().zip(1..).flat_map(pair).collect()
}

fn worked_verdict() -> Value {
    json!({"evaluations": 10, "best.evaluation": 5, "best.value": 0.5, "stop.evaluation": 8, "tentative": false})
}

/// The report without what may rightly depend on where the pieces were cut.
fn essence(watcher: &Watcher) -> Value {
    let report = watcher.report();
    json!([report["format"], report["series"], report["runs"]])
}

fn assert_pieces_agree(name: &str, bytes: &[u8], layout: &Layout, largest_pieces: &[usize]) -> Value {
    let mut random = Rng::with_seed(5);
    let read = |largest: &usize| {
        let folder = Folder::with(name, "");
        let path = folder.path(if matches!(layout, Layout::File) { name } else { "" });
        let (mut watcher, mut rest) =
            (Watcher::new(LogPath { path, layout: layout.clone() }, &settings(3, false)), bytes);
        while !rest.is_empty() {
            let length = if *largest == usize::MAX { rest.len() } else { random.usize(1..=*largest).min(rest.len()) };
            folder.append(name, rest.split_off(..length).unwrap());
            watcher.poll();
        }
        essence(&watcher)
    };
    let mut reports: Vec<_> = [usize::MAX].iter().chain(largest_pieces).map(read).collect();
    reports.iter().for_each(|report| assert_eq!(*report, reports[0], "{name}"));
    reports.swap_remove(0)[2][0].take()
}

#[test]
fn whole_in_pieces_and_byte_by_byte() {
    for (name, write) in FORMATS {
        assert_has(&assert_pieces_agree(name, &write(&worked_rows()), &Layout::File, &[1, 7, 90]), worked_verdict());
    }
    let metric = writers::mlflow(&worked_rows(), "val_loss");
    assert_has(&assert_pieces_agree("metrics/val_loss", &metric, &Layout::Mlflow, &[1, 7, 90]), worked_verdict());
    let wide: Vec<u8> =
        "\u{feff}".encode_utf16().chain(rows(1, &WORKED_EXAMPLE).encode_utf16()).flat_map(u16::to_le_bytes).collect();
    assert_has(&assert_pieces_agree(LOG, &wide, &Layout::File, &[1, 7]), worked_verdict());
}

#[test]
fn console_text_in_pieces() {
    for (at, (_, _, log)) in crate::reading::trainers().into_iter().enumerate() {
        let largest_pieces: &[usize] = if at % 16 == 0 { &[1, 400] } else { &[400] };
        assert_pieces_agree("train.log", log.as_bytes(), &Layout::File, largest_pieces);
    }
}

#[test]
fn every_format_may_be_gzipped() {
    for (name, write) in FORMATS {
        // Each opening in append mode adds a member.
        let bytes = write(&worked_rows());
        let packed: Vec<_> = bytes.chunks(bytes.len() / 2 + 1).flat_map(writers::gzip).collect();
        assert_has(&assert_pieces_agree(name, &packed, &Layout::File, &[90]), worked_verdict());
    }
}

#[test]
fn documents_of_pairs_and_of_split_tables() {
    let check = |document: Value| Folder::with("log.json", document.to_string()).check("log.json -p 3");
    let pairs = |values: &[f64], every: usize| -> Vec<_> {
        values.iter().zip(1..).map(|(value, at)| json!([at * every, value])).collect()
    };
    let loss: Vec<_> = (1..=20).map(|step| 1.0 / f64::from(step)).collect();
    let (loss, val_loss) = (pairs(&loss, 50), pairs(&WORKED_EXAMPLE, 100));
    let roc = json!([[0, 0], [0.5, 0.9], [1, 1]]);
    let found = check(json!({"val": {"loss": val_loss}, "loss": loss, "confusion": [[9, 1], [12, 8]], "roc": roc}));
    assert_has(&found, worked_verdict());
    assert_has(&found, json!({"best.step": 500, "series.length": 2, "gap": 0.64}));
    // Training alone shows a resume.
    let resumed = [&loss[..7], &loss[5..]].concat();
    assert_has(&check(json!({"val_loss": val_loss, "loss": resumed})), worked_verdict());

    let row =
        |(value, epoch): (f64, u32)| [json!([epoch, "train", 1.0 / f64::from(epoch)]), json!([epoch, "val", value])];
    let data: Vec<_> = WORKED_EXAMPLE.into_iter().zip(1..).flat_map(row).chain([json!([11, "val", null])]).collect();
    let index: Vec<_> = (0..data.len()).collect();
    let found = check(json!({"columns": ["epoch", "split", "loss"], "index": index, "data": data}));
    assert_has(&found, worked_verdict());
    assert_has(&found, json!({"metric": "val/loss", "best.epoch": 5, "series.length": 2}));
}

#[test]
fn real_logs_in_pieces() {
    let files = walkdir::WalkDir::new(project("tests/data/logs")).into_iter().map(|entry| entry.unwrap().into_path());
    let is_log = |name: &str| {
        name.contains("tfevents") || [".log", ".csv", ".tsv", ".json", ".wandb"].iter().any(|end| name.ends_with(end))
    };
    for file in files.filter(|file| is_log(&file.to_string_lossy())) {
        assert_pieces_agree(
            &file.file_name().unwrap().to_string_lossy(),
            &std::fs::read(&file).unwrap(),
            &Layout::File,
            &[300],
        );
    }
}

#[test]
fn decoding_on_all_cores_equals_decoding_as_it_comes() {
    let mut random = Rng::with_seed(6);
    let row = |step| Row {
        step,
        values: [("loss", true), ("lr", true), ("val_loss", step % 50 == 0)]
            .iter()
            .filter(|name| name.1)
            .map(|name| (name.0.to_owned(), random.f64()))
            .collect(),
    };
    let rows: Vec<_> = (1..=30_000).map(row).collect();
    for (name, write) in FORMATS.into_iter().filter(|(name, _)| !name.ends_with(".json")) {
        assert_eq!(assert_pieces_agree(name, &write(&rows), &Layout::File, &[100_000])["evaluations"], 600, "{name}");
    }
    // A header that changes in mid-file spoils the chunks that were decoded ahead under the old one.
    let swapped: Vec<_> = rows[15_000..]
        .iter()
        .map(|row| Row { step: row.step, values: row.values.iter().rev().cloned().collect() })
        .collect();
    let table = [writers::csv(&rows[..15_000]), writers::csv(&swapped)].concat();
    assert_eq!(
        assert_pieces_agree("log.csv", &table, &Layout::File, &[100_000]),
        assert_pieces_agree("log.csv", &writers::csv(&rows), &Layout::File, &[])
    );
}

/// A text field that is new on every row defeats the shortcuts for known shapes and for routine rows.
#[test]
fn shortcuts_change_nothing() {
    let mut random = Rng::with_seed(7);
    for round in 0..60 {
        let mut step = 0;
        let row = |_| {
            step = (step + [1, 1, 1, 1, 1, 1, 0, 2, -3][random.usize(..9)]).max(0);
            let position = [
                format!("\"step\": {step}"),
                format!("\"epoch\": {}", step / 4),
                format!("\"epoch\": {}, \"step\": {}", step / 4, step % 4),
                format!("\"epoch\": {}", f64::from(step) / if step < 30 { 1.0 } else { 1.25 }),
            ];
            let values = if round >= 30 && random.u8(..9) > 0 {
                format!("\"loss\": {}, \"val\": {{\"loss\": {}}}", random.f64(), random.u8(..4))
            } else if random.u8(..6) == 0 {
                format!("\"val\": {{\"loss\": {}}}", random.f64())
            } else {
                format!("\"loss\": {:e}, \"norm\": {}", random.f64(), random.f32())
            };
            format!("{}, {values}", position[round % 4])
        };
        let rows: Vec<String> = (0..200).map(row).collect();
        let plain = Folder::with(LOG, rows.iter().map(|row| format!("{{{row}}}\n")).collect::<String>());
        let odd = Folder::with(
            LOG,
            rows.iter().zip(0..).map(|(row, at)| format!("{{\"note{at}\": \"-\", {row}}}\n")).collect::<String>(),
        );
        let read = |folder: &Folder, needs| {
            essence(&Watcher::new(LogPath::file(folder.path(LOG)), &settings(3, false).needing(needs)))
        };
        assert_eq!(read(&plain, Needs::Everything), read(&odd, Needs::Everything));
        assert_eq!(read(&plain, Needs::Everything), read(&plain, Needs::Verdict));
        if round % 30 < 4 {
            assert_eq!(plain.run("export run.jsonl"), odd.run("export run.jsonl"));
        }
    }
}

#[test]
fn files_as_people_save_them() {
    let table: String = ["epoch,loss,val_loss\n".to_owned()]
        .into_iter()
        .chain(
            WORKED_EXAMPLE
                .iter()
                .zip(1..)
                .map(|(value, epoch)| format!("{epoch},{:.2},{value:.3}\n", 1.0 / f64::from(epoch))),
        )
        .collect();
    let lines = |change: &dyn Fn(&str) -> String| table.lines().map(|line| change(line) + "\n").collect::<String>();
    let jsonl = rows(1, &WORKED_EXAMPLE);
    let mut saved = vec![
        table.replace(',', ";"),
        table.replace(',', "\t"),
        table.replace(',', "   "),
        table.replace(',', ";").replace('.', ","),
        table.replace(',', "\t").replace('.', ","),
        table.replace(',', " ,  "),
        table.replace("epoch,loss,val_loss", "Epoch,Train Loss,Validation Loss"),
        table.replace("\n6,", "\nepoch,loss,val_loss\n6,"),
        format!("Results of run 7,,\n,,\n{table},,\n,,\n"),
        format!("sep=;\n{}", table.replace(',', ";")),
        format!("# {table}"),
        format!("{table}mean,0.3,0.1\n"),
        lines(&|line| format!("x,{line}")) + "Total,55,2.9,6.4\n",
        lines(&|line| format!("\"a note, on\ntwo lines\",{line}")).replacen("\"a note, on\ntwo lines\"", "note", 1),
        lines(&|line| format!("{line},,")),
        lines(&|line| format!("| {} |", line.replace(',', " | "))),
        lines(&|line| format!("\"{}\"", line.replace(',', "\",\"").replace('.', ","))),
        lines(&|line| format!("{line},\"a note, on\ntwo lines\"")).replacen("\"a note, on\ntwo lines\"", "note", 1),
        format!("[\n{}\n]", jsonl.trim_end().replace('\n', ",\n")),
        jsonl.replace(", ", ",\n  ").replace('{', "{\n  ").replace('}', "\n}"),
        jsonl.replace('\n', ",\n"),
        jsonl.replace('"', "'"),
    ];
    for clean in [&table, &jsonl] {
        saved.extend([
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            clean.replace('\n', "\n\n"),
            clean.trim_end().to_owned(),
            clean.to_uppercase(),
            format!("\u{feff}{clean}"),
        ]);
    }
    let mut files: Vec<_> = saved.into_iter().map(String::into_bytes).collect();
    files.extend(
        [u16::to_le_bytes, u16::to_be_bytes]
            .map(|bytes| format!("\u{feff}{table}").encode_utf16().flat_map(bytes).collect()),
    );
    files.push([b"R\xe9sultats\n", table.as_bytes()].concat());
    for file in files {
        println!("{}", file.escape_ascii());
        assert_has(&Folder::with("log", file).check("log --patience 3"), worked_verdict());
    }
}

#[test]
fn damage_in_a_binary_file_costs_only_that_part() {
    let mut events = writers::events(&worked_rows(), 1.7e9);
    // The length of the first record, whose payload is still sound, and the payload of a training row.
    let last = events.len() - writers::events(&worked_rows()[19..], 1.7e9).len();
    events[0] ^= 1;
    events[last - 6] ^= 1;
    let found = Folder::with("run/events.out.tfevents.1", events).check("run --patience 3");
    assert_has(&found, worked_verdict());
    assert_says(&found["notices"].to_string(), "1 row skipped");
}

#[test]
fn event_files_of_a_resumed_run_are_merged_by_time() {
    let file = |start, points: &[(u64, f64)]| {
        writers::events(
            &points
                .iter()
                .map(|&(step, value)| Row { step, values: vec![("loss".to_owned(), value)] })
                .collect::<Vec<_>>(),
            start,
        )
    };
    let folder =
        Folder::with("run/train/events.out.tfevents.1", file(1.7e9, &[(1, 0.9), (2, 0.8), (3, 0.7), (4, 0.6)]));
    folder.write("run/validation/events.out.tfevents.1", file(1.7e9, &[(1, 0.9), (2, 0.7), (3, 0.1), (4, 0.6)]));
    folder.write("run/train/events.out.tfevents.2", file(1.8e9, &[(3, 0.7)]));
    folder.write("run/validation/events.out.tfevents.2", file(1.8e9, &[(3, 0.8)]));
    assert_has(
        &folder.check("run"),
        json!({"metric": "validation/loss", "train_metric": "train/loss", "evaluations": 3, "best.step": 2}),
    );
}

#[test]
fn add_scalars_folders_are_the_lines_of_one_run() {
    let file = |value| {
        writers::events(
            &[1, 2].map(|step| Row { step, values: vec![("Training vs. Validation Loss".to_owned(), value)] }),
            1.7e9,
        )
    };
    let folder = Folder::with("run/events.out.tfevents.1", writers::events(&[], 0.0));
    folder.write("run/Training vs. Validation Loss_Training/events.out.tfevents.1", file(0.25));
    folder.write("run/Training vs. Validation Loss_Validation/events.out.tfevents.1", file(0.5));
    assert_has(&folder.check("run"), json!({"best.value": 0.5, "gap": 0.25}));
}

#[test]
fn the_newest_checkpoint_holds_the_history() {
    let folder = Folder::with("out/checkpoint-9/trainer_state.json", writers::document(&worked_rows()[..8]));
    folder.write("out/checkpoint-10/trainer_state.json", writers::document(&worked_rows()));
    assert_has(&folder.check("out --patience 3"), worked_verdict());
}

#[test]
fn a_pattern_reads_what_the_scanner_cannot() {
    let folder = Folder::with(
        "log",
        WORKED_EXAMPLE.iter().zip(1..).map(|(value, step)| format!("s{step}>>{value}\n")).collect::<String>(),
    );
    assert_has(&folder.check(r"log -p 3 --pattern 's(?P<step>\d+)>>(?P<val_loss>\S+)'"), worked_verdict());
}
