//! Token usage, under any of the names that servers give it.

use crate::{Api, Json};

/// Tokens as the upstream reported them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// All input, cached or not.
    pub input: u64,
    /// The part of the input that was read from the prompt cache.
    pub cached: u64,
    /// The part of the input that was written to the prompt cache, for whatever time.
    pub written: u64,
    /// The part of `written` that the upstream said it keeps for five minutes.
    pub written_5m: u64,
    /// The part of `written` that the upstream said it keeps for an hour.
    pub written_1h: u64,
    /// All output.
    pub output: u64,
    /// The part of the output that was reasoning.
    pub reasoning: u64,
}

/// The names that an API gives to input, output and their details.
pub(crate) fn keys(api: Api) -> [&'static str; 4] {
    match api {
        Api::Chat => [
            "prompt_tokens",
            "completion_tokens",
            "prompt_tokens_details",
            "completion_tokens_details",
        ],
        Api::Responses | Api::Messages => [
            "input_tokens",
            "output_tokens",
            "input_tokens_details",
            "output_tokens_details",
        ],
    }
}

impl Usage {
    /// Reads a `usage` object. Routers give Anthropic's counts beside the API's own, or in their
    /// place.
    pub(crate) fn read(api: Api, usage: &Json) -> Usage {
        let [input, output, input_details, output_details] = usage.pick(keys(api));
        let [anthropic_read, deepseek_read, anthropic_written, lifetimes] = usage.pick([
            "cache_read_input_tokens",
            "prompt_cache_hit_tokens",
            "cache_creation_input_tokens",
            "cache_creation",
        ]);
        let [read, written, litellm_lifetimes] = input_details.unwrap_or(Json::NULL).pick([
            "cached_tokens",
            "cache_write_tokens",
            "cache_creation_token_details",
        ]);
        let [written_5m, written_1h] = lifetimes
            .or(litellm_lifetimes)
            .unwrap_or(Json::NULL)
            .pick(["ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens"])
            .map(number);
        let cached = number(read)
            .max(number(anthropic_read))
            .max(number(deepseek_read));
        let written = number(written)
            .max(number(anthropic_written))
            .max(written_5m.saturating_add(written_1h));
        // Messages leaves cached input out of its input count.
        let uncounted = match api {
            Api::Messages => cached.saturating_add(written),
            Api::Chat | Api::Responses => 0,
        };
        let (input, output) = (number(input).saturating_add(uncounted), number(output));
        // xAI and Google have reasoning only in the total. A router may have its cache only there.
        let beyond = number(usage.get("total_tokens")).saturating_sub(input.saturating_add(output));
        let is_of_cache = input == 0 || beyond == cached.saturating_add(written);
        Usage {
            input,
            cached,
            written,
            written_5m,
            written_1h,
            output: if is_of_cache { output } else { output + beyond },
            reasoning: number(output_details.and_then(|details| details.get("reasoning_tokens"))),
        }
    }

    /// The sum of two.
    pub fn plus(self, other: Usage) -> Usage {
        Usage {
            input: self.input.saturating_add(other.input),
            cached: self.cached.saturating_add(other.cached),
            written: self.written.saturating_add(other.written),
            written_5m: self.written_5m.saturating_add(other.written_5m),
            written_1h: self.written_1h.saturating_add(other.written_1h),
            output: self.output.saturating_add(other.output),
            reasoning: self.reasoning.saturating_add(other.reasoning),
        }
    }
}

fn number(json: Option<Json>) -> u64 {
    json.and_then(|json| json.as_u64()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_that_only_the_total_has_is_output() {
        let output = |usage| Usage::read(Api::Chat, &Json::literal(usage)).output;
        assert_eq!(
            output(r#"{"prompt_tokens":9,"completion_tokens":2,"total_tokens":50}"#),
            41
        );
        let routed = r#"{"prompt_tokens":9,"completion_tokens":2,"total_tokens":50,"cache_read_input_tokens":39}"#;
        assert_eq!(output(routed), 2);
    }

    #[test]
    fn cache_counts_are_read_under_each_servers_names() {
        for (api, usage, lifetimes) in [
            (
                Api::Messages,
                r#"{"input_tokens":10,"cache_read_input_tokens":60,"cache_creation_input_tokens":30,
                "cache_creation":{"ephemeral_5m_input_tokens":5,"ephemeral_1h_input_tokens":25}}"#,
                (5, 25),
            ),
            (
                Api::Chat,
                r#"{"prompt_tokens":100,"prompt_tokens_details":{"cached_tokens":0},
                "cache_read_input_tokens":60,"cache_creation_input_tokens":30}"#,
                (0, 0),
            ),
            (
                Api::Chat,
                r#"{"prompt_tokens":100,"prompt_cache_hit_tokens":60,"prompt_tokens_details":
                {"cache_creation_token_details":{"ephemeral_1h_input_tokens":30}}}"#,
                (0, 30),
            ),
            (
                Api::Responses,
                r#"{"input_tokens":100,
                "input_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}}"#,
                (0, 0),
            ),
        ] {
            let read = Usage::read(api, &Json::literal(usage));
            assert_eq!(
                (read.input, read.cached, read.written),
                (100, 60, 30),
                "{usage}"
            );
            assert_eq!((read.written_5m, read.written_1h), lifetimes, "{usage}");
        }
    }
}
