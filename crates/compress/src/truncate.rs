//! The truncate stage: shortens the description of a tool and those in its schema.

use std::ops::Range;

use crate::cuts::Cuts;
use crate::json::{Json, Object};
use crate::references::{self, Freedom};
use crate::text::essential::{self, Role, Said, Subject, ToolFacts};
use crate::text::examples::Keep;
use crate::text::known::{self, Known, MAX_WORDS};
use crate::text::sentences::{self, Sentence};
use crate::text::words::{self, Stem};
use crate::text::{arguments, language, outline, samples, sections};
use crate::{FastMap, ParameterLevel, Reason, Recipe, Tool, ToolLevel, Truncate, schema};

/// The settings of a recipe that only picks sentences by tf-idf.
const UNTOUCHED: Truncate = Truncate {
    tool_level: ToolLevel::None,
    parameter_level: ParameterLevel::None,
    remove_examples: false,
    min_preserve_length: 0,
};

/// One tool, as the stage needs it.
pub struct Truncation<'t> {
    pub tool: &'t Tool,
    /// The sentences of its description, and the positions of those that say what it does.
    pub sentences: &'t [Sentence<'t>],
    pub leading: &'t [usize],
    pub is_core: bool,
    /// Whether another description will take the place of its own.
    pub is_replaced: bool,
    pub recipe: &'t Recipe,
}

impl Truncation<'_> {
    /// Shortens the texts in `root`, and returns the shorter description, never an empty one.
    pub fn run(&self, root: Option<&mut Object>, cuts: &mut Cuts) -> Option<String> {
        let settings = self.settings();
        let text = self.tool.description.as_deref().unwrap_or_default();
        let is_open = !self.is_replaced && !is_short(text, settings.min_preserve_length);
        let is_judged = is_open
            && settings.tool_level == ToolLevel::Essential
            && !self.recipe.tfidf
            && language::is_english(text);
        let parents = outline::parents(if is_judged { self.sentences } else { &[] });
        let facts = self.facts(root.as_deref());
        let context = self.context(
            &facts,
            is_judged || settings.tool_level != ToolLevel::Remove,
        );
        let (mut said, mut moved) = (Said::default(), Vec::new());
        if let Some(root) = root.filter(|_| self.recipe.truncate.is_some()) {
            let freedom = references::freedom(root);
            if is_judged && freedom == Freedom::Full && judges(settings.parameter_level) {
                moved = self.move_arguments(root, &parents);
            }
            if freedom != Freedom::None {
                let mut parameters = Parameters {
                    facts: &facts,
                    context: &context,
                    settings,
                    removes_titles: self
                        .recipe
                        .minify
                        .as_ref()
                        .is_some_and(|it| it.remove_titles),
                    said: &mut said,
                };
                parameters.shorten(root, "", false, cuts);
            }
        }
        let shorter = if is_judged {
            let subject = Subject {
                tool: &facts,
                known: Known::of_tool(&context),
                is_explicit: settings.parameter_level == ParameterLevel::Explicit && !self.is_core,
                role: Role::Description {
                    leading: self.leading,
                    moved: &moved,
                },
            };
            said.turn_to_tool();
            essential::shorten(self.sentences, &parents, &subject, &mut said, cuts)
        } else if is_open {
            self.by_level(text, cuts)?
        } else {
            return None;
        };
        (!shorter.trim().is_empty()).then_some(shorter)
    }

    fn settings(&self) -> &Truncate {
        self.recipe.truncate.as_ref().unwrap_or(&UNTOUCHED)
    }

    /// What stays of a description that is not judged sentence by sentence.
    fn by_level(&self, text: &str, cuts: &mut Cuts) -> Option<String> {
        let settings = self.settings();
        let keep = if settings.remove_examples {
            Keep::Nothing
        } else {
            Keep::All
        };
        match settings.tool_level {
            _ if self.recipe.tfidf => {
                Some(sections::only(self.sentences, self.leading, keep, cuts))
            }
            ToolLevel::FirstSentence => {
                Some(sections::only(self.sentences, self.leading, keep, cuts))
            }
            ToolLevel::Remove => {
                cuts.add(text, Reason::Level);
                Some(words::split(&self.tool.name).collect::<Vec<_>>().join(" "))
            }
            ToolLevel::None if settings.remove_examples && !self.is_core => {
                sections::without_examples(self.sentences, cuts)
            }
            ToolLevel::None | ToolLevel::Essential => None,
        }
    }

    fn facts(&self, root: Option<&Object>) -> ToolFacts<'_> {
        let mut facts = ToolFacts {
            name: &self.tool.name,
            parameters: Vec::new(),
            has_open_choice: false,
            syntax: 0,
            is_core: self.is_core,
            only_reads: known::names_a_read(&self.tool.name),
            keeps_examples: !self.settings().remove_examples,
        };
        if let Some(root) = root {
            let has_samples = self
                .tool
                .description
                .as_ref()
                .is_some_and(|it| it.contains("xample") || it.contains("XAMPLE"));
            survey(root, has_samples, &mut facts);
        }
        facts
    }

    /// The words that a model has read before it comes to any one sentence of the tool.
    fn context(&self, facts: &ToolFacts, has_summary: bool) -> Vec<Stem> {
        let mut context: Vec<Stem> = words::stems(&self.tool.name).take(16).collect();
        let summary = self.leading.first().and_then(|at| self.sentences.get(*at));
        if let Some(summary) = summary.filter(|_| has_summary && !self.is_replaced) {
            let whole_words = summary.text.split(|c: char| !c.is_alphanumeric());
            context.extend(
                whole_words
                    .filter(|word| word.len() > 1)
                    .take(64)
                    .map(words::stem),
            );
        }
        context.extend(&facts.parameters);
        context
    }

    /// Adds what an `Args:` section says of each parameter to that parameter's description.
    fn move_arguments(&self, root: &mut Object, parents: &[Option<usize>]) -> Vec<Range<usize>> {
        let Some(Json::Object(properties)) = root.get_mut("properties") else {
            return Vec::new();
        };
        if properties.0.len() > MAX_WORDS || self.sentences.len() < 2 {
            return Vec::new();
        }
        // Strict modes refuse keywords beside `$ref`, and old drafts ignore them.
        let takes_text = |name: &str| match properties.object(name) {
            Some(property) => !property.has("$ref"),
            // A server's framework fills these in, and no caller can.
            None => matches!(name, "ctx" | "self"),
        };
        let mut entries = arguments::entries(self.sentences, parents, takes_text);
        entries.truncate(MAX_WORDS);
        let summary = self.leading.first().copied().unwrap_or(0);
        entries.retain(|entry| !entry.sentences.contains(&summary));
        for entry in &entries {
            let Some(Json::Object(property)) = properties.get_mut(entry.name) else {
                continue;
            };
            let text = match property.text("description").map(str::trim) {
                Some(own) if own.contains(entry.text.trim_end_matches('.')) => continue,
                Some(own) if !own.is_empty() => {
                    let stop = if own.ends_with(char::is_alphanumeric) {
                        "."
                    } else {
                        ""
                    };
                    format!("{own}{stop}\n\n{}", entry.text)
                }
                _ if entry.text.is_empty() => continue,
                _ => entry.text.clone(),
            };
            property.set("description", Json::string(text));
        }
        entries.into_iter().map(|entry| entry.sentences).collect()
    }
}

