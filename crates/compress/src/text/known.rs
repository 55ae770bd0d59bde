//! What a model can tell without a sentence, from names and the schema, and what the sentence adds.

use std::sync::LazyLock;

use super::lexicon::{
    self, BOUND, CHOICE, Cues, DEFAULT, EFFECT, FORM, GENERIC, HARM, IDENTIFIER, IDLE, JOINT, KIND,
    LISTED, LITERAL, NUMBER, RULE, SCOPE, TERM, USE,
};
use super::reading::{Reading, Word};
use super::words::{self, Stem, stem};
use crate::FastMap;
use crate::json::{Json, Object};

/// Bounds the comparison of a sentence with a long name, enum or list of parameters.
pub const MAX_WORDS: usize = 256;

/// Names that mean the same in nearly every API, and the words that they imply.
const CONVENTIONS: &[(&str, &str)] = &[
    (
        "limit max count top size",
        "maximum max limit per page many most",
    ),
    (
        "page offset cursor after",
        "pagination paginate paging page next cursor token offset",
    ),
    ("offset skip", "skip start starting"),
    (
        "query q keyword search",
        "term keyword phrase match question",
    ),
    ("id ids identifier", "id identifier"),
    ("url uri link", "url address web page webpage"),
    (
        "path filepath filename file dir directory folder",
        "path file directory folder location",
    ),
    (
        "body content text message description comment",
        "body message comment description",
    ),
    ("sort order direction", "sort sorting order direction"),
    ("timeout", "maximum time wait"),
    ("title name", "title"),
    ("email mail cc bcc", "email address"),
    ("cwd workdir", "working directory"),
    ("fields columns", "subset"),
    ("filter filters where", "condition criteria"),
    ("max maximum limit", "total"),
    ("type kind", "type kind category"),
    ("action method operation", "action method"),
    ("number num no", "number"),
];

/// Words that add nothing to the name of a tool or of one of its actions.
pub const IDLE_WORDS: [Stem; 10] = words::stems_of([
    "tool",
    "get",
    "retrieve",
    "fetch",
    "information",
    "detail",
    "list",
    "specific",
    "specified",
    "given",
]);

/// What a sentence says beyond what is known.
#[derive(Clone, Copy, Default)]
pub struct News {
    /// The cues of its new words.
    pub cues: Cues,
    /// New words without a cue, up to where the sentence turns to what the thing is of or for.
    pub head: usize,
    /// Such words after that.
    pub tail: usize,
    /// Whether it has a word of the parameter's name.
    pub has_name: bool,
    /// Whether it repeats a default, a bound or an allowed value.
    pub cites_schema: bool,
    /// Whether it has every word of a name of several.
    pub has_whole_name: bool,
}

impl News {
    /// Whether a first sentence with this news only spells out the name. The more of the name it
    /// has, the more it may say of what the thing is of or for.
    pub fn is_gloss(self) -> bool {
        let spare = usize::from(self.has_name) + usize::from(self.has_whole_name);
        self.cues == 0 && self.head == 0 && self.tail <= spare
    }

    pub fn is_nothing(self) -> bool {
        self.cues == 0 && self.head + self.tail == 0
    }
}

#[derive(Default)]
pub struct Known<'k> {
    /// The words of the parameter's name. They account for any cue: `relative_path` for "relative".
    name: Vec<Stem>,
    /// The words of the tool's name and summary, which account for words without a cue.
    context: &'k [Stem],
    /// The words of the values in the schema's `enum`.
    values: Vec<Stem>,
    default: Option<Vec<Stem>>,
    minimum: Option<Stem>,
    maximum: Option<Stem>,
    /// The schema's `type`.
    kind: Stem,
    is_required: bool,
    /// Whether the name asks for one word of a vocabulary, as `status` does.
    pub names_a_choice: bool,
    /// Whether the schema spells out the form of a value.
    pub has_pattern: bool,
    /// How many of the words in `name` are its own, and not implied.
    own_words: usize,
}

