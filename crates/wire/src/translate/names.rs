//! Names that are safe for any upstream, in a header and in a log line.

/// The names of what was left out: few, short, and safe in a header or a log line.
#[derive(Clone, Debug, Default)]
pub(crate) struct LeftOut(pub Vec<String>);

impl LeftOut {
    const MAX_NAMES: usize = 16;

    pub(crate) fn add(&mut self, kind: &str) {
        let name: String = kind.chars().take(64).map(name_character).collect();
        let name = if name.is_empty() { "unknown" } else { &name };
        if self.0.len() < Self::MAX_NAMES && !self.0.iter().any(|known| known == name) {
            self.0.push(name.to_owned());
        }
    }
}

/// `character` if a Chat function's name may hold it, else an underscore.
pub(crate) fn name_character(character: char) -> char {
    if character.is_ascii_alphanumeric() || character == '-' {
        character
    } else {
        '_'
    }
}

/// FNV-1a. Names made from it reach clients' histories, so it must never change.
pub(crate) fn hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
