use serde_json::Value as Json;

use super::*;
use crate::store::Conversation;

/// Records as gateways of format `v1` write them. Add to this file; never change what is in it.
const V1: &str = include_str!("v1.json");

fn fixture(name: &str) -> Json {
    serde_json::from_str::<Json>(V1).unwrap()[name].take()
}

fn reply(body: &Json, profile: &str) -> Value {
    Value::Array(
        ["7", &body.to_string(), profile]
            .map(|field| Value::BulkString(field.into()))
            .into(),
    )
}

fn format() -> Format {
    Format::new(&toolgate_config::State::default())
}

/// A new field is compatible. One that is lost, renamed or retyped is not.
#[track_caller]
fn assert_holds(now: &Json, then: &Json, path: &str) {
    match (now, then) {
        (Json::Object(now), Json::Object(then)) => {
            for (name, then) in then {
                assert_holds(now.get(name).expect(name), then, &format!("{path}.{name}"));
            }
        }
        (Json::Array(now), Json::Array(then)) if now.len() == then.len() => {
            now.iter()
                .zip(then)
                .for_each(|(now, then)| assert_holds(now, then, path));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn a_stored_conversation_is_read_and_written_back_whole() {
    let read = format().record(reply(
        &fixture("conversation"),
        &fixture("profile").to_string(),
    ));
    let (body, profile) = record_fields(&read.unwrap().unwrap().value).unwrap();
    assert_holds(
        &parse(&body).unwrap(),
        &fixture("conversation"),
        "conversation",
    );
    assert_holds(&parse(&profile).unwrap(), &fixture("profile"), "profile");
}

#[test]
fn the_other_records_are_read_and_written_back_whole() {
    fn check<T: Serialize + DeserializeOwned>(name: &str) {
        let read = value::<T>(reply(&fixture(name), "")).unwrap().unwrap();
        assert_eq!(read.revision, 7);
        assert_holds(
            &parse(&json(&read.value).unwrap()).unwrap(),
            &fixture(name),
            name,
        );
    }
    check::<Usage>("usage");
    check::<Vec<SeenCatalogue>>("catalogs");
    check::<Ruling>("feedback");
}

#[test]
fn keys_carry_the_prefix_and_the_version() {
    let format = format();
    assert_eq!(
        format.key("usage", &Key([0xab; 32])),
        format!("toolgate:v1:usage:{}", "ab".repeat(32))
    );
    assert_eq!(format.rulings_key(), "toolgate:v1:feedback");
    assert_eq!(
        [None, Some(600)].map(|it| format.totals_key(it)),
        ["toolgate:v1:totals", "toolgate:v1:totals:600"]
    );
}

#[test]
fn equal_profiles_are_parsed_once() {
    let (format, text) = (format(), fixture("profile").to_string());
    let profile = || {
        format
            .record(reply(&fixture("conversation"), &text))
            .unwrap()
            .unwrap()
            .value
            .branches[0]
            .profile
            .clone()
    };
    assert!(Arc::ptr_eq(&profile().unwrap(), &profile().unwrap()));
}

#[test]
fn a_conversation_over_the_limit_is_not_written() {
    let conversation = Conversation {
        sent_last: vec!["x".repeat(MAX_RECORD_BYTES)],
        ..Conversation::default()
    };
    assert!(matches!(
        record_fields(&Record::of(conversation)),
        Err(Unusable::Oversized)
    ));
}