impl<'k> Known<'k> {
    pub fn of_tool(context: &'k [Stem]) -> Self {
        Self {
            context,
            ..Self::default()
        }
    }

    pub fn of_parameter(
        name: &[Stem],
        schema: &Object,
        is_required: bool,
        context: &'k [Stem],
    ) -> Self {
        let mut known = Self {
            name: with_conventions(name),
            own_words: name.len(),
            is_required,
            names_a_choice: name.last().is_some_and(|word| is_choice(*word)),
            ..Self::of_tool(context)
        };
        known.default = schema.get("default").map(value_words);
        known.add_rules(schema);
        // An optional parameter is often a union of one schema with null.
        if let Some([Json::Object(value), Json::Object(null)]) =
            schema.get("anyOf").map(Json::items)
            && null.text("type") == Some("null")
        {
            known.add_rules(value);
        }
        known
    }

    fn add_rules(&mut self, schema: &Object) {
        for (keyword, value) in schema.iter() {
            match (keyword, value) {
                ("minimum" | "minLength" | "minItems", Json::Literal(n)) => {
                    self.minimum = Some(stem(n));
                }
                ("maximum" | "maxLength" | "maxItems", Json::Literal(n)) => {
                    self.maximum = Some(stem(n));
                }
                ("type", _) => self.kind = value.as_str().map_or(0, stem),
                ("format", Json::String(format)) => {
                    self.name.extend(words::stems(&format.value).take(4));
                }
                ("pattern", _) => self.has_pattern = true,
                ("enum", _) => self.add_values(value),
                ("items", Json::Object(item)) => {
                    item.get("enum").inspect(|values| self.add_values(values));
                }
                _ => {}
            }
        }
    }

    fn add_values(&mut self, values: &Json) {
        let all = values.items().iter().flat_map(value_words);
        self.values.extend(all.take(MAX_WORDS));
    }

    pub fn lists_values(&self) -> bool {
        !self.values.is_empty()
    }

    pub fn has_values_or_default(&self) -> bool {
        self.lists_values() || self.default.is_some()
    }

    /// Whether a sentence is the comment of a class that the schema was generated from.
    pub fn is_class_comment(&self, reading: &Reading) -> bool {
        const OPENINGS: [&str; 8] = [
            "schema for",
            "input schema for",
            "input model for",
            "input for",
            "input parameters for",
            "parameters for",
            "arguments for",
            "request model for",
        ];
        self.is("object")
            && !reading.has(!(IDLE | TERM | KIND | EFFECT | USE))
            && OPENINGS.iter().any(|it| reading.opening(it).is_some())
    }

    /// Whether `value` is one of the schema's, and `meaning` only says it in more words.
    pub fn spells_out_value(&self, value: &str, meaning: &str) -> bool {
        let value: Vec<Stem> = words::stems(value).collect();
        if value.is_empty() || !value.iter().all(|word| self.values.contains(word)) {
            return false;
        }
        let is_said = |word: &Word| {
            let is_plain = !word.has(!(IDLE | LISTED | TERM | KIND));
            word.is_filler()
                || value.contains(&word.stem)
                || (is_plain && (IDLE_WORDS.contains(&word.stem) || self.is_in_context(*word)))
        };
        Reading::of(meaning).words.iter().all(is_said)
    }

    /// Whether the schema's `type` is `kind`.
    #[inline(always)]
    pub fn is(&self, kind: &str) -> bool {
        self.kind == stem(kind)
    }

