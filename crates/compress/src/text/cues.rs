//! Recognises sentences that state what a caller cannot guess: a rule, a format, a unit, allowed values or a default.

use super::words;

/// What a sentence was seen to state.
#[derive(Default)]
pub struct Cues {
    /// Something that must or must not be done, or harm that a call can do.
    pub rule: bool,
    /// A format, a unit or a set of allowed values.
    pub form: bool,
    /// A default, or what leaving a parameter out means.
    pub default: bool,
    /// A lower or upper limit.
    pub bound: bool,
    /// Where a value has to come from.
    pub source: bool,
    /// What a call gives back.
    pub result: bool,
    /// A number, or something quoted or written as code.
    pub literal: bool,
}

pub fn find(sentence: &str) -> Cues {
    let lower = sentence.to_lowercase();
    let mut cues = Cues { literal: has_literal(sentence), ..Cues::default() };
    let mut previous = "";
    for word in words::split(&lower) {
        cues.rule |= is_rule(previous, word);
        cues.form |= is_form(previous, word);
        cues.default |= is_default(previous, word);
        cues.bound |= is_bound(previous, word);
        cues.source |= is_source(previous, word);
        cues.result |= matches!(word, "return" | "returns" | "returned" | "output" | "results" | "response");
        previous = word;
    }
    cues.rule |= words::split(sentence).any(|word| matches!(word, "NOT" | "ONLY" | "NO" | "BEFORE" | "FIRST"));
    cues
}

/// Whether `text` reads as English, the only language whose cues are known. Other text cannot be judged.
pub fn can_judge(text: &str) -> bool {
    let (mut ascii, mut other) = (0, 0);
    for letter in text.chars().filter(|c| c.is_alphabetic()) {
        *(if letter.is_ascii() { &mut ascii } else { &mut other }) += 1;
    }
    let (mut english, mut foreign) = (0, 0);
    for word in text.split(' ') {
        english += usize::from(matches!(word, "the" | "The" | "of" | "to" | "and" | "for" | "is" | "with" | "or"));
        foreign += usize::from(is_foreign(word));
    }
    other * 50 <= ascii && foreign <= english
}

/// Articles and prepositions of the widespread languages that share English's alphabet.
#[rustfmt::skip]
fn is_foreign(word: &str) -> bool {
    matches!(
        word,
        "der" | "die" | "das" | "und" | "nicht" | "ein" | "eine" | "einen" | "mit" | "muss" | "de" | "des" | "du"
            | "le" | "la" | "les" | "un" | "une" | "el" | "los" | "del" | "en" | "una" | "para" | "que" | "um" | "uma"
            | "di" | "il" | "het" | "een" | "van" | "yang" | "untuk"
    )
}

#[rustfmt::skip]
fn is_rule(previous: &str, word: &str) -> bool {
    matches!(
        word,
        "must" | "never" | "always" | "cannot" | "requires" | "mandatory" | "important" | "critical" | "warning"
            | "caution" | "avoid" | "forbidden" | "prohibited" | "deprecated" | "irreversible" | "irreversibly"
            | "permanently" | "destructive" | "lost" | "overwrite" | "overwrites" | "overwritten" | "mutually"
            | "disallowed" | "rejected" | "dangerous" | "ignored" | "unless" | "unsupported" | "beforehand"
            | "prerequisite"
    ) || matches!(
        (previous, word),
        ("do" | "should" | "may" | "can", "not") | ("don" | "can" | "shouldn", "t") | ("make" | "be", "sure")
            | ("" | "so" | "please", "ensure")
            | ("not", "supported" | "allowed" | "permitted" | "both" | "accepted" | "available" | "recommended")
            | ("first", "use" | "call" | "get") | ("only", "applicable") | ("can" | "may", "only")
            | ("is" | "are", "allowed" | "permitted") | ("", "no") | ("will", "fail") | ("needs" | "has", "to")
            | ("exactly", "one") | ("" | "is" | "are", "required")
            | ("required", "for" | "if" | "when" | "with" | "by")
            | ("only", "if" | "when" | "for" | "with" | "one" | "use" | "used" | "call" | "works" | "valid" | "applies"
                | "after" | "supported" | "supports" | "available") | ("before", "calling" | "using" | "this")
            | ("should", "be" | "only" | "provide" | "pass") | ("this" | "tool", "first")
    )
}

#[rustfmt::skip]
fn is_form(previous: &str, word: &str) -> bool {
    matches!(
        word,
        "format" | "formats" | "formatted" | "syntax" | "grammar" | "iso" | "iso8601" | "rfc" | "rfc3339" | "yyyy"
            | "utc" | "unix" | "epoch" | "uuid" | "base64" | "hex" | "encoded" | "escaped" | "regex" | "regexp"
            | "glob" | "cron" | "json" | "yaml" | "csv" | "xml" | "markdown" | "html" | "separated" | "delimited"
            | "absolute" | "relative" | "lowercase" | "uppercase" | "verbatim" | "exact" | "inclusive" | "exclusive"
            | "prefix" | "prefixed" | "milliseconds" | "ms" | "seconds" | "minutes" | "hours" | "days" | "weeks"
            | "months" | "years" | "bytes" | "kb" | "mb" | "gb" | "pixels" | "px" | "percent" | "percentage"
            | "degrees" | "radians" | "celsius" | "fahrenheit" | "kelvin" | "meters" | "metres" | "kilometers" | "km"
            | "cm" | "mm" | "miles" | "feet" | "inches" | "grams" | "kilograms" | "kg" | "pounds" | "liters" | "litres"
            | "gallons" | "cents" | "dollars" | "usd" | "eur" | "accepts" | "camelcase" | "pascalcase"
    ) || matches!(
        (previous, word),
        ("snake" | "kebab" | "camel" | "pascal" | "lower" | "upper", "case") | ("one", "of")
            | ("regular", "expression") | ("case", "sensitive" | "insensitive")
            | ("0" | "1" | "zero" | "one", "based" | "indexed") | ("measured" | "expressed", "in") | ("the", "form")
            | ("valid" | "allowed" | "possible" | "supported" | "accepted" | "available", "values" | "options"
                | "types") | ("options" | "values", "are")
    )
}

fn is_default(previous: &str, word: &str) -> bool {
    matches!(word, "default" | "defaults" | "omit" | "omitted" | "unset" | "unspecified")
        || matches!(
            (previous, word),
            ("if" | "when" | "leave" | "otherwise" | "pass", "empty" | "blank") | ("empty", "string")
        )
        || matches!((previous, word), ("not", "provided" | "specified" | "set" | "given") | ("if", "none" | "null"))
}

fn is_source(previous: &str, word: &str) -> bool {
    matches!(
        (previous, word),
        ("returned" | "obtained" | "printed" | "listed" | "taken", "by" | "from") | ("from", "previous")
    )
}

fn is_bound(previous: &str, word: &str) -> bool {
    matches!(word, "max" | "maximum" | "min" | "minimum" | "between")
        || matches!((previous, word), ("at", "most" | "least") | ("up" | "limited", "to"))
}

fn has_literal(sentence: &str) -> bool {
    sentence.contains(['`', '"', '{', '=', '<', '_'])
        || sentence
            .split([' ', '(', '['])
            .skip(1)
            .any(|word| word.starts_with(|c: char| c == '\'' || c.is_ascii_digit()))
}
