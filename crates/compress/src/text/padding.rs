//! Removes the words of a sentence that carry nothing: articles, emphasis, and nouns that only say
//! what a name is. Words are taken out, and none is put in.

use std::borrow::Cow;

use super::reading::Quotes;
use super::{articles, words};

/// A word between its neighbours, each with its punctuation. A neighbour that is missing is empty.
struct Place<'t> {
    /// The nearest first.
    before: [&'t str; 3],
    word: &'t str,
    next: &'t str,
}

/// `sentence` without the padding that stands outside quotes. A tool's summary has more to spare,
/// since its parameters say which thing is meant.
pub fn remove(sentence: &str, is_summary: bool) -> Cow<'_, str> {
    // "Creates a new file or replaces an existing one" and "only the given fields" need them.
    let spares_pointers = is_summary && !sentence.contains(" or ") && !sentence.contains("only ");
    let (mut out, mut copied, mut at) = (String::new(), 0, 0);
    let (mut quotes, mut before) = (Quotes::default(), [""; 3]);
    let mut all = words::spaced(sentence).peekable();
    while let Some(word) = all.next() {
        let next = all.peek().copied().unwrap_or_default();
        let (place, end) = (Place { before, word, next }, at + word.len());
        let is_free = at > 0 && !quotes.is_open();
        if is_free && (place.is_spare() || (spares_pointers && place.is_pointer())) {
            // The space before it goes, so that its punctuation joins the last word.
            out.push_str(&sentence[copied..at - 1]);
            copied = at + place.bare().len();
        }
        quotes.touch(word);
        (before, at) = ([word, before[0], before[1]], end + 1);
    }
    if copied == 0 {
        return sentence.into();
    }
    (out + &sentence[copied..]).into()
}

impl Place<'_> {
    fn bare(&self) -> &str {
        self.word.strip_suffix(['.', ',']).unwrap_or(self.word)
    }

    fn is_spare(&self) -> bool {
        let [last, second_last, _] = self.before;
        match self.word {
            // "which project the event belongs to" needs its article to be read.
            "a" | "an" | "the" => {
                let asks = |word: &&str| matches!(*word, "which" | "what" | "how" | "like");
                articles::is_spare(self.word, self.next) && !self.before.iter().any(asks)
            }
            "simply" | "actually" | "basically" | "essentially" | "really" | "please" => {
                is_word(last) && is_word(self.next) && !matches!(last, "not" | "or" | "and")
            }
            "this" => matches!(last, "Use" | "Call") && opens_case(self.next),
            "tool" if last == "this" => {
                matches!(
                    second_last,
                    "Use" | "use" | "Call" | "call" | "using" | "calling"
                ) && !self.next.is_empty()
            }
            _ if matches!(self.bare(), "tool" | "parameter" | "argument") => {
                second_last == "the" && is_name(last) && !is_noun(self.next, self.word)
            }
            _ => false,
        }
    }

    /// Whether it is an adjective that only points at what the caller names.
    fn is_pointer(&self) -> bool {
        let [last, verb, _] = self.before;
        let is_implied = match self.word {
            "specific" | "specified" | "particular" | "given" | "provided" => true,
            "new" => matches!(verb, "Create" | "Creates" | "Add" | "Adds"),
            "existing" => matches!(
                verb,
                "Update" | "Updates" | "Delete" | "Deletes" | "Edit" | "Edits"
            ),
            _ => false,
        };
        is_implied
            && matches!(last, "a" | "an" | "the")
            && is_word(self.next)
            && !opens_case(self.next)
            && !matches!(self.next, "one" | "one." | "ones" | "number" | "time")
    }
}

fn is_word(word: &str) -> bool {
    word.starts_with(char::is_alphabetic)
}

fn opens_case(word: &str) -> bool {
    matches!(
        word,
        "when" | "whenever" | "to" | "for" | "if" | "after" | "before" | "instead" | "only"
    )
}

/// Whether a word is plainly the name of a tool or a parameter.
fn is_name(word: &str) -> bool {
    let is_quoted =
        word.len() > 2 && word.starts_with(['`', '\'', '"']) && word.ends_with(['`', '\'', '"']);
    is_quoted || (word.contains('_') && word.ends_with(|c: char| c.is_alphanumeric() || c == ')'))
}

/// Whether `next` goes on with `word`, as in "the `x` tool call".
fn is_noun(next: &str, word: &str) -> bool {
    word.ends_with(char::is_alphabetic)
        && [
            "call",
            "name",
            "result",
            "output",
            "response",
            "description",
        ]
        .iter()
        .any(|it| next.starts_with(it))
}
