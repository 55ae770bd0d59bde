//! The example configs load, and the files generated from the types are current.

use std::path::PathBuf;

use toolgate_config::{Sources, schema};

use crate::{in_checkout, reference};

#[test]
fn every_example_loads_without_a_warning() {
    let variables = [
        "CLIENT_KEYS",
        "ADMIN_TOKEN",
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
    ];
    let env = variables
        .map(|name| (name.to_owned(), "secret".to_owned()))
        .to_vec();
    let files = std::fs::read_dir(in_checkout("config"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let is_example = |name: &str| name.ends_with(".yaml") && !name.ends_with(".overrides.yaml");
    let examples: Vec<_> = files
        .filter(|path| is_example(&path.to_string_lossy()))
        .collect();
    assert!(!examples.is_empty());
    for file in examples {
        let config = Sources {
            file: Some(file),
            env: env.clone(),
            ..Sources::default()
        }
        .load()
        .unwrap();
        assert_eq!(config.warnings, [""; 0]);
    }
}

#[test]
fn the_schema_and_the_reference_are_current() {
    let schema = schema();
    let generated = [
        ("config/toolgate.schema.json", format!("{schema:#}\n")),
        ("docs/config-reference.md", reference::page(&schema)),
    ];
    for (name, text) in generated {
        if std::env::var_os("TOOLGATE_TEST_REGENERATE").is_some() {
            std::fs::write(in_checkout(name), &text).unwrap();
        }
        let saved = std::fs::read_to_string(in_checkout(name))
            .unwrap()
            .replace("\r\n", "\n");
        assert!(
            saved == text,
            "{name} is stale: run `{}`",
            reference::COMMAND
        );
    }
}

#[test]
#[ignore = "needs the folder in TOOLGATE_TEST_SHARED"]
fn files_written_for_other_tools_load_as_they_are() {
    let folder = PathBuf::from(std::env::var_os("TOOLGATE_TEST_SHARED").unwrap()).join("spec");
    let load = |name| {
        Sources {
            file: Some(folder.join(name)),
            ..Sources::default()
        }
        .load()
        .unwrap()
    };
    assert_eq!(load("tool_compression.yaml").warnings, [""; 0]);
    let routed = load("toolRouting.yaml");
    assert_eq!(
        (routed.routing.groups.0.len(), routed.warnings.len()),
        (4, 1)
    );
}
