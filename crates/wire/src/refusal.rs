//! The one reading of why an upstream refused a request.

use lazy_regex::{regex, regex_captures, regex_is_match};

use crate::{Json, error_message, json::members::text};

/// How much of an error is searched. Some servers quote the whole request in it.
const MAX_READ_BYTES: usize = 8 << 10;

/// No model's limit on its output is lower, so a smaller `max_tokens` is refused for another reason.
const LEAST_OUTPUT_LIMIT: u64 = 1024;

const LEAST_WINDOW: u64 = 2048;

pub(crate) const MAX_TOKENS: &str = "max_tokens";
pub(crate) const EFFORT: &str = "reasoning_effort";

/// What an upstream's error is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The prompt, or the prompt and the room asked for the reply, do not fit the model's context.
    FullContext {
        /// The tokens of the prompt, if the error gives them.
        prompt: Option<u64>,
        /// The tokens of the context, if the error gives them.
        limit: Option<u64>,
    },
    /// `max_tokens` is more than the model can give.
    OutputLimit,
    /// It calls `max_tokens` `max_completion_tokens`.
    MaxTokensName,
    /// It does not take this `reasoning_effort`, but may take another.
    Effort(Json),
    /// It does not take this optional member.
    Member(String),
    /// It takes only plain functions.
    Namespaces,
    /// Reasoning in the history was signed over another prompt.
    UnboundReasoning,
    /// The model called a tool that is not in `tools`, as Groq forbids.
    UnlistedCall,
    /// A tool's description is over a limit, as Azure has one.
    LongDescription,
    /// An object lists no properties, as Gemini forbids.
    OpenObject,
    /// It does not take the cache markers that we placed, or their lifetime.
    CacheMarkers,
    /// A call and its result do not pair up.
    UnpairedCall,
    /// It may be about tools that are defined in the messages, or about the header for them.
    /// Servers refuse those each in words of its own.
    LateDefinitions,
    /// It may be about something else in the tools.
    Tools,
    /// It is about the request, and says nothing that we know.
    Unplaced,
    /// It is not about what the request holds: a key, a rate limit, the server's own trouble.
    Unrelated,
}

/// What a refused request held, as far as an error cannot be read without it.
#[derive(Default)]
pub struct Sent {
    /// The members that a translated request can do without.
    pub optional: Vec<(String, Json)>,
    /// Whether it defines a namespace.
    pub has_namespaces: bool,
    /// Whether its conversation defines late tools in the provider's own way.
    pub may_define_tools: bool,
    /// Whether it has such a definition.
    pub defines_tools: bool,
    /// Whether we added or lengthened its cache markers.
    pub has_our_markers: bool,
    /// The tokens of its prompt, by our own count.
    pub tokens: u64,
    /// The model's window, if that is known.
    pub window: Option<u64>,
}

impl Sent {
    pub(crate) fn optional(&self, key: &str) -> Option<&Json> {
        let mut members = self.optional.iter();
        members.find(|(own, _)| own == key).map(|(_, value)| value)
    }
}

impl Refusal {
    /// Reads an error body.
    pub fn read(status: u16, error: &[u8], sent: &Sent) -> Refusal {
        let said = said_in(error);
        let is_bad_request = matches!(status, 400 | 422);
        // Ollama refuses namespaces with a 500.
        let may_be_namespaces = sent.has_namespaces && (is_bad_request || status == 500);
        let may_be_of_size = is_bad_request || matches!(status, 413 | 500);
        if matches!(status, 401 | 403 | 404 | 429) {
            Refusal::Unrelated
        } else if said.contains("not in request.tools") {
            Refusal::UnlistedCall
        } else if is_full_context(&said) {
            of_context(&said, sent)
        } else if may_be_namespaces && is_of_namespaces(&said) {
            Refusal::Namespaces
        } else if let Some(refusal) = of_member(&said, sent).filter(|_| is_bad_request) {
            refusal
        } else if let Some(refusal) = by_count(&said, sent).filter(|_| may_be_of_size) {
            refusal
        } else if is_bad_request {
            of_prompt(&said, error, sent)
        } else {
            Refusal::Unrelated
        }
    }

