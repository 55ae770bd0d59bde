//! Recognises sentences that state what a caller cannot guess: a rule, a format, a unit, allowed values or a default.

use super::words;

/// What a sentence was seen to state.
#[derive(Clone, Copy, Default)]
pub struct Cues {
    /// Something that must or must not be done, or harm that a call can do.
    pub rule: bool,
    /// A format, a unit or a set of allowed values.
    pub form: bool,
    /// A default, or what a special value or leaving a parameter out means.
    pub default: bool,
    /// A lower or upper limit.
    pub bound: bool,
    /// Where a value has to come from.
    pub source: bool,
    /// A number, or something quoted or written as code.
    pub literal: bool,
}

impl Cues {
    /// Whether the sentence may hold any fact about the input.
    pub fn any(&self) -> bool {
        self.rule || self.form || self.default || self.bound || self.source || self.literal
    }
}

pub fn find(sentence: &str) -> Cues {
    find_beyond(sentence, |_| false)
}

/// As [`find`], but a word that `is_known`, as "relative" is of `relative_path`, states no form.
pub fn find_beyond(sentence: &str, is_known: impl Fn(&str) -> bool) -> Cues {
    let lower = sentence.to_lowercase();
    let mut cues = Cues {
        literal: has_literal(sentence),
        ..Cues::default()
    };
    let mut previous = "";
    for word in words::split(&lower) {
        cues.rule |= is_rule(previous, word);
        cues.form |= is_form(previous, word) && !is_known(word);
        cues.default |= is_default(previous, word);
        cues.bound |= is_bound(previous, word);
        cues.source |= is_source(previous, word);
        previous = word;
    }
    cues.rule |= matches!(previous, "only" | "first");
    cues.rule |= sentence
        .as_bytes()
        .array_windows()
        .any(|pair: &[u8; 2]| pair.iter().all(u8::is_ascii_uppercase))
        && words::split(sentence)
            .any(|word| matches!(word, "NOT" | "ONLY" | "NO" | "BEFORE" | "FIRST"));
    cues
}

/// Whether a sentence only says when a tool is useful or what it gives back, however many cue words it has.
pub fn is_advice(sentence: &str) -> bool {
    const OPENINGS: [&str; 17] = [
        "use this to ",
        "use this when ",
        "use this tool to ",
        "use this tool when ",
        "use it to ",
        "use when ",
        "useful ",
        "this is useful ",
        "best for ",
        "great for ",
        "ideal for ",
        "perfect for ",
        "helpful ",
        "returns ",
        "also returns ",
        "handles ",
        "this is more ",
    ];
    let text = sentence.trim_start_matches(['-', '*', ' ']);
    let opens = |opening: &&str| {
        text.get(..opening.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(opening))
    };
    OPENINGS.iter().any(opens) && {
        let lower = text.to_lowercase();
        let mut previous = "";
        !words::split(&lower).any(|word| {
            let before = std::mem::replace(&mut previous, word);
            (is_rule(before, word)
                && !matches!(
                    word,
                    "cannot" | "always" | "important" | "ignored" | "avoid"
                ))
                || is_default(before, word)
        })
    }
}

/// Whether the text of a number names a unit, known or not: "in m/s", "in teslas", "annual".
pub fn names_unit(text: &str) -> bool {
    let mut previous = "";
    text.split([' ', '(']).any(|word| {
        let follows_in = std::mem::replace(&mut previous, word) == "in";
        let is_place = matches!(
            word,
            "the" | "a" | "an" | "this" | "that" | "which" | "each" | "your" | "one" | "order"
        );
        (follows_in && !is_place)
            || (previous.eq_ignore_ascii_case("annual")
                || matches!(word, "yearly" | "monthly" | "daily" | "hourly"))
            || (matches!(word.trim_end_matches(['.', ',']), "unit" | "units")
                && text.contains(" in "))
            || word.contains(['%', '°', '$', '€', '£'])
    })
}

/// Whether a sentence offers a choice of quoted values: `kind: the shape ("line", "curve")`, or `- kind="line": …`.
pub fn offers_values(sentence: &str) -> bool {
    let opening = sentence
        .strip_prefix(['-', '*'])
        .and_then(|item| item.split_whitespace().next())
        .unwrap_or_default();
    opening.contains("=\"")
        || opening.contains("='")
        || ['"', '\''].iter().any(|quote| {
            [", ", " or ", ", or ", " | ", "|"].iter().any(|joint| {
                sentence.match_indices(*quote).any(|(at, _)| {
                    sentence[at + 1..]
                        .strip_prefix(joint)
                        .is_some_and(|next| next.starts_with(*quote))
                })
            })
        })
}

