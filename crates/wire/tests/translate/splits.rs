//! A translated reply does not depend on how the upstream cut its stream, into chunks or into
//! bytes.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::support::{
    CLIENTS, accumulated, call, chunk, completion, question, reply_to, streamed, value,
};

/// Pieces that could pass for the stream's own syntax, and characters of every length.
const PIECES: [&str; 12] = [
    "a",
    " word",
    "\n\n",
    "\r",
    "\"",
    "\\",
    "é",
    "語",
    "🦀",
    "data: [DONE]",
    "\"},\"x\":\"",
    "\u{1}",
];

fn prose() -> impl Strategy<Value = String> {
    vec(select(&PIECES[..]), 0..8).prop_map(|pieces| pieces.concat())
}

/// Cuts `items` into runs whose lengths cycle through `lengths`.
fn cut<'a, T>(mut items: &'a [T], lengths: &[usize]) -> Vec<&'a [T]> {
    let mut runs = Vec::new();
    for length in lengths.iter().cycle() {
        let Some(run) = items
            .split_off(..items.len().min(*length))
            .filter(|it| !it.is_empty())
        else {
            break;
        };
        runs.push(run);
    }
    runs
}

fn fragments(text: &str, lengths: &[usize]) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    cut(&characters, lengths)
        .into_iter()
        .map(String::from_iter)
        .collect()
}

/// The deltas of a message. The arguments of its calls take turns.
fn deltas(reasoning: &str, text: &str, arguments: &[String], lengths: &[usize]) -> Vec<Value> {
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    for (key, text) in [("reasoning_content", reasoning), ("content", text)] {
        deltas.extend(fragments(text, lengths).iter().map(|it| json!({key: it})));
    }
    let mut later = Vec::new();
    for (index, arguments) in arguments.iter().enumerate() {
        let mut head = call(&format!("c{index}"), "look", "");
        head["index"] = json!(index);
        deltas.push(json!({"tool_calls": [head]}));
        for (turn, piece) in fragments(arguments, lengths).iter().enumerate() {
            let fragment = json!({"index": index, "function": {"arguments": piece}});
            later.push((turn / 3, json!({"tool_calls": [fragment]})));
        }
    }
    later.sort_by_key(|(turn, _)| *turn);
    deltas.extend(later.into_iter().map(|(_, delta)| delta));
    deltas
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_split_gives_the_reply_that_a_whole_body_gives(
        (reasoning, text) in (prose(), prose()),
        arguments in vec(prop_oneof![prose().prop_map(|it| json!({"a": it}).to_string()), prose()], 0..3),
        reason in select(&["stop", "tool_calls", "length"][..]),
        (chunk_lengths, byte_lengths) in (vec(1..9_usize, 1..4), vec(1..200_usize, 1..4)),
        line_end in select(&["\n", "\r\n"][..]),
    ) {
        let calls = arguments.iter().enumerate();
        let calls: Vec<_> = calls.map(|(index, it)| call(&format!("c{index}"), "look", it)).collect();
        let message = json!({"reasoning_content": reasoning, "content": text, "tool_calls": calls});
        let deltas = deltas(&reasoning, &text, &arguments, &chunk_lengths);
        let stream: String = deltas.iter().map(|delta| chunk(delta, None)).collect();
        let stream = stream + ": keep-alive\n\n" + &chunk(&json!({}), Some(reason)) + "data: [DONE]\n\n";
        let stream = stream.replace('\n', line_end).into_bytes();
        for api in CLIENTS {
            let at_once = streamed(api, [&stream[..]]);
            prop_assert_eq!(&streamed(api, cut(&stream, &byte_lengths)), &at_once);
            let (_, whole) = reply_to(api, &question(api, false)).whole(200, &completion(&message, reason));
            prop_assert_eq!(accumulated(api, &at_once), value(&whole));
        }
    }
}
