//! Hashes. They resist collisions, since clients choose what is hashed.

pub type Digest = [u8; 32];

/// A hash of several parts, in which no two lists of parts look alike.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        let length = part.len() as u64;
        hasher.update(&length.to_le_bytes()).update(part);
    }
    hasher.finalize().into()
}

pub fn short_hash(digest: &Digest) -> u64 {
    digest.first_chunk().copied().map_or(0, u64::from_le_bytes)
}
