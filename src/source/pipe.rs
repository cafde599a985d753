//! Standard input or a named pipe, made to look like a growing file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

/// The bytes so far, in a temporary file without a name: a log is read again from its start until
/// its format is certain.
#[derive(Clone)]
pub struct Pipe(Arc<Shared>);

struct Shared {
    file: File,
    is_stdin: bool,
    /// Held while the file is used, since its handles share one position.
    turn: Mutex<()>,
    ending: OnceLock<Result<(), String>>,
}

impl Pipe {
    /// Copies `path`, or standard input, on a thread that calls `arrived` after each piece.
    pub fn start(path: Option<PathBuf>, arrived: impl Fn() + Send + 'static) -> io::Result<Self> {
        let pipe = Self(Arc::new(Shared {
            file: tempfile::tempfile()?,
            is_stdin: path.is_none(),
            turn: Mutex::new(()),
            ending: OnceLock::new(),
        }));
        let writer = pipe.clone();
        thread::spawn(move || {
            let copied = match path {
                Some(path) => File::open(path).and_then(|file| writer.copy(file, &arrived)),
                None => writer.copy(io::stdin().lock(), &arrived),
            };
            writer.0.ending.get_or_init(|| copied.map_err(|error| error.to_string()));
            arrived();
        });
        Ok(pipe)
    }

    fn copy(&self, mut input: impl Read, arrived: &impl Fn()) -> io::Result<()> {
        let (mut piece, mut file) = (vec![0; 1 << 16], &self.0.file);
        loop {
            let length = match input.read(&mut piece) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                length => length?,
            };
            let turn = self.turn();
            file.seek(SeekFrom::End(0))?;
            file.write_all(&piece[..length])?;
            drop(turn);
            arrived();
        }
    }

    /// Hold this while reading.
    pub fn turn(&self) -> MutexGuard<'_, ()> {
        self.0.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A trainer that writes to a pipe with no reader is killed, so `cat` takes our place.
    pub fn keep_open(&self) {
        if self.0.is_stdin && !self.is_closed() {
            let _ = Command::new("cat").stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        }
    }

    pub fn is_closed(&self) -> bool {
        self.0.ending.get().is_some()
    }

    pub(super) fn reader(&self) -> io::Result<File> {
        match self.0.ending.get() {
            Some(Err(error)) => Err(io::Error::other(error.clone())),
            _ => self.0.file.try_clone(),
        }
    }
}
