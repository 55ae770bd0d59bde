//! Types as a graph in which equal types are one node, so that references never multiply what is
//! printed.

use std::collections::{HashMap, HashSet};

use crate::text::words;

/// A name makes the reader look elsewhere, so a type gets one only when it is long and naming it
/// saves this much.
const MIN_NAMED_BYTES: usize = 60;
const MIN_NOTED_BYTES: usize = 30;
const MIN_SAVED_BYTES: usize = 60;
/// About what each use of a name costs.
const NAME_BYTES: usize = 12;

pub type TypeId = usize;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(String),
    Type(TypeId),
    /// A type beside `[]` or `&`, where a union needs brackets.
    Operand(TypeId),
    /// A property's type that goes without saying: only its text is written, or its name if it has
    /// one.
    Implied(TypeId),
    /// Not written. It keeps apart the types that are equal but should not share a name.
    Owner(String),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    Simple,
    /// `{…}` and nothing else.
    Fields,
    /// A union, an intersection or a type with a comment.
    Compound,
    /// A property's type with its text.
    Noted,
    /// A type that contains itself, and so needs a name.
    Recursive,
}

struct Node {
    pieces: Vec<Piece>,
    shape: Shape,
    hint: String,
}

impl Node {
    fn parts(&self) -> impl Iterator<Item = TypeId> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(_) | Piece::Owner(_) => None,
            Piece::Type(id) | Piece::Operand(id) | Piece::Implied(id) => Some(*id),
        })
    }
}

/// Every node comes after its parts, except a recursive one.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    known: HashMap<(Vec<Piece>, Shape), TypeId>,
}

/// Which tools reach a node.
#[derive(Clone, Copy, PartialEq)]
enum Users {
    None,
    One(usize),
    Many,
}

pub struct Printed {
    /// How each type is written where it is used, and the shape of that text.
    uses: Vec<(String, Shape)>,
    pub shared: Vec<String>,
    /// The definitions that only one tool needs, by tool.
    pub local: Vec<Vec<String>>,
}

impl Printed {
    pub fn text(&self, id: TypeId) -> &str {
        &self.uses[id].0
    }

    /// The fields of an object type that is written in place.
    pub fn fields(&self, id: TypeId) -> Option<&str> {
        let (text, shape) = &self.uses[id];
        text.strip_prefix('{')?
            .strip_suffix('}')
            .filter(|_| *shape == Shape::Fields)
    }

    fn write(&self, node: &Node) -> String {
        let mut out = String::new();
        for piece in &node.pieces {
            match piece {
                Piece::Text(text) => out.push_str(text),
                Piece::Owner(_) => {}
                Piece::Operand(id) if self.uses[*id].1 == Shape::Compound => {
                    out.extend(["(", self.text(*id), ")"])
                }
                Piece::Type(id) | Piece::Operand(id) => out.push_str(self.text(*id)),
                Piece::Implied(id) => {
                    let text = self.text(*id);
                    match text.strip_prefix("string").or(text.strip_prefix("boolean")) {
                        Some(comment) => out.push_str(comment),
                        None => out.extend([": ", text]),
                    }
                }
            }
        }
        out
    }
}

impl Graph {
    /// The node made of `pieces`. `hint` suggests a name, should it need one.
    pub fn add(&mut self, pieces: Vec<Piece>, shape: Shape, hint: &str) -> TypeId {
        if let [Piece::Type(only) | Piece::Operand(only)] = pieces[..] {
            return only;
        }
        *self
            .known
            .entry((pieces, shape))
            .or_insert_with_key(|(pieces, _)| {
                self.nodes.push(Node {
                    pieces: pieces.clone(),
                    shape,
                    hint: hint.chars().take(40).collect(),
                });
                self.nodes.len() - 1
            })
    }

