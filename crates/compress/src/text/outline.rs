//! Arranges sentences under what introduces them: a heading, a tag, a lead-in or a list item.

use std::collections::HashSet;

use super::sentences::{Kind, Sentence};

const MAX_DEPTH: usize = 16;

/// For each sentence, the position of the one that it stands under, which is always earlier.
pub fn parents(sentences: &[Sentence]) -> Vec<Option<usize>> {
    if sentences.len() < 2 {
        return vec![None; sentences.len()];
    }
    let closed: HashSet<&str> = sentences.iter().filter_map(closing_tag).collect();
    let mut open: Vec<Open> = Vec::new();
    let mut parents = Vec::with_capacity(sentences.len());
    let (mut line, mut is_in_item) = (0, false);
    for (at, sentence) in sentences.iter().enumerate() {
        if at == 0 || sentence.opens_line() {
            (line, is_in_item) = (at, sentence.kind == Kind::Item);
            while open
                .pop_if(|last| last.ends_before(sentences, at))
                .is_some()
            {}
            if sentence.kind == Kind::Heading {
                close_sections(&mut open, sentences, sentence);
            }
        }
        let closes = closing_tag(sentence).and_then(|name| {
            let opens_it = |it: &Open| opening_tag(&sentences[it.at]) == Some(name);
            open.iter().rposition(opens_it)
        });
        if let Some(tag) = closes {
            parents.push(Some(open[tag].at));
            open.truncate(tag);
            continue;
        }
        parents.push(open.last().map(|last| last.at));
        let role = match sentence.kind {
            _ if opening_tag(sentence).is_some_and(|name| closed.contains(name)) => Role::Tag,
            Kind::Heading => Role::Heading,
            Kind::Item => Role::Item,
            Kind::Prose if !is_in_item && leads_in(sentences, at) => Role::LeadIn,
            _ => continue,
        };
        if open.len() < MAX_DEPTH {
            let indent = sentences[line].indent();
            open.push(Open { at, role, indent });
        }
    }
    parents
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Tag,
    Heading,
    LeadIn,
    Item,
}

/// A sentence that the next may stand under.
struct Open {
    at: usize,
    role: Role,
    indent: usize,
}

impl Open {
    /// Whether the line that opens at `at` is no longer under this.
    fn ends_before(&self, sentences: &[Sentence], at: usize) -> bool {
        let line = &sentences[at];
        match self.role {
            Role::Tag | Role::Heading => false,
            Role::Item => line.indent() <= self.indent,
            Role::LeadIn if at == self.at + 1 => false,
            Role::LeadIn => {
                let first = &sentences[self.at + 1];
                if line.kind != Kind::Prose && line.kind != Kind::Heading {
                    return line.indent() < self.indent;
                }
                if first.indent() > self.indent {
                    return line.indent() < first.indent();
                }
                first.kind != Kind::Prose || line.opens_paragraph() || line.is_label()
            }
        }
    }
}

/// Ends what a new heading ends: everything inside the last tag or higher heading.
fn close_sections(open: &mut Vec<Open>, sentences: &[Sentence], heading: &Sentence) {
    let level = |it: &Sentence| it.text.bytes().take_while(|byte| *byte == b'#').count();
    let holds_it = |it: &Open| match it.role {
        Role::Tag => true,
        Role::Heading => level(&sentences[it.at]) < level(heading),
        Role::LeadIn | Role::Item => false,
    };
    open.truncate(open.iter().rposition(holds_it).map_or(0, |at| at + 1));
}

fn leads_in(sentences: &[Sentence], at: usize) -> bool {
    let Some(next) = sentences.get(at + 1).filter(|next| next.opens_line()) else {
        return false;
    };
    // "Never use this to start" runs on into its list without a colon.
    let runs_on = next.kind == Kind::Item && !sentences[at].text.ends_with(['.', '!', '?', '>']);
    sentences[at].introduces() || (runs_on && (at > 0 || sentences[at].is_label()))
}

/// The name of the tag that the sentence begins with.
pub fn opening_tag<'t>(sentence: &Sentence<'t>) -> Option<&'t str> {
    let (tag, _) = sentence.text.strip_prefix('<')?.split_once('>')?;
    let name = tag.split(' ').next()?;
    let is_closed_at_once = closing_tag(sentence) == Some(name);
    (name.starts_with(char::is_alphabetic) && !is_closed_at_once).then_some(name)
}

/// The name of the tag that the sentence ends by closing.
pub fn closing_tag<'t>(sentence: &Sentence<'t>) -> Option<&'t str> {
    Some(sentence.text.strip_suffix('>')?.rsplit_once("</")?.1)
}
