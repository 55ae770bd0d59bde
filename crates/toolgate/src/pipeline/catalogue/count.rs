//! The tokens of tools, counted so that those of a list add up.

use std::borrow::Cow;

use toolgate_tokens::count_tokens;

pub fn tokens(text: &str) -> u32 {
    u32::try_from(count_tokens(text)).unwrap_or(u32::MAX)
}

/// The tokens that a tool adds to a JSON array. A tokenizer merges the brackets that close one tool
/// with those that open the next, so each is counted up to the next one's first key; the counts
/// then add up to the array's.
pub fn tokens_in_list(json: &str) -> u32 {
    let json = &*without_unicode_escapes(json);
    json.strip_prefix("{\"")
        .map_or_else(|| tokens(json), |rest| tokens(&format!("{rest},{{\"")))
}

/// JSON as a provider reads it. Python escapes every character outside ASCII, and no model is
/// billed for that.
fn without_unicode_escapes(json: &str) -> Cow<'_, str> {
    if !json.contains("\\u") {
        return json.into();
    }
    let (mut plain, mut rest) = (String::with_capacity(json.len()), json);
    let unit = |text: &str| {
        u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16)
            .ok()
            .filter(|unit| *unit >= 0x20)
    };
    while let Some((before, escape)) = rest.find('\\').and_then(|at| rest.split_at_checked(at)) {
        plain.push_str(before);
        let units: Vec<u16> = (0..)
            .map_while(|position| unit(escape.get(6 * position..)?))
            .collect();
        let length = if units.is_empty() {
            escape.ceil_char_boundary(2)
        } else {
            6 * units.len()
        };
        let (read, after) = escape.split_at_checked(length).unwrap_or((escape, ""));
        plain.push_str(&if units.is_empty() {
            read.into()
        } else {
            String::from_utf16_lossy(&units)
        });
        rest = after;
    }
    (plain + rest).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_characters_count_as_the_characters_that_they_are() {
        assert_eq!(
            tokens_in_list(r#"{"a":"\u8aac\u660e \ud83d\ude00"}"#),
            tokens_in_list(r#"{"a":"説明 😀"}"#)
        );
        assert_eq!(
            without_unicode_escapes(r#"\\u00e9 \n \u000a \u00e9"#),
            r#"\\u00e9 \n \u000a é"#
        );
    }
}
