//! Real files, the real binary and real terminals.

pub mod frames;
pub mod server;
pub mod sweeps;
#[cfg(unix)]
pub mod terminal;
pub mod trackers;
pub mod writers;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use stopwatch_tui::control;
use stopwatch_tui::monitor::{Moment, Origin, Settings, Status, Watch};
use stopwatch_tui::rule::RuleOptions;
use stopwatch_tui::source::LogPath;

pub const BINARY: &str = env!("CARGO_BIN_EXE_stopwatch-tui");
pub const LOG: &str = "run.jsonl";
pub const RECORD: &str = "run.jsonl.guard";
pub const STOP: &str = "run.jsonl.stop";
/// Patience 3 stops this at epoch 8, and keeps epoch 5.
pub const WORKED_EXAMPLE: [f64; 10] = [1.05, 0.78, 0.60, 0.52, 0.50, 0.51, 0.54, 0.58, 0.63, 0.69];

/// Only a bound on hangs: no test depends on being quick.
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// JSON lines with these validation losses, from epoch `first` on.
pub fn rows(first: usize, values: &[f64]) -> String {
    values
        .iter()
        .zip(first..)
        .map(|(value, epoch)| {
            format!("{{\"epoch\": {epoch}, \"loss\": {}, \"val_loss\": {value}}}\n", 1.0 / epoch as f64)
        })
        .collect()
}

/// Holds dotted paths such as `stop.best.epoch` against `expected`, numbers to within `tolerance`.
pub fn differences(found: &Value, expected: &Value, tolerance: f64) -> Vec<String> {
    let differs = |(path, want): (&String, &Value)| {
        let got = path.split('.').fold(found.clone(), |value, key| match (value.as_array(), key.parse::<usize>()) {
            (Some(items), Ok(at)) => items.get(at).cloned().unwrap_or_default(),
            (Some(items), _) => items.len().into(),
            _ => value[key].clone(),
        });
        let agrees = got
            .as_f64()
            .zip(want.as_f64())
            .map_or(got == *want, |(got, want)| (got - want).abs() <= tolerance * want.abs());
        (!agrees).then(|| format!("{path} is {got}, not {want}"))
    };
    expected.as_object().unwrap().iter().filter_map(differs).collect()
}

#[track_caller]
pub fn assert_has(found: &Value, expected: Value) {
    assert_eq!(differences(found, &expected, 1e-6), Vec::<String>::new(), "in {found}");
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in:\n{text}");
}

pub fn settings(patience: i64, arm: bool) -> Settings {
    let rule = RuleOptions { patience: Some(patience), ..RuleOptions::default() }.resolve().unwrap();
    Settings { arm, ..Settings::new(control::Policy { rule, overrides: Default::default() }) }
}

/// A watch that is polled by hand, on a clock that the test moves.
pub struct Watcher {
    watch: Watch,
    now: Moment,
}

impl Watcher {
    pub fn new(place: LogPath, settings: &Settings) -> Self {
        Self::arriving(place, settings, Origin::Named)
    }

    pub fn arriving(place: LogPath, settings: &Settings, origin: Origin) -> Self {
        Self::of(Watch::new(place, settings, origin, Moment::now()))
    }

    pub fn of(watch: Watch) -> Self {
        let mut watcher = Self { watch, now: Moment::now() };
        watcher.poll();
        watcher
    }

    pub fn status(&self) -> Status<'_> {
        self.watch.status(self.now)
    }

    pub fn send(&mut self, command: control::Command) {
        self.watch.send(command, self.now).unwrap();
    }

    /// All that it has had to tell, a line each.
    pub fn told(&self) -> String {
        self.status().journal().map(|entry| format!("{}\n", entry.event)).collect()
    }

    pub fn poll_after(&mut self, time: Duration) {
        self.now = self.now + time;
        self.watch.poll(self.now, None);
    }

    /// Now and a minute on, when whatever was settling has settled.
    pub fn poll(&mut self) {
        self.poll_after(Duration::from_secs(60));
        self.poll_after(Duration::from_secs(60));
    }

    pub fn report(&self) -> Value {
        let mut json = Vec::new();
        stopwatch_tui::report::json::write(&mut json, self.status()).unwrap();
        serde_json::from_slice(&json).unwrap()
    }
}

