//! The order of tools, and cache markers.

use serde_json::{Value, json};

use super::Rig;
use crate::support::{Api, Conversation, assert_extends, tools};

fn named(names: &str) -> Vec<Value> {
    names
        .split(' ')
        .map(|name| tools::described(name, "Does it.", "id"))
        .collect()
}

#[tokio::test]
async fn a_catalogue_gives_the_same_bytes_in_any_order_and_after_a_restart() {
    let (mut rig, mut tools, mut random) = (
        Rig::start("").await,
        tools::many(30),
        fastrand::Rng::with_seed(7),
    );
    let mut first = Vec::new();
    for round in 0..4 {
        let mut bodies = Vec::new();
        for api in Api::ALL {
            bodies.push(
                rig.turn(&mut Conversation::new(api, tools.clone()))
                    .await
                    .body,
            );
        }
        if round == 0 {
            first.clone_from(&bodies);
        } else if round == 2 {
            rig.gateway.restart_afresh().await;
        }
        assert_eq!(bodies, first);
        random.shuffle(&mut tools);
    }
}

#[tokio::test]
async fn only_the_cache_order_stage_reorders_and_never_in_mid_conversation() {
    let rig = Rig::start("").await;
    for (keys, order) in [
        ("level: low", ["zip", "add"]),
        ("cache_placement: false", ["zip", "add"]),
        ("", ["add", "zip"]),
    ] {
        rig.set(keys).await;
        let mut chat = Conversation::new(Api::Chat, named("zip add"));
        let first = rig.turn(&mut chat).await;
        assert_eq!(first.tool_names(), order, "{keys}");
        assert_extends(&first, &rig.turn(&mut chat).await);
    }
}

#[tokio::test]
async fn tools_that_change_or_join_go_last() {
    let rig = Rig::start("").await;
    let mut chat = Conversation::new(Api::Chat, named("b c d")).system("First.");
    rig.turn(&mut chat).await;
    chat.tools[0] = tools::described("b", "Does it at noon.", "id");
    let changed = rig.turn(&mut chat).await;
    assert_eq!(changed.tool_names(), ["c", "d", "b"]);
    assert_extends(&changed, &rig.turn(&mut chat).await);
    assert_eq!(rig.sent(&chat.tools).await.tool_names(), ["c", "d", "b"]);
    chat.tools.extend(named("a"));
    assert_eq!(rig.turn(&mut chat).await.tool_names(), ["c", "d", "b", "a"]);
}

#[tokio::test]
async fn a_cache_marker_stays_at_the_end_of_what_it_covered() {
    let (rig, marker) = (
        Rig::start("").await,
        json!({"type": "ephemeral", "ttl": "1h"}),
    );
    for api in [Api::Chat, Api::Messages] {
        for (names, marked, expected) in [
            ("z y x", &[2][..], "x y z*"),
            ("z y b a", &[1], "y z* a b"),
            ("z y b a", &[1, 3], "y z* a b*"),
            ("z y z", &[2], "y z*"),
        ] {
            let mut tools = named(names);
            marked
                .iter()
                .for_each(|&at| tools[at]["cache_control"] = marker.clone());
            let seen = rig
                .turn(
                    &mut Conversation::new(api, tools)
                        .header("authorization", &format!("{names}{marked:?}")),
                )
                .await;
            let stars = seen.tools().iter().map(|tool| {
                if tool["cache_control"] == marker {
                    "*"
                } else {
                    ""
                }
            });
            let sent: Vec<String> = seen
                .tool_names()
                .iter()
                .zip(stars)
                .map(|(name, star)| format!("{name}{star}"))
                .collect();
            assert_eq!(sent.join(" "), expected);
        }
    }
}
