//! A file of tools, in any API's shape.

use anyhow::Context;
use toolgate_wire::{Api, Definition, Json};

use crate::pipeline::read_request;

pub(super) struct CatalogueFile {
    pub name: String,
    pub api: Api,
    pub tools: Json,
}

impl CatalogueFile {
    pub(super) fn parse(name: String, text: &str) -> anyhow::Result<CatalogueFile> {
        let request = read_request(text, Some(""), None)?;
        Ok(CatalogueFile {
            name,
            api: request.api(),
            tools: request.tools().context("it has no tools")?.clone(),
        })
    }

    /// The tools as a client of `api` would send them. Other tools than functions are left as they
    /// are.
    pub(super) fn tools_for(&self, api: Api) -> Json {
        if api == self.api {
            return self.tools.clone();
        }
        let mut tools = Vec::new();
        for tool in Definition::read_all(self.api, &self.tools) {
            tools.push(converted(tool, api));
        }
        Json::array(&tools)
    }
}

fn converted(tool: Definition, api: Api) -> Json {
    let Some(function) = tool.function else {
        return tool.raw;
    };
    let parameters = function
        .parameters
        .unwrap_or(Json::literal(r#"{"type":"object"}"#));
    let description = function.description.unwrap_or_default();
    let converted = api.function_tool(&tool.name, &description, parameters);
    match converted.get("function") {
        _ if !function.strict => converted,
        Some(inner) => converted.with("function", inner.with("strict", Json::of(&true))),
        None => converted.with("strict", Json::of(&true)),
    }
}
