//! The form that edits the rule. Its fields are the flags, so they are checked as flags are.

use clap::{Parser, ValueEnum};
use crossterm::event::{KeyCode, KeyEvent};

use super::table::next;
use crate::control::Policy;
use crate::monitor::{Guard, Status};
use crate::naming::{Mode, Overrides};
use crate::rule::{Rule, RuleName, RuleOptions};
use crate::store::Log;
use crate::verdict::{Judge, Terms, Verdict};

const LONGEST_ENTRY: usize = 200;

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Flags {
    #[command(flatten)]
    rule: RuleOptions,
    #[arg(long)]
    metric: Option<String>,
    #[arg(long, ignore_case = true)]
    mode: Option<Mode>,
}

/// What the form says, when it makes sense.
pub struct Draft {
    rule: Rule,
    overrides: Overrides,
    judge: Judge,
}

impl Draft {
    pub fn tried_on<'a>(&'a self, verdict: Verdict<'a>) -> Verdict<'a> {
        verdict.tried(Terms { rule: &self.rule, overrides: &self.overrides }, &self.judge)
    }

    pub fn into_policy(self) -> Policy {
        Policy { rule: self.rule, overrides: self.overrides }
    }
}

pub struct Editor {
    pub fields: Vec<(&'static str, String)>,
    pub at: usize,
    /// The field is as it was, and typing replaces it.
    pub is_untouched: bool,
    pub draft: Result<Draft, String>,
    /// The job's guards as they were when the form was opened.
    pub guards: Vec<Guard>,
}

impl Editor {
    pub fn new(watch: Status) -> Self {
        let given = watch.overrides();
        let mut fields = watch.rule().flags().to_vec();
        fields.extend([
            ("metric", given.metric.clone().unwrap_or_default()),
            ("mode", given.mode.map_or("", Mode::name).to_owned()),
        ]);
        Self {
            fields,
            at: 0,
            is_untouched: true,
            draft: Err(String::new()),
            guards: watch.living_guards().cloned().collect(),
        }
    }

    pub fn press(&mut self, key: KeyEvent, log: &Log) {
        let metric = self.fields.len() - 2;
        let before = self.fields[metric].1.clone();
        self.apply(key, log);
        // A direction given for one metric says nothing of another.
        if self.fields[metric].1 != before {
            self.fields[metric + 1].1.clear();
        }
    }

    fn apply(&mut self, key: KeyEvent, log: &Log) {
        let (count, was_untouched) = (self.fields.len(), std::mem::take(&mut self.is_untouched));
        let entry = &mut self.fields[self.at].1;
        match key.code {
            KeyCode::Down | KeyCode::Tab => (self.at, self.is_untouched) = ((self.at + 1) % count, true),
            KeyCode::Up | KeyCode::BackTab => (self.at, self.is_untouched) = ((self.at + count - 1) % count, true),
            KeyCode::Left => self.turn(-1, log),
            KeyCode::Right => self.turn(1, log),
            KeyCode::Backspace => drop(entry.pop()),
            KeyCode::Delete => entry.clear(),
            KeyCode::Char(c) if was_untouched => *entry = c.to_string(),
            KeyCode::Char(c) if entry.len() < LONGEST_ENTRY => entry.push(c),
            _ => {}
        }
    }

    /// Steps a count, or goes through the choices of a field that has few.
    fn turn(&mut self, way: isize, log: &Log) {
        let (flag, entry) = &mut self.fields[self.at];
        let mut choices: Vec<String> = match *flag {
            "rule" => RuleName::value_variants()[1..].iter().map(RuleName::to_string).collect(),
            "auto" | "prune" => vec!["on".to_owned()],
            "mode" => vec!["min".to_owned(), "max".to_owned()],
            "metric" => log.catalog().candidates().into_iter().map(|id| log.catalog().name(id).to_owned()).collect(),
            "patience" | "start-from" | "adaptive-floor" => {
                return *entry = entry.parse::<usize>().unwrap_or(0).saturating_add_signed(way).to_string();
            }
            _ => return,
        };
        choices.insert(0, String::new());
        *entry = next(choices, entry, way);
    }

    /// Judges the run under what the form says now.
    pub fn try_on(&mut self, watch: Status, verdict: Option<Verdict>) {
        let given = self.fields.iter().filter(|(_, entry)| !entry.trim().is_empty());
        let flags = Flags::try_parse_from(given.map(|(flag, entry)| format!("--{flag}={}", entry.trim())));
        let complaint = |error: clap::Error| {
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
        };
        self.draft = flags.map_err(complaint).and_then(|flags| {
            let rule = flags.rule.resolve()?;
            let (catalog, given) = (watch.log().catalog(), watch.overrides());
            if let Some(name) = flags
                .metric
                .as_ref()
                .filter(|&name| given.metric.as_ref() != Some(name) && catalog.find(name).is_none())
            {
                return Err(format!("no series {name}; try {}", catalog.nearest_names(name).join(", ")));
            }
            let overrides = Overrides { metric: flags.metric, mode: flags.mode, ..given.clone() };
            let judge =
                verdict.map(|verdict| verdict.trial(Terms { rule: &rule, overrides: &overrides })).unwrap_or_default();
            Ok(Draft { rule, overrides, judge })
        });
    }
}
