//! Taking the terminal over, and giving it back whatever happens.

use std::io::{self, Write};
use std::time::Duration;

use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen, SetTitle};
use crossterm::{cursor, event, execute};
use ratatui::backend::CrosstermBackend;

use crate::process::BackgroundWriter;

const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b[23;2t";
/// crossterm asks for every movement of the mouse, which floods a slow link. Drags are enough.
const ONLY_DRAGS: &str = "\x1b[?1003l\x1b[?1002h";
const TIME_TO_RESTORE: Duration = Duration::from_secs(1);

pub struct Screen {
    /// Never dropped: ratatui's clean-up aborts the process if the terminal has gone.
    pub terminal: std::mem::ManuallyDrop<ratatui::Terminal<CrosstermBackend<BackgroundWriter>>>,
    pub writer: BackgroundWriter,
    title: String,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        // Its own handle, so that nothing meant for the terminal can follow a later redirection.
        #[cfg(unix)]
        let writer =
            BackgroundWriter::new(std::fs::File::from(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?));
        #[cfg(not(unix))]
        let writer = BackgroundWriter::new(io::stdout());
        let (panicking, report) = (std::sync::Mutex::new(writer.clone()), std::panic::take_hook());
        std::panic::set_hook(Box::new(move |panic| {
            panicking.lock().into_iter().for_each(|mut writer| restore(&mut writer));
            report(panic);
            // Half a monitor must not go on looking like a whole one.
            std::process::exit(101);
        }));
        let terminal = std::mem::ManuallyDrop::new(ratatui::Terminal::new(CrosstermBackend::new(writer.clone()))?);
        let mut screen = Self { terminal, writer, title: String::new() };
        write!(screen.writer, "{SAVE_TITLE}")?;
        screen.take_over()?;
        Ok(screen)
    }

    fn take_over(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        execute!(
            self.writer,
            EnterAlternateScreen,
            event::EnableMouseCapture,
            event::EnableBracketedPaste,
            crossterm::style::Print(ONLY_DRAGS)
        )
    }

    /// After a suspension, in which the shell has had the terminal.
    pub fn take_back(&mut self) -> io::Result<()> {
        terminal::disable_raw_mode()?;
        self.take_over()?;
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())
    }

    pub fn set_title(&mut self, title: String) -> io::Result<()> {
        if title != self.title {
            execute!(self.writer, SetTitle(crate::text::printable(&title)))?;
            self.title = title;
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore(&mut self.writer);
    }
}

/// Each step is tried, since the terminal may be gone.
fn restore(writer: &mut BackgroundWriter) {
    let _ = execute!(
        writer,
        event::DisableBracketedPaste,
        event::DisableMouseCapture,
        LeaveAlternateScreen,
        cursor::Show,
        crossterm::style::Print(RESTORE_TITLE)
    );
    writer.drain(TIME_TO_RESTORE);
    let _ = terminal::disable_raw_mode();
}
