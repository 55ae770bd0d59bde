//! The words of names and sentences, reduced so that `pageSize`, `page_sizes` and "page size" compare equal.

/// Splits at anything but letters and digits, and inside `camelCase`.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let mut after_lowercase = false;
        let ends_word = |c: char| {
            let hump = after_lowercase && c.is_uppercase();
            after_lowercase = c.is_lowercase();
            hump || !c.is_alphanumeric()
        };
        let (word, tail) = rest.split_at(rest.find(ends_word).unwrap_or(rest.len()));
        rest = tail;
        (!word.is_empty()).then_some(word)
    })
}

/// The distinct stems of the words that carry meaning, sorted.
pub fn stems(text: &str) -> Vec<String> {
    let mut stems: Vec<_> = split(text)
        .map(str::to_lowercase)
        .filter(|word| !is_filler(word))
        .map(stem)
        .collect();
    stems.sort_unstable();
    stems.dedup();
    stems
}

fn stem(mut word: String) -> String {
    let kept = ["ies", "ing", "ed", "es", "s", "e", "y"]
        .iter()
        .find_map(|ending| {
            word.strip_suffix(ending)
                .filter(|root| root.len() >= 3 || *root == "id")
        })
        .map_or(word.len(), str::len);
    word.truncate(kept);
    word
}

/// Whether two stems are the same word, or one abbreviates the other (`repo`, `repositor`).
pub fn are_alike(left: &str, right: &str) -> bool {
    let (short, long) = if left.len() <= right.len() {
        (left, right)
    } else {
        (right, left)
    };
    short == long
        || (short.len() >= 3 && long.starts_with(short))
        || (short == "id" && long.starts_with("identif"))
}

/// Words that say nothing about one parameter rather than another. Negations are not among them.
#[rustfmt::skip]
fn is_filler(word: &str) -> bool {
    matches!(
        word,
        "a" | "an" | "the" | "of" | "to" | "for" | "in" | "on" | "at" | "by" | "with" | "from" | "as" | "and" | "or"
            | "is" | "are" | "be" | "it" | "its" | "this" | "that" | "these" | "which" | "whose" | "will" | "can"
            | "s" | "you" | "your" | "if" | "whether" | "use" | "used" | "using" | "given" | "specified" | "specific"
            | "specify" | "specifies" | "provided" | "optional" | "optionally" | "parameter" | "value" | "values"
            | "string" | "array" | "list" | "object" | "boolean" | "integer" | "number" | "unique" | "want"
            | "such"
    )
}
