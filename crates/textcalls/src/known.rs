//! The dialects. To add one, write a file and list it here.
//!
//! ```text
//! hermes     <tool_call>{"name": "ls", "arguments": {"dir": "a"}}</tool_call>
//! qwen       <tool_call><function=ls><parameter=dir>a</parameter></function></tool_call>
//! glm        <tool_call>ls<arg_key>dir</arg_key><arg_value>a</arg_value></tool_call>
//! minimax    <minimax:tool_call><invoke name="ls"><parameter name="dir">a</parameter></invoke>…
//! mistral    [TOOL_CALLS]ls[ARGS]{"dir": "a"}
//! kimi       <|tool_call_begin|>functions.ls:0<|tool_call_argument_begin|>{"dir": "a"}…
//! pythonic   <|tool_call_start|>[ls(dir="a")]<|tool_call_end|>
//! llama      <|python_tag|>{"name": "ls", "parameters": {"dir": "a"}}
//! harmony    <|channel|>commentary to=functions.ls<|message|>{"dir": "a"}<|call|>
//! deepseek   <｜tool▁call▁begin｜>ls<｜tool▁sep｜>{"dir": "a"}…, or <｜DSML｜invoke name="ls">…
//! gemma      <|tool_call>call:ls{dir:<|"|>a<|"|>}<tool_call|>
//! ```

mod bare_json;
mod deepseek;
mod gemma;
mod glm;
mod harmony;
mod hermes;
mod kimi;
mod llama;
mod minimax;
mod mistral;
mod pythonic;
mod qwen;
mod think;

use crate::head::Dialect;

/// Of two that read the same head, the earlier counts.
pub(crate) static DIALECTS: [&Dialect; 16] = [
    &think::DIALECT,
    &hermes::DIALECT,
    &qwen::DIALECT,
    &glm::DIALECT,
    &minimax::DIALECT,
    &mistral::DIALECT,
    &kimi::DIALECT,
    &deepseek::JSON,
    &deepseek::DSML,
    &harmony::DIALECT,
    &llama::DIALECT,
    &pythonic::DIALECT,
    &gemma::DIALECT,
    &bare_json::DIALECT,
    &bare_json::IN_OTHER_TAGS,
    &bare_json::IN_CODE,
];

/// Those that have marks for reasoning, for a reply that can hold no call.
pub(crate) static REASONING: [&Dialect; 2] = [&think::DIALECT, &harmony::DIALECT];
