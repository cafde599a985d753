//! Looks for the checkpoints of a trainer that only prints, on a thread of its own, as a disk may be slow.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use crate::source::saves::{self, Kind, Saves};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// It pauses for so many times what a search took, and for this share of the time that it has searched in vain.
const REST: u32 = 300;
const BACK_OFF: u32 = 10;
/// Lightning's files hold nothing to compare with a log, so they count only if it has printed this.
const LIGHTNING_GREETING: &[u8] = b"GPU available: ";
const GREETING_BYTES: u64 = 1 << 20;

pub struct Scout {
    roots: Vec<PathBuf>,
    since: SystemTime,
    findings: Option<Receiver<Vec<PathBuf>>>,
}

impl Scout {
    /// Call before the command starts. It searches the working directory, and the paths in the arguments.
    pub fn new(command: &[OsString]) -> Self {
        let paths = command.iter().filter_map(|word| Some(PathBuf::from(word.to_str()?.rsplit('=').next()?)));
        let roots = paths.filter(|path| path.components().count() > 1).chain([PathBuf::from(".")]).collect();
        Self { roots, since: SystemTime::now(), findings: None }
    }

    /// The folders that the latest search found, if it found any. The first call begins the searching.
    pub fn findings(&mut self, output: &Path) -> Option<Vec<PathBuf>> {
        let findings = self.findings.get_or_insert_with(|| {
            let (sender, findings) = mpsc::channel();
            let (roots, since, output) = (self.roots.clone(), self.since, output.to_owned());
            thread::spawn(move || {
                let began = Instant::now();
                loop {
                    let start = Instant::now();
                    if sender.send(search(&roots, since, &output)).is_err() {
                        return;
                    }
                    thread::sleep(SHORTEST_PAUSE.max(start.elapsed() * REST).max(began.elapsed() / BACK_OFF));
                }
            });
            findings
        });
        findings.try_iter().last().filter(|folders| !folders.is_empty())
    }

    /// When the trainer has exited, and nothing waits any more.
    pub fn last_findings(self, output: &Path) -> Vec<PathBuf> {
        search(&self.roots, self.since, output)
    }
}

fn search(roots: &[PathBuf], since: SystemTime, output: &Path) -> Vec<PathBuf> {
    let may_be_ours = |folder: &PathBuf| {
        let mut saves = Saves::new(folder.clone());
        saves.refresh();
        let mut head = Vec::new();
        let _ = File::open(output).and_then(|file| file.take(GREETING_BYTES).read_to_end(&mut head));
        let is_lightning = memchr::memmem::find(&head, LIGHTNING_GREETING).is_some();
        is_lightning || saves.iter().any(|save| !matches!(save.kind(), Kind::Lightning { .. }))
    };
    let here = Path::new(".").canonicalize().unwrap_or_default();
    let shortened = |folder: PathBuf| folder.strip_prefix(&here).map_or(folder.clone(), Path::to_owned);
    saves::search(roots, since).into_iter().filter(may_be_ours).map(shortened).collect()
}
