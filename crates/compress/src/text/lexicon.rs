//! What English words signal in a tool's text.
//!
//! A cue is a veto: it keeps a sentence that would otherwise pass for redundant. A sentence with no
//! cue is not dropped for that, so a word missing from these lists is seldom a lost fact.

use std::sync::LazyLock;

use super::words::{self, Stem, stem};
use crate::FastMap;

/// A set of the cues below.
pub type Cues = u32;

/// A word of grammar.
pub const FILLER: Cues = 1;
/// A word that could describe any tool or parameter.
pub const GENERIC: Cues = 1 << 1;
/// Opens the phrase that says what a thing is of or for.
pub const JOINT: Cues = 1 << 2;
pub const PRAISE: Cues = 1 << 3;
/// Praise only when it is said of the tool: "fast" may also name a mode.
pub const MERIT: Cues = 1 << 4;
pub const PROHIBITION: Cues = 1 << 5;
/// "Cannot", which forbids or only describes.
pub const UNABLE: Cues = 1 << 6;
pub const RULE: Cues = 1 << 7;
/// The rules that tell the caller what to do, where "only" may just describe.
pub const DUTY: Cues = 1 << 27;
/// What comes before or after a call, asking the user included.
pub const ORDER: Cues = 1 << 8;
/// Sets one tool or value against another.
pub const CONTRAST: Cues = 1 << 9;
/// Damage or cost.
pub const HARM: Cues = 1 << 10;
/// A default, or what a special value or a missing one means.
pub const DEFAULT: Cues = 1 << 11;
/// A format or a unit.
pub const FORM: Cues = 1 << 12;
pub const BOUND: Cues = 1 << 13;
/// The direction of a scale or of a sort.
pub const SCALE: Cues = 1 << 14;
pub const NEGATION: Cues = 1 << 15;
pub const CONDITION: Cues = 1 << 16;
/// Says how far something reaches, or where it comes from.
pub const SCOPE: Cues = 1 << 17;
/// A change that a call makes.
pub const EFFECT: Cues = 1 << 18;
/// One of the ways to identify a thing.
pub const KIND: Cues = 1 << 19;
pub const CHOICE: Cues = 1 << 20;
/// Tells the caller what to do with something.
pub const USE: Cues = 1 << 21;

// The remaining cues come from a word's shape or place.
pub const NUMBER: Cues = 1 << 22;
/// Quoted, or written as code.
pub const LITERAL: Cues = 1 << 23;
/// Part of a name such as `get_user` or `getUser`.
pub const IDENTIFIER: Cues = 1 << 24;
/// In capitals, or straight after "in" or "as", as constants and units are.
pub const TERM: Cues = 1 << 25;
/// After a colon, a comma or an opening bracket, where values are listed.
pub const LISTED: Cues = 1 << 26;

const ENDS_PAIR: Cues = 1 << 31;

/// The cues that keep a sentence whatever it is about.
pub const BINDING: Cues = PROHIBITION | RULE | ORDER | CONTRAST | HARM | DEFAULT;
/// The cues that are no sign of a fact.
pub const IDLE: Cues = FILLER | GENERIC | JOINT | PRAISE | MERIT;

