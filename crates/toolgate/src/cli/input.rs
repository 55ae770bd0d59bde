//! Reads text files as people really save them.

use std::{io::Read, path::Path};

use anyhow::{Context, ensure};

const MAX_BYTES: u64 = 256 << 20;

/// The text of a file, or of stdin for `-`. Windows shells write UTF-16, and its editors a byte order mark.
pub(super) fn read_text(path: &Path) -> anyhow::Result<String> {
    let read = || {
        let source: Box<dyn Read> = if path == "-" {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(path)?)
        };
        let mut bytes = Vec::new();
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_BYTES,
            "it is larger than {} MB",
            MAX_BYTES >> 20
        );
        let utf16 = |unit: fn([u8; 2]) -> u16| {
            String::from_utf16(
                &bytes
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(unit)
                    .collect::<Vec<_>>(),
            )
        };
        let text = match bytes.as_slice() {
            // Without its mark, UTF-16 shows in the zero byte of its first character.
            [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(u16::from_le_bytes)?,
            [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(u16::from_be_bytes)?,
            _ => String::from_utf8(bytes).context("save it as UTF-8")?,
        };
        anyhow::Ok(text.trim_start_matches('\u{feff}').to_owned())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
