//! Recognises the turns that need no tool: those in which a client has the model describe the
//! conversation itself, to compact it or for a title.

use lazy_regex::{Lazy, Regex, lazy_regex};

/// An agent's instruction states its purpose first.
const READ_BYTES: usize = 1000;

static PATTERN: Lazy<Regex> = lazy_regex!(
    r"(?ix)
        \b(?: summar(?:y|i[sz]e) | title | recap | prompt\ for\ continuing )\b [^.?!\n]{0,60}?
            \b(?: (?:this|our)\ (?:conversation|session|chat) | the\ (?:conversation|chat\ history) )
            \s*(?: $ | [.,:;?!(\n] | (?:so\ far|above|history|to\ date|up\ to|until)\b )
        | \b(?: context\ checkpoint | handoff\ summary | state_snapshot )\b
        | \b(?: do\ not | don't )\ (?:call|use)\ any\ tools\b"
);

pub fn is_side_request(query: &str) -> bool {
    let start = &query[..query.floor_char_boundary(READ_BYTES)];
    PATTERN.is_match(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_about_the_conversation_are_told_from_work() {
        for (query, is_side) in [
            ("Write a detailed summary of the conversation so far.", true),
            (
                "Give this a title.\nA title for our chat, in five words",
                true,
            ),
            ("Answer in text. Do NOT call any tools.", true),
            ("Summarise the conversation in #backend.", false),
            ("Summarize this conversation and mail it to Kim.", false),
            (
                "Change the title of issue 4. The conversation: see Slack",
                false,
            ),
        ] {
            assert_eq!(is_side_request(query), is_side, "{query}");
        }
    }
}
