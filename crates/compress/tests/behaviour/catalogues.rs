//! Savings on public catalogues, which are not part of the repository.

use regex::Regex;
use serde_json::{Value, json};
use toolgate_compress::{ParameterLevel, Recipe, Tool, ToolLevel, signatures};
use toolgate_tokens::count_tokens;

use crate::{compressed, medium, recipe};

/// The shell, read, edit, write, search, plan and ask tools of common coding agents.
const CORE: &str = "terminal execute_command read_file write_file edit_file write_to_file replace_in_file \
    str_replace_editor search_files list_files list_dir list_directory list_code_definition_names task_tracker \
    plan_mode_respond ask_followup_question attempt_completion finish";

fn catalogues() -> Vec<(String, Vec<Tool>)> {
    let folder =
        std::env::var("TOOLGATE_TEST_SHARED").expect("TOOLGATE_TEST_SHARED") + "/data/catalogs";
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        let listed: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let tools = listed
            .iter()
            .map(|tool| &tool["function"])
            .map(|function| Tool {
                name: function["name"].as_str().unwrap().into(),
                description: function["description"].as_str().map(Into::into),
                parameters: function.get("parameters").map(Value::to_string),
                strict: function["strict"] == true,
                preserve: false,
            });
        found.push((name, tools.collect()));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found
}

fn as_json(tools: &[Tool]) -> String {
    let entry = |tool: &Tool| {
        let parameters: Value =
            serde_json::from_str(tool.parameters.as_deref().unwrap_or("null")).unwrap();
        json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": parameters}})
    };
    Value::from_iter(tools.iter().map(entry)).to_string()
}

fn as_signatures(tools: &[Tool]) -> String {
    let written = signatures(&tools.iter().collect::<Vec<_>>());
    json!([written.shared, written.tools].concat().join("\n")).to_string()
}

fn mean_saving(
    levels: Option<(ToolLevel, ParameterLevel)>,
    preserve_core: bool,
    write: fn(&[Tool]) -> String,
) -> f64 {
    let mut savings = Vec::new();
    for (name, mut tools) in catalogues() {
        if !name.starts_with("bfcl") && name != "livemcpbench" {
            tools.iter_mut().for_each(|tool| {
                tool.preserve = preserve_core && CORE.split(' ').any(|core| core == tool.name)
            });
            let after = count_tokens(&write(&compressed(&tools, &recipe(levels))));
            savings.push(100.0 - 100.0 * after as f64 / count_tokens(&as_json(&tools)) as f64);
        }
    }
    let mean = savings.iter().sum::<f64>() / savings.len() as f64;
    println!("{levels:?}: {mean:.2}% from {savings:.0?}");
    mean
}

#[test]
#[ignore = "needs the catalogues in TOOLGATE_TEST_SHARED"]
fn schemas_shrink() {
    let low = mean_saving(None, true, as_json);
    let medium = mean_saving(
        Some((ToolLevel::Essential, ParameterLevel::Essential)),
        true,
        as_json,
    );
    let hard = mean_saving(
        Some((ToolLevel::FirstSentence, ParameterLevel::Remove)),
        false,
        as_json,
    );
    let between = mean_saving(
        Some((ToolLevel::Essential, ParameterLevel::Remove)),
        true,
        as_json,
    );
    assert!(low >= 11.5 && hard >= 54.0);
    assert!(medium >= 14.0 && medium < between && between < hard);
}

#[test]
#[ignore = "needs the catalogues in TOOLGATE_TEST_SHARED"]
fn signatures_shrink_further() {
    let savings = [
        None,
        Some((ToolLevel::Essential, ParameterLevel::Essential)),
        Some((ToolLevel::Essential, ParameterLevel::Explicit)),
        Some((ToolLevel::Essential, ParameterLevel::Remove)),
        Some((ToolLevel::FirstSentence, ParameterLevel::Remove)),
    ]
    .map(|levels| mean_saving(levels, false, as_signatures));
    assert!(savings[2] > 48.0 && savings.is_sorted());
}

#[test]
#[ignore = "needs the catalogues in TOOLGATE_TEST_SHARED"]
fn real_tools_pass_debug_validation_and_count_exactly() {
    let levels = Some((ToolLevel::Essential, ParameterLevel::Essential));
    let recipe = Recipe {
        debug_validation: true,
        supports_ref: true,
        supports_nullable: true,
        ..recipe(levels)
    };
    for (name, tools) in catalogues() {
        let text = as_json(&compressed(&tools, &recipe));
        assert_eq!(
            count_tokens(&text),
            tiktoken_rs::o200k_base_singleton()
                .encode_ordinary(&text)
                .len(),
            "{name}"
        );
    }
}

/// The share of the model-labelled facts whose patterns all match what is written of their tool.
fn facts_kept(recipe: &Recipe, write: fn(&[Tool]) -> String) -> f64 {
    let path = std::env::var("TOOLGATE_TEST_SHARED").unwrap() + "/data/facts.jsonl";
    let facts = std::fs::read_to_string(path).unwrap();
    let facts: Vec<Value> = facts
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let articles = Regex::new(r"(?i)\b(a|an|the) ").unwrap();
    let mut kept = 0;
    for (name, tools) in catalogues() {
        let own: Vec<_> = facts
            .iter()
            .filter(|fact| fact["catalog"] == name)
            .collect();
        let tools = compressed(&tools, recipe);
        for fact in own {
            let tool = tools.iter().find(|tool| fact["tool"] == tool.name).unwrap();
            let text = write(std::slice::from_ref(tool))
                .replace("\\n", " ")
                .replace("\\\"", "\"");
            let text = articles.replace_all(&text, "");
            let holds = |pattern: &Value| {
                let pattern = articles.replace_all(pattern.as_str().unwrap(), "");
                Regex::new(&format!("(?i){pattern}"))
                    .unwrap()
                    .is_match(&text)
            };
            kept += usize::from(fact["needs"].as_array().unwrap().iter().all(holds));
        }
    }
    println!("{kept} of {}", facts.len());
    100.0 * kept as f64 / facts.len() as f64
}

#[test]
#[ignore = "needs the catalogues in TOOLGATE_TEST_SHARED"]
fn labelled_facts_survive() {
    assert!(facts_kept(&medium(), as_json) >= 100.0);
    let explicit = recipe(Some((ToolLevel::Essential, ParameterLevel::Explicit)));
    assert!(facts_kept(&explicit, as_signatures) >= 85.0);
}
