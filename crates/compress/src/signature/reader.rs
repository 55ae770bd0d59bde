//! Reads one tool's schema into the type graph, keeping every constraint.
//!
//! What tells a model nothing is not shown: a default of `null`, a bound of ±(2⁵³ − 1), and `null` on
//! an optional argument unless it has another default or its text mentions null.

use std::collections::{HashMap, HashSet};

use super::graph::{Graph, Piece, Shape, TypeId};
use super::syntax;
use crate::json::{Json, Object};
use crate::{Tool, references, schema, titles};

/// How deep schemas and references together may nest.
const MAX_DEPTH: usize = 64;
const MAX_TARGETS: usize = 2_000;
/// A shorter text follows its property's default, and so is not shared.
const MIN_SHARED_TEXT_BYTES: usize = 50;

/// The type of the tool's arguments; none when the schema nests too deep or refers to what is not
/// in it.
pub fn read(root: &Object, tool: &Tool, terse: bool, graph: &mut Graph) -> Option<TypeId> {
    let mut reader = Reader {
        root,
        tool,
        terse,
        graph,
        targets: HashMap::new(),
        depth: 0,
    };
    reader.reference("#")
}

enum Target {
    /// Being read; with a node once it has been met inside itself.
    Open(Option<TypeId>),
    Read(TypeId),
}

struct Reader<'r> {
    root: &'r Object<'r>,
    tool: &'r Tool,
    /// Whether rules that go without saying are left out.
    terse: bool,
    graph: &'r mut Graph,
    targets: HashMap<references::Pointer, Target>,
    depth: usize,
}

fn text(text: impl Into<String>) -> Piece {
    Piece::Text(text.into())
}

fn default(node: &Object, terse: bool) -> Option<Piece> {
    // Leaving an argument out already reads as passing nothing.
    let is_nothing = |value: &Json| match value {
        Json::String(text) => terse && text.value.is_empty(),
        Json::Array(items) => terse && items.is_empty(),
        other => *other == Json::Literal("null"),
    };
    let value = node.get("default").filter(|value| !is_nothing(value))?;
    Some(text(format!(" = {}", syntax::value(value))))
}

fn separated(groups: impl IntoIterator<Item = Vec<Piece>>, separator: &str) -> Vec<Piece> {
    groups
        .into_iter()
        .flat_map(|group| std::iter::once(text(separator)).chain(group))
        .skip(1)
        .collect()
}

