//! This process and its child: signals, output that never blocks, and the trainer under `run`.

mod background_writer;
pub(crate) mod family;
mod passing;
mod relay;
mod signals;
mod stop_signal;
mod thinner;
mod trainer;
mod transcript;

pub use background_writer::BackgroundWriter;
pub use relay::relay;
pub use signals::{Signal, Signals, die_of, is_in_foreground, leave_terminal, parse_signal, terminal_is_gone};
pub use thinner::Thinner;
pub use trainer::Trainer;
pub use transcript::Transcript;
