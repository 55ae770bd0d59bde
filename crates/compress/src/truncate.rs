//! The truncate stage: shortens the description of a tool and those in its schema.

use std::collections::HashSet;

use crate::FastMap;
use crate::cuts::{Cuts, Reason};
use crate::json::{Json, Object};
use crate::recipe::{ParameterLevel, Recipe, ToolLevel, Truncate};
use crate::references::{self, Freedom};
use crate::schema::{self, DEFINITIONS, UNIONS};
use crate::text::draft::Draft;
use crate::text::examples::{self, Keep};
use crate::text::known::{Known, Owner};
use crate::text::redundancy::{self, Said};
use crate::text::sentences::{self, Sentence};
use crate::text::{arguments, cues, markup, words};
use crate::tool::Tool;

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

/// Where a schema stands in its tool.
#[derive(Clone, Copy)]
struct Place<'p> {
    /// The name of the property or definition that it describes. Empty if it describes none.
    name: &'p str,
    owner: Owner<'p>,
    is_required: Option<bool>,
    /// The text of the schema around it, if that is sent and describes the same value.
    outer_text: Option<&'p str>,
}

impl Truncation<'_> {
    /// Shortens the texts in `root`, and returns the shorter description, never an empty one.
    pub fn run(&self, root: Option<&mut Object>, cuts: &mut Cuts) -> Option<String> {
        let text = self.tool.description.as_deref().unwrap_or_default();
        let level = match self.settings().tool_level {
            _ if self.is_replaced || self.is_short(text) => None,
            _ if self.recipe.tfidf => Some(ToolLevel::FirstSentence),
            level => Some(level),
        };
        let (mut draft, mut said) = (Draft::new(self.sentences), Said::default());
        if let Some(root) = root.filter(|_| self.recipe.truncate.is_some()) {
            let freedom = references::freedom(root);
            let summary = self.leading.first().copied().unwrap_or(0);
            let is_essential = level == Some(ToolLevel::Essential);
            if is_essential && freedom == Freedom::Full && self.judges_parameters() {
                arguments::move_to_parameters(&mut draft, summary, root);
            }
            if freedom != Freedom::None {
                let place = Place {
                    name: "",
                    owner: Owner {
                        name: schema::clipped(&self.tool.name),
                        summary: self
                            .sentences
                            .get(summary)
                            .filter(|_| is_essential)
                            .map_or("", |it| it.text),
                    },
                    is_required: None,
                    outer_text: is_essential.then_some(text),
                };
                self.shorten_schema(root, place, &mut said, cuts);
            }
        }
        let shorter = self.description(draft, level?, &said, cuts)?;
        (!shorter.trim().is_empty()).then_some(shorter)
    }

    fn settings(&self) -> &Truncate {
        self.recipe.truncate.as_ref().unwrap_or(&UNTOUCHED)
    }

    fn is_short(&self, text: &str) -> bool {
        text.trim()
            .chars()
            .nth(self.settings().min_preserve_length)
            .is_none()
    }

    fn judges_parameters(&self) -> bool {
        matches!(
            self.settings().parameter_level,
            ParameterLevel::Essential | ParameterLevel::Explicit
        )
    }

    fn is_explicit(&self) -> bool {
        self.settings().parameter_level == ParameterLevel::Explicit && !self.is_core
    }

    fn removes_examples(&self) -> bool {
        self.settings().remove_examples && !self.is_core
    }

    fn description(
        &self,
        mut draft: Draft,
        level: ToolLevel,
        said: &Said,
        cuts: &mut Cuts,
    ) -> Option<String> {
        match level {
            ToolLevel::None => return self.without_examples(draft, cuts),
            ToolLevel::Essential => {
                said.cut_repeats(&mut draft, self.leading);
                if self.removes_examples() {
                    examples::cut_sections(&mut draft);
                }
                self.tighten(&mut draft, self.leading);
            }
            ToolLevel::FirstSentence => {
                for at in (0..self.sentences.len()).filter(|at| !self.leading.contains(at)) {
                    draft.cut(at, Reason::Level);
                }
                if self.removes_examples() {
                    examples::cut_from_sentences(&mut draft, Keep::Nothing);
                }
            }
            ToolLevel::Remove => {
                cuts.add(
                    self.tool.description.as_deref().unwrap_or_default(),
                    Reason::Level,
                );
                return Some(Vec::from_iter(words::split(&self.tool.name)).join(" "));
            }
        }
        Some(draft.finish(cuts))
    }

    /// The passes that `essential` and `explicit` end with, for a text of either kind.
    fn tighten(&self, draft: &mut Draft, leading: &[usize]) {
        if self.removes_examples() {
            examples::cut_from_sentences(draft, Keep::Telling);
        }
        if self.is_explicit() {
            cues::cut_vague(draft, leading);
        }
        markup::remove(draft);
    }

    /// A text that is otherwise left as it is, if it loses an example.
    fn without_examples(&self, mut draft: Draft, cuts: &mut Cuts) -> Option<String> {
        if self.removes_examples() {
            examples::cut_sections(&mut draft);
            examples::cut_from_sentences(&mut draft, Keep::Nothing);
        }
        draft.has_cuts().then(|| draft.finish(cuts))
    }

    fn shorten_schema(&self, node: &mut Object, place: Place, said: &mut Said, cuts: &mut Cuts) {
        let text = node.text("description").map(str::to_owned);
        if let Some(text) = &text {
            match self.parameter_text(text, node, place, said, cuts) {
                Some(shorter) if shorter.is_empty() => drop(node.remove("description")),
                Some(shorter) if shorter.len() <= text.len() && shorter != *text => {
                    node.set("description", Json::string(shorter));
                }
                _ => {}
            }
        }
        self.remove_keywords(node, cuts);
        let required: HashSet<String> = schema::required(node).map(str::to_owned).collect();
        schema::children_mut(node, |step, child| {
            let name = step.name.map_or("", schema::clipped);
            let owner = if place.name.is_empty() {
                place.owner
            } else {
                Owner {
                    name: place.name,
                    summary: "",
                }
            };
            let unnamed = Place {
                name: "",
                owner,
                is_required: None,
                outer_text: None,
            };
            let place = match step.keyword {
                "properties" => Place {
                    name,
                    is_required: step.name.map(|it| required.contains(it)),
                    ..unnamed
                },
                keyword if DEFINITIONS.contains(&keyword) => Place {
                    name,
                    owner: Owner::default(),
                    ..unnamed
                },
                // The text of a branch tells it from the others, so no name can say it.
                keyword if keyword == "items" || UNIONS.contains(&keyword) => Place {
                    outer_text: text.as_deref(),
                    ..unnamed
                },
                _ => unnamed,
            };
            cuts.within(step.name, |cuts| {
                self.shorten_schema(child, place, said, cuts)
            });
        });
        if self.judges_parameters() {
            self.refer_to_repeats(node, cuts);
        }
    }

    fn remove_keywords(&self, node: &mut Object, cuts: &mut Cuts) {
        let level = self.settings().parameter_level;
        if self.removes_examples() {
            for examples in ["examples", "example"]
                .iter()
                .filter_map(|it| node.remove(it))
            {
                cuts.add(&examples.to_string(), Reason::Example);
            }
        }
        let removes_titles = self
            .recipe
            .minify
            .as_ref()
            .is_some_and(|it| it.remove_titles);
        if level == ParameterLevel::Remove
            && removes_titles
            && let Some(title) = node.text("title")
        {
            cuts.add(title, Reason::Level);
            node.remove("title");
        }
        // A default of null only says that the parameter can be left out.
        if level != ParameterLevel::None && node.get("default") == Some(&Json::Literal("null")) {
            node.remove("default");
        }
    }

    /// What stays of the `text` of `node`, if not all of it.
    fn parameter_text(
        &self,
        text: &str,
        node: &Object,
        place: Place,
        said: &mut Said,
        cuts: &mut Cuts,
    ) -> Option<String> {
        let (level, is_blank) = (self.settings().parameter_level, text.trim().is_empty());
        if level == ParameterLevel::Remove && (is_blank || !self.is_short(text)) {
            cuts.add(text, Reason::Level);
            return Some(String::new());
        }
        if self.is_short(text) {
            return None;
        }
        let sentences = sentences::split(text);
        let mut draft = Draft::new(&sentences);
        if level == ParameterLevel::None {
            return self.without_examples(draft, cuts);
        }
        if place
            .outer_text
            .is_some_and(|outer| outer.split_whitespace().eq(text.split_whitespace()))
        {
            cuts.add(text, Reason::Repeat);
            return Some(String::new());
        }
        let known = Known::new(place.name, place.owner, node, place.is_required);
        redundancy::cut_known(&mut draft, &known);
        self.tighten(&mut draft, &[]);
        if place.is_required.is_some() && place.owner.name == self.tool.name {
            said.add(place.name, &draft);
        }
        Some(draft.finish(cuts))
    }

    /// Replaces a long text that an earlier property of the same object has too by a reference to it.
    fn refer_to_repeats(&self, node: &mut Object, cuts: &mut Cuts) {
        const MIN_BYTES: usize = 100;
        let Some(Json::Object(properties)) = node.get_mut("properties") else {
            return;
        };
        let mut first_with: FastMap<String, String> = FastMap::default();
        for (name, property) in &mut properties.0 {
            let Json::Object(property) = property else {
                continue;
            };
            let is_long = |text: &&str| text.len() >= MIN_BYTES && !self.is_short(text);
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
}
