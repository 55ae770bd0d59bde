//! Runs the stages over one tool, in order, keeping only the results that are no longer than their
//! input.

use std::borrow::Cow;

use crate::catalogue::Catalogue;
use crate::cuts::Cuts;
use crate::json::{Json, MAX_BYTES, Object};
use crate::text::whitespace;
use crate::truncate::Truncation;
use crate::{Cut, Reason, Recipe, dedupe, minify, probe};

/// A function tool, apart from the API that carried it.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    /// The name, which no stage changes.
    pub name: String,
    /// The description.
    pub description: Option<String>,
    /// The JSON Schema of the arguments, as the client wrote it.
    pub parameters: Option<String>,
    /// Whether the provider is asked to enforce the schema.
    pub strict: bool,
    /// Whether the tool's texts stay exactly as they are, unless the recipe gives its description.
    pub preserve: bool,
}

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

/// Why a tool was left alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// Its schema is not JSON that can be edited without loss.
    #[error("its schema is unreadable: {0}")]
    Unreadable(String),
    /// Its schema or description is over the size limit.
    #[error("its schema or description is over 1 MiB")]
    TooLarge,
    /// Its schema is over the depth limit.
    #[error("its schema is nested more than 100 levels deep")]
    TooDeep,
    /// `debug_validation` found arguments that the compressed schema judges differently.
    #[error("its compressed schema does not accept the same arguments")]
    Mismatch,
}

/// What became of one tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Compressed {
    /// The tool after each stage that changed it. With none, forward the tool as it came.
    pub steps: Vec<(Stage, Tool)>,
    /// Why the tool was left alone, if something was wrong.
    pub problem: Option<Problem>,
}

/// Applies a recipe to the tools of one catalogue. No result depends on the tools' order.
pub struct Compressor<'a> {
    tools: &'a [Tool],
    recipe: &'a Recipe,
    catalogue: Catalogue<'a>,
    settings: blake3::Hasher,
    core: &'a [bool],
}

impl<'a> Compressor<'a> {
    /// Reads what the tools' descriptions have in common. Schemas are not read until `compress`.
    pub fn new(tools: &'a [Tool], recipe: &'a Recipe) -> Self {
        // Naming every field makes a new one a compile error here, not a stale cache entry.
        let Recipe {
            minify,
            truncate,
            descriptions: _,
            tfidf,
            dedupe,
            supports_ref,
            supports_nullable,
            debug_validation,
        } = recipe;
        let version = env!("CARGO_PKG_VERSION");
        let all = (
            version,
            minify,
            truncate,
            tfidf,
            dedupe,
            supports_ref,
            supports_nullable,
            debug_validation,
        );
        let mut settings = blake3::Hasher::new();
        settings.update(format!("{all:?}").as_bytes());
        let compared = if truncate.is_some() || *tfidf {
            tools
        } else {
            &[]
        };
        Self {
            tools,
            recipe,
            catalogue: Catalogue::new(compared, *tfidf),
            settings,
            core: &[],
        }
    }

    /// Marks, by position, an agent's own tools. Every fenced block in their texts stays, and
    /// `Explicit` treats them as `Essential` does.
    #[must_use]
    #[doc(hidden)]
    pub fn with_core_tools(self, core: &'a [bool]) -> Self {
        Self { core, ..self }
    }

    fn is_core(&self, index: usize) -> bool {
        self.core.get(index) == Some(&true)
    }

    /// A hash of everything that decides `compress(index)`, to cache that result under.
    pub fn key(&self, index: usize) -> [u8; 32] {
        let mut hasher = self.settings.clone();
        if let Some(tool) = self.tools.get(index) {
            hasher.update(&[tool.strict, tool.preserve, self.is_core(index)].map(u8::from));
            for text in [
                Some(&*tool.name),
                tool.description.as_deref(),
                tool.parameters.as_deref(),
                self.given(tool),
            ] {
                hasher.update(
                    &text
                        .map_or(u64::MAX, |text| text.len() as u64)
                        .to_le_bytes(),
                );
                hasher.update(text.unwrap_or_default().as_bytes());
            }
            for sentence in self.catalogue.leading_sentences(index) {
                hasher.update(&(sentence as u64).to_le_bytes());
            }
        }
        hasher.finalize().into()
    }

    /// Compresses the tool at `index`. An index past the end gives no steps.
    pub fn compress(&self, index: usize) -> Compressed {
        match self.tools.get(index).map_or(Ok(Vec::new()), |tool| {
            self.run(index, tool, &mut Cuts::default())
        }) {
            Ok(steps) => Compressed {
                steps,
                problem: None,
            },
            Err(problem) => Compressed {
                steps: Vec::new(),
                problem: Some(problem),
            },
        }
    }

