//! What particular loggers do that a plain table does not.

use serde_json::json;

use crate::support::writers::message;
use crate::support::{Folder, LOG, assert_has, frames};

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
