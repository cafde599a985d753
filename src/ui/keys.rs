//! The one table of keys. Dispatch, the help screen, the hints and the manual all come from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Stop,
    Arm,
    CancelStop,
    Edit,
    Metric,
    Reset,
    Trust,
    WhatIf,
    Metrics,
    Runs,
    Info,
    Machine,
    Output,
    Help,
    Back,
    Quit,
    Switch,
    Cursor,
    Pan,
    Zoom,
    Unzoom,
    LogScale,
    FullRange,
    Axis,
    Smooth,
    SaveSvg,
    SavePng,
    Move,
    MoveAcross,
    Page,
    Ends,
    Open,
    Filter,
    Mark,
    MarkAll,
    Against,
    Sort,
    Pause,
    Step,
    Seek,
    SeekEnds,
    Speed,
}

/// Where a key applies. The first entry that applies wins, so narrow scopes come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The grid of metrics.
    Grid,
    /// The table of runs.
    Table,
    /// Anything that scrolls.
    List,
    Replay,
    /// Anywhere but in a replay.
    Live,
    Anywhere,
}

pub struct Binding {
    pub group: &'static str,
    pub scope: Scope,
    /// Separated by spaces. For an action with two directions, `backward` holds the other.
    pub forward: &'static str,
    pub backward: &'static str,
    pub action: Action,
    pub help: &'static str,
}

macro_rules! bindings {
    ($($group:literal: $($scope:ident $backward:literal $forward:literal $action:ident $help:literal;)+)+) => {
        &[$($(Binding { group: $group, scope: Scope::$scope, backward: $backward, forward: $forward, action: Action::$action, help: $help },)+)+]
    };
}

pub const BINDINGS: &[Binding] = bindings! {
    "The rule":
        Live     ""          "s"          Stop       "stop, after asking";
        Live     ""          "a"          Arm        "let the rule stop it, or not";
        Live     ""          "c"          CancelStop "withdraw a stop, disarm";
        Anywhere ""          "e"          Edit       "edit the rule";
        Anywhere ""          "M"          Metric     "choose the metric";
        Live     ""          "r"          Reset      "restart the patience";
        Live     ""          "!"          Trust      "trust a doubted curve";
    "Views":
        Anywhere ""          "w"          WhatIf     "try every patience";
        Anywhere ""          "m"          Metrics    "all metrics";
        Anywhere ""          "t"          Runs       "table of runs";
        Live     ""          "u"          Machine    "use of GPU and CPU";
        Anywhere ""          "i"          Info       "how the log was read";
        Live     ""          "o"          Output     "the trainer's output";
        Anywhere "shift-tab" "tab"        Switch     "other run or fold";
        Anywhere ""          "?"          Help       "this help";
        Anywhere ""          "esc"        Back       "back";
        Anywhere ""          "q ctrl-c"   Quit       "quit";
    "Lists":
        List     "↑ k"       "↓ j"        Move       "move";
        Grid     "← h"       "→ l"        MoveAcross "move across the grid";
        List     "pgup N"    "pgdn n"     Page       "turn the page";
        List     "home g"    "end G"      Ends       "first, last";
        List     ""          "enter"      Open       "enlarge or open";
        List     ""          "/"          Filter     "filter: name, lr<0.1";
        Table    ""          "space"      Mark       "mark to draw or stop";
        Table    ""          "*"          MarkAll    "mark all listed, or none";
        Table    "B"         "b"          Against    "best against a setting";
        Table    "V"         "v"          Sort       "reverse, change order";
    "Replay":
        Replay   ""          "space"      Pause      "pause or play";
        Replay   "← h"       "→ l"        Step       "one evaluation back, on";
        Replay   "pgup N"    "pgdn n"     Seek       "a tenth back, on";
        Replay   "home g"    "end G"      SeekEnds   "to the start, the end";
        Replay   "↓ j <"     "↑ k >"      Speed      "slower, faster";
    "Charts":
        Anywhere "← h ,"     "→ l ."      Cursor     "cursor (or click)";
        Anywhere "- _"       "+ ="        Zoom       "zoom (or the wheel)";
        Anywhere "H"         "L"          Pan        "pan (or drag)";
        Anywhere ""          "0"          Unzoom     "show everything";
        Anywhere "["         "]"          Smooth     "less, more smoothing";
        Anywhere ""          "y"          LogScale   "log scale";
        Anywhere ""          "f"          FullRange  "full y range";
        Anywhere ""          "x"          Axis       "epoch, step, time, row";
        Anywhere ""          "p"          SaveSvg    "save as SVG";
        Anywhere ""          "P"          SavePng    "save as PNG";
};

impl Binding {
    /// Each pair of keys together: "←→ hl".
    pub fn label(&self) -> String {
        let pair = |(back, on): (&str, &str)| [back, on].join(if back.chars().count() > 1 { "/" } else { "" });
        let pairs: Vec<_> = self.backward.split_whitespace().zip(self.forward.split(' ')).map(pair).collect();
        if pairs.is_empty() { self.forward.to_owned() } else { pairs.join(" ") }
    }

    /// The first key of each direction: "←→".
    pub fn short_label(&self) -> String {
        [self.backward, self.forward].iter().filter_map(|keys| keys.split(' ').next()).collect()
    }
}

fn name(key: KeyEvent) -> Option<String> {
    let name = match key.code {
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => return Some(format!("ctrl-{c}")),
        KeyCode::Char(' ') => "space",
        KeyCode::Char(c) => return c.is_ascii().then(|| c.to_string()),
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Tab => "tab",
        KeyCode::BackTab => "shift-tab",
        _ => return None,
    };
    Some(name.to_owned())
}

/// The action for a key, and its direction: 1 or -1.
pub fn look_up(key: KeyEvent, applies: impl Fn(Scope) -> bool) -> Option<(Action, isize)> {
    let name = name(key)?;
    let is_in = |keys: &str| keys.split(' ').any(|key| key == name);
    BINDINGS.iter().filter(|binding| applies(binding.scope)).find_map(|binding| {
        [(binding.forward, 1), (binding.backward, -1)]
            .into_iter()
            .find(|(keys, _)| is_in(keys))
            .map(|(_, way)| (binding.action, way))
    })
}

/// The table as the manual has it.
pub fn markdown() -> String {
    let groups = BINDINGS.chunk_by(|a, b| a.group == b.group).map(|group| {
        let code = |keys: &str| keys.split_whitespace().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(" ");
        let row = |binding: &Binding| {
            let keys: Vec<_> =
                [binding.backward, binding.forward].into_iter().filter(|keys| !keys.is_empty()).map(code).collect();
            format!("| {} | {} |\n", keys.join(" / "), binding.help)
        };
        format!("### {}\n\n| key | action |\n|---|---|\n{}", group[0].group, group.iter().map(row).collect::<String>())
    });
    groups.collect::<Vec<_>>().join("\n")
}
