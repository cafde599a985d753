//! The form that edits the rule. Its fields are the flags, so they are checked and explained as flags are.

use clap::{CommandFactory, Parser, ValueEnum};
use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};

use super::table::next;
use crate::control::Policy;
use crate::monitor::{Guard, Status};
use crate::naming::{Mode, Overrides};
use crate::rule::{RuleName, RuleOptions};
use crate::store::Log;
use crate::text;

const LONGEST_ENTRY: usize = 200;
/// These come first, in this order.
const COMMON: [&str; 7] = ["patience", "auto", "metric", "mode", "min-delta", "total-epochs", "total-steps"];

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Flags {
    #[command(flatten)]
    rule: RuleOptions,
    /// The series to watch
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Whether lower (min) or higher (max) is better
    #[arg(long, ignore_case = true, value_name = "min|max")]
    mode: Option<Mode>,
}

pub struct Field {
    pub flag: &'static str,
    pub entry: Input,
}

/// What the arrows do to a field that is not being typed in.
enum Turn {
    Count,
    Choices(Vec<String>),
}

impl Field {
    /// The flag as it is typed, and what it does.
    pub fn help(&self) -> (String, String) {
        let command = Flags::command();
        let Some(flag) = command.get_arguments().find(|flag| flag.get_long() == Some(self.flag)) else {
            return Default::default();
        };
        let value = flag.get_value_names().and_then(|names| names.first()).map(ToString::to_string);
        (
            format!("--{} {}", self.flag, value.unwrap_or_default()),
            flag.get_help().map(ToString::to_string).unwrap_or_default(),
        )
    }

    fn turn(&self, log: &Log) -> Option<Turn> {
        let catalog = log.catalog();
        Some(Turn::Choices(match self.flag {
            "rule" => RuleName::value_variants()[1..].iter().map(RuleName::to_string).collect(),
            "auto" | "prune" => vec!["on".to_owned()],
            "mode" => vec!["min".to_owned(), "max".to_owned()],
            "metric" => catalog.candidates().into_iter().map(|id| catalog.name(id).to_owned()).collect(),
            "patience" | "start-from" | "adaptive-floor" => return Some(Turn::Count),
            _ => return None,
        }))
    }
}

pub struct Editor {
    fields: Vec<Field>,
    at: usize,
    is_typing: bool,
    draft: Result<Policy, String>,
    /// The job's guards as they were when the form was opened.
    guards: Vec<Guard>,
}

impl Editor {
    pub fn new(watch: Status) -> Self {
        let given = watch.overrides();
        let reading = [
            ("metric", given.metric.clone().unwrap_or_default()),
            ("mode", given.mode.map_or("", Mode::name).to_owned()),
        ];
        let flags = watch.rule().flags().into_iter().chain(reading);
        let mut fields: Vec<_> = flags.map(|(flag, entry)| Field { flag, entry: Input::new(entry) }).collect();
        fields.sort_by_key(|field| COMMON.iter().position(|&flag| flag == field.flag).unwrap_or(COMMON.len()));
        let guards = watch.living_guards().cloned().collect();
        let mut editor = Self { fields, at: 0, is_typing: false, draft: Err(String::new()), guards };
        editor.check(watch);
        editor
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn at(&self) -> usize {
        self.at
    }

    /// Until then the whole entry is selected, and typing replaces it.
    pub fn is_typing(&self) -> bool {
        self.is_typing
    }

    /// Whether the arrows change the value, rather than move the cursor.
    pub fn can_turn(&self, log: &Log) -> bool {
        !self.is_typing && self.fields[self.at].turn(log).is_some()
    }

    /// What the form says, or why that makes no sense.
    pub fn draft(&self) -> Result<&Policy, &str> {
        self.draft.as_ref().map_err(String::as_str)
    }

    pub fn guards(&self) -> &[Guard] {
        &self.guards
    }

    pub fn press(&mut self, key: KeyEvent, watch: Status) {
        let count = self.fields.len();
        match key.code {
            KeyCode::Down | KeyCode::Tab => (self.at, self.is_typing) = ((self.at + 1) % count, false),
            KeyCode::Up | KeyCode::BackTab => (self.at, self.is_typing) = ((self.at + count - 1) % count, false),
            KeyCode::Left | KeyCode::Right if self.can_turn(watch.log()) => {
                self.change(watch, |editor| editor.turn(if key.code == KeyCode::Left { -1 } else { 1 }, watch.log()))
            }
            _ => self
                .change(watch, |editor| to_input_request(&Event::Key(key)).into_iter().for_each(|it| editor.ask(it))),
        }
    }

    pub fn paste(&mut self, pasted: &str, watch: Status) {
        let characters = text::first_line(pasted).take(LONGEST_ENTRY);
        self.change(watch, |editor| characters.for_each(|c| editor.ask(InputRequest::InsertChar(c))));
    }

    fn change(&mut self, watch: Status, change: impl FnOnce(&mut Self)) {
        let before = self.fields[self.at].entry.value().to_owned();
        change(self);
        // A direction given for one metric says nothing of another.
        if self.fields[self.at].flag == "metric" && self.fields[self.at].entry.value() != before {
            self.fields.iter_mut().filter(|field| field.flag == "mode").for_each(|field| field.entry.reset());
        }
        self.check(watch);
    }

    fn ask(&mut self, request: InputRequest) {
        use InputRequest::{DeleteNextChar, DeletePrevChar, InsertChar};
        let entry = &mut self.fields[self.at].entry;
        if !std::mem::replace(&mut self.is_typing, true)
            && matches!(request, InsertChar(_) | DeletePrevChar | DeleteNextChar)
        {
            entry.reset();
        }
        if !matches!(request, InsertChar(_)) || entry.value().len() < LONGEST_ENTRY {
            entry.handle(request);
        }
    }

    fn turn(&mut self, way: isize, log: &Log) {
        let field = &mut self.fields[self.at];
        let entry = field.entry.value().to_owned();
        field.entry = Input::new(match field.turn(log) {
            Some(Turn::Count) => entry.parse::<usize>().unwrap_or(0).saturating_add_signed(way).to_string(),
            Some(Turn::Choices(choices)) => next([vec![String::new()], choices].concat(), &entry, way),
            None => entry,
        });
    }

    /// Call when the log has changed too, since it may have gained the metric.
    pub fn check(&mut self, watch: Status) {
        let entries = self.fields.iter().map(|field| (field.flag, field.entry.value().trim()));
        let given = entries.filter(|(_, entry)| !entry.is_empty()).map(|(flag, entry)| format!("--{flag}={entry}"));
        let complaint = |error: clap::Error| {
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
        };
        self.draft = Flags::try_parse_from(given).map_err(complaint).and_then(|flags| {
            let rule = flags.rule.resolve()?;
            let (catalog, given) = (watch.log().catalog(), watch.overrides());
            if let Some(name) = flags
                .metric
                .as_ref()
                .filter(|&name| given.metric.as_ref() != Some(name) && catalog.find(name).is_none())
            {
                return Err(format!("no series {name}; try {}", catalog.nearest_names(name).join(", ")));
            }
            Ok(Policy { rule, overrides: Overrides { metric: flags.metric, mode: flags.mode, ..given.clone() } })
        });
    }
}
