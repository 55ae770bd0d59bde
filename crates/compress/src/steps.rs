//! One tool after each stage. A result that is longer than its input is not taken.

use std::borrow::Cow;

use crate::cuts::Cuts;
use crate::json::{Json, MAX_BYTES, Object, compact};
use crate::tool::{Problem, Tool};
use crate::truncate::Truncation;

/// A stage that can change a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    /// Removes what tells a model nothing.
    Minify,
    /// Shortens or replaces descriptions.
    Truncate,
    /// States repeated schemas once.
    Dedupe,
}

/// The length of `text` as a JSON string.
fn json_length(text: &str) -> usize {
    Json::string(text).to_string().len()
}

/// The bytes that a tool's description and schema take in compact JSON.
fn size(tool: &Tool) -> usize {
    let description = tool
        .description
        .as_deref()
        .map_or(0, |text| r#""description":,"#.len() + json_length(text));
    description
        + tool
            .parameters
            .as_deref()
            .map_or(0, |schema| compact(schema).len())
}

/// A tool on its way through the stages.
#[derive(Clone)]
pub struct Steps<'t> {
    pub original: &'t Tool,
    pub schema: Option<Object<'t>>,
    /// Whether the current schema is known to have no whitespace.
    is_compact: bool,
    pub taken: Vec<(Stage, Tool)>,
}

impl<'t> Steps<'t> {
    pub fn new(original: &'t Tool) -> Result<Self, Problem> {
        if original
            .description
            .as_ref()
            .is_some_and(|text| text.len() > MAX_BYTES)
        {
            return Err(Problem::TooLarge);
        }
        let schema = match original
            .parameters
            .as_deref()
            .map(Json::parse)
            .transpose()?
        {
            Some(Json::Object(root)) => Some(root),
            None | Some(Json::Literal("null" | "true")) => None,
            Some(_) => return Err(Problem::Unreadable("it is not a JSON object".into())),
        };
        Ok(Self {
            original,
            schema,
            is_compact: false,
            taken: Vec::new(),
        })
    }

    pub fn current(&self) -> &Tool {
        self.taken.last().map_or(self.original, |(_, tool)| tool)
    }

    /// The current schema without whitespace. What a stage wrote has none.
    fn compact_schema(&self) -> Cow<'_, str> {
        let schema = self.current().parameters.as_deref().unwrap_or_default();
        if self.is_compact {
            schema.into()
        } else {
            compact(schema)
        }
    }

    /// Text may move from the description to the schema, so the two are measured together.
    pub fn shorten(&mut self, truncation: &Truncation, cuts: &mut Cuts) {
        let mark = cuts.mark();
        let description = truncation.run(self.schema.as_mut(), cuts);
        let current = self.current();
        let before = self.compact_schema();
        let schema = self.schema.as_ref().map(|root| root.written(before.len()));
        let schema = schema.filter(|after| *after != before);
        let (mut old_bytes, mut new_bytes) = (0, 0);
        if let (Some(old), Some(new)) = (&current.description, &description) {
            (old_bytes, new_bytes) = (json_length(old), json_length(new));
        }
        if let Some(schema) = &schema {
            (old_bytes, new_bytes) = (old_bytes + before.len(), new_bytes + schema.len());
        }
        let has_new_schema = schema.is_some();
        if new_bytes < old_bytes {
            let next = Tool {
                name: current.name.clone(),
                description: description.or_else(|| current.description.clone()),
                parameters: schema.or_else(|| current.parameters.clone()),
                ..*current
            };
            self.taken.push((Stage::Truncate, next));
            return;
        }
        // After a result that grew, the tree is no longer the tool's, so later stages leave the
        // schema alone.
        if has_new_schema {
            self.schema = None;
        }
        cuts.undo_since(mark);
    }

    /// Makes `text` part of the truncate step, unless the tool would then be longer than the
    /// client's.
    pub fn describe(&mut self, text: &str) -> bool {
        let next = Tool {
            description: Some(text.to_owned()),
            ..self.current().clone()
        };
        let fits = size(&next) <= size(self.original);
        if fits {
            self.taken.pop_if(|(stage, _)| *stage == Stage::Truncate);
            if next != *self.current() {
                self.taken.push((Stage::Truncate, next));
            }
        }
        fits
    }

    pub fn apply(
        &mut self,
        stage: Stage,
        description: Option<String>,
        edit: impl FnOnce(&mut Object<'t>),
    ) {
        let mut parameters = None;
        if let Some(mut root) = self.schema.take() {
            edit(&mut root);
            let before = self.current().parameters.as_deref().unwrap_or_default();
            let after = root.written(before.len());
            // A stage that changed nothing has not saved the client's indentation either.
            let length = if stage == Stage::Minify {
                before.len()
            } else {
                self.compact_schema().len()
            };
            // After a result that grew, the tree is no longer the tool's, so later stages leave the
            // schema alone.
            self.is_compact |= after.len() < length || after == before;
            self.schema = (after.len() <= length).then_some(root);
            parameters = (after.len() < length).then_some(after);
        }
        let current = self.current();
        let description = description.filter(|text| Some(text) != current.description.as_ref());
        if description.is_some() || parameters.is_some() {
            let next = Tool {
                name: current.name.clone(),
                description: description.or_else(|| current.description.clone()),
                parameters: parameters.or_else(|| current.parameters.clone()),
                ..*current
            };
            self.taken.push((stage, next));
        }
    }
}
