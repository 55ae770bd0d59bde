//! States once the text that the tools of one list repeat.
//!
//! The first tool that has a passage keeps it as `[Note A: …]`, and the others say `See note A.`
//! Every note is defined in the list that refers to it, so the result depends on that list alone:
//! a tool that is hidden takes no part, and one that arrives later brings its own whole text.
//!
//! A passage is a parameter's whole text or a run of sentences, and a list of values is shared only
//! whole. A description is never only a reference, and none grows past Azure's 1,024 characters.

mod passages;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::cuts::Cuts;
use crate::json::{Json, Object};
use crate::references::{self, Freedom};
use crate::{Cut, ParameterLevel, Reason, Recipe, Tool, ToolLevel, schema};
pub use passages::Form;
use passages::{MIN_PASSAGE_BYTES, Text};

/// Azure refuses a description over 1,024 characters, so one just short of that is given no marks.
const NEARLY_FULL: Range<usize> = 960..1025;

/// A tool that now defines or refers to a note.
#[derive(Clone, Debug, PartialEq)]
pub struct Shared {
    /// The tool. It is right only beside the others of its list.
    pub tool: Tool,
    /// The passages that it now only refers to.
    pub cuts: Vec<Cut>,
}

/// States once what compressed `tools` repeat. Gives `None` for each tool that stays as it is.
///
/// Only texts that `recipe` both truncates and dedupes take part, and no preserved tool.
pub fn share_text(tools: &[&Tool], recipe: &Recipe, form: Form) -> Vec<Option<Shared>> {
    let mut schemas: Vec<Option<Object>> =
        tools.iter().map(|tool| editable(tool, recipe)).collect();
    let texts = gather(tools, &schemas, recipe);
    let mut edits = rewrite(
        &texts,
        &passages::find(&texts, form),
        Labels::new(tools, form),
    );
    let mut shared = Vec::with_capacity(tools.len());
    for (index, (tool, schema)) in tools.iter().zip(&mut schemas).enumerate() {
        let own = edits.remove(&index);
        shared.push(own.map(|edits| apply(tool, schema.as_mut(), edits)));
    }
    shared
}

/// The schema of a tool, if it has descriptions that may be edited.
fn editable<'t>(tool: &'t Tool, recipe: &Recipe) -> Option<Object<'t>> {
    let level = recipe.truncate.as_ref()?.parameter_level;
    let text = tool.parameters.as_deref()?;
    if tool.preserve
        || !recipe.dedupe
        || level == ParameterLevel::None
        || !has_long_description(text)
    {
        return None;
    }
    match Json::parse(text) {
        Ok(Json::Object(root)) if references::freedom(&root) != Freedom::None => Some(root),
        _ => None,
    }
}

/// Whether a schema is worth parsing. It may say so of one that is not.
fn has_long_description(schema: &str) -> bool {
    const KEY: &str = "\"description\"";
    static KEYS: LazyLock<Finder> = LazyLock::new(|| Finder::new(KEY));
    KEYS.find_iter(schema.as_bytes()).any(|at| {
        let value = schema[at + KEY.len()..]
            .trim_start_matches([':', ' '])
            .strip_prefix('"')
            .unwrap_or_default();
        let end = memchr::memchr2(b'"', b'\\', value.as_bytes()).unwrap_or(value.len());
        end >= MIN_PASSAGE_BYTES || !value[end..].starts_with('"')
    })
}

fn gather<'t>(tools: &[&'t Tool], schemas: &'t [Option<Object>], recipe: &Recipe) -> Vec<Text<'t>> {
    let Some(settings) = recipe.truncate.as_ref().filter(|_| recipe.dedupe) else {
        return Vec::new();
    };
    let mut texts = Vec::new();
    for (index, (tool, schema)) in tools.iter().zip(schemas).enumerate() {
        let is_open = !tool.preserve
            && settings.tool_level == ToolLevel::Essential
            && !recipe.descriptions.contains_key(&tool.name);
        let own = tool.description.as_deref().filter(|_| is_open);
        let mut inner = Vec::new();
        if let Some(root) = schema {
            descriptions(root, &mut inner);
        }
        let inner = (0..).zip(inner).map(|(place, value)| (Some(place), value));
        for (place, value) in own.map(|value| (None, value)).into_iter().chain(inner) {
            let fits = (MIN_PASSAGE_BYTES..=crate::json::MAX_BYTES).contains(&value.len());
            if fits && value.chars().nth(settings.min_preserve_length).is_some() {
                texts.push(Text {
                    tool: index,
                    place,
                    value,
                });
            }
        }
    }
    texts
}

fn descriptions<'t>(node: &'t Object, found: &mut Vec<&'t str>) {
    found.extend(node.text("description"));
    schema::children(node, |_, child| descriptions(child, found));
}

