//! Takes the gateway's URLs back out of settings in which a client has saved them.

use std::{fs, io, io::Write, path::Path};

use serde_json::json;

/// Replaces each of our `urls` with the one that it stood for, and changes no other byte.
pub fn restore(file: &Path, urls: &[(String, String)]) -> io::Result<()> {
    if !file.is_file() {
        return Ok(());
    }
    let saved = fs::read_to_string(file)?;
    let mut restored = saved.clone();
    for (ours, theirs) in urls {
        let quoted = json!(theirs).to_string();
        restored = restored.replace(ours, &quoted[1..quoted.len() - 1]);
    }
    if restored == saved {
        return Ok(());
    }
    // A link stays a link, and a failed write leaves the old text.
    let file = file.canonicalize()?;
    let mut copy = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    copy.write_all(restored.as_bytes())?;
    copy.as_file()
        .set_permissions(file.metadata()?.permissions())?;
    copy.persist(file)?;
    Ok(())
}
