//! From the usage that a provider reported for one prompt to the usage that it would have
//! reported for another, in the same conversation at the same moment.
//!
//! Only the difference between the two is estimated, so equal prompts get equal usage.

use toolgate_wire::Lifetime;

use crate::{
    Prompt, Tokens,
    cache::{Forecast, Rule},
    scale::Scale,
};

/// A forecast is right if it is off by no more than this, plus a share of the tokens estimated.
const SLACK_TOKENS: f64 = 256.0;
const SLACK_SHARE: f64 = 0.25;

/// Input tokens, by how they are charged.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Input {
    pub total: f64,
    pub read: f64,
    pub written: f64,
    /// The part of `written` that is kept for an hour.
    pub for_an_hour: f64,
}

/// A prompt with what its cache is expected to do, measured in the provider's tokens.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub prompt: &'a Prompt,
    pub forecast: Forecast,
    pub scale: Scale,
    pub total: f64,
}

impl<'a> Side<'a> {
    /// `total` is the reported input, if there is any.
    pub fn new(prompt: &'a Prompt, forecast: Forecast, scale: Scale, total: Option<f64>) -> Self {
        Side {
            prompt,
            forecast,
            scale,
            total: total.unwrap_or(scale.of_all(prompt)),
        }
    }

    /// Another prompt, which has the same unseen tokens as this one.
    pub fn beside<'b>(&self, prompt: &'b Prompt, forecast: Forecast) -> Side<'b> {
        let more = self.scale.of_all(prompt) - self.scale.of_all(self.prompt);
        let total = (self.total + more).max(0.0);
        Side::new(prompt, forecast, self.scale, Some(total))
    }

    /// The tokens of the first `count` blocks. In the history they are counted back from the end,
    /// which leaves unseen tokens in the older part.
    pub fn tokens_of(&self, count: usize) -> f64 {
        let estimated = self.scale.of(self.prompt, count);
        if count <= self.prompt.opening {
            return estimated.min(self.total);
        }
        let after = self.scale.of_all(self.prompt) - estimated;
        (self.total - after).max(self.opening())
    }

    fn opening(&self) -> f64 {
        self.tokens_of(self.prompt.opening)
    }

    /// How far a count of leading tokens may be off through estimation alone.
    pub fn slack(&self, tokens: f64) -> f64 {
        SLACK_TOKENS + SLACK_SHARE * tokens.min(self.total - tokens)
    }

    /// The usage that the forecast stands for.
    pub fn expected(&self, are_writes_billed: bool) -> Input {
        let read = self.tokens_of(self.forecast.read);
        let written = (self.tokens_of(self.forecast.cached) - read).max(0.0);
        self.usage(read, if are_writes_billed { written } else { 0.0 })
    }

    /// Usage in which the writes are told apart by the markers. Those for an hour come first.
    pub fn usage(&self, read: f64, written: f64) -> Input {
        let blocks = &self.prompt.blocks;
        let last_hour = blocks
            .iter()
            .rposition(|it| it.marker == Some(Lifetime::Hour));
        let for_an_hour = match last_hour {
            _ if self.prompt.last_marker() == Some(Lifetime::Hour) => written,
            Some(at) => (self.tokens_of(at + 1) - read).clamp(0.0, written),
            None => 0.0,
        };
        Input {
            total: self.total,
            read,
            written,
            for_an_hour,
        }
    }

    /// The place in `other` that corresponds to `tokens` into this prompt.
    fn place_in(&self, other: &Side, tokens: f64) -> f64 {
        let (opening, other_opening) = (self.opening(), other.opening());
        if tokens <= opening {
            return other_opening * tokens / opening.max(1.0);
        }
        let share = (tokens - opening) / (self.total - opening);
        other_opening + share * (other.total - other_opening)
    }
}

/// What the provider would have reported for `other`, given that it reported `usage` for `sent`.
pub fn usage_of(other: &Side, sent: &Side, usage: Input, rule: Rule) -> Input {
    if rule == Rule::Marked
        && other.prompt.last_marker().is_none()
        && sent.prompt.last_marker().is_some()
    {
        return other.usage(0.0, 0.0);
    }
    let (expected, expected_other) = (sent.expected(true), other.expected(true));
    let surprise = usage.read - expected.read;
    // A provider forgets early, or remembers what another replica sent. It would have done the
    // same with the other prompt.
    let read = if surprise.abs() <= sent.slack(expected.read) && usage.read > 0.0 {
        match (sent.forecast.read, other.forecast.read) {
            (1.., 0) => 0.0,
            _ => expected_other.read + surprise,
        }
    } else if surprise < 0.0 {
        expected_other.read.min(sent.place_in(other, usage.read))
    } else {
        expected_other.read.max(sent.place_in(other, usage.read))
    };
    let read = read.clamp(0.0, other.total);

    let unwritten = |side: &Side| side.total - side.tokens_of(side.forecast.cached);
    let written = if usage.written > 0.0 {
        let plain = usage.total - usage.read - usage.written;
        other.total - read - (plain + unwritten(other) - unwritten(sent)).max(0.0)
    } else if rule == Rule::Marked && expected.written == 0.0 {
        // Nothing was written because nothing was due, which says nothing of the other prompt.
        expected_other.written
    } else {
        0.0
    };
    let mut input = other.usage(read, written.clamp(0.0, other.total - read));
    // Where the markers tell the lifetimes apart wrongly for one prompt, they do for the other.
    if other.prompt.last_marker() == sent.prompt.last_marker() {
        let error = usage.for_an_hour - sent.usage(usage.read, usage.written).for_an_hour;
        input.for_an_hour = (input.for_an_hour + error).clamp(0.0, input.written);
    }
    input
}

impl Input {
    /// All of it, by class.
    pub fn tokens(&self) -> Tokens {
        self.between(0.0, self.total)
    }

    /// The tokens between two places. What is read comes first, then what is written, and of that
    /// first what is kept for an hour.
    pub fn between(&self, from: f64, to: f64) -> Tokens {
        let overlap = |start: f64, end: f64| (end.min(to) - start.max(from)).max(0.0);
        let (hour_end, written_end) = (self.read + self.for_an_hour, self.read + self.written);
        Tokens {
            read: overlap(0.0, self.read),
            written_1h: overlap(self.read, hour_end),
            written: overlap(hour_end, written_end),
            plain: overlap(written_end, self.total),
            output: 0.0,
        }
    }

    /// One token as those between two places are on average, or as one there would be.
    pub fn mix(&self, from: f64, to: f64) -> Tokens {
        let from = from.min(self.total - 1.0).max(0.0);
        let to = to.max(from + 1.0);
        self.between(from, to) * (to - from).recip()
    }

    /// The same if `more` tokens had been read.
    pub fn having_read(&self, more: f64) -> Input {
        let more = more.min(self.total - self.read);
        Input {
            read: self.read + more,
            written: (self.written - more).max(0.0),
            for_an_hour: (self.for_an_hour - more).max(0.0),
            ..*self
        }
    }
}
