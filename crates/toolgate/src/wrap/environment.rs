//! What a client would find when it starts: its variables, its folder and its files. Nothing here
//! writes.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use serde_json::Value;

/// Far more than any client's settings, or opencode's catalogue of models.
const MAX_FILE_BYTES: u64 = 256 << 20;

pub type Variables = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub struct Environment {
    pub variables: Variables,
    pub folder: PathBuf,
    pub home: PathBuf,
}

impl Environment {
    pub fn current() -> anyhow::Result<Environment> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Ok(Environment {
            variables: std::env::vars_os().filter_map(text).collect(),
            folder: std::env::current_dir().context("cannot tell the current folder")?,
            home: std::env::home_dir().unwrap_or_default(),
        })
    }

    /// An empty variable is unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(name).map(|value| value.trim());
        value.filter(|value| !value.is_empty())
    }

    /// The first of these that is set, with its value.
    pub fn first_set<'a>(&self, names: &[&'a str]) -> Option<(&'a str, &str)> {
        names
            .iter()
            .find_map(|name| Some((*name, self.variable(name)?)))
    }

    pub fn is_on(&self, name: &str) -> bool {
        let value = self.variable(name).unwrap_or_default().to_lowercase();
        matches!(value.as_str(), "1" | "true" | "yes" | "on")
    }

    /// The path in a variable, or else `usual` under the home folder.
    pub fn place(&self, name: &str, usual: &str) -> PathBuf {
        self.variable(name)
            .map_or(self.home.join(usual), |path| self.locate(path))
    }

    pub fn locate(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(rest) => self.home.join(rest),
            None => self.folder.join(path),
        }
    }

    pub fn repository(&self) -> Option<&Path> {
        self.folder.ancestors().find(|it| it.join(".git").exists())
    }
}

/// Where an administrator's files are on this system.
pub fn system_folder(linux: &str, macos: &str, windows: &str) -> PathBuf {
    match std::env::consts::OS {
        "macos" => macos.into(),
        "windows" => windows.into(),
        _ => linux.into(),
    }
}

/// The text of a file, which is empty if there is none.
pub fn read(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    // Opening a pipe would wait for a writer.
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .to_owned())
}

/// JSON that may have comments. An empty text is `null`.
pub fn parse_json(text: &str) -> anyhow::Result<Value> {
    let strict = serde_json::from_str(text);
    Ok(strict.or_else(|_| jsonc_parser::parse_to_serde_value(text, &Default::default()))?)
}

pub fn read_json(path: &Path) -> anyhow::Result<Value> {
    parse_json(&read(path)?).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_toml(path: &Path) -> anyhow::Result<Value> {
    // The whole error quotes the line, which may hold a key.
    toml::from_str(&read(path)?)
        .map_err(|error| anyhow!("cannot read {}: {}", path.display(), error.message()))
}

/// The variables of a `.env` file. A line that cannot be read is passed over, as loaders do.
pub fn read_dotenv(path: &Path) -> Variables {
    let text = read(path).unwrap_or_default();
    let lines = text
        .lines()
        .flat_map(|line| dotenvy::from_read_iter(line.as_bytes()));
    lines.flatten().collect()
}

/// The variables in a settings file's `env`.
pub fn variables_in(settings: &Value) -> Variables {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let set = members(&settings["env"]).filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| (name.clone(), text(value)))
        .collect()
}

/// An object's members, and none for anything else.
pub fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// A string that is not empty.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Lays `over` on `base`: objects key by key, and anything else whole.
pub fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}
