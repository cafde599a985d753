//! What particular loggers do that a plain table does not.

use serde_json::json;

use crate::support::writers::{self, Row, message};
use crate::support::{Folder, LOG, WORKED_EXAMPLE, assert_has, frames};

#[test]
fn a_row_counts_whatever_its_text_holds() {
    for text in [r"caf\udce9.jpg", "a\ttab", r"\ud83d\ude00 \ud83d"] {
        let rows = [0.9, 0.1, 0.5].into_iter().zip(1..).map(|(value, epoch)| {
            format!(
                "{{\"epoch\": {epoch}, \"val_loss\": {value}, \"{0}\": \"{0}\"}}",
                if epoch == 2 { text } else { "a" }
            )
        });
        let rows: Vec<_> = rows.collect();
        for log in [rows.join("\n"), format!("[{}]", rows.join(",\n"))] {
            assert_has(&Folder::with(LOG, log).check(LOG), json!({"evaluations": 3, "best.epoch": 2}));
        }
    }
}

#[test]
fn tensorboard_scalars_come_in_every_numeric_type() {
    let packed = |field: u64, number: u64| {
        let mut bytes = Vec::new();
        prost::encoding::encode_varint(number, &mut bytes);
        message(field, &bytes)
    };
    for (dtype, content, expected) in [
        (19, message(4, &0xD240_u16.to_le_bytes()), json!(-50)),
        (19, packed(13, 0x3800), json!(0.5)),
        (19, packed(13, 0.5_f32.to_bits().into()), json!(0.5)),
        (14, packed(13, 0x4248), json!(50)),
        (3, packed(7, -50_i64 as u64), json!(-50)),
        (6, message(4, &[0xCE]), json!(-50)),
        (4, message(4, &[0xCE]), json!(206)),
        (9, packed(10, 50), json!(50)),
        (2, message(6, &0.25_f64.to_le_bytes()), json!(0.25)),
        (3, message(7, &[1, 2]), json!(null)),
        (7, message(8, b"text"), json!(null)),
    ] {
        let value = |tag: &[u8], rest: &[u8]| message(1, &[&message(1, tag)[..], rest].concat());
        let tensor = value(b"val_loss", &message(8, &[&[0x08, dtype][..], &content].concat()));
        let event = message(5, &[value(b"loss", &[0x15, 0, 0, 0, 0]), tensor].concat());
        let found = Folder::with("events.tfevents", frames::tfrecord(&event)).check("events.tfevents");
        assert_has(&found, json!({"best.value": expected}));
    }
}

#[test]
fn a_wandb_run_that_exits_with_an_error_has_not_ended() {
    for (exit, status) in [(&[][..], 0), (&[0x08, 1], 1)] {
        let mut file = frames::WANDB_HEADER.to_vec();
        let item = [message(2, b"val_loss"), message(16, b"0.5")].concat();
        frames::append_wandb(&mut file, &message(2, &message(1, &item)));
        let folder = Folder::with("run.wandb", &file);
        let mut guard = folder.guard("run.wandb -p 3 --timeout 3");
        let length = file.len();
        frames::append_wandb(&mut file, &message(18, exit));
        folder.append("run.wandb", &file[length..]);
        assert_eq!(guard.status(), status, "{}", guard.output());
    }
}

fn evaluations(values: &[f64]) -> Vec<Row> {
    let row = |(&value, step): (&f64, u64)| Row {
        step,
        values: vec![("loss".to_owned(), 1.0 / (step + 1) as f64), ("val_loss".to_owned(), value)],
    };
    values.iter().zip(0..).map(row).collect()
}

#[test]
fn a_result_stored_without_a_step_is_no_new_run() {
    let (training, result) = (evaluations(&WORKED_EXAMPLE), evaluations(&[0.49]));
    let folder = Folder::with("board/events.out.tfevents.1.host", writers::events(&training, 1.7e9));
    folder.write("board/events.out.tfevents.2.host", writers::events(&result, 1.8e9));
    folder.write("flow/meta.yaml", "status: 3\n");
    for name in ["loss", "val_loss"] {
        let last = String::from_utf8(writers::mlflow(&result, name)).unwrap().replacen("17", "18", 1);
        folder.write(&format!("flow/metrics/{name}"), [writers::mlflow(&training, name), last.into()].concat());
    }
    for log in ["board", "flow"] {
        assert_has(&folder.check(log), json!({"evaluations": 10, "best.step": 4, "runs.length": 1}));
    }
}

#[test]
fn mlflow_repeats_its_first_rows_whenever_a_model_is_logged() {
    let (folder, rows) = (Folder::with("run/meta.yaml", "status: 1\n"), evaluations(&[0.9, 0.8, 0.7, 0.6, 0.5]));
    for name in ["loss", "val_loss"] {
        let with_repeats = |at: usize| {
            [writers::mlflow(&rows[at..=at], name), writers::mlflow(&rows[..1], name).repeat(1 << at)].concat()
        };
        folder.write(&format!("run/metrics/{name}"), (0..rows.len()).flat_map(with_repeats).collect::<Vec<_>>());
    }
    assert_has(
        &folder.check("run -p 2"),
        json!({"evaluations": 5, "best.step": 4, "runs.length": 1, "tripped": false}),
    );
}

#[test]
fn tensorboard_s_purge_step_abandons_what_follows_it() {
    let folder = Folder::with("log/events.out.tfevents.1.host", writers::events(&evaluations(&WORKED_EXAMPLE), 1.7e9));
    let start = [&[0x09][..], &1.8e9_f64.to_le_bytes(), &[0x10, 6], &message(7, &[0x08, 1])].concat();
    folder.write("log/events.out.tfevents.2.host", frames::tfrecord(&start));
    assert_has(&folder.check("log -p 3"), json!({"evaluations": 6, "tripped": false}));
}

#[test]
fn the_state_that_transformers_wrote_last_is_the_run_s() {
    for older in ["out/checkpoint-9000", "out"] {
        let folder = Folder::with(&format!("{older}/trainer_state.json"), writers::document(&evaluations(&[0.3, 0.2])));
        let file = std::fs::File::open(folder.path(&format!("{older}/trainer_state.json"))).unwrap();
        file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(3600)).unwrap();
        let newer = if older == "out" { "out/checkpoint-10" } else { "out" };
        folder.write(&format!("{newer}/trainer_state.json"), writers::document(&evaluations(&WORKED_EXAMPLE)));
        assert_has(&folder.check("out"), json!({"evaluations": 10}));
    }
}

#[test]
fn a_training_row_may_carry_its_runtime() {
    let log = crate::support::rows(1, &[0.9, 0.8]).replace("\"val_loss\"", "\"train_runtime\": 2.5, \"eval_loss\"");
    assert_has(&Folder::with(LOG, log).check(LOG), json!({"train_metric": "loss", "evaluations": 2}));
}
