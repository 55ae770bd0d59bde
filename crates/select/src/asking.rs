//! Whether a turn asks for anything, as far as its form shows.

use crate::lexicon::known_words;

/// What a clause's log odds gain by a question mark, and by a number, a path, a quotation or an
/// abbreviation.
const QUESTION: f32 = 2.0;
const PARTICULAR: f32 = 1.5;
/// Below these log odds, a turn is courtesy whatever the tools are.
pub(crate) const COURTESY: f32 = -0.5;
const COURTESY_BYTES: usize = 200;

const QUESTION_MARKS: [char; 3] = ['?', '\u{ff1f}', '\u{61f}'];
pub(crate) const FULL_WIDTH_STOPS: [char; 6] =
    ['。', '、', '\u{ff0c}', '\u{ff1b}', '\u{ff1f}', '\u{ff01}'];

/// The log odds that `turn` is a request: those of its likeliest clause, so that thanks do not hide
/// what follows them.
pub(crate) fn request_odds(turn: &str) -> f32 {
    let (mut best, mut start, mut end) = (f32::NEG_INFINITY, 0, 0);
    for word in turn.split_inclusive(|c: char| c.is_whitespace() || FULL_WIDTH_STOPS.contains(&c)) {
        end += word.len();
        let bare = word.trim_end_matches(' ');
        if bare.ends_with(['.', '?', '!', ';', ',', '\n', '-', '—'])
            || bare.ends_with(FULL_WIDTH_STOPS)
            || end == turn.len()
        {
            best = best.max(clause_odds(&turn[start..end]));
            start = end;
        }
    }
    best
}

fn clause_odds(clause: &str) -> f32 {
    if !clause.contains(char::is_alphanumeric) {
        return f32::NEG_INFINITY;
    }
    let words = known_words(clause);
    let sum: f32 = words.iter().map(|word| word.asks).sum();
    // A word that the table lacks is the first all the same.
    let first = known_words(first_word(clause));
    let wording = sum / (words.len().max(1) as f32).sqrt()
        + first.first().map_or(0.0, |word| word.opens_request);
    // A greeting may be a question too.
    let is_question = wording >= COURTESY && clause.contains(QUESTION_MARKS);
    wording + QUESTION * f32::from(is_question) + PARTICULAR * f32::from(has_particulars(clause))
}

pub(crate) fn first_word(text: &str) -> &str {
    let mut words = text.split_whitespace();
    let first = words.find(|word| word.contains(char::is_alphabetic));
    first.unwrap_or_default()
}

fn has_particulars(clause: &str) -> bool {
    let has_capitals = |word: &str| word.bytes().filter(u8::is_ascii_uppercase).count() > 1;
    // Capitals at the start, or throughout, are more often emphasis.
    let is_calm = clause.contains(char::is_lowercase);
    clause.contains(|c: char| c.is_ascii_digit() || "/_`\"#@=".contains(c))
        || (is_calm && clause.split_whitespace().skip(1).any(has_capitals))
}

/// Whether `turn` only greets, thanks or takes leave.
pub fn is_courtesy(turn: &str) -> bool {
    turn.len() <= COURTESY_BYTES && request_odds(turn) < COURTESY
}

pub(crate) fn ends_in_question(text: &str) -> bool {
    text.trim_end().ends_with(QUESTION_MARKS)
}

/// Whether `turn` wants to know something, rather than to have something done.
pub(crate) fn is_inquiry(turn: &str) -> bool {
    let first = turn.split(|c: char| !c.is_alphabetic()).next();
    let opens_with = |words: &str| {
        let mut words = words.split(' ');
        words.any(|word| first.is_some_and(|first| word.eq_ignore_ascii_case(first)))
    };
    opens_with(
        "what whats who whos which when where wheres why how hows is are was were did does has \
         any anything anyone",
    ) || (ends_in_question(turn) && !opens_with("can could would will"))
}
