//! What a conversation asks for: the current turn, its clauses, what it implies, and the turns just
//! before it.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::asking::{FULL_WIDTH_STOPS, ends_in_question, is_inquiry, request_odds};
use crate::glossary::suggested;
use crate::hints::hints;
use crate::lexicon::Meaning;
use crate::naming::{self, Naming};
use crate::words::{Term, distinct_terms, head, tail};

/// How much of each end of a turn is read, in bytes. People put the request before or after what
/// they paste.
const READ_BYTES: usize = 2000;
/// How much of each end of a passage is embedded.
const EMBEDDED_BYTES: usize = 350;
/// How much of the end of a reply is read. That is where a model asks what to do next.
const LAST_WORDS_BYTES: usize = 300;
const MOST_TERMS_OF_ASSENT: usize = 3;
/// What a turn's log odds of being a request gain where it answers a question.
const ANSWER: f32 = 1.0;
const MOST_INITIALS: usize = 8;
const MOST_CLAUSES: usize = 6;
const EARLIER_TURNS: usize = 2;

/// Words with which people ask for anything. Tools seldom have them, so they would count as rare.
static PHRASING: LazyLock<Vec<Term>> =
    LazyLock::new(|| distinct_terms("give tell based using make sure ensure everything"));

/// What a conversation asks for at one turn. The work of making it is bounded, whatever the
/// history's size.
#[derive(Debug, Clone)]
pub struct Query {
    pub(crate) passages: Vec<Passage>,
    pub(crate) hints: Vec<Vec<Term>>,
    /// What the current turn says that may be a tool's name.
    pub(crate) words: HashMap<u64, Naming>,
    /// As much of the current turn as is ranked by.
    pub(crate) text: String,
    /// That of the current turn, and of what it leans on.
    pub(crate) meaning: Meaning,
    /// The log odds that the turn is a request, by its form.
    pub(crate) request_odds: f32,
    pub(crate) is_inquiry: bool,
    /// Whether it gives a number that may be that of an issue, an order or a job.
    pub(crate) has_number: bool,
    /// Its abbreviations of two capitals, in lower case.
    pub(crate) initials: Vec<[u8; 2]>,
}

/// A piece of text that is matched against the tools on its own. It has at least one term.
#[derive(Debug, Clone)]
pub(crate) struct Passage {
    pub(crate) role: Role,
    pub(crate) terms: Vec<Term>,
    /// Synonyms and translations of the terms.
    pub(crate) suggested: Vec<Term>,
    text: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Current,
    /// A part of the current turn. A request with several steps needs tools that match only one of
    /// them.
    Clause,
    /// An earlier turn or the last reply, with how much it counts.
    Earlier(f32),
}

impl Query {
    /// Reads the user's turns, oldest first. The last is the current one.
    pub fn new(turns: &[&str]) -> Query {
        let words = naming::words(turns.last().unwrap_or(&""));
        let mut turns = turns.iter().rev().map(|turn| ends(turn.trim(), READ_BYTES));
        let current = turns.next().unwrap_or_default();
        let mut passages: Vec<_> = Passage::new(Role::Current, &current).into_iter().collect();

        let mut weight = leaning(terms_said(&passages));
        passages.extend(
            clauses(&current)
                .iter()
                .filter_map(|clause| Passage::new(Role::Clause, clause)),
        );
        let mut meaning = Meaning::of(&current);
        for turn in turns.take(EARLIER_TURNS) {
            meaning = meaning.plus(weight, &Meaning::of(&turn));
            passages.extend(Passage::new(Role::Earlier(weight), &turn));
            weight /= 2.0;
        }
        Query {
            passages,
            hints: hints(&current).into_iter().map(distinct_terms).collect(),
            words,
            meaning,
            request_odds: request_odds(&current),
            is_inquiry: is_inquiry(&current),
            has_number: current.split_whitespace().any(is_number),
            initials: initials(&current),
            text: current,
        }
    }

