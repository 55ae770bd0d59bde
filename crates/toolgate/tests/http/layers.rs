//! The binary's imports follow the flow of a request.

use std::{fs, path::Path};

use regex::Regex;

const INNER: &str = "store upstream pipeline rounds telemetry runtime input terminal";

/// What every module may use.
const BASE: [&str; 2] = ["cache", "clock"];

/// Each top-level module, and those that it may use. A module uses only earlier ones.
const LAYERS: [(&str, &[&str]); 19] = [
    ("input", &[]),
    ("terminal", &[]),
    ("store", &[]),
    ("upstream", &[]),
    ("probe", &["upstream"]),
    ("pipeline", &["store"]),
    ("rounds", &["store upstream probe pipeline"]),
    ("telemetry", &["store pipeline rounds"]),
    ("runtime", &["store upstream pipeline rounds telemetry"]),
    ("server", &[INNER]),
    ("admin", &[INNER]),
    ("listeners", &["runtime server"]),
    ("serve", &[INNER, "server admin listeners"]),
    ("init", &["upstream probe"]),
    ("doctor", &[INNER, "server listeners probe"]),
    ("report", &[INNER]),
    ("wrap", &[INNER, "server admin listeners probe report"]),
    ("eval", &[INNER, "server"]),
    ("cli", &[INNER, "serve init doctor report wrap eval"]),
];

/// The top-level modules that `source` names, `depth` folders down from the crate's root.
fn imports(source: &str, depth: usize) -> Vec<String> {
    let root = format!(r"\b(?:crate::|(?:super::){{{}}})", depth + 1);
    let paths = Regex::new(&format!(r"{root}(\w+|\{{[^;]*\}};)")).unwrap();
    let nested = Regex::new(r"::\{[^{}]*\}").unwrap();
    let mut modules = Vec::new();
    for path in paths.captures_iter(source) {
        let mut list = path[1].to_owned();
        while nested.is_match(&list) {
            list = nested.replace_all(&list, "").into_owned();
        }
        for item in list.trim_matches(['{', '}', ';']).split(',') {
            modules.extend(item.trim().split("::").next().map(str::to_owned));
        }
    }
    modules.retain(|name| LAYERS.iter().any(|(known, _)| known == name));
    modules
}

fn faults(path: &Path, module: &str, depth: usize) -> Vec<String> {
    if path.is_dir() {
        let entries = fs::read_dir(path)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        return entries
            .flat_map(|entry| faults(&entry, module, depth + 1))
            .collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return Vec::new();
    }
    let mut layers = BASE.map(|name| (name, &[][..])).into_iter().chain(LAYERS);
    let layer = layers.find(|(name, _)| *name == module);
    let (_, allowed) = layer.unwrap_or_else(|| panic!("{module} has no place in LAYERS"));
    let allowed = allowed.join(" ");
    let mut used = imports(&fs::read_to_string(path).unwrap(), depth);
    used.retain(|name| name != module && !allowed.split(' ').any(|it| it == name));
    used.iter()
        .map(|name| format!("{} uses {name}", path.display()))
        .collect()
}

#[test]
fn no_module_imports_against_the_flow() {
    for (position, (name, allowed)) in LAYERS.iter().enumerate() {
        for used in allowed.join(" ").split_whitespace() {
            assert!(
                LAYERS[..position].iter().any(|it| it.0 == used),
                "{name} and {used}"
            );
        }
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        if module != "main" {
            found.extend(faults(&path, module, 0));
        }
    }
    assert_eq!(found, Vec::<String>::new());
}

#[test]
fn imports_are_found_in_every_spelling() {
    let source = "use crate::{\n store::{Key, shared::{A, admin}},\n rounds,\n};\n\
                  fn f() { crate::cli::run(); super::super::eval::run(); super::input::f() }";
    assert_eq!(imports(source, 1), ["store", "rounds", "cli", "eval"]);
}