/// Whether `text` reads as English, the only language whose cues are known. Other text cannot be judged.
pub fn can_judge(text: &str) -> bool {
    let (mut ascii, mut other) = (0, 0);
    for letter in text.chars().filter(|c| c.is_alphabetic()) {
        *(if letter.is_ascii() {
            &mut ascii
        } else {
            &mut other
        }) += 1;
    }
    let (mut english, mut foreign) = (0, 0);
    for word in text.split(' ') {
        english += usize::from(matches!(
            word,
            "the" | "The" | "of" | "to" | "and" | "for" | "is" | "with" | "or"
        ));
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
            | "prerequisite" | "precedence" | "require" | "shall"
    ) || matches!(
        (previous, word),
        ("do" | "should" | "may" | "can", "not") | ("make" | "be", "sure")
            | ("don" | "can" | "shouldn" | "mustn" | "mayn" | "needn" | "shan" | "oughtn", "t")
            | ("" | "need" | "ought" | "better", "not") | ("not", "to") | ("refrain", "from")
            | ("" | "so" | "please", "ensure")
            | ("not", "supported" | "allowed" | "permitted" | "both" | "accepted" | "available" | "recommended")
            | ("first", "use" | "call" | "get") | ("only", "applicable") | ("can" | "may", "only")
            | ("is" | "are", "allowed" | "permitted") | ("", "no") | ("will", "fail") | ("needs" | "has", "to")
            | ("exactly", "one") | ("" | "is" | "are", "required")
            | ("required", "for" | "if" | "when" | "with" | "by")
            | ("only", "if" | "when" | "for" | "with" | "one" | "use" | "used" | "call" | "works" | "valid" | "applies"
                | "after" | "supported" | "supports" | "available") | ("before", "calling" | "using" | "this")
            | ("same", "order" | "length") | ("corresponding", "by") | ("need", "to") | ("", "only") | ("at", "least" | "most")
            | ("should", "be" | "only" | "provide" | "pass" | "contain" | "include" | "start" | "begin" | "end" | "have"
                | "match" | "follow" | "exist")
            | ("this" | "tool", "first")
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
            | "css" | "xpath" | "jsonpath" | "graphql" | "latex" | "ascii" | "utf" | "utf8" | "cidr" | "rgb" | "semver"
            | "iata" | "icao" | "digit" | "digits" | "alphanumeric" | "notation" | "microseconds" | "nanoseconds"
            | "comma" | "commas" | "semicolon" | "semicolons"
    ) || matches!(
        (previous, word),
        ("snake" | "kebab" | "camel" | "pascal" | "lower" | "upper", "case") | ("one", "of")
            | ("2" | "3" | "two" | "three", "letter")
            | ("regular", "expression") | ("case", "sensitive" | "insensitive")
            | ("0" | "1" | "zero" | "one", "based" | "indexed") | ("measured" | "expressed", "in") | ("the", "form")
            | ("valid" | "allowed" | "possible" | "supported" | "accepted" | "available", "values" | "options"
                | "types") | ("options" | "values" | "choices", "are" | "include")
    )
}

fn is_default(previous: &str, word: &str) -> bool {
    matches!(word, "default" | "defaults" | "omit" | "omitted" | "unset" | "unspecified")
        || matches!(
            (previous, word),
            ("if" | "when" | "leave" | "otherwise" | "pass", "empty" | "blank") | ("empty", "string")
        )
        || matches!((previous, word), ("if" | "when" | "is", "absent" | "missing") | ("left", "out" | "empty" | "blank"))
        // "Zero means unlimited" gives a value a meaning; "this means" only goes on explaining.
        || (word == "means" && !matches!(previous, "this" | "that" | "which" | "it" | "by" | "a"))
        || matches!((previous, word), ("not", "provided" | "specified" | "set" | "given") | ("if", "none" | "null"))
}

fn is_source(previous: &str, word: &str) -> bool {
    matches!(
        (previous, word),
        (
            "returned" | "obtained" | "printed" | "listed" | "taken",
            "by" | "from"
        ) | ("from", "previous")
    )
}

fn is_bound(previous: &str, word: &str) -> bool {
    matches!(word, "max" | "maximum" | "min" | "minimum" | "between")
        || matches!(
            (previous, word),
            ("at", "most" | "least") | ("up" | "limited", "to")
        )
}

fn has_literal(sentence: &str) -> bool {
    let bytes = sentence.as_bytes();
    bytes
        .iter()
        .any(|byte| matches!(byte, b'`' | b'"' | b'{' | b'=' | b'<' | b'_'))
        || bytes
            .array_windows()
            .any(|pair| matches!(pair, [b' ' | b'(' | b'[', b'\'' | b'0'..=b'9']))
}