    /// Adds the end of the model's last reply, if the current turn does little but agree to it.
    /// After a turn that says more, a reply's words push out better picks.
    pub fn answering(mut self, reply: &str) -> Query {
        let said = terms_said(&self.passages);
        if said <= MOST_TERMS_OF_ASSENT {
            let last_words = tail(reply.trim(), LAST_WORDS_BYTES);
            let role = Role::Earlier(leaning(said));
            self.passages.extend(Passage::new(role, last_words));
            self.meaning = self.meaning.plus(leaning(said), &Meaning::of(last_words));
            self.request_odds += ANSWER * f32::from(ends_in_question(last_words));
        }
        self
    }

    /// Takes the first name of each pair for the second, under which the index has that tool.
    pub fn with_aliases<'a>(mut self, aliases: impl Iterator<Item = (&'a str, &'a str)>) -> Query {
        for (name, listed) in aliases {
            naming::alias(&mut self.words, &self.text, name, listed);
        }
        self
    }

    /// The texts to embed: at most ten, and none for a turn that is all courtesy. An earlier turn
    /// gives the same text as it did when it was current, so a cache by text embeds it once.
    pub fn embedding_texts(&self) -> Vec<String> {
        self.passages
            .iter()
            .map(|passage| ends(&passage.text, EMBEDDED_BYTES))
            .collect()
    }
}

fn is_number(word: &str) -> bool {
    let digits = word.trim_matches(|c: char| c.is_ascii_punctuation());
    (2..=6).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn initials(text: &str) -> Vec<[u8; 2]> {
    let abbreviation = |word: &str| match *word.as_bytes() {
        [a @ b'A'..=b'Z', b @ b'A'..=b'Z'] | [a @ b'A'..=b'Z', b @ b'A'..=b'Z', b's'] => {
            Some([a, b].map(|letter| letter.to_ascii_lowercase()))
        }
        _ => None,
    };
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter_map(abbreviation).take(MOST_INITIALS).collect()
}

impl Passage {
    fn new(role: Role, text: &str) -> Option<Passage> {
        let mut terms = distinct_terms(text);
        if terms.iter().any(|term| !PHRASING.contains(term)) {
            terms.retain(|term| !PHRASING.contains(term));
        }
        (!terms.is_empty()).then(|| Passage {
            role,
            suggested: suggested(&terms),
            terms,
            text: text.to_owned(),
        })
    }
}

fn terms_said(passages: &[Passage]) -> usize {
    let current = passages.iter().find(|it| it.role == Role::Current);
    current.map_or(0, |passage| passage.terms.len())
}

/// How much the text before the current turn counts. The less a turn says ("and in Rome?"), the
/// more it leans on that.
fn leaning(terms_said: usize) -> f32 {
    1.6 / (2.0 + terms_said as f32)
}

/// `text`, or the first and last `bytes` of it.
fn ends(text: &str, bytes: usize) -> String {
    if text.len() <= 2 * bytes {
        text.to_owned()
    } else {
        format!("{}\n{}", head(text, bytes), tail(text, bytes))
    }
}

/// Splits at punctuation, "and" and "then". A text with one clause gives none: it is matched whole
/// anyway.
fn clauses(text: &str) -> Vec<String> {
    let mut clauses = Vec::new();
    let (mut start, mut end) = (0, 0);
    for word in text.split_inclusive(|c: char| c.is_whitespace() || FULL_WIDTH_STOPS.contains(&c)) {
        end += word.len();
        let bare = word.trim_end_matches(' ');
        let closes = matches!(bare, "and" | "then")
            || bare.ends_with(['.', '?', '!', ';', ',', ':', '\n'])
            || bare.ends_with(FULL_WIDTH_STOPS)
            || end == text.len();
        if !closes {
            continue;
        }
        // A single word is too little to match on, so it joins what follows.
        match distinct_terms(&text[start..end]).len() {
            0 => start = end,
            1 if end - start < EMBEDDED_BYTES => {}
            _ => {
                clauses.push(text[start..end].trim());
                start = end;
            }
        }
    }
    if clauses.len() < 2 {
        return Vec::new();
    }
    clauses
        .chunks(clauses.len().div_ceil(MOST_CLAUSES))
        .map(|neighbours| neighbours.join(" "))
        .collect()
}
