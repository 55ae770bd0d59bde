//! Finds the files to measure, and tells the kind of each from its content.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use toolgate_wire::Json;

use super::catalogue_file::CatalogueFile;
use super::rows::{CallRow, CommandRow, Kind, Row, SelectionRow, Tools};
use crate::{input::read_text, terminal::note};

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

impl Data {
    pub(super) fn read(
        paths: &[PathBuf],
        catalogues: Option<&Path>,
        limit: Option<usize>,
    ) -> anyhow::Result<Data> {
        const UNKNOWN: &str =
            "it holds neither tools nor rows with `needed`, `possible_answer` or `command`";
        let mut data = Data::default();
        let mut named = NamedCatalogues {
            folder: catalogues,
            read: HashMap::new(),
        };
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
                self.selections.push(read_set(name, &rows, limit, read)?);
            }
            Kind::Call => self
                .calls
                .push(read_set(name, &rows, limit, CallRow::read)?),
            Kind::Command => self
                .commands
                .push(read_set(name, &rows, limit, CommandRow::read)?),
        }
        Ok(true)
    }

    fn add_catalogue(&mut self, name: String, text: &str, rows: &[Row]) -> anyhow::Result<bool> {
        let catalogue = match rows {
            [only] if holds_tools(&only.json) => CatalogueFile::parse(name, text)?,
            _ if rows.iter().any(is_tool) => {
                CatalogueFile::parse(name, &Json::array(rows.iter().map(|row| &row.json)).text())?
            }
            _ => return Ok(false),
        };
        self.catalogues.push(catalogue);
        Ok(true)
    }
}

fn is_tool(row: &Row) -> bool {
    !matches!(
        row.json.pick(["function", "name", "type"]),
        [None, None, None]
    )
}

/// Whether this is a request, or an MCP server's list.
fn holds_tools(json: &Json) -> bool {
    json.get("result")
        .as_ref()
        .unwrap_or(json)
        .get("tools")
        .is_some()
}

/// Reads every row, so that a mistake shows whatever the limit, and keeps `limit` of them.
/// Categories take turns, so that the first few rows are a fair sample.
fn read_set<R>(
    name: String,
    rows: &[Row],
    limit: Option<usize>,
    mut read: impl FnMut(&Row) -> anyhow::Result<R>,
) -> anyhow::Result<Set<R>> {
    let mut turns: HashMap<_, usize> = HashMap::new();
    let mut ranked = Vec::new();
    for row in rows {
        let turn = turns.entry(row.category()).or_default();
        *turn += 1;
        ranked.push((*turn, read(row).with_context(|| row.place.clone())?));
    }
    ranked.sort_by_key(|(turn, _)| *turn);
    ranked.truncate(limit.unwrap_or(usize::MAX));
    let rows = ranked.into_iter().map(|(_, row)| row).collect();
    Ok(Set { name, rows })
}

/// `path` itself, or the data files under it in the order of their names.
fn list(path: &Path, depth: usize, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    if !path.is_dir() {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_data = matches!(extension.to_str(), Some("json" | "jsonl" | "ndjson"));
        if depth == 0 || (is_data && path.is_file()) {
            files.push(path.to_owned());
        }
    } else if depth < MAX_FOLDER_DEPTH {
        let mut entries = path.read_dir()?.collect::<std::io::Result<Vec<_>>>()?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(std::fs::DirEntry::file_name);
        for entry in entries {
            list(&entry.path(), depth + 1, files)?;
        }
    }
    Ok(())
}

/// The values of a file, be they one a line or spread over several, or else the items of its one
/// array.
fn split(text: &str) -> anyhow::Result<Vec<Row>> {
    let mut values =
        serde_json::Deserializer::from_str(text).into_iter::<&serde_json::value::RawValue>();
    let (mut rows, mut line, mut counted) = (Vec::new(), 1, 0);
    while let Some(value) = values.next() {
        // The offset is the end of a value that was read, and the start of one that was not.
        let length = value.as_ref().map_or(0, |value| value.get().len());
        let start = values.byte_offset().saturating_sub(length);
        line += text
            .get(counted..start)
            .unwrap_or_default()
            .matches('\n')
            .count();
        counted = start;
        let value = value.with_context(|| {
            format!("line {line}: the value that starts here is not valid JSON")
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
        let folders = match self.folder {
            Some(folder) => vec![folder.to_owned()],
            None => vec![
                beside.join("catalogs"),
                beside.join("../catalogs"),
                beside.to_owned(),
            ],
        };
        let mut paths = folders
            .iter()
            .flat_map(|folder| [folder.join(format!("{name}.json")), folder.join(name)]);
        let Some(path) = paths.find(|path| path.is_file() && path != rows) else {
            bail!(
                "there is no catalogue {name:?}; give the folder that holds {name}.json with \
                 --catalogs"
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
