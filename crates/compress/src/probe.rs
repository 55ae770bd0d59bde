//! `debug_validation`: tries arguments made from a schema on both it and its compressed form.

use serde_json::{Map, Value, json};

use crate::Validator;
use crate::json::{Json, Object};
use crate::references;
use crate::schema::UNIONS;

const MAX_DEPTH: usize = 8;
const MAX_PROBES: usize = 512;
/// How many schemas are visited for one tool, however its references multiply.
const MAX_VISITS: usize = 400;

/// Whether both schemas judge every probe alike. With `may_loosen`, the compressed one may accept
/// more.
pub fn agree(original: &str, compressed: &str, may_loosen: bool) -> bool {
    let (Ok(Json::Object(root)), Ok(_)) = (Json::parse(original), Json::parse(compressed)) else {
        return false;
    };
    let (before, after) = (
        Validator::new(Some(original)),
        Validator::new(Some(compressed)),
    );
    Prober {
        root: &root,
        visits: 0,
    }
    .values(&root, 0)
    .iter()
    .all(|probe| {
        let arguments = probe.to_string();
        let (was, is) = (
            before.check(&arguments).is_ok(),
            after.check(&arguments).is_ok(),
        );
        was == is || (is && may_loosen)
    })
}

struct Prober<'s, 'a> {
    root: &'s Object<'a>,
    visits: usize,
}

impl Prober<'_, '_> {
    /// Values to try for `node`, the one most likely to be valid first.
    fn values(&mut self, node: &Object, depth: usize) -> Vec<Value> {
        self.visits += 1;
        if depth > MAX_DEPTH || self.visits > MAX_VISITS {
            return vec![Value::Null];
        }
        let listed = node.get("enum").map_or(&[][..], Json::items).iter().take(8);
        let stated = ["const", "minimum", "maximum"]
            .into_iter()
            .filter_map(|keyword| node.get(keyword));
        let mut values: Vec<Value> = listed
            .chain(stated)
            .filter_map(|value| serde_json::from_str(&value.to_string()).ok())
            .collect();
        let target = node
            .text("$ref")
            .and_then(|to| references::resolve(self.root, &references::pointer(to)?));
        let branches = UNIONS
            .into_iter()
            .filter_map(|keyword| node.get(keyword))
            .flat_map(Json::items);
        for branch in target
            .into_iter()
            .chain(branches)
            .filter_map(Json::as_object)
            .take(16)
        {
            values.extend(self.values(branch, depth + 1));
        }
        if let Some(properties) = node.object("properties") {
            values.extend(self.objects(properties, depth));
        }
        if let Some(items) = node.object("items") {
            values.extend(
                self.values(items, depth + 1)
                    .into_iter()
                    .map(|item| json!([item])),
            );
        }
        let plain = [
            ("string", json!("text")),
            ("integer", json!(1)),
            ("number", json!(-1.5)),
            ("boolean", json!(true)),
            ("array", json!([])),
            ("object", json!({})),
            ("null", Value::Null),
        ];
        let (own, other): (Vec<_>, Vec<_>) = plain
            .into_iter()
            .partition(|(kind, _)| node.text("type") == Some(kind));
        values.extend(own.into_iter().chain(other).map(|(_, value)| value));
        values.truncate(MAX_PROBES);
        values
    }

    /// A full object, then that object with one property added, missing or changed.
    fn objects(&mut self, properties: &Object, depth: usize) -> Vec<Value> {
        let choices: Vec<(&str, Vec<Value>)> = (properties.iter().take(64))
            .filter_map(|(name, schema)| Some((name, self.values(schema.as_object()?, depth + 1))))
            .collect();
        let full: Map<_, _> = choices
            .iter()
            .filter_map(|(name, values)| Some((name.to_string(), values.first()?.clone())))
            .collect();
        let with = |name: &str, value: Option<&Value>| {
            let mut object = full.clone();
            match value {
                Some(value) => object.insert(name.to_owned(), value.clone()),
                None => object.remove(name),
            };
            Value::Object(object)
        };
        let mut objects = vec![
            Value::Object(full.clone()),
            with("\u{1}unknown", Some(&json!(1))),
        ];
        for (name, values) in &choices {
            objects.push(with(name, None));
            objects.extend(
                values
                    .iter()
                    .skip(1)
                    .take(MAX_PROBES / choices.len())
                    .map(|value| with(name, Some(value))),
            );
        }
        objects
    }
}

#[cfg(test)]
mod tests {
    use super::agree;

    #[test]
    fn notices_a_lost_or_an_added_constraint() {
        let original = r#"{"properties":{"a":{"items":{"properties":{"b":{"type":"string"}},"required":["b"]}}}}"#;
        assert!(agree(original, original, false));
        let looser = original.replace(r#","required":["b"]"#, "");
        assert!(!agree(original, &looser, false));
        assert!(agree(original, &looser, true));
        assert!(!agree(
            original,
            &original.replace("string", "integer"),
            true
        ));
    }
}
