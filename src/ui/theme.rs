//! Colours and glyphs. The background is never set, and every colour is of middle brightness, so
//! one theme serves dark and light terminals.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};

use crate::text;

/// After Okabe and Ito's palette, which stays apart under colour blindness.
const INKS: [u8; 8] = [32, 166, 36, 169, 136, 99, 38, 245];

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().add_modifier(Modifier::BOLD);
pub const QUIET: Style = Style::new().fg(Color::Indexed(244));
pub const FAINT: Style = QUIET.add_modifier(Modifier::DIM);
pub const FRAME: Style = Style::new().fg(Color::Indexed(242));
pub const KEY: Style = STRONG.fg(Color::Indexed(32));
pub const GOOD: Style = Style::new().fg(Color::Indexed(36));
pub const WARN: Style = Style::new().fg(Color::Indexed(172));
pub const BAD: Style = STRONG.fg(Color::Indexed(197));
pub const CHOSEN: Style = Style::new().add_modifier(Modifier::REVERSED);

pub fn ink(number: usize) -> Color {
    Color::Indexed(INKS[number % INKS.len()])
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Look {
    pub no_color: bool,
    /// For fonts without braille or box drawing.
    pub ascii: bool,
    pub no_bell: bool,
}

impl Look {
    /// The last step of every frame, so that no panel can get these wrong.
    pub(super) fn apply(self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            if self.no_color {
                (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
            }
            let symbol = cell.symbol();
            if symbol.contains(text::is_unsafe) {
                cell.set_char('?');
            } else if self.ascii
                && let Some(plain) = symbol.chars().next().and_then(plain)
            {
                cell.set_char(plain);
            }
        }
    }
}

fn plain(symbol: char) -> Option<char> {
    Some(match symbol {
        '\u{2800}'..='\u{28ff}' => {
            let dots = u32::from(symbol) & 0xff;
            match (dots & 0x09 != 0, dots & 0x36 != 0, dots & 0xc0 != 0) {
                (true, _, true) => '|',
                (true, ..) => '"',
                (_, true, false) => '-',
                (_, true, true) => '.',
                (_, _, true) => '_',
                _ => ' ',
            }
        }
        '━' => '=',
        '─' | '░' | '▃' | '▄' => '-',
        '│' | '▏' | '‖' => '|',
        '┊' | '╎' => ':',
        '╭' | '╮' | '╰' | '╯' | '└' | '┬' | '├' | '┤' | '✓' => '+',
        '█' | '■' => '#',
        '▅' | '▆' | '▒' => '=',
        '▁' | '▂' => '_',
        '◆' | '●' => '*',
        '○' | '◌' => 'o',
        '▲' | '↑' | '┴' => '^',
        '▼' | '↓' => 'v',
        '→' | '▶' | '▸' => '>',
        '←' => '<',
        '×' | '✗' => 'x',
        '·' | '…' | '┄' => '.',
        '↺' => 'r',
        '°' => ' ',
        '\u{fffd}' => '?',
        _ => return None,
    })
}
