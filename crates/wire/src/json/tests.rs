use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn open(text: &str) -> Option<Object> {
    Object::parse(&Bytes::copy_from_slice(text.as_bytes()), |_, _| None)
}

#[test]
fn an_edit_leaves_every_other_byte_alone() {
    let text = r#"{ "b" : 1e3, "a":[ 18446744073709551617,"\ud83d" ] ,"b":"\u00e9", "x": 1 }"#;
    let mut object = open(text).unwrap();
    assert_eq!(object.to_json().text(), text);
    object.set("x", Json::of(&2));
    assert_eq!(
        object.to_json().text(),
        text.replace("\"x\": 1", "\"x\": 2")
    );
}

#[test]
fn the_last_duplicate_counts_and_setting_it_removes_the_others() {
    let json = Json::parse(r#"{"a":1,"b":null,"\u0061":2}"#).unwrap();
    assert_eq!(json.get("a").and_then(|a| a.as_u64()), Some(2));
    assert_eq!(json.get("b"), None);
    assert_eq!(
        json.with("a", Json::of(&3)).text(),
        r#"{"b":null,"\u0061":3}"#
    );
}

#[test]
fn a_known_value_is_not_read_again() {
    let text = Bytes::from(r#"{"tools": [not read], "n":1}"#);
    let object = Object::parse(&text, |_, rest| {
        rest.starts_with(b"[not read]").then_some(10)
    })
    .unwrap();
    assert_eq!(object.get("n").and_then(Json::as_u64), Some(1));
}

#[test]
fn a_history_is_valid_exactly_where_it_is_valid_json() {
    for list in [
        "[]",
        "[ {} ,\n1 ]",
        "[{},]",
        "[,]",
        "[{} {}]",
        "[{}",
        "[1x]",
        "[{\"a\"}]",
        "7",
    ] {
        let body = format!(r#"{{"messages":{list}}}"#);
        let expected = serde_json::from_str::<serde_json::Value>(&body).ok();
        let expected = expected.map(|it| it["messages"].as_array().map_or(0, Vec::len));
        let request = crate::Request::parse(crate::Api::Chat, body.into(), |_| None);
        assert_eq!(
            request.ok().map(|it| it.history().entries().len()),
            expected,
            "{list}"
        );
    }
}

#[test]
fn fragments_join_across_a_surrogate_pair() {
    let mut text = Growing::default();
    text.push(&Json::literal(r#""a\ud83d""#));
    text.push(&Json::literal(r#""\ude00""#));
    assert_eq!(text.decoded(), "a😀");
}

#[test]
fn lone_surrogates_and_any_depth_are_read_past() {
    let deep = format!("{}{}", "[".repeat(1000), "]".repeat(1000));
    let text = format!(r#"{{"\udc00":["\ud83d"],"deep":{deep},"last":[1,2,3]}}"#);
    let json = open(&text).unwrap().to_json();
    assert_eq!(json.get("last").unwrap().items().count(), 3);
    assert_eq!(Shape::of(text.as_bytes()).longest_list, 3);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_document_is_accepted_exactly_when_serde_json_accepts_it(
        parts in prop::collection::vec(prop::sample::select(vec![
            "\"a\":1", "\"a\":1", ",", ",", "\"b\":[", "]", "\"c\":{", "}", " ", "\"", "\\", "-", "e", "null", ":", "\"\\q\":0",
        ]), 0..7),
    ) {
        let text = format!("{{{}}}", parts.concat());
        prop_assert_eq!(open(&text).is_some(), serde_json::from_str::<&RawValue>(&text).is_ok(), "{}", text);
        let unchecked = Json::unchecked(text.into());
        prop_assert!(unchecked.edit().members().all(|(_, value)| !value.bytes().is_empty()));
    }
}

#[test]
fn a_string_that_grows_past_a_part_is_whole() {
    let (mut growing, long) = (Growing::default(), "a".repeat(PART_BYTES) + "b");
    growing.push(&Json::of(&long));
    assert!(!growing.is_empty());
    growing.push(&Json::of("c"));
    assert!(growing.ends_with(b"abc") && !growing.ends_with(b"ac"));
    assert!(growing.decoded() == long + "c");
}
