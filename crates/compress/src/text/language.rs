//! Tells English, the only language whose cues are known, from text that cannot be judged.

use super::words;

pub fn is_english(text: &str) -> bool {
    if !text.is_ascii() {
        let ascii = text.bytes().filter(u8::is_ascii_alphabetic).count();
        let letters = text.chars().filter(|c| c.is_alphabetic()).count();
        if (letters - ascii) * 50 > ascii {
            return false;
        }
    }
    let foreign = words::spaced(text)
        .filter(|word| word.len() <= 5 && is_foreign(word))
        .count();
    foreign == 0
        || foreign
            <= words::spaced(text)
                .filter(|word| is_english_word(word))
                .count()
}

fn is_english_word(word: &str) -> bool {
    matches!(
        word,
        "the" | "The" | "of" | "to" | "and" | "for" | "is" | "with" | "or"
    )
}

/// Articles and prepositions of the widespread languages that share English's alphabet.
#[rustfmt::skip]
fn is_foreign(word: &str) -> bool {
    matches!(
        word,
        "der" | "die" | "das" | "und" | "nicht" | "ein" | "eine" | "einen" | "mit" | "muss" | "de"
            | "des" | "du" | "le" | "la" | "les" | "un" | "une" | "el" | "los" | "del" | "en"
            | "una" | "para" | "que" | "um" | "uma" | "di" | "il" | "het" | "een" | "van" | "yang"
            | "untuk"
    )
}
