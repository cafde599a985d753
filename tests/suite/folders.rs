//! Finding the logs in a folder: beside datasets, in large sweeps, and with or without file events.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use stopwatch_tui::limits;
use stopwatch_tui::monitor::{Moment, Monitor};
use stopwatch_tui::source::{Finder, FsWatcher, Layout, LogPath, would_find};

use crate::support::{Folder, WORKED_EXAMPLE, assert_says, rows, settings, until};

const LABEL: &str = "0 0.5 0.5 0.1 0.1\n";
/// Too many to be a sweep.
const DATASET: usize = limits::LOGS + 100;

type Namer = fn(usize) -> String;

/// A finder on a clock of its own, which gets only the events that a test gives it.
struct Search<'a> {
    folder: &'a Folder,
    finder: Finder,
    now: Instant,
    files_read: AtomicUsize,
    found: BTreeSet<String>,
}

fn is_log(path: &Path, files_read: &AtomicUsize) -> bool {
    files_read.fetch_add(1, Ordering::Relaxed);
    fs::read_to_string(path).is_ok_and(|text| text.contains("loss"))
}

impl<'a> Search<'a> {
    fn of(folder: &'a Folder) -> Self {
        let (now, files_read) = (Instant::now(), AtomicUsize::new(0));
        let mut finder = Finder::new(&folder.path(""), now);
        let found = finder.find_all(&|path| is_log(path, &files_read));
        let mut search = Self { folder, finder, now, files_read, found: BTreeSet::new() };
        search.note(found);
        search
    }

    fn note(&mut self, found: Vec<LogPath>) {
        for log in found {
            let name = log.path.strip_prefix(self.folder.path("")).unwrap().to_str().unwrap().replace('\\', "/");
            self.found.insert(match log.layout {
                Layout::Events => name + " events",
                Layout::Checkpoints => name + " checkpoints",
                _ => name,
            });
        }
    }

    fn work(&mut self, time: Duration) {
        self.now += time;
        let mut events = FsWatcher::new(drop);
        while self.finder.due() <= self.now {
            let is_log = |path: &Path| is_log(path, &self.files_read);
            let found = self.finder.find_more(self.now, Instant::now(), &is_log, &mut events);
            self.note(found);
        }
    }

    fn wait(&mut self, seconds: usize) {
        (0..seconds).for_each(|_| self.work(Duration::from_secs(1)));
    }

    fn has(&self, name: &str) -> bool {
        self.found.contains(name)
    }

    fn files_read(&self) -> usize {
        self.files_read.load(Ordering::Relaxed)
    }
}

fn start_run(folder: &Folder, name: &str) {
    folder.write(name, rows(1, &WORKED_EXAMPLE[..2]));
}

#[test]
fn no_dataset_hides_a_run_or_delays_it() {
    let datasets: [Namer; 5] = [
        |n| format!("data/{n}.jpg"),
        |n| format!("data/{n}.txt"),
        |n| format!("data/{n:x}/label.json"),
        |n| format!("data/{}/{n}.csv", ["cat", "dog", "owl", "eel", "ant"][n % 5]),
        |n| {
            format!(
                "data/{}.json",
                std::iter::repeat_with(fastrand::alphanumeric).take(8).collect::<String>() + &n.to_string()
            )
        },
    ];
    for name in datasets {
        let folder = Folder::new();
        start_run(&folder, "runs/a/1.csv");
        let mut early = Search::of(&folder);
        (0..DATASET).for_each(|n| folder.write(&name(n), LABEL));
        start_run(&folder, "data/history.csv");
        early.wait(1);
        let mut late = Search::of(&folder);
        for log in ["runs/b/deep/1.txt", "data/metrics.json"] {
            start_run(&folder, log);
        }
        for search in [&mut early, &mut late] {
            search.wait(2);
            let logs = ["runs/a/1.csv", "data/history.csv", "runs/b/deep/1.txt", "data/metrics.json"];
            assert!(logs.iter().all(|log| search.has(log)) && search.found.len() < 20, "{:?}", search.found);
        }
    }
}

#[test]
fn only_a_sample_of_a_dataset_is_read() {
    let datasets: [(usize, Namer); 3] = [
        (DATASET, |n| format!("{n}.txt")),
        (DATASET, |n| format!("{n}/label.json")),
        (300 * 100, |n| format!("n{}/{n}.txt", n / 100)),
    ];
    for (files, name) in datasets {
        let folder = Folder::new();
        (0..files).for_each(|n| folder.write(&name(n), LABEL));
        let mut search = Search::of(&folder);
        search.wait(60);
        assert!(search.found.is_empty() && search.files_read() < 200, "{}: {}", name(0), search.files_read());
    }
}

#[test]
fn a_log_that_is_named_like_the_data_is_found_once_it_grows() {
    let folder = Folder::new();
    (0..DATASET).for_each(|n| folder.write(&format!("{n}.txt"), LABEL));
    let mut search = Search::of(&folder);
    start_run(&folder, "777.txt");
    search.finder.hear(&folder.path("777.txt"));
    search.wait(2);
    assert_eq!(Vec::from_iter(&search.found), ["777.txt"]);
}

#[test]
fn a_sweep_that_was_laid_out_beforehand_loses_no_run_without_events() {
    let sweeps: [fn(usize) -> _; 2] =
        [|n| (format!("{n}.csv"), format!("{n}.csv")), |n| (format!("{n}/a.yaml"), format!("{n}/a.csv"))];
    for names in sweeps {
        let folder = Folder::new();
        (0..limits::LOGS).for_each(|n| folder.write(&names(n).0, "epoch\n"));
        start_run(&folder, &names(4321).1);
        let mut search = Search::of(&folder);
        assert!(search.has(&names(4321).1));
        search.wait(3);
        (0..limits::LOGS).for_each(|n| start_run(&folder, &names(n).1));
        search.wait(190);
        assert_eq!(search.found.len(), limits::LOGS);
    }
}

