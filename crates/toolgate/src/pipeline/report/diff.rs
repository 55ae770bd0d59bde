//! The text that a plan takes from each tool, and why: for `compress --diff` and the dashboard.

use std::fmt::Write;

use toolgate_compress::{Cut, Reason};

use crate::pipeline::{Place, Plan, render, tokens};

/// One tool as the model gets it.
pub struct ToolDiff {
    /// Its definition or its signature. `None` if it is hidden.
    pub sent: Option<String>,
    pub tokens: u32,
    pub cuts: Vec<Cut>,
}

/// One entry for each tool of the catalogue.
pub fn tool_diffs(plan: &Plan) -> Vec<ToolDiff> {
    let Some(tools) = &plan.tools else {
        return Vec::new();
    };
    let [definitions, signatures] = render::notes(tools, &plan.conversation.sent_last);
    let mut texts = render::texts_by_tool(tools, &plan.conversation.sent_last);
    let mut diffs = Vec::new();
    for (tool, cuts) in tools.compiled.cuts().into_iter().enumerate() {
        let is_signature = tools.is_signature(tool);
        let notes = if is_signature {
            &signatures
        } else {
            &definitions
        };
        let shrunk = notes.shrunk(tool);
        let (sent, tokens) = match (tools.offer.place(tool), texts.remove(&tool)) {
            (Place::Hidden, _) => (None, 0),
            (Place::Short, _) => (Some(shrunk.short().0.line.clone()), shrunk.short().1),
            (_, Some(text)) => (Some(text.clone()), tokens(&text)),
            _ if is_signature => (Some(shrunk.signature().0.clone()), shrunk.signature().1),
            _ => (Some(shrunk.json.text().into_owned()), shrunk.tokens),
        };
        let mut cuts = with_titles_joined(cuts);
        cuts.extend_from_slice(notes.cuts(tool));
        diffs.push(ToolDiff { sent, tokens, cuts });
    }
    diffs
}

/// [`tool_diffs`] and the changed results, for a terminal.
pub fn diff(plan: &Plan) -> String {
    tools_diff(plan) + &results_diff(plan)
}

/// Each result that is changed, as the model gets it.
fn results_diff(plan: &Plan) -> String {
    let (history, mut text) = (&plan.client.history, String::new());
    for (index, edited) in &plan.results.edits {
        for (before, after) in history.entries()[*index]
            .results()
            .iter()
            .zip(edited.results())
        {
            let call = history
                .call_before(*index, &before.call_id)
                .map(|call| call.name);
            let name = printable(&format!(
                "{} ({})",
                call.unwrap_or_default(),
                before.call_id
            ));
            let texts = before.texts().into_iter().zip(after.texts());
            for (old, new) in texts.filter(|(old, new)| old != new) {
                let [old, new] = [&old, &new].map(|text| text.as_str().unwrap_or_default());
                writeln!(
                    text,
                    "result of {name}: {} -> {} tokens",
                    tokens(&old),
                    tokens(&new)
                )
                .unwrap_or(());
                for line in new.lines() {
                    writeln!(text, "  | {}", printable(&line.replace('\t', "    "))).unwrap_or(());
                }
                text.push('\n');
            }
        }
    }
    text
}

fn tools_diff(plan: &Plan) -> String {
    let mut text = String::new();
    let Some(tools) = &plan.tools else {
        return text;
    };
    for (tool, diff) in tools.catalogue().tools.iter().zip(tool_diffs(plan)) {
        let fate = match diff.sent {
            Some(_) => format!("{} -> {} tokens", tool.tokens, diff.tokens),
            None => "hidden".to_owned(),
        };
        writeln!(text, "{}: {fate}", printable(tool.name())).unwrap_or(());
        for cut in &diff.cuts {
            let place = cut
                .parameter
                .as_deref()
                .map(|name| format!("{}: ", printable(name)));
            writeln!(text, "  {}{}", place.unwrap_or_default(), cut.reason).unwrap_or(());
            for line in cut.text.lines().filter(|line| !line.trim().is_empty()) {
                writeln!(text, "    - {}", printable(line.trim())).unwrap_or(());
            }
        }
        text.push('\n');
    }
    text
}

/// A generator gives every parameter a title. Listed one by one, they would bury the other cuts.
fn with_titles_joined(cuts: Vec<Cut>) -> Vec<Cut> {
    let (titles, mut cuts): (Vec<Cut>, Vec<Cut>) = cuts
        .into_iter()
        .partition(|cut| cut.reason == Reason::Title);
    let texts: Vec<&str> = titles.iter().map(|cut| cut.text.as_str()).collect();
    if let Some(mut all) = titles.first().cloned() {
        (all.parameter, all.text) = (None, texts.join(", "));
        cuts.push(all);
    }
    cuts
}

/// A tool's text must not drive the terminal.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            shown.extend(c.escape_debug());
        } else {
            shown.push(c);
        }
    }
    shown
}
