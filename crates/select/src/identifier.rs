//! Tells from a parameter's name that its value has to be looked up.

use crate::words::{Term, distinct_terms, head, spaced};

/// How much of a name is read.
pub(crate) const NAME_BYTES: usize = 128;

/// The last words of parameters whose values a user rarely knows.
const IDENTIFIERS: &str = "id ids uuid guid key code token ref sha slug arn handle";
/// Such parameters that one word names, with the words of the tools that supply them.
const SELF_NAMED: [(&str, &str); 2] = [
    ("symbol symbols ticker tickers", "symbol ticker"),
    ("lat latitude", "geocode"),
];

/// A required parameter that has to be looked up.
#[derive(Debug, Clone)]
pub(crate) struct Identifier {
    /// What it identifies, such as `order` for `order_id`. Empty for a bare `id`.
    pub(crate) subject: Vec<Term>,
    /// Its last word; none if the subject is the identifier itself, as a ticker is.
    pub(crate) kind: Option<Term>,
}

impl Identifier {
    pub(crate) fn of(parameter: &str) -> Option<Identifier> {
        let words = spaced(head(parameter, NAME_BYTES)).to_lowercase();
        let mut backwards = words.rsplit(' ');
        let (last, before) = (backwards.next()?, backwards.next());
        let is_last = |list: &str| list.split(' ').any(|word| word == last);
        if let Some((_, supplied)) = SELF_NAMED.iter().find(|(names, _)| is_last(names)) {
            return Some(Identifier {
                subject: distinct_terms(supplied),
                kind: None,
            });
        }
        // A bare `code` or `key` is as often a program or a button.
        let is_identifier = is_last(IDENTIFIERS) && (before.is_some() || last == "id");
        is_identifier.then(|| Identifier {
            subject: distinct_terms(before.unwrap_or_default()),
            kind: distinct_terms(last).pop(),
        })
    }
}
