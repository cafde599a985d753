//! Commands that read a log and exit, from launch to exit.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::inputs;
use crate::support::writers::{self, FORMATS};
use crate::support::{Folder, LOG};

const ROWS: usize = 1_000_000;

/// In milliseconds.
pub fn median(count: usize, once: impl FnMut() -> Duration) -> f64 {
    let mut times: Vec<_> = std::iter::repeat_with(once).take(count).collect();
    times.sort();
    times[count / 2].as_secs_f64() * 1e3
}

/// The median of five runs.
pub fn time(folder: &Folder, arguments: &str) -> f64 {
    median(5, || {
        let start = Instant::now();
        assert!(folder.command(arguments).stdout(Stdio::null()).status().unwrap().success(), "{arguments}");
        start.elapsed()
    })
}

/// `plot` converts every value, which `check` does not.
pub fn formats() {
    let rows = inputs::rows(ROWS);
    let values: usize = rows.iter().map(|row| row.values.len()).sum();
    let report = |name: &str, folder: &Folder, log: &str| {
        let (check, plot) =
            (time(folder, &format!("check {log} --json")), time(folder, &format!("plot {log} -o out.svg")));
        println!(
            "  {name:<28} check {check:6.0} ms   plot {plot:6.0} ms   {:5.0} ns a value",
            plot * 1e6 / values as f64
        );
    };
    for (name, write) in FORMATS {
        report(name, &Folder::with(name, write(&rows)), name);
    }
    let store = Folder::with("run/meta.yaml", "");
    ["loss", "lr", "grad_norm", "val_loss"]
        .into_iter()
        .for_each(|name| store.write(&format!("run/metrics/{name}"), writers::mlflow(&rows, name)));
    report("MLflow", &store, "run");
}

/// With `KEEP_LOGS` set to a folder, the logs are left there for other readers to be timed on.
pub fn shapes() {
    for (name, shape, rows) in inputs::SHAPES {
        let folder = Folder::with(LOG, inputs::json_lines(shape, rows));
        println!(
            "  {name:<28} check {:6.0} ms   plot {:6.0} ms",
            time(&folder, "check run.jsonl --json"),
            time(&folder, "plot run.jsonl -o out.svg")
        );
        if let Some(kept) = std::env::var_os("KEEP_LOGS") {
            std::fs::copy(folder.path(LOG), std::path::Path::new(&kept).join(format!("{name}.jsonl"))).unwrap();
        }
    }
}

pub fn sweep(runs: usize, rows: usize) -> Folder {
    let (folder, log) = (Folder::new(), inputs::json_lines(inputs::always_evaluated, rows));
    (0..runs)
        .for_each(|run| folder.write(&format!("runs/{run}/{LOG}"), log.replace(": 0.", &format!(": {}.", run % 9))));
    folder
}

/// Time and peak memory at a usual size and at ten times that.
pub fn growth() {
    let measure = |folder: &Folder, log: &str| {
        let mut peak = std::process::Command::new("time");
        peak.args(["-f", "%M", crate::support::BINARY, "plot", log, "-o", "out.svg"]).current_dir(folder.path(""));
        let kibibytes =
            peak.output().ok().and_then(|output| String::from_utf8_lossy(&output.stderr).trim().parse().ok());
        format!(
            "{:6.0} ms {:5.0} MiB",
            time(folder, &format!("plot {log} -o out.svg")),
            kibibytes.unwrap_or(f64::NAN) / 1024.0
        )
    };
    for (name, shape, rows) in inputs::SHAPES {
        let [usual, large] =
            [rows, 10 * rows].map(|rows| measure(&Folder::with(LOG, inputs::json_lines(shape, rows)), LOG));
        println!("  {name:<28} {usual}   at 10x {large}");
    }
    let [usual, large] = [500, 5000].map(|runs| measure(&sweep(runs, 1000), "runs"));
    println!("  {:<28} {usual}   at 10x {large}", "500 runs");
}

pub fn commands() {
    let [small, large] = [1000, ROWS].map(|rows| Folder::with(LOG, inputs::json_lines(inputs::always_evaluated, rows)));
    for command in [
        "check",
        "check --json",
        "check --auto",
        "whatif",
        "whatif --json",
        "plot -o out.svg",
        "plot -o out.png",
        "export",
    ] {
        let arguments = format!("{command} {LOG}");
        println!(
            "  {command:<28} 1k evaluations {:6.1} ms   1M {:6.0} ms",
            time(&small, &arguments),
            time(&large, &arguments)
        );
    }
    let runs = sweep(500, 1000);
    for command in ["check", "whatif"] {
        println!("  {command:<28} 500 runs of 1k {:6.0} ms", time(&runs, &format!("{command} runs")));
    }
}
