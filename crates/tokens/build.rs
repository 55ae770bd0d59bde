//! Writes the `o200k_base` vocabulary as the tables that `src/vocabulary.rs` reads in place.

#[path = "src/slot.rs"]
mod slot;

use std::{error::Error, fs, path::PathBuf};

/// The vocabulary's tokens, less the special ones that no text produces.
const TOKENS: u32 = 199_998;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/slot.rs");
    let source = tiktoken_rs::o200k_base()?;
    let (mut texts, mut starts, mut slots) = (Vec::new(), vec![0], vec![0; slot::COUNT]);
    for rank in 0..TOKENS {
        let text = source.decode_bytes(&[rank])?;
        let (mut place, tag) = slot::home_and_tag(&text);
        while slots[place] != 0 {
            place = (place + 1) % slot::COUNT;
        }
        slots[place] = tag | rank;
        texts.extend(text);
        starts.push(u32::try_from(texts.len())?);
    }

    let folder = PathBuf::from(std::env::var("OUT_DIR")?);
    fs::write(folder.join("texts"), texts)?;
    for (name, numbers) in [("starts", starts), ("slots", slots)] {
        let bytes = Vec::from_iter(numbers.into_iter().flat_map(u32::to_le_bytes));
        fs::write(folder.join(name), bytes)?;
    }
    Ok(())
}