#[test]
fn a_sweep_is_not_read_twice_and_what_lies_beside_its_logs_does_not_count() {
    let folder = Folder::with("notes.txt", LABEL);
    (0..limits::LOGS).for_each(|n| start_run(&folder, &format!("slurm-{n}.out")));
    assert!(Search::of(&folder).files_read() < 10);
    (0..limits::LOGS).for_each(|n| folder.write(&format!("slurm-{n}.err"), "warning\n"));
    let (status, out, error) = folder.run("check --json .");
    assert_eq!((status, out.lines().count()), (0, limits::LOGS), "{error}");
}

#[test]
fn layouts_that_take_shape_while_watching_are_found() {
    let folder = Folder::new();
    for name in ["tb/train", "hf/checkpoint-5", "again"] {
        fs::create_dir_all(folder.path(name)).unwrap();
    }
    let mut search = Search::of(&folder);
    search.wait(5);
    fs::remove_dir(folder.path("again")).unwrap();
    search.wait(5);
    for name in ["tb/train/events.out.tfevents.1", "hf/checkpoint-5/trainer_state.json", "again/a.csv"] {
        start_run(&folder, name);
    }
    search.wait(2);
    assert_eq!(Vec::from_iter(&search.found), ["again/a.csv", "hf checkpoints", "tb events"]);
}

#[test]
fn our_own_files_are_no_logs_and_prompt_no_search() {
    let folder = Folder::new();
    let mut search = Search::of(&folder);
    search.wait(1);
    let due = search.finder.due();
    for name in ["a.guard", "a.guard.json", "a.jsonl.stop", ".draft.json"] {
        start_run(&folder, name);
        search.finder.hear(&folder.path(name));
    }
    assert_eq!(search.finder.due(), due);
    start_run(&folder, "a.csv");
    search.finder.hear(&folder.path("a.csv"));
    search.work(Duration::from_millis(1));
    assert_eq!(Vec::from_iter(&search.found), ["a.csv"]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_event_in_a_nested_folder_finds_a_run_before_the_next_round() {
    let folder = Folder::with("a/b/c/notes.md", "");
    let mut monitor = Monitor::open(&[folder.path("")], settings(3, false)).unwrap();
    let mut now = Moment::now();
    (0..10).for_each(|_| _ = monitor.poll(now));
    start_run(&folder, "a/b/c/log.jsonl");
    // The clock all but stands still, so no round comes.
    until("the run", || {
        now = now + Duration::from_micros(1);
        monitor.poll(now);
        monitor.shown().count() == 1
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_new_watch_does_not_wait_for_a_flood_of_events_to_end() {
    use std::sync::{Arc, Mutex, mpsc};
    let folder = Folder::with("other/notes.md", "");
    // While the gate is held, the watcher's thread cannot get to the end of its events.
    let (gate, (sender, calls)) = (Arc::new(Mutex::new(())), mpsc::channel());
    let (held, shared) = (gate.lock().unwrap(), gate.clone());
    let mut events = FsWatcher::new(move |path| {
        if path.is_some() {
            _ = sender.send(());
            drop(shared.lock());
        }
    });
    until("the first watch", || events.watch(&folder.path("")));
    folder.write("a.jpg", "");
    calls.recv().unwrap();
    assert!(!events.watch(&folder.path("other")));
    drop(held);
    until("the second watch", || events.watch(&folder.path("other")));
}

#[test]
fn a_log_that_is_left_out_for_the_limit_is_named() {
    let folder = Folder::new();
    (0..limits::LOGS).for_each(|n| start_run(&folder, &format!("{n}.jsonl")));
    let mut monitor = Monitor::open(&[folder.path("")], settings(3, false)).unwrap();
    monitor.catch_up();
    (0..3).for_each(|n| start_run(&folder, &format!("late-{n}.jsonl")));
    let mut told = String::new();
    until("the warning", || {
        monitor.poll(Moment::now());
        told.extend(monitor.take_events().iter().map(|(_, event)| event.to_string()));
        !told.is_empty()
    });
    assert_says(&told, &format!("NOT WATCHED: {}", folder.path("late-").display()));
}

#[test]
fn would_find_agrees_with_the_search() {
    let deep = |levels| "d/".repeat(levels) + "a.csv";
    let found = ["a.jsonl", "lr0.1/a.csv", &deep(limits::FOLDER_DEPTH)].map(str::to_owned);
    let others = ["a.pt", "config.json", ".a.csv", ".x/a.csv", "media/a.csv", "checkpoint-1/a.csv", "a.guard.json"];
    let folder = Folder::new();
    let names: Vec<_> =
        found.iter().cloned().chain(others.map(str::to_owned)).chain([deep(limits::FOLDER_DEPTH + 1)]).collect();
    names.iter().for_each(|name| start_run(&folder, name));
    let search = Search::of(&folder);
    for name in &names {
        let expected = found.contains(name);
        assert_eq!(
            (search.has(name), would_find(&folder.path(""), &folder.path(name))),
            (expected, expected),
            "{name}"
        );
    }
    let logs = ["runs", "./runs/lr0.001", "runs/media", "runs/../a.csv", "runs2/a.csv"].map(PathBuf::from);
    assert_eq!(logs.map(|log| would_find(Path::new("runs"), &log)), [true, true, false, false, false]);
}
