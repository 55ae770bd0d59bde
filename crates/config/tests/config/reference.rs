//! Writes the reference page from the schema: one table for each block.

use serde_json::Value;

pub const COMMAND: &str = "TOOLGATE_TEST_REGENERATE=1 cargo test -p toolgate-config";

/// A default longer than this goes below its table.
const LONGEST_CELL: usize = 100;

pub fn page(schema: &Value) -> String {
    let text = format!(
        "# Config reference\n\n\
         Every key is optional, unless its entry says otherwise. \
         [configuration.md](configuration.md) explains layers,\n\
         levels and how to write values. This page is generated from the config types by\n\
         `{COMMAND}`.\n"
    );
    let mut page = Page {
        schema,
        text,
        written: Vec::new(),
    };
    page.blocks_in(schema, "");
    page.text
}

struct Page<'a> {
    schema: &'a Value,
    text: String,
    /// Each block that has a section, with its path.
    written: Vec<(&'a Value, String)>,
}

impl<'a> Page<'a> {
    fn forms(&self, shape: &'a Value) -> Vec<&'a Value> {
        if let Some(target) = shape["$ref"].as_str() {
            return self.forms(self.schema.pointer(&target[1..]).unwrap());
        }
        match shape["anyOf"].as_array().or(shape["oneOf"].as_array()) {
            Some(forms) => forms.iter().flat_map(|form| self.forms(form)).collect(),
            None => vec![shape],
        }
    }

    /// The block of known keys at a key, or under each name there.
    fn block_at(&self, shape: &'a Value, path: &str) -> Option<(&'a Value, String)> {
        self.forms(shape)
            .into_iter()
            .find_map(|form| match &form["additionalProperties"] {
                entries @ Value::Object(_) => self.block_at(entries, &format!("{path}.NAME")),
                _ => form.get("properties").map(|_| (form, path.to_owned())),
            })
    }

    fn blocks_in(&mut self, block: &'a Value, parent: &str) {
        for (key, shape) in keys(block) {
            // Its keys are those of the block around it.
            if key == "model_group_overrides" {
                continue;
            }
            let Some((inner, path)) =
                self.block_at(shape, format!("{parent}.{key}").trim_start_matches('.'))
            else {
                continue;
            };
            let heading = if parent.is_empty() { "##" } else { "###" };
            self.text += &format!("\n{heading} `{path}`\n\n{}\n\n", description(shape));
            if let Some((_, first)) = self
                .written
                .iter()
                .find(|(known, _)| std::ptr::eq(*known, inner))
            {
                self.text += &format!("It has the keys of `{first}`.\n");
                continue;
            }
            self.written.push((inner, path.clone()));
            self.table(inner);
            self.blocks_in(inner, &path);
        }
    }

    fn table(&mut self, block: &'a Value) {
        self.text += "| Key | Type | Default | Meaning |\n|---|---|---|---|\n";
        let mut below = String::new();
        for (key, shape) in keys(block) {
            let mut default = match &shape["default"] {
                _ if block["required"]
                    .as_array()
                    .is_some_and(|all| all.contains(&key.as_str().into())) =>
                {
                    "required".to_owned()
                }
                Value::Null | Value::Object(_) => String::new(),
                Value::String(text) if text.is_empty() => String::new(),
                Value::Array(items) => items.iter().map(code).collect::<Vec<_>>().join(", "),
                other => code(other),
            };
            if default.len() > LONGEST_CELL {
                below += &format!("\nThe default of `{key}`: {default}.\n");
                default = "see below".to_owned();
            }
            let choices = self
                .forms(shape)
                .into_iter()
                .filter(|form| form["const"].is_string());
            let choices: String = choices
                .map(|form| format!("<br>{}: {}", code(&form["const"]), description(form)))
                .collect();
            let cells = [
                format!("`{key}`"),
                self.kind(shape),
                default,
                description(shape) + &choices,
            ];
            self.text += &format!(
                "| {} |\n",
                cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
            );
        }
        self.text += &below;
    }

    fn kind(&self, shape: &'a Value) -> String {
        let mut kinds: Vec<String> = self
            .forms(shape)
            .into_iter()
            .filter_map(kind_of_form)
            .collect();
        kinds.dedup();
        kinds.join(" or ")
    }
}

/// A block's keys, less the other spellings of them.
fn keys(block: &Value) -> impl Iterator<Item = (&String, &Value)> {
    block["properties"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(key, _)| !key.contains(char::is_uppercase))
}

fn kind_of_form(form: &Value) -> Option<String> {
    let types: Vec<_> = form["type"]
        .as_array()
        .map_or(vec![&form["type"]], |all| all.iter().collect());
    let kind = match (form["format"].as_str(), types[0].as_str()?) {
        (_, "null") => return None,
        _ if form["const"].is_string() => "choice",
        (Some("size"), _) => "size",
        (Some("address"), _) => "address",
        (Some("base-url"), _) => "URL",
        (_, "string") if types.contains(&&"number".into()) => "duration",
        (_, "string") => "text",
        (_, "array") if form["items"]["format"] == "glob" => "globs",
        (_, "array") => "list",
        (_, "object") if types.contains(&&"array".into()) => "block or list",
        (_, "object") => "block",
        (_, other) => other,
    };
    let range = form
        .get("minimum")
        .zip(form.get("maximum"))
        .map(|(least, most)| format!(", {least} to {most}"));
    Some(format!("{kind}{}", range.unwrap_or_default()))
}

fn description(shape: &Value) -> String {
    shape["description"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', " ")
}

fn code(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| format!("`{value}`"), |text| format!("`{text}`"))
}
