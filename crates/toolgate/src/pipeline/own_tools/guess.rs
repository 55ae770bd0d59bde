//! Tells a guess from a call. A model that has seen only a tool's name in the directory makes up
//! its parameters, or a name like it. Such a call is taken as a search for what it meant. So is one
//! that fits, if it may change something against a rule that the model has not seen.

use toolgate_wire::Json;

use super::{
    find::describe,
    lookup::{resolve, shortened},
};
use crate::pipeline::{Tool, Tools};

/// How many tools are weighed for a guess, and how many of them the model gets.
const CANDIDATES: usize = 6;
const CLOSEST: usize = 3;

/// A name with less relevance than this to every tool is no near miss. The client may know it.
const NEAR: f32 = 0.6;

/// With any of these, a schema may take members that its `properties` do not name.
const OPENING_KEYWORDS: [&str; 7] = [
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "if",
    "dependentSchemas",
    "patternProperties",
];

pub struct Guess {
    /// `None` if the call is held only until the model has read the definition.
    pub fault: Option<String>,
    /// The tool that it names, if the name is right.
    pub tool: Option<usize>,
    /// The tools that it may have meant, the likeliest first.
    pub closest: Vec<usize>,
}

impl Guess {
    pub fn refusal(&self) -> String {
        match &self.fault {
            Some(fault) => format!("Error: {fault}. The call was not run."),
            None => "The call was not run yet. Check it against the tool's whole definition, \
                     and make it again."
                .to_owned(),
        }
    }

    /// The guess that a call to `name` is, however well it fits. `found` are as for [`detect`].
    pub(super) fn of_rules(tools: &Tools, found: &[usize], name: &str) -> Option<Guess> {
        let tool = tools.catalogue().position(name)?;
        (!found.contains(&tool) && tools.needs_definition(tool)).then(|| Guess {
            fault: None,
            tool: Some(tool),
            closest: vec![tool],
        })
    }
}

/// The guess that a call is, if it is one. `found` are the tools that this reply's earlier rounds
/// defined: a model that has had those and calls the same way again means it.
pub(super) fn detect(tools: &Tools, found: &[usize], name: &str, arguments: &str) -> Option<Guess> {
    let guess = match resolve(tools, name)[..] {
        [tool] if tools.offer.place(tool).is_whole() || found.contains(&tool) => return None,
        [tool] => of_arguments(tools, tool, arguments)?,
        [] => Guess {
            fault: Some(format!("there is no tool named {:?}", shortened(name))),
            tool: None,
            closest: fitting_first(tools, near(tools, name), arguments),
        },
        ref several => Guess {
            fault: Some(format!(
                "give the full name: several end in {:?}",
                shortened(name)
            )),
            tool: None,
            closest: fitting_first(tools, several.to_vec(), arguments),
        },
    };
    let is_news = guess.closest.iter().any(|tool| !found.contains(tool));
    is_news.then_some(guess)
}

/// The answer to a guess, and the tools that it defines.
pub fn correct(tools: &Tools, guess: Guess, withdrawn: &[usize]) -> (String, Vec<usize>) {
    let notes = vec![guess.refusal()];
    describe(tools, guess.closest, withdrawn, notes)
}

/// A call to a `tool` that was not seen whole, and that does not fit it. Its arguments may be those
/// of a neighbour.
fn of_arguments(tools: &Tools, tool: usize, arguments: &str) -> Option<Guess> {
    let all = &tools.catalogue().tools;
    let fault = fault(&all[tool], arguments)?;
    let mut closest = vec![tool];
    if !member_names(arguments).is_empty() {
        let neighbours = near(tools, all[tool].name()).into_iter();
        closest.extend(neighbours.filter(|&other| fits(&all[other], arguments)));
        closest.truncate(CLOSEST);
    }
    Some(Guess {
        fault: Some(fault),
        tool: Some(tool),
        closest,
    })
}

/// The tools that are spelt like `name`, and then those that its words describe.
fn near(tools: &Tools, name: &str) -> Vec<usize> {
    let Some(finder) = &tools.compiled.finder else {
        return Vec::new();
    };
    let name = shortened(name);
    let mut near = finder.namespaces.spelt_like(&name);
    for pick in finder.index.search(&name, None, CANDIDATES) {
        if pick.score >= NEAR && !near.contains(&pick.tool) {
            near.push(pick.tool);
        }
    }
    near.truncate(CANDIDATES);
    near
}

/// The likeliest few. The best name stays first: its parameters were guessed as well.
fn fitting_first(tools: &Tools, mut candidates: Vec<usize>, arguments: &str) -> Vec<usize> {
    candidates.truncate(CANDIDATES);
    if let [_, others @ ..] = &mut candidates[..] {
        others.sort_by_cached_key(|&tool| !fits(&tools.catalogue().tools[tool], arguments));
    }
    candidates.truncate(CLOSEST);
    candidates
}

fn fits(tool: &Tool, arguments: &str) -> bool {
    fault(tool, arguments).is_none()
}

/// Most schemas allow members that they do not name, and the tool then ignores them. In a guess,
/// such a member is a made-up name for a real parameter.
fn fault(tool: &Tool, arguments: &str) -> Option<String> {
    if let Err(problem) = tool.validator().check(arguments) {
        return Some(problem.to_string());
    }
    let schema = tool.definition.function.as_ref()?.parameters.as_ref()?;
    let declared = schema.get("properties")?;
    let others = schema.get("additionalProperties");
    if others.is_some_and(|others| others != Json::literal("false"))
        || OPENING_KEYWORDS.iter().any(|it| schema.get(it).is_some())
    {
        return None;
    }
    let mut names = member_names(arguments).into_iter();
    let unknown = names.find(|name| declared.get(name).is_none())?;
    Some(format!(
        "the tool has no parameter {:?}",
        shortened(&unknown)
    ))
}

fn member_names(arguments: &str) -> Vec<String> {
    type Members = std::collections::BTreeMap<String, serde::de::IgnoredAny>;
    let members: Members = serde_json::from_str(arguments).unwrap_or_default();
    members.into_keys().collect()
}
