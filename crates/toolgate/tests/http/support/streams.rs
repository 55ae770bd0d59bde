//! Adds a stream's events up to the whole reply, and refuses a stream that an official SDK would
//! trip over.

use serde_json::{Value, json};

use super::{Api, Verdict, list, merged, string};

#[derive(Default)]
struct Stream {
    whole: Value,
    /// The blocks or items that have been opened and not closed.
    open: Vec<usize>,
    /// Messages: the arguments of the open block so far.
    arguments: String,
    sequence: Option<u64>,
    over: bool,
}

/// The events, and the reply. If the body has `ended`, the stream must have too.
pub(super) fn accumulate(api: Api, body: &str, ended: bool) -> Result<(Vec<Value>, Value), String> {
    let body = body.replace("\r\n", "\n");
    let (frames, rest) = body.rsplit_once("\n\n").unwrap_or(("", &body));
    let (mut stream, mut events) = (Stream::default(), Vec::new());
    for frame in frames.split("\n\n") {
        let field = |name| {
            frame
                .lines()
                .filter_map(move |line| line.strip_prefix(name))
                .map(str::trim_start)
        };
        let data = field("data:").collect::<Vec<_>>().join("\n");
        if data.is_empty() {
            continue;
        }
        require!(!stream.over, "an event follows the end: {data}");
        if api == Api::Chat && data == "[DONE]" {
            stream.end_chat()?;
            continue;
        }
        let event: Value =
            serde_json::from_str(&data).map_err(|error| format!("{error} in {data}"))?;
        let named = field("event:").next() == event["type"].as_str();
        require!(
            api == Api::Chat || named,
            "the event's name is not its type: {frame}"
        );
        match api {
            Api::Chat => stream.chat(&event),
            Api::Responses => stream.responses(&event),
            Api::Messages => stream.messages(&event),
        }
        .map_err(|fault| format!("{fault}: {data}"))?;
        events.push(event);
    }
    require!(
        !ended || rest.trim().is_empty(),
        "the last event is not terminated"
    );
    require!(
        !ended || stream.over || stream.failed(),
        "the stream has no end"
    );
    Ok((events, stream.whole))
}

impl Stream {
    fn failed(&self) -> bool {
        !self.whole["error"].is_null()
    }

    fn chat(&mut self, chunk: &Value) -> Verdict {
        require!(!self.failed(), "a chunk follows the error");
        if !string(&chunk["id"]).is_empty() {
            require!(
                self.whole["id"].is_null() || self.whole["id"] == chunk["id"],
                "a second id"
            );
            self.whole["id"] = chunk["id"].clone();
        }
        for key in ["model", "usage", "error"]
            .into_iter()
            .filter(|key| !chunk[key].is_null())
        {
            self.whole[key] = chunk[key].clone();
        }
        for choice in list(&chunk["choices"]) {
            let first =
                json!({"message": {"role": "assistant", "content": null}, "finish_reason": null});
            let whole = slot(&mut self.whole["choices"], &choice["index"], first)?;
            let finished = !whole["finish_reason"].is_null();
            for (key, value) in choice["delta"].as_object().into_iter().flatten() {
                if key == "role" || value.is_null() || value == "" {
                    continue;
                }
                require!(!finished, "a delta follows the finish");
                match key.as_str() {
                    "tool_calls" => list(value)
                        .iter()
                        .try_for_each(|call| chat_call(&mut whole["message"][key], call))?,
                    _ => append(&mut whole["message"][key], value),
                }
            }
            if !choice["finish_reason"].is_null() {
                require!(!finished, "a second finish");
                whole["finish_reason"] = choice["finish_reason"].clone();
            }
        }
        Ok(())
    }

    fn end_chat(&mut self) -> Verdict {
        let choices = list(&self.whole["choices"]);
        let finished = !choices.is_empty()
            && choices
                .iter()
                .all(|choice| choice["finish_reason"].is_string());
        require!(finished || self.failed(), "[DONE] comes with no finish");
        self.over = true;
        Ok(())
    }

    fn responses(&mut self, event: &Value) -> Verdict {
        let number = event["sequence_number"].as_u64();
        require!(
            number == Some(self.sequence.map_or(0, |last| last + 1)),
            "a gap in the sequence numbers"
        );
        self.sequence = number;
        let (kind, response) = (string(&event["type"]), &event["response"]);
        if kind == "error" {
            self.whole["error"] = event.get("error").unwrap_or(event).clone();
            return Ok(());
        }
        require!(
            (kind == "response.created") == self.whole.is_null(),
            "response.created must come once, and first"
        );
        require!(
            self.whole.is_null() || response.is_null() || response["id"] == self.whole["id"],
            "a second id"
        );
        match kind {
            "response.created" => self.whole = response.clone(),
            "response.completed" | "response.incomplete" | "response.failed" => {
                if kind != "response.failed" {
                    require!(self.open.is_empty(), "an item is still open");
                    require!(
                        response["output"] == self.whole["output"],
                        "the output is not the items streamed"
                    );
                }
                (self.whole, self.over) = (response.clone(), true);
            }
            "response.output_item.added" => {
                self.open_at("output", &event["output_index"], &event["item"])?
            }
            _ if event.get("output_index").is_some() => self.item_event(kind, event)?,
            _ => {}
        }
        Ok(())
    }