    /// Whether it is about the request, and does not say what to change.
    pub fn is_vague(&self) -> bool {
        matches!(
            self,
            Refusal::UnpairedCall | Refusal::Tools | Refusal::Unplaced
        )
    }

    /// Whether it may come from what was done to the tools. No level causes or cures an unpaired
    /// call, and the originals are longer than what was sent.
    pub fn may_blame_tools(&self) -> bool {
        matches!(
            self,
            Refusal::UnlistedCall
                | Refusal::LongDescription
                | Refusal::OpenObject
                | Refusal::LateDefinitions
                | Refusal::Tools
        )
    }
}

/// An error's message and codes in lower case, with those of the provider behind a router.
pub(crate) fn said_in(error: &[u8]) -> String {
    let whole = Json::unchecked(bytes::Bytes::copy_from_slice(error));
    let inner = whole.get("error").unwrap_or(whole);
    let [code, kind, metadata] = inner.pick(["code", "type", "metadata"]);
    let behind = metadata.and_then(|it| it.get("raw"));
    let message = without_quoted_input(&inner).unwrap_or_else(|| error_message(error));
    let behind = text(&behind);
    let parts = [&*message, &behind, &text(&code), &text(&kind)];
    let parts = parts.map(|part| &part[..part.floor_char_boundary(MAX_READ_BYTES)]);
    parts.join("\n").to_ascii_lowercase()
}

/// The faults that a Python server's validation lists, less the request that they quote, whose
/// words are not the server's.
fn without_quoted_input(error: &Json) -> Option<String> {
    let [detail, message] = error.pick(["detail", "message"]);
    let faults = detail
        .or_else(|| message?.get("detail"))
        .filter(Json::is_array)?;
    let faults = Vec::from_iter(faults.items().map(|fault| fault.without("input")));
    Some(Json::array(&faults).text().into_owned())
}

fn names(said: &str, key: &str) -> bool {
    let mut words = said.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.any(|word| word == key)
}

pub(crate) fn is_full_context(said: &str) -> bool {
    let names_context = regex_is_match!(
        "context[ _](length|size|window|limit)|maximum (prompt|model) length\
         |maximum number of tokens allowed\
         |(prompt|input|request|conversation|messages) (is |are |was )?too long",
        said
    );
    // These are also said of the limit on the output, and of a rate.
    let names_excess = regex_is_match!(
        "(prompt|input)[ _](token|length).*(exceed|too |longer than|greater than)\
         |prompt exceeds|range of input length|exceed.*token limit",
        said
    );
    let is_of_other = regex_is_match!("max_(completion_|output_)?tokens|per (min|hour|day)", said);
    names_context || (names_excess && !is_of_other)
}

fn of_context(said: &str, sent: &Sent) -> Refusal {
    let prompt = regex_captures!(
        r"(?:request \(|request has|resulted in|tokens \(|input \(|input length \(|token count \(|contains at least|too long:) *([0-9]+)",
        said
    );
    let limit = regex_captures!(
        r"(?:context length (?:is|of|\()|context size \(|tokens allowed \(|tokens >) *([0-9]+)",
        said
    );
    let [prompt, limit] = [prompt, limit].map(|found| found?.1.parse().ok());
    // An error that counts the room asked for the reply may pass without it.
    let asked = sent.optional(MAX_TOKENS);
    let counts_reply = asked.is_some_and(|asked| names(said, &asked.text()));
    if counts_reply && prompt.zip(limit).is_none() {
        return Refusal::OutputLimit;
    }
    Refusal::FullContext {
        prompt,
        limit: limit.or_else(|| window_in(said, sent)),
    }
}

/// What our own count shows of an error in unknown words: the prompt is about as large as the
/// window, or as one that the error names.
fn by_count(said: &str, sent: &Sent) -> Option<Refusal> {
    if regex_is_match!(r"per (min|hour|day)|\b[tr]p[md]\b|rate.limit|quota", said) {
        return None;
    }
    let is_reached = |window: &u64| sent.tokens >= window / 10 * 9;
    let asked = sent
        .optional(MAX_TOKENS)
        .and_then(Json::as_u64)
        .unwrap_or(0);
    if let Some(limit) = window_in(said, sent).or(sent.window.filter(is_reached)) {
        return Some(Refusal::FullContext {
            prompt: None,
            limit: Some(limit),
        });
    }
    let is_over = sent
        .window
        .is_some_and(|it| sent.tokens.saturating_add(asked) > it);
    let is_quoted = asked > LEAST_OUTPUT_LIMIT && names(said, &asked.to_string());
    (asked > 0 && (is_over || is_quoted)).then_some(Refusal::OutputLimit)
}

