//! The crate's behaviour, through its public API.
#![cfg(test)]

mod arguments;
mod catalogues;
mod descriptions;
mod equivalence;
mod facts;
mod notation;
mod redundancy;
mod schemas;
mod sharing;
mod short;

use serde_json::{Value, json};
use toolgate_compress::{Compressor, Minify, ParameterLevel, Recipe, Tool, ToolLevel, Truncate};

fn tool(name: &str, description: &str, parameters: &str) -> Tool {
    let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Tool {
        name: name.into(),
        description: text(description),
        parameters: text(parameters),
        strict: false,
        preserve: false,
    }
}

fn recipe(levels: Option<(ToolLevel, ParameterLevel)>) -> Recipe {
    let minify = Minify {
        remove_titles: true,
        collapse_single_unions: true,
        remove_additional_properties: true,
        remove_empty_descriptions: true,
    };
    let truncate = levels.map(|(tool_level, parameter_level)| Truncate {
        tool_level,
        parameter_level,
        remove_examples: true,
        min_preserve_length: 0,
    });
    Recipe {
        minify: Some(minify),
        truncate,
        dedupe: true,
        ..Recipe::default()
    }
}

fn compressed(tools: &[Tool], recipe: &Recipe) -> Vec<Tool> {
    let compressor = Compressor::new(tools, &[], recipe);
    let last = |(index, tool): (usize, &Tool)| {
        let mut result = compressor.compress(index);
        assert_eq!(result.problem, None, "{}", tool.name);
        result
            .steps
            .pop()
            .map_or_else(|| tool.clone(), |(_, tool)| tool)
    };
    tools.iter().enumerate().map(last).collect()
}

/// The recipe with no option set.
fn medium() -> Recipe {
    let mut recipe = recipe(Some((ToolLevel::Essential, ParameterLevel::Essential)));
    recipe.minify.as_mut().unwrap().remove_additional_properties = false;
    recipe.truncate.as_mut().unwrap().remove_examples = false;
    recipe
}

fn taking(name: &str, description: &str, properties: Value) -> Tool {
    let schema = json!({"type": "object", "properties": properties});
    tool(name, description, &schema.to_string())
}

fn shortened(tool: Tool) -> Tool {
    compressed(&[tool], &medium()).remove(0)
}

/// The description of a tool's parameter, or nothing.
fn text_of(tool: &Tool, parameter: &str) -> String {
    let schema: Value = serde_json::from_str(tool.parameters.as_ref().unwrap()).unwrap();
    let text = schema["properties"][parameter]["description"].as_str();
    text.unwrap_or_default().into()
}
