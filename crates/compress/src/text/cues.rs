//! Guesses from English wording whether a sentence states a fact, for `explicit` and
//! `remove_examples`. A guess can be wrong, so no default rests on one.

use lazy_regex::regex_is_match;

use super::draft::Draft;
use crate::cuts::Reason;

/// Cuts each free sentence that has no sign of a fact, apart from those at `leading`.
pub fn cut_vague(draft: &mut Draft, leading: &[usize]) {
    for at in draft.free_prose() {
        let sentence = draft.body(at);
        let may_be_fact = !sentence.is_ascii()
            || shows_value(sentence)
            || states_rule(sentence)
            || states_form(sentence)
            || states_effect(sentence)
            || !is_english(sentence);
        if !may_be_fact && !leading.contains(&at) {
            draft.cut(at, Reason::Level);
        }
    }
}

/// A duty, a prohibition, an order of calls, a choice between tools or a default.
pub fn states_rule(sentence: &str) -> bool {
    regex_is_match!(
        r"(?ix-u) n't | \b(
            never | not | no | cannot | avoid | without | only | unless | except | must | should | always
            | require[ds]? | needs? | ensure | ignored | deprecated | before | after | first | confirm
            | ask | instead | rather | prefer | otherwise | defaults? | omit\w* | absent | means
        )\b",
        sentence
    )
}

/// A digit, a quotation, a sign, a name from code, or a word in capitals other than "ID".
fn shows_value(sentence: &str) -> bool {
    regex_is_match!(r#"[0-9"`:=<{*/_(@]| '| \.|[a-z][A-Z]|[A-Z]{3}"#, sentence)
}

/// A format, a unit, a choice of values, a condition or the direction of a scale.
fn states_form(sentence: &str) -> bool {
    regex_is_match!(
        r"(?ix-u) \b(in | as | per) \s \w+ \.? $ | \b(
            or | either | if | format\w* | syntax | encod\w+ | escap\w+ | regex\w* | glob | separated
            | commas? | absolute | relative | \w*case | exact\w* | inclusive | markdown | units? | \w*seconds
            | minutes | hours | days | bytes | pixels | percent\w* | email | empty | null | zero | true
            | false | all | least | most | same | lower | higher | larger | smaller | newest | oldest
        )\b",
        sentence
    )
}

fn states_effect(sentence: &str) -> bool {
    regex_is_match!(
        r"(?ix-u) \b(
            delet | remov | replac | overw | overrid | reset | clear | discard | permanent | irreversib
            | sen[dt] | notif | charg | cost | fail | expir | truncat | also
        )",
        sentence
    )
}

/// Whether the cues above can be expected in it.
fn is_english(sentence: &str) -> bool {
    regex_is_match!(
        r"(?i-u)\b(the|of|to|and|for|with|this|it|your?)\b",
        sentence
    )
}