fn judges(level: ParameterLevel) -> bool {
    matches!(level, ParameterLevel::Essential | ParameterLevel::Explicit)
}

fn is_short(text: &str, limit: usize) -> bool {
    text.trim().chars().nth(limit).is_none()
}

/// Gathers the names of the parameters under `node`.
fn survey(node: &Object, has_samples: bool, facts: &mut ToolFacts) {
    schema::children(node, |step, child| {
        if let Some(name) = step.name.filter(|_| step.keyword == "properties") {
            let room = MAX_WORDS - facts.parameters.len();
            let mut last = None;
            for (at, word) in words::stems(name).enumerate() {
                facts.parameters.extend((at < room).then_some(word));
                last = Some(word);
            }
            facts.has_open_choice |= last.is_some_and(known::is_action) && is_open_string(child);
        }
        if let Some(text) = child.text("description").filter(|_| has_samples) {
            facts.syntax |= samples::syntax_of(text);
        }
        survey(child, has_samples, facts);
    });
}

/// Whether a schema takes any string, and does not say itself which are meant.
fn is_open_string(schema: &Object) -> bool {
    let has_list = schema
        .text("description")
        .is_some_and(|it| it.contains([',', '|', '\n']));
    let is_string =
        |it: &Object| it.text("type") == Some("string") && !it.has("enum") && !it.has("const");
    let mut branches = schema.get("anyOf").map_or(&[][..], Json::items).iter();
    !has_list && (is_string(schema) || branches.any(|it| it.as_object().is_some_and(is_string)))
}

