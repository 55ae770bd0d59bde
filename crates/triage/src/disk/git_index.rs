//! The files that a repository tracks. `git` is not run, since a repository's config can make it
//! run anything.

use std::fs;
use std::path::{Path, PathBuf};

const MAX_INDEX_BYTES: u64 = 64 << 20;
/// An entry's times, mode, size and SHA-1, which its flags follow.
const STAT_BYTES: usize = 60;
const HAS_MORE_FLAGS: u8 = 0x40;

/// `None` outside a repository, or for an index of another version than the usual two.
pub(super) fn files(inside: &Path) -> Option<Vec<PathBuf>> {
    let top = inside.ancestors().find(|it| it.join(".git").exists())?;
    let mut git = top.join(".git");
    if git.is_file() {
        git = top.join(
            read(&git)
                .and_then(|it| String::from_utf8(it).ok())?
                .strip_prefix("gitdir:")?
                .trim(),
        );
    }
    let index = read(&git.join("index"))?;
    let ([b'D', b'I', b'R', b'C', 0, 0, 0, 2 | 3, count @ ..], mut rest) =
        index.split_first_chunk::<12>()?
    else {
        return None;
    };
    let mut files = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = if rest.get(STAT_BYTES)? & HAS_MORE_FLAGS == 0 {
            2
        } else {
            4
        };
        let name = rest
            .get(STAT_BYTES + flags..)?
            .split(|byte| *byte == 0)
            .next()?;
        files.push(top.join(&*String::from_utf8_lossy(name)));
        rest = rest.get((STAT_BYTES + flags + name.len() + 1).next_multiple_of(8)..)?;
    }
    Some(files)
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let is_small = path
        .metadata()
        .is_ok_and(|it| it.is_file() && it.len() <= MAX_INDEX_BYTES);
    is_small.then(|| fs::read(path).ok())?
}
