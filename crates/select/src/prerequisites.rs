//! The tools that must come before another, as their schemas and names show: one that looks up an
//! identifier that it requires, and one that opens what it works on.
//!
//! They are worked out for the few best tools of a ranking, so indexing a catalogue costs no more.

use std::cmp::Reverse;
use std::sync::LazyLock;

use crate::Index;
use crate::identifier::{Identifier, NAME_BYTES};
use crate::terms::{DESCRIPTION, NAME};
use crate::words::{Term, distinct_terms, head, spaced};

/// How many tools are weighed for one role, which bounds the work in a huge catalogue.
const MOST_CANDIDATES: usize = 64;

/// These begin a session. They are not stemmed: `set_navigation` and `list_connections` do not.
const ENTERING: [&str; 5] = ["navigate", "goto", "login", "authenticate", "connect"];

type Verbs = LazyLock<Vec<Term>>;
static MAY_ENTER: Verbs = Verbs::new(|| distinct_terms(&ENTERING.join(" ")));
/// These begin a session only if most of the family works on what they make.
static MAKING: Verbs = Verbs::new(|| distinct_terms("create new open generate"));
static ADDING: Verbs = Verbs::new(|| distinct_terms("add insert append fill draw save"));
static FINDING: Verbs = Verbs::new(|| distinct_terms("list search find resolve lookup"));
static GETTING: Verbs = Verbs::new(|| distinct_terms("get load fetch retrieve read"));

/// Two tools that a caller's conversations tend to call in this order, as positions in the
/// catalogue. It shows what no schema does, such as a brake that is pressed before a start.
#[derive(Debug, Clone, Copy)]
pub struct Habit {
    /// The tool that comes before.
    pub first: usize,
    /// The tool that follows it.
    pub then: usize,
}

/// How a tool's name and description show that it gives an identifier, the surest last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Supply {
    /// `get_orders`
    Gets,
    /// `list_orders`, or a plain `search` that speaks of orders
    Finds,
    /// `get_order_id`
    Resolves,
}

impl Index {
    /// The slots of the tools that come before the one in `slot`. Among equals, `scores` decide.
    pub(crate) fn prerequisites(&self, slot: usize, scores: &[f32]) -> Vec<usize> {
        let identifiers = self.tools[slot].identifiers.iter();
        let mut before =
            Vec::from_iter(identifiers.filter_map(|it| self.supplier(slot, it, scores)));
        let family = (0..self.tools.len()).filter(|&it| self.families[it] == self.families[slot]);
        let family = Vec::from_iter(family);
        // What is looked up by an identifier exists already.
        let may_be_new = before.is_empty() && self.tools[slot].has_any(NAME, &ADDING);
        let maker = || may_be_new.then(|| self.maker(slot, &family))?;
        before.extend(self.entrance(&family).or_else(maker));
        before.retain(|&other| other != slot);
        before
    }

    fn supplier(&self, slot: usize, identifier: &Identifier, scores: &[f32]) -> Option<usize> {
        let own_nouns = self.nouns(slot);
        let subject = match &identifier.subject[..] {
            [] => &own_nouns,
            subject => subject,
        };
        let is_candidate = |&other: &usize| {
            let tool = &self.tools[other];
            // The tools of a lone server often have no prefix, and so no family.
            (self.families[other] == self.families[slot] || self.is_alone[other])
                && (tool.has_any(NAME, subject) || tool.has_any(DESCRIPTION, subject))
                && (identifier.kind.is_none() || self.looks_up(other))
        };
        let candidates = (0..self.tools.len()).filter(is_candidate);
        let rated = candidates.take(MOST_CANDIDATES).filter_map(|other| {
            let is_kin = self.families[other] == self.families[slot];
            let needs = Reverse(self.tools[other].identifiers.len());
            let supply = self.supply(other, identifier, subject)?;
            // A stranger with a longer name is about something else.
            let is_apt = is_kin || self.nouns(other).len() <= 2;
            is_apt.then_some(((is_kin, supply, needs, scores[other].to_bits()), other))
        });
        rated.max().map(|(_, other)| other)
    }

    fn supply(&self, slot: usize, identifier: &Identifier, subject: &[Term]) -> Option<Supply> {
        let (tool, nouns) = (&self.tools[slot], self.nouns(slot));
        let needs_it_too = |own: &Identifier| {
            own.kind == identifier.kind && (own.subject.is_empty() || own.subject == subject)
        };
        if tool.identifiers.iter().any(needs_it_too) {
            return None;
        }
        let finds = tool.has_any(NAME, &FINDING);
        if !nouns.iter().any(|noun| subject.contains(noun)) {
            return (finds && nouns.is_empty()).then_some(Supply::Finds);
        }
        Some(match identifier.kind {
            Some(kind) if !nouns.contains(&kind) && finds => Supply::Finds,
            Some(kind) if !nouns.contains(&kind) => Supply::Gets,
            _ => Supply::Resolves,
        })
    }

    /// The member that logs in, connects or opens a page.
    fn entrance(&self, family: &[usize]) -> Option<usize> {
        let enters = |&slot: &usize| {
            let name = || spaced(self.short_name(slot)).to_lowercase();
            self.tools[slot].has_any(NAME, &MAY_ENTER)
                && !self.looks_up(slot)
                && name().split(' ').any(|word| ENTERING.contains(&word))
        };
        self.plainest(family.iter().copied().filter(enters))
    }

    /// The member that makes the document, canvas or session in which the tool in `slot` works.
    fn maker(&self, slot: usize, family: &[usize]) -> Option<usize> {
        let is_shared = |noun: &Term| {
            let users = family.iter().filter(|&&it| self.tools[it].has(*noun));
            self.tools[slot].has(*noun) && 2 * users.count() > family.len()
        };
        let makes_the_shared = |&other: &usize| {
            let nouns = self.nouns(other);
            !nouns.is_empty() && nouns.iter().all(is_shared)
        };
        let makers = family.iter().copied();
        let makers = makers.filter(|&it| self.tools[it].has_any(NAME, &MAKING));
        self.plainest(makers.take(MOST_CANDIDATES).filter(makes_the_shared))
    }

    /// The one with the fewest words: `navigate` opens a page, and `navigate_back` needs one.
    fn plainest(&self, slots: impl Iterator<Item = usize>) -> Option<usize> {
        slots.min_by_key(|&slot| self.tools[slot].lengths[NAME])
    }

    fn looks_up(&self, slot: usize) -> bool {
        let tool = &self.tools[slot];
        tool.has_any(NAME, &FINDING) || tool.has_any(NAME, &GETTING)
    }

    fn short_name(&self, slot: usize) -> &str {
        let name = &self.tools[slot].name;
        head(name.get(self.prefixes[slot]..).unwrap_or(name), NAME_BYTES)
    }

    /// The words of a tool's short name, less the verbs above.
    fn nouns(&self, slot: usize) -> Vec<Term> {
        let mut terms = distinct_terms(&spaced(self.short_name(slot)));
        let verbs = [&FINDING, &GETTING, &MAKING];
        terms.retain(|term| !verbs.iter().any(|verbs| verbs.contains(term)));
        terms
    }
}
