//! The truncate stage: shortens the description of a tool and those in its schema.

use std::collections::HashMap;

use crate::json::{Json, Object};
use crate::references::{self, Freedom};
use crate::text::examples::Keep;
use crate::text::parameter::Parameter;
use crate::text::{cues, essential, sentences, words};
use crate::{ParameterLevel, Recipe, Tool, ToolLevel, Truncate, schema};

/// The tool's shorter description, never an empty one. `leading` are the sentences that say what it does.
pub fn description(tool: &Tool, leading: &[usize], recipe: &Recipe) -> Option<String> {
    let text = tool.description.as_deref()?;
    let settings = recipe.truncate.as_ref();
    if is_short(
        text,
        settings.map_or(0, |settings| settings.min_preserve_length),
    ) {
        return None;
    }
    let drop_examples = settings.is_some_and(|settings| settings.remove_examples);
    let only_leading = || {
        let sentences = sentences::split(text);
        let texts = essential::texts(
            &sentences,
            if drop_examples {
                Keep::Nothing
            } else {
                Keep::All
            },
        );
        essential::join(&sentences, &texts, |position| leading.contains(&position))
    };
    let shorter = match settings.map_or(ToolLevel::None, |settings| settings.tool_level) {
        _ if recipe.tfidf => only_leading(),
        ToolLevel::FirstSentence => only_leading(),
        ToolLevel::Essential if cues::can_judge(text) => {
            essential::of_tool(text, leading, drop_examples)
        }
        ToolLevel::Essential | ToolLevel::None => {
            drop_examples.then(|| essential::without_examples(text))??
        }
        ToolLevel::Remove => words::split(&tool.name).collect::<Vec<_>>().join(" "),
    };
    (!shorter.trim().is_empty()).then_some(shorter)
}

pub fn parameters(root: &mut Object, tool: &str, settings: &Truncate) {
    if references::freedom(root) != Freedom::None {
        shorten(root, clipped(tool), "", settings);
    }
}

/// A name is compared with every description under it, so only its start is used.
fn clipped(name: &str) -> &str {
    &name[..name.floor_char_boundary(128)]
}

fn is_short(text: &str, limit: usize) -> bool {
    text.trim().chars().nth(limit).is_none()
}

fn shorten(node: &mut Object, tool: &str, name: &str, settings: &Truncate) {
    if settings.remove_examples {
        node.remove("examples");
        node.remove("example");
    }
    if let Some(text) = node.text("description") {
        match shorter_text(
            text,
            &Parameter {
                tool,
                name,
                schema: node,
                keeps_hints: settings.parameter_level != ParameterLevel::Explicit,
            },
            settings,
        ) {
            Some(shorter) if shorter.is_empty() => drop(node.remove("description")),
            Some(shorter) if shorter.len() < text.len() => {
                node.set("description", Json::string(shorter))
            }
            _ => {}
        }
    }
    // A default of null only says that the parameter can be left out.
    if settings.parameter_level != ParameterLevel::None
        && node.get("default") == Some(&Json::Literal("null"))
    {
        node.remove("default");
    }
    schema::children_mut(node, |step, child| {
        shorten(child, tool, step.name.map_or(name, clipped), settings)
    });
    if matches!(
        settings.parameter_level,
        ParameterLevel::Essential | ParameterLevel::Explicit
    ) {
        refer_to_repeats(node, settings.min_preserve_length);
    }
}

/// Replaces a long text that an earlier property of the same object has too by a reference to that property.
fn refer_to_repeats(node: &mut Object, preserved_length: usize) {
    const MIN_BYTES: usize = 100;
    let properties = node.0.iter_mut().find(|(key, _)| key.value == "properties");
    let Some((_, Json::Object(properties))) = properties else {
        return;
    };
    let mut first_with: HashMap<String, String> = HashMap::new();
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
                property.set("description", Json::string(reference.clone()))
            }
            Some(_) => {}
            None => {
                drop(first_with.insert(text.to_owned(), format!("Same rules as {}", name.value)))
            }
        }
    }
}

fn shorter_text(text: &str, parameter: &Parameter, settings: &Truncate) -> Option<String> {
    match settings.parameter_level {
        _ if !text.trim().is_empty() && is_short(text, settings.min_preserve_length) => None,
        ParameterLevel::Remove => Some(String::new()),
        _ if text.trim().is_empty() => None,
        ParameterLevel::Essential | ParameterLevel::Explicit if cues::can_judge(text) => {
            Some(parameter.essential(text, settings.remove_examples))
        }
        _ if settings.remove_examples => essential::without_examples(text),
        _ => None,
    }
}
