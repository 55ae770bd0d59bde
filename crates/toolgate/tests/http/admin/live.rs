use serde_json::{Value, json};

use super::{answer, filed, named, ok, sum, wait_until};
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, tools};

fn name_in(catalog: &[Value], part: &str) -> String {
    let mut names = catalog
        .iter()
        .map(|tool| tool.pointer("/function/name").unwrap_or(&tool["name"]));
    names
        .find_map(|name| name.as_str().filter(|name| name.contains(part)))
        .unwrap()
        .to_owned()
}

#[tokio::test]
async fn savings_are_net_of_hidden_rounds_and_a_request_tells_where_each_tool_went() {
    for (api, streamed) in Api::modes() {
        let upstream = Upstream::start().await;
        let gateway = Gateway::start(&upstream, "tool_compression: {level: high}").await;
        let search = Reply::call("find_tools", json!({"query": "reschedule an event"}));
        upstream.script([
            search.usage(500, 5, 0),
            Reply::text("A private answer").usage(500, 5, 250),
        ]);
        let mut chat = Conversation::new(api, tools::catalog())
            .streamed(streamed)
            .asking("Weather forecast for Zanzibar");
        let reply = gateway.turn(&mut chat).await;
        let (sent, received) = reply
            .header("x-toolgate-tokens")
            .unwrap()
            .split_once('/')
            .unwrap();
        let gross = received.parse::<i64>().unwrap() - sent.parse::<i64>().unwrap();

        let list = filed(&gateway, 1).await;
        let overview = ok(gateway.admin_get("/api/overview")).await;
        let totals = &overview["totals"];
        assert_eq!(
            (&totals["hidden_rounds"], &totals["hidden_tokens"]),
            (&json!(1), &json!(500)),
            "{api:?}"
        );
        assert_eq!(totals["tokens_saved"], gross - 500);
        assert_eq!(totals["cache_hit_rate"], 0.25);
        assert_eq!(sum(&overview["history"], "tokens_saved"), gross - 500);
        assert_eq!(sum(&overview["stages"], "saved"), gross);
        assert_eq!(list["requests"][0]["tokens_saved"], gross - 500);

        let request = ok(gateway.admin_get("/api/requests/1")).await;
        for (part, place, reason) in [
            ("get_forecast", "opening", "retrieved"),
            ("move_event", "found", "searched"),
            ("get_tax_report", "hidden", "not_retrieved"),
        ] {
            let tool = named(&request["tools"], &name_in(&tools::catalog(), part)).unwrap();
            assert_eq!(
                (&tool["place"], &tool["reason"]),
                (&json!(place), &json!(reason)),
                "{api:?} {part}"
            );
        }
        let shown = format!("{list}{overview}{request}");
        assert!(
            ["Zanzibar", "private", "reschedule an"]
                .iter()
                .all(|text| !shown.contains(text))
        );
    }
}

#[tokio::test]
async fn a_tool_s_cost_and_calls_add_up_over_catalogues() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "").await;
    let [idle, used] = ["idle", "used"].map(|name| tools::described(name, "Does a thing", "city?"));
    upstream.script([Reply::call("used", json!({}))]);
    for catalog in [
        vec![used.clone(), idle.clone()],
        vec![used.clone(), idle.clone()],
        vec![idle.clone(), idle],
    ] {
        gateway
            .turn(&mut Conversation::new(Api::Chat, catalog).asking("Hi"))
            .await;
    }
    filed(&gateway, 3).await;
    let tools = ok(gateway.admin_get("/api/tools")).await;
    let [idle, used] = [0, 1].map(|rank| &tools["costliest"][rank]);
    assert_eq!(
        [&idle["name"], &idle["offered"], &idle["calls"]],
        [&json!("idle"), &json!(3), &json!(0)]
    );
    assert_eq!(
        [&used["name"], &used["offered"], &used["calls"]],
        [&json!("used"), &json!(2), &json!(1)]
    );
    assert_eq!(
        idle["tokens_sent"],
        3 * idle["compressed_tokens"].as_i64().unwrap()
    );
    assert_eq!(
        idle["tokens_received"],
        4 * idle["tokens"].as_i64().unwrap()
    );
    assert_eq!(tools["never_called"], json!([idle]));
}

#[tokio::test]
async fn only_the_latest_requests_are_kept_and_failures_are_among_them() {
    let gateway = Gateway::builder().start("").await;
    for _ in 0..105 {
        gateway
            .post("/v1/chat/completions")
            .body("{ a private text")
            .send()
            .await
            .unwrap();
    }
    let list = filed(&gateway, 105).await;
    assert_eq!(list["requests"].as_array().unwrap().len(), 100);
    assert_eq!(
        (
            &list["requests"][0]["status"],
            &list["requests"][0]["error"]
        ),
        (&json!(400), &json!("invalid_json"))
    );
    for number in ["1", "x"] {
        assert_eq!(
            answer(gateway.admin_get(&format!("/api/requests/{number}")))
                .await
                .0,
            404
        );
    }
}

#[tokio::test]
async fn routing_triage_and_feedback_are_shown() {
    let upstream = Upstream::start().await;
    let yaml = "
        tool_compression: {feedback_loop: {min_samples: 1}}
        tool_routing: {groups: {money: {matcher: ^pay, keywords: [invoice]}}}";
    let gateway = Gateway::start(&upstream, yaml).await;
    let catalog = [tools::described("pay", "Pays", "amount"), tools::clock()];
    upstream.script([Reply::text("Hi"), Reply::call("pay", json!({}))]);
    for text in ["Hello", "Settle the invoice"] {
        gateway
            .send(&Conversation::new(Api::Chat, catalog.clone()).asking(text))
            .await;
    }
    filed(&gateway, 2).await;
    ok(gateway.post("/v1/triage").json(&json!({"command": "ls"}))).await;
    let overview = wait_until(&gateway, "/api/overview", |it| {
        it["totals"]["triage_allow"] == 1
    })
    .await;
    assert_eq!(
        overview["routing"],
        json!([{"group": "money", "kept": 1, "dropped": 1}])
    );
    assert_eq!(
        (
            &overview["totals"]["requests"],
            &overview["totals"]["bad_calls"]
        ),
        (&json!(2), &json!(1))
    );
    let group = named(&overview["groups"], "default").unwrap();
    assert_eq!(
        (&group["level"], &group["lowered"]),
        (&json!("low"), &json!(true))
    );
}
