//! The real binary in a 160x48 pseudo-terminal.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use stopwatch_tui::text;

use crate::support::terminal::Terminal;
use crate::support::{Folder, LOG, STOP};
use crate::{inputs, reading};

const SIZE: (u16, u16) = (160, 48);
/// Longer than the cap on redraws, so that each trial starts at rest.
const REST: Duration = Duration::from_millis(130);

pub fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

pub fn spread(mut times: Vec<f64>) -> String {
    times.sort_by(f64::total_cmp);
    format!("median {:5.2} ms, worst {:5.2} ms", times[times.len() / 2], times[times.len() - 1])
}

pub fn open(folder: &Folder, arguments: &str, words: &str) -> (Terminal, f64) {
    let start = Instant::now();
    let mut terminal = Terminal::start(folder.command(arguments), SIZE);
    terminal.wait_for(words);
    let loaded = milliseconds(start);
    while terminal.read() {}
    (terminal, loaded)
}

fn step(number: usize) -> String {
    format!("step {}", text::position(number as f64))
}

/// From each key to the first bytes of the frame that it causes; a frame is written in one piece.
pub fn time_keys(terminal: &mut Terminal, keys: &str) -> String {
    let time = |key: char| {
        let start = Instant::now();
        let sent = terminal.bytes.len();
        terminal.press(&key.to_string());
        terminal.until("a frame", |terminal| terminal.bytes.len() > sent);
        let time = milliseconds(start);
        while terminal.read() {}
        (time, key)
    };
    let times: Vec<_> = keys.chars().map(time).collect();
    let slowest = times.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1;
    format!("{} ({slowest:?})", spread(times.into_iter().map(|(time, _)| time).collect()))
}

const CHART_KEYS: &str = "hhhl+++++HHL--0]]][[[yyffxxmljk\rm/lo\rmwjjwiitt??e1\x7f7\raarsn";

pub fn keys() {
    let logs: [(&str, inputs::Shape, usize); 4] = [
        ("1k rows", inputs::plain, 1000),
        ("10M rows", inputs::plain, 10_000_000),
        ("10M evaluations", inputs::always_evaluated, 10_000_000),
        ("1,000 series", inputs::thousand_series, 5000),
    ];
    for (name, shape, rows) in logs {
        let folder = Folder::with(LOG, inputs::json_lines(shape, rows));
        let (mut terminal, loaded) = open(&folder, LOG, &step(rows));
        println!("  {name:<18} on screen in {loaded:5.0} ms; keys: {}", time_keys(&mut terminal, CHART_KEYS));
        if rows > 1_000_000 {
            let mut terminal = Terminal::start(folder.command(LOG), SIZE);
            terminal.wait_for("loading");
            let start = Instant::now();
            terminal.press_for("?", "this help");
            println!("  {:<18} a key while loading: {:.1} ms", "", milliseconds(start));
        }
    }
    let folder = reading::sweep(500, 1000);
    let (mut terminal, loaded) = open(&folder, "runs", "500 recent");
    println!(
        "  {:<18} on screen in {loaded:5.0} ms; keys: {}",
        "500 runs",
        time_keys(&mut terminal, "jjj j nnNGgvvvvvV/12\rh+y\r\t\tt")
    );
}

pub fn live() {
    for rows in [10, 1_000_000, 10_000_000] {
        let folder = Folder::with(LOG, inputs::json_lines(inputs::always_evaluated, rows));
        let (mut terminal, _) = open(&folder, "run.jsonl --patience 1", &step(rows));
        let (mut shown, mut stopped, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        for trial in 0..21 {
            let next = rows + trial + 1;
            sleep(REST);
            while terminal.read() {}
            let (sent, start) = (terminal.bytes.len(), Instant::now());
            folder.append(LOG, format!("{{\"step\": {next}, \"loss\": 0.5}}\n"));
            terminal.wait_for(&step(next));
            shown.push(milliseconds(start));
            sleep(REST);
            while terminal.read() {}
            sizes.push(terminal.bytes.len() - sent);
        }
        // Apart from those, since a stop that comes and goes redraws the chart.
        for trial in 21..42 {
            while terminal.read() {}
            let start = Instant::now();
            folder.append(LOG, format!("{{\"step\": {}, \"val_loss\": 0.9}}\n", rows + trial + 1));
            while !folder.has(STOP) {
                std::thread::yield_now();
            }
            stopped.push(milliseconds(start));
            sleep(REST);
            folder.remove(STOP);
            sleep(REST);
        }
        sizes.sort_unstable();
        println!(
            "  {:>10} rows: line to screen {}, {} bytes; line to stop file {}",
            text::position(rows as f64),
            spread(shown),
            sizes[sizes.len() / 2],
            spread(stopped)
        );
    }
    flood();
}

/// A trainer that writes 100,000 rows a second, each with a write of its own.
fn flood() {
    let folder = Folder::with(LOG, inputs::json_lines(inputs::plain, 1000));
    let (mut terminal, _) = open(&folder, LOG, &step(1000));
    let (is_over, written, start) = (AtomicBool::new(false), AtomicUsize::new(1000), Instant::now());
    let mut times = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut log = std::fs::File::options().append(true).open(folder.path(LOG)).unwrap();
            while !is_over.load(Ordering::Relaxed) {
                while written.load(Ordering::Relaxed) < 1000 + start.elapsed().as_micros() as usize / 10 {
                    let step = written.fetch_add(1, Ordering::Relaxed) + 1;
                    std::io::Write::write_all(
                        &mut log,
                        format!("{{\"step\": {step}, \"loss\": {}}}\n", fastrand::f64()).as_bytes(),
                    )
                    .unwrap();
                }
                sleep(Duration::from_micros(200));
            }
        });
        terminal.until("three seconds", |_| start.elapsed().as_secs() >= 3);
        print!("  100,000 rows a second: {} bytes a second to the terminal", terminal.bytes.len() / 3);
        for (key, words) in [("?", "this help"), ("?", "still improving?")].repeat(10) {
            let pressed = Instant::now();
            terminal.press_for(key, words);
            times.push(milliseconds(pressed));
            terminal.until("a rest", |_| pressed.elapsed() > REST);
        }
        is_over.store(true, Ordering::Relaxed);
    });
    let end = Instant::now();
    terminal.wait_for(&step(written.into_inner()));
    println!("; keys {}; last row shown after {:.0} ms", spread(times), milliseconds(end));
}
