//! What to count of a Chat request, whose server has no route that counts tokens.

use crate::{
    Json,
    json::members::{items, text},
};

/// A role and the marks around a turn, in most templates.
const TOKENS_PER_MESSAGE: usize = 4;

/// An image costs by its pixels and the model, not by its bytes. This is about a screenshot.
const TOKENS_PER_ATTACHMENT: usize = 1500;

/// The prompt of a Chat request, ready for a tokenizer.
#[derive(Debug, Default)]
pub struct Countable {
    /// Every text that the model reads.
    pub text: String,
    /// An allowance for what is not text.
    pub other_tokens: usize,
}

impl Countable {
    /// Reads the body of a Chat request.
    pub fn of(body: bytes::Bytes) -> Countable {
        let [messages, tools, template] =
            Json::unchecked(body).pick(["messages", "tools", "chat_template_kwargs"]);
        let mut prompt = Countable::default();
        prompt.add_all(&tools);
        prompt.add_all(&template.and_then(|it| it.get("xml_tools")));
        for message in items(&messages) {
            prompt.other_tokens += TOKENS_PER_MESSAGE;
            let [content, reasoning, other_reasoning, calls] =
                message.pick(["content", "reasoning_content", "reasoning", "tool_calls"]);
            prompt.add(&text(&reasoning.or(other_reasoning)));
            prompt.add(&text(&content));
            for part in items(&content) {
                match part.pick(["text", "thinking"]) {
                    [None, None] => prompt.other_tokens += TOKENS_PER_ATTACHMENT,
                    [own, thinking] => {
                        prompt.add(&text(&own));
                        prompt.add_all(&thinking);
                    }
                }
            }
            for function in items(&calls).filter_map(|call| call.get("function")) {
                for part in function.pick(["name", "arguments"]) {
                    prompt.add(&text(&part));
                }
            }
        }
        prompt
    }

    fn add(&mut self, text: &str) {
        if !text.is_empty() {
            self.text.push_str(text);
            self.text.push('\n');
        }
    }

    fn add_all(&mut self, list: &Option<Json>) {
        for item in items(list) {
            self.add(&item.as_str().unwrap_or_else(|| item.text()));
        }
    }
}
