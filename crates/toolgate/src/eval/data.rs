//! Finds the files to measure, and tells the kind of each from its content.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use toolgate_wire::{Api, Definition, Json};

use super::rows::{CallRow, CommandRow, Kind, Row, SelectionRow, Tools, in_turn};
use crate::{input::read_text, pipeline::read_request, terminal::note};

/// Ends a walk through links that form a circle.
const MAX_FOLDER_DEPTH: usize = 8;

/// Everything that was given to measure.
#[derive(Default)]
pub(super) struct Data {
    pub catalogues: Vec<CatalogueFile>,
    pub selections: Vec<Set<SelectionRow>>,
    pub calls: Vec<Set<CallRow>>,
    pub commands: Vec<Set<CommandRow>>,
}

/// The rows of one file.
pub(super) struct Set<R> {
    pub name: String,
    pub rows: Vec<R>,
}

pub(super) struct CatalogueFile {
    pub name: String,
    pub api: Api,
    pub tools: Json,
}

impl CatalogueFile {
    pub(super) fn parse(name: String, text: &str) -> anyhow::Result<CatalogueFile> {
        let request = read_request(text, Some(""), None)?;
        Ok(CatalogueFile {
            name,
            api: request.api(),
            tools: request.tools().context("it has no tools")?.clone(),
        })
    }

