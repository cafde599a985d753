//! What particular loggers do that a plain table does not.

use serde_json::json;

use crate::support::{Folder, LOG, assert_has};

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
