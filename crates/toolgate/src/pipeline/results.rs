//! The stages on tool results. They read the client's history and return edits, which `render` makes.

mod minify;

use toolgate_config::Profile;
use toolgate_wire::{Json, ResultEdit};

use super::{ClientRequest, Tools};

/// What a plan does to the history's results.
#[derive(Clone, Default)]
pub struct Results {
    pub edits: Vec<ResultEdit>,
}

pub(super) fn run(client: &ClientRequest, profile: &Profile, tools: Option<&Tools>) -> Results {
    let mut edits = Vec::new();
    if !profile.minifies_results {
        return Results { edits };
    }
    let (results, shared) = (client.history.results(), client.shared_entries());
    for result in results.iter().filter(|result| result.entry >= shared) {
        let Some(call) = result
            .call
            .filter(|call| !is_core(&call.name, profile, tools))
        else {
            continue;
        };
        for (place, text) in result.texts() {
            let minified = text.as_str().and_then(|text| minify::minified(call, &text));
            edits.extend(minified.map(|text| ResultEdit {
                place,
                text: Json::of(&text),
            }));
        }
    }
    Results { edits }
}

fn is_core(name: &str, profile: &Profile, tools: Option<&Tools>) -> bool {
    let entry = tools.and_then(|tools| tools.compiled.get(tools.catalogue().position(name)?));
    entry.is_some_and(|(_, entry)| entry.is_core) || profile.core_tools.matches(name)
}
