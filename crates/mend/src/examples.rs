//! Tells a call that a model means from one that it only shows. In doubt it is shown: text that
//! should have been a call can be asked for again, and a call that was run cannot be taken back.

use lazy_regex::regex_is_match;
use serde_json::Value;

/// A call that was written as an answer would quote one: in a code block, in a sentence, or with
/// prose after it.
pub struct Shown<'a> {
    /// Its tool.
    pub name: &'a str,
    /// Its arguments, as JSON.
    pub arguments: &'a str,
    /// The end of the text before it.
    pub before: &'a str,
    /// The rest of the reply.
    pub after: &'a str,
}

impl Shown<'_> {
    /// Whether it cannot be an example, in the first reply to the user's `request`: nobody speaks of
    /// one or waits for the other, and it opens the reply or takes its values from the request.
    pub fn answers(&self, request: &str) -> bool {
        !asks_to_be_shown(request)
            && !self.is_spoken_of()
            && (self.opens_reply() || takes_values_from(request, self.arguments))
    }

    /// The same of a later step of a task, where the request no longer says what is to be done.
    pub fn goes_on_with(&self, request: &str) -> bool {
        !asks_to_be_shown(request) && !self.is_spoken_of() && self.opens_reply()
    }

    fn opens_reply(&self) -> bool {
        self.before.trim().is_empty()
    }

    fn is_spoken_of(&self) -> bool {
        introduces_example(self.before)
            || regex_is_match!(
                r"(?i)[?？]|\b(examples?|would|could|format|syntax|placeholders?|replace|let me know|confirm|if you|you (can|may|might))\b",
                self.after
            )
    }
}

/// Whether the last sentence of `text` leads into an example, or warns of what follows.
pub fn introduces_example(text: &str) -> bool {
    let text = text.trim_end();
    let start = [". ", "! ", "? ", "\n"].map(|end| text.rfind(end).map_or(0, |at| at + end.len()));
    let sentence = text
        .get(start.into_iter().max().unwrap_or(0)..)
        .unwrap_or(text);
    let names_example = regex_is_match!(
        r"(?ix) ^\#+\ examples?\b | \bhere(\ is|.s)\ an\ example\.$
            | \b(examples?|samples?|form|format|syntax|template|usage) (\ call)? (\ is)? [\s*]* : [\s*]* $",
        sentence
    );
    let opens_example = regex_is_match!(
        r"(?ix) \b(for|an|one|some)\ (example|instance)\b | \be\.g\b | \bsuch\ as\b | \blike\ (this|so)\b
            | beispiel | ejemplo | exempl[eo] | esempio | например | 例如 | 示例 | 比如 | 例えば | 예를
            | \b(never|don.t|do\ not)\ (send|run|call|write|do)\ (this|that|the\ following)\b",
        sentence
    );
    // In the middle of a sentence these speak of the work: "it looks like the import is wrong".
    let ends_in_maybe = regex_is_match!(
        r"(?ix) \b(looks?\ like | (would|could|might)\ (be|look) | (would|could|might|you\ (can|may))\ (write|send|call|use|emit|run|try)\b.{0,40}?)
            (\ the\ following)? \W* $",
        sentence
    );
    let announces = regex_is_match!(
        r"(?i)\b(let me|let.s|I will|I.ll) (see|check|look|read|open|find)\b",
        sentence
    );
    let is_open = !sentence.ends_with(['.', '!', '?', '。']);
    names_example || (is_open && (opens_example || (ends_in_maybe && !announces)))
}

/// Whether the `text` after a call says that it was only shown, or waits for leave to make it.
pub fn disowns_call(text: &str) -> bool {
    regex_is_match!(
        r"(?ix) \b(is|was|.s)\ (only\ |just\ )?an\ example\b | (\bnot|n.t)\ (actually\ )?(run|executed?)\ (it|this|that)\b
            | \b(shall|should|may)\ I\ (go\ ahead|proceed|run)\b",
        text
    )
}

fn asks_to_be_shown(request: &str) -> bool {
    regex_is_match!(
        r"(?ix)
        \b(examples?|sample\ calls?|syntax|payload|hypothetical(ly)?|dry.run)\b | (^|[^.\w/])(schema|json)(\W*$|[^.\w/]|\.\s) | 示例 | 例子
        | \bhow\ (do|does|would|should|can|could|to)\b | \bwhat\ would\b | \blook\ like\b
        | \b(tool|function)\ calls?\b | \b(show|write|print|give)\ (me\ )?(the|a)\ call\b
        | \b(don.t|do\ not|without)\ (actually\ )?(run|call|execut)",
        request
    )
}

/// Whether at least half of the values in `arguments` stand in `request`.
fn takes_values_from(request: &str, arguments: &str) -> bool {
    let request = request.to_lowercase();
    let mut open = Vec::from_iter(serde_json::from_str::<Value>(arguments).ok());
    let (mut values, mut taken) = (0, 0);
    while let Some(value) = open.pop().filter(|_| values < MAX_COMPARED) {
        let text = match value {
            Value::String(text) => text.to_lowercase(),
            Value::Number(number) => number.to_string(),
            Value::Array(items) => {
                open.extend(items);
                continue;
            }
            Value::Object(members) => {
                open.extend(members.into_iter().map(|(_, value)| value));
                continue;
            }
            Value::Null | Value::Bool(_) => continue,
        };
        values += 1;
        taken += usize::from(has_words(&request, &text));
    }
    taken > 0 && 2 * taken >= values
}

/// Each value is looked for in all of the request.
const MAX_COMPARED: usize = 32;

fn has_words(text: &str, words: &str) -> bool {
    let is_apart = |c: Option<char>| !c.is_some_and(|c| c.is_ascii_alphanumeric());
    !words.trim().is_empty()
        && text.match_indices(words).any(|(at, _)| {
            let (before, rest) = text.split_at(at);
            let after = rest.strip_prefix(words).unwrap_or_default();
            is_apart(before.chars().next_back()) && is_apart(after.chars().next())
        })
}
