//! Which server or API each tool belongs to, judged from its name, and the way back from a written
//! name to a tool.
//!
//! `mcp__github__create_issue`, `github__create_issue`, `mcp_github_create_issue` and
//! `github.create_issue` are in `github`. `browser_click` is in `browser` if another tool starts the
//! same way. A common verb is no namespace, nor is `mcp`. A configured mapping overrides all these.

use std::collections::{BTreeMap, HashMap};

/// First words that say what a tool does rather than where it comes from.
const ACTIONS: &str = "add analyze append apply assign authenticate book build calc calculate call \
    cancel change check clear close compare compute convert copy count create delete describe \
    disable display download edit enable estimate execute export extract fetch filter find \
    generate get import insert install is list load make manage mark merge modify move new open \
    play post predict push put query read register remove rename replace request reset resolve \
    retrieve run save search select send set show start stop submit sync update upload validate \
    verify view write";

/// The share of its letters that a misspelt name has right.
const ALIKE: f64 = 0.75;

/// The characters that join the parts of a tool's name.
pub(crate) const SEPARATORS: [char; 5] = ['_', '-', '.', '/', ':'];

/// The namespace of every tool in a catalogue.
#[derive(Debug, Clone)]
pub struct Namespaces {
    tools: Vec<Member>,
    /// Each namespace's tools, in the order of their names.
    groups: BTreeMap<String, Vec<usize>>,
}

#[derive(Debug, Clone)]
struct Member {
    name: String,
    namespace: Option<String>,
    /// The name without the part that names its server.
    short: String,
}

impl Member {
    /// Whether it has a namespace, and these are the last parts of its name.
    fn ends_in(&self, parts: &str) -> bool {
        let Some(head) = self.name.strip_suffix(parts) else {
            return false;
        };
        self.namespace.is_some() && head.ends_with(SEPARATORS)
    }
}

/// A name taken apart.
struct Parts<'a> {
    server: &'a str,
    short: &'a str,
    /// The name's form marks the server. A plain first word needs a second tool to confirm it.
    marked: bool,
}

impl Namespaces {
    /// Finds namespaces in `mcp__server__tool`, `mcp_server_tool`, `server.tool` and `server_tool`.
    /// `mapped` gives the namespace that the user chose for a tool name, and comes first.
    pub fn find(names: &[&str], mapped: impl Fn(&str) -> Option<String>) -> Namespaces {
        let parts: Vec<_> = names.iter().map(|name| split(name)).collect();
        let mut sizes = HashMap::<&str, usize>::new();
        for part in parts.iter().flatten() {
            *sizes.entry(part.server).or_default() += 1;
        }
        let mut tools = Vec::new();
        let mut groups = BTreeMap::<String, Vec<usize>>::new();
        for (tool, (&name, parts)) in names.iter().zip(&parts).enumerate() {
            let (server, short) = match parts {
                Some(parts) if parts.marked || sizes.get(parts.server) > Some(&1) => {
                    (Some(parts.server), parts.short)
                }
                _ => (None, name),
            };
            let namespace = mapped(name).or(server.map(str::to_owned));
            if let Some(namespace) = &namespace {
                groups.entry(namespace.clone()).or_default().push(tool);
            }
            tools.push(Member {
                name: name.to_owned(),
                namespace,
                short: short.to_owned(),
            });
        }
        for members in groups.values_mut() {
            members.sort_by_key(|&tool| names[tool]);
        }
        Namespaces { tools, groups }
    }

    /// The tools of a namespace, by name. Letter case, punctuation and a leading `mcp` are
    /// forgiven, and so is a heading copied from the directory, such as `mcp__github__*`.
    pub fn members(&self, namespace: &str) -> Vec<usize> {
        if let Some(members) = self.groups.get(namespace) {
            return members.clone();
        }
        let written = folded(namespace);
        if written.is_empty() {
            return Vec::new();
        }
        let bare = written.strip_prefix("mcp").unwrap_or(&written);
        let named = |member: &Member| {
            let Some(known) = member.namespace.as_deref().map(folded) else {
                return false;
            };
            known == written || known == bare || known.strip_prefix("mcp") == Some(&written)
        };
        let heading = namespace.trim().trim_end_matches('*');
        let headed = |member: &Member| {
            member.namespace.is_some()
                && heading.ends_with(SEPARATORS)
                && member.name.starts_with(heading)
        };
        self.first_matching(&[&named, &headed])
    }