    pub fn news(&self, reading: &Reading) -> News {
        let mut news = News::default();
        let (mut at, mut is_tail) = (self.opening_of_flag(reading), false);
        is_tail |= at > 0;
        let cites_values = self.lists_values() && self.has_every_value(reading);
        let mut is_among_values = false;
        let is_there = |own: &Stem| {
            reading
                .words
                .iter()
                .any(|it| words::are_alike(*own, it.stem))
        };
        news.has_whole_name =
            self.own_words > 1 && self.name[..self.own_words].iter().all(is_there);
        while let Some(&word) = reading.words.get(at) {
            let cited = self.cited_setting(reading, at);
            at += cited.max(1);
            is_tail |= word.has(JOINT);
            if cited > 0 || (cites_values && self.is_about_values(word)) {
                news.cites_schema = true;
                is_among_values |= cited == 0 && self.values.contains(&word.stem);
                continue;
            }
            if word.is_filler() {
                continue;
            }
            if self.is_in_name(word) {
                news.has_name = true;
                continue;
            }
            // Any word beside a value may say what that value means.
            let cues = self.new_cues(word, reading) | if is_among_values { LISTED } else { 0 };
            let is_idle = || word.has(GENERIC) || self.is_in_context(word);
            if cues & !(EFFECT | TERM) != 0 || (cues != 0 && !is_idle()) {
                news.cues |= cues;
            } else if !is_idle() && !word.has(BOUND) && word.stem != stem("optional") {
                *(if is_tail {
                    &mut news.tail
                } else {
                    &mut news.head
                }) += 1;
            }
        }
        news
    }

    /// The cues of `word` that matter here.
    fn new_cues(&self, word: Word, reading: &Reading) -> Cues {
        if word.stem == stem("optional") || word.stem == stem("optionally") {
            // A strict schema requires everything, and leaves it to the text to say otherwise.
            return if self.is_required { RULE } else { 0 };
        }
        let mut cues = word.cues & !(IDLE | USE);
        if !reading.has(NUMBER) {
            cues &= !BOUND;
        }
        if self.lists_values() || self.is("boolean") {
            cues &= !(LISTED | KIND);
        }
        if word.stem == stem("each") {
            cues &= !SCOPE;
        }
        cues
    }

    fn is_in_name(&self, word: Word) -> bool {
        let is_required = self.is_required && word.stem == stem("required");
        let is_the_format = self.lists_values() && word.stem == stem("format");
        if word.has(LITERAL | NUMBER) && !word.has(IDENTIFIER) {
            false
        } else if word.has(!(IDLE | LISTED | TERM)) {
            is_required || is_the_format || self.name.contains(&word.stem)
        } else {
            self.name
                .iter()
                .any(|own| words::are_alike(*own, word.stem))
        }
    }

    pub fn is_in_context(&self, word: Word) -> bool {
        let mut context = self.context.iter();
        context.any(|known| words::are_alike(*known, word.stem))
    }

    /// Only a sentence that gives all the values repeats the `enum`. Some of them make a rule.
    fn has_every_value(&self, reading: &Reading) -> bool {
        let is_there = |value: &Stem| reading.words.iter().any(|word| word.stem == *value);
        reading.words.len() <= MAX_WORDS && self.values.iter().all(is_there)
    }

    fn is_about_values(&self, word: Word) -> bool {
        const OFFERS: [Stem; 5] =
            words::stems_of(["must", "should", "allowed", "accepted", "choose"]);
        self.values.contains(&word.stem)
            || word.has(CHOICE)
            || (word.has(FORM) && word.stem == stem("of"))
            || OFFERS.contains(&word.stem)
    }

    /// The length of the words with which the text of any flag may open.
    fn opening_of_flag(&self, reading: &Reading) -> usize {
        const OPENINGS: [&str; 6] = [
            "if true",
            "when true",
            "if set to true",
            "set to true to",
            "set true to",
            "whether or not",
        ];
        if !self.is("boolean") {
            return 0;
        }
        let mut lengths = OPENINGS.iter();
        lengths
            .find_map(|opening| reading.opening(opening))
            .unwrap_or(0)
    }

