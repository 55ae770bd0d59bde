//! Tools that are defined in the history instead of in `tools`: by the client, or by the gateway
//! through the provider's own mechanism.

use crate::{Api, Entry, History, Json, Role, history::message};

const ITEM: &str = "additional_tools";

/// The `additional_tools` item with the most tools among those that open an `input`: its place,
/// and its tools.
pub(crate) fn opening_item(input: &Json) -> Option<(usize, Json)> {
    let mut largest: Option<(usize, Json)> = None;
    for (place, item) in input.items().enumerate() {
        let [kind, role, tools] = item.pick(["type", "role", "tools"]);
        let size = largest.as_ref().map_or(0, |(_, tools)| tools.bytes().len());
        match tools.filter(|_| kind.is_some_and(|kind| kind.is(ITEM))) {
            Some(tools) if tools.bytes().len() > size => largest = Some((place, tools)),
            Some(_) => {}
            None if role.is_some_and(|role| role.is("developer") || role.is("system")) => {}
            None => break,
        }
    }
    largest
}

fn added_definition(block: &Json) -> Option<Json> {
    block
        .get("tool")
        .filter(|_| block.has_type("tool_addition"))?
        .get("definition")
}

impl Entry {
    /// The lists of tools that it defines.
    fn tool_lists(&self, api: Api) -> Vec<Json> {
        match (api, self.role) {
            (Api::Responses, Role::System | Role::Other) if self.is_tool_list => {
                Vec::from_iter(self.json.get("tools").filter(Json::is_array))
            }
            (Api::Messages, Role::System) => {
                let blocks = self.content.iter().flat_map(Json::items);
                let definitions = blocks.filter_map(|block| added_definition(&block));
                definitions.map(|it| Json::array([&it])).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl History {
    /// Each list of tools that the history defines, with its entry.
    pub fn tool_lists(&self) -> Vec<(usize, Json)> {
        let mut lists = Vec::new();
        for (index, entry) in self.entries().iter().enumerate() {
            lists.extend(
                entry
                    .tool_lists(self.api())
                    .into_iter()
                    .map(|list| (index, list)),
            );
        }
        lists
    }

    /// Puts `new` in the place of one of the [`History::tool_lists`].
    pub fn replace_tool_list(&mut self, index: usize, old: &Json, new: &Json) {
        let Some(entry) = self.entries().get(index) else {
            return;
        };
        if self.api() == Api::Responses {
            return self.replace(index, entry.json.with("tools", new.clone()));
        }
        let mut blocks: Vec<Json> = entry.content.iter().flat_map(Json::items).collect();
        for block in &mut blocks {
            if added_definition(block) == old.items().next()
                && let Some((tool, definition)) = block.get("tool").zip(new.items().next())
            {
                *block = block.with("tool", tool.with("definition", definition));
            }
        }
        self.replace(index, entry.json.with("content", Json::array(&blocks)));
    }

    /// Defines `tools` from the next reply after entry `after` on. Messages takes them only
    /// straight before that reply, and in the system message that may already stand there.
    pub fn add_tools(&mut self, after: usize, tools: &Json) {
        let entries = self.entries().iter().enumerate().skip(after);
        let mut before_reply = entries.take_while(|(_, entry)| entry.role != Role::Assistant);
        let Some((last, entry)) = before_reply.by_ref().last() else {
            return;
        };
        let addition = self.api().tool_addition(tools);
        if self.api() == Api::Messages && entry.role == Role::System {
            let mut blocks = entry.parts();
            blocks.extend(addition.get("content").iter().flat_map(Json::items));
            self.replace(last, entry.json.with("content", Json::array(&blocks)));
        } else {
            self.insert(last + 1, [&addition]);
        }
    }
}

impl Api {
    /// The history entry that defines an array of tools.
    pub(crate) fn tool_addition(self, tools: &Json) -> Json {
        if self == Api::Responses {
            let role = ("role", Json::of("developer"));
            return Json::object([("type", Json::of(ITEM)), role, ("tools", tools.clone())]);
        }
        let block = |definition| {
            let tool = Json::object([
                ("type", Json::of("tool_definition")),
                ("definition", definition),
            ]);
            Json::object([("type", Json::of("tool_addition")), ("tool", tool)])
        };
        message(
            "system",
            Json::array(&Vec::from_iter(tools.items().map(block))),
        )
    }
}
