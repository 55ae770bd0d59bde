//! Reads the files that a command is given.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, ensure};

const MAX_BYTES: u64 = 256 << 20;

/// The text of a file, or of stdin for `-`.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn read(path: &Path) -> anyhow::Result<String> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "it is larger than {} MB",
        MAX_BYTES >> 20
    );
    Ok(decode(&bytes).context("save it as UTF-8")?.into_owned())
}

/// UTF-8, or what a byte order mark announces; `None` if the bytes are not that.
pub fn decode(bytes: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed && !text.contains('\0')).then_some(text)
}