/// A text with its notes, and the passages that it lost.
struct Edit {
    place: Option<usize>,
    value: String,
    gone: Vec<String>,
}

/// The edits to each tool, in the order of their places.
fn rewrite(
    texts: &[Text],
    passages: &[Vec<Range<usize>>],
    mut labels: Labels,
) -> HashMap<usize, Vec<Edit>> {
    let mut notes: HashMap<&str, String> = HashMap::new();
    let mut edits: HashMap<usize, Vec<Edit>> = HashMap::new();
    for (text, passages) in texts.iter().zip(passages).filter(|(_, it)| !it.is_empty()) {
        let has_room = text.place.is_some() || !NEARLY_FULL.contains(&text.value.chars().count());
        let (mut value, mut gone, mut copied) = (String::new(), Vec::new(), 0);
        for range in passages {
            value.push_str(&text.value[copied..range.start]);
            copied = range.end;
            let passage = &text.value[range.clone()];
            if let Some(label) = notes.get(passage) {
                let stop = if range.end < text.value.len() {
                    "."
                } else {
                    ""
                };
                value.extend(["See note ", label, stop]);
                gone.push(passage.to_owned());
            } else if has_room {
                let label = notes.entry(passage).or_insert_with(|| labels.next());
                // A fence has to stand on a line of its own.
                let apart = |is_fence: bool, otherwise| if is_fence { "\n" } else { otherwise };
                let before = apart(
                    passage.starts_with(['`', '~', '-', '#', '|']) && passage.contains('\n'),
                    " ",
                );
                let after = apart(passage.ends_with("```") || passage.ends_with("~~~"), "");
                value.extend(["[Note ", label, ":", before, passage, after, "]"]);
            } else {
                value.push_str(passage);
            }
        }
        value.push_str(&text.value[copied..]);
        let place = text.place;
        edits
            .entry(text.tool)
            .or_default()
            .push(Edit { place, value, gone });
    }
    edits
}

/// A, B, … Z, AA; 1, 2, 3; or 2A, 2B; less those that the tools' own texts give to a note.
struct Labels<'t> {
    taken: HashSet<&'t str>,
    form: Form,
    used: usize,
}

impl<'t> Labels<'t> {
    fn new(tools: &[&'t Tool], form: Form) -> Self {
        let texts = tools
            .iter()
            .flat_map(|tool| [&tool.description, &tool.parameters])
            .flatten();
        let texts = texts.filter(|text| text.contains("ote "));
        let after_note = texts.flat_map(|text| text.split("ote ").skip(1));
        let taken = after_note.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next());
        Self {
            taken: taken.collect(),
            form,
            used: 0,
        }
    }

    fn next(&mut self) -> String {
        loop {
            self.used += 1;
            let label = match self.form {
                Form::Definitions => letters(self.used),
                Form::Signatures => self.used.to_string(),
                Form::Turn(number) => format!("{number}{}", letters(self.used)),
            };
            if !self.taken.contains(label.as_str()) {
                return label;
            }
        }
    }
}

fn letters(mut number: usize) -> String {
    let mut label = String::new();
    while number > 0 {
        number -= 1;
        label.insert(0, char::from(b'A' + (number % 26) as u8));
        number /= 26;
    }
    label
}

fn apply(tool: &Tool, schema: Option<&mut Object>, edits: Vec<Edit>) -> Shared {
    let (mut tool, mut cuts) = (tool.clone(), Cuts::collected());
    let mut edits = edits.into_iter().peekable();
    if let Some(edit) = edits.next_if(|edit| edit.place.is_none()) {
        edit.gone
            .iter()
            .for_each(|text| cuts.add(text, Reason::Shared));
        tool.description = Some(edit.value);
    }
    if let Some(root) = schema.filter(|_| edits.peek().is_some()) {
        edit_descriptions(root, &mut 0, &mut edits, &mut cuts);
        tool.parameters = Some(root.written(tool.parameters.as_ref().map_or(0, String::len)));
    }
    Shared {
        tool,
        cuts: cuts.into_list(),
    }
}

/// Visits descriptions in the order of [`descriptions`], which `place` counts.
fn edit_descriptions(
    node: &mut Object,
    place: &mut usize,
    edits: &mut std::iter::Peekable<std::vec::IntoIter<Edit>>,
    cuts: &mut Cuts,
) {
    if node.text("description").is_some() {
        if let Some(edit) = edits.next_if(|edit| edit.place == Some(*place)) {
            edit.gone
                .iter()
                .for_each(|text| cuts.add(text, Reason::Shared));
            node.set("description", Json::string(edit.value));
        }
        *place += 1;
    }
    schema::children_mut(node, |step, child| {
        cuts.within(step.name, |cuts| {
            edit_descriptions(child, place, edits, cuts)
        });
    });
}