    /// The text that `compress(index)` takes from the tool, and why. Whitespace, decoration and
    /// keywords that are not text are left out.
    #[doc(hidden)]
    pub fn cuts(&self, index: usize) -> Vec<Cut> {
        let mut cuts = Cuts::collected();
        match self
            .tools
            .get(index)
            .map(|tool| self.run(index, tool, &mut cuts))
        {
            Some(Ok(steps)) if !steps.is_empty() => cuts.into_list(),
            _ => Vec::new(),
        }
    }

    fn given(&self, tool: &Tool) -> Option<&'a str> {
        self.recipe
            .descriptions
            .get(&tool.name)
            .map(String::as_str)
            .filter(|text| !text.trim().is_empty())
    }

    fn run(
        &self,
        index: usize,
        tool: &Tool,
        cuts: &mut Cuts,
    ) -> Result<Vec<(Stage, Tool)>, Problem> {
        let recipe = self.recipe;
        let shortens = !tool.preserve && (recipe.truncate.is_some() || recipe.tfidf);
        if recipe.minify.is_none() && !shortens && !recipe.dedupe && self.given(tool).is_none() {
            return Ok(Vec::new());
        }
        let mut draft = Draft::new(tool)?;
        if let Some(settings) = &recipe.minify {
            let text = tool
                .description
                .as_deref()
                .filter(|_| !tool.preserve)
                .and_then(whitespace::tidy);
            draft.apply(Stage::Minify, text, |root| {
                minify::minify(root, tool, settings, recipe.supports_nullable, cuts)
            });
        }
        if shortens || self.given(tool).is_some() {
            self.truncate(index, &mut draft, cuts);
        }
        let applies = |root| dedupe::applies(root, recipe.supports_ref);
        if recipe.dedupe && draft.schema.as_ref().is_some_and(applies) {
            draft.apply(Stage::Dedupe, None, |root| {
                dedupe::dedupe(root, tool.strict, recipe.supports_ref)
            });
        }
        if recipe.debug_validation
            && let (Some(before), Some(after)) = (&tool.parameters, &draft.current().parameters)
        {
            let may_loosen = !tool.strict
                && recipe
                    .minify
                    .as_ref()
                    .is_some_and(|m| m.remove_additional_properties);
            if before != after && !probe::agree(before, after, may_loosen) {
                return Err(Problem::Mismatch);
            }
        }
        Ok(draft.steps)
    }

    fn truncate(&self, index: usize, draft: &mut Draft, cuts: &mut Cuts) {
        let tool = draft.original;
        let mut truncation = Truncation {
            tool,
            sentences: self.catalogue.sentences(index),
            leading: &self.catalogue.leading_sentences(index),
            is_core: self.is_core(index),
            is_replaced: true,
            recipe: self.recipe,
        };
        let shortens = !tool.preserve && (self.recipe.truncate.is_some() || self.recipe.tfidf);
        if let Some(given) = self.given(tool) {
            let (mut trial, mark) = (draft.clone(), cuts.mark());
            if shortens {
                trial.shorten(&truncation, cuts);
            }
            if trial.describe(given) {
                cuts.add(
                    tool.description.as_deref().unwrap_or_default(),
                    Reason::Replaced,
                );
                *draft = trial;
                return;
            }
            cuts.undo_since(mark);
        }
        if shortens {
            truncation.is_replaced = false;
            draft.shorten(&truncation, cuts);
        }
    }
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
            .map_or(0, |schema| crate::compact(schema).len())
}

/// A tool on its way through the stages.
#[derive(Clone)]
struct Draft<'t> {
    original: &'t Tool,
    schema: Option<Object<'t>>,
    /// Whether the current schema is known to have no whitespace.
    is_compact: bool,
    steps: Vec<(Stage, Tool)>,
}

impl<'t> Draft<'t> {
    fn new(original: &'t Tool) -> Result<Self, Problem> {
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
            steps: Vec::new(),
        })
    }

    fn current(&self) -> &Tool {
        self.steps.last().map_or(self.original, |(_, tool)| tool)
    }

    /// The current schema without whitespace. What a stage wrote has none.
    fn compact_schema(&self) -> Cow<'_, str> {
        let schema = self.current().parameters.as_deref().unwrap_or_default();
        if self.is_compact {
            schema.into()
        } else {
            crate::compact(schema)
        }
    }

    /// Text may move from the description to the schema, so the two are measured together.
    fn shorten(&mut self, truncation: &Truncation, cuts: &mut Cuts) {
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
            self.steps.push((Stage::Truncate, next));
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
    fn describe(&mut self, text: &str) -> bool {
        let next = Tool {
            description: Some(text.to_owned()),
            ..self.current().clone()
        };
        let fits = size(&next) <= size(self.original);
        if fits {
            self.steps.pop_if(|(stage, _)| *stage == Stage::Truncate);
            if next != *self.current() {
                self.steps.push((Stage::Truncate, next));
            }
        }
        fits
    }

    fn apply(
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
            self.steps.push((stage, next));
        }
    }
}
