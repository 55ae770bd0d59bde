//! The list of tools that the model reads, kept within a token budget.
//!
//! It has a line for each namespace: the shared prefix, a few words that set it apart, and the names.
//! Over budget it loses the summaries, if that is enough. Otherwise the largest namespaces show a
//! sample of their names, and then the smallest are only counted. What it leaves out can still be
//! found by query or namespace.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::namespaces::{Namespaces, SEPARATORS, folded, is_action};
use crate::words::{head, is_stop_word};

/// Namespaces smaller than this are described well enough by their names.
const SUMMARISED_SIZE: usize = 4;
/// A smaller namespace whose names already show it gets its own line only if that saves this many
/// bytes. Names written in full are harder to get wrong.
const WORTHWHILE_SAVING: usize = 24;
/// Words that tool descriptions use whatever they are about.
const FILLER: [&str; 16] = [
    "available",
    "based",
    "given",
    "information",
    "more",
    "must",
    "only",
    "other",
    "provided",
    "returns",
    "specific",
    "specified",
    "such",
    "tool",
    "used",
    "using",
];
const SUMMARY_WORDS: usize = 3;
/// How much of each description is read for the summary, in bytes.
const SUMMARY_SOURCE: usize = 200;
/// Text with more bytes than this for each token of the budget is too long, and is not worth
/// counting.
const MOST_BYTES_A_TOKEN: usize = 16;

/// A tool to show in the directory.
#[derive(Debug, Clone, Copy)]
pub struct Listed<'a> {
    /// Its position in the catalogue.
    pub tool: usize,
    /// Its name.
    pub name: &'a str,
    /// Its original description.
    pub description: &'a str,
}

/// One line of the directory.
struct Group<'a> {
    /// Empty in a flat list.
    heading: String,
    summary: Vec<String>,
    /// Sorted, and without the prefix that the heading shows.
    names: Vec<&'a str>,
}

/// How much of the directory to write.
#[derive(Clone, Copy)]
struct Detail {
    summaries: bool,
    names_a_group: usize,
    groups: usize,
}

/// The directory's token budget for a catalogue of `catalog_tokens` original tokens.
pub fn default_directory_budget(catalog_tokens: u32) -> usize {
    (catalog_tokens as usize / 25).clamp(600, 4000)
}

/// Lists `tools`, a line for each namespace (or flat without `namespaces`), in at most `budget`
/// tokens.
///
/// Over budget, the largest namespaces lose names first; then the smallest namespaces go. What is
/// left out is counted.
pub fn directory(
    tools: &[Listed],
    namespaces: Option<&Namespaces>,
    budget: usize,
    count_tokens: impl Fn(&str) -> usize,
) -> String {
    let groups = group(tools, namespaces);
    let fitting = |detail| {
        let text = write(&groups, detail);
        (text.len() <= budget.saturating_mul(MOST_BYTES_A_TOKEN) && count_tokens(&text) <= budget)
            .then_some(text)
    };
    let largest = groups
        .iter()
        .map(|group| group.names.len())
        .max()
        .unwrap_or(0);
    let full = Detail {
        summaries: true,
        names_a_group: largest,
        groups: groups.len(),
    };
    let plain = Detail {
        summaries: false,
        ..full
    };
    if let Some(text) = fitting(full).or_else(|| fitting(plain)) {
        return text;
    }
    let with_fewer_names = |names_a_group| {
        fitting(Detail {
            names_a_group,
            ..full
        })
    };
    if let Some(text) = most(largest, with_fewer_names) {
        return text;
    }
    let with_fewer_groups = |groups| {
        fitting(Detail {
            summaries: false,
            names_a_group: 0,
            groups,
        })
    };
    most(groups.len(), with_fewer_groups).unwrap_or_default()
}

/// The text for the largest amount in `0..=limit` that fits, by bisection.
fn most(limit: usize, fitting: impl Fn(usize) -> Option<String>) -> Option<String> {
    let mut best = fitting(0)?;
    let (mut low, mut high) = (0, limit);
    while low < high {
        let middle = (low + high).div_ceil(2);
        match fitting(middle) {
            Some(text) => (best, low) = (text, middle),
            None => high = middle - 1,
        }
    }
    Some(best)
}

/// Groups the tools, largest group first.
fn group<'a>(tools: &[Listed<'a>], namespaces: Option<&Namespaces>) -> Vec<Group<'a>> {
    let members = by_namespace(tools, namespaces);
    let loose_heading = if members.len() > 1 { "other" } else { "" };
    let mut vocabularies = Vec::new();
    for (namespace, tools) in &members {
        vocabularies.push(match namespace {
            Some(_) if tools.len() >= SUMMARISED_SIZE => vocabulary(tools),
            _ => BTreeMap::new(),
        });
    }
    let mut namespaces_using = HashMap::<&str, usize>::new();
    for word in vocabularies.iter().flat_map(BTreeMap::keys) {
        *namespaces_using.entry(word).or_default() += 1;
    }

    let mut groups = Vec::new();
    for ((namespace, tools), vocabulary) in members.iter().zip(&vocabularies) {
        let prefix = if namespace.is_some() {
            shared_prefix(tools)
        } else {
            ""
        };
        let heading = match namespace {
            None => loose_heading.to_owned(),
            Some(namespace) if prefix.is_empty() => one_word(namespace),
            Some(namespace) if folded(prefix).contains(&folded(namespace)) => {
                one_word(prefix) + "*"
            }
            Some(namespace) => format!("{} {}*", one_word(namespace), one_word(prefix)),
        };
        let mut names: Vec<_> = tools
            .iter()
            .map(|tool| tool.name.strip_prefix(prefix).unwrap_or(tool.name))
            .collect();
        names.sort_unstable();
        groups.push(Group {
            summary: summary(vocabulary, &namespaces_using, &heading),
            heading,
            names,
        });
    }
    groups.sort_by_key(|group| Reverse(group.names.len()));
    groups
}