    /// The union `id` without its last member, if that is `member`.
    pub fn without_last(&mut self, id: TypeId, member: TypeId, hint: &str) -> TypeId {
        match &self.nodes[id].pieces[..] {
            [rest @ .., Piece::Text(bar), Piece::Type(last)] if bar == "|" && *last == member => {
                self.add(rest.to_vec(), Shape::Compound, hint)
            }
            _ => id,
        }
    }

    /// A node for a type that is met inside itself, to be completed by [`Self::close`].
    pub fn open(&mut self, hint: &str) -> TypeId {
        self.nodes.push(Node {
            pieces: Vec::new(),
            shape: Shape::Recursive,
            hint: hint.chars().take(40).collect(),
        });
        self.nodes.len() - 1
    }

    pub fn close(&mut self, recursive: TypeId, body: TypeId) {
        self.nodes[recursive].pieces = vec![Piece::Type(body)];
    }

    /// Counts the places where each node is written, and finds whose it is.
    fn survey(&self, roots: &[Option<TypeId>]) -> Vec<(usize, Users)> {
        let mut survey = vec![(0, Users::None); self.nodes.len()];
        for (tool, root) in roots.iter().enumerate() {
            let mut pending: Vec<(TypeId, bool)> = root.iter().map(|&root| (root, true)).collect();
            while let Some((id, is_new_place)) = pending.pop() {
                let (places, users) = &mut survey[id];
                *places += usize::from(is_new_place);
                let is_first_visit = *users == Users::None;
                if *users != Users::Many && *users != Users::One(tool) {
                    *users = if is_first_visit {
                        Users::One(tool)
                    } else {
                        Users::Many
                    };
                    pending.extend(self.nodes[id].parts().map(|part| (part, is_first_visit)));
                }
            }
        }
        survey
    }

    /// Writes every type that the tools' `roots` reach.
    pub fn print(&self, roots: &[Option<TypeId>]) -> Printed {
        let survey = self.survey(roots);
        let mut printed = Printed {
            uses: Vec::new(),
            shared: Vec::new(),
            local: vec![Vec::new(); roots.len()],
        };
        let (mut names, mut named) = (Names::default(), Vec::new());
        for (node, &(places, users)) in self.nodes.iter().zip(&survey) {
            let is_recursive = node.shape == Shape::Recursive;
            let text = if is_recursive || users == Users::None {
                String::new()
            } else {
                printed.write(node)
            };
            let pays = text.len()
                >= if node.shape == Shape::Noted {
                    MIN_NOTED_BYTES
                } else {
                    MIN_NAMED_BYTES
                }
                && text.len() * places.saturating_sub(1)
                    >= NAME_BYTES * (places + 1) + MIN_SAVED_BYTES;
            if pays || (is_recursive && users != Users::None) {
                named.push((printed.uses.len(), node, users));
                printed.uses.push((names.fresh(&node.hint), Shape::Simple));
            } else {
                printed.uses.push((text, node.shape));
            }
        }
        for (id, node, users) in named {
            let definition = format!("type {} = {}", printed.text(id), printed.write(node));
            match users {
                Users::One(tool) => printed.local[tool].push(definition),
                _ => printed.shared.push(definition),
            }
        }
        printed
    }
}

#[derive(Default)]
struct Names {
    taken: HashSet<String>,
    last_suffix: HashMap<String, usize>,
}

impl Names {
    /// An unused `PascalCase` name close to `hint`.
    fn fresh(&mut self, hint: &str) -> String {
        let mut stem = String::new();
        for word in words::split(hint) {
            let mut letters = word.chars();
            stem.extend(
                letters
                    .next()
                    .into_iter()
                    .flat_map(char::to_uppercase)
                    .chain(letters),
            );
        }
        if !stem.starts_with(char::is_alphabetic) {
            stem.insert(0, 'T');
        }
        let suffix = self.last_suffix.entry(stem.clone()).or_insert(1);
        let mut name = stem.clone();
        while !self.taken.insert(name.clone()) {
            *suffix += 1;
            name = format!("{stem}{suffix}");
        }
        name
    }
}
