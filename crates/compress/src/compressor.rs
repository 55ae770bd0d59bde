//! Runs the stages over the tools of a catalogue, in order.

use lazy_regex::regex_find;

use crate::catalogue::Catalogue;
use crate::cuts::{Cut, Cuts, Reason};
use crate::recipe::Recipe;
use crate::steps::{Stage, Steps};
use crate::text::{sentences, whitespace};
use crate::tool::{Problem, Tool};
use crate::truncate::Truncation;
use crate::{dedupe, minify, probe};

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
    ///
    /// `core` marks, by position, an agent's own tools. Their texts lose only what is said elsewhere,
    /// under `Explicit` and `remove_examples` too.
    pub fn new(tools: &'a [Tool], core: &'a [bool], recipe: &'a Recipe) -> Self {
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
            core,
        }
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

    /// The sentence that says what the tool at `index` does, given the `description` that it is
    /// sent with.
    pub fn summary<'d>(&self, index: usize, description: &'d str) -> &'d str {
        let leading = self.catalogue.leading_sentences(index);
        let own = leading.first().and_then(|&at| {
            let text = self.catalogue.sentences(index).get(at)?.text;
            description
                .get(description.find(text)?..)?
                .get(..text.len())
        });
        let first = || {
            sentences::split(description)
                .first()
                .map_or("", |it| it.text)
        };
        let summary = own.unwrap_or_else(first);
        let label = regex_find!(r"(?i-u)^(?:\w+ )?description: *", summary);
        &summary[label.map_or(0, str::len)..]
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
        let mut steps = Steps::new(tool)?;
        if let Some(settings) = &recipe.minify {
            let text = tool
                .description
                .as_deref()
                .filter(|_| !tool.preserve)
                .and_then(whitespace::tidy);
            steps.apply(Stage::Minify, text, |root| {
                minify::minify(root, tool, settings, recipe.supports_nullable, cuts)
            });
        }
        if shortens || self.given(tool).is_some() {
            self.truncate(index, &mut steps, cuts);
        }
        let applies = |root| dedupe::applies(root, recipe.supports_ref);
        if recipe.dedupe && steps.schema.as_ref().is_some_and(applies) {
            steps.apply(Stage::Dedupe, None, |root| {
                dedupe::dedupe(root, tool.strict, recipe.supports_ref)
            });
        }
        if recipe.debug_validation
            && let (Some(before), Some(after)) = (&tool.parameters, &steps.current().parameters)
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
        Ok(steps.taken)
    }

    fn truncate(&self, index: usize, steps: &mut Steps, cuts: &mut Cuts) {
        let tool = steps.original;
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
            let (mut replaced, mark) = (steps.clone(), cuts.mark());
            if shortens {
                replaced.shorten(&truncation, cuts);
            }
            if replaced.describe(given) {
                cuts.add(
                    tool.description.as_deref().unwrap_or_default(),
                    Reason::Replaced,
                );
                *steps = replaced;
                return;
            }
            cuts.undo_since(mark);
        }
        if shortens {
            truncation.is_replaced = false;
            steps.shorten(&truncation, cuts);
        }
    }
}
