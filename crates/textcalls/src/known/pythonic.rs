//! Calls in Python's syntax: LFM2's `<|tool_call_start|>[ls(dir="a")]<|tool_call_end|>`, and the
//! same list from Llama 3.2 and 4, which often has no marks.

use std::collections::HashSet;

use toolgate_mend::{Parameters, loose_json::quoted};

use crate::{
    head::{Dialect, Head, Miss},
    json_call::JsonCalls,
    known::hermes,
    opening::{Body, Calls, Opening, Progress},
    piece::{Piece, Schemas},
    python::{self, Brackets},
    syntax::{REPEATED, is_name},
};

const MALFORMED: &str = "the call is not of the form name(key=value), with literal values";

pub(super) static DIALECT: Dialect = Dialect {
    openers: &["<|tool_call_start|>", "<|python_start|>", "<|python_tag|>"],
    separators: &[","],
    closers: &[
        "<|tool_call_end|>",
        "<|python_end|>",
        "<|eom_id|>",
        "<|eot_id|>",
    ],
    head,
};

fn head(head: &mut Head) -> Result<Opening, Miss> {
    // LFM2 writes JSON if the system prompt asks for it, as ours does.
    if head.is_announced && hermes::starts_json_calls(head)? {
        return Ok(Opening::Call(Box::<JsonCalls>::default()));
    }
    let mut ahead = head.clone();
    if !ahead.skip("[")? && !head.is_in_block() {
        return Err(Miss::NoCall);
    }
    let named = ahead.tool_name();
    head.name = ahead.name;
    named?;
    ahead.expect_mark("(")?;
    Ok(if head.is_in_block() {
        Opening::Call(Box::<List>::default())
    } else {
        Opening::PossibleCall(Box::<List>::default())
    })
}

/// A list of calls, or one call.
#[derive(Default)]
struct List(Brackets);

impl Body for List {
    fn push(&mut self, _: &str, c: char) -> Progress {
        self.0.push(c)
    }

    fn read(&self, _: &str, text: &str, schemas: &dyn Schemas) -> Calls {
        let text = text.trim();
        let list = text.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        python::items(list.unwrap_or(text))
            .map(|written| call(written, schemas))
            .collect()
    }
}

fn call(written: &str, schemas: &dyn Schemas) -> Result<Piece, &'static str> {
    let (name, arguments) = written.split_once('(').ok_or(MALFORMED)?;
    let name = Some(name.trim()).filter(|it| is_name(it));
    let (name, arguments) = name.zip(arguments.strip_suffix(')')).ok_or(MALFORMED)?;
    let parameters = Parameters::new(schemas.parameters(name));
    let (mut keys, mut members) = (HashSet::new(), Vec::new());
    for argument in python::items(arguments) {
        let (key, value) = argument.split_once('=').ok_or(MALFORMED)?;
        let key = Some(key.trim()).filter(|it| is_name(it)).ok_or(MALFORMED)?;
        if !keys.insert(key) {
            return Err(REPEATED);
        }
        let json = python::to_json(value).ok_or(MALFORMED)?;
        if json != "null" || !parameters.is_better_left_out_than_null(key) {
            members.push(format!("{}:{json}", quoted(key)));
        }
    }
    Ok(Piece::Call {
        name: name.to_owned(),
        arguments: format!("{{{}}}", members.join(",")),
    })
}
