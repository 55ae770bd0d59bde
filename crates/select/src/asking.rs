//! Whether a turn asks for anything, as far as its form shows.
//!
//! Order matters: "thanks for the merge" and "thanks, merge it" have nearly the same words. So a
//! small recurrent network reads the turn. `training/asking.py` fits it.

use std::sync::LazyLock;

use crate::lexicon::{CUES, Word, dot, is_between_words, words};

/// Below these log odds, a turn is courtesy whatever the tools are.
const COURTESY: f32 = -1.5;
/// Nobody is this long about thanks, and the network has seen only short turns.
const LONGEST_COURTESY: usize = 300;
const SURELY_REQUEST: f32 = 5.0;
/// Short of that, the log odds rise by one for so many bytes beyond a usual courtesy's.
const BYTES_A_UNIT: f32 = 100.0;
const USUAL_BYTES: f32 = 40.0;

const QUESTION_MARKS: [char; 3] = ['?', '\u{ff1f}', '\u{61f}'];
pub(crate) const FULL_WIDTH_STOPS: [char; 6] =
    ['。', '、', '\u{ff0c}', '\u{ff1b}', '\u{ff1f}', '\u{ff01}'];

/// The table has an entry for each kind of sign, and one for any word that it lacks.
const SIGNS: [(&str, &str); 5] = [
    (STOP, ".!\n\u{3002}\u{ff01}\u{964}"),
    (",", ",;:\u{2014}\u{3001}\u{ff0c}\u{ff1b}\u{60c}"),
    ("?", "?\u{ff1f}\u{61f}"),
    ("0", "0123456789"),
    ("/", "/_`\"#@="),
];
const STOP: &str = ".";
const UNKNOWN: &str = "*";

const STATE: usize = 32;
/// A gated recurrent unit has a row of weights for each gate and part of its state.
const ROWS: usize = 3 * STATE;

/// In PyTorch's order: the unit's weights for its input and for its state, the two biases, and then
/// the weights and the bias of the verdict.
static WEIGHTS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let (numbers, _) = include_bytes!("lexicon/asking.bin").as_chunks();
    numbers.iter().copied().map(f32::from_le_bytes).collect()
});

/// The words and signs of a turn. A sign does not repeat, and a last stop says nothing.
fn tokens(turn: &str) -> Vec<Word> {
    let mut tokens = Vec::new();
    let mut push = |word: Option<Word>, sign: &str| {
        let token = word.or_else(|| Word::of(sign).filter(|sign| tokens.last() != Some(sign)));
        tokens.extend(token);
    };
    for piece in turn.split_inclusive(is_between_words) {
        let letters = piece.trim_end_matches(is_between_words);
        for word in words(letters) {
            push(word, UNKNOWN);
        }
        let after = &piece[letters.len()..];
        let is_kind = |(_, signs): &&(&str, &str)| after.contains(|c| signs.contains(c));
        if let Some((sign, _)) = SIGNS.iter().find(is_kind) {
            push(None, sign);
        }
    }
    tokens.pop_if(|last| Some(*last) == Word::of(STOP));
    tokens
}

/// The log odds that `turn` is a request.
pub(crate) fn request_odds(turn: &str) -> f32 {
    if turn.len() > LONGEST_COURTESY {
        return SURELY_REQUEST;
    } else if !turn.contains(char::is_alphanumeric) {
        return f32::NEG_INFINITY;
    }
    let (for_input, rest) = WEIGHTS.split_at(ROWS * CUES);
    let (for_state, rest) = rest.split_at(ROWS * STATE);
    let (biases, verdict) = rest.split_at(2 * ROWS);
    let sigmoid = |x: f32| 1.0 / (1.0 + (-x).exp());
    let mut state = [0.0; STATE];
    for token in tokens(turn) {
        let cues = token.cues();
        let read = |row: usize| dot(&for_input[row * CUES..][..CUES], &cues) + biases[row];
        let held =
            |row: usize| dot(&for_state[row * STATE..][..STATE], &state) + biases[ROWS + row];
        state = std::array::from_fn(|at| {
            let [reset, keep] = [at, STATE + at].map(|row| sigmoid(read(row) + held(row)));
            let new = (read(2 * STATE + at) + reset * held(2 * STATE + at)).tanh();
            (1.0 - keep) * new + keep * state[at]
        });
    }
    let by_length = (turn.len() as f32 - USUAL_BYTES) / BYTES_A_UNIT;
    dot(&verdict[..STATE], &state) + verdict[STATE] + by_length
}

pub(crate) fn first_word(text: &str) -> &str {
    let mut words = text.split_whitespace();
    let first = words.find(|word| word.contains(char::is_alphabetic));
    first.unwrap_or_default()
}

/// Whether `turn` only greets, thanks or takes leave.
pub fn is_courtesy(turn: &str) -> bool {
    request_odds(turn) < COURTESY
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