    /// A tool's namespace, if it has one.
    pub fn of(&self, tool: usize) -> Option<&str> {
        self.tools.get(tool)?.namespace.as_deref()
    }

    /// Every namespace, in alphabetical order.
    pub fn names(&self) -> Vec<&str> {
        self.groups.keys().map(String::as_str).collect()
    }

    /// The tools that a name copied from the directory may mean, by name. Only the most exact
    /// reading that matches counts: the name itself, a short name, either with other case or
    /// punctuation, then the end of a name.
    pub fn resolve(&self, written: &str) -> Vec<usize> {
        let exact = self.first_matching(&[&|member| member.name == written]);
        let written = written.trim().trim_matches(['`', '"', '\'', '(', ')', ',']);
        // OpenAI models know their tools as `functions.name`.
        let written = written.strip_prefix("functions.").unwrap_or(written);
        let loose = folded(written);
        if !exact.is_empty() || loose.is_empty() {
            return exact;
        }
        let bare = loose.strip_prefix("mcp").unwrap_or(&loose);
        let qualified = |member: &Member| {
            let joined =
                folded(member.namespace.as_deref().unwrap_or_default()) + &folded(&member.short);
            joined == loose || joined == bare
        };
        self.first_matching(&[
            &|member| member.name == written,
            &|member| member.short == written,
            &|member| folded(&member.name) == loose,
            &qualified,
            &|member| folded(&member.short) == loose,
            &|member| member.ends_in(written),
        ])
    }

    /// The tools whose name, with or without its namespace, is a few letters from `written`, the
    /// closest first.
    pub fn spelt_like(&self, written: &str) -> Vec<usize> {
        let short = folded(split(written).map_or(written, |parts| parts.short));
        let full = folded(written);
        let mut alike = Vec::new();
        for (tool, member) in self.tools.iter().enumerate() {
            let own = folded(&member.short);
            // A long namespace would make all of its members alike, so only short names are
            // compared.
            let likeness = likeness(&own, &short).max(likeness(&own, &full));
            if likeness >= ALIKE {
                alike.push((likeness, &member.name, tool));
            }
        }
        alike.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        alike.into_iter().map(|(.., tool)| tool).collect()
    }

    /// A tool's name without the part that names its server.
    pub fn short_name(&self, tool: usize) -> Option<&str> {
        self.tools.get(tool).map(|member| member.short.as_str())
    }

    /// The tools that pass the first test that any tool passes.
    fn first_matching(&self, tests: &[&dyn Fn(&Member) -> bool]) -> Vec<usize> {
        for test in tests {
            let mut tools: Vec<usize> = (0..self.tools.len())
                .filter(|&tool| test(&self.tools[tool]))
                .collect();
            if !tools.is_empty() {
                tools.sort_by_key(|&tool| &self.tools[tool].name);
                return tools;
            }
        }
        Vec::new()
    }
}

/// A name without a leading `mcp_`, which says nothing about the tool.
pub(crate) fn without_mcp(name: &str) -> &str {
    match name.split_at_checked(3) {
        Some((head, rest)) if head.eq_ignore_ascii_case("mcp") && rest.starts_with(SEPARATORS) => {
            rest.trim_start_matches(SEPARATORS)
        }
        _ => name,
    }
}

pub(crate) fn is_action(word: &str) -> bool {
    ACTIONS
        .split(' ')
        .any(|action| action.eq_ignore_ascii_case(word))
}

fn split(name: &str) -> Option<Parts<'_>> {
    let rest = without_mcp(name);
    let marked = rest
        .split_once("__")
        .or_else(|| rest.split_once(['.', '/', ':']));
    let (server, short) = marked
        .or_else(|| rest.split_once('_'))
        .or_else(|| rest.split_once('-'))?;
    let first_word = server.split('-').next().unwrap_or(server);
    if server.is_empty()
        || short.is_empty()
        || server.eq_ignore_ascii_case("mcp")
        || (marked.is_none() && is_action(first_word))
    {
        return None;
    }
    Some(Parts {
        server,
        short,
        marked: marked.is_some() || rest.len() < name.len(),
    })
}

/// From 0 to 1. Lengths that are far apart settle it without the comparison, which is quadratic.
fn likeness(a: &str, b: &str) -> f64 {
    if 2 * a.len().min(b.len()) <= a.len().max(b.len()) {
        return 0.0;
    }
    strsim::normalized_damerau_levenshtein(a, b)
}

/// Lower-case letters and digits only.
pub(crate) fn folded(text: &str) -> String {
    text.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}