/// Each word stands for its regular forms too.
const WORDS: &[(Cues, &str)] = &[
    (
        FILLER,
        "a an the and is are be been being was were it its this these those will can may might \
         would could s ll re ve you your we our i my they their them there here has have having do \
         does done by with as so such some any please etc e g eg how what who whose",
    ),
    (
        FILLER | JOINT,
        "of to for in on at from into about that which where whether within across via under",
    ),
    (
        GENERIC | JOINT,
        "containing representing describing indicating identifying specifying",
    ),
    (
        GENERIC,
        "use used using given specified specific specify provided provide supplied desired wanted \
         want need requested particular certain relevant appropriate corresponding associated \
         related respective various parameter param argument arg value string str text array list \
         object dict dictionary boolean bool flag integer int float number unique tool function \
         endpoint api method operation request response result output input information info \
         detail data content item entry element record resource field option setting type name \
         named get retrieve fetch return obtain read show display view find search look lookup \
         query check perform execute run running apply set include contain filter add added create \
         creation new update existing exist make target available allow enable control define \
         determine indicate identify describe represent support supported help let way work main \
         actual additional custom single one more multiple several like example based belong want \
         system valid possible configure configuration config process handle operate generate \
         access manage inspect pr short brief descriptive human readable up out concise \
         summarizing explaining purpose",
    ),
    (
        PRAISE,
        "handy great powerful perfect ideal excellent amazing awesome wonderful fantastic seamless \
         seamlessly convenient conveniently useful helpful invaluable versatile robust \
         comprehensive popular effortless effortlessly intuitive beautiful",
    ),
    (
        MERIT,
        "fast quick quickly easy easily efficient efficiently simple essential flexible reliable \
         detailed various rich advanced better optimized valuable insight",
    ),
    (
        PROHIBITION,
        "never avoid forbidden prohibited disallowed refrain mustn shouldn shan mayn oughtn dont",
    ),
    (UNABLE, "cannot unsupported unavailable incompatible"),
    (
        RULE,
        "only unless exactly mutually exclusive ignored precedence override rejected restricted \
         limitation except solely exclusively necessary immediately explicitly",
    ),
    (
        RULE | DUTY,
        "must always require requirement mandatory should shall important critical crucial \
         deprecated proactively",
    ),
    (
        ORDER,
        "before after afterwards beforehand prerequisite prior until then confirm confirmation \
         approval approve consent poll wait subsequent",
    ),
    (
        CONTRAST,
        "instead rather prefer preferred unlike whereas alternatively otherwise but however",
    ),
    (
        HARM,
        "irreversible irreversibly permanent permanently destructive lost lose loss overwrite \
         overwritten undone dangerous caution careful warning wipe erase destroy discard cost \
         charge billed billing credit expensive slow unsafe untrusted secret truncated expire",
    ),
    (
        DEFAULT,
        "default omit omitted omitting unset unspecified absent blank means unlimited fallback",
    ),
    (
        FORM,
        "format formatted syntax grammar iso rfc yyyy utc gmt timezone unix epoch uuid guid hex \
         hexadecimal encoded encoding escaped escape regex regexp glob wildcard cron json yaml csv \
         xml markdown html separated delimited absolute relative lowercase uppercase verbatim \
         exact literal inclusive prefix suffix millisecond ms second sec minute hour day week \
         month year byte kb mb gb kib mib gib pixel px percent percentage fraction ratio degree \
         radian celsius fahrenheit kelvin meter metre kilometer km cm mm mile feet inch gram \
         kilogram kg pound liter litre gallon cent dollar usd eur unit camelcase pascalcase css \
         xpath jsonpath graphql latex ascii utf cidr rgb semver digit alphanumeric notation \
         microsecond nanosecond comma semicolon sensitive insensitive indexed qualified numeric \
         decimal plain raw accept character quote whitespace annual yearly monthly weekly daily \
         hourly",
    ),
    (
        BOUND,
        "max maximum min minimum between limit limited cap capped exceed range",
    ),
    (
        SCALE,
        "higher highest lower lowest larger largest smaller smallest bigger greater worse worst \
         ascending descending newest oldest earliest negative positive",
    ),
    (
        NEGATION,
        "not no none nothing neither nor without non t exclude excluding skip disable",
    ),
    (
        CONDITION,
        "if when whenever once while depending empty null zero true false missing",
    ),
    (
        SCOPE,
        "all every entire whole also too both same current already previous previously last latest \
         first next parent recursive recursively automatically partial full least most per each \
         internal external local remote public private net gross",
    ),
    (
        EFFECT,
        "delete deletion remove replace clear reset cancel drop purge revoke terminate kill stop \
         close restart send sent notify publish trigger append merge move shift modify archive \
         block fail persist preserve keep retain unchanged bypass force change submit",
    ),
    (
        KIND,
        "id identifier url uri email slug key sha hash path index handle login username arn token \
         code address timestamp selector uid",
    ),
    (CHOICE, "or either"),
    (USE, "use pass call supply"),
];

/// Two words in a row. `^` is the start of a sentence.
const PAIRS: &[(Cues, &str)] = &[
    (
        PROHIBITION,
        "do not, don t, must not, should not, shall not, may not, ought not, better not, not to, ^ \
         no, ^ not, not allowed, not permitted, not supported, not recommended, not accepted, not \
         both, not use, no circumstances",
    ),
    (
        UNABLE,
        "can t, can not, won t, will not, does not, doesn t, not available, not be",
    ),
    (
        RULE,
        "make sure, be sure, has to, have to, is allowed, are allowed, will fail, at least, at \
         most, ^ ensure, please ensure, and ensure, is needed, are needed, already exists",
    ),
    (
        ORDER,
        "this first, tool first, it first, ^ first, first use, first call, first get, first step, \
         must first, followed by, start with, start of, returned by, returned from, obtained from, \
         obtained by, obtained via, taken from, comes from, ask the, ask user, ask them, ask \
         first, always ask, without asking, for permission, s permission, user permission, \
         their permission, explicit permission, without permission, with permission, get permission, \
         need permission, obtain permission",
    ),
    (
        CONTRAST,
        "not for, as opposed, other than, not the, not a, not an",
    ),
    (HARM, "side effect"),
    (
        DEFAULT,
        "not provided, not specified, not set, not given, not supplied, left out, leave out",
    ),
    (
        FORM,
        "snake case, kebab case, camel case, pascal case, lower case, upper case, one of, regular \
         expression, zero based, one based, the form, natural language",
    ),
    (BOUND, "up to"),
    (KIND, "display name, full name, file name"),
];

/// Where a pair's first word stands for the start of the sentence.
pub const START: Stem = 0;

#[derive(Default)]
struct Lexicon {
    words: FastMap<Stem, Cues>,
    pairs: FastMap<(Stem, Stem), Cues>,
}

static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let mut lexicon = Lexicon::default();
    for &(cues, list) in WORDS {
        for word in words::spaced(list) {
            *lexicon.words.entry(stem(word)).or_default() |= cues;
        }
    }
    for &(cues, list) in PAIRS {
        for (first, second) in list.split(", ").filter_map(|pair| pair.split_once(' ')) {
            let first = if first == "^" { START } else { stem(first) };
            *lexicon.pairs.entry((first, stem(second))).or_default() |= cues;
            *lexicon.words.entry(stem(second)).or_default() |= ENDS_PAIR;
        }
    }
    lexicon
});

/// The cues of `word` where it follows `previous`.
#[inline]
pub fn cues(previous: Stem, word: Stem) -> Cues {
    let Lexicon { words, pairs } = &*LEXICON;
    let own = words.get(&word).copied().unwrap_or(0);
    if own & ENDS_PAIR == 0 {
        return own;
    }
    own & !ENDS_PAIR | pairs.get(&(previous, word)).copied().unwrap_or(0)
}