#[cfg(unix)]
static HEED_SIGNALS: std::sync::Once = std::sync::Once::new();

/// Under `&` or `nohup` these are ignored, and every child would inherit that.
#[cfg(unix)]
fn heed_signals() {
    use nix::sys::signal::{SigHandler, Signal, signal};
    for ignored in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGHUP] {
        // SAFETY: the default action runs no code of ours.
        unsafe { signal(ignored, SigHandler::SigDfl) }.unwrap();
    }
}

/// A working directory with nothing else in it.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        #[cfg(unix)]
        HEED_SIGNALS.call_once(heed_signals);
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, content);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(self.0.path())
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn append(&self, name: &str, content: impl AsRef<[u8]>) {
        File::options().append(true).create(true).open(self.path(name)).unwrap().write_all(content.as_ref()).unwrap();
    }

    /// Puts a new file in its place, as rsync does.
    pub fn replace(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write(".draft", content);
        self.rename(".draft", name);
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn json(&self, name: &str) -> Value {
        until(name, || self.has(name));
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn watcher(&self, name: &str, patience: i64) -> Watcher {
        Watcher::new(LogPath::file(self.path(name)), &settings(patience, true))
    }

    /// `arguments` are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// Returns the exit status, standard output and standard error.
    pub fn run(&self, arguments: &str) -> (i32, String, String) {
        outcome(self.command(arguments).output().unwrap())
    }

    #[track_caller]
    pub fn check(&self, arguments: &str) -> Value {
        let (status, out, error) = self.run(&format!("check --json {arguments}"));
        assert_eq!(status, 0, "{error}");
        serde_json::from_str(&out).unwrap()
    }

    pub fn start(&self, mut command: Command) -> Job {
        let output = tempfile::NamedTempFile::new().unwrap();
        let file = File::options().append(true).open(output.path()).unwrap();
        Job {
            child: command.current_dir(self.0.path()).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(),
            output,
        }
    }

    /// Returns once it has caught up.
    pub fn guard(&self, arguments: &str) -> Job {
        let job = self.start(self.command(&format!("guard {arguments}")));
        job.wait_for("watching");
        job
    }
}

/// As a shell reports it.
pub fn code(status: std::process::ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap()
}

pub fn outcome(output: Output) -> (i32, String, String) {
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (code(output.status), text(output.stdout), text(output.stderr))
}

/// A process that is killed when the test ends.
pub struct Job {
    pub child: Child,
    output: tempfile::NamedTempFile,
}

impl Job {
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).unwrap()).into_owned()
    }

    pub fn wait_for(&self, words: &str) {
        let found =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| until(words, || self.output().contains(words))));
        assert!(found.is_ok(), "the output was:\n{}", self.output());
    }

    pub fn status(&mut self) -> i32 {
        until("the process to exit", || self.child.try_wait().unwrap().is_some());
        code(self.child.wait().unwrap())
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// A trainer in shell that logs the worked example. After epoch 8 it waits for a stop, so that the
/// test holds however slow the machine is.
pub const TRAINER: &str = r#"
log=${STOPWATCH_LOG:-run.jsonl}; stop=${STOPWATCH_STOP_FILE:-$log.stop}; epoch=0
rm -f "$stop"
for value in 1.05 0.78 0.60 0.52 0.50 0.51 0.54 0.58; do
    epoch=$((epoch + 1))
    [ $epoch = 8 ] && [ -n "$PAUSE" ] && for _ in $(seq 3000); do [ -e "$PAUSE" ] && break; sleep 0.02; done
    echo "{\"epoch\": $epoch, \"loss\": 0.$((99 - epoch * 9)), \"val_loss\": $value}" >> "$log"
    echo "trained epoch $epoch"
    sleep 0.02
    [ -e "$stop" ] && break
done
for _ in $(seq 3000); do [ -e "$stop" ] && break; sleep 0.02; done
echo '{"event": "stopped"}' >> "$log"
echo "left after epoch $epoch" | tee left
exit ${STATUS:-0}
"#;