/// Shortens the texts of a schema.
struct Parameters<'p> {
    facts: &'p ToolFacts<'p>,
    context: &'p [Stem],
    settings: &'p Truncate,
    removes_titles: bool,
    said: &'p mut Said,
}

impl Parameters<'_> {
    fn shorten(&mut self, node: &mut Object, name: &str, is_required: bool, cuts: &mut Cuts) {
        let level = self.settings.parameter_level;
        if self.settings.remove_examples {
            for examples in ["examples", "example"]
                .iter()
                .filter_map(|it| node.remove(it))
            {
                cuts.add(&examples.to_string(), Reason::Example);
            }
        }
        if let Some(text) = node.text("description") {
            match self.shorter_text(text, (name, node, is_required), cuts) {
                Some(shorter) if shorter.is_empty() => drop(node.remove("description")),
                Some(shorter) if shorter.len() <= text.len() && shorter != text => {
                    node.set("description", Json::string(shorter));
                }
                _ => {}
            }
        }
        if level == ParameterLevel::Remove
            && self.removes_titles
            && let Some(title) = node.text("title")
        {
            cuts.add(title, Reason::Level);
            node.remove("title");
        }
        // A default of null only says that the parameter can be left out.
        if level != ParameterLevel::None && node.get("default") == Some(&Json::Literal("null")) {
            node.remove("default");
        }
        let required = node
            .get("required")
            .map_or(&[][..], Json::items)
            .iter()
            .take(MAX_WORDS);
        let required: Vec<String> = required
            .filter_map(Json::as_str)
            .map(str::to_owned)
            .collect();
        schema::children_mut(node, |step, child| {
            let is_required = step
                .name
                .map_or(is_required, |name| required.iter().any(|it| it == name));
            let name = step.name.map_or(name, schema::clipped);
            cuts.within(step.name, |cuts| {
                self.shorten(child, name, is_required, cuts)
            });
        });
        if judges(level) {
            refer_to_repeats(node, self.settings.min_preserve_length, cuts);
        }
    }

    fn shorter_text(
        &mut self,
        text: &str,
        (name, schema, is_required): (&str, &Object, bool),
        cuts: &mut Cuts,
    ) -> Option<String> {
        let (settings, is_blank) = (self.settings, text.trim().is_empty());
        match settings.parameter_level {
            _ if !is_blank && is_short(text, settings.min_preserve_length) => None,
            ParameterLevel::Remove => {
                cuts.add(text, Reason::Level);
                Some(String::new())
            }
            _ if is_blank => None,
            ParameterLevel::None if settings.remove_examples && !self.facts.is_core => {
                sections::without_examples(&sentences::split(text), cuts)
            }
            level if judges(level) && language::is_english(text) => {
                let name: Vec<Stem> = words::stems(name).collect();
                let subject = Subject {
                    tool: self.facts,
                    known: Known::of_parameter(&name, schema, is_required, self.context),
                    role: Role::Parameter,
                    is_explicit: level == ParameterLevel::Explicit && !self.facts.is_core,
                };
                let sentences = sentences::split(text);
                let parents = outline::parents(&sentences);
                self.said.turn_to_parameter(&name);
                Some(essential::shorten(
                    &sentences, &parents, &subject, self.said, cuts,
                ))
            }
            _ => None,
        }
    }
}

/// Replaces a long text that an earlier property of the same object has too by a reference to it.
fn refer_to_repeats(node: &mut Object, preserved_length: usize, cuts: &mut Cuts) {
    const MIN_BYTES: usize = 100;
    let Some(Json::Object(properties)) = node.get_mut("properties") else {
        return;
    };
    let mut first_with: FastMap<String, String> = FastMap::default();
    for (name, property) in &mut properties.0 {
        let Json::Object(property) = property else {
            continue;
        };
        let is_long = |text: &&str| text.len() >= MIN_BYTES && !is_short(text, preserved_length);
        let Some(text) = property.text("description").filter(is_long) else {
            continue;
        };
        match first_with.get(text) {
            Some(reference) if reference.len() < text.len() => {
                cuts.within(Some(&name.value), |cuts| cuts.add(text, Reason::Shared));
                property.set("description", Json::string(reference.clone()));
            }
            Some(_) => {}
            None => {
                first_with.insert(text.to_owned(), format!("Same rules as {}", name.value));
            }
        }
    }
}
