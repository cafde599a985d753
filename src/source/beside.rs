//! What the files beside a log say of its plan.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::format::Totals;

/// Ultralytics and YOLOv5 write `epochs: 100` there.
const SETTINGS: [&str; 2] = ["args.yaml", "opt.yaml"];
const LARGEST: u64 = 1 << 20;

pub fn totals(log: &Path) -> Totals {
    let epochs_in = |name: &&str| {
        let path = Some(log.with_file_name(name)).filter(|path| path.is_file())?;
        let mut lines = BufReader::new(File::open(path).ok()?.take(LARGEST)).lines().map_while(Result::ok);
        lines.find_map(|line| line.strip_prefix("epochs:")?.split('#').next()?.trim().parse::<u32>().ok())
    };
    let epochs = if log.ends_with("results.csv") { SETTINGS.iter().find_map(epochs_in) } else { None };
    Totals { epochs: epochs.filter(|&epochs| epochs > 0).map(f64::from), ..Totals::default() }
}
