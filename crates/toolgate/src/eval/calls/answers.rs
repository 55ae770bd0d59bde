//! A model's answers, and the file that lets a run be resumed.

use std::{
    collections::HashMap,
    fs::{File, OpenOptions},
    io::Write,
    path::Path,
    time::Duration,
};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::input::read_text;

/// How every line of a results file opens.
const OPENING: &str = r#"{"request":""#;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Answer {
    /// A digest of what the model was sent.
    request: String,
    id: String,
    pub calls: Vec<MadeCall>,
    pub text: String,
    /// How often the model was asked. The first release did not keep it.
    pub rounds: Option<f64>,
    /// Over all rounds, as the endpoint reported them.
    pub prompt_tokens: Option<f64>,
    pub seconds: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct MadeCall {
    pub name: String,
    /// An object, or else the text that the model wrote.
    pub arguments: Value,
}

impl MadeCall {
    fn read(call: &Value) -> MadeCall {
        let function = &call["function"];
        let arguments = match &function["arguments"] {
            Value::String(text) if text.is_empty() => json!({}),
            Value::String(text) => serde_json::from_str(text).unwrap_or(json!(text)),
            other => other.clone(),
        };
        let name = function["name"].as_str().unwrap_or_default().to_owned();
        MadeCall { name, arguments }
    }
}

impl Answer {
    pub(super) fn read(
        request: String,
        id: &str,
        reply: &[u8],
        took: Duration,
    ) -> anyhow::Result<Answer> {
        let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
        let (message, usage) = (&reply["choices"][0]["message"], &reply["usage"]);
        ensure!(
            message.is_object(),
            "the endpoint's reply is not a chat completion"
        );
        let calls = message["tool_calls"].as_array().into_iter().flatten();
        Ok(Answer {
            request,
            id: id.to_owned(),
            calls: calls.map(MadeCall::read).collect(),
            text: message["content"].as_str().unwrap_or_default().to_owned(),
            // The gateway says so only of a reply that had several.
            rounds: usage["toolgate"]["rounds"].as_f64().or(Some(1.0)),
            prompt_tokens: usage["toolgate"]["billed_input_tokens"]
                .as_f64()
                .or(usage["prompt_tokens"].as_f64()),
            seconds: took.as_secs_f64(),
        })
    }
}

#[derive(Default)]
pub(super) struct Answers {
    known: HashMap<String, Answer>,
    file: Option<File>,
}

impl Answers {
    pub(super) fn open(path: Option<&Path>) -> anyhow::Result<Answers> {
        let Some(path) = path else {
            return Ok(Answers::default());
        };
        let text = if path.exists() {
            read_text(path)?
        } else {
            String::new()
        };
        let mut known = HashMap::new();
        for (number, line) in (1..).zip(text.lines()) {
            match serde_json::from_str::<Answer>(line) {
                Ok(answer) => drop(known.insert(answer.request.clone(), answer)),
                // A run that was killed may have left half a line. Any other file must not be
                // written to.
                Err(_) => ensure!(
                    line.trim().is_empty()
                        || line.starts_with(OPENING)
                        || OPENING.starts_with(line),
                    "{} is not a results file: line {number} is not an answer",
                    path.display()
                ),
            }
        }
        let open = || {
            let mut file = OpenOptions::new().append(true).create(true).open(path)?;
            if !text.is_empty() && !text.ends_with('\n') {
                file.write_all(b"\n")?;
            }
            std::io::Result::Ok(file)
        };
        Ok(Answers {
            known,
            file: Some(open().with_context(|| format!("cannot write {}", path.display()))?),
        })
    }

    pub(super) fn get(&self, request: &str) -> Option<&Answer> {
        self.known.get(request)
    }

    pub(super) fn keep(&mut self, answer: Answer) -> anyhow::Result<()> {
        if let Some(file) = &mut self.file {
            // In ASCII, so that a line that is cut short is still valid text.
            let line: String = serde_json::to_string(&answer)?
                .encode_utf16()
                .map(ascii)
                .collect();
            file.write_all(format!("{line}\n").as_bytes())
                .context("cannot write the results")?;
            self.known.insert(answer.request.clone(), answer);
        }
        Ok(())
    }
}

fn ascii(unit: u16) -> String {
    match unit {
        0..128 => char::from(unit as u8).into(),
        _ => format!("\\u{unit:04x}"),
    }
}
