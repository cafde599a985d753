//! This process and its child: signals, output that never blocks, and the trainer under `run`.

mod background_writer;
mod signals;
mod thinner;
mod trainer;
mod transcript;

pub use background_writer::BackgroundWriter;
pub use signals::{Signal, Signals, is_in_foreground, leave_terminal, terminal_is_gone};
pub use thinner::Thinner;
pub use trainer::Trainer;
pub use transcript::Transcript;
