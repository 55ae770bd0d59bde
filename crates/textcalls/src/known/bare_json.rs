//! Call objects with no opener: `{"name": "ls", "arguments": {…}}`. Small models write them so, and
//! servers strip the special token before them. Any other JSON is an answer.

use serde_json::Value;
use toolgate_mend::loose_json;

use crate::{
    head::{Dialect, Head, Miss, require},
    json_call::{self, NOT_A_CALL},
    nesting::Nesting,
    opening::{Body, Calls, Opening, Progress},
    piece::Schemas,
    syntax::CLOSE,
};

pub(super) static DIALECT: Dialect = Dialect {
    openers: &[],
    separators: &[";"],
    closers: &[CLOSE, "<|eom_id|>", "<|eot_id|>"],
    head,
};

/// The same in the tags of Nemotron, Granite and Phi, and those that models make up. These also
/// stand around definitions, which have `parameters`.
#[rustfmt::skip]
pub(super) static IN_OTHER_TAGS: Dialect = Dialect {
    openers: &["<TOOLCALL>", "<|tool_call|>", "<function_call>", "<tool_use>", "<toolcall>", "<tools>", "<tool>"],
    separators: &[],
    closers: &["</TOOLCALL>", "<|/tool_call|>", "</function_call>", "</tool_use>", "</toolcall>", "</tools>", "</tool>"],
    head: in_other_tags,
};

fn in_other_tags(head: &mut Head) -> Result<Opening, Miss> {
    require(head.is_announced)?;
    let opening = self::head(head)?;
    require(!head.rest.contains("\"parameters\""))?;
    Ok(opening)
}

/// The same in a code block or inline code, where an answer would quote it.
pub(super) static IN_CODE: Dialect = Dialect {
    openers: &[],
    separators: &[],
    closers: &[],
    head: in_code,
};

fn in_code(head: &mut Head) -> Result<Opening, Miss> {
    head.expect_mark("`")?;
    if head.skip("``")? {
        head.word()?;
    }
    require(head.sees(&["{", "["])?)?;
    self::head(head)?;
    Ok(Opening::QuotedCall(Box::<Objects>::default()))
}

/// Decides by the first keys, so that an answer in JSON streams on.
fn head(head: &mut Head) -> Result<Opening, Miss> {
    let mut ahead = head.clone();
    ahead.skip("[")?;
    ahead.expect_mark("{")?;
    // At most: `id`, `type`, `function`, `name`, and the arguments.
    for _ in 0..5 {
        require(ahead.sees(&["\"", "'"])?)?;
        let key = ahead.quoted_word()?;
        require(is_call_key(key))?;
        ahead.expect_mark(":")?;
        match key {
            "arguments" | "parameters" => {
                require(ahead.name.is_some() || head.place.starts_answer)?;
                return Ok(Opening::PossibleCall(Box::<Objects>::default()));
            }
            "function" => {
                ahead.expect_mark("{")?;
                continue;
            }
            "name" => ahead.tool_name()?,
            _ => drop(ahead.quoted_word()?),
        }
        ahead.expect_mark(",")?;
    }
    Err(Miss::NoCall)
}

fn is_call_key(key: &str) -> bool {
    ["id", "type", "function", "name", "arguments", "parameters"].contains(&key)
}

/// One object or list, or several in a row.
#[derive(Default)]
struct Objects(Nesting);

impl Body for Objects {
    fn push(&mut self, _: &str, c: char) -> Progress {
        self.0.push(c)
    }

    fn resumes(&self, tail: &str) -> bool {
        tail == "{"
    }

    fn read(&self, _: &str, text: &str, schemas: &dyn Schemas) -> Calls {
        let (mut nesting, mut calls) = (Nesting::default(), Vec::new());
        for written in text.split_inclusive(|c| nesting.push(c) == Progress::Complete) {
            let written = written.trim_start().trim_start_matches(';');
            let json = loose_json::strict(written).ok_or(NOT_A_CALL)?;
            let is_call = match serde_json::from_str(&json).map_err(|_| NOT_A_CALL)? {
                Value::Array(list) => list.iter().all(|it| is_only_a_call(it, schemas)),
                object => is_only_a_call(&object, schemas),
            };
            if !is_call {
                return Err(NOT_A_CALL);
            }
            calls.extend(json_call::calls(&json, schemas)?);
        }
        Ok(calls)
    }
}

fn is_only_a_call(object: &Value, schemas: &dyn Schemas) -> bool {
    let call = object.get("function").unwrap_or(object);
    let has_call_keys = |object: &Value| {
        let members = object.as_object();
        members.is_some_and(|members| members.keys().all(|key| is_call_key(key)))
    };
    let parameters = &call["parameters"];
    let is_definition = parameters["type"] == "object" && parameters["properties"].is_object();
    let tool = call["name"].as_str().unwrap_or_default();
    has_call_keys(object)
        && has_call_keys(call)
        && !is_definition
        && schemas.parameters(tool).is_some()
}