    /// The tools as a client of `api` would send them. Other tools than functions are left as they are.
    pub(super) fn tools_for(&self, api: Api) -> Json {
        if api == self.api {
            return self.tools.clone();
        }
        let convert = |tool: Definition| {
            let Some(function) = tool.function else {
                return tool.raw;
            };
            let parameters = function
                .parameters
                .unwrap_or(Json::literal(r#"{"type":"object"}"#));
            let converted = api.function_tool(
                &tool.name,
                &function.description.unwrap_or_default(),
                parameters,
            );
            match converted.get("function") {
                _ if !function.strict => converted,
                Some(inner) => converted.with("function", inner.with("strict", Json::of(&true))),
                None => converted.with("strict", Json::of(&true)),
            }
        };
        Json::array(
            &Definition::read_all(self.api, &self.tools)
                .into_iter()
                .map(convert)
                .collect::<Vec<_>>(),
        )
    }
}

impl Data {
    pub(super) fn read(
        paths: &[PathBuf],
        catalogues: Option<&Path>,
        limit: Option<usize>,
    ) -> anyhow::Result<Data> {
        const UNKNOWN: &str =
            "it holds neither tools nor rows with `needed`, `possible_answer` or `command`";
        let (mut data, mut named) = (
            Data::default(),
            NamedCatalogues {
                folder: catalogues,
                read: HashMap::new(),
            },
        );
        for path in paths {
            let (mut files, mut is_used) = (Vec::new(), false);
            list(path, 0, &mut files).with_context(|| format!("cannot read {}", path.display()))?;
            for file in files {
                let text = read_text(&file)?;
                let cannot_use = || format!("cannot use {}", file.display());
                if data
                    .add(&file, &text, &mut named, limit)
                    .with_context(cannot_use)?
                {
                    is_used = true;
                } else {
                    ensure!(path.is_dir(), "{}: {UNKNOWN}", cannot_use());
                    note(&format!(
                        "warning: {} is left out: {UNKNOWN}\n",
                        file.display()
                    ));
                }
            }
            ensure!(
                is_used,
                "{} has no .json or .jsonl file to measure",
                path.display()
            );
        }
        Ok(data)
    }

    /// Returns false if the file is of no kind that we know.
    fn add(
        &mut self,
        path: &Path,
        text: &str,
        named: &mut NamedCatalogues,
        limit: Option<usize>,
    ) -> anyhow::Result<bool> {
        let name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let rows = split(text)?;
        let Some(kind) = rows.iter().find_map(Row::kind) else {
            return self.add_catalogue(name, text, &rows);
        };
        match kind {
            Kind::Selection => {
                let read =
                    |row: &Row| SelectionRow::read(row, |catalogue| named.tools(path, catalogue));
                self.selections.push(Set {
                    name,
                    rows: read_rows(&rows, limit, read)?,
                });
            }
            Kind::Call => self.calls.push(Set {
                name,
                rows: read_rows(&rows, limit, CallRow::read)?,
            }),
            Kind::Command => self.commands.push(Set {
                name,
                rows: read_rows(&rows, limit, CommandRow::read)?,
            }),
        }
        Ok(true)
    }

    fn add_catalogue(&mut self, name: String, text: &str, rows: &[Row]) -> anyhow::Result<bool> {
        let is_tool = |json: &Json| {
            json.pick(["function", "name", "type"])
                .iter()
                .any(Option::is_some)
        };
        let holds_tools = |json: &Json| {
            json.get("result")
                .as_ref()
                .unwrap_or(json)
                .get("tools")
                .is_some()
        };
        let catalogue = match rows {
            [only] if holds_tools(&only.json) => CatalogueFile::parse(name, text)?,
            _ if rows.iter().any(|row| is_tool(&row.json)) => {
                CatalogueFile::parse(name, &Json::array(rows.iter().map(|row| &row.json)).text())?
            }
            _ => return Ok(false),
        };
        self.catalogues.push(catalogue);
        Ok(true)
    }
}

/// Reads every row, so that a mistake shows whatever the limit, and keeps `limit` of them.
fn read_rows<R>(
    rows: &[Row],
    limit: Option<usize>,
    mut read: impl FnMut(&Row) -> anyhow::Result<R>,
) -> anyhow::Result<Vec<R>> {
    let read = rows.iter().map(|row| {
        anyhow::Ok((
            row.category(),
            read(row).with_context(|| row.place.clone())?,
        ))
    });
    let read = read.collect::<anyhow::Result<Vec<_>>>()?;
    Ok(in_turn(read)
        .into_iter()
        .take(limit.unwrap_or(usize::MAX))
        .collect())
}

/// `path` itself, or the data files under it in the order of their names.
fn list(path: &Path, depth: usize, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    if !path.is_dir() {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_data = path.is_file()
            && ["json", "jsonl", "ndjson"]
                .iter()
                .any(|known| extension == *known);
        files.extend((depth == 0 || is_data).then(|| path.to_owned()));
    } else if depth < MAX_FOLDER_DEPTH {
        let mut entries = path.read_dir()?.collect::<std::io::Result<Vec<_>>>()?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(std::fs::DirEntry::file_name);
        entries
            .iter()
            .try_for_each(|entry| list(&entry.path(), depth + 1, files))?;
    }
    Ok(())
}

/// The values of a file, be they one a line or spread over several, or else the items of its one array.
fn split(text: &str) -> anyhow::Result<Vec<Row>> {
    let mut values =
        serde_json::Deserializer::from_str(text).into_iter::<&serde_json::value::RawValue>();
    let (mut rows, mut line, mut counted) = (Vec::new(), 1, 0);
    while let Some(value) = values.next() {
        let start = text.len()
            - text
                .get(values.byte_offset()..)
                .unwrap_or_default()
                .trim_start()
                .len();
        let start = value.as_ref().map_or(start, |value| {
            values.byte_offset().saturating_sub(value.get().len())
        });
        line += text
            .get(counted..start)
            .unwrap_or_default()
            .matches('\n')
            .count();
        counted = start;
        let value = value.map_err(|error| {
            anyhow!("line {line}: the value that starts here is not valid JSON: {error}")
        })?;
        rows.push(Row {
            place: format!("line {line}"),
            json: Json::parse(value.get().to_owned())?,
        });
    }
    Ok(match rows.as_slice() {
        [only] if only.json.is_array() => (1..)
            .zip(only.json.items())
            .map(|(number, json)| Row {
                place: format!("item {number}"),
                json,
            })
            .collect(),
        _ => rows,
    })
}

/// The catalogues that selection rows name, each read once.
struct NamedCatalogues<'a> {
    folder: Option<&'a Path>,
    read: HashMap<PathBuf, Tools>,
}

impl NamedCatalogues<'_> {
    fn tools(&mut self, rows: &Path, name: &str) -> anyhow::Result<Tools> {
        let beside = rows.parent().unwrap_or(Path::new(""));
        let usual = || {
            vec![
                beside.join("catalogs"),
                beside.join("..").join("catalogs"),
                beside.to_owned(),
            ]
        };
        let folders = self
            .folder
            .map_or_else(usual, |folder| vec![folder.to_owned()]);
        let mut paths = folders
            .iter()
            .flat_map(|folder| [folder.join(format!("{name}.json")), folder.join(name)]);
        let Some(path) = paths.find(|path| path.is_file() && path != rows) else {
            bail!(
                "there is no catalogue {name:?}; give the folder that holds {name}.json with --catalogs"
            );
        };
        if let Some(known) = self.read.get(&path) {
            return Ok(known.clone());
        }
        let catalogue = CatalogueFile::parse(name.to_owned(), &read_text(&path)?);
        let tools =
            Tools::new(&catalogue.with_context(|| format!("cannot use {}", path.display()))?);
        Ok(self.read.entry(path).or_insert(tools).clone())
    }
}
