//! Output written by another thread. A frozen SSH connection or a full pipe then delays only the
//! output, never a stop.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

/// Text is dropped rather than queued past this.
const LARGEST_BACKLOG: usize = 16 << 20;

pub struct BackgroundWriter {
    gathered: Vec<u8>,
    queue: Sender<Vec<u8>>,
    backlog: Arc<AtomicUsize>,
}

impl Clone for BackgroundWriter {
    fn clone(&self) -> Self {
        Self { gathered: Vec::new(), queue: self.queue.clone(), backlog: self.backlog.clone() }
    }
}

impl BackgroundWriter {
    pub fn new(mut out: impl Write + Send + 'static) -> Self {
        let (queue, pieces) = mpsc::channel::<Vec<u8>>();
        let backlog = Arc::new(AtomicUsize::new(0));
        let unwritten = backlog.clone();
        thread::spawn(move || {
            for piece in pieces {
                // A reader that has gone is no reason to stop guarding.
                let _ = out.write_all(&piece).and_then(|()| out.flush());
                unwritten.fetch_sub(piece.len(), Ordering::Release);
            }
        });
        Self { gathered: Vec::new(), queue, backlog }
    }

    pub fn backlog(&self) -> usize {
        self.backlog.load(Ordering::Acquire)
    }

    pub fn send(&self, piece: Vec<u8>) {
        if !piece.is_empty() && self.backlog() < LARGEST_BACKLOG {
            self.backlog.fetch_add(piece.len(), Ordering::Release);
            let _ = self.queue.send(piece);
        }
    }

    pub fn line(&self, line: &str) {
        self.send(format!("{}\n", crate::text::printable(line)).into_bytes());
    }

    /// Waits until all is written, or `patience` runs out.
    pub fn drain(&self, patience: Duration) {
        let start = Instant::now();
        while self.backlog() > 0 && start.elapsed() < patience {
            thread::sleep(Duration::from_micros(200));
        }
    }
}

impl Write for BackgroundWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.gathered.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let piece = std::mem::take(&mut self.gathered);
        self.send(piece);
        Ok(())
    }
}
