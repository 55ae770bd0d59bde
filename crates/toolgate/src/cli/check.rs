//! `toolgate check`.

use std::path::PathBuf;

use crate::runtime::Engine;

#[derive(clap::Args)]
pub(super) struct Check {
    /// The YAML config
    file: PathBuf,
}

impl Check {
    pub(super) fn run(self) -> anyhow::Result<()> {
        let engine = Engine::new(super::load(&super::sources(Some(self.file.clone())))?, None)?;
        super::print(&format!(
            "{} is valid.\n\n{}\n",
            self.file.display(),
            engine.config.explain().trim_end()
        ))
    }
}
