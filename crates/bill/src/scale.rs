//! From our count of a prompt to the provider's, as its reported usage shows.
//!
//! Text differs by a factor, for the tokenizer. Sealed reasoning, which is a signature or is
//! encrypted, has no text to count: what the usage has beyond the text is spread over its bytes.

use crate::Prompt;

/// Outside this range, usage that is so far from the text's size says nothing of the tokenizer.
const PLAUSIBLE_SCALES: std::ops::RangeInclusive<f64> = 0.4..=2.5;

/// The weight that earlier requests keep with each new one.
const KEPT: f64 = 0.9;

/// The provider's tokens for each of ours, and for each byte of sealed reasoning.
#[derive(Clone, Copy)]
pub struct Scale {
    pub text: f64,
    pub sealed: f64,
}

impl Scale {
    pub const SAME: Scale = Scale {
        text: 1.0,
        sealed: 0.0,
    };

    /// The provider's tokens in the first `count` blocks.
    pub fn of(self, prompt: &Prompt, count: usize) -> f64 {
        self.text * f64::from(prompt.tokens_of(count))
            + self.sealed * f64::from(prompt.sealed_of(count))
    }

    pub fn of_all(self, prompt: &Prompt) -> f64 {
        self.of(prompt, prompt.blocks.len())
    }
}

/// What one model's usage has shown.
#[derive(Default)]
pub struct Observed {
    text: Option<f64>,
    /// Input beyond the text, for each sealed byte.
    unexplained: Quotient,
    /// Output beyond the text, for each sealed byte of a reply. Reasoning is no longer as input, so
    /// this keeps an error in `text` from passing for reasoning.
    thought: Quotient,
}

#[derive(Default)]
struct Quotient(f64, f64);

impl Quotient {
    fn add(&mut self, tokens: f64, bytes: f64) {
        *self = Quotient(KEPT * self.0 + tokens, KEPT * self.1 + bytes);
    }

    fn value(&self) -> f64 {
        (self.0 / self.1.max(1.0)).max(0.0)
    }
}

impl Observed {
    pub fn scale(&self) -> Scale {
        Scale {
            text: self.text.unwrap_or(1.0),
            sealed: self.unexplained.value().min(self.thought.value()),
        }
    }

    /// The provider counted `input` tokens in `prompt`.
    pub fn note_input(&mut self, prompt: &Prompt, input: f64) {
        let (text, sealed) = (
            f64::from(prompt.tokens()),
            prompt.sealed_of(prompt.blocks.len()),
        );
        if prompt.is_opaque {
            return;
        }
        if sealed > 0 {
            self.unexplained
                .add(input - self.scale().text * text, sealed.into());
        } else if PLAUSIBLE_SCALES.contains(&(input / text)) {
            self.text = Some(input / text);
        }
    }

    /// The last reply in `prompt` was `output` tokens long.
    pub fn note_reply(&mut self, prompt: &Prompt, output: f64) {
        let [_, new] = prompt.stretches();
        if new.sealed > 0.0 {
            let written = self.scale().text * (new.arguments + new.reasoning);
            self.thought.add(output - written, new.sealed);
        }
    }
}
