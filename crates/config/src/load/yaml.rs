//! Reads a YAML file, however an editor saved it, into a tree that remembers lines and how scalars
//! were spelled.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::{NonFiniteFloatPolicy, Spanned, UserMessageFormatter};

use crate::problems::{Origin, Report};

const MAX_FILE_BYTES: u64 = 8 << 20;

pub(super) struct Node {
    /// For an entry of a block, the line of its key.
    pub line: Option<u64>,
    pub kind: Kind,
}

pub(super) enum Kind {
    Null,
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

pub(super) struct Scalar {
    /// What YAML makes of it.
    pub value: Value,
    /// Its spelling, which is the value where text is wanted: a model may be called `3.10`.
    pub text: String,
    /// Whether it was written in YAML without quotes.
    pub bare: bool,
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        let scalar = |text: String| {
            Kind::Scalar(Scalar {
                value: value.clone(),
                text,
                bare: false,
            })
        };
        let kind = match value {
            Value::Null => Kind::Null,
            Value::Array(items) => Kind::List(items.iter().map(Self::from).collect()),
            Value::Object(entries) => Kind::Map(
                entries
                    .iter()
                    .map(|(key, value)| (key.clone(), value.into()))
                    .collect(),
            ),
            Value::String(text) => scalar(text.clone()),
            Value::Bool(_) | Value::Number(_) => scalar(value.to_string()),
        };
        Self { line: None, kind }
    }
}

/// Why text is not YAML.
pub(super) struct Malformed {
    line: Option<u64>,
    pub message: String,
}

/// Reads a file and adds it to those to watch. `None` means that a problem was reported.
pub(super) fn read(path: &Path, report: &mut Report) -> Option<Node> {
    if !report.files.iter().any(|known| known == path) {
        report.files.push(path.to_owned());
    }
    match parse_file(path) {
        Ok(node) => Some(node),
        Err(Malformed { line, message }) => {
            let path = path.to_owned();
            report.error_at(Origin::File { path, line }, "", message);
            None
        }
    }
}

fn parse_file(path: &Path) -> Result<Node, Malformed> {
    let bytes = read_bytes(path).map_err(|error| Malformed {
        line: None,
        message: format!("cannot be read: {error}"),
    })?;
    parse(&decode(&bytes)?)
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)? as u64
        > MAX_FILE_BYTES
    {
        return Err(io::Error::other("it is larger than 8MB"));
    }
    Ok(bytes)
}

fn decode(bytes: &[u8]) -> Result<String, Malformed> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    for (line, number) in text.lines().zip(1..) {
        if let Some(message) = stray_text(line) {
            return Err(Malformed {
                line: Some(number),
                message: message.to_owned(),
            });
        }
    }
    Ok(text)
}

/// What is wrong with a line that YAML would misread or refuse in words of its own.
fn stray_text(line: &str) -> Option<&'static str> {
    let code = line.split(" #").next().unwrap_or_default();
    if line.starts_with('#') {
        // A legacy encoding does no harm in a comment.
        None
    } else if code.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        Some("this line is not UTF-8; save the file as UTF-8")
    } else if code.starts_with("```") {
        Some("a Markdown fence is not YAML; remove it")
    } else if code.trim_start_matches([' ', '-']).starts_with('\u{A0}') || code.contains(":\u{A0}")
    {
        Some("a no-break space is not a space in YAML; type the line again")
    } else {
        None
    }
}

fn line_where(text: &str, test: impl Fn(&str) -> bool) -> Option<u64> {
    text.lines()
        .zip(1..)
        .find(|(line, _)| test(line))
        .map(|(_, number)| number)
}

pub(super) fn parse(text: &str) -> Result<Node, Malformed> {
    let options = serde_saphyr::options! {
        // What `off` or `no` means depends on the key, which the normaliser knows.
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // A snippet of the file could show a key.
        with_snippet: false,
    };
    match serde_saphyr::from_str_with_options::<Option<Spanned<Parsed>>>(text, options) {
        Ok(Some(parsed)) => Ok(to_node(parsed, text)),
        Ok(None) => Ok(Node {
            line: None,
            kind: Kind::Null,
        }),
        Err(error) => Err(describe(&error, text)),
    }
}

fn describe(error: &serde_saphyr::Error, text: &str) -> Malformed {
    let line = error.location().map(|location| location.line());
    let tab_indented =
        |line: &str| line.trim_start_matches(' ').starts_with('\t') && !line.trim().is_empty();
    if let Some(tabbed) =
        line_where(text, tab_indented).filter(|tabbed| line.is_none_or(|line| *tabbed <= line + 1))
    {
        return Malformed {
            line: Some(tabbed),
            message: "indented with a tab; YAML allows only spaces".to_owned(),
        };
    }
    let cause = error.render_with_formatter(&UserMessageFormatter);
    let hint =
        if cause.contains("alias") || cause.contains("unknown value") || cause.contains("anchor") {
            "; a pattern that starts with * needs quotes"
        } else if line.is_some()
            && line == line_where(text, |line| line.contains(": [") && line.contains("]:"))
        {
            "; an IPv6 address needs quotes"
        } else {
            ""
        };
    Malformed {
        line,
        message: format!("not valid YAML: {cause}{hint}"),
    }
}

fn to_node(parsed: Spanned<Parsed>, source: &str) -> Node {
    let kind = match parsed.value {
        Parsed::Scalar(Value::Null) => Kind::Null,
        Parsed::Scalar(value) => {
            let span = parsed.defined.span();
            let spelled = match (span.byte_offset(), span.byte_len()) {
                (Some(at), Some(len)) => source.get(at as usize..(at + len) as usize),
                _ => None,
            };
            let spelled = spelled.unwrap_or_default().trim();
            let bare = !spelled.is_empty() && !spelled.starts_with(['"', '\'']);
            let text = match &value {
                // YAML reads a key such as `12e999` as a number too large to hold.
                Value::String(text)
                    if !(bare && text.ends_with(".inf") && !spelled.contains('\n')) =>
                {
                    text.clone()
                }
                _ if bare => spelled.to_owned(),
                other => other.to_string(),
            };
            Kind::Scalar(Scalar { value, text, bare })
        }
        Parsed::List(items) => Kind::List(
            items
                .into_iter()
                .map(|item| to_node(item, source))
                .collect(),
        ),
        Parsed::Map(entries) => {
            let mut nodes = Vec::new();
            for (key, value) in entries {
                let mut node = to_node(value, source);
                node.line = Some(key.defined.line());
                nodes.push((key.value, node));
            }
            Kind::Map(nodes)
        }
    };
    Node {
        line: Some(parsed.referenced.line()),
        kind,
    }
}

enum Parsed {
    Scalar(Value),
    List(Vec<Spanned<Parsed>>),
    Map(Vec<(Spanned<String>, Spanned<Parsed>)>),
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(value.into()))
    }

    fn visit_i128<E>(self, value: i128) -> Result<Parsed, E> {
        Ok(Parsed::Scalar((value as f64).into()))
    }

    fn visit_u128<E>(self, value: u128) -> Result<Parsed, E> {
        Ok(Parsed::Scalar((value as f64).into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Parsed, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Parsed::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(Parsed::Map(entries))
    }
}
