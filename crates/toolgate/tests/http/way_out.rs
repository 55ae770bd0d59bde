//! The tools that end a run or pass it on are never hidden, and nor is a prefix that all accounts
//! share ever rewritten.

use serde_json::{Value, json};

use crate::{
    scenes::{HIGH, SPARING, start},
    support::{Api, Conversation, Gateway, Upstream, assert_extends, tools},
};

fn beside_many(api: Api, own: &[Value]) -> Conversation {
    let all = tools::catalog().into_iter().chain(own.iter().cloned());
    Conversation::new(api, all).asking("Will it rain in Oslo?")
}

#[tokio::test]
async fn where_a_call_is_required_the_tools_that_a_framework_adds_last_are_listed() {
    let (upstream, gateway) = start(SPARING).await;
    for names in [
        &["emit"][..],
        &["Verdict"],
        &["Invoice", "Receipt", "Quote"],
    ] {
        let own = names
            .iter()
            .map(|it| tools::described(it, "A record.", "total"));
        let own: Vec<Value> = own.collect();
        for api in Api::ALL {
            let mut chat = beside_many(api, &own);
            gateway.send(&chat).await.ok();
            assert!(!upstream.last().tool_names().contains(&names[0]));

            chat = chat.tool_choice("required");
            gateway.turn(&mut chat).await;
            let first = upstream.last();
            assert!(first.tools().len() < 40);
            assert!(
                names.iter().all(|it| first.tool_names().contains(it)),
                "{names:?}"
            );
            chat.user("And in Bergen?");
            gateway.turn(&mut chat).await;
            assert_extends(&first, &upstream.last());
        }
    }
}

#[tokio::test]
async fn a_tool_that_says_it_ends_the_run_or_passes_it_on_is_listed() {
    let (upstream, gateway) = start(SPARING).await;
    for (name, description, is_listed) in [
        ("transfer_back_to_planner", "Goes back.", true),
        ("billing", "Handoff to the accounts agent.", true),
        ("get_help", "Escalates this case to a human operator.", true),
        ("wrap_up", "Gives the final answer.", true),
        ("StructuredOutput", "Returns a record.", true),
        (
            "move_funds",
            "Transfers an amount to another account.",
            false,
        ),
    ] {
        let mut chat = beside_many(Api::Chat, &[]);
        chat.tools
            .insert(40, tools::described(name, description, "reason"));
        gateway.send(&chat).await.ok();
        assert_eq!(
            upstream.last().tool_names().contains(&name),
            is_listed,
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_tool_that_the_system_text_names_is_offered() {
    let (upstream, gateway) = start(SPARING).await;
    let own = [tools::described("file_memo", "Keeps a memo.", "memo_body")];
    for (system, is_offered) in [("End with file_memo.", true), ("Be brief.", false)] {
        gateway
            .send(&beside_many(Api::Chat, &own).system(system))
            .await
            .ok();
        assert_eq!(upstream.last().text().contains("memo_body"), is_offered);
    }
}

#[tokio::test]
async fn a_tool_is_offered_by_its_own_name_though_translation_gave_it_another() {
    let upstream = Upstream::start().await;
    let config = "providers: {main: {base_url: '{upstream}', api: chat}}
tool_compression: {level: high, semantic_retrieval: {top_k: 1}}";
    let gateway = Gateway::start(&upstream, config).await;
    let long = "mcp__the_server_of_the_low_temperature_laboratory__thaw_the_cryostat_slowly";
    for (name, said) in [
        ("vat.do", "vat.do"),
        ("öffnen", "`öffnen`"),
        (long, long),
        (long, "thaw_the_cryostat_slowly"),
    ] {
        let own = tools::described(name, "A rare thing.", "rare_setting");
        for (said, is_offered) in [(said, true), ("stop", false)] {
            let all = tools::catalog().into_iter().chain([own.clone()]);
            let question = format!("Run get_forecast for the weather in Oslo, then {said}");
            let chat = Conversation::new(Api::Messages, all).asking(&question);
            gateway.send(&chat).await.ok();
            let has_it = upstream.last().text().contains("rare_setting");
            assert_eq!(has_it, is_offered, "{said}");
        }
    }
}

#[tokio::test]
async fn an_agents_namespaces_stay_listed_under_translation() {
    let upstream = Upstream::start().await;
    let config = format!("providers: {{main: {{base_url: '{{upstream}}', api: chat}}}}\n{HIGH}");
    let gateway = Gateway::start(&upstream, &config).await;
    let member = |name| Api::Responses.tool(&tools::described(name, "Does it.", "what"));
    let team = [member("spawn_agent"), member("poke")];
    let team =
        json!({"type": "namespace", "name": "crew", "description": "A crew.", "tools": team});
    gateway
        .send(&beside_many(Api::Responses, &[team]))
        .await
        .ok();
    let sent = upstream.last();
    assert!(sent.api() == Api::Chat && sent.tools().len() < 40);
    assert!(
        ["crew__spawn_agent", "crew__poke"]
            .iter()
            .all(|it| sent.tool_names().contains(it))
    );
}

#[tokio::test]
async fn nothing_before_a_global_marker_is_changed() {
    let (upstream, gateway) = start("tool_compression: {level: max}").await;
    for (scope, is_untouched) in [(json!("global"), true), (json!(null), false)] {
        let marker = json!({"type": "ephemeral", "scope": scope});
        let system = json!([{"type": "text", "text": "Be brief.", "cache_control": marker}]);
        let in_system = beside_many(Api::Messages, &[]).with("system", system);
        let mut in_tools = beside_many(Api::Messages, &[]);
        in_tools.tools[79]["cache_control"] = marker;
        for mut chat in [in_system, in_tools] {
            for _ in 0..2 {
                let body = chat.body().to_string();
                gateway.turn(&mut chat).await;
                assert_eq!(upstream.last().text() == body, is_untouched);
                chat.user("And in Bergen?");
            }
        }
    }
}