    /// The number of words from `at` on that give the schema's default, a bound or both bounds.
    fn cited_setting(&self, reading: &Reading, at: usize) -> usize {
        let words = &reading.words[at..];
        let first = words[0];
        if !first.has(DEFAULT | BOUND | NUMBER) {
            return 0;
        }
        let is_link = |word: &&Word| word.is_filler() || word.stem == stem("value");
        let start = 1 + words[1..].iter().take(3).take_while(is_link).count();
        let goes_on_with = |value: &[Stem]| {
            let given = words.get(start..start + value.len());
            given.is_some_and(|given| given.iter().map(|word| &word.stem).eq(value))
        };
        let is = |word: Stem| first.stem == word;
        let value = if is(stem("default")) {
            match self.default.as_deref() {
                Some(value) if value.is_empty() || value == [stem("null")] => {
                    let is_void = |word: &&str| goes_on_with(&[stem(word)]);
                    let cited = ["none", "null", "empty"].into_iter().find(is_void);
                    return cited.map_or(0, |_| start + 1);
                }
                value => value,
            }
        } else if is(stem("min")) || is(stem("minimum")) {
            self.minimum.as_ref().map(std::slice::from_ref)
        } else if is(stem("max")) || is(stem("maximum")) || Some(first.stem) == self.minimum {
            self.maximum.as_ref().map(std::slice::from_ref)
        } else {
            None
        };
        match value {
            Some(value) if goes_on_with(value) => start + value.len(),
            _ => 0,
        }
    }
}

/// The words of a value, as a sentence that quotes it would be read.
fn value_words(value: &Json) -> Vec<Stem> {
    match value {
        Json::Literal(text) => vec![stem(text)],
        Json::String(text) => {
            let start = &text.value[..text.value.floor_char_boundary(MAX_WORDS)];
            let words = Reading::of(start).words;
            words.iter().map(|word| word.stem).collect()
        }
        Json::Array(items) => items.iter().flat_map(value_words).collect(),
        Json::Object(object) => object.keys().map(stem).collect(),
    }
}

/// The words of a name, and those that they imply.
fn with_conventions(name: &[Stem]) -> Vec<Stem> {
    static IMPLIED: LazyLock<FastMap<Stem, Vec<Stem>>> = LazyLock::new(|| {
        let mut table: FastMap<Stem, Vec<Stem>> = FastMap::default();
        for (names, implied) in CONVENTIONS {
            for name in words::stems(names) {
                table.entry(name).or_default().extend(words::stems(implied));
            }
        }
        table
    });
    let mut all = Vec::with_capacity(16);
    all.extend(name);
    for implied in name.iter().filter_map(|word| IMPLIED.get(word)) {
        all.extend(implied);
    }
    all
}

/// Whether a tool's name has a verb that reads, and none that may write.
pub fn names_a_read(name: &str) -> bool {
    const READS: [Stem; 8] = words::stems_of([
        "get", "list", "search", "find", "read", "describe", "view", "lookup",
    ]);
    const WRITES: [Stem; 9] = words::stems_of([
        "and", "or", "create", "add", "update", "set", "mark", "edit", "write",
    ]);
    let mut is_read = false;
    for word in words::stems(name.rsplit("__").next().unwrap_or(name)) {
        if WRITES.contains(&word) || lexicon::cues(word, word) & (EFFECT | HARM) != 0 {
            return false;
        }
        is_read |= READS.contains(&word);
    }
    is_read
}

/// Whether a parameter whose name ends in `word` says which of several things the tool is to do.
pub fn is_action(word: Stem) -> bool {
    const { words::stems_of(["action", "operation", "op", "command", "method", "mode"]) }
        .contains(&word)
}

/// Whether a parameter whose name ends in `word` takes one word of a vocabulary.
pub fn is_choice(word: Stem) -> bool {
    const KINDS: [Stem; 8] = words::stems_of([
        "type", "kind", "status", "state", "priority", "category", "role", "level",
    ]);
    is_action(word) || KINDS.contains(&word)
}
