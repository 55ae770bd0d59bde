//! `toolgate init`.

use std::{fs::OpenOptions, io::Write, path::PathBuf};

use anyhow::{Context, ensure};

#[derive(clap::Args)]
pub(super) struct Init {
    /// The server's base URL, such as http://127.0.0.1:8080/v1
    #[arg(long, short, value_name = "URL")]
    upstream: String,
    /// Where to write the config; `-` for stdout
    #[arg(long, short, value_name = "FILE", default_value = "toolgate.yaml")]
    output: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// The environment variable that holds the server's key, if it needs one
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
}

impl Init {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let (path, is_stdout) = (self.output.display(), self.output.as_os_str() == "-");
        ensure!(
            self.force || is_stdout || !self.output.exists(),
            "{path} exists; give --force to replace it, or --output for another file"
        );
        let config = crate::init::config_for(&self.upstream, self.api_key_env.as_deref()).await?;
        if is_stdout {
            return super::print(&config);
        }
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .create_new(!self.force)
            .open(&self.output);
        file.and_then(|mut file| file.write_all(config.as_bytes()))
            .with_context(|| format!("cannot write {path}"))?;
        super::print(&format!(
            "Wrote {path}. Start the gateway with:\n\n  toolgate serve --config {path}\n"
        ))
    }
}
