//! The config crate through its public API, on real files.
#![cfg(test)]

mod input;
mod layers;
mod levels;
mod reference;
mod reload;
mod shipped;

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use toolgate_config::{Config, Sources};

/// A config file in a folder of its own.
struct Setup {
    folder: TempDir,
    sources: Sources,
}

impl Setup {
    fn new(yaml: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        let sources = Sources {
            file: Some(folder.path().join("toolgate.yaml")),
            ..Sources::default()
        };
        Self { folder, sources }.file("toolgate.yaml", yaml)
    }

    fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    fn env(mut self, name: &str, value: &str) -> Self {
        self.sources.env.push((name.to_owned(), value.to_owned()));
        self
    }

    #[track_caller]
    fn load(&self) -> Config {
        self.sources.load().unwrap()
    }

    #[track_caller]
    fn refusal(&self) -> String {
        self.sources.load().unwrap_err().to_string()
    }
}

#[track_caller]
fn load(yaml: &str) -> Config {
    Setup::new(yaml).load()
}

#[track_caller]
fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}
