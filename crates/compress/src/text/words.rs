//! The words of names and sentences, so that `pageSize`, `page_sizes` and "page size" compare equal.

/// Words that stand for each other in any API. A short form with several readings, such as `min`
/// or `temp`, is not here: the text that spells it out says which is meant.
const SYNONYMS: [(&str, &str); 12] = [
    ("application", "app"),
    ("configuration", "config"),
    ("database", "db"),
    ("directory", "dir"),
    ("document", "doc"),
    ("environment", "env"),
    ("fetch", "get"),
    ("identifier", "id"),
    ("maximum", "max"),
    ("organization", "org"),
    ("repository", "repo"),
    ("retrieve", "get"),
];

/// Splits at anything but letters and digits, and inside `camelCase`.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let (word, tail) = rest.split_at(word_length(rest));
        rest = tail;
        (!word.is_empty()).then_some(word)
    })
}

fn word_length(text: &str) -> usize {
    let mut after_lowercase = false;
    let ends_word = |c: char| {
        let hump = after_lowercase && c.is_uppercase();
        after_lowercase = c.is_lowercase();
        hump || !c.is_alphanumeric()
    };
    text.find(ends_word).unwrap_or(text.len())
}

/// Whether `word` is in `list`, in any letter case.
pub fn is_any(word: &str, list: &[&str]) -> bool {
    list.iter().any(|it| it.eq_ignore_ascii_case(word))
}

pub fn is_article(word: &str) -> bool {
    is_any(word, &["a", "an", "the"])
}

pub fn is_plural(word: &str) -> bool {
    word.len() > 2 && word.ends_with('s') && !word.ends_with("ss") && !word.ends_with("us")
}

/// `word` in lower case, in the singular and in its usual short form.
pub fn stem(word: &str) -> String {
    let mut stem = word.to_lowercase();
    if let Some(start) = stem.strip_suffix("ies") {
        stem = format!("{start}y");
    } else if ["ches", "shes", "sses", "xes"]
        .iter()
        .any(|it| stem.ends_with(it))
    {
        stem.truncate(stem.len() - "es".len());
    } else if is_plural(&stem) {
        stem.pop();
    }
    let synonym = SYNONYMS.iter().find(|(long, _)| *long == stem);
    synonym.map_or(stem, |(_, short)| (*short).to_owned())
}

pub fn stems(text: &str) -> impl Iterator<Item = String> {
    split(text).map(stem)
}

/// What makes two sentences the same: all but articles, first capitals, spacing and the last stop.
pub fn wording(sentence: &str) -> Vec<String> {
    let chunks = sentence
        .trim_end_matches('.')
        .split_whitespace()
        .enumerate();
    // Inside a sentence, "A" may be a name, and capitals may spell a value.
    let cased = chunks.map(|(at, it)| {
        if at == 0 {
            it.to_lowercase()
        } else {
            it.to_owned()
        }
    });
    cased
        .filter(|it| !matches!(&**it, "a" | "an" | "the"))
        .collect()
}
