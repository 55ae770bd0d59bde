//! Writes tools as lines of text, for a model that writes its calls as text.

use std::collections::HashMap;

use toolgate_compress::{self as compress, NOTATION, signature, signatures};
use toolgate_wire::{Json, ToolLines};

use super::order::{notes, opening};
use crate::pipeline::{
    Tools,
    catalogue::{Form, Listing, Notes, Shrunk, tokens, tokens_in_list},
    own_tools::{self, OwnTool},
};

/// A schema shorter than this is cheaper to repeat than for a small model to look up.
const MIN_SHARED_SCHEMA: usize = 200;

pub(super) fn list_as_text(
    tools: &Tools,
    sent_last: &[String],
    notes: &Notes,
    signature_notes: &Notes,
) -> Listing {
    let [rewritten, kept] = rewritten_and_kept(tools, sent_last);
    let own: Vec<String> = tools.own_tools().map(|own| own_line(tools, own)).collect();
    let mut lines = own.clone();
    let short = |tool: usize| tools.compiled.tools[tool].shrunk.short().0.line.clone();
    let mut signatures = Vec::from_iter(tools.listed_in_short().map(short));
    signatures.extend(signature_lines(&rewritten, signature_notes));
    if !signatures.is_empty() {
        lines.push(NOTATION.to_owned());
        lines.append(&mut signatures);
    }
    lines.extend(json_lines(tools, &kept, notes));
    let count = |line: &String| {
        if line.starts_with('{') {
            tokens_in_list(line)
        } else {
            tokens(line) + 1
        }
    };
    let tokens = lines.iter().map(count).fold(0, u32::saturating_add);
    let own_tokens = own.iter().map(count).sum();
    Listing::new(Form::Text(ToolLines::new(lines)), tokens, own_tokens)
}

/// The listed tools that become signatures, and those that stay JSON.
fn rewritten_and_kept(tools: &Tools, sent_last: &[String]) -> [Vec<usize>; 2] {
    let appended = tools.offer.appended.iter().copied();
    let order = opening(tools, sent_last).into_iter().chain(appended);
    let is_function = |tool: &usize| {
        let original = tools.compiled.get(*tool);
        original.is_some_and(|(it, _)| it.definition.function.is_some())
    };
    let rewrites = tools.compiled.profile.rewrite;
    order.partition(|tool| rewrites && is_function(tool)).into()
}

/// The text of each tool that is listed as text. It leaves out what the tool shares with others, so
/// it cannot be made from the tool alone.
pub fn texts_by_tool(tools: &Tools, sent_last: &[String]) -> HashMap<usize, String> {
    let [notes, signature_notes] = notes(tools, sent_last);
    let [rewritten, kept] = if tools.is_text() {
        rewritten_and_kept(tools, sent_last)
    } else {
        let mut bundled = opening(tools, sent_last);
        bundled.retain(|&tool| tools.is_bundled(tool));
        [bundled, Vec::new()]
    };
    let parts = Vec::from_iter(
        rewritten
            .iter()
            .map(|&tool| &signature_notes.shrunk(tool).parts),
    );
    let texts = signatures(&parts)
        .tools
        .into_iter()
        .chain(json_lines(tools, &kept, &notes));
    rewritten.iter().chain(&kept).copied().zip(texts).collect()
}

/// A line of JSON for each tool. A schema that an earlier tool has is stated once.
fn json_lines(tools: &Tools, listed: &[usize], notes: &Notes) -> Vec<String> {
    let mut first_with: HashMap<&str, &str> = HashMap::new();
    let line = |shrunk: &Shrunk, same_as: Option<&str>| {
        let mut function = shrunk
            .json
            .get("function")
            .unwrap_or_else(|| shrunk.json.clone())
            .without("strict");
        if let Some(name) = same_as {
            function = function.with(
                "parameters",
                Json::of(&format!("the same as those of {name}")),
            );
        }
        compress::compact(&function.text()).into_owned()
    };
    let shares =
        |schema: &&str| tools.compiled.profile.recipe.dedupe && schema.len() >= MIN_SHARED_SCHEMA;
    listed
        .iter()
        .map(|&tool| {
            let shrunk = notes.shrunk(tool);
            let parts = &shrunk.parts;
            let first = parts
                .parameters
                .as_deref()
                .filter(shares)
                .map(|it| *first_with.entry(it).or_insert(&parts.name));
            line(shrunk, first.filter(|first| *first != parts.name))
        })
        .collect()
}

fn own_line(tools: &Tools, own: OwnTool) -> String {
    let compiled = &tools.compiled;
    if !compiled.profile.rewrite {
        let json = &own_tools::definition(own, compiled).json;
        let function = json.get("function").unwrap_or_else(|| json.clone());
        return function.text().into_owned();
    }
    signature(&compress::Tool {
        name: own.name(&compiled.catalogue),
        description: Some(own_tools::description(own, compiled)),
        parameters: Some(own_tools::parameters(own).to_owned()),
        strict: false,
        preserve: true,
    })
}

pub(super) fn signature_lines(tools: &[usize], notes: &Notes) -> Vec<String> {
    let parts: Vec<_> = tools
        .iter()
        .map(|&tool| &notes.shrunk(tool).parts)
        .collect();
    let written = signatures(&parts);
    written.shared.into_iter().chain(written.tools).collect()
}
