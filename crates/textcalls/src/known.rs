//! The dialects. To add one, write a file and list it here.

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
pub(crate) static DIALECTS: [&Dialect; 14] = [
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
];