    fn item_event(&mut self, kind: &str, event: &Value) -> Verdict {
        let at = self.opened(&event["output_index"])?;
        let item = &mut self.whole["output"][at];
        require!(
            event.get("item_id").is_none_or(|id| *id == item["id"]),
            "the id of another item"
        );
        let (parts, index) = if kind.contains("summary") {
            ("summary", "summary_index")
        } else {
            ("content", "content_index")
        };
        let (stem, stage) = kind
            .trim_start_matches("response.")
            .rsplit_once('.')
            .unwrap_or_default();
        let (so_far, field) = match (stem, stage) {
            ("content_part" | "reasoning_summary_part", "added") => {
                return slot(&mut item[parts], &event[index], event["part"].clone()).map(drop);
            }
            ("output_item", "done") => {
                let done = &event["item"];
                let same = ["id", "type", "call_id", "name", "arguments"]
                    .iter()
                    .all(|key| item[key] == done[key]);
                let same_text =
                    super::text_of(&item["content"]) == super::text_of(&done["content"]);
                require!(
                    same && same_text,
                    "the finished item is not the one streamed"
                );
                *item = done.clone();
                self.open.retain(|open| *open != at);
                return Ok(());
            }
            ("function_call_arguments", _) => (&mut item["arguments"], "arguments"),
            ("output_text" | "reasoning_summary_text", _) => {
                let part = event[index]
                    .as_u64()
                    .and_then(|index| item[parts].get_mut(index as usize));
                (
                    &mut part.ok_or("text for a part that was not added")?["text"],
                    "text",
                )
            }
            _ => return Ok(()),
        };
        append(so_far, &event["delta"]);
        require!(
            stage != "done" || *so_far == event[field],
            "the deltas add up to {so_far}"
        );
        Ok(())
    }

    fn messages(&mut self, event: &Value) -> Verdict {
        let kind = string(&event["type"]);
        let starts = kind == "message_start";
        require!(
            matches!(kind, "ping" | "error") || starts == self.whole.is_null(),
            "message_start must come once, and first"
        );
        let between_blocks = matches!(
            kind,
            "content_block_start" | "message_delta" | "message_stop"
        );
        require!(
            !between_blocks || self.open.is_empty(),
            "a block is still open"
        );
        require!(
            !between_blocks || (kind == "message_stop") != self.whole["stop_reason"].is_null(),
            "the stop reason must come once, and last"
        );
        match kind {
            "error" => (self.whole["error"], self.over) = (event["error"].clone(), true),
            "message_start" => self.whole = event["message"].clone(),
            "content_block_start" => {
                self.open_at("content", &event["index"], &event["content_block"])?
            }
            "content_block_delta" => {
                self.block_delta(self.opened(&event["index"])?, &event["delta"])?
            }
            "content_block_stop" => {
                let at = self.opened(&event["index"])?;
                let arguments = std::mem::take(&mut self.arguments);
                // Cut arguments stay visible, as a string.
                if !arguments.is_empty() {
                    self.whole["content"][at]["input"] =
                        serde_json::from_str(&arguments).unwrap_or(arguments.into());
                }
                self.open.clear();
            }
            "message_delta" => {
                self.whole = merged(self.whole.take(), event["delta"].clone());
                self.whole["usage"] = merged(self.whole["usage"].take(), event["usage"].clone());
            }
            "message_stop" => self.over = true,
            _ => {}
        }
        Ok(())
    }

    fn block_delta(&mut self, at: usize, delta: &Value) -> Verdict {
        let block = &mut self.whole["content"][at];
        let field = match string(&delta["type"]).trim_end_matches("_delta") {
            "input_json" => "input",
            field @ ("text" | "thinking" | "signature") => field,
            _ => return Ok(()),
        };
        let expected = if field == "signature" {
            "thinking"
        } else {
            field
        };
        require!(
            block.get(expected).is_some(),
            "a delta for another kind of block"
        );
        match field {
            "input" => self.arguments.push_str(string(&delta["partial_json"])),
            _ => append(&mut block[field], &delta[field]),
        }
        Ok(())
    }

    fn open_at(&mut self, key: &str, index: &Value, item: &Value) -> Verdict {
        let next = list(&self.whole[key]).len();
        require!(*index == next, "the next index is {next}");
        self.open.push(next);
        slot(&mut self.whole[key], index, item.clone()).map(drop)
    }

    fn opened(&self, index: &Value) -> Result<usize, String> {
        self.open
            .iter()
            .copied()
            .find(|open| index == open)
            .ok_or(format!("index {index} is not open"))
    }
}

fn chat_call(calls: &mut Value, delta: &Value) -> Verdict {
    let is_new = delta["index"] == list(calls).len();
    let given = [&delta["id"], &delta["function"]["name"]].map(|value| !string(value).is_empty());
    require!(
        !is_new || list(calls).iter().all(|call| call["id"] != delta["id"]),
        "two calls share an id"
    );
    let mut first = merged(
        delta.clone(),
        json!({"function": {"name": delta["function"]["name"], "arguments": ""}}),
    );
    first
        .as_object_mut()
        .and_then(|call| call.shift_remove("index"));
    let call = slot(calls, &delta["index"], first)?;
    require!(
        given == [is_new; 2],
        "a call's id and name must come once, and first"
    );
    append(
        &mut call["function"]["arguments"],
        &delta["function"]["arguments"],
    );
    Ok(())
}

/// The element at `index`, which is `first` if the index is the next one.
fn slot<'a>(array: &'a mut Value, index: &Value, first: Value) -> Result<&'a mut Value, String> {
    if *index == list(array).len() {
        append(array, &json!([first]));
    }
    index
        .as_u64()
        .and_then(|index| array.get_mut(index as usize))
        .ok_or(format!("a gap before index {index}"))
}

fn append(so_far: &mut Value, more: &Value) {
    match (so_far, more) {
        (_, Value::Null) => {}
        (Value::String(text), Value::String(more)) => text.push_str(more),
        (Value::Array(items), Value::Array(more)) => items.extend_from_slice(more),
        (so_far, more) => *so_far = more.clone(),
    }
}