/// The number in an error that could be a window which the prompt has outgrown. Windows are round,
/// unlike counts, codes and ids.
fn window_in(said: &str, sent: &Sent) -> Option<u64> {
    let asked = sent.optional(MAX_TOKENS).and_then(Json::as_u64);
    // Another tokenizer may count a third more than we do.
    let plausible = LEAST_WINDOW.max(sent.tokens / 16)..=sent.tokens / 3 * 4;
    // So are times, sizes and ports.
    let said = &regex!(
        r"(?x) [0-9][0-9,]* \ ? (?: ms | s | (?:milli)?sec\w* | [kmg]i?b | bytes | px | pixels | x\ ?[0-9]+ ) \b
            | (?: [0-9]\.[0-9]+ | localhost | //[\w.-]+ | port ) [:\ =] [0-9]+"
    )
    .replace_all(said, "");
    let numbers = regex!(r"\b(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)\b").find_iter(said);
    let numbers = numbers.filter_map(|it| it.as_str().replace(',', "").parse().ok());
    let is_round = |it: &u64| it.is_multiple_of(1000) || it.is_multiple_of(1024);
    let windows = numbers.filter(|it| is_round(it) && plausible.contains(it) && Some(*it) != asked);
    windows.max()
}

fn is_of_namespaces(said: &str) -> bool {
    let is_refusing = regex_is_match!(
        "unsupported|not support|unknown|invalid value|should be|tag",
        said
    );
    regex_is_match!("(must|should) be 'function'|unsupported tool type", said)
        || (said.contains("namespace") && is_refusing)
}

fn of_member(said: &str, sent: &Sent) -> Option<Refusal> {
    let is_refusing = regex_is_match!(
        "unsupported|not support|unknown|unrecognized|unexpected|not permitted|not allowed\
         |extra_forbidden",
        said
    );
    if let Some(asked) = sent.optional(MAX_TOKENS) {
        if is_refusing && names(said, "max_completion_tokens") {
            return Some(Refusal::MaxTokensName);
        }
        let is_large = asked.as_u64() > Some(LEAST_OUTPUT_LIMIT)
            || regex_is_match!("too large|less than|at most|exceed", said);
        if names(said, MAX_TOKENS) && is_large {
            return Some(Refusal::OutputLimit);
        }
    }
    // Ollama speaks only of thinking.
    let is_of_effort = names(said, EFFORT) || said.contains("not support thinking");
    let effort = sent.optional(EFFORT).filter(|it| it.bytes().len() <= 64);
    if let Some(effort) = effort.filter(|_| is_of_effort) {
        return Some(Refusal::Effort(effort.detached()));
    }
    let mut keys = sent.optional.iter().map(|(key, _)| key);
    let key = keys.find(|key| is_refusing && *key != MAX_TOKENS && names(said, key))?;
    Some(Refusal::Member(key.clone()))
}

/// The part at fault is often named only beside the message, so the whole body counts.
fn of_prompt(said: &str, error: &[u8], sent: &Sent) -> Refusal {
    let start = error.get(..MAX_READ_BYTES).unwrap_or(error);
    let body = &String::from_utf8_lossy(start).to_ascii_lowercase();
    if said.contains("thinking") && regex_is_match!("signature|bound|prefix", said) {
        Refusal::UnboundReasoning
    } else if sent.has_our_markers && regex_is_match!(r"cach(e|ing)|\bttl\b|ephemeral", body) {
        Refusal::CacheMarkers
    } else if body.contains("description")
        && regex_is_match!("above_max_length|too long|1,?024", body)
    {
        Refusal::LongDescription
    } else if regex_is_match!("non-empty for object|additionalproperties", body) {
        Refusal::OpenObject
    } else if regex_is_match!("call_id|tool_use_id|tool_result|role 'tool'", body) {
        Refusal::UnpairedCall
    } else if sent.defines_tools || (sent.may_define_tools && body.contains("beta")) {
        Refusal::LateDefinitions
    } else if regex_is_match!(
        r"tool|function|schema|parameters|properties|\$ref|\$defs|grammar|defer_loading",
        body
    ) {
        Refusal::Tools
    } else {
        Refusal::Unplaced
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(status: u16, message: &str, max_tokens: u64) -> Refusal {
        let sent = Sent {
            optional: vec![(MAX_TOKENS.to_owned(), Json::of(&max_tokens))],
            ..Sent::default()
        };
        let error = json!({"error": {"message": message}}).to_string();
        Refusal::read(status, error.as_bytes(), &sent)
    }

    #[test]
    fn a_full_context_is_told_from_other_limits() {
        for (status, message, is_full) in [
            (
                400,
                "Your messages are too long, with 900 in the functions.",
                true,
            ),
            (400, "Input token count of 9000 is greater than 8192", true),
            (500, "the request exceeds the available context size", true),
            (
                400,
                "max_tokens exceeds this model's output token limit",
                false,
            ),
            (
                413,
                "Exceeded the token limit: 6000 tokens per minute",
                false,
            ),
            (429, "Input tokens exceed your quota", false),
            (400, "Invalid 'input[3].call_id': string too long", false),
        ] {
            let refusal = read(status, message, 32_000);
            assert_eq!(
                matches!(refusal, Refusal::FullContext { .. }),
                is_full,
                "{message}"
            );
        }
    }

    #[test]
    fn our_own_count_places_an_overflow_in_any_words() {
        let full = |limit| Refusal::FullContext {
            prompt: None,
            limit: Some(limit),
        };
        for (message, tokens, window, expected) in [
            (
                "Eingabe zu lang: 17211, erlaubt 16,384",
                16_000,
                None,
                full(16_384),
            ),
            ("Bad request", 8000, Some(8192), full(8192)),
            ("Bad request", 6000, Some(8192), Refusal::OutputLimit),
            ("Bad request", 3000, Some(8192), Refusal::Unplaced),
            (
                "Bad request 20015 at column 9313",
                30_000,
                None,
                Refusal::Unplaced,
            ),
            (
                "A name may have 4096 characters",
                500,
                None,
                Refusal::Unplaced,
            ),
            ("No answer after 10000 ms", 23_000, None, Refusal::Unplaced),
            ("Cannot allocate 2048 MiB", 23_000, None, Refusal::Unplaced),
            ("At most 8000 pixels", 23_000, None, Refusal::Unplaced),
            ("10.0.0.7:8000 is down", 23_000, None, Refusal::Unplaced),
            ("Limit 6000 TPM", 9000, None, Refusal::Unplaced),
            ("Cannot write 4000", 3900, None, Refusal::OutputLimit),
        ] {
            let sent = Sent {
                optional: vec![(MAX_TOKENS.to_owned(), Json::of(&4000))],
                tokens,
                window,
                ..Sent::default()
            };
            let error = json!({"error": {"message": message}}).to_string();
            assert_eq!(
                Refusal::read(400, error.as_bytes(), &sent),
                expected,
                "{message}"
            );
        }
    }

    #[test]
    fn only_a_limit_that_may_be_too_high_is_given_up() {
        let over = "The context window holds 8192 tokens, and 32000 are asked for the completion";
        assert_eq!(read(400, over, 32_000), Refusal::OutputLimit);
        assert!(matches!(read(400, over, 100), Refusal::FullContext { .. }));
        assert_eq!(read(400, "Bad max_tokens", 32_000), Refusal::OutputLimit);
        assert_eq!(
            read(400, "max_tokens must be 16 or more", 1),
            Refusal::Unplaced
        );
    }

    #[test]
    fn a_request_that_an_error_quotes_is_not_read_as_its_words() {
        let input = json!({"messages": [{"content": "How large is the context window?"}]});
        let error = json!({"detail": [{"msg": "temperature must be at most 2", "input": input}]});
        let refusal = Refusal::read(422, error.to_string().as_bytes(), &Sent::default());
        assert_eq!(refusal, Refusal::Unplaced);
    }
}