/// The tools of each namespace that gets a line, and under `None` all the others.
fn by_namespace<'a, 'n>(
    tools: &[Listed<'a>],
    namespaces: Option<&'n Namespaces>,
) -> BTreeMap<Option<&'n str>, Vec<Listed<'a>>> {
    let mut all = BTreeMap::<_, Vec<Listed>>::new();
    for listed in tools {
        let namespace = namespaces.and_then(|namespaces| namespaces.of(listed.tool));
        all.entry(namespace).or_default().push(*listed);
    }
    let mut lines = BTreeMap::<_, Vec<Listed>>::new();
    for (namespace, tools) in all {
        let line = namespace.filter(|namespace| needs_line(namespace, &tools));
        lines.entry(line).or_default().extend(tools);
    }
    lines
}

fn needs_line(namespace: &str, tools: &[Listed]) -> bool {
    tools.len() >= SUMMARISED_SIZE
        || (tools.len() - 1) * shared_prefix(tools).len() >= WORTHWHILE_SAVING
        || !tools.iter().all(|tool| tool.name.starts_with(namespace))
}

/// The longest start of all the names that ends in a separator and leaves something of each. One
/// name has none.
fn shared_prefix<'a>(tools: &[Listed<'a>]) -> &'a str {
    let [first, _, ..] = tools else { return "" };
    let mut length = first.name.len();
    for tool in tools {
        let pairs = first.name.bytes().zip(tool.name.bytes());
        let same = pairs.take_while(|(a, b)| a == b).count();
        length = length.min(same).min(tool.name.len().saturating_sub(1));
    }
    let common = head(first.name, length);
    common.trim_end_matches(|c| !SEPARATORS.contains(&c))
}

/// For each plain word, the number of these tools whose description uses it.
fn vocabulary(tools: &[Listed]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::<String, usize>::new();
    for tool in tools {
        let text = head(tool.description, SUMMARY_SOURCE).to_lowercase();
        let words = text.split(|c: char| !c.is_alphabetic());
        let words: BTreeSet<_> = words
            .filter(|word| (4..=18).contains(&word.len()) && !is_stop_word(word))
            .collect();
        for word in words {
            *counts.entry(word.to_owned()).or_default() += 1;
        }
    }
    counts.retain(|word, count| *count > 1 && !FILLER.contains(&word.as_str()) && !is_action(word));
    counts
}

/// The words that many of a namespace's tools use and few other namespaces do.
fn summary(
    vocabulary: &BTreeMap<String, usize>,
    namespaces_using: &HashMap<&str, usize>,
    heading: &str,
) -> Vec<String> {
    let heading = heading.to_lowercase();
    let mut words: Vec<_> = vocabulary
        .iter()
        .filter(|(word, _)| !heading.contains(word.as_str()))
        .collect();
    words.sort_by_key(|&(word, count)| {
        Reverse(count * 100 / (1 + namespaces_using.get(word.as_str()).unwrap_or(&0)))
    });
    words
        .into_iter()
        .take(SUMMARY_WORDS)
        .map(|(word, _)| word.clone())
        .collect()
}

fn write(groups: &[Group], detail: Detail) -> String {
    let (shown, left_out) = groups.split_at(detail.groups.min(groups.len()));
    let mut lines: Vec<_> = shown.iter().map(|group| group.line(detail)).collect();
    if !left_out.is_empty() {
        let more: usize = left_out.iter().map(|group| group.names.len()).sum();
        lines.push(format!("(+{more} more tools)"));
    }
    lines.join("\n")
}

impl Group<'_> {
    fn line(&self, detail: Detail) -> String {
        let mut label = self.heading.clone();
        if detail.summaries && !self.summary.is_empty() {
            label = format!("{label} ({})", self.summary.join(", "));
        }
        let mut parts = Vec::new();
        if !label.is_empty() {
            parts.push(label + ":");
        }
        // An even sample says more about a namespace than the names that begin with "a".
        let (total, shown) = (self.names.len(), self.names.len().min(detail.names_a_group));
        parts.extend((0..shown).map(|nth| one_word(self.names[nth * total / shown])));
        match total - shown {
            0 => {}
            hidden if shown == 0 => parts.push(format!("({hidden} tools)")),
            hidden => parts.push(format!("(+{hidden} more)")),
        }
        // A comma would cost a token for each name; a space costs none.
        parts.join(" ")
    }
}

/// Quotes a name that would otherwise read as several, or break the line.
fn one_word(name: &str) -> String {
    if name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        format!("{name:?}")
    } else {
        name.to_owned()
    }
}
