use super::*;
use crate::store::{
    conversation::Layout,
    format::{self, Parsed, Queries},
};

/// Entries of the first release with every field set. Never change this file.
const V1: &str = include_str!("v1.json");

const KEY: Key = Key([0xab; 32]);

fn fixture(name: &str) -> Value {
    serde_json::from_str::<Value>(V1).unwrap()[name].take()
}

fn migrated(name: &Name, body: &Value, profile: &str) -> Option<Entry> {
    let fields = ["7", &body.to_string(), profile].map(|it| redis::Value::BulkString(it.into()));
    entry(name, redis::Value::Array(fields.into()))
}

/// The conversation in `body`, once it has been migrated, stored and read again.
fn conversation_in(body: &Value, profile: &Value) -> Arc<Conversation> {
    let name = Name::Record(RecordKey::Conversation(KEY));
    let entry = migrated(&name, body, &profile.to_string()).unwrap();
    let mut parts = entry.parts(KEY);
    for (name, part) in &mut parts {
        let (body, _) = format::encode(part, KEY, Queries::Kept).unwrap();
        let Some(Parsed::Whole(read)) = format::parse(name, &body) else {
            panic!("{name:?} is unreadable")
        };
        *part = read;
    }
    let (body, _) = format::encode(&entry, KEY, Queries::Kept).unwrap();
    let Some(Parsed::Record(record)) = format::parse(&name, &body) else {
        panic!("the record is unreadable")
    };
    record.with_parts(&parts).branches.pop().unwrap()
}

/// A new field is compatible. One that is lost or retyped is not.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (name, then) in then {
                let name = if name == "anchor" { "turn_hash" } else { name };
                assert_holds(now.get(name).expect(name), then, &format!("{path}.{name}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter()
                .zip(then)
                .for_each(|(now, then)| assert_holds(now, then, path));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn a_conversation_of_the_first_release_is_kept_whole() {
    let mut old = fixture("conversation");
    let new = conversation_in(&old, &fixture("profile"));
    assert!(new.opening.layout == Layout::Listed);
    assert_holds(&json!(new.profile), &fixture("profile"), "profile");

    let first_call = take(&mut old["exchanges"][0], "first_call");
    assert_eq!(Some(json!(new.hidden[0].reply_id.first_call)), first_call);
    let moved = [
        ("roster", json!(new.tools)),
        ("turns", json!(new.turns)),
        ("exchanges", json!(new.hidden)),
        ("past", json!(new.stored_history)),
    ];
    for (name, now) in moved {
        assert_holds(&now, &take(&mut old, name).unwrap(), name);
    }
    take(&mut old, "profile");
    assert_holds(&json!(new), &old, "conversation");
}

#[test]
fn what_the_second_release_added_is_read_under_its_new_name() {
    let mut old = fixture("conversation");
    old["opening"] = json!({"layout": "released", "system_tokens": 9});
    old["position"] = json!({"trail": [4, 5], "next": 6});
    old["quirks"] = json!([
        "short_descriptions",
        "no_open_objects",
        "no_unlisted_calls",
        "no_late_definitions"
    ]);
    old["first_reply"] = json!({"first_call": null, "last_words": "Farewell."});
    let mut profile = fixture("profile");
    profile["native_late_tools"] = true.into();
    let new = conversation_in(&old, &profile);
    assert_eq!(json!(new.profile)["late_tools"], "native");
    assert!(new.opening.layout == Layout::Listed && new.opening.system_tokens == 9);
    assert_eq!(new.position.steps(), [4, 5, 6]);
    assert_eq!(json!(new.remedies), old["quirks"]);
    assert!(new.first_reply == Some(ReplyId::new(None, "Farewell.")));
}

#[test]
fn callers_and_rulings_are_kept_whole() {
    let (caller, upstream) = (KEY, KEY);
    let Some(Entry::Usage(usage)) =
        migrated(&Name::Usage { caller, upstream }, &fixture("usage"), "")
    else {
        panic!("no usage")
    };
    assert_eq!((json!(usage.counts), usage.calls), (fixture("usage"), 7));

    let Some(Entry::Catalogues(seen)) = migrated(&Name::Catalogues(KEY), &fixture("catalogs"), "")
    else {
        panic!("no catalogues")
    };
    let (seen, old) = (&seen.0[0].1, &fixture("catalogs")[0]);
    assert_eq!(
        [&json!(seen.tools), &json!(seen.volatile)],
        [&old["roster"], &old["volatile"]]
    );

    let (group, text) = ("default".into(), fixture("feedback").to_string());
    let reply = redis::Value::BulkString(text.into());
    let Some(Entry::Ruling(ruling)) = entry(&Name::Ruling { group, upstream }, reply) else {
        panic!("no ruling")
    };
    assert_holds(&json!(ruling), &fixture("feedback"), "feedback");
}

#[test]
fn nonsense_under_an_old_key_is_no_entry() {
    let name = Name::Record(RecordKey::Opening(KEY));
    for body in [
        json!([1, 2]),
        json!("text"),
        json!({"bookmark": 3}),
        json!({"bookmark": {"home": [1]}}),
        json!({"exchanges": [7], "first_reply": []}),
        json!({"rivals": [null], "position": 1}),
    ] {
        assert!(migrated(&name, &body, "{").is_none(), "{body}");
    }
}
