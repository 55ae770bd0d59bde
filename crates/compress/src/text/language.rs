//! Tells English, the only language whose cues are known, from text that cannot be judged.

pub fn is_english(text: &str) -> bool {
    if !text.is_ascii() {
        let ascii = text.bytes().filter(u8::is_ascii_alphabetic).count();
        let letters = text.chars().filter(|c| c.is_alphabetic()).count();
        if (letters - ascii) * 50 > ascii {
            return false;
        }
    }
    let (mut english, mut foreign) = (0, 0);
    for word in text.split(' ').filter(|word| word.len() <= 5) {
        english += usize::from(matches!(
            word,
            "the" | "The" | "of" | "to" | "and" | "for" | "is" | "with" | "or"
        ));
        foreign += usize::from(is_foreign(word));
    }
    foreign <= english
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
