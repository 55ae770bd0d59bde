//! `read_result`, which gives the model back a call that was cleared, from the client's own history.

use toolgate_wire::{History, Json};

use super::lookup::shortened;

pub(super) const PARAMETERS: &str = r#"{"type":"object","properties":{"id":{"type":"string"},"query":{"type":"string"}},"required":["id"]}"#;

pub(super) const DESCRIPTION: &str =
    "Shows a cleared call's arguments and result again. `query` picks a part of a long one.";

/// Most results fit in one part, since each part costs a round.
const PART_BYTES: usize = 64 << 10;
const MIN_PART_BYTES: usize = 256;
const MAX_QUERY_WORDS: usize = 32;

/// The answer to a call. It depends on nothing else, so it need not be stored. `part_bytes` is set
/// where the usual parts would not fit the window.
pub fn read_result(history: &History, arguments: &str, part_bytes: Option<usize>) -> String {
    let arguments = Json::parse(arguments.to_owned()).unwrap_or(Json::literal("{}"));
    let id = arguments.string("id").unwrap_or_default();
    // `call_0#3` is the third call that has had the id `call_0`.
    let by_number = || {
        let (id, number) = id.trim().rsplit_once('#')?;
        history.call_and_result(id, number.parse::<usize>().ok()?.checked_sub(1)?)
    };
    let Some((call, result)) = history.call_and_result(id.trim(), 0).or_else(by_number) else {
        return format!(
            "Error: no call has the id {:?}. Give the id from a cleared result.",
            shortened(&id)
        );
    };
    let mut whole = format!("Arguments of {}: {}\nResult:", call.name, call.text());
    for text in result.iter().flat_map(|result| result.texts()) {
        whole.extend(["\n", &text.as_str().unwrap_or_default()]);
    }
    let parts = parts_of(
        &whole,
        part_bytes
            .unwrap_or(PART_BYTES)
            .clamp(MIN_PART_BYTES, PART_BYTES),
    );
    if parts.len() == 1 {
        return whole;
    }
    let query = arguments
        .get("query")
        .map(|it| it.as_str().unwrap_or_else(|| it.text()).into_owned());
    let part = best_part(&parts, query.as_deref().unwrap_or_default());
    format!(
        "[Part {} of {}. For another, give as `query` its number or words that are in it.]\n{}",
        part + 1,
        parts.len(),
        parts[part]
    )
}

/// Parts end with a line where they can.
fn parts_of(mut text: &str, size: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    while text.len() > size {
        let most = text.floor_char_boundary(size);
        let line_end = text[..most].rfind('\n').filter(|end| *end > size / 2);
        let (part, rest) = text.split_at(line_end.map_or(most, |end| end + 1));
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

/// The part that `query` numbers, or else the first that has all of it, or most of its words.
fn best_part(parts: &[&str], query: &str) -> usize {
    let query = query.trim().to_lowercase();
    let number = query.trim_start_matches("part").trim().parse::<usize>();
    if let Ok(number @ 1..) = number
        && number <= parts.len()
    {
        return number - 1;
    }
    let score = |part: &usize| {
        let text = parts[*part].to_lowercase();
        let words = query.split_whitespace().take(MAX_QUERY_WORDS);
        (
            text.contains(&query),
            words.filter(|word| text.contains(word)).count(),
        )
    };
    (0..parts.len()).rev().max_by_key(score).unwrap_or(0)
}