impl Reader<'_> {
    fn word(&mut self, word: impl Into<String>, hint: &str) -> TypeId {
        self.graph.add(vec![text(word)], Shape::Simple, hint)
    }

    fn union(&mut self, members: Vec<TypeId>, hint: &str) -> TypeId {
        if members.is_empty() {
            return self.word("never", hint);
        }
        let pieces = separated(
            members.into_iter().map(|member| vec![Piece::Type(member)]),
            "|",
        );
        self.graph.add(pieces, Shape::Compound, hint)
    }

    fn reference(&mut self, reference: &str) -> Option<TypeId> {
        let path = references::pointer(reference).filter(|_| self.targets.len() < MAX_TARGETS)?;
        let hint = path
            .last()
            .cloned()
            .unwrap_or_else(|| format!("{} args", self.tool.name));
        match self.targets.get_mut(&path) {
            Some(Target::Read(id)) => return Some(*id),
            Some(Target::Open(node)) => {
                return Some(*node.get_or_insert_with(|| self.graph.open(&hint)));
            }
            None => self.targets.insert(path.clone(), Target::Open(None)),
        };
        let mut id = if path.is_empty() {
            self.bare(self.root, &hint)?
        } else {
            self.annotated(references::resolve(self.root, &path)?, &hint)?
        };
        if let Some(Target::Open(Some(recursive))) = self.targets.get(&path) {
            self.graph.close(*recursive, id);
            id = *recursive;
        }
        self.targets.insert(path, Target::Read(id));
        Some(id)
    }

    /// A type followed by its default and its description.
    fn with_notes(&mut self, schema: &Json, hint: &str) -> Option<Vec<Piece>> {
        let Json::Object(node) = schema else {
            return Some(vec![text(if *schema == Json::FALSE {
                "never"
            } else {
                "any"
            })]);
        };
        let mut pieces = vec![Piece::Type(self.bare(node, hint)?)];
        pieces.extend(
            default(node, self.terse)
                .into_iter()
                .chain(self.comment(node, hint)),
        );
        Some(pieces)
    }

    fn comment(&self, node: &Object, name: &str) -> Option<Piece> {
        let note = match (
            titles::telling(node, schema::clipped(name)),
            node.text("description"),
        ) {
            (Some(title), Some(description)) => format!("{title}. {description}"),
            (title, description) => title.or(description)?.to_owned(),
        };
        let comment = if self.tool.preserve {
            syntax::comment(&note, true)
        } else {
            syntax::comment(syntax::without_stop(&note), false)
        };
        (!comment.is_empty()).then(|| text(comment))
    }

    /// One property of an object.
    fn field(&mut self, name: &str, schema: &Json, is_required: bool) -> Option<Vec<Piece>> {
        let label = text(syntax::name(name) + if is_required { "" } else { "?" });
        let Json::Object(node) = schema else {
            return Some([vec![label, text(": ")], self.with_notes(schema, name)?].concat());
        };
        let (mut id, default, comment) = (
            self.bare(node, name)?,
            default(node, self.terse),
            self.comment(node, name),
        );
        let description = node.text("description").unwrap_or_default();
        // Null is one more way to leave an argument out, unless a default or the text sets it
        // apart.
        if !is_required && default.is_none() && !description.contains("null") {
            let null = self.word("null", name);
            id = self.graph.without_last(id, null, name);
        }
        let is_implied = match node.get("default") {
            Some(&Json::TRUE | &Json::FALSE) => id == self.word("boolean", name),
            _ => id == self.word("string", name) && !syntax::suggests_other_type(name),
        };
        let typed = |id| {
            if is_implied {
                vec![Piece::Implied(id)]
            } else {
                vec![text(": "), Piece::Type(id)]
            }
        };
        let mut pieces = vec![label];
        match comment {
            // As one node, a type and its text are stated once for all the properties that have
            // both.
            Some(comment)
                if default.is_none()
                    || (description.len() >= MIN_SHARED_TEXT_BYTES
                        && !description.contains("*/")) =>
            {
                // A type is named after its first property. A short text fits too many others.
                let is_short = description.len() < MIN_SHARED_TEXT_BYTES;
                let owner = Piece::Owner(if is_short {
                    name.to_owned()
                } else {
                    String::new()
                });
                let noted =
                    self.graph
                        .add(vec![Piece::Type(id), comment, owner], Shape::Noted, name);
                pieces.extend(typed(noted).into_iter().chain(default));
            }
            comment => pieces.extend(typed(id).into_iter().chain(default).chain(comment)),
        }
        Some(pieces)
    }

    fn annotated(&mut self, schema: &Json, hint: &str) -> Option<TypeId> {
        let pieces = self.with_notes(schema, hint)?;
        let shape = if pieces.len() > 1 {
            Shape::Compound
        } else {
            Shape::Simple
        };
        Some(self.graph.add(pieces, shape, hint))
    }

    fn each(&mut self, schemas: &[Json], hint: &str) -> Option<Vec<TypeId>> {
        schemas
            .iter()
            .map(|schema| self.annotated(schema, hint))
            .collect()
    }

    /// A type with its limits, but without its default and description.
    fn bare(&mut self, node: &Object, hint: &str) -> Option<TypeId> {
        self.depth += 1;
        if self.depth > MAX_DEPTH || node.has("$dynamicRef") || node.has("$recursiveRef") {
            return None;
        }
        let mut parts: Vec<TypeId> = self.own_type(node, hint)?.into_iter().collect();
        if let Some(reference) = node.text("$ref") {
            parts.push(self.reference(reference)?);
        }
        for branches in ["anyOf", "oneOf"]
            .iter()
            .filter_map(|keyword| node.get(keyword))
        {
            let members = self.each(branches.items(), hint)?;
            parts.push(self.union(members, hint));
        }
        parts.extend(self.each(node.get("allOf").map_or(&[], Json::items), hint)?);
        if parts.is_empty() {
            parts.push(self.word("any", hint));
        }
        let pieces = separated(
            parts.into_iter().map(|part| vec![Piece::Operand(part)]),
            " & ",
        );
        let mut id = self.graph.add(pieces, Shape::Compound, hint);
        let limits = self.limits(node, hint)?;
        if !limits.is_empty() {
            let pieces = [vec![Piece::Operand(id), text("(")], limits, vec![text(")")]].concat();
            id = self.graph.add(pieces, Shape::Simple, hint);
        }
        if node.get("nullable") == Some(&Json::TRUE) {
            let null = self.word("null", hint);
            id = self.union(vec![id, null], hint);
        }
        self.depth -= 1;
        Some(id)
    }

    fn limits(&mut self, node: &Object, hint: &str) -> Option<Vec<Piece>> {
        let mut limits: Vec<_> = syntax::limits(node, self.terse)
            .into_iter()
            .map(|limit| vec![text(limit)])
            .collect();
        for keyword in [
            "not",
            "if",
            "then",
            "else",
            "contains",
            "propertyNames",
            "unevaluatedProperties",
            "unevaluatedItems",
        ] {
            let is_vacuous =
                |rule: &Json| keyword == "propertyNames" && schema::accepts_every_name(rule);
            if let Some(rule) = node.get(keyword).filter(|rule| !is_vacuous(rule)) {
                limits.push(vec![
                    text(format!("{keyword}: ")),
                    Piece::Type(self.annotated(rule, hint)?),
                ]);
            }
        }
        Some(separated(limits, ", "))
    }

    /// What `const`, `enum` and `type` say, if anything.
    fn own_type(&mut self, node: &Object, hint: &str) -> Option<Option<TypeId>> {
        let values = node
            .get("const")
            .map(std::slice::from_ref)
            .or(node.get("enum").map(Json::items));
        if let Some(values) = values {
            let members = values
                .iter()
                .map(|value| self.word(syntax::value(value), hint))
                .collect();
            return Some(Some(self.union(members, hint)));
        }
        let mut kinds: Vec<&str> = match node.get("type") {
            Some(Json::Array(kinds)) => kinds.iter().filter_map(Json::as_str).collect(),
            Some(Json::String(kind)) => vec![&kind.value],
            _ if node.has("properties")
                || node.has("required")
                || node.has("patternProperties") =>
            {
                vec!["object"]
            }
            _ if node.object("additionalProperties").is_some() => vec!["object"],
            _ if node.has("items") || node.has("prefixItems") => vec!["array"],
            _ => return Some(None),
        };
        let mut seen = HashSet::new();
        kinds.retain(|kind| seen.insert(*kind));
        let members = kinds.into_iter().map(|kind| match kind {
            "object" => self.object(node, hint),
            "array" => self.array(node, hint),
            other => Some(self.word(syntax::name(other), hint)),
        });
        let members = members.collect::<Option<_>>()?;
        Some(Some(self.union(members, hint)))
    }

    fn array(&mut self, node: &Object, hint: &str) -> Option<TypeId> {
        let (leading, rest) = match (node.get("prefixItems"), node.get("items")) {
            (None, Some(Json::Array(leading))) => (&leading[..], node.get("additionalItems")),
            (leading, rest) => (leading.map_or(&[][..], Json::items), rest),
        };
        let item = self.annotated(rest.unwrap_or(&Json::TRUE), hint)?;
        if leading.is_empty() {
            return Some(self.graph.add(
                vec![Piece::Operand(item), text("[]")],
                Shape::Simple,
                hint,
            ));
        }
        let mut members: Vec<_> = self
            .each(leading, hint)?
            .into_iter()
            .map(|id| vec![Piece::Type(id)])
            .collect();
        if rest.is_some_and(|rest| *rest != Json::FALSE) {
            members.push(vec![text("..."), Piece::Operand(item), text("[]")]);
        }
        Some(self.graph.add(
            [vec![text("[")], separated(members, ", "), vec![text("]")]].concat(),
            Shape::Simple,
            hint,
        ))
    }

    fn object(&mut self, node: &Object, hint: &str) -> Option<TypeId> {
        let listed = || {
            node.get("required")
                .map_or(&[][..], Json::items)
                .iter()
                .filter_map(Json::as_str)
        };
        let mut required: HashSet<&str> = listed().collect();
        let mut fields = Vec::new();
        for (name, schema) in node.object("properties").into_iter().flat_map(Object::iter) {
            let is_flagged = schema
                .as_object()
                .is_some_and(|schema| schema.get("required") == Some(&Json::TRUE));
            fields.push(self.field(name, schema, required.remove(name) || is_flagged)?);
        }
        fields.extend(
            listed()
                .filter(|name| required.remove(name))
                .map(|name| vec![text(syntax::name(name) + ": any")]),
        );
        for (pattern, schema) in node
            .object("patternProperties")
            .into_iter()
            .flat_map(Object::iter)
        {
            fields.push(
                [
                    vec![text(format!("[key: /{pattern}/]: "))],
                    self.with_notes(schema, hint)?,
                ]
                .concat(),
            );
        }
        match node.get("additionalProperties") {
            Some(schema @ Json::Object(rules)) if !rules.0.is_empty() => {
                fields.push(
                    [
                        vec![text("[key: string]: ")],
                        self.with_notes(schema, hint)?,
                    ]
                    .concat(),
                );
            }
            Some(open) if *open != Json::FALSE && (!fields.is_empty() || self.depth == 1) => {
                fields.push(vec![text("...")])
            }
            Some(closed) if *closed == Json::FALSE => {}
            _ if fields.is_empty() => return Some(self.word("object", hint)),
            _ => {}
        }
        Some(self.graph.add(
            [vec![text("{")], separated(fields, ", "), vec![text("}")]].concat(),
            Shape::Fields,
            hint,
        ))
    }
}
