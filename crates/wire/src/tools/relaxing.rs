//! Replaces the schemas of a request's functions, for a server that refuses them as they are.

use super::schema_key;
use crate::{Api, Json, Request};

impl Request {
    /// Gives each function the schema that `relax` makes of its own, if it makes one. Such a
    /// function is no longer strict.
    pub fn relax_schemas(&mut self, relax: impl Fn(&str) -> Option<String>) {
        let (api, Some(tools)) = (self.api(), self.catalogue()) else {
            return;
        };
        let function = |holder: &Json| {
            let schema = Json::parse(relax(&holder.get(schema_key(api))?.text())?).ok()?;
            let holder = holder.with(schema_key(api), schema);
            Some(match api {
                Api::Responses => holder.with("strict", Json::literal("false")),
                Api::Chat | Api::Messages => holder.without("strict"),
            })
        };
        let tool = |tool: &Json| match tool.pick(["function", "tools"]) {
            [Some(inner), _] => Some(tool.with("function", function(&inner)?)),
            [_, Some(members)] => Some(tool.with("tools", with_items(&members, function)?)),
            _ => function(tool),
        };
        if let Some(tools) = with_items(tools, tool) {
            self.set_catalogue(Some(tools));
        }
    }
}

/// An array with each item for which `edit` has another replaced; `None` if there is none.
fn with_items(array: &Json, edit: impl Fn(&Json) -> Option<Json>) -> Option<Json> {
    let edits = Vec::from_iter(
        array
            .items()
            .filter_map(|it| Some((it.clone(), edit(&it)?))),
    );
    array.spliced(&edits).filter(|_| !edits.is_empty())
}
