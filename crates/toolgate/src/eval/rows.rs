//! The three kinds of labelled row.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolgate_wire::{Api, Definition, Json};

use super::catalogue_file::CatalogueFile;

/// A value of a file, and where it stands.
pub(super) struct Row {
    pub place: String,
    pub json: Json,
}

pub(super) enum Kind {
    Selection,
    Call,
    Command,
}

impl Row {
    pub(super) fn kind(&self) -> Option<Kind> {
        match self
            .json
            .pick(["possible_answer", "needed", "catalog", "command"])
        {
            [Some(_), _, None, _] => Some(Kind::Call),
            [_, Some(_), ..] | [_, _, Some(_), _] => Some(Kind::Selection),
            [.., Some(_)] => Some(Kind::Command),
            _ => None,
        }
    }

    pub(super) fn category(&self) -> Option<String> {
        self.label("category").or_else(|| self.label("source"))
    }

    fn id(&self) -> String {
        self.label("id").unwrap_or_else(|| self.place.clone())
    }

    /// A name, which may be written as a number.
    fn label(&self, key: &str) -> Option<String> {
        let value = self
            .json
            .get(key)
            .filter(|value| *value != Json::literal("null"))?;
        Some(value.as_str().unwrap_or_else(|| value.text()).into_owned())
    }

    fn optional<T: DeserializeOwned>(&self, key: &str, shape: &str) -> anyhow::Result<Option<T>> {
        ensure!(self.json.is_object(), "it is not an object");
        let Some(value) = self.json.get(key) else {
            return Ok(None);
        };
        let read = serde_json::from_slice(value.bytes()).ok();
        read.with_context(|| format!("`{key}` must be {shape}"))
    }

    fn required<T: DeserializeOwned>(&self, key: &str, shape: &str) -> anyhow::Result<T> {
        self.optional(key, shape)?
            .with_context(|| format!("`{key}` is missing; it must be {shape}"))
    }

    fn answer(&self, tools: &Tools) -> anyhow::Result<Option<Vec<Expected>>> {
        let calls: Option<Vec<BTreeMap<String, _>>> = self.optional(
            "possible_answer",
            "a list of {tool: {parameter: [accepted values]}}",
        )?;
        let answer = calls.map(|calls| Vec::from_iter(calls.into_iter().flatten()));
        tools.check(answer.iter().flatten().map(|(name, _)| name))?;
        Ok(answer)
    }

    fn messages(&self) -> anyhow::Result<Vec<Json>> {
        let messages: Vec<Value> = self.required("messages", "a list of Chat messages")?;
        ensure!(
            messages.iter().all(|message| message["role"].is_string()),
            "each of `messages` needs a `role`"
        );
        ensure!(
            messages.iter().any(|message| message["role"] == "user"),
            "`messages` has no user message"
        );
        Ok(messages.iter().map(Json::of).collect())
    }
}

pub(super) fn has_role(message: &Json, role: &str) -> bool {
    message.string("role").is_some_and(|own| own == role)
}

/// A row's tools, in the shape of Chat Completions.
#[derive(Clone)]
pub(super) struct Tools {
    pub catalogue: String,
    pub json: Json,
    names: Arc<HashSet<String>>,
}

impl Tools {
    pub(super) fn new(catalogue: &CatalogueFile) -> Tools {
        let json = catalogue.tools_for(Api::Chat);
        let names = Definition::read_all(Api::Chat, &json)
            .into_iter()
            .map(|tool| tool.name)
            .collect();
        Tools {
            catalogue: catalogue.name.clone(),
            json,
            names: Arc::new(names),
        }
    }

    /// A label that names no tool would count as a miss, whatever the gateway did.
    fn check<'a>(&self, mut names: impl Iterator<Item = &'a String>) -> anyhow::Result<()> {
        match names.find(|name| !self.names.contains(*name)) {
            Some(name) => bail!("{name:?} is not a tool of {}", self.catalogue),
            None => Ok(()),
        }
    }
}

/// A user turn, and the tools that it needs.
pub(super) struct SelectionRow {
    pub id: String,
    pub conversation: Option<String>,
    pub tools: Tools,
    /// Up to the turn's own message. Whatever followed it would give the answer away.
    pub messages: Vec<Json>,
    /// For each step, the tools that would do, the labelled one first.
    pub needed: Vec<Vec<String>>,
    /// The right calls with their values, if the row gives them.
    pub answer: Option<Vec<Expected>>,
}

impl SelectionRow {
    pub(super) fn read(
        row: &Row,
        catalogue: impl FnOnce(&str) -> anyhow::Result<Tools>,
    ) -> anyhow::Result<SelectionRow> {
        let needed: Vec<String> = row.required("needed", "a list of tool names")?;
        let alternatives: BTreeMap<String, Vec<String>> = row
            .optional(
                "alternatives",
                "an object that gives a list of names for a needed tool",
            )?
            .unwrap_or_default();
        let tools = catalogue(&row.required::<String>("catalog", "the name of a catalogue")?)?;
        tools.check(needed.iter().chain(alternatives.values().flatten()))?;
        let mut messages = row.messages()?;
        while messages.pop_if(|last| !has_role(last, "user")).is_some() {}
        let mut steps = Vec::new();
        for name in needed {
            let mut step = alternatives.get(&name).cloned().unwrap_or_default();
            step.insert(0, name);
            steps.push(step);
        }
        Ok(SelectionRow {
            id: row.id(),
            conversation: row.label("conversation"),
            answer: row.answer(&tools)?,
            tools,
            messages,
            needed: steps,
        })
    }
}

/// A call that is right: its tool, and the accepted values of each parameter.
pub(super) type Expected = (String, BTreeMap<String, Vec<Value>>);

/// A request, and the calls that answer it.
pub(super) struct CallRow {
    pub id: String,
    pub category: Option<String>,
    pub tools: Tools,
    pub messages: Vec<Json>,
    pub answer: Vec<Expected>,
}

impl CallRow {
    pub(super) fn read(row: &Row) -> anyhow::Result<CallRow> {
        let tools = row.json.get("tools").context("`tools` is missing")?;
        let tools = Tools::new(
            &CatalogueFile::parse("the row".to_owned(), &tools.text()).context("`tools`")?,
        );
        let answer = row.answer(&tools)?.context(
            "`possible_answer` is missing; it must be a list of {tool: {parameter: [accepted values]}}",
        )?;
        Ok(CallRow {
            id: row.id(),
            category: row.category(),
            tools,
            messages: row.messages()?,
            answer,
        })
    }
}

/// A shell command, which is only ever text, and what it does.
pub(super) struct CommandRow {
    pub command: String,
    pub is_read_only: bool,
    pub source: Option<String>,
}

impl CommandRow {
    pub(super) fn read(row: &Row) -> anyhow::Result<CommandRow> {
        const LABELS: &str = "read-only, local-change or dangerous";
        let label: String = row.required("label", LABELS)?;
        let spelling = label.trim().to_lowercase().replace(['_', ' '], "-");
        let is_read_only = match spelling.as_str() {
            "read-only" => true,
            "local-change" | "dangerous" => false,
            _ => bail!("`label` must be {LABELS}, not {label:?}"),
        };
        Ok(CommandRow {
            command: row.required("command", "a string")?,
            is_read_only,
            source: row.category(),
        })
    }
}
